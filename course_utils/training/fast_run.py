"""Keras's epoch loop and callbacks, around many steps in each call."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from course_utils.training.callbacks import Logs, Progress
from course_utils.training.checks import overrides
from course_utils.training.job import Job, Part
from course_utils.training.keeping import keep, kept
from course_utils.training.losses import is_from_keras
from course_utils.training.outlines import train_step_of
from course_utils.training.rows import Nest, Rows, arrays_in
from course_utils.training.steps import Step


def xla_is_allowed(
    step: Step, *, checked_labels: int = 0, same_draws_as_keras: bool = True
) -> bool:
    """On a GPU, Keras has already decided whether a model can use XLA."""
    return step.program.xla or (
        not tf.config.list_logical_devices("GPU")
        and step.profile.safe_under_xla(
            checked_labels=checked_labels, same_draws_as_keras=same_draws_as_keras
        )
    )


class _Pass:
    """One step of a model, planned for one part of the data."""

    def __init__(self, model: keras.Model, method: str, part: Part, job: Job) -> None:
        assert part.rows is not None
        self.rows: Rows = part.rows
        self._model, self._size = model, min(job.batch_size, self.rows.count)
        self.compiled_as = getattr(model, "train_function", None), model.metrics[0]
        # As in Keras, a step knows its batch size unless that varies. Keras then traces the full
        # batches apart, which shows in how it averages the losses of several outputs.
        last = full = self.rows.common_size(job.batch_size)
        if len(arrays_in(part.rows.parts[part.names[1]])) > 1 and model.steps_per_execution == 1:
            full = self._size
        steps = kept(model, method) or {}
        forms = [(self.rows.form(), size, model.jit_compile) for size in (full, last)]
        for form in [form for form in dict.fromkeys(forms) if form not in steps]:
            spec = self.rows.spec(form[1])
            steps[form] = (
                train_step_of(model, spec)
                if method == "train_step"
                else Step(model.test_step, spec, xla=model.jit_compile)
            )
            keep(model, method, steps, training=True)
        self.step, self._last_step = (steps[form] for form in forms)
        self._logs_are_metrics = not overrides(model, method, "compute_metrics")
        allowed = (self.step.program.xla or not part.has_nan) and xla_is_allowed(
            self.step,
            checked_labels=part.checked_labels,
            same_draws_as_keras=job.seed is None or method == "test_step",
        )
        count = job.expected_fits * len(job.epochs) * (self.rows.count // self._size)
        self._loop = self.step.profile.fastest_loop(count, self._size, xla_allowed=allowed)

    def run(self, order: np.ndarray, report: Callable[[int], None] = lambda _: None) -> Logs:
        """Take one step for each batch of ``order``, and return the logs that Keras would."""
        looped = (len(order) - 1) // self._size  # the last may be short, and its logs are wanted
        batches = order[: looped * self._size].reshape(looped, self._size)
        for done, _ in self.step.repeat(self.rows, batches, self._loop):
            report(done)
        rest = order[batches.size :]
        logs = (self.step if len(rest) == self._size else self._last_step)(self.rows.take(rest))
        report(looped + 1)
        if not self._logs_are_metrics:
            metrics = self._model.get_metrics_result()
            logs = metrics if set(metrics) == set(logs) else logs
        return _plain(logs)


class FastRun:
    """One call of ``fit`` on the fast path."""

    def __init__(self, model: keras.Model, job: Job) -> None:
        self._model, self._job = model, job
        self._passes: dict[str, _Pass] = {}

    def can_run(self) -> bool:
        """Trace the steps, and tell whether they can be run as Keras would run them."""
        try:
            methods = ["train_step", "test_step"][: len(self._job.parts())]
            passes = [self._pass(method) for method in methods]
        except Exception:  # if the model is at fault, Keras will say how
            return False
        return not any(each.step.profile.has_hidden_state for each in passes)

    def all_epochs(
        self, callbacks: list[keras.callbacks.Callback], progress: Progress
    ) -> keras.callbacks.History:
        model, job = self._model, self._job
        count = self._pass("train_step").rows.count
        reset_metrics = model.reset_metrics
        if any(callback is not progress for callback in callbacks):
            self._passes.clear()  # Keras traces after the first hooks, which may change a layer
        else:
            reset_metrics = _quick_reset(model)
        params = {"verbose": 0, "epochs": job.epochs.stop, "steps": -(-count // job.batch_size)}
        hooks = keras.callbacks.CallbackList(callbacks, add_history=True, model=model, **params)
        model.stop_training = False
        hooks.on_train_begin()
        logs = None
        for epoch in job.epochs:
            reset_metrics()
            hooks.on_epoch_begin(epoch)
            order = job.order(epoch, count)
            if model.stop_training:  # Keras notices only after its first call
                order = order[: job.batch_size * model.steps_per_execution]
            logs = self._pass("train_step").run(order, lambda n: progress.on_train_batch_end(n - 1))
            if job.validation:
                hooks.on_test_begin()
                reset_metrics()
                validation = self._pass("test_step")
                scores = validation.run(np.arange(validation.rows.count))
                hooks.on_test_end(scores)
                logs |= {f"val_{name}": value for name, value in scores.items()}
            hooks.on_epoch_end(epoch, logs)
            if model.stop_training:
                break
        if isinstance(model.optimizer, keras.Optimizer) and job.epochs.stop:
            model.optimizer.finalize_variable_values(model.trainable_weights)
        hooks.on_train_end(logs)
        return model.history

    def _pass(self, method: str) -> _Pass:
        """Return the plan for a pass, made anew if a callback has compiled the model again."""
        model, known = self._model, self._passes.get(method)
        if known is None or known.compiled_as != (model.train_function, model.metrics[0]):
            part = self._job.parts()[method == "test_step"]
            self._passes[method] = _Pass(model, method, part, self._job)
        return self._passes[method]


def _quick_reset(model: keras.Model) -> Callable[[], None]:
    """Return a much quicker ``reset_metrics``, where Keras's own only assigns variables."""
    metrics = [each for outer in model.metrics for each in (outer, *getattr(outer, "metrics", ()))]
    if overrides(model, "reset_metrics") or not all(map(is_from_keras, metrics)):
        return model.reset_metrics
    model.reset_metrics()
    starts = [(v.value.handle, tf.identity(v.value)) for v in model.metrics_variables]

    def reset() -> None:
        for handle, start in starts:
            tf.raw_ops.AssignVariableOp(resource=handle, value=start)

    return reset


def _plain(logs: Nest) -> Logs:
    plain: Nest = {}
    for name, value in sorted(logs.items()):
        if isinstance(value, dict):
            plain.update(_plain(value))
        else:
            value = np.asarray(value)
            plain[name] = float(value) if value.ndim == 0 else value
    return plain
