"""Bad manifests and libraries, and those beyond the limits, as gradcheck and `backplane list` refuse them."""

import os
import resource
import subprocess
import unittest

from command import BUILD, GRADCHECK, GradcheckTest

BACKPLANE = BUILD / "bin/backplane"
PLUGIN = BUILD / "tests/libplugin_beta.so"
UNRULY = BUILD / "tests/libunruly.so"
HINTED = """# Déjà vu
[[plugin]]
library = "swish"

[[check]]
operators = ["swish"]
args.x = { shape = "m n", range = [-2.5, 4] }
args.beta = [0.5]
"""


def cap_address_space():
    # A sanitizer reserves terabytes.
    if "-fsanitize=" not in (BUILD / "CMakeCache.txt").read_text():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))


class BadInput(GradcheckTest):
    def files(self):
        paths = [os.path.join(folder, name) for folder, _, names in os.walk(self.folder) for name in names]
        return {path: (os.lstat(path).st_mtime_ns, os.lstat(path).st_size) for path in paths}

    def assert_both_refuse(self, target, *parts, **variables):
        self.write("report.json", "an earlier report")
        before = self.files()
        for command in ([GRADCHECK, "--json", "report.json"], [BACKPLANE, "list"]):
            with self.subTest(command=command[0].name, expected=parts):
                run = subprocess.run(
                    [*command, *([target] if target else [])],
                    cwd=self.folder,
                    env={**os.environ, **variables},
                    preexec_fn=cap_address_space,
                    capture_output=True,
                    text=True,
                    timeout=60,
                    check=False,
                )
                self.assertEqual((run.returncode, run.stdout), (2, ""), run.stderr)
                for part in parts:
                    self.assertIn(part, run.stderr)
        self.assertEqual(self.files(), before)

    def assert_manifest_refused(self, text, *parts):
        self.write("ops.toml", text)
        self.assert_both_refuse("ops.toml", *parts)


