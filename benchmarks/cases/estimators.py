"""The estimators beside SciKeras, `keras.wrappers`, skorch and scikit-learn's own networks."""

import warnings
from functools import partial

import numpy as np
from measuring import after_first_call, peak_megabytes, timed

UNITS, RATES = [32, 128], [1e-3, 3e-3, 1e-2]
SETTINGS = {"epochs": 20, "batch_size": 32}


def digits(kind):
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    targets = {"regression": y / 9, "heads": np.column_stack([y, y % 2])}
    return (X / 16).astype("float32"), targets.get(kind, y)


def network(kind="classes", units=32):
    import keras
    from keras import layers

    inputs = hidden = keras.Input((64,))
    if kind == "convolutional":
        pictures = layers.Reshape((8, 8, 1))(inputs)
        hidden = layers.Flatten()(layers.Conv2D(8, 3, activation="relu")(pictures))
    hidden = layers.Dense(units, "relu")(hidden)
    if kind == "custom layer":

        class Halved(layers.Layer):
            def call(self, x):
                return x / 2

        hidden = Halved()(hidden)
    if kind == "heads":
        heads = [layers.Dense(n, "softmax", name=name) for name, n in [("digit", 10), ("odd", 2)]]
        return keras.Model(inputs, [head(hidden) for head in heads])
    last = layers.Dense(1) if kind == "regression" else layers.Dense(10, "softmax")
    return keras.Model(inputs, last(hidden))


def compiled(X, y, units=32, rate=1e-3):
    import keras

    model = network(units=units)
    model.compile(keras.optimizers.Adam(rate), "categorical_crossentropy")
    return model


def ours(kind):
    from course_utils.estimators import KerasClassifier, KerasRegressor

    wrapper = KerasRegressor if kind == "regression" else KerasClassifier
    grid = {"model__units": UNITS, "optimizer__learning_rate": RATES}
    return wrapper(network, model__kind=kind, random_state=0, **SETTINGS), grid


def scikeras(kind):
    from scikeras.wrappers import KerasClassifier

    loss = "sparse_categorical_crossentropy"
    model = KerasClassifier(network, loss=loss, optimizer="adam", verbose=0, **SETTINGS)
    return model, {"model__units": UNITS, "optimizer__learning_rate": RATES}


def keras_wrappers(kind):
    from keras.wrappers import SKLearnClassifier

    class Wrapper(SKLearnClassifier):
        def fit(self, X, y):  # given to the constructor, these would be lost in a clone
            return super().fit(X, y, verbose=0, **SETTINGS)

    settings = [{"units": units, "rate": rate} for units in UNITS for rate in RATES]
    return Wrapper(compiled), {"model_kwargs": settings}


def skorch(kind):
    import torch
    from skorch import NeuralNetClassifier

    def module(units=32):
        return torch.nn.Sequential(
            torch.nn.Linear(64, units), torch.nn.ReLU(), torch.nn.Linear(units, 10)
        )

    model = NeuralNetClassifier(
        module,
        criterion=torch.nn.CrossEntropyLoss,
        optimizer=torch.optim.Adam,
        max_epochs=20,
        batch_size=32,
        iterator_train__shuffle=True,
        train_split=None,
        verbose=0,
    )
    return model, {"module__units": UNITS, "lr": RATES}


def scikit_learn(kind):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    warnings.simplefilter("ignore", ConvergenceWarning)  # twenty epochs is the job
    wrapper = MLPRegressor if kind == "regression" else MLPClassifier
    model = wrapper(max_iter=20, batch_size=32, n_iter_no_change=20, random_state=0)
    return model, {"hidden_layer_sizes": UNITS, "learning_rate_init": RATES}


def search(make, kind="classes"):
    from sklearn.model_selection import GridSearchCV, KFold

    searcher = GridSearchCV(*make(kind), cv=KFold(5), error_score="raise")
    seconds, _ = timed(partial(searcher.fit, *digits(kind)))
    return {"seconds": seconds, "score": searcher.best_score_}


def plain_keras_search(kind):
    """What a user of Keras alone would write, timed on one fold of each of the six settings."""
    import keras

    X, y = digits(kind)
    y = list(y[:1438].T) if kind == "heads" else y[:1438]

    def one_fold_each():
        for units in UNITS:
            for rate in RATES:
                model = network(kind, units)
                losses = ["sparse_categorical_crossentropy"] * len(model.outputs)
                model.compile(keras.optimizers.Adam(rate), losses)
                model.fit(X[:1438], y, verbose=0, **SETTINGS)

    return {"seconds": timed(one_fold_each)[0] * 31 / 6}


def one_row(make):
    X, y = digits("classes")
    model = make("classes")[0].fit(X[:200], y[:200])
    return after_first_call(partial(model.predict, X[:1]), 30)


def many_candidates():
    """Every dropout rate is another program. The first 100 fill the cache."""
    import keras

    from course_utils.estimators import KerasClassifier

    def build(rate):
        hidden = [keras.layers.Dense(32, "relu"), keras.layers.Dropout(rate)]
        return keras.Sequential([keras.Input((64,)), *hidden, keras.layers.Dense(10)])

    def try_out(numbers):
        for number in numbers:
            KerasClassifier(build, model__rate=0.1 + number / 1000, epochs=2).fit(X, y).predict(X)

    X, y = digits("classes")
    try_out(range(100))
    before = peak_megabytes()
    seconds, _ = timed(partial(try_out, range(100, 300)))
    return {"seconds": seconds, "MB gained": peak_megabytes() - before}


PEERS = {"SciKeras *": scikeras, "keras.wrappers": keras_wrappers, "skorch *": skorch}
WAYS = {"KerasClassifier": ours, **PEERS, "MLPClassifier": scikit_learn}
CASES = {
    "search on digits": {name: partial(search, make) for name, make in WAYS.items()},
    "search, custom layer": {
        name: partial(search, WAYS[name], "custom layer")
        for name in ("KerasClassifier", "MLPClassifier")
    },
    "search, regression": {
        "KerasRegressor": partial(search, ours, "regression"),
        "MLPRegressor": partial(search, scikit_learn, "regression"),
    },
    **{
        f"search, {kind}": {
            "KerasClassifier": partial(search, ours, kind),
            "model.fit, from 6 of the 31 fits": partial(plain_keras_search, kind),
        }
        for kind in ("heads", "convolutional")
    },
    "estimator predicts one row": {name: partial(one_row, make) for name, make in WAYS.items()},
    "200 distinct candidates": {"KerasClassifier": many_candidates},
}
