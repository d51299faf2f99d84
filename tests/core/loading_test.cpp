#include <cstdlib>

#include "support/expect.hpp"
#include "support/scratch.hpp"

BOOST_FIXTURE_TEST_SUITE(loading, Scratch)

namespace {

std::string plugin_table(const std::string& name, const std::string& more = "") {
  return "[[plugin]]\nlibrary = '" + test_plugin(name) + "'\n" + more + "\n";
}

bool is_registered(const char* name) { return bp::api().find_operator(name) != nullptr; }

}  // namespace

BOOST_AUTO_TEST_CASE(a_host_does_not_read_files_of_hints) {
  write("hints.toml", "not TOML");
  BOOST_TEST(bp::load(write("ops.toml", "hints = ['hints.toml']")).operators.empty());
}

BOOST_AUTO_TEST_CASE(the_projects_manifest_brings_the_standard_operators_and_every_drop_in) {
  const bp::Loaded loaded = bp::load(SOURCE_DIR);
  BOOST_TEST(loaded.operators.size() >= 148U);
  BOOST_TEST(is_close(bp::call("swish", bp::tensor({0.0, 2.0}), 0.5), {0.0, 2 / (1 + std::exp(-1.0))}));
  const bp::Tensor turned = bp::call("rotary", bp::tensor({{1.0, 0.0, 0.0, 2.0}}), 100, bp::arg("offset", 1));
  BOOST_TEST(is_close(turned, {{std::cos(1.0), std::sin(1.0), -2 * std::sin(0.1), 2 * std::cos(0.1)}}));
  CHECK_FAILS(bp::call("rotary", bp::ones({2, 3})), "rotary: ", "pairs", "3");
  BOOST_TEST(bp::load(SOURCE_DIR "/ops.toml").operators.size() == loaded.operators.size());
  for (const bp::Operator& op : loaded.operators) BOOST_TEST(!op.description().empty(), op.name());
}

BOOST_AUTO_TEST_CASE(a_name_is_looked_for_beside_the_manifest_in_its_build_folder_and_on_the_path) {
  write("beside/libone.so", read_file(test_plugin("plugin_beta")));
  write("beside/build/libone.so", "not this one");
  write("built/build/libtwo.so", read_file(test_plugin("plugin_gamma")));
  write("elsewhere/libthree.so", read_file(test_plugin("plugin_delta")));
  write("beside/ops.toml", "[[plugin]]\nlibrary = 'one'\n");
  write("built/ops.toml", "include = ['../beside/ops.toml']\n[[plugin]]\nlibrary = 'two'\n");
  const std::string manifest =
      write("all.toml", "include = ['*/ops.toml', 'none/*.toml']\n[[plugin]]\nlibrary = 'three'\n");
  CHECK_FAILS(bp::load(manifest), "all.toml:3:11: ", "libthree.so", path("build"));
  BOOST_TEST(!is_registered("beta_op"));

  setenv("BACKPLANE_PLUGIN_PATH", (":" + path("elsewhere")).c_str(), 1);
  BOOST_TEST(bp::load(manifest).operators.size() == 3U);
  unsetenv("BACKPLANE_PLUGIN_PATH");
  BOOST_TEST(std::string(bp::Operator("gamma_op").info().library).ends_with("built/build/libtwo.so"));
}

BOOST_AUTO_TEST_CASE(an_override_swaps_the_slot_while_recorded_nodes_keep_their_implementation) {
  bp::load(test_plugin("plugin_alpha"));
  const bp::Operator alpha("alpha_op");
  const bp::Tensor x = leaf(0.0);
  const bp::Tensor before = alpha(x);
  CHECK_FAILS(bp::load(test_plugin("plugin_alpha_again")), "libplugin_alpha.so", "libplugin_alpha_again.so",
              "override = true");
  BOOST_TEST(alpha(x).item() == 1);

  bp::load(write("ops.toml", plugin_table("plugin_alpha_again", "override = true")));
  BOOST_TEST(alpha(x).item() == 2);
  BOOST_TEST(bp::grad(alpha(x), x).item() == -2);
  BOOST_TEST(bp::grad(before, x).item() == -1);
  CHECK_FAILS(bp::load(write("ops.toml", plugin_table("plugin_wrong_override", "override = true"))),
              "cannot override \"exp\"", "int n");
  BOOST_TEST(!is_registered("harmless"));
}

BOOST_AUTO_TEST_CASE(an_override_must_repeat_the_defaults_and_can_where_they_are_nan) {
  bp::load(test_plugin("plugin_fill"));
  for (const char* other : {"plugin_fill_with_zero", "plugin_fill_other_ends"})
    CHECK_FAILS(bp::load(write("ops.toml", plugin_table(other, "override = true"))), "cannot override \"filled\"");
  bp::load(write("ops.toml", plugin_table("plugin_fill_again", "override = true")));
  BOOST_TEST(bp::call("filled", bp::tensor({0.0})).item() == 2);
}

BOOST_AUTO_TEST_CASE(the_listed_operators_must_be_exactly_those_registered) {
  CHECK_FAILS(bp::load(write("ops.toml", plugin_table("plugin_epsilon", "operators = ['epsilon_ob']"))),
              "did you mean \"epsilon_op\"");
  CHECK_FAILS(bp::load(write("ops.toml", plugin_table("plugin_epsilon", "operators = ['bell']"))),
              "it registers [epsilon_op]");
  CHECK_FAILS(bp::load(write("ops.toml", plugin_table("plugin_epsilon", "operators = []"))),
              "also registers \"epsilon_op\"");
  BOOST_TEST(!is_registered("epsilon_op"));
}

BOOST_AUTO_TEST_CASE(a_missing_optional_library_is_a_note) {
  const bp::Loaded loaded =
      bp::load(write("ops.toml", "\xEF\xBB\xBF[[plugin]]\r\nlibrary = 'absent'\r\noptional = true"));
  BOOST_REQUIRE(loaded.notes.size() == 1U);
  BOOST_TEST(loaded.notes[0].find("libabsent.so") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_pattern_matches_as_in_a_shell_in_sorted_order) {
  for (const std::string name : {"b", "a", ".hidden", "c d", "[x]"})
    write("[all]/" + name + "/ops.toml", "[[plugin]]\nlibrary = 'in_" + name + "'\noptional = true");
  write("[all]/no manifest/notes.txt", "");
  const auto included = [&](const std::string& pattern) {
    std::string names;
    for (const std::string& note : bp::load(write("[all]/ops.toml", "include = ['" + pattern + "']")).notes)
      names += note[note.find("libin_") + 6];
    return names;
  };
  BOOST_TEST(included("*/ops.toml") == "[abc");
  BOOST_TEST(included("[ab]/o?s.*") == "ab");
  BOOST_TEST(included("[x]/ops.toml") == "[");
  BOOST_TEST(included("a/../.h*/*.toml") == ".");
  BOOST_TEST(included(path("?all?/b/*")) == "b");
  BOOST_TEST(included("*.toml") == "");
}

BOOST_AUTO_TEST_SUITE_END()