class Manifests(BadInput):
    def test_a_mistake_is_refused_with_its_line_and_column(self):
        self.write("other.toml", "include = ['ops.toml']")
        for text, *parts in [
            ("format = 1\n[.a]", "ops.toml:2:2: "),
            ("[[plugin]]\nlibary = 'x'", "ops.toml:2:1: ", 'did you mean "library"'),
            ("colour = 1", "ops.toml:1:1: ", "may be one of [format, include, hints, plugin, check]"),
            ("[[plugin]]\nlibrary = 3", "ops.toml:2:11: library must be a string"),
            ("[[plugin]]\nlibrary = 'x'\noptional = 'yes'", "ops.toml:3:12: optional must be true or false"),
            ("[plugin]\nlibrary = 'x'", "ops.toml:1:1: ", "[[plugin]]"),
            ("[[plugin]]", "ops.toml:1:1: ", "needs a library"),
            ("format = 2\nnew_key = 1", "ops.toml:1:10: ", "format 2"),
            ("[[check]]\noperators = ['x']\nmax_size = 0", "ops.toml:3:12: max_size must be at least 1"),
            ("include = 'other.toml'", "ops.toml:1:11: include must be a list of paths"),
            ("include = ['']", "ops.toml:1:12: the path is empty"),
            ('include = ["other.toml\\u0000x"]', "ops.toml:1:12: the path contains a null character"),
            ("include = ['**/ops.toml']", "ops.toml:1:12: ", "any depth"),
            ("include = ['ops.toml']", "ops.toml:1:12: ", "cycle"),
            ("include = ['other.toml']", "other.toml:1:12: ", "cycle"),
        ]:
            self.assert_manifest_refused(text, *parts)

    def test_what_is_no_file_is_named_wherever_a_file_is_expected(self):
        for suffix in (".toml", ".so"):
            os.mkfifo(self.folder / f"pipe{suffix}")
            (self.folder / f"device{suffix}").symlink_to("/dev/zero")
            (self.folder / f"dangling{suffix}").symlink_to("gone")
            (self.folder / f"loop{suffix}").symlink_to(f"loop{suffix}")
            (self.folder / f"folder{suffix}").mkdir()
        for name, cause in [
            ("absent", "does not exist"),
            ("pipe", "is a pipe"),
            ("device", "is a device"),
            ("dangling", "is a link to gone, which does not exist"),
            ("loop", "symbolic links"),
            ("folder", "folder"),
        ]:
            self.assert_both_refuse(f"{name}.toml", f"{name}.toml: ", cause)
            self.assert_both_refuse(f"{name}.so", f"{name}.so", cause)
            self.assert_manifest_refused(f"include = ['{name}.toml']", "ops.toml:1:12: cannot include", cause)
            self.assert_manifest_refused(f"[[plugin]]\nlibrary = '{name}.so'", "ops.toml:2:11: ", cause)

    def test_a_broken_link_is_not_passed_over_for_a_later_choice(self):
        (self.folder / "libswish.so").symlink_to("gone")
        self.assert_manifest_refused(HINTED, "ops.toml:3:11: ", "libswish.so is a link to gone")
        (self.folder / "ops.toml").unlink()
        (self.folder / "ops.toml").symlink_to("gone")
        self.assert_both_refuse(None, "ops.toml: is a link to gone")

    def test_files_as_editors_save_them_give_the_same_report(self):
        def report(text):
            return self.gradcheck(self.write("mes opérateurs.toml", text), "--effort", "quick", status=0).operators

        clean = report(HINTED)
        self.assertNotEqual(clean, report(HINTED.replace("0.5", "3")))
        for text in ("\ufeff" + HINTED, HINTED.strip(), *(HINTED.replace("\n", e) for e in ("\r\n", "\r", "\n \t\n"))):
            self.assertEqual(report(text), clean)

    def test_another_encoding_is_refused_by_name(self):
        for encoding in ("UTF-16", "UTF-16-LE", "UTF-16-BE", "UTF-32", "UTF-32-LE", "UTF-32-BE"):
            self.assert_manifest_refused(HINTED.encode(encoding), f"ops.toml:1:1: the file is {encoding[:6]}")
        self.assert_manifest_refused(HINTED.encode("latin-1"), "ops.toml:1:", "invalid utf-8")
        self.assert_manifest_refused("# é\n# é\0", "ops.toml:2:4: the file has a null byte")

    def test_a_report_does_not_overwrite_an_input(self):
        self.write("ops.toml", HINTED)
        self.write("cases.jsonl", '{"op": "swish", "args": {}, "error": true}')
        before = self.files()
        for args in (["--html", "ops.toml"], [".", "--junit", "./ops.toml"]):
            self.assert_refused(args, "ops.toml: it is an input of this run")
        self.assert_refused(["--reference", "cases.jsonl", "--save-failures", "cases.jsonl"], "it is an input")
        self.assertEqual(self.files(), before)


