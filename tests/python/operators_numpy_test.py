import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from operators_support import plugins, run_python, values  # noqa: F401

import backplane


def test_load_returns_the_operators_and_the_list_has_them(build_dir):
    (swish,) = backplane.load(build_dir / "lib" / "backplane" / "libswish.so")
    assert (swish.name, swish.signature) == ("swish", "swish(Tensor x, float beta=1) -> Tensor")
    assert [(each.name, each.type, each.default) for each in swish.parameters] == [("x", "Tensor", None),
                                                                                   ("beta", "float", 1)]
    names = [op.name for op in backplane.operators()]
    assert names == sorted(names) and {"swish", "matmul"} <= set(names)


def test_a_missing_plugin_or_operator_is_named(tmp_path):
    with pytest.raises(backplane.Error, match="nowhere"):
        backplane.load(tmp_path / "nowhere")
    with pytest.raises(backplane.Error, match="swihs.*swish"):
        backplane.call("swihs", values(2))


def test_every_kind_of_argument_arrives():
    a, b, shift = values(3), values(3, seed=1), values(1, seed=2)
    total, sign, count = backplane.call("every_kind", (a, b), [2, 0.5], shift, np.int64(3), order=np.array([1, 0, 1]),
                                        mode="twice over", negate=np.True_, limit=1)
    assert_allclose(total, np.minimum(-2 * (shift + 2 * a**3 + b**3), 1))
    assert_array_equal(sign, np.sign(total))
    assert count == 3 and count.dtype == np.int64
    assert_allclose(backplane.call("every_kind", [a], weights=[3], shift=None, order=0)[0], 3 * a)


def test_numbers_take_the_dtype_of_the_arrays_and_integers_stay_exact():
    assert backplane.call("mul", values(2, dtype=np.float32), 0.5).dtype == np.float32
    assert backplane.call("add", [1, 2], 2**60 + 1).tolist() == [2**60 + 2, 2**60 + 3]
    assert backplane.call("clamp", [0], min=2**60 + 1).tolist() == [2**60 + 1]


@pytest.mark.parametrize("args, kwargs, message", [
    ((), {}, "x is missing"),
    ((values(2), 1, 2), {}, "takes 2 arguments"),
    ((values(2),), {"bet": 1}, 'no argument "bet"'),
    ((values(2), 1), {"beta": 1}, "beta is given twice"),
    ((None,), {}, "x must not be None"),
    ((values(2), object()), {}, "beta cannot be object"),
])
def test_arguments_that_do_not_fit_are_type_errors(args, kwargs, message):
    with pytest.raises(TypeError, match=message):
        backplane.call("swish", *args, **kwargs)


@pytest.mark.parametrize("dtype", ["float16", "int32", "complex256", ">f8", "object"])
def test_another_dtype_is_named(dtype):
    with pytest.raises(backplane.Error, match=f"swish: .*{dtype}.*float32 or float64"):
        backplane.call("swish", np.ones(2, dtype))


def test_any_layout_is_read():
    x = values(4, 6)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), offset=1).reshape(x.shape)
    for array in (x.T, x[::-1, ::2], np.broadcast_to(x[0], (3, 6)), unaligned, x[:0], x[0, 0]):
        assert_allclose(backplane.call("swish", array), array / (1 + np.exp(-array)))


def test_a_view_shares_the_input_and_keeps_it_alive():
    x = values(2, 3)
    alive = weakref.ref(x)
    flipped = backplane.call("flip", x, 1)
    assert np.shares_memory(flipped, x) and not flipped.flags.writeable
    del x
    assert_array_equal(flipped, alive()[:, ::-1])
    del flipped
    assert alive() is None


def test_results_belong_to_the_caller_and_inputs_cannot_be_written():
    backplane.call("table")[:] = 7
    assert backplane.call("table").tolist() == [1, 1, 1]
    assert not np.shares_memory(*backplane.call("picky", np.ones(2)))
    x = np.ones(2)
    with pytest.raises(backplane.Error, match="scribbler"):
        backplane.call("scribbler", x)
    assert x.tolist() == [1, 1]


def test_manual_seed_repeats_random_operators():
    backplane.manual_seed(3)
    first, second = (backplane.call("noisy", np.ones(4)) for _ in range(2))
    backplane.manual_seed(3)
    assert (backplane.call("noisy", np.ones(4)) == first).all() and (first != second).all()


def test_calling_an_operator_imports_no_framework():
    run_python("""
        import sys
        import backplane
        assert backplane.call("sum", [1.0, 2.0]) == 3
        assert not {"torch", "jax", "jaxlib"} & set(sys.modules)
    """)


def test_plugins_compiled_for_the_first_release_run_in_both_frameworks(build_dir):
    # They have the names of today's drop-ins, so they need a process of their own.
    run_python("""
        import sys
        import jax, numpy as np, torch
        import backplane, backplane.jax, backplane.torch
        for name in ("swish", "rotary"):
            backplane.load(f"{sys.argv[1]}/lib{name}.so")

        def model(bridge):
            swish, rotary = bridge.operator("swish"), bridge.operator("rotary")
            return lambda x: swish(rotary(x, offset=2), beta=1.5).sum()

        def by_hand(x):
            y = torch.view_as_real(torch.complex(x[:, 0], x[:, 1]) * torch.exp(1j * torch.tensor([2.0, 3.0])))
            return (y * torch.sigmoid(1.5 * y)).sum()

        x = torch.tensor([[0.3, -1.2], [0.8, 0.1]])
        want = torch.autograd.functional.hessian(by_hand, x)
        np.testing.assert_allclose(torch.autograd.functional.hessian(model(backplane.torch), x), want, atol=1e-5)
        np.testing.assert_allclose(jax.jit(jax.hessian(model(backplane.jax)))(x.numpy()), want, atol=1e-5)
    """, build_dir / "tests" / "releases" / "frozen")
