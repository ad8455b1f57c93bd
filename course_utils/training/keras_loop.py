"""Training with ``model.fit``, for the jobs that the fast path cannot serve."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from course_utils.training.arrays import Array, ArrayData, map_arrays
from course_utils.training.callbacks import Logs
from course_utils.training.fast_loop import Job
from course_utils.training.programs import logger


def fit_with_keras(
    model: keras.Model, job: Job, callbacks: list[keras.callbacks.Callback]
) -> keras.callbacks.History:
    """Train with Keras's own loop, on rows in the order that the fast path would use."""
    logger.debug("%s ran by %s", "train_step", "Keras")
    current = _CurrentEpoch()
    x = job.data["train_step"]
    if isinstance(x, ArrayData):
        x = _as_dataset(x, job.batch_size, lambda: job.row_order(current.epoch))
    options: dict[str, object] = {"epochs": job.epochs.stop, "shuffle": False, "verbose": 0}
    if job.epochs.start:  # a model's own fit need not take what it is never given
        options["initial_epoch"] = job.epochs.start
    if (validation := job.data.get("test_step")) is not None:
        if isinstance(validation, ArrayData):
            validation = _as_dataset(validation, job.batch_size, None)
        options["validation_data"] = validation
    # Keras would reuse a trace from before a layer was frozen or adapted.
    model.train_function = model.test_function = None
    return model.fit(x, callbacks=[current, *callbacks], **options)


class _CurrentEpoch(keras.callbacks.Callback):
    epoch = 0

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self.epoch = epoch


def _as_dataset(
    data: ArrayData, batch_size: int, row_order: Callable[[], np.ndarray] | None
) -> tf.data.Dataset:
    """Feed Keras the job's order of rows, because ``model.fit`` takes no seed."""
    tensors = data.take(np.arange(data.n_rows))

    @tf.autograph.experimental.do_not_convert
    def batches_of_rows(_: tf.Tensor) -> tf.data.Dataset:
        if row_order is None:
            rows = tf.range(data.n_rows, dtype=tf.int64)
        else:
            rows = tf.ensure_shape(tf.numpy_function(row_order, [], tf.int64), [data.n_rows])
        # Nothing is dropped: the flag tells Keras that every batch has one size.
        is_uniform = data.n_rows % batch_size == 0
        return tf.data.Dataset.from_tensor_slices(rows).batch(batch_size, drop_remainder=is_uniform)

    @tf.autograph.experimental.do_not_convert
    def pick(rows: tf.Tensor) -> Any:
        return map_arrays(lambda tensor: _gather(tensor, rows), tensors)

    dataset = tf.data.Dataset.range(1).flat_map(batches_of_rows).map(pick)
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(data.n_batches(batch_size)))
    return dataset.prefetch(tf.data.AUTOTUNE)


def _gather(tensor: Array, rows: tf.Tensor) -> Array:
    """Do as ``tf.gather`` does, for sparse tensors too."""
    if not isinstance(tensor, tf.SparseTensor):
        return tf.gather(tensor, rows)
    cells = tf.range(tf.size(tensor.values))
    cells_by_row = tf.RaggedTensor.from_value_rowids(
        cells, tensor.indices[:, 0], tensor.shape[0], validate=False
    )
    picked = tf.gather(cells_by_row, rows)
    columns = tf.gather(tensor.indices, picked.values)[:, 1:]
    indices = tf.concat([picked.value_rowids()[:, None], columns], axis=1)
    shape = tf.stack([tf.size(rows, tf.int64), *tensor.shape[1:]])
    return tf.SparseTensor(indices, tf.gather(tensor.values, picked.values), shape)
