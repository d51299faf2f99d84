add_test(NAME bindings_are_current
         COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/bindings/generate/generate_bindings.py --check)

backplane_add_fortran_plugin(fortran_probe probe.f90 OPTIONAL)
backplane_add_rust_plugin(rust_probe probe.rs OPTIONAL)
set(compiler_fortran ${CMAKE_Fortran_COMPILER})
set(compiler_rust ${BACKPLANE_RUSTC})

foreach(language fortran rust)
  if(NOT TARGET ${language}_probe)
    backplane_skip_test(bindings_${language} "its compiler was not found")
    continue()
  endif()
  add_executable(test_bindings_${language} ${language}_test.cpp)
  target_link_libraries(test_bindings_${language} PRIVATE backplane_test_support)
  add_dependencies(test_bindings_${language} ${language}_probe)
  add_test(NAME bindings_${language} COMMAND test_bindings_${language})
  add_test(NAME bindings_${language}_layout
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/layout_test.py -k ${language})
  set_tests_properties(bindings_${language}_layout PROPERTIES ENVIRONMENT
    "CC=${CMAKE_C_COMPILER};COMPILER=${compiler_${language}};PYTHONPATH=${PROJECT_SOURCE_DIR}/bindings/generate")
endforeach()
