"""How an estimator is pickled and loaded.

The model's variables and settings are stored, and the builder makes the model again. Unlike a
``.keras`` file, that works for every model a builder can make: Lambda layers, unregistered classes.
Functions and classes are left to the caller's pickler.
"""

import copy
import re
from collections import Counter
from typing import Any

import cloudpickle
import keras
import numpy as np
import tensorflow as tf

from course_utils.estimators import old_formats
from course_utils.estimators.building import BuildConfig, fixed_batch_size
from course_utils.estimators.cloning import copy_settings, picklable_settings
from course_utils.estimators.compiling import CompileConfig
from course_utils.estimators.fingerprint import (
    fingerprints_match,
    layers_digest,
    optimizer_digest,
    take_fingerprint,
)
from course_utils.estimators.inputs import dummy_batch
from course_utils.estimators.targets import ClassTargets, ValueTargets
from course_utils.estimators.warm_start import fixed_params
from course_utils.training.fast_loop import compile_token

#: Attributes by name, of whatever types.
State = dict[str, Any]

FORMAT = 3
_ENCODERS = {"classes": ClassTargets, "values": ValueTargets}
_BUILDER_CHANGED = (
    "The builder no longer makes the model that this estimator holds. Restore the builder, and the "
    "globals that it reads, to what they were. A `model_` that you have altered in more than its "
    "weights can be saved with model_.save(...)."
)


def dump_state(attributes: State) -> State:
    """Return an estimator's attributes as they are pickled, or say what a pickle cannot keep."""
    state: State = attributes | {"format": FORMAT}
    if "model_" not in state:
        return picklable_settings(state)
    model = state["model_"]
    state["model_"] = _model_state(attributes)
    state["model_"]["fingerprint"] = take_fingerprint(model, state["_build_config"])
    _check_trains_alike(model, _rebuild_model(state), state["_build_config"])

    # Plain dicts, so that a pickle does not depend on the names of our classes.
    state["_build_config"] = vars(state["_build_config"])
    state["_compile_config"] = vars(state["_compile_config"])
    encoder = state["_default_encoder"]
    if state["target_encoder_"] is encoder:
        state["target_encoder_"] = None
    if encoder is not None:
        kind = "classes" if isinstance(encoder, ClassTargets) else "values"
        state["_default_encoder"] = vars(encoder) | {"kind": kind}
    del state["_compile_token"]
    state = picklable_settings(state, without=model)
    state["keras_callbacks_"] = list(map(_none_if_unpicklable, state["keras_callbacks_"]))
    return state


def load_state(estimator: Any, stored: State) -> None:
    """Give an empty estimator the attributes that ``dump_state`` made, now or in an old format."""
    version = stored.get("format", 1)
    if version > FORMAT:
        raise ValueError("This estimator was pickled by a newer release of the course. Upgrade.")
    state = vars(estimator)
    state.update(stored if version == FORMAT else old_formats.upgrade(stored))
    del state["format"]
    if "model_" not in state:
        return
    state["_build_config"] = BuildConfig(**state["_build_config"])
    state["_compile_config"] = CompileConfig(**state["_compile_config"])
    if (fitted := state["_default_encoder"]) is not None:
        state["_default_encoder"] = _ENCODERS[fitted.pop("kind")]()
        vars(state["_default_encoder"]).update(fitted)
    if state["target_encoder_"] is None:
        state["target_encoder_"] = state["_default_encoder"]
    if version < FORMAT:
        state["_fixed_params"] = fixed_params(estimator.get_params()) | state["_fixed_params"]
    state.update(_model_attributes(state))  # last, because the builder may be a method


def copy_model(attributes: State) -> State:
    """Return fitted attributes with a copy of the model, which later training will not change."""
    return attributes | _model_attributes(attributes | {"model_": _model_state(attributes)})


def _model_attributes(state: State) -> State:
    model = _rebuild_model(state)
    is_compiled_by_hand = "compile" in state["model_"]
    return {
        "model_": model,
        "_compile_token": None if is_compiled_by_hand else compile_token(model),
    }


