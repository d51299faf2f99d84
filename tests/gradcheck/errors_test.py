"""Verdicts follow from the kind of an error, never from its words."""

import json
import unittest

from command import BUILD, GradcheckTest

ERRORS = BUILD / "tests/libmisleading_errors.so"
LONG = {"x": {"dtype": "float64", "shape": [50], "data": [0.3] * 50}}
ABORTING = {"out_of_memory": "ran out of memory", "throws_bad_alloc": "ran out of memory", "interrupted": "interrupted"}


class Kinds(GradcheckTest):
    def check(self, name, status):
        return self.gradcheck(ERRORS, "--op", name, status=status).operators[name]

    def expect_refusal(self, name, status):
        cases = self.write("cases.jsonl", json.dumps({"op": name, "args": LONG, "error": True}))
        return self.gradcheck(ERRORS, "--reference", cases, status=status).operators[name]

    def test_a_refusal_is_a_refusal_whatever_its_words(self):
        self.assertGreater(self.check("refuses", status=0)["dropped"], 0)
        self.expect_refusal("refuses", status=0)

    def test_the_words_of_a_refusal_do_not_choose_the_advice(self):
        (note,) = self.check("refuses_all", status=3)["notes"]
        self.assertIn("[[check]]", note)
        self.assertNotIn("Tensor<int64>", note)

    def test_a_broken_contract_fails_whatever_its_words(self):
        for report in (self.check("breaks_contract", status=1), self.expect_refusal("breaks_contract", status=1)):
            self.assertEqual([(each["kind"], each["subject"]) for each in report["findings"]], [("error", "forward")])

    def test_running_out_of_memory_or_an_interrupt_is_undecided_and_no_refusal(self):
        for name, words in ABORTING.items():
            with self.subTest(name):
                searched = self.check(name, status=3)
                self.assertGreater(searched["cases"], 0)
                for report in (searched, self.expect_refusal(name, status=3)):
                    self.assertEqual((report["dropped"], report["findings"]), (0, []))
                    self.assertIn(words, report["notes"][0])

    def test_an_operator_that_opts_out_of_contract_checks_is_checked_all_the_same(self):
        (finding,) = self.check("opts_out", status=1)["findings"]
        self.assertEqual(finding["kind"], "error")
        self.assertIn("floating-point mode", finding["message"])

    def test_a_shape_rule_that_disagrees_with_the_forward_fails(self):
        (finding,) = self.check("wrong_shapes", status=1)["findings"]
        self.assertEqual(finding["kind"], "error")
        self.assertRegex(finding["message"], r"shape rule gives float\d+ \[.*40\], but")


if __name__ == "__main__":
    unittest.main()
