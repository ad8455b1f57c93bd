"""Tracing a step, and reading the trace: whether it equals another, and how it may be run."""

import hashlib
import math
from collections.abc import Callable
from enum import Enum
from typing import Any, TypeAlias

import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDef

Trace: TypeAlias = tf.types.experimental.ConcreteFunction

# On a CPU these are up to fifteen times slower in an XLA loop than in TensorFlow's own kernels.
_SLOW_UNDER_XLA = ("Conv", "DepthwiseConv", "MaxPool", "AvgPool", "Resize", "ImageProjective")
# XLA drops the first three, and where the others raise an error it goes on with a wrong number.
_UNSAFE_UNDER_XLA = ("Assert", "CheckNumerics", "Print", "ResourceGather", "Where", "Unique")
_INDEXING = ("Gather", "Scatter", "Segment")
# Stateful operations that keep nothing from one call to the next, or only pass on to a function.
_KEEP_NOTHING = ("Assert", "PrintV2", "CheckNumerics", "If", "While", "StatefulPartitionedCall")
# Attributes that hold a name: of the node to run beside, or of a gradient that is already traced.
_LABELS = ("_class", "_gradient_op_type", "forward_function_name", "backward_function_name")
# Past this many numbers in a step, arithmetic dwarfs overhead and oneDNN does it as fast.
_LARGEST_XLA_STEP = 60_000_000
# Steps after which each loop has earned back the time to compile it, for a small model.
_STEPS_TO_REPAY_GRAPH = 150
_STEPS_TO_REPAY_XLA = 3000
# XLA saves about as much on this many numbers, by fusing, as on the overhead of one operation.
_NUMBERS_PER_OPERATION = 5000
# Its operations are compiled once and run at every time step, so compiling repays sooner.
_GAIN_FROM_A_RECURRENT_LAYER = 8


class Loop(Enum):
    """What repeats the step."""

    PYTHON = "one call a step"
    GRAPH = "a loop in a graph"
    XLA = "a loop compiled by XLA"


def trace_function(function: Callable[[Any], Any], spec: Any, *, xla: bool = False) -> Trace:
    """Trace a function of one batch. As in Keras, AutoGraph leaves it alone."""
    traced = tf.function(lambda batch: function(batch), autograph=False, jit_compile=xla or None)
    return traced.get_concrete_function(spec)


def fingerprint(trace: Trace) -> bytes:
    """Return a digest of all that a trace computes. Only its names are left out."""
    library = {body.signature.name: body for body in trace.graph.as_graph_def().library.function}
    variables = {id(variable.handle): variable.shape for variable in trace.variables}
    shapes = [tensor.shape for tensor in trace.inputs]
    shapes += [variables.get(id(tensor)) for tensor in trace.captured_inputs]
    return _digest(trace.function_def, library) + hashlib.sha256(repr(shapes).encode()).digest()


def has_custom_gradient(trace: Trace) -> bool:
    return b"_gradient_op_type" in trace.graph.as_graph_def().SerializeToString()


def _digest(original: FunctionDef, library: dict[str, FunctionDef]) -> bytes:
    """Hash a function, with positions for names and digests for the functions it calls."""
    function = FunctionDef()
    function.CopyFrom(original)
    signature = function.signature
    named = [*signature.input_arg, *function.node_def]
    positions = {part.name: str(position) for position, part in enumerate(named)}

    def numbered(edge: str) -> str:
        control = "^" if edge.startswith("^") else ""
        name, colon, output = edge.removeprefix(control).partition(":")
        return control + positions[name] + colon + output

    results = [numbered(function.ret[result.name]) for result in signature.output_arg]
    results += sorted(map(numbered, function.control_ret.values()))
    for node in function.node_def:
        edges = list(map(numbered, node.input))
        data_edges = [edge for edge in edges if not edge.startswith("^")]
        control_edges = [edge for edge in edges if edge.startswith("^")]
        node.input[:] = data_edges + sorted(control_edges)
        node.ClearField("experimental_debug_info")
        for name in _LABELS:
            node.attr.pop(name, None)
        for value in node.attr.values() if library else ():
            callees = [value.func] if value.HasField("func") else value.list.func
            for called in callees:
                called.name = _digest(library[called.name], library).hex()
    for part in (signature, *signature.output_arg, *named):
        part.name = ""
    for field in ("ret", "control_ret", "arg_attr"):
        function.ClearField(field)
    signature.ClearField("control_output")
    content = function.SerializeToString(deterministic=True) + repr(results).encode()
    return hashlib.sha256(content).digest()


