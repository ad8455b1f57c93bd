"""Taking the cells of an Excel sheet, as the text that a CSV file would hold."""

import io

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from course_utils.tabular import layout
from course_utils.tabular.errors import TableError, check_names, quote_values
from course_utils.tabular.layout import Grid, Row


def read_workbook(content: bytes, sheet_name: str | None, names: list[str] | None) -> Grid:
    """Read the named sheet, or else the only one that holds a table."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _choose_sheet(book, sheet_name)
    except CalamineError as error:
        raise TableError(f"The workbook cannot be opened ({error}). Save it again.") from None
    values = sheet.to_python(skip_empty_area=False)
    # A cell merged downwards shows in every row, but is stored in the first alone.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        for row in values[top + 1 : bottom + 1]:
            if left == right and left < len(row):
                row[left] = values[top][left]

    all_rows = (Row(line, list(map(_as_text, row))) for line, row in enumerate(values, 1))
    rows = [row for row in all_rows if any(row.cells)]
    header, start = layout.find_header(rows, names)
    columns = layout.name_columns(header, layout.transpose(rows[start:]))
    stored_columns = zip(*values[header.line :], strict=True)
    float_columns = [
        name
        for name, cells in zip(header.cells, stored_columns, strict=False)
        if any(isinstance(cell, float) and not cell.is_integer() for cell in cells)
    ]
    return Grid(columns, lambda row: rows[start + row].line, float_columns=float_columns)


def _choose_sheet(book: CalamineWorkbook, name: str | None) -> CalamineSheet:
    if name is not None:
        check_names([name], book.sheet_names, "sheet")
        return book.get_sheet_by_name(name, load_merged_cells=True)
    sheets = [
        book.get_sheet_by_name(sheet.name, load_merged_cells=True)
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible
    ]
    tables = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1]
    if len(tables) > 1:
        choices = quote_values(sheet.name for sheet in tables)
        raise TableError(f"Several sheets hold a table: {choices}. Choose one with sheet=.")
    return max(tables or sheets, key=lambda sheet: sheet.height)


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return layout.normalise_text(str(value)).strip()
