"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

CLASSIFY = """
def classify(model, picture):
    logits = model.predict({batch}, verbose=0)
    return {result}
"""

STANDARDISE = """
def standardise(table):
    filled = np.where(np.isnan(table), np.nanmean(table, axis=0), table)
    centred, spread = filled - filled.mean(axis=0), filled.std(axis=0)
    return {}
"""

SPLIT = """
def split(x, y, n_val):
    generator = np.random.default_rng(0)
    order = generator.permutation(len(x))
    val, train = {}
    return x[train], y[train], x[val], y[val]
"""

WRONG = {
    "32.1": {
        "which axis holds the classes": CLASSIFY.format(
            batch="picture[None]", result="int(logits.argmax(axis=0)[0])"
        ),
        "a batch of one picture": CLASSIFY.format(batch="picture", result="int(logits.argmax())"),
        "not an array": CLASSIFY.format(batch="picture[None]", result="logits.argmax(axis=1)"),
        "the largest logit": CLASSIFY.format(batch="picture[None]", result="int(logits.max())"),
    },
    "32.2": {
        "What is it divided by": STANDARDISE.format("centred / spread"),
        "every column": STANDARDISE.format("centred[:, spread > 0] / spread[spread > 0]"),
        "however small": STANDARDISE.format("centred / np.maximum(spread, 1)"),
        "should be 0 too": STANDARDISE.format("np.where(spread > 0, centred / spread, filled)"),
        "a gap is still NaN": """
def standardise(table):
    return (table - np.nanmean(table, axis=0)) / (np.nanstd(table, axis=0) + 1e-7)
""",
        "its column's mean": """
def standardise(table):
    filled = np.where(np.isnan(table), np.nanmedian(table, axis=0), table)
    return (filled - filled.mean(axis=0)) / (filled.std(axis=0) + 1e-7)
""",
        "Work on a copy": """
def standardise(table):
    table[:] = np.where(np.isnan(table), np.nanmean(table, axis=0), table)
    return (table - table.mean(axis=0)) / (table.std(axis=0) + 1e-7)
""",
    },
    "32.3": {
        "also training rows": SPLIT.format("order[:n_val], generator.permutation(len(x))[n_val:]"),
        "one block of neighbours": SPLIT.format("slice(n_val), slice(n_val, None)"),
        "rows are held out": SPLIT.format("order[n_val:], order[:n_val]"),
        "Use each row once": SPLIT.format("generator.choice(order[:n_val], n_val), order[n_val:]"),
        "no longer belong": """
def split(x, y, n_val):
    generator = np.random.default_rng(0)
    x, y = generator.permutation(x), generator.permutation(y)
    return x[n_val:], y[n_val:], x[:n_val], y[:n_val]
""",
    },
}

RIGHT = {
    "32.1": [
        CLASSIFY.format(batch="np.expand_dims(picture, 0)", result="np.argmax(logits)"),
        """
def classify(model, picture):
    return int(tf.argmax(model(picture[None])[0]))
""",
    ],
    "32.2": [
        STANDARDISE.format("centred / (spread + 1e-7)"),
        STANDARDISE.format("np.nan_to_num(centred / spread)"),
        STANDARDISE.format("(centred / np.where(spread == 0, 1, spread)).astype('float32')"),
    ],
    "32.3": [
        SPLIT.format("order[-n_val:], order[:-n_val]"),
        """
def split(x, y, n_val):
    held_out = np.zeros(len(x), bool)
    held_out[np.random.default_rng(1).choice(len(x), n_val, replace=False)] = True
    return x[~held_out], y[~held_out], x[held_out], y[held_out]
""",
    ],
}
