"""Checks for lesson 18, estimator callbacks."""

import inspect
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, FitCallback, with_callbacks

from course_utils.exercises import WrongAnswer, close, exercise, require, require_close

_DATA = {"training": (np.zeros((6, 1)), np.zeros(6)), "validation": (np.ones((4, 1)), np.ones(4))}


class _Scripted(CallbackSupportMixin, BaseEstimator):
    """Takes one step for each of the given scores. A step marked None offers no snapshot."""

    step_: int

    def __init__(self, scores: list[float | None], scored_on: str) -> None:
        self.scores, self.scored_on = scores, scored_on

    @with_callbacks
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        root = self._init_callback_context(max_subtasks=len(self.scores))
        task = {"estimator": self, "X": X, "y": y}
        root.call_on_fit_task_begin(**task)
        self.steps_taken_ = 0
        self.scored_: list[int] = []  # shared with the snapshots, which are shallow copies
        for step, score in enumerate(self.scores):
            context = root.subcontext(task_name="step")
            context.call_on_fit_task_begin(**task)
            self.steps_taken_ += 1
            fitted = None if score is None else {"step_": step}
            if context.call_on_fit_task_end(**task, reconstruction_attributes=fitted):
                break
        root.call_on_fit_task_end(**task, reconstruction_attributes={"step_": step})
        return self

    def score(self, X: Any, y: Any) -> float | None:
        require(
            hasattr(self, "step_"),
            "you scored `estimator`, which is still being fitted. Score `fitted_estimator`.",
        )
        require(
            all(map(close, (X, y), _DATA[self.scored_on])),
            f"`score` should be given the {self.scored_on} data: its `X`, then its `y`.",
        )
        self.scored_.append(self.step_)
        return self.scores[self.step_]


def _steps_with(callback: Any, scores: list[float | None], scored_on: str = "training") -> int:
    require(isinstance(callback, FitCallback), "the class should inherit from `FitCallback`.")
    parameters = inspect.signature(callback.on_fit_task_end).parameters
    asked = [name for name, found in parameters.items() if found.kind is found.KEYWORD_ONLY]
    require(
        "fitted_estimator" in asked,
        "`on_fit_task_end` gets a snapshot only if `fitted_estimator` is a keyword-only "
        "parameter. Put it after a `*`.",
    )
    require(
        all(name in asked for name in ("X", "y") if name in parameters),
        "`X` and `y` arrive only if they are keyword-only, after the `*`.",
    )
    try:
        model = _Scripted(scores, scored_on).set_callbacks(callback)
        model.fit(*_DATA["training"])
    except AttributeError as error:
        if None in scores and error.name and error.obj is None:
            raise WrongAnswer(
                "it fails on a task that offers no snapshot, where `fitted_estimator` is None."
            ) from error
        raise
    require(
        model.scored_,
        'no snapshot was scored. Do not go by the name of a task, which may be "iteration", '
        '"epoch" or, as here, "step".',
    )
    return int(model.steps_taken_)


@exercise("18.1", answer="StopAtScore")
def _stop_at_score(stop_at_score: Any) -> None:
    scores: list[float | None] = [0.25, 0.5, 0.75, 0.875, 0.9]
    for target, expected in [(0.6, 3), (0.5, 2), (0.99, 5)]:
        taken = _steps_with(stop_at_score(target), scores)
        hint = "Return True when the score is at least the target, and only then."
        require(
            taken == expected,
            f"with scores {scores} and a target of {target}, the fit took {taken} steps and "
            f"should take {expected}. {hint}",
        )
    require(
        _steps_with(stop_at_score(0.6), [None, 0.25, 0.75, 0.9]) == 3,
        "a task with no snapshot should let the fit go on.",
    )


@exercise("18.2", answer="KeepBest")
def _keep_best(keep_best: Any) -> None:
    def examine(callback: Any, scores: list[Any], steps: int, best: int, hint: str) -> None:
        taken = _steps_with(callback, scores, "validation")
        case = f"with scores {scores} and a patience of 2"
        require(taken == steps, f"{case}, the fit took {taken} steps, not {steps}. {hint}")
        kept = getattr(getattr(callback, "best_", None), "step_", None)
        require(kept == best, f"{case}, `best_` should be the snapshot that scored {scores[best]}.")

    def new() -> Any:
        return keep_best(*_DATA["validation"], 2)

    examine(new(), [1, 5, 4, 3, 2, 1], 4, 1, "Stop at the second failure in a row.")
    examine(new(), [1, 5, 2, 3, 4, 1], 4, 1, "Compare with the best score, not the last one.")
    examine(new(), [2, 1, 5, 4, 6, 3, 2, 1], 7, 4, "A new best sets the count back to zero.")
    examine(new(), [3, 5, 5, 5, 6, 7], 4, 1, "To equal the best is not to beat it.")
    examine(new(), [-9, -5, -2, -3, -4, -1], 5, 2, "Scores can be negative: start from -np.inf.")
    examine(new(), [-1, 0, -3, -2, 1], 4, 1, "A best score of 0 is still a score.")
    used = new()
    _steps_with(used, [7, 9, 8, 7], "validation")
    examine(used, [1, 2, 3, 2, 1, 0], 5, 2, "It remembers an earlier fit. Start afresh in `setup`.")
    examine(new(), [5, None, 4, None, 3, 9], 5, 0, "A task with no snapshot is not a failure.")


