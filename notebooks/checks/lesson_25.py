"""Checks for lesson 25, forecasting."""

from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from course_utils import datasets
from course_utils.exercises import close, exercise, gist, require, require_close, require_shape

LEVELS = {"bronze": 36, "silver": 30, "gold": 27}
TOO_GOOD = 18  # well-tuned trees that never saw December reach about 23
UNKNOWN = ["casual", "registered", "rentals"]


@exercise("25.1", answer="fill_gaps")
def _fill_gaps(fill_gaps: Any) -> None:
    gap = np.nan
    values = np.array([5, gap, 9, 2, 30, gap, 7, 11, gap, 4])
    given = values.copy()
    result = fill_gaps(given, 3)
    require_shape(result, (10,), "for 10 values, the result")
    result = np.asarray(result, float)
    require(
        np.array_equal(given, values, equal_nan=True),
        "the array that was passed in has changed. Work on a copy.",
    )
    early = np.asarray(fill_gaps(np.array([gap, 1, gap, 3, 4, 5]), 2), float)
    filled_early = "a gap in the first period was filled, though no value lies a period before it."
    require(
        early[0] != 4, f"{filled_early} A negative index reads from the end, which is the future."
    )
    require(
        np.isnan([result[1], early[0]]).all(),
        f"{filled_early} Leave it NaN, and never use a later value, which is the future.",
    )
    require(np.isnan(early[2]), "a gap whose source is still NaN was filled. It should stay NaN.")
    require(
        not (result[5] == 9 and np.isnan(result[8])),
        "two gaps a period apart left the second one empty. Fill from the earliest onwards, so "
        "that a filled value can be used again.",
    )
    expected = [5, 9, 2, 30, 9, 7, 11, 9, 4]
    require_close(np.delete(result, 1), expected, "apart from the first gap, the result")
    require_close(fill_gaps(np.array([1, 2, gap, gap]), 2), [1, 2, 1, 2], "with period 2, it")


@exercise("25.2", answer="backtest")
def _backtest(backtest: Any) -> None:
    values = np.random.default_rng(2).normal(size=19)
    histories = []

    def forecaster(history: Any) -> np.ndarray:
        histories.append(np.array(history))
        return np.full(3, histories[-1][-1])

    result = backtest(values.copy(), forecaster, 7, 3)
    origins = sorted(len(history) for history in histories)
    require(
        origins != [7, 10, 13],
        "the last origin is missing. Its forecast ends exactly where the series does, and fits.",
    )
    require(
        origins == [7, 10, 13, 16] and all(close(h, values[: len(h)]) for h in histories),
        f"with 19 values, `first` 7 and `ahead` 3, the forecaster got histories of lengths "
        f"{origins}. It should get everything before the origins 7, 10, 13 and 16, and no more.",
    )
    errors = np.array([values[at : at + 3] - values[at - 1] for at in origins])
    require_shape(result, (3,), "the result", "Average over the origins, not the horizons.")
    require(
        not close(np.abs(result), np.abs(errors.mean(axis=0))),
        "errors of opposite sign have cancelled. Take absolute values before the mean.",
    )
    require_close(result, np.abs(errors).mean(axis=0), "the result")
    longer = backtest(np.append(values, 9.0), forecaster, 7, 3)
    require_close(
        longer, result, "with one value to spare, the result", "Skip a forecast cut short."
    )


@exercise("25.3", answer="build_causal")
def _build_causal(build_causal: Any) -> None:
    # A GPU can leave rounding noise where a gradient should be zero. No tolerance would do: in a
    # deep stack, the true gradient of the oldest step is smaller than that noise.
    with tf.device("/CPU:0"):
        _require_causal(build_causal())


def _require_causal(model: Any) -> None:
    require(isinstance(model, keras.Model), "`build_causal` should return a Keras model.")
    series = tf.random.stateless_uniform((4, 400, 1), seed=[2, 5], minval=0.1, maxval=1.0)
    require_shape(model(series), (4, 400, 1), "for 4 series of 400 steps, the output")
    require(
        not any(weight.name == "recurrent_kernel" for weight in model.weights),
        "the model has a recurrent layer. Get the reach from `Conv1D` layers alone.",
    )
    require(
        model.count_params() <= 300,
        f"the model has {model.count_params()} weights, and may have 300. Dilation reaches "
        "further at no cost.",
    )
    require(
        all(weight.shape[0] <= 8 for weight in model.weights if weight.ndim == 3),
        "a kernel is longer than 8 steps. Stack short ones, with growing dilations.",
    )
    # With small positive weights, no ReLU is off and no path is hidden.
    for weight in model.trainable_weights:
        weight.assign(np.full(weight.shape, 1 / np.prod(weight.shape)))
    with tf.GradientTape() as tape:
        tape.watch(series)
        output = model(series)[:, 300]
    gradient = tape.gradient(output, series, unconnected_gradients="zero")
    seen = np.any(gradient != 0, axis=(0, 2))
    require(not seen[301:].any(), 'an output depends on later steps. Use `padding="causal"`.')
    require(
        seen[:102].any(),
        f"an output reaches back over only {301 - np.argmax(seen)} steps, and should reach 200.",
    )
    require(
        seen[101:301].all(),
        f"an output skips {np.sum(~seen[101:301])} of its last 200 steps. A layer's dilation "
        "should be no more than the span of the layers before it.",
    )


@exercise("25.4", answer="forecast")
def _forecast(forecast: Any) -> str:
    hours = datasets.bike_rentals().set_index("time").asfreq("h")
    errors = []
    for midnight in pd.date_range("2011-12-06", "2011-12-24"):
        origin = hours.index.get_loc(midnight)
        week, day = hours.iloc[origin - 168 : origin], hours.iloc[origin : origin + 24]
        try:
            result = forecast(week.copy(), day.drop(columns=UNKNOWN))
        except KeyError as error:
            require(
                not any(repr(name) in str(error) for name in UNKNOWN),
                f"`forecast` raised {gist(error)}. Only `week` has the counts of riders: "
                "tomorrow's are not known at midnight.",
            )
            raise
        require(result is not None, "a day's forecast is None: is a `return` missing?")
        result = np.asarray(result, float).squeeze()  # a Keras model returns a row or a column
        require_shape(result, (24,), "a day's forecast")
        require(np.isfinite(result).all(), "a forecast holds NaN or infinity.")
        errors.append(np.abs(result - day["rentals"].to_numpy()))
    score = np.mean(errors)
    require(
        score > TOO_GOOD,
        f"an MAE of {score:.1f} is too good for days that the model has never seen. Train only on "
        "hours before December, and read December only from the two arguments.",
    )
    reached = [level for level, limit in LEVELS.items() if score < limit]
    require(
        reached,
        f"the MAE in December is {score:.1f}, and bronze needs under {LEVELS['bronze']}. For a "
        "start, combine several of the week's days, and keep working days apart from days off.",
    )
    return f"The MAE in December is {score:.1f}: {reached[-1]}."
