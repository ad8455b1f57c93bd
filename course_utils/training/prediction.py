"""``predict``: a model's own ``predict_step`` on Keras's batches, many in each call."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from course_utils.training.arrays import Array, ArrayData, is_in_memory
from course_utils.training.graphs import Loop
from course_utils.training.programs import logger
from course_utils.training.steps import Step
from course_utils.training.validation import check_integer, check_model, needs_keras_loop, overrides

# Tracing a model costs about as much as running it eagerly this many times.
_MAX_EAGER_BATCHES = 8


def predict(model: keras.Model, x: Any, *, batch_size: int = 32) -> Any:
    """Return what ``model.predict`` would, without its cost for each call and each batch.

    Parameters
    ----------
    model
        Any Keras model, compiled or not.
    x
        An array, a list or dict of arrays, or a dataset.
    batch_size
        The number of rows that the model sees at once, as for ``model.predict``.

    Returns
    -------
    NumPy arrays, in the structure of the model's output.

    Examples
    --------
    >>> import keras
    >>> import numpy as np
    >>> from course_utils.training import predict
    >>> model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)])
    >>> predict(model, np.ones((1000, 4))).shape
    (1000, 3)
    """
    check_model(model)
    batch_size = check_integer("batch_size", batch_size, minimum=1)
    data = ArrayData({"x": x}, model) if is_in_memory(x) else None
    if needs_keras_loop(model) or overrides(model, "predict", "make_predict_function"):
        outputs = None
    elif data:
        outputs = _predict_arrays(model, data, batch_size)
    else:
        outputs = _predict_dataset(model, x)
    if outputs is None:
        logger.debug("%s ran by %s", "predict_step", "Keras")
        model.predict_function = None  # Keras would reuse a trace from before a layer changed
        return model.predict(data.parts["x"] if data else x, batch_size=batch_size, verbose=0)
    if not outputs:
        raise ValueError("x is empty: there are no rows.")
    return tf.nest.map_structure(_concatenate, *outputs)


def _predict_arrays(model: keras.Model, data: ArrayData, batch_size: int) -> list[Any] | None:
    """Return the outputs in parts, or None if only Keras can serve."""
    rows = np.arange(data.n_rows)
    n_batches = data.n_batches(batch_size)
    if n_batches <= _MAX_EAGER_BATCHES:
        logger.debug("%s ran by %s", "predict_step", "eager calls")
        starts = range(0, data.n_rows, batch_size)
        return [model.predict_step(data.take(rows[at : at + batch_size])) for at in starts]
    step = _trace(model, data.spec(data.uniform_batch_size(batch_size)))
    if step is None:
        return None
    # The first batch shows the shapes that a loop needs, and the last may be short.
    batches = rows[: (n_batches - 1) * batch_size].reshape(-1, batch_size)
    first = step(data.take(batches[0]))
    loop = Loop.PYTHON
    if _has_steady_shapes(step, first, batch_size):
        xla_is_safe = step.profile.is_safe_under_xla(n_checked_heads=0, same_draws_as_keras=True)
        loop = step.choose_loop(data, len(batches), batch_size, xla_is_safe)
    middle = [outputs for _, outputs in step.repeat(data, batches[1:], loop, collect=True)]
    return [first, *middle, step(data.take(rows[batches.size :]))]


def _predict_dataset(model: keras.Model, stream: Any) -> list[Any] | None:
    if not (isinstance(stream, tf.data.Dataset) and model.built):
        return None
    step = _trace(model, stream.element_spec)
    return None if step is None else [step(batch) for batch in stream]


def _trace(model: keras.Model, spec: Any) -> Step | None:
    try:
        return Step(model.predict_step, spec, xla=model.jit_compile)
    except Exception:  # it may need a fixed batch size. If it is at fault, Keras will say how
        return None


def _has_steady_shapes(step: Step, first: Any, batch_size: int) -> bool:
    """Tell whether every batch has the shapes of the first, which a loop must know in advance."""
    pairs = zip(tf.nest.flatten(step.output_spec), tf.nest.flatten(first), strict=True)
    return step.profile.keeps_rows and all(
        isinstance(spec, tf.TensorSpec)
        and spec.shape.rank
        and output.shape.as_list() == [batch_size, *spec.shape[1:]]
        for spec, output in pairs
    )


def _concatenate(*parts: Array) -> Array | None:
    if parts[0] is None:
        return None
    if isinstance(parts[0], tf.RaggedTensor):
        return tf.concat(parts, axis=0)
    if isinstance(parts[0], tf.SparseTensor):
        return tf.sparse.concat(0, list(parts))
    arrays = [np.asarray(part) for part in parts]
    if len({array.shape[1:] for array in arrays}) > 1:  # batches padded to their own lengths
        return tf.concat([tf.RaggedTensor.from_tensor(array) for array in arrays], axis=0)
    return np.concatenate(arrays) if arrays[0].ndim else np.stack(arrays)
