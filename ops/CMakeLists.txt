add_library(backplane_plugin INTERFACE)
backplane_ship_library(backplane_plugin AS plugin HEADERS include)
target_link_libraries(backplane_plugin INTERFACE backplane_core_headers)

find_package(hwy 1.0 REQUIRED)
find_package(LAPACK REQUIRED)
find_package(Armadillo REQUIRED)

# What the families share, once for each CPU level. Integers wrap around, as NumPy's do.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS kernels/*.cpp)
backplane_cpu_levels(levels)
foreach(level IN LISTS levels)
  set(kernels backplane_kernels.${level})
  add_library(${kernels} STATIC ${kernel_sources})
  # Separate objects, so that a family links only the kernels that it uses.
  set_target_properties(${kernels} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${kernels} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_include_directories(${kernels} SYSTEM PUBLIC $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(${kernels} PUBLIC HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES)
  target_compile_options(${kernels} PUBLIC ${BACKPLANE_FLAGS_${level}} -fopenmp-simd -fwrapv -fno-math-errno
                                           $<$<NOT:$<CONFIG:Debug>>:-O2>)
  # This touches each page of a large frame. Loops prefetch beyond their buffers on the stack, and a prefetch from a page
  # that was never touched walks the page tables every time, which made them up to seven times as slow.
  target_compile_options(${kernels} PUBLIC -fstack-clash-protection)
  target_link_libraries(${kernels} PUBLIC backplane::plugin)
  # With --as-needed, only the families that call these libraries come to depend on them.
  target_link_libraries(${kernels} PUBLIC LAPACK::LAPACK ${OpenMP_CXX_LIBRARIES})
  target_include_directories(${kernels} SYSTEM PUBLIC ${ARMADILLO_INCLUDE_DIRS})
  target_link_options(${kernels} INTERFACE LINKER:--as-needed)
  # A sanitizer turns on Highway's assertions, and Clang leaves its symbols for the program to bring.
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
    target_link_libraries(${kernels} PRIVATE $<LINK_ONLY:hwy::hwy>)
  else()
    target_link_options(${kernels} INTERFACE LINKER:--no-undefined)
  endif()
endforeach()

foreach(family elementwise reduce shape linalg nn)
  file(GLOB sources CONFIGURE_DEPENDS ${family}/*.cpp)
  backplane_add_plugin(backplane_${family} plugin.cpp ${sources} CPU_LEVELS NO_CONTRACT_CHECKS
                       LINK backplane_kernels.<LEVEL>)
  list(APPEND standard_plugins backplane_${family})
endforeach()
backplane_ship_plugins(BACKPLANE_STANDARD_FILES ${CMAKE_CURRENT_SOURCE_DIR} .)

add_custom_target(backplane_standard_plugins)
add_dependencies(backplane_standard_plugins ${standard_plugins})
