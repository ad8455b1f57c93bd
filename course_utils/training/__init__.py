"""Faster ``fit`` and ``predict`` for any Keras model. Lesson 19 shows how they work."""

from course_utils.training.fitting import fit
from course_utils.training.prediction import predict

__all__ = ["fit", "predict"]
