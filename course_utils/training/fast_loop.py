"""Keras's epoch loop and callbacks, around many steps in each call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from course_utils.training.arrays import ArrayData, flatten
from course_utils.training.callbacks import Logs, ProgressBar
from course_utils.training.tracing import Tracer
from course_utils.training.validation import DataCheck, overrides


@dataclass
class Job:
    """Everything that ``fit`` was asked, in one form."""

    #: For "train_step", and perhaps "test_step": ``ArrayData``, or a stream.
    data: dict[str, Any]
    epochs: range
    batch_size: int
    #: Decides the order of the rows. None leaves them as they are.
    seed: int | None
    expected_fits: int

    def row_order(self, epoch: int) -> np.ndarray:
        """Return an epoch's order of rows, which is the same whether or not the run was resumed."""
        n_rows = self.data["train_step"].n_rows
        if self.seed is None:
            return np.arange(n_rows)
        return np.random.default_rng([self.seed, epoch]).permutation(n_rows)


def compile_token(model: keras.Model) -> keras.Metric:
    """Return an object that each call of ``compile`` makes anew: the tracker of the loss."""
    return model._loss_tracker


class _Epoch:
    """One step of a model, planned for one pass through its data."""

    def __init__(
        self, model: keras.Model, name: str, job: Job, tracer: Tracer, checked: DataCheck
    ) -> None:
        self._model = model
        self._data: ArrayData = job.data[name]
        self._batch_size = min(job.batch_size, self._data.n_rows)
        # As in Keras, a step knows its batch size unless that varies. Keras then traces the full
        # batches apart, which shows in how it averages the losses of several outputs.
        last_size = full_size = self._data.uniform_batch_size(job.batch_size)
        _, targets, _ = self._data.parts.values()
        if len(flatten(targets)) > 1 and model.steps_per_execution == 1:
            full_size = self._batch_size
        self.step = tracer.step(name, self._data.spec(full_size))
        self._short_step = tracer.step(name, self._data.spec(last_size))
        self._has_own_logs = overrides(model, name, "compute_metrics")
        xla_is_safe = not checked.has_nan and self.step.profile.is_safe_under_xla(
            n_checked_heads=checked.n_checked_heads,
            same_draws_as_keras=job.seed is None or name == "test_step",
        )
        n_steps = job.expected_fits * len(job.epochs) * (self._data.n_rows // self._batch_size)
        self._loop = self.step.choose_loop(self._data, n_steps, self._batch_size, xla_is_safe)

    def run(self, order: np.ndarray, on_batch_end: Callable[[int], None] = lambda _: None) -> Logs:
        """Take one step for each batch of ``order``, and return the logs that Keras would."""
        # The last batch is taken apart: it may be short, and its logs are wanted.
        n_looped = (len(order) - 1) // self._batch_size
        batches = order[: n_looped * self._batch_size].reshape(n_looped, self._batch_size)
        for n_done, _ in self.step.repeat(self._data, batches, self._loop):
            on_batch_end(n_done - 1)
        last_rows = order[batches.size :]
        last_step = self.step if len(last_rows) == self._batch_size else self._short_step
        logs = last_step(self._data.take(last_rows))
        on_batch_end(n_looped)
        if self._has_own_logs:
            metrics = self._model.get_metrics_result()
            if set(metrics) == set(logs):
                logs = metrics
        return _flat_logs(logs)


class FastLoop:
    """One call of ``fit`` on the fast path."""

    def __init__(
        self, model: keras.Model, job: Job, tracer: Tracer, checks: dict[str, DataCheck]
    ) -> None:
        self._model, self._job, self._tracer, self._checks = model, job, tracer, checks
        self._epochs: dict[str, _Epoch] = {}
        self._compiled_as = compile_token(model), model.train_function

    def can_run(self) -> bool:
        """Trace the steps, and tell whether they can be run as Keras would run them."""
        try:
            epochs = [self._epoch(name) for name in self._job.data]
        except Exception:  # if the model is at fault, Keras will say how
            return False
        return not any(epoch.step.profile.has_hidden_state for epoch in epochs)

    def run(
        self, callbacks: list[keras.callbacks.Callback], progress: ProgressBar
    ) -> keras.callbacks.History:
        model, job = self._model, self._job
        if any(callback is not progress for callback in callbacks):
            self._forget_traces()  # Keras traces after the first hooks, which may change a layer
        n_steps = job.data["train_step"].n_batches(job.batch_size)
        hooks = keras.callbacks.CallbackList(
            callbacks,
            add_history=True,
            model=model,
            verbose=0,
            epochs=job.epochs.stop,
            steps=n_steps,
        )
        model.stop_training = False
        hooks.on_train_begin()
        logs = None
        for epoch in job.epochs:
            model.reset_metrics()
            hooks.on_epoch_begin(epoch)
            order = job.row_order(epoch)
            if model.stop_training:  # Keras notices only after its first call
                order = order[: job.batch_size * model.steps_per_execution]
            logs = self._epoch("train_step").run(order, progress.on_train_batch_end)
            if "test_step" in job.data:
                logs |= self._validate(hooks)
            hooks.on_epoch_end(epoch, logs)
            if model.stop_training:
                break
        if isinstance(model.optimizer, keras.Optimizer) and job.epochs.stop:
            model.optimizer.finalize_variable_values(model.trainable_weights)
        hooks.on_train_end(logs)
        return model.history

    def _validate(self, hooks: keras.callbacks.CallbackList) -> Logs:
        hooks.on_test_begin()
        self._model.reset_metrics()
        logs = self._epoch("test_step").run(np.arange(self._job.data["test_step"].n_rows))
        hooks.on_test_end(logs)
        return {f"val_{name}": value for name, value in logs.items()}

    def _epoch(self, name: str) -> _Epoch:
        """Return the plan for a pass, made anew if a callback has compiled the model again."""
        compiled_as = compile_token(self._model), self._model.train_function
        if compiled_as != self._compiled_as:
            self._compiled_as = compiled_as
            self._forget_traces()
        if name not in self._epochs:
            checked = self._checks[name]
            self._epochs[name] = _Epoch(self._model, name, self._job, self._tracer, checked)
        return self._epochs[name]

    def _forget_traces(self) -> None:
        self._tracer = Tracer(self._model)
        self._epochs.clear()


def _flat_logs(logs: dict[str, Any]) -> Logs:
    flat: dict[str, Any] = {}
    for name, value in sorted(logs.items()):
        if isinstance(value, dict):
            flat.update(_flat_logs(value))
        else:
            value = np.asarray(value)
            flat[name] = float(value) if value.ndim == 0 else value
    return flat
