"""`course_utils.training.predict` beside `model.predict`, after the first call."""

from functools import partial

import numpy as np
from measuring import after_first_call, peak_megabytes


def run(shape, repeats, *, fast):
    import keras
    from keras import layers

    from course_utils.training import predict

    hidden = [layers.Dense(16, "relu"), layers.Dense(16, "relu")]
    if len(shape) == 4:
        hidden = [layers.Conv2D(32, 3, activation="relu"), layers.MaxPooling2D(), layers.Flatten()]
    elif len(shape) == 3:
        hidden = [layers.GRU(64)]
    model = keras.Sequential([keras.Input(shape[1:]), *hidden, layers.Dense(1)])
    x = np.random.default_rng(0).random(shape, dtype="float32")
    work = partial(predict, model, x) if fast else partial(model.predict, x, verbose=0)
    return after_first_call(work, repeats) | {"peak MB": peak_megabytes()}


def beside_keras(shape, repeats):
    way = partial(run, shape, repeats)
    return {"predict": partial(way, fast=True), "model.predict": partial(way, fast=False)}


CASES = {
    "predict one row": beside_keras((1, 2), 30),
    "predict a grid of 360,000 points": beside_keras((360_000, 2), 1),
    "predict 10,000 images": beside_keras((10_000, 28, 28, 1), 1),
    "predict 10,000 sequences": beside_keras((10_000, 30, 12), 1),
}
