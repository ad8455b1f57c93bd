"""``KerasRegressor``."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.callback import with_callbacks
from sklearn.metrics import r2_score

from course_utils.estimators.base import KerasEstimator
from course_utils.estimators.inputs import Features
from course_utils.estimators.targets import ValueTargets
from course_utils.estimators.validation import Samples


class KerasRegressor(RegressorMixin, KerasEstimator):
    """A Keras model as a scikit-learn regressor.

    It has the parameters of :class:`KerasClassifier`, and no use for ``class_weight``. With no
    loss, it minimises the mean squared error. Predictions have the shape that ``y`` had.

    Examples
    --------
    >>> import keras
    >>> import numpy as np
    >>> from course_utils.estimators import KerasRegressor
    >>> def build(meta):
    ...     last = keras.layers.Dense(meta["n_outputs_"])
    ...     return keras.Sequential([keras.Input(meta["input_shape_"]), last])
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> line = KerasRegressor(build, optimizer__learning_rate=0.05, random_state=0)
    >>> line.fit(X, X @ [1, -2, 0.5]).score(X, X @ [1, -2, 0.5]) > 0.99
    True
    """

    _default_encoder_class = ValueTargets
    __init__ = KerasEstimator.__init__  # or early releases of Python 3.11 show __new__'s signature

    @with_callbacks
    def partial_fit(
        self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None, **misplaced: object
    ) -> Self:
        """Train for one epoch on these rows, going on from any earlier fit."""
        self._check_parameter_names(misplaced)
        return self._fit_samples(Samples(X, y, sample_weight), epochs=1, warm_start=True)

    def score(self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R², averaged over the outputs. A frame's columns are matched by name."""
        predicted = self.predict(X)
        predicted = np.reshape(predicted, (len(predicted), -1))
        truth = np.column_stack(self._target_columns(y))
        return float(r2_score(truth, predicted, sample_weight=sample_weight))
