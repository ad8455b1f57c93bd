"""From the ``X`` that scikit-learn passes to the arrays that a model takes, and dummies of them."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, TypeAlias

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from course_utils.training.arrays import Array, as_array, map_arrays, values_of

Features: TypeAlias = np.ndarray | pd.DataFrame | sparse.csr_matrix

# A sparse matrix with up to this many cells trains faster dense, and then suits every layer.
_MAX_CELLS_TO_DENSIFY = 50_000_000


class TrainingFeatures(BaseEstimator):
    """Holds what ``check_features`` learns of ``X``, until the fit has succeeded."""


def check_features(owner: BaseEstimator, X: Any, *, reset: bool) -> Features:
    """Return ``X`` in a form that can be picked by row, and check it as ``validate_data`` does.

    A frame stays a frame and nothing is cast, because the hooks have yet to see it.
    """
    X = _indexable(X, are_sequences=not reset and None in owner.X_shape_)
    if X.ndim == 2:
        validate_data(owner, X, reset=reset, skip_check_array=True)
    if reset:
        owner.X_shape_ = _shape_of(X)
        owner.n_features_in_ = next((length for length in owner.X_shape_[1:] if length), 1)
    return X


def to_model_inputs(x: Any) -> Any:
    """Turn what the hooks made into arrays of finite numbers, text or ragged rows."""
    return x if isinstance(x, tf.data.Dataset) else map_arrays(_to_model_input, x)


def match_model_input(model: keras.Model, x: Any) -> Any:
    """Give sequences the form that the model declares: ragged, or padded under a mask."""
    inputs: list[keras.KerasTensor] = getattr(model, "inputs", None) or []
    if len(inputs) != 1:
        return x
    if inputs[0].ragged and isinstance(x, np.ndarray):
        return tf.RaggedTensor.from_tensor(x)
    if inputs[0].ragged or not isinstance(x, tf.RaggedTensor):
        return x
    first = next(layer for layer in model.layers if type(layer) is not keras.layers.InputLayer)
    if not isinstance(first, keras.layers.Masking) and not getattr(first, "mask_zero", False):
        raise ValueError(
            "The sequences differ in length, and the model would take padding for data. Declare "
            "its input with ragged=True, or start it with a Masking layer."
        )
    padding = np.array(getattr(first, "mask_value", 0), x.dtype.as_numpy_dtype)
    return x.to_tensor(padding).numpy()


def first_batch(x: Any, batch_size: int) -> tuple[Any, int | None]:
    """Return a batch of inputs as tensors, and its size if every batch has it."""
    if isinstance(x, tf.data.Dataset):
        spec, _, _ = keras.utils.unpack_x_y_sample_weight(x.element_spec)
        batch, _, _ = keras.utils.unpack_x_y_sample_weight(next(iter(x)))
        return batch, tf.nest.flatten(spec)[0].shape[0]

    def first_rows(array: Array) -> Array:
        if isinstance(array, tf.SparseTensor):
            shape = [batch_size, *array.shape[1:]]
            return tf.sparse.slice(array, [0] * len(shape), shape)
        rows = as_array(array[:batch_size])
        return tf.constant(rows) if isinstance(rows, np.ndarray) else rows

    n_rows = tf.nest.flatten(x)[0].shape[0]
    return map_arrays(first_rows, x), None if n_rows % batch_size else batch_size


def describe_inputs(batch: Any) -> Any:
    """Return the shape of a row, the type and a rough scale of each tensor in a batch."""

    def describe(tensor: Array) -> SimpleNamespace:
        ragged = isinstance(tensor, tf.RaggedTensor)
        shape = tensor.bounding_shape() if isinstance(tensor, tf.RaggedTensor) else tensor.shape
        dtype = tf.as_dtype(tensor.dtype)
        largest = 0 if dtype == tf.string else float(values_of(tensor).max(initial=0))
        scale = 2 ** int(np.log2(largest)) if 1 <= largest < np.inf else int(dtype.is_floating)
        return SimpleNamespace(
            shape=tuple(map(int, shape[1:])),
            dtype="float32" if dtype.is_floating else dtype.name,
            ragged=ragged,
            scale=scale,
        )

    return map_arrays(describe, batch)


def input_shapes(inputs: Any) -> Any:
    """Return the shape of one row of each described input, as ``keras.Input`` takes it."""
    return map_arrays(lambda one: (None, *one.shape[1:]) if one.ragged else one.shape, inputs)


def dummy_spec(inputs: Any, batch_size: int | None) -> Any:
    def spec(one: SimpleNamespace) -> tf.TypeSpec:
        if one.ragged:
            return tf.RaggedTensorSpec((batch_size, None, *one.shape[1:]), one.dtype, ragged_rank=1)
        return tf.TensorSpec((batch_size, *one.shape), one.dtype)

    return map_arrays(spec, inputs)


def dummy_batch(inputs: Any, batch_size: int | None) -> Any:
    """Return the same rows each time: stored fingerprints were taken on them."""

    def dummy(one: SimpleNamespace) -> Array:
        shape = (batch_size or 2, *one.shape)
        if one.dtype == "string":
            values = np.full(shape, "a")
        else:
            waves = np.sin(np.arange(np.prod(shape), dtype="float32")).reshape(shape) ** 2
            values = (waves * one.scale).astype(one.dtype)
        return tf.RaggedTensor.from_tensor(values) if one.ragged else tf.constant(values)

    return map_arrays(dummy, inputs)


def _indexable(X: Any, *, are_sequences: bool) -> Features:
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, dict | tf.data.Dataset) and not sparse.issparse(X):
        raise TypeError(
            f"X is a {type(X).__name__}, which scikit-learn cannot split by row. Pass one table "
            "or array, and reshape it with a feature_encoder or a dataset_transformer."
        )
    if isinstance(X, tf.RaggedTensor):
        X = [row.numpy() for row in X]
    if _is_list_of_objects(X, are_sequences=are_sequences):
        return np.fromiter(X, dtype=object, count=len(X))
    return check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, allow_nd=True)


def _is_list_of_objects(X: object, *, are_sequences: bool) -> bool:
    """Tell whether each row is one object: a text, a record, or a sequence of its own length."""
    if not isinstance(X, list | tuple | pd.Series | np.ndarray) or len(X) == 0:
        return False
    first = next(iter(X))
    if isinstance(first, str | bytes | dict):
        return True
    if np.ndim(first) == 0:
        return False
    if are_sequences:
        return True
    if isinstance(X, list | tuple):
        return len(set(map(np.shape, X))) > 1
    return X.ndim == 1


def _shape_of(X: Features) -> tuple[int | None, ...]:
    if X.ndim == 1 and np.ndim(X[0]) > 0:
        return (len(X), None, *np.shape(max(X, key=len))[1:])
    return tuple(X.shape)


def _to_model_input(array: Any) -> Array | sparse.csr_matrix:
    if isinstance(array, tf.SparseTensor):
        return array
    if isinstance(array, tf.RaggedTensor):
        _to_model_input(values_of(array))
        return array
    if sparse.issparse(array):
        array = sparse.csr_matrix(array)
        _to_model_input(array.data)
        return array.toarray() if np.prod(array.shape) <= _MAX_CELLS_TO_DENSIFY else array
    if isinstance(array, pd.DataFrame):
        return _from_frame(array)
    array = np.asarray(array)
    if array.size and isinstance(array.flat[0], str | bytes):
        if not all(isinstance(value, str | bytes) for value in array.flat):
            raise ValueError("X mixes text with numbers or gaps. Give it a feature_encoder.")
        return array.astype(object)
    if array.dtype == object and array.ndim == 1 and np.ndim(array[0]) > 0:
        return _to_ragged(list(array))
    if array.dtype.kind not in "iuf":
        array = array.astype(float)
    if not np.isfinite(array).all():
        raise ValueError(
            "X contains NaN or infinity, which would turn every weight into NaN. Fill the gaps "
            "first, with a SimpleImputer in a Pipeline or as the feature_encoder."
        )
    return array


def _to_ragged(sequences: Sequence[ArrayLike]) -> tf.RaggedTensor:
    arrays = [np.asarray(sequence) for sequence in sequences]
    not_empty = [array for array in arrays if len(array)]
    if len({array.shape[1:] for array in not_empty}) > 1:
        raise ValueError(
            "The items of X differ in more than their length. If they are a model's several "
            "inputs, pass one table and split it with feature_encoder=SplitColumns(...)."
        )
    values = _to_model_input(np.concatenate(not_empty))
    return tf.RaggedTensor.from_row_lengths(values, [len(array) for array in arrays])


def _from_frame(frame: pd.DataFrame) -> np.ndarray:
    frame = frame.infer_objects()
    if with_gaps := list(frame.columns[frame.isna().any()]):
        raise ValueError(
            f"X contains NaN in the columns {with_gaps}. Fill the gaps first, with a "
            "SimpleImputer in a Pipeline or as the feature_encoder."
        )
    is_numeric = pd.api.types.is_numeric_dtype
    not_numeric = [name for name, dtype in frame.dtypes.items() if not is_numeric(dtype)]
    if 0 < len(not_numeric) < frame.shape[1]:
        raise ValueError(
            f"The columns {not_numeric} of X are not numbers. Encode them, with a "
            "ColumnTransformer in a Pipeline or as the feature_encoder."
        )
    return _to_model_input(frame.to_numpy() if not_numeric else as_array(frame))
