add_dependencies(test_embedding swish plugin_fast_math plugin_gives_up plugin_undefined)

# A machine need not have any locale installed, so the test's own is compiled from the system's description of it.
set(locale ${PROJECT_BINARY_DIR}/tests/locales/tr_TR.UTF-8)
if(NOT EXISTS ${locale}/LC_NUMERIC)
  file(MAKE_DIRECTORY ${locale})
  execute_process(COMMAND localedef -i tr_TR -f UTF-8 ${locale} OUTPUT_QUIET ERROR_QUIET)
endif()
if(EXISTS ${locale}/LC_NUMERIC)
  target_compile_definitions(test_embedding PRIVATE HAS_LOCALE=1)
else()
  target_compile_definitions(test_embedding PRIVATE HAS_LOCALE=0)
  backplane_skip_test(embedding_locale "localedef or its description of tr_TR was not found")
  # Makes the next build look again once it has appeared.
  file(GLOB watched CONFIGURE_DEPENDS /usr/share/i18n/locales/tr_TR*)
endif()

add_executable(test_embedding_at_exit at_exit.cpp)
target_link_libraries(test_embedding_at_exit PRIVATE backplane::backplane backplane::gradcheck)
target_compile_definitions(test_embedding_at_exit PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(test_embedding_at_exit PRIVATE -O0)
add_dependencies(test_embedding_at_exit swish)
add_test(NAME embedding_at_exit COMMAND test_embedding_at_exit)

target_link_libraries(test_embedding PRIVATE backplane_resources)

# A sanitizer needs terabytes of address space, and must be the first library.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  return()
endif()
set(CMAKE_UNITY_BUILD OFF)
add_compile_options(-O0)
find_package(LAPACK REQUIRED)

add_executable(embedding_environment environment.cpp)
target_link_libraries(embedding_environment PRIVATE backplane::backplane OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
# So that LD_LIBRARY_PATH comes before the build's own folders.
target_link_options(embedding_environment PRIVATE LINKER:--enable-new-dtags)
backplane_add_plugin(moves_away moves_away.cpp)
add_dependencies(embedding_environment backplane_standard_plugins blas_matmul swish moves_away)

function(add_hosts_library name source definition)
  add_library(${name} MODULE ${source})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE ${definition})
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests$<0:>)
  add_dependencies(embedding_environment ${name})
endfunction()
add_hosts_library(wide_lapack wide_lapack.c "")
add_hosts_library(part_of_wide_lapack wide_lapack.c WITHOUT_VERSION)
add_hosts_library(serial_openblas other_openblas.c BUILD=0 -Wl,--no-as-needed LAPACK::LAPACK ${CMAKE_DL_LIBS})
add_hosts_library(pthread_openblas other_openblas.c BUILD=1 -Wl,--no-as-needed LAPACK::LAPACK ${CMAKE_DL_LIBS})
backplane_add_plugin(links_lapack moves_away.cpp LINK -Wl,--no-as-needed LAPACK::LAPACK)
add_dependencies(embedding_environment links_lapack)
