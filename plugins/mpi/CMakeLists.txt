# The header works without the plugin too, for one process, so a host builds wherever backplane does.
add_library(backplane_mpi_header INTERFACE)
backplane_ship_library(backplane_mpi_header AS mpi HEADERS include)
target_link_libraries(backplane_mpi_header INTERFACE backplane::backplane)

# FindMPI stops the whole configuration where there is MPI's compiler but not its headers, so try the compiler first.
find_program(MPI_C_COMPILER mpicc HINTS ${MPI_HOME} ENV MPI_HOME PATH_SUFFIXES bin)
execute_process(COMMAND ${MPI_C_COMPILER} -E -include mpi.h -x c /dev/null
                RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
if(status EQUAL 0)
  find_package(MPI 3.0 QUIET COMPONENTS C)
endif()
if(NOT MPI_C_FOUND)
  # Makes the next build look again once the compiler or the headers have appeared.
  cmake_path(CONVERT "$ENV{PATH}" TO_CMAKE_PATH_LIST compilers)
  list(TRANSFORM compilers APPEND /mpicc)
  file(GLOB watched CONFIGURE_DEPENDS ${compilers} /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}/mpi)
  return()
endif()

# Not "mpi": MPI's own library has that name.
backplane_add_plugin(backplane_mpi operators.cpp average.cpp agreement.cpp world.cpp launcher.cpp transfer.cpp
                     cores.cpp LINK backplane_resources MPI::MPI_C ${CMAKE_DL_LIBS})
target_include_directories(backplane_mpi PRIVATE include)
target_compile_definitions(backplane_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
set_target_properties(backplane_mpi PROPERTIES UNITY_BUILD ${BACKPLANE_UNITY_BUILD})
add_dependencies(backplane_mpi_header backplane_mpi)
