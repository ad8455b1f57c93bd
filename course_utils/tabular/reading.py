"""``read_table``: from a file to a data frame."""

import json
import os
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow as pa

from course_utils.tabular.delimited import read_delimited
from course_utils.tabular.errors import CellError, TableError, as_list, check_names
from course_utils.tabular.layout import SAMPLE_ROWS, Grid, check_footer, normalise_text
from course_utils.tabular.values import DecimalMark, infer_decimal_mark, parse_column, parse_text
from course_utils.tabular.workbook import read_workbook

#: The largest file that is read. A workbook counts at its unpacked size.
MAX_BYTES = 2_000_000_000
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .xls
_PARQUET_SIGNATURE = b"PAR1\x15"
_GZIP_SIGNATURE = b"\x1f\x8b"
_COMPRESSED = (".bz2", ".gz", ".tar", ".xz", ".zip", ".zst")
_PANDAS_CALLS = {
    ".feather": "pd.read_feather(path)",
    ".htm": "pd.read_html(path)",
    ".html": "pd.read_html(path)",
    ".json": "pd.read_json(path)",
    ".jsonl": "pd.read_json(path, lines=True)",
    ".ods": "pd.read_excel(path, engine='calamine')",
    ".xml": "pd.read_xml(path)",
}
_ENCODING_ADVICE = (
    'Save the file as CSV UTF-8, or pass encoding= ("cp1252" from Excel in Western Europe, '
    '"utf-16" for its Unicode Text).'
)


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
        Needed for text that is neither UTF-8 nor UTF-16, such as ``"cp1252"``.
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
    path = Path(path).expanduser()
    header = None if names is None else [str(name) for name in as_list(names)]
    markers = None if missing is None else [str(marker).strip() for marker in as_list(missing)]
    try:
        grid = _read_grid(path, header, encoding, sheet)
        frame = _parse_grid(grid, markers, decimal, as_list(text))
        check_footer(frame, grid)
    except TableError as error:
        raise TableError(f"{path.name}: {error}") from None
    if "" in frame:  # pandas and R write their row labels as a first column with no name
        return frame.set_index("").rename_axis(None)
    return frame


def _read_grid(
    path: Path, names: list[str] | None, encoding: str | None, sheet: str | None
) -> Grid:
    with path.open("rb") as file:
        signature = file.read(8)
    _check_format(path, signature)
    _check_size(path)
    if signature.startswith(_WORKBOOK_SIGNATURES):  # many exports named .xls are really text
        return read_workbook(path.read_bytes(), sheet, names)
    if sheet is not None:
        raise TableError("This is a text file, which has no sheets. Leave out `sheet`.")
    content = _decode(path.read_bytes(), encoding).encode()  # Arrow parses UTF-8
    return read_delimited(content, names)


def _check_format(path: Path, signature: bytes) -> None:
    """Raise if the file is in a format for pandas to read, and name the call."""
    suffix = path.suffix.lower()
    inner_suffix = Path(path.stem).suffix.lower()
    if suffix == ".parquet" or signature.startswith(_PARQUET_SIGNATURE):
        advice = "Read it with pd.read_parquet(path)."
    elif suffix in _PANDAS_CALLS:
        advice = f"Read it with {_PANDAS_CALLS[suffix]}."
    elif suffix in _COMPRESSED:
        call = _PANDAS_CALLS.get(inner_suffix, "pd.read_csv(path)")
        advice = f"Unpack it, or read it with {call}."
    elif signature.startswith(_GZIP_SIGNATURE):
        advice = "Unpack it, or read it with pd.read_csv(path, compression='gzip')."
    elif suffix == ".pdf":
        advice = "Save its table as one."
    else:
        return
    raise TableError(f"This is not a CSV, TSV or Excel file. {advice}")


def _check_size(path: Path) -> None:
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = max(size, sum(member.file_size for member in archive.infolist()))
    if size > MAX_BYTES:
        raise TableError(f"It takes {size:,} bytes, and the limit is 2 GB. Save a sample of it.")


def _decode(content: bytes, encoding: str | None) -> str:
    """Return the text. A code page is never guessed: a wrong guess changes letters silently."""
    codec = encoding or json.detect_encoding(content)  # UTF-8, or the UTF-16 that its start shows
    try:
        text = normalise_text(content.decode(codec))
    except LookupError:
        raise TableError(f"There is no encoding {encoding!r}. {_ENCODING_ADVICE}") from None
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(codec, errors="replace")
        fault = f"is not {encoding or codec.removesuffix('-sig').upper()} text"
    else:
        if "\0" not in text:
            return text
        before = text.partition("\0")[0]  # UTF-16 can pass for UTF-8 that is full of zeros
        fault = "has a zero byte, as UTF-16 text and damaged files do"
    line = normalise_text(before).count("\n") + 1
    raise TableError(f"Line {line} {fault}. {_ENCODING_ADVICE}")


def _parse_grid(
    grid: Grid, missing: list[str] | None, decimal: str | None, text: list[str]
) -> pd.DataFrame:
    check_names(text, grid.columns, "column")
    if decimal is None:
        samples = [cells[:SAMPLE_ROWS].combine_chunks() for cells in grid.columns.values()]
        mark = infer_decimal_mark(pa.concat_arrays(samples), grid.separator)
    else:
        mark = DecimalMark(decimal)

    def parse(name: str) -> pd.Series:
        cells = grid.columns[name]
        if name in text:
            return parse_text(cells, missing or [])
        try:
            column_mark = DecimalMark(".") if name in grid.float_columns else mark
            return parse_column(cells, missing, column_mark)
        except CellError as error:
            cell = cells[error.row].as_py().strip()
            raise TableError(
                f"Line {grid.line_of(error.row)} has {cell!r} in column {name!r}, {error}. "
                f"To keep text, pass text=[{name!r}]."
            ) from None

    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow releases the interpreter's lock
        columns = dict(zip(grid.columns, pool.map(parse, grid.columns), strict=True))
    return pd.DataFrame(columns, copy=False)
