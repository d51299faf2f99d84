set(CMAKE_UNITY_BUILD OFF)
add_compile_options(-O0)
find_package(BLAS REQUIRED)

add_library(headers_of_0.1 INTERFACE)
target_include_directories(headers_of_0.1 SYSTEM INTERFACE 0.1/include ../abi/level_1)

# The sources of 0.1 are built into releases/NAME, against the headers that the target `headers` brings.
function(build_release_sources name headers)
  set(folder ${PROJECT_BINARY_DIR}/tests/releases/${name}$<0:>)
  file(GLOB sources CONFIGURE_DEPENDS 0.1/plugins/* counting_cross_entropy.cpp)
  foreach(source IN LISTS sources)
    get_filename_component(plugin ${source} NAME_WE)
    add_library(${name}_${plugin} MODULE ${source})
    target_link_libraries(${name}_${plugin} PRIVATE ${headers} m $<$<STREQUAL:${plugin},blas_matmul>:BLAS::BLAS>)
    target_link_options(${name}_${plugin} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/plugin.map)
    set_target_properties(${name}_${plugin} PROPERTIES OUTPUT_NAME ${plugin} LIBRARY_OUTPUT_DIRECTORY ${folder})
    list(APPEND targets ${name}_${plugin})
  endforeach()
  add_executable(${name}_fit 0.1/hosts/fit.cpp)
  # The library's file, since its target would bring today's headers.
  target_link_libraries(${name}_fit PRIVATE ${headers} $<TARGET_LINKER_FILE:backplane_core>)
  add_dependencies(${name}_fit backplane_core)
  set_target_properties(${name}_fit PROPERTIES OUTPUT_NAME fit RUNTIME_OUTPUT_DIRECTORY ${folder}
                                               BUILD_RPATH $<TARGET_FILE_DIR:backplane_core>)
  set_target_properties(${targets} ${name}_fit PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(test_releases ${targets} ${name}_fit)
  add_dependencies(python_test_inputs ${targets})
endfunction()

build_release_sources(frozen headers_of_0.1)
build_release_sources(recompiled backplane::plugin)

add_executable(recompiled_train 0.1/hosts/train.cpp)
target_link_libraries(recompiled_train PRIVATE backplane::backplane)
set_target_properties(recompiled_train PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

backplane_add_plugin(later_standard later_standard.cpp)
add_dependencies(test_releases later_standard recompiled_train)
