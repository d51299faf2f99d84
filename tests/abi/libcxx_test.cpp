#include <bit>

#include "support/expect.hpp"

struct LibcxxPlugin {
  LibcxxPlugin() {
    bp::load(BUILD_DIR "/tests/liblibcxx_plugin.so");
    bp::set_threads(2);
  }
  ~LibcxxPlugin() {
    BOOST_TEST(is_close(bp::call("libcxx_leftovers"), 0.0));
    BOOST_TEST(std::uncaught_exceptions() == 0);
  }

  bp::Tensor x = leaf({1.0, -2.0, 3.0, 4.0});
};

struct HostThrowsInForward : bp::Function<HostThrowsInForward> {
  static constexpr auto signature = "host_forward(Tensor x) -> Tensor";

  static bp::Tensor compose(const bp::Tensor& /*x*/) { throw std::out_of_range("the host's forward"); }
};

struct HostThrowsInBackward : bp::Function<HostThrowsInBackward> {
  static constexpr auto signature = "host_backward(Tensor x) -> Tensor";

  static bp::Tensor forward(bp::Context& /*ctx*/, const bp::Tensor& x) { return x; }
  static bp::Tensor backward(const bp::Context& /*ctx*/, const bp::Tensor& /*grad*/) {
    throw std::out_of_range("the host's backward");
  }
};

BOOST_FIXTURE_TEST_SUITE(libcxx, LibcxxPlugin)

BOOST_AUTO_TEST_CASE(values_and_two_orders_of_gradient_cross_over) {
  const bp::Tensor y = bp::call("libcxx_square", x);
  BOOST_TEST(is_close(y, {1.0, 4.0, 9.0, 16.0}));
  const bp::Tensor slope = bp::grad(bp::sum(y), x, {.create_graph = true});
  BOOST_TEST(is_close(slope, {2.0, -4.0, 6.0, 8.0}));
  BOOST_TEST(is_close(bp::grad(bp::sum(slope), x), {2.0, 2.0, 2.0, 2.0}));
}

BOOST_AUTO_TEST_CASE(whatever_the_plugin_throws_anywhere_reaches_the_host_as_an_error) {
  for (const char* place : {"forward", "loop", "backward"}) {
    for (const auto& [kind, text] : {std::pair{"error", "refused 1.5 of float64"},
                                     {"own", "an own error with a text that is too long for a short string"},
                                     {"library", "stoi: no conversion"},
                                     {"memory", "out of memory"},
                                     {"int", "not a std::exception"}}) {
      const std::pair<const char*, const char*> thrown{kind, text};
      CHECK_FAILS(bp::sum(bp::call("libcxx_square", x, place, thrown.first)).backward(), "libcxx_square",
                  thrown.second);
    }
  }
}

BOOST_AUTO_TEST_CASE(the_plugin_catches_what_the_core_and_other_plugins_throw) {
  for (const char* action : {"no_such_operator", "cholesky"}) {
    BOOST_TEST(is_close(bp::call("libcxx_relay", x, action, "recover"), -x));
    CHECK_FAILS(bp::call("libcxx_relay", x, action, "wrap"), "the plugin caught: ", action);
    CHECK_FAILS(bp::call("libcxx_relay", x, action, "rethrow"), "libcxx_relay", action);
  }
}

BOOST_AUTO_TEST_CASE(what_the_host_throws_beneath_the_plugin_comes_back_through_it) {
  const auto address = std::bit_cast<int64_t>(HostThrowsInForward::as_operator().handle());
  CHECK_FAILS(bp::call("libcxx_call_handle", x, address), "libcxx_call_handle", "the host's forward");
  CHECK_FAILS(bp::call("libcxx_relay", bp::sum(HostThrowsInBackward::apply(x)), "backward", "wrap"),
              "the plugin caught: ", "the host's backward");
  bp::add_hook(x, [](const bp::Tensor&) { throw std::length_error("the host's hook"); });
  CHECK_FAILS(bp::call("libcxx_relay", bp::sum(x), "backward", "wrap"), "the plugin caught: ", "the host's hook");
  BOOST_TEST(!x.grad().defined());
}

BOOST_AUTO_TEST_CASE(the_plugin_throws_while_the_host_is_handling_an_exception) {
  const auto nested = [&] {
    try {
      throw std::domain_error("the host's own");
    } catch (const std::exception&) {
      CHECK_FAILS(bp::call("libcxx_square", x, "forward", "library"), "stoi");
      throw;
    }
  };
  BOOST_CHECK_THROW(nested(), std::domain_error);
}

BOOST_AUTO_TEST_SUITE_END()
