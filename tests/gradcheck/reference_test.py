"""--reference, on the project's cases and on files as users write them."""

import copy
import json
import math
import os
import subprocess
import unittest

from command import GRADCHECK, MISBEHAVING, ROOT, GradcheckTest

FILES = sorted(ROOT.glob("tests/reference/*.jsonl"))


def tensor(*data, dtype="float64"):
    return {"dtype": dtype, "shape": [len(data)], "data": list(data)}


SQUARE = {
    "op": "square",
    "args": {"x": tensor(1.5, -2)},
    "outputs": [tensor(2.25, 4)],
    "grad_outputs": [tensor(1, 0.5)],
    "grads": {"x": tensor(3, -2)},
}


class ReferenceCases(GradcheckTest):
    def run_cases(self, cases, *more, status):
        path = self.write("cases.jsonl", "\n".join(map(json.dumps, cases)))
        return self.gradcheck("--reference", path, *more, status=status)

    def test_every_case_of_the_project_matches(self):
        run = self.gradcheck(*(word for path in FILES for word in ("--reference", path)), status=0)
        lines = sum(len(path.read_text().splitlines()) for path in FILES)
        self.assertEqual(sum(op["cases"] for op in run.operators.values()), lines)
        named = {json.loads(line)["op"] for path in FILES for line in path.read_text().splitlines()}
        self.assertEqual(len(run.operators), len(named))

    def test_each_way_of_spoiling_a_case_fails_it(self):
        spoiled = [copy.deepcopy(SQUARE) for _ in range(5)]
        spoiled[0]["outputs"][0]["data"][1] = 4.0000001
        spoiled[1]["grads"]["x"]["data"][0] = "nan"
        spoiled[2]["outputs"][0]["dtype"] = "float32"
        spoiled[3]["outputs"][0]["shape"] = [1, 2]
        spoiled[4] = {"op": "square", "args": SQUARE["args"], "error": True}
        run = self.run_cases([SQUARE, *spoiled, {**spoiled[0], "rtol": 1e-6}], status=1)
        self.assertEqual((run.operators["square"]["cases"], run.operators["square"]["failed"]), (7, 5))
        self.assertIn("cases.jsonl:3", run.stdout)

    def test_a_case_without_results_is_checked_by_differences(self):
        self.run_cases([{"op": "square", "args": SQUARE["args"]}], status=0)
        self.run_cases([{"op": "log", "args": {"x": tensor(-1)}}], status=3)
        self.run_cases([{"op": "wrong_second_order", "args": {"x": tensor(0.3)}}], MISBEHAVING, status=1)

    def test_cases_after_a_crash_still_run(self):
        cases = [{"op": "crashes", "args": {"x": tensor(*[0.3] * size)}} for size in (2, 50, 3)]
        report = self.run_cases(cases, MISBEHAVING, status=1).operators["crashes"]
        self.assertEqual((report["cases"], report["failed"], report["findings"][0]["kind"]), (3, 1, "crash"))

    def test_a_case_of_an_unknown_operator_fails_unless_it_is_not_chosen(self):
        cases = [SQUARE, {**SQUARE, "op": "sqare"}]
        self.assertIn('did you mean "square"', self.run_cases(cases, status=1).stdout)
        self.assertEqual(list(self.run_cases(cases, "--op", "square", status=0).operators), ["square"])

    def test_a_tensor_beyond_the_limits_counts_as_refused(self):
        deep = {"op": "square", "args": {"x": {**tensor(1), "shape": [1] * 65}}}
        report = self.run_cases([{**deep, "error": True}, deep, SQUARE], status=1).operators["square"]
        self.assertEqual((report["cases"], report["failed"]), (3, 1))

    def test_files_as_editors_save_them_read_the_same(self):
        line = json.dumps(SQUARE)
        path = self.write("cases.jsonl", f"\ufeff{line}\r\n\r\n  \n{line}")
        self.assertEqual(self.gradcheck("--reference", path, status=0).operators["square"]["cases"], 2)
        self.assert_refused(["--reference", self.write("wide.jsonl", line.encode("utf-16"))], "wide.jsonl", "UTF-16")

    def test_cases_as_tables_and_other_languages_write_them_read_the_same(self):
        pointed = {"op": "neg", "args": {"x": {"dtype": "int64", "shape": [1.0], "data": [3.0]}}}
        self.run_cases([{**SQUARE, "note": None}, {**pointed, "outputs": [tensor(-3, dtype="int64")]}], status=0)

    def test_cases_as_python_dumps_them_read_the_same(self):
        def negation(shape, data, negated):
            x, y = ({"dtype": "torch.float64", "shape": shape, "data": each} for each in (data, negated))
            return {"op": "neg", "args": {"x": x}, "outputs": [y], "note": 'NaN, "]} and Infinity\\'}

        cases = [
            negation([2, 2], [[math.nan, math.inf], [1, 2]], [math.nan, -math.inf, -1, -2]),
            negation([], 1.5, -1.5),
            negation([2, 0], [[], []], []),
            negation([1] * 32, [3], json.loads("[" * 32 + "-3" + "]" * 32)),
        ]
        for text in (
            json.dumps(cases),
            json.dumps(cases, indent="\t").replace("\n", "\r\n"),
            "\n".join(json.dumps(case, indent=2) for case in cases),
            "".join(map(json.dumps, cases)),
            json.dumps(cases[:1]) + "[]\n" + json.dumps(cases[1:]),
        ):
            run = self.gradcheck("--reference", self.write("cases.json", text), status=0)
            self.assertEqual(run.operators["neg"]["cases"], 4)

    def test_a_case_in_a_list_is_known_by_its_own_place(self):
        good, bad = json.dumps(SQUARE), json.dumps({**SQUARE, "outputs": [tensor(0, 0)]})
        for text, place in [(f"[\n  {good},\n  {bad}\n]", ":3"), (f"[{good}, {bad}]", f":1:{len(good) + 4}")]:
            run = self.gradcheck("--reference", self.write("cases.json", text), status=1)
            self.assertIn(f"cases.json{place}\n", run.stdout)
        self.assert_refused(["--reference", self.write("cut.json", f"[\n{good},\n")], "cut.json:3: ", "list of cases")
        self.assert_refused(["--reference", self.write("gap.json", f"[{good}\n{good}]")], "gap.json:2: ", '"," or "]"')

    def test_cases_may_come_through_a_pipe_that_is_written_to(self):
        command = [GRADCHECK, "--reference", "/dev/stdin"]
        run = subprocess.run(command, input=json.dumps(SQUARE), capture_output=True, text=True, check=True)
        self.assertIn("pass  square  1 case", run.stdout)
        os.mkfifo(self.folder / "idle")
        self.assert_refused(["--reference", "idle"], "idle: is a pipe that nothing writes to")

    def test_a_file_without_cases_or_beyond_the_limit_is_refused(self):
        self.assert_refused(["--reference", "/dev/zero"], "/dev/zero: is a device")
        self.assert_refused(["--reference", self.write("empty.jsonl", "\n")], "there is no case in", "empty.jsonl")
        os.truncate(self.folder / "empty.jsonl", 16 << 30)
        self.assert_refused(["--reference", "empty.jsonl"], "empty.jsonl: is larger than the limit of 64 MiB")

    def test_a_malformed_case_is_refused_with_its_line(self):
        for text, cause in [
            ("{,}", "not JSON: column 2: "),
            (json.dumps(SQUARE, indent=2).replace("2.25,", "2.25"), "not JSON: line 24, column 9: "),
            ('{"atol": NaN, "rtol": -Infinity x}', "not JSON: column 33: "),
            (json.dumps(SQUARE)[:-1] + "\n" + json.dumps(SQUARE), "not JSON: line 3, column 1: "),
            (json.dumps(SQUARE)[:-1], "ends before this case is closed"),
            (str(SQUARE), "json.dump"),
            ("3", "expected a case"),
            (json.dumps({**SQUARE, "args": {"x": [[1.5], [2]]}}), "args.x: expected a tensor"),
            (json.dumps({**SQUARE, "args": {"x": {"dtype": "bool", "data": [1]}}}), 'no "shape"'),
            (json.dumps({**SQUARE, "outputs": [tensor(None, 1)]}), "outputs[0]: expected a number, but found null"),
            (json.dumps({**SQUARE, "outputs": [{**tensor([1], [2, 3]), "shape": [2, 1]}]}), "[1] must be a list of 1"),
            (json.dumps({**SQUARE, "outputs": [{**tensor([1, 2]), "shape": [2, 1]}]}), "data must be a list of 2"),
            ('{"atol": 1e999}', "too large for float64"),
            ('{"outputs": [], "outputs": []}', '"outputs" stands twice'),
            (json.dumps(dict.fromkeys(range(100000), 0)), "more than 1024 keys"),
            ('{"args": ' + "[" * 100000, "nest"),
            (json.dumps({"op": "square"}), '"args"'),
            (json.dumps({"op": "square", "args": {}, "output": []}), 'did you mean "outputs"'),
            (json.dumps({**SQUARE, "args": {"y": tensor(1)}}), 'no argument "y"'),
            (json.dumps({**SQUARE, "args": {"x": {**tensor(1), "shape": [2**40]}}}), "does not hold 1"),
            (json.dumps({**SQUARE, "args": {"x": tensor(0.5, dtype="int64")}}), "int64"),
            (json.dumps({**SQUARE, "args": {"x": tensor(2.0**53, dtype="int64")}}), "int64"),
        ]:
            with self.subTest(cause):
                path = self.write("bad.jsonl", json.dumps(SQUARE) + "\n" + text)
                self.assert_refused(["--reference", path], "bad.jsonl:2: ", cause)


if __name__ == "__main__":
    unittest.main()
