"""Checks for lesson 04, graphs."""

from typing import Any

import numpy as np
import tensorflow as tf

from course_utils.exercises import (
    WrongAnswer,
    close,
    exercise,
    gist,
    require,
    require_close,
    require_shape,
)

_STATIC_SHAPE = "a length is None while tracing. Use `tf.shape`, which is measured on each call."
_NO_VALUES = "a tensor has no value while tracing. Leave out `.numpy()`, `int` and NumPy."
_TWO_DTYPES = "two dtypes met where one is needed. On whole numbers `/` gives floats: use `//`."

# Words in TensorFlow's errors, and what they mean to someone who is writing their first graphs.
_TRACING_ERRORS = {
    "out of scope": "a Python list cannot collect values in a graph loop. Use a `tf.TensorArray`.",
    "partially known TensorShape": _STATIC_SHAPE,
    "None values not supported": _STATIC_SHAPE,
    "'NoneType' object cannot be interpreted": _STATIC_SHAPE,
    "not well defined for a symbolic": _STATIC_SHAPE,
    "no attribute 'numpy'": _NO_VALUES,
    "Cannot convert a symbolic": _NO_VALUES,
    "has dtype float64 in the main branch": _TWO_DTYPES,
    "but dtype float64 in the else branch": _TWO_DTYPES,
    "int32 that does not match type float64": _TWO_DTYPES,
    "float64 that does not match type int32": _TWO_DTYPES,
}


def _call(function: Any, *arguments: Any) -> Any:
    """Call a reader's ``tf.function``, and put the usual errors of tracing in plain words."""
    try:
        return function(*arguments)
    except Exception as error:
        for words, meaning in _TRACING_ERRORS.items():
            if words in str(error):
                first_sentence = gist(error).partition(". ")[0]
                raise WrongAnswer(f"{meaning} ({first_sentence})") from error
        raise


def _require_graph(function: Any, name: str) -> None:
    require(
        hasattr(function, "get_concrete_function"),
        f"`{name}` is a plain Python function. Decorate it with `tf.function`.",
    )
    require(
        not tf.config.functions_run_eagerly(),
        "graphs are switched off. Call `tf.config.run_functions_eagerly(False)` and check again.",
    )


@exercise("04.1", answer="traced_calls")
def _traced_calls(traced_calls: Any) -> None:
    require(
        isinstance(traced_calls, list | tuple | set)
        and all(number in range(1, 9) and not isinstance(number, bool) for number in traced_calls),
        "give a list of call numbers from 1 to 8, such as [2, 5].",
    )
    calls = [
        (tf.constant([1.0, 2.0]), "Which graphs does a new function start with?"),
        (tf.constant([3.0, 4.0]), "Are a tensor's values part of its key?"),
        (tf.constant([3, 4]), "A tensor's key holds more than its shape."),
        ([3.0, 4.0], "A list is not turned into a tensor: it has a key of its own."),
        ([3.0, 4.0], "Does a list's key depend on which list it is, or on what it holds?"),
        ([4.0, 3.0], "A list is keyed item by item, and Python numbers by their values."),
        (np.array([3.0, 4.0]), "An array counts as a tensor. Which dtype has this one?"),
        (tf.constant([7, 8]), "Old graphs are kept. Has any earlier call had this key?"),
    ]
    function = tf.function(lambda argument: None, autograph=False)
    for number, (argument, hint) in enumerate(calls, 1):
        before = function.experimental_get_tracing_count()
        function.get_concrete_function(argument)  # unlike a call, this never warns of retracing
        traced = function.experimental_get_tracing_count() > before
        require(traced == (number in traced_calls), f"look again at call {number}. {hint}")


@exercise("04.2", answer="add_noise")
def _add_noise(add_noise: Any) -> None:
    _require_graph(add_noise, "add_noise")
    rows = np.random.default_rng(1).uniform(2, 3, size=(9, 784)).astype("float32")

    def noise(count: int, strength: float) -> np.ndarray:
        result = _call(add_noise, tf.constant(rows[:count]), strength)
        require_shape(result, (count, 784), f"for {count} rows, the result")
        return np.asarray(result) - rows[:count]

    first, second = noise(9, 0.5), noise(9, 0.5)
    require(abs(first.mean()) < 1.5, "the pictures are lost. Add the noise to `rows`.")
    require(first.any(), "the rows came back unchanged. Return them with the noise added.")
    require(
        not close(first, second),
        "two calls gave the same noise. NumPy's is drawn once, while tracing, and a fixed seed "
        "can name one draw for ever. Use `tf.random.normal`.",
    )
    require(
        not close(first[0], first[1]) and not close(first[:, 0], first[:, 1]),
        "the same noise was broadcast over several pixels. Draw it in the full shape of `rows`.",
    )
    stronger, shorter = noise(9, 2.0), noise(5, 0.5)
    for found, strength in [(first, 0.5), (stronger, 2.0), (shorter, 0.5)]:
        require(
            abs(found.std() / strength - 1) < 0.1 and abs(found.mean()) < 0.1 * strength,
            f"with strength {strength}, the noise has mean {found.mean():.2f} and standard "
            f"deviation {found.std():.2f}. They should be 0 and {strength}.",
        )
    require(
        np.abs(first).max() > 2.5 * first.std(),
        "the noise has the right spread, but is not normal: no value lies far from the mean. Use "
        "`tf.random.normal`.",
    )
    require(
        add_noise.experimental_get_tracing_count() == 1,
        "a new strength or batch size made a new graph. Declare both in an `input_signature`.",
    )


@exercise("04.3", answer="steps_to_one")
def _steps_to_one(steps_to_one: Any) -> None:
    _require_graph(steps_to_one, "steps_to_one")
    rule = "Each step either halves, or triples and adds one, and never does both."
    for start, steps, hint in [
        (16, 4, rule),
        (7, 16, rule),
        (27, 111, rule),
        (1, 0, "Test for 1 before the first step."),
        (77_031, 350, "Go on for as many steps as it takes."),
        (31_911, 160, "This path passes 100 million, where `float32` rounds. Keep to integers."),
    ]:
        result = _call(steps_to_one, tf.constant(start))
        require(
            not close(result, steps + 1),
            f"from {start} you count {steps + 1}, one too many. Count steps, not numbers visited.",
        )
        require(
            steps < 2 or not close(result, 1),
            f"from {start} the result is 1. Return the count, and keep it in a number or a "
            "tensor: a Python list grows only once, while the loop's body is traced.",
        )
        require_close(result, steps, f"from {start}, the number of steps", hint)


@exercise("04.4", answer="smooth")
def _smooth(smooth: Any) -> None:
    _require_graph(smooth, "smooth")
    generator = np.random.default_rng(4)
    for length in (6, 1, 40):
        curve = generator.uniform(1, 3, length).astype("float32")
        result = _call(smooth, tf.constant(curve))
        require_shape(result, (length,), f"for {length} values, the result", "Keep every value.")
        result = np.asarray(result)
        require(result.any(), "every value is 0. `write` returns the updated array: keep it.")
        hint = "Start from the curve's first value, and write that to the result too."
        require_close(result[0], curve[0], "the first value", hint)
        require_close(
            result[1:],
            0.9 * result[:-1] + 0.1 * curve[1:],
            "the rest of the result",
            "Each value is 0.9 of the smoothed value before it, plus 0.1 of the new value.",
        )
    require(
        smooth.experimental_get_tracing_count() == 1,
        "the values are right, but a new length made a new graph. Give an `input_signature`.",
    )
