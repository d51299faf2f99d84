# The C++ of a page is compiled, and run in `folder`.
function(backplane_add_page_test page folder)
  get_filename_component(name ${page} NAME_WE)
  string(TOLOWER docs_${name} name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${page} program_of_page.py)
  execute_process(COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/program_of_page.py ${PROJECT_SOURCE_DIR}/${page}
                          ${CMAKE_CURRENT_BINARY_DIR}/${name}.latest COMMAND_ERROR_IS_FATAL ANY)
  configure_file(${CMAKE_CURRENT_BINARY_DIR}/${name}.latest ${name}.cpp COPYONLY)
  add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE backplane::backplane)
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${folder})
endfunction()

backplane_add_page_test(README.md ${PROJECT_SOURCE_DIR})
backplane_add_page_test(docs/files.md ${CMAKE_CURRENT_BINARY_DIR})
backplane_add_page_test(docs/hosts.md ${CMAKE_CURRENT_BINARY_DIR})
backplane_add_page_test(docs/tensors.md ${CMAKE_CURRENT_BINARY_DIR})
