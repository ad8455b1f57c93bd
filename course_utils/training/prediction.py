"""``predict``: a model's own ``predict_step``, on as many rows at once as memory allows."""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from course_utils.training.graphs import StepProfile
from course_utils.training.rows import Rows, arrays_in, float_type, in_memory
from course_utils.training.traces import needs_keras, traces_of
from course_utils.training.twins import twin_of

# A fold of a search predicts once or twice, which would not repay a trace of its own.
_CALLS_ON_A_TWIN = 3


def predict(model: keras.Model, x: Any) -> Any:
    """Return what ``model.predict(x)`` would, without its cost for each call and each batch.

    Rows go through the model in chunks sized to keep memory bounded, so a row's output must not
    depend on the other rows in its batch. That holds for every built-in layer.

    Parameters
    ----------
    model
        Any Keras model, compiled or not.
    x
        An array, a list or dict of arrays, or a dataset.

    Returns
    -------
    NumPy arrays, in the structure of the model's output.

    Examples
    --------
    >>> model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)])
    >>> predict(model, np.ones((1000, 4))).shape
    (1000, 3)
    """
    if not isinstance(model, keras.Model):
        raise TypeError(f"model must be a Keras model, not a {type(model).__name__}.")
    forward = traces_of(model, "predict").get("forward") or _Forward(model)
    floats = float_type(model)
    parts: list[Any] = []
    if in_memory(x):
        batches: Iterable[Rows] = [rows := Rows({"x": x}, floats)]
        x = rows.data[0]
    elif isinstance(x, tf.data.Dataset):
        batches = (Rows({"x": keras.utils.unpack_x_y_sample_weight(b)[0]}, floats) for b in x)
    else:
        return model.predict(x, verbose=0)
    if needs_keras(model, "predict", "make_predict_function"):
        return model.predict(x, verbose=0)
    for rows in batches:
        if rows.are_sparse() or not forward.can_trace(rows):
            return model.predict(x, verbose=0)
        parts += forward.run(rows)
    if not parts:
        raise ValueError("x is empty: there are no rows.")
    traces_of(model, "predict")["forward"] = forward  # tracing may have built the model
    return tf.nest.map_structure(_joined, *parts)


def predict_sharing(model: keras.Model, x: Any) -> Any:
    """Predict, at first with the trace that other models of this architecture use."""
    traces = traces_of(model, "predict")
    traces["calls"] = traces.get("calls", 0) + 1
    twin = twin_of(model, create=False) if traces["calls"] <= _CALLS_ON_A_TWIN else None
    if twin is None:
        return predict(model, x)
    with twin.standing_in_for(model, training=False) as stand_in:
        return predict(stand_in, x)


class _Forward:
    """``predict_step`` traced for any number of rows."""

    def __init__(self, model: keras.Model) -> None:
        self._function = tf.function(
            lambda batch: model.predict_step(batch), autograph=False, reduce_retracing=True
        )
        self._traces: dict[str, tuple[Any, int]] = {}

    def can_trace(self, rows: Rows) -> bool:
        if rows.form not in self._traces:
            try:
                trace = self._function.get_concrete_function(rows.spec(None))
            except Exception:
                # The model may need a fixed batch size. If it is at fault, Keras will say how.
                return False
            longest = max(_longest_axis(array) for array in arrays_in(rows.data))
            self._traces[rows.form] = trace, StepProfile(trace).rows_per_call(longest)
        return True

    def run(self, rows: Rows) -> list[Any]:
        trace, chunk = self._traces[rows.form]
        return [trace(rows.take(slice(at, at + chunk))) for at in range(0, rows.count, chunk)]


def _longest_axis(array: Any) -> int:
    shape = array.bounding_shape().numpy() if isinstance(array, tf.RaggedTensor) else array.shape
    return int(max([1, *shape[1:]]))


def _joined(*parts: Any) -> Any:
    if parts[0] is None:
        return None
    if isinstance(parts[0], tf.RaggedTensor):
        return tf.concat(parts, axis=0)
    if len({tuple(part.shape[1:]) for part in parts}) > 1:  # batches padded to their own lengths
        return tf.concat([tf.RaggedTensor.from_tensor(part) for part in parts], axis=0)
    return np.concatenate(parts) if len(parts) > 1 else parts[0].numpy()
