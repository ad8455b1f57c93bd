"""Checks for lesson 06, custom layers."""

import json
from typing import Any

import numpy as np
import tensorflow as tf

from course_utils.exercises import (
    WrongAnswer,
    close,
    exercise,
    require,
    require_close,
    require_shape,
)


def _normal(seed: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def _training_graph(layer: Any, columns: int) -> Any:
    """Trace a layer's training call for batches of any size, as ``fit`` would."""
    graph = tf.function(lambda rows: layer(rows, training=True), autograph=False)
    # A fixed size first, so that an error with any other cause is not blamed on the size.
    graph.get_concrete_function(tf.TensorSpec((9, columns)))
    try:
        return graph.get_concrete_function(tf.TensorSpec((None, columns)))
    except (TypeError, ValueError) as error:
        raise WrongAnswer(
            "the layer fails in a graph whose batch size is unknown, as it is in `fit` when the "
            "last batch is short. Use `ops.shape(inputs)`."
        ) from error


@exercise("06.1", answer="Gain")
def _gain(gain: Any) -> None:
    for shape in [(6, 5), (2, 4, 7, 3)]:
        inputs, layer = _normal(1, *shape), gain()
        try:
            outputs = layer(inputs)
        except tf.errors.InvalidArgumentError as error:
            if "shapes" not in str(error):
                raise
            raise WrongAnswer(
                f"the weight does not broadcast against an input of shape {shape}. Its length "
                "should be `input_shape[-1]`."
            ) from error
        require_shape(outputs, shape, "the output")
        weights = layer.trainable_weights
        require(weights, "the layer has no trainable weight. Call `self.add_weight` in `build`.")
        count = sum(int(np.prod(weight.shape)) for weight in weights)
        require(
            count == shape[-1],
            f"for an input of shape {shape}, the count of trainable numbers is {count}. The layer "
            "needs one for each entry of the last axis, `input_shape[-1]`.",
        )
        require(
            close(outputs, inputs),
            'a new layer changes its input. Start the gains at 1, with `initializer="ones"`.',
        )
        for seed, weight in enumerate(weights, 2):
            weight.assign(_normal(seed, *weight.shape))
        gains = np.asarray(layer(np.ones_like(inputs))).reshape(-1, shape[-1])[0]
        require(np.ptp(gains) > 0, "the weight makes no difference. Multiply the input by it.")
        require_close(
            layer(inputs), inputs * gains, "with other gains, the output", "Multiply by the weight."
        )


@exercise("06.2", answer="Drop")
def _drop(drop: Any) -> None:
    inputs = 1 + np.abs(_normal(3, 400, 25))
    for rate, seed in [(0.2, 3), (0.7, None)]:
        layer = drop(rate, seed=seed)
        require_shape(layer(inputs), inputs.shape, "the output")
        require(
            close(layer(inputs), inputs) and close(layer(inputs, training=False), inputs),
            "the layer changes its input outside training. Look at `training` first.",
        )
        outputs = np.asarray(layer(inputs, training=True))
        require_shape(outputs, inputs.shape, "in training, the output")
        kept = outputs != 0
        require(
            not close(kept, np.broadcast_to(kept[0], kept.shape)) or kept.all(),
            "every row loses the same values. Draw one random number for each value of the batch.",
        )
        require(
            abs(1 - kept.mean() - rate) < 0.04,
            f"with a rate of {rate}, {1 - kept.mean():.0%} of the values became zero. `rate` is "
            "the probability of being dropped.",
        )
        require(
            close(outputs[kept], inputs[kept] / (1 - rate)),
            f"with a rate of {rate}, the average should stay as it was: scale the survivors by "
            f"{1 / (1 - rate):.2f}.",
        )
        require(
            not close(layer(inputs, training=True), outputs),
            "two training calls dropped the same values. Make one `SeedGenerator`, in `__init__`, "
            "and pass that as the seed.",
        )
        graph = _training_graph(layer, 25)
        short = tf.constant(inputs[:9])
        require(
            not close(graph(short), graph(short)),
            "in a graph, every call drops the same values: NumPy's random numbers are drawn only "
            "while tracing. Use `keras.random`.",
        )
    require(
        close(*(drop(0.5, seed=8)(inputs, training=True) for _ in range(2))),
        "two layers with the same seed dropped different values. Give `seed` to the "
        "`SeedGenerator`, and give that to `keras.random.uniform`.",
    )
    require(
        close(*(drop(0.5, seed=0)(inputs, training=True) for _ in range(2))),
        "two layers with a seed of 0 dropped different values. `if seed` takes 0 for no seed: "
        "`SeedGenerator` accepts both 0 and None as they are.",
    )
    require(
        not close(*(drop(0.5, seed=seed)(inputs, training=True) for seed in (8, 9))),
        "two layers with different seeds dropped the same values. Give the `SeedGenerator` the "
        "argument `seed`, not a fixed number.",
    )


@exercise("06.3", answer="Tower")
def _tower(tower: Any) -> None:
    inputs = _normal(4, 6, 4)
    layer = tower(4, depth=3, activation="tanh", name="keep")
    require_shape(layer(inputs), (6, 4), "with 4 units, the output")
    count = len(layer.trainable_weights)
    require(
        count == 6,
        f"a tower of depth 3 has {count} weights, and should have 3 kernels and 3 biases. Make "
        "`depth` separate layers, and keep them all in an attribute.",
    )
    layer.set_weights([_normal(k, *weight.shape) / 2 for k, weight in enumerate(layer.weights)])
    kernels, biases = ([w for w in layer.get_weights() if w.ndim == rank] for rank in (2, 1))
    expected = inputs
    for kernel, bias in zip(kernels, biases, strict=True):
        expected = np.tanh(expected @ kernel + bias)
    hint = "Feed each layer the output of the last, and give each the activation."
    require_close(layer(inputs), expected, "the output", hint, tolerance=0.01)
    try:
        require_shape(tower(5)(inputs), (6, 5), "with 4 inputs and 5 units, the output")
    except ValueError as error:
        if "expected axis -1" not in str(error):
            raise
        raise WrongAnswer(
            "a layer was built for the wrong width. Only the first sees the tower's input: each "
            "later one gets `units` columns."
        ) from error

    config = layer.get_config()
    require(isinstance(config, dict), "`get_config` should return a dictionary.")
    try:
        text = json.dumps(config)
    except TypeError as error:
        raise WrongAnswer(
            "the config cannot be written as JSON. It should hold plain settings, such as the "
            "activation's name, and no functions or layers."
        ) from error
    try:
        copy = tower.from_config(json.loads(text))
    except TypeError as error:
        raise WrongAnswer(
            "the tower cannot be rebuilt from its config, which must hold `units` and nothing "
            f"that `__init__` does not accept. It holds {sorted(config)}."
        ) from error
    copy(inputs)
    require(
        len(copy.weights) == 6, "the rebuilt tower has another depth. Put `depth` in the config."
    )
    copy.set_weights(layer.get_weights())
    require(
        close(copy(inputs), layer(inputs)),
        "with the same weights, the rebuilt tower gives another output. Is `activation` in the "
        "config?",
    )
    require(
        copy.name == "keep",
        "the rebuilt tower has lost its name. Pass `**options` to `super().__init__`, and include "
        "`super().get_config()` in the config.",
    )


@exercise("06.4", answer="Centre")
def _centre(centre: Any) -> None:
    first, second = _normal(5, 8, 3) + np.array([5, -3, 10], "float32"), _normal(6, 5, 3) - 2
    layer = centre(0.75)
    outputs = layer(first)
    require_shape(outputs, first.shape, "the output")
    require(layer.weights, "the layer has no weights. Make the running mean with `add_weight`.")
    require(
        not layer.trainable_weights,
        "the optimizer would change the running mean. Make it with `trainable=False`.",
    )
    require(
        close(outputs, first),
        "before any training, the layer should subtract zero. Start the mean at zero, and update "
        "it only when `training` is true.",
    )
    running = 0.25 * first.mean(axis=0)
    outputs = layer(first, training=True)
    require(not close(outputs, first), "in training, update the mean first, and then subtract it.")
    require(
        not close(outputs, first - 0.25 * first.mean()),
        "you took one mean for the whole batch. Give `axis`, to get one for each column.",
    )
    require(
        not close(outputs, first - first.mean(axis=0)),
        "you subtracted the batch's own mean. Subtract the running mean, in training too.",
    )
    hint = "The old mean gets the share `momentum`, and the batch's mean gets the rest."
    require_close(outputs, first - running, "after one training batch, the output", hint)
    require(
        any(close(np.ravel(weight), running) for weight in layer.get_weights()),
        "the output is right, but no weight holds the mean. `self.mean = ...` swaps the variable "
        "for a tensor: use `assign`.",
    )
    require(
        not close(layer(first), first),
        "outside training, the layer returned its input unchanged. It should still subtract the "
        "running mean.",
    )
    try:
        _training_graph(layer, 3)(tf.constant(second))
    except (AttributeError, NotImplementedError) as error:
        if "numpy" not in str(error).lower():
            raise
        raise WrongAnswer(
            "the numbers are right, but `fit` runs the layer in a graph, where NumPy and "
            "`.numpy()` do not work. Use `keras.ops`."
        ) from error
    running = 0.75 * running + 0.25 * second.mean(axis=0)
    require_close(layer(first), first - running, "after two training batches, the output", hint)
