"""What ``warm_start`` and ``partial_fit`` do about settings that changed since the last fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from typing import Any

import keras
import numpy as np

from course_utils.estimators.compiling import CompileConfig

# The others made the model, the fitted encoders or the validation split, which a resumed fit keeps.
_CHANGEABLE = {
    "batch_size",
    "class_weight",
    "dataset_transformer",
    "epochs",
    "keras_callbacks",
    "loss",
    "metrics",
    "optimizer",
    "shuffle",
    "validation_split",
    "verbose",
    "warm_start",
}


def fixed_params(params: dict[str, object]) -> dict[str, object]:
    """Pick from an estimator's parameters those that cannot change when it resumes."""
    return {k: value for k, value in params.items() if k.partition("__")[0] not in _CHANGEABLE}


def check_fixed_params(before: dict[str, object], params: dict[str, object]) -> None:
    if names := _changed_names(before, fixed_params(params)):
        raise ValueError(
            f"{', '.join(names)} changed since the last fit, so training cannot resume. Put it "
            "back, or start again with warm_start=False."
        )


def apply_changes(
    model: keras.Model, before: CompileConfig, now: CompileConfig, sample: Any
) -> None:
    """Make new settings take effect. The optimizer keeps its state unless it is what changed."""
    changed = _changed_names(vars(before), vars(now))
    changed_arguments = _changed_names(before.optimizer_arguments, now.optimizer_arguments)
    old_rate = before.optimizer_arguments.get("learning_rate", 0.0)
    new_rate = now.optimizer_arguments.get("learning_rate")
    are_numbers = isinstance(old_rate, Real) and isinstance(new_rate, Real)  # and not schedules
    if changed_arguments == ["learning_rate"] and are_numbers:
        model.optimizer.learning_rate = new_rate
        changed.remove("optimizer_arguments")
    if not changed:
        return
    if now.builder_compiles:
        arguments = now.optimizer_arguments if "optimizer_arguments" in changed else {}
        replace(now, optimizer_arguments=arguments).adjust(model)
    elif "optimizer" in changed or "optimizer_arguments" in changed:
        now.compile(model, sample)
    else:
        now.compile(model, sample, model.optimizer)


@contextmanager
def restore_on_failure(model: keras.Model) -> Iterator[None]:
    """Put a model's variables and its compilation back if the block fails or is stopped."""
    variables = [*model.variables, *model.optimizer.variables]
    values = [variable.numpy() for variable in variables]
    attributes = dict(vars(model))
    try:
        yield
    except BaseException:
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
        vars(model).clear()
        vars(model).update(attributes)
        raise


def _changed_names(before: dict[str, object], now: dict[str, object]) -> list[str]:
    missing = object()
    names = before | now
    return [name for name in names if not _equal(before.get(name, missing), now.get(name, missing))]


def _equal(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return not _changed_names(one, other)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_equal, one, other))
    if hasattr(one, "get_params") and not isinstance(one, type):
        return type(one) is type(other) and _equal(one.get_params(), other.get_params())
    return bool(np.array_equal(one, other))
