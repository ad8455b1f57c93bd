"""Describing a model so that equal descriptions mean equal graphs.

Only exact built-in classes are described, because any other may hold state that its config does
not show.
"""

import json
import re
import threading
import warnings
from typing import Any

import keras
from keras import layers

from course_utils.training.heads import Head
from course_utils.training.rows import arrays_in

_LAYERS = {
    *(layers.InputLayer, layers.Dense, layers.Embedding, layers.Flatten, layers.Reshape),
    *(layers.Activation, layers.ReLU, layers.LeakyReLU, layers.Softmax, layers.Rescaling),
    *(layers.Dropout, layers.GaussianNoise, layers.BatchNormalization, layers.LayerNormalization),
    *(layers.Add, layers.Concatenate, layers.Conv1D, layers.Conv2D),
    *(layers.MaxPooling1D, layers.MaxPooling2D, layers.AveragePooling1D, layers.AveragePooling2D),
    *(layers.GlobalAveragePooling1D, layers.GlobalAveragePooling2D),
}
_OPTIMIZERS = {
    *(keras.optimizers.SGD, keras.optimizers.RMSprop, keras.optimizers.Adagrad),
    *(keras.optimizers.Adam, keras.optimizers.AdamW, keras.optimizers.Adamax),
}
_ROW_WISE_METRICS = ("accuracy", "auc", "precision", "recall", "error", "mae", "mse")
# What these settings decide ends up in variables, which are copied.
_NOT_IN_THE_GRAPH = re.compile(r"name|seed|shared_object_id|\w*initializer")
_warnings_lock = threading.Lock()


def describe(model: keras.Model) -> str | None:
    """Return all that a model's graphs depend on, or None if that cannot be known."""
    if not _is_built_in(model):
        return None
    try:
        # Keras warns that a lambda is unsafe to load, but nothing is being saved.
        with _warnings_lock, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The object being serialized includes a `lambda`")
            config, settings = model.get_config(), model.get_compile_config()
    except Exception:  # a metric or a schedule of the user's own, with no working config
        return None
    if not _is_all_keras([config, settings]):
        return None
    # A functional model's config also lists bare operations, which model.layers leaves out.
    if any(getattr(layers, entry["class_name"], None) not in _LAYERS for entry in config["layers"]):
        return None
    optimizer = _without_incidentals(settings.pop("optimizer")["config"])
    if isinstance(optimizer["learning_rate"], float):
        optimizer["learning_rate"] = "a variable"
    if not model.optimizer.built:
        model.optimizer.build(model.trainable_variables)
    return json.dumps(
        [
            type(model).__name__,
            _structure(model, config),
            [_variable(variable) for variable in model.variables],
            [(v.shape, v.dtype) for v in model.optimizer.variables],
            [type(model.optimizer).__name__, optimizer, settings, model.jit_compile],
            [getattr(loss, "dtype", None) for loss in arrays_in(model.loss)],
            keras.config.floatx(),
        ],
        sort_keys=True,
        default=repr,
    )


def scores_rows_independently(model: keras.Model) -> bool:
    """Tell whether the validation scores are sure to be the same at any batch size."""
    return (
        describe(model) is not None
        and len(model.outputs) == 1
        and all(
            getattr(loss, "reduction", "sum_over_batch_size") == "sum_over_batch_size"
            and Head("", (), loss).loss_name.endswith(("crossentropy", "error", "huber"))
            for loss in arrays_in(model.loss)
        )
        and not any(
            layer.activity_regularizer or getattr(layer, "mask_zero", False)
            for layer in model.layers
        )
        # Some metrics, such as correlations, are means of a figure for each batch.
        and all(
            str(metric.get("class_name") if isinstance(metric, dict) else metric)
            .lower()
            .endswith(_ROW_WISE_METRICS)
            for kind in ("metrics", "weighted_metrics")
            for metric in _listed(model.get_compile_config()[kind])
        )
    )


def _listed(metrics: Any) -> list[Any]:
    return list(metrics) if isinstance(metrics, list | tuple) else [metrics] if metrics else []


def _is_built_in(model: keras.Model) -> bool:
    stock = isinstance(model, keras.Sequential | keras.Function) and _comes_from_keras(type(model))
    if not (stock and model.built and model.compiled and model.layers):
        return False
    parts = [model, model.optimizer, *model.layers]
    return (
        type(model.optimizer) in _OPTIMIZERS
        and all(type(layer) in _LAYERS for layer in model.layers)
        and all(_comes_from_keras(getattr(layer, "activation", None)) for layer in model.layers)
        and all(_comes_from_keras(loss) for loss in arrays_in(model.loss))
        and not any(_has_replaced_method(part) for part in parts)
        # exclude_from_weight_decay leaves no trace in the optimizer's config.
        and not any("exclude" in name for name in vars(model.optimizer))
    )


def _comes_from_keras(thing: Any) -> bool:
    return thing is None or isinstance(thing, str) or thing.__module__.startswith("keras.")


def _has_replaced_method(part: Any) -> bool:
    # Keras itself sets these on each layer, or on each compiled model.
    own = set(vars(part)) - {"build", "quantize", "loss"}
    return any(callable(getattr(type(part), name, None)) for name in own)


def _is_all_keras(config: Any) -> bool:
    if isinstance(config, dict):
        name = config.get("class_name", "__none__")
        own = name == "__lambda__" or not (
            name.startswith("__") or str(config.get("module")).startswith("keras")
        )
        return not own and _is_all_keras(list(config.values()))
    return not isinstance(config, list | tuple) or all(map(_is_all_keras, config))


def _structure(model: keras.Model, config: dict[str, Any]) -> Any:
    """Return the layers and their wiring, with positions in place of generated names."""
    positions = {entry["config"]["name"]: i for i, entry in enumerate(config["layers"])}

    def numbered(wiring: Any) -> Any:
        if isinstance(wiring, dict):
            return {key: numbered(value) for key, value in wiring.items()}
        if isinstance(wiring, list | tuple):
            return [numbered(value) for value in wiring]
        return positions.get(wiring, wiring) if isinstance(wiring, str) else wiring

    # Several inputs are fed by name, and several outputs are logged by name.
    inputs, outputs = [tensor.name for tensor in model.inputs], getattr(model, "output_names", [])
    return [
        [
            (entry["class_name"], _without_incidentals(entry["config"]))
            for entry in config["layers"]
        ],
        numbered([entry.get("inbound_nodes") for entry in config["layers"]]),
        numbered([config.get("input_layers"), config.get("output_layers")]),
        [names for names in (inputs, outputs) if len(names) > 1],
    ]


def _without_incidentals(config: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in config.items() if not _NOT_IN_THE_GRAPH.fullmatch(key)}
    if isinstance(kept.get("dtype"), dict):
        kept["dtype"] = kept["dtype"]["config"]
    return kept


def _variable(variable: keras.Variable) -> list[Any]:
    rules = [variable.regularizer, variable.constraint]
    described = [(type(r), r.get_config()) if r and _comes_from_keras(r) else r for r in rules]
    return [variable.shape, variable.dtype, variable.trainable, described]
