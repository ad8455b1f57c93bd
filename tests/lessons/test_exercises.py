"""Each exercise's solution passes, its stub does not, and its wrong answers are explained."""

import ast
import runpy
from pathlib import Path

import pytest

from course_utils.cli.course import lessons_in
from course_utils.cli.lessons import anatomy, pairs
from course_utils.exercises import evaluate, exercises_of
from course_utils.locations import bundled_root


class Written:
    """An exercise as its lesson's text gives it: stub, check, then hint and solution."""

    def __init__(self, notebook, position):
        stub, check, self.help = notebook.cells[position - 1 : position + 2]
        self.number, self.answer_name = anatomy.checked_exercise(check)
        self.stub = stub.source
        self.notebook = notebook

    def solution(self):
        code = anatomy.solution_code(self.help)
        assert code, f"Put the solution of {self.number} in <details> in the cell after its check."
        return code

    def verdict_on(self, source, folder):
        """Run an answer with nothing but the lesson's imports, and check it."""
        imports = [
            ast.unparse(node)
            for cell in anatomy.code_cells(self.notebook)
            for node in ast.parse(cell.source).body
            if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        # From a file, because AutoGraph reads a function's source.
        path = folder / "answer.py"
        path.write_text("\n".join([*imports, source]), encoding="utf-8")
        namespace = {"__name__": "__main__"}
        exec(compile(path.read_bytes(), str(path), "exec"), namespace)
        assert self.answer_name in namespace, f"This answer must define `{self.answer_name}`."
        return evaluate(self.number, namespace[self.answer_name])


def written_in(lesson):
    notebook = pairs.read(lesson.markdown)
    return [
        Written(notebook, position)
        for position, cell in enumerate(notebook.cells)
        if anatomy.checked_exercise(cell)
    ]


def answers(kind, exercise):
    """Return an exercise's entry in `WRONG` or in `RIGHT`."""
    path = Path(__file__).parent / "wrong_answers" / f"lesson_{exercise.number[:2]}.py"
    kept = runpy.run_path(str(path)) if path.exists() else {}
    return kept.get(kind, {}).get(exercise.number, {})


EXERCISES = [exercise for lesson in lessons_in(bundled_root()) for exercise in written_in(lesson)]
each_exercise = pytest.mark.parametrize("exercise", EXERCISES, ids=lambda e: f"{e.number}")


def test_lesson_and_checks_list_the_same_exercises(lesson):
    written = [(exercise.number, exercise.answer_name) for exercise in written_in(lesson)]
    declared = [(exercise.number, exercise.answer_name) for exercise in exercises_of(lesson.number)]
    fewest = 2 if lesson.number == "00" else 3  # the way in is kept short
    assert len(written) >= fewest, f"Give the lesson {fewest} exercises or more, each with `check`."
    assert written == declared, f"Make the lesson agree with lesson_{lesson.number}.py's checks."


@each_exercise
def test_solution_passes(exercise, tmp_path):
    verdict = exercise.verdict_on(exercise.solution(), tmp_path)
    assert verdict, f"{verdict}\nFix the lesson's solution, or its check."


@each_exercise
def test_stub_is_not_attempted(exercise, tmp_path):
    verdict = exercise.verdict_on(exercise.stub, tmp_path)
    assert verdict.status == "not attempted", f"{verdict}\nMake the stub's body a bare `...`."


@each_exercise
def test_exercise_has_a_hint_and_a_wrong_answer(exercise):
    assert "<summary>Hint</summary>" in exercise.help.source, "Add a hint before the solution."
    assert answers("WRONG", exercise), "Add a plausible mistake to wrong_answers/."


@pytest.mark.parametrize(
    ("exercise", "words", "source"),
    [
        pytest.param(exercise, words, source, id=f"{exercise.number}-{count}")
        for exercise in EXERCISES
        for count, (words, source) in enumerate(answers("WRONG", exercise).items(), 1)
    ],
)
def test_wrong_answer_gets_its_own_message(exercise, words, source, tmp_path):
    verdict = exercise.verdict_on(source, tmp_path)
    assert verdict.status == "wrong", f"{verdict}\nThis answer is wrong: make the check catch it."
    assert words in verdict.feedback, f"{verdict}\nMake the check name this mistake: {words!r}."


@pytest.mark.parametrize(
    ("exercise", "source"),
    [
        pytest.param(exercise, source, id=f"{exercise.number}-{count}")
        for exercise in EXERCISES
        for count, source in enumerate(answers("RIGHT", exercise), 1)
    ],
)
def test_right_answer_in_another_style_passes(exercise, source, tmp_path):
    verdict = exercise.verdict_on(source, tmp_path)
    assert verdict, f"{verdict}\nThis answer does what the task says: make the check accept it."
