"""Turning the state of an estimator pickled in format 1 or 2 into today's."""

import pickle
import pkgutil
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import keras

from course_utils.estimators.targets import ClassTargets, ValueTargets
from course_utils.training.arrays import flatten

_CODE_KEY = "pickled with its code"
_PYTHON = "{}.{}".format(*sys.version_info)
# Format 1 names classes of modules that are gone. Those that only held values load as namespaces.
_OLD_MODULES: dict[str, dict[str, type]] = {
    "class_targets": {"ClassTargets": ClassTargets},
    "value_targets": {"ValueTargets": ValueTargets},
    "probe": {"Probe": SimpleNamespace, "_Input": SimpleNamespace},
    "recipe": {"Recipe": SimpleNamespace},
}

for _name, _classes in _OLD_MODULES.items():
    _module = sys.modules[f"{__package__}.{_name}"] = ModuleType(_name)
    vars(_module).update(_classes)


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    return _from_format_2(state if "format" in state else _from_format_1(state))


def trainable_parts(model: keras.Model) -> list[Any]:
    """Return the layers and variables whose ``trainable`` format 2 stored, in its order."""
    return [*_listed_layers(model), *model.variables]


def _listed_layers(layer: keras.Layer) -> list[keras.Layer]:
    inner = layer.layers if isinstance(layer, keras.Model) else []
    return [layer, *(found for each in inner for found in _listed_layers(each))]


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """There, "adam" stood for no choice, and the recipe held the loss that had been chosen."""
    state = state | {"format": 2, "optimizer": _unless_adam(state["optimizer"])}
    if "model_" not in state:
        return state
    recipe, model, encoder = state["_recipe"], state["model_"], state["_labels"]
    for one in flatten(recipe.probe.inputs):
        one.scale = int(one.dtype == "float32")
    loss_was_chosen = state["loss"] is None
    compilation = {
        "optimizer": _unless_adam(recipe.optimizer),
        "optimizer_arguments": recipe.optimizer_arguments,
        "loss": None if loss_was_chosen else recipe.loss,
        "loss_arguments": recipe.loss_arguments,
        "metrics": recipe.metrics,
        "classifies": "classes_" in state,
        "default_loss": recipe.loss if loss_was_chosen else None,
    }
    state["_recipe"] = {
        **{name: getattr(recipe, name) for name in ("builder", "arguments", "meta", "seed")},
        "inputs": recipe.probe.inputs,
        "rows": None,
        "compilation": compilation,
        "builder_compiles": recipe.loss is None,
    }
    if state["target_encoder_"] is encoder:
        state["target_encoder_"] = None
    if encoder is not None:
        kind = "classes" if isinstance(encoder, ClassTargets) else "values"
        state["_labels"] = vars(encoder) | {"kind": kind}
    state["model_"] = model | {"behaviour": {"outputs": model["probe_outputs"]}, "states": []}
    state["_epochs_done"] = max(map(len, state["history_"].values()), default=0)
    state["keras_callbacks_"] = []
    return state


def _unless_adam(optimizer: object) -> object:
    return None if optimizer == "adam" else optimizer


def _from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """There, code from a notebook was a pickle of its own, inside a dict."""
    state = _load_code(stored, {})
    if "model_" not in state:
        return state
    # A hook's function was stored apart from the hook, so the two would now seem to differ.
    packed = [name for name, value in stored.get("_fitted_with", {}).items() if _is_code(value)]
    fitted_with = state.pop("_fitted_with", None) or {}
    state["_fixed_params"] = {k: v for k, v in fitted_with.items() if k not in packed}
    state["_default_encoder"] = state.pop("_labels")

    recipe = state.pop("_recipe")
    compilation = recipe.pop("compilation")
    compilation["is_classifier"] = compilation.pop("classifies")
    compilation["builder_compiles"] = recipe.pop("builder_compiles")
    recipe["batch_size"] = recipe.pop("rows")
    state["_compile_config"] = compilation
    state["_build_config"] = recipe | {"dtype_policy": None}

    model = state["model_"]
    model["fingerprint"] = model.pop("behaviour")
    model["old_trainable"] = model.pop("trainable", [])
    model["optimizers"] = [{"variables": model.pop("optimizer"), "settings": [], "optimized": None}]
    model |= {"layers": {}, "other_variables": []}
    return state


def _is_code(value: object) -> bool:
    return isinstance(value, dict) and _CODE_KEY in value


def _load_code(value: Any, loaded: dict[int, object]) -> Any:
    """Return a copy of nested dicts with their code loaded, once for each object."""
    if type(value) is not dict:
        return value
    if id(value) not in loaded and _is_code(value):
        loaded[id(value)] = _unpickle(value)
    elif id(value) not in loaded:
        loaded[id(value)] = {name: _load_code(item, loaded) for name, item in value.items()}
    return loaded[id(value)]


def _unpickle(code: dict[str, Any]) -> object:
    if code["python"] == _PYTHON:
        return pickle.loads(code[_CODE_KEY])
    try:  # bytecode from another Python could crash this one
        return pkgutil.resolve_name(code["name"] or "")
    except (ImportError, AttributeError, ValueError):
        otherwise = f", or define {code['name']} first" if code["name"] else ""
        raise ValueError(
            f"This estimator holds code that runs only on Python {code['python']}. Load it "
            f"there{otherwise}."
        ) from None
