"""The verdict on every operator of both zoos, and the cause that is named for each fault."""

import csv
import subprocess
import sys
import unittest

from command import BUILD, ROOT, GradcheckTest

ZOO = ROOT / "tests/zoo"
DOCS = " ".join((ROOT / "docs/gradcheck-method.md").read_text().split())
sys.path.insert(0, str(ZOO))

import score  # noqa: E402
import table  # noqa: E402

# The patterns and guard findings that are true of each kind of fault in answers.tsv.
AGREEING = {
    "formula": {"swapped", "sign", "factor", "diagonal", "transposed", "misplaced", "overwritten", "spurious"}
    | {"terms_missing"},
    "memory": {"unwritten", "overrun", "mutation", "crash", "hang"},
    "overflow": {"overflow"},
    "region": {"region", "region_sign"},
    "shape": {"broadcast", "size", "transposed"},
    "small-scale": {"sign", "factor", "missing"},
    "special-point": {"special_point", "ties"},
    "state": {"hidden_state"},
    "subtle": {"factor", "factor_by_shape", "approximate"},
    "ties": {"ties"},
    "upstream": {"upstream_ignored", "upstream_sign", "clipped", "first_upstream"},
}
# Patterns that are true of one operator of the second zoo, though not of its whole kind.
ALSO_TRUE = {
    "clock_rate_2": "region_sign", "fir_1": "spurious", "langevin_2": "approximate", "midpoint_1": "approximate",
}


class Zoos(GradcheckTest):
    def install(self, source):
        """Compiles a zoo, writes its manifest, and returns the library's path."""
        library = self.folder / f"{source.parent.name}_{source.stem}.so"
        flags = ["-std=c11", "-O2", "-shared", "-fPIC", f"-I{ZOO}"]
        subprocess.run(["cc", *flags, source, "-o", library, "-lm"], check=True)
        self.write("ops.toml", score.manifest(BUILD / "tests/libzoo_adapter.so", table.load(library)))
        return str(library)

    def check_zoo(self, zoo):
        """How many of its faults have their cause named, and how many faults it has."""
        options = {"status": 1, "ZOO_LIBRARY": self.install(zoo / "zoo.c")}
        reports = self.gradcheck("--timeout", 3, "--save-failures", "saved.jsonl", **options).operators
        replayed = self.gradcheck("--timeout", 3, "--reference", "saved.jsonl", **options).operators

        with open(zoo / "answers.tsv", newline="", encoding="utf-8") as file:
            answers = list(csv.DictReader(file, delimiter="\t"))
        causes = []
        for answer in answers:
            name = f"zoo_{answer['name']}"
            with self.subTest(name):
                self.assertEqual(reports[name]["verdict"], "fail" if answer["verdict"] == "wrong" else "pass")
                if answer["verdict"] == "wrong":
                    self.assertEqual(replayed[name]["verdict"], "fail")
                    finding = reports[name]["findings"][0]
                    cause = finding["kind"] if answer["kind"] in ("memory", "state") else finding["pattern"]
                    self.assertIn(cause, AGREEING[answer["kind"]] | {None, ALSO_TRUE.get(answer["name"])})
                    causes.append(cause)
        return sum(cause is not None for cause in causes), len(causes)

    def test_every_fault_is_caught_nothing_right_fails_and_as_many_causes_are_named_as_the_docs_say(self):
        named, faults = self.check_zoo(ZOO)
        self.assertIn(f"It names a pattern or a guard's finding for {named} of the {faults}.", DOCS)

    def test_the_same_holds_for_the_second_zoo(self):
        named, faults = self.check_zoo(ZOO / "second")
        self.assertIn(f"catches {faults} of {faults}, names the cause of {named},", DOCS)

    def test_hard_operators_get_their_verdict_on_the_seeds_that_draw_their_hardest_cases(self):
        first = [("var_3", 4711, 0), ("var_3", 9006, 0), ("add_1", 9012, 1), ("inverse_1", 20002, 0)]
        second = [("colebrook_1", 9005, 0), ("yield_1", 9006, 0), ("small_root_1", 9013, 0)]
        for zoo, cases in ((ZOO, first), (ZOO / "second", second)):
            library = self.install(zoo / "zoo.c")
            for name, seed, status in cases:
                with self.subTest(name, seed=seed):
                    self.gradcheck("--op", f"zoo_{name}", "--seed", seed, status=status, ZOO_LIBRARY=library)

    def test_a_saved_failure_passes_once_the_operator_is_mended(self):
        chosen = ["--op", "zoo_softmax_1"]
        self.gradcheck(*chosen, "--save-failures", "saved.jsonl", status=1, ZOO_LIBRARY=self.install(ZOO / "zoo.c"))
        mended = (ZOO / "zoo.c").read_text().replace(", softmax_1_backward}", ", softmax_2_backward}")
        library = self.install(self.write("mended.c", mended))
        self.gradcheck(*chosen, "--reference", "saved.jsonl", status=0, ZOO_LIBRARY=library)


if __name__ == "__main__":
    unittest.main()
