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
