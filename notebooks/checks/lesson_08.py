"""Checks for lesson 08, training loops."""

from typing import Any
from unittest import mock

import keras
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

_RATE = 0.1
_START = np.array([0.5, -1.0, 2.0, 0.25])  # three weights, then the bias


class _Witness(keras.Layer):
    """A layer that changes nothing, and notes the size and mode of each batch that it sees."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes: list[int] = []
        self.modes: list[bool] = []

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def call(self, inputs: Any, training: bool = False) -> Any:
        self.sizes.append(inputs.shape[0] or 0)
        self.modes.append(bool(training))
        return inputs


class _SquaredError(keras.losses.MeanSquaredError):
    """Mean squared error that refuses swapped arguments: only the targets are integers."""

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        require(
            not tf.convert_to_tensor(y_pred).dtype.is_integer,
            "the loss function's arguments are swapped, which would change a cross-entropy. "
            "Give it the targets first: `loss_function(y, predictions)`.",
        )
        return super().__call__(y_true, y_pred, sample_weight)


def _linear_model() -> tuple[keras.Model, _Witness]:
    witness = _Witness()
    model = keras.Sequential(
        [keras.Input((3,)), witness, keras.layers.Dense(1, kernel_initializer="zeros")]
    )
    model.set_weights([_START[:3, None], _START[3:]])
    witness.sizes, witness.modes = [], []
    return model, witness


def _weights(model: keras.Model) -> np.ndarray:
    return np.concatenate([weights.ravel() for weights in model.get_weights()])


def _batches(*sizes: int) -> list[tuple[tf.Tensor, tf.Tensor]]:
    generator = np.random.default_rng(8)
    return [
        (
            tf.constant(generator.normal(size=(size, 3)), tf.float32),
            tf.constant(generator.integers(4, size=(size, 1)) + 3 * position + 1),
        )
        for position, size in enumerate(sizes)
    ]


def _loss_and_gradient(*batches: Any) -> tuple[float, np.ndarray]:
    """Return the linear model's mean squared error at its start, and the gradient, by algebra."""
    x, y = (np.concatenate(part) for part in zip(*batches, strict=True))
    x = np.column_stack([x, np.ones(len(x))])
    errors = x @ _START - y.ravel()
    return float(np.mean(errors**2)), 2 * errors @ x / len(x)


def _step_taken(model: keras.Model, witness: _Witness) -> np.ndarray:
    """Return the gradient that reached the optimizer, if the model was trained as it should be."""
    step = (_START - _weights(model)) / _RATE
    require(step.any(), "the weights did not move. Hand the gradients to the optimizer.")
    require(all(witness.modes), "the model ran in inference mode. Pass `training=True`.")
    return step


@exercise("08.1", answer="mean_loss")
def _mean_loss(mean_loss: Any) -> None:
    model, witness = _linear_model()
    for batches in [_batches(8, 5, 2), _batches(3, 9)]:
        refusal = WrongAnswer("this uses a Keras metric. Keep the totals yourself.")
        with mock.patch.object(keras.metrics.Metric, "add_variable", side_effect=refusal):
            result = mean_loss(model, _SquaredError(), batches)
        require_shape(result, (), "the result", "Return one number.")
        require(
            not any(witness.modes),
            "the model ran in training mode, so dropout would be on. Pass `training=False`.",
        )
        each = [_loss_and_gradient(batch)[0] for batch in batches]
        require(
            not close(result, np.mean(each)),
            "this is a mean of batch means, in which a short batch counts as much as a long one. "
            "Weight each loss by the size of its batch.",
        )
        require(not close(result, each[-1]), "this is the loss of the last batch alone.")
        require_close(
            result,
            _loss_and_gradient(*batches)[0],
            "the mean loss",
            "Start from zero on each call, add each batch's loss times its size, and divide by "
            "the number of examples.",
        )


@exercise("08.2", answer="clipped_step")
def _clipped_step(clipped_step: Any) -> None:
    (batch,) = _batches(6)
    gradient = _loss_and_gradient(batch)[1]
    length = float(np.linalg.norm(gradient))
    for limit in (0.5, 100.0):
        model, witness = _linear_model()
        optimizer = keras.optimizers.SGD(_RATE)
        result = clipped_step(model, _SquaredError(), optimizer, *batch, limit)
        step = _step_taken(model, witness)
        require(
            int(optimizer.iterations) == 1,
            f"the optimizer made {int(optimizer.iterations)} updates. Hand it the clipped "
            "gradients once, and let it change the weights.",
        )
        applied = float(np.linalg.norm(step))
        require(
            close(step / applied, gradient / length, 1e-3),
            "the step no longer points along the gradient. Clipping each value or each tensor on "
            "its own turns it: multiply all the gradients by one number.",
        )
        require(
            limit < length or applied < 1.01 * length,
            "a gradient that was within the limit was stretched. Leave it alone.",
        )
        require_close(
            applied,
            min(length, limit),
            f"with a limit of {limit}, the length of the gradient that you applied",
            "Measure the gradients as one vector: the root of the sum of all their squares.",
            tolerance=1e-3,
        )
        require_close(result, length, "the result", "Return the length before clipping.", 1e-3)


