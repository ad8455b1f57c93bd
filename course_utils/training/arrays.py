"""Data that is held in memory and can be picked by row.

A "structure" is, as in Keras, an array or tuples and dicts of arrays.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import sparse

Array: TypeAlias = np.ndarray | tf.Tensor | tf.RaggedTensor | tf.SparseTensor

_IN_MEMORY = (np.ndarray, pd.DataFrame, pd.Series, tf.Tensor, tf.RaggedTensor, tf.SparseTensor)


class ArrayData:
    """Inputs, and perhaps targets and weights, with one number of rows.

    ``parts`` maps the name that an error gives each of them to its structure.
    """

    def __init__(self, parts: dict[str, Any], model: keras.Model) -> None:
        self.parts = {name: as_arrays(part) for name, part in parts.items()}
        self.n_rows = _check_lengths(self.parts)
        #: The parts as Keras hands them to a step.
        self.structure = keras.utils.pack_x_y_sample_weight(*self.parts.values())
        self.arrays = flatten(self.structure)
        #: Whether no array is ragged or sparse, so that batches can be stacked for a loop.
        self.is_dense = all(isinstance(array, np.ndarray) for array in self.arrays)
        self.has_text = any(tf.as_dtype(array.dtype) == tf.string for array in self.arrays)
        is_double = any(weight.dtype == "float64" for weight in model.weights)
        self._float_dtype = tf.as_dtype("float64" if is_double else keras.config.floatx())
        self._row_splits = {
            id(array): np.searchsorted(array.indices[:, 0], np.arange(self.n_rows + 1))
            for array in self.arrays
            if isinstance(array, tf.SparseTensor)
        }

    def n_batches(self, batch_size: int) -> int:
        return math.ceil(self.n_rows / batch_size)

    def uniform_batch_size(self, batch_size: int) -> int | None:
        """Return the size that every batch has, or None if the last is short."""
        size = min(batch_size, self.n_rows)
        return None if self.n_rows % size else size

    def spec(self, batch_size: int | None) -> Any:
        """Describe a batch as tensors."""

        def describe(array: Array) -> tf.TypeSpec:
            shape = [batch_size, *array.shape[1:]]
            dtype = self._dtype(array)
            if isinstance(array, tf.RaggedTensor):
                return tf.RaggedTensorSpec(shape, dtype, array.ragged_rank, array.row_splits.dtype)
            if isinstance(array, tf.SparseTensor):
                return tf.SparseTensorSpec(shape, dtype)
            return tf.TensorSpec(shape, dtype)

        return map_arrays(describe, self.structure)

    def take(self, rows: np.ndarray) -> Any:
        """Return some rows as tensors. Casting only those keeps large data from being copied."""

        def pick(array: Array) -> Array:
            dtype = self._dtype(array)
            if isinstance(array, np.ndarray):
                picked = array.take(rows, axis=0)
                return tf.constant(picked.astype(dtype.as_numpy_dtype, copy=False), dtype)
            if isinstance(array, tf.SparseTensor):
                return _take_sparse(array, self._row_splits[id(array)], rows, dtype)
            picked = tf.gather(array, rows)
            return picked if picked.dtype == dtype else tf.cast(picked, dtype)

        return map_arrays(pick, self.structure)

    def _dtype(self, array: Array) -> tf.DType:
        dtype = tf.as_dtype(array.dtype)
        return self._float_dtype if dtype.is_floating else dtype


def is_in_memory(data: Any) -> bool:
    """Tell a structure of arrays from a stream, such as a dataset or a generator."""
    if isinstance(data, np.ndarray):
        return True
    return all(
        isinstance(leaf, _IN_MEMORY) or np.isscalar(leaf) or sparse.issparse(leaf)
        for leaf in flatten(data)
    )


def map_arrays(function: Callable, structure: Any) -> Any:
    """Apply ``function`` to each array of a structure, leaving ``None`` as it is."""
    if isinstance(structure, dict):
        return {key: map_arrays(function, value) for key, value in structure.items()}
    if isinstance(structure, list | tuple):
        return tuple(map_arrays(function, value) for value in structure)
    return None if structure is None else function(structure)


def flatten(structure: Any) -> list[Any]:
    return [leaf for leaf in tf.nest.flatten(structure) if leaf is not None]


def values_of(array: Array) -> np.ndarray:
    """Return the values that a ragged or sparse tensor holds, or those of a dense array."""
    if isinstance(array, tf.RaggedTensor):
        return np.asarray(array.flat_values)
    if isinstance(array, tf.SparseTensor):
        return np.asarray(array.values)
    return np.asarray(array)


def as_arrays(structure: Any) -> Any:
    if isinstance(structure, list) and all(map(np.isscalar, tf.nest.flatten(structure))):
        structure = np.asarray(structure)  # a plain list of values, not a list of inputs
    return map_arrays(as_array, structure)


def as_array(data: Any) -> Array:
    """Return a NumPy array, unless ``data`` is ragged or sparse."""
    if isinstance(data, tf.RaggedTensor):
        return data
    if sparse.issparse(data):
        cells = sparse.coo_array(data)
        data = tf.SparseTensor(np.column_stack([cells.row, cells.col]), cells.data, cells.shape)
    if isinstance(data, tf.SparseTensor):
        return tf.sparse.reorder(data)
    if isinstance(data, pd.Series | pd.DataFrame):
        data = _from_frame(pd.DataFrame(data).infer_objects())
    array = np.asarray(data)
    if array.dtype == object and array.size and not isinstance(array.flat[0], str | bytes):
        array = np.array(array.tolist())
        if array.dtype == object:
            array = array.astype(float)
    # Picking rows from column-major data, as a frame gives it, is several times slower.
    return np.ascontiguousarray(array) if array.ndim else array


def _from_frame(frame: pd.DataFrame) -> np.ndarray:
    # Nullable and mixed columns would come out as objects, and floats would round a large id.
    dtypes = [getattr(dtype, "numpy_dtype", dtype) for dtype in frame.dtypes]
    if not dtypes or any(dtype.kind not in "biuf" for dtype in dtypes):
        return frame.to_numpy()
    if frame.isna().any(axis=None):
        return frame.to_numpy(float, na_value=np.nan)
    return frame.to_numpy(np.result_type(*dtypes))


def _take_sparse(
    tensor: tf.SparseTensor, row_splits: np.ndarray, rows: np.ndarray, dtype: tf.DType
) -> tf.SparseTensor:
    lengths = row_splits[rows + 1] - row_splits[rows]
    new_starts = np.cumsum(lengths) - lengths
    cells = np.arange(lengths.sum()) + np.repeat(row_splits[rows] - new_starts, lengths)
    # A memoryview, unlike .numpy(), does not copy the whole tensor.
    indices = np.asarray(memoryview(tensor.indices))[cells]
    indices[:, 0] = np.repeat(np.arange(len(rows)), lengths)
    values = tf.cast(tf.gather(tensor.values, cells), dtype)
    return tf.SparseTensor(indices, values, [len(rows), *tensor.shape[1:]])


def _check_lengths(parts: dict[str, Any]) -> int:
    """Return the number of rows that all the arrays have."""
    lengths = {}
    for name, part in parts.items():
        arrays = flatten(part)
        for position, array in enumerate(arrays):
            if len(array.shape) == 0:
                raise ValueError(f"{name} holds a single value where an array of rows belongs.")
            label = f"{name}[{position}]" if len(arrays) > 1 else name
            lengths[label] = array.shape[0]
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"All arrays must have the same number of rows, but {found}.")
    if not any(lengths.values()):
        raise ValueError(f"{next(iter(parts))} is empty: there are no rows.")
    return next(iter(lengths.values()))
