"""A fitted model as plain data, and the same model made again from that by its builder.

Unlike a ``.keras`` file, this works for every model that a builder can make: Lambda layers,
unregistered classes, closures.
"""

import copy
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from course_utils.estimators import old_formats
from course_utils.estimators.building import BuildConfig, fixed_batch_size
from course_utils.estimators.cloning import copy_settings
from course_utils.estimators.compiling import CompileConfig
from course_utils.estimators.fingerprint import (
    fingerprints_match,
    layers_digest,
    optimizer_digest,
    take_fingerprint,
)
from course_utils.estimators.inputs import dummy_batch

#: Values by name, of whatever types.
State = dict[str, Any]

_BUILDER_CHANGED = (
    "The builder no longer makes the model that this estimator holds. Restore the builder, and the "
    "globals that it reads, to what they were. A `model_` that you have altered in more than its "
    "weights can be saved with model_.save(...)."
)


def get_state(model: keras.Model, *, is_compiled_by_hand: bool) -> State:
    """Return all that training, or the user, may have changed since the builder made the model."""
    state = _layers_state(model)
    state["states"] = [variable.numpy() for variable in _recurrent_states(model)]
    state["other_variables"] = [variable.numpy() for variable in _other_variables(model)]
    state["optimizers"] = [_optimizer_state(model, each) for each in _optimizers(model)]
    if is_compiled_by_hand:
        state["compile"] = _compile_arguments(model)
    return state


def rebuild(state: State, build_config: BuildConfig, compile_config: CompileConfig) -> keras.Model:
    """Return a new model with this state. It shares no layer that it had to change."""
    model = _build_unshared(build_config, state)
    _restore_layers(model, state)
    _assign(_recurrent_states(model), state["states"])
    _restore_other_variables(model, state, build_config)
    # Before the layers get their settings, which would hide a change to the builder.
    stored = state.get("fingerprint")
    if stored and not fingerprints_match(take_fingerprint(model, build_config), stored):
        raise ValueError(_BUILDER_CHANGED)
    for key, layer in _layers(model).items():
        vars(layer).update(_changed_settings(layer, state["layers"].get(key, {})))
    if "compile" in state:
        model.compile(**copy_settings(state["compile"]))
    else:
        batch_size = fixed_batch_size(model) or build_config.batch_size
        compile_config.apply(model, dummy_batch(build_config.inputs, batch_size))
    for optimizer, optimizer_state in zip(_optimizers(model), state["optimizers"], strict=False):
        _restore_optimizer(model, optimizer, optimizer_state)
    return model


@contextmanager
def kept_unchanged(model: keras.Model) -> Iterator[None]:
    """Undo what the builder does, in a block, to layers from outside it that ``model`` holds."""
    before = _layers_state(model)
    try:
        yield
    finally:
        _restore_layers(model, before)


def check_trains_alike(model: keras.Model, rebuilt: keras.Model, config: BuildConfig) -> None:
    """Refuse to save what would resume otherwise, while the estimator still exists."""
    if layers_digest(model, config) != layers_digest(rebuilt, config):
        raise _cannot_keep("a change to how the layers train, such as a new regularizer")
    if optimizer_digest(model) != optimizer_digest(rebuilt):
        raise _cannot_keep("a change to the update, such as a new schedule or constraint")
    if list(map(_settings, _losses(model))) != list(map(_settings, _losses(rebuilt))):
        raise _cannot_keep("a change to the loss")


def _layers_state(model: keras.Model) -> State:
    return {
        "variables": [variable.numpy() for variable in model.variables],
        "trainable": [variable.trainable for variable in model.variables],
        "layers": {key: _layer_settings(layer) for key, layer in _layers(model).items()},
    }


def _optimizer_state(model: keras.Model, optimizer: keras.Optimizer) -> State:
    positions = {id(variable): position for position, variable in enumerate(model.variables)}
    optimized = optimizer._trainable_variables  # which may include layers that are now frozen
    if any(id(variable) not in positions for variable in optimized):
        raise _cannot_keep("the optimizer's state for a variable that is not the model's")
    return {
        "settings": [_settings(each) for each in _with_inner(optimizer)],
        "optimized": [positions[id(variable)] for variable in optimized],
        "variables": [variable.numpy() for variable in optimizer.variables],
    }


def _compile_arguments(model: keras.Model) -> State:
    """Return the arguments of the user's own call of ``model_.compile``, with a new optimizer."""
    parts = [part for each in _with_inner(model.optimizer) for part in (each, each._learning_rate)]
    classes = {type(part).__name__: type(part) for part in parts}
    try:
        config = keras.saving.serialize_keras_object(model.optimizer)
        optimizer = keras.saving.deserialize_keras_object(config, classes)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise _cannot_keep("an optimizer or a schedule that its config does not make") from error
    return model._compile_config.config | {"optimizer": optimizer}


