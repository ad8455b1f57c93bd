"""Where the table lies among a file's rows: its header, its columns and its end."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from course_utils.tabular.errors import TableError, listed

#: How many rows are looked at to find the separator and the header.
SAMPLE_ROWS = 200

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_FOOTNOTE = re.compile(r"(sources?|notes?):|(exported|generated)\b|[*#©] ", re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|totaal|totale|sum|summe|gesamt):?", re.IGNORECASE)


class Row(NamedTuple):
    """A row that is not empty: its place in the file, counted from 1, and its trimmed cells."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> set[int]:
        return {position for position, cell in enumerate(self.cells) if cell}

    @property
    def has_number(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.cells))


@dataclass
class Grid:
    """A table whose cells are still text."""

    columns: dict[str, pa.ChunkedArray]
    #: Names the place in the file of a row of the table, such as "Line 7".
    place: Callable[[int], str]
    separator: str | None = None
    #: Columns in which a workbook stored fractions, which are written here with a point.
    stored_fractions: frozenset[str] = frozenset()

    @property
    def names(self) -> list[str]:
        return list(self.columns)


def tidy(text: str) -> str:
    """Remove the differences that cannot be seen: line ends, odd spaces and split accents.

    Examples
    --------
    >>> tidy("1\\u00a0000\\r\\n")
    '1 000\\n'
    """
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    for unseen, plain in [("\xa0", " "), ("\u202f", " "), ("\ufeff", ""), ("\0", "")]:
        text = text.replace(unseen, plain)
    return unicodedata.normalize("NFC", text)


def find_header(rows: Sequence[Row], width: int) -> int:
    """Return the header's position among the first rows of a table ``width`` cells wide.

    Examples
    --------
    >>> find_header([Row(1, ["Prices"]), Row(2, ["item", "cost"]), Row(3, ["tea", "2"])], 2)
    1
    """
    if not rows:
        raise TableError("The file is empty.")
    body = [row for row in rows[len(rows) // 2 :] if len(row.cells) == width]
    used = set().union(*(row.filled for row in body))
    has_numbers = any(row.has_number for row in body)

    def names_every_column(row: Row) -> bool:
        return used - {min(used, default=0)} <= row.filled and max(row.filled) < width

    for position, (row, below) in enumerate(pairwise(rows)):
        if names_every_column(row):
            return position
        # A long row that fits badly is a title only if a better header plainly follows.
        set_apart = below.line > row.line + 1
        above_words = has_numbers and names_every_column(below) and not below.has_number
        if len(row.filled) > len(used) / 2 and not (set_apart or above_words):
            return position
    return len(rows) - 1


def named_columns(
    header: Row, columns: Sequence[pa.ChunkedArray], where: str
) -> dict[str, pa.ChunkedArray]:
    """Pair names with columns, leaving out empty rows and columns that are empty and nameless."""
    columns = _without_empty_rows(columns)
    if not len(columns[0]):
        raise TableError(f"{where} is the header, and there are no rows below it.")
    kept: list[tuple[str, pa.ChunkedArray]] = []
    for number, (name, cells) in enumerate(zip_longest(header.cells, columns), 1):
        if not name and (cells is None or _blank(cells).all()):
            continue
        if cells is None:
            raise TableError(f"{where} names a column {name!r} that the rows below do not have.")
        if not name and kept:
            raise TableError(
                f"{where} is the header, and gives column {number} no name. Name the column, or "
                "delete the line if it is a title."
            )
        kept.append((name or "", cells))
    _refuse_data_as_header(kept, where)
    below = [(cells[0].as_py() or "").strip() for _, cells in kept]
    if len(below) > 2 and set("".join(below)) == {"-"}:
        raise TableError(f"{where} is the header, and the row below it is only dashes. Delete it.")
    if repeated := [name for name, count in Counter(name for name, _ in kept).items() if count > 1]:
        raise TableError(f"{where} names more than one column {listed(repeated)}. Rename them.")
    return dict(kept)


def refuse_footer(frame: pd.DataFrame, grid: Grid) -> None:
    """Raise if the last row is a footnote, or is labelled as a total and is one."""
    last = frame.iloc[-1].dropna().astype(str)
    if len(last) == 1 < frame.shape[1] and _FOOTNOTE.match(last.iloc[0]):
        raise TableError(f"{grid.place(len(frame) - 1)} is a note below the table. Delete it.")
    if not any(map(_TOTAL.fullmatch, last)):
        return
    numbers = frame.select_dtypes("number")
    sums = numbers.iloc[:-1].sum()
    if (np.isclose(numbers.iloc[-1], sums, rtol=1e-3) & (sums != 0)).any():
        place = grid.place(len(frame) - 1)
        raise TableError(f"{place} holds the totals of the rows above it. Delete it.")


def _blank(cells: pa.ChunkedArray) -> np.ndarray:
    return pc.fill_null(pc.utf8_is_space(cells), True).to_numpy()


def _without_empty_rows(columns: Sequence[pa.ChunkedArray]) -> Sequence[pa.ChunkedArray]:
    empty = _blank(columns[0])
    for cells in columns[1:]:
        if not empty.any():
            return columns
        empty = empty & _blank(cells)
    return [cells.filter(~empty) for cells in columns] if empty.any() else columns


def _refuse_data_as_header(columns: Sequence[tuple[str, pa.ChunkedArray]], where: str) -> None:
    over_numbers = [
        name
        for name, cells in columns
        if name and any(_NUMBER.fullmatch(cell.strip()) for cell in cells[:5].to_pylist() if cell)
    ]
    if over_numbers and all(map(_NUMBER.fullmatch, over_numbers)) and not _is_series(over_numbers):
        raise TableError(
            f"{where} should name the columns, and holds data: {listed(over_numbers, 3)}. "
            "Add a line of names above it."
        )


def _is_series(names: Sequence[str]) -> bool:
    """Tell whether numbers make sense as names: years, 0, 1, 2 or a long rising scale."""
    numbers = pd.to_numeric(pd.Series(names), errors="coerce")
    years = numbers.isin(range(1900, 2100)).all()
    counted = numbers.tolist() == list(range(len(names)))
    return years or counted or (len(names) > 5 and (numbers.diff()[1:] > 0).all())