def _model_state(attributes: State) -> State:
    """Return all that training, or the user, may have changed since the builder made the model."""
    model = attributes["model_"]
    positions = {id(variable): position for position, variable in enumerate(model.variables)}
    optimized = getattr(model.optimizer, "_trainable_variables", [])
    if any(id(variable) not in positions for variable in optimized):
        raise _cannot_keep("the optimizer's state for a variable that is not the model's")
    state = {
        "variables": [variable.numpy() for variable in model.variables],
        "trainable": [variable.trainable for variable in model.variables],
        "states": [variable.numpy() for variable in _recurrent_states(model)],
        "layers": {key: _layer_settings(layer) for key, layer in _layers(model).items()},
        "optimizer": [variable.numpy() for variable in model.optimizer.variables],
        "optimizer_settings": [_settings(optimizer) for optimizer in _optimizers(model)],
        "optimized": [positions[id(variable)] for variable in optimized],
    }
    if compile_token(model) is not attributes["_compile_token"]:
        state["compile"] = _compile_arguments(model)
    return state


def _compile_arguments(model: keras.Model) -> State:
    """Return the arguments of the user's own call of ``model_.compile``."""
    classes = {type(optimizer).__name__: type(optimizer) for optimizer in _optimizers(model)}
    try:
        config = model.get_compile_config() | {"loss": None}
        return keras.saving.deserialize_keras_object(config, classes) | {"loss": model.loss}
    except (TypeError, ValueError, NotImplementedError) as error:
        raise _cannot_keep("an optimizer or a metric with no config in model_.compile") from error


def _rebuild_model(state: State) -> keras.Model:
    """Build a new model, and give it the stored state in ``model_``. No other model is touched."""
    stored, config = state["model_"], state["_build_config"]
    model = _build_unshared(config, stored)
    _assign(model.variables, stored["variables"])
    if "states" in stored:
        _assign(_recurrent_states(model), stored["states"])
    _restore_trainable(model, stored)
    layers = _layers(model)
    for layer in layers.values():
        if layer.weights and hasattr(layer, "finalize_state"):
            layer.finalize_state()  # Normalization computes with copies of its weights
    if "fingerprint" in stored and not fingerprints_match(
        take_fingerprint(model, config), stored["fingerprint"]
    ):
        raise ValueError(_BUILDER_CHANGED)
    for key, layer in layers.items():
        vars(layer).update(_changed_settings(layer, stored["layers"].get(key, {})))

    if "compile" in stored:
        model.compile(**copy_settings(stored["compile"]))
    else:
        sample = dummy_batch(config.inputs, fixed_batch_size(model) or config.batch_size)
        state["_compile_config"].apply(model, sample)
    _restore_optimizer(model, stored)
    return model


def _build_unshared(config: BuildConfig, stored: State) -> keras.Model:
    """Return the builder's model, or a copy if restoring it would change a layer from outside."""
    model = config.build()
    if _shapes(model.variables) != _shapes(stored["variables"]):
        raise ValueError(_BUILDER_CHANGED)
    to_change = [
        variable
        for variable, value in zip(model.variables, stored["variables"], strict=True)
        if not variable.trainable and not np.array_equal(variable.numpy(), value)
    ]
    for key, layer in _layers(model).items():
        settings = stored["layers"].get(key, {})
        if not settings.items() <= _layer_settings(layer).items():
            to_change.append(layer)
    if not to_change:
        return model
    # What a second model also gets is from outside the builder.
    second = config.build()
    in_second = {id(part) for part in (*second.variables, *_layers(second).values())}
    if not any(id(part) in in_second for part in to_change):
        return model
    try:
        return copy.deepcopy(model)
    except Exception as error:  # Keras copies by configs, which can fail in any way
        raise ValueError(
            "The builder uses a layer from outside it, which is no longer as this estimator had "
            "it, and loading would overwrite it. Make the builder create that layer, or copy it."
        ) from error


def _restore_trainable(model: keras.Model, stored: State) -> None:
    if "old_trainable" in stored:
        parts = old_formats.trainable_parts(model)
        flags = stored["old_trainable"]
    else:  # outer layers first, because each sets the flags of all that it holds
        layers = {key: layer for key, layer in _layers(model).items() if key in stored["layers"]}
        parts = [*layers.values(), *model.variables]
        flags = [stored["layers"][key]["trainable"] for key in layers] + stored["trainable"]
    for part, flag in zip(parts, flags, strict=False):
        if part.trainable != flag:
            part.trainable = flag


