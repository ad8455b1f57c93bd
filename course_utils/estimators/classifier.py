"""``KerasClassifier``."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.callback import with_callbacks
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from course_utils.estimators.base import KerasEstimator
from course_utils.estimators.inputs import Features
from course_utils.estimators.targets import ClassTargets, check_targets
from course_utils.estimators.validation import Samples, check_weights


class KerasClassifier(ClassifierMixin, KerasEstimator):
    """A Keras model as a scikit-learn classifier.

    Parameters
    ----------
    model
        A function that returns a new Keras model, compiled or not. It receives ``meta``, a dict
        that describes the data, if it has a parameter of that name.
    loss
        What training lowers: a name, an object or a class, or a list or dict of them by output.
        By default, the cross-entropy that fits each output.
    optimizer
        What updates the weights: a name, a class or an unused object. By default, Adam.
    metrics
        Scores to record in ``history_``. A flat list applies to every output. Leave this, ``loss``
        and ``optimizer`` out if the builder compiles its model.
    epochs
        How many times ``fit`` goes through the rows.
    batch_size
        The rows in each training step, or "auto" for 200 or all the rows, whichever is fewer.
    shuffle
        Whether each epoch takes the rows in a new order.
    validation_split
        The share of rows held out and scored after each epoch: seeded, stratified, and never
        cutting a group.
    class_weight
        Multiplies each row's loss by a weight for its class, so that a rare class counts for more.
        It is "balanced", which gives every class the same total, or a dict by label. For several
        outputs it may be a list of these, or a dict of them by column name.
    keras_callbacks
        Keras callbacks, copied for each fit. scikit-learn's go to ``set_callbacks``.
    feature_encoder
        A transformer that turns ``X`` into the model's input, or its several inputs.
    target_encoder
        A transformer that turns ``y`` into the model's targets, and its outputs back into labels.
    dataset_transformer
        A transformer that runs last, on one dict of the inputs, targets, weights and fit options.
    warm_start
        Whether another ``fit`` goes on from the last one's model, optimizer and count of epochs.
    random_state
        An integer gives the same model each time, and None a new one.
    verbose
        0 is silent, 1 shows a progress bar, and "auto" shows one once a fit has taken two seconds.
    **routed
        ``model__units=64`` goes to the builder, ``optimizer__learning_rate=1e-3`` to the
        optimizer and ``loss__label_smoothing=0.1`` to the loss.

    Attributes
    ----------
    model_ : keras.Model
        The trained model.
    history_ : dict
        Each logged value, by epoch.
    classes_ : array, or a list of arrays for several outputs
        The labels, in the order of the columns of ``predict_proba``.
    keras_callbacks_ : list
        The copies of ``keras_callbacks`` that the last fit used.
    meta_ : dict
        What the builder was told.

    Examples
    --------
    >>> import keras
    >>> from sklearn.datasets import load_iris
    >>> from course_utils.estimators import KerasClassifier
    >>> def build(meta, units=16):
    ...     hidden, last = keras.layers.Dense(units, "relu"), keras.layers.Dense(meta["n_classes_"])
    ...     return keras.Sequential([keras.Input(meta["input_shape_"]), hidden, last])
    >>> X, y = load_iris(return_X_y=True)
    >>> network = KerasClassifier(build, optimizer__learning_rate=0.03, epochs=40, random_state=0)
    >>> network.fit(X, y).score(X, y) > 0.9
    True
    """

    _default_encoder_class = ClassTargets
    __init__ = KerasEstimator.__init__  # or early releases of Python 3.11 show __new__'s signature

    @with_callbacks
    def partial_fit(
        self,
        X: Features,
        y: ArrayLike,
        classes: Iterable | None = None,
        sample_weight: ArrayLike | None = None,
        **misplaced: object,
    ) -> Self:
        """Train for one epoch on these rows, going on from any earlier fit.

        Parameters
        ----------
        X
            These rows' features, in any form that ``fit`` takes.
        y
            Their labels.
        classes
            Every label that any call will bring; for several outputs, a list of such arrays.
            Without it, the first call's labels are taken to be all that there are.
        sample_weight
            A number by which to multiply each row's loss.
        **misplaced
            Anything else is an error that says where it belongs.
        """
        self._check_parameter_names(misplaced)
        if classes is not None:
            classes = list(classes)
            if encoder := getattr(self, "_default_encoder", None):
                encoder.check_classes(classes)
        train = Samples(X, y, sample_weight)
        return self._fit_samples(train, epochs=1, warm_start=True, classes=classes)

    def predict_proba(self, X: Features) -> np.ndarray | list[np.ndarray]:
        """Return probabilities with one column a class; for several outputs, a list of them."""
        outputs = self._model_outputs(X)
        return self.target_encoder_.inverse_transform(outputs, return_proba=True)

    def score(self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy, averaged over the outputs if there are several.

        For multilabel targets it is scikit-learn's: the share of rows with every label right.
        """
        predicted = self.predict(X)
        truth = self._target_columns(check_targets(y, len(predicted)))
        if len(truth) == 1:
            return float(accuracy_score(truth[0], np.ravel(predicted), sample_weight=sample_weight))
        pairs = zip(truth, self._target_columns(predicted), strict=True)
        is_right = np.column_stack([expected == found for expected, found in pairs])
        is_multilabel = getattr(self._default_encoder, "multilabel_", False)
        by_row = is_right.all(axis=1) if is_multilabel else is_right.mean(axis=1)
        return float(np.average(by_row, weights=check_weights(sample_weight, len(predicted))))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
