"""Where a faster loop could differ from Keras's: bad data, stale traces, state and order."""

import threading
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from keras import layers, ops
from loops import KERAS, PYTHON, XLA
from scipy import sparse
from test_training import (
    LOGITS,
    X,
    Y,
    assert_long_job_matches_keras,
    assert_matches_keras,
    assert_same_weights,
    classifier,
    long_fit,
)

from course_utils.training import fit, predict


class Batches(keras.utils.PyDataset):
    def __init__(self, x, y):
        super().__init__()
        self.x, self.y = x, y

    def __len__(self):
        return 5

    def __getitem__(self, i):
        return self.x[8 * i : 8 * i + 8], self.y[8 * i : 8 * i + 8]


FORMS = {
    "arrays": lambda x, y: {"x": x, "y": y},
    "watched": lambda x, y: {"x": x, "y": y, "callbacks": [keras.callbacks.TerminateOnNaN()]},
    "dataset": lambda x, y: {"x": tf.data.Dataset.from_tensor_slices((x, y)).batch(8)},
    "PyDataset": lambda x, y: {"x": Batches(x, y)},
    "validation": lambda x, y: {"x": Batches(X, Y), "validation_data": (x, y)},
}
ONE_NAN = np.where(np.arange(37)[:, None] == 30, np.nan, X)


@pytest.mark.parametrize(
    ("form", "xla"),
    [("arrays", False), ("arrays", True), ("watched", False), ("validation", False)],
)
def test_a_nan_or_a_bad_label_in_arrays_has_one_outcome(form, xla):
    model, untouched = classifier(jit_compile=xla), classifier()
    for x, y, words in [(ONE_NAN, Y, "x holds NaN"), (X, np.append(Y[1:], 3), "the label 3")]:
        with pytest.raises(ValueError, match=words):
            fit(model, **FORMS[form](x, y), verbose=0)
        assert_same_weights(model, untouched)
        assert int(model.optimizer.iterations) == 0


@pytest.mark.parametrize("form", ["dataset", "PyDataset"])
def test_a_stream_is_left_to_keras_with_its_nan(form, loops):
    ours, theirs = classifier(), classifier()
    found = fit(ours, **FORMS[form](ONE_NAN, Y), verbose=0).history["loss"]
    expected = theirs.fit(**FORMS[form](ONE_NAN, Y), shuffle=False, verbose=0).history["loss"]
    assert np.isnan([*found, *expected]).all() and loops() == {KERAS}


@pytest.mark.parametrize(
    ("units", "loss", "labels"),
    [(3, keras.losses.SparseCategoricalFocalCrossentropy(), Y + 1), (1, "binary_crossentropy", Y)],
)
def test_labels_that_a_loss_would_take_silently_are_refused(units, loss, labels):
    model = keras.Sequential([layers.Dense(units, "softmax" if units > 1 else "sigmoid")])
    model.compile("sgd", loss)
    with pytest.raises(ValueError, match=f"holds the label {labels.max()}"):
        fit(model, X, labels)


@pytest.mark.parametrize("form", ["arrays", "dataset"])
def test_gaps_and_labels_that_the_model_provides_for_are_allowed(form):
    def forgiving(y, logits):
        return -ops.sum(ops.one_hot(y, 3) * ops.log_softmax(logits), axis=-1)

    def build():
        model = classifier(lambda: layers.Lambda(lambda x: ops.where(ops.isnan(x), 0.0, x)))
        model.compile("sgd", forgiving)
        return model

    data = FORMS[form](ONE_NAN, Y - 1)
    assert np.isfinite(assert_matches_keras(build, data["x"], data.get("y"))["loss"]).all()


def test_targets_that_scaling_has_rounded_past_one_are_allowed():
    model = keras.Sequential([layers.Dense(1, "sigmoid")])
    model.compile("sgd", "binary_crossentropy")
    targets = np.where(Y, 1.0000001, -1e-8)
    assert np.isfinite(fit(model, X, targets).history["loss"]).all()


def test_validation_keeps_keras_s_batches(loops):
    def build():
        model = classifier()
        model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(True, ignore_class=-1))
        return model

    assert_long_job_matches_keras(
        build, X, Y, validation_data=(X, np.where(np.arange(37) < 7, -1, Y))
    )
    assert loops("test_step") == {XLA}


def test_text_is_padded_to_the_longest_of_each_of_keras_s_batches():
    words = layers.TextVectorization(vocabulary=["a"])
    pooled = [words, layers.Embedding(3, 2), layers.GlobalAveragePooling1D()]
    model = keras.Sequential([keras.Input((), dtype="string"), *pooled])
    texts = tf.constant(["a"] * 600 + ["a b c d"])
    np.testing.assert_allclose(predict(model, texts), model.predict(texts, verbose=0), atol=1e-6)


SETTINGS = {"shift": 0.0}


class Shifted(layers.Layer):
    def __init__(self):
        super().__init__()
        self.scale, self.offsets = 1.0, np.zeros(4, "float32")

    @property
    def shift(self):
        return SETTINGS["shift"]

    def call(self, x):
        return x * self.scale + self.offsets + self.shift


