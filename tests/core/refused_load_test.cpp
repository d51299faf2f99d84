// What a refused load leaves behind in its process. tests/gradcheck/bad_input_test.py has the many kinds of bad file.
#include <unistd.h>

#include <cfenv>
#include <cstdlib>
#include <limits>

#include "support/expect.hpp"
#include "support/scratch.hpp"

/// Each test ends by showing that the registry is as it was.
class RefusedLoad : public Scratch {
 public:
  void teardown() const { BOOST_TEST(registry_text() == before_); }

  /// A library is known by its path, so each misdeed gets a copy.
  bp::Loaded load_unruly(const std::string& misdeed) const {
    struct Chosen {
      explicit Chosen(const std::string& name) { setenv("MISDEED", name.c_str(), 1); }
      ~Chosen() { unsetenv("MISDEED"); }
    } const chosen(misdeed);
    return bp::load(write(misdeed + ".so", read_file(test_plugin("unruly"))));
  }

 private:
  static std::string registry_text() {
    std::string text;
    for (const bp::Operator& op : bp::operators()) text += bp::message(op.signature(), op.info().library, '\n');
    return text;
  }

  std::string before_ = registry_text();
};

namespace {

/// Permissions do not bind root.
class AsOrdinaryUser {
 public:
  AsOrdinaryUser() { BOOST_REQUIRE(user_ != 0 || seteuid(65534) == 0); }
  ~AsOrdinaryUser() { BOOST_TEST(seteuid(user_) == 0); }

