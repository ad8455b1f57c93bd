"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

BUILDER = """
def deep_network(meta, depth=1, units=32):
    hidden = [layers.Dense(units, activation={activation!r}) for _ in range(depth)]
    return keras.Sequential(
        [keras.Input(meta["input_shape_"]), {flatten} *hidden, layers.Dense({classes})]
    )
"""
RIGHT = {"activation": "relu", "flatten": "layers.Flatten(),", "classes": 'meta["n_classes_"]'}

SEARCH = """
def make_search(network):
    grid = {{"scale": {scalers}, "net__model__depth": [1, 2], "{batch}": [32, 128]}}
    return GridSearchCV(Pipeline([("scale", MinMaxScaler()), ("net", network)]), grid)
"""

AVERAGE = """
class SeedAverage(ClassifierMixin, BaseEstimator):
    def __init__(self, estimator, n_seeds=3):
        self.estimator, self.n_seeds, self.members = estimator, n_seeds, []

    def fit(self, X, y):
        self.members {assign} [{member}.fit(X, y) for seed in range(self.n_seeds)]
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.mean([member.predict_proba(X) for member in self.members], axis=0)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
"""
SEEDED = ".set_params(random_state=seed)"

WRONG = {
    "15.1": {
        "Flatten the images": BUILDER.format(**RIGHT | {"flatten": ""}),
        "Size the last layer": BUILDER.format(**RIGHT | {"classes": "10"}),
        "Flatten before it": """
def deep_network(meta, depth=1, units=32):
    hidden = [layers.Dense(units, activation="relu") for _ in range(depth)]
    last = layers.Dense(meta["n_classes_"])
    return keras.Sequential([keras.Input(meta["input_shape_"]), *hidden, layers.Flatten(), last])
""",
        "takes no activation": BUILDER.format(**RIGHT | {"classes": 'meta["n_classes_"], "tanh"'}),
        "still a linear model": BUILDER.format(**RIGHT | {"activation": None}),
    },
    "15.2": {
        "three neighbouring red values": """
def as_colour_images(rows):
    side = round((rows.shape[1] / 3) ** 0.5)
    return rows.reshape(-1, side, side, 3)
""",
        "height and width have changed places": """
def as_colour_images(rows):
    side = round((rows.shape[1] / 3) ** 0.5)
    return rows.reshape(-1, 3, side, side).swapaxes(1, 3)
""",
    },
    "15.3": {
        "belongs to the estimator": SEARCH.format(
            scalers="[MinMaxScaler(), StandardScaler()]", batch="net__model__batch_size"
        ),
        "belongs to the builder": SEARCH.format(
            scalers="[MinMaxScaler(), StandardScaler()]", batch="net__batch_size"
        ).replace("model__depth", "depth"),
        "holds a class": SEARCH.format(
            scalers="[MinMaxScaler, StandardScaler]", batch="net__batch_size"
        ),
        "never tries StandardScaler": SEARCH.format(
            scalers="[MinMaxScaler()]", batch="net__batch_size"
        ),
    },
    "15.4": {
        "Work on clones": AVERAGE.format(assign="=", member="self.estimator" + SEEDED),
        "the same seed": AVERAGE.format(assign="=", member="clone(self.estimator)"),
        "a new clone for each seed": AVERAGE.format(assign="=", member="copy" + SEEDED).replace(
            "        self.members =", "        copy = clone(self.estimator)\n        self.members ="
        ),
        "start from nothing": AVERAGE.format(assign="+=", member="clone(self.estimator)" + SEEDED),
    },
}
