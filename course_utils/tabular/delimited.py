"""Splitting text into cells. CleverCSV finds the dialect, and Arrow or ``csv`` parses."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import clevercsv
import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from course_utils.tabular import layout
from course_utils.tabular.errors import TableError
from course_utils.tabular.layout import Grid, Row
from course_utils.tabular.values import matches


def read_delimited(content: bytes, names: list[str] | None) -> Grid:
    """Find the dialect and the header, and split the rows below into columns of text."""
    text = _Text(re.sub(rb"\Asep=.\n", b"\n", content, count=1))
    sample = list(islice(text.rows(), layout.SAMPLE_ROWS))
    header, start = layout.find_header(sample, names)
    top, widths = sample[start:], {len(row.cells) for row in sample[start:]}
    is_even = widths == {len(header.cells)} and text.separator != " "
    has_title = len(sample[0].cells) == 1 < len(header.cells) and header.line == start
    if has_title and text.separator != " ":
        is_prose = re.match(rb"[a-z]|(.*\n){%d}.*, " % (start - 1), content)
        if header.has_data or ((is_prose or not is_even) and not sample[-1].has_data):
            raise TableError(
                "Line 1 may name one column whose values hold separators. If so, put them in "
                "quotation marks. If it is a title, delete it. With no header, pass names=."
            )
    is_labelled = len({row.cells[0] for row in top}) == len(top) and any(r.cells[-1] for r in top)
    if names is None and widths == {len(header.cells) + 1} and is_labelled:
        header = Row(header.line, ["", *header.cells])  # R gives its row names no heading
    cells = (is_even and text.even_columns(top[0])) or text.uneven_columns(start, len(header.cells))
    return Grid(
        layout.named_columns(header, cells), islice(text.rows(), start, None), text.separator
    )


class _Text:
    """UTF-8 text, with its separator and its quotation mark."""

    def __init__(self, content: bytes) -> None:
        every_line = map(bytes.decode, io.BytesIO(content))
        lines = list(islice((s for s in every_line if s.strip() and s[:2] != "# "), 100)) or ["-"]
        head = re.sub(" *([,;|\t]) *", r"\1", "".join(lines[: 5 + 2000 // len(lines[-1])]))
        found = clevercsv.Detector().detect(head, delimiters=",;\t|")
        self.content, self.separator = content, (found and found.delimiter) or ","
        is_single = found and found.quotechar == "'" and re.search(r"(?m)^(.*\W)?'.*'", head)
        self.quote: str | None = "'" if is_single and "'" + self.separator in head else '"'
        is_unsplit = self.separator not in re.sub('"[^"]*"', "", head)
        is_aligned = self.separator == "\t" and re.search(r"\d  +\d", lines[-1])
        if (is_unsplit or is_aligned) and _is_spaced(lines):
            self.content = re.sub(rb"(?m) +$", b"", content.replace(b"\t", b" "))
            self.separator = " "
        elif self.quote.encode() in content:
            self._check_quotes(self.quote)

    def _check_quotes(self, mark: str) -> None:
        """Arrow keeps quotes that follow a space, and lets an open one swallow the rows below."""
        ends, quoted = self.separator + "\n", f"{mark}(?:[^{mark}]|{mark * 2})*{mark}"
        sound = rf"\A(?:(?:{quoted}| *(?:[^{mark} {ends}][^{ends}]*)?)(?:[{ends}]|\z))*\z"
        if matches(pa.array([self.content], "large_binary"), sound).all():
            return
        unpadded = re.sub(
            f"(?<![^{ends}]) *({quoted}) *(?![^{ends}])".encode(), rb"\1", self.content
        )
        if (
            self.separator == "\t"
            and not matches(pa.array([unpadded], "large_binary"), sound).all()
        ):
            self.quote = None  # most TSV files use no quoting
        else:
            self.content = unpadded
            for _ in self.rows():
                pass  # raises at an open quote

    def rows(self) -> Iterator[Row]:
        """Walk the rows slowly, but with the line numbers that Arrow's reader does not keep."""
        lines, line = map(bytes.decode, io.BytesIO(self.content)), 1
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=True,
            strict=True,
        )
        try:
            for fields in reader:
                if any(cells := [field.strip() for field in fields]):
                    yield Row(line, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise TableError(f"Line {line} has a quotation mark left open ({error}).") from None

    def even_columns(self, first: Row) -> list[pa.ChunkedArray] | None:
        """Split the rows quickly, or return None unless all are as long as the first."""
        types, quote = {str(n): pa.string() for n in range(len(first.cells))}, self.quote or False
        with suppress(pa.ArrowInvalid):
            columns = read_csv(
                pa.BufferReader(self.content),
                ReadOptions(column_names=list(types), skip_rows=first.line - 1, block_size=1 << 22),
                ParseOptions(delimiter=self.separator, quote_char=quote, newlines_in_values=True),
                ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
            ).columns
            empty = layout.blank(columns[0])
            for cells in columns[1:]:
                empty = empty & layout.blank(cells) if empty.any() else empty
            return [cells.filter(~empty) for cells in columns] if empty.any() else columns
        return None

    def uneven_columns(self, start: int, width: int) -> list[pa.ChunkedArray]:
        """Let rows omit their last fields, unless they look like notes or a file cut short."""
        rows = list(islice(self.rows(), start, None))
        short = [row for row in rows if len(row.cells) < width]
        is_cut = len(short) == 1 and not self.content.endswith(b"\n")
        is_note = len(short) < len(rows) and all(len(row.cells) == 1 for row in short)
        is_broken = self.separator == " " or (short == rows[-len(short) :] and (is_cut or is_note))
        notes = [row for row in short if len(row.cells) == 1 and layout.NOTE.match(row.cells[0])]
        if broken := [row for row in rows if any(row.cells[width:])] or notes or short * is_broken:
            line, cells = broken[0]
            raise TableError(
                f"Line {line} should have {width} fields, and has {len(cells)}. Complete it, "
                f"delete it if it is a note, or quote a value that holds {self.separator!r}."
            )
        return layout.columns_of(rows)


def _is_spaced(lines: list[str]) -> bool:
    """Tell whether spaces split the lines evenly, under a line that could be their header."""
    rows = [Row(0, re.findall(r'(?:"[^"]*")+|\S+', line)) for line in lines]
    width, *others = {len(row.cells) for row in rows[len(rows) // 2 :]}
    top = next(row for row in rows if len(row.cells) == width)
    if others or width == 1:
        return False
    if width == 2 and top is rows[0] and not any(row.has_data for row in rows):
        raise TableError("Lines of two words may be one column or two. Add commas, or quotes.")
    return top is rows[0] or lines[0][0] == '"' or (rows[-1].has_data and not top.has_data)
