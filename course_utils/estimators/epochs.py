"""A fit's epochs: reporting them to scikit-learn's callbacks, and judging how they ended."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np


class EpochTasks(keras.callbacks.Callback):
    """Makes each epoch a subtask of ``fit``, and stops when a scikit-learn callback says so.

    ``snapshot`` takes the history so far and returns fitted attributes. scikit-learn calls for
    them only if a callback asks for ``fitted_estimator``.
    """

    def __init__(
        self, root: Any, snapshot: Callable[[dict[str, list[Any]]], dict[str, Any]], **task: Any
    ) -> None:
        super().__init__()
        self._root, self._snapshot, self._task = root, snapshot, task
        self._history: dict[str, list[Any]] = {}
        self._latest: dict[str, Any] | None = None

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._context = self._root.subcontext(task_name="epoch")
        self._context.call_on_fit_task_begin(**self._task, reconstruction_attributes=self._fitted)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._latest = None
        for name, value in logs.items():
            self._history.setdefault(name, []).append(value)
        if self._context.call_on_fit_task_end(**self._task, reconstruction_attributes=self._fitted):
            self.model.stop_training = True

    def _fitted(self) -> dict[str, Any]:
        # One epoch's end is the next one's start, so a snapshot serves both.
        self._latest = self._latest or self._snapshot(self._history)
        return self._latest


def joined(earlier: dict[str, list[Any]], later: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {name: [*earlier.get(name, ()), *later.get(name, ())] for name in earlier | later}


def require_finite(
    model: keras.Model, history: dict[str, list[Any]], *, had_callbacks: bool
) -> None:
    """Refuse a model whose training diverged, unless a callback has put sound weights back."""
    losses = np.asarray(history.get("loss", [0.0]), float)
    weights = [(weight.trainable, np.asarray(weight.numpy(), float)) for weight in model.weights]
    # A frozen weight may be infinite on purpose, as a mask is.
    broken = any((~np.isfinite(w) if trained else np.isnan(w)).any() for trained, w in weights)
    if broken or not np.isfinite(losses if had_callbacks else losses[-1:]).any():
        raise ValueError(
            "Training diverged: the loss or the weights became NaN or infinite. The usual causes "
            "are features or targets that were not scaled, and a learning rate that is too high. "
            "Put a StandardScaler before the estimator, or lower optimizer__learning_rate."
        )
