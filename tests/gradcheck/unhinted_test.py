"""What gradcheck makes of the arguments, shapes and dtypes that no hint describes."""

import unittest

from command import BUILD, GradcheckTest

UNHINTED = BUILD / "tests/libunhinted.so"


def notes_of(run):
    return {name: " ".join(op["notes"]) for name, op in run.operators.items()}


class Arguments(GradcheckTest):
    def hint(self, name, text):
        self.write("ops.toml", f"[[plugin]]\nlibrary = '{UNHINTED}'\n[[check]]\noperators = ['{name}']\n{text}")

    def test_a_backward_that_is_right_only_at_a_default_fails_at_any_effort(self):
        for effort in ("quick", "normal"):
            run = self.gradcheck(UNHINTED, "--op", "forgets_*", "--effort", effort, status=1)
            kinds = {name: [finding["kind"] for finding in op["findings"]] for name, op in run.operators.items()}
            self.assertEqual(len(kinds), 8)
            self.assertEqual(kinds, dict.fromkeys(kinds, ["mismatch"]))

    def test_a_hint_settles_only_the_arguments_that_it_names(self):
        self.hint("forgets_float", "args.x = 'n'")
        self.gradcheck("--op", "forgets_float", status=1)
        self.hint("forgets_float", "args.x = 'n'\nargs.s = [1]")
        self.assertEqual(notes_of(self.gradcheck("--op", "forgets_float", status=0)), {"forgets_float": ""})

    def test_a_failure_at_a_guessed_value_says_so(self):
        notes = notes_of(self.gradcheck(UNHINTED, "--op", "forgets_float", "--op", "trusts_mode", status=1))
        self.assertIn("No hint gives s = 0.7.", notes["forgets_float"])
        self.assertIn("No hint gives mode = 2.", notes["trusts_mode"])

    def test_right_operators_pass_and_the_notes_say_what_was_varied(self):
        for seed in (1, 2, 3):
            notes = notes_of(self.gradcheck(UNHINTED, "--op", "right_*", "--seed", seed, status=0))
            self.assertIn("Also tried p = 0.63 and 0.95, tolerance = 7e-13 and 1.3e-12,", notes["right_trusting"])
            self.assertIn("Also tried p = 3.", notes["right_power"])
            self.assertIn("Also tried rate = 0.3.", notes["right_noise"])
            self.assertIn("Only the default was tried for mode, version:", notes["right_fixed"])


class Shapes(GradcheckTest):
    def test_what_is_assumed_is_what_the_forward_takes(self):
        self.assertEqual(
            notes_of(self.gradcheck(UNHINTED, "--op", "shape_*", status=0)),
            {
                "shape_bias": 'Assumed x of shape "m k", bias of shape "k".',
                "shape_dot": 'Assumed a of shape "k", b of shape "k".',
                "shape_matrix": 'Assumed x of shape "m k".',
                "shape_points": 'Assumed x of shape "m 3".',
                "shape_rows": 'Assumed x of shape "*b k".',
            },
        )


class Dtypes(GradcheckTest):
    def test_a_declared_dtype_that_is_always_refused_is_undecided_with_the_error_and_the_remedy(self):
        for name, error in [("only_double", "as float64, but they are float32"), ("only_float", "as float32, but")]:
            note = notes_of(self.gradcheck(UNHINTED, "--op", name, status=3))[name]
            self.assertIn(error, note)
            self.assertIn("traits.dtypes", note)
        self.gradcheck(UNHINTED, "--op", "declared_double", status=0)

    def test_an_index_in_a_plain_tensor_needs_another_signature_and_no_hint(self):
        run = self.gradcheck(UNHINTED, "--op", "plain_index", status=3)
        self.assertIn("write Tensor<int64> in the signature", run.stdout)
        self.assertNotIn("[[check]]", run.stdout)

    def test_a_float32_output_of_float64_inputs_is_noted(self):
        notes = notes_of(self.gradcheck(UNHINTED, "--op", "narrows", "--op", "shape_rows", status=0))
        self.assertIn("For float64 inputs, output was float32", notes["narrows"])
        self.assertNotIn("float32", notes["shape_rows"])


if __name__ == "__main__":
    unittest.main()
