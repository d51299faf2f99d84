# peer/ is a project of its own, which run-peer builds.
add_executable(bench main.cpp families.cpp inputs.cpp scaling.cpp sweep.cpp workloads.cpp)
target_link_libraries(bench PRIVATE backplane::backplane)

add_executable(bench_start_up start_up.cpp)
target_link_libraries(bench_start_up PRIVATE backplane::backplane)
add_dependencies(bench bench_start_up)
