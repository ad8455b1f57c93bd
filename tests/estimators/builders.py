"""Models for the estimators' tests. They live in a module so that pickles can find them."""

import keras
import tensorflow as tf
from keras import layers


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
