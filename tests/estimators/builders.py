"""Models and their parts for the estimators' tests, in a module so that pickles can find them."""

import keras
import tensorflow as tf
from keras import layers, ops


def network(meta, units=16, outputs=None, activation=None, dropout=0.0, dtype=None):
    outputs = outputs or meta.get("n_classes_") or meta["n_outputs_"]
    return keras.Sequential(
        [
            keras.Input(meta["input_shape_"], dtype=dtype),
            layers.Flatten(dtype=dtype),
            layers.Dense(units, "relu", dtype=dtype),
            *([layers.Dropout(dropout, dtype=dtype)] if dropout else []),
            layers.Dense(outputs, activation, dtype=dtype),
        ]
    )


def two_heads(meta, as_dict=False):
    inputs = keras.Input(meta["input_shape_"])
    hidden = layers.Dense(16, "relu")(inputs)
    species = layers.Dense(3, "softmax", name="species")(hidden)
    sex = layers.Dense(1, name="sex")(hidden)
    return keras.Model(inputs, {"species": species, "sex": sex} if as_dict else [species, sex])


def pooled(meta):
    width = meta["input_shape_"][-1]
    mean = layers.Lambda(lambda steps: tf.reduce_mean(steps, axis=1), output_shape=(width,))
    steps = keras.Input((None, width), ragged=True)
    return keras.Sequential([steps, mean, layers.Dense(meta["n_classes_"])])


class Unregistered(keras.Model):
    """No config, no registration, and its weights are made on the first call."""

    def __init__(self, meta):
        super().__init__()
        self.last = layers.Dense(meta["n_classes_"])

    def call(self, x):
        return keras.ops.softmax(self.last(x))


def compiled(meta):
    model = network(meta, activation="softmax")
    model.compile("sgd", "sparse_categorical_crossentropy")
    return model


class Pinball(keras.losses.Loss):
    def __init__(self, q=0.5, **options):
        super().__init__(**options)
        self.q = q

    def call(self, y, guess):
        return ops.maximum(self.q * (y - guess), (self.q - 1) * (y - guess))


class Within(keras.metrics.Mean):
    def __init__(self, tolerance=0.0, name="within", **options):
        super().__init__(name=name, **options)
        self.tolerance = tolerance

    def update_state(self, y, guess, sample_weight=None):
        return super().update_state(ops.cast(abs(y - guess) < self.tolerance, "float32"))


class Lazy(keras.optimizers.SGD):
    def __init__(self, share=1.0, **options):
        super().__init__(**options)
        self.share = share

    def update_step(self, gradient, variable, learning_rate):
        super().update_step(gradient * self.share, variable, learning_rate)
