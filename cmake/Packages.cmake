# CPack's .deb and tarball. `./run package` makes both, from a build with the kernels of every CPU level.

set(CPACK_GENERATOR TGZ)
find_program(BACKPLANE_DPKG_SHLIBDEPS dpkg-shlibdeps)
mark_as_advanced(BACKPLANE_DPKG_SHLIBDEPS)
# Only the system's own libraries can be named as dependencies, not those of an environment.
if(BACKPLANE_DPKG_SHLIBDEPS AND CMAKE_CXX_COMPILER MATCHES "^/(usr|bin)/")
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_PACKAGE_VENDOR "the backplane authors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git" "^${PROJECT_SOURCE_DIR}/build[^/]*/")
string(TOLOWER backplane-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_PACKAGE_FILE_NAME)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Tensors and a backward engine, operators that arrive as plugins through a C ABI,
and gradcheck, which checks their gradients. This package has the libraries,
headers, standard operators and tools.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Any OpenBLAS satisfies the linker, but the default one has a thread pool that competes with OpenMP's.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libopenblas0-openmp)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, g++, pkgconf")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)

# A package of an ordinary build runs only on CPUs like this one, so its name says so.
backplane_cpu_levels(levels)
if(NOT "baseline" IN_LIST levels)
  string(APPEND CPACK_PACKAGE_FILE_NAME -${levels}-only)
  set(CPACK_DEBIAN_FILE_NAME ${CPACK_PACKAGE_FILE_NAME}.deb)
endif()

include(CPack)
