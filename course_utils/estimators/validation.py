"""The rows of a fit: their checks, their weights, and those that ``validation_split`` holds out."""

from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_array

from course_utils.estimators.inputs import Features, check_features
from course_utils.estimators.targets import ClassTargets, check_targets

ClassWeight: TypeAlias = str | dict | list | None


class Samples(NamedTuple):
    """Rows as the user gave them."""

    X: Features
    y: Any = None
    weights: Any = None

    def select(self, rows: np.ndarray) -> "Samples":
        return Samples(*(None if part is None else _safe_indexing(part, rows) for part in self))


def check_samples(owner: BaseEstimator, samples: Samples, *, reset: bool) -> Samples:
    if isinstance(samples.X, list | tuple):
        check_targets(samples.y, len(samples.X))  # first, so that a list of inputs is named as such
    X = check_features(owner, samples.X, reset=reset)
    n_rows = X.shape[0]
    return Samples(X, check_targets(samples.y, n_rows), check_weights(samples.weights, n_rows))


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, and should have ({n_rows},).")
    if np.any(weights < 0) or not np.any(weights):
        raise ValueError("Sample weights must not be negative, and must not all be zero.")
    return weights


def split_samples(
    samples: Samples, fraction: float, groups: ArrayLike | None, encoder: object, seed: int
) -> tuple[Samples, Samples]:
    """Hold out about ``fraction`` of the groups of each class, or of the rows if there are none."""
    if not isinstance(fraction, Real) or not 0 < float(fraction) < 1:
        raise ValueError(f"validation_split must be at least 0 and under 1, and is {fraction!r}.")
    n_rows = samples.X.shape[0]
    groups = np.arange(n_rows) if groups is None else np.asarray(groups)
    if len(groups) != n_rows:
        raise ValueError(f"groups has {len(groups)} entries, and X has {n_rows} rows.")
    row_groups, _ = pd.factorize(groups, use_na_sentinel=False)
    _, first_rows = np.unique(row_groups, return_index=True)
    strata = np.zeros(len(first_rows), int)
    if isinstance(encoder, ClassTargets):
        codes = encoder.transform(samples.y)[first_rows]
        strata = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
    held_out = _sample_strata(strata, float(fraction), seed)
    if not len(held_out):
        raise ValueError(
            f"validation_split={fraction} leaves nothing to validate on: there are only "
            f"{len(strata)} rows or groups, and each class must keep one for training."
        )
    is_held_out = np.isin(row_groups, held_out)
    return samples.select(~is_held_out), samples.select(is_held_out)


def apply_class_weight(samples: Samples, class_weight: ClassWeight, encoder: object) -> Samples:
    """Give each row a weight, or a weight for each output if ``y`` has several."""
    if not isinstance(encoder, ClassTargets):
        raise ValueError("class_weight needs a classifier, and class labels in y.")
    n_rows = len(samples.y)
    codes = encoder.transform(samples.y).reshape(n_rows, -1)
    base = np.ones(n_rows) if samples.weights is None else samples.weights
    settings = _class_weight_by_output(class_weight, encoder)
    if encoder.one_hot_ and all(setting is class_weight for setting in settings):
        classes = np.arange(codes.shape[1])
        columns = [base * _row_weights(class_weight, classes, codes.argmax(axis=1), base)]
    else:
        columns = [
            base * _row_weights(setting, labels, column, base)
            for setting, labels, column in zip(settings, encoder.labels_, codes.T, strict=True)
        ]
    return samples._replace(weights=columns[0] if len(columns) == 1 else np.column_stack(columns))


def _sample_strata(strata: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Choose about ``fraction`` of each stratum, and leave one, so that no rare class is lost."""
    # Shuffled within each stratum and laid end to end, so that even steps sample them all evenly.
    order = np.lexsort([np.random.default_rng(seed).random(len(strata)), strata])
    n_wanted = max(1, round(fraction * len(order)))
    steps = (np.arange(n_wanted) + 0.5) * len(order) / n_wanted
    chosen = order[steps.astype(int)]
    sizes = np.bincount(strata)
    is_all_chosen = np.bincount(strata[chosen], minlength=len(sizes)) == sizes
    last_of_each = order[np.cumsum(sizes) - 1]
    return np.setdiff1d(chosen, last_of_each[is_all_chosen])


def _class_weight_by_output(class_weight: ClassWeight, encoder: ClassTargets) -> list[ClassWeight]:
    if isinstance(class_weight, list | tuple):
        if len(class_weight) != encoder.n_outputs_:
            raise ValueError(
                f"class_weight has {len(class_weight)} entries, and y has {encoder.n_outputs_} "
                "columns. Give one for each column."
            )
        return list(class_weight)
    by_name = class_weight if isinstance(class_weight, dict) else {}
    if any(isinstance(value, str | dict | None) for value in by_name.values()):
        names = encoder.names_ or []
        if unknown := [name for name in by_name if name not in names]:
            raise ValueError(f"class_weight names {unknown}, which are not columns of y.")
        return [by_name.get(name) for name in names]
    return [class_weight] * encoder.n_outputs_


def _row_weights(
    setting: ClassWeight, labels: np.ndarray, codes: np.ndarray, base: np.ndarray
) -> np.ndarray:
    if setting is None:
        return np.ones(len(codes))
    if isinstance(setting, dict):
        known = labels.tolist()
        # A fold may lack a class, so a stray key is an error only if a class is left without one.
        stray = [label for label in setting if label not in known]
        if stray and any(label not in setting for label in known):
            raise ValueError(f"class_weight names {stray}, and the classes are {known}.")
        return np.array([setting.get(label, 1.0) for label in known], float)[codes]
    if setting != "balanced":
        raise ValueError(f"A class weight is None, 'balanced' or a dict, not {setting!r}.")
    present, positions = np.unique(codes, return_inverse=True)
    never_zero = base + 1e-300
    balanced = compute_class_weight("balanced", classes=present, y=codes, sample_weight=never_zero)
    return balanced[positions]
