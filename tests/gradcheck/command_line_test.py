"""Targets, options, hints, child processes and reports."""

import contextlib
import os
import pty
import shutil
import signal
import subprocess
import time
import unittest
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

from command import BUILD, GRADCHECK, MISBEHAVING, ROOT, GradcheckTest

FAULTS = {
    "crashes": "crash",
    "exits": "crash",
    "hangs": "hang",
    "ignores_strides": ("unwritten", "inconsistent"),
    "leaks": "leak",
    "loses_partial": "inconsistent",
    "marks_input": "mutation",
    "marks_saved_copy": "mutation",
    "marks_saved_input": "mutation",
    "marks_saved_output": "mutation",
    "marks_upstream": "mutation",
    "markup": "error",
    "no_backward": "error",
    "recycles_too_early": "inconsistent",
    "wrong_alone": "inconsistent",
    "wrong_in_float32": ("mismatch", "inconsistent"),
    "wrong_second_order": "mismatch",
    "wrong_when_split": "inconsistent",
}


def status_of(process):
    """Empty once the process has gone."""
    try:
        return dict(line.split(":\t", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
    except OSError:
        return {}


def children_of(process):
    return [path.name for path in Path("/proc").glob("[0-9]*") if status_of(path.name).get("PPid") == str(process)]


def ignores(process, number):
    return int(status_of(process).get("SigIgn", "0"), 16) >> (number - 1) & 1


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


class Faults(GradcheckTest):
    def test_each_fault_is_its_operators_own_and_fails_again_from_its_saved_case(self):
        run = self.gradcheck(MISBEHAVING, "--timeout", 2, "--save-failures", "saved.jsonl", status=1)
        verdicts = {name: op["verdict"] for name, op in run.operators.items() if op["verdict"] != "pass"}
        self.assertEqual(verdicts, {**dict.fromkeys(FAULTS, "fail"), "noisy": "undecided", "picky": "undecided"})
        again = self.gradcheck(MISBEHAVING, "--timeout", 2, "--reference", "saved.jsonl", status=1)
        for name, kinds in FAULTS.items():
            with self.subTest(name):
                self.assertIn(run.operators[name]["findings"][0]["kind"], kinds)
                self.assertEqual(again.operators[name]["failed"], len(run.operators[name]["findings"]))

        self.assertEqual(run.operators["crashes"]["findings"][0]["case"]["args"]["x"]["shape"], [41])
        self.assertIn("status 0", run.operators["exits"]["findings"][0]["message"])
        self.assertIn("giving up", run.operators["exits"]["findings"][0]["message"])
        self.assertEqual(run.operators["wrong_second_order"]["findings"][0]["order"], 2)
        self.assertNotIn("FAIL  chatty", run.stdout + run.stderr)

    def test_without_hints_shapes_and_domains_are_worked_out_or_asked_for(self):
        run = self.gradcheck(MISBEHAVING, "--op", "unhinted_*", "--op", "picky", status=3)
        notes = {name: " ".join(op["notes"]) for name, op in run.operators.items()}
        self.assertIn('x of shape "*#b" in (0, inf), weight of shape "*#b".', notes["unhinted_log"])
        self.assertIn('a of shape "m k", b of shape "k n"', notes["unhinted_product"])
        self.assertIn("in (-1, 1)", notes["unhinted_sum"])
        hint = notes["picky"][notes["picky"].index("[[check]]"):]
        self.write("ops.toml", f"[[plugin]]\nlibrary = '{MISBEHAVING}'\n{hint}")
        self.gradcheck("--op", "picky", status=0)

    def test_no_guard_takes_a_matrix_out_of_its_kind(self):
        # With this seed, repeating a row makes a matrix that only the backward finds singular.
        self.gradcheck("--op", "slogdet", "--seed", 17, status=0)

    def test_an_interrupt_leaves_no_child_behind(self):
        command = [GRADCHECK, MISBEHAVING, "--op", "hangs", "--timeout", "100"]
        with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
            started = eventually(lambda: [pid for pid in children_of(process.pid) if ignores(pid, signal.SIGTERM)])
            process.send_signal(signal.SIGINT)
        self.assertTrue(started)
        self.assertEqual(process.returncode, -signal.SIGINT)
        self.assertTrue(eventually(lambda: all(status_of(pid).get("State", "Z")[0] == "Z" for pid in started)))


class Reports(GradcheckTest):
    def test_a_plugins_text_stays_text_in_every_report(self):
        chosen = [word for name in ("markup", "caches", "picky", "wrong_second_order") for word in ("--op", name)]
        run = self.gradcheck(MISBEHAVING, *chosen, "--junit", "r.xml", "--html", "r.html", status=1)
        self.assertNotIn("\033", run.stdout)
        cases = ElementTree.parse(self.folder / "r.xml").findall(".//testcase")
        outcomes = {case.get("name"): [child.tag for child in case] for case in cases}
        expected = {"caches": [], "markup": ["failure"], "picky": ["error"], "wrong_second_order": ["failure"]}
        self.assertEqual(outcomes, expected)
        self.assertIn('<script>alert("&")</script> ]]>', cases[1][0].text)

        tags = []
        parser = HTMLParser()
        parser.handle_starttag = lambda tag, attributes: tags.append(tag)
        parser.feed((self.folder / "r.html").read_text())
        self.assertFalse({"script", "link", "img"} & set(tags))
        self.assertEqual(tags.count("svg"), 4)

    def test_colour_is_for_a_terminal_that_does_not_refuse_it(self):
        def on_terminal(**variables):
            reader, terminal = pty.openpty()
            environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
            subprocess.run([GRADCHECK, "--op", "neg"], stdout=terminal, env=environment, cwd=self.folder, check=True)
            os.close(terminal)
            text = b""
            # A terminal that has been closed gives an error, and not an end.
            with open(reader, "rb", buffering=0) as output, contextlib.suppress(OSError):
                while chunk := output.read(4096):
                    text += chunk
            return text

        self.assertIn(b"\033[32mpass", on_terminal())
        self.assertNotIn(b"\033", on_terminal(NO_COLOR="1"))
        self.assertRegex(self.gradcheck("--op", "neg").stdout, r"\Apass  neg  \d+ cases[ -~]*\n\n1 passed in .* s\n\Z")

    def test_a_seed_gives_the_same_reports_whatever_the_jobs_and_the_shards(self):
        chosen = [MISBEHAVING, "--op", "[ilw]*", "--effort", "quick", "--seed", 7]
        whole = self.gradcheck(*chosen, "--jobs", 1).operators
        shards = [self.gradcheck(*chosen, "--jobs", 3, "--shard", f"{i}/3").operators for i in (1, 2, 3)]
        self.assertEqual(sum(map(len, shards)), len(whole))
        self.assertEqual({name: op for shard in shards for name, op in shard.items()}, whole)
        other = self.gradcheck(*chosen[:-1], 8).operators
        self.assertNotEqual([op["evaluations"] for op in other.values()], [op["evaluations"] for op in whole.values()])


class Usage(GradcheckTest):
    def test_a_target_is_a_manifest_a_folder_or_a_library(self):
        for target in (ROOT / "plugins/swish/ops.toml", ROOT / "plugins/swish", BUILD / "lib/backplane/libswish.so"):
            self.assertEqual(list(self.gradcheck(target, "--effort", "quick", status=0).operators), ["swish"])

    def test_a_library_that_is_not_the_manifests_own_is_named(self):
        installed = BUILD / "lib/backplane/libswish.so"
        self.write("ops.toml", "[[plugin]]\nlibrary = 'swish'")
        run = self.gradcheck("--effort", "quick", status=0)
        self.assertIn(f"note  Checked libswish.so from {installed.parent}, not from beside", run.stdout)
        self.assertEqual(run.operators["swish"]["library"], str(installed))
        for folder in (self.folder / "build", self.folder):
            folder.mkdir(exist_ok=True)
            own = Path(shutil.copy(installed, folder)).resolve()
            run = self.gradcheck("--effort", "quick", status=0)
            self.assertNotIn("note", run.stdout)
            self.assertEqual(run.operators["swish"]["library"], str(own))
        for args in ([installed], [ROOT, "--op", "neg"]):
            self.assertNotIn("note", self.gradcheck(*args, "--effort", "quick", status=0).stdout)

    def test_bad_usage_exits_with_2(self):
        self.assert_refused(["--op", "sofmax"], 'did you mean "softmax"')
        self.assert_refused(["absent.toml"], "absent.toml")
        for option, value in [("--shard", "0/2"), ("--shard", "3"), ("--jobs", 0), ("--seed", -1), ("--effort", "x")]:
            self.assert_refused([option, value], option)
        self.assert_refused(["--timeout", "nan"], "positive")
        self.assert_refused(["--html", "absent/r.html"], "cannot write absent/r.html")
        self.assert_refused(["--unknown"], "--unknown")

    def test_a_bad_hint_is_refused_with_its_line_and_column(self):
        for hint, column, cause in [
            ("args.betta = [1]", 6, 'did you mean "beta"'),
            ("args.x = { shap = 'n' }", 12, 'did you mean "shape"'),
            ("args.x = { range = [1, 1] }", 20, "is empty"),
            ("args.x = { shape = 'n,m' }", 20, "is not a size"),
            ("args.x = { kind = 'pd' }", 19, "spd"),
            ("args.x = { dtype = 'int64', range = [0, 'k'] }", 41, "name of a dim"),
            ("args.beta = 2", 13, "list of values"),
            ("args.beta = [{}]", 14, "does not take None"),
        ]:
            with self.subTest(hint):
                self.write("ops.toml", f"[[plugin]]\nlibrary = 'swish'\n[[check]]\noperators = ['swish']\n{hint}")
                self.assert_refused([], f"ops.toml:5:{column}: ", cause)
        self.write("ops.toml", "[[plugin]]\nlibrary = 'swish'\n[[check]]\noperators = ['swich']")
        self.assert_refused([], "ops.toml:4:14: ", 'did you mean "swish"')

    def test_a_skip_gives_its_reason_and_a_missing_optional_librarys_hints_are_ignored(self):
        self.write(
            "ops.toml",
            "[[plugin]]\nlibrary = 'swish'\n[[plugin]]\nlibrary = 'absent'\noptional = true\n"
            "[[check]]\noperators = ['swish', 'gone']\nskip = 'straight through'",
        )
        run = self.gradcheck(status=0)
        self.assertEqual(run.operators["swish"]["notes"], ["straight through"])
        self.assertEqual(run.operators["swish"]["verdict"], "skipped")
        self.assertIn("libabsent.so", run.stderr)

    def test_a_hint_may_know_an_operator_of_a_missing_optional_library_by_its_qualified_name(self):
        plugins = "[[plugin]]\nlibrary = 'swish'\n[[plugin]]\nlibrary = 'absent'\noptional = true\noperators = ['gone']"
        self.write("ops.toml", plugins + "\n[[check]]\noperators = ['swish', 'acme::gone']\nskip = 'not now'")
        self.gradcheck(status=0)
        self.write("ops.toml", plugins + "\n[[check]]\noperators = ['acme::other']")
        self.assert_refused([], "acme::other")


if __name__ == "__main__":
    unittest.main()
