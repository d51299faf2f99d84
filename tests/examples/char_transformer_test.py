import unittest

from example import ExampleTest


class CharTransformer(ExampleTest):
    def test_it_learns_a_text_that_needs_more_than_one_character_of_context(self):
        line = "a café, a crêpe, a cake; "
        path = self.folder / "menu.txt"
        path.write_text(line * 40, encoding="utf-8")
        options = ["--steps", 80, "--temperature", 0, "--prompt", line[:6], "--length", 2 * len(line) - 6]
        self.assertEqual(self.run_example("char_transformer", path, *options).stdout, 2 * line + "\n")

    def test_files_that_cannot_be_learnt_are_named(self):
        (self.folder / "empty").touch()
        for name, reason in [("missing", "cannot be read"), (".", "cannot be read"), ("empty", "two characters")]:
            self.assertIn(reason, self.run_example("char_transformer", self.folder / name, status=1).stderr)


if __name__ == "__main__":
    unittest.main()
