if(NOT TARGET backplane_mpi)
  return()
endif()
find_package(MPI 3.0 QUIET REQUIRED COMPONENTS C)

add_executable(mpi_scenarios scenarios.cpp)
target_link_libraries(mpi_scenarios PRIVATE backplane::mpi MPI::MPI_C)
target_compile_definitions(mpi_scenarios PRIVATE OMPI_SKIP_MPICXX)
target_compile_options(mpi_scenarios PRIVATE -O0)

# These start mpirun themselves. Ranks wait for each other by spinning, so they get the machine to themselves.
file(GLOB scripts CONFIGURE_DEPENDS *_test.py)
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME_WE)
  string(REPLACE "_test" "" name mpi_${name})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${script})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT BUILD_DIR=${PROJECT_BINARY_DIR} RUN_SERIAL ON)
endforeach()
