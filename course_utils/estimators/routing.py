"""Parameters such as ``model__units``, which scikit-learn can get, set and clone."""

from difflib import get_close_matches
from typing import Any, Self

from sklearn.base import BaseEstimator

_DESTINATIONS = ("model__", "optimizer__", "loss__")


class RoutingEstimator(BaseEstimator):
    """An estimator whose constructor keeps its extra keywords in ``_routed``."""

    _routed: dict[str, Any]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters, the routed ones included."""
        return super().get_params(deep) | self._routed

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A routed one need not have been given to the constructor."""
        routed = {name: params.pop(name) for name in list(params) if name.startswith(_DESTINATIONS)}
        super().set_params(**params)
        self._routed = self._routed | routed
        return self

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_routed", ()):
            return self._routed[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith(_DESTINATIONS):
            self.set_params(**{name: value})
        else:
            super().__setattr__(name, value)

    def _routed_to(self, destination: str) -> dict[str, Any]:
        for name in self._routed:
            if not name.startswith(_DESTINATIONS):
                raise ValueError(
                    f"{type(self).__name__} has no parameter {name!r}."
                    f"{suggestion(name, list(super().get_params(deep=False)))} An argument for "
                    f"the model's builder is written model__{name.rpartition('__')[2]}."
                )
        prefix = f"{destination}__"
        return {k.removeprefix(prefix): v for k, v in self._routed.items() if k.startswith(prefix)}


def suggestion(word: str, known: list[str]) -> str:
    """Return " Did you mean ...?" for the nearest known word, or nothing."""
    return "".join(f" Did you mean {match!r}?" for match in get_close_matches(word, known, n=1))
