"""A model's traced step, run on compiled code that equal traces share.

Tracing is cheap and compiling is not. So every model is traced, and the cache is keyed by what the
trace computes. Compiled code holds no variable: a model passes its own, as arguments.
"""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from course_utils.training.graphs import Loop, Profile, Trace, fingerprint
from course_utils.training.rows import Nest, Rows, arrays_in

log = logging.getLogger("course_utils.training")

_MOST_CACHED, _MOST_CACHED_BYTES = 128, 64 * 2**20
# Python sees an interrupt only between calls, so each call is kept to about this long.
_SECONDS_PER_CALL = 0.25
_BYTES_PER_CALL = 4 * 2**20

_cache: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
_cache_lock = threading.Lock()


class _Compiled:
    """A function of a flat list of tensors."""

    def __init__(self, function: Callable[..., Any], specs: list[tf.TensorSpec], xla: bool) -> None:
        inner = tf.function(function, autograph=False, jit_compile=xla or None)
        # XLA takes its order from the calling node, so there must be one.
        outer = tf.function(lambda *tensors: inner(*tensors), autograph=False) if xla else inner
        self.trace = outer.get_concrete_function(*specs)
        self._types = [tensor.dtype for tensor in self.trace.outputs]
        self._on_cpu = not tf.config.list_logical_devices("GPU")
        self.steps_per_call, self.compiles = 2, True

    def __call__(self, tensors: list[tf.Tensor]) -> list[tf.Tensor]:
        if not (self._on_cpu and self._types):
            return self.trace(*tensors)
        # A tenth of the cost of the ordinary call, which checks and places each argument.
        return tf.raw_ops.StatefulPartitionedCall(args=tensors, Tout=self._types, f=self.trace)


