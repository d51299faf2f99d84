"""What backplane.gradcheck does in any framework, tested on NumPy's arrays."""

import ctypes
import json
import math
import os
import signal
import subprocess
import sys
import traceback
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest

import backplane
from checker_support import kinds, says, two_numbers

X = np.random.default_rng(1).normal(size=(3, 4))


def sine(x):
    return np.sin(x)


def right(upstream, x):
    return upstream * np.cos(x)


def negated(upstream, x):
    return -right(upstream, x)


def quick(f, *examples, **options):
    return backplane.gradcheck(f, *examples, effort="quick", **options)


def test_it_imports_no_framework():
    program = ("import sys, numpy as np, backplane\n"
               "assert backplane.gradcheck(np.exp, np.ones(2), vjp=lambda g, x: g * np.exp(x))\n"
               "assert not {'torch', 'jax'} & set(sys.modules)")
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stderr == b""


def test_a_seed_gives_the_same_report_and_the_example_is_not_changed():
    x = X.copy()
    first, again = (quick(sine, x, vjp=negated, seed=7) for _ in range(2))
    assert first.to_json() == again.to_json() and np.array_equal(x, X)
    assert first.findings[0].pattern == "sign"
    backward, numeric = two_numbers(first.findings[0])
    assert backward == pytest.approx(-numeric)


@pytest.mark.parametrize("gradients", [lambda a, b: (a, b), lambda a, b: [a, None, b]])
def test_vjp_returns_a_gradient_for_each_argument_or_for_each_floating_one(gradients):
    def vjp(upstream, a, power, b):
        return gradients(upstream[0] * b + upstream[1] * power * a**(power - 1), upstream[0] * a)

    assert quick(lambda a, power, b: (a * b, a**power), X, 2, X + 1, vjp=vjp)


def test_vjp_nests_its_gradients_as_the_arguments_are_nested():
    def product(pair):
        return pair[0] * pair[1]

    assert quick(product, [X, X + 1], vjp=lambda g, pair: [g * pair[1], g * pair[0]])
    assert quick(product, [X, X + 1], vjp=lambda g, pair: ([g * pair[1], g * pair[0]],))
    assert quick(lambda p: p["a"] * p["b"], {"a": X, "b": X + 1}, vjp=lambda g, p: {"b": g * p["a"], "a": g * p["b"]})
    assert quick(product, [X, X + 1], vjp=lambda g, pair: pair[::-1]).verdict == "fail"


def test_a_gradient_of_the_wrong_shape_is_a_finding():
    assert quick(sine, X, vjp=lambda g, x: right(g, x).ravel()).findings[0].kind == "error"


def test_a_kernel_that_trusts_its_shapes_is_not_given_others():
    def add(a, b):
        a, b = np.ascontiguousarray(a), np.ascontiguousarray(b)
        return a + np.ctypeslib.as_array(b.ctypes.data_as(ctypes.POINTER(ctypes.c_double)), a.shape)

    report = quick(add, np.ones((4, 4)), np.ones((4, 4)), vjp=lambda g, a, b: (g, g))
    assert report and says(report, 'a of shape "m n", b of shape "m n"'), report


def test_hints_go_by_name_or_position_and_other_inputs_follow_their_dims():
    seen = []

    def f(x, w, axis):
        seen.append((x.min(), x.shape[1], w.shape[0], axis))
        return (x * w).sum(axis)

    def vjp(upstream, x, w, axis):
        spread = np.broadcast_to(np.expand_dims(upstream, axis), x.shape)
        return spread * w, (spread * x).sum(0)

    hints = {0: {"shape": "rows columns", "range": [0, math.inf]}, "axis": [0, 1]}
    assert quick(f, abs(X), X[0], 0, vjp=vjp, hints=hints, max_size=40)
    assert all(least > 0 and columns == size <= 40 for least, columns, size, _ in seen)
    assert {axis for *_, axis in seen} == {0, 1} and max(size for _, _, size, _ in seen) == 40


def test_hinted_integers_are_drawn_and_show_a_lost_sum():
    def vjp(upstream, x, index):
        gradient = np.zeros_like(x)
        gradient[index] = upstream
        return gradient

    examples = (lambda x, index: x[index], X[0], np.array([0, 2], np.int32))
    assert quick(*examples, vjp=vjp)
    report = quick(*examples, vjp=vjp, hints={"x": "n", "index": {"shape": "k", "range": [0, "n"]}})
    assert report.findings[0].pattern in ("overwritten", "terms_missing")


@pytest.mark.parametrize("options, message", [
    ({"hints": {"y": "m n"}}, "no such argument"),
    ({"hints": {3: "m n"}}, "no such argument"),
    ({"hints": {"x": {"rnage": [0, 1]}}}, 'did you mean "range"'),
    ({"hints": {"x": {"range": 3}}}, "range cannot be 3"),
    ({"hints": {"x": {"range": [1, 0]}}}, "is empty"),
    ({"hints": {"x": {"range": [5, 6]}}}, "not as the hints"),
    ({"hints": {"x": "m n", 0: "m n"}}, "two hints"),
    ({"effort": "hard"}, "quick, normal, deep"),
    ({"seed": -1}, "whole number"),
    ({"accept": {"nan_at_kink": ""}}, "must give the reason"),
    ({"guards": {"view": False}}, "must be one of"),
])
def test_bad_options_are_refused_with_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        backplane.gradcheck(sine, X, vjp=right, **options)