@pytest.mark.parametrize("through_keras", [False, True])
def test_no_trace_outlives_a_change_to_what_a_layer_computes(through_keras, monkeypatch):
    normal, shifted = layers.Normalization(), Shifted()
    model = keras.Sequential([keras.Input((4,)), normal, shifted])
    model.compile("sgd", "mse")
    x = X[:20].astype("float32")
    data = {"x": x, "y": x * 0}
    for change in [
        lambda: None,
        lambda: normal.adapt(3 * x + 1),
        lambda: setattr(shifted, "scale", 2.0),
        lambda: shifted.offsets.fill(1),
        lambda: monkeypatch.setitem(SETTINGS, "shift", 5.0),
    ]:
        change()
        expected = model(x).numpy()
        rows = (part for part in [(x,)]) if through_keras else x
        np.testing.assert_allclose(predict(model, rows, batch_size=1), expected, atol=1e-5)
        if through_keras:
            data = {"x": tf.data.Dataset.from_tensors((x, x * 0))}
        with pytest.warns(UserWarning, match="any trainable weights"):
            loss = fit(model, **data, verbose=0).history["loss"][0]
        assert loss == pytest.approx(np.mean(expected**2), rel=1e-4)


def test_a_change_made_as_training_begins_is_traced(loops):
    class Freeze(keras.callbacks.Callback):
        def on_train_begin(self, logs=None):
            self.model.layers[0].activation = keras.activations.relu

        def on_epoch_begin(self, epoch, logs=None):
            self.model.stop_training = epoch == 2
            if epoch == 1:
                self.model.layers[0].trainable = False
                self.model.compile(self.model.optimizer, LOGITS, metrics=["accuracy"])
                self.model.make_train_function(force=True)

    assert len(assert_matches_keras(classifier, X, Y, lambda: [Freeze()], epochs=5)["loss"]) == 3
    assert loops() == {PYTHON}


def test_tensorflow_s_own_generators_go_through_keras(loops):
    def noisy(x):
        return x + tf.random.normal(tf.shape(x), seed=1)

    def build():  # XLA would ignore the seed
        return classifier(lambda: layers.Lambda(noisy, output_shape=(4,)), jit_compile=False)

    assert_matches_keras(build, X, Y)
    assert loops() == {KERAS}


def test_a_stateful_model_with_no_input_is_built_for_its_batches(loops):
    def build():
        keras.utils.set_random_seed(0)
        model = keras.Sequential([layers.SimpleRNN(3, stateful=True), layers.Dense(1, "sigmoid")])
        model.compile("sgd", "binary_crossentropy")
        return model

    assert_long_job_matches_keras(build, X[:32, :, None], Y[:32] % 2)
    assert loops() == {XLA}


def test_one_seed_gives_one_order_to_sparse_rows_and_to_a_resumed_run(tmp_path):
    def run(x, *callbacks, **options):
        fit(
            model := classifier(),
            x,
            Y,
            epochs=3,
            batch_size=8,
            seed=0,
            callbacks=callbacks,
            **options,
        )
        return model

    def stop(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    whole = run(X)
    assert_same_weights(run(sparse.csr_matrix(X)), whole)
    with pytest.raises(KeyboardInterrupt):
        run(X, keras.callbacks.BackupAndRestore(tmp_path), keras.callbacks.LambdaCallback(stop))
    assert_same_weights(run(X, keras.callbacks.BackupAndRestore(tmp_path)), whole)
    halves = classifier()
    for first, last in [(0, 1), (1, 3)]:
        fit(halves, X, Y, initial_epoch=first, epochs=last, batch_size=8, seed=0)
    assert_same_weights(halves, whole)


def test_nullable_integers_keep_every_digit():
    ids = 2**24 + np.arange(8).reshape(4, 2)
    lookup = layers.IntegerLookup(vocabulary=ids.ravel().tolist())
    model = keras.Sequential([keras.Input((2,), dtype="int64"), lookup])
    assert predict(model, pd.DataFrame(ids).astype("Int64")).ravel().tolist() == [*range(1, 9)]


def test_threads_train_side_by_side_on_shared_code(loops):
    together = threading.Barrier(2, timeout=60)
    meet = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: together.wait())

    def train(model, labels, *callbacks):
        long_fit(model, X, labels, epochs=5, batch_size=4, seed=0, callbacks=callbacks)
        return model

    jobs = [(classifier(), labels) for labels in (Y, 2 - Y)]
    with ThreadPoolExecutor(2) as pool:
        models = list(pool.map(lambda job: train(*job, meet), jobs))
    for model, (_, labels) in zip(models, jobs, strict=True):
        assert_same_weights(model, train(classifier(), labels))
    assert loops() == {XLA}


def test_a_metric_keeps_from_epoch_to_epoch_what_its_reset_leaves(loops):
    class RowsSeen(keras.metrics.Mean):
        def __init__(self):
            super().__init__(name="rows")
            self.rows = self.add_variable((), "zeros")

        def update_state(self, labels, outputs, sample_weight=None):
            self.rows.assign_add(ops.cast(ops.shape(labels)[0], "float32"))

        def result(self):
            return self.rows

    model = keras.Sequential([keras.Input(X.shape[1:]), layers.Dense(1)])
    model.compile("sgd", "mse", metrics=[RowsSeen()])
    assert fit(model, X, Y, epochs=3, verbose=0).history["rows"] == [37, 74, 111]
    assert loops() == {PYTHON}