class _Witness(FitCallback):
    """Records the calls of its methods, and asks for a stop after some number of steps."""

    def __init__(self, stop_after: int | None = None) -> None:
        self.stop_after = stop_after
        self.room: int | None = None  # the most subtasks that the root allows
        self.events: list[str] = []
        self.steps: list[tuple[Any, Any, Any]] = []
        self.seen_at_the_time: list[Any] = []

    def setup(self, estimator: Any, context: Any) -> None:
        self.events.append("setup")
        self.room = context.max_subtasks

    def on_fit_task_begin(self, estimator: Any, context: Any) -> None:
        self.events.append("begin step" if context.parent else "begin fit")

    def on_fit_task_end(
        self,
        estimator: Any,
        context: Any,
        *,
        X: Any = None,
        y: Any = None,
        fitted_estimator: Any = None,
    ) -> bool:
        self.events.append("end step" if context.parent else "end fit")
        if context.parent:
            self.steps.append((X, y, fitted_estimator))
            self.seen_at_the_time.append(np.copy(getattr(fitted_estimator, "coef_", np.nan)))
        return len(self.steps) == self.stop_after

    def teardown(self, estimator: Any, context: Any) -> None:
        self.events.append("teardown")


@exercise("18.3", answer="Descent")
def _descent(descent: Any) -> None:
    # With these columns, each step at a rate of 0.5 halves the distance to the true weights.
    X, truth = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]]), np.array([4.0, -8.0])
    for stop_after, steps in [(None, 3), (2, 2)]:
        model, witness = descent(rate=0.5, max_iter=3), _Witness(stop_after)
        require(hasattr(model, "set_callbacks"), "inherit from `CallbackSupportMixin`.")
        try:
            result = model.set_callbacks(witness).fit(X, X @ truth)
        except ValueError:
            require(
                witness.room is None or witness.room >= steps,
                "the root context allows too few subtasks, and by default none. Give "
                "`_init_callback_context` the most that there can be, as `max_subtasks`.",
            )
            raise
        events = witness.events
        require("setup" in events, "`setup` never ran. Call `self._init_callback_context`.")
        require("teardown" in events, "`teardown` never ran. Decorate `fit` with `with_callbacks`.")
        require(
            stop_after is None or len(witness.steps) <= stop_after,
            "a callback returned True and the fit went on. Use what `call_on_fit_task_end` gives.",
        )
        require("end fit" in events, "the root task never ended. End it, even after a stop.")
        order = ["setup", "begin fit", *["begin step", "end step"] * steps, "end fit", "teardown"]
        require(events == order, f"a callback got the calls {events}, and should get {order}.")
        require(result is model, "`fit` should return `self`.")
        require_close(model.coef_, truth * (1 - 0.5**steps), f"after {steps} steps, `coef_`")
        for number, (rows, targets, snapshot) in enumerate(witness.steps, 1):
            require(rows is not None and targets is not None, "end each step with `X` and `y`.")
            require(snapshot is not None, "a step has no snapshot: give reconstruction_attributes.")
            require(
                close(snapshot.coef_, witness.seen_at_the_time[number - 1]),
                "a snapshot changed after it was taken: it shares the live `coef_`. Give a copy, "
                'under the key "coef_".',
            )
            require(
                not close(snapshot.coef_, truth * (1 - 0.5 ** (number - 1))),
                f"snapshot {number} holds `coef_` from before its step. Take it after the update.",
            )
            require_close(snapshot.coef_, truth * (1 - 0.5**number), f"snapshot {number}'s `coef_`")
    require(
        close(model.set_callbacks(_Witness()).fit(X, X @ truth).coef_, truth * (1 - 0.5**3)),
        "a second `fit` goes on from the first. Start `coef_` at zeros in every `fit`.",
    )
