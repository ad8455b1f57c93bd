"""Checks for lesson 23, text and attention."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy.special import softmax

from course_utils import datasets
from course_utils.exercises import close, exercise, require, require_close, require_shape

MOST_WEIGHTS = 60_000
LEVELS = {"bronze": 0.84, "silver": 0.87, "gold": 0.89}
TOO_GOOD = 0.93


@exercise("23.1", answer="window_mask")
def _window_mask(window_mask: Any) -> None:
    ids = np.array([[4, 9, 2, 7, 1, 3], [8, 5, 6, 0, 0, 0], [0, 0, 3, 3, 9, 2]])
    for window in (3, 1, 8):
        result = window_mask(ids.copy(), window)
        require_shape(result, (3, 6, 6), "for three texts of six ids, the mask")
        mask = np.asarray(result)
        require(mask.dtype == bool, f"the mask holds {mask.dtype}, and should hold booleans.")
        require(
            not np.triu(mask[0], 1).any(),
            "a query can see a later key. Queries are the rows, and `True` means visible.",
        )
        require(mask[0].diagonal().all(), "each real token should be able to see itself.")
        band = np.tri(6, dtype=bool) & ~np.tri(6, k=-window, dtype=bool)
        require(
            np.array_equal(mask[0], band),
            f"with a window of {window}, the six queries see {mask[0].sum(axis=1).tolist()} keys, "
            f"and should see {band.sum(axis=1).tolist()}. The query itself counts as one.",
        )
        require(
            not mask.transpose(0, 2, 1)[ids == 0].any(),
            "a query can see padding. Mask the keys, which are on the last axis.",
        )
        require(
            all(np.array_equal(mask[n][:, row > 0], band[:, row > 0]) for n, row in enumerate(ids)),
            "in a padded text, some real keys are hidden. Mask only keys, and leave the rows of "
            "padded queries alone.",
        )


@exercise("23.2", answer="attention_pool")
def _attention_pool(attention_pool: Any) -> None:
    generator = np.random.default_rng(2)
    vectors = generator.normal(size=(3, 5, 4)).astype("float32")
    query = generator.normal(size=4).astype("float32")
    real = np.arange(5) < np.array([[5], [2], [3]])
    result = attention_pool(tf.constant(vectors), tf.constant(query), tf.constant(real))
    require_shape(result, (3, 4), "the result", "The axis of the tokens should disappear.")
    require(
        not np.isnan(result).any(),
        "the result holds NaN, which is what 0 times infinity gives. Choose with `ops.where`.",
    )

    def pooled(weights: np.ndarray) -> np.ndarray:
        return np.einsum("bt,btd->bd", weights, vectors)

    scores = vectors @ query / 2
    masked = np.where(real, scores, -np.inf)
    mistakes = {
        "padding gets attention. Use `real` before the softmax.": softmax(scores, axis=1),
        "a score of zero still gets a weight. Make the padding's scores hugely negative.": (
            softmax(scores * real, axis=1)
        ),
        "the real tokens' weights do not add up to 1. Mask before the softmax, not after.": (
            softmax(scores, axis=1) * real
        ),
        "the scores are not scaled. Divide them by the square root of `d`.": (
            softmax(masked * 2, axis=1)
        ),
    }
    for message, weights in mistakes.items():
        require(not close(result, pooled(weights)), message)
    for divisor, name in [(4, "`d` itself"), (5**0.5, "the root of the number of tokens")]:
        require(
            not close(result, pooled(softmax(masked * 2 / divisor, axis=1))),
            f"the scores are divided by {name}. Use the square root of `d`, the last axis.",
        )
    steps = (
        "Check each step: divide the scores by the square root of `d`, mask them, take the softmax "
        "along the tokens, and add up the weighted vectors."
    )
    require_close(result, pooled(softmax(masked, axis=1)), "the result", steps)


@exercise("23.3", answer="top_k")
def _top_k(top_k: Any) -> None:
    logits = np.random.default_rng(3).normal(size=(3, 7)) + np.array([[0], [-4], [3]])
    ranks = np.argsort(np.argsort(-logits))
    for k, temperature in [(3, 1.0), (2, 0.5), (1, 2.0), (7, 2.0)]:
        result = top_k(logits.copy(), k, temperature)
        require_shape(result, (3, 7), "the result", "Keep every word in its place.")
        kept = np.asarray(result) > 1e-9
        require(
            (kept.sum(axis=1) == k).all(),
            f"with k = {k}, the rows keep {kept.sum(axis=1).tolist()} words. Find the k largest in "
            "each row, and remember that a logit of zero is not a probability of zero.",
        )
        require(np.array_equal(kept, ranks < k), "the words kept are not the likeliest ones.")
        require(
            close(np.sum(result, axis=1), np.ones(3)),
            "the rows do not add up to 1. Drop the other words before the softmax.",
        )
        expected = softmax(np.where(ranks < k, logits / temperature, -np.inf), axis=1)
        hint = "Divide the logits by the temperature."
        what = f"at temperature {temperature}, the part of the result that is not zero"
        require_close(np.asarray(result)[kept], expected[kept], what, hint)


@exercise("23.4", answer="small_reader")
def _small_reader(small_reader: Any) -> str:
    require(isinstance(small_reader, keras.Model), "`small_reader` should be a Keras model.")
    rows = datasets.definitions().iloc[-2000:]
    _, labels = np.unique(rows["category"], return_inverse=True)
    takes_strings = "Put the tokenizer inside the model, so that it takes raw strings."
    inputs = getattr(small_reader, "inputs", None) or []
    require(all(tensor.dtype == "string" for tensor in inputs), takes_strings)
    logits = small_reader(tf.constant(rows["definition"].tolist()), training=False)
    require_shape(logits, (2000, 10), "for 2,000 strings, the output")
    size = small_reader.count_params()
    require(
        size <= MOST_WEIGHTS,
        f"the model has {size:,} weights, and the limit is {MOST_WEIGHTS:,}. An embedding has "
        "one for each word and dimension.",
    )
    score = np.mean(np.argmax(logits, axis=1) == labels)
    found = f"accuracy {score:.4f} with {size:,} weights"
    require(
        score > 0.3,
        f"{found} is little better than guessing. Train the model, with the tokenizer that is "
        "inside it and the categories in alphabetical order.",
    )
    require(
        score < TOO_GOOD,
        f"{found} is too good for rows that the model has never seen. Leave the last 2,000 out "
        "of training.",
    )
    reached = [level for level, needed in LEVELS.items() if score >= needed]
    require(
        reached,
        f"{found} is short of bronze, {LEVELS['bronze']:.2f}. Try more words with narrower "
        "vectors, all the rows that you may use, and a learning rate near 0.02.",
    )
    return f"{found}: {reached[-1]}."
