"""The survey of the frameworks' own functions, and the false alarms that it has shown."""

import json
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import backplane


def doubles(values):
    return torch.tensor(values, dtype=torch.float64)


def check_example(f, *examples, **options):
    """With its shapes given, the search starts at the example. The budget ends it there."""
    hints = {i: " ".join(map(str, each.shape)) for i, each in enumerate(examples)}
    return backplane.gradcheck(f, *examples, hints=hints, budget=1, **options)


def printed_by(reproduction, capsys, **names):
    assert "backplane" not in reproduction
    exec(reproduction, names)
    return capsys.readouterr().out


def test_a_backward_may_refuse_a_system_that_the_forward_solved_only_by_rounding():
    singular = torch.tensor([[-1.0, 0.25, 1.5], [2.75, 4.0, 5.25], [6.5, 7.75, 9.0]])
    assert not check_example(torch.linalg.solve, singular, torch.tensor([0.25, 1.5, 1.0])).findings


def test_a_backward_may_refuse_the_equal_rows_that_a_broadcast_view_has():
    def vjp(upstream, a):
        return upstream * np.linalg.det(a) * np.linalg.inv(a).T

    assert not check_example(np.linalg.det, np.array([[2.1, 0.3], [0.7, 1.9]]), vjp=vjp).findings


def test_a_backward_may_not_refuse_a_jump():
    def vjp(upstream, x):
        if (x == 0).any():
            raise ZeroDivisionError
        return 0 * upstream

    (finding,) = check_example(lambda x: 100.0 * (x == 0), np.zeros(1), vjp=vjp).findings
    assert finding.kind == "error"


@pytest.mark.parametrize("matrix", [[[1.0], [0.0]], [[2.0, 2.0], [0.0, 2.0], [1.0, 1.0]]])
def test_signs_that_a_factorisation_chooses_at_one_point_are_no_fault(matrix):
    with jax.enable_x64(True):
        assert not check_example(jnp.linalg.qr, jnp.array(matrix), second_order=False).findings


def test_an_output_that_is_a_rounding_residue_has_no_slope_to_compare():
    def f(x, y):
        return x + y * 4e6 * 0.3 + y * 4e6 * 0.7 - y * 4e6

    def vjp(upstream, x, y):
        return upstream, 0 * upstream

    for y in np.linspace(0.6, 1.9, 20, dtype=np.float32)[-4:]:
        report = check_example(f, np.array([0.01], np.float32), np.array([y]), vjp=vjp)
        assert not report.findings


def test_a_backward_that_overflows_beside_huge_outputs_is_a_warning():
    def vjp(upstream, x):
        return upstream * np.exp(x) ** 2 / np.exp(x)

    report = check_example(np.exp, np.array([400.3]), vjp=vjp)
    assert not report.findings
    assert [each.pattern for each in report.warnings] == ["overflow"]


def test_a_positive_definite_example_keeps_a_function_of_one_triangle_in_its_domain():
    report = backplane.gradcheck(torch.linalg.cholesky_ex, doubles([[2.0, 0.5], [0.5, 1.3]]), effort="quick")
    assert report.passed
    assert "spd" in report.notes[0]


def test_a_double_eigenvalue_is_not_judged_by_steps_that_cross_it():
    with jax.enable_x64(True):
        assert not check_example(jnp.linalg.eigvals, jnp.full((3, 3), 1.015)).findings


def test_values_that_change_their_order_when_recorded_are_a_warning():
    report = check_example(lambda x: x.flip(0) if x.requires_grad else x + 0, doubles([1.2, 0.3]))
    assert not report.findings
    assert "in another order" in report.warnings[0].message


def test_a_second_derivative_that_pytorch_refuses_at_some_points_is_a_note():
    def f(x):
        return x.new_ones(1).index_reduce(0, torch.zeros(3, dtype=torch.int64), x, "prod")

    report = backplane.gradcheck(f, doubles([1.2, 0.3, 0.7]))
    assert report.passed
    assert any(note.startswith("Second derivatives were not checked") for note in report.notes)


def test_two_backwards_may_differ_by_their_noise():
    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.sin()

        @staticmethod
        def backward(ctx, upstream):
            (x,) = ctx.saved_tensors
            noise = 1e-5 * torch.sin(x.detach() * (3e15 if torch.is_grad_enabled() else 1e15))
            return upstream * (x.cos() + noise)

    assert not check_example(Sine.apply, doubles([0.7, 1.3])).findings


def test_jax_is_compiled_to_give_the_values_that_its_user_gets():
    @jax.custom_jvp
    def identity(x):
        return x

    # A slope of 1, unless tanh stops short of 1.
    identity.defjvps(lambda tangent, _, x: tangent * (1 + 1e6 * (1 - jnp.tanh(x))))
    assert not check_example(identity, jnp.array([20.3]), second_order=False).findings


@pytest.mark.parametrize("name", ["torch.linalg.det", "torch.hypot"])
def test_a_reproduction_names_a_function_as_its_user_does(name, capsys):
    examples = [doubles([[0.0, 0.0], [1.0, 0.0]])] if "det" in name else [doubles([0.0]), doubles([0.0])]
    reproduction = check_example(eval(name), *examples).findings[0].reproduction
    assert f"{name}(" in reproduction
    assert printed_by(reproduction, capsys).split()[0] in ("0.0", "-0.0", "nan")


def test_the_reproduction_of_a_function_that_works_in_place_runs(capsys):
    def f(x):
        return x.mul_(x.detach().clone())

    reproduction = check_example(f, doubles([1.3])).findings[0].reproduction
    backward, differences = map(float, printed_by(reproduction, capsys, f=f).split())
    assert differences == pytest.approx(2 * backward)


def run_tool(source_dir, name, *arguments):
    command = [sys.executable, source_dir / "tools/survey" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_survey_outlives_a_timeout_and_resumes(source_dir, tmp_path):
    survey = [source_dir, "survey.py", "jax", tmp_path]
    assert run_tool(*survey, "--only", "jax.numpy.sin", "--time-limit", "0.01").endswith("1 timeout\n")
    printed = run_tool(*survey, "--only", "jax.numpy.(sin|tanh)")
    assert printed == "pass      jax.numpy.tanh\n1 timeout, 1 pass\n"
    assert json.loads((tmp_path / "jax.numpy.tanh.json").read_text())["version"] == jax.__version__


def test_the_survey_reproduces_a_fault_of_pytorch(source_dir, tmp_path):
    run_tool(source_dir, "survey.py", "torch", tmp_path, "--only", "torch.sinc")
    (finding,) = json.loads((tmp_path / "torch.sinc.json").read_text())["findings"]
    assert (finding["order"], finding["printed"].split()[0]) == (2, "nan")


def test_the_page_of_faults_has_what_its_reproductions_give(source_dir):
    page = (source_dir / "docs/framework-faults.md").read_text()
    if f"PyTorch {torch.__version__.partition('+')[0]} and JAX {jax.__version__}" not in page:
        pytest.skip("the page is about other versions")
    assert run_tool(source_dir, "judge.py") in page
