# Only headers. Number types and drivers need no library; what touches tensors needs the core at run time.
add_library(backplane_ad INTERFACE)
backplane_ship_library(backplane_ad AS ad HEADERS include)
target_link_libraries(backplane_ad INTERFACE backplane_core_headers backplane_formulas)
