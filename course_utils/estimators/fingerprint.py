"""Telling whether a rebuilt model predicts, and would train, as the one that it stands for."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypedDict

import keras
import numpy as np
import tensorflow as tf

from course_utils.estimators.building import BuildConfig, fixed_batch_size
from course_utils.estimators.cloning import copy_settings
from course_utils.estimators.inputs import dummy_batch, dummy_spec
from course_utils.estimators.logits import call_without_updates
from course_utils.training import graphs
from course_utils.training.arrays import values_of


class Fingerprint(TypedDict, total=False):
    """What tells one model's predictions from another's, as plain data that a pickle keeps."""

    outputs: list[np.ndarray]
    libraries: list[str | int]
    operations: list[str]
    constants: list[np.ndarray]
    tables: list[str]


def take_fingerprint(model: keras.Model, config: BuildConfig) -> Fingerprint:
    """Observe a model on dummy rows. Its state does not change."""
    batch_size = fixed_batch_size(model) or config.batch_size
    fingerprint: Fingerprint = {}
    with suppress(Exception):  # a strict lookup may refuse dummy values
        batch = dummy_batch(config.inputs, batch_size)
        outputs = _outputs(model, batch)
        if _all_close(_outputs(model, batch), outputs, 1e-3):  # or it draws from tf.random
            fingerprint["outputs"] = outputs
    with suppress(Exception):  # it may run only eagerly
        spec = dummy_spec(config.inputs, batch_size)
        fingerprint |= _summarise(graphs.trace_function(lambda x: model(x, training=False), spec))
    return fingerprint


def fingerprints_match(found: Fingerprint, stored: Fingerprint) -> bool:
    """Compare two fingerprints, allowing for another device's rounding."""
    if "outputs" in stored and not _all_close(found.get("outputs", []), stored["outputs"], 0.01):
        return False
    if "tables" in stored and found.get("tables") != stored["tables"]:
        return False
    if "libraries" not in stored or found.get("libraries") != stored["libraries"]:
        return True  # other libraries trace other operations
    same_constants = _all_close(found["constants"], stored["constants"], 1e-4)
    return found["operations"] == stored["operations"] and same_constants


def layers_digest(model: keras.Model, config: BuildConfig) -> bytes | None:
    """Return a digest of what the layers compute in training, with their penalties."""
    spec = dummy_spec(config.inputs, fixed_batch_size(model) or config.batch_size)
    return _digest(lambda x: (model(x, training=True), model.losses), spec)


def optimizer_digest(model: keras.Model) -> bytes | None:
    """Return a digest of an update, with its clipping, decay, schedule and constraints."""
    variables = model.trainable_variables
    optimizer = copy_settings(model.optimizer)  # an unused one is copied, and so stays unbuilt
    if variables and not optimizer.built:
        optimizer.build(variables)
    spec = [tf.TensorSpec(variable.shape, variable.dtype) for variable in variables]
    return _digest(lambda gradients: optimizer.apply(gradients, variables), spec)


def _outputs(model: keras.Model, batch: Any) -> list[np.ndarray]:
    outputs = tf.nest.flatten(call_without_updates(model, batch))
    return [values_of(output).astype(float) for output in outputs]


def _digest(function: Callable[[Any], Any], spec: Any) -> bytes | None:
    try:
        trace = graphs.trace_function(function, spec)
    except Exception:  # it may run only eagerly
        return None
    # Each trace of a call into Python has a name of its own.
    return None if graphs.Profile(trace).has_hidden_state else graphs.fingerprint(trace)


def _all_close(found: list[np.ndarray], stored: list[np.ndarray], tolerance: float) -> bool:
    def close(one: np.ndarray, other: np.ndarray) -> bool:
        scale = np.abs(other[np.isfinite(other)]).max(initial=1e-3)
        same_shape = one.shape == other.shape
        return same_shape and np.allclose(one, other, 0, tolerance * scale, equal_nan=True)

    return len(found) == len(stored) and all(map(close, found, stored))


def _summarise(trace: graphs.Trace) -> Fingerprint:
    operations = trace.graph.get_operations()
    captured = {inner.op.name: outer for outer, inner in trace.graph.captures}
    constants = [tf.make_ndarray(op.get_attr("value")) for op in operations if op.type == "Const"]
    constants += [tensor.numpy() for tensor in captured.values() if tensor.dtype != tf.resource]
    numbers = [np.ravel(c).astype(float) for c in constants if np.asarray(c).dtype.kind in "biuf"]
    lookups = [op for op in operations if op.type == "LookupTableFindV2"]
    tables = {
        _table_digest(op, captured[op.inputs[0].op.name])
        for op in lookups
        if op.inputs[0].op.name in captured
    }
    n_gpus = len(tf.config.list_logical_devices("GPU"))
    return {
        "libraries": [tf.__version__, keras.__version__, n_gpus],
        "operations": sorted(op.type for op in operations),
        # Weighted by position, so that a change of order shows.
        "constants": [np.array([c @ np.linspace(1, 2, c.size), np.abs(c).sum()]) for c in numbers],
        "tables": sorted(tables),
    }


def _table_digest(lookup: tf.Operation, handle: tf.Tensor) -> str:
    keys, values = tf.raw_ops.LookupTableExportV2(
        table_handle=handle, Tkeys=lookup.inputs[1].dtype, Tvalues=lookup.outputs[0].dtype
    )
    entries = sorted(zip(keys.numpy().tolist(), values.numpy().tolist(), strict=True))
    return hashlib.sha256(repr(entries).encode()).hexdigest()
