"""The column to predict, as class numbers or as quantities."""

from typing import Any

import numpy as np
import pandas as pd

from course_utils.tabular.errors import TableError, listed
from course_utils.tabular.kinds import FEW, as_numbers, kind_of, refuse_false_labels
from course_utils.tabular.labels import Labels


def encode_target(column: pd.Series, task: str | None) -> tuple[np.ndarray, list[Any] | None]:
    """Return each row's target, and the classes that it numbers (None for a quantity).

    Examples
    --------
    >>> encode_target(pd.Series(["yes", "no", "Yes ", "yes"]), None)
    (array([1, 0, 1, 1]), ['no', 'yes'])
    """
    kind = kind_of(column)
    if kind in ("dates", "durations"):
        raise TableError(f"The target {column.name!r} holds {kind}. Turn them into numbers first.")
    if kind == "numbers" or task == "regression":
        numbers = as_numbers(column, "numbers")
        _refuse_gaps(column, np.isnan(numbers))
        if task == "regression" or (task is None and not _are_class_numbers(numbers)):
            return numbers.astype(np.float32), None
    labels = Labels.of(column)
    _refuse_gaps(column, ~labels.filled())
    classes = labels.tally(np.arange(len(column)))
    if len(classes) == 1:
        raise TableError(
            f"The target {column.name!r} is {listed(classes.values())} in every row, so there is "
            "nothing to learn."
        )
    if task is None and kind == "labels":
        refuse_false_labels(column, list(classes.values()), len(column))
    codes = pd.Index(list(classes)).get_indexer(labels.keys)
    return codes[labels.positions].astype(np.int64), list(classes.values())


def _are_class_numbers(numbers: np.ndarray) -> bool:
    distinct = pd.unique(numbers)
    return len(distinct) <= min(FEW, len(numbers) / 2) and not np.any(distinct % 1)


def _refuse_gaps(column: pd.Series, gaps: np.ndarray) -> None:
    if gaps.any():
        raise TableError(
            f"The target {column.name!r} is missing in {gaps.sum():,} of {len(gaps):,} rows "
            f"(row {listed(column.index[gaps], 3)}). Fill it in, or drop those rows, as in "
            f"frame.dropna(subset=[{column.name!r}])."
        )
