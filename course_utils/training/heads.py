"""A model's outputs, each with its loss."""

import math
import re
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

Loss: TypeAlias = str | keras.Loss | Callable[..., tf.Tensor] | None

_warnings_lock = threading.RLock()  # the filters for warnings belong to all threads


@dataclass
class Head:
    """One output of a model."""

    name: str
    shape: tuple[int | None, ...]
    loss: Loss
    #: Whether the user chose the name.
    is_named: bool

    @property
    def units(self) -> int:
        return (self.shape[-1] or 0) if len(self.shape) > 1 else 1

    @property
    def loss_name(self) -> str:
        return getattr(self.loss, "name", None) or getattr(self.loss, "__name__", str(self.loss))


def describe_heads(model: keras.Model, outputs: Any, loss: Any) -> list[Head]:
    """Describe each of a model's ``outputs``, which are real or traced tensors."""
    tensors = list_outputs(outputs)
    if isinstance(outputs, dict):
        names = list(outputs)
        is_named = [True] * len(names)
    elif getattr(model, "output_names", None):
        names = model.output_names
        # Keras names a layer after its class: GlobalMaxPooling1D gives global_max_pooling1d_2.
        classes = {step.name: type(step).__name__.lower() for step in model.operations}
        is_named = [re.sub(r"_\d+$|_", "", name) != classes.get(name) for name in names]
    else:
        names = [f"output_{position}" for position in range(len(tensors))]
        is_named = [False] * len(names)
    shapes = [tuple(tensor.shape) if getattr(tensor, "shape", None) else () for tensor in tensors]
    columns = zip(names, shapes, per_head(loss, names), is_named, strict=False)
    return [Head(*fields) for fields in columns]


def list_outputs(outputs: Any) -> list[tf.Tensor]:
    if isinstance(outputs, dict):
        return list(outputs.values())
    return list(outputs) if isinstance(outputs, list | tuple) else [outputs]


def per_head(value: Any, names: list[str]) -> list[Any]:
    """Spread a dict, a list or one shared value over the heads."""
    if isinstance(value, dict):
        return [value.get(name) for name in names]
    if isinstance(value, list | tuple):
        return list(value) if len(value) == len(names) else [None] * len(names)
    return [value] * len(names)


def is_builtin(loss_or_metric: object) -> bool:
    """Tell whether a loss or a metric runs Keras's code alone."""
    if isinstance(loss_or_metric, str):
        return True
    wrapped = getattr(loss_or_metric, "fn", None) or getattr(loss_or_metric, "_fn", loss_or_metric)
    modules = [getattr(code, "__module__", "") for code in (loss_or_metric, wrapped)]
    return all(module.startswith("keras.") for module in modules)


def loss_value(loss: Loss, labels: ArrayLike, outputs: ArrayLike) -> float:
    """Return the mean loss, or NaN if it cannot score these. No variable changes."""
    try:
        with (
            _warnings_lock,
            warnings.catch_warnings(action="ignore"),
            keras.StatelessScope(),
            tf.device("CPU"),
        ):
            labels = tf.cast(labels, keras.config.floatx())
            outputs = tf.cast(outputs, keras.config.floatx())
            return float(np.mean(keras.losses.get(loss)(labels, outputs)))
    except Exception:  # a loss may object to a shape or a label in any way
        return math.nan
