"""A pickle gives back the same estimator or an error, and touches nothing else."""

import copy
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import builders
import cloudpickle
import keras
import numpy as np
import pytest
import tensorflow as tf
from builders import Unregistered, network, pooled
from keras import layers
from test_estimators import SPECIES, X, classifier

STORED = Path(__file__).parents[1] / "stored"
# The stored samples hold scikit-learn's own transformers, from one of the supported versions.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def run_python(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    result = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


NOTEBOOK = """
import keras, numpy as np
from course_utils.estimators import KerasClassifier, KerasRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

X_train = np.random.default_rng(0).normal(size=(40, 4))
WIDTH = 3

class Scaled(keras.layers.Layer):
    def call(self, x):
        return WIDTH * x

class Pinball(keras.losses.Loss):
    def __init__(self, q):
        super().__init__()
        self.q = q

    def call(self, y, guess):
        return keras.ops.maximum(self.q * (y - guess), (self.q - 1) * (y - guess))

def build():
    return keras.Sequential([keras.Input(X_train.shape[1:]), Scaled(), keras.layers.Dense(1)])

def widened(X):
    return np.tile(X, 10)

encoder = make_pipeline(FunctionTransformer(widened), StandardScaler(), PCA(4))
model = KerasRegressor(build, loss=Pinball(0.9), feature_encoder=encoder, epochs=1)
search = GridSearchCV(model, {"epochs": [1]}, cv=2).fit(X_train, X_train[:, 0])
"""


@pytest.mark.slow
def test_pickles_load_in_a_new_process_and_cloudpickle_carries_a_notebook_s_code(tmp_path):
    sequences = [np.tile(row, (1 + i % 3, 1)) for i, row in enumerate(X.to_numpy())]
    cases = [(classifier(Unregistered, epochs=1), X), (classifier(pooled, epochs=1), sequences)]
    stored = [(m.fit(x, SPECIES), x, m.predict_proba(x)) for m, x in cases]
    notebook = {"__name__": "__main__"}
    exec(NOTEBOOK, notebook)
    search, rows = notebook["search"], notebook["X_train"]
    with pytest.raises(pickle.PicklingError):  # by name, and there is no such name
        pickle.dumps(search)
    (tmp_path / "models.pkl").write_bytes(
        cloudpickle.dumps([*stored, (search, rows, search.predict(rows))])
    )
    script = (
        "import pickle, sys, numpy\n"
        "for model, x, expected in pickle.load(open(sys.argv[1], 'rb')):\n"
        "    found = getattr(model, 'predict_proba', model.predict)(x)\n"
        "    numpy.testing.assert_allclose(found, expected, atol=1e-6)\n"
        "assert model.best_estimator_.fit(x, expected).model_.loss.q == 0.9"
    )
    run_python(script, tmp_path / "models.pkl")


def test_pickle_stores_a_builder_by_name(monkeypatch):
    notebook = {"__name__": "__main__", "keras": keras, "rows": X.to_numpy()}
    exec(
        "def adapted():\n"
        "    (scale := keras.layers.Normalization()).adapt(rows)\n"
        "    return keras.Sequential([keras.Input((4,)), scale, keras.layers.Dense(3)])",
        notebook,
    )
    monkeypatch.setattr(sys.modules["__main__"], "adapted", notebook["adapted"], raising=False)
    fitted = classifier(notebook["adapted"], epochs=1).fit(X, SPECIES)
    stored = pickle.dumps(fitted)
    assert len(stored) < X.to_numpy().nbytes
    notebook["rows"] = 5 * X.to_numpy()  # the stored statistics count, not the builder's
    np.testing.assert_allclose(pickle.loads(stored).predict_proba(X), fitted.predict_proba(X))


def test_a_pickle_names_only_the_public_class():
    stored = pickle.dumps(classifier(metrics=["accuracy"]).fit(X, SPECIES))
    words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
    assert {word for word in words if word.startswith(("course_utils", "keras."))} == {
        "course_utils.estimators.classifier"
    }


def test_the_first_sample_of_format_1_still_opens():
    model, expected = pickle.loads((STORED / "classifier_format_1.pkl").read_bytes())
    np.testing.assert_allclose(model.predict_proba(X.to_numpy()[::40]), expected, atol=2e-3)
    assert len(model.set_params(warm_start=True).fit(X.to_numpy(), SPECIES).history_["loss"]) == 16


