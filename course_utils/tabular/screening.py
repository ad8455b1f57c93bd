"""Judging which columns are fit to be features, and what kind of target there is."""

import re

import numpy as np
import pandas as pd

from course_utils.tabular.errors import TableError, listed
from course_utils.tabular.features import as_numbers, categories_of, codes_of, kind_of

#: Up to this many distinct values are taken at face value, as classes or categories.
FEW = 20
#: The most categories that one column may turn into one-hot columns.
MAX_ONE_HOT = 1_000
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|index|unnamed: 0)|.*[a-z]I[dD]")
_WRITTEN_DATE = r"\d{1,4}([-/.]\d{1,2}[-/.]|[- ][^\W\d]{3,9}[- ])\d{2,4}\b"


def screen(inputs: pd.DataFrame, chosen: bool, one_hot: bool) -> tuple[dict, dict, list[str]]:
    """Return the kind of each feature, the reason for each column left out, and all faults."""
    kinds, left_out, faults = {}, {}, []
    for name, column in inputs.items():
        try:
            if reason := _reason_to_leave_out(column, chosen, one_hot):
                left_out[name] = reason
            else:
                kinds[name] = kind_of(column)
        except TableError as error:
            faults.append(str(error))
    if not kinds and not faults:
        faults.append(f"There is no column to predict from. Left out: {left_out}. Use features=.")
    if not inputs.index.is_unique:
        faults.append(
            "The frame's index repeats, so copies of one row could land in training and in test. "
            "Undo any repeating and pass oversample=True, or call frame.reset_index(drop=True)."
        )
    return kinds, left_out, faults


def encode_target(column: pd.Series, task: str | None) -> tuple[np.ndarray, list | None]:
    """Return each row's quantity or class number, and the classes (None for a quantity)."""
    if kind_of(column) != "labels" or task == "regression":
        numbers = as_numbers(column, "numbers")
        distinct = pd.unique(numbers[~np.isnan(numbers)])
        is_quantity = len(distinct) > min(FEW, column.count() / 2) or np.any(distinct % 1)
        if task == "regression" or (task is None and is_quantity):
            return numbers.astype(np.float32), None
    elif task is None and (reason := _reason_to_leave_out(column, chosen=False, one_hot=False)):
        raise TableError(f"it holds {reason}. If these are classes, pass task='classification'.")
    if len(classes := categories_of(column)) < 2:
        raise TableError(f"it holds only {classes}, so there is nothing to learn.")
    return codes_of(column, classes).astype(np.int64), classes


def _reason_to_leave_out(column: pd.Series, chosen: bool, one_hot: bool) -> str | None:
    if (kind := kind_of(column)) != "labels":
        is_long = column.dtype.kind in "iu" and (column > 2**53).any()  # floats would merge them
        numbers = as_numbers(column - column.min() if is_long else column, kind)
        return None if chosen or kind != "numbers" else _numbering(numbers, column.name)
    name, otherwise = f"Column {column.name!r}", "or mark it with .astype('category')"
    if column.dtype == object and not all(map(pd.api.types.is_hashable, column)):
        raise TableError(f"{name} holds lists. Give each item a column, or leave it out.")
    labels, rows = categories_of(column), column.count()
    words = pd.Series(labels[:: len(labels) // 10_000 + 1], dtype=object).astype(str)
    if len(labels) > FEW and column.dtype != "category":
        if words.str.match(_WRITTEN_DATE).all():
            if chosen:
                raise TableError(f"{name} holds dates as text. Use pd.to_datetime, {otherwise}.")
            return "dates as text, which pd.to_datetime can convert"
        strays = words[pd.to_numeric(words, errors="coerce").isna()]
        if 10 * len(strays) <= len(words) and not words.str.match(r"0\d|\d{16}").any():
            numbers = as_numbers(pd.to_numeric(column, errors="coerce"), "numbers")
            if not chosen and (numbering := _numbering(numbers, column.name)):
                return numbering
            advice = f"such as {listed([*strays, *words][:3])}. Use pd.to_numeric, {otherwise}."
            raise TableError(f"{name} holds numbers as text, {advice}")
    is_prose = len(labels) > max(FEW, rows / 10) and words.str.count(" ").mean() >= 4
    if not chosen and (is_prose or len(labels) == rows > 5 or len(labels) > max(FEW, rows / 2)):
        return f"identifiers or free text, {len(labels):,} values in {rows:,} rows"
    if one_hot and len(labels) > MAX_ONE_HOT:
        raise TableError(
            f"{name} has {len(labels):,} categories. Group them, or pass encoding='codes'."
        )
    return None


def _numbering(numbers: np.ndarray, name: object) -> str | None:
    """Tell a counter from a measurement, whose close values would sometimes repeat."""
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) < 6 or np.mean(numbers[:1000] % 1 > 0) > 0.02:
        return None
    rows, distinct = len(numbers), np.sort(pd.unique(numbers))
    repeats, is_varied = rows - len(distinct), len(distinct) > max(3 * FEW, rows / 4)
    if repeats > rows / 10 and not is_varied:
        return None
    gaps, steps = np.diff(distinct), np.diff(numbers)
    gap = np.median(gaps)
    # The fewer the rows, the more evenly they must be spaced for chance to be ruled out.
    evenly_spaced = repeats <= rows / 10 and np.mean(gaps == gap) > 0.4 + 1.4 / rows**0.5
    counts_on = np.mean(np.abs(steps) == gap) > 0.9 and abs(np.sign(steps).mean()) > 0.8
    # Independent values this close together would repeat about rows / gap / 3 times.
    thinned = abs(np.sign(steps).mean()) > 0.9 and repeats + 4 < rows / gap / 6
    are_years = distinct[0] >= 1500 and distinct[-1] <= 2100
    if (evenly_spaced or counts_on or thinned) and not are_years:
        return "a row counter"
    return "identifiers" if _IDENTIFIER_NAME.fullmatch(str(name)) else None


def gives_away(column: pd.Series, kind: str, y: np.ndarray) -> bool:
    """Tell whether rows that are neighbours in this column nearly always agree on the target."""
    values = pd.factorize(column)[0] if kind == "labels" else as_numbers(column, kind)
    order = np.argsort(values, kind="stable")
    pairs = np.diff(values[order]) == 0 if kind == "labels" else np.ones(len(y) - 1, bool)
    if y.dtype.kind == "f":
        ranks = pd.Series(y).rank().to_numpy()
        errors, by_chance = np.sum(np.diff(ranks[order])[pairs] ** 2), 2 * ranks.var()
    else:  # even a perfect column changes class at each border between two
        errors = np.count_nonzero(np.diff(y[order])[pairs]) - (kind != "labels") * y.max()
        by_chance = 1 - np.sum((np.bincount(y) / len(y)) ** 2)
    expected = by_chance * pairs.sum()
    return pairs.sum() > max(FEW, len(y) / 2) and expected > 10 and errors < 0.01 * expected
