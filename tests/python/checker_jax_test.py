"""backplane.gradcheck on functions of JAX."""

import dataclasses

import jax
import jax.numpy as jnp
import pytest

import backplane
from checker_support import kinds, says, two_numbers


def normal(*shape, dtype=jnp.float32):
    return jax.random.normal(jax.random.key(sum(shape)), shape, dtype)


def custom(forward, backward):
    f = jax.custom_vjp(forward)
    f.defvjp(lambda x: (f(x), x), lambda x, upstream: (backward(upstream, x),))
    return lambda x: f(x)


def quick(f, *examples, **options):
    return backplane.gradcheck(f, *examples, effort="quick", **options)


def test_a_right_function_passes_in_both_modes_and_is_traced_for_few_shapes():
    shapes = set()

    def f(x):
        shapes.add(x.shape)
        return jnp.tanh(x)

    report = backplane.gradcheck(f, normal(3, 4))
    assert (report.verdict, report.order, report.largest_size, report.has_forward_mode) == ("pass", 2, 1100, True)
    assert len(shapes) <= 24


def test_an_overflow_in_a_custom_vjp_is_found_and_reproduced():
    softplus = custom(lambda x: jnp.logaddexp(x, 0), lambda g, x: g * jnp.exp(x) / (1 + jnp.exp(x)))
    report = backplane.gradcheck(softplus, normal(4), second_order=False)
    assert [(finding.kind, finding.pattern) for finding in report.findings] == [("not_finite", "overflow")]
    assert says(report, "Forward mode was not checked")
    backward, numeric = two_numbers(report.findings[0], f=softplus)
    assert jnp.isnan(backward) and numeric == pytest.approx(1, rel=1e-3)


def test_a_wrong_second_derivative_is_found_and_reproduced():
    f = custom(jnp.sin, lambda g, x: g * jax.lax.stop_gradient(jnp.cos(x)))
    report = quick(f, normal(4))
    assert kinds(report) == [("mismatch", "second derivative", 2)]
    backward, numeric = two_numbers(report.findings[0], f=f)
    assert backward == 0 and abs(numeric) > 0.01


def test_pytrees_keys_and_integers_are_taken():
    @jax.tree_util.register_dataclass
    @dataclasses.dataclass
    class Layer:
        weight: jax.Array

    wrong = custom(jnp.sin, lambda g, x: -g * jnp.cos(x))

    def f(layer, x, index, key):
        return {"y": wrong(layer.weight)[index] * x * jax.random.normal(key, x.shape)}

    report = quick(f, Layer(normal(5)), normal(3), jnp.array([0, 2, 2]), key=jax.random.key(1), second_order=False)
    assert kinds(report) == [("mismatch", "gradient of layer_weight", 1)]


def test_a_function_that_cannot_be_compiled_runs_eagerly():
    f = custom(lambda x: x * 2, lambda g, x: g * (2 if x.sum() > 0 else 3))
    assert quick(f, jnp.array(1.0), second_order=False).findings[0].pattern == "region"


def test_forward_mode_stands_in_for_a_missing_reverse_mode():
    @jax.custom_jvp
    def step(x):
        return jnp.sin(x)

    step.defjvp(lambda primals, tangents: (step(primals[0]), 2 * tangents[0] * jnp.cos(primals[0])))

    def looped(body):
        return lambda x: jax.lax.while_loop(lambda state: state[0] < 1, lambda s: (s[0] + 1, body(s[1])), (0, x))[1]

    report = quick(looped(jnp.sin), normal(3))
    assert report and not report.has_reverse_mode and says(report, "no reverse mode")
    assert quick(looped(step), normal(3)).findings[0].pattern == "factor"


def test_bfloat16_is_held_against_a_reference_in_float64():
    def exact(x):
        assert x.dtype == jnp.float64
        return jnp.sin(x)

    wrong = custom(jnp.sin, lambda g, x: 1.25 * g * jnp.cos(x))
    assert quick(jnp.sin, normal(4, dtype=jnp.bfloat16), reference=exact, second_order=False)
    assert quick(wrong, normal(4, dtype=jnp.bfloat16), reference=exact, second_order=False).verdict == "fail"


def test_complex_arrays_follow_jaxs_own_convention():
    z = normal(3, dtype=jnp.complex64)
    assert quick(custom(jnp.square, lambda g, z: g * 2 * z), z, second_order=False)
    assert quick(custom(jnp.square, lambda g, z: g * 2 * z.conj()), z, second_order=False).verdict == "fail"


def test_an_exception_in_the_backward_is_a_finding():
    def backward(upstream, x):
        raise KeyError("lost")

    finding = quick(custom(jnp.sin, backward), normal(3)).findings[0]
    assert finding.kind == "error" and isinstance(finding.exception, KeyError)


def test_a_model_that_is_a_pytree_has_its_arrays_checked_and_a_plain_number_is_noted():
    wrong = custom(jnp.sin, lambda g, x: -g * jnp.cos(x))
    model = jax.tree_util.Partial(lambda weight, x: wrong(weight) * x, normal(3))
    finding = quick(model, normal(3), second_order=False).findings[0]
    backward, numeric = two_numbers(finding, f=model)
    assert backward == pytest.approx(-numeric, rel=1e-2)
    assert says(quick(lambda x, scale: x * scale, normal(3), 1.5, second_order=False), "scale was not checked")
