"""backplane.gradcheck on functions and modules of PyTorch."""

import collections
import dataclasses
import math
import re

import pytest
import torch
import torch.nn.functional as F
import torch.utils.checkpoint
from torch.autograd.gradcheck import GradcheckError

import backplane
import backplane.torch
from checker_support import kinds, printed_by, says, two_numbers


def randn(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


def custom(forward, backward, jvp=None):
    """A Function whose rules get the inputs."""

    class Custom(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            ctx.save_for_backward(*inputs)
            ctx.save_for_forward(*inputs)
            return forward(*inputs)

        @staticmethod
        def backward(ctx, upstream):
            return backward(upstream, *ctx.saved_tensors)

    if jvp:
        Custom.jvp = staticmethod(lambda ctx, tangent: jvp(tangent, *ctx.saved_tensors))
    return lambda *inputs: Custom.apply(*inputs)


def quick(f, *examples, **options):
    return backplane.gradcheck(f, *examples, effort="quick", **options)


def test_a_right_function_passes_in_both_modes_to_second_order_at_large_sizes():
    report = backplane.gradcheck(torch.tanh, randn(3, 4))
    assert (report.verdict, report.order, report.largest_size) == ("pass", 2, 1100)
    assert report and report.has_forward_mode and not report.findings and not report.warnings


def test_a_wrong_factor_is_named_and_its_reproduction_shows_it():
    f = custom(torch.sin, lambda g, x: 2 * g * x.cos())
    report = quick(f, randn(3, 4))
    assert not report
    assert (report.findings[0].kind, report.findings[0].pattern) == ("mismatch", "factor")
    backward, numeric = two_numbers(report.findings[0], f=f)
    assert backward == pytest.approx(2 * numeric) and numeric != 0


def test_a_fault_that_needs_a_large_size_is_found_from_a_small_example():
    f = custom(lambda x: x.sum(-1), lambda g, x: g[..., None] * (torch.arange(x.shape[-1]) < 128))
    assert backplane.gradcheck(f, randn(3, 4)).findings[0].pattern == "size"


def test_a_fault_at_the_examples_own_values_is_found():
    f = custom(lambda x: 2 * x, lambda g, x: g * torch.where((x - 12345).abs() < 1, 1.0, 2.0))
    assert kinds(quick(f, 12345 + randn(3) / 10))[0] == ("mismatch", "gradient of x", 1)


def test_a_square_example_does_not_hide_a_missing_transpose():
    f = custom(lambda a: a.sum(0), lambda g, a: g.expand(a.shape[1], a.shape[1]))
    assert quick(f, randn(4, 4)).verdict == "fail"


def test_a_symmetric_example_does_not_hide_one_either():
    a = randn(3, 3)
    f = custom(lambda a: a.det(), lambda g, a: g * a.det() * a.inverse())
    assert quick(f, a @ a.T + torch.eye(3)).verdict == "fail"


@pytest.mark.parametrize("f, examples, assumed", [
    (torch.matmul, [randn(4, 4), randn(4, 4)], 'x0 of shape "m n", x1 of shape "n k"'),
    (torch.log, [randn(5).abs()], 'x of shape "m" in (0, inf)'),
    (torch.acos, [randn(5).tanh()], "in (-1, 1)"),
    (F.glu, [randn(3, 8)], 'input of shape "m 2*n"'),
    (lambda x, w: x.diff() * w, [randn(6), randn(5)], 'x of shape "m+1", w of shape "m"'),
    (torch.linalg.cholesky, [randn(3, 3) @ randn(3, 3).T + torch.eye(3)], '"m m" of the kind spd'),
    (lambda x: x[0] * x[1] * x[2], [randn(3)], "Only the example's sizes"),
])
def test_it_says_what_it_assumed(f, examples, assumed):
    report = quick(f, *examples)
    assert report.verdict == "pass" and says(report, assumed), report


def test_integers_and_constants_stay_as_given_and_in_bounds():
    labels, mask = torch.tensor([0, 3, 1], dtype=torch.int32), torch.tensor([[0.0], [0.0], [-math.inf]])

    def loss(logits, given, bias, keep):
        assert given.dtype == torch.int32 and torch.equal(given, labels) and torch.equal(bias, mask)
        seen.add(logits.shape[1])
        return (F.cross_entropy(logits, given.long(), reduction="none") * bias.exp()[:, 0])[keep]

    seen = set()
    report = quick(loss, randn(3, 5).requires_grad_(), labels, mask, torch.tensor([True, False, True]))
    assert report.verdict == "pass" and min(seen) == 4 and max(seen) > 64, report


def test_a_size_that_is_also_given_as_a_number_stays():
    report = quick(lambda x, n: x * n, randn(5, 7), 7)
    assert says(report, 'x of shape "m 7"')


def test_nested_arguments_keywords_and_results_are_named_in_findings():
    Pair = collections.namedtuple("Pair", "first second")

    @dataclasses.dataclass
    class Layer:
        weight: torch.Tensor

    wrong = custom(torch.exp, lambda g, x: -g * x.exp())

    def f(params, *, scale):
        return {"index": params["pair"].first.argmax(),
                "values": Pair(params["pair"].first * scale, wrong(params["layers"][0].weight) + params["pair"].second)}

    report = quick(f, {"pair": Pair(randn(3), randn(3)), "layers": [Layer(randn(3))]}, scale=2.0)
    assert kinds(report)[0] == ("mismatch", "gradient of params_layers_0_weight", 1)
    assert "values_second" in report.findings[0].message
    assert report.findings[0].inputs["scale"] == 2.0


def test_a_module_has_its_parameters_checked_and_is_left_as_it_was():
    class Scale(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.gain = torch.nn.Parameter(randn(4))

        def forward(self, x):
            return custom(torch.mul, lambda g, x, gain: (g * gain, (g * x).mean(0)))(x, self.gain)

    model = torch.nn.Sequential(torch.nn.BatchNorm1d(4), Scale()).double()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    report = quick(model, randn(6, 4))
    assert kinds(report)[0] == ("mismatch", "gradient of model_1_gain", 1)
    assert report.findings[0].pattern == "factor_by_shape"
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())
    assert all(parameter.grad is None for parameter in model.parameters())
    backward, numeric = two_numbers(report.findings[0], f=model)
    assert backward != pytest.approx(numeric)


def test_random_functions_are_pinned_and_the_stream_is_put_back():
    torch.manual_seed(5)
    expected = torch.rand(1)
    torch.manual_seed(5)
    assert quick(lambda x: F.dropout(x, 0.5), randn(3, 4))
    assert torch.rand(1) == expected


def test_a_dropout_without_its_scale_is_caught_and_reproduced():
    class Dropout(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mask = torch.rand_like(x) > 0.5
            return x * ctx.mask * 2

        @staticmethod
        def backward(ctx, upstream):
            return upstream * ctx.mask

    finding = quick(Dropout.apply, randn(8)).findings[0]
    assert two_numbers(finding, Dropout=Dropout) == pytest.approx((1, 2))


def test_randomness_that_cannot_be_pinned_is_undecided():
    own = torch.Generator()
    report = quick(lambda x: x * torch.rand(x.shape, generator=own), randn(8))
    assert report.verdict == "undecided" and says(report, "different results")


def test_complex_arrays_are_pairs_of_reals():
    z = randn(3, dtype=torch.complex128)
    assert quick(custom(torch.square, lambda g, z: g * 2 * z.conj()), z)
    unconjugated = custom(torch.square, lambda g, z: g * 2 * z)
    finding = quick(unconjugated, z).findings[0]
    backward, numeric = two_numbers(finding, f=unconjugated)
    assert backward == pytest.approx(-numeric)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_short_formats_are_judged_at_their_own_precision(dtype):
    def sigmoid_with(factor):
        def backward(upstream, x):
            assert x.dtype == upstream.dtype == dtype
            return (factor * upstream.float() * x.float().sigmoid() * (-x.float()).sigmoid()).to(dtype)

        return custom(torch.sigmoid, backward)

    assert quick(sigmoid_with(1), randn(3, 4, dtype=dtype), second_order=False)
    assert quick(sigmoid_with(1.5), randn(3, 4, dtype=dtype), second_order=False).verdict == "fail"


def test_a_norm_of_small_values_is_judged_on_their_scale_in_a_short_format():
    def rms_norm(x, w):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * w

    x, w = (torch.tensor(values, dtype=torch.bfloat16) for values in ([[3e-4, 1e-3]], [2e-3, 1]))
    assert backplane.gradcheck(rms_norm, x, w, second_order=False)


def test_a_kernel_without_a_second_derivative_at_some_shapes_is_a_note():
    examples = randn(1, 3, 4), randn(1, 5, 4), randn(1, 5, 2)
    report = backplane.gradcheck(F.scaled_dot_product_attention, *examples, max_size=8)
    assert report and report.order == 1 and says(report, "not implemented")


def test_a_tail_in_which_the_forward_has_no_digits_is_no_failure():
    assert backplane.gradcheck(lambda x: F.gelu(x, approximate="tanh"), torch.tensor([-4.973, -5.1, -4.9]))


def test_a_reference_resolves_a_slope_that_the_format_hides():
    def shifted(x):
        return 1000 + x.sin()

    def with_factor(factor):
        return custom(shifted, lambda g, x: (factor * g.float() * x.float().cos()).to(x.dtype))

    x = randn(8, dtype=torch.float16)
    assert quick(with_factor(1), x, reference=shifted, second_order=False)
    wrong = with_factor(-30)
    report = quick(wrong, x, reference=shifted, second_order=False)
    backward, numeric = two_numbers(report.findings[0], f=wrong, reference=shifted)
    assert backward == pytest.approx(-30 * numeric, rel=0.01)


def test_a_forward_that_is_not_its_reference_is_a_finding():
    report = quick(torch.sin, randn(4, dtype=torch.float32), reference=torch.tanh)
    assert [finding.kind for finding in report.findings] == ["reference"]
    assert printed_by(report.findings[0])


def test_a_saved_intermediate_is_a_wrong_second_derivative():
    class Exp(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.slope = x.exp()
            return x.exp()

        @staticmethod
        def backward(ctx, upstream):
            return upstream * ctx.slope

    report = quick(Exp.apply, randn(3))
    assert kinds(report) == [("mismatch", "second derivative", 2)]
    backward, numeric = two_numbers(report.findings[0], Exp=Exp)
    assert backward == 0 and abs(numeric) > 0.01
    assert quick(Exp.apply, randn(3), second_order=False)


def test_a_missing_second_derivative_is_a_note_even_inside_a_larger_function():
    class Once(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.sin()

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(ctx, upstream):
            return upstream * ctx.saved_tensors[0].cos()

    kernel = custom(torch.sin, lambda g, x: torch.from_numpy(g.detach().numpy() * x.detach().cos().numpy()))
    for inner, reason in [(Once.apply, "once_differentiable"), (kernel, "cannot see into")]:
        report = quick(lambda x: x * inner(x), randn(3))
        assert (report.verdict, report.order, report.has_forward_mode) == ("pass", 1, False)
        assert says(report, reason) and says(report, "Forward mode was not checked")


def test_a_wrong_forward_rule_is_found():
    f = custom(torch.sin, lambda g, x: g * x.cos(), jvp=lambda t, x: 1.001 * t * x.cos())
    report = quick(f, randn(3, 4))
    assert kinds(report) == [("mismatch", "forward-mode derivative by x", 1)]
    forward, reverse = two_numbers(report.findings[0], f=f)
    assert forward == pytest.approx(1.001 * reverse)


def test_a_result_that_lost_its_graph_is_a_missing_gradient():
    for f in (lambda x: x.detach().sin(), lambda x: x.sin().sum().item()):
        assert quick(f, randn(3)).findings[0].pattern == "missing"


def test_a_result_that_is_declared_constant_is_left_out_with_a_note():
    report = quick(lambda x: (x.sin(), x.detach().mean()), randn(3))
    assert report and says(report, "output1 does not require gradients")


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_a_write_to_an_input_is_a_fault_unless_autograd_knows_of_it(dtype):
    sneaky = custom(lambda x: x.data.mul_(2).clone(), lambda g, x: 2 * g)
    finding = quick(sneaky, randn(3, dtype=dtype)).findings[0]
    assert finding.kind == "mutation" and printed_by(finding, f=sneaky)
    assert quick(torch.relu_, randn(3, dtype=dtype))


def test_hidden_state_is_found():
    workspace = {}

    def forward(x):
        workspace["slope"] = x.cos()
        return x.sin()

    f = custom(forward, lambda g, x: g * workspace["slope"])
    finding = quick(f, randn(1)).findings[0]
    first, again, after_forward = printed_by(finding, f=f)
    assert finding.kind == "hidden_state" and first == again != after_forward


def dense_memory_of(tensor):
    """What a kernel reads if it takes the data pointer and ignores the strides."""
    flat = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())[tensor.storage_offset():]
    return F.pad(flat, (0, tensor.numel()))[:tensor.numel()].reshape(tensor.shape)


def test_a_kernel_that_ignores_the_strides_of_the_upstream_gradient_is_found():
    f = custom(lambda x: 2 * x, lambda g, x: 2 * dense_memory_of(g.detach()))
    finding = quick(f, randn(3, 4)).findings[0]
    assert "upstream gradient is a" in finding.message and "ignores its strides" in finding.message
    lines = printed_by(finding, f=f)
    assert lines[:len(lines) // 2] != lines[len(lines) // 2:]


def test_refusing_views_is_no_fault():
    report = quick(lambda x: x.view(-1).sin(), randn(3, 4))
    assert report and says(report, "not contiguous")


def test_a_wrong_branch_for_a_subset_of_gradients_is_found():
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(ctx, a, b):
            ctx.save_for_backward(a, b)
            return a * b

        @staticmethod
        def backward(ctx, upstream):
            a, b = ctx.saved_tensors
            return (upstream * b, upstream * a) if ctx.needs_input_grad[0] else (None, None)

    finding = quick(Product, randn(3), randn(3)).findings[0]
    assert (finding.kind, finding.subject) == ("inconsistent", "gradient of b")
    assert printed_by(finding, Product=Product)[1] == "(None,)"


def test_a_function_that_differentiates_inside_can_be_checked_under_no_grad():
    def force(x):
        return torch.autograd.grad(x.sin().sum(), x, create_graph=True)[0]

    with torch.no_grad():
        assert quick(force, randn(3))


def test_the_drop_in_has_the_calls_of_torch_autograd():
    x = randn(3).requires_grad_()
    wrong = custom(torch.sin, lambda g, x: -g * x.cos())
    assert backplane.torch.gradcheck(torch.mul, (x, 2.0), eps=1e-6, atol=1e-4, check_batched_grad=True) is True
    assert backplane.torch.gradgradcheck(torch.sin, x, fast_mode=True) is True
    assert backplane.torch.gradcheck(wrong, x, raise_exception=False) is False
    with pytest.raises(GradcheckError, match="sign"):
        backplane.torch.gradcheck(wrong, [x])
    with pytest.raises(ValueError, match="requires gradients"):
        backplane.torch.gradcheck(torch.sin, randn(3))


def test_the_drop_in_fails_if_a_derivative_that_was_asked_for_is_missing():
    x = randn(3).requires_grad_()
    first_order = custom(torch.sin, lambda g, x: (g * x.cos()).detach())
    assert backplane.torch.gradcheck(first_order, x, fast_mode=True)
    with pytest.raises(GradcheckError, match="no forward mode"):
        backplane.torch.gradcheck(first_order, x, check_forward_ad=True, fast_mode=True)
    with pytest.raises(GradcheckError, match="no second derivatives"):
        backplane.torch.gradgradcheck(first_order, x, fast_mode=True)


def test_a_tensor_on_a_device_without_values_gets_a_clear_error():
    with pytest.raises(Exception, match="meta"):
        quick(torch.sin, torch.empty(3, device="meta"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_inputs_go_to_the_examples_device():
    def backward(upstream, x):
        assert upstream.is_cuda and x.is_cuda
        return 2 * upstream * x.cos()

    assert quick(lambda x: F.dropout(x.sin()), randn(3, 4).cuda())
    assert quick(custom(torch.sin, backward), randn(3, 4).cuda()).findings[0].pattern == "factor"


class Doubling(torch.nn.Module):
    """The gradient of its weight is `factor` times the true one."""

    def __init__(self, factor):
        super().__init__()
        self.weight = torch.nn.Parameter(randn(4))
        self.product = custom(torch.mul, lambda g, x, w: (g * w, factor * (g * x).sum(0)))

    def forward(self, x):
        return self.product(x, self.weight)


@pytest.mark.parametrize("factor, verdict", [(1, "pass"), (2, "fail")])
def test_an_example_that_the_function_also_captures_is_checked_and_put_back(factor, verdict):
    model = Doubling(factor)
    assert quick(lambda x, w: model(x), randn(3, 4).requires_grad_(), model.weight).verdict == verdict
    assert torch.equal(model.weight, randn(4)) and model.weight.grad is None


def test_a_modules_forward_stands_for_the_module_and_other_captures_are_noted():
    model = Doubling(2)
    assert quick(model.forward, randn(3, 4)).verdict == "fail"
    assert says(quick(lambda x: model(x), randn(3, 4)), "captures tensors that require gradients (1)")


def test_an_input_without_effect_and_fixed_indices_are_noted():
    report = quick(lambda x, unused, index: x[index], randn(5), randn(3), torch.tensor([1, 0]))
    assert says(report, "the gradient of unused is 0") and says(report, "index stayed as given")


def test_one_tensor_given_twice_is_also_passed_twice():
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(ctx, a, b):
            ctx.save_for_backward(a, b)
            ctx.is_square = a is b
            return a * b

        @staticmethod
        def backward(ctx, upstream):
            a, b = ctx.saved_tensors
            return upstream * b, None if ctx.is_square else upstream * a

    x = randn(3)
    assert "are one tensor" in quick(Product, x, x).findings[0].message
    assert quick(torch.mul, x, x)


def test_the_examples_layout_is_kept():
    x = randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    f = custom(torch.sin, lambda g, x: g * x.cos() * (1 if x.is_contiguous() else 2))
    finding = quick(f, x, guards={"views": False}).findings[0]
    backward, numeric = two_numbers(finding, f=f)
    assert backward == pytest.approx(2 * numeric)


def test_a_forward_rule_that_raises_is_a_finding():
    f = custom(torch.sin, lambda g, x: g * x.cos(), jvp=lambda tangent, x: tangent * x.cosine())
    assert kinds(quick(f, randn(3))) == [("error", "forward mode", 1)]


def test_a_custom_operator_inside_a_function_has_no_forward_mode():
    @torch.library.custom_op("checker_test::cube", mutates_args=())
    def cube(x: torch.Tensor) -> torch.Tensor:
        return x**3

    cube.register_autograd(lambda ctx, g: 3 * g * ctx.saved_tensors[0] ** 2,
                           setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs))
    report = quick(lambda x: x + cube(x), randn(3))
    assert report and says(report, "drops the tangents")


def test_a_buffer_that_is_written_with_its_own_values_is_still_copied():
    def f(x, largest):
        return x / largest.copy_(torch.maximum(largest, x.detach().abs().max())).clone()

    report = quick(f, (randn(3) / 100).requires_grad_(), torch.tensor(1.0, dtype=torch.float64))
    assert says(report, "It writes to largest") and not says(report, "different results")


def test_a_reentrant_checkpoint_is_checked():
    def checkpointed(inner):
        return lambda x: torch.utils.checkpoint.checkpoint(inner, x, use_reentrant=True)

    assert quick(checkpointed(torch.sin), randn(3))
    assert quick(checkpointed(custom(torch.sin, lambda g, x: -g * x.cos())), randn(3)).findings[0].pattern == "sign"


def test_an_option_with_the_name_of_a_parameter_is_noted_and_odd_names_are_reproduced():
    assert says(quick(lambda x, seed=0: x + seed, randn(3), seed=5), "put it in `kwargs`")
    wrong = custom(torch.mul, lambda g, a, b: (-g * b, g * a))

    def f(α, print):
        return wrong(α, print)

    finding = quick(f, randn(3), randn(3)).findings[0]
    assert finding.subject == "gradient of alpha" and len(printed_by(finding, f=f)) == 2


def test_equal_dims_that_a_kernel_does_not_validate_stay_equal():
    report = quick(F.scaled_dot_product_attention, randn(2, 3, 8), randn(2, 6, 8), randn(2, 6, 8))
    keys, values = re.search(r'x1 of shape "(.*?)", x2 of shape "(.*?)"', report.notes[0]).groups()
    assert report and keys.split()[1] == values.split()[1], report
