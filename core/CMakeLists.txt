add_library(backplane_core_headers INTERFACE)
backplane_ship_library(backplane_core_headers AS core_headers HEADERS include)
# A project in C or Fortran has no C++ compiler to ask this of.
target_compile_features(backplane_core_headers INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)

# Reading manifests, which gradcheck does too.
add_library(
  backplane_manifest STATIC
  src/loading/file_kind.cpp
  src/loading/includes.cpp
  src/loading/library_file.cpp
  src/loading/manifest.cpp
  src/loading/search.cpp
  src/loading/text_file.cpp
  src/loading/toml_file.cpp
  src/platform.cpp
  src/suggest.cpp)
set_target_properties(backplane_manifest PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(backplane_manifest PUBLIC src)
target_link_libraries(backplane_manifest PUBLIC backplane_core_headers tomlplusplus::tomlplusplus)
backplane_optimise_for_build_time(backplane_manifest)

add_library(
  backplane_core SHARED
  src/abi_layout.cpp
  src/errors.cpp
  src/table.cpp
  src/threads.cpp
  src/graph/engine.cpp
  src/graph/leaf.cpp
  src/graph/node.cpp
  src/graph/step.cpp
  src/operators/arguments.cpp
  src/operators/dispatch.cpp
  src/operators/implementation.cpp
  src/operators/primitives.cpp
  src/tensor/memory.cpp
  src/tensor/tensor.cpp
  src/graph/anomaly.cpp
  src/graph/checkpoint.cpp
  src/graph/extras.cpp
  src/graph/targets.cpp
  src/graph/walk.cpp
  src/random.cpp
  src/operators/callback.cpp
  src/thread_store.cpp
  src/loading/library.cpp
  src/loading/registry.cpp
  src/operators/signature.cpp
  src/tensor/format.cpp
  src/tensor/kernels.cpp
  src/tensor/transposed_copy.cpp)
backplane_ship_library(backplane_core AS core)
target_link_libraries(backplane_core PUBLIC backplane_core_headers
                      PRIVATE backplane_manifest Boost::headers OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_compile_definitions(backplane_core PRIVATE BOOST_DLL_USE_STD_FS
                                                  $<$<NOT:$<BOOL:${BACKPLANE_CACHE_MEMORY}>>:BACKPLANE_NO_CACHE>)
# Tensors and threads may outlive a dlclose of the library that brought the core in.
target_link_options(backplane_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:-z,nodelete)
# Loops over a few dims or inputs lose by being vectorised or turned into calls of memcpy; those over elements gain.
target_compile_options(backplane_core PRIVATE -fno-tree-vectorize $<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
set_source_files_properties(src/tensor/kernels.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
# The first batch is the path of a small operator's call, which gains from being inlined as one unit.
set_target_properties(backplane_core PROPERTIES OUTPUT_NAME backplane SOVERSION 1 UNITY_BUILD_BATCH_SIZE 14)
