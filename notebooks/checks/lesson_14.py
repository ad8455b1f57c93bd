"""Checks for lesson 14, ragged data."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from course_utils.exercises import close, exercise, require, require_close, require_shape


@exercise("14.1", answer="group_rows")
def _group_rows(group_rows: Any) -> None:
    generator = np.random.default_rng(1)
    ids = np.r_[12, 3, 7, generator.choice([3, 7, 12], 97, p=[0.5, 0.2, 0.3])]
    values = generator.normal(size=(100, 2)).astype("float32")
    result = group_rows(ids.copy(), values.copy())
    require(result is not None, "the result is None: is a `return` missing?")
    require(
        isinstance(result, tf.RaggedTensor),
        f"the result is a {type(result).__name__}, not a ragged tensor.",
    )
    rows = [np.array(row) for row in result.to_list()]
    require(
        len(rows) == 3,
        f"the ids 3, 7 and 12 gave {len(rows)} rows, and should give 3. An id that is skipped "
        "becomes an empty row, so renumber them.",
    )
    for row, key in zip(rows, [3, 7, 12], strict=True):
        expected = values[ids == key]
        require(
            close(np.sort(row, axis=0), np.sort(expected, axis=0)),
            f"the row for id {key} holds the wrong values. Sort the values along with their ids, "
            "smallest id first.",
        )
        require(
            close(row, expected),
            f"the row for id {key} has the right values in the wrong order. Use a stable sort.",
        )


@exercise("14.2", answer="masked_max")
def _masked_max(masked_max: Any) -> None:
    frames = np.random.default_rng(2).normal(size=(4, 6, 3)).astype("float32")
    frames[1] -= 5
    lengths = np.array([5, 2, 1, 3], dtype="int32")
    expected = np.array([row[:n].max(axis=0) for row, n in zip(frames, lengths, strict=True)])
    for width in (5, 6):  # padded to the longest sequence, and beyond it
        real = (np.arange(width) < lengths[:, None])[:, :, None]
        padded = np.where(real, frames[:, :width], np.float32(99))
        try:
            result = masked_max(tf.constant(padded), tf.constant(lengths))
        except (ValueError, tf.errors.InvalidArgumentError):
            require(
                width == 5,
                "this fails when the padding goes beyond the longest sequence. Make the mask as "
                "wide as `padded`.",
            )
            raise
        require_shape(result, (4, 3), "the result", "The axis of the frames should disappear.")
        require(
            not np.isnan(result).any(),
            "the result holds NaN, which is what 0 times infinity gives. Choose with `tf.where`.",
        )
        require(np.max(result) < 99, "the padding won the maximum. It need not be zero or small.")
        require(
            not close(result, (padded * real).max(axis=1)),
            "a sequence that is negative throughout got a maximum of 0. Zeroed padding still "
            "takes part.",
        )
        require_close(result, expected, "the result")
    for filler in (1e30, np.nan):
        padded = np.where(real, frames, np.float32(filler))
        require(
            close(masked_max(tf.constant(padded), tf.constant(lengths)), expected),
            f"padding that holds {filler} changes the result. Replace the padding, or cut it off, "
            "and do no arithmetic on it.",
        )


class _Summing:
    """Stands in for a model: adds up each sequence's frames, and notes the shapes of batches."""

    def __init__(self) -> None:
        self.shapes: list[tuple[int, ...]] = []

    def __call__(self, batch: Any, training: bool = False) -> tf.Tensor:
        require(not isinstance(batch, tf.RaggedTensor), "pad each batch before the model gets it.")
        self.shapes.append(np.shape(batch))
        return tf.reduce_sum(tf.cast(batch, tf.float32), axis=1)

    def predict_on_batch(self, batch: Any) -> np.ndarray:
        return np.asarray(self(batch))

    def predict(self, batch: Any, **options: Any) -> np.ndarray:
        require(not isinstance(batch, tf.data.Dataset), "call `model` on one batch at a time.")
        return self.predict_on_batch(batch)


