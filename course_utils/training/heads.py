"""A model's outputs, each with the loss that judges it."""

import re
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from course_utils.training.rows import Rows, arrays_in

_CROSSENTROPIES = {
    "sparse_categorical_crossentropy": "sparse",
    "categorical_crossentropy": "one-hot",
    "categorical_focal_crossentropy": "one-hot",
    "binary_crossentropy": "binary",
    "binary_focal_crossentropy": "binary",
}


@dataclass(frozen=True)
class Head:
    """One output of a model."""

    name: str
    shape: tuple[int | None, ...]
    loss: Any
    #: The name of the last activation, such as "linear" or "softmax", if the model shows it.
    activation: str | None = None
    #: Whether the user chose the name.
    named: bool = False

    @property
    def units(self) -> int | None:
        return self.shape[-1] if len(self.shape) > 1 else 1

    @property
    def loss_name(self) -> str:
        """The name of the loss's function, whether it was given by name, function or object."""
        loss = keras.losses.get(self.loss) if isinstance(self.loss, str) else self.loss
        function = getattr(loss, "fn", loss)
        return getattr(function, "__name__", type(function).__name__)

    @property
    def loss_settings(self) -> dict[str, Any]:
        """A loss object's settings, not all of which it has as attributes."""
        return vars(self.loss) | self.loss.get_config() if isinstance(self.loss, keras.Loss) else {}

    @property
    def crossentropy(self) -> str | None:
        """The labels that a built-in cross-entropy wants: "sparse", "one-hot" or "binary"."""
        return _CROSSENTROPIES.get(self.loss_name)


def heads_of(model: keras.Model, sample: Any) -> list[Head]:
    """Describe a model's outputs. ``sample`` is a batch to call it on if it has no graph."""
    outputs = outputs_of(model, sample)
    if isinstance(outputs, dict):
        names, tensors = list(outputs), list(outputs.values())
    else:
        tensors = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
        names = getattr(model, "output_names", None) or [f"output_{i}" for i in range(len(tensors))]
    heads = []
    losses = for_each_head(getattr(model, "loss", None), names)
    for name, tensor, loss in zip(names, tensors, losses, strict=False):
        layer = _layer_behind(model, tensor)
        generated = re.sub(r"_\d+$|_", "", name) in ("output", type(layer).__name__.lower())
        named = isinstance(outputs, dict) or (layer is not None and not generated)
        heads.append(
            Head(name, tuple(getattr(tensor, "shape", ())), loss, _activation(layer), named)
        )
    return heads


def _layer_behind(model: keras.Model, tensor: Any) -> keras.Layer | None:
    if isinstance(model, keras.Sequential):
        return model.layers[-1]
    if isinstance(model, keras.Function):
        made_it = (step for step in model.operations if getattr(step, "output", None) is tensor)
        return next(made_it, None)
    return None


def _activation(layer: keras.Layer | None) -> str | None:
    if isinstance(layer, keras.Sequential):
        return _activation(layer.layers[-1])
    kind = type(layer)
    if kind.__name__ in ("Softmax", "Sigmoid") and kind.__module__.startswith("keras."):
        return kind.__name__.lower()  # the layer, or a bare keras.ops call
    if kind in (keras.layers.Dense, keras.layers.Activation):
        return getattr(getattr(layer, "activation", None), "__name__", None)
    return None


def outputs_of(model: keras.Model, sample: Any) -> Any:
    """Return tensors that have the structure and the shapes of the model's output."""
    if isinstance(model, keras.Function):
        return model.output
    if isinstance(model, keras.Sequential) and len(getattr(model, "outputs", ())) == 1:
        return model.outputs[0]
    return model(sample, training=False)


def for_each_head(value: Any, names: list[str]) -> list[Any]:
    """Spread a dict, a list or one shared value over the heads."""
    if isinstance(value, dict):
        return [value.get(name) for name in names]
    if isinstance(value, list | tuple):
        return list(value) if len(value) == len(names) else [None] * len(names)
    return [value] * len(names)


def check_labels(model: keras.Model, rows: Rows, called: str) -> int:
    """Refuse labels that a cross-entropy cannot score. Return how many sparse heads passed.

    XLA turns such a label into NaN with no error, and the next step spreads it to every weight.
    """
    losses = [Head("", (), loss) for loss in arrays_in(model.loss)]
    # A model with a step of its own may feed its loss something other than x and y.
    if any(overrides(model, name) for name in ("train_step", "compute_loss")):
        return 0
    if losses and rows.data[1] is None:
        raise ValueError(f"{called} is missing, and the model's loss needs targets.")
    if not any(head.crossentropy for head in losses):
        return 0
    heads = heads_of(model, rows.data[0] if rows.are_sparse() else rows.take(slice(1))[0])
    targets = for_each_head(rows.data[1], [head.name for head in heads])
    passed = 0
    for head, labels in zip(heads, targets, strict=True):
        if not isinstance(labels, np.ndarray) or labels.dtype.kind not in "biuf":
            continue
        if (
            head.crossentropy == "sparse"
            and head.units
            and head.loss_settings.get("axis", -1) == -1
        ):
            ignored = labels == head.loss_settings.get("ignore_class")
            _require_within(labels[~ignored], head.units - 1, head, called)
            passed += 1
        elif head.crossentropy == "binary":
            _require_within(labels, 1, head, called)
    return passed


def overrides(model: keras.Model, method: str) -> bool:
    """Tell whether the model has its own version of one of ``keras.Model``'s methods."""
    return getattr(getattr(model, method), "__func__", None) is not getattr(keras.Model, method)


def _require_within(labels: np.ndarray, highest: int, head: Head, called: str) -> None:
    outside = labels[~((labels >= 0) & (labels <= highest))]
    if outside.size:
        raise ValueError(
            f"{called} holds the label {outside.flat[0]}, but the output {head.name!r} has "
            f"{head.units} unit(s) and its loss takes labels from 0 to {highest}. Number the "
            "classes from 0, and give the last layer one unit for each."
        )
