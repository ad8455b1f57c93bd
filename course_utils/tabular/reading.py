"""``read_table``: from a file to a data frame."""

import os
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow as pa

from course_utils.tabular.decoding import as_utf8
from course_utils.tabular.delimited import read_delimited
from course_utils.tabular.errors import CellError, TableError, as_list, require_names
from course_utils.tabular.layout import SAMPLE_ROWS, Grid, refuse_footer
from course_utils.tabular.values import shown_marks, typed
from course_utils.tabular.workbook import read_workbook

#: The largest file that is read. A workbook counts at its unpacked size.
MAX_BYTES = 2_000_000_000
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_NOT_READ = (".gz", ".htm", ".html", ".json", ".jsonl", ".ods", ".parquet", ".pdf", ".xml", ".zip")


def read_table(
    path: str | os.PathLike[str],
    *,
    names: Iterable[str] | None = None,
    encoding: str | None = None,
    missing: Iterable[str | float] | str | float | None = None,
    decimal: Literal[".", ","] | None = None,
    text: Iterable[str] | str = (),
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV or Excel file, or raise a ``TableError`` that names the option to pass.

    Parameters
    ----------
    path
        The file, of at most 2 GB.
    names
        The columns' names, for a file with no header.
    encoding
        Needed for text that is not UTF-8, UTF-16 or Western European Windows text.
    missing
        The values that mean "missing", in place of the usual ones. An empty cell always does.
    decimal
        The decimal mark, for a file in which ``1,234`` could be either of two numbers.
    text
        Columns to keep as they are written, ``NA`` included.
    sheet
        The sheet to read, for a workbook with several tables.

    Examples
    --------
    >>> from course_utils.locations import bundled_root
    >>> from course_utils.tabular import read_table
    >>> read_table(bundled_root() / "data" / "penguins.csv").shape
    (344, 8)
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    path, text = Path(path).expanduser(), as_list(text)
    header = None if names is None else list(map(str, as_list(names)))
    markers = None if missing is None else [str(marker).strip() for marker in as_list(missing)]
    try:
        content = _read_bytes(path)
        if content.startswith((_ZIP, _OLD_EXCEL)):  # many exports named .xls are really text
            grid = read_workbook(content, sheet, header)
        elif sheet is not None:
            raise TableError("This is a text file, which has no sheets. Leave out `sheet`.")
        else:
            grid = read_delimited(as_utf8(content, encoding), header)
        require_names(text, grid.columns, "column")
        frame = _typed_frame(grid, markers, decimal, text)
        refuse_footer(frame, grid)
    except TableError as error:
        raise TableError(f"{path.name}: {error}") from None
    # pandas and R write their row labels as a first column with no name.
    return frame.set_index("").rename_axis(None) if "" in frame else frame


def _read_bytes(path: Path) -> bytes:
    size = path.stat().st_size
    if path.suffix.lower() in _NOT_READ:
        raise TableError("This is not a CSV, TSV or Excel file. Unpack it, or save it as one.")
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = max(size, sum(member.file_size for member in archive.infolist()))
    if size > MAX_BYTES:
        raise TableError(f"It takes {size:,} bytes, and the limit is 2 GB. Save a sample of it.")
    return path.read_bytes()


def _typed_frame(
    grid: Grid, missing: list[str] | None, decimal: str | None, text: list[str]
) -> pd.DataFrame:
    heads = [cells[:SAMPLE_ROWS].combine_chunks() for cells in grid.columns.values()]
    shown = shown_marks(pa.concat_arrays(heads))
    customary = {",": ".", ";": ","}.get(grid.separator)
    if len(shown) != 1:
        shown = ".,." if shown or customary == "," else ".,"
    elif customary not in (shown, None):
        shown += customary  # one odd column, such as a list "1,2", must not make 1234 of 1.234
    marks = {name: "." if name in grid.pointed else decimal or shown for name in grid.columns}
    marks |= dict.fromkeys(text, "")
    columns = {}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow releases the interpreter's lock
        series = pool.map(typed, grid.columns.values(), repeat(missing), marks.values())
        for name in grid.columns:
            try:
                columns[name] = next(series)
            except CellError as error:
                row = int(error.args[0].argmax())
                cell = f"{grid.columns[name][row].as_py().strip()!r} in column {name!r}"
                advice = f"To keep text, pass text=[{name!r}]."
                raise grid.fault(row, f"has {cell}, {error.args[1]}. {advice}") from None
    return pd.DataFrame(columns, copy=False)
