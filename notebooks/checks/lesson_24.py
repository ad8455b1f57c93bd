"""Checks for lesson 24, pretrained Transformers."""

import functools
import re
import unicodedata
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from course_utils import datasets
from course_utils.exercises import close, exercise, require, require_close, require_shape

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
UNKNOWN, FIRST, LAST = 100, 101, 102
MOST_TEXTS, MOST_CHARACTERS = 3, 150
SCORED = 1000
LEVELS = {"bronze": 0.70, "silver": 0.76, "gold": 0.78}


@exercise("24.1", answer="nearest")
def _nearest(nearest: Any) -> None:
    generator = np.random.default_rng(1)
    queries = generator.normal(size=(3, 6))
    documents = generator.normal(size=(20, 6)) * generator.uniform(0.1, 10, size=(20, 1))
    products = queries @ documents.T
    ranked = np.argsort(-products / np.linalg.norm(documents, axis=1))
    for k in (4, 1, 20):
        result = nearest(queries.copy(), documents.copy(), k)
        require_shape(result, (3, k), f"for three queries and k = {k}, the result")
        require(np.asarray(result).dtype.kind in "iu", "return row numbers, not similarities.")
        require(
            not close(result, np.argsort(-products)[:, :k]),
            "long documents win, as with a plain dot product. Divide each by its length.",
        )
        require(
            not close(result, ranked[:, ::-1][:, :k]),
            "these are the least similar documents. `argsort` starts with the smallest.",
        )
        require(
            close(np.sort(result), np.sort(ranked[:, :k])),
            "these are not the documents of highest cosine similarity. Take each row's own length.",
        )
        require(close(result, ranked[:, :k]), "the documents are right. Put the best one first.")


@exercise("24.2", answer="passages")
def _passages(passages: Any) -> None:
    for length, size, overlap in [(17, 8, 2), (14, 8, 2), (6, 8, 2), (2, 9, 3), (11, 6, 0)]:
        ids = list(range(1000, 1000 + length))
        result = passages(ids.copy(), size, overlap)
        require(result is not None, "the result is None: is a `return` missing?")
        case = f"for {length} ids, size {size} and overlap {overlap},"
        found = [list(passage) for passage in result]
        require(found, f"{case} there is no passage. A short text needs one too.")
        require(
            all(passage[:1] == [FIRST] and passage[-1:] == [LAST] for passage in found),
            "every passage should start with 101 and end with 102.",
        )
        lengths = [len(passage) for passage in found]
        require(
            max(lengths) <= size,
            f"{case} the lengths are {lengths}. `size` includes the two special tokens.",
        )
        require(
            sum(ids[-1] in passage for passage in found) <= 1,
            f"{case} a passage at the end holds nothing new. Stop once the text is covered.",
        )
        require(ids[-1] in found[-1], f"{case} the end of the text is lost.")
        for number, passage in enumerate(found):
            start = number * (size - 2 - overlap)
            expected = ids[start : start + size - 2]
            require(
                passage[1:-1] == expected,
                f"{case} passage {number} holds {passage[1:-1]}, and should hold {expected}. "
                "Fill each passage, and start it `overlap` ids before the last one ended.",
            )


@exercise("24.3", answer="merge")
def _merge(merge: Any) -> None:
    generator = np.random.default_rng(3)
    kernel, bias, down, up, x = (
        generator.normal(size=shape).astype("float32")
        for shape in [(5, 7), (7,), (5, 2), (2, 7), (4, 5)]
    )
    dense = keras.layers.Dense(7)
    dense.build((None, 5))
    dense.set_weights([kernel, bias])
    merged = merge(dense, down.copy(), up.copy())
    require(isinstance(merged, keras.layers.Dense), "`merge` should return a `Dense` layer.")
    require(
        close(dense(x), x @ kernel + bias),
        "the original layer has changed. Put the merged weights in a new one.",
    )
    result, correction = merged(x), x @ down @ up
    require(not close(result, x @ kernel + correction), "the bias is lost. Copy it too.")
    require(
        not close(result, correction + bias),
        "the pretrained kernel is lost. The adapter is added to it, and does not replace it.",
    )
    require_close(result, x @ kernel + bias + correction, "the merged layer's output")


