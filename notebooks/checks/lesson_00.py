"""Checks for lesson 00, your first network."""

from typing import Any

import keras
import numpy as np

from course_utils.exercises import close, exercise, require, require_close, require_shape


@exercise("00.1", answer="build_letter_network")
def _build_letter_network(build_letter_network: Any) -> None:
    require(
        not isinstance(build_letter_network, keras.Model),
        "this is a network. Give `check` the function that builds it, with no `()` after its name.",
    )
    network = build_letter_network()
    require(network is not None, "the function returns None: is a `return` missing?")
    require(
        isinstance(network, keras.Model),
        f"the function returns a {type(network).__name__}. Put the layers in `keras.Sequential`.",
    )
    require(network.built, "start the list with `keras.Input`, to give the shape of a picture.")
    shape = tuple(network.inputs[0].shape[1:]) if hasattr(network, "inputs") else (32, 32)
    require(
        shape in [(32, 32), (32, 32, 1)],
        f"the network takes pictures of shape {shape}, and the letters are 32 by 32 pixels.",
    )
    pictures = np.random.default_rng(0).random((5, *shape), dtype="float32")
    outputs = network(pictures).numpy()
    require(
        outputs.ndim == 2,
        "the pixels are still a grid. Put a `Flatten` layer before the first `Dense` layer.",
    )
    require(
        outputs.shape[1] == 26,
        f"the last layer has {outputs.shape[1]} units. It needs one for each of the 26 letters.",
    )
    require(
        outputs.min() >= 0 and close(outputs.sum(axis=1), np.ones(5)),
        'the outputs are not probabilities that add up to 1. End with `activation="softmax"`.',
    )
    dense = [layer for layer in network.layers if isinstance(layer, keras.layers.Dense)]
    require(len(dense) == 2, f"the network needs two `Dense` layers, and has {len(dense)}.")
    first = dense[0]
    require(first.units == 64, f"the first `Dense` layer has {first.units} units, and needs 64.")
    activations = [getattr(layer, "activation", None) for layer in network.layers]
    has_relu_layer = any(isinstance(layer, keras.layers.ReLU) for layer in network.layers)
    require(
        keras.activations.relu in activations or has_relu_layer,
        'give the first `Dense` layer `activation="relu"`, as in the lesson.',
    )


@exercise("00.2", answer="accuracy_of")
def _accuracy_of(accuracy_of: Any) -> None:
    generator = np.random.default_rng(0)
    # Ten pictures of ten digits come first: there, a wrong axis raises no error of its own.
    for pictures, classes, right in [(10, 10, 7), (8, 26, 2)]:
        probabilities = generator.dirichlet(np.ones(classes), pictures).astype("float32")
        labels = probabilities.argmax(axis=1)
        labels[right:] = (labels[right:] + 1) % classes
        result = accuracy_of(probabilities.copy(), labels.copy())
        share = right / pictures
        require_shape(result, (), "the result", "Take the mean, to get one number.")
        require(not close(result, right), "this counts the right answers. Return their share.")
        require(not close(result, 100 * share), "this is a percentage. Return a share from 0 to 1.")
        require(not close(result, 1 - share), "this is the share of wrong answers. Use `==`.")
        require_close(
            result,
            share,
            f"with {right} of {pictures} pictures read correctly, the result",
            "Find each picture's answer with `argmax(axis=1)`, and compare it with the label.",
        )
