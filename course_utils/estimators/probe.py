"""Made-up batches in the form of a model's input, and what a model does with them.

Only shapes, types and a rough scale are kept, so a pickled estimator holds no training row.
"""

import hashlib
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from course_utils.training import Nest, map_arrays, trace_forward, try_out

# Pickles of format 1 name these.
Probe = _Input = SimpleNamespace


def describe_inputs(sample: Nest) -> Nest:
    """Return the shape of a row, the type and the scale of each tensor in a batch."""

    def describe(tensor: Any) -> SimpleNamespace:
        ragged = isinstance(tensor, tf.RaggedTensor)
        shape = tensor.bounding_shape().numpy() if ragged else tensor.shape
        dtype = "float32" if tensor.dtype.is_floating else tensor.dtype.name
        values = np.asarray(tensor.flat_values if ragged else getattr(tensor, "values", tensor))
        largest = 0 if dtype == "string" else float(values.max(initial=0))
        scale = 2 ** int(np.log2(largest)) if 1 <= largest < np.inf else int(dtype == "float32")
        return SimpleNamespace(
            shape=tuple(map(int, shape[1:])), dtype=dtype, ragged=ragged, scale=scale
        )

    return map_arrays(describe, sample)


def row_shapes(inputs: Nest) -> Nest:
    """Return the shape of one row of each input, as ``keras.Input`` takes it."""
    return map_arrays(lambda i: (None, *i.shape[1:]) if i.ragged else i.shape, inputs)


def batch_spec(inputs: Nest, rows: int | None) -> Nest:
    def spec(i: SimpleNamespace) -> tf.TypeSpec:
        if i.ragged:
            return tf.RaggedTensorSpec((rows, None, *i.shape[1:]), i.dtype, ragged_rank=1)
        return tf.TensorSpec((rows, *i.shape), i.dtype)

    return map_arrays(spec, inputs)


def made_up_batch(inputs: Nest, rows: int | None) -> Nest:
    def make_up(i: SimpleNamespace) -> Any:
        shape = (rows or 2, *i.shape)
        waves = np.sin(np.arange(np.prod(shape), dtype="float32")).reshape(shape) ** 2
        scale = getattr(i, "scale", int(i.dtype == "float32"))  # format 1 has none
        values = np.full(shape, "a") if i.dtype == "string" else (waves * scale).astype(i.dtype)
        return tf.RaggedTensor.from_tensor(values) if i.ragged else tf.constant(values)

    return map_arrays(make_up, inputs)


def behaviour(model: keras.Model, inputs: Nest, rows: int | None) -> dict[str, Any]:
    """Return what tells this model from any other, as plain data. Its state does not change."""
    found: dict[str, Any] = {}
    with suppress(Exception):  # a strict lookup may refuse made-up values
        outputs = tf.nest.flatten(try_out(model, made_up_batch(inputs, rows)))
        found["outputs"] = [np.asarray(getattr(o, "flat_values", o), float) for o in outputs]
    with suppress(Exception):  # it may run only eagerly
        found |= _graph_summary(trace_forward(model, batch_spec(inputs, rows), training=False))
    return found


def behaves_alike(found: dict[str, Any], stored: dict[str, Any]) -> bool:
    """Compare two results of ``behaviour``, allowing for another device's rounding."""
    if "outputs" in stored and not _close(found.get("outputs", []), stored["outputs"], 0.01):
        return False
    if "tables" in stored and found.get("tables") != stored["tables"]:
        return False
    # Other libraries trace other operations, and then only the outputs can be compared.
    return found.get("libraries", "") != stored.get("libraries") or (
        found["operations"] == stored["operations"]
        and _close(found["constants"], stored["constants"], 1e-4)
    )


def _close(found: list[np.ndarray], stored: list[np.ndarray], share: float) -> bool:
    return len(found) == len(stored) and all(
        a.shape == b.shape
        and np.allclose(
            a, b, 0, share * np.abs(b[np.isfinite(b)]).max(initial=1e-3), equal_nan=True
        )
        for a, b in zip(found, stored, strict=True)
    )


def _graph_summary(trace: Any) -> dict[str, Any]:
    operations = trace.graph.get_operations()
    captured = {inner.op.name: outer for outer, inner in trace.graph.captures}
    constants = [tf.make_ndarray(op.get_attr("value")) for op in operations if op.type == "Const"]
    constants += [tensor.numpy() for tensor in captured.values() if tensor.dtype != tf.resource]
    numbers = [np.ravel(c).astype(float) for c in constants if np.asarray(c).dtype.kind in "biuf"]
    tables = set()
    for op in operations:
        if op.type == "LookupTableFindV2" and op.inputs[0].op.name in captured:
            keys, values = tf.raw_ops.LookupTableExportV2(
                table_handle=captured[op.inputs[0].op.name],
                Tkeys=op.inputs[1].dtype,
                Tvalues=op.outputs[0].dtype,
            )
            entries = sorted(zip(keys.numpy().tolist(), values.numpy().tolist(), strict=True))
            tables.add(hashlib.sha256(repr(entries).encode()).hexdigest())
    return {
        "libraries": [
            tf.__version__,
            keras.__version__,
            len(tf.config.list_logical_devices("GPU")),
        ],
        "operations": sorted(op.type for op in operations),
        # Weighted by position, so that a change of order shows.
        "constants": [np.array([c @ np.linspace(1, 2, c.size), np.abs(c).sum()]) for c in numbers],
        "tables": sorted(tables),
    }
