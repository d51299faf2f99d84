
# The sources in the folder NAME become examples/NAME in the build tree, as the target example_NAME.
function(backplane_add_example name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c ${name}/*.cpp)
  add_executable(example_${name} ${sources})
  target_include_directories(example_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(example_${name} PRIVATE backplane::backplane ${ARGN})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name}
                                                   RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  backplane_optimise_for_build_time(example_${name})
endfunction()

backplane_add_example(c_host m)
backplane_add_example(char_transformer CLI11::CLI11)
backplane_add_example(fashion_mnist backplane::mpi CLI11::CLI11 ZLIB::ZLIB)
backplane_add_example(hamiltonian_monte_carlo)
backplane_add_example(ode_fit)

find_package(Eigen3 3.4 CONFIG REQUIRED)
backplane_add_example(thermography Eigen3::Eigen)

# Debian's PCRE2 has no CMake package.
find_path(PCRE2_INCLUDE_DIR pcre2.h REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
backplane_add_example(gpt2 CLI11::CLI11 nlohmann_json::nlohmann_json ${PCRE2_LIBRARY})
target_include_directories(example_gpt2 SYSTEM PRIVATE ${PCRE2_INCLUDE_DIR})