@exercise("14.3", answer="predict_sorted")
def _predict_sorted(predict_sorted: Any) -> None:
    generator = np.random.default_rng(3)
    lengths = generator.permutation([2, 3, 3, 4, 10, 11, 12, 13, 40, 41, 42])
    values = generator.normal(size=(lengths.sum(), 2)).astype("float32")
    sequences = tf.RaggedTensor.from_row_lengths(values, lengths)
    model = _Summing()
    result = predict_sorted(model, sequences, 4)
    expected = tf.reduce_sum(sequences, axis=1).numpy()
    require_shape(result, (11, 2), "for 11 sequences, the result", "Keep the short last batch.")
    require(
        close(result, expected) or not close(np.sort(result, axis=0), np.sort(expected, axis=0)),
        "the outputs are right, but not in the original order. `np.argsort(order)` undoes `order`.",
    )
    require_close(result, expected, "the result", "Pad with zeros, and keep the floats.")
    # With 9 sequences, sharing them evenly among the batches leaves every batch short.
    fewer = _Summing()
    predict_sorted(fewer, sequences[:9], 4)
    for used, wanted in [(model, [3, 4, 4]), (fewer, [1, 4, 4])]:
        sizes = [shape[0] for shape in used.shapes]
        require(
            sorted(sizes) == wanted,
            f"with `size` 4, the model got batches of {sizes}. Fill every batch but one.",
        )
    computed = sum(shape[0] * shape[1] for shape in model.shapes)
    require(
        computed < 1.7 * lengths.sum(),
        f"the model read {computed} frames, of which {lengths.sum()} were real. Sort by length, "
        "and pad each batch only to its own longest sequence.",
    )


@exercise("14.4", answer="build_convolutional")
def _build_convolutional(build_convolutional: Any) -> None:
    model = build_convolutional()
    require(isinstance(model, keras.Model), "`build_convolutional` should return a Keras model.")
    generator = np.random.default_rng(4)
    short = generator.normal(size=(2, 5, 12)).astype("float32")
    require_shape(model(short), (2, 9), "for two sequences, the output")
    require(
        sum(len(weight.shape) == 3 and weight.shape[0] == 3 for weight in model.weights) == 2,
        "the model should have two `Conv1D` layers with a kernel size of 3.",
    )
    require(
        all(getattr(layer, "padding", "same") == "same" for layer in model.layers),
        'give both `Conv1D` layers `padding="same"`.',
    )
    # New biases are all zero, which hides faults that training would bring out.
    for weight in model.trainable_weights:
        weight.assign(generator.normal(0, 0.2, weight.shape))

    alone = np.asarray(model(short))
    require(not close(alone[0], alone[1]), "the output does not depend on the input.")
    some, more = (model(np.pad(short, [(0, 0), (0, zeros), (0, 0)])) for zeros in (4, 20))
    require(
        close(some, more, 3e-3),
        "the output goes on changing as the padding grows, so the mean counts padded frames. "
        "`Conv1D` drops a mask: pass it to the pooling layer yourself.",
    )
    require(
        close(alone, some, 3e-3),
        "the mean is masked, but padding still reaches the last real frame. The first `Conv1D` "
        "writes into the padded frames and the second reads them: set them back to zero between.",
    )
    with_zero, nearly = short.copy(), short.copy()
    with_zero[:, 2, 0], nearly[:, 2, 0] = 0, 1e-6
    require(
        close(model(with_zero), model(nearly), 3e-3),
        "a real frame that holds one zero was taken for padding. A frame is real if any of its "
        "values is not zero.",
    )
    _require_logits(model, short)
    _require_mean(model, short[:, :1])


def _require_logits(model: Any, sequences: np.ndarray) -> None:
    """A logit has no lower bound, so a huge kernel of one sign or the other sends it far down."""
    kernels = [weight for weight in model.trainable_weights if weight.shape[1:] == (9,)]
    require(kernels, "the model should end in a `Dense` layer with 9 units.")
    kernel, values, lowest = kernels[-1], kernels[-1].numpy(), 0.0
    for factor in (1000, -1000):
        kernel.assign(factor * values)
        lowest = min(lowest, np.min(model(sequences)))
    kernel.assign(values)
    require(lowest < -2, "the outputs should be logits, so the last layer takes no activation.")


def _require_mean(model: Any, frame: np.ndarray) -> None:
    """In a mean over one repeated frame, twice the length halves the effect of the ends."""
    five, ten, twenty = (np.asarray(model(np.repeat(frame, n, axis=1))) for n in (5, 10, 20))
    require(
        not close(five, ten) and close(five - ten, 2 * (ten - twenty), 3e-3),
        "the pooling is not a mean. Add up the real frames, and divide by how many there are.",
    )
