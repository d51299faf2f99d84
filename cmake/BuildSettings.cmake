# Settings for backplane's own targets. They are scoped to its directories, so a host's build does not get them.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Whatever a host chose for its own code, it compiles the units that were tested and timed.
set(CMAKE_UNITY_BUILD ${BACKPLANE_UNITY_BUILD})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 8)

# The build tree is laid out like a default installation.
# $<0:> keeps generators from adding a folder for each configuration.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin$<0:>)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib$<0:>)
set(BACKPLANE_PLUGIN_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/backplane)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# Dependencies outside the system's folders, such as a conda environment's, are still found once installed.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Inside a host's build, its settings reach these directories. Those that would do harm here are undone.
if(NOT PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    string(PREPEND CMAKE_C_FLAGS "${CMAKE_C_FLAGS_RELEASE} ")
    string(PREPEND CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS_RELEASE} ")
  endif()
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-fno-fast-math>)
  if(NOT BACKPLANE_WARNINGS_AS_ERRORS)
    add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-w>)
  endif()
  foreach(configuration IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
    string(TOUPPER ${configuration} configuration)
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY_${configuration} ${PROJECT_BINARY_DIR}/lib)
  endforeach()
  set(CMAKE_INSTALL_RPATH "")
endif()

# Highway is compiled for the one instruction set that the compiler's flags give.
set(BACKPLANE_HIGHWAY_DEFINITIONS HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # That is NEON even under -mcpu=native, since SVE's vectors have no size and cannot be members of a Pack. The second
  # definition turns off Highway's dispatch at run time, with which its NEON would need the optional AES instructions.
  list(APPEND BACKPLANE_HIGHWAY_DEFINITIONS "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)"
       TOOLCHAIN_MISS_SYS_AUXV_H)
  # Here compilers fuse any a * b + c by default, so a * b - a * b need not be 0. Code asks for fusion where it wants it.
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-ffp-contract=off>)
  # GCC would note at each std::pair of doubles that GCC 9 passed it differently.
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Wno-psabi>)
endif()

if(BACKPLANE_WARNINGS_AS_ERRORS)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Werror>")
endif()

# For code whose speed nobody waits for: it compiles in half the time.
function(backplane_optimise_for_build_time target)
  # The fuzzer does wait for the parsers.
  if(NOT BACKPLANE_BUILD_FUZZER)
    target_compile_options(${target} PRIVATE $<IF:$<CONFIG:Debug>,-O0,-O1>)
  endif()
endfunction()
