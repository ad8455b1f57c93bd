"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

CALIBRATION = """
def calibration_error(y, p, bins):
    which = np.minimum((p * bins).astype(int), {last})
    gaps = pd.Series(p - y).groupby(which)
    return {result}
"""
SHUFFLE = """
def shuffle_together(rows, names):
    result = {}
    for name in names:
        result[name] = {}
    return result
"""
LOOKUP = """
def make_lookup(words, at_least):
    return layers.StringLookup(vocabulary=[w for w in set(words) if words.count(w) > {}])
"""
BUSY = """
def busy_probability(rows):
    return {}
"""
TREES = """
def design(rows):
    clock = [rows["hour"].str[:2].astype(int), rows["day"] == "working"]
    return np.column_stack([*clock, rows[["temperature", "humidity", "wind"]]])


known = datasets.bike_rentals().set_index("time").loc["2011-04":"{end}"]
reports = known[["temperature", "humidity", "wind"]].shift(freq="h")
known = known[["working_day", "rentals"]].join(reports, how="inner")
known["hour"] = known.index.strftime("%H:00")
known["day"] = np.where(known["working_day"], "working", "off")
model = HistGradientBoostingClassifier(max_iter=80, max_leaf_nodes=8, early_stopping=False)
with threadpool_limits(1):
    model.fit(design(known), known["rentals"] >= 250)
"""

WRONG = {
    "26.1": {
        "Weight each": CALIBRATION.format(last="bins - 1", result="gaps.mean().abs().mean()"),
        "cancel": CALIBRATION.format(last="bins - 1", result="abs(gaps.sum().sum()) / len(y)"),
        "exactly 1": CALIBRATION.format(last="bins", result="gaps.sum().abs().sum() / len(y)"),
    },
    "26.2": {
        "Work on a copy": SHUFFLE.format("rows", "rows[name].to_numpy()[::-1]"),
        "old order": SHUFFLE.format("rows.copy()", "rows[name].sample(frac=1)"),
        "at random": SHUFFLE.format("rows.copy()", "rows[name].to_numpy()[::-1]"),
        "shuffled apart": SHUFFLE.format("rows.copy()", "rows[name].sample(frac=1).to_numpy()"),
    },
    "26.3": {
        "a code of its own": LOOKUP.format("0"),
        "Exactly `at_least`": LOOKUP.format("at_least"),
    },
    "26.4": {
        "bronze needs": BUSY.format("np.full(len(rows), 0.2)"),
        "one probability for each row": BUSY.format("np.full((len(rows), 2), 0.5)"),
        "from 0 to 1": BUSY.format('rows["temperature"] - 0.5'),
        "changes with the other rows": BUSY.format('rows["temperature"].rank(pct=True)'),
        "column 1": TREES.format(end="2011-11")
        + BUSY.format("model.predict_proba(design(rows))[:, 0]"),
        "0 or 1": TREES.format(end="2011-11") + BUSY.format("model.predict(design(rows))"),
        "too good": TREES.format(end="2011-12").replace("max_iter=80, max_leaf_nodes=8, ", "")
        + BUSY.format("model.predict_proba(design(rows))[:, 1]"),
    },
}

RIGHT = {
    "26.4": [
        TREES.format(end="2011-11")
        + BUSY.format("tf.constant(model.predict_proba(design(rows))[:, 1:])"),
    ],
}
