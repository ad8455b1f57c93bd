"""Checks before any weight moves. Left to TensorFlow, bad data has an outcome for each loop."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from course_utils.training.arrays import ArrayData, flatten, values_of
from course_utils.training.graphs import Profile, trace_function
from course_utils.training.heads import Head, is_builtin, loss_value, per_head

# Scaling in single precision leaves targets such as 1.0000001.
_ROUNDING = 1e-4


class DataCheck(NamedTuple):
    """What ``check_data`` found, which decides whether XLA is safe."""

    #: The heads whose labels are class numbers, all within range.
    n_checked_heads: int = 0
    has_nan: bool = False


def check_integer(name: str, value: object, *, minimum: int) -> int:
    """Return ``value`` as an ``int``, or say why it will not do."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number, {minimum} or more, and is {value!r}.")
    return int(value)


def check_model(model: object) -> None:
    if not isinstance(model, keras.Model):
        raise TypeError(f"model must be a Keras model, not a {type(model).__name__}.")


def overrides(model: keras.Model, *methods: str) -> bool:
    """Tell whether the model has its own version of any of these methods of ``keras.Model``."""
    return any(
        getattr(getattr(model, name), "__func__", None) is not getattr(keras.Model, name)
        for name in methods
    )


def has_default_step(model: keras.Model) -> bool:
    """Tell whether ``x`` goes to the model, and ``y`` and its output to the loss."""
    return not overrides(model, "train_step", "compute_loss")


def needs_keras_loop(model: keras.Model) -> bool:
    """Tell whether the model asks for something that only Keras's own loops do."""
    return (
        model.run_eagerly
        or tf.config.functions_run_eagerly()
        or tf.distribute.has_strategy()
        or model.distribute_strategy is not tf.distribute.get_strategy()
    )


def check_data(model: keras.Model, heads: list[Head], data: ArrayData, spec: Any) -> DataCheck:
    """Refuse a label that a loss cannot score, and a NaN that the model does not look for."""
    _, y_name, _ = data.parts
    names = [head.name for head in heads]
    n_checked_heads = 0
    for head, labels in zip(heads, per_head(data.parts[y_name], names), strict=True):
        is_numeric = isinstance(labels, np.ndarray) and labels.dtype.kind in "biuf"
        if head.loss is None or not head.units or not is_numeric:
            continue
        if head.units > 1 and (labels.ndim < len(head.shape) or labels.shape[-1] == 1):
            _check_class_numbers(head, np.ravel(labels), y_name)
            n_checked_heads += 1
        else:
            _check_probabilities(head, np.ravel(labels), y_name)
    with_nan = [name for name, part in data.parts.items() if any(map(_has_nan, flatten(part)))]
    if with_nan and not _tests_for_nan(model, spec):
        raise ValueError(
            f"{with_nan[0]} holds NaN, which would spread to every weight. Fill the gaps or drop "
            "those rows, or handle them in the model or its loss with keras.ops.isnan."
        )
    return DataCheck(n_checked_heads, has_nan=bool(with_nan))


def _has_nan(array: Any) -> bool:
    values = values_of(array)
    return values.dtype.kind == "f" and bool(np.isnan(values.min(initial=0)))


def _tests_for_nan(model: keras.Model, spec: Any) -> bool:
    if model.run_eagerly and not is_builtin(model):
        return True  # its code need not be traceable, so nothing can be said against it
    # A loss-scaling optimizer looks for NaN too, and test_step has no optimizer.
    step = model.train_step if overrides(model, "train_step") else model.test_step
    return Profile(trace_function(step, spec)).tests_for_nan


def _check_class_numbers(head: Head, labels: np.ndarray, name: str) -> None:
    """Try the loss on the labels at each edge: it may ignore some, or shift them."""
    output_shape = [1, *(length or 1 for length in head.shape[1:])]

    def loss_for(label: float) -> float:
        return loss_value(head.loss, np.full(output_shape[:-1], label), np.full(output_shape, 0.3))

    labels = labels[np.isfinite(labels)]
    builtin = is_builtin(head.loss)
    if builtin and isinstance(head.loss, keras.Loss):
        labels = labels[labels != head.loss.get_config().get("ignore_class", math.nan)]
    groups = [labels[labels >= head.units], labels[labels < 0]]
    if not builtin:
        groups.append(labels)
    edges = [edge for group in groups if group.size for edge in (group.min(), group.max())]
    for label in dict.fromkeys(edges):
        value = loss_for(label)
        # A zero from the user's own loss is a choice to ignore the label.
        is_unscored = not math.isfinite(value) or (value == 0 and builtin)
        if is_unscored and loss_for(1) > 0:
            raise _label_error(head, label, name, highest=head.units - 1)


def _check_probabilities(head: Head, labels: np.ndarray, name: str) -> None:
    """Refuse targets outside 0 to 1 if the loss is a binary cross-entropy."""

    def loss_for(label: float, score: float) -> float:
        return loss_value(head.loss, [[label]], [[score]])

    edges = [labels.max(), labels.min()]
    outside = [label for label in edges if label > 1 + _ROUNDING or label < -_ROUNDING]
    if not outside or not is_builtin(head.loss):
        return
    # Only that loss is never negative between 0 and 1, and falls without limit outside.
    if loss_for(2, 30) < 0 <= loss_for(1, 30) and loss_for(-1, -30) < 0:
        raise _label_error(head, outside[0], name, highest=1)


def _label_error(head: Head, label: float, name: str, highest: int) -> ValueError:
    return ValueError(
        f"{name} holds the label {label:g}, but the output {head.name!r} has {head.units} unit(s) "
        f"and its loss takes labels from 0 to {highest}. Number the classes from 0, and give the "
        "last layer one unit for each."
    )
