# A host in C, with settings and names of its own, that builds backplane as a part of itself.
cmake_minimum_required(VERSION 3.25)
project(outer LANGUAGES C)

enable_testing()
set(CMAKE_DEBUG_POSTFIX d)
add_subdirectory(../../.. backplane)
find_package(backplane 0.1 REQUIRED)

foreach(name backplane bench gradcheck)
  add_executable(${name} ../c_host/host.c)
  target_link_libraries(${name} PRIVATE backplane::core)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
endforeach()
backplane_add_plugin(rotary ../../../plugins/rotary/rotary.c LINK m)
backplane_install_host(bench PLUGINS rotary)
