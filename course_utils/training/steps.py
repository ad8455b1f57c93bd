"""A model's step, run on its own variables by code that equal traces share."""

import copy
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from course_utils.training.arrays import ArrayData, flatten
from course_utils.training.graphs import Loop, trace_function
from course_utils.training.programs import Program, logger

# Python sees an interrupt only between calls, so each call is kept to about this long.
_SECONDS_PER_CALL = 0.25
_BYTES_PER_CALL = 4 * 2**20


class Step:
    """``train_step``, ``test_step`` or ``predict_step``, traced for one form of batch."""

    def __init__(self, method: Callable[[Any], Any], spec: Any, *, xla: bool) -> None:
        trace = trace_function(method, spec, xla=xla)
        self.name = getattr(method, "__name__", "step")
        self.program = Program.of(trace, xla)
        self.profile = self.program.profile
        #: The variables and other tensors that the step reads, besides its batch.
        self.captures: list[tf.Tensor] = trace.captured_inputs
        self.output_spec = tf.nest.map_structure(_spec_of, trace.structured_outputs)
        self._own_trace = trace if self.profile.has_hidden_state else None

    def with_captures(self, captures: list[tf.Tensor]) -> "Step":
        """Return the same step on other variables."""
        other = copy.copy(self)
        other.captures = captures
        return other

    def __call__(self, batch: Any) -> Any:
        """Take one step."""
        if self._own_trace is not None:
            return self._own_trace(batch)
        tensors = [t for t in tf.nest.flatten(batch, expand_composites=True) if t is not None]
        results = iter(self.program.step()(tensors + self.captures))
        specs = tf.nest.flatten(self.output_spec, expand_composites=True)
        leaves = [None if spec is None else next(results) for spec in specs]
        return tf.nest.pack_sequence_as(self.output_spec, leaves, expand_composites=True)

    def choose_loop(
        self, data: ArrayData, n_steps: int, batch_size: int, xla_is_safe: bool
    ) -> Loop:
        """Choose from the job alone, never from a timing or the cache: one seed, one result."""
        # Each compiled copy of a step would have a hidden state of its own.
        if self.profile.has_hidden_state or not data.is_dense:
            return Loop.PYTHON
        # On a GPU, Keras has already decided whether a model can use XLA.
        on_cpu = not tf.config.list_logical_devices("GPU")
        xla_allowed = self.program.xla or (on_cpu and xla_is_safe and not data.has_text)
        return self.profile.fastest_loop(n_steps, batch_size, xla_allowed=xla_allowed)

    def repeat(
        self, data: ArrayData, batches: np.ndarray, loop: Loop, *, collect: bool = False
    ) -> Iterator[tuple[int, Any]]:
        """Take a step for each row of ``batches``. After each call, yield how many are done.

        With ``collect``, the outputs of the call's steps come too, joined along their first axis.
        """
        n_done = 0
        while n_done < len(batches):
            if loop is Loop.XLA and not self.program.xla_loop_compiles:
                loop = Loop.GRAPH
            if loop is Loop.PYTHON:
                n_steps, outputs = 1, self(data.take(batches[n_done]))
            else:
                n_steps, outputs = self._call_loop(data, batches, n_done, loop, collect)
            n_done += n_steps
            if n_steps:
                yield n_done, outputs
        logger.debug("%s ran by %s", self.name, loop.value)

    def _call_loop(
        self, data: ArrayData, batches: np.ndarray, start: int, loop: Loop, collect: bool
    ) -> tuple[int, Any]:
        """Take as many steps as one call should, and return their number and their outputs."""
        n_batches, batch_size = batches.shape
        capacity = _capacity(data, n_batches, batch_size)
        options = capacity if loop is Loop.XLA else None, batch_size, collect
        compiled = self.program.loop(*options)
        n_steps = min(self.program.steps_per_call.get(options, 2), capacity, n_batches - start)
        rows = batches[start : start + n_steps]
        if loop is Loop.XLA:  # it compiles for each shape, so it gets one, partly filled
            rows = np.resize(rows, (capacity, batch_size))
        started = time.perf_counter()
        arguments = [tf.constant(n_steps), *flatten(data.take(rows)), *self.captures]
        try:
            _, *results = compiled(arguments)
        except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError):
            if loop is not Loop.XLA:
                raise
            self.program.xla_loop_compiles = False  # it failed before any step ran
            return 0, None
        seconds_per_step = max(time.perf_counter() - started, 1e-6) / n_steps
        self.program.steps_per_call[options] = max(1, int(_SECONDS_PER_CALL / seconds_per_step))
        if not collect:
            return n_steps, None
        outputs = [result.numpy()[: n_steps * batch_size] for result in results]
        return n_steps, tf.nest.pack_sequence_as(self.output_spec, outputs)


def _spec_of(output: tf.Tensor | None) -> tf.TypeSpec | None:
    return None if output is None else tf.type_spec_from_value(output)


def _capacity(data: ArrayData, n_batches: int, batch_size: int) -> int:
    """Return how many batches a call can hold: a power of two, which a search's folds share."""
    row_bytes = sum(array[:1].nbytes for array in data.arrays)
    n_fitting = max(1, _BYTES_PER_CALL // max(1, batch_size * row_bytes))
    largest_that_fits = 2 ** (n_fitting.bit_length() - 1)
    smallest_for_all = 2 ** (n_batches - 1).bit_length()
    return min(largest_that_fits, smallest_for_all)
