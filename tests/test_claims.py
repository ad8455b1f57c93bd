"""What a reader sees when an assert fails."""

import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell

from course_utils import setup


@pytest.fixture
def advice_after(capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    shell = InteractiveShell.instance()
    setup()
    setup()

    def run(source):
        shell.run_cell(source, store_history=True)
        return capsys.readouterr().err

    yield run
    InteractiveShell.clear_instance()


def test_the_claim_its_numbers_and_advice_are_shown_once(advice_after):
    text = advice_after("score = 0.5\nassert (\n    score > 0.78\n), 'it should beat guessing'")
    assert text.splitlines()[:4] == [
        "This claim did not hold: it should beat guessing",
        "Checked: score > 0.78",
        "Found: score = 0.5",
        "What to try:",
    ]
    assert text.count("restart the kernel") == 1


def test_claims_in_functions_and_numpy_s_assertions_count(advice_after):
    advice_after("def need(rows):\n    assert rows > 9")
    assert "Checked: rows > 9\nFound: rows = 3" in advice_after("need(3)")
    text = advice_after(
        "%config Completer.greedy = True\nimport numpy\nnumpy.testing.assert_(False)"
    )
    assert "Checked: numpy.testing.assert_(False)" in text


@pytest.mark.parametrize("source", ["1 / 0", "assert True", "exec('assert False', {})", "def f(:"])
def test_other_outcomes_get_no_advice(advice_after, source):
    assert advice_after(source) == ""
