"""Where the table lies among a file's rows: its header, its columns and its end."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise, zip_longest
from statistics import median_high
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from course_utils.tabular.errors import TableError, quote_values

#: How many rows are looked at to find the header.
SAMPLE_ROWS = 200
NOTE = re.compile(r"(?i)(sources?|notes?):|(exported|generated)\b|[*#©] |[-=]{3}|\(\d+ rows?\b")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_TOTAL = re.compile(r"(?i)((grand )?totals?|totaal|totale|sum|summe|gesamt):?")
_NO_HEADER = "Give each column a name of its own. For a file with no header, pass names=[...]."
_INVISIBLE = {"\r\n": "\n", "\r": "\n", "\xa0": " ", "\u202f": " ", "\ufeff": ""}


class Row(NamedTuple):
    """A row that is not empty: its place in the file, counted from 1, and its trimmed cells."""

    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("# ")


class Grid(NamedTuple):
    """A table whose cells are still text."""

    columns: dict[str, pa.ChunkedArray]
    line_of: Callable[[int], int]  # from a row's position to its line in the file
    separator: str | None = None
    float_columns: Sequence[str] = ()  # known to be written with a decimal point


def normalise_text(text: str) -> str:
    """Remove the differences that cannot be seen: line ends, odd spaces and split accents."""
    for invisible, plain in _INVISIBLE.items():
        if invisible[0] in text:  # far quicker than a replacement that finds nothing
            text = text.replace(invisible, plain)
    return unicodedata.normalize("NFC", text)


def has_data(cells: list[str]) -> bool:
    """Tell whether there are numbers, other than those that name columns: years or a scale."""
    numerals = pd.Series([cell for cell in cells if _NUMBER.fullmatch(cell)], dtype=object)
    numbers = pd.to_numeric(numerals, errors="coerce").to_numpy()
    is_scale = len(numbers) > 5 and (np.diff(numbers) > 0).all()
    is_count = len(numbers) > 1 and numbers.tolist() == list(range(len(numbers)))
    are_years = np.isin(numbers, range(1900, 2100)).all()
    return not (is_scale or is_count or are_years)


def find_header(rows: Sequence[Row], names: list[str] | None) -> tuple[Row, int]:
    """Return the header and the position of the first row of data. Given names are on line 0."""
    rows = rows[:SAMPLE_ROWS]
    if not rows:
        raise TableError("The file is empty.")
    if names is not None:
        start = next((n for n, row in enumerate(rows) if not row.is_comment), 0)
        return Row(0, names), start

    # The lower half of the sample is below any title, so it shows the table's shape.
    middle = len(rows) // 2
    filled = [{n for n, cell in enumerate(row.cells) if cell} for row in rows]
    used = set().union(*filled[middle:])
    widths = [len(row.cells) for row in rows[middle:]]
    usual_width = min(len(used), median_high(widths))
    need_names = used - {min(used)}  # the first column may hold row labels
    fits = [need_names <= columns and max(columns) < max(widths) for columns in filled]
    ends_in_data = has_data(rows[-1].cells)

    for n, (row, below) in enumerate(pairwise(rows)):
        # A header may start with #, as in "# of legs", and then data follows it.
        may_be_comment = row.is_comment or (row.cells[0].startswith("#") and ends_in_data)
        if may_be_comment and (below.is_comment or not has_data(below.cells)):
            continue
        # A long row that fits badly is a title only if a better header plainly follows.
        is_above_header = fits[n + 1] and ends_in_data and not has_data(below.cells)
        is_above_gap = below.line > row.line + 1
        is_short = len(filled[n]) <= usual_width / 2
        if fits[n] or not (is_above_header or is_above_gap or is_short):
            return row, n + 1
    return rows[-1], len(rows)


def transpose(rows: Sequence[Row]) -> list[pa.ChunkedArray]:
    """Turn rows into columns, with gaps where a row is short."""
    columns = zip_longest(*(row.cells for row in rows))
    return [pa.chunked_array([[cell or None for cell in cells]], pa.string()) for cells in columns]


def is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    """Tell for each cell whether it is empty or only spaces."""
    return pc.fill_null(pc.utf8_is_space(cells), True).to_numpy()


def name_columns(header: Row, columns: list[pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    """Pair names with columns, leaving out columns that are empty and nameless."""
    is_in_file = header.line > 0
    where = f"Line {header.line}" if is_in_file else "names="
    if not columns:
        raise TableError(f"{where} is the header, and there are no rows below it.")
    if not is_in_file and any(header.cells[len(columns) :]):
        raise TableError(f"names= has {len(header.cells)} names for {len(columns)} columns.")

    named: list[tuple[str, pa.ChunkedArray]] = []
    for number, (name, cells) in enumerate(zip_longest(header.cells, columns), 1):
        if cells is None:
            cells = pa.chunked_array([pa.nulls(len(columns[0]), "string")])
        if not name and is_blank(cells).all():
            continue
        if not name and named:
            raise TableError(f"{where} gives column {number} no name. {_NO_HEADER}")
        named.append((name or "", cells))

    if len(named) == 1:
        _check_split(*named[0])
    if is_in_file and _names_are_data(named):
        raise TableError(f"{where} should name the columns, and holds data. {_NO_HEADER}")
    first_row = "".join(cells[0].as_py() or "" for _, cells in named)
    if len(named) > 2 and not first_row.strip("- "):
        raise TableError(f"{where} is the header, and the row below it is only dashes. Delete it.")
    counts = Counter(name for name, _ in named)
    if repeated := quote_values(name for name in counts if counts[name] > 1):
        raise TableError(f"{where} names more than one column {repeated}. {_NO_HEADER}")
    return dict(named)


def _check_split(name: str, cells: pa.ChunkedArray) -> None:
    """Raise if a table's only column has one separator in its name and in every cell."""
    separator = re.search(r"(?<=\S)[,;\t](?=\S)", name)
    if separator and pc.all(pc.match_substring(cells, separator[0])).as_py():
        raise TableError(f"Each row is all in one cell. Split the cells at {separator[0]!r}.")


def _names_are_data(columns: list[tuple[str, pa.ChunkedArray]]) -> bool:
    """Tell whether the supposed names are like the values below them."""
    above_numbers = []
    n_recurring = 0
    for name, cells in columns:
        below = [cell.strip() for cell in cells[:SAMPLE_ROWS].to_pylist() if cell]
        is_missing = name.lower() in ("", "?", "na", "nan")
        if not is_missing and any(map(_NUMBER.fullmatch, below[:5])):
            above_numbers.append(name)
        elif name and _mask_digits(name) in map(_mask_digits, below):
            n_recurring += 1
    if not all(map(_NUMBER.fullmatch, above_numbers)):
        return False
    return has_data(above_numbers) or n_recurring >= len(columns) / 2


def _mask_digits(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def check_footer(frame: pd.DataFrame, grid: Grid) -> None:
    """Raise if the last row is a footnote, or is labelled as a total and is one."""
    last = len(frame) - 1
    cells = frame.iloc[last].dropna().astype(str)
    if len(cells) == 1 and frame.shape[1] > 1 and NOTE.match(cells.iloc[0]):
        raise TableError(f"Line {grid.line_of(last)} is a note below the table. Delete it.")
    if any(map(_TOTAL.fullmatch, cells)):
        numbers = frame.select_dtypes("number")
        sums = numbers.iloc[:last].sum()
        is_total = np.isclose(numbers.iloc[last], sums, rtol=1e-3) & (sums != 0)
        if is_total.any():
            line = grid.line_of(last)
            raise TableError(f"Line {line} holds the totals of the rows above it. Delete it.")