class Step:
    """``train_step``, ``test_step`` or ``predict_step``, traced for one form of batch."""

    def __init__(self, method: Callable[[Nest], Nest], spec: Nest, *, xla: bool) -> None:
        # As in Keras, AutoGraph leaves a step alone.
        function = tf.function(
            lambda batch: method(batch), autograph=False, jit_compile=xla or None
        )
        self.trace: Trace = function.get_concrete_function(spec)
        self.spec, self.xla, self._name = spec, xla, getattr(method, "__name__", "step")
        self._captures = self.trace.captured_inputs
        self._key = fingerprint(self.trace), xla
        self._size = self.trace.function_def.ByteSize()  # large if it holds large constants
        self.profile: Profile = self._shared("profile", lambda: Profile(self.trace))

    def __call__(self, batch: Nest) -> Nest:
        """Take one step."""
        if self.profile.has_hidden_state:
            return self.trace(batch)
        flat = [part for part in tf.nest.flatten(batch, expand_composites=True) if part is not None]
        structure = self.trace.structured_outputs
        results = self._one_step(flat + self._captures)
        if isinstance(structure, tf.Tensor):
            return results[0]
        leaves, found = tf.nest.flatten(structure, expand_composites=True), iter(results)
        leaves = [None if leaf is None else next(found) for leaf in leaves]
        return tf.nest.pack_sequence_as(structure, leaves, expand_composites=True)

    def repeat(
        self, rows: Rows, batches: np.ndarray, loop: Loop, *, collect: bool = False
    ) -> Iterator[tuple[int, Nest]]:
        """Take a step for each row of ``batches``. After each call, yield how many are done.

        With ``collect``, the outputs of the call's steps come too, joined along their first axis.
        """
        done, (total, size) = 0, batches.shape
        row_bytes = sum(array[:1].nbytes for array in rows.arrays) if loop is not Loop.PYTHON else 1
        # A power of two, so that the folds of a search share it.
        capacity = 2 ** min(
            (total - 1).bit_length(),
            max(0, (_BYTES_PER_CALL // max(1, row_bytes * size)).bit_length() - 1),
        )
        while done < total and loop is Loop.PYTHON:
            done += 1
            yield done, self(rows.take(batches[done - 1]))
        while done < total:
            compiled = self._loop(capacity if loop is Loop.XLA else None, size, collect)
            count = min(compiled.steps_per_call, capacity, total - done)
            chosen = batches[done : done + count]
            if loop is Loop.XLA:  # it compiles for each shape, so it gets one, partly filled
                chosen = np.resize(chosen, (capacity, size))
            started = time.perf_counter()
            try:
                if not compiled.compiles:
                    raise tf.errors.UnimplementedError(None, None, "known not to compile")
                joined = compiled(
                    [tf.constant(count), *arrays_in(rows.take(chosen)), *self._captures]
                )
            except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError):
                if loop is not Loop.XLA:
                    raise
                compiled.compiles, loop = False, Loop.GRAPH  # it failed before any step ran
                continue
            pace = max(time.perf_counter() - started, 1e-6) / count
            compiled.steps_per_call = max(1, int(_SECONDS_PER_CALL / pace))
            done += count
            parts = [part.numpy()[: count * size] for part in joined[1:]]
            yield (
                done,
                tf.nest.pack_sequence_as(self.trace.structured_outputs, parts) if collect else None,
            )
        log.debug("%s ran by %s", self._name, loop.value)

    @cached_property
    def _one_step(self) -> _Compiled:
        return self._shared("step", lambda: _Compiled(self._inlined, self._specs(), self.xla))

    def _specs(self) -> list[tf.TensorSpec]:
        return [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in self.trace.inputs]

    def _inlined(self, *tensors: tf.Tensor) -> list[tf.Tensor]:
        """Copy the step into the graph being traced, with these for its batch and its captures."""
        graph = self.trace.graph.as_graph_def(add_shapes=True)
        for node in graph.node:
            node.attr.pop("_class", None)  # it may name an argument that is replaced
        given = {old.name: new for old, new in zip(self.trace.inputs, tensors, strict=True)}
        wanted = [tensor.name for tensor in self.trace.outputs]
        return tf.graph_util.import_graph_def(graph, given, wanted) or []

    def _loop(self, capacity: int | None, size: int, collect: bool) -> _Compiled:
        """Return the loop for ``capacity`` batches under XLA, or for any number without it."""
        arity = len(self.trace.inputs) - len(self._captures)
        step = self._one_step.trace

        def loop(count: tf.Tensor, *tensors: tf.Tensor) -> list[tf.Tensor]:
            def body(i: tf.Tensor, *stores: tf.TensorArray) -> list[Any]:
                batch = [tf.gather(tensor, i) for tensor in tensors[:arity]]
                outputs = step(*batch, *tensors[arity:])
                return [i + 1, *(s.write(i, o) for s, o in zip(stores, outputs, strict=False))]

            stores = [
                tf.TensorArray(part.dtype, capacity or count, element_shape=[size, *part.shape[1:]])
                for part in (self.trace.outputs if collect else [])
            ]
            # Variables order the steps that write them. Predictions are free to overlap.
            done, *stores = tf.while_loop(
                lambda i, *_: i < count, body, [0, *stores], parallel_iterations=4 if collect else 1
            )
            stacks = [store.stack() for store in stores]
            return [done, *(tf.reshape(stack, [-1, *stack.shape[2:]]) for stack in stacks)]

        def make() -> _Compiled:
            specs = self._specs()
            specs[:arity] = [
                tf.TensorSpec([capacity, size, *s.shape[1:]], s.dtype) for s in specs[:arity]
            ]
            return _Compiled(loop, [tf.TensorSpec([], tf.int32), *specs], capacity is not None)

        return self._shared((capacity, size, collect), make)

    def _shared(self, what: Hashable, make: Callable[[], Any]) -> Any:
        """Return ``what`` from the cache, which keeps the entries that were used last."""
        key = self._key, what
        with _cache_lock:
            entry = _cache.get(key)
        entry = entry or (make(), self._size)  # outside the lock, so that other threads go on
        with _cache_lock:
            _cache[key] = entry
            _cache.move_to_end(key)
            while len(_cache) > 1 and (
                len(_cache) > _MOST_CACHED
                or sum(n for _, n in _cache.values()) > _MOST_CACHED_BYTES
            ):
                _cache.popitem(last=False)
        return entry[0]
