"""Splitting CSV and TSV text into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from course_utils.tabular.errors import TableError
from course_utils.tabular.layout import SAMPLE_ROWS, Grid, Row, find_header, named_columns, tidy

# Commas come last because they also turn up inside numbers and names.
_SEPARATORS = "\t;|,"
# Offered every code page, the detector reads short Western files as Polish or Japanese.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_QUOTED = '"(?:[^"]|"")*"'


def read_delimited(content: bytes, encoding: str | None) -> Grid:
    """Find the separator and the header, and split the rows below into columns of text.

    Examples
    --------
    >>> grid = read_delimited(b"a;b\\n\\n1,5;x\\n", None)
    >>> grid.separator, grid.names, grid.place(0)
    (';', ['a', 'b'], 'Line 3')
    """
    content = tidy(_decode(content, encoding)).encode()
    separator = max(_SEPARATORS, key=lambda candidate: _fit(content, candidate))
    if not _fit(content, separator):
        separator = ","  # a single column
    content = _with_sound_quotes(content, separator)
    sample = list(islice(_rows(content, separator), SAMPLE_ROWS))
    width = _usual_width(sample)
    position = find_header(sample, width)
    header = sample[position]

    def body() -> Iterator[Row]:
        return islice(_rows(content, separator), position + 1, None)

    first = next(body(), None)
    start = sum(map(len, islice(io.BytesIO(content), first.line - 1))) if first else len(content)
    try:
        columns = _split(pa.py_buffer(content)[start:], separator, width)
    except pa.ArrowInvalid as error:
        ragged = next((row for row in body() if len(row.cells) != width), None)
        raise TableError(_describe_ragged(ragged, width, separator) if ragged else error) from None
    return Grid(
        named_columns(header, columns, f"Line {header.line}"),
        lambda row: f"Line {next(islice(body(), row, None)).line}",
        separator,
    )


def _decode(content: bytes, encoding: str | None) -> str:
    advice = "Name its encoding, as in encoding='cp1251', or save it as UTF-8."
    if encoding is not None:
        try:
            return content.decode(encoding)
        except (UnicodeError, LookupError) as error:
            raise TableError(f"The file cannot be read as {encoding}: {error}. {advice}") from None
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS).best()
    if match is None:
        raise TableError(f"The file is not UTF-8, UTF-16 or Western Windows text. {advice}")
    return str(match)


def _rows(content: bytes, separator: str, *, strict: bool = False) -> Iterator[Row]:
    """Walk the rows slowly, but with the line numbers that Arrow's reader does not keep."""
    lines = (line.decode() for line in io.BytesIO(content))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for fields in reader:
            cells = [field.strip() for field in fields]
            is_hint_to_excel = line == 1 and re.match(rb"sep=.\n", content)
            if any(cells) and not is_hint_to_excel:
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise TableError(
            f"Line {line} has a quotation mark that does not close at the end of its value "
            f'({error}). Close it, and write a mark inside a quoted value as "".'
        ) from None


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    if rows and len(rows[-1].cells) > 1:
        del widths[1]  # notes above a short table may outnumber its rows
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _fit(content: bytes, separator: str) -> tuple[int, ...]:
    """Rank a separator: the best splits most rows alike, from the highest line, without a break."""
    try:
        rows = list(islice(_rows(content, separator), SAMPLE_ROWS))
    except TableError:
        return ()
    width = _usual_width(rows)
    if width == 1:
        return ()
    alike = [position for position, row in enumerate(rows) if len(row.cells) == width]
    return len(alike) > len(rows) / 2, alike[1:2] == [alike[0] + 1], -alike[0]


def _with_sound_quotes(content: bytes, separator: str) -> bytes:
    """Arrow keeps quotes that follow a space, and lets an open quote swallow the rows below."""
    if b'"' not in content:
        return content
    ends = f"{separator}\n"
    field = f'(?:{_QUOTED}| *(?:[^" {ends}][^{ends}]*)?)'
    whole = pa.array([content], pa.large_binary())
    if pc.match_substring_regex(whole, rf"\A(?:{field}[{ends}])*{field}\z")[0].as_py():
        return content
    padded = f"(?<![^{ends}]) *({_QUOTED}) *(?![^{ends}])"
    content = re.sub(padded.encode(), rb"\1", content)
    for _ in _rows(content, separator, strict=True):
        pass
    return content


def _split(body: pa.Buffer, separator: str, width: int) -> list[pa.ChunkedArray]:
    if not body.size:
        return [pa.chunked_array([], pa.string())]
    names = [str(position) for position in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 22),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: (
                "error" if row.text.strip(f'{separator}" \t') else "skip"
            ),
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    ).columns


def _describe_ragged(row: Row, width: int, separator: str) -> str:
    if len(row.cells) > width:
        advice = f"Put quotation marks around a value that holds {separator!r}."
    else:
        advice = "Complete the line if it was cut short, or delete it if it is a note."
    return f"Line {row.line} should have {width} fields, and has {len(row.cells)}. {advice}"
