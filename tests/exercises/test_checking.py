"""`check`."""

import pytest

from course_utils import check
from course_utils.exercises import exercise


def test_check_reports_the_reader_s_own_error(capsys):
    assert not check("01.1", lambda table: table.missing)
    assert "Trying `standardise` raised AttributeError" in capsys.readouterr().out


@pytest.mark.parametrize("decorator", ["", "@tf.function"])
def test_an_error_in_the_answer_names_its_line(decorator, tmp_path):
    cell = tmp_path / "cell.py"
    cell.write_text(
        f"import tensorflow as tf\n{decorator}\ndef standardise(table):\n"
        "    table = tf.reshape(table, [7, 11, 13])\n    return table\n"
    )
    notebook = {"__name__": "__main__"}
    exec(compile(cell.read_text(), str(cell), "exec"), notebook)
    feedback = check("01.1", notebook["standardise"]).feedback
    assert feedback.endswith("(line 4 of its cell: `table = tf.reshape(table, [7, 11, 13])`)")


def test_a_forgotten_return_is_an_attempt():
    def standardise(table):
        table.mean()

    assert "is a `return` missing?" in check("01.1", standardise).feedback


@pytest.mark.parametrize(("number", "words"), [("01.9", "has 01.1, 01.2"), (1.1, 'like "03.1"')])
def test_an_unknown_exercise_is_an_error(number, words):
    with pytest.raises(ValueError, match=words):
        check(number, print)


def test_a_check_can_report_the_level_that_an_answer_reached(capsys):
    exercise("98.4", answer="score")(lambda score: f"{score} reaches silver.")
    assert check("98.4", 0.9)
    assert capsys.readouterr().out == "Exercise 98.4: passed. 0.9 reaches silver.\n"


def test_an_empty_method_is_named_unless_the_answer_is_right_with_it():
    class Half:
        def build(self):
            pass

        def call(self):
            return 1

    exercise("98.1", answer="Half")(lambda cls: cls().build())
    exercise("98.2", answer="Half")(lambda cls: cls().build() + 1)
    assert check("98.1", Half)
    assert check("98.2", Half).feedback == "Still empty: `build`."