@exercise("08.3", answer="train_patiently")
def _train_patiently(train_patiently: Any) -> None:
    _follow_script(train_patiently, [9, 7, 8, 6, 8, 7], patience=2)
    _follow_script(train_patiently, [4, 6, 5, 4], patience=3)


def _follow_script(train_patiently: Any, losses: list[float], patience: int) -> None:
    """Play out validation losses that end where training should, on weights that count epochs."""
    model = keras.Sequential([keras.Input((3,)), keras.layers.BatchNormalization()])
    case = f"with patience {patience} and losses {losses}"
    epochs = validations = 0

    def train() -> None:
        nonlocal epochs
        epochs += 1
        require(
            epochs <= len(losses),
            f"{case}, you trained on after epoch {len(losses)}. Stop as soon as {patience} epochs "
            "in a row have failed. An epoch must beat the lowest loss so far, not the previous "
            "one. A tie is a failure.",
        )
        model.set_weights([np.full(weights.shape, epochs) for weights in model.weights])

    def validate() -> float:
        nonlocal validations
        validations += 1
        require(validations < 100, "you keep validating. Call `train()` inside the loop too.")
        require(epochs, "you validated before any training. Call `train()` first.")
        return float(losses[epochs - 1])

    train_patiently(model, train, validate, patience)
    require(
        epochs == len(losses),
        f"{case}, you stopped after {epochs} of these epochs. Wait for {patience} failures in a "
        "row: a new best starts the count again.",
    )
    require(
        _weights(model)[0] != epochs,
        "the model still has its last weights. Copy the best with `get_weights`, since the "
        "variables themselves go on changing, and put them back with `set_weights`.",
    )
    best = int(np.argmin(losses)) + 1
    require(
        all(np.all(weights.numpy() == best) for weights in model.trainable_weights),
        f"{case}, the model should end with the weights it had after epoch {best}, and does not.",
    )
    require(
        np.all(_weights(model) == best),
        "only the trainable weights were put back. Others, such as a running mean, change in "
        "training too: `get_weights` copies them all.",
    )


class _WitnessedLoss:
    """Mean squared error that notes when it is computed, and when it is differentiated."""

    def __init__(self) -> None:
        self.passes: list[str] = []

    def __call__(self, y: Any, predictions: Any) -> Any:
        def backward(upstream: Any) -> Any:
            self.passes.append("backward")
            return upstream

        self.passes.append("forward")
        noted = tf.custom_gradient(lambda loss: (tf.identity(loss), backward))
        return noted(_SquaredError()(y, predictions))


@exercise("08.4", answer="accumulated_step")
def _accumulated_step(accumulated_step: Any) -> None:
    for sizes in [(7, 4, 1), (2, 5)]:
        pieces = _batches(*sizes)
        model, witness = _linear_model()
        optimizer = keras.optimizers.SGD(_RATE)
        loss_function = _WitnessedLoss()
        accumulated_step(model, loss_function, optimizer, pieces)
        step = _step_taken(model, witness)
        require(
            max(witness.sizes, default=0) <= max(sizes),
            "the model saw several pieces joined together. Give it one piece at a time.",
        )
        require(
            int(optimizer.iterations) == 1,
            f"the optimizer made {int(optimizer.iterations)} updates. Add up the gradients, and "
            "apply them once.",
        )
        require(
            loss_function.passes[: len(pieces)] != ["forward"] * len(pieces),
            "every piece ran before any gradient was taken, so all of them were held in memory "
            "at once. Give each piece its own tape, and take its gradients before the next.",
        )
        each = [_loss_and_gradient(piece)[1] for piece in pieces]
        require(
            not close(step, np.sum(each, axis=0), 1e-3),
            "you summed the pieces' gradients, so the step is too long. Each is already a mean: "
            "weight it by its piece's share of the examples.",
        )
        require(
            not close(step, np.mean(each, axis=0), 1e-3),
            "every piece had an equal vote, whatever its size. Weight each by its share of the "
            "examples.",
        )
        require(
            not any(
                close(step / np.linalg.norm(step), gradient / np.linalg.norm(gradient), 1e-3)
                for gradient in each
            ),
            "you applied the gradients of one piece alone. Add up those of all the pieces, "
            "variable by variable: `+` on two lists only joins them.",
        )
        require_close(
            step,
            _loss_and_gradient(*pieces)[1],
            "the gradient that you applied",
            "Weight each piece's gradients by its size over the total number of examples.",
            tolerance=1e-3,
        )