def test_bad_examples_are_refused_with_their_cause():
    with pytest.raises(TypeError, match="needs `vjp`"):
        backplane.gradcheck(sine, X)
    with pytest.raises(TypeError, match="no example is an array"):
        backplane.gradcheck(sine, 1.0, vjp=right)
    with pytest.raises(TypeError, match="no example is a floating array"):
        backplane.gradcheck(sine, np.arange(3), vjp=right)


def test_a_function_without_a_floating_result_is_skipped():
    assert quick(np.argmax, X, vjp=right).verdict == "skipped"


def test_a_function_that_refuses_nearly_all_values_is_undecided():
    def picky(x):
        assert np.allclose(np.sort(x, None), np.sort(X, None), atol=0.01)
        return np.sin(x)

    report = quick(picky, X, vjp=right)
    assert report.verdict == "undecided"
    with pytest.raises(AssertionError, match="UNDECIDED"):
        backplane.assert_gradients(picky, X, vjp=right, effort="quick")


def test_an_example_too_large_to_compare_gives_way_to_other_sizes():
    report = quick(sine, np.ones((600, 1000)), vjp=right)
    assert report and says(report, "too large")


def test_an_exception_at_the_example_keeps_its_traceback():
    def broken(x):
        raise KeyError("here")

    with pytest.raises(KeyError) as raised:
        quick(broken, X, vjp=right)
    assert traceback.extract_tb(raised.tb)[-1].name == "broken"


def test_an_exception_in_the_backward_is_shown_and_is_the_cause_of_the_assertion():
    def fragile(upstream, x):
        if x.size > 50:
            raise IndexError("too many")
        return right(upstream, x)

    with pytest.raises(AssertionError, match="IndexError: too many(.|\n)*in fragile") as raised:
        backplane.assert_gradients(sine, X, vjp=fragile, effort="quick")
    assert traceback.extract_tb(raised.value.__cause__.__traceback__)[-1].name == "fragile"


@pytest.fixture
def interruptible():
    """A job in the background starts with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("calls", [5, 200, 1000])
@pytest.mark.parametrize("where", ["f", "vjp"])
def test_ctrl_c_ends_the_check_at_once(where, calls):
    made = []

    def interrupting(function):
        def call(*args):
            made.append(None)
            if len(made) == calls:
                os.kill(os.getpid(), signal.SIGINT)
            return function(*args)
        return call

    with pytest.raises(KeyboardInterrupt):
        backplane.gradcheck(interrupting(sine) if where == "f" else sine, X,
                            vjp=interrupting(right) if where == "vjp" else right)
    assert len(made) == calls
    assert quick(sine, X, vjp=right)


def test_warnings_that_are_errors_do_not_look_like_refusals():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        report = backplane.gradcheck(lambda x: 1 / (1 + np.exp(-x)), X, vjp=lambda g, x: g / (2 + 2 * np.cosh(x)))
    assert report and report.dropped == 0


def test_a_random_function_and_its_vjp_get_the_same_draws():
    assert quick(lambda x: x * np.random.rand(*x.shape), X, vjp=lambda g, x: g * np.random.rand(*x.shape))
    assert quick(lambda x, rng: x * rng.random(x.shape), X, np.random.default_rng(),
                 vjp=lambda g, x, rng: g * rng.random(x.shape))


def test_strict_makes_warnings_fail_and_a_convention_needs_its_reason():
    def softplus(x):
        return np.logaddexp(x, 0)

    def from_output(upstream, x):
        return upstream * (1 - np.exp(-softplus(x)))

    report = backplane.gradcheck(softplus, X, vjp=from_output)
    assert report and report.warnings[0].pattern == "negligible"
    assert backplane.gradcheck(softplus, X, vjp=from_output, strict=True).verdict == "fail"

    def sign(upstream, x):
        return upstream * x / abs(x)

    assert kinds(quick(np.abs, X, vjp=sign)) == [("not_finite", "gradient of x", 1)]
    assert says(quick(np.abs, X, vjp=sign, accept={"nan_at_kink": "never at 0"}), "never at 0")


def test_reports_are_written_in_each_format(tmp_path):
    report = quick(sine, X, vjp=negated, report_name="<sine>")
    report.to_json(tmp_path / "report.json")
    operator, = json.loads((tmp_path / "report.json").read_text())["operators"]
    assert (operator["name"], operator["verdict"]) == ("<sine>", "fail")
    assert operator["findings"][0]["message"] == report.findings[0].message
    assert operator["findings"][0]["reproduction"] == report.findings[0].reproduction
    assert "To reproduce it" in ElementTree.fromstring(report.to_junit()).find(".//failure").text
    assert "&lt;sine&gt;" in report.to_html() and "<svg" in report.to_html()
    assert report._repr_html_().startswith("<iframe") and "<svg" not in report._repr_html_()
