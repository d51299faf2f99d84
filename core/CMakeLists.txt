add_library(backplane_core_headers INTERFACE)
backplane_ship_library(backplane_core_headers AS core_headers HEADERS include)
# A project in C or Fortran has no C++ compiler to ask this of.
target_compile_features(backplane_core_headers INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} src/*.cpp)
add_library(backplane_core SHARED ${sources})
target_include_directories(backplane_core PRIVATE src)
target_include_directories(backplane_core SYSTEM PRIVATE ${BACKPLANE_XXHASH_INCLUDE_DIR})
backplane_ship_library(backplane_core AS core)
target_link_libraries(backplane_core PUBLIC backplane_core_headers
                      PRIVATE backplane_blas_integers backplane_manifest backplane_resources backplane_signature
                              Boost::headers OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_compile_definitions(backplane_core PRIVATE BOOST_DLL_USE_STD_FS BACKPLANE_CONTRACT_CHECKS=0
                                                  $<$<NOT:$<BOOL:${BACKPLANE_CACHE_MEMORY}>>:BACKPLANE_NO_CACHE>)
# Tensors and threads may outlive a dlclose of the library that brought the core in.
target_link_options(backplane_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:-z,nodelete)
# Loops over a few dims or inputs lose by being vectorised or turned into calls of memcpy; those over elements gain.
target_compile_options(backplane_core PRIVATE -fno-tree-vectorize $<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
set_source_files_properties(src/tensor/kernels.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
set_target_properties(backplane_core PROPERTIES OUTPUT_NAME backplane SOVERSION 1 UNITY_BUILD_MODE GROUP)

# The path of a small operator's call is one unit, so that it can be inlined as a whole. The rest is another.
set(call_path table threads errors graph/engine graph/leaf graph/node graph/step operators/arguments operators/dispatch
              operators/implementation operators/primitives tensor/memory tensor/tensor)
list(TRANSFORM call_path REPLACE "(.+)" "src/\\1.cpp")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP other)
set_source_files_properties(${call_path} PROPERTIES UNITY_GROUP call_path)
