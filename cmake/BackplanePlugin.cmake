include_guard(GLOBAL)

# The compiler flags of each CPU level. The loader's own test of the CPU must cover them.
set(BACKPLANE_FLAGS_baseline "" CACHE INTERNAL "")
set(BACKPLANE_FLAGS_avx2 -mavx2 -mfma -mbmi -mbmi2 -mf16c CACHE INTERNAL "")
set(BACKPLANE_FLAGS_avx512 ${BACKPLANE_FLAGS_avx2} -mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl CACHE INTERNAL "")

# Sets `out` to the CPU levels to build: this machine's, or with BACKPLANE_ALL_CPU_LEVELS every one.
function(backplane_cpu_levels out)
  set(levels baseline)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    if(BACKPLANE_ALL_CPU_LEVELS OR CMAKE_CROSSCOMPILING OR NOT EXISTS /proc/cpuinfo)
      set(levels baseline avx2 avx512)
    else()
      file(STRINGS /proc/cpuinfo features REGEX "^flags" LIMIT_COUNT 1)
      string(REPLACE " " ";" features "${features}")
      foreach(level avx2 avx512)
        list(TRANSFORM BACKPLANE_FLAGS_${level} REPLACE "^-m(bmi$)" "bmi1" OUTPUT_VARIABLE missing)
        list(TRANSFORM missing REPLACE "^-m" "")
        list(REMOVE_ITEM missing ${features})
        if(NOT missing)
          set(levels ${level})
        endif()
      endforeach()
    endif()
  endif()
  set(${out} ${levels} PARENT_SCOPE)
endfunction()

# backplane_add_plugin(NAME source... [CPU_LEVELS] [LINK library...])
#
# Builds libNAME.so, which exports one symbol and links nothing of backplane, as the target NAME. It lies in the
# current build folder, or in BACKPLANE_PLUGIN_OUTPUT_DIRECTORY or CMAKE_LIBRARY_OUTPUT_DIRECTORY if one is set.
# With CPU_LEVELS it builds libNAME.avx2.so and its like instead, as the targets NAME.avx2 and so on, among which the
# loader picks. "<LEVEL>" in a library's name then stands for the level.
function(backplane_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "CPU_LEVELS" "" "LINK")
  if(NOT arg_CPU_LEVELS)
    _backplane_add_plugin_library(${name} ${name} "${arg_UNPARSED_ARGUMENTS}" "${arg_LINK}")
    return()
  endif()
  add_custom_target(${name})
  backplane_cpu_levels(levels)
  foreach(level IN LISTS levels)
    string(REPLACE "<LEVEL>" ${level} libraries "${arg_LINK}")
    string(REPLACE ".baseline" "" file_name ${name}.${level})
    _backplane_add_plugin_library(${name}.${level} ${file_name} "${arg_UNPARSED_ARGUMENTS}" "${libraries}")
    target_compile_options(${name}.${level} PRIVATE ${BACKPLANE_FLAGS_${level}})
    add_dependencies(${name} ${name}.${level})
    set_property(TARGET ${name} APPEND PROPERTY BACKPLANE_LEVEL_TARGETS ${name}.${level})
  endforeach()
endfunction()

function(_backplane_add_plugin_library target file_name sources libraries)
  add_library(${target} MODULE ${sources})
  target_link_libraries(${target} PRIVATE backplane::plugin ${libraries})
  # Hidden visibility alone would still export the standard library's templates.
  target_link_options(${target} PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} C_VISIBILITY_PRESET hidden
                                             CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  _backplane_place_plugin(${target})
  _backplane_optimise_by_default(${target})
  set_property(GLOBAL APPEND PROPERTY BACKPLANE_PLUGIN_TARGETS ${target})
endfunction()

# A manifest finds a library by its name and folder, so neither may depend on the configuration.
function(_backplane_place_plugin target)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}")
  if(BACKPLANE_PLUGIN_OUTPUT_DIRECTORY)
    set(folder "${BACKPLANE_PLUGIN_OUTPUT_DIRECTORY}")
  elseif(CMAKE_LIBRARY_OUTPUT_DIRECTORY)
    set(folder "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  endif()
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${folder}$<0:>")
  foreach(configuration IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
    string(TOUPPER ${configuration} configuration)
    set_property(TARGET ${target} PROPERTY ${configuration}_POSTFIX)
    set_property(TARGET ${target} PROPERTY LIBRARY_OUTPUT_DIRECTORY_${configuration})
  endforeach()
endfunction()

# With no build type and no -O among the flags, CMake would not optimise at all.
function(_backplane_optimise_by_default target)
  foreach(language C CXX Fortran)
    if(NOT " ${CMAKE_${language}_FLAGS}" MATCHES " -O")
      target_compile_options(${target} BEFORE PRIVATE $<$<AND:$<CONFIG:>,$<COMPILE_LANGUAGE:${language}>>:-O2>)
    endif()
  endforeach()
endfunction()
