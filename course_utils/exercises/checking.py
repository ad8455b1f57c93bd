"""Running an exercise's check on an answer."""

import ast
import inspect
import linecache
import re
import textwrap
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from course_utils.exercises.feedback import WrongAnswer
from course_utils.exercises.registry import Exercise, find


@dataclass(frozen=True)
class Verdict:
    """The result of a check. It is true only if the answer passed."""

    number: str
    status: Literal["passed", "wrong", "not attempted"]
    feedback: str = ""

    def __bool__(self) -> bool:
        return self.status == "passed"

    def __str__(self) -> str:
        status = "not right yet" if self.status == "wrong" else self.status
        feedback = self.feedback[:1].upper() + self.feedback[1:]
        return f"Exercise {self.number}: {status}. {feedback}".strip()

    def _ipython_display_(self) -> None:
        """Show nothing: ``check`` has already printed the verdict."""


def check(number: str, answer: object) -> Verdict:
    """Test an answer to an exercise, and print whether it passed or what is wrong.

    A wrong answer raises nothing, so *Run All* goes on to the end of the lesson.

    Examples
    --------
    >>> from course_utils import check
    >>> def standardise(table): ...
    >>> verdict = check("01.1", standardise)
    Exercise 01.1: not attempted.
    >>> bool(verdict)
    False
    """
    verdict = evaluate(number, answer)
    print(verdict)
    return verdict


def evaluate(number: str, answer: object) -> Verdict:
    """Test an answer as :func:`check` does, without printing."""
    exercise = find(number)
    if answer is ... or _is_empty(answer):
        return Verdict(number, "not attempted")
    methods = vars(answer) if inspect.isclass(answer) else {}
    if not (empty := [name for name, method in methods.items() if _is_empty(method)]):
        return _examine(exercise, answer)
    # A right answer may leave a method empty on purpose.
    written = {name for name in methods if inspect.isfunction(methods[name])} - {*empty, "__init__"}
    if written and (verdict := _examine(exercise, answer)):
        return verdict
    return Verdict(number, "not attempted", f"Still empty: `{'`, `'.join(empty)}`.")


def _examine(exercise: Exercise, answer: object) -> Verdict:
    number = exercise.number
    try:
        with _full_precision():
            remark = exercise.examine(answer)
    except WrongAnswer as mistake:
        return Verdict(number, "wrong", str(mistake))
    except Exception as error:
        feedback = f"Trying `{exercise.answer_name}` raised {gist(error)}{_reader_s_line(error)}"
        return Verdict(number, "wrong", feedback)
    return Verdict(number, "passed", remark if isinstance(remark, str) else "")


def _reader_s_line(error: BaseException) -> str:
    """Name the last line of the notebook that the error passed through, if there is one."""
    lines = [
        (number, linecache.getline(frame.f_code.co_filename, number))
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == "__main__"
    ]
    # AutoGraph runs a translation, and gives the reader's own lines in the message, with a star.
    lines = re.findall(r", line (\d+), in \S+ +\*\n(.+)", str(error)) or lines
    if not lines or not (code := lines[-1][1].strip()):
        return ""
    return f" (line {lines[-1][0]} of its cell: `{code}`)"


@contextmanager
def _full_precision() -> Iterator[None]:
    # A GPU multiplies with ten bits by default, and would fail a right answer.
    import tensorflow as tf

    was_on = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_on)


def gist(error: BaseException) -> str:
    """Return an error's type and cause on one line, without the frames that libraries add."""
    message = re.sub(r"\x1b\[[\d;]*m|\{\{function_node .*?\}\} ?", "", str(error))
    message = message.split("Arguments received by")[0].strip()
    if message.startswith("in user code:"):
        message = re.split(r"\n +\w*(?:Error|Exception): ", message)[-1]
    kind = next(cls.__name__ for cls in type(error).__mro__ if not cls.__name__.startswith("_"))
    return f"{kind}: {textwrap.shorten(message, 400, placeholder=' …')}"


def _is_empty(function: object) -> bool:
    """Tell whether this is a function with no body but ``...``, comments or a docstring."""
    function = inspect.unwrap(function) if callable(function) else function
    if not inspect.isfunction(function) or function.__name__ == "<lambda>":
        return False
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError):  # without its source, it is tried as any answer is
        return False
    return isinstance(definition, ast.FunctionDef) and all(map(_does_nothing, definition.body))


def _does_nothing(statement: ast.stmt) -> bool:
    is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_constant or isinstance(statement, ast.Pass)
