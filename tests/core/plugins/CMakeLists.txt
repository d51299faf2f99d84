function(add_configured_plugin name)
  backplane_add_plugin(${name} configurable.c)
  target_compile_definitions(${name} PRIVATE ${ARGN})
  add_dependencies(test_core ${name})
endfunction()

foreach(name alpha beta gamma delta epsilon)
  add_configured_plugin(plugin_${name} NAME="${name}_op" VALUE=1)
endforeach()
add_configured_plugin(plugin_alpha_again NAME="alpha_op" VALUE=2)
add_configured_plugin(plugin_wrong_override NAME="harmless" VALUE=1 "ALSO=\"exp(Tensor x, int n) -> Tensor\"")
add_configured_plugin(plugin_bad_signature NAME="before_the_bad_one" VALUE=1 "ALSO=\"broken(Tensor\"")
add_configured_plugin(plugin_gives_up NAME="half_done" VALUE=1 GIVES_UP)
add_configured_plugin(plugin_from_the_future NAME="future" VALUE=1 LEVEL=99)
add_configured_plugin(plugin_undefined NAME="unbound" UNDEFINED)
add_configured_plugin(plugin_fast_math NAME="reckless" VALUE=1)
target_link_options(plugin_fast_math PRIVATE -ffast-math)

# A copy of this plugin, anywhere else, lacks the library that it needs.
add_library(plugin_dependency SHARED dependency.c)
set_target_properties(plugin_dependency PROPERTIES C_VISIBILITY_PRESET default
                                                   LIBRARY_OUTPUT_DIRECTORY ${BACKPLANE_PLUGIN_OUTPUT_DIRECTORY})
add_configured_plugin(plugin_dependent NAME="dependent" UNDEFINED)
target_link_libraries(plugin_dependent PRIVATE plugin_dependency)

backplane_add_plugin(unruly unruly.cpp)
add_dependencies(test_core unruly backplane_drop_ins)
