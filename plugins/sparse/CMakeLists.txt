find_package(Eigen3 3.4 CONFIG QUIET)
if(NOT Eigen3_FOUND)
  # Makes the next build look again once Eigen has appeared.
  file(GLOB watched CONFIGURE_DEPENDS /usr/share/eigen3/cmake $ENV{CONDA_PREFIX}/share/eigen3/cmake)
  return()
endif()

backplane_add_plugin(backplane_sparse condition.cpp factorize.cpp factors.cpp indices.cpp pattern.cpp plugin.cpp
                     product.cpp solve.cpp LINK Eigen3::Eigen)
target_include_directories(backplane_sparse PRIVATE include)
# Eigen would otherwise put arrays of 128 KiB on the stack, which is all that an operator has.
target_compile_definitions(backplane_sparse PRIVATE EIGEN_MPL2_ONLY EIGEN_DONT_PARALLELIZE
                                                    EIGEN_STACK_ALLOCATION_LIMIT=8192)
set_target_properties(backplane_sparse PROPERTIES UNITY_BUILD ${BACKPLANE_UNITY_BUILD})

add_library(backplane_sparse_header INTERFACE)
backplane_ship_library(backplane_sparse_header AS sparse HEADERS include)
target_link_libraries(backplane_sparse_header INTERFACE backplane::backplane)
add_dependencies(backplane_sparse_header backplane_sparse)
