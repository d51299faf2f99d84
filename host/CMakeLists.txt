file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(backplane_host SHARED ${sources})
add_library(backplane::backplane ALIAS backplane_host)
target_include_directories(backplane_host PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE src)
target_link_libraries(backplane_host PUBLIC backplane::core backplane::plugin)
target_link_libraries(backplane_host PRIVATE nlohmann_json::nlohmann_json)
# The core exports only its C table, so its "did you mean" is compiled here too.
target_sources(backplane_host PRIVATE ../core/src/suggest.cpp)
# Without errno and traps, a loop with a square root or a choice in it can be vectorised. No result changes.
target_compile_options(backplane_host PRIVATE -fopenmp-simd -fno-math-errno -fno-trapping-math)
target_link_options(backplane_host PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(backplane_host PROPERTIES SOVERSION 0)
add_dependencies(backplane_host backplane_standard_plugins)
