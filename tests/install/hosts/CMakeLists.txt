cmake_minimum_required(VERSION 3.20)
project(hosts LANGUAGES CXX)

find_package(backplane 0.1 REQUIRED)

add_subdirectory(swish)

add_executable(sample sample.cpp)
target_link_libraries(sample PRIVATE backplane::backplane)

add_executable(shipped shipped.cpp)
target_link_libraries(shipped PRIVATE backplane::backplane backplane::gradcheck backplane::mpi backplane::sparse)

backplane_install_host(shipped PLUGINS swish MANIFESTS swish/ops.toml DROP_INS rotary)
