"""Keras's epoch loop and callbacks, around many steps in each call."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from course_utils.training.architecture import scores_rows_independently
from course_utils.training.callbacks import Progress
from course_utils.training.heads import overrides
from course_utils.training.job import Job, Part
from course_utils.training.programs import Program
from course_utils.training.rows import Rows, arrays_in
from course_utils.training.traces import traces_of
from course_utils.training.twins import twin_of

# A twin's compiled loop is likely to serve several folds, so it is worth compiling sooner.
_EXPECTED_USES_OF_A_TWIN = 5


class FastRun:
    """One call of ``fit`` on the fast path."""

    def __init__(self, model: keras.Model, job: Job, progress: Progress, share: bool) -> None:
        self._model, self._job, self._progress = model, job, progress
        self._optimizer = optimizer = model.optimizer
        if optimizer and not overrides(model, "train_step") and model.built and not optimizer.built:
            optimizer.build(model.trainable_variables)  # or the step would be traced twice
        self._twin = twin_of(model) if share else None
        self._passes: dict[str, _Pass] = {}

    def trainee(self) -> AbstractContextManager[keras.Model]:
        """Lend the model whose steps are run: the twin, unless a callback has recompiled."""
        if self._twin is None or self._model.optimizer is not self._optimizer:
            return nullcontext(self._model)
        return self._twin.standing_in_for(self._model)

    def can_be_traced(self) -> bool:
        try:
            with self.trainee() as trainee:
                # The step that creates the metrics is traced twice, so the cheaper one goes first.
                if self._job.validation is not None:
                    self._pass(trainee, "test_step", self._job.validation)
                self._pass(trainee, "train_step", self._job.training)
        except Exception:
            # The model may need a fixed batch size. If it is at fault, Keras will say how.
            return False
        return True

    def all_epochs(self, callbacks: list[Any]) -> keras.callbacks.History:
        model, job = self._model, self._job
        rows = _rows(job.training)
        params = {"verbose": 0, "epochs": job.epochs, "steps": job.steps(rows)}
        hooks = keras.callbacks.CallbackList(callbacks, add_history=True, model=model, **params)
        model.stop_training = False
        hooks.on_train_begin()
        logs = None
        for epoch in range(job.epochs):
            hooks.on_epoch_begin(epoch)
            with self.trainee() as trainee:
                training = self._pass(trainee, "train_step", job.training)
                logs = training.run(job.next_order(rows.count), self._report)
            if job.validation is not None:
                hooks.on_test_begin()
                with self.trainee() as trainee:
                    validation = self._pass(trainee, "test_step", job.validation)
                    scores = validation.run(np.arange(validation.rows.count), lambda steps: None)
                hooks.on_test_end(scores)
                logs |= {f"val_{name}": value for name, value in scores.items()}
            hooks.on_epoch_end(epoch, logs)
            if model.stop_training:
                break
        if isinstance(model.optimizer, keras.optimizers.Optimizer) and job.epochs:
            with self.trainee() as trainee:
                trainee.optimizer.finalize_variable_values(trainee.trainable_weights)
        hooks.on_train_end(logs)
        return model.history

    def _pass(self, trainee: keras.Model, method: str, part: Part) -> "_Pass":
        """Return the plan for a pass, made anew if a callback has changed the model."""
        known = self._passes.get(method)
        if known is None or known.traces is not traces_of(trainee, "train"):
            uses = _EXPECTED_USES_OF_A_TWIN if self._twin else 1
            self._passes[method] = _Pass(trainee, method, part, self._job, uses)
        return self._passes[method]

    def _report(self, steps_done: int) -> None:
        self._progress.on_train_batch_end(steps_done - 1)


class _Pass:
    """How one step goes over one part of the data: its trace, batch size and loop."""

    def __init__(self, model: keras.Model, method: str, part: Part, job: Job, uses: int) -> None:
        self.rows = rows = _rows(part)
        # Keras weights each output's logged loss by the batch size that it saw while tracing.
        fixed_size = job.batch_size if len(arrays_in(rows.data[1])) > 1 else None
        key = (method, rows.form, fixed_size)
        self._program = traces_of(model, "train").get(key) or Program(
            model, method, rows, fixed_size
        )
        self.traces = traces_of(model, "train")  # asked again: tracing may have built the model
        self.traces[key] = self._program

        profile = self._program.profile
        self._batch_size = job.batch_size
        if method == "test_step" and fixed_size is None and scores_rows_independently(model):
            self._batch_size = max(job.batch_size, profile.rows_per_call())
        # On a GPU, Keras has already decided whether this model can use XLA.
        xla_allowed = model.jit_compile or (
            not tf.config.list_logical_devices("GPU")
            and profile.safe_under_xla(
                checked_labels=part.checked_labels, same_draws_as_keras=not job.shuffle
            )
        )
        steps = uses * job.epochs * (rows.count // self._batch_size)
        self._loop = profile.fastest_loop(steps, self._batch_size, xla_allowed=xla_allowed)

    def run(self, order: np.ndarray, on_progress: Callable[[int], None]) -> dict[str, Any]:
        return self._program.run_epoch(self.rows, order, self._batch_size, self._loop, on_progress)


def _rows(part: Part) -> Rows:
    assert part.rows is not None
    return part.rows
