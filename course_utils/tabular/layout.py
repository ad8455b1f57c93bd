"""Where the table lies among a file's rows: its header, its columns and its end."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise, zip_longest
from statistics import median_high
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from course_utils.tabular.errors import TableError, listed

#: How many rows are looked at to find the header.
SAMPLE_ROWS = 200
NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_NO_HEADER = "Give each column a name of its own. For a file with no header, pass names=[...]."
NOTE = re.compile(r"(?i)(sources?|notes?):|(exported|generated)\b|[*#©] |[-=]{3}|\(\d+ rows?\b")
_TOTAL = re.compile(r"((grand )?totals?|totaal|totale|sum|summe|gesamt):?", re.IGNORECASE)


class Row(NamedTuple):
    """A row that is not empty: its place in the file, counted from 1, and its trimmed cells."""

    line: int
    cells: list[str]

    @property
    def has_data(self) -> bool:
        """Tell whether it has numbers, other than those that name columns: years or a scale."""
        cells = pd.Series([cell for cell in self.cells if NUMBER.fullmatch(cell)], dtype=object)
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy()
        rising = len(numbers) > 5 and (np.diff(numbers) > 0).all()
        counted = len(numbers) > 1 and numbers.tolist() == list(range(len(numbers)))
        return not (rising or counted or np.isin(numbers, range(1900, 2100)).all())


class Grid(NamedTuple):
    """A table whose cells are still text."""

    columns: dict[str, pa.ChunkedArray]
    rows: Iterable[Row]  # walked once at most, to name the line of a fault
    separator: str
    pointed: Sequence[str] = ()  # columns known to be written with a decimal point

    def fault(self, row: int, message: str) -> TableError:
        """Return an error that starts with the line that this row has in the file."""
        return TableError(f"Line {next(islice(self.rows, row, None)).line} {message}")


def tidy(text: str) -> str:
    """Remove the differences that cannot be seen: line ends, odd spaces and split accents."""
    for unseen, plain in [("\r\n", "\n"), *zip("\r\xa0\u202f", "\n  ", strict=True)]:
        text = text.replace(unseen, plain) if unseen[0] in text else text
    return unicodedata.normalize("NFC", text.replace("\ufeff", "").replace("\0", ""))


def find_header(rows: Sequence[Row], names: list[str] | None) -> tuple[Row, int]:
    """Return the header and the position of the first row of data. Given names are on line 0."""
    if not (rows := rows[:SAMPLE_ROWS]):
        raise TableError("The file is empty.")
    if names is not None:
        return Row(0, names), next((n for n, r in enumerate(rows) if r.cells[0][:2] != "# "), 0)
    filled = [set(np.flatnonzero(list(map(bool, row.cells)))) for row in rows]
    used = set().union(*filled[len(rows) // 2 :])
    widths = [len(row.cells) for row in rows[len(rows) // 2 :]]
    usual = min(len(used), median_high(widths))
    fits = [used - {min(used)} <= columns and max(columns) < max(widths) for columns in filled]
    for n, (row, below) in enumerate(pairwise(rows)):
        # A header may start with #, as in "# of legs", and then data follows it.
        is_note = row.cells[0][:2] == "# " or (row.cells[0][:1] == "#" and rows[-1].has_data)
        if is_note and (below.cells[0][:2] == "# " or not below.has_data):
            continue
        # A long row that fits badly is a title only if a better header plainly follows.
        above_names = fits[n + 1] and rows[-1].has_data and not below.has_data
        is_title = below.line > row.line + 1 or above_names or len(filled[n]) <= usual / 2
        if fits[n] or not is_title:
            return row, n + 1
    return rows[-1], len(rows)


def columns_of(rows: Sequence[Row]) -> list[pa.ChunkedArray]:
    """Turn rows into columns, with gaps where a row is short."""
    columns = zip_longest(*(row.cells for row in rows))
    return [pa.chunked_array([[cell or None for cell in cells]], pa.string()) for cells in columns]


def blank(cells: pa.ChunkedArray) -> np.ndarray:
    """Tell for each cell whether it is empty or only spaces."""
    return pc.fill_null(pc.utf8_is_space(cells), True).to_numpy()


def named_columns(header: Row, columns: list[pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    """Pair names with columns, leaving out columns that are empty and nameless."""
    where = f"Line {header.line}" if header.line else "names="
    if not columns:
        raise TableError(f"{where} is the header, and there are no rows below it.")
    kept: list[tuple[str, pa.ChunkedArray]] = []
    for number, (name, cells) in enumerate(zip_longest(header.cells, columns), 1):
        if name and cells is None and not header.line:
            raise TableError(f"names= has {len(header.cells)} names for {len(columns)} columns.")
        cells = pa.chunked_array([pa.nulls(len(columns[0]), "string")]) if cells is None else cells
        if name or not blank(cells).all():
            kept.append((name or "", cells))
            if not name and len(kept) > 1:
                raise TableError(f"{where} gives column {number} no name. {_NO_HEADER}")
    joint = len(kept) == 1 and re.search(r"\S([,;\t])\S", kept[0][0])
    if joint and pc.all(pc.match_substring(kept[0][1], joint[1])).as_py():
        raise TableError(f"Each row is all in one cell. Split the cells at {joint[1]!r}.")
    if header.line and _holds_data(kept):
        raise TableError(f"{where} should name the columns, and holds data. {_NO_HEADER}")
    if len(kept) > 2 and {(cells[0].as_py() or "-").strip("- ") for _, cells in kept} == {""}:
        raise TableError(f"{where} is the header, and the row below it is only dashes. Delete it.")
    if repeated := [name for name, count in Counter(name for name, _ in kept).items() if count > 1]:
        raise TableError(f"{where} names more than one column {listed(repeated)}. {_NO_HEADER}")
    return dict(kept)


def _holds_data(columns: list[tuple[str, pa.ChunkedArray]]) -> bool:
    """Tell whether the supposed names are like the values below them."""
    over_numbers, recurring = [], 0
    for name, cells in columns:
        below = [cell.strip() for cell in cells[:SAMPLE_ROWS].to_pylist() if cell]
        if any(map(NUMBER.fullmatch, below[:5])) and name.lower() not in ("", "?", "na", "nan"):
            over_numbers.append(name)
        elif re.sub(r"\d+", "0", name) in re.sub(r"\d+", "0", "\n".join(below)).split("\n"):
            recurring += bool(name)
    if not all(map(NUMBER.fullmatch, over_numbers)):
        return False
    return Row(0, over_numbers).has_data or 2 * recurring >= len(columns)


def refuse_footer(frame: pd.DataFrame, grid: Grid) -> None:
    """Raise if the last row is a footnote, or is labelled as a total and is one."""
    last = frame.iloc[-1].dropna().astype(str)
    if len(last) == 1 < frame.shape[1] and NOTE.match(last.iloc[0]):
        raise grid.fault(len(frame) - 1, "is a note below the table. Delete it.")
    if any(map(_TOTAL.fullmatch, last)):
        numbers = frame.select_dtypes("number")
        sums = numbers.iloc[:-1].sum()
        if (np.isclose(numbers.iloc[-1], sums, rtol=1e-3) & (sums != 0)).any():
            raise grid.fault(len(frame) - 1, "holds the totals of the rows above it. Delete it.")
