"""The programs of docs/python.md run, and its first report is what they print."""

import re


def test_the_page_on_checking_runs_as_it_is_written(source_dir, capsys):
    page = (source_dir / "docs/python.md").read_text(encoding="utf-8")
    first, *others = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    names = {"__name__": "__main__"}
    exec(first, names)

    def without_error_estimates(text):
        """They depend on how this CPU's kernels round."""
        return re.sub(r"± \S+", "±", text)

    shown = re.search(r"^```text\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1]
    assert without_error_estimates(capsys.readouterr().out) == without_error_estimates(shown)
    exec(first.replace("s + x * s", "s + ctx.beta * x * s"), names)
    assert capsys.readouterr().out.startswith("pass")
    for program in others:
        exec(program, names)
    names["test_gelu"]()
