"""Telling numbers from times and labels, and catching columns that only look like input."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from course_utils.tabular.errors import TableError, listed

Kind = Literal["numbers", "dates", "durations", "labels"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "empty"], "numbers"),
    **dict.fromkeys(["datetime64", "datetime", "date"], "dates"),
    **dict.fromkeys(["timedelta64", "timedelta"], "durations"),
}
_ROW_NUMBER_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|index|unnamed: 0)|.*[a-z]I[dD]")
_WRITTEN_DATE = r"\d{1,4}([-/.]\d{1,2}[-/.]|[- ][^\W\d]{3,9}[- ])\d{2,4}\b"
#: Up to this many distinct values are taken at face value, as classes or categories.
FEW = 20


def kind_of(column: pd.Series) -> Kind:
    """Say what a column holds, whichever of pandas's dtypes it is stored in.

    Examples
    --------
    >>> kind_of(pd.Series([1, None], dtype=object)), kind_of(pd.Series([True, False]))
    ('numbers', 'labels')
    """
    return _KINDS.get(pd.api.types.infer_dtype(column), "labels")


def as_numbers(column: pd.Series, kind: Kind) -> np.ndarray:
    """Return floats, with NaN for the gaps. Times count in days, and dates from 1970."""
    if kind != "numbers":
        if column.isna().all():
            return np.full(len(column), np.nan)
        if kind_of(column) != kind:
            raise TableError(
                f"Column {column.name!r} held {kind} in training, and now holds {kind_of(column)}. "
                "Convert it with pd.to_datetime or pd.to_timedelta."
            )
        if kind == "dates":
            column = pd.to_datetime(column, utc=True) - pd.Timestamp("1970", tz="UTC")
        column = pd.to_timedelta(column).dt.total_seconds() / 86_400
    elif kind_of(column) in ("dates", "durations"):
        raise TableError(f"Column {column.name!r} held numbers in training, and now holds times.")
    try:
        # Naming the gaps' value forces a copy, which plain floats do not need.
        gaps = {} if column.dtype == np.float64 else {"na_value": np.nan}
        numbers = column.to_numpy(np.float64, **gaps)
    except (TypeError, ValueError) as error:
        raise TableError(f"Column {column.name!r} should hold numbers: {error}.") from None
    if (too_large := np.abs(numbers) > np.finfo(np.float32).max).any():
        raise TableError(
            f"Column {column.name!r} is infinite, or too large for float32, in row "
            f"{listed(column.index[too_large], 3)}. Correct the value, or make it a gap."
        )
    return numbers


def refuse_row_numbers(column: pd.Series) -> None:
    """Raise for a numeric identifier, which gives the answer away in a sorted table."""
    if (
        _ROW_NUMBER_NAME.fullmatch(str(column.name))
        and column.dtype.kind in "iu"
        and column.is_unique
    ):
        raise TableError(
            f"Column {column.name!r} looks like an identifier: it numbers the rows. "
            f"{_leave_out(column)} If it is a measurement, name it in features=."
        )


def refuse_false_labels(column: pd.Series, labels: Sequence[object], rows: int) -> None:
    """Raise if the distinct ``labels`` of so many ``rows`` are dates, numbers or identifiers."""
    if len(labels) > FEW and not isinstance(column.dtype, pd.CategoricalDtype):
        words = pd.Series(labels[:10_000], dtype=object).astype(str)
        otherwise = "If they are categories, say so with .astype('category')."
        if words.str.match(_WRITTEN_DATE).all():
            raise TableError(
                f"Column {column.name!r} holds dates as text, such as {words[0]!r}. Convert it "
                f"with pd.to_datetime and the format that they are written in. {otherwise}"
            )
        strays = words[pd.to_numeric(words, errors="coerce").isna()]
        if 10 * len(strays) <= len(words) and not words.str.match(r"0\d").any():
            beside = f", beside {listed(strays, 3)}" if len(strays) else ""
            raise TableError(
                f"Column {column.name!r} holds numbers as text{beside}. Convert it with "
                f"pd.to_numeric, or leave it out if it is an identifier. {otherwise}"
            )
    if len(labels) == rows > 5 or len(labels) > max(FEW, rows / 2):
        raise TableError(
            f"Column {column.name!r} looks like an identifier or free text: it has "
            f"{len(labels):,} different values in {rows:,} rows, so a model could only memorise "
            f"it. {_leave_out(column)}"
        )


def _leave_out(column: pd.Series) -> str:
    return f"Leave it out, as in frame.drop(columns={column.name!r})."