@exercise("24.4", answer="descriptions")
def _descriptions(descriptions: Any) -> str:
    categories, labels = np.unique(_held_out()["category"].iloc[-SCORED:], return_inverse=True)
    require(isinstance(descriptions, dict), "`descriptions` should be a dict.")
    require(
        set(descriptions) == set(categories),
        f"the keys should be exactly the ten categories: {', '.join(categories)}.",
    )
    held_out = set(_held_out()["definition"])
    for category, texts in descriptions.items():
        require(
            np.ndim(texts) == 1 and all(isinstance(text, str) for text in texts),
            f"give {category!r} a list of strings, even if there is only one.",
        )
        require(
            1 <= len(texts) <= MOST_TEXTS,
            f"{category!r} has {len(texts)} texts, and may have 1 to {MOST_TEXTS}.",
        )
        require(
            max(map(len, texts)) <= MOST_CHARACTERS,
            f"a text for {category!r} is longer than {MOST_CHARACTERS} characters.",
        )
        # A short definition can be written again by chance.
        require(
            not any(text in held_out and len(text.split()) > 6 for text in texts),
            f"a text for {category!r} is one of the last 2,000 rows. Pick from the others.",
        )
    centres = _unit(np.array([_embed(list(descriptions[c])).mean(axis=0) for c in categories]))
    right = np.argmax(_held_out_vectors() @ centres.T, axis=1) == labels
    found = f"accuracy {right.mean():.4f}"
    reached = [level for level, needed in LEVELS.items() if right.mean() >= needed]
    require(
        reached,
        f"{found} is short of bronze, {LEVELS['bronze']:.2f}. Most of the misses are in "
        f"{categories[np.bincount(labels, ~right).argmax()]!r}: read some of its definitions, and "
        "write texts that sound like them.",
    )
    return f"{found}: {reached[-1]}."


# A check cannot use the notebook's model, so the challenge has MiniLM's forward pass here.


@functools.cache
def _held_out() -> Any:
    return datasets.definitions().iloc[-2000:]


@functools.cache
def _held_out_vectors() -> np.ndarray:
    return _embed(_held_out()["definition"].tolist()[-SCORED:])


@functools.cache
def _weights() -> dict[str, tf.Tensor]:
    from safetensors.numpy import load_file

    arrays = load_file(datasets.pretrained_file(MODEL, "model.safetensors"))
    with tf.init_scope():  # first called while `_encode` is traced
        return {name: tf.constant(array) for name, array in arrays.items()}


@functools.cache
def _vocabulary() -> dict[str, int]:
    pieces = datasets.pretrained_file(MODEL, "vocab.txt").read_text("utf-8").splitlines()
    return {piece: number for number, piece in enumerate(pieces)}


def _word_ids(word: str) -> list[int]:
    ids: list[int] = []
    while word:
        mark = "##" if ids else ""
        ends = [end for end in range(1, len(word) + 1) if mark + word[:end] in _vocabulary()]
        if not ends or len(word) > 100:
            return [UNKNOWN]
        ids.append(_vocabulary()[mark + word[: ends[-1]]])
        word = word[ends[-1] :]
    return ids


def _text_ids(text: str) -> list[int]:
    letters = unicodedata.normalize("NFD", text.lower())
    plain = "".join(c for c in letters if unicodedata.category(c) not in ("Mn", "Cf"))
    words = re.findall(r"[^\W_]+|\S", plain)
    return [FIRST, *(number for word in words for number in _word_ids(word)), LAST]


def _embed(texts: list[str]) -> np.ndarray:
    """Texts of one length go through together, so nothing needs a mask."""
    ids = [_text_ids(text) for text in texts]
    lengths = np.array([len(row) for row in ids])
    vectors = np.empty((len(texts), 384), dtype="float32")
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        vectors[rows] = _encode(np.array([ids[row] for row in rows], "int32"))
    return _unit(vectors)


@tf.function(input_signature=[tf.TensorSpec((None, None), "int32")], autograph=False)
def _encode(ids: tf.Tensor) -> tf.Tensor:
    batch, length = tf.unstack(tf.shape(ids))
    word, position, token_type = (
        _weights()[f"embeddings.{name}_embeddings.weight"]
        for name in ("word", "position", "token_type")
    )
    x = tf.gather(word, ids) + position[:length] + token_type[0]
    x = _norm(x, "embeddings.LayerNorm")
    for number in range(6):
        at = f"encoder.layer.{number}"
        query, key, value = (
            tf.reshape(_dense(x, f"{at}.attention.self.{part}"), (batch, length, 12, 32))
            for part in ("query", "key", "value")
        )
        attention = tf.nn.softmax(tf.einsum("bqhd,bkhd->bhqk", query, key) / 32**0.5)
        mixed = tf.reshape(tf.einsum("bhqk,bkhd->bqhd", attention, value), (batch, length, 384))
        x += _dense(mixed, f"{at}.attention.output.dense")
        x = _norm(x, f"{at}.attention.output.LayerNorm")
        hidden = tf.nn.gelu(_dense(x, f"{at}.intermediate.dense"))
        x = _norm(x + _dense(hidden, f"{at}.output.dense"), f"{at}.output.LayerNorm")
    return tf.reduce_mean(x, axis=1)


def _dense(x: tf.Tensor, name: str) -> tf.Tensor:
    return tf.einsum("bti,oi->bto", x, _weights()[f"{name}.weight"]) + _weights()[f"{name}.bias"]


def _norm(x: tf.Tensor, name: str) -> tf.Tensor:
    mean, variance = tf.nn.moments(x, axes=[-1], keepdims=True)
    standard = (x - mean) * tf.math.rsqrt(variance + 1e-12)
    return standard * _weights()[f"{name}.weight"] + _weights()[f"{name}.bias"]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
