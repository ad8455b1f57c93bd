"""Reading a traced step to decide how to run it."""

import math
from enum import Enum

import tensorflow as tf

# On a CPU these are up to fifteen times slower in an XLA loop than in TensorFlow's own kernels.
_SLOW_UNDER_XLA = ("Conv", "DepthwiseConv", "MaxPool", "AvgPool", "Resize", "ImageProjective")
# XLA drops these, or cannot run them.
_LOST_UNDER_XLA = ("Assert", "CheckNumerics", "Print", "PyFunc", "EagerPyFunc")
# XLA ignores the seed of these, so a run could not be repeated.
_UNSEEDED_UNDER_XLA = ("Random", "TruncatedNormal", "Multinomial")
# Past this many numbers in a step, arithmetic dwarfs overhead and oneDNN does it as fast.
_LARGEST_XLA_STEP = 60_000_000
# Steps after which each loop has earned back the time to compile it, for a small model.
_STEPS_TO_REPAY_GRAPH, _STEPS_TO_REPAY_XLA = 500, 3000
# XLA saves about as much on this many numbers, by fusing, as on the overhead of one operation.
_NUMBERS_PER_OPERATION = 5000
# Its operations are compiled once and run at every time step, so compiling repays sooner.
_GAIN_FROM_A_RECURRENT_LAYER = 8
# Summed over every tensor in a graph: few calls, yet each one's work stays near the cache.
_NUMBERS_PER_CALL = 8_000_000
_FEWEST_ROWS_PER_CALL = 32


class Loop(Enum):
    """What repeats the step."""

    PYTHON = "python"
    GRAPH = "graph"
    XLA = "xla"


class StepProfile:
    """What a traced step is made of."""

    def __init__(self, step: tf.types.experimental.ConcreteFunction) -> None:
        graph = step.graph.as_graph_def()
        bodies = [graph.node, *(nested.node_def for nested in graph.library.function)]
        nodes = [node for body in bodies for node in body]
        self._operations = [node.op for node in nodes]
        self._looks_up_rows = any(
            node.op == "ResourceGather"
            or (node.op == "GatherV2" and tf.as_dtype(node.attr["Tparams"].type).is_floating)
            for node in nodes
        )
        self._shapes = [
            tuple(tensor.shape)
            for operation in step.graph.get_operations()
            for tensor in operation.outputs
            if tensor.shape.rank
        ]

    def numbers(self, rows: int, other_unknown: int = 1) -> int:
        """Estimate how many numbers all of the step's tensors hold for a batch of ``rows``."""
        return sum(
            math.prod(
                length if length is not None else other_unknown if axis else rows
                for axis, length in enumerate(shape)
            )
            for shape in self._shapes
        )

    def rows_per_call(self, other_unknown: int = 1) -> int:
        """Return how many rows to send through at once, where the batch size is ours to choose."""
        each = max(1, self.numbers(2, other_unknown) - self.numbers(1, other_unknown))
        return max(_FEWEST_ROWS_PER_CALL, _NUMBERS_PER_CALL // each)

    def safe_under_xla(self, *, checked_labels: int, same_draws_as_keras: bool) -> bool:
        """Tell whether XLA would give this step's results and raise its errors."""
        unsafe: tuple[str, ...] = _LOST_UNDER_XLA + _UNSEEDED_UNDER_XLA
        if same_draws_as_keras:
            unsafe += ("StatelessRandom", "StatelessTruncated")  # XLA has its own generator
        return (
            not any(name.startswith(unsafe) for name in self._operations)
            and not self._looks_up_rows  # XLA clamps a bad index into an embedding, silently
            and self._operations.count("SparseSoftmaxCrossEntropyWithLogits") <= checked_labels
        )

    def fastest_loop(self, steps: int, batch_size: int, *, xla_allowed: bool) -> Loop:
        """Choose from the job alone, never from a timing, so that one seed gives one result."""
        numbers = self.numbers(batch_size)
        gain = 1 + numbers / _NUMBERS_PER_OPERATION / len(self._operations)
        if any(name.endswith("While") for name in self._operations):
            gain *= _GAIN_FROM_A_RECURRENT_LAYER
        slow = numbers > _LARGEST_XLA_STEP or any(
            name.startswith(_SLOW_UNDER_XLA) for name in self._operations
        )
        if xla_allowed and not slow and steps * gain >= _STEPS_TO_REPAY_XLA:
            return Loop.XLA
        return Loop.GRAPH if steps >= _STEPS_TO_REPAY_GRAPH else Loop.PYTHON
