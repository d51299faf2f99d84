"""Hints that cannot be meant, and how hints reach reports and saved cases. The zoos show what each key does."""

import json
import unittest

from command import ADOPTER, GradcheckTest

CSR = "csr = { row_pointers = 'p', columns = 'c' }"


def tensor(*data, dtype="float64"):
    return {"dtype": dtype, "shape": [len(data)], "data": data}


class Hints(GradcheckTest):
    def manifest(self, op, hint):
        self.write("ops.toml", f"[[plugin]]\nlibrary = '{ADOPTER}'\n[[check]]\noperators = ['{op}']\n{hint}")

    def test_a_file_of_hints_is_read_and_may_name_no_library(self):
        self.write("ops.toml", f"hints = ['hints.toml']\n[[plugin]]\nlibrary = '{ADOPTER}'")
        self.write("hints.toml", "[[check]]\noperators = ['prints']\nskip = 'Left out on purpose.'")
        self.assertEqual(self.gradcheck("--op", "prints", status=0).operators["prints"]["verdict"], "skipped")
        self.write("hints.toml", f"[[plugin]]\nlibrary = '{ADOPTER}'")
        self.assert_refused([], "ops.toml:1:10: ", "no host would load")

    def test_a_bad_key_is_refused_at_its_place(self):
        # The error points at what follows the @.
        for hint, cause in [
            ("args.a = { closed = @'both' }", "needs the range"),
            ("args.a = { range = [0, 1], closed = @'left' }", '"both", "low" or "high"'),
            ("args.a = { range = [0, inf], closed = @'high' }", "finite end"),
            ("args.a = { values = @[] }", "at least one"),
            ("args.a = { values = [1, @nan] }", "NaN"),
            ("args.a = { values = @[1], range = [0, 2] }", "cannot stand with"),
            ("args.p = { values = [@0.5] }", "integers"),
            ("args.p = { at = @0 }", "only a floating"),
            ("args.a = { at = @inf }", "finite"),
            ("args.a = { at = @0, constant = true }", "cannot stand with"),
            ("args.p = { constant = @true }", "only a floating"),
            ("args.a = { constant = @1 }", "true or false"),
            ("args.p = { kind = @'spd' }", "only a floating"),
            ("args.a = { shape = '', kind = @'increasing' }", "one dim"),
            ("args.a = { above = @'bb' }", 'did you mean "b"'),
            ("args.a = { above = @'a' }", "cycle"),
            ("args = { a = { above = @'b' }, b = { above = 'a' } }", "a above b above a"),
            ("args.a = { above = @'p' }", "both be floating"),
            ("args = { a = { range = [0, 1], above = @'b' }, b = { range = [1, 2] } }", "no value"),
            (f"args.a = {{ shape = @'n', {CSR} }}", "that of the matrix"),
            (f"args.a = {{ shape = @'m n', kind = 'spd', {CSR} }}", "square"),
            (f"args.a = {{ shape = 'n n', kind = @'simplex', {CSR} }}", "diagonally_dominant"),
            (f"args.a = @{{ {CSR} }}", "shape of the matrix"),
            (f"args = {{ a = {{ shape = 'n n', {CSR} }}, p = @'n' }}", "takes no hint"),
            ("args.a = { csr = @{ columns = 'c' } }", "both"),
            ("args.a = { csr = { row_pointers = 'c', columns = @'c' } }", "twice"),
            ("args.a = { csr = { row_pointers = @'q', columns = 'c' } }", "no argument"),
            ("order = @3", "1 or 2"),
            ("dtypes = @[]", "float64"),
            ("dtypes = [@'int64']", "not in int64"),
            ("precision = @'half'", "bfloat16"),
            ("accept.nan_at_kink = @''", "reason"),
            ("accept.@nan_at_kinks = 'why'", 'did you mean "nan_at_kink"'),
            ("accept.tolerance = @{ rtol = 1e-4 }", "reason"),
            ("accept.tolerance = { rtol = @1, reason = 'why' }", "between 0 and 1"),
            ("generator = @'above_too'", "above_two"),
            ("generator = @'above_two'", "needs the parameters of sparse("),
            ("generator = @'sparse'", "its own generator"),
            ("examples = @'absent.jsonl'", "absent.jsonl"),
        ]:
            with self.subTest(hint):
                self.manifest("sparse", hint.replace("@", ""))
                self.assert_refused([], f"ops.toml:5:{hint.index('@') + 1}: ", cause)

    def test_an_example_that_does_not_fit_is_refused_with_both_places(self):
        self.manifest("prints", "examples = 'cases.jsonl'\nargs.x = { range = [0, 1] }")
        good = json.dumps({"op": "prints", "args": {"x": tensor(0.5)}})
        for args, cause in [({}, "lacks x"), ({"x": 0.5}, "type"), ({"y": 1}, '"y"'), ({"x": tensor(2)}, "args say")]:
            self.write("cases.jsonl", good + "\n" + json.dumps({"op": "prints", "args": args}))
            self.assert_refused([], "ops.toml:5:12: ", "cases.jsonl:2: ", cause)
        self.write("cases.jsonl", good.replace("prints", "waits"))
        self.assert_refused([], "no case that prints should take")

    def test_examples_are_found_beside_the_manifest_and_shapes_add_the_usual_search(self):
        self.write("cases.jsonl", json.dumps({"op": "prints", "args": {"x": tensor(0.5, 0.7)}}))
        self.write("outer.toml", "include = ['inner/ops.toml']")
        (self.folder / "inner").mkdir()
        for shape, is_large in [("", False), ("args.x = 'n'", True)]:
            self.manifest("prints", f"examples = '../cases.jsonl'\n{shape}")
            (self.folder / "ops.toml").rename(self.folder / "inner/ops.toml")
            op = self.gradcheck("outer.toml", "--op", "prints", status=0).operators["prints"]
            self.assertEqual(op["largest_size"] > 2, is_large)

    def test_a_saved_case_keeps_its_generator(self):
        self.manifest("needs_generator", "generator = 'above_two'\nargs.x = { shape = 'n', range = [-1, 1] }")
        self.gradcheck("--op", "needs_generator", "--save-failures", "saved.jsonl", status=1)
        saved = json.loads((self.folder / "saved.jsonl").read_text())
        self.assertEqual(saved["generator"], "above_two")
        self.gradcheck("--reference", "saved.jsonl", status=1)
        self.write("bad.jsonl", json.dumps({**saved, "generator": "sparse"}))
        self.assert_refused(["--reference", "bad.jsonl"], "bad.jsonl:1: a generator needs")

    def test_a_convention_is_repeated_for_a_search_and_for_a_reference_case(self):
        self.manifest("prints", "accept.tolerance = { rtol = 1e-4, reason = 'a table of sines' }")
        self.write("cases.jsonl", json.dumps({"op": "prints", "args": {"x": tensor(0.5)}}))
        for args in (["--op", "prints"], ["--reference", "cases.jsonl"]):
            run = self.gradcheck(*args, status=0)
            self.assertIn("a table of sines", run.stdout)
            self.assertGreater(run.operators["prints"]["evaluations"], 1)


if __name__ == "__main__":
    unittest.main()
