// Assertions about tensors and errors: `BOOST_TEST(is_close(x.grad(), {2.0, 4.0}))`.
#pragma once

#include <backplane/backplane.hpp>
#include <boost/test/unit_test.hpp>
#include <functional>
#include <string_view>

namespace bp = backplane;

namespace backplane::testing {

using Verdict = boost::test_tools::predicate_result;

/// One shape and dtype, and |got - want| <= atol + rtol |want| throughout. NaN matches NaN.
Verdict is_close(const Tensor& got, const Tensor& want, double rtol = 1e-12, double atol = 0);
/// The same, with `want` taken in the dtype of `got`.
Verdict is_close(const Tensor& got, const NestedList& want, double rtol = 1e-12, double atol = 0);

/// `action` throws a bp::Error whose message contains every one of `parts`.
Verdict fails_with(const std::function<void()>& action, std::initializer_list<std::string_view> parts);

/// `action` throws a bp::Error of that kind.
Verdict fails_as(const std::function<void()>& action, ErrorKind kind);

/// A float64 leaf that needs gradients.
Tensor leaf(const NestedList& values);

}  // namespace backplane::testing

using backplane::testing::fails_as;
using backplane::testing::fails_with;
using backplane::testing::is_close;
using backplane::testing::leaf;

#define CHECK_FAILS(statement, ...) BOOST_TEST(fails_with([&] { static_cast<void>(statement); }, {__VA_ARGS__}))
#define CHECK_FAILS_AS(statement, kind) BOOST_TEST(fails_as([&] { static_cast<void>(statement); }, bp::ErrorKind::kind))
