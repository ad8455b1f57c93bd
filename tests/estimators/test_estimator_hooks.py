import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from builders import network, pooled, two_heads
from keras import layers
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from test_estimators import PENGUINS, SPECIES, X, classifier

from course_utils import datasets
from course_utils.estimators import GroupRows, SplitColumns


def two_inputs(meta):
    shapes = meta["input_shape_"]
    if isinstance(shapes, dict):
        inputs = {name: keras.Input(shape, name=name) for name, shape in shapes.items()}
    else:
        inputs = [keras.Input(shape) for shape in shapes]
    return keras.Model(inputs, layers.Dense(3)(layers.Concatenate()(tf.nest.flatten(inputs))))


def test_columns_split_by_name_or_position_and_are_searchable():
    by_name = {"bill": ["bill_length_mm", "bill_depth_mm"], "body": "body_mass_g"}
    model = classifier(two_inputs, feature_encoder=SplitColumns(by_name))
    grid = {"feature_encoder__columns": [[[3], [3]], by_name, [slice(0, 2), [2]]]}
    scores = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, SPECIES).cv_results_
    assert scores["mean_test_score"][0] < 0.8 < scores["mean_test_score"][1:].min()
    assert not hasattr(model.feature_encoder, "n_features_in_")
    with pytest.raises(ValueError, match="Did you mean 'body_mass_g'"):
        SplitColumns([["body_mass"]]).fit(X)


class ByHand(TransformerMixin, BaseEstimator):
    def fit(self, y):
        self.classes_ = [np.unique(y[name]) for name in ("species", "sex")]
        return self

    def get_metadata(self):
        return {"flavour": "by hand"}

    def transform(self, y):
        species, sex = self.classes_
        return {"species": species.searchsorted(y["species"]), "sex": sex.searchsorted(y["sex"])}

    def inverse_transform(self, outputs, return_proba=False):
        if return_proba:
            return outputs
        codes = outputs["species"].argmax(axis=1), (outputs["sex"][:, 0] > 0).astype(int)
        return np.column_stack([labels[c] for labels, c in zip(self.classes_, codes, strict=True)])


def test_a_target_encoder_of_one_s_own():
    y = PENGUINS[["species", "sex"]]
    loss = {
        "species": "sparse_categorical_crossentropy",
        "sex": keras.losses.BinaryCrossentropy(from_logits=True),
    }
    settings = {"model__as_dict": True, "loss": loss, "class_weight": "balanced"}
    fitted = classifier(two_heads, target_encoder=ByHand(), **settings).fit(X, y)
    assert fitted.meta_["flavour"] == "by hand" and fitted.meta_["n_classes_"] == [3, 2]
    assert fitted.score(X, y) > 0.9 and set(fitted.predict_proba(X)) == {"species", "sex"}


def as_dataset(data, shuffle=None, anew=True):
    parts = tuple(data[key] for key in ("x", "y") if data[key] is not None)
    dataset = tf.data.Dataset.from_tensor_slices(parts)
    if data["shuffle"] if shuffle is None else shuffle:
        dataset = dataset.shuffle(1000, seed=0, reshuffle_each_iteration=anew)
    return data | {"x": dataset.batch(data["batch_size"])}


@pytest.mark.parametrize("then_a_dataset", [False, True])
@pytest.mark.slow
def test_groups_become_sequences_and_each_row_gets_its_prediction(then_a_dataset):
    frames = (
        datasets.vowels().query("split == 'train' and speaker < 4").sample(frac=1, random_state=0)
    )
    table = frames.filter(regex=r"c\d").assign(id="u" + frames["utterance"].astype(str))
    steps = [GroupRows("id"), *([FunctionTransformer(as_dataset)] if then_a_dataset else [])]
    model = classifier(pooled, dataset_transformer=make_pipeline(*steps), batch_size=8)
    fitted = model.set_params(validation_split=0.2, epochs=12).fit(table, frames["speaker"])
    assert int(fitted.model_.optimizer.iterations) == 12 * 72 / 8  # 72 whole utterances of 90
    predicted = pd.Series(fitted.predict(table), frames.index)
    assert set(predicted.groupby(table["id"]).nunique()) == {1}
    assert np.mean(predicted == frames["speaker"]) > 0.85


def chain(*functions):
    return make_pipeline(*map(FunctionTransformer, functions))


def test_rows_held_out_by_one_step_pass_through_the_next():
    def hold_out(data):
        return data | {"validation_data": (data["x"], data["y"])} if data["shuffle"] else data

    hook = chain(hold_out, lambda data: data | {"x": -data["x"]}, as_dataset)
    assert classifier(dataset_transformer=hook).fit(X, SPECIES).history_["val_loss"][-1] < 0.2


def test_weights_that_one_step_adds_cannot_be_dropped_by_the_next():
    hook = chain(lambda data: data | {"sample_weight": np.ones(len(X))}, as_dataset)
    with pytest.raises(ValueError, match="leaves out the sample and class weights"):
        classifier(dataset_transformer=hook).fit(X, SPECIES)


def test_a_dataset_transformer_sets_fit_options():
    options = FunctionTransformer(lambda data: data | {"batch_size": 100, "epochs": 3})
    fitted = classifier(dataset_transformer=options).fit(X, SPECIES)
    assert int(fitted.model_.optimizer.iterations) == 3 * 4


@pytest.mark.parametrize(
    ("change", "settings", "words"),
    [
        (lambda data: data["x"], {}, "returns the dict"),
        (lambda data: data | {"batchsize": 3}, {}, r"added \['batchsize'\]"),
        (as_dataset, {"class_weight": "balanced"}, "leaves out the sample and class weights"),
        (lambda data: as_dataset(data, shuffle=True), {}, "shuffles or augments"),
        (lambda data: as_dataset(data, shuffle=True, anew=False), {}, "shuffles or augments"),
        (lambda d: d | {k: d[k][::-1] for k in "xy" if d[k] is not None}, {}, "shuffles or"),
        (lambda d: d if d["y"] is not None else d | {"x": d["x"][:5]}, {}, "5 predictions for 333"),
        (GroupRows("body_mass_g").transform, {}, "different targets"),
    ],
)
def test_a_hook_that_would_give_a_wrong_result_is_refused(change, settings, words):
    hook = FunctionTransformer(change)
    with pytest.raises((TypeError, ValueError), match=words):
        classifier(network, dataset_transformer=hook, epochs=1, **settings).fit(X, SPECIES).predict(
            X
        )
