"""``KerasRegressor``."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from course_utils.estimators.base import KerasEstimator
from course_utils.estimators.value_targets import ValueTargets


class KerasRegressor(RegressorMixin, KerasEstimator):
    """A Keras model as a scikit-learn regressor.

    It has the parameters of :class:`KerasClassifier`, and no use for ``class_weight``. With no
    loss, it minimises the mean squared error. Predictions have the shape that ``y`` had.

    Examples
    --------
    >>> import keras
    >>> def build(meta):
    ...     last = keras.layers.Dense(meta["n_outputs_"])
    ...     return keras.Sequential([keras.Input(meta["input_shape_"]), last])
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> line = KerasRegressor(build, optimizer__learning_rate=0.05, random_state=0)
    >>> line.fit(X, X @ [1, -2, 0.5]).score(X, X @ [1, -2, 0.5]) > 0.99
    True
    """

    _default_targets = ValueTargets
    _loss_for_custom_targets = "mse"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the outputs. A frame's columns are matched by name."""
        return float(super().score(X, np.column_stack(self._labels.columns(y)), sample_weight))
