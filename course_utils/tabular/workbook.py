"""Taking the cells of an Excel sheet, as the text that a CSV file would hold."""

import io
from functools import partial
from itertools import islice

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from course_utils.tabular.errors import TableError, listed, require_names
from course_utils.tabular.layout import SAMPLE_ROWS, Grid, Row, find_header, named_columns, tidy


def read_workbook(content: bytes, sheet: str | None) -> Grid:
    """Read the named sheet, or else the only one that holds a table."""
    try:
        values = _values(_choose(CalamineWorkbook.from_filelike(io.BytesIO(content)), sheet))
    except CalamineError as error:
        raise TableError(
            f"The workbook cannot be opened ({error}). It may be damaged or have a password: "
            "save it again from Excel."
        ) from None
    every_row = (Row(line, list(map(_as_text, row))) for line, row in enumerate(values, 1))
    rows = [row for row in every_row if any(row.cells)]
    position = find_header(rows[:SAMPLE_ROWS], len(values[0]) if values else 0)
    header, body = rows[position], rows[position + 1 :]
    columns = [
        pa.chunked_array([[row.cells[column] or None for row in body]], pa.string())
        for column in range(len(header.cells))
    ]
    stored_fractions = frozenset(
        name
        for column, name in enumerate(header.cells)
        if any(_is_fraction(row[column]) for row in islice(values, header.line, None))
    )
    return Grid(
        named_columns(header, columns, f"Row {header.line}"),
        lambda row: f"Row {body[row].line}",
        stored_fractions=stored_fractions,
    )


def _choose(workbook: CalamineWorkbook, name: str | None) -> CalamineSheet:
    load = partial(workbook.get_sheet_by_name, load_merged_cells=True)
    if name is not None:
        require_names([name], workbook.sheet_names, "sheet")
        return load(name)
    sheets = [
        load(sheet.name)
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible
    ]
    tables = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1]
    if len(tables) > 1:
        raise TableError(
            f"Several sheets hold a table: {listed(sheet.name for sheet in tables)}. "
            f"Choose one, as in sheet={tables[0].name!r}."
        )
    return max(tables or sheets, key=lambda sheet: sheet.height)


def _values(sheet: CalamineSheet) -> list[list]:
    values = sheet.to_python(skip_empty_area=False)
    # A cell merged downwards shows in every row, but is stored in the first alone.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        for row in values[top + 1 : bottom + 1]:
            if left == right < len(row):
                row[left] = values[top][left]
    return values


def _is_fraction(value: object) -> bool:
    return isinstance(value, float) and not value.is_integer()


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return tidy(value).strip()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
