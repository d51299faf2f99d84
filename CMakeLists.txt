cmake_minimum_required(VERSION 3.25)
project(backplane VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "Reverse-mode automatic differentiation for C++20")

option(BACKPLANE_ALL_CPU_LEVELS "Build the standard plugins for every CPU level, not only this machine's" OFF)
option(BACKPLANE_CACHE_MEMORY "Keep freed memory for reuse; turn it off under a sanitizer" ON)
option(BACKPLANE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(BACKPLANE_BUILD_EXAMPLES "Build the examples and the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(BACKPLANE_WARNINGS_AS_ERRORS "Turn on warnings, as errors" OFF)

include(cmake/BuildSettings.cmake)
include(cmake/BackplanePlugin.cmake)

find_package(Boost 1.74 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(tomlplusplus 3.3 REQUIRED)

add_subdirectory(core)
add_subdirectory(ops)
add_subdirectory(host)
add_subdirectory(tools/gradcheck)

if(BACKPLANE_BUILD_EXAMPLES)
  add_subdirectory(examples)
  add_subdirectory(tools/bench)
endif()
if(BACKPLANE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
