"""Nothing carries over between fits, and everything survives a pickle."""

import io
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import keras
import numpy as np
import pytest
from builders import network
from keras import layers
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from test_estimators import QUICK, SPECIES, X, classifier

from course_utils.estimators import KerasClassifier, KerasRegressor, SplitColumns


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


def test_a_search_compiles_once_and_reuse_is_invisible(new_programs):
    first = classifier(model__dropout=0.3)
    weights, chances = weights_after(first), first.predict_proba(X)
    new_programs()
    grid = {"optimizer__learning_rate": [0.001, 0.1], "random_state": [1, 2]}
    GridSearchCV(first, grid, cv=2).fit(X, SPECIES)
    assert np.array_equal(weights_after(clone(first)), weights)
    assert all(np.array_equal(first.predict_proba(X), chances) for _ in range(4))
    assert new_programs() == 0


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
@pytest.mark.slow
def test_a_difference_that_weights_do_not_show_is_never_lost(change):
    model = classifier(variant, epochs=2, shuffle=False)
    plain = weights_after(model)
    shared = weights_after(model.set_params(model__change=change))
    watcher = keras.callbacks.TerminateOnNaN()  # which leaves the training to Keras
    by_keras = weights_after(model.set_params(keras_callbacks=[watcher]))
    np.testing.assert_allclose(shared, by_keras, atol=1e-3)
    assert not np.allclose(shared, plain, atol=1e-3)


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


def test_a_shared_frozen_dropout_draws_alike_in_every_fit():
    dropout = layers.Dropout(0.5, name="shared", trainable=False)
    model = classifier(lambda: keras.Sequential([keras.Input((4,)), dropout, layers.Dense(3)]))
    assert np.array_equal(weights_after(model), weights_after(model))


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


@pytest.mark.filterwarnings("ignore:The structure of `inputs`")
def test_models_that_differ_only_in_which_input_they_read_share_nothing():
    def one_input(which):
        inputs = keras.Input((2,), name=which)
        return keras.Model(inputs, layers.Dense(1)(inputs))

    parts, y = SplitColumns({"a": [0, 1], "b": [2, 3]}), 2 * X.iloc[:, 2] + X.iloc[:, 3]
    model = KerasRegressor(one_input, feature_encoder=parts, **QUICK | {"epochs": 20})
    other, right = (model.set_params(model__which=name).fit(X, y).score(X, y) for name in "ab")
    assert other < 0.8 and right > 0.98


@pytest.mark.parametrize("seed_everything", [keras.utils.set_random_seed, random.seed])
def test_a_builder_s_own_seed_gives_what_it_gives_in_plain_keras(seed_everything):
    def seeded(meta):
        seed_everything(7)
        return network(meta)

    fitted = classifier(seeded, epochs=0, random_state=None).fit(X, SPECIES)
    assert np.array_equal(fitted.model_.get_weights()[0], seeded(fitted.meta_).get_weights()[0])


def test_a_stateful_model_fits_predicts_and_pickles():
    def stateful():
        return keras.Sequential([layers.SimpleRNN(3, stateful=True), layers.Dense(1)])

    x, y = X.to_numpy()[:30, :, None], X.to_numpy()[:30, 0]
    fitted = KerasRegressor(stateful, epochs=1, batch_size=10, shuffle=False).fit(x, y)
    twin = pickle.loads(cloudpickle.dumps(fitted))
    expected = twin.model_.predict(x, batch_size=10, verbose=0)[:, 0]
    np.testing.assert_allclose(fitted.predict(x), expected, atol=1e-5)


class Reporter(keras.callbacks.Callback):
    def __init__(self, file, stopper):
        super().__init__()
        self.file, self.stopper = file, stopper
        self.losses, self.mean = [], keras.metrics.Mean()

    def on_epoch_end(self, epoch, logs):
        print(epoch, end="", file=self.file)
        self.losses.append(logs["loss"])
        self.mean.update_state(logs["loss"])


def test_callbacks_are_copied_by_type_and_as_one_list():
    stopper = keras.callbacks.EarlyStopping("loss", patience=9)
    reporter = Reporter(io.StringIO(), stopper)
    looked_at = reporter.losses
    model = classifier(epochs=2, keras_callbacks=[stopper, reporter])
    used = clone(model).fit(X, SPECIES).fit(X, SPECIES)
    assert reporter.file.getvalue() == "0101" and looked_at == [] and reporter.mean.count == 0
    for fitted in (used, pickle.loads(pickle.dumps(used))):
        ran, report = fitted.keras_callbacks_
        assert report.stopper is ran and ran.best == min(report.losses)
        assert report.losses == used.history_["loss"]
    assert used.keras_callbacks_[1].mean.count == 2


def test_a_clone_s_callback_and_loss_still_share_their_variable():
    class Weighted(keras.losses.MeanSquaredError):
        def call(self, y, guess):
            return self.weight * super().call(y, guess)

    class WarmUp(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            self.weight.assign(epoch)

    loss, warm_up = Weighted(), WarmUp()
    loss.weight = warm_up.weight = keras.Variable(0.0, trainable=False)
    model = KerasRegressor(network, loss=loss, keras_callbacks=[warm_up], epochs=2)
    first, second = clone(model).fit(X, X.iloc[:, 0]).history_["loss"]
    assert first == 0 < second


def test_keras_s_classes_are_as_keras_made_them():
    for cls in (keras.Loss, keras.Metric, keras.Optimizer):
        assert not hasattr(cls, "__deepcopy__") and cls.__reduce_ex__ is object.__reduce_ex__


class Perceptron(KerasClassifier):
    def __init__(self, units=4, **settings):
        super().__init__(model=self._build, optimizer__beta_1=1 / units, **settings)
        self.units = units

    def _build(self, meta):
        return network(meta, self.units)


def test_a_subclass_with_its_own_constructor_is_cloned_searched_and_pickled():
    model = clone(Perceptron(epochs=1, class_weight="balanced").set_params(batch_size=64))
    assert (model.epochs, model.class_weight, model.batch_size) == (1, "balanced", 64)
    best = (
        GridSearchCV(model, {"units": [8]}, cv=2, error_score="raise")
        .fit(X, SPECIES)
        .best_estimator_
    )
    for fitted in (best, pickle.loads(pickle.dumps(best))):
        assert fitted.model_.layers[1].units == 8 and fitted.model_.optimizer.beta_1 == 1 / 8
    with pytest.raises(ValueError, match="sets optimizer__beta_1 itself"):
        model.set_params(optimizer__beta_1=0.5)
