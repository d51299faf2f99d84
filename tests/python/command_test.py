"""`gradcheck module:function`, as a user runs it."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import backplane
from backplane._installation import prefix

COMMAND = [sys.executable, "-c", "from backplane._command import main; main()"]
# The tests run in other folders, so a relative PYTHONPATH would not do.
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(backplane.__file__).parents[1])}
HEADER = """
import ctypes, os, sys, time
import numpy as np
import backplane

x = np.random.rand(3)

def right(g, x):
    return 2 * x * g

def wrong(g, x):
    return -2 * x * g
"""
SQUARES = """
@backplane.examples(x, vjp=right)
def good(x):
    return x * x

@backplane.examples(make=lambda: np.random.rand(3), vjp=wrong)
def bad(x):
    return x * x

def undeclared(x):
    return x * x
"""


class Folder:
    def __init__(self, path):
        self.path = path

    def write(self, text, file="m.py", header=HEADER):
        (self.path / file).parent.mkdir(exist_ok=True, parents=True)
        (self.path / file).write_text(header + textwrap.dedent(text))

    def run(self, *arguments, status, command=COMMAND, environment=ENVIRONMENT, **options):
        """Also sets `results`, from the JSON report."""
        line = [*command, *arguments, "--json", "report.json", "--effort", "quick"]
        done = subprocess.run(line, cwd=self.path, env=environment, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stdout + done.stderr
        if status != 2:
            self.results = {each["name"]: each for each in json.loads(self.read("report.json"))["operators"]}
        return done

    def read(self, file):
        return (self.path / file).read_text()

    def verdicts(self):
        return {name: each["verdict"] for name, each in self.results.items()}

    def finding(self, name):
        """The first, with its details as one text."""
        found = self.results[name]["findings"][0]
        return found | {"details": "\n".join(found["details"])}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_a_declaration_leaves_the_function_as_it_is():
    assert backplane.examples(np.ones(2), vjp=print)(np.sin) is np.sin


@pytest.mark.parametrize(
    "args, keywords, words",
    [
        ([test_a_declaration_leaves_the_function_as_it_is], {}, "make="),
        ([np.ones(2)], {"make": list}, "in their place"),
        ([np.ones(2)], {"seed": 3}, "--seed"),
        ([np.ones(2)], {"max_size": 0}, "max_size"),
    ],
)
def test_a_bad_declaration_is_refused_where_it_stands(args, keywords, words):
    with pytest.raises((TypeError, ValueError), match=words):
        backplane.examples(*args, **keywords)


def test_a_module_has_its_declared_functions_checked_and_gets_every_report(folder):
    folder.write(SQUARES)
    done = folder.run("m:", "--junit", "junit.xml", "--html", "page.html", status=1)
    assert folder.verdicts() == {"bad": "fail", "good": "pass"}
    finding = folder.finding("bad")
    assert (finding["kind"], finding["pattern"]) == ("mismatch", "sign")
    assert finding["again"] == "gradcheck m:bad --seed 1 --effort quick"
    assert folder.results["bad"]["library"] == str(folder.path / "m.py")
    assert "To reproduce it:" in done.stdout and "1 passed, 1 failed" in done.stdout
    assert len(ElementTree.parse(folder.path / "junit.xml").findall(".//failure")) == 1
    assert "gradient of x" in folder.read("page.html")


@pytest.mark.parametrize(
    "arguments",
    [["m:good"], ["m.py:good"], ["m:g*"], ["m.py", "--op", "good"], ["m:", "--op", "m:g*"], ["m:", "--shard", "2/2"]],
)
def test_one_function_can_be_chosen(folder, arguments):
    folder.write(SQUARES)
    folder.run(*arguments, status=0)
    assert folder.verdicts() == {"good": "pass"}


def test_the_result_is_that_of_the_call_and_depends_only_on_the_seed(folder):
    folder.write(SQUARES)
    folder.run("m:", "--seed", "7", "--jobs", "1", status=1)
    first = folder.results
    folder.run("m:", "--seed", "7", "--jobs", "2", status=1)
    assert folder.results == first

    def good(x):
        return x * x

    example = np.random.RandomState(7).rand(3)
    report = backplane.gradcheck(good, example, vjp=lambda g, x: 2 * x * g, seed=7, effort="quick")
    assert json.loads(report.to_json())["operators"][0] == first["good"] | {"library": None}


def test_a_budget_and_a_baseline_hold(folder):
    folder.write(SQUARES)
    folder.run("m:good", "--budget", "5", status=3)
    folder.run("m:bad", status=1)
    folder.run("m:bad", "--baseline", "report.json", status=0)
    assert folder.results["bad"]["known"]


def test_strict_fails_on_a_warning(folder):
    folder.write("""
        @backplane.examples(x, vjp=lambda g, x: g * np.exp(x) * (x > -60))
        def cut(x):
            return np.exp(x)
    """)
    folder.run("m:cut", status=0)
    assert folder.results["cut"]["warnings"]
    folder.run("m:cut", "--strict", status=1)


def test_files_in_packages_equal_names_and_plugins_go_together(folder):
    folder.write("", "src/kit/__init__.py", header="")
    folder.write("", "src/kit/parts.py")
    folder.write("from .parts import *\n" + SQUARES, "src/kit/m.py", header="")
    folder.write(SQUARES, "other/json.py")
    standard = prefix() / "lib/backplane/ops.toml"
    folder.run("src/kit/m.py:good", "other/json.py:good", standard, "--op", "*:good", "--op", "neg", status=0)
    assert folder.verdicts() == {"src/kit/m.py:good": "pass", "other/json.py:good": "pass", "neg": "pass"}


def test_each_declaration_is_checked_on_the_outermost_function(folder):
    folder.write("""
        import functools

        def doubled(f):
            return functools.wraps(f)(lambda x: 2 * f(x))

        @doubled
        @backplane.examples(x, vjp=right)
        def wrapped(x):
            return x * x / 2

        @(lambda f: lambda x: 2 * f(x))
        @backplane.examples(x, vjp=right)
        def hidden(x):
            return x * x / 2

        @backplane.examples(x, vjp=right)
        @backplane.examples(x, vjp=wrong)
        @backplane.examples(x=x.astype("float32"), vjp=right, report_name="single")
        def thrice(x):
            return x * x

        backplane.examples(x, vjp=right)(np.square)
    """)
    folder.run("m:", status=1)
    passing = dict.fromkeys(["wrapped", "hidden", "thrice", "single", "square"], "pass")
    assert folder.verdicts() == passing | {"thrice#2": "fail"}


@pytest.mark.parametrize(
    "statement, how",
    [
        ("ctypes.string_at(0)", "is killed by signal 11"),
        ("os.abort()", "is killed by signal 6"),
        ("os._exit(0)", "exits the process, with status 0"),
        ("sys.exit(4)", "exits the process, with status 4"),
    ],
)
def test_a_crash_is_a_finding_with_its_phase_inputs_and_traceback(folder, statement, how):
    folder.write(f"""
        def fatal(g, x):
            if x.size == 1:
                print("about to")
                {statement}
            return 2 * x * g

        @backplane.examples(x, vjp=fatal)
        def crashes(x):
            return x * x

        backplane.examples(x, vjp=right)(np.square)
    """)
    folder.run("m:", status=1)
    assert folder.verdicts() == {"crashes": "fail", "square": "pass"}
    finding = folder.finding("crashes")
    assert (finding["kind"], finding["subject"]) == ("crash", "backward")
    assert how in finding["message"] and "about to" in finding["message"]
    assert len(finding["case"]["args"]["x"]["data"]) == 1
    assert 'm.py", line 17 in fatal' in finding["details"] and "_checker" not in finding["details"]
    program = [sys.executable, "-c", finding["reproduction"]]
    assert (
        "about to" in subprocess.run(program, cwd=folder.path, env=ENVIRONMENT, capture_output=True, text=True).stdout
    )


def test_a_crash_at_the_example_shows_the_example(folder):
    folder.write("""
        @backplane.examples(np.array([1.5, 2.5]), vjp=lambda g, x: os.abort())
        def always(x):
            return x * x
    """)
    folder.run("m:always", status=1)
    finding = folder.finding("always")
    assert (finding["kind"], finding["subject"]) == ("crash", "backward")
    assert "x = array([1.5, 2.5])" in finding["details"] and "in <lambda>" in finding["details"]


def test_a_hang_keeps_what_was_found_before_and_slow_beginnings_are_none(folder):
    folder.write("""
        time.sleep(1.2)
        calls = 0

        @backplane.examples(x, vjp=wrong)
        def hangs(x):
            global calls
            calls += 1
            time.sleep(1.2 if calls == 1 else 0)
            while calls > 600:
                pass
            return x * x
    """)
    folder.run("m:hangs", "--timeout", "1", status=1)
    hang, earlier = folder.results["hangs"]["findings"]
    assert (hang["kind"], hang["subject"], earlier["kind"]) == ("hang", "forward", "mismatch")
    assert "does not return within 1 s" in hang["message"] and hang["details"][-1].endswith("in hangs")
    assert "case" in hang and "reproduction" in earlier


def test_a_hang_at_the_example_is_caught_too(folder):
    folder.write("f = backplane.examples(x, vjp=lambda g, x: time.sleep(1000))(lambda x: x * x)")
    folder.run("m:f", "--timeout", "0.5", status=1)
    assert "The backward does not return within 11 s" in folder.finding("f")["message"]


def test_saved_failures_are_replayed(folder):
    functions = """
        def fatal(g, x):
            return os.abort() if x.size == 1 and {faulty} else 2 * x * g

        crashes = backplane.examples(x, vjp=fatal)(lambda x: x * x)
        bad = backplane.examples(x, vjp=wrong if {faulty} else right)(lambda x: x * x)
    """
    folder.write(functions.format(faulty=True))
    folder.run("m:", "--save-failures", "failed.jsonl", status=1)
    folder.run("m:", "--reference", "failed.jsonl", status=1)
    assert [folder.finding(name)["kind"] for name in ("bad", "crashes")] == ["mismatch", "crash"]
    folder.write(functions.format(faulty=False))
    folder.run("m:", "--reference", "failed.jsonl", status=0)
    assert [each["cases"] for each in folder.results.values()] == [1, 1]


def test_a_case_is_held_to_its_results_and_cannot_change_a_fixed_argument(folder):
    folder.write("take = backplane.examples(x, np.array([1]), vjp=lambda g, x, i: g * np.eye(3)[1])(lambda x, i: x[i])")

    def write_case(index, output):
        def tensor(*data, dtype="float64"):
            return {"dtype": dtype, "shape": [len(data)], "data": data}

        args = {"x": tensor(4, 5, 6), "i": tensor(index, dtype="int64")}
        folder.write(json.dumps({"op": "take", "args": args, "outputs": [tensor(output)]}), "case.json", header="")

    for index, output, status in [(1, 5, 0), (1, 6, 1), (2, 5, 2)]:
        write_case(index, output)
        done = folder.run("m:", "--reference", "case.json", status=status)
    assert "other values for i" in done.stderr


def test_output_is_dropped_unless_asked_for_and_a_debugger_gets_the_terminal(folder):
    folder.write("""
        def example():
            print("made")
            if "DEBUG" in os.environ:
                breakpoint()
            return x

        backplane.examples(make=example, vjp=right)(np.square)
    """)
    done = folder.run("m:", status=0)
    assert "made" not in done.stdout + done.stderr
    assert "square: made" in folder.run("m:", "--show-output", status=0).stderr
    environment = ENVIRONMENT | {"DEBUG": "1"}
    done = folder.run("m:", "--in-process", status=0, environment=environment, input="p 6 * 7\nc\n")
    assert "(Pdb) 42" in done.stdout


@pytest.mark.parametrize(
    "text, target, words",
    [
        ("import missing_thing", "m:f", ['m.py", line 13, in <module>', "No module named 'missing_thing'"]),
        ("def f(:", "m.py:f", ["SyntaxError"]),
        ("sys.exit(0)", "m:f", ["importing m fails", "SystemExit"]),
        ("os.abort()", "m:f", ["is killed by signal 6", 'm.py", line 13 in <module>']),
        ("", "absent:f", ["there is no module absent"]),
        ("", "absent.py:f", ["there is no file absent.py"]),
        ("", "m:rihgt", ['did you mean "right"']),
        ("", "m:x", ["is no function"]),
        ("", "m:", ["no declared function", "@backplane.examples("]),
        (SQUARES, "m:undeclared", ["@backplane.examples(np.random.rand(3, 4), vjp=undeclared_vjp)"]),
        ("f = backplane.examples(x, vjp=right, hints={'y': {}})(lambda x: x)", "m:f", ["m:f: ", "y"]),
    ],
)
def test_bad_input_gives_status_2_and_says_why(folder, text, target, words):
    folder.write(text)
    error = folder.run(target, status=2).stderr
    assert all(each in error for each in words), error
    assert "_worker" not in error and "importlib" not in error


def test_a_report_does_not_replace_the_file_that_is_checked(folder):
    folder.write(SQUARES)
    assert "an input of this run" in folder.run("m.py:good", "--html", "m.py", status=2).stderr


def test_the_bare_program_says_what_its_interpreter_lacks(folder):
    folder.write("#!/bin/sh\necho No module named backplane\nexit 1", "python3", header="")
    (folder.path / "python3").chmod(0o755)
    program = [prefix() / "bin/gradcheck"]
    error = folder.run("m:f", status=2, command=program, environment={"PATH": str(folder.path)}).stderr
    assert "No module named backplane" in error and "BACKPLANE_PYTHON" in error


def test_a_function_that_cannot_be_run_is_undecided_and_the_others_go_on(folder):
    folder.write("""
        @backplane.examples(x, vjp=right)
        def raises(x):
            raise ValueError("not this one")

        @backplane.examples(vjp=right)
        def picky(x):
            return x.reshape(7, 11)

        @backplane.examples(vjp=lambda g, x, w, axis: (g * w, (g * x).sum(0)))
        def scaled(x, w, axis):
            return x * w
    """)
    folder.run("m:", status=3)
    assert folder.verdicts() == {"raises": "undecided", "picky": "undecided", "scaled": "pass"}
    notes = {name: "\n".join(each["notes"]) for name, each in folder.results.items()}
    assert "in raises" in notes["raises"] and "ValueError: not this one" in notes["raises"]
    assert "@backplane.examples(np.random.rand(3, 4), vjp=picky_vjp)" in notes["picky"]
    assert "x of shape [3, 4], w of shape [4], axis = -1" in notes["scaled"]


def test_plain_examples_do_not_avoid_a_fault(folder):
    folder.write("f = backplane.examples(vjp=lambda g, x: 2 * x.T * g.T)(lambda x: x * x)")
    folder.run("m:f", status=1)


def test_ctrl_c_leaves_no_worker(folder):
    folder.write("""
        @backplane.examples(x, vjp=right)
        def waits(x):
            import signal
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            print(os.getpid())
            time.sleep(1000)
    """)
    # A job in the background starts with SIGINT ignored.
    line = ["env", "--default-signal=INT", *COMMAND, "m:", "--show-output"]
    with subprocess.Popen(
        line,
        cwd=folder.path,
        env=ENVIRONMENT,
        stderr=subprocess.PIPE,
        text=True,
    ) as run:
        worker = Path("/proc", next(each for each in run.stderr if each.startswith("waits: ")).split()[1])
        run.send_signal(signal.SIGINT)
        assert run.wait() == -signal.SIGINT

    def is_running():
        try:
            return "zombie" not in (worker / "status").read_text()
        except OSError:
            return False

    deadline = time.monotonic() + 60
    while is_running():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_pytorchs_functions_and_modules_need_no_declaration(folder):
    folder.write("""
        import torch

        class Scale(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, alpha):
                ctx.alpha = alpha
                return x * alpha

            @staticmethod
            def backward(ctx, g):
                return -g * ctx.alpha, None

        class Fatal(Scale):
            @staticmethod
            def backward(ctx, g):
                ctypes.string_at(0)

        layer = torch.nn.Linear(5, 2)
        print("weight", layer.weight[0, 0].item())
    """)
    done = folder.run("m:Scale.apply", "m:Fatal", "m:layer", "--show-output", status=1)
    assert folder.verdicts() == {"Scale": "fail", "Fatal": "fail", "layer": "pass"}
    assert folder.finding("Scale")["pattern"] == "sign"
    assert "PyTorch arrays of float64: x of shape [3, 4], alpha = 0.5." in folder.results["Scale"]["notes"][0]
    crash = folder.finding("Fatal")
    assert crash["subject"] == "backward" and "in backward" in crash["details"] and "x = tensor(" in crash["details"]
    weights = [line.split()[-1] for line in done.stderr.splitlines() if ": weight " in line]
    assert len(weights) == 4 and len(set(weights)) == 1


def test_a_jax_function_is_checked_with_its_own_rule(folder):
    folder.write("""
        import jax
        import jax.numpy as jnp

        @jax.custom_vjp
        @backplane.examples(budget=300)
        def sine(x):
            return jnp.sin(x)

        sine.defvjp(lambda x: (sine(x), x), lambda x, g: (-g * jnp.cos(x),))

        @jax.custom_jvp
        def forgotten(x):
            return x
    """)
    done = folder.run("m:", status=1)
    assert folder.finding("sine")["pattern"] == "sign"
    assert "JAX arrays of float32" in folder.results["sine"]["notes"][0]
    assert "m: leaves out forgotten" in done.stderr
