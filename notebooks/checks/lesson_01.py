"""Checks for lesson 01, tensors and variables."""

from itertools import product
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


@exercise("01.1", answer="standardise")
def _standardise(standardise: Any) -> None:
    floats = np.random.default_rng(1).normal([5, -40, 300], [1, 10, 50], size=(7, 3))
    for table in [floats, floats.round().astype(int)]:
        try:
            result = standardise(table.copy())
        except (TypeError, tf.errors.InvalidArgumentError) as error:
            if table is floats:
                raise
            raise WrongAnswer(
                "this works for floats but not for whole numbers. Cast before you compute."
            ) from error
        require_shape(result, table.shape, "the result")
        require(tf.is_tensor(result), f"the result is a {type(result).__name__}, not a tensor.")
        require(result.dtype == tf.float32, f"the result is {result.dtype.name}: cast to float32.")
        require(
            not close(result, (table - table.mean()) / table.std()),
            "you used one mean for the whole table. Give `axis`, to get one for each column.",
        )
        require(
            not close(np.mean(result, axis=1), np.zeros(len(table))),
            "each row has mean 0, not each column. `axis` names the axis that disappears.",
        )
        require_close(
            np.mean(result, axis=0),
            np.zeros(3),
            "the mean of each column",
            "Subtract the column's mean first, and then divide the difference.",
        )
        require_close(
            np.std(result, axis=0),
            np.ones(3),
            "the standard deviation of each column",
            "Divide each column by its own spread: `tf.math.reduce_std`, with an `axis`.",
        )
        require_close(result, (table - table.mean(axis=0)) / table.std(axis=0), "the result")


@exercise("01.2", answer="safe_mse")
def _safe_mse(safe_mse: Any) -> None:
    targets, predictions = np.random.default_rng(2).normal(size=(2, 32)).astype("float32")
    every_pair = np.mean((targets - predictions[:, None]) ** 2)
    for target_shape, prediction_shape in product([(32,), (32, 1)], repeat=2):
        loss = safe_mse(
            tf.reshape(targets, target_shape), tf.reshape(predictions, prediction_shape)
        )
        case = f"with targets {target_shape} and predictions {prediction_shape}"
        require_shape(loss, (), f"{case}, the loss", "A mean with no `axis` leaves one number.")
        require(
            not close(loss, every_pair),
            f"{case}, the errors broadcast to (32, 32): each target met every prediction.",
        )
        hint = "Square the errors, and then take their mean."
        require_close(loss, np.mean((targets - predictions) ** 2), f"{case}, the loss", hint)


@exercise("01.3", answer="distances")
def _distances(distances: Any) -> None:
    generator = np.random.default_rng(3)
    a, b = (generator.normal(size=(rows, 3)).astype("float32") for rows in (5, 4))
    expected = np.array([[np.linalg.norm(p - q) for q in b] for p in a])
    result = distances(tf.constant(a), tf.constant(b))
    require_shape(
        result,
        (5, 4),
        "for shapes (5, 3) and (4, 3), the result",
        "It needs a row for each row of `a`, and a column for each row of `b`.",
    )
    require(not close(result, expected**2), "these are squared distances. Take the square root.")
    hint = "Square the differences, sum them over the last axis, and then take the root."
    require_close(result, expected, "the result", hint)
    # Enough rows that some squared distance, if found by subtraction, rounds to below zero.
    rows = tf.constant(generator.normal(size=(200, 7)), tf.float32)
    require(
        not np.isnan(distances(rows, rows)).any(),
        "the distance between equal rows can come out as NaN: rounding left its square just below "
        "zero. Subtract the rows before you square, or raise negative squares to zero.",
    )


@exercise("01.4", answer="RunningMean")
def _running_mean(running_mean: Any) -> None:
    rows = np.random.default_rng(4).normal(size=(9, 2)).astype("float32")
    first, second = rows[:7], rows[7:]
    module = running_mean(2)
    require(isinstance(module, tf.Module), "`RunningMean` should be a subclass of `tf.Module`.")
    made = len(module.variables)
    hint = "Divide the total of each column by the number of rows."
    result = module(tf.constant(first))
    require_close(result, first.mean(axis=0), "after one batch, the result", hint)
    stored = [variable.numpy() for variable in module.variables]
    result = module(tf.constant(second))
    require(
        not close(result, second.mean(axis=0)),
        "the second call gave the mean of its own batch alone. Keep the earlier rows' share.",
    )
    require(
        not close(result, (first.mean(axis=0) + second.mean(axis=0)) / 2),
        "this is a mean of batch means, in which 2 rows count as much as 7. Count the rows.",
    )
    require_close(result, rows.mean(axis=0), "after two batches, the result")
    require(
        len(module.variables) >= made,
        "the numbers are right, but the module has lost a variable. Updating one with `=` "
        "swaps a variable for a tensor: use `assign_add`.",
    )
    require(
        any(not close(now, before) for now, before in zip(module.variables, stored, strict=False)),
        "the numbers are right, but no variable of the module holds them. Updating one with `=` "
        "swaps a variable for a tensor: use `assign_add`.",
    )
    require(
        not module.trainable_variables,
        "training would change your state. Create the variables with `trainable=False`.",
    )
    copy = running_mean(2)
    copy(tf.constant(second))  # in case it makes its variables at the first call
    for variable, value in zip(copy.variables, stored, strict=False):
        variable.assign(value)
    require(
        close(copy(tf.constant(second)), rows.mean(axis=0)),
        "the numbers are right, but part of the state is outside the variables, where saving "
        "would miss it. Keep the number of rows in a variable too.",
    )
