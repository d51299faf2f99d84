import sys

import jax
import jax.numpy as jnp
import jax.test_util
import numpy as np
import pytest
from numpy.testing import assert_allclose
from operators_support import plugins, run_python, tridiagonal_system, values  # noqa: F401

import backplane
from backplane.jax import operator

ways = pytest.mark.parametrize("way", [lambda function: function, jax.jit], ids=["eager", "jit"])
# What fails inside a compiled program arrives as JAX's own exception.
ERRORS = (backplane.Error, jax.errors.JaxRuntimeError, ValueError)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def swish_by_hand(x):
    return x * jax.nn.sigmoid(x)


def total(function):
    return lambda *args: function(*args).sum()


@ways
@pytest.mark.parametrize("transform", [
    lambda f: f, jax.jacrev, jax.jacfwd, jax.hessian,
    lambda f: jax.jacrev(jax.jacfwd(f)),
    lambda f: jax.jacfwd(jax.jacfwd(jax.grad(total(f)))),
    lambda f: jax.vmap(jax.grad(total(f)), in_axes=1),
    lambda f: jax.grad(total(jax.vmap(jax.vmap(f)))),
    lambda f: jax.grad(total(jax.checkpoint(lambda x: f(f(x))))),
    lambda f: jax.grad(lambda x: jax.lax.scan(lambda h, row: (f(h + row), None), x[0], x)[0].sum()),
    lambda f: lambda x: jax.linear_transpose(jax.vmap(jax.linearize(f, x[0])[1]), x)(x)[0],
])
def test_transforms_agree_with_those_of_the_formula(way, transform):
    x = values(2, 3)
    assert_allclose(way(transform(operator("swish")))(x), jax.jit(transform(swish_by_hand))(x), atol=1e-14)


@ways
def test_every_kind_of_argument_and_result(way):
    def ours(a, b, shift):
        result, sign, count = operator("every_kind")([a, b, a], [2, 0.5, 1], shift, 3, order=(1, 0, 2),
                                                     mode="twice over", negate=True)
        return (result * sign).sum() * count

    def by_hand(a, b, shift):
        return 3 * jnp.abs(2 * (shift + 3 * a**3 + 0.5 * b**3)).sum()

    args = values(3), values(3, seed=1), values(1, seed=2)
    jax.tree.map(assert_allclose, *(way(jax.value_and_grad(f, (0, 1, 2)))(*args) for f in (ours, by_hand)))


def test_no_python_runs_inside_jit():
    function = jax.jit(jax.vmap(jax.grad(total(operator("swish")))))
    x = jnp.ones((2, 3))
    text = function.lower(x).as_text()
    assert "custom_call @backplane_operator" in text and "callback" not in text
    function(x).block_until_ready()
    called = []
    sys.setprofile(lambda frame, event, arg: event == "call" and called.append(frame.f_code.co_filename))
    try:
        result = function(x)
    finally:
        sys.setprofile(None)
    assert not called and result.shape == (2, 3)


def test_an_exported_program_names_its_calls_and_holds_no_address():
    exported = jax.export.export(jax.jit(lambda x: operator("swish")(x, 0.1)), disabled_checks=[
        jax.export.DisabledSafetyCheck.custom_call("backplane_operator")])(values(3))
    assert '"swish input float 0.1"' in exported.mlir_module()
    assert_allclose(exported.call(values(3)), backplane.call("swish", values(3), 0.1))


@ways
def test_integers_of_32_bits_are_widened_and_results_narrowed(way):
    with jax.enable_x64(False):
        x = jnp.array([3.0, 1.0, 2.0])
        order = way(lambda x: operator("sort")(x)[1])(x)
        assert order.dtype == jnp.int32 and order.tolist() == [1, 2, 0]
        gradient = way(jax.grad(lambda x, order: operator("gather")(x, 0, order) @ jnp.arange(3.0)))(x, order)
        assert gradient.dtype == jnp.float32 and gradient.tolist() == [2, 0, 1]
        assert way(jax.grad(lambda x: operator("cast")(x, "float64").sum()))(x).tolist() == [1, 1, 1]
        with pytest.raises(ERRORS, match="does not fit JAX's int32"):
            way(lambda n: operator("mul")(n, n))(jnp.int32(2**20)).block_until_ready()


def test_vmap_takes_shared_inputs_and_an_empty_batch():
    a, b = values(2, 3), values(3, 4, seed=1)
    mapped = jax.vmap(operator("matmul"), in_axes=(None, 1), out_axes=1)
    jax.test_util.check_grads(jax.jit(mapped), (a, b), order=2)
    assert_allclose(mapped(a, b), a @ b)
    assert mapped(a, b[:, :0]).shape == (2, 0)


@ways
def test_a_first_order_backward_has_first_derivatives_and_refuses_second_ones(way):
    jax.test_util.check_grads(way(operator("tridiagonal_solve")), tridiagonal_system(4), order=1)
    jax.test_util.check_grads(way(operator("soft_dtw")), (values(3, 2), values(4, 2, seed=1)), order=1)
    cube = total(operator("opaque_cube"))
    assert_allclose(way(jax.grad(cube))(values(3)), 3 * values(3)**2)
    for second in (jax.hessian(cube), jax.jacrev(jax.grad(cube)), jax.jacfwd(jax.jacfwd(cube))):
        with pytest.raises(ERRORS, match="opaque_cube: its backward is first-order"):
            way(second)(values(3)).block_until_ready()


