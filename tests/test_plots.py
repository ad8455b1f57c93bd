import keras
import matplotlib.pyplot as plt
import numpy as np
import pytest
import tensorflow as tf

from course_utils import datasets, plots

X, Y = datasets.xor(50)


def by_hand(scores):
    return 1 / (1 + tf.exp(-scores))


def right_half_is_class_1(units, activation):
    """Its logits stay between 0 and 1 on the right, where they could pass for probabilities."""
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(units, activation)])
    model.set_weights([np.array([[0, 0.4], [0, 0]])[:, -units:], np.zeros(units)])
    if (units, activation) == (2, None):
        model.compile(loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.predict = lambda *_: pytest.fail("model.predict is far too slow for a grid")
    return model


@pytest.mark.parametrize(
    ("units", "activation"),
    [(1, None), (1, "sigmoid"), (2, None), (2, "softmax"), (1, by_hand), (2, tf.nn.softmax)],
)
def test_every_form_of_output_gives_the_same_picture(units, activation):
    model = right_half_is_class_1(units, activation)
    _, (left, right) = plt.subplots(1, 2, figsize=(3, 2))
    assert plots.probability_map(model, X, Y, ax=left) is left
    mesh = left.collections[0]
    across = mesh.get_coordinates()[0, :, 0]
    expected = 1 / (1 + np.exp(-0.4 * (across[1:] + across[:-1]) / 2))
    np.testing.assert_allclose(mesh.get_array()[0], expected, atol=1e-3)
    assert plots.decision_regions(model, X, Y, ax=right) is right
    class_1 = right.collections[0].get_paths()[1]
    assert class_1.contains_point((0.1, 0)) and not class_1.contains_point((-0.1, 0))


def test_history_counts_epochs_from_one():
    ax = plots.history({"auc": [0.5, 0.7]}, "auc")
    assert ax.lines[0].get_xydata().tolist() == [[1, 0.5], [2, 0.7]]
    with pytest.raises(ValueError, match="It holds: auc_1"):
        plots.history({"auc_1": [0.5]}, "auc")


def test_image_grid_takes_grey_and_colour_of_any_size():
    ax = plots.image_grid([np.ones((4, 4, 1)), np.full((2, 6, 3), 255)], ["grey", "colour"])
    assert [text.get_text() for text in ax.texts] == ["grey", "colour"]
    assert ax.images[1].get_array().max() == 1
    with pytest.raises(ValueError, match="2 images and 1 titles"):
        plots.image_grid(np.zeros((2, 4, 4)), ["one"])


def test_a_map_of_probabilities_that_were_never_trained_is_refused():
    with pytest.raises(ValueError, match="do not add up to 1"):
        plots.probability_map(right_half_is_class_1(2, "sigmoid"), X, Y)
