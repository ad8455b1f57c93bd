"""Checks for lesson 21, deep networks."""

from collections.abc import Callable
from itertools import permutations

import keras
import numpy as np
import tensorflow as tf

from course_utils import datasets
from course_utils.exercises import close, exercise, require, require_close, require_shape

_LEVELS = {"gold": 0.88, "silver": 0.85, "bronze": 0.80}


@exercise("21.1", answer="initial_spread")
def _initial_spread(initial_spread: Callable[[int, float], float]) -> None:
    for n, slope in [(20, 0.5), (7, 0.0), (50, 1.0), (3, 0.2)]:
        result = initial_spread(n, slope)
        require_shape(result, (), "the result", "Return one number.")
        variance = 2 / (n * (1 + slope**2))
        require(
            not close(result, variance),
            "this is the variance. Take its square root for the standard deviation.",
        )
        if 0 < slope < 1:
            require(
                not close(result, (2 / n) ** 0.5),
                "this is He initialisation, which assumes that negative values are lost. A leaky "
                "ReLU keeps some of them, so the weights must be smaller.",
            )
            require(
                not close(result, (2 / (n * (1 + slope))) ** 0.5),
                "a value that is multiplied by `slope` has its square multiplied by `slope**2`.",
            )
        require_close(
            result,
            variance**0.5,
            f"for {n} inputs and a slope of {slope}, the result",
            "n, times the variance, times the share of the mean square that is kept, must be 1.",
        )


@exercise("21.2", answer="residual_block")
def _residual_block(residual_block: Callable[[keras.KerasTensor], keras.KerasTensor]) -> None:
    for width in (12, 7):
        inputs = keras.Input((width,))
        outputs = residual_block(inputs)
        require(outputs is not None, "the result is None: is a `return` missing?")
        require(outputs is not inputs, "you returned `x` itself. Add a branch to it.")
        block = keras.Model(inputs, outputs)
        kernels = _kernels(block)
        require(len(kernels) == 2, f"the branch needs two dense layers, and has {len(kernels)}.")
        x = np.random.default_rng(21).normal(size=(40, width)).astype("float32")
        require(np.any(block(x)), "the block returns zeros. Add `x` to the branch.")
        require(
            close(block(x), x),
            "the new block changes its input. Start one of the two kernels at zero, and apply "
            "nothing after the sum.",
        )
        starts = [kernel.numpy() for kernel in kernels]
        for _ in range(2):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((block(x) - x**2) ** 2)
            for kernel, gradient in zip(kernels, tape.gradient(loss, kernels), strict=True):
                kernel.assign_sub(gradient)
        require(
            all(np.any(kernel.numpy() != old) for kernel, old in zip(kernels, starts, strict=True)),
            "the kernels get no gradient. A ReLU whose input is zero passes nothing in either "
            "direction: only the last layer should start at zero, and it takes no activation.",
        )
        for weight in block.weights:
            random = np.random.default_rng(21).normal(size=weight.shape)
            weight.assign(random if weight.name == "kernel" else 0 * random)
        require(
            not _branch_is(block, x, keras.activations.linear),
            "the branch is linear. Give its first layer a ReLU.",
        )
        require(
            _branch_is(block, x, keras.activations.relu),
            "the branch should have a plain ReLU between its two dense layers, and nothing after "
            "the second.",
        )


def _branch_is(block: keras.Model, x: np.ndarray, activation: Callable) -> bool:
    """Compare directions, since a branch may be scaled. A custom layer may list either first."""
    found = np.asarray(block(x)) - x
    for first, second in permutations(kernel.numpy() for kernel in _kernels(block)):
        if len(first) == x.shape[1]:
            expected = np.asarray(activation(x @ first)) @ second
            if close(found / np.abs(found).max(), expected / np.abs(expected).max()):
                return True
    return False


def _kernels(model: keras.Model) -> list[keras.Variable]:
    return [w for w in model.weights if w.name == "kernel" and len(w.shape) == 2]


@exercise("21.3", answer="rate_at")
def _rate_at(rate_at: Callable[[int, float, int, int], float]) -> None:
    for peak, warmup, total in [(0.5, 10, 50), (2.0, 4, 104)]:
        schedule = keras.optimizers.schedules.CosineDecay(
            0.0, total - warmup, warmup_target=peak, warmup_steps=warmup
        )
        quarter = warmup + (total - warmup) // 4
        shape = "The decay is half a cosine wave, spread over `total - warmup` steps."
        for steps, hint in [
            ([0, 1, warmup - 1], "The warm-up is a straight line from 0 to `peak`."),
            ([warmup, total], "The decay starts at `warmup`, and lasts `total - warmup` steps."),
            ([quarter, total - 3], shape),
            ([total + 9, 2 * total], "A cosine rises again: hold the rate at 0 after `total`."),
        ]:
            for step in steps:
                require_close(
                    rate_at(step, peak, warmup, total),
                    float(schedule(step)),
                    f"`rate_at({step}, {peak}, {warmup}, {total})`",
                    hint,
                )


@exercise("21.4", answer="deep_model")
def _deep_model(deep_model: keras.Model) -> str:
    require(
        isinstance(deep_model, keras.Model),
        "`deep_model` should be the trained Keras model itself, not a function or a history.",
    )
    shape = getattr(deep_model, "input_shape", (None, 28, 28))
    require(
        shape[1:] == (28, 28),
        f"the model takes inputs of shape {shape[1:]}. Give it `keras.Input((28, 28))`, and "
        "flatten the pictures inside it.",
    )
    (pictures, classes), _ = datasets.fashion_mnist()
    x, y = pictures[50_000:].astype("float32"), classes[50_000:]
    require_shape(deep_model(x[:2]), (2, 10), "the output for two pictures")
    depth, weights = len(_kernels(deep_model)), deep_model.count_params()
    require(depth >= 30, f"the model needs at least 30 dense layers, and has {depth}.")
    require(
        weights <= 60_000,
        f"the model has {weights:,} weights, and the limit is 60,000. Make it narrower.",
    )
    scores = np.concatenate([deep_model(part, training=False) for part in np.split(x, 5)])
    require(
        np.isfinite(scores).all(),
        "the outputs are not finite, so the signal exploded. Start the branches small, and lower "
        "the learning rate.",
    )
    accuracy = np.mean(scores.argmax(axis=1) == y)
    reached = [level for level, needed in _LEVELS.items() if accuracy >= needed]
    require(
        reached,
        f"the accuracy is {accuracy:.4f}, and bronze needs 0.80. If your own validation score is "
        "far higher, move the scaling inside the model: the check gives it pixels from 0 to 255. "
        "If not, check the first loss, and overfit one batch.",
    )
    return f"Accuracy {accuracy:.4f} with {depth} layers and {weights:,} weights: {reached[0]}."
