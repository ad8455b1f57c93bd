"""Targets, inputs, weights and errors."""

import keras
import numpy as np
import pandas as pd
import pytest
import sklearn
from builders import Unregistered, compiled, network, pooled, two_heads
from keras import layers
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from course_utils import datasets
from course_utils.estimators import KerasClassifier, KerasRegressor

PENGUINS = datasets.penguins().dropna()
RAW = PENGUINS.filter(regex="_mm|_g")
X = (RAW - RAW.mean()) / RAW.std()
SPECIES, SEX = PENGUINS["species"], PENGUINS["sex"]
QUICK = {"epochs": 8, "optimizer__learning_rate": 0.03, "random_state": 0}


def classifier(model=network, **settings):
    return KerasClassifier(model, **QUICK | settings)


def bare_softmax():
    inputs = keras.Input((4,))
    return keras.Model(inputs, keras.ops.softmax(layers.Dense(3)(inputs)))


@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (SPECIES, {"model": bare_softmax}),
        (SEX, {}),
        (SEX == "male", {"model__outputs": 1}),
        (SEX, {"model__outputs": 1, "model__activation": "sigmoid", "loss": "binary_crossentropy"}),
        (SPECIES.astype("category"), {"model__activation": "softmax"}),
        (SPECIES, {"loss": "categorical_crossentropy", "loss__from_logits": True}),
        (SPECIES, {"model": Unregistered, "loss": "sparse_categorical_crossentropy"}),
    ],
)
def test_labels_and_probabilities_for_each_kind_of_head(y, settings):
    fitted = classifier(**settings).fit(X, y)
    chances = fitted.predict_proba(X)
    assert fitted.classes_.tolist() == sorted(set(y))
    assert chances.shape == (len(y), len(set(y))) and chances.min() >= 0
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert np.array_equal(fitted.predict(X), fitted.classes_[chances.argmax(axis=1)])
    assert fitted.score(X, y) > 0.85


def test_accuracy_in_the_history_is_right_for_one_logit():
    settings = {"model__outputs": 1, "metrics": ["accuracy"], "optimizer__learning_rate": 0.0}
    fitted = classifier(**settings, epochs=1).fit(X, SEX)
    assert fitted.history_["accuracy"][0] == pytest.approx(fitted.score(X, SEX))


@pytest.mark.parametrize("as_dict", [False, True])
@pytest.mark.parametrize("metrics", [["accuracy"], {"sex": "accuracy"}, [[], ["accuracy"]]])
@pytest.mark.slow
def test_each_head_gets_its_metrics(metrics, as_dict):
    settings = {"metrics": metrics, "model__as_dict": as_dict, "optimizer__learning_rate": 0.0}
    fitted = classifier(two_heads, epochs=1, **settings).fit(X, PENGUINS[["sex", "species"]])
    accuracy = np.mean(fitted.predict(X)[:, 0] == SEX)
    assert fitted.history_["sex_accuracy"][0] == pytest.approx(accuracy)
    assert ("species_accuracy" in fitted.history_) == (metrics == ["accuracy"])


def test_multilabel_and_one_hot_targets():
    labels = np.column_stack([SEX == "male", SPECIES == "Gentoo"]).astype(int)
    fitted = classifier().fit(X, labels)
    assert fitted.predict_proba(X).shape == labels.shape and fitted.score(X, labels) > 0.85
    one_hot = pd.get_dummies(SPECIES)
    predicted = classifier().fit(X, one_hot).predict(X)
    assert set(predicted.sum(axis=1)) == {1} and np.mean(predicted == one_hot.to_numpy()) > 0.95


@pytest.mark.parametrize("as_dict", [False, True])
def test_heads_are_matched_to_columns_by_name(as_dict):
    y = pd.DataFrame({"sex": (SEX == "male") * 7, "species": SPECIES})
    fitted = classifier(two_heads, model__as_dict=as_dict).fit(X, y)
    assert [chances.shape[1] for chances in fitted.predict_proba(X)] == [2, 3]
    assert set(fitted.predict(X)[:, 0]) == {0, 7}
    assert fitted.score(X, y) == fitted.score(X, y[["species", "sex"]]) > 0.9
    by_position = y[["species", "sex"]].to_numpy()
    assert clone(fitted).fit(X, by_position).score(X, by_position) > 0.9


