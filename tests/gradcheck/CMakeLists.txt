backplane_add_plugin(misbehaving plugins/misbehaving.cpp)
backplane_add_plugin(scaled plugins/scaled.cpp)
target_compile_options(misbehaving PRIVATE -O1)
