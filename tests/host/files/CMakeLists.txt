function(backplane_imports_numpy verdict python)
  execute_process(COMMAND ${python} -c "import numpy" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${verdict} FALSE PARENT_SCOPE)
  endif()
endfunction()
# The first Python on the path is often not the one that the system's NumPy belongs to.
find_program(BACKPLANE_PYTHON_WITH_NUMPY python3 VALIDATOR backplane_imports_numpy REQUIRED)

add_executable(rewrite_npy rewrite_npy.cpp)
target_link_libraries(rewrite_npy PRIVATE backplane::backplane)
add_test(NAME host_files_numpy COMMAND ${BACKPLANE_PYTHON_WITH_NUMPY} -B ${CMAKE_CURRENT_SOURCE_DIR}/numpy_test.py)
set_tests_properties(host_files_numpy PROPERTIES ENVIRONMENT REWRITE_NPY=$<TARGET_FILE:rewrite_npy>)
