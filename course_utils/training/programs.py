"""A traced step without its variables, compiled to run once or in a loop, and their cache.

Compiled code holds no variable: a model passes its own, as arguments.
"""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import TypeVar

import tensorflow as tf

from course_utils.training.graphs import Profile, Trace, fingerprint

logger = logging.getLogger("course_utils.training")

Entry = TypeVar("Entry")

_MAX_ENTRIES = 128
_MAX_BYTES = 64 * 2**20

_cache: OrderedDict[Hashable, tuple] = OrderedDict()
_cache_lock = threading.Lock()


def cached(key: Hashable, make: Callable[[], tuple[Entry, int]]) -> Entry:
    """Return the entry for ``key``. If there is none, ``make`` gives it and its size in bytes."""
    with _cache_lock:
        if key in _cache:
            _cache.move_to_end(key)
            return _cache[key][0]
    entry, size = make()  # outside the lock, so that other threads go on
    with _cache_lock:
        _cache[key] = entry, size
        while len(_cache) > 1 and _cache_is_over_full():
            _cache.popitem(last=False)
    return entry


def _cache_is_over_full() -> bool:
    return len(_cache) > _MAX_ENTRIES or sum(size for _, size in _cache.values()) > _MAX_BYTES


class Program:
    """What a trace computes from its batch and its captures. Equal traces share one."""

    def __init__(self, trace: Trace, key: Hashable, xla: bool) -> None:
        logger.debug("new program")
        self.profile = Profile(trace)
        self.xla = xla
        #: False once XLA has failed to compile the loop.
        self.xla_loop_compiles = True
        #: For each loop, the steps that fill about a quarter of a second.
        self.steps_per_call: dict[Hashable, int] = {}
        self._key = key
        self._graph = trace.graph.as_graph_def(add_shapes=True)
        for node in self._graph.node:
            node.attr.pop("_class", None)  # it may name an argument that is replaced
        # The branches and loops that it calls would otherwise go when this trace goes.
        if (library := trace.graph.as_graph_def().library).function:
            tf.graph_util.import_graph_def(tf.compat.v1.GraphDef(library=library))
        self.n_bytes: int = self._graph.ByteSize()  # large if it holds large constants
        self._inputs = {t.name: tf.TensorSpec(t.shape, t.dtype) for t in trace.inputs}
        self._outputs = [(t.name, tf.TensorSpec(t.shape, t.dtype)) for t in trace.outputs]
        self._n_batch_inputs = len(trace.inputs) - len(trace.captured_inputs)

    @classmethod
    def of(cls, trace: Trace, xla: bool) -> "Program":
        key = fingerprint(trace), xla

        def make() -> tuple[Program, int]:
            program = cls(trace, key, xla)
            return program, program.n_bytes

        return cached(key, make)

    def step(self) -> Trace:
        """Return a function of one list: the batch's tensors, and then the captures."""
        specs = list(self._inputs.values())
        return cached(
            (self._key, "step"), lambda: (_compile(self._inline, specs, self.xla), self.n_bytes)
        )

    def loop(self, capacity: int | None, batch_size: int, collect: bool) -> Trace:
        """Return a function of one list: a count, the stacked batches, and the captures.

        It takes ``capacity`` batches under XLA, or with None any number without it.
        """
        options = capacity, batch_size, collect
        return cached((self._key, options), lambda: (self._make_loop(*options), self.n_bytes))

    def _inline(self, tensors: list[tf.Tensor]) -> list[tf.Tensor]:
        """Copy the step into the graph being traced, with these for its batch and its captures."""
        inputs = dict(zip(self._inputs, tensors, strict=True))
        outputs = [name for name, _ in self._outputs]
        return tf.graph_util.import_graph_def(self._graph, inputs, outputs) or []

    def _make_loop(self, capacity: int | None, batch_size: int, collect: bool) -> Trace:
        step = self.step()
        n_batch_inputs = self._n_batch_inputs
        collected = [spec for _, spec in self._outputs] if collect else []

        def loop(arguments: list[tf.Tensor]) -> list[tf.Tensor]:
            count, *tensors = arguments
            stacks, captures = tensors[:n_batch_inputs], tensors[n_batch_inputs:]

            def body(i: tf.Tensor, *stores: tf.TensorArray) -> list[tf.Tensor | tf.TensorArray]:
                batch = [tf.gather(stack, i) for stack in stacks]
                outputs = step(batch + captures)
                written = [s.write(i, output) for s, output in zip(stores, outputs, strict=False)]
                return [i + 1, *written]

            stores = [
                tf.TensorArray(s.dtype, capacity or count, element_shape=[batch_size, *s.shape[1:]])
                for s in collected
            ]
            # Variables order the steps that write them. Predictions are free to overlap.
            done, *stores = tf.while_loop(
                lambda i, *_: i < count, body, [0, *stores], parallel_iterations=4 if collect else 1
            )
            results = [store.stack() for store in stores]
            return [done, *(tf.reshape(result, [-1, *result.shape[2:]]) for result in results)]

        specs = list(self._inputs.values())
        stack_specs = [
            tf.TensorSpec([capacity, batch_size, *spec.shape[1:]], spec.dtype)
            for spec in specs[:n_batch_inputs]
        ]
        specs = [tf.TensorSpec([], tf.int32), *stack_specs, *specs[n_batch_inputs:]]
        return _compile(loop, specs, xla=capacity is not None)


def _compile(function: Callable, specs: list[tf.TensorSpec], xla: bool) -> Trace:
    compiled = tf.function(function, autograph=False, jit_compile=xla or None)
    return compiled.get_concrete_function(specs)
