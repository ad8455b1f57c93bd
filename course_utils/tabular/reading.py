"""``read_table``: from a file to a data frame."""

import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import pandas as pd

from course_utils.tabular.delimited import read_delimited
from course_utils.tabular.errors import TableError, as_list, require_names
from course_utils.tabular.layout import Grid, refuse_footer
from course_utils.tabular.values import typed_columns
from course_utils.tabular.workbook import read_workbook

#: The largest file that is read. A workbook counts at its unpacked size.
MAX_BYTES = 2_000_000_000

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_OTHER_FORMATS = {
    ".gz",
    ".htm",
    ".html",
    ".json",
    ".jsonl",
    ".ods",
    ".parquet",
    ".pdf",
    ".xml",
    ".zip",
}


def read_table(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    missing: Iterable[str | float] | str | float | None = None,
    decimal: Literal[".", ","] | None = None,
    text: Iterable[str] | str = (),
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV or Excel file, however it was saved.

    The separator, the header's line and the decimal mark are worked out from the file. The
    options are for what a file leaves open, and an error names the one that you need.

    Parameters
    ----------
    path
        The file, of at most 2 GB.
    encoding
        Needed for text that is not UTF-8, UTF-16 or Western European Windows text.
    missing
        The values that mean "missing", in place of the usual ones. An empty cell always does.
    decimal
        The decimal mark, for a file in which ``1,234`` could be either of two numbers.
    text
        Columns to keep as text, whatever they hold.
    sheet
        The sheet to read, for a workbook with several tables.

    Returns
    -------
    pandas.DataFrame
        Columns of numbers, booleans, text, or dates if they can be read in only one way.

    Raises
    ------
    TableError
        If the file is broken or ambiguous.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "parcels.csv")
    ...     _ = path.write_text("Parcels\\n\\ncode; kg\\n00123; 1,5\\n00456; ?\\n")
    ...     read_table(path)
        code   kg
    0  00123  1.5
    1  00456  NaN
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    path = Path(path).expanduser()
    markers = None if missing is None else [str(marker).strip() for marker in as_list(missing)]
    text = as_list(text)
    try:
        grid = _read_grid(path, encoding, sheet)
        require_names(text, grid.names, "column")
        columns = typed_columns(grid, missing=markers, decimal=decimal, text=text)
        frame = pd.DataFrame(columns, copy=False)
        refuse_footer(frame, grid)
    except TableError as error:
        raise TableError(f"{path.name}: {error}") from None
    # pandas and R write their row labels as a first column with no name.
    return frame.set_index("").rename_axis(None) if "" in frame else frame


def _read_grid(path: Path, encoding: str | None, sheet: str | None) -> Grid:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the path of one file in it.")
    _refuse_oversize(path.stat().st_size)
    if path.suffix.lower() in _OTHER_FORMATS:
        raise TableError("This is not a CSV, TSV or Excel file. Unpack it, or save it as one.")
    content = path.read_bytes()
    # By content, because many exports named .xls are really text.
    if content.startswith((_ZIP, _OLD_EXCEL)):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                _refuse_oversize(sum(member.file_size for member in archive.infolist()))
        return read_workbook(content, sheet)
    if sheet is not None:
        raise TableError("This is a text file, which has no sheets. Leave out `sheet`.")
    return read_delimited(content, encoding)


def _refuse_oversize(size: int) -> None:
    if size > MAX_BYTES:
        raise TableError(
            f"The table takes {size:,} bytes, and the limit is {MAX_BYTES / 1e9:g} GB. Save a "
            "sample of its rows, or stream it with tf.data."
        )
