// Plugins that were compiled for 0.1, among the standard operators of a later release. A load lasts as long as the
// process, so the tests of a suite build on each other.
#include <dlfcn.h>

#include "support/expect.hpp"
#include "support/scratch.hpp"

namespace {

std::string old_plugin(const std::string& name) { return BUILD_DIR "/tests/releases/frozen/lib" + name + ".so"; }

uint32_t stated_level(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_NODELETE);
  BOOST_REQUIRE(handle != nullptr);
  const uint32_t level = reinterpret_cast<const bp_plugin* (*)()>(dlsym(handle, "backplane_plugin"))()->abi_level;
  dlclose(handle);
  return level;
}

}  // namespace

struct LaterRelease : Scratch {
  LaterRelease() { bp::load(test_plugin("later_standard")); }

  bp::Loaded load_override(const std::string& library) const {
    return bp::load(write("ops.toml", "[[plugin]]\noverride = true\nlibrary = '" + library + "'"));
  }

  bp::Tensor x = leaf({1.0, -2.0});
};

BOOST_FIXTURE_TEST_CASE(a_new_standard_name_yields_to_a_plugin_and_standard_backwards_keep_their_operator,
                        LaterRelease) {
  const bp::Operator found_earlier("cube");
  BOOST_TEST(found_earlier.handle() == bp::standard_operator("cube").handle());

  // With `override`, as if the library also replaced some older operator.
  const bp::Loaded loaded = load_override(old_plugin("own_names"));
  BOOST_REQUIRE_EQUAL(loaded.notes.size(), 2U);
  BOOST_TEST(loaded.notes[0].find("libown_names.so; the other of that name is \"backplane::cube\"") !=
             std::string::npos);

  BOOST_TEST(is_close(bp::call("cube", x, bp::arg("copies", 3)), {3.0, -24.0}));
  BOOST_TEST(is_close(bp::call("quartic", x), {2.0, 14.0}));
  BOOST_TEST(is_close(found_earlier(x), {1.0, -8.0}));
  BOOST_TEST(is_close(bp::grad(bp::sum(bp::call("backplane::quartic", x)), x), {4.0, -32.0}));

  BOOST_TEST(bp::Operator("cube").qualified_name() == "cube");
  BOOST_TEST(found_earlier.qualified_name() == "backplane::cube");
  const std::vector<bp::Operator> listed = bp::operators();
  BOOST_TEST(std::ranges::count(listed, "cube", &bp::Operator::name) == 1);
  BOOST_TEST(std::ranges::count(listed, bp::Operator("cube").handle(), &bp::Operator::handle) == 1);
}

BOOST_FIXTURE_TEST_CASE(an_override_still_loads_when_its_operator_has_gained_parameters, LaterRelease) {
  load_override(old_plugin("counting_stretch"));
  const bp::Operator stretch("stretch");
  const auto reaches_override = [&](const bp::NestedList& want, const auto&... args) {
    BOOST_TEST(is_close(stretch(x, args...), want));
    return bp::call("take_stretch_count").item<int64_t>() == 1;
  };
  const std::vector<int64_t> default_dims{0, 1};
  BOOST_TEST(reaches_override({2.0, -4.0}));
  BOOST_TEST(reaches_override({3.0, -6.0}, 3));
  // A typed wrapper passes every default.
  BOOST_TEST(reaches_override({3.0, -6.0}, 3.0, 0.0, default_dims, "m", std::nullopt));
  BOOST_TEST(reaches_override({2.0, -4.0}, bp::arg("shift", 0), bp::arg("unit", "m")));

  BOOST_TEST(!reaches_override({0.5, -1.0}, "half"));
  BOOST_TEST(!reaches_override({3.0, -3.0}, bp::arg("shift", 1)));
  BOOST_TEST(!reaches_override({2.0, -4.0}, bp::arg("dims", {0, 2})));
  BOOST_TEST(!reaches_override({2.0, -4.0}, bp::arg("unit", "s")));
  BOOST_TEST(!reaches_override({3.0, -6.0}, bp::arg("bias", x)));

  BOOST_TEST(is_close(bp::grad(bp::sum(stretch(x) + stretch(x, 1, bp::arg("bias", x))), x), {4.0, 4.0}));
  BOOST_TEST(stretch.qualified_name() == "backplane::stretch");
  BOOST_TEST(std::string_view(stretch.info().library).ends_with("libcounting_stretch.so"));
  CHECK_FAILS(stretch(x, 2, 0, default_dims, "m", std::nullopt, 7), "takes 6 arguments");
}

BOOST_FIXTURE_TEST_CASE(an_override_is_not_given_a_dtype_that_its_parameter_has_gained, LaterRelease) {
  load_override(old_plugin("counting_cross_entropy"));
  const auto reaches_override = [&](const bp::Tensor& loss) {
    BOOST_TEST(is_close(loss, std::log1p(std::exp(-3.0))));
    return bp::call("take_cross_entropy_count").item<int64_t>() == 1;
  };
  BOOST_TEST(reaches_override(bp::cross_entropy(x, bp::scalar(0))));
  BOOST_TEST(reaches_override(bp::cross_entropy(x, 0)));
  BOOST_TEST(!reaches_override(bp::cross_entropy(x, bp::tensor({1.0, 0.0}))));
  BOOST_TEST(!reaches_override(bp::cross_entropy(x, 0, "mean", -100, 0, bp::tensor({2.0, 3.0}))));
  CHECK_FAILS(bp::cross_entropy(x, 0.5), "target must be int64 classes, or probabilities");
  CHECK_FAILS(bp::cross_entropy(x, bp::Tensor()), "target must be Tensor");
}

BOOST_FIXTURE_TEST_CASE(a_failure_that_an_old_plugin_passes_on_keeps_its_kind, LaterRelease) {
  load_override(old_plugin("own_names"));
  CHECK_FAILS(bp::call("hoard", int64_t{1} << 55), "hoard: no room: ");
  CHECK_FAILS_AS(bp::call("hoard", int64_t{1} << 55), out_of_memory);
  CHECK_FAILS_AS(bp::call("hoard", -1), refused_input);
}

BOOST_AUTO_TEST_CASE(every_standard_operator_has_a_qualified_name_and_those_of_the_first_release_are_reserved) {
  for (const bp::Operator& op : bp::load(bp::standard_manifest()).operators)
    BOOST_TEST(bp::Operator(bp::message("backplane::", op.name())).handle() == op.handle());

  std::string wrappers;
  for (const auto& file : std::filesystem::directory_iterator(SOURCE_DIR "/tests/releases/0.1/include/backplane/ops"))
    wrappers += read_file(file.path());
  const std::string opening = "Operator op(\"";
  int64_t count = 0;
  for (std::size_t at = 0; (at = wrappers.find(opening, at)) != std::string::npos; ++count) {
    at += opening.size();
    const std::string name = wrappers.substr(at, wrappers.find('"', at) - at);
    BOOST_TEST(bp::detail::is_reserved_name(name), name);
    BOOST_TEST(bp::Operator(name).qualified_name() == "backplane::" + name);
  }
  BOOST_TEST(count == 146);
  BOOST_TEST(std::ranges::count(bp::detail::reserved_names, ' ') == count + 1);
}

BOOST_AUTO_TEST_CASE(a_plugin_states_the_lowest_level_that_it_needs) {
  BOOST_TEST(stated_level(BUILD_DIR "/tests/releases/recompiled/libswish.so") == 1U);
  BOOST_TEST(stated_level(test_plugin("later_standard")) == 2U);
}
