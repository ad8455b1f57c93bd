"""Checks for lesson 09, custom fit and regularisation."""

from typing import Any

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


@exercise("09.1", answer="stay_near")
def _stay_near(stay_near: Any) -> None:
    home, kernel = np.random.default_rng(1).normal(size=(2, 4, 3)).astype("float32")
    regulariser = stay_near(home.copy(), 0.3)
    require(callable(regulariser), "`stay_near` should return a function that takes a kernel.")
    variable = keras.Variable(kernel)
    with tf.GradientTape() as tape:
        penalty = regulariser(variable)
    require_shape(penalty, (), "the penalty", "Add up the terms of all the weights.")
    squares = (kernel - home) ** 2
    require(
        not close(penalty, 0.3 * squares.mean()),
        "this is the mean of the squares. Like Keras's L2, the penalty should be their sum.",
    )
    require(not close(penalty, squares.sum()), "the penalty is not multiplied by `strength`.")
    require(
        not close(penalty, 0.15 * squares.sum()),
        "the penalty is half of what it should be. `tf.nn.l2_loss`, for one, halves its sum.",
    )
    hint = "Square each difference from `home`, and then add them up."
    require_close(penalty, 0.3 * squares.sum(), "the penalty", hint)
    require(
        tf.is_tensor(penalty) and tape.gradient(penalty, variable) is not None,
        "the value is right, but it has no gradient, so training would ignore it. The tape cannot "
        "follow NumPy: use `keras.ops` or TensorFlow. Even `home - kernel` is worked out by NumPy, "
        "because the array is on the left.",
    )


@exercise("09.2", answer="Fine")
def _fine(fine: Any) -> None:
    values = np.random.default_rng(2).normal(scale=3, size=(6, 4)).astype("float32")
    for limit, rows in [(1.5, values), (2.5, values[:3])]:
        layer, inputs = fine(limit), tf.constant(rows)
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = layer(inputs)
            penalty = sum(layer.losses)
        require_shape(outputs, rows.shape, "the output")
        require(close(outputs, rows), "the layer changed its input. It should only add a penalty.")
        require(layer.losses, "the layer's `losses` is empty. Call `self.add_loss` in `call`.")
        require_shape(penalty, (), "the penalty", "Average over the rows.")
        costs = (rows - rows.clip(-limit, limit)) ** 2
        for mistaken, message in [
            (costs.sum(), "the penalty grows with the batch size. Average over the rows."),
            (costs.mean(), "you averaged over the columns too. Add up the costs within a row."),
            (costs[rows > 0].sum() / len(rows), "values below `-limit` go free. Charge them too."),
            (
                np.mean(np.sqrt(costs).sum(axis=1) ** 2),
                "you squared each row's total. Square each distance, and then add them up.",
            ),
        ]:
            require(not close(penalty, mistaken), message)
        require_close(
            penalty,
            costs.sum() / len(rows),
            f"with limit {limit}, the penalty",
            "Square only the part of each value that lies beyond the limit.",
        )
        require(
            tape.gradient(penalty, inputs) is not None,
            "the penalty has no gradient. The tape cannot follow NumPy: use `keras.ops`.",
        )
    try:
        tf.function(fine(1.5), autograph=False).get_concrete_function(tf.TensorSpec((None, 4)))
    except (TypeError, ValueError) as error:
        raise WrongAnswer(
            "it works eagerly, but not in a graph, where the number of rows is None. Take a mean, "
            "or count the rows with `keras.ops.shape`."
        ) from error


_X, _Y = np.split(np.random.default_rng(3).normal(size=(11, 4)).astype("float32"), [3], axis=1)
_ROW_WEIGHTS = np.linspace(0.2, 3, 11, dtype="float32")
_START = np.array([[0.8], [-0.5], [0.3]], dtype="float32")
_BATCH, _RATE, _L2 = 8, 0.05, 0.2


