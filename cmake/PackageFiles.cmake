# What tells other builds about backplane: the CMake package and the pkg-config files.
include(CMakePackageConfigHelpers)

set(package_folder lib/cmake/backplane)
set(version_file ${PROJECT_BINARY_DIR}/${package_folder}/backplane-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY AnyNewerVersion)

# Within this build, find_package(backplane) means these very targets.
file(CONFIGURE OUTPUT ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/backplane-config.cmake CONTENT "")
configure_file(${version_file} ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR} COPYONLY)

if(NOT BACKPLANE_INSTALL)
  return()
endif()

# The build tree is a package too.
foreach(file backplane-config.cmake BackplaneInstallHost.cmake BackplaneLanguages.cmake BackplanePlugin.cmake plugin.map)
  configure_file(cmake/${file} ${package_folder}/${file} COPYONLY)
  install(FILES cmake/${file} DESTINATION ${package_folder})
endforeach()
install(FILES ${version_file} DESTINATION ${package_folder})
# Deferred, because it needs the targets.
cmake_language(DEFER CALL export EXPORT backplane NAMESPACE backplane::
               FILE ${PROJECT_BINARY_DIR}/${package_folder}/backplane-targets.cmake)
install(EXPORT backplane NAMESPACE backplane:: FILE backplane-targets.cmake DESTINATION ${package_folder})

function(backplane_add_pkg_config name description requires libraries)
  configure_file(cmake/backplane.pc.in pkgconfig/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc DESTINATION lib/pkgconfig)
endfunction()
backplane_add_pkg_config(backplane "${PROJECT_DESCRIPTION}" backplane-core [[-L${libdir} -lbackplane_host]])
backplane_add_pkg_config(backplane-core "Tensors, the backward engine and the plugin loader" ""
                         [[-L${libdir} -Wl,-rpath,${libdir} -lbackplane]])
backplane_add_pkg_config(backplane-gradcheck "Gradient checks for a host's own tests" backplane-core
                         [[-L${libdir} -lbackplane_gradcheck]])
backplane_add_pkg_config(backplane-plugin "Headers for plugins, which link nothing of backplane" ""
                         [[-Wl,--version-script=${libdir}/cmake/backplane/plugin.map]])

install(FILES LICENSE README.md CONTRIBUTING.md DESTINATION share/doc/backplane)
install(DIRECTORY docs DESTINATION share/doc/backplane)
# The sources that the manual links to go with it.
file(GLOB pages docs/*.md)
foreach(page IN LISTS pages)
  file(READ ${page} text)
  string(REGEX MATCHALL "\\(\\.\\./[^)#]+" links "${text}")
  list(TRANSFORM links REPLACE "^\\(\\.\\./" "")
  foreach(linked IN LISTS links)
    cmake_path(GET linked PARENT_PATH folder)
    install(FILES ${linked} DESTINATION share/doc/backplane/${folder})
  endforeach()
endforeach()
