# The method, at a host's own inputs.
file(GLOB method_sources CONFIGURE_DEPENDS src/method/*.cpp)
add_library(backplane_gradcheck STATIC ${method_sources} src/explain/illustrate.cpp src/explain/patterns.cpp
                                       src/library.cpp)
backplane_ship_library(backplane_gradcheck AS gradcheck HEADERS include)
target_include_directories(backplane_gradcheck PRIVATE src)
target_link_libraries(backplane_gradcheck PUBLIC backplane::core)
target_compile_options(backplane_gradcheck PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)
set_target_properties(backplane_gradcheck PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(NOT BACKPLANE_BUILD_TOOLS)
  # Then it is built only for a host that links it.
  set_target_properties(backplane_gradcheck PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${BACKPLANE_INSTALL}>>)
  return()
endif()
find_package(Threads REQUIRED)

# Choosing inputs for a registered operator, and explaining its failures.
file(GLOB search_sources CONFIGURE_DEPENDS src/search/*.cpp)
add_library(backplane_gradcheck_search STATIC ${search_sources} src/cases/call.cpp src/explain/diagnose.cpp
                                              src/explain/region.cpp src/explain/shrink.cpp)
target_include_directories(backplane_gradcheck_search PUBLIC src)
target_link_libraries(backplane_gradcheck_search PUBLIC backplane::gradcheck backplane_manifest)
backplane_optimise_for_build_time(backplane_gradcheck_search)
set_target_properties(backplane_gradcheck_search PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# The command: files, processes and reports. It spends no time worth optimising.
file(GLOB command_sources CONFIGURE_DEPENDS src/run/*.cpp src/report/*.cpp)
add_library(backplane_gradcheck_command STATIC src/main.cpp src/cases/case_file.cpp src/cases/expected.cpp
                                               src/cases/json.cpp ${command_sources})
target_link_libraries(backplane_gradcheck_command PUBLIC backplane_gradcheck_search CLI11::CLI11
                                                         nlohmann_json::nlohmann_json Threads::Threads)
target_link_libraries(backplane_gradcheck_command PRIVATE backplane_command_line)
target_compile_definitions(backplane_gradcheck_command PRIVATE BACKPLANE_VERSION="${PROJECT_VERSION}")
target_compile_options(backplane_gradcheck_command PRIVATE -O0)
set_target_properties(backplane_gradcheck_command PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# The linker keeps the first copy of an inline function, so the optimised objects come first.
add_executable(backplane_gradcheck_program $<TARGET_OBJECTS:backplane_gradcheck>
                                           $<TARGET_OBJECTS:backplane_gradcheck_search>)
target_link_libraries(backplane_gradcheck_program PRIVATE backplane_gradcheck_command)
set_target_properties(backplane_gradcheck_program PROPERTIES OUTPUT_NAME gradcheck)
add_dependencies(backplane_gradcheck_program backplane_standard_plugins)
