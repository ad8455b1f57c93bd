"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

BUILDER = """
def deep_network(meta, depth=1, units=32):
    hidden = [layers.Dense(units, activation={activation!r}) for _ in range(depth)]
    return keras.Sequential(
        [keras.Input(meta["input_shape_"]), {flatten} *hidden, layers.Dense({classes})]
    )
"""
SOUND = {"activation": "relu", "flatten": "layers.Flatten(),", "classes": 'meta["n_classes_"]'}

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
        "Flatten the images": BUILDER.format(**SOUND | {"flatten": ""}),
        "Size the last layer": BUILDER.format(**SOUND | {"classes": "10"}),
        "Flatten before it": """
def deep_network(meta, depth=1, units=32):
    hidden = [layers.Dense(units, activation="relu") for _ in range(depth)]
    last = layers.Dense(meta["n_classes_"])
    return keras.Sequential([keras.Input(meta["input_shape_"]), *hidden, layers.Flatten(), last])
""",
        "takes no activation": BUILDER.format(**SOUND | {"classes": 'meta["n_classes_"], "tanh"'}),
        "still a linear model": BUILDER.format(**SOUND | {"activation": None}),
        "not even a softmax": """
def deep_network(meta, depth=1, units=32):
    hidden = [layers.Dense(units, "relu") for _ in range(depth)]
    head = [layers.Dense(meta["n_classes_"]), layers.Softmax()]
    return keras.Sequential(
        [keras.Input(meta["input_shape_"]), layers.Flatten(), *hidden, *head]
    )
""",
        "not the logits": """
def deep_network(meta, depth=1, units=32):
    hidden = [layers.Dense(units, "relu") for _ in range(depth)]
    return keras.Sequential(
        [
            keras.Input(meta["input_shape_"]),
            layers.Flatten(),
            *hidden,
            layers.Dense(meta["n_classes_"], "softmax"),
        ]
    )
""",
        "one layer several times": """
def deep_network(meta, depth=1, units=32):
    hidden = [layers.Dense(units, "relu")] * depth
    last = layers.Dense(meta["n_classes_"])
    return keras.Sequential(
        [keras.Input(meta["input_shape_"]), layers.Flatten(), *hidden, last]
    )
""",
    },
    "15.2": {
        "in the wrong places": """
def as_colour_images(rows):
    side = round((rows.shape[1] / 3) ** 0.5)
    return rows.reshape(-1, side, 3, side).swapaxes(2, 3)
""",
        "no scaling": """
def as_colour_images(rows):
    side = round((rows.shape[1] / 3) ** 0.5)
    return rows.reshape(-1, 3, side, side).transpose(0, 2, 3, 1) / 255
""",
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
        "Work out the side": """
def as_colour_images(rows):
    return rows.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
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
        "its step's name": """
def make_search(network):
    grid = {
        "scale": [MinMaxScaler(), StandardScaler()],
        "net__model__depth": [1, 2],
        "batch_size": [32, 128],
    }
    return GridSearchCV(Pipeline([("scale", MinMaxScaler()), ("net", network)]), grid)
""",
        "in one dictionary": """
def make_search(network):
    grid = [
        {"scale": [MinMaxScaler(), StandardScaler()]},
        {"net__model__depth": [1, 2], "net__batch_size": [32, 128]},
    ]
    return GridSearchCV(Pipeline([("scale", MinMaxScaler()), ("net", network)]), grid)
""",
    },
    "15.4": {
        "Work on clones": AVERAGE.format(assign="=", member="self.estimator" + SEEDED),
        "the same seed": AVERAGE.format(assign="=", member="clone(self.estimator)"),
        "a new clone for each seed": AVERAGE.format(assign="=", member="copy" + SEEDED).replace(
            "        self.members =", "        copy = clone(self.estimator)\n        self.members ="
        ),
        "start from nothing": AVERAGE.format(assign="+=", member="clone(self.estimator)" + SEEDED),
        "end in an underscore": """
class SeedAverage(ClassifierMixin, BaseEstimator):
    def __init__(self, estimator, n_seeds=3):
        self.estimator, self.n_seeds = estimator, n_seeds

    def fit(self, X, y):
        self.members = [
            clone(self.estimator).set_params(random_state=seed).fit(X, y)
            for seed in range(self.n_seeds)
        ]
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.mean([member.predict_proba(X) for member in self.members], 0)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(1)]
""",
        "only store its arguments": """
class SeedAverage(ClassifierMixin, BaseEstimator):
    def __init__(self, estimator, n_seeds=3):
        self.estimator, self.n_seeds, self.models = estimator, n_seeds, []

    def fit(self, X, y):
        self.models = [
            clone(self.estimator).set_params(random_state=seed).fit(X, y)
            for seed in range(self.n_seeds)
        ]
        self.classes_ = self.models[0].classes_
        return self

    def predict_proba(self, X):
        return np.mean([member.predict_proba(X) for member in self.models], 0)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(1)]
""",
    },
}

RIGHT = {
    "15.1": [
        """
def deep_network(meta, depth=1, units=32):
    inputs = keras.Input(meta["input_shape_"])
    hidden = layers.Reshape((-1,))(inputs)
    for _ in range(depth):
        hidden = keras.ops.relu(layers.Dense(units)(hidden))
    return keras.Model(inputs, layers.Dense(len(meta["classes_"]))(hidden))
""",
    ],
    "15.3": [
        """
def make_search(network):
    scalers = [MinMaxScaler(), StandardScaler()]
    grid = {"feature_encoder": scalers, "model__depth": [1, 2], "batch_size": [32, 128]}
    return GridSearchCV(network, grid)
""",
    ],
}
