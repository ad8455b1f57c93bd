"""Each setting takes effect as it would in plain Keras, or raises."""

import copy
import pickle

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from builders import Lazy, Pinball, Unregistered, Within, compiled, network
from keras import layers, ops
from sklearn.base import clone
from sklearn.metrics import log_loss, recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from test_estimators import QUICK, RAW, SEX, SPECIES, X, classifier

from course_utils.estimators import KerasRegressor

MASS = X["body_mass_g"]


def softmax_by_hand(scores):
    return ops.exp(scores) / ops.sum(ops.exp(scores), axis=-1, keepdims=True)


def from_logits_by_hand(y, logits):
    return tf.nn.sparse_softmax_cross_entropy_with_logits(tf.cast(y, "int32"), logits)


@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (SPECIES, {"model__activation": tf.nn.softmax}),
        (SPECIES, {"model__activation": softmax_by_hand}),
        (SPECIES, {"model__activation": "log_softmax"}),
        (SPECIES, {"model": Unregistered}),
        (SPECIES, {"loss": from_logits_by_hand}),
        (SEX, {"model__outputs": 1, "model__activation": tf.sigmoid}),
        (SEX, {"model__outputs": 1, "model__activation": lambda x: 0.5 + 0.01 * x}),
    ],
)
def test_the_probabilities_are_those_that_were_trained(y, settings):
    fitted = classifier(epochs=2, **settings).fit(X, y, X_val=X, y_val=y)
    assert log_loss(y, fitted.predict_proba(X)) == pytest.approx(
        fitted.history_["val_loss"][-1], 1e-3
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model__activation": "sigmoid"}, "do not add up to 1"),
        ({"model__activation": "sigmoid", "loss": "sparse_categorical_crossentropy"}, "add up"),
        ({"model__activation": "softmax", "loss": "binary_crossentropy"}, "exclude each other"),
        ({"loss": "binary_crossentropy", "loss__from_logits": True}, "exclude each other"),
        ({"model": compiled, "optimizer": "adam"}, "optimizer would have no effect"),
        ({"callbacks": []}, r"Use keras_callbacks=\[...\]"),
        ({"fit__batch_size": 8}, "Use batch_size="),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(settings, words):
    with pytest.raises(ValueError, match=words):
        classifier(**settings).fit(X, SPECIES)


@pytest.mark.parametrize(("y", "units"), [(SEX, 1), (SPECIES, 3)])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_hinge_trains_a_classifier(y, units, loss):
    assert classifier(loss=loss, model__outputs=units).fit(X, y).score(X, y) > 0.85


def test_metrics_get_probabilities_unless_they_are_set_for_logits(tmp_path):
    made = [keras.metrics.Recall(name="own"), keras.metrics.AUC(from_logits=True, name="raw")]
    model = classifier(model__outputs=1, metrics=["auc", "recall", "acc", *made], epochs=1)
    male = SEX == "male"
    log = model.fit(X, male, X_val=X, y_val=male).history_
    auc, recall = (
        roc_auc_score(male, model.predict_proba(X)[:, 1]),
        recall_score(male, model.predict(X)),
    )
    found = [log[f"val_{name}"][0] for name in ("auc", "raw", "recall", "own", "acc")]
    assert found == pytest.approx([auc, auc, recall, recall, model.score(X, male)], abs=0.005)
    model.model_.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    scores = loaded.evaluate(X, male.astype(int), verbose=0, return_dict=True)
    assert scores == pytest.approx({name: log[f"val_{name}"][0] for name in scores})


def test_a_metric_that_keras_cannot_set_for_logits_is_right_and_does_not_load(tmp_path):
    model = classifier(model__outputs=1, metrics=[keras.metrics.Recall(0.3, name="low")], epochs=1)
    male = SEX == "male"
    found = model.fit(X, male, X_val=X, y_val=male).history_["val_low"][0]
    assert found == pytest.approx(recall_score(male, model.predict_proba(X)[:, 1] > 0.3))
    model.model_.save(path := tmp_path / "model.keras")
    with pytest.raises(TypeError, match="MetricOnProbabilities"):
        keras.models.load_model(path)
    assert keras.models.load_model(path, compile=False).count_params() == 97


def average_of_sigmoids(**last):
    mean = layers.Dense(1, use_bias=False, **last)
    return keras.Sequential([keras.Input((4,)), layers.Dense(4, "sigmoid"), mean])


@pytest.mark.parametrize("loss", [None, "binary_crossentropy"])
@pytest.mark.parametrize(
    "last",
    [
        {"trainable": False, "kernel_initializer": keras.initializers.Constant(0.25)},
        {"kernel_constraint": lambda weights: abs(weights) / ops.sum(abs(weights))},
    ],
)
def test_frozen_or_constrained_weights_keep_an_output_a_probability(last, loss):
    fitted = classifier(lambda: average_of_sigmoids(**last), loss=loss).fit(X, SEX)
    np.testing.assert_allclose(fitted.predict_proba(X)[:, 1:], fitted.model_(X), atol=1e-5)
    assert fitted.score(X, SEX) > 0.8


def test_an_output_that_is_neither_logits_nor_probabilities_is_asked_about():
    with pytest.raises(ValueError, match="Give it a loss"):
        classifier(lambda: average_of_sigmoids(kernel_constraint="non_neg")).fit(X, SEX)


def test_trials_do_not_refuse_a_model_that_checks_its_numerics():
    def build():
        check = layers.Lambda(lambda x: tf.debugging.check_numerics(x, ""), output_shape=(8,))
        hidden = [layers.Dense(8, "exponential"), check]
        return keras.Sequential([keras.Input((4,)), *hidden, layers.Dense(1, "sigmoid")])

    assert classifier(build).fit(X, SEX).score(X, SEX) > 0.8


@pytest.mark.parametrize(
    ("y", "units", "plain"),
    [
        (SPECIES, 3, keras.losses.sparse_categorical_crossentropy),
        (SPECIES, 3, keras.losses.categorical_crossentropy),
        (SEX, 1, keras.losses.binary_crossentropy),
    ],
)
def test_trials_do_not_refuse_a_loss_whose_weight_starts_at_zero(y, units, plain):
    def loss(labels, logits):
        return weight * plain(labels, logits, from_logits=True)

    weight = keras.Variable(0.0, trainable=False)
    warm_up = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: weight.assign(1.0))
    model = classifier(loss=loss, model__outputs=units, keras_callbacks=[warm_up])
    assert model.fit(X, y).score(X, y) > 0.85


