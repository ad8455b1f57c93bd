"""A model's own step, traced once and run many times in each call."""

import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from course_utils.training.architecture import describe
from course_utils.training.graphs import Loop, StepProfile
from course_utils.training.heads import overrides
from course_utils.training.rows import Rows, as_keras_packs, map_arrays

# Python sees an interrupt only between calls, so each call is kept to about this long.
_SECONDS_PER_CALL = 0.25
_BYTES_PER_CALL = 4 * 2**20
_EPOCHS_TO_REPAY_A_TRACE = 20


class Program:
    """``train_step`` or ``test_step``, traced for one form of data.

    ``batch_size`` is the size of the full batches, or None to serve any size with one trace.
    """

    def __init__(self, model: keras.Model, method: str, rows: Rows, batch_size: int | None) -> None:
        self._model = model
        self._loops: dict[tuple[int | None, int], Any] = {}
        self._steps_per_call, self._epochs_run = 2, 0
        self._reset = model.reset_metrics
        self._xla_compiles = self._logs_are_metrics = True
        customised = overrides(model, method) or overrides(model, "compute_metrics")

        def step(batch: Any) -> Any:
            logs = getattr(model, method)(as_keras_packs(batch))
            # Keras reports the model's metrics if a step returns their names, else its last logs.
            metrics = model.get_metrics_result() if customised else logs
            self._logs_are_metrics = set(logs) == set(metrics)
            return metrics if self._logs_are_metrics else logs

        self._any_size_step = traced(step, rows.spec(None), xla=model.jit_compile)
        self._step = self._any_size_step
        if batch_size is not None:
            self._step = traced(step, rows.spec(batch_size), xla=model.jit_compile)
        self.profile = StepProfile(self._any_size_step)

    def run_epoch(
        self,
        rows: Rows,
        order: np.ndarray,
        batch_size: int,
        loop: Loop,
        on_progress: Callable[[int], None],
    ) -> dict[str, Any]:
        """Take one step for each batch of ``order``, and return the logs that Keras would."""
        self._reset_metrics()
        # The last batch stays out of the loop if it is short, or if its own logs are wanted.
        loopable = len(order) if self._logs_are_metrics else len(order) - 1
        looped = 0 if loop is Loop.PYTHON else loopable // batch_size
        batches = order[: looped * batch_size].reshape(looped, batch_size)
        room = _room(looped, rows.bytes_each * batch_size)
        done = 0
        while done < looped:
            count = min(self._steps_per_call, room, looped - done)
            started = time.perf_counter()
            logs = self._run_batches(rows, batches[done : done + count], room, loop)
            affordable = count * _SECONDS_PER_CALL / max(time.perf_counter() - started, 1e-6)
            self._steps_per_call = max(1, int(affordable))
            done += count
            on_progress(done)
        for start in range(batches.size, len(order), batch_size):
            batch = order[start : start + batch_size]
            logs = (self._step if len(batch) == batch_size else self._any_size_step)(
                rows.take(batch)
            )
            on_progress(start // batch_size + 1)
        return _plain(logs)

    def _reset_metrics(self) -> None:
        # As a graph this is five times faster, which repays its trace after some dozens of epochs.
        self._epochs_run += 1
        if self._epochs_run == _EPOCHS_TO_REPAY_A_TRACE and describe(self._model) is not None:
            self._reset = traced(self._model.reset_metrics, xla=False)
        self._reset()

    def _run_batches(self, rows: Rows, batches: np.ndarray, room: int, loop: Loop) -> Any:
        count, batch_size = batches.shape
        if loop is Loop.XLA and self._xla_compiles:
            # XLA compiles for each shape it sees, so it always gets the same one, part filled.
            filled = rows.take(np.resize(batches, (room, batch_size)))
            try:
                return self._loop(rows, room, batch_size)(filled, tf.constant(count))
            except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError):
                self._xla_compiles = False  # it failed while compiling, before any step ran
        return self._loop(rows, None, batch_size)(rows.take(batches), tf.constant(count))

    def _loop(self, rows: Rows, room: int | None, batch_size: int) -> Any:
        """Return the loop for ``room`` batches under XLA, or for any number without it."""

        def loop(batches: Any, count: tf.Tensor) -> Any:
            def take_step(i: tf.Tensor) -> list[tf.Tensor]:
                self._step(map_arrays(lambda array: tf.gather(array, i), batches))
                return [i + 1]

            tf.while_loop(lambda i: i < count, take_step, [0], parallel_iterations=1)
            return self._model.get_metrics_result()

        if (room, batch_size) not in self._loops:
            specs = rows.spec(room, batch_size), tf.TensorSpec([], tf.int32)
            self._loops[room, batch_size] = traced(loop, *specs, xla=room is not None)
        return self._loops[room, batch_size]


def traced(function: Callable[..., Any], *specs: Any, xla: bool) -> Any:
    """Trace a function as Keras does its steps: with no AutoGraph."""
    return tf.function(function, autograph=False, jit_compile=xla).get_concrete_function(*specs)


def _room(steps: int, bytes_per_batch: int) -> int:
    """Return how many batches one call can hold: a power of two, so that folds share it."""
    fitting = max(1, _BYTES_PER_CALL // max(bytes_per_batch, 1))
    return min(1 << max(steps - 1, 0).bit_length(), 1 << (fitting.bit_length() - 1))


def _plain(logs: dict[str, Any]) -> dict[str, Any]:
    plain = {}
    for name, value in sorted(logs.items()):
        if isinstance(value, dict):
            plain.update(_plain(value))
        else:
            value = np.asarray(value)
            plain[name] = float(value) if value.ndim == 0 else value
    return plain
