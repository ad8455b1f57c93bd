"""Checks for lesson 32, when it breaks."""

from typing import Any

import keras
import numpy as np

from course_utils.exercises import (
    WrongAnswer,
    close,
    exercise,
    require,
    require_close,
    require_shape,
)


@exercise("32.1", answer="classify")
def _classify(classify: Any) -> None:
    for shape, classes in [((4, 5, 3), 4), ((6, 6), 7)]:
        # The logit of class k is the picture's k-th value.
        dense = keras.layers.Dense(classes, use_bias=False, kernel_initializer="identity")
        model = keras.Sequential([keras.Input(shape), keras.layers.Flatten(), dense])
        model.compile(run_eagerly=True)  # or repeated checks would warn of retracing
        for expected in (2, 0, classes - 1):
            picture = np.full(shape, 0.25, "float32")
            picture.flat[expected] = 9.5
            try:
                found = classify(model, picture)
            except ValueError as error:
                if "Invalid input shape" not in str(error):
                    raise
                raise WrongAnswer(
                    f"the model needs a batch of one picture, of shape {(1, *shape)}. The line "
                    "that adds the batch axis was right."
                ) from error
            require_shape(found, (), "the result", "Return one number, and not an array.")
            require(
                not close(found, 9.5) and not close(found, 9),
                "this is the largest logit. The class is its position.",
            )
            require(
                expected == 0 or not close(found, 0),
                f"a picture of class {expected} still gives 0. The logits have shape "
                f"(1, {classes}): which axis holds the classes?",
            )
            require_close(found, expected, "the class")
            require(np.asarray(found).dtype.kind in "iu", "return a whole number, with `int`.")


@exercise("32.2", answer="standardise")
def _standardise(standardise: Any) -> None:
    # The second column is tiny, the third is constant, and so is the fourth but for its gap.
    table = np.array(
        [
            [10.0, 0.01, 0.0, 5.0],
            [np.nan, 0.03, 0.0, 5.0],
            [20.0, 0.02, 0.0, np.nan],
            [90.0, 0.08, 0.0, 5.0],
        ]
    )
    given = table.copy()
    with np.errstate(invalid="ignore", divide="ignore"):
        result = standardise(given)
    require(
        np.array_equal(given, table, equal_nan=True),
        "the array that was passed in has changed. Work on a copy.",
    )
    require_shape(result, table.shape, "the result", "Keep every row and every column.")
    result = np.asarray(result, dtype=float)
    require(np.isfinite(result[:, :2]).all(), "a gap is still NaN. The filling was right: keep it.")
    require(
        np.isfinite(result).all(),
        "a column whose values are all equal comes out as NaN. What is it divided by?",
    )
    require_close(
        result[:, 2:], np.zeros((4, 2)), "the constant columns", "Their mean should be 0 too."
    )
    require_close(
        result[:, :2].std(axis=0),
        [1, 1],
        "the standard deviation of the columns that vary",
        "Divide each of these by its own spread, however small that is.",
        tolerance=0.01,
    )
    filled = np.nan_to_num(table[:, :2], nan=40)
    require_close(
        result[:, :2] * filled.std(axis=0) + filled.mean(axis=0),
        filled,
        "in the original units, the columns that vary",
        "Fill each gap with its column's mean, and subtract that mean.",
        tolerance=0.01,
    )


@exercise("32.3", answer="split")
def _split(split: Any) -> None:
    for rows, n_val in [(200, 50), (91, 30)]:
        ids = np.arange(rows)
        result = split(np.column_stack([ids, -ids]), ids + 1000, n_val)
        require(
            isinstance(result, tuple | list) and len(result) == 4,
            "return four arrays: `x_train, y_train, x_val, y_val`.",
        )
        shapes = {
            "x_train": (rows - n_val, 2),
            "y_train": (rows - n_val,),
            "x_val": (n_val, 2),
            "y_val": (n_val,),
        }
        for part, (name, shape) in zip(result, shapes.items(), strict=True):
            hint = "The order is `x_train, y_train, x_val, y_val`, and `n_val` rows are held out."
            require_shape(part, shape, f"for {rows} rows and n_val={n_val}, `{name}`", hint)
        x_train, y_train, x_val, y_val = (np.asarray(part) for part in result)
        train, val = x_train[:, 0], x_val[:, 0]
        require(
            np.array_equal(train + 1000, y_train) and np.array_equal(val + 1000, y_val),
            "the labels no longer belong to their rows. Index `x` and `y` in the same order.",
        )
        shared = len(np.intersect1d(train, val))
        require(
            shared == 0,
            f"{shared} of the {n_val} validation rows are also training rows. How many different "
            "orders does the function draw?",
        )
        require(
            np.array_equal(np.sort(np.concatenate([train, val])), ids),
            "some rows appear twice, and others never. Use each row once.",
        )
        require(
            np.ptp(val) >= n_val,
            "the validation rows are one block of neighbours. Choose them at random, because a "
            "table may be sorted.",
        )
