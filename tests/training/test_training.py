"""`fit` must give what `model.fit` gives, whichever loop runs the steps."""

import gc
import itertools
import weakref
from functools import partial

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from keras import layers
from loops import GRAPH, KERAS, MANY_FITS, PYTHON, XLA
from scipy import sparse

from course_utils.training import fit

LOGITS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


cpu_only = pytest.mark.skipif(
    bool(tf.config.list_physical_devices("GPU")), reason="on a GPU, jit_compile decides about XLA"
)


def table(rows=37, seed=0):
    generator = np.random.default_rng(seed)
    return generator.normal(size=(rows, 4)), generator.integers(0, 3, rows)


def classifier(*hidden, optimizer="sgd", shape=(4,), kind=keras.Sequential, **options):
    keras.utils.set_random_seed(0)
    hidden = [make() for make in hidden] or [layers.Dense(5, "tanh")]
    model = kind([keras.Input(shape), *hidden, layers.Dense(3)])
    model.compile(optimizer, LOGITS, **{"metrics": ["accuracy"], **options})
    return model


def assert_same_weights(ours, theirs):
    for a, b in zip(ours.variables, theirs.variables, strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), atol=2e-5, rtol=1e-4)


def assert_matches_keras(build, x, y, callbacks=list, expected_fits=1, **options):
    options = {"epochs": 2, "batch_size": 8, "shuffle": False, "verbose": 0, **options}
    ours, theirs = build(), build()
    found = fit(ours, x, y, callbacks=callbacks(), expected_fits=expected_fits, **options).history
    expected = theirs.fit(x, y, callbacks=callbacks(), **options).history
    assert list(found) == list(expected)
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=2e-5, rtol=1e-4, err_msg=name)
    assert int(ours.optimizer.iterations) == int(theirs.optimizer.iterations) > 0
    assert_same_weights(ours, theirs)
    return found


long_fit = partial(fit, expected_fits=MANY_FITS)
assert_long_job_matches_keras = partial(assert_matches_keras, expected_fits=MANY_FITS)


@pytest.mark.parametrize("rows", [3, 8, 9, 32, 37])
@pytest.mark.slow
def test_any_number_of_rows_under_xla(rows, loops):
    assert_long_job_matches_keras(classifier, *table(rows))
    assert loops() == {XLA}


@cpu_only
def test_dropout_avoids_xla_only_when_the_order_is_fixed(loops):
    def build():
        return classifier(lambda: layers.Dropout(0.5))

    assert_long_job_matches_keras(build, *table())
    assert loops() == {GRAPH}
    models = [build() for _ in range(3)]
    for model, seed in zip(models, [1, 1, 2], strict=True):
        long_fit(model, *table(), batch_size=8, seed=seed)
    assert loops() == {XLA}
    assert np.array_equal(models[0].get_weights()[0], models[1].get_weights()[0])
    assert not np.array_equal(models[0].get_weights()[0], models[2].get_weights()[0])


@cpu_only
def test_convolutions_stay_out_of_xla(loops):
    x, y = table()
    hidden = [lambda: layers.Conv1D(2, 2), layers.Flatten]
    assert_long_job_matches_keras(lambda: classifier(*hidden, shape=(4, 1)), x[..., None], y)
    assert loops() == {GRAPH}


def test_recurrent_model(loops):
    x, y = table(16)
    assert_long_job_matches_keras(
        lambda: classifier(lambda: layers.GRU(3), shape=(4, 1)), x[..., None], y
    )
    assert loops() == {XLA}


@cpu_only
def test_bad_embedding_index_is_still_an_error(loops):
    model = classifier(lambda: layers.Embedding(5, 2), layers.Flatten)
    with pytest.raises(tf.errors.InvalidArgumentError, match="not in"):
        long_fit(model, np.full((16, 4), 9), np.zeros(16), batch_size=8)


def test_an_operation_that_xla_lacks_runs_without_it(loops):
    def through_text(x):
        return x + tf.strings.to_number(tf.strings.as_string(tf.stop_gradient(x)))

    def build():
        return classifier(lambda: layers.Lambda(through_text, output_shape=(4,)), jit_compile=False)

    assert_long_job_matches_keras(build, *table())
    assert loops() == {GRAPH}


