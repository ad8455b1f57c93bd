"""Copying and pickling users' callbacks, metrics, optimizers and losses by their attributes.

Keras does both through ``get_config``, which drops any argument that is not listed there.
"""

import copy
import re
from collections import deque
from dataclasses import dataclass, field
from types import MethodType
from typing import Any

import keras
import numpy as np

KERAS_OBJECTS = (keras.Loss, keras.Metric, keras.Optimizer)

# What the constructors of Keras's base classes make for each object, and a copy must not share.
_BOOKKEEPING = (
    "_distribution_strategy",
    "_iterations",
    "_learning_rate",
    "_lock",
    "_metrics",
    "_tracker",
    "_trainable_variables",
    "_trainable_variables_indices",
    "_variables",
)


def copy_settings(value: Any) -> Any:
    """Copy containers, arrays, callbacks, metrics and unused optimizers, at any depth.

    Any other object, such as a trial, a file, a variable or a loss, is shared with the copy.
    """
    return _Copier().copy(value)


def picklable_settings(value: Any, *, without: object = None) -> Any:
    """Return a copy for a pickler, whose Keras objects need no config. ``without`` becomes None."""
    copier = _CopierForPickling()
    copier.remember(without, None)
    return copier.copy(value)


def has_complete_config(value: Any) -> bool:
    """Tell whether an object is Keras's own throughout, and has had nothing set on it since."""
    try:
        config = keras.saving.serialize_keras_object(value)
        twin = keras.saving.deserialize_keras_object(config)
    except Exception:  # it holds a function, or an object with no config
        return False
    return _names_only_keras(config) and _simple_attributes(value) == _simple_attributes(twin)


def new_keras_object(cls: Any, name: str, learning_rate: Any = None) -> Any:
    """Return an object with only what its Keras base class gives it. Pickles name this function."""
    blank = object.__new__(cls)
    if isinstance(blank, keras.Metric):
        keras.Metric.__init__(blank, name=name)
    elif isinstance(blank, keras.Optimizer):
        keras.Optimizer.__init__(blank, learning_rate, name=name)
    return blank


class _Copier:
    """One copy, in which whatever was one object is still one."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[Any, Any]] = {}

    def remember(self, original: Any, twin: Any) -> Any:
        self._copies[id(original)] = original, twin  # kept, so that no other object gets its id
        return twin

    def copy(self, value: Any) -> Any:
        if id(value) in self._copies:
            return self._copies[id(value)][1]
        if isinstance(value, np.ndarray):
            return self.remember(value, value.copy())
        if isinstance(value, MethodType):
            return MethodType(value.__func__, self.copy(value.__self__))
        if isinstance(value, tuple):
            items = [self.copy(item) for item in value]
            return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
        if isinstance(value, dict | list | set | deque):
            return self._copy_container(value)
        if isinstance(value, keras.callbacks.Callback):
            twin = self.remember(value, copy.copy(value))
            vars(twin).update({name: self.copy(inner) for name, inner in vars(twin).items()})
            return twin
        is_used_optimizer = isinstance(value, keras.Optimizer) and value.built
        if isinstance(value, KERAS_OBJECTS) and not is_used_optimizer:
            return self._copy_keras_object(value)
        return value

    def _copy_container(self, value: Any) -> Any:
        if type(value).__module__.startswith(("keras.", "tensorflow.")):  # it reports to its owner
            twin: Any = next(kind() for kind in (dict, list, set) if isinstance(value, kind))
        else:
            twin = copy.copy(value)
            twin.clear()
        self.remember(value, twin)
        if isinstance(value, dict):
            for key, item in value.items():
                twin[key] = self.copy(item)
        elif isinstance(value, set):
            twin.update(value)
        else:
            twin.extend(self.copy(item) for item in value)
        return twin

    def _copy_keras_object(self, value: Any) -> Any:
        if isinstance(value, keras.Loss):
            return value
        twin = self.remember(value, new_keras_object(*_base_arguments(value)))
        for variable in value.variables:
            self.remember(variable, copy.deepcopy(variable))
        for name, inner in _own_attributes(value).items():
            setattr(twin, name, self.copy(inner))
        return twin


class _CopierForPickling(_Copier):
    def _copy_keras_object(self, value: Any) -> Any:
        if has_complete_config(value):  # which, unlike its attributes, suits any release of Keras
            return self.remember(value, value)
        stand_in = self.remember(value, _PickledByAttributes(_base_arguments(value)))
        stand_in.attributes = self.copy(_own_attributes(value))
        return stand_in


@dataclass(eq=False)
class _PickledByAttributes:
    """Stands for a Keras object in a pickle, and is loaded as that object."""

    arguments: tuple
    attributes: dict[str, Any] = field(default_factory=dict)

    def __reduce__(self) -> tuple:
        # State given as slots is restored with setattr, which is how Keras finds variables.
        return new_keras_object, self.arguments, (None, self.attributes)


def _base_arguments(value: Any) -> tuple:
    if not isinstance(value, keras.Optimizer):
        return type(value), value.name
    rate = value._learning_rate  # the public property gives a schedule's value, not the schedule
    return type(value), value.name, float(rate) if isinstance(rate, keras.Variable) else rate


def _own_attributes(value: Any) -> dict[str, Any]:
    if isinstance(value, keras.Loss):
        return dict(vars(value))
    return {
        name: inner
        for name, inner in vars(value).items()
        if name not in _BOOKKEEPING and not name.startswith("_self_")
    }


def _simple_attributes(value: Any) -> dict[str, Any]:
    return {
        name: inner
        for name, inner in _own_attributes(value).items()
        if isinstance(inner, str | int | float | set | re.Pattern) and name != "built"
    }


def _names_only_keras(config: object) -> bool:
    if isinstance(config, dict):
        if "module" in config and not str(config["module"]).startswith(("keras", "builtins")):
            return False
        config = list(config.values())
    return not isinstance(config, list | tuple) or all(map(_names_only_keras, config))
