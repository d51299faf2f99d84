find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS unit_test_framework)
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(BACKPLANE_PLUGIN_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(backplane_test_support STATIC support/main.cpp support/expect.cpp support/scratch.cpp)
target_include_directories(backplane_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(backplane_test_support PUBLIC backplane::backplane backplane_gradcheck_probe Boost::unit_test_framework)
target_compile_definitions(backplane_test_support PUBLIC BOOST_TEST_DYN_LINK SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                         BUILD_DIR="${PROJECT_BINARY_DIR}")
# Tests spend their time in the libraries, and compile several times faster like this.
target_compile_options(backplane_test_support PUBLIC -O0)

# One program, and one CTest test, for the *_test.cpp files of a folder.
function(backplane_add_test_folder folder)
  string(REPLACE "/" "_" name ${folder})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(sources)
    add_executable(test_${name} ${sources})
    target_link_libraries(test_${name} PRIVATE backplane_test_support ${ARGN})
    add_test(NAME ${name} COMMAND test_${name})
  endif()
endfunction()

# One CTest test for each *_test.py file of a folder. They run programs as users do, on every core.
function(backplane_add_test_scripts folder)
  file(GLOB scripts CONFIGURE_DEPENDS ${folder}/*_test.py)
  foreach(script IN LISTS scripts)
    get_filename_component(name ${script} NAME_WE)
    string(REPLACE "_test" "" name ${folder}_${name})
    add_test(NAME ${name} COMMAND Python3::Interpreter -B ${script})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT BUILD_DIR=${PROJECT_BINARY_DIR} RUN_SERIAL ON TIMEOUT 1500)
  endforeach()
endfunction()

# A test that cannot be built here still shows in the results.
function(backplane_skip_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
endfunction()

backplane_add_test_folder(core)
add_subdirectory(core/plugins)
backplane_add_test_folder(host)
backplane_add_test_folder(host/files)
add_subdirectory(host/files)
backplane_add_test_folder(host/interop)
backplane_add_test_folder(host/nn)
backplane_add_test_folder(host/optimizers backplane_update_rules)
backplane_add_test_folder(host/transforms)
foreach(family elementwise reduce shape linalg nn)
  backplane_add_test_folder(ops/${family} ${OpenMP_CXX_LIBRARIES})
endforeach()
backplane_add_test_folder(ops/loops)
backplane_add_test_folder(ops/bases)
add_subdirectory(ops/bases)

backplane_add_test_folder(override)
backplane_add_test_folder(override/blas)
backplane_add_plugin(counting_matmul override/counting_matmul.cpp)
add_dependencies(test_override counting_matmul)
add_dependencies(test_override_blas counting_matmul backplane_drop_ins)

backplane_add_plugin(zoo_adapter zoo/adapter.cpp LINK ${CMAKE_DL_LIBS})

backplane_add_test_folder(gradcheck backplane::gradcheck)
backplane_add_test_folder(gradcheck/layers backplane_gradcheck_formats)
backplane_add_test_folder(ops backplane_gradcheck_formats backplane_gradcheck_library)
add_subdirectory(gradcheck)
backplane_add_test_scripts(gradcheck)
# The full search, and its repeats with spoiled gradients, would take a quarter of an hour under a sanitizer.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  set_tests_properties(gradcheck_standard PROPERTIES DISABLED ON)
  add_test(NAME gradcheck_quick COMMAND backplane_gradcheck_program ${PROJECT_SOURCE_DIR} --effort quick --timeout 100)
  set_tests_properties(gradcheck_quick PROPERTIES RUN_SERIAL ON)
endif()

backplane_add_test_folder(memory)
target_sources(test_memory PRIVATE memory/heap.cpp)
backplane_add_test_folder(embedding backplane::gradcheck OpenMP::OpenMP_CXX)
add_subdirectory(embedding)
if(TARGET embedding_environment)
  backplane_add_test_scripts(embedding)
endif()
add_subdirectory(concurrency)
add_subdirectory(fuzz)
backplane_add_test_folder(fuzz backplane_fuzz_targets)

if(BACKPLANE_BUILD_EXAMPLES)
  backplane_add_test_scripts(examples)
endif()

backplane_add_test_folder(mpi backplane::mpi)
if(TARGET backplane_mpi)
  add_subdirectory(mpi)
  backplane_add_test_scripts(mpi)
endif()

if(BACKPLANE_INSTALL)
  backplane_add_test_scripts(install)
endif()

backplane_add_test_scripts(run)
add_subdirectory(abi)
backplane_add_test_folder(releases ${CMAKE_DL_LIBS})
add_subdirectory(releases)
backplane_add_test_scripts(releases)
backplane_add_test_scripts(structure)
add_subdirectory(bindings)
add_subdirectory(plugins)

add_subdirectory(docs)
add_test(NAME wrappers_are_current
         COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tools/generate_wrappers.py ${PROJECT_BINARY_DIR} --check)
add_test(NAME operator_docs_are_current
         COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tools/generate_operator_docs.py ${PROJECT_BINARY_DIR} --check)
