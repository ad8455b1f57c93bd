"""One part of a prepared table, in each form that a model may want."""

import math
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    import tensorflow as tf


class Part:
    """The training, validation or test rows. ``prepare`` makes these.

    ``x`` is ``float32``, with one row for each example. ``y`` is flat: ``int64`` class numbers, or
    ``float32`` quantities. ``index`` has each row's label in the original frame.
    """

    def __init__(
        self, x: np.ndarray, y: pd.Series, names: Sequence[Hashable], shuffle_seed: int | None
    ) -> None:
        self._x = x
        self._y = y
        self._names = names
        self._shuffle_seed = shuffle_seed
        self.index = y.index

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        return f"<Part: {len(self):,} rows, {len(self._names):,} features>"

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Return ``(x, y)`` as NumPy arrays, which are yours to change."""
        return self._x.copy(), self._y.to_numpy(copy=True)

    def frames(self) -> tuple[pd.DataFrame, pd.Series]:
        """Return ``(x, y)`` with the rows' labels and the features' names."""
        x = pd.DataFrame(self._x.copy(), index=self.index, columns=self._names, copy=False)
        return x, self._y.copy()

    def tensors(self) -> "tuple[tf.Tensor, tf.Tensor]":
        """Return ``(x, y)`` as tensors."""
        import tensorflow as tf

        return tf.constant(self._x), tf.constant(self._y.to_numpy())

    def dataset(self, batch_size: int = 32) -> "tf.data.Dataset":
        """Return batches of ``(x, y)``. Only the training part takes a new order each epoch."""
        import tensorflow as tf

        if not isinstance(batch_size, Integral) or batch_size < 1:
            raise ValueError(f"batch_size must be a whole number from 1 up, not {batch_size!r}.")
        with tf.device("CPU:0"):
            x, y = self.tensors()
        rows = tf.range(len(self))

        @tf.autograph.experimental.do_not_convert
        def shuffle(seed: tf.Tensor) -> tf.Tensor:
            return tf.random.experimental.stateless_shuffle(rows, [seed, 0])

        @tf.autograph.experimental.do_not_convert
        def gather(batch: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return tf.gather(x, batch), tf.gather(y, batch)

        if self._shuffle_seed is None:
            order = tf.data.Dataset.from_tensors(rows)
        else:
            seeds = tf.data.Dataset.random(self._shuffle_seed, rerandomize_each_iteration=True)
            order = seeds.take(1).map(shuffle)
        # One gather a batch: slicing, shuffling and batching single rows is far slower.
        batches = order.rebatch(batch_size).map(gather)
        n_batches = math.ceil(len(self) / batch_size)
        return batches.apply(tf.data.experimental.assert_cardinality(n_batches))
