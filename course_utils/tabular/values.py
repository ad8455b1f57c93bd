"""Deciding what each column holds: numbers, booleans, dates or text.

Each distinct word is parsed once. ``words`` are those, and ``rows`` gives each row's word.
"""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from course_utils.tabular.errors import CellError

_MISSING = ["N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
_EXCEL_ERROR = "#(div/0|value|ref|name|num|null)[!?]"
# Among words, "None" or "-" may well be an answer.
_MISSING_AMONG_NUMBERS = rf"(?i)^(none|[-.?–—]|\\N|n/?a|nan|null|{_EXCEL_ERROR})$"
_NUMERAL = r"^\PL*\d(\PL|[eE])*$"  # digits, and no letter but an exponent's
_LEADING_ZERO = r"^0[\d ]*\d$"
_AMBIGUOUS = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}\D*$"  # 1,234 or 1.234
_DATE_FORMATS = ["%Y/%m/%d", "%Y/%m/%d %H:%M", "%Y/%m/%d %H:%M:%S"]
_DATE_FORMATS += ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"]


class DecimalMark(NamedTuple):
    """How to read a column that does not show its own decimal mark."""

    default: str
    ambiguous: str = ""  # the marks with which a number such as 1,234 is an error


def infer_decimal_mark(cells: pa.Array, separator: str | None) -> DecimalMark:
    """Return what a sample of the file's cells, and its separator, say of its decimal mark."""
    evident = _evident_marks(cells)
    customary = {",": ".", ";": ","}.get(separator or "")
    if len(evident) == 1:
        if customary is None or customary == evident[0]:
            return DecimalMark(evident[0])
        # One odd column, such as a list "1,2", must not make 1234 of 1.234.
        return DecimalMark(evident[0], ambiguous=customary)
    if evident or customary == ",":
        return DecimalMark(".", ambiguous=".,")
    return DecimalMark(".", ambiguous=",")


def parse_text(cells: pa.ChunkedArray, missing: list[str]) -> pd.Series:
    """Keep a column as text."""
    words, rows = _factorize(cells)
    return _take(_mask(words, missing).to_pandas(), rows)


def parse_column(cells: pa.ChunkedArray, missing: list[str] | None, mark: DecimalMark) -> pd.Series:
    """Convert a column to numbers, booleans or dates, or else keep it as text."""
    if missing is None and (numbers := _parse_plain_numbers(cells, mark)) is not None:
        return _downcast(numbers, cells, np.arange(len(cells)))

    words, rows = _factorize(cells)
    markers = _default_markers(words) if missing is None else missing
    words = _mask(words, markers)
    if words.null_count == len(words) or matches(words, _NUMERAL).any():
        numerals = words
        if missing is None:
            numerals = pc.if_else(matches(words, _MISSING_AMONG_NUMBERS), None, words)
        if (numbers := _parse_numbers(numerals, rows, mark)) is not None:
            numeric_markers = pd.to_numeric(markers, errors="coerce")  # -999 is also -999.0
            numbers = np.where(np.isin(numbers, numeric_markers), np.nan, numbers)
            return _downcast(numbers, numerals, rows)
    if matches(words.drop_null(), "(?i)^(true|false)$").all():
        is_true = pc.equal(pc.utf8_lower(words), "true")
        return is_true.take(rows).to_pandas().astype("boolean" if words.null_count else bool)
    return _take(parse_dates(words.to_pandas()), rows)


def parse_dates(words: pd.Series) -> pd.Series:
    """Convert dates whose day and month cannot be confused, and return other words unchanged."""
    if words.dtype == "category" or pd.api.types.infer_dtype(words) != "string":
        return words
    first = next((word for word in words if isinstance(word, str)), "")
    if not re.search(r"\d{4}", first):
        return words
    iso = re.match(r"(\d{4}-\d\d-\d\d|\d{8}(?=T\d))(?P<offset>.*[Z+-])?", first)
    formats = ["ISO8601"] if iso else _DATE_FORMATS
    has_offset = bool(iso and iso["offset"])
    for date_format in formats:
        with suppress(ValueError):
            return pd.to_datetime(words, format=date_format, utc=has_offset).dt.as_unit("us")
    return words


def matches(words: pa.Array, pattern: str) -> np.ndarray:
    """Tell for each word whether the pattern occurs in it. A gap matches nothing."""
    return np.asarray(pc.fill_null(pc.match_substring_regex(words, pattern), False))