@pytest.mark.parametrize("as_dicts", [False, True])
def test_several_inputs_and_outputs(as_dicts, loops):
    def pack(**parts):
        return parts if as_dicts else list(parts.values())

    def build():
        keras.utils.set_random_seed(0)
        z, a = keras.Input((3,), name="z"), keras.Input((1,), name="a")
        both = layers.Concatenate()([z, a])
        outputs = pack(
            size=layers.Dense(1, name="size")(both), kind=layers.Dense(3, name="kind")(both)
        )
        model = keras.Model(pack(z=z, a=a), outputs)
        model.compile("sgd", pack(size="mse", kind=LOGITS))
        return model

    x, y = table()
    inputs = pack(z=x[:, :3], a=x[:, 3:])
    assert_long_job_matches_keras(
        build, inputs, pack(size=x[:, :1], kind=y), sample_weight=np.abs(x[:, 0])
    )
    assert loops() == {XLA}
    with pytest.raises(ValueError, match=r"label 3.*'kind'"):
        long_fit(build(), inputs, pack(size=x[:, :1], kind=y + 1))


def test_overridden_step_with_logs_of_its_own_and_no_targets(loops):
    class Shrinker(keras.Sequential):
        def train_step(self, x):
            with tf.GradientTape() as tape:
                size = tf.reduce_mean(self(x) ** 2)
            self.optimizer.apply(tape.gradient(size, self.weights), self.weights)
            return {"size": size}

    assert "size" in assert_long_job_matches_keras(
        lambda: classifier(kind=Shrinker, metrics=None), table(32)[0], None
    )
    assert loops() == {XLA}


def test_frames_and_an_unbuilt_model():
    def build():
        start = keras.initializers.RandomNormal(seed=1)
        model = keras.Sequential([layers.Dense(1, kernel_initializer=start)])
        model.compile("sgd", "mse")
        return model

    x, y = table()
    assert_matches_keras(build, pd.DataFrame(x).assign(flag=y > 0), pd.Series(y))


def test_epoch_callbacks_stay_on_the_fast_path(loops, tmp_path):
    def callbacks():
        return [
            keras.callbacks.LearningRateScheduler(lambda epoch: 0.2 / (epoch + 1)),
            keras.callbacks.EarlyStopping(min_delta=10, patience=2, restore_best_weights=True),
            keras.callbacks.ModelCheckpoint(tmp_path / f"{next(run)}-{{epoch}}.keras"),
        ]

    run = itertools.count()
    history = assert_long_job_matches_keras(
        classifier, *table(), callbacks, epochs=9, validation_data=table(9, 1)
    )
    assert len(history["loss"]) == 3 and loops() == {XLA}
    assert_same_weights(*(keras.models.load_model(tmp_path / f"{i}-3.keras") for i in (0, 1)))


def test_batch_callbacks_see_every_batch_and_the_seed_gives_the_same_model():
    seen, watched, unwatched = [], classifier(), classifier()
    watcher = keras.callbacks.LambdaCallback(on_train_batch_end=lambda i, logs: seen.append(i))
    fit(watched, *table(), epochs=3, batch_size=8, seed=5, callbacks=[watcher])
    fit(unwatched, *table(), epochs=3, batch_size=8, seed=5)
    assert seen == [0, 1, 2, 3, 4] * 3
    assert_same_weights(watched, unwatched)


def test_datasets_and_eager_models_go_through_keras(loops):
    x, y = table()
    dataset = tf.data.Dataset.from_tensor_slices((x, y)).batch(8)
    assert_matches_keras(classifier, dataset, None, validation_data=dataset, batch_size=32)
    assert_matches_keras(lambda: classifier(run_eagerly=True), x, y)
    assert loops() == {KERAS}


@pytest.mark.parametrize("watched", [False, True])
def test_sparse_ragged_and_text_inputs(watched, loops):
    def ragged_model():
        mean = layers.Lambda(lambda rows: tf.reduce_mean(rows, axis=1)[:, None], output_shape=(1,))
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((None,), ragged=True), mean, layers.Dense(3)])
        model.compile("sgd", LOGITS)
        return model

    def text_model():
        keras.utils.set_random_seed(0)
        words = layers.TextVectorization(vocabulary=["red", "fox"], output_mode="multi_hot")
        model = keras.Sequential([keras.Input((), dtype="string"), words, layers.Dense(3)])
        model.compile("sgd", LOGITS)
        return model

    def callbacks():
        return [keras.callbacks.TerminateOnNaN()] if watched else []

    x, y = table()
    jobs = [
        (classifier, sparse.csr_matrix(np.where(x > 0.5, x, 0)), PYTHON),
        (ragged_model, tf.ragged.constant([row[: 1 + i % 4] for i, row in enumerate(x)]), PYTHON),
        (text_model, tf.constant(np.array(["red fox", "fox", "hén"])[y]), GRAPH),
    ]
    for build, inputs, loop in jobs:
        assert_long_job_matches_keras(build, inputs, y, callbacks, validation_data=(inputs, y))
        assert loops() == {KERAS if watched else loop}


