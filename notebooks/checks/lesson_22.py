"""Checks for lesson 22, convolutions and transfer learning."""

from collections.abc import Callable

import keras
import numpy as np

from course_utils import datasets
from course_utils.exercises import close, exercise, require, require_close, require_shape

_LEVELS = {"gold": 0.97, "silver": 0.93, "bronze": 0.85}


@exercise("22.1", answer="receptive_field")
def _receptive_field(receptive_field: Callable[[list[tuple[int, int]]], int]) -> None:
    for stack, field, hint in [
        ([(5, 1)], 5, "One layer sees as far as its window."),
        ([(3, 1), (3, 1), (3, 1)], 7, "Windows overlap, so each adds `side - 1` cells."),
        ([(3, 1), (5, 2)], 7, "A layer's own stride affects only the layers after it."),
        ([(7, 2), (3, 1)], 11, "After a stride of 2, neighbouring cells are 2 pixels apart."),
        ([(7, 2), (3, 3), (3, 1), (2, 2)], 29, "The strides of all earlier layers multiply."),
    ]:
        require_close(receptive_field(list(stack)), field, f"the field of {stack}", hint)


@exercise("22.2", answer="port_dense")
def _port_dense(port_dense: Callable[[np.ndarray, int, int, int], np.ndarray]) -> None:
    generator = np.random.default_rng(22)
    for height, width, channels, units in [(2, 3, 4, 5), (4, 2, 3, 2)]:
        weight = generator.normal(size=(units, channels * height * width))
        kernel = port_dense(weight.copy(), height, width, channels)
        require_shape(kernel, weight.T.shape, "the kernel", "Keras puts the units last.")
        require(
            not close(kernel, weight.T),
            "a transpose alone leaves the rows in PyTorch's order, channel by channel. Keras "
            "flattens position by position, so the rows must be reordered.",
        )
        maps = generator.normal(size=(30, channels, height, width))
        flat_in_keras = maps.transpose(0, 2, 3, 1).reshape(30, -1)
        require(
            close(flat_in_keras @ np.asarray(kernel), maps.reshape(30, -1) @ weight.T),
            "the outputs differ from PyTorch's. Reshape to (units, channels, height, width), and "
            "then move the axes to (height, width, channels, units).",
        )


@exercise("22.3", answer="unfreeze")
def _unfreeze(unfreeze: Callable[[keras.Model, keras.Model, float], None]) -> None:
    convolutions = [keras.layers.Conv2D(2, 2), keras.layers.Conv2D(2, 2)]
    norms = [keras.layers.BatchNormalization(name=name) for name in ("first", "second")]
    base = keras.Sequential([convolutions[0], norms[0], convolutions[1], norms[1]])
    head = keras.layers.Dense(1)
    model = keras.Sequential([keras.Input((4, 4, 1)), base, keras.layers.Flatten(), head])
    base.trainable = False
    old_optimizer = keras.optimizers.Adam(0.1)
    model.compile(old_optimizer, "huber")

    unfreeze(model, base, 0.002)
    learning = {id(weight) for weight in model.trainable_weights}
    require(
        all(id(layer.kernel) in learning for layer in convolutions),
        "the convolutions are still frozen. Set `base.trainable = True`. Setting it on `model` "
        "changes nothing, because there it is already true.",
    )
    require(
        not any(norm.trainable for norm in norms),
        "the batch normalisation would train. Freeze those layers after you unfreeze the base.",
    )
    require(id(head.kernel) in learning, "the head is frozen. It should go on learning.")
    require(
        model.optimizer is not old_optimizer,
        "the model still has its old optimizer, which knows only the head's weights. Give "
        "`compile` a new one.",
    )
    require(isinstance(model.optimizer, keras.optimizers.Adam), "the optimizer should be Adam.")
    require_close(float(model.optimizer.learning_rate), 0.002, "the learning rate", "Use `rate`.")
    require(_is_huber(model.loss), "the loss has changed. Pass `model.loss` to `compile`.")


def _is_huber(loss: object) -> bool:
    """One loss can be a name, a function or an object."""
    loss = keras.losses.get(loss)
    return loss is keras.losses.huber or isinstance(loss, keras.losses.Huber)


@exercise("22.4", answer="digit_model")
def _digit_model(digit_model: keras.Model) -> str:
    require(
        isinstance(digit_model, keras.Model),
        "`digit_model` should be the trained Keras model itself, not a function or a history.",
    )
    shape = getattr(digit_model, "input_shape", (None, 40, 40, 1))[1:]
    require(
        shape in [(40, 40, 1), (None, None, 1)],
        f"the model takes inputs of shape {shape}. Give it `keras.Input((40, 40, 1))`.",
    )
    canvases, labels = _held_out_canvases()
    require_shape(digit_model(canvases[:2]), (2, 10), "the output for two pictures")
    weights = digit_model.count_params()
    require(
        weights <= 15_000,
        f"the model has {weights:,} weights, and the limit is 15,000. A dense layer after "
        "`Flatten` is the usual cause: pool each map to one number first.",
    )
    scores = np.concatenate([digit_model(part, training=False) for part in np.split(canvases, 5)])
    accuracy = np.mean(scores.argmax(axis=1) == labels)
    reached = [level for level, needed in _LEVELS.items() if accuracy >= needed]
    require(
        reached,
        f"the accuracy is {accuracy:.3f}, and bronze needs 0.85. Train on digits in many places, "
        "and put the scaling inside the model: the check gives it pixels from 0 to 255.",
    )
    return f"Accuracy {accuracy:.3f} with {weights:,} weights: {reached[0]}."


def _held_out_canvases() -> tuple[np.ndarray, np.ndarray]:
    digits, labels = (array[::5] for array in datasets.mnist_5k())
    corners = np.random.default_rng(22).integers(13, size=(len(digits), 2))
    canvases = np.zeros((len(digits), 40, 40, 1), "float32")
    for canvas, digit, (top, left) in zip(canvases, digits, corners, strict=True):
        canvas[top : top + 28, left : left + 28] = digit.reshape(28, 28, 1)
    return canvases, labels
