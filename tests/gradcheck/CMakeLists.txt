backplane_add_plugin(misbehaving plugins/misbehaving.cpp)
backplane_add_plugin(scaled plugins/scaled.cpp)
target_compile_options(misbehaving PRIVATE -O1)

# The command is tested as its users run it.
file(GLOB scripts CONFIGURE_DEPENDS *_test.py)
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME_WE)
  string(REPLACE "_test" "" name gradcheck_${name})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${script})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT BUILD_DIR=${PROJECT_BINARY_DIR} RUN_SERIAL ON TIMEOUT 1500)
endforeach()