def _restore_optimizer(model: keras.Model, stored: State) -> None:
    optimizer = model.optimizer
    for each, settings in zip(_optimizers(model), stored["optimizer_settings"], strict=False):
        vars(each).update(settings)
    if stored["optimized"] is None:  # older formats do not say, so their state may not fit
        if len(stored["optimizer"]) > len(optimizer.variables):
            optimizer.build(model.trainable_variables)
        if _shapes(optimizer.variables) != _shapes(stored["optimizer"]):
            return
    elif stored["optimized"] and not optimizer.built:
        variables = model.variables
        optimizer.build([variables[position] for position in stored["optimized"]])
    if _shapes(optimizer.variables) != _shapes(stored["optimizer"]):
        raise _cannot_keep("the state of an optimizer that the builder and settings do not make")
    _assign(optimizer.variables, stored["optimizer"])


def _check_trains_alike(model: keras.Model, rebuilt: keras.Model, config: BuildConfig) -> None:
    """Refuse to save what would resume otherwise, while the estimator still exists."""
    if layers_digest(model, config) != layers_digest(rebuilt, config):
        raise _cannot_keep("a change to how the layers train, such as a new regularizer")
    if optimizer_digest(model) != optimizer_digest(rebuilt):
        raise _cannot_keep("a change to the update, such as a new schedule or constraint")
    if _loss_settings(model) != _loss_settings(rebuilt):
        raise _cannot_keep("a change to the loss")


def _cannot_keep(what: str) -> ValueError:
    return ValueError(
        f"A pickle of this estimator cannot keep {what}. Set it in the builder or the estimator's "
        "parameters, and not on model_, or save the network with model_.save(...)."
    )


def _layers(model: keras.Model) -> dict[str, keras.Layer]:
    """Return the layers at every depth, outer ones first, under keys such as "Dense 2"."""
    counts: Counter[str] = Counter()
    layers = {}
    for layer in model._flatten_layers():  # Keras has no public list of a block's layers
        kind = type(layer).__name__
        counts[kind] += 1
        layers[f"{kind} {counts[kind]}"] = layer
    return layers


def _optimizers(model: keras.Model) -> list[keras.Optimizer]:
    inner = getattr(model.optimizer, "inner_optimizer", None)
    return [model.optimizer] if inner is None else [model.optimizer, inner]


def _settings(part: object) -> State:
    """Return the simple attributes that a user can set, such as ``rate`` or ``beta_1``."""
    return {
        name: value
        for name, value in vars(part).items()
        if isinstance(value, str | int | float | re.Pattern | None)
        and name not in ("name", "built", "compiled", "stop_training")
        and (not name.startswith("_") or name == "_exclude_from_weight_decay_pattern")
    }


def _layer_settings(layer: keras.Layer) -> State:
    return _settings(layer) | {"trainable": layer.trainable}


def _changed_settings(layer: keras.Layer, stored: State) -> State:
    current = _layer_settings(layer)
    return {name: value for name, value in stored.items() if (name, value) not in current.items()}


def _loss_settings(model: keras.Model) -> list[State]:
    losses = tf.nest.flatten(getattr(model, "loss", None))
    return [_settings(loss) for loss in losses if isinstance(loss, keras.Loss)]


def _recurrent_states(model: keras.Model) -> list[keras.Variable]:
    """Return what stateful layers carry from batch to batch, which ``variables`` leaves out."""
    stateful = [layer for layer in _layers(model).values() if getattr(layer, "stateful", False)]
    return keras.tree.flatten([list(getattr(layer, "states", None) or ()) for layer in stateful])


def _none_if_unpicklable(callback: object) -> object:
    try:
        cloudpickle.dumps(callback)
    except Exception:  # in use, it has gained a file, a writer or a connection
        return None
    return callback


def _assign(variables: list[keras.Variable], values: list[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=False):
        variable.assign(value)


def _shapes(arrays: list[keras.Variable | np.ndarray]) -> list[tuple[int, ...]]:
    return [tuple(array.shape) for array in arrays]
