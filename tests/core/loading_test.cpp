#include <cstdlib>
#include <limits>

#include "support/expect.hpp"
#include "support/scratch.hpp"

BOOST_FIXTURE_TEST_SUITE(loading, Scratch)

namespace {

std::string plugin_table(const std::string& name, const std::string& more = "") {
  return "[[plugin]]\nlibrary = '" + test_plugin(name) + "'\n" + more + "\n";
}

bool is_registered(const char* name) { return bp::api().find_operator(name) != nullptr; }

}  // namespace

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

BOOST_AUTO_TEST_CASE(the_listed_operators_must_be_exactly_those_registered) {
  CHECK_FAILS(bp::load(write("ops.toml", plugin_table("plugin_epsilon", "operators = ['epsilon_ob']"))),
              "did you mean \"epsilon_op\"");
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

BOOST_AUTO_TEST_CASE(a_bad_library_is_refused_with_its_path_and_the_cause) {
  const std::string whole = read_file(test_plugin("plugin_beta"));
  std::string foreign = whole;
  foreign[18] = foreign[18] == '\xB7' ? '\x3E' : '\xB7';
  CHECK_FAILS(bp::load(write("cut.so", whole.substr(0, 5000))), "cut.so", "truncated");
  CHECK_FAILS(bp::load(write("text.so", "hello")), "text.so", "not a shared library");
  CHECK_FAILS(bp::load(write("foreign.so", foreign)), "another architecture");
  CHECK_FAILS(bp::load(path("absent.so")), "absent.so", "does not exist");
  CHECK_FAILS(bp::load(BUILD_DIR "/lib/libbackplane.so"), "not a backplane plugin");
  CHECK_FAILS(bp::load(test_plugin("plugin_undefined")), "undefined symbol: no_library_has_this");
  CHECK_FAILS(bp::load(test_plugin("plugin_from_the_future")), "level 99", "level 1");
  CHECK_FAILS(bp::load(test_plugin("plugin_gives_up")), "libplugin_gives_up.so", "the licence server is away");
  CHECK_FAILS(bp::load(test_plugin("plugin_bad_signature")), "bad signature", "broken(Tensor");
  BOOST_TEST((!is_registered("half_done") && !is_registered("before_the_bad_one")));
}

BOOST_AUTO_TEST_CASE(a_library_linked_with_fast_math_leaves_subnormals_alone) {
  bp::load(test_plugin("plugin_fast_math"));
  const volatile double smallest = std::numeric_limits<double>::min();
  BOOST_TEST(smallest / 4 > 0);
}

BOOST_AUTO_TEST_CASE(a_bad_manifest_is_refused_with_its_line_and_column) {
  const auto load = [&](const std::string& text) { bp::load(write("ops.toml", text)); };
  CHECK_FAILS(load("format = 1\n[.a]"), "ops.toml:2:2: ");
  CHECK_FAILS(load("[[plugin]]\nlibary = 'x'"), "ops.toml:2:1: ", "did you mean \"library\"");
  CHECK_FAILS(load("[[plugin]]\nlibrary = 3"), "ops.toml:2:11: ", "must be a string");
  CHECK_FAILS(load("[plugin]\nlibrary = 'x'"), "ops.toml:1:1: ", "[[plugin]]");
  CHECK_FAILS(load("[[plugin]]"), "ops.toml:1:1: ", "needs a library");
  CHECK_FAILS(load("format = 2\nnew_key = 1"), "ops.toml:1:10: ", "format 2");
  CHECK_FAILS(load("include = ['absent.toml']"), "ops.toml:1:12: ", "no such file");
  CHECK_FAILS(load("[[check]]\noperators = ['x']\nmax_size = 0"), "ops.toml:3:12: ");
  CHECK_FAILS(load(std::string("\xFF\xFE[\0[\0", 6)), "UTF-16");
  std::string deep = "a";
  for (int i = 0; i < 50000; ++i) deep += ".a";
  CHECK_FAILS(load(deep + " = 1"), "ops.toml:1:", "parts");
  write("other.toml", "include = ['ops.toml']");
  CHECK_FAILS(load("include = ['other.toml']"), "other.toml:1:12: ", "cycle");
  CHECK_FAILS(bp::load(path("absent.toml")), "absent.toml", "No such file");
  std::filesystem::create_directory(path("empty"));
  CHECK_FAILS(bp::load(path("empty")), "no ops.toml");
}

BOOST_AUTO_TEST_SUITE_END()
