import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from loops import XLA

from course_utils.training import predict

X = np.random.default_rng(0).normal(size=(301, 4))


def network():
    hidden = [layers.Dense(8, "relu"), layers.BatchNormalization(), layers.Dropout(0.5)]
    return keras.Sequential([keras.Input((4,)), *hidden, layers.Dense(2)])


def test_a_loop_gives_what_keras_gives_in_its_structure(compiled_loops):
    a, b = keras.Input((4,), name="a"), keras.Input((4,), name="b")
    model = keras.Model({"a": a, "b": b}, {"sum": network()(a + b), "pair": [a, b * 2]})
    x = {"a": X, "b": X[::-1]}
    found, expected = predict(model, x), model.predict(x, verbose=0)
    assert compiled_loops("predict_step") == {XLA}
    tf.nest.assert_same_structure(found, expected)
    for ours, theirs in zip(tf.nest.flatten(found), tf.nest.flatten(expected), strict=True):
        assert isinstance(ours, np.ndarray)
        np.testing.assert_allclose(ours, theirs, atol=2e-3)


def test_new_lengths_do_not_retrace():
    shapes = []

    class Doubler(keras.Model):
        def predict_step(self, data):
            shapes.append(data.shape)
            return data * 2

    model = Doubler()
    model.built = True
    for rows in [1, 2, 17, 301]:
        np.testing.assert_allclose(predict(model, X[:rows]), X[:rows] * 2, rtol=1e-6)
    assert len(shapes) == 1
    for width in range(5, 15):
        assert predict(model, np.ones((3, width))).shape == (3, width)
    assert len(shapes) == 2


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
