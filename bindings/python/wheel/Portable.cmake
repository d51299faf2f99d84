# For a machine without the packages that the wheel was built with. auditwheel then copies in the libraries that it
# links, under names of their own, so that they cannot be taken for another package's.
set(carried ${SKBUILD_PROJECT_NAME}.libs)

# OpenMP keeps its name, as PyTorch's does, so that a process has one runtime. The idle threads of two would spin on
# each other's cores.
file(REAL_PATH ${OpenMP_gomp_LIBRARY} openmp)
install(FILES ${openmp} RENAME libgomp.so.1 DESTINATION ${SKBUILD_PLATLIB_DIR}/${carried})

# backplane_install_host copies these libraries to lib/backplane/support.
backplane_export_place(BACKPLANE_CARRIED_LIBRARIES ../../${carried})
get_property(drop_ins GLOBAL PROPERTY BACKPLANE_PLUGIN_TARGETS)
set_property(TARGET ${drop_ins} APPEND PROPERTY INSTALL_RPATH $ORIGIN/support)
set_property(TARGET backplane_blas_library APPEND PROPERTY INSTALL_RPATH $ORIGIN)
set_property(TARGET backplane_core APPEND PROPERTY INSTALL_RPATH $ORIGIN/backplane/support $ORIGIN/../../${carried})

# For plugins with KERNELS. They are not in include/, where they would hide a host's own Highway.
find_path(BACKPLANE_HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
install(DIRECTORY ${BACKPLANE_HIGHWAY_INCLUDE_DIR}/hwy DESTINATION share/backplane/highway
        PATTERN sort EXCLUDE PATTERN tests EXCLUDE)
backplane_export_place(BACKPLANE_HIGHWAY_HEADERS ../share/backplane/highway)

set(licences ${SKBUILD_METADATA_DIR}/licenses/third-party)
install(FILES NOTICE.md DESTINATION ${licences})
foreach(package libarmadillo-dev libcli11-dev libeigen3-dev libgomp1 libhwy-dev libopenblas0-openmp libtomlplusplus3
                libxxhash-dev nlohmann-json3-dev python3-pythran)
  file(REAL_PATH /usr/share/doc/${package}/copyright file)
  install(FILES ${file} RENAME ${package}.txt DESTINATION ${licences})
endforeach()
foreach(licence Apache-2.0 GPL-3 LGPL-2.1 MPL-2.0)
  install(FILES /usr/share/common-licenses/${licence} RENAME ${licence}.txt DESTINATION ${licences})
endforeach()
file(GLOB nanobind_licence ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE)
install(FILES "${nanobind_licence}" RENAME nanobind.txt DESTINATION ${licences})
# Its licence is only at the top of its headers.
install(FILES ${NB_DIR}/ext/robin_map/include/tsl/robin_growth_policy.h RENAME robin-map.txt DESTINATION ${licences})
