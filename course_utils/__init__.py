"""Helpers for *From Tensors to Estimators*. Importing this package does not import TensorFlow."""

from course_utils.exercises import check
from course_utils.notebook import raises, setup

__all__ = ["check", "raises", "setup"]
