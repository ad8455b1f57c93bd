"""Nothing carries over between fits, and everything survives a pickle."""

import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import builders
import keras
import numpy as np
import pytest
from builders import Unregistered, network, pooled
from keras import layers
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from test_estimators import SPECIES, X, classifier

from course_utils.training import programs, twins


def weights_after(model):
    return np.concatenate([w.ravel() for w in model.fit(X, SPECIES).model_.get_weights()])


def test_one_seed_one_model_under_threads_and_the_caller_s_generators_are_untouched():
    model = classifier(model__dropout=0.3, model__units=11, validation_split=0.2)
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(weights_after, [clone(model) for _ in range(4)]))
    assert all(np.array_equal(result, results[0]) for result in results)
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )
    model.set_params(random_state=None)
    assert not np.array_equal(weights_after(model), weights_after(model))


def test_another_thread_s_draws_do_not_change_the_model():
    def interrupted(meta):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: (random.random(), random.randint(0, 9))).result()
        return network(meta)

    assert np.array_equal(weights_after(classifier(interrupted)), weights_after(classifier()))


def test_a_search_traces_once_and_reuse_is_invisible(monkeypatch):
    twins._twins.clear()
    traces, start = [], programs.Program.__init__
    monkeypatch.setattr(programs.Program, "__init__", lambda *a: traces.append(1) or start(*a))
    first = classifier(model__dropout=0.3)
    weights, chances = weights_after(first), first.predict_proba(X)
    grid = {"optimizer__learning_rate": [0.001, 0.1], "random_state": [1, 2]}
    GridSearchCV(first, grid, cv=2).fit(X, SPECIES)
    assert np.array_equal(weights_after(clone(first)), weights)
    assert all(np.array_equal(first.predict_proba(X), chances) for _ in range(4))
    assert len(traces) == 1


def relu(x):
    """Not Keras's function of this name."""
    return keras.ops.tanh(x)


class Doubled(layers.Dense):
    def call(self, inputs):
        return 2 * super().call(inputs)


def variant(meta, change=None):
    kind = Doubled if change == "subclass" else layers.Dense
    hidden = kind(8, relu if change == "activation" else "relu")
    dropout = layers.Dropout(0.5 if change == "rate" else 0.1)
    model = keras.Sequential([keras.Input((4,)), hidden, dropout, layers.Dense(3)])
    optimizer = keras.optimizers.AdamW(weight_decay=5.0, beta_1=0.5 if change == "beta" else 0.9)
    if change == "frozen bias":
        hidden.bias.trainable = False
    if change == "late regularizer":
        hidden.kernel.regularizer = keras.regularizers.L2(1.0)
    if change == "patched":
        hidden.call = lambda inputs, training=None: (
            keras.ops.matmul(inputs, hidden.kernel) + hidden.bias
        )
    if change == "no decay":
        optimizer.exclude_from_weight_decay(var_names=["kernel"])
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


@pytest.mark.parametrize(
    "change",
    [
        "subclass",
        "activation",
        "rate",
        "beta",
        "frozen bias",
        "late regularizer",
        "patched",
        "no decay",
    ],
)
def test_a_difference_that_weights_do_not_show_is_never_lost(change, monkeypatch):
    model = classifier(variant, epochs=2, shuffle=False)
    plain = weights_after(model)
    shared = weights_after(model.set_params(model__change=change))
    monkeypatch.setattr(twins, "describe", lambda model: None)
    np.testing.assert_allclose(shared, weights_after(model), atol=1e-3)
    assert not np.allclose(shared, plain, atol=1e-3)


def test_the_cache_is_bounded(monkeypatch):
    twins._twins.clear()
    monkeypatch.setattr(twins, "_MOST_TWINS", 2)
    for units in [2, 3, 4]:
        classifier(model__units=units, epochs=0).fit(X, SPECIES)
    assert len(twins._twins) == 2


def test_every_fit_has_the_same_names_so_that_tensorflow_s_cache_does_not_grow():
    before = [layers.Dense(1).name for _ in range(2)]
    fits = [classifier(epochs=1).fit(X, SPECIES).model_ for _ in range(2)]
    first, second = ([v.path for v in model.optimizer.variables] for model in fits)
    assert first == second and layers.Dense(1).name not in before


def test_a_frozen_layer_from_outside_the_builder_may_have_a_generated_name():
    frozen = layers.Dense(8, name="dense", trainable=False)
    layers.Dense(1)  # as if Keras had generated that name
    model = classifier(lambda: keras.Sequential([keras.Input((4,)), frozen, layers.Dense(3)]))
    assert model.fit(X, SPECIES).fit(X, SPECIES).score(X, SPECIES) > 0.9


def test_a_builder_that_hands_out_one_model_twice_is_refused():
    shared = network({"input_shape_": (4,), "n_classes_": 3})
    model = classifier(lambda: shared).fit(X, SPECIES)
    with pytest.raises(ValueError, match="training would carry over"):
        model.fit(X, SPECIES)


def test_callbacks_and_optimizers_are_copied_for_each_fit():
    stop = keras.callbacks.EarlyStopping("loss", min_delta=9, patience=2, restore_best_weights=True)
    optimizer = keras.optimizers.SGD(momentum=0.9)
    model = classifier(keras_callbacks=[stop], optimizer=optimizer)
    restored = weights_after(model)
    assert np.array_equal(restored, weights_after(model)) and len(model.history_["loss"]) == 3
    assert np.array_equal(restored, weights_after(classifier(optimizer=optimizer, epochs=1)))
    assert not optimizer.built and stop.stopped_epoch == 0


def test_pickles_predict_the_same_in_a_new_process(tmp_path):
    sequences = [np.tile(row, (1 + i % 3, 1)) for i, row in enumerate(X.to_numpy())]
    cases = [
        (classifier(), X),
        (classifier(Unregistered, loss="sparse_categorical_crossentropy", epochs=1), X),
        (classifier(pooled, epochs=1), sequences),
    ]
    stored = [(m.fit(x, SPECIES), x, m.predict_proba(x)) for m, x in cases]
    (tmp_path / "models.pkl").write_bytes(pickle.dumps(stored))
    script = (
        "import pickle, sys, numpy\n"
        "for model, x, expected in pickle.load(open(sys.argv[1], 'rb')):\n"
        "    numpy.testing.assert_allclose(model.predict_proba(x), expected, atol=1e-6)"
    )
    command = [sys.executable, "-c", script, tmp_path / "models.pkl"]
    result = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_pickle_of_format_1_still_opens():
    with open(Path(__file__).parent / "stored" / "classifier_format_1.pkl", "rb") as file:
        model, expected = pickle.load(file)
    np.testing.assert_allclose(model.predict_proba(X.to_numpy()[::40]), expected, atol=2e-3)
    assert len(model.set_params(warm_start=True).fit(X.to_numpy(), SPECIES).history_["loss"]) == 16


@pytest.mark.parametrize("edit", [{"units": 5}, {"activation": "tanh"}])
def test_a_pickle_refuses_a_builder_that_has_changed(edit, monkeypatch):
    stored = pickle.dumps(classifier().fit(X, SPECIES))
    monkeypatch.setattr(builders, "network", lambda meta: network(meta, **edit))
    with pytest.raises(ValueError, match="no longer makes the model"):
        pickle.loads(stored)
