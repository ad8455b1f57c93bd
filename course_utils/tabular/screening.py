"""Judging which columns are fit to be features, and what kind of target there is."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from course_utils.tabular.errors import TableError, quote_values
from course_utils.tabular.features import (
    Kind,
    encode_labels,
    find_categories,
    infer_kind,
    to_numbers,
)

#: Up to this many distinct values are taken at face value, as classes or categories.
FEW = 20
#: A column with more labels is left out by default, however long the table is.
MAX_CATEGORIES = 100
#: The most categories that one column may turn into one-hot columns.
MAX_ONE_HOT = 1_000
IDENTIFIERS = "identifiers"

_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*)|.*[a-z]I[dD]")
_CODE = r"(?i)[a-z]+[-_]?\d[\w-]*|\d[\d-]*|[\da-f-]{16,}"  # P017, 750-67-8428 or a UUID
_DAY = r"(0?[1-9]|[12]\d|3[01])"
_MONTH = r"(0[1-9]|1[0-2])"
_MONTH_NAME = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR = r"(1[5-9]|20)\d\d"
_TIME = r"([01]?\d|2[0-4]):[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[AaPp][Mm])?"
_DATES = [
    rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}",
    rf"{_DAY}[-/]{_DAY}[-/]\d\d|[0-3]\d\.{_MONTH}\.\d\d",  # but not a version such as 1.2.10
    rf"{_YEAR}[-/.]{_DAY}[-/.]{_DAY}",
    rf"({_DAY}[- ])?{_MONTH_NAME}[- ]({_YEAR}|\d\d)",
    rf"{_YEAR}[-/]{_MONTH}|{_MONTH}[-/]{_YEAR}",
]
_DATE = rf"({'|'.join(_DATES)})(,?[ T].*)?"


def screen_column(column: pd.Series, is_chosen: bool) -> tuple[Kind, str | None]:
    """Return a column's kind, and the reason to leave it out by default if there is one."""
    kind = infer_kind(column)
    if kind == "labels" and not _is_hashable(column):
        raise TableError(
            f"Column {column.name!r} holds lists. Give each item a column, or leave it out."
        )
    if _is_named_identifier(column):
        return "labels", IDENTIFIERS
    if kind == "labels":
        return kind, _screen_labels(column, is_chosen)
    if column.dtype.kind in "iu" and (column > 2**53).any():
        column = column - column.min()  # floats would merge such numbers
    numbers = to_numbers(column, kind)
    if kind == "numbers":
        return kind, _screen_numbers(numbers, column.name)
    return kind, None


def is_repeated_identifier(column: pd.Series) -> bool:
    """Tell whether a column names people or things, and some of them have several rows."""
    if not _is_hashable(column) or column.dropna().is_unique:
        return False
    try:
        return screen_column(column, is_chosen=False)[1] == IDENTIFIERS
    except TableError:  # reported elsewhere, if the column is to be a feature
        return False


def encode_target(column: pd.Series, task: str | None) -> tuple[np.ndarray, list[Hashable] | None]:
    """Return each row's quantity or class number, and the classes (None for a quantity)."""
    if (task or _infer_task(column)) == "regression":
        return to_numbers(column, "numbers").astype(np.float32), None
    if infer_kind(column) != "labels":
        to_numbers(column, "numbers")  # raises at dates and infinities
    classes = find_categories(column)
    if len(classes) < 2:
        raise TableError(f"it holds only {classes}, so there is nothing to learn.")
    return encode_labels(column, classes).astype(np.int64), classes


def _infer_task(column: pd.Series) -> str:
    if infer_kind(column) == "labels":
        if not _is_hashable(column):
            raise TableError("it holds lists. Give each item a column.")
        if reason := _screen_labels(column, is_chosen=False, max_categories=len(column)):
            raise TableError(
                f"it holds {reason}. If these are classes, pass task='classification'."
            )
        return "classification"
    numbers = to_numbers(column, "numbers")
    distinct = pd.unique(numbers[~np.isnan(numbers)])
    are_few = len(distinct) <= min(FEW, column.count() / 2)
    are_whole = not np.any(distinct % 1)
    if (are_few and are_whole) or _is_named_identifier(column):
        return "classification"
    return "regression"


def _is_hashable(column: pd.Series) -> bool:
    return column.dtype != object or all(map(pd.api.types.is_hashable, column))


def _is_named_identifier(column: pd.Series) -> bool:
    """Tell whether labels or whole numbers stand under a name such as ``patient_id``."""
    if not _IDENTIFIER_NAME.fullmatch(str(column.name)):
        return False
    kind = infer_kind(column)
    if kind == "numbers":
        return not np.any(to_numbers(column, kind) % 1 > 0)
    return kind == "labels" and pd.api.types.infer_dtype(column) != "boolean"


