"""Deciding what each column holds: numbers, booleans, dates or text."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from course_utils.tabular import numerals
from course_utils.tabular.errors import TableError
from course_utils.tabular.layout import Grid

MISSING = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
#: Among words, "None" or "-" may well be an answer. Compared in lower case.
MISSING_AMONG_NUMBERS = [
    *("none", "?", "-", "–", "—", "na", "n/a", "nan", "null"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
]
_PLAIN_DATES = ["%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"]


def typed_columns(
    grid: Grid, *, missing: list[str] | None, decimal: str | None, text: Collection[str]
) -> dict[str, pd.Series]:
    """Give every column its type. ``read_table`` describes the options."""

    def examine(name: str) -> _Column:
        mark = "." if name in grid.stored_fractions else decimal
        return _Column(grid, name, missing, mark, as_text=name in text)

    # Arrow's kernels release the interpreter's lock, so columns are read side by side.
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        columns = list(pool.map(examine, grid.names))
        shown = {column.shown_mark for column in columns if column.shown_mark}
        series = pool.map(lambda column: column.series(shown), columns)
        return dict(zip(grid.names, series, strict=True))


class _Column:
    """One column's words, and the numbers that they give under each decimal mark that fits."""

    def __init__(
        self, grid: Grid, name: str, missing: list[str] | None, mark: str | None, *, as_text: bool
    ) -> None:
        self.grid, self.name, self.missing, self.as_text = grid, name, missing, as_text
        self.readings: dict[str, np.ndarray] = {}
        self.words = grid.columns[name]
        #: Each row's position in `words`, or None while there is one word for each row.
        self.positions: pa.Array | None = None
        numbers = None if as_text or missing is not None else numerals.plain_numbers(self.words)
        if numbers is None:
            self._keep_distinct_words()
        if not as_text:
            self._read_numbers(numbers, mark)

    @property
    def shown_mark(self) -> str | None:
        """The decimal mark that the file's writer used, if this column gives it away."""
        if len(self.readings) != 1 or self.name in self.grid.stored_fractions:
            return None
        return next(iter(self.readings)) or None

    def series(self, shown: set[str]) -> pd.Series:
        """Return the column's values, given the decimal marks that the whole file shows."""
        if self.readings:
            return self._number_series(self.readings[self._settle_mark(shown)])
        values = self._by_row(self.words if self.as_text else _booleans_or_dates(self.words))
        if pa.types.is_boolean(values.type) and values.null_count:
            return values.to_pandas().astype("boolean")
        series = values.to_pandas().copy()  # Arrow's own memory is read-only
        return series.where(series.notna(), np.nan) if series.dtype == object else series

    def _keep_distinct_words(self) -> None:
        # Most text repeats, so the slow steps see each word once.
        encoded = self.words.dictionary_encode().combine_chunks()
        self.positions = encoded.indices
        words = pc.utf8_trim_whitespace(encoded.dictionary)
        markers = MISSING if self.missing is None else self.missing
        self.words = pc.if_else(pc.is_in(words, pa.array(["", *markers])), None, words)

    def _read_numbers(self, numbers: np.ndarray | None, mark: str | None) -> None:
        words = self.words
        if numbers is None:
            if self.missing is None:
                gaps = pc.is_in(pc.utf8_lower(words), pa.array(MISSING_AMONG_NUMBERS))
                words = pc.if_else(gaps, None, words)
                if self.words.null_count < words.null_count == len(words):
                    return  # nothing here is a number
            numbers = numerals.plain_numbers(words)
        if numbers is not None and mark != ",":
            if numerals.are_codes(words, numbers):
                self.words = words
                return
            if not np.any(numbers != np.trunc(numbers), where=np.isfinite(numbers)):
                pointed = pc.any(pc.match_substring(words, ".")).as_py()
                if not pointed:
                    self.readings = {"": numbers}
                    return
            if mark or numerals.show_a_decimal_point(words):
                self.readings = {".": numbers}
                return
        self._read_written_numbers(words, [mark] if mark else list(numerals.MARKS))

    def _read_written_numbers(self, words: pa.Array, marks: list[str]) -> None:
        if not pc.any(pc.match_substring_regex(words, r"^\PL*\d(\PL|[eE])*$")).as_py():
            return
        readings = {mark: numerals.written_numbers(words, mark) for mark in marks}
        filled = words.is_valid().to_numpy(zero_copy_only=False)
        unread = {mark: filled & np.isnan(numbers) for mark, numbers in readings.items()}
        best = min(marks, key=lambda mark: unread[mark].sum())
        if numerals.are_codes(words, readings[best]):
            return
        self.readings = {mark: readings[mark] for mark in marks if not unread[mark].any()}
        if self.readings:
            return
        # Tickets, or the scale 1, 2, 3+, mix numbers with words on purpose. Slips are few.
        strays, others = unread[best], filled & ~unread[best]
        lone = self._by_row(strays).true_count == 1 and self._by_row(others).true_count > 1
        two_notations = not np.logical_and.reduce(list(unread.values())).any()
        if lone or two_notations or others.sum() >= 10 * strays.sum():
            self._refuse(
                strays,
                "among numbers" + (f" whose decimal mark is {best!r}" if two_notations else ""),
                "Correct it, or delete the line if it holds units or a note. If it means "
                f"'missing', list it in missing=. To keep the column as text, pass "
                f"text=[{self.name!r}].",
            )

    def _settle_mark(self, shown: set[str]) -> str:
        if len(self.readings) == 1:
            return next(iter(self.readings))
        with_point, with_comma = self.readings["."], self.readings[","]
        differ = (with_point != with_comma) & ~np.isnan(with_point)
        written = "," if pc.any(pc.match_substring(self.words, ",")).as_py() else "."
        customary = {",": ".", ";": ","}.get(self.grid.separator or "")
        if len(shown) == 1:
            (mark,) = shown
            # One odd column, such as a list "1,2", must not make thousands of another's decimals.
            if mark == written or customary in (mark, None):
                return mark
        plainly_point = written == "." and customary != "," and "," not in shown
        if differ.any() and not plainly_point:
            self._refuse(
                differ,
                "which is one number with a decimal point and another with a decimal comma",
                "Say which the file uses: decimal='.' or decimal=','.",
            )
        return "."

    def _number_series(self, numbers: np.ndarray) -> pd.Series:
        if self.missing:  # -999 also stands for -999.0
            markers = pd.to_numeric(pd.Series(self.missing), errors="coerce")
            numbers = np.where(np.isin(numbers, markers), np.nan, numbers)
        if self.positions is not None:
            numbers = self._by_row(numbers).to_numpy(zero_copy_only=False)
        whole = np.array_equal(numbers, np.trunc(numbers)) and np.abs(numbers).max() < 2**53
        return pd.Series(
            numbers.astype(np.int64) if whole else np.require(numbers, requirements="W"), copy=False
        )

    def _by_row(self, by_word: pa.Array | np.ndarray) -> pa.Array:
        values = pa.array(by_word) if isinstance(by_word, np.ndarray) else by_word
        return values if self.positions is None else values.take(self.positions)

    def _refuse(self, faulty_words: np.ndarray, fault: str, advice: str) -> NoReturn:
        row = pc.index(self._by_row(faulty_words), True).as_py()
        word = self.grid.columns[self.name][row].as_py().strip()
        place = self.grid.place(row)
        raise TableError(f"{place} has {word!r} in column {self.name!r}, {fault}. {advice}")


def _booleans_or_dates(words: pa.Array) -> pa.Array:
    """Convert true and false, and dates whose day and month cannot be confused."""
    lower = pc.utf8_lower(words.drop_null())
    if pc.all(pc.is_in(lower, pa.array(["true", "false"]))).as_py():
        return pc.equal(pc.utf8_lower(words), "true")
    if pc.all(pc.match_substring_regex(lower, r"^\d{4}-\d\d-\d\d")).as_py():
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                return words.cast(pa.timestamp("us", zone))
    for layout in _PLAIN_DATES:
        with suppress(ValueError):
            datetime.strptime(lower[0].as_py() if len(lower) else "", layout)  # fails early
            return pa.array(pd.to_datetime(words.to_pandas(), format=layout), pa.timestamp("us"))
    return words
