"""Parameters such as ``model__units``, which scikit-learn can get, set and clone."""

import copy
import inspect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Self

import keras
from sklearn.base import BaseEstimator

from course_utils.estimators.cloning import KERAS_OBJECTS, copy_settings

_PREFIXES = ("model__", "optimizer__", "loss__")
# Keras's and SciKeras's names for what has another here.
_INSTEAD_OF = {
    "build_fn": "model=...",
    "callbacks": "keras_callbacks=[...]",
    "initial_epoch": "warm_start=True",
    "validation_data": "fit(X, y, X_val=..., y_val=...)",
}


class RoutingEstimator(BaseEstimator):
    """An estimator whose constructor keeps its extra keywords in ``_routed``.

    A subclass may take ``**kwargs`` and pass them on. What it supplies itself is then no parameter.
    """

    _routed: dict[str, object]
    #: The keywords that the caller gave the outermost constructor.
    _keywords: set[str]
    #: Our own parameters that a subclass passes on through ``**kwargs``.
    _passed_on: Sequence[str] = ()
    #: The routed parameters that a subclass sets itself.
    _supplied: frozenset[str] = frozenset()

    def __new__(cls, *args: object, **keywords: object) -> Self:
        if "build_fn" in keywords and "build_fn" not in inspect.signature(cls.__init__).parameters:
            raise TypeError(f"{cls.__name__} has no parameter 'build_fn'. Use model=...")
        estimator = super().__new__(cls)
        if keywords:
            estimator._keywords = set(keywords)
        return estimator

    def _init_routing(self, owner: type[BaseEstimator], routed: dict[str, object]) -> None:
        """End the constructor of ``owner``, the class that declares the parameters."""
        self._routed = routed
        keywords = self.__dict__.pop("_keywords", set())
        if type(self).__init__ is owner.__init__:
            return
        self._supplied = frozenset(routed) - keywords
        if takes_any_keyword(type(self).__init__):
            self._passed_on = [
                name
                for name, parameter in inspect.signature(owner.__init__).parameters.items()
                if name in vars(self)
                and (name in keywords or getattr(self, name) is parameter.default)
            ]

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Return the constructor's parameters, the routed ones included."""
        params = super().get_params(deep)
        for name in self._passed_on:
            value = params[name] = getattr(self, name)
            if deep and isinstance(value, BaseEstimator):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params | {k: v for k, v in self._routed.items() if k not in self._supplied}

    def set_params(self, **params: object) -> Self:
        """Set parameters. A routed one need not have been given to the constructor."""
        for name, value in params.items():
            if name in self._supplied:
                raise ValueError(f"The constructor of {type(self).__name__} sets {name} itself.")
            if value is not getattr(self, name, None):
                _check_configs(name, value)
        routed = {name: value for name, value in params.items() if name.startswith(_PREFIXES)}
        others = {name: value for name, value in params.items() if name not in routed}
        super().set_params(**others)
        self._routed = self._routed | routed
        if others and self._passed_on:  # its constructor may derive other settings from these
            current = self.get_params(deep=False)
            self._keywords = set(current)
            type(self).__init__(self, **current)
        return self

    def __sklearn_clone__(self) -> Self:
        """Copy Keras's objects here, because ``clone`` would copy them by their configs."""
        params = self.get_params(deep=False)
        own = {name: value for name, value in params.items() if _keras_objects_in(value)}
        template = copy.copy(self)
        template._routed = dict(self._routed)
        for name, value in copy_settings(own).items():
            attributes = template._routed if name in self._routed else template.__dict__
            attributes[name] = _Cloned(value)
        return super(RoutingEstimator, template).__sklearn_clone__()

    def __copy__(self) -> Self:
        # The default goes through __getstate__, which would build the model again.
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(vars(self))
        return duplicate

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_routed", ()):
            return self._routed[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith(_PREFIXES):
            self.set_params(**{name: value})
        else:
            super().__setattr__(name, value)

    def _routed_to(self, destination: str) -> dict[str, object]:
        prefix = f"{destination}__"
        return {k.removeprefix(prefix): v for k, v in self._routed.items() if k.startswith(prefix)}

    def _check_parameter_names(self, fit_arguments: Iterable[str]) -> None:
        """Refuse what has no destination, and say where it belongs."""
        estimator = type(self).__name__
        known = [name for name in self.get_params(deep=False) if name not in self._routed]
        for name in fit_arguments:
            if name in known:
                hint = f" Give it to the constructor: {estimator}(model, {name}=...)."
            else:
                hint = _hint(name, known)
            raise TypeError(f"{estimator}.fit takes no {name}.{hint}")
        for name in self._routed:
            if not name.startswith(_PREFIXES):
                word = name.removeprefix("fit__").removeprefix("predict__").partition("__")[0]
                hint = _hint(word, known) or f" The builder's arguments are written model__{word}."
                raise ValueError(f"{estimator} has no parameter {name!r}.{hint}")


@dataclass
class _Cloned:
    """A value that is a copy already, which ``clone`` then takes as it is."""

    value: object

    def __sklearn_clone__(self) -> object:
        return self.value


def suggestion(word: str, known: list[str]) -> str:
    """Return " Did you mean ...?" for the nearest known word, or nothing."""
    return "".join(f" Did you mean {match!r}?" for match in get_close_matches(word, known, n=1))


def takes_any_keyword(function: Any) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def constructor_arguments(classes: Iterable[type]) -> list[str]:
    """Return the named arguments of the constructors that these classes define."""
    names = []
    for cls in classes:
        if "__init__" in vars(cls) and cls is not object:
            _, *parameters = inspect.signature(vars(cls)["__init__"]).parameters.values()
            names += [p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    return names


def _hint(word: str, known: list[str]) -> str:
    if word in _INSTEAD_OF:
        return f" Use {_INSTEAD_OF[word]}."
    return f" Use {word}=..." if word in known else suggestion(word, known)


def _keras_objects_in(value: object) -> list[Any]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [found for item in value for found in _keras_objects_in(item)]
    return [value] if isinstance(value, (*KERAS_OBJECTS, keras.callbacks.Callback)) else []


def _check_configs(name: str, value: object) -> None:
    """Refuse an object that a search may have copied by its config, losing an argument."""
    for found in _keras_objects_in(value):
        cls = type(found)
        is_registered = cls in keras.saving.get_custom_objects().values()
        if not is_registered or not isinstance(found, KERAS_OBJECTS):
            continue
        own_classes = [base for base in cls.__mro__ if not base.__module__.startswith("keras.")]
        lost = set(constructor_arguments(own_classes)) - {"dtype", *found.get_config()}
        if lost:
            argument = min(lost)
            advice = f"Add {argument!r} to get_config"
            if name in ("loss", "optimizer"):
                advice += f", or pass {name}={cls.__name__} and search {name}__{argument}"
            raise ValueError(
                f"The config of {cls.__name__} omits {argument!r}. A search copies its candidates "
                f"by their configs, so each would get the default. {advice}."
            )
