"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

FOLD = """
def fold(k):
    low, high = 20 * k, 20 * (k + 1)
    return f"{}", f"{}"
"""
BALANCED = """
def balanced(x, y, per_class):
    rng = np.random.default_rng(0)
    groups = [np.flatnonzero(y == label) for label in np.unique(y)]
    {loop}:
        rows = np.concatenate([{draw} for group in groups])
        yield x[rows], y[rows]
"""
AS_DATASET = """
def as_dataset(make_batches):
    stream = make_batches()
    signature = tuple(tf.TensorSpec({shape}, part.dtype) for part in next(stream))
    return tf.data.Dataset.from_generator({source}, output_signature=signature)
"""
ASSEMBLE = """
def assemble(keys, load, jitter):
    return keys.map(load).{}
"""

WRONG = {
    "11.1": {
        "has a bound without `%`": FOLD.format(
            "train[:{low}%]+train[{high}:]", "train[{low}%:{high}%]"
        ),
        "counts rows": FOLD.format("train[:{low}]+train[{high}:]", "train[{low}:{high}]"),
        "both sides": FOLD.format("train[{high}%:]", "train[{low}%:{high}%]"),
        "includes validation rows": FOLD.format("train", "train[{low}%:{high}%]"),
        "counts from 0": """
def fold(k):
    low, high = 20 * (k - 1), 20 * k
    return f"train[:{low}%]+train[{high}%:]", f"train[{low}%:{high}%]"
""",
        "plus sign": """
def fold(k):
    low, high = 20 * k, 20 * (k + 1)
    return [f"train[:{low}%]", f"train[{high}%:]"], f"train[{low}%:{high}%]"
""",
    },
    "11.2": {
        "Seed once": BALANCED.format(
            loop="while True", draw="np.random.default_rng(0).choice(group, per_class)"
        ),
        "let a rare class repeat": BALANCED.format(
            loop="while True", draw="rng.permutation(group)[:per_class]"
        ),
        "ran out": BALANCED.format(
            loop="for _ in range(len(y) // per_class)", draw="rng.choice(group, per_class)"
        ),
        "with no scaling": """
def balanced(x, y, per_class):
    while True:
        rows = np.concatenate(
            [np.random.choice(np.where(y == c)[0], per_class) for c in set(y)]
        )
        yield x[rows] / 255, y[rows]
""",
        "stored order": """
def balanced(x, y, per_class):
    turns = [itertools.cycle(np.flatnonzero(y == label)) for label in np.unique(y)]
    while True:
        rows = [next(turn) for turn in turns for _ in range(per_class)]
        yield x[rows], y[rows]
""",
    },
    "11.3": {
        "float32 labels became int64": """
def as_dataset(make_batches):
    x, y = next(make_batches())
    inputs = tf.TensorSpec((None, *x.shape[1:]), x.dtype)
    labels = tf.TensorSpec((None, *y.shape[1:]), tf.int64)
    return tf.data.Dataset.from_generator(make_batches, output_signature=(inputs, labels))
""",
        "labels of shape (4, 3)": """
def as_dataset(make_batches):
    x, y = next(make_batches())
    signature = tf.TensorSpec((None, *x.shape[1:]), x.dtype), tf.TensorSpec((None,), y.dtype)
    return tf.data.Dataset.from_generator(make_batches, output_signature=signature)
""",
        "fixes the batch size": AS_DATASET.format(shape="part.shape", source="make_batches"),
        "used up": AS_DATASET.format(shape="(None, *part.shape[1:])", source="lambda: stream"),
        "Leave out `repeat`": """
def as_dataset(make_batches):
    first = next(make_batches())
    signature = tuple(tf.TensorSpec((None, *p.shape[1:]), p.dtype) for p in first)
    return tf.data.Dataset.from_generator(make_batches, output_signature=signature).repeat()
""",
    },
    "11.4": {
        "after the cache and before `batch`": ASSEMBLE.format(
            "shuffle(1000).cache().batch(16).shuffle(100).map(jitter)"
        ),
        "Put `cache` after it": """
def assemble(keys, load, jitter):
    return keys.cache().map(load).shuffle(1000).batch(16).map(jitter)
""",
        "same noise": ASSEMBLE.format("map(jitter).cache().shuffle(1000).batch(16)"),
        "same order": ASSEMBLE.format("shuffle(1000).cache().batch(16).map(jitter)"),
        "Map it after `batch`": ASSEMBLE.format("cache().shuffle(1000).map(jitter).batch(16)"),
        "never come early": """
def assemble(keys, load, jitter):
    return keys.map(load).cache().shuffle(256).batch(16).map(jitter)
""",
        "reshuffle_each_iteration": """
def assemble(keys, load, jitter):
    rows = keys.map(load).cache().shuffle(1000, reshuffle_each_iteration=False)
    return rows.batch(16).map(jitter)
""",
    },
}

RIGHT = {
    "11.4": [
        ASSEMBLE.format("cache().shuffle(1000).batch(1000).map(jitter).unbatch().batch(16)"),
    ],
}
