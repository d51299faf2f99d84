cmake_minimum_required(VERSION 3.20)
project(c_host LANGUAGES C)

find_package(backplane REQUIRED)

add_executable(host host.c)
target_link_libraries(host PRIVATE backplane::core)
backplane_install_host(host RUNTIME_DESTINATION libexec/app LIBRARY_DESTINATION lib/app)

backplane_add_plugin(turn ../../../plugins/rotary/rotary.c LINK m)
