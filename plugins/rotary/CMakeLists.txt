backplane_add_plugin(rotary rotary.c LINK m)
