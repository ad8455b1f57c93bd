"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

WRONG = {
    "13.1": {
        "does not count from 0": """
def one_hot_of(labels, categories):
    flags = np.zeros((len(labels), len(categories)))
    for row, label in labels.items():
        flags[row] = [label == word for word in categories]
    return flags
""",
        "taken for positions": """
def one_hot_of(labels, categories):
    return np.array([[labels[row] == word for word in categories] for row in range(len(labels))])
""",
        "Compare whole labels": """
def one_hot_of(labels, categories):
    return np.column_stack([labels.str.contains(word, na=False) for word in categories])
""",
        "alphabetical order": """
def one_hot_of(labels, categories):
    return pd.get_dummies(labels).to_numpy()
""",
        "must come from `categories`": """
def one_hot_of(labels, categories):
    return pd.get_dummies(labels).filter(categories).to_numpy()
""",
        "a code of -1": """
def one_hot_of(labels, categories):
    return np.eye(len(categories))[pd.Index(categories).get_indexer(labels)]
""",
        "gives NaN": """
def one_hot_of(labels, categories):
    flags = pd.DataFrame(np.eye(len(categories)), index=categories)
    return flags.reindex(labels).to_numpy()
""",
        "even a gap": """
def one_hot_of(labels, categories):
    return np.array([[label == c for c in categories] for label in labels.dropna()], int)
""",
    },
    "13.2": {
        "Round their number up": """
def threshold_for(y, scores, wanted):
    return np.sort(scores[y == 1])[::-1][int(wanted * y.sum()) - 1]
""",
        "from the highest score down": """
def threshold_for(y, scores, wanted):
    return np.sort(scores[y == 1])[int(np.ceil(wanted * y.sum())) - 1]
""",
        "a higher threshold": """
def threshold_for(y, scores, wanted):
    return scores[y == 1].min()
""",
        "drop_intermediate": """
def threshold_for(y, scores, wanted):
    _, recall, thresholds = metrics.roc_curve(y, scores)
    return thresholds[np.argmax(recall >= wanted)]
""",
    },
    "13.3": {
        "corrected odds": """
def real_probability(p, share):
    return p / (1 - p) * share / (1 - share)
""",
        "you scaled the probabilities": """
def real_probability(p, share):
    return p * share / 0.5
""",
        "did not fall": """
def real_probability(p, share):
    odds = p / (1 - p) * (1 - share) / share
    return odds / (1 + odds)
""",
        "of a negative": """
def real_probability(p, share):
    odds = p / (1 - p) * share / (1 - share)
    return 1 / (1 + odds)
""",
    },
    "13.4": {
        "rows on both sides": """
def hold_out(patients, fraction, seed):
    return np.random.default_rng(seed).random(len(patients)) < fraction
""",
        "without replacement": """
def hold_out(patients, fraction, seed):
    everyone = np.unique(patients)
    drawn = np.random.default_rng(seed).choice(everyone, round(fraction * len(everyone)))
    return np.isin(patients, drawn)
""",
        "changed places": """
def hold_out(patients, fraction, seed):
    everyone = np.random.default_rng(seed).permutation(np.unique(patients))
    return np.isin(patients, everyone[round(fraction * len(everyone)) :])
""",
        "every seed": """
def hold_out(patients, fraction, seed):
    everyone = np.unique(patients)
    return np.isin(patients, everyone[: round(fraction * len(everyone))])
""",
        "with many rows": """
def hold_out(patients, fraction, seed):
    shuffled = pd.unique(np.random.default_rng(seed).permutation(patients))
    return np.isin(patients, shuffled[: round(fraction * len(shuffled))])
""",
        "made with `seed`": """
def hold_out(patients, fraction, seed):
    everyone = np.random.default_rng(0).permutation(np.unique(patients))
    return np.isin(patients, everyone[: round(fraction * len(everyone))])
""",
    },
}
