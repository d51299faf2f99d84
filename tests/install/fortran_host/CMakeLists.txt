cmake_minimum_required(VERSION 3.20)
project(fortran_host LANGUAGES Fortran)

find_package(backplane REQUIRED)

add_executable(host host.f90)
target_link_libraries(host PRIVATE backplane::core backplane::plugin)
