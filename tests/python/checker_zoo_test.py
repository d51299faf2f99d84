"""A sample of the zoo, wrapped for each framework. tests/zoo/score_python.py runs all of it."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "zoo"))
import score_python  # noqa: E402
import wrapped  # noqa: E402

ANSWERS = score_python.read_answers(score_python.HERE)
ONE_OF_EACH_KIND = sorted({(row["verdict"], row["kind"]): name for name, row in ANSWERS.items()}.values())


@pytest.fixture(scope="module")
def cases():
    return {case.name: case for case in wrapped.build(score_python.HERE)}


@pytest.mark.parametrize("framework, name", [*(("torch", name) for name in [*ONE_OF_EACH_KIND, "softmax_4"]),
                                             *(("jax", name) for name in ONE_OF_EACH_KIND[::5])])
def test_the_verdict_is_that_of_the_plugin(cases, framework, name):
    report = score_python.check(cases[name], framework)
    assert report.verdict == score_python.expected_verdict(ANSWERS[name]), report
