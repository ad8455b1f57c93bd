"""A fitted model as plain arrays, and back.

A pickle holds the variables, and the builder makes the model again. Unlike a ``.keras`` file, that
works for every model a builder can make: Lambda layers, unregistered classes, closures.
"""

from typing import Any

import keras
import numpy as np

from course_utils.estimators.recipe import Recipe
from course_utils.training.rows import arrays_in

FORMAT = 1


def stored(model: keras.Model) -> dict[str, Any]:
    """Return the values of a model's variables, and of its optimizer's."""
    return {
        "format": FORMAT,
        "variables": [variable.numpy() for variable in model.variables],
        "optimizer": [variable.numpy() for variable in model.optimizer.variables],
    }


def restored(recipe: Recipe, state: dict[str, Any]) -> keras.Model:
    """Build a new model, and give it stored values."""
    if state["format"] > FORMAT:
        raise ValueError("This estimator was pickled by a newer release of the course. Upgrade.")
    model = recipe.build()
    if _shapes(model.variables) != _shapes(state["variables"]):
        raise _builder_changed()
    if len(state["optimizer"]) > len(model.optimizer.variables):
        model.optimizer.build(model.trainable_variables)
    pairs = list(zip(model.variables, state["variables"], strict=True))
    if _shapes(model.optimizer.variables) == _shapes(state["optimizer"]):  # unless recompiled since
        pairs += zip(model.optimizer.variables, state["optimizer"], strict=True)
    for variable, value in pairs:
        variable.assign(value)
    if "probe_outputs" in state:
        for found, expected in zip(
            probe_outputs(recipe, model), state["probe_outputs"], strict=True
        ):
            # Loose enough for another device's rounding.
            margin = 0.01 * np.nanmax(np.abs(expected), initial=1e-3)
            if not np.allclose(found, expected, atol=margin, equal_nan=True):
                raise _builder_changed()
    return model


def probe_outputs(recipe: Recipe, model: keras.Model) -> list[np.ndarray]:
    """Return what the model makes of the probe, leaving its random state as it was."""
    seeds = [(v, v.numpy()) for v in model.variables if "seed_generator" in v.path]
    outputs = model(recipe.probe.batch(), training=False)
    for variable, value in seeds:
        variable.assign(value)
    return [np.asarray(getattr(part, "flat_values", part), float) for part in arrays_in(outputs)]


def _shapes(arrays: list[Any]) -> list[tuple[int, ...]]:
    return [tuple(array.shape) for array in arrays]


def _builder_changed() -> ValueError:
    return ValueError(
        "The builder no longer makes the model that this estimator was fitted with. Restore the "
        "builder, and the globals that it reads, to what they were; the pickle itself is intact."
    )
