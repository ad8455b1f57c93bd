"""Keras models as scikit-learn estimators. Lessons 15 to 18 teach them."""

from course_utils.estimators.classifier import KerasClassifier
from course_utils.estimators.regressor import KerasRegressor
from course_utils.estimators.transformers import GroupRows, SplitColumns

__all__ = ["GroupRows", "KerasClassifier", "KerasRegressor", "SplitColumns"]