 private:
  uid_t user_ = geteuid();
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(refused_load, RefusedLoad)

BOOST_AUTO_TEST_CASE(a_library_cut_at_any_length_is_refused) {
  const std::string whole = read_file(test_plugin("plugin_beta"));
  for (std::size_t length = 0; length < whole.size(); length += length < 100 ? 1 : 61 + length / 100)
    CHECK_FAILS(bp::load(write("cut.so", whole.substr(0, length))), "cut.so: is truncated");
  CHECK_FAILS(bp::load(write("cut.so", whole.substr(0, whole.size() - 1))), "cut.so: is truncated");
  for (std::size_t length = 64; length < whole.size() - 64; length += 509) {
    const std::string unfilled = whole.substr(0, length) + std::string(whole.size() - length, '\0');
    CHECK_FAILS(bp::load(write("unfilled.so", unfilled)), "unfilled.so: is damaged");
  }
}

BOOST_AUTO_TEST_CASE(a_library_that_cannot_be_a_plugin_here_is_refused_with_its_path_and_the_cause) {
  CHECK_FAILS(bp::load(BUILD_DIR "/lib/libbackplane.so"), "libbackplane.so", "not a backplane plugin");
  CHECK_FAILS(bp::load(test_plugin("plugin_undefined")), "cannot be loaded: undefined symbol: supplied_elsewhere");
  CHECK_FAILS(bp::load(write("moved.so", read_file(test_plugin("plugin_dependent")))),
              "moved.so: needs a library that cannot be loaded: libplugin_dependency.so");
  CHECK_FAILS(bp::load(test_plugin("plugin_from_the_future")), "level 99", bp::message("level ", BP_ABI_LEVEL));
  CHECK_FAILS(load_unruly("entry is null"), "entry is null.so: backplane_plugin returned null");
  CHECK_FAILS(load_unruly("entry throws"), "entry throws.so: no entry");
  CHECK_FAILS(load_unruly("no init"), "no init.so: has no init function");
}

BOOST_AUTO_TEST_CASE(a_library_that_fails_half_way_registers_nothing) {
  CHECK_FAILS(bp::load(test_plugin("plugin_gives_up")), "libplugin_gives_up.so: the licence server is away");
  CHECK_FAILS(bp::load(test_plugin("plugin_bad_signature")), "bad signature", "broken(Tensor");
  CHECK_FAILS(load_unruly("says nothing"), "says nothing.so: failed without a message");
  CHECK_FAILS(load_unruly("init throws"), "init throws.so: no licence");
  CHECK_FAILS(load_unruly("init throws a number"), "number.so: threw an exception that is not a std::exception");
  CHECK_FAILS(load_unruly("init loads"), "init loads.so: a plugin cannot load others");
  CHECK_FAILS(load_unruly("registers twice"), "registers \"first_half\" twice");
  CHECK_FAILS(load_unruly("registers exp"), "cannot register \"exp\": it belongs to ", "elementwise");
  CHECK_FAILS(load_unruly("long signature"), "wordy(Tensor x)", "longer than 4096 bytes");
}

BOOST_AUTO_TEST_CASE(a_bad_entry_undoes_the_good_ones_before_it) {
  const std::string good = "[[plugin]]\nlibrary = '" + test_plugin("plugin_epsilon") + "'\n";
  CHECK_FAILS(bp::load(write("ops.toml", good + "[[plugin]]\nlibrary = 'absent'")), "ops.toml:4:11: ", "libabsent.so");
  CHECK_FAILS(bp::load(write("ops.toml", good + "[[check]]\noperator = []")), "ops.toml:4:1: ");
}

BOOST_AUTO_TEST_CASE(a_library_that_was_rebuilt_after_a_failed_load_is_not_mistaken_for_the_old_one) {
  const std::string library = write("rebuilt.so", read_file(test_plugin("plugin_gives_up")));
  CHECK_FAILS(bp::load(library), "the licence server is away");
  CHECK_FAILS(bp::load(library), "the licence server is away");
  const auto later = std::filesystem::last_write_time(library) + std::chrono::minutes(1);
  std::filesystem::rename(write("new", read_file(test_plugin("plugin_epsilon"))), library);
  std::filesystem::last_write_time(library, later);
  CHECK_FAILS(bp::load(library), "rebuilt.so: has changed since a load of it failed");
}

BOOST_AUTO_TEST_CASE(a_file_that_may_not_be_read_is_refused_even_if_optional) {
  using std::filesystem::perms;
  const std::string including = write("including.toml", "include = ['secret.toml']");
  const std::string matching = write("matching.toml", "include = ['clo*/*.toml']");
  const std::string optional = write("optional.toml", "[[plugin]]\nlibrary = 'secret'\noptional = true");
  std::filesystem::create_directory(path("closed"));
  for (const std::string& open : {path("."), including, matching, optional})
    std::filesystem::permissions(open, perms::all);
  for (const std::string& closed : {write("secret.toml", ""), write("libsecret.so", ""), path("closed")})
    std::filesystem::permissions(closed, perms::none);
  {
    const AsOrdinaryUser user;
    CHECK_FAILS(bp::load(path("secret.toml")), "secret.toml: cannot be read: Permission denied");
    CHECK_FAILS(bp::load(including), "including.toml:1:12: cannot include ", "Permission denied");
    CHECK_FAILS(bp::load(matching), "matching.toml:1:12: cannot search ", "Permission denied");
    CHECK_FAILS(bp::load(optional), "optional.toml:2:11: ", "libsecret.so cannot be read: Permission denied");
    CHECK_FAILS(bp::load(path("closed")), "closed/ops.toml: cannot be read: Permission denied");
  }
  std::filesystem::permissions(path("closed"), perms::owner_all);
}

BOOST_AUTO_TEST_CASE(a_floating_point_mode_that_loading_changes_is_put_back_with_a_note) {
  for (const char* misdeed : {"initialiser rounds up", "init rounds up"}) {
    const bp::Loaded loaded = load_unruly(misdeed);
    BOOST_TEST(std::fegetround() == FE_TONEAREST);
    BOOST_REQUIRE(loaded.notes.size() == 1U);
    BOOST_TEST(loaded.notes[0].find(".so changed the floating-point mode") != std::string::npos);
  }
  const std::string listing_none = "[[plugin]]\noperators = []\nlibrary = '" + test_plugin("plugin_fast_math") + "'";
  CHECK_FAILS(bp::load(write("ops.toml", listing_none)), "also registers \"reckless\"");
  const volatile double smallest = std::numeric_limits<double>::min();
  BOOST_TEST(smallest / 4 > 0);
}

BOOST_AUTO_TEST_SUITE_END()
