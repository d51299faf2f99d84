# The Python package. The build tree has a copy to import, in python/.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
# Only XLA's C header is used. The module does not link jaxlib.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import jaxlib; print(jaxlib.__path__[0])" OUTPUT_VARIABLE jaxlib_folder
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

set(package ${PROJECT_BINARY_DIR}/python/backplane)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cpp)
set(CMAKE_UNITY_BUILD OFF)
nanobind_add_module(backplane_python NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_compile_options(nanobind-static PRIVATE -w)
# The sanitizers' build would take several times as long with its usual -O1.
target_compile_options(nanobind-static PUBLIC $<$<CONFIG:Debug>:-O0>)
set_source_files_properties(native/module.cpp PROPERTIES COMPILE_DEFINITIONS BACKPLANE_VERSION="${PROJECT_VERSION}")
target_include_directories(backplane_python PRIVATE native)
target_include_directories(backplane_python SYSTEM PRIVATE ${jaxlib_folder}/include)
# That header names members after their types, which GCC refuses in C++.
set_source_files_properties(native/operators/xla.cpp PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fpermissive>)
target_link_libraries(backplane_python PRIVATE backplane_gradcheck_foreign_worker backplane_operator_calls
                                               backplane::gradcheck)
set_target_properties(backplane_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}$<0:>)
add_dependencies(backplane_python backplane_standard_plugins)

file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/backplane backplane/*)
file(MAKE_DIRECTORY ${package})
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/backplane/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
# As in a wheel, the package's folder has the programs and the libraries.
foreach(folder bin lib)
  file(CREATE_LINK ../../${folder} ${package}/${folder} SYMBOLIC)
endforeach()

# The stub is committed, so that mypy needs no build. A test fails if it is stale.
add_custom_target(backplane_python_stub
                  COMMAND ${Python_EXECUTABLE} -B -m nanobind.stubgen --module backplane._native
                          --include-private --exclude-values --output-file ${CMAKE_CURRENT_SOURCE_DIR}/backplane/_native.pyi
                  DEPENDS backplane_python WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/python VERBATIM)

if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  add_subdirectory(wheel)
endif()
