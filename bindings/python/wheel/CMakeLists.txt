# What a wheel needs beyond an ordinary installation, whose prefix is the package's folder. pyproject.toml has the rest.
option(BACKPLANE_PORTABLE_WHEEL "Prepare the wheel for auditwheel, on Debian with GCC, as ./run wheel does" OFF)

set_target_properties(backplane_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS backplane_python LIBRARY DESTINATION .)

# A wheel holds no symbolic links, and a copy in place of one could be loaded as a second core. These scripts serve -l.
foreach(library backplane_core backplane_host)
  install(CODE "set(link \"\${CMAKE_INSTALL_PREFIX}/lib/$<TARGET_LINKER_FILE_NAME:${library}>\")
                file(REMOVE \"\${link}\")
                file(WRITE \"\${link}\" \"INPUT($<TARGET_SONAME_FILE_NAME:${library}>)\\n\")")
endforeach()

# CMake looks for packages beside each folder of PATH, and so in an activated environment.
configure_file(backplane-config.cmake.in backplane-config.cmake @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/backplane-config.cmake
              ${PROJECT_BINARY_DIR}/lib/cmake/backplane/backplane-config-version.cmake
        DESTINATION ${SKBUILD_DATA_DIR}/share/cmake/backplane)

# Tells the CMake package where something is, from the core's folder.
function(backplane_export_place property place)
  set_property(TARGET backplane_core PROPERTY ${property} ${place})
  set_property(TARGET backplane_core APPEND PROPERTY EXPORT_PROPERTIES ${property})
endfunction()

if(BACKPLANE_PORTABLE_WHEEL)
  include(Portable.cmake)
endif()