@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.slow
def test_stored_estimators_of_each_kind_predict_and_train_on(number):
    samples = pickle.loads((STORED / f"estimators_format_{number}.pkl").read_bytes())
    for name, (model, x, y, expected) in samples.items():
        if expected is not None:
            found = getattr(model, "predict_proba", model.predict)(x)
            pairs = zip(
                *(p if isinstance(p, list) else [p] for p in (found, expected)), strict=True
            )
            assert all(np.allclose(a, b, atol=2e-3) for a, b in pairs), name
        steps = 0 if expected is None else int(model.model_.optimizer.iterations)
        model = pickle.loads(pickle.dumps(model)).set_params(warm_start=True).fit(x, y)
        assert int(model.model_.optimizer.iterations) == steps + 2 and (steps or expected is None)


@pytest.mark.parametrize("python", ["3.11", "3.13"])
def test_format_2_with_a_notebook_s_code_inside_opens_and_resumes(python):
    samples = pickle.loads((STORED / f"notebook_format_2_python_{python}.pkl").read_bytes())
    for name, (stored, x, y, expected, after_an_epoch) in samples.items():
        if not sys.version.startswith(python):
            with pytest.raises(ValueError, match=f"runs only on Python {python}"):
                pickle.loads(stored)
            continue
        model = pickle.loads(cloudpickle.dumps(pickle.loads(stored)))
        predict = getattr(model, "predict_proba", model.predict)
        np.testing.assert_allclose(predict(x), expected, atol=2e-3, err_msg=name)
        model.partial_fit(x, y)
        np.testing.assert_allclose(predict(x), after_an_epoch, atol=2e-3, err_msg=name)


SETTINGS = {"scale": 1 / 255, "words": ["good", "bad"]}


def rescaled():
    return keras.Sequential(
        [keras.Input((4,)), layers.Rescaling(SETTINGS["scale"]), layers.Dense(3)]
    )


def worded():
    words = layers.TextVectorization(vocabulary=SETTINGS["words"], output_mode="multi_hot")
    return keras.Sequential([keras.Input((1,), dtype="string"), words, layers.Dense(3)])


@pytest.mark.parametrize(
    ("builder", "x", "change"),
    [
        (rescaled, np.clip(X * 50 + 128, 0, 255).astype("uint8"), {"scale": 1 / 254}),
        (worded, SPECIES.to_frame(), {"words": ["bad", "good"]}),
    ],
)
def test_a_changed_global_is_noticed_on_loading_and_on_saving(builder, x, change, monkeypatch):
    stored = pickle.dumps(fitted := classifier(builder, epochs=1).fit(x, SPECIES))
    monkeypatch.setattr(sys.modules[__name__], "SETTINGS", SETTINGS | change)
    for action in (lambda: pickle.loads(stored), lambda: pickle.dumps(fitted)):
        with pytest.raises(ValueError, match="no longer makes the model"):
            action()


@pytest.mark.parametrize("edit", [{"units": 5}, {"activation": "tanh"}])
def test_a_pickle_refuses_a_builder_that_has_changed(edit, monkeypatch):
    stored = pickle.dumps(classifier().fit(X, SPECIES))
    monkeypatch.setattr(builders, "network", lambda meta: network(meta, **edit))
    with pytest.raises(ValueError, match="no longer makes the model"):
        pickle.loads(stored)


BASE = keras.Sequential([keras.Input((4,)), layers.Dense(6, "tanh")])
BASE.trainable = False


def on_base():
    return keras.Sequential([keras.Input((4,)), BASE, layers.Dense(3)])


def test_loading_leaves_a_shared_frozen_layer_alone():
    old = classifier(on_base, epochs=1).fit(X, SPECIES)
    stored, expected = pickle.dumps(old), old.predict_proba(X)
    BASE.set_weights(newer := [-2 * weight for weight in BASE.get_weights()])
    np.testing.assert_allclose(pickle.loads(stored).predict_proba(X), expected)
    assert np.array_equal(BASE.get_weights()[0], newer[0])


def test_saving_and_copying_undo_what_the_builder_does_to_a_fine_tuned_base():
    def build():
        base.trainable = False
        base.set_weights(pretrained)
        return keras.Sequential([keras.Input((4,)), base, layers.Dense(3)])

    base = keras.Sequential([keras.Input((4,)), layers.Dense(5)], name="base")
    pretrained = base.get_weights()
    live = classifier(build, epochs=1).fit(X, SPECIES)
    base.trainable = True
    live.model_.compile(keras.optimizers.Adam(0.05), live.model_.loss)
    expected = live.partial_fit(X, SPECIES).predict_proba(X)
    twin = copy.deepcopy(live)
    assert base.trainable and np.array_equal(live.predict_proba(X), expected)
    assert twin.partial_fit(X, SPECIES).history_ == live.partial_fit(X, SPECIES).history_


