"""Checks for lesson 19, fast training. They count calls and traces, and time nothing."""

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


@exercise("19.1", answer="steps_to_repay")
def _steps_to_repay(steps_to_repay: Any) -> None:
    found = steps_to_repay((0.25, 2.0), (1.25, 1.25))
    require(not close(found, 2), "start-up is in seconds and a step in milliseconds. Convert one.")
    require(not close(found, 1667), "the plain way has a start-up cost too. Repay the difference.")
    require_close(found, 1334, "for (0.25, 2.0) and (1.25, 1.25), the number of steps")
    require_close(
        steps_to_repay((0.5, 1000.0), (2.5, 500.0)),
        5,
        "for (0.5, 1000.0) and (2.5, 500.0), the number of steps",
        "After 4 steps they draw, and a draw is not a win.",
    )
    found = steps_to_repay((0.5, 2.0), (60.5, 1.9375))
    require(found is not None, "it gives up too soon: a tiny saving repays after very many steps.")
    require_close(found, 960_001, "for (0.5, 2.0) and (60.5, 1.9375), the number of steps")
    never = "a compiled step that is no quicker never repays its start-up. Return None."
    for step in (3.0, 2.0):
        try:
            require(steps_to_repay((0.25, 2.0), (1.0, step)) is None, never)
        except ZeroDivisionError as error:
            raise WrongAnswer(f"it divides by zero when the steps are equal: {never}") from error


@exercise("19.2", answer="predict_padded")
def _predict_padded(predict_padded: Any) -> None:
    generator = np.random.default_rng(2)
    kernel = generator.normal(size=(3, 2)).astype("float32")
    calls: list[np.ndarray] = []

    def forward(chunk: Any) -> tf.Tensor:
        calls.append(np.asarray(chunk))
        return tf.constant(calls[-1] @ kernel + 1)

    for count, needed, dtype in [(11, 3, "float32"), (8, 2, "float32"), (1, 1, "float64")]:
        calls.clear()
        rows = generator.normal(size=(count, 3)).astype(dtype)
        result = predict_padded(forward, rows.copy(), 4)
        case = f"for rows of shape {rows.shape} and a size of 4"
        for chunk in calls:
            require_shape(chunk, (4, 3), f"{case}, a chunk", "A new shape means compiling again.")
            require(
                chunk.dtype == rows.dtype,
                f"a chunk is {chunk.dtype}, though the rows are {dtype}. Pad in their dtype.",
            )
        require(
            len(calls) <= needed, f"{case}, you made {len(calls)} calls where {needed} will do."
        )
        hint = "Drop the padding's outputs." if count % 4 else "With no padding, drop nothing."
        require_shape(result, (count, 2), f"{case}, the result", hint)
        require_close(result, rows @ kernel + 1, f"{case}, the result")


@exercise("19.3", answer="make_full_epoch")
def _make_full_epoch(make_full_epoch: Any) -> None:
    sizes, seen = (tf.Variable(tf.zeros([0], tf.int64), shape=[None]) for _ in range(2))
    traced: list[bool] = []

    @tf.autograph.experimental.do_not_convert
    def step(rows: tf.Tensor) -> None:
        traced.append(not tf.executing_eagerly())
        sizes.assign(tf.concat([sizes, tf.shape(rows, tf.int64)], axis=0))
        seen.assign(tf.concat([seen, tf.cast(rows, tf.int64)], axis=0))

    epoch = make_full_epoch(step, 4)
    require(callable(epoch), "return the function that runs an epoch.")
    traces = None
    for count, expected in [(30, [4] * 7 + [2]), (8, [4, 4]), (5, [4, 1]), (3, [3])]:
        for record in (sizes, seen):
            record.assign(tf.zeros([0], tf.int64))
        order = np.random.default_rng(3).permutation(count).astype("int32")
        try:
            epoch(tf.constant(order))
        except tf.errors.InvalidArgumentError as error:
            require(
                "cannot be changed after initialization" not in str(error),
                "XLA wants one shape on every pass, and the last batch is short. Leave out "
                "`jit_compile`.",
            )
            raise
        require(all(traced), "the step ran eagerly. Return a `tf.function`.")
        require(
            len(traced) < 7,
            "the loop is unrolled: the step was traced once for each batch. Use `tf.range`.",
        )
        require(
            traces in (None, len(traced)),
            "another number of rows caused another trace. Give an `input_signature`.",
        )
        traces, found = len(traced), sizes.numpy().tolist()
        require(
            found or count < 4,
            "the step never ran. With any number of rows allowed, the tensor's `.shape[0]` is "
            "None. Use `tf.shape`.",
        )
        require(0 not in found, f"with {count} rows in batches of 4, the step got an empty batch.")
        require(found != expected[:-1], f"with {count} rows, the last batch was dropped.")
        require(found == expected, f"the batches have sizes {found}, and should have {expected}.")
        require_close(
            seen.numpy(),
            order,
            "the list of rows that the step got",
            "Give it slices of the argument, in order.",
        )


class _Machine:
    """A pretend loop, with a clock that moves only when steps are taken."""

    def __init__(self, steps: int, each: float, limit: float) -> None:
        self.steps, self.each, self.limit = steps, each, limit
        self.now, self.done, self.calls, self.long_calls = 100.0, 0, 0, 0

    def clock(self) -> float:
        return self.now

    def run(self, start: int, count: int) -> None:
        require(count >= 1, "a call took no steps. Take at least one, however slow a step is.")
        require(count == int(count), f"a call asked for {count} steps. Use a whole number.")
        require(start == self.done, f"after {self.done} steps, a call started from step {start}.")
        require(start + count <= self.steps, "the last call runs past the end. Shorten it.")
        lasted = count * self.each + (0 if self.calls else 0.4 * self.limit)
        require(
            count == 1 or lasted <= self.limit * 1.001,
            f"call {self.calls + 1} took {count} steps and lasted {lasted:.2f} s, over the limit "
            f"of {self.limit} s. Begin with one step, size each call from the one before, and "
            "round down.",
        )
        self.long_calls += lasted >= self.limit / 2
        self.now, self.done, self.calls = self.now + lasted, self.done + count, self.calls + 1


@exercise("19.4", answer="run_in_pieces")
def _run_in_pieces(run_in_pieces: Any) -> None:
    for steps, each, limit in [(20_011, 0.0007, 0.5), (333, 0.029, 0.25), (5, 0.9, 0.25)]:
        machine = _Machine(steps, each, limit)
        run_in_pieces(machine.run, steps, limit, machine.clock)
        require(machine.done == steps, f"only {machine.done} of the {steps} steps were taken.")
        require(
            machine.long_calls > machine.calls / 2,
            f"of {machine.calls} calls, only {machine.long_calls} lasted half of the limit. Aim "
            "closer to the limit, and measure again after every call, because the first "
            "includes the start-up.",
        )