class Profile:
    """What a traced step is made of."""

    def __init__(self, trace: Trace) -> None:
        graph = trace.graph.as_graph_def()
        bodies = [graph.node, *(body.node_def for body in graph.library.function)]
        nodes = [node for body in bodies for node in body]
        self._operations = [node.op for node in nodes]
        makers = {node.name: node.op for node in nodes}
        # Picking from a shape, or at fixed places, is arithmetic that cannot go out of range.
        self._indexes_by_data = any(
            any(word in node.op for word in _INDEXING)
            and makers.get(node.input[0].partition(":")[0]) != "Shape"
            and makers.get(node.input[1].partition(":")[0]) != "Const"
            for node in nodes
        )
        #: Whether no output's length can depend on the values in a batch.
        self.keeps_rows = not any(name.startswith(("Where", "Unique")) for name in self._operations)
        #: Whether the step looks for NaN itself, and so may be given one.
        self.tests_for_nan = any(
            node.op in ("IsNan", "IsFinite")
            or (node.op in ("Equal", "NotEqual") and node.input[0] == node.input[1])
            for node in nodes
        )
        #: Whether it calls Python, or has state outside any variable, as ``tf.random`` has.
        self.has_hidden_state = any(
            _has_hidden_state(trace.graph, op) for op in set(self._operations)
        )
        tensors = [tensor for step in trace.graph.get_operations() for tensor in step.outputs]
        self._shapes = [tensor.shape.as_list() for tensor in tensors if tensor.shape.rank]

    def is_safe_under_xla(self, *, n_checked_heads: int, same_draws_as_keras: bool) -> bool:
        """Tell whether XLA would give this step's results and raise its errors."""
        unsafe: tuple[str, ...] = _UNSAFE_UNDER_XLA
        if same_draws_as_keras:
            unsafe += ("StatelessRandom", "StatelessTruncated")  # XLA has its own generator
        return (
            not any(name.startswith(unsafe) for name in self._operations)
            and not self._indexes_by_data
            and self._operations.count("SparseSoftmaxCrossEntropyWithLogits") <= n_checked_heads
        )

    def fastest_loop(self, steps: int, batch_size: int, *, xla_allowed: bool) -> Loop:
        """Return the loop that should finish this many steps first, compiling included."""
        numbers = sum(
            math.prod([shape[0] or batch_size, *filter(None, shape[1:])]) for shape in self._shapes
        )
        gain = 1 + numbers / _NUMBERS_PER_OPERATION / len(self._operations)
        if any(name.endswith("While") for name in self._operations):
            gain *= _GAIN_FROM_A_RECURRENT_LAYER
        has_slow_operation = any(name.startswith(_SLOW_UNDER_XLA) for name in self._operations)
        suits_xla = not has_slow_operation and numbers <= _LARGEST_XLA_STEP
        if xla_allowed and suits_xla and steps * gain >= _STEPS_TO_REPAY_XLA:
            return Loop.XLA
        return Loop.GRAPH if steps >= _STEPS_TO_REPAY_GRAPH else Loop.PYTHON


def _has_hidden_state(graph: tf.Graph, operation: str) -> bool:
    definition = graph.op_def_for_type(operation)
    on_a_resource = any(part.type == tf.resource.as_datatype_enum for part in definition.input_arg)
    stateful = definition.is_stateful and not on_a_resource and operation not in _KEEP_NOTHING
    return stateful or "PyFunc" in operation
