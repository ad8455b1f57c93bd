"""Splitting text into cells. CleverCSV finds the dialect, and Arrow or ``csv`` parses."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import clevercsv
import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from course_utils.tabular import layout
from course_utils.tabular.errors import TableError
from course_utils.tabular.layout import Grid, Row, has_data
from course_utils.tabular.values import matches


class _Text(NamedTuple):
    """UTF-8 text and its dialect."""

    content: bytes
    separator: str
    quote: str | None

    def rows(self, start: int = 0) -> Iterator[Row]:
        """Walk the rows slowly, but with the line numbers that Arrow's reader does not keep."""
        return islice(self._all_rows(), start, None)

    def _all_rows(self) -> Iterator[Row]:
        reader = csv.reader(
            map(bytes.decode, io.BytesIO(self.content)),
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=True,
            strict=True,
        )
        line = 1
        try:
            for fields in reader:
                cells = [field.strip() for field in fields]
                if any(cells):
                    yield Row(line, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise TableError(f"Line {line} has a quotation mark left open ({error}).") from None


def read_delimited(content: bytes, names: list[str] | None) -> Grid:
    """Find the dialect and the header, and split the rows below into columns of text."""
    content = re.sub(rb"\Asep=.\n", b"\n", content, count=1)  # a hint to Excel
    text = _detect_dialect(content)
    sample = list(islice(text.rows(), layout.SAMPLE_ROWS))
    header, start = layout.find_header(sample, names)
    body = sample[start:]
    widths = {len(row.cells) for row in body}
    is_even = widths == {len(header.cells)}
    is_spaced = text.separator == " "

    has_title = len(sample[0].cells) == 1 and len(header.cells) > 1 and header.line == start
    if has_title and not is_spaced:
        _check_title(content, header, sample[-1], is_even)
    if names is None and widths == {len(header.cells) + 1} and _has_row_names(body):
        header = Row(header.line, ["", *header.cells])  # R gives its row names no heading

    columns = _read_even(text, body[0]) if is_even and not is_spaced else None
    if columns is None:
        columns = _read_uneven(text, start, len(header.cells))
    named = layout.name_columns(header, columns)
    return Grid(named, lambda row: next(text.rows(start + row)).line, text.separator)


def _detect_dialect(content: bytes) -> _Text:
    all_lines = map(bytes.decode, io.BytesIO(content))
    filled = (line for line in all_lines if line.strip() and not line.startswith("# "))
    lines = list(islice(filled, 100))
    if not lines:
        return _Text(content, ",", '"')
    n_lines = 5 + 2000 // len(lines[-1])  # CleverCSV is slow, so it gets about 2,000 characters
    head = re.sub(" *([,;|\t]) *", r"\1", "".join(lines[:n_lines]))
    dialect = clevercsv.Detector().detect(head, delimiters=",;\t|")
    separator = dialect.delimiter if dialect and dialect.delimiter else ","

    # An apostrophe is a quotation mark only if it both opens and closes a value.
    opens = re.search(r"(?m)^(.*\W)?'.*'", head)
    closes = "'" + separator in head
    quote = "'" if dialect and dialect.quotechar == "'" and opens and closes else '"'

    is_one_column = separator not in re.sub('"[^"]*"', "", head)
    is_aligned = separator == "\t" and re.search(r"\d  +\d", lines[-1])
    if (is_one_column or is_aligned) and _is_spaced(lines):
        trimmed = re.sub(rb"(?m) +$", b"", content.replace(b"\t", b" "))
        return _Text(trimmed, " ", quote)
    return _resolve_quotes(content, separator, quote)


def _is_spaced(lines: list[str]) -> bool:
    """Tell whether spaces split the lines evenly, under a line that could be their header."""
    rows = [re.findall(r'(?:"[^"]*")+|\S+', line) for line in lines]
    width = len(rows[-1])
    if width == 1 or any(len(row) != width for row in rows[len(rows) // 2 :]):
        return False
    if len(rows[0]) == width:
        if width == 2 and not any(map(has_data, rows)):
            raise TableError("Lines of two words may be one column or two. Add commas, or quotes.")
        return True
    header = next(row for row in rows if len(row) == width)
    return lines[0].startswith('"') or (has_data(rows[-1]) and not has_data(header))


def _resolve_quotes(content: bytes, separator: str, quote: str) -> _Text:
    """Arrow keeps quotes that follow a space, and lets an open one swallow the rows below."""
    ends = separator + "\n"
    quoted = f"{quote}(?:[^{quote}]|{quote}{quote})*{quote}"
    unquoted = f" *(?:[^{quote} {ends}][^{ends}]*)?"

    def is_well_quoted(content: bytes) -> bool:
        fields = rf"\A(?:(?:{quoted}|{unquoted})(?:[{ends}]|\z))*\z"
        return bool(matches(pa.array([content], "large_binary"), fields).all())

    if quote.encode() not in content or is_well_quoted(content):
        return _Text(content, separator, quote)
    padded = f"(?<![^{ends}]) *({quoted}) *(?![^{ends}])"
    unpadded = re.sub(padded.encode(), rb"\1", content)
    if separator == "\t" and not is_well_quoted(unpadded):
        return _Text(content, separator, None)  # most TSV files use no quoting
    text = _Text(unpadded, separator, quote)
    for _ in text.rows():
        pass  # raises at an open quote
    return text


def _check_title(content: bytes, header: Row, last: Row, is_even: bool) -> None:
    """Raise if what looks like a title may be the header of a single column."""
    starts_in_lower_case = content[:1].islower()
    header_line = content.split(b"\n", header.line)[header.line - 1]
    is_prose = starts_in_lower_case or b", " in header_line
    may_be_text = (is_prose or not is_even) and not has_data(last.cells)
    if has_data(header.cells) or may_be_text:
        raise TableError(
            "Line 1 may name one column whose values hold separators. If so, put them in "
            "quotation marks. If it is a title, delete it. With no header, pass names=."
        )


def _has_row_names(rows: list[Row]) -> bool:
    are_distinct = len({row.cells[0] for row in rows}) == len(rows)
    ends_in_separator = not any(row.cells[-1] for row in rows)
    return are_distinct and not ends_in_separator


def _read_even(text: _Text, first: Row) -> list[pa.ChunkedArray] | None:
    """Split the rows quickly, or return None unless all are as long as the first."""
    types = {str(n): pa.string() for n in range(len(first.cells))}
    quote = text.quote or False
    try:
        columns = read_csv(
            pa.BufferReader(text.content),
            ReadOptions(column_names=list(types), skip_rows=first.line - 1, block_size=2**22),
            ParseOptions(delimiter=text.separator, quote_char=quote, newlines_in_values=True),
            ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
        ).columns
    except pa.ArrowInvalid:
        return None
    is_empty = layout.is_blank(columns[0])
    for cells in columns[1:]:
        if not is_empty.any():
            return columns
        is_empty = is_empty & layout.is_blank(cells)
    return [cells.filter(~is_empty) for cells in columns]


def _read_uneven(text: _Text, start: int, width: int) -> list[pa.ChunkedArray]:
    """Let rows omit their last fields, unless they look like notes or a file cut short."""
    rows = list(text.rows(start))
    long = [row for row in rows if any(row.cells[width:])]
    short = [row for row in rows if len(row.cells) < width]
    single = [row for row in short if len(row.cells) == 1]
    notes = [row for row in single if layout.NOTE.match(row.cells[0])]

    are_last = short == rows[-len(short) :]
    is_cut_off = are_last and len(short) == 1 and not text.content.endswith(b"\n")
    is_footer = are_last and short == single and len(short) < len(rows)
    faulty = long or notes
    # Between spaces, nothing shows which field is the missing one.
    if not faulty and (is_cut_off or is_footer or text.separator == " "):
        faulty = short
    if faulty:
        line, cells = faulty[0]
        raise TableError(
            f"Line {line} should have {width} fields, and has {len(cells)}. Complete it, "
            f"delete it if it is a note, or quote a value that holds {text.separator!r}."
        )
    return layout.transpose(rows)