class Unusual(keras.Sequential):
    """It has a second optimizer, and a count that is no weight."""

    def __init__(self):
        super().__init__([keras.Input((4,)), layers.Dense(3)])
        self.second, self.count = keras.optimizers.Adam(0.1), tf.Variable(0.0, trainable=False)

    def train_step(self, data):
        self.count.assign_add(1.0)
        self.second.apply([self.weights[0] * self.count], self.weights[:1])
        return super().train_step(data)


def test_state_outside_a_model_s_variables_is_kept():
    live = classifier(Unusual, epochs=1).fit(X, SPECIES)
    loaded = pickle.loads(pickle.dumps(live))
    assert loaded.partial_fit(X, SPECIES).history_ == live.partial_fit(X, SPECIES).history_


def sampling():
    noise = layers.Lambda(lambda x: x + tf.random.normal(tf.shape(x)), output_shape=(4,))
    return keras.Sequential([keras.Input((4,)), noise, layers.Dense(3)])


def test_a_model_that_always_samples_is_not_taken_for_a_changed_one():
    live = classifier(sampling, epochs=1).fit(X, SPECIES)
    loaded = pickle.loads(pickle.dumps(live))
    assert np.array_equal(loaded.model_.get_weights()[0], live.model_.get_weights()[0])


class Block(layers.Layer):
    def __init__(self, **options):
        super().__init__(**options)
        self.dense, self.norm = layers.Dense(5), layers.BatchNormalization(momentum=0.5)
        self.dropout = layers.Dropout(0.1)

    def call(self, x, training=None):
        return self.dropout(self.norm(self.dense(x), training=training), training=training)


def with_a_block():
    return keras.Sequential([keras.Input((4,)), Block(), layers.Dense(3)])


def mean_label(labels, scores):
    return keras.ops.mean(labels)


def compile_by_hand(model):
    optimizer = keras.optimizers.AdamW(0.05, weight_decay=1.0)
    optimizer.exclude_from_weight_decay(var_names=["kernel"])
    model.compile(optimizer, model.loss, metrics=["accuracy", mean_label])


KEPT = {
    "a frozen layer": lambda model: setattr(model.layers[1], "trainable", False),
    "a layer frozen in a block": lambda model: setattr(model.layers[0].norm, "trainable", False),
    "a frozen variable": lambda model: setattr(model.layers[1].bias, "trainable", False),
    "a layer's setting": lambda model: setattr(model.layers[0].dropout, "rate", np.float32(0.6)),
    "an optimizer's setting": lambda model: setattr(model.optimizer, "beta_1", 0.1),
    "a compile by hand": compile_by_hand,
}
NOT_KEPT = {
    "regularizer": lambda m: setattr(m.layers[1].kernel, "regularizer", keras.regularizers.L2()),
    "constraint": lambda m: setattr(m.layers[1].kernel, "constraint", keras.constraints.NonNeg()),
    "the loss": lambda m: setattr(m.loss, "reduction", "sum"),
}


@pytest.mark.parametrize("change", KEPT)
@pytest.mark.parametrize("trained_since", [False, True])
@pytest.mark.slow
def test_a_loaded_estimator_resumes_as_the_live_one(change, trained_since):
    live = classifier(with_a_block, epochs=1).fit(X, SPECIES)
    KEPT[change](live.model_)
    if trained_since:
        live.partial_fit(X, SPECIES)
    loaded = pickle.loads(pickle.dumps(live))
    assert loaded.partial_fit(X, SPECIES).history_ == live.partial_fit(X, SPECIES).history_
    np.testing.assert_allclose(loaded.predict_proba(X), live.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("change", NOT_KEPT)
def test_saving_names_what_it_cannot_keep(change):
    fitted = classifier(with_a_block, epochs=1).fit(X, SPECIES)
    NOT_KEPT[change](fitted.model_)
    with pytest.raises(ValueError, match=f"cannot keep .*{change}"):
        pickle.dumps(fitted)


@pytest.mark.slow
def test_an_estimator_fitted_in_mixed_precision_loads_under_the_default_policy():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        live = classifier(epochs=1).fit(X, SPECIES)
    finally:
        keras.config.set_dtype_policy("float32")
    loaded = pickle.loads(pickle.dumps(live))
    assert loaded.model_.compute_dtype == "float16" and layers.Dense(1).compute_dtype == "float32"
    assert loaded.partial_fit(X, SPECIES).history_ == live.partial_fit(X, SPECIES).history_
