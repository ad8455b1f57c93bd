"""An equal model's step is found without tracing it, and an unequal model's never is."""

import gc
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, optimizers
from loops import GRAPH, PYTHON

from course_utils.training import fit, predict

X = np.random.default_rng(0).normal(size=(16, 3)).astype("float32")
Y = X.sum(axis=1, keepdims=True)
OPTIONS = {"batch_size": 8, "epochs": 2, "shuffle": False, "verbose": 0}
SETTINGS = {"boost": 1.0}


class Boosted(optimizers.SGD):
    def update_step(self, gradient, variable, rate):
        super().update_step(gradient * SETTINGS["boost"], variable, rate)


def same(x, slope):
    """With no slope, the same operations as a custom gradient leaves, and no such gradient."""
    if slope is None:
        return tf.identity_n([tf.identity(x), x])[0]
    return tf.custom_gradient(lambda x: (tf.identity(x), lambda up: up * slope))(x)


def model(optimizer, slope=None, change=None, **dense):
    keras.utils.set_random_seed(0)
    first, last = layers.Dense(3, "tanh", name="first", **dense), layers.Dense(1, name="last")
    bend = layers.Lambda(lambda x: same(x, slope), output_shape=(3,), name="bend")
    made = keras.Sequential([keras.Input((3,)), first, bend, last], name="network")
    made.compile(optimizer(), "mse")
    if change:
        change(made)
    return made


def adam(**settings):
    return {"optimizer": lambda: optimizers.Adam(0.1, name="adam", **settings)}


def sgd(rate=0.1, kind=optimizers.SGD, **settings):
    return {"optimizer": lambda: kind(rate, name="sgd", **settings)}


def no_decay_on(pick):
    return adam(weight_decay=2.0) | {
        "change": lambda made: made.optimizer.exclude_from_weight_decay([pick(made)])
    }


def frozen(layer):
    return adam() | {"change": lambda made: setattr(made.get_layer(layer).bias, "trainable", False)}


def decay(steps):
    return sgd(optimizers.schedules.ExponentialDecay(0.1, steps, 0.5))


PAIRS = {
    "an optimizer's setting": (adam(), adam(beta_1=0.1)),
    "clipping": (sgd(), sgd(clipvalue=0.01)),
    "a schedule": (decay(1), decay(100)),
    "a rate that is a function": (sgd(lambda: 0.1), sgd(lambda: 0.01)),
    "which variable has no decay": tuple(
        no_decay_on(lambda made, i=i: made.weights[i]) for i in (0, 2)
    ),
    "which variable is frozen": (frozen("first"), frozen("last")),
    "Keras's constraint": tuple(
        adam() | {"kernel_constraint": keras.constraints.MaxNorm(n)} for n in (0.1, 9)
    ),
    "a constraint of one's own": tuple(
        adam() | {"kernel_constraint": lambda w, n=n: w * n} for n in (0.5, 1.0)
    ),
    "a custom gradient": (sgd(), sgd() | {"slope": 3.0}),
    "another custom gradient": (sgd() | {"slope": 0.1}, sgd() | {"slope": 3.0}),
}


def require_keras_s_weights(settings, **options):
    ours, theirs = model(**settings), model(**settings)
    fit(ours, X, Y, **OPTIONS, **options)
    theirs.run_eagerly = True
    theirs.fit(X, Y, **OPTIONS)
    for found, expected in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)
    return np.concatenate([w.ravel() for w in ours.get_weights()])


@pytest.mark.parametrize("difference", PAIRS)
def test_a_difference_outside_the_forward_pass_is_never_lost(difference, loops):
    first, second = map(require_keras_s_weights, PAIRS[difference])
    assert not np.allclose(first, second, atol=1e-3)
    assert loops() == {PYTHON}


def test_an_optimizer_of_one_s_own_is_traced_each_time(monkeypatch):
    require_keras_s_weights(sgd(kind=Boosted))
    monkeypatch.setitem(SETTINGS, "boost", 0.1)
    require_keras_s_weights(sgd(kind=Boosted))


def test_an_equal_model_is_not_traced_whole_and_trains_its_own_variables(monkeypatch):
    earlier = model(**adam())
    fit(earlier, X, Y, **OPTIONS)
    trained, applied, apply = earlier.get_weights(), [], optimizers.Adam.apply
    monkeypatch.setattr(optimizers.Adam, "apply", lambda *a: applied.append(apply(*a)))
    fit(later := model(**adam()), X, Y, **OPTIONS)
    assert not applied
    for weights in (earlier.get_weights(), later.get_weights()):
        assert all(map(np.array_equal, weights, trained))
    assert earlier.optimizer.iterations == later.optimizer.iterations == 4


def test_the_cache_keeps_no_variable_alive(new_programs):
    fit(made := model(**adam(beta_2=0.9876)), X, Y, **OPTIONS)
    assert new_programs() == 1
    handle = weakref.ref(made.weights[0].value.handle)
    del made
    gc.collect()
    assert handle() is None


def test_a_step_with_a_branch_outlives_the_model_that_it_was_traced_from(loops):
    for fits in (1, 50):
        require_keras_s_weights(adam(gradient_accumulation_steps=2), expected_fits=fits)
        gc.collect()
    assert loops() == {PYTHON, GRAPH}


@pytest.mark.slow
def test_the_cache_forgets_the_oldest_of_many_programs(new_programs):
    def run(scale):
        scaling = keras.Sequential([keras.Input((3,)), layers.Rescaling(scale)])
        predict(scaling, tf.data.Dataset.from_tensors(X))

    for scale in range(100):
        run(scale + 0.5)
    new_programs()
    run(99.5)
    assert new_programs() == 0
    run(0.5)
    assert new_programs() == 1
