"""Checks for lesson 03, the gradient tape."""

from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def _explaining_none(likely_cause: str) -> Iterator[None]:
    """Turn the error from arithmetic on a missing gradient into its likely cause."""
    try:
        yield
    except (TypeError, ValueError) as error:
        signs = ["NoneType", "(None)", "None values", "received None"]
        if not any(words in str(error) for words in signs):
            raise
        raise WrongAnswer(f"a gradient came back as None. {likely_cause}") from error


@exercise("03.1", answer="sensitivity")
def _sensitivity(sensitivity: Any) -> None:
    rows = np.random.default_rng(1).normal(size=(8, 3)).astype("float32")
    factors = tf.Variable([1.0, -3.0, 0.5])
    slopes = 2 * rows * factors.numpy()
    with _explaining_none("`rows` is a plain tensor: `watch` it before the model uses it."):
        result = sensitivity(lambda r: tf.reduce_sum(factors * r**2, axis=1), tf.constant(rows))
    require_shape(result, (3,), "for 8 rows of 3 columns, the result", "Average over the rows.")
    expected = np.abs(slopes).mean(axis=0)
    require(
        not close(np.abs(result), np.abs(slopes.mean(axis=0))),
        "positive and negative derivatives have cancelled. Take absolute values before the mean.",
    )
    require(
        not close(result, expected / len(rows)),
        "you divided by the number of rows twice. Differentiate the predictions, not their mean.",
    )
    require(not close(result, expected * len(rows)), "this is the sum over the rows, not the mean.")
    hint = "Differentiate the predictions, take the gradient's absolute value, and then average."
    require_close(result, expected, "the result", hint)


@exercise("03.2", answer="capped_step")
def _capped_step(capped_step: Any) -> None:
    start = np.array([1.0, -2.0, 2.0])
    gradient = np.array([3.0, -4.0, 12.0])  # of length 13

    def gradient_used(longest: float, rate: float = 0.1) -> np.ndarray:
        pair, single = tf.Variable([1.0, -2.0]), tf.Variable(2.0)

        def loss_of() -> tf.Tensor:
            return pair[0] ** 2 / 2 + pair[1] ** 2 + single**2 * (2.5 + pair[0] / 2)

        with _explaining_none("Call `loss_of()` inside the tape's block."):
            capped_step(loss_of, [pair, single], rate, longest)
        return (start - np.append(pair.numpy(), single.numpy())) / rate

    free, capped = gradient_used(20.0), gradient_used(2.0)
    require(free.any(), "the variables did not change. Update them with `assign_sub`.")
    require(not close(free, -gradient), "you stepped uphill. Subtract the gradient.")
    require(
        not close(free, gradient * 20 / 13),
        "a gradient shorter than `longest` was stretched. Only ever shrink it.",
    )
    require_close(
        free,
        gradient,
        "with a gradient of length 13 and `longest` at 20, the step divided by `rate`",
        "No cap is needed: the length is the square root of the sum of all the squares.",
    )
    require(
        not close(capped, gradient),
        "a gradient of length 13 was not shrunk, with `longest` at 2. Cap the gradient itself, "
        "before multiplying by `rate`.",
    )
    require(
        close(capped * 13, gradient * np.linalg.norm(capped), 1e-3),
        "the cap changed the direction of the step. Measure one length over all the variables, "
        "and shrink every entry by the same factor.",
    )
    require_close(
        np.linalg.norm(capped),
        2.0,
        "with `longest` at 2, the capped gradient's length",
        "The length is the square root of the sum of the squares of all the entries.",
    )
    require(
        close(gradient_used(2.0, rate=0.5), capped), "the step should be in proportion to `rate`."
    )


@exercise("03.3", answer="newton")
def _newton(newton: Any) -> None:
    def after(steps: int) -> Any:
        with _explaining_none(
            "Take the first derivative inside the outer tape's block, and keep `w` a variable "
            "by updating it with `assign_sub`."
        ):
            result = newton(lambda w: tf.exp(w) - 3 * w, 2.0, steps)
        require_shape(result, (), "the result")
        return float(result)

    # For this f, a step takes w to w - 1 + 3 exp(-w); the minimum is at log 3.
    one, two = after(1), after(2)
    case = "for exp(w) - 3w from 2.0"
    require(
        not close(one, 2.0) and not close(one, 1.14137),
        f"asked for one step, you took {'none' if close(one, 2.0) else 'two'}. Loop `steps` times.",
    )
    require_close(one, 1.40601, f"{case}, w after one step", "Subtract f'(w) / f''(w).")
    require(not close(two, one), "two steps gave the same as one. Go on from the new `w`.")
    require_close(
        two, 1.14137, f"{case}, w after two steps", "Work out both derivatives again at each step."
    )
    require_close(after(6), np.log(3), f"{case}, w after six steps")


@exercise("03.4", answer="round_through")
def _round_through(round_through: Any) -> None:
    values = tf.constant([[-1.7, 0.2, 0.9], [2.4, 3.0, -0.6]])
    upstream = tf.constant([[2.0, -1.0, 0.5], [3.0, 4.0, -2.0]])
    with tf.GradientTape() as tape:
        tape.watch(values)
        result = round_through(values)
        require_close(result, np.round(values), "the result", "Its value must be the rounded one.")
        loss = tf.reduce_sum(upstream * result)
    gradient = tape.gradient(loss, values)
    halves = tf.constant([[-2.5, -1.5, -0.5], [0.5, 1.5, 2.5]])
    hint = "`tf.round` takes a half to the even neighbour."
    require_close(round_through(halves), np.round(halves), "for halves, the result", hint)
    require(
        gradient is not None,
        "the values are right, but the gradient is None. Leave one route from `values` to the "
        "result that passes through neither the rounding nor `stop_gradient`.",
    )
    require(
        np.any(gradient),
        "the gradient is zero: the routes through `values` cancel. Hide the whole correction, "
        "`tf.round(values) - values`, from the tape.",
    )
    require_close(gradient, upstream, "the gradient passed back", "It should pass unchanged.")
