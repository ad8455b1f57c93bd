"""The errors that a faulty table raises, and the checks that several modules share."""

from collections.abc import Hashable, Iterable
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd


class TableError(ValueError):
    """A table is broken or ambiguous. The message says where, why and what to do."""


class CellError(ValueError):
    """Some cells of a column cannot be converted. ``row`` is the first of them."""

    def __init__(self, is_faulty: np.ndarray, message: str) -> None:
        super().__init__(message)
        self.row = int(is_faulty.argmax())


def check_names(wanted: Iterable[Hashable], present: Iterable[Hashable], kind: str) -> None:
    """Raise unless every wanted name is present, and suggest the nearest to each that is not."""
    names = dict.fromkeys(present)
    by_spelling = {str(name).casefold(): name for name in names}
    faults = []
    for name in wanted:
        if name in names:
            continue
        if near := get_close_matches(str(name).casefold(), by_spelling, n=1):
            faults.append(f"There is no {kind} {name!r}. Did you mean {by_spelling[near[0]]!r}?")
        else:
            faults.append(f"There is no {kind} {name!r}. Choose from {quote_values(names)}.")
    if faults:
        raise TableError("\n".join(faults))


def check_columns(frame: pd.DataFrame, names: list[Hashable]) -> None:
    """Raise unless the frame has each of these columns once."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"Expected a DataFrame, as read_table makes, not a {type(frame).__name__}.")
    check_names(names, frame.columns, "column")
    duplicated = frame.columns[frame.columns.duplicated()]
    if repeated := [name for name in duplicated if name in names]:
        raise TableError(f"More than one column is named {quote_values(repeated)}. Rename them.")


def quote_values(values: Iterable[object], limit: int = 15) -> str:
    """Quote the first few values for a message."""
    values = list(values)
    rest = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(map(repr, values[:limit])) + rest


def as_list(value: object) -> list[Any]:
    """Let an option take one value where it expects a list. A string is one value."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [value]
