find_package(MPI 3.0 QUIET REQUIRED COMPONENTS C)

add_executable(mpi_scenarios scenarios.cpp)
target_link_libraries(mpi_scenarios PRIVATE backplane::mpi MPI::MPI_C)
target_compile_definitions(mpi_scenarios PRIVATE OMPI_SKIP_MPICXX)
target_compile_options(mpi_scenarios PRIVATE -O0)
