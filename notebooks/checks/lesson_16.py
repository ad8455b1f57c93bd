"""Checks for lesson 16, multiple inputs and outputs."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from course_utils.exercises import close, exercise, require, require_close, require_shape


def _require_keys(found: Any, keys: list[str], what: str) -> None:
    require(
        isinstance(found, Mapping),
        f"{what} is a {type(found).__name__}. Return a dictionary, to be matched by name.",
    )
    require(set(found) == set(keys), f"{what} has the keys {list(found)}, and needs {keys}.")


@exercise("16.1", answer="weakest_head")
def _weakest_head(weakest_head: Any) -> None:
    generator = np.random.default_rng(1)
    truth = generator.choice(["ash", "elm", "oak"], (20, 3)).astype(object)
    guesses = truth.copy()
    guesses[:2, 0] = guesses[2:5, 1] = guesses[4:11, 2] = "yew"
    estimator = SimpleNamespace(predict=lambda X: guesses.copy())
    for y in [pd.DataFrame(truth, np.arange(20)[::-1], ["north", "east", "south"]), truth]:
        score = weakest_head(estimator, np.zeros((20, 2)), y)
        require_shape(score, (), "the score", "A search needs one number.")
        require(
            not close(score, 0.8), "this is the mean of the columns' accuracies, not the least."
        )
        require(
            not close(score, 0.45),
            "this is the share of rows with every answer right. Average each column first.",
        )
        require(not close(score, 1 / 3), "this is the worst row. Average over the other axis.")
        require_close(score, 0.65, "for columns that score 0.9, 0.85 and 0.65, the score")
    for worst in (0, 1):
        guesses, truth = np.roll(guesses, 1, axis=1), np.roll(truth, 1, axis=1)
        require(
            close(weakest_head(estimator, np.zeros((20, 2)), truth), 0.65),
            f"it misses the worst of three columns when that is column {worst}. Score them all.",
        )


@exercise("16.2", answer="mae_weights")
def _mae_weights(mae_weights: Any) -> None:
    values = np.random.default_rng(2).lognormal(size=(41, 3)) * [0.5, 3, 40]
    y = pd.DataFrame(values, columns=["rain", "wind", "sun"])
    weights = mae_weights(y.copy())
    _require_keys(weights, list(y.columns), "the result")
    found = np.array([float(weights[name]) for name in y.columns])
    # The best constant is always one of the values, so trying them all finds its loss.
    least = np.abs(values[:, None] - values).mean(axis=1).min(axis=0)
    require(
        not close(found, least),
        "these weights make a large loss larger still. Divide by the constant guess's loss.",
    )
    require(
        not any(close(found * values.var(axis=0, ddof=ddof), np.ones(3)) for ddof in (0, 1)),
        "one over the variance suits the squared error. The absolute error is not squared.",
    )
    require(
        not close(found * np.abs(values - values.mean(axis=0)).mean(axis=0), np.ones(3)),
        "you took the mean as the guess, and another constant has a lower absolute error.",
    )
    require_close(
        found * least,
        np.ones(3),
        "the best constant's weighted loss on each head",
        "Find that constant for each column separately, and divide by the mean of the absolute "
        "differences from it.",
    )


@exercise("16.3", answer="WithGaps")
def _with_gaps(with_gaps: Any) -> None:
    training = np.array([[1.0, 10.0, 5.0], [2.0, np.nan, 5.0], [9.0, 30.0, 8.0], [np.nan, 80, 2]])
    new = np.array([[np.nan, 7.0, 1.0], [20.0, np.nan, np.nan], [30.0, 9.0, 0.0]])
    gaps, encoder, given = np.isnan(new), with_gaps(), new.copy()
    require(encoder.fit(training) is encoder, "`fit` must return `self`.")
    result = encoder.transform(given)
    _require_keys(result, ["values", "missing"], "the result of `transform`")
    require(
        np.array_equal(given, new, equal_nan=True),
        "`transform` wrote into the caller's array, whose gaps are now gone. Fill a copy.",
    )
    require_shape(result["values"], new.shape, '"values"')
    require(
        not np.isnan(result["values"]).any(),
        '"values" still holds NaN. The plain mean of a column with a gap is itself NaN.',
    )
    require(
        not close(result["values"], np.where(gaps, np.nanmean(new, axis=0), new)),
        "the gaps were filled from the rows being transformed. Learn the means in `fit`.",
    )
    require_close(
        result["values"],
        np.where(gaps, [4, 40, 5], new),
        '"values"',
        "Take one mean for each column, over the training values that are present.",
    )
    require(not close(result["missing"], ~gaps), '"missing" is the wrong way round: 1 marks a gap.')
    require_close(result["missing"], gaps.astype(int), '"missing"', "Mark the gaps, then fill.")


@exercise("16.4", answer="TwoDigits")
def _two_digits(two_digits: Any) -> None:
    numbers = np.array([7, 42, 90, 13, 58])
    encoder = two_digits()
    encoder.fit(numbers)
    targets = encoder.transform(numbers)
    _require_keys(targets, ["tens", "ones"], "the result of `transform`")
    for name, digits in [("tens", [0, 4, 9, 1, 5]), ("ones", [7, 2, 0, 3, 8])]:
        require(
            np.size(targets[name]) == len(numbers),
            f'"{name}" has shape {np.shape(targets[name])} for 5 numbers. '
            "Give one digit for each, not a one-hot row.",
        )
        require_shape(targets[name], (5,), f'"{name}"', "Keep the array flat.")
        require_close(targets[name], digits, f'for the numbers {numbers}, "{name}"')

    tens, ones = np.random.default_rng(4).dirichlet(np.ones(10), size=(2, 3))
    outputs = {"ones": ones, "tens": tens}
    joint = np.column_stack([tens[:, k // 10] * ones[:, k % 10] for k in range(100)])
    swapped = joint.reshape(3, 10, 10).swapaxes(1, 2).reshape(3, 100)
    found = encoder.inverse_transform(dict(outputs), return_proba=True)
    require_shape(found, (3, 100), "for 3 rows, the array of probabilities")
    require(
        not close(found, swapped),
        "column 42 holds the probability of 24. Take the heads by name, with the tens first.",
    )
    require(
        close(np.sum(found, axis=1), np.ones(3)),
        "a row of probabilities does not sum to 1. Multiply the two digits' probabilities.",
    )
    require_close(found, joint, "the array of probabilities")
    answers = encoder.inverse_transform(dict(outputs))
    require_close(
        answers,
        joint.argmax(axis=1),
        "the array of predicted numbers",
        "A number is 10 * tens + ones.",
    )