def _build_unshared(config: BuildConfig, state: State) -> keras.Model:
    """Return the builder's model, or a copy if restoring it would change a layer from outside."""
    model = config.build()
    if _shapes(model.variables) != _shapes(state["variables"]):
        raise ValueError(_BUILDER_CHANGED)
    to_change = [
        variable
        for variable, value in zip(model.variables, state["variables"], strict=True)
        if not variable.trainable and not np.array_equal(variable.numpy(), value)
    ]
    for key, layer in _layers(model).items():
        if _changed_settings(layer, state["layers"].get(key, {})):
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


def _restore_layers(model: keras.Model, state: State) -> None:
    """Give the layers their weights, and freeze those that were frozen."""
    _assign(model.variables, state["variables"])
    layers = _layers(model)
    for layer in layers.values():
        if layer.weights and hasattr(layer, "finalize_state"):
            layer.finalize_state()  # Normalization computes with copies of its weights
    if "old_trainable" in state:
        parts, flags = old_formats.trainable_parts(model), state["old_trainable"]
    else:  # outer layers first, because each sets the flags of all that it holds
        keys = [key for key in layers if key in state["layers"]]
        parts = [layers[key] for key in keys] + model.variables
        flags = [state["layers"][key]["trainable"] for key in keys] + state["trainable"]
    for part, flag in zip(parts, flags, strict=False):
        if part.trainable != flag:
            part.trainable = flag


def _restore_other_variables(model: keras.Model, state: State, config: BuildConfig) -> None:
    pairs = zip(_other_variables(model), state["other_variables"], strict=False)
    changed = [(variable, value) for variable, value in pairs if np.any(variable.numpy() != value)]
    if not changed:
        return
    from_outside = _other_variables(config.build())  # these are the user's to set
    for variable, value in changed:
        if not any(variable is other for other in from_outside):
            variable.assign(value)


def _restore_optimizer(model: keras.Model, optimizer: keras.Optimizer, state: State) -> None:
    for each, settings in zip(_with_inner(optimizer), state["settings"], strict=False):
        vars(each).update(settings)
    if state["optimized"] is None:  # older formats do not say, so their state may not fit
        if len(state["variables"]) > len(optimizer.variables):
            optimizer.build(model.trainable_variables)
        if _shapes(optimizer.variables) != _shapes(state["variables"]):
            return
    elif state["optimized"] and not optimizer.built:
        variables = model.variables
        optimizer.build([variables[position] for position in state["optimized"]])
    if _shapes(optimizer.variables) != _shapes(state["variables"]):
        raise _cannot_keep("the state of an optimizer that the builder and settings do not make")
    _assign(optimizer.variables, state["variables"])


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


def _losses(model: keras.Model) -> list[keras.Loss]:
    losses = tf.nest.flatten(getattr(model, "loss", None))
    return [loss for loss in losses if isinstance(loss, keras.Loss)]


def _optimizers(model: keras.Model) -> list[keras.Optimizer]:
    """Return the model's optimizer, and then any others that it holds for its own step."""
    held = [value for value in vars(model).values() if isinstance(value, keras.Optimizer)]
    return [model.optimizer, *(other for other in held if other is not model.optimizer)]


def _with_inner(optimizer: keras.Optimizer) -> list[keras.Optimizer]:
    inner = getattr(optimizer, "inner_optimizer", None)
    return [optimizer] if inner is None else [optimizer, inner]


def _other_variables(model: keras.Model) -> list[Any]:
    """Return the variables of layers and losses that ``model.variables`` leaves out."""
    known = {id(variable) for variable in model.variables}
    return [
        value
        for part in (*_layers(model).values(), *_losses(model))
        for value in vars(part).values()
        if isinstance(value, keras.Variable | tf.Variable) and id(value) not in known
    ]


def _settings(part: object) -> State:
    """Return the simple attributes that a user can set, such as ``rate`` or ``beta_1``."""
    return {
        name: value
        for name, value in vars(part).items()
        if isinstance(value, str | int | float | np.number | re.Pattern | None)
        and name not in ("name", "built", "compiled", "stop_training")
        and (not name.startswith("_") or name == "_exclude_from_weight_decay_pattern")
    }


def _layer_settings(layer: keras.Layer) -> State:
    return _settings(layer) | {"trainable": layer.trainable}


def _changed_settings(layer: keras.Layer, stored: State) -> State:
    current = _layer_settings(layer)
    return {name: value for name, value in stored.items() if (name, value) not in current.items()}


def _recurrent_states(model: keras.Model) -> list[keras.Variable]:
    """Return what stateful layers carry from batch to batch, which ``variables`` leaves out."""
    stateful = [layer for layer in _layers(model).values() if getattr(layer, "stateful", False)]
    return keras.tree.flatten([list(getattr(layer, "states", None) or ()) for layer in stateful])


def _assign(variables: list[keras.Variable], values: list[np.ndarray]) -> None:
    """Format 1 has no values for recurrent states."""
    for variable, value in zip(variables, values, strict=False):
        variable.assign(value)


def _shapes(arrays: list[keras.Variable | np.ndarray]) -> list[tuple[int, ...]]:
    return [tuple(array.shape) for array in arrays]
