"""Data that is held in memory and can be picked by row."""

from functools import cached_property
from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import sparse

_IN_MEMORY = (np.ndarray, pd.DataFrame, pd.Series, tf.Tensor, tf.RaggedTensor, tf.SparseTensor)


def in_memory(data: Any) -> bool:
    """Tell arrays, alone or nested, from streams such as a dataset or a generator."""
    return all(
        leaf is None or isinstance(leaf, _IN_MEMORY) or np.isscalar(leaf) or sparse.issparse(leaf)
        for leaf in tf.nest.flatten(data)
    )


def float_type(model: keras.Model) -> str:
    """Return the type in which floats are fed to this model."""
    precise = any(weight.dtype == "float64" for weight in model.weights)
    return "float64" if precise else keras.config.floatx()


def map_arrays(function: Any, data: Any) -> Any:
    """Apply ``function`` to each array in a nest, leaving ``None`` as it is."""
    if isinstance(data, dict):
        return {key: map_arrays(function, value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return tuple(map_arrays(function, value) for value in data)
    return None if data is None else function(data)


def arrays_in(data: Any) -> list[Any]:
    return [leaf for leaf in tf.nest.flatten(data) if leaf is not None]


def as_keras_packs(batch: tuple[Any, Any, Any]) -> Any:
    """Give ``(x, y, sample_weight)`` the form that a step receives from Keras."""
    x, y, weights = batch
    if y is None and weights is None:
        return (x,) if isinstance(x, tuple) else x
    return (x, y) if weights is None else batch


class Rows:
    """A nest of arrays of one length, in the form in which Keras would hand them to a model."""

    def __init__(self, parts: dict[str, Any], floats: str) -> None:
        parts = {name: _as_arrays(part) for name, part in parts.items()}
        self.count = _common_length(parts)
        self.data = tuple(parts.values())
        self._floats = floats

    def are_numbers(self) -> bool:
        """Tell whether every array is a dense one of numbers."""
        return all(
            isinstance(array, np.ndarray) and array.dtype.kind in "biuf"
            for array in arrays_in(self.data)
        )

    def are_sparse(self) -> bool:
        """Tell whether any array is sparse, which Keras alone knows how to batch."""
        return any(
            sparse.issparse(array) or isinstance(array, tf.SparseTensor)
            for array in arrays_in(self.data)
        )

    @cached_property
    def bytes_each(self) -> int:
        """Return the size of one row of dense numbers."""
        return sum(array[:1].size * self._type(array).size for array in arrays_in(self.data))

    @cached_property
    def form(self) -> str:
        """What a traced function depends on: the nesting, the types and the shape of a row."""
        return repr(map_arrays(lambda a: (type(a), self._type(a), tuple(a.shape[1:])), self.data))

    def spec(self, *leading: int | None) -> Any:
        """Describe the data as tensors, with ``leading`` in place of the axis of rows."""

        def describe(array: Any) -> tf.TypeSpec:
            shape = [*leading, *array.shape[1:]]
            if isinstance(array, tf.RaggedTensor):
                splits = array.row_splits.dtype
                return tf.RaggedTensorSpec(shape, self._type(array), array.ragged_rank, splits)
            return tf.TensorSpec(shape, self._type(array))

        return map_arrays(describe, self.data)

    def take(self, rows: np.ndarray | slice) -> Any:
        """Return some rows as tensors. Casting only those keeps large data from being copied."""

        def pick(array: Any) -> Any:
            dtype = self._type(array)
            if isinstance(array, np.ndarray):
                picked = array[rows] if isinstance(rows, slice) else array.take(rows, axis=0)
                return tf.convert_to_tensor(picked.astype(dtype.as_numpy_dtype, copy=False), dtype)
            return tf.cast(
                array[rows] if isinstance(rows, slice) else tf.gather(array, rows), dtype
            )

        return map_arrays(pick, self.data)

    def _type(self, array: Any) -> tf.DType:
        dtype = tf.as_dtype(array.dtype)
        return tf.as_dtype(self._floats) if dtype.is_floating else dtype


def _as_arrays(data: Any) -> Any:
    if isinstance(data, list) and all(np.isscalar(leaf) for leaf in tf.nest.flatten(data)):
        data = np.asarray(data)  # a plain list of values, not a list of inputs
    return map_arrays(_as_array, data)


def _as_array(data: Any) -> Any:
    if isinstance(data, tf.RaggedTensor | tf.SparseTensor) or sparse.issparse(data):
        return data
    array = np.asarray(data.to_frame() if isinstance(data, pd.Series) else data)
    if array.dtype == object and array.size and not isinstance(array.flat[0], str | bytes):
        return array.astype(float)  # a frame of mixed numeric types
    # Picking rows from column-major data, as a frame gives it, is several times slower.
    return np.ascontiguousarray(array) if array.ndim else array


def _common_length(parts: dict[str, Any]) -> int:
    lengths = {}
    for name, part in parts.items():
        for position, array in enumerate(arrays := arrays_in(part)):
            if len(array.shape) == 0:
                raise ValueError(f"{name} holds a single value where an array of rows belongs.")
            lengths[f"{name}[{position}]" if len(arrays) > 1 else name] = array.shape[0]
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"All arrays must have the same number of rows, but {found}.")
    if not any(lengths.values()):
        raise ValueError(f"{next(iter(parts))} is empty: there are no rows.")
    return next(iter(lengths.values()))
