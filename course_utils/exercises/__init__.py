"""Checks for the lessons' exercises."""

from course_utils.exercises.checking import Verdict, check, evaluate

__all__ = ["Verdict", "check", "evaluate"]