def test_regression_keeps_the_shape_of_y_and_matches_heads_by_name():
    def heads():
        inputs = keras.Input((4,))
        return keras.Model(inputs, [layers.Dense(1, name=name)(inputs) for name in "ba"])

    y = pd.DataFrame({"a": X.iloc[:, 0], "b": -X.iloc[:, 1]})
    for target, model in [(y["a"], network), (y[["a"]], network), (y, network), (y, heads)]:
        fitted = KerasRegressor(model, **QUICK | {"epochs": 20}).fit(X, target)
        assert fitted.predict(X).shape == target.shape and fitted.score(X, target) > 0.95
    assert fitted.model_.get_layer("b").kernel.numpy()[1, 0] < -0.8


def test_a_scaler_serves_as_a_target_encoder():
    grams = PENGUINS["body_mass_g"]
    fitted = KerasRegressor(network, target_encoder=StandardScaler(), **QUICK).fit(X, grams)
    assert fitted.predict(X).shape == grams.shape and fitted.score(X, grams) > 0.95
    with pytest.raises(ValueError, match=r"rows of shape \(1,\), and the output .* has \(3,\)"):
        fitted.set_params(model__outputs=3).fit(X, grams)


def test_a_scaler_serves_several_heads():
    def heads(meta):
        inputs = keras.Input((4,))
        names = meta["target_names_"][::-1]
        return keras.Model(inputs, {name: layers.Dense(1, name=name)(inputs) for name in names})

    y = RAW[["bill_depth_mm", "body_mass_g"]]
    model = KerasRegressor(heads, target_encoder=StandardScaler(), **QUICK | {"epochs": 20})
    assert model.fit(X, y).score(X, y) > 0.95


def test_every_form_of_the_same_table_gives_the_same_model():
    forms = [X, X.to_numpy().tolist(), sparse.csr_array(X), X.to_numpy().reshape(-1, 2, 2)]
    first, *others = (classifier().fit(form, SPECIES).predict_proba(form) for form in forms)
    for chances in others:
        np.testing.assert_allclose(chances, first, atol=1e-3)


def test_a_matrix_too_large_to_be_made_dense_stays_sparse():
    def linear(meta):
        inputs = keras.Input(meta["input_shape_"], sparse=True)
        return keras.Sequential([inputs, layers.Dense(3, kernel_initializer="zeros")])

    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 200_000))])
    found, expected = (
        classifier(linear, epochs=2).fit(x, SPECIES).predict_proba(x) for x in (wide, X)
    )
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_text():
    def build(meta):
        words = layers.TextVectorization(vocabulary=["good", "bad"], output_mode="multi_hot")
        return keras.Sequential([keras.Input((), dtype="string"), words, layers.Dense(2)])

    fitted = classifier(build, epochs=12, batch_size=2).fit(
        ["good film", "bad film"] * 8, ["+", "-"] * 8
    )
    assert fitted.predict(pd.Series(["so bad", "très good"])).tolist() == ["-", "+"]


def masked(meta):
    steps = keras.Input(meta["input_shape_"])
    return keras.Sequential(
        [steps, layers.Masking(), layers.GlobalAveragePooling1D(), layers.Dense(2)]
    )


@pytest.mark.parametrize("build", [pooled, masked])
def test_sequences_of_unequal_length(build):
    y = np.arange(40) % 2
    sequences = [np.full((1 + i % 5, 2), 2.0 * label - 1) for i, label in enumerate(y)]
    fitted = classifier(build, batch_size=4, epochs=6).fit(sequences, y)
    assert fitted.score(sequences, y) == 1
    alone, among = fitted.predict_proba(sequences[:1]), fitted.predict_proba(sequences)[:1]
    np.testing.assert_allclose(alone, among, atol=1e-3)


