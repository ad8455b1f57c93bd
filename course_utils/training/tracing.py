"""Tracing a model's steps for one call of ``fit``, and finding ``train_step`` in the cache.

The forward pass, with its loss and metrics, is traced for every model, at a third of the cost of
the whole step. The gradients follow from it, and what Keras's own optimizers do follows from their
attributes. Those two make the cache key. Where other code has a part, the whole step is traced.
"""

import functools
import inspect
import re
from collections.abc import Hashable
from typing import Any

import keras
import tensorflow as tf

from course_utils.training.graphs import Trace, fingerprint, has_custom_gradient, trace_function
from course_utils.training.programs import cached
from course_utils.training.steps import Step
from course_utils.training.validation import has_default_step

# Attributes that serve saving, and that no step reads.
_FOR_SAVING = ("_tracker", "_self_", "_tracked")


class _NoCacheKey(Exception):
    """The optimizer can reach code that is not Keras's, or a variable that is not its model's."""


class Tracer:
    """Traces a model as it is now, once for each form of batch."""

    def __init__(self, model: keras.Model) -> None:
        self._model = model
        self._forward_passes: dict[str, Trace | None] = {}
        self._steps: dict[tuple[str, str], Step] = {}

    def forward_pass(self, spec: Any) -> Trace | None:
        """Return a trace of the outputs, the loss and the logs, and build what they need."""
        if repr(spec) not in self._forward_passes:
            self._forward_passes[repr(spec)] = _trace_forward_pass(self._model, spec)
        return self._forward_passes[repr(spec)]

    def step(self, name: str, spec: Any) -> Step:
        """Return the model's "train_step" or "test_step"."""
        key = name, repr(spec)
        if key not in self._steps and name == "train_step":
            self._steps[key] = _train_step(self._model, spec, self.forward_pass(spec))
        elif key not in self._steps:
            self._steps[key] = Step(self._model.test_step, spec, xla=self._model.jit_compile)
        return self._steps[key]


def build_optimizer(model: keras.Model) -> None:
    """Make the optimizer's variables. A step that made them would be traced twice."""
    if model.optimizer and not model.optimizer.built and model.trainable_weights:
        model.optimizer.build(model.trainable_weights)


def _trace_forward_pass(model: keras.Model, spec: Any) -> Trace | None:
    if not has_default_step(model):
        return None
    options = {"training": True} if "training" in inspect.signature(model.call).parameters else {}

    def forward_pass(batch: Any) -> Any:
        x, y, weights = keras.utils.unpack_x_y_sample_weight(batch)
        outputs = model(x, **options)
        loss = model.compute_loss(x, y, outputs, weights, training=True)
        return outputs, loss, model.compute_metrics(x, y, outputs, weights)

    try:
        trace = trace_function(forward_pass, spec)
    except Exception:  # if the model or the data is at fault, Keras will say how
        return None
    build_optimizer(model)
    return trace


def _train_step(model: keras.Model, spec: Any, forward_pass: Trace | None) -> Step:
    """Return the model's step, which is traced unless an equal model's has been."""

    @functools.cache
    def trace_whole_step() -> Step:
        return Step(model.train_step, spec, xla=model.jit_compile)

    if forward_pass is None or has_custom_gradient(forward_pass) or not model.trainable_weights:
        return trace_whole_step()
    variables = [v.value for v in (*model.trainable_weights, *model.optimizer.variables)]
    tensors = [*forward_pass.captured_inputs, *(variable.handle for variable in variables)]
    positions: dict[Hashable, int] = {id(tensor): i for i, tensor in enumerate(tensors)}
    # An optimizer files its state under these names, which no two models share.
    positions |= {getattr(v, "_unique_id", None): positions[id(v.handle)] for v in variables}
    try:
        key = _cache_key(model, forward_pass, positions)
    except (_NoCacheKey, RecursionError):
        return trace_whole_step()

    def without_variables() -> tuple[tuple[Step, list[int]] | None, int]:
        step = trace_whole_step()
        if step.profile.has_hidden_state or any(id(t) not in positions for t in step.captures):
            return None, 0
        captured = [positions[id(tensor)] for tensor in step.captures]
        return (step.with_captures([]), captured), step.program.n_bytes

    entry = cached(key, without_variables)
    if entry is None:
        return trace_whole_step()
    step, captured = entry
    return step.with_captures([tensors[position] for position in captured])


def _cache_key(model: keras.Model, forward_pass: Trace, positions: dict[Hashable, int]) -> Hashable:
    _, _, logs = forward_pass.structured_outputs
    log_names = repr(tf.nest.map_structure(lambda _: None, logs))
    update = _describe([model.optimizer, model.trainable_weights], positions)
    settings = model.jit_compile, keras.config.epsilon(), keras.config.floatx()
    return fingerprint(forward_pass), log_names, update, settings


def _describe(value: object, positions: dict[Hashable, int]) -> object:
    """Return all that Keras's code can read from ``value``, with a position for each variable."""
    if isinstance(value, str):
        return positions.get(value, value)
    if isinstance(value, int | float | None | re.Pattern):
        return type(value), value
    if isinstance(value, tf.Variable) and id(value.handle) in positions:
        return positions[id(value.handle)], tuple(value.shape), value.dtype, value.trainable
    if isinstance(value, dict):
        return _describe(list(value.items()), positions)
    if isinstance(value, list | tuple):
        return tuple(_describe(item, positions) for item in value)
    if isinstance(value, set):
        return frozenset(_describe(item, positions) for item in value)
    if value is tf.distribute.get_strategy():
        return None
    if not type(value).__module__.startswith("keras."):
        raise _NoCacheKey
    attributes = {k: v for k, v in vars(value).items() if not k.startswith(_FOR_SAVING)}
    return type(value), *attributes, _describe(list(attributes.values()), positions)
