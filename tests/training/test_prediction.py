import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from loops import EAGER, GRAPH, PYTHON, XLA

from course_utils.training import predict

X = np.random.default_rng(0).normal(size=(301, 4))


def network():
    hidden = [layers.Dense(8, "relu"), layers.BatchNormalization(), layers.Dropout(0.5)]
    return keras.Sequential([keras.Input((4,)), *hidden, layers.Dense(2)])


@pytest.mark.parametrize(("rows", "loop"), [(5, EAGER), (101, PYTHON), (601, GRAPH), (6_101, XLA)])
def test_each_loop_gives_what_keras_gives_in_its_structure(rows, loop, loops):
    a, b = keras.Input((4,), name="a"), keras.Input((4,), name="b")
    model = keras.Model({"a": a, "b": b}, {"sum": network()(a + b), "pair": [a, b * 2]})
    x = {"a": np.resize(X, (rows, 4)), "b": np.resize(X[::-1], (rows, 4))}
    found, expected = predict(model, x, batch_size=2), model.predict(x, 1000, verbose=0)
    assert loops("predict_step") == {loop}
    tf.nest.assert_same_structure(found, expected)
    for ours, theirs in zip(tf.nest.flatten(found), tf.nest.flatten(expected), strict=True):
        assert isinstance(ours, np.ndarray)
        np.testing.assert_allclose(ours, theirs, atol=2e-3)


@pytest.mark.parametrize("rows", [1, 1000])
def test_a_model_s_own_predict_step_is_used(rows):
    class Doubler(keras.Model):
        def predict_step(self, data):
            return data * 2

    assert np.array_equal(predict(Doubler(), np.ones((rows, 3))), np.full((rows, 3), 2))


def test_new_weights_and_new_layers_are_seen():
    model = keras.Sequential([keras.Input((4,)), layers.Dense(1)])
    predict(model, X)
    model.set_weights([np.zeros((4, 1)), np.full(1, -3.0)])
    assert set(predict(model, X).ravel()) == {-3}
    model.add(layers.ReLU())
    assert set(predict(model, X).ravel()) == {0}


def test_batches_padded_to_their_own_lengths_come_back_ragged():
    dataset = tf.data.Dataset.range(1, 4).map(lambda n: (tf.ones([n]), n)).padded_batch(2)
    doubling = keras.Sequential([keras.Input((None,)), layers.Rescaling(2)])
    assert predict(doubling, dataset).to_list() == [[2, 0], [2, 2], [2, 2, 2]]


def test_datasets_lists_and_ragged_rows():
    model = network()
    expected = model.predict(X, verbose=0)
    dataset = tf.data.Dataset.from_tensor_slices(X).batch(50)
    np.testing.assert_allclose(predict(model, dataset), expected, atol=2e-3)
    np.testing.assert_allclose(predict(model, X[:2].tolist()), expected[:2], atol=2e-3)
    total = layers.Lambda(lambda rows: tf.reduce_sum(rows, axis=1), output_shape=())
    summing = keras.Sequential([keras.Input((None,), ragged=True), total])
    assert predict(summing, tf.ragged.constant([[1.0], [2.0, 3.0]])).tolist() == [1, 5]


@pytest.mark.parametrize(("x", "words"), [(X[:0], "empty"), (X[:, :3], "shape"), (3.0, "single")])
def test_bad_input(x, words):
    with pytest.raises(ValueError, match=words):
        predict(network(), x)
