"""One part of a prepared table, in each form that a model may want."""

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
    ``float32`` quantities.

    Attributes
    ----------
    index : pandas.Index
        The label of each row in the original frame. Oversampled rows repeat.

    Examples
    --------
    >>> from course_utils import datasets
    >>> from course_utils.tabular import prepare
    >>> x, y = prepare(datasets.penguins(), "species", test=50).test.arrays()
    >>> x.shape, y.shape
    ((50, 10), (50,))
    """

    def __init__(
        self, x: np.ndarray, y: pd.Series, names: Sequence[Hashable], shuffle_seed: int | None
    ) -> None:
        self._x, self._y, self._names, self._shuffle_seed = x, y, names, shuffle_seed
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
        return pd.DataFrame(self._x.copy(), self.index, self._names, copy=False), self._y.copy()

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
        starts = tf.data.Dataset.range(0, len(self), batch_size)

        # One gather a batch: slicing, shuffling and batching single rows is far slower.
        def batches(order: tf.Tensor) -> tf.data.Dataset:
            def batch(start: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                rows = order[start : start + batch_size]
                return tf.gather(x, rows), tf.gather(y, rows)

            return starts.map(tf.autograph.experimental.do_not_convert(batch))

        def shuffled_batches(seed: tf.Tensor) -> tf.data.Dataset:
            return batches(tf.random.experimental.stateless_shuffle(tf.range(len(self)), [seed, 0]))

        if self._shuffle_seed is None:
            return batches(tf.range(len(self)))
        seeds = tf.data.Dataset.random(self._shuffle_seed, rerandomize_each_iteration=True)
        epoch = seeds.take(1).flat_map(tf.autograph.experimental.do_not_convert(shuffled_batches))
        return epoch.apply(tf.data.experimental.assert_cardinality(len(starts)))
