# Every folder here is built, and ../ops.toml includes every folder's manifest.
file(GLOB drop_in_lists CONFIGURE_DEPENDS */CMakeLists.txt)
set(CMAKE_UNITY_BUILD OFF)
set_property(GLOBAL PROPERTY BACKPLANE_PLUGIN_TARGETS "")
foreach(list_file IN LISTS drop_in_lists)
  get_filename_component(folder ${list_file} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

get_property(drop_ins GLOBAL PROPERTY BACKPLANE_PLUGIN_TARGETS)
add_custom_target(backplane_drop_ins)
if(drop_ins)
  add_dependencies(backplane_drop_ins ${drop_ins})
endif()
