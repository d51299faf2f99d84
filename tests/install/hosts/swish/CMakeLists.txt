backplane_add_plugin(swish swish.cpp)