def _screen_labels(
    column: pd.Series, is_chosen: bool, max_categories: int = MAX_CATEGORIES
) -> str | None:
    labels = find_categories(column)
    if not labels:
        return None
    step = len(labels) // 10_000 + 1
    words = pd.Series(labels[::step], dtype=object).astype(str)
    if column.dtype != "category":
        for what, pattern in [("dates", _DATE), ("times of day", _TIME)]:
            if not words.str.fullmatch(pattern).all():
                continue
            if is_chosen:
                raise TableError(
                    f"Column {column.name!r} holds {what} as text. "
                    "Convert it with pd.to_datetime(column, format=...)."
                )
            return f"{what} as text, which pd.to_datetime can convert"
        if len(labels) > FEW and _are_numerals(words):
            return _screen_numerals(column, words, is_chosen)

    n_rows = column.count()
    if len(labels) > FEW and words.str.count(" ").mean() >= 4:
        return "free text"
    never_repeat = len(labels) == n_rows and n_rows > 5
    seldom_repeat = len(labels) > max(FEW, n_rows / 2)
    if not (never_repeat or seldom_repeat or len(labels) > max_categories):
        return None
    if words.str.fullmatch(_CODE).all():
        return IDENTIFIERS
    return f"too many labels, {len(labels):,} in {n_rows:,} rows"


def _are_numerals(words: pd.Series) -> bool:
    are_codes = words.str.match(r"0\d|\d{16}").any()  # as numbers, they would lose digits
    return not are_codes and pd.to_numeric(words, errors="coerce").isna().mean() <= 0.1


def _screen_numerals(column: pd.Series, words: pd.Series, is_chosen: bool) -> str:
    """Raise at numbers stored as text, unless they would be left out as numbers too."""
    numbers = to_numbers(pd.to_numeric(column, errors="coerce"), "numbers")
    if not is_chosen and (reason := _screen_numbers(numbers, column.name)):
        return reason
    strays = words[pd.to_numeric(words, errors="coerce").isna()]
    raise TableError(
        f"Column {column.name!r} holds numbers as text, such as "
        f"{quote_values([*strays, *words][:3])}. Use pd.to_numeric for a quantity, "
        "or .astype('category') for labels."
    )


def _screen_numbers(numbers: np.ndarray, name: Hashable) -> str | None:
    """Tell a numbering from a measurement, whose close values would sometimes repeat."""
    numbers = numbers[~np.isnan(numbers)]
    n_rows = len(numbers)
    if n_rows < 6 or np.mean(numbers[:1000] % 1 > 0) > 0.02:
        return None
    distinct = np.sort(pd.unique(numbers))
    n_repeats = n_rows - len(distinct)
    seldom_repeat = n_repeats <= n_rows / 10
    is_varied = len(distinct) > max(3 * FEW, n_rows / 4)
    are_years = distinct[0] >= 1500 and distinct[-1] <= 2100
    if are_years or not (seldom_repeat or is_varied):
        return None

    gaps = np.diff(distinct)
    usual_gap = np.median(gaps)
    steps = np.diff(numbers)
    trend = abs(np.sign(steps).mean())  # 1 for sorted numbers, and near 0 for shuffled ones
    if np.mean(np.abs(steps) == usual_gap) > 0.9 and trend > 0.8:
        return "a row counter"
    # The fewer the rows, the more evenly they must be spaced for chance to be ruled out.
    if seldom_repeat and np.mean(gaps == usual_gap) > 0.4 + 1.4 / n_rows**0.5:
        return "whole numbers that are too evenly spaced for a measurement"
    # Independent values this close together would repeat about n_rows / usual_gap / 3 times.
    if trend > 0.9 and n_repeats + 4 < n_rows / usual_gap / 6:
        return "sorted whole numbers that repeat too seldom for a measurement"
    if str(name).lower() in ("index", "unnamed: 0"):  # as pandas names an index that it saved
        return "row labels"
    return None


def has_only_new_labels(training: pd.Series, held_out: pd.Series) -> bool:
    """Tell whether the training rows have labels, and the held-out rows have none of them."""
    known = find_categories(training)
    if not known or held_out.empty:
        return False
    return bool(np.all(encode_labels(held_out, known) == len(known)))


def predicts_target(column: pd.Series, kind: Kind, y: np.ndarray) -> bool:
    """Tell whether rows that are neighbours in this column nearly always agree on the target."""
    if kind == "labels":
        codes = pd.factorize(column)[0]
        order = np.argsort(codes, kind="stable")
        is_pair = np.diff(codes[order]) == 0
    else:
        order = np.argsort(to_numbers(column, kind), kind="stable")
        is_pair = np.ones(len(y) - 1, bool)
    if y.dtype.kind == "f":
        ranks = pd.Series(y).rank().to_numpy()
        error = np.sum(np.diff(ranks[order])[is_pair] ** 2)
        chance_error_per_pair = 2 * ranks.var()
    else:
        error = np.count_nonzero(np.diff(y[order])[is_pair])
        if kind != "labels":
            error -= y.max()  # even a perfect column changes class at each border between two
        chance_error_per_pair = 1 - np.sum((np.bincount(y) / len(y)) ** 2)
    chance_error = chance_error_per_pair * is_pair.sum()
    has_evidence = is_pair.sum() > max(FEW, len(y) / 2) and chance_error > 10
    return has_evidence and error < 0.01 * chance_error
