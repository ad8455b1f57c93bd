"""Training with ``model.fit``, for the jobs that the fast path cannot serve."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse

from course_utils.training.job import Job, Part
from course_utils.training.rows import Rows, as_keras_packs, map_arrays


def fit_through_keras(model: keras.Model, job: Job, callbacks: list[Any]) -> Any:
    """Train with Keras's own loop, on rows in the order that the fast path would use."""
    rows = job.training.rows
    data: dict[str, Any]
    if rows is None:
        data = {"x": job.training.given[0]}
    elif rows.are_sparse() or model.distribute_strategy.cluster_resolver is not None:
        # Neither sparse rows nor a Python function can go through a dataset of our own.
        order = job.next_order(rows.count)
        x, y, weights = map_arrays(lambda array: _reordered(array, order), rows.data)
        data = {"x": x, "y": y, "sample_weight": weights, "batch_size": job.batch_size}
    else:
        batches = _OrderedBatches(job, rows)
        data, callbacks = {"x": batches.dataset()}, [batches, *callbacks]
    return model.fit(
        **data,
        epochs=job.epochs,
        shuffle=job.shuffle and "batch_size" in data,
        callbacks=callbacks,
        verbose=0,
        **_validation_options(job.validation, job.batch_size),
    )


class _OrderedBatches(keras.callbacks.Callback):
    """Feeds Keras the job's order of rows, because ``model.fit`` takes no seed."""

    def __init__(self, job: Job, rows: Rows) -> None:
        super().__init__()
        self._job, self._rows = job, rows
        self._order = np.arange(rows.count)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._order = self._job.next_order(self._rows.count)

    def dataset(self) -> tf.data.Dataset:
        size, count = self._job.batch_size, self._rows.count
        tensors = self._rows.take(slice(None))

        def batches_of_indices(_: Any) -> tf.data.Dataset:
            order = tf.numpy_function(lambda: self._order.astype("int64"), [], tf.int64)
            indices = tf.data.Dataset.from_tensor_slices(tf.ensure_shape(order, [count]))
            # Nothing is dropped: the flag tells Keras that every batch has one size.
            return indices.batch(size, drop_remainder=count % size == 0)

        def pick(indices: tf.Tensor) -> Any:
            return as_keras_packs(map_arrays(lambda array: tf.gather(array, indices), tensors))

        convert = tf.autograph.experimental.do_not_convert
        batches = tf.data.Dataset.range(1).flat_map(convert(batches_of_indices)).map(convert(pick))
        counted = tf.data.experimental.assert_cardinality(self._job.steps(self._rows))
        return batches.apply(counted).prefetch(tf.data.AUTOTUNE)


def _reordered(array: Any, order: np.ndarray) -> Any:
    if isinstance(array, tf.SparseTensor):
        moved = tf.gather(np.argsort(order), array.indices[:, 0])
        indices = tf.concat([moved[:, None], array.indices[:, 1:]], axis=1)
        return tf.sparse.reorder(tf.SparseTensor(indices, array.values, array.dense_shape))
    if isinstance(array, tf.RaggedTensor):
        return tf.gather(array, order)
    return (array.tocsr() if sparse.issparse(array) else array)[order]


def _validation_options(part: Part | None, batch_size: int) -> dict[str, Any]:
    if part is None:
        return {}
    if part.rows is None:
        return {"validation_data": part.given[0]}
    data = part.rows.data if part.rows.are_sparse() else part.rows.take(slice(None))
    return {"validation_data": data, "validation_batch_size": batch_size}
