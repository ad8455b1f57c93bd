"""`course progress`."""

import json
import os

import pytest

from course_utils.cli import main

PASSED, WRONG, UNTRIED = "passed.", "not right yet. Try again.", "not attempted."


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Return a function that saves a lesson in `my-course`, with a verdict for each exercise."""
    for folder in ("book", "notebooks", "my-course/notebooks"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "book" / "conf.py").touch()
    monkeypatch.chdir(tmp_path)

    def write(number, verdicts, time=1e9):
        cells = [
            {
                "cell_type": "code",
                "source": [f'check("{number}.{n}", answer)'],
                "outputs": [{"text": [f"Exercise {number}.{n}: {verdict}\n"]}],
            }
            for n, verdict in enumerate(verdicts, 1)
        ]
        path = tmp_path / "my-course" / "notebooks" / f"{number}_tiny.ipynb"
        path.write_text(json.dumps({"cells": cells}))
        os.utime(path, (time, time))
        return path

    return write


@pytest.fixture
def progress(capsys):
    def run(*options):
        assert main(["progress", *options]) == 0
        return capsys.readouterr().out

    return run


def test_each_exercise_is_passed_wrong_or_untried(save, progress):
    save("01", [PASSED, WRONG, UNTRIED])
    save("02", [UNTRIED])
    save("03", []).write_text("{")
    assert progress().splitlines()[1:] == [
        "  01_tiny  1 of 3 passed; wrong: 01.2; untried: 01.3",
        "  03_tiny  cannot be read",
        "  Untried: 02",
        "1 of 4 exercises passed. Next: 01_tiny",
    ]


def test_the_next_lesson_follows_the_one_last_worked_on(save, progress):
    first, _, third = (save(number, [UNTRIED]) for number in ("01", "02", "03"))
    assert progress("--next") == f"{first}\n"
    save("01", [WRONG])
    save("02", [PASSED], time=2e9)
    assert progress("--next") == f"{third}\n"
    save("03", [PASSED], time=2.1e9)
    assert progress("--next") == f"{first}\n"
    save("01", [PASSED])
    assert progress().endswith("3 of 3 exercises passed.\n")
