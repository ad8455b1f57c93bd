"""A made-up batch with the form of a model's input."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import sparse

from course_utils.training.rows import map_arrays


@dataclass(frozen=True)
class _Input:
    shape: tuple[int, ...]
    dtype: str
    ragged: bool


class Probe:
    """Builds a model that makes its weights lazily, and recognises a model after unpickling.

    It keeps shapes and types only, so a pickled estimator holds no row of the training data.
    """

    def __init__(self, x: Any) -> None:
        if isinstance(x, tf.data.Dataset):
            x = next(iter(x))
            x = x[0] if isinstance(x, tuple) else x
        self.inputs = map_arrays(_describe, x)

    def shapes(self) -> Any:
        """Return the shape of one row of each input, as ``keras.Input`` takes it."""
        return map_arrays(lambda i: (None, *i.shape[1:]) if i.ragged else i.shape, self.inputs)

    def batch(self) -> Any:
        return map_arrays(_make_up, self.inputs)


def _describe(array: Any) -> _Input:
    ragged = isinstance(array, tf.RaggedTensor)
    shape = array.bounding_shape().numpy() if ragged else array.shape
    dtype = tf.float32 if sparse.issparse(array) else tf.as_dtype(array.dtype)
    return _Input(
        tuple(map(int, shape[1:])), "float32" if dtype.is_floating else dtype.name, ragged
    )


def _make_up(spec: _Input) -> Any:
    shape = (2, *spec.shape)
    if spec.dtype == "float32":
        values = np.sin(np.arange(np.prod(shape), dtype="float32")).reshape(shape) ** 2
    else:
        values = np.full(shape, "a") if spec.dtype == "string" else np.zeros(shape, spec.dtype)
    return tf.RaggedTensor.from_tensor(values) if spec.ragged else tf.constant(values)