def test_a_distribution_strategy_gives_the_same_model():
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        mirrored = classifier()
    plain = classifier()
    for model in (mirrored, plain):
        fit(model, *table(), epochs=2, batch_size=8, seed=0)
    assert_same_weights(mirrored, plain)


@pytest.mark.parametrize("through_keras", [False, True])
def test_a_second_fit_trains_the_changed_model(through_keras):
    callbacks = [keras.callbacks.TerminateOnNaN()] if through_keras else []
    model = classifier()

    def moved():
        before = model.get_weights()
        fit(model, *table(), callbacks=callbacks)
        return [not np.array_equal(a, b) for a, b in zip(before, model.get_weights(), strict=True)]

    assert moved() == [True] * 4
    model.layers[0].trainable = False
    assert moved() == [False, False, True, True]
    model.compile(keras.optimizers.SGD(0.0), LOGITS)
    assert moved() == [False] * 4


def test_nothing_is_kept_on_the_model_and_nothing_keeps_it_alive():
    model, by_keras = classifier(), classifier()
    fit(model, *table())
    by_keras.fit(*table(), verbose=0)
    assert set(vars(model)) <= set(vars(by_keras))
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


X, Y = table()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"y": Y[:-1]}, "x has 37, y has 36"),
        ({"sample_weight": np.ones(5)}, "sample_weight has 5"),
        ({"x": X[:0], "y": Y[:0]}, "x is empty"),
        ({"y": None}, "y is missing"),
        ({"y": Y + 1}, "y holds the label 3.*from 0 to 2"),
        ({"y": Y - 1}, "label -1"),
        ({"y": np.where(Y, Y, np.nan)}, "y holds NaN"),
        ({"validation_data": (X, Y + 5)}, "validation y holds the label"),
        ({"validation_data": (X, Y[:3])}, "validation y has 3"),
        ({"batch_size": 0}, "batch_size must be a whole number"),
        ({"epochs": 1.5}, "epochs must be a whole number"),
        ({"x": X[:, :3]}, "shape"),
    ],
)
def test_bad_input_is_refused_before_any_weight_moves(arguments, words):
    model = classifier()
    with pytest.raises(ValueError, match=words):
        fit(model, **{"x": X, "y": Y, **arguments})
    assert_same_weights(model, classifier())


def test_an_uncompiled_model_is_refused():
    with pytest.raises(ValueError, match="not compiled"):
        fit(keras.Sequential([layers.Dense(1)]), X, Y)


def test_an_interrupt_lands_inside_an_epoch_and_leaves_a_usable_model(monkeypatch):
    def interrupt(bar, steps):
        raise KeyboardInterrupt

    model = classifier()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("tqdm.tqdm.update", interrupt)
        long_fit(model, *table(1_200_000), batch_size=4)
    stopped_at = int(model.optimizer.iterations)
    assert 0 < stopped_at < 300_000
    long_fit(model, *table(400), batch_size=4)
    assert int(model.optimizer.iterations) == stopped_at + 100


def test_one_bar_counts_every_step(capsys):
    model = classifier()
    fit(model, X, Y, epochs=3, batch_size=8, verbose=0)
    assert capsys.readouterr().out == ""
    fit(model, X, Y, epochs=3, batch_size=8, verbose=1)
    output = capsys.readouterr().out
    assert output.count("\n") == 1 and "15/15" in output


def test_a_label_that_the_loss_ignores_is_allowed():
    def build():
        model = classifier()
        model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(True, ignore_class=-1))
        return model

    assert_matches_keras(build, X, Y - 1)


@pytest.mark.parametrize("reduction", ["sum_over_batch_size", "sum"])
def test_validation_scores_over_many_epochs_match_keras(reduction):
    def build():
        model = classifier()
        loss = keras.losses.SparseCategoricalCrossentropy(True, reduction=reduction)
        model.compile("sgd", loss, weighted_metrics=["accuracy"])
        return model

    assert_matches_keras(build, X, Y, epochs=4, validation_data=(X, Y, np.abs(X[:, 0])))
