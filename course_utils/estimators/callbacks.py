"""Reporting a fit's epochs to scikit-learn's callbacks."""

from collections.abc import Callable

import keras
from sklearn.callback import CallbackContext

from course_utils.training.callbacks import Logs

History = dict[str, list[float]]
#: Takes the history so far and returns fitted attributes. scikit-learn calls for them only if a
#: callback asks for ``fitted_estimator``.
Snapshot = Callable[[History], dict[str, object]]


class EpochTasks(keras.callbacks.Callback):
    """Makes each epoch a subtask of ``fit``, and stops when a scikit-learn callback says so."""

    def __init__(self, root: CallbackContext, snapshot: Snapshot, task: dict[str, object]) -> None:
        super().__init__()
        self._root, self._snapshot, self._task = root, snapshot, task
        self._history: History = {}
        self._latest: dict[str, object] | None = None

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._context = self._root.subcontext(task_name="epoch")
        self._context.call_on_fit_task_begin(**self._task, reconstruction_attributes=self._fitted)

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self._latest = None
        for name, value in (logs or {}).items():
            self._history.setdefault(name, []).append(value)
        if self._context.call_on_fit_task_end(**self._task, reconstruction_attributes=self._fitted):
            self.model.stop_training = True

    def _fitted(self) -> dict[str, object]:
        # One epoch's end is the next one's start, so a snapshot serves both.
        self._latest = self._latest or self._snapshot(self._history)
        return self._latest


def join_histories(earlier: History, later: History) -> History:
    return {name: [*earlier.get(name, ()), *later.get(name, ())] for name in earlier | later}