@ways
@pytest.mark.parametrize("name", ["noisy", "noisy_by_rule"])
def test_a_random_operator_takes_a_key(way, name):
    noisy = way(lambda x, key: operator(name)(x, random_key=key))
    x, keys = values(4), jax.random.split(jax.random.key(0))
    first, second = jax.vmap(noisy, (None, 0))(x, keys)
    assert (first != second).all() and (first == operator(name)(x, random_key=keys[0])).all()
    assert_allclose(jax.grad(total(noisy))(x, keys[0]), 2 * first / x)
    with pytest.raises(backplane.Error, match="needs random_key"):
        way(operator(name))(x)


@ways
@pytest.mark.parametrize("function, x, message", [
    (lambda x: operator("swish")(x), np.ones(2, np.float16), "swish: .*float16"),
    (lambda x: operator("rotary")(x), np.ones((2, 3)), "features come in pairs"),
    (lambda x: operator("cholesky")(x), -np.eye(2), "positive definite"),
    (lambda x: operator("scribbler")(x), np.ones(2), "scribbler"),
    (jax.grad(lambda x: operator("no_backward")(x)), 1.0, "has no backward"),
    (jax.grad(lambda x: operator("counting")(x)), 1.0, "two runs on the same arguments gave different results"),
    (lambda x: jax.linear_transpose(operator("swish"), x)(x)[0], 1.0, "not known to be linear"),
])
def test_errors_name_their_cause(way, function, x, message):
    with pytest.raises(ERRORS, match=message):
        way(function)(x).block_until_ready()


def test_the_gradient_of_an_input_that_devices_share_is_summed_over_them():
    run_python("""
        import jax, jax.numpy as jnp, numpy as np
        import backplane.jax
        from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
        jax.config.update("jax_num_cpu_devices", 2)
        mesh = Mesh(jax.devices("cpu"), ("rows",))
        x = jax.device_put(np.arange(8.0).reshape(4, 2), NamedSharding(mesh, P("rows")))
        mul = backplane.jax.operator("mul")
        for product in (mul, jax.shard_map(mul, mesh=mesh, in_specs=(P(), P("rows")), out_specs=P("rows"))):
            gradient = jax.grad(lambda w, x: (product(w, x) * x).sum())
            for function in (gradient, jax.jit(gradient)):
                assert function(jnp.ones(2), x).tolist() == [56, 84]
        with jax.set_mesh(jax.make_mesh((2,), ("rows",), axis_types=(jax.sharding.AxisType.Explicit,))):
            x = jax.device_put(np.arange(4.0), P("rows"))
            assert jax.jit(jax.grad(lambda x: mul(x, x).sum()))(x).tolist() == [0, 2, 4, 6]
    """)


def test_a_traced_setting_is_refused():
    with pytest.raises(TypeError, match="beta is a setting"):
        jax.grad(lambda beta: operator("swish")(1.0, beta))(2.0)


def test_another_platform_is_named():
    with pytest.raises(backplane.Error, match="only on the CPU, but is being compiled for cuda"):
        jax.jit(operator("swish")).trace(1.0).lower(lowering_platforms=("cuda",))


def test_an_operator_that_keeps_xlas_memory_is_refused():
    with pytest.raises(ERRORS, match="keeps an input after the call"):
        jax.jit(operator("hoarder"))(values(2)).block_until_ready()


def test_shapes_that_depend_on_values_work_outside_jit_and_are_an_error_inside():
    above = operator("above")
    x = jnp.array([9.0, -1.0, 0.1])
    assert jax.grad(lambda x: above(x, 0).sum())(x).tolist() == [1, 0, 1]
    with pytest.raises(backplane.Error, match="depends on the values"):
        jax.jit(lambda x: above(x, 0))(x)
    with pytest.raises(ERRORS, match=r"returned float64 \[1\] where float64 \[0\] was expected"):
        jax.jit(lambda x: above(x, 5))(x).block_until_ready()


def test_an_operator_that_refuses_made_up_values_can_be_shown_real_ones():
    def function(x):
        return operator("picky")(x, 50)[0].sum()

    x = np.full(3, 200.0)
    assert_allclose(jax.grad(function)(x), 1 / x)
    with pytest.raises(backplane.Error, match="(?s)must be above 50.*backplane.trial_run"):
        jax.jit(function)(x)
    backplane.trial_run("picky", x, 50)
    assert_allclose(jax.jit(jax.grad(function))(x), 1 / x)


def test_complex_derivatives_follow_the_convention_of_jax():
    mul, absolute = backplane.jax.operator("mul"), backplane.jax.operator("abs")
    z = jnp.array([1 + 2j, -0.5j])

    def loss(z, mul=mul, absolute=absolute):
        return absolute(mul(z, z) + 1j).sum()

    def own(z):
        return loss(z, jnp.multiply, jnp.abs)

    def curvature(f):
        return jax.grad(lambda z: jax.grad(f)(z).imag.sum())

    for transform in (jax.grad, curvature, lambda f: lambda z: jax.jvp(f, (z,), (z * 1j,))[1]):
        np.testing.assert_allclose(jax.jit(transform(loss))(z), transform(own)(z), rtol=1e-4, atol=1e-5)
