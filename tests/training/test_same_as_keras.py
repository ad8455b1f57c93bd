"""Drawn models get Keras's numbers from every loop, also after models that nearly equal them."""

import keras
import numpy as np
import pytest
from keras import layers, ops
from loops import GRAPH, KERAS, MANY_FITS, PYTHON, XLA

from course_utils.training import fit, predict


class Gated(layers.Layer):
    """Its ``gain`` is in no config and no variable."""

    def __init__(self, gain):
        super().__init__()
        self.gain, self.supports_masking = gain, True

    def build(self, shape):
        self.gate = self.add_weight(shape=(shape[-1],), initializer="ones")

    def call(self, x):
        return ops.tanh(x * self.gate * self.gain)


class Centred(layers.Layer):
    """Makes each row depend on the others in its batch."""

    def call(self, x):
        return x - 0.5 * ops.mean(x, axis=0)


def steep_gradient(x, slope):
    @ops.custom_gradient
    def same(x):
        return x, lambda upstream: upstream * slope

    return same(x)


def drawn_model(seed, twist=None):
    """``twist`` changes one thing that the shapes of the weights do not show."""
    draw = np.random.default_rng(seed)
    keras.utils.set_random_seed(seed)
    steps = keras.Input((3, 2))
    hidden = layers.Masking()(steps) if seed % 2 else steps
    hidden = layers.GlobalAveragePooling1D()(Gated(3.0 if twist == "gain" else 1.0)(hidden))
    limit = keras.constraints.MaxNorm(0.3 if twist == "constraint" else 0.9)
    hidden = layers.Dense(5, "tanh", kernel_constraint=limit, activity_regularizer="l1")(hidden)
    slope = 3.0 if twist == "gradient" else 0.5
    if seed < 2 or twist == "gradient":  # the others' steps can be found from their forward pass
        hidden = layers.Lambda(lambda x: steep_gradient(x, slope), output_shape=(5,))(hidden)
    for make in (Centred, layers.BatchNormalization, lambda: layers.Dropout(0.3)):
        hidden = make()(hidden) if draw.random() < (0.7 if make is Centred else 0.35) else hidden
    outputs = {"kind": layers.Dense(3, name="kind")(hidden)}
    losses = {"kind": keras.losses.SparseCategoricalCrossentropy(from_logits=True)}
    if seed % 3 == 0:
        outputs["size"], losses["size"] = layers.Dense(1, name="size")(hidden), "huber"
    rate = 0.2 if twist == "rate" else 0.05
    optimizer = [
        lambda: keras.optimizers.SGD(keras.optimizers.schedules.CosineDecay(rate, 9), 0.9),
        lambda: keras.optimizers.SGD(rate, use_ema=True, clipnorm=0.5),
        lambda: keras.optimizers.Adam(rate / 5, epsilon=1e-3, gradient_accumulation_steps=2),
        lambda: keras.optimizers.AdamW(rate / 5, weight_decay=0.1, epsilon=1e-3),
    ][seed % 4]()
    model = keras.Model(steps, outputs)
    model.compile(optimizer, losses, weighted_metrics={"kind": ["accuracy"]})
    return model


def drawn_job(seed):
    draw = np.random.default_rng(seed)

    def part(rows):
        x = draw.normal(size=(rows, 3, 2))
        x[draw.random(rows) < 0.5, 2] = 0
        y = {"kind": draw.integers(0, 3, rows), "size": x[:, 0, :1]}
        return x, {name: y[name] for name in list(y)[: 1 + (seed % 3 == 0)]}, draw.random(rows)

    x, y, weights = part(int(draw.choice([32, 37, 50])))
    options = {"epochs": 3, "batch_size": 8, "shuffle": False, "verbose": 0}
    return x, y, options | {"sample_weight": weights, "validation_data": part(19)}


def callbacks_for(seed, path):
    halving = keras.callbacks.LearningRateScheduler(lambda epoch, rate: float(rate) / 2)
    stop = keras.callbacks.EarlyStopping(min_delta=9, patience=1, restore_best_weights=True)
    watcher = [keras.callbacks.TerminateOnNaN()] if path == KERAS else []
    return [[], [halving], [stop], [halving]][seed % 4] + watcher


def everything_about(model, history, predictions):
    variables = [v.numpy() for v in (*model.variables, *model.optimizer.variables)]
    return [list(history), *history.values(), *variables, *predictions.values()]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_every_loop_gives_keras_s_numbers_whatever_ran_before(seed, loops, new_programs):
    x, y, options = drawn_job(seed)
    model = drawn_model(seed)
    history = model.fit(x, y, callbacks=callbacks_for(seed, None), **options).history
    names, *expected = everything_about(model, history, model.predict(x, 2, verbose=0))
    # Without shuffling, dropout must draw Keras's masks, and XLA's differ.
    draws = any(isinstance(layer, layers.Dropout) for layer in model.layers)
    fastest = XLA if model.jit_compile or not draws else GRAPH

    def train(path):
        model = drawn_model(seed)
        fits = {XLA: MANY_FITS, GRAPH: 20}.get(path, 1)
        record = fit(
            model, x, y, callbacks=callbacks_for(seed, path), expected_fits=fits, **options
        )
        return model, record.history

    for twist in ("gain", "constraint", "gradient", "rate"):
        fit(twisted := drawn_model(seed, twist), x, y, **options | {"epochs": 1})
        predict(twisted, x, batch_size=2)
    for path in (PYTHON, GRAPH, KERAS, XLA):
        loops()
        model, history = train(path)
        assert loops() == {fastest if path == XLA else path}
        found_names, *found = everything_about(model, history, predict(model, x, batch_size=2))
        assert found_names == names
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-5, rtol=1e-4, err_msg=path)
    new_programs()
    train(GRAPH)
    assert new_programs() == 0, "an equal model compiled its own code"
