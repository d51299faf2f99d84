"""Shared by the tests of backplane.gradcheck."""

import contextlib
import io


def kinds(report):
    return [(finding.kind, finding.subject, finding.order) for finding in report.findings]


def says(report, text):
    return any(text in note for note in report.notes)


def printed_by(finding, **names):
    """The lines that a finding's reproduction prints. `names` are the functions that it cannot import."""
    assert "backplane" not in finding.reproduction
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(finding.reproduction, names)
    return output.getvalue().splitlines()


def two_numbers(finding, **names):
    first, second = map(float, printed_by(finding, **names))
    return first, second
