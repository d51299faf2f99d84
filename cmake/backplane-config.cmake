# find_package(backplane). It looks for no other package: the headers need none, and the libraries bring their own.
if(CMAKE_VERSION VERSION_LESS 3.20)
  set(backplane_FOUND FALSE)
  set(backplane_NOT_FOUND_MESSAGE "backplane needs CMake 3.20 or later, but this is ${CMAKE_VERSION}")
  return()
endif()

# The functions keep these policies, whichever their caller has.
cmake_policy(VERSION 3.20...3.25)
include("${CMAKE_CURRENT_LIST_DIR}/backplane-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/BackplanePlugin.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/BackplaneLanguages.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/BackplaneInstallHost.cmake")

foreach(_backplane_component IN LISTS backplane_FIND_COMPONENTS)
  if(TARGET backplane::${_backplane_component})
    set(backplane_${_backplane_component}_FOUND TRUE)
  elseif(backplane_FIND_REQUIRED_${_backplane_component})
    set(backplane_FOUND FALSE)
    set(backplane_NOT_FOUND_MESSAGE "this installation has no backplane::${_backplane_component}")
  endif()
endforeach()
