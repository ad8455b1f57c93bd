"""Checks for lesson 26, from a table to a service."""

from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from course_utils import datasets
from course_utils.exercises import close, exercise, require, require_close, require_shape

LEVELS = {"bronze": 0.23, "silver": 0.2, "gold": 0.182}
TOO_GOOD = 0.14  # a blend of models that never saw December reaches about 0.18


@exercise("26.1", answer="calibration_error")
def _calibration_error(calibration_error: Any) -> None:
    # Of four bins, the second is empty. The others hold 4, 1 and 3 rows.
    p = np.array([0.1, 0.8, 0.2, 0.6, 0.05, 1.0, 0.15, 0.9])
    y = np.array([0, 1, 1, 0, 0, 0, 1, 1])
    gaps, counts = np.array([-0.375, 0.6, 0.7 / 3]), np.array([4, 1, 3])
    result = calibration_error(y, p, 4)
    require_shape(result, (), "the result", "It should be one number.")
    require(not np.isnan(result), "the result is NaN. Skip a bin that has no rows.")
    require(
        not close(result, np.abs(gaps).mean()),
        "every bin counts the same. Weight each by its number of rows.",
    )
    require(
        not close(abs(result), abs(gaps @ counts) / 8),
        "bins that are too high cancel those that are too low. Take absolute values.",
    )
    require(
        not any(close(result, value) for value in (3.4 / 8, 2.4 / 8, 2.4 / 7)),
        "a probability of exactly 1 should be in the last bin.",
    )
    require_close(result, np.abs(gaps) @ counts / 8, "the result")
    require_close(calibration_error(y, p, 1), 0.025, "with one bin, the result")


@exercise("26.2", answer="shuffle_together")
def _shuffle_together(shuffle_together: Any) -> None:
    numbers = np.arange(40)
    columns = {"rain": numbers, "hour": numbers + 100, "sky": [f"sky {n}" for n in numbers]}
    rows = pd.DataFrame(columns, index=numbers[::-1] * 3)
    given = rows.copy()
    result = shuffle_together(given, ["rain", "sky"])
    require(isinstance(result, pd.DataFrame), "the result should be a data frame.")
    require(given.equals(rows), "`rows` itself has changed. Work on a copy.")
    require(
        set(result) == set(rows) and result["hour"].equals(rows["hour"]),
        "the index and the other columns should stay as they were.",
    )
    require(
        set(result["rain"]) == set(numbers),
        "a shuffled column has lost some of its values. Use each exactly once, and assign arrays.",
    )
    require(
        list(result["rain"]) != list(numbers),
        "the columns are still in their old order. pandas lines a series up by its index, so "
        "assign an array.",
    )
    require(
        len(set(np.diff(result["rain"]))) > 2,
        "the rows are only reversed or shifted. Draw their order at random.",
    )
    require(
        list(result["sky"]) == [f"sky {n:.0f}" for n in result["rain"]],
        "the columns were shuffled apart. Draw one order, and use it for all of them.",
    )


@exercise("26.3", answer="make_lookup")
def _make_lookup(make_lookup: Any) -> None:
    words = ["fog", "sun", "hail", "sun", "rain", "fog", "sun", "rain", "rain", "sun"]
    asked = ["sun", "rain", "fog", "hail", "sleet"]
    for at_least, common in [(3, 2), (2, 3)]:
        lookup = make_lookup(list(words), at_least)
        require(isinstance(lookup, keras.layers.StringLookup), "return a `StringLookup` layer.")
        codes = np.asarray(lookup(tf.constant(asked)))
        require_shape(codes, (5,), "for five words, the output", "Give one code for each.")
        require(codes[-1] == 0, f"an unseen word gets code {codes[-1]}, and should get 0.")
        require(
            not codes[common:].any(),
            f"a word seen fewer than {at_least} times has a code of its own. Leave it out of the "
            "vocabulary.",
        )
        require(
            codes[:common].all(),
            f"a word seen {at_least} times or more gets code 0. Exactly `at_least` is enough.",
        )


@exercise("26.4", answer="busy_probability")
def _busy_probability(busy_probability: Any) -> str:
    recorded = datasets.bike_rentals().set_index("time")
    reports = recorded[["weather", "temperature", "humidity", "wind"]].shift(freq="h")
    december = recorded.loc["2011-12"]
    calendar = {
        "hour": december.index.strftime("%H:00"),
        "day": december["working_day"].map({1: "working", 0: "off"}),
    }
    rows = pd.DataFrame(calendar).join(reports, how="inner")
    busy = december.loc[rows.index, "rentals"].to_numpy() >= 250

    def ask(some: pd.DataFrame) -> np.ndarray:
        result = busy_probability(some.reset_index(drop=True))
        require(result is not None, "the result is None: is a `return` missing?")
        result = np.asarray(result, float).squeeze()  # a Keras model returns a column
        require_shape(result, (len(some),), "the result", "Give one probability for each row.")
        return result

    p = ask(rows)
    require(((p >= 0) & (p <= 1)).all(), "every probability should lie from 0 to 1, with no NaN.")
    some = np.flatnonzero(busy)[::9]
    require(
        close(ask(rows.iloc[some]), p[some], 1e-3),
        "a row's answer changes with the other rows that are sent. Learn means and word lists "
        "from the training rows alone.",
    )
    require(
        p[busy].mean() > p[~busy].mean() - 0.2,
        "the quiet hours get the high probabilities. Return the probability of a busy hour, which "
        "is column 1 of `predict_proba`.",
    )
    require(not np.isin(p, [0, 1]).all(), "every answer is 0 or 1. Return probabilities.")
    score = -np.log(np.clip(np.where(busy, p, 1 - p), 1e-6, 1)).mean()
    require(
        score > TOO_GOOD,
        f"a log loss of {score:.3f} is too good for rows that the model has never seen. Leave "
        "December out of training.",
    )
    reached = [level for level, limit in LEVELS.items() if score < limit]
    require(
        reached,
        f"the log loss in December is {score:.3f}, and bronze needs under {LEVELS['bronze']}. "
        "Train on April to November, and keep the model small: a confident mistake costs a lot.",
    )
    return f"The log loss in December is {score:.3f}: {reached[-1]}."