def test_a_weight_of_two_is_a_repeated_row_in_one_full_batch():
    counts = np.tile([0, 2, 1], len(X) // 3)  # their mean is 1, as Keras divides by the rows
    model = classifier(batch_size=1000, optimizer="sgd", optimizer__learning_rate=0.3)
    weighted = clone(model).fit(X, SPECIES, sample_weight=counts).predict_proba(X)
    rows = np.repeat(np.arange(len(X)), counts)
    repeated = clone(model).fit(X.iloc[rows], SPECIES.iloc[rows]).predict_proba(X)
    np.testing.assert_allclose(weighted, repeated, atol=1e-3)
    assert not np.allclose(weighted, model.fit(X, SPECIES).predict_proba(X), atol=1e-3)


def test_class_weights_are_sample_weights_by_original_label():
    balanced = len(X) / 3 / SPECIES.map(SPECIES.value_counts())
    for setting, weights in [
        ("balanced", balanced),
        ({"Gentoo": 5}, 1 + 4 * (SPECIES == "Gentoo")),
    ]:
        found = classifier(class_weight=setting).fit(X, SPECIES).predict_proba(X)
        expected = classifier().fit(X, SPECIES, sample_weight=weights).predict_proba(X)
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("setting", [[{"female": 0}, None], {"sex": {"female": 0}}])
def test_class_weights_reach_only_their_own_head(setting):
    y = PENGUINS[["sex", "species"]]
    predicted = classifier(two_heads, class_weight=setting).fit(X, y).predict(X)
    assert set(predicted[:, 0]) == {"male"} and np.mean(predicted[:, 1] == SPECIES) > 0.95


@pytest.mark.parametrize("seed", range(8))
def test_validation_rows_are_stratified_and_cut_no_group(seed):
    generator = np.random.default_rng(seed)
    classes = np.sort(generator.choice(3, 60, p=[0.6, 0.3, 0.1]))
    groups = np.repeat(np.arange(61), generator.integers(1, 4, 61))
    strata = np.append(classes, 3)[groups]  # class 3 has a single group
    held = np.zeros(len(groups), bool)

    def note_held_out(data):
        held[data["x"][:, 0]] = not data["shuffle"]
        return data

    hook = FunctionTransformer(note_held_out)
    model = classifier(validation_split=0.25, dataset_transformer=hook, epochs=0, random_state=seed)
    model.fit(np.arange(len(groups))[:, None], strata, groups=groups)
    assert not set(groups[held]) & set(groups[~held]) and 3 in strata[~held]
    for label in range(3):
        share = len(set(groups[held & (strata == label)]))
        assert abs(share - 0.25 * np.sum(classes == label)) < 1.3


def test_validation_rows_reach_neither_the_model_nor_the_hooks():
    model = classifier(validation_split=0.25, batch_size="auto", feature_encoder=StandardScaler())
    fitted = model.fit(RAW, SPECIES)
    assert fitted.feature_encoder_.n_samples_seen_ == 250
    assert int(fitted.model_.optimizer.iterations) == 8 * 2
    assert len(fitted.history_["val_loss"]) == 8


def test_a_pipeline_transforms_the_validation_data():
    steps = [("scale", StandardScaler()), ("net", classifier())]
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = Pipeline(steps, transform_input=["X_val"])
        pipeline.fit(RAW[::2], SPECIES[::2], X_val=RAW[1::2], y_val=SPECIES[1::2])
    assert pipeline[-1].history_["val_loss"][-1] < 0.3


def test_warm_start_goes_on_where_it_stopped():
    resumed = classifier(epochs=4, shuffle=False, warm_start=True, model__dropout=0.2)
    resumed.fit(X, SPECIES).fit(X, SPECIES)
    unbroken = classifier(shuffle=False, model__dropout=0.2).fit(X, SPECIES)
    np.testing.assert_allclose(resumed.history_["loss"], unbroken.history_["loss"], rtol=1e-3)
    with pytest.raises(ValueError, match="cannot resume"):
        resumed.set_params(model__units=3).fit(X, SPECIES)


def test_scikit_learn_s_tools():
    model = make_pipeline(StandardScaler(), classifier())
    assert cross_val_score(model, RAW, SEX, scoring="roc_auc", cv=3).min() > 0.9
    assert cross_val_predict(model, RAW, SPECIES, method="predict_proba", cv=2).shape == (333, 3)
    for meta in [CalibratedClassifierCV(model, cv=2), StackingClassifier([("net", model)], cv=2)]:
        assert meta.fit(RAW, SPECIES).score(RAW, SPECIES) > 0.95
    grid = {"kerasclassifier__optimizer__learning_rate": [0.0, 0.03]}
    assert list(GridSearchCV(model, grid, cv=2).fit(RAW, SPECIES).best_params_.values()) == [0.03]


def test_the_learning_rate_reaches_a_model_that_the_builder_compiled():
    fitted = classifier(compiled, epochs=1).fit(X, SPECIES)
    assert float(fitted.model_.optimizer.learning_rate) == pytest.approx(0.03)


@pytest.mark.parametrize(
    ("settings", "data", "words"),
    [
        ({"model__unit": 3}, {}, "takes no model__unit. Did you mean 'model__units'"),
        ({"optimizer__lerning_rate": 3}, {}, "optimizer__lerning_rate. Did you mean"),
        ({"epoch": 3}, {}, "no parameter 'epoch'. Did you mean 'epochs'"),
        ({"model": keras.Sequential()}, {}, "Pass a function that builds a new model"),
        ({"model": lambda: None}, {}, "must return a Keras model"),
        ({"model": compiled, "optimizer": "rmsprop"}, {}, "optimizer would have no effect"),
        ({"model__outputs": 2}, {}, "2 unit.* for 3 classes"),
        ({"loss": "binary_crossentropy"}, {}, "binary_crossentropy does not fit"),
        ({"loss": "mse"}, {}, "is for regression"),
        ({"loss": "sparse_categorical_crossentropy"}, {}, "expects probabilities"),
        ({"model__outputs": 1, "model__activation": "softmax"}, {"y": SEX}, "Use a sigmoid"),
        ({"model": two_heads}, {"y": PENGUINS[["island", "sex"]]}, "Make the names agree"),
        ({"model": two_heads}, {}, "y has 1 column"),
        ({"class_weight": {"Gento": 2}}, {}, r"names \['Gento'\]"),
        ({"validation_split": 1.0}, {}, "validation_split must be"),
        ({}, {"X": X.assign(bill_depth_mm=np.nan)}, r"NaN in the columns \['bill_depth_mm'\]"),
        ({}, {"X": X.assign(sex=SEX)}, r"\['sex'\] of X are not numbers"),
        ({}, {"X": [X, X.iloc[:, :2]]}, "X has 2 rows and y has 333.*SplitColumns"),
        ({}, {"y": SPECIES.where(SEX == "male")}, "missing labels"),
        ({}, {"X_val": X, "y_val": SEX}, "label 'male'"),
        ({}, {"X_val": X.iloc[:, ::-1], "y_val": SPECIES}, "feature names should match"),
        ({}, {"epochs": 3}, r"to the constructor: KerasClassifier\(model, epochs="),
        ({}, {"callbacks": []}, "Use keras_callbacks="),
        ({}, {"validation_data": (X, SPECIES)}, "X_val="),
    ],
)
@pytest.mark.filterwarnings("ignore:You are using a softmax over axis -1")
def test_a_mistake_is_named_and_leaves_nothing_fitted(settings, data, words):
    model = classifier(**settings)
    with pytest.raises((TypeError, ValueError), match=words):
        model.fit(**{"X": X, "y": SPECIES, **data})
    assert not [name for name in vars(model) if name.endswith("_")]
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_build_fn_gets_its_new_name():
    with pytest.raises(TypeError, match=r"no parameter 'build_fn'. Use model="):
        KerasRegressor(build_fn=network)


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_fit_that_fails_midway_keeps_the_earlier_one(warm_start):
    model = classifier(warm_start=warm_start).fit(X, SPECIES)
    before = model.predict_proba(X)
    crash = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.set_params(keras_callbacks=[crash]).fit(-X, SPECIES)
    assert np.array_equal(model.predict_proba(X), before) and len(model.history_["loss"]) == 8