def _linear_epoch(
    move: float = 0.1, l2: float = _L2, weights: np.ndarray = _ROW_WEIGHTS
) -> tuple[np.ndarray, list[float], float]:
    """Work out by algebra a linear model's final kernel, batch losses and mean absolute error."""
    kernel, losses, absolute = _START, [], 0.0
    for rows in [slice(_BATCH), slice(_BATCH, None)]:
        x = _X[rows] + move * np.sign((_X[rows] @ kernel - _Y[rows]) * kernel.T)
        errors, weight = x @ kernel - _Y[rows], weights[rows, None]
        losses.append(float(np.mean(weight * errors**2) + l2 * np.sum(kernel**2)))
        absolute += float(np.sum(weight * np.abs(errors)))
        kernel = kernel - 2 * _RATE * (x.T @ (weight * errors) / len(x) + l2 * kernel)
    return kernel, losses, absolute / float(weights.sum())


class _NotesTraining(keras.Layer):
    """Passes its input on, and remembers whether its latest call was in training mode."""

    trained = False

    def call(self, inputs: Any, training: bool = False) -> Any:
        self.trained = bool(training)
        return inputs


@exercise("09.3", answer="WorstCase")
def _worst_case(worst_case: Any) -> None:
    inputs, witness = keras.Input((3,)), _NotesTraining()
    dense = keras.layers.Dense(
        1, use_bias=False, kernel_initializer="zeros", kernel_regularizer=keras.regularizers.L2(_L2)
    )
    model = worst_case(inputs, dense(witness(inputs)))
    dense.set_weights([_START])
    loss = (
        keras.losses.MeanSquaredError()
    )  # an object, as in the lesson, so `self.loss` is callable
    model.compile(keras.optimizers.SGD(_RATE), loss, weighted_metrics=["mae"], jit_compile=False)
    try:
        logs = model.fit(
            _X, _Y, sample_weight=_ROW_WEIGHTS, batch_size=_BATCH, shuffle=False, verbose=0
        ).history
    except ValueError as error:
        require(
            "too many values to unpack" not in str(error),
            "with sample weights, a batch has three parts. Unpack it with "
            "`keras.utils.unpack_x_y_sample_weight`.",
        )
        require(
            "None values not supported" not in str(error),
            "a value is None, most likely the gradient for `x`. It is not a variable, so the tape "
            "must `watch` it before the model is called.",
        )
        raise

    found = dense.get_weights()[0]
    for mistaken, message in [
        (_START, "the weights never changed. Hand the gradients to the optimizer."),
        (_linear_epoch(move=0)[0], "this is an ordinary step. Take it on the moved batch."),
        (_linear_epoch(move=-0.1)[0], "the inputs moved the way that lowers the loss. Go uphill."),
        (_linear_epoch(l2=2 * _L2)[0], "the penalty counts twice: `compute_loss` includes it."),
        (_linear_epoch(l2=0)[0], "the regulariser's penalty is left out. Use `compute_loss`."),
        (_linear_epoch(weights=np.ones(len(_X)))[0], "the sample weights never reach the loss."),
    ]:
        require(not close(found, mistaken), message)
    kernel, losses, absolute_error = _linear_epoch()
    require_close(
        found,
        kernel,
        "after two steps, a linear model's kernel",
        "Move each input by 0.1 times the sign of its gradient, then update the weights once.",
    )
    require(
        witness.trained,
        "dropout would stay off. On the moved batch, call the model with `training=True`.",
    )

    logged = logs.get("loss", [0])[0]
    require(logged != 0, "the weights are right, but no loss is logged. Feed the loss tracker.")
    require(
        not close(logged, np.mean(losses)),
        "the logged loss is a mean of batch means. Weight each batch by its number of rows.",
    )
    require_close(
        logged,
        np.average(losses, weights=[_BATCH, len(_X) - _BATCH]),
        "the weights are right, but the logged loss",
        "Give the tracker the moved batch's loss, and do not use `compiled_metrics`.",
    )
    require(
        close(logs.get("mae", [0])[0], absolute_error),
        "the compiled metrics are missing or wrong. Return `self.compute_metrics(...)`, given the "
        "moved batch's predictions and the sample weights.",
    )