class Limits(BadInput):
    def test_deep_keys_and_values(self):
        self.assert_manifest_refused("a" + ".a" * 50000 + " = 1", "ops.toml:1:32: a key has more than 16 parts")
        self.assert_manifest_refused("[" + '"a".' * 50000 + "a]", "ops.toml:1:", "more than 16 parts")
        self.assert_manifest_refused("a = " + "[\n" * 100000, "ops.toml:17:1: ", "nest more than 16 deep")
        self.assert_manifest_refused("a = " + "{a=" * 100000, "ops.toml:1:53: ", "nest more than 16 deep")
        self.assert_manifest_refused("[[check]]\na.b=1\na.c=1\n" * 300000, "ops.toml:100001:", "more than 100000 table")
        self.assert_manifest_refused("include = ['" + "a/" * 3000 + "']", "ops.toml:1:12: ", "longer than 4096 bytes")

    def test_dots_and_brackets_in_strings_comments_and_numbers_do_not_count(self):
        noise = ".[{" * 40
        many = ", ".join(["0.5"] * 110000)
        self.write("ops.toml", f"{HINTED.replace('0.5', many)}# {noise}\nskip = '''{noise}\n{noise}'''")
        self.assertEqual(self.gradcheck(status=0).operators["swish"]["verdict"], "skipped")

    def test_size(self):
        with open(self.folder / "ops.toml", "wb") as file:
            file.truncate(16 << 30)
        self.assert_both_refuse("ops.toml", "ops.toml: is larger than the limit of 8 MiB")
        for number in range(3):
            self.write(f"part{number}.toml", "#" * (3 << 20))
        self.assert_manifest_refused("include = ['part*']", "ops.toml:1:12: with part2.toml ", "limit of 8 MiB")

    def test_includes_nest_32_deep_and_each_file_is_read_once(self):
        for depth in range(1, 33):
            self.write(f"{depth}.toml", f"include = {[f'{depth + 1}.toml'] * 10}")
        self.write("33.toml", HINTED)
        self.assertEqual(list(self.gradcheck("2.toml", "--effort", "quick", status=0).operators), ["swish"])
        self.assert_both_refuse("1.toml", "32.toml:1:12: includes nest more than 32 deep")

    def test_includes_look_at_a_bounded_number_of_paths(self):
        self.write("empty.toml", "")
        self.assert_manifest_refused(f"include = {['empty.toml'] * 60000}", "ops.toml:1:", "more than 50000 paths")
        for number in range(10):
            (self.folder / f"again{number}").symlink_to(".")
        self.assert_manifest_refused(f"include = ['{'*/' * 20}x.toml']", "ops.toml:1:12: ", "more than 50000 paths")


class Libraries(BadInput):
    def test_a_file_that_cannot_be_a_plugin_here(self):
        whole = PLUGIN.read_bytes()
        for contents, cause in [
            (b"", "is truncated"),
            (whole[:5000], "is truncated"),
            (b"INPUT(libother.so)", "is not a shared library"),
            (whole[:16] + b"\1" + whole[17:], "is not a shared library, but an object file"),
            (whole[:18] + b"\xf3" + whole[19:], "is built for another architecture: RISC-V, where this is "),
            (whole[:4] + b"\1" + whole[5:], "is built for another architecture: 32-bit"),
            (b"\xcf\xfa\xed\xfe" + bytes(100), "is built for macOS"),
            (b"MZ\x90\0" + bytes(100), "is built for Windows"),
            ((BUILD / "tests/libplugin_dependency.so").read_bytes(), "is not a backplane plugin"),
            ((BUILD / "tests/libplugin_undefined.so").read_bytes(), "cannot be loaded: undefined symbol"),
            ((BUILD / "tests/libplugin_dependent.so").read_bytes(), "needs a library that cannot be loaded"),
        ]:
            self.write("libbad.so", contents)
            text = "[[plugin]]\nlibrary = 'bad'\noptional = true"
            self.assert_manifest_refused(text, "ops.toml:2:11: ", f"libbad.so: {cause}")

    def test_an_exception_while_loading(self):
        self.assert_both_refuse(UNRULY, "libunruly.so: no licence", MISDEED="init throws")
        self.assert_both_refuse(UNRULY, "a static initialiser failed: no settings file", MISDEED="initialiser throws")

    def test_a_broken_contract_is_a_failure_and_no_refusal_of_the_inputs(self):
        run = self.gradcheck(UNRULY, "--effort", "quick", status=1)
        passed = {name for name, op in run.operators.items() if op["verdict"] != "fail"}
        self.assertEqual(passed, {"forward_silent", "forward_throws"})
        self.assertIn("forward_null: breaks its contract: it returns no tensor for output 0.", run.stdout)
        x = '{"dtype": "float64", "shape": [6], "data": [1, 2, 3, 4, 5, 6]}'
        cases = self.write("cases.jsonl", f'{{"op": "forward_null", "args": {{"x": {x}}}, "error": true}}')
        self.gradcheck(UNRULY, "--reference", cases, status=1)


if __name__ == "__main__":
    unittest.main()