def test_a_real_output_s_shape_counts_over_keras_s_static_one():
    def build():
        words = layers.TextVectorization(vocabulary=["good", "bad"], output_mode="multi_hot")
        return keras.Sequential([keras.Input((1,), dtype="string"), words, layers.Dense(2)])

    texts, y = pd.DataFrame({"review": ["good film", "bad film"] * 4}), [1, 0] * 4
    assert classifier(build, batch_size=2).fit(texts, y).score(texts, y) == 1


def test_targets_of_any_rank_are_scored():
    y = np.tile(X.to_numpy()[:, :, None], 2)
    fitted = KerasRegressor(network, **QUICK).fit(X, y)
    assert fitted.predict(X).shape == y.shape and fitted.score(X, y) > 0.9


@keras.saving.register_keras_serializable()
class RegisteredPinball(Pinball):
    pass


class OwnRecall(keras.metrics.Recall):
    pass


@pytest.mark.parametrize("route", [clone, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_bare_subclass_of_a_metric_keeps_its_list_of_thresholds(route):
    model = classifier(model__outputs=1, model__activation="sigmoid", epochs=1)
    model.set_params(metrics=[OwnRecall(thresholds=[0.0, 1.0], name="own")]).fit(X, SEX)
    assert route(model).partial_fit(X, SEX).history_["own"][-1].tolist() == [1, 0]


@pytest.mark.parametrize("kind", [Pinball, RegisteredPinball])
@pytest.mark.parametrize("route", [clone, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_loss_a_metric_and_an_optimizer_keep_their_arguments(kind, route):
    parts = {"loss": kind(0.9), "metrics": [Within(100)], "optimizer": Lazy(0.0)}
    fitted = route(KerasRegressor(network, epochs=2, random_state=0, **parts)).fit(X, MASS)
    loaded = pickle.loads(pickle.dumps(fitted)).partial_fit(X, MASS)
    error = MASS - fitted.predict(X)
    assert loaded.history_["loss"] == pytest.approx(
        [np.maximum(0.9 * error, -0.1 * error).mean()] * 3, 1e-4
    )
    assert loaded.history_["within"] == [1, 1, 1] and not parts["optimizer"].built


def test_a_search_over_a_loss_s_argument_tries_each_value():
    def share_below(model, X, y):
        return np.mean(y < model.predict(X))

    model = KerasRegressor(network, loss=Pinball, **QUICK)
    search = GridSearchCV(model, {"loss__q": [0.05, 0.95]}, cv=2, scoring=share_below)
    search.fit(X.iloc[:, :1], MASS.sample(frac=1, random_state=0))
    low, high = search.cv_results_["mean_test_score"]
    assert low < 0.2 and high > 0.8


def test_a_grid_of_objects_that_their_configs_would_not_restore_is_refused():
    grid = {"loss": [RegisteredPinball(0.05), RegisteredPinball(0.95)]}
    with pytest.raises(ValueError, match=r"omits 'q'.*loss=RegisteredPinball and search loss__q"):
        GridSearchCV(KerasRegressor(network), grid).fit(X, MASS)


def test_an_optimizer_keeps_what_was_set_on_it():
    optimizer = keras.optimizers.AdamW(weight_decay=30.0)
    optimizer.exclude_from_weight_decay(var_names=["kernel", "bias"])
    spared, plain = (classifier(optimizer=o).fit(X, SPECIES) for o in (optimizer, "adam"))
    assert spared.history_["loss"] == pytest.approx(plain.history_["loss"], 1e-3)


def test_divergence_raises_and_keeps_the_earlier_fit():
    model = KerasRegressor(network, optimizer="sgd", epochs=2, warm_start=True).fit(X, MASS)
    before = model.predict(X)
    with pytest.raises(ValueError, match=r"diverged.*StandardScaler"):
        model.fit(RAW * 1e5, RAW["body_mass_g"] * 1e9)
    assert np.array_equal(model.predict(X), before)


def test_warm_start_counts_on_and_takes_new_settings():
    halve = keras.callbacks.LearningRateScheduler(lambda epoch: 0.1 * 0.5**epoch)
    model = classifier(warm_start=True, epochs=1, keras_callbacks=[halve]).fit(X, SPECIES)
    optimizer = model.model_.optimizer
    model.set_params(loss="categorical_hinge", metrics=["accuracy"]).fit(X, SPECIES)
    assert model.model_.loss == "categorical_hinge" and model.model_.optimizer is optimizer
    model.set_params(optimizer="sgd").fit(X, SPECIES)
    assert isinstance(model.model_.optimizer, keras.optimizers.SGD)
    assert model.history_["learning_rate"] == pytest.approx([0.1, 0.05, 0.025])
    assert model.history_["accuracy"][-1] > 0.9
    weights = model.model_.get_weights()[0]
    model.set_params(keras_callbacks=None, optimizer__learning_rate=0.0).fit(X, SPECIES)
    assert np.array_equal(model.model_.get_weights()[0], weights)


@pytest.mark.parametrize(
    ("builder", "change", "words"),
    [
        (network, {"feature_encoder__with_mean": False}, "feature_encoder__with_mean changed"),
        (network, {"random_state": 1}, "random_state changed"),
        (compiled, {"optimizer": "adam"}, "optimizer would have no effect"),
    ],
)
def test_warm_start_refuses_what_it_cannot_change(builder, change, words):
    model = classifier(builder, warm_start=True, epochs=1, feature_encoder=StandardScaler())
    with pytest.raises(ValueError, match=words):
        model.fit(X, SPECIES).set_params(**change).fit(X, SPECIES)


def test_partial_fit_is_one_more_epoch_and_takes_the_classes_in_advance():
    whole, by_parts = classifier(epochs=3).fit(X, SPECIES), classifier()
    for _ in range(3):
        by_parts.partial_fit(X, SPECIES, classes=whole.classes_)
    assert by_parts.history_ == whole.history_
    first = SPECIES == "Adelie"
    stream = classifier().partial_fit(X[first], SPECIES[first], classes=SPECIES.unique())
    assert stream.partial_fit(X, SPECIES).predict_proba(X).shape == (333, 3)
    with pytest.raises(ValueError, match="the first fit had"):
        stream.partial_fit(X, SPECIES, classes=["Adelie", "Gentoo"])
