"""Which exercises exist, and what each calls its answer."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from course_utils.exercises import lessons

Examiner = Callable[[Any], None]


@dataclass(frozen=True)
class Exercise:
    """An exercise: its number, the name its answer has in the notebook, and its check."""

    number: str
    answer_name: str
    examine: Examiner


_declared: dict[str, Exercise] = {}


def exercise(number: str, *, answer: str) -> Callable[[Examiner], Examiner]:
    """Declare the decorated function to be the check of exercise ``number``, such as "03.1"."""

    def declare(examine: Examiner) -> Examiner:
        _declared[number] = Exercise(number, answer, examine)
        return examine

    return declare


def exercises_of(lesson: str) -> list[Exercise]:
    """Return the exercises of a lesson, such as "03", in order. This imports TensorFlow."""
    if f"lesson_{lesson}" not in [found.name for found in pkgutil.iter_modules(lessons.__path__)]:
        return []
    importlib.import_module(f"{lessons.__name__}.lesson_{lesson}")
    return [found for number, found in _declared.items() if number.startswith(f"{lesson}.")]


def find(number: str) -> Exercise:
    """Return the exercise with this number, or say which numbers exist."""
    siblings = [found.number for found in exercises_of(str(number).partition(".")[0])]
    if number not in siblings:
        known = f"That lesson has {', '.join(siblings)}" if siblings else 'Write it like "03.1"'
        raise ValueError(f"There is no exercise {number!r}. {known}.")
    return _declared[number]
