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
        "counts rows": FOLD.format("train[:{low}]+train[{high}:]", "train[{low}:{high}]"),
        "both sides": FOLD.format("train[{high}%:]", "train[{low}%:{high}%]"),
        "includes validation rows": FOLD.format("train", "train[{low}%:{high}%]"),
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
    },
    "11.3": {
        "fixes the batch size": AS_DATASET.format(shape="part.shape", source="make_batches"),
        "used up": AS_DATASET.format(shape="(None, *part.shape[1:])", source="lambda: stream"),
    },
    "11.4": {
        "Put `cache` after it": """
def assemble(keys, load, jitter):
    return keys.cache().map(load).shuffle(1000).batch(16).map(jitter)
""",
        "same noise": ASSEMBLE.format("map(jitter).cache().shuffle(1000).batch(16)"),
        "same order": ASSEMBLE.format("shuffle(1000).cache().batch(16).map(jitter)"),
        "Map it after `batch`": ASSEMBLE.format("cache().shuffle(1000).map(jitter).batch(16)"),
    },
}
