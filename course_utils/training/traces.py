"""Where a model's traced functions are kept, and when they go stale."""

from typing import Any

import keras
import tensorflow as tf

from course_utils.training.heads import overrides


def traces_of(model: keras.Model, phase: str) -> dict[Any, Any]:
    """Return the store for a model's "train" or "predict" traces, emptied if it has changed.

    The store hangs on Keras's own traced function. So ``compile`` discards both together, and
    neither keeps the model alive.
    """
    state = [(id(weight), weight.trainable) for weight in model.weights]
    state += [(id(part), False) for part in (getattr(model, "optimizer", None), *model.layers)]
    function = getattr(model, f"{phase}_function")
    if getattr(function, "course_state", None) != state:
        getattr(model, f"make_{phase}_function")(force=True)
        function = getattr(model, f"{phase}_function")
        function.course_state, function.course_traces = state, {}
    return function.course_traces


def needs_keras(model: keras.Model, *replaced_methods: str) -> bool:
    """Tell whether the model asks for something that only Keras's own loops do."""
    fixed_batch = any(tensor.shape[0] for tensor in getattr(model, "inputs", None) or ())
    return (
        model.run_eagerly
        or tf.config.functions_run_eagerly()
        or tf.distribute.has_strategy()
        or model.distribute_strategy is not tf.distribute.get_strategy()
        or fixed_batch
        or any(overrides(model, method) for method in replaced_methods)
    )