def _factorize(cells: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    encoded = cells.dictionary_encode(null_encoding="encode").combine_chunks()
    return pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy()


def _take(values: pd.Series, rows: np.ndarray) -> pd.Series:
    values = values.where(values.notna(), np.nan)  # pandas 2 would keep Arrow's None
    return values.take(rows).reset_index(drop=True)


def _mask(words: pa.Array, markers: list[str]) -> pa.Array:
    return pc.if_else(pc.is_in(words, pa.array(["", *markers])), None, words)


def _default_markers(words: pa.Array) -> list[str]:
    # Among codes of two capitals, NA is Namibia or North America.
    others = words.filter(pc.not_equal(words, "NA"))
    are_codes = matches(others, "^[A-Z]{2}$").sum() > len(others) / 2
    return _MISSING if are_codes else ["NA", *_MISSING]


def _evident_marks(words: pa.Array) -> list[str]:
    """Return the decimal marks that these words show beyond doubt, the commoner first."""
    words = words.filter(matches(words, _NUMERAL) & ~matches(words, _AMBIGUOUS))
    counts = {}
    for decimal, thousands in [(".", ","), (",", ".")]:
        fraction = rf"^[^{decimal}]*[{decimal}]\d+([eE].*)?\D*$"
        millions = rf"^\D*\d{{1,3}}([{thousands}]\d{{3}}){{2,}}\D*$"
        if count := matches(words, f"{fraction}|{millions}").sum():
            counts[decimal] = count
    return sorted(counts, key=lambda mark: -counts[mark])


def _parse_plain_numbers(words: pa.Array, mark: DecimalMark) -> np.ndarray | None:
    """Read numbers as a program writes them, unless a point in them may be grouping thousands."""
    sample = words[:100]
    with suppress(pa.ArrowInvalid):
        sample.cast(pa.float64())  # a cast that fails is slow, so fail early
        point_is_decimal = mark.default == "." and "." not in mark.ambiguous
        if point_is_decimal or "." in _evident_marks(sample) or not matches(words, r"\.").any():
            return np.asarray(words.cast(pa.float64()))
    return None


def _parse_numbers(words: pa.Array, rows: np.ndarray, mark: DecimalMark) -> np.ndarray | None:
    """Read 1,234.5 or 1.234,5, and (12), $12 and 12%. Return None for a column of text."""
    if (numbers := _parse_plain_numbers(words, mark)) is not None:
        return numbers
    evident = _evident_marks(words)
    decimal = evident[0] if evident else mark.default
    is_filled = np.asarray(words.is_valid())
    words = _normalise_signs(words)
    is_ambiguous = matches(words, _AMBIGUOUS)
    if matches(words.drop_null(), "%$").all():
        words = pc.replace_substring_regex(words, " ?%$", "e-2")

    thousands = "[, '’]" if decimal == "." else "[. '’]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)"
    number = rf"(?i)^[-+]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf(inity)?)$"
    is_number = matches(words, number)
    is_word = is_filled & ~is_number
    if is_word.any():
        # Tickets, or the scale 1, 2, 3+, mix numbers with words on purpose. Slips are few.
        is_one_cell = is_word[rows].sum() == 1 and is_number[rows].sum() > 1
        are_few = is_word.sum() < is_filled.sum() / 10
        is_slip = is_one_cell or are_few or len(evident) > 1
        if is_slip and not matches(words, _LEADING_ZERO).any():
            advice = "Correct it, list it in missing=, or delete a line of units or notes"
            raise CellError(is_word[rows], f"among numbers. {advice}")
        return None
    is_unsettled = mark.ambiguous and not evident
    if is_unsettled and matches(words.filter(is_ambiguous), f"[{mark.ambiguous}]").any():
        raise CellError(is_ambiguous[rows], "which may be two numbers. Pass decimal='.' or ','")
    words = pc.replace_substring_regex(words, thousands, "")
    words = pc.replace_substring(words, decimal, ".")
    return np.asarray(words.cast(pa.float64()))


def _normalise_signs(words: pa.Array) -> pa.Array:
    """Drop the sign of a column's one currency, and write (12) and 12- as -12."""
    words = pc.replace_substring(words, "−", "-")
    currencies = [sign for sign in "$€£¥₹" if matches(words, f"[{sign}]").any()]
    if len(currencies) == 1:
        sign = f"[{currencies[0]}]"
        words = pc.replace_substring_regex(words, rf"^([-(]?){sign} ?| ?{sign}$", r"\1")
    if matches(words.drop_null(), r"^\(|-$").all():  # (1), (2), (3) are labels, not debts
        return words
    return pc.replace_substring_regex(words, r"^\((.+)\)$|^(.+)-$", r"-\1\2")


def _downcast(numbers: np.ndarray, words: pa.Array, rows: np.ndarray) -> pd.Series:
    """Give whole numbers as integers, or as text if they are codes that would lose digits."""
    if (numbers > np.floor(numbers)).any():
        return pd.Series(numbers[rows], copy=False)
    is_large = np.abs(numbers) >= 2**53  # from here on, floats skip whole numbers
    loses_digits = is_large
    if is_large.any():
        loses_digits = is_large & matches(words, r"^[-+]?[\d ]+$")
    is_padded = matches(words.filter(pc.starts_with(words, "0")), _LEADING_ZERO).any()
    is_mostly_long = loses_digits.any() and loses_digits.sum() >= np.isfinite(numbers).sum() / 2
    if is_padded or is_mostly_long:
        return _take(words.to_pandas(), rows)
    if loses_digits.any():
        with suppress(pa.ArrowInvalid):
            return words.cast(pa.int64()).take(rows).to_pandas(zero_copy_only=True).copy()
        raise CellError(loses_digits[rows], "which is too long for a float. Write it as in 1.2e20")
    needs_floats = is_large.any() or np.isnan(numbers).any()
    return pd.Series(numbers[rows], dtype=float if needs_floats else np.int64)
