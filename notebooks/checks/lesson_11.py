"""Checks for lesson 11, feeding a model."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from course_utils.exercises import close, exercise, require


def _rows_in(split: Any, total: int) -> list[int]:
    """Return the rows that a split string selects. No builder is made, and no file is read."""
    template = tfds.core.ShardedFileTemplate(
        data_dir=".", dataset_name="rows", split="train", filetype_suffix="tfrecord"
    )
    train = tfds.core.SplitInfo("train", [total], num_bytes=0, filename_template=template)
    pieces = tfds.core.SplitDict([train])[split].file_instructions
    return sorted(row for p in pieces for row in range(p.skip, p.skip + p.take))


def _require_dataset(result: Any) -> None:
    require(result is not None, "the result is None: is a `return` missing?")
    require(
        isinstance(result, tf.data.Dataset),
        f"the result is a {type(result).__name__}, not a `tf.data.Dataset`.",
    )


@exercise("11.1", answer="fold")
def _fold(fold: Any) -> None:
    total, fifth = 700, 140
    for k in range(5):
        splits = fold(k)
        require(
            isinstance(splits, tuple | list) and len(splits) == 2,
            "return two split strings: one for training, then one for validation.",
        )
        require(
            not any(isinstance(split, tuple | list) for split in splits),
            "each part should be one string. Join its slices with a plus sign.",
        )
        training, validation = (_rows_in(split, total) for split in splits)
        expected = list(range(k * fifth, (k + 1) * fifth))
        require(training != expected, "the two are swapped. The training part comes first.")
        hint = "`k` counts from 0." if "%" in str(splits[1]) else "A bound without `%` counts rows."
        require(
            validation == expected,
            f"of {total} rows, fold {k} should validate on rows {expected[0]} to {expected[-1]}, "
            f"and {splits[1]!r} does not. {hint}",
        )
        others = [row for row in range(total) if row not in expected]
        require(
            training == others or not re.search(r"[1-9]\d*\s*[]:]", str(splits[0])),
            f"in fold {k}, {splits[0]!r} has a bound without `%`, which counts rows.",
        )
        require(
            not set(training) & set(validation),
            f"in fold {k}, {splits[0]!r} includes validation rows. Leave that fifth out.",
        )
        require(
            training == others,
            f"fold {k} trains on {len(training)} rows, and should use each of the other "
            f"{total - fifth} once. Take the rows on both sides of the validation part.",
        )


@exercise("11.2", answer="balanced")
def _balanced(balanced: Any) -> None:
    y = np.random.default_rng(2).permutation(np.repeat([2, 5, 7], [30, 12, 3]))
    x = np.column_stack([np.arange(len(y)), y]).astype("float32")
    stream = balanced(x.copy(), y.copy(), 4)
    require(isinstance(stream, Iterator), "`balanced` should be a generator: use `yield`.")
    batches = [tuple(map(np.asarray, batch)) for batch in islice(stream, 200)]
    require(
        len(batches) == 200,
        "the generator ran out, and Keras cannot rewind it. Put the loop in `while True`.",
    )
    for inputs, labels in batches:
        counts = {label: int(np.sum(labels == label)) for label in (2, 5, 7)}
        require(
            len(labels) == 12 and set(counts.values()) == {4},
            f"with `per_class` 4, a batch has these rows of each class: {counts}. "
            "Draw from each class separately, and let a rare class repeat its rows.",
        )
        require(
            inputs.shape == (12, 2) and np.isin(inputs, x).all(),
            "the inputs have changed. Yield the rows of `x` as they are, with no scaling.",
        )
        require(
            close(inputs[:, 1], labels),
            "the inputs no longer match their labels. Index both with the same row numbers.",
        )
    drawn = [frozenset(inputs[:, 0].tolist()) for inputs, _ in batches]
    require(
        len(set(drawn)) > 1,
        "every batch holds the same rows. Seed once, before the loop, and draw inside it.",
    )
    require(
        not frozenset().union(*drawn[:3]) >= set(np.flatnonzero(y == 2)[:12].tolist()),
        "the rows of a class come in their stored order. Draw them at random.",
    )
    require(
        len(frozenset().union(*drawn)) == len(y),
        "after 200 batches, some rows have never been used. Draw from the whole of each class.",
    )


@exercise("11.3", answer="as_dataset")
def _as_dataset(as_dataset: Any) -> None:
    generator = np.random.default_rng(3)
    values = generator.uniform(0, 99, (10, 2, 5))
    _try_batches(as_dataset, values[:, 0].astype("float32"), np.arange(10, dtype="int64"))
    _try_batches(as_dataset, values.astype("uint8"), np.eye(10, 3, dtype="float32"))


def _try_batches(as_dataset: Any, x: np.ndarray, y: np.ndarray) -> None:
    def make_batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(x), 4):
            yield x[start : start + 4], y[start : start + 4]

    dataset = as_dataset(make_batches)
    _require_dataset(dataset)
    specs = dataset.element_spec
    require(isinstance(specs, tuple) and len(specs) == 2, "each element should be a pair.")
    for name, spec, array in zip(["inputs", "labels"], specs, (x, y), strict=True):
        require(
            spec.dtype == array.dtype,
            f"{array.dtype} {name} became {spec.dtype.name}. Take the dtype from a batch.",
        )
        require(
            spec.shape.rank == array.ndim and spec.shape[1:] == array.shape[1:],
            f"{name} of shape {array[:4].shape} were declared as {spec.shape}. "
            "Take the later axes from a batch.",
        )
        require(
            spec.shape[0] is None,
            "the signature fixes the batch size, so the short last batch will be refused. "
            "Write `None` for the first axis.",
        )
    for reading in ["first", "second"]:
        batches = list(islice(dataset.as_numpy_iterator(), 10))
        require(
            len(batches) <= 3,
            "one reading gives more than the generator's 3 batches. Leave out `repeat` and "
            "`unbatch`: a dataset starts again by itself each time that it is read.",
        )
        require(
            len(batches) == 3,
            f"the {reading} reading gave {len(batches)} of the 3 batches. A generator is used up "
            "as it is read: give `from_generator` the function, so that it can start a new one.",
        )
        inputs, labels = (np.concatenate(part) for part in zip(*batches, strict=True))
        require(close(inputs, x) and close(labels, y), "the batches' values have changed.")


@exercise("11.4", answer="assemble")
def _assemble(assemble: Any) -> None:
    total = 1000
    loads: list[None] = []
    jitters: list[None] = []

    # Rows are (key, 0), and noise reaches only the second column.
    @tf.autograph.experimental.do_not_convert
    def load(key: tf.Tensor) -> tf.Tensor:
        require(key.shape.rank == 0, "`load` takes one key at a time. Map it before `batch`.")
        tf.numpy_function(lambda: loads.append(None), [], [])
        return tf.cast(key, tf.float32) * [1.0, 0.0]

    @tf.autograph.experimental.do_not_convert
    def jitter(rows: tf.Tensor) -> tf.Tensor:
        def count() -> np.float32:
            jitters.append(None)
            return np.float32(len(jitters))

        return rows + tf.reshape(tf.numpy_function(count, [], tf.float32), ()) * [0.0, 1.0]

    dataset = assemble(tf.data.Dataset.range(total), load, jitter)
    _require_dataset(dataset)
    epochs = [list(islice(dataset.as_numpy_iterator(), total + 1)) for _ in range(2)]
    require(len(epochs[0]) <= total, "one pass should be one epoch. Leave out `repeat`.")
    require(
        [batch.shape for batch in epochs[0]].count((16, 2)) == total // 16,
        "the elements should be batches of 16 loaded rows.",
    )
    first, second = (np.concatenate(epoch) for epoch in epochs)
    require(
        sorted(first[:, 0]) == list(range(total)),
        f"an epoch has {len(first)} rows, and should hold each of the {total} once. Keep the tail.",
    )
    require(
        len(loads) == total,
        f"`load` ran {len(loads)} times for {total} keys in two epochs. Put `cache` after it.",
    )
    require(first[:, 1].all(), "the rows have no noise. Map `jitter` over them.")
    require(
        not set(first[:, 1]) & set(second[:, 1]),
        "the second epoch has the same noise as the first. Map `jitter` after the cache.",
    )
    require(
        not close(first[:, 0], second[:, 0]),
        "both epochs have the same order. Shuffle after the cache, and leave "
        "`reshuffle_each_iteration` on.",
    )
    groups = [{frozenset(batch[:, 0]) for batch in epoch} for epoch in epochs]
    require(
        groups[0] != groups[1],
        "the same rows always share a batch. Shuffle after the cache and before `batch`.",
    )
    require(
        first[:160, 0].max() >= 0.85 * total,
        f"of {total} rows, the late ones never come early. Give `shuffle` a buffer for them all.",
    )
    require(
        len(jitters) <= 2 * len(epochs[0]),
        f"`jitter` ran {len(jitters) // 2} times an epoch, and {len(epochs[0])} would do. "
        "Map it after `batch`.",
    )
