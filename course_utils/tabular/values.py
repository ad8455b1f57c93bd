"""Deciding what each column holds: numbers, booleans, dates or text."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from course_utils.tabular.errors import CellError

_MISSING = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
# Among words, "None" or "-" may well be an answer.
_EXCEL_ERROR = "#(div/0|value|ref|name|num|null)[!?]"
_MISSING_AMONG_NUMBERS = rf"(?i)^(none|[-.?–—]|\\N|n/?a|nan|null|{_EXCEL_ERROR})$"
_NUMERAL, _LEADING_ZERO = r"^\PL*\d(\PL|[eE])*$", r"^0[\d ]*\d$"
_AMBIGUOUS = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}\D*$"
_DATES = ["%Y/%m/%d", "%Y/%m/%d %H:%M", "%Y/%m/%d %H:%M:%S"]
_DATES += ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"]


def typed(cells: pa.ChunkedArray, missing: list[str] | None, marks: str) -> pd.Series:
    """Convert a column, or keep it as text if ``marks`` is empty.

    Unless the column shows its own, the decimal mark is ``marks[0]``, and a number such as 1,234
    is refused as ambiguous if it is written with one of ``marks[1:]``.
    """
    if marks and missing is None and (numbers := _plain_numbers(cells, marks)) is not None:
        return _narrowed(numbers, cells, np.arange(len(cells)))
    encoded = cells.dictionary_encode("encode").combine_chunks()  # handle each word only once
    words, rows = pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy()
    # Among codes of two capitals, NA is Namibia or North America.
    codes = matches(words.filter(pc.not_equal(words, "NA")), "^[A-Z]{2}$")
    usual = _MISSING[1:] if 2 * codes.sum() > len(codes) else _MISSING
    gaps = missing if missing is not None else usual if marks else []
    words = pc.if_else(pc.is_in(words, pa.array(["", *gaps])), None, words)
    if marks and (words.null_count == len(words) or matches(words, _NUMERAL).any()):
        unusual = matches(words, _MISSING_AMONG_NUMBERS) & (missing is None)
        numerals = pc.if_else(unusual, None, words)
        if (numbers := _numbers(numerals, rows, marks)) is not None:
            markers = pd.to_numeric(gaps, errors="coerce")  # -999 also stands for -999.0
            return _narrowed(np.where(np.isin(numbers, markers), np.nan, numbers), numerals, rows)
    if marks and matches(words.drop_null(), "(?i)^(true|false)$").all():
        truths = pc.equal(pc.utf8_lower(words), "true").take(rows).to_pandas()
        return truths.astype("boolean" if words.null_count else bool)
    return _by_row(as_dates(words.to_pandas()) if marks else words.to_pandas(), rows)


def shown_marks(words: pa.Array) -> str:
    """Return the decimal marks that these words show beyond doubt, the commoner first."""
    words = words.filter(matches(words, _NUMERAL) & ~matches(words, _AMBIGUOUS))
    shows = r"^[^{0}]*[{0}]\d+([eE].*)?\D*$|^\D*\d{{1,3}}([{1}]\d{{3}}){{2,}}\D*$"
    counts = {pair[0]: matches(words, shows.format(*pair)).sum() for pair in [".,", ",."]}
    return "".join(sorted(filter(counts.get, counts), key=lambda mark: -counts[mark]))


def as_dates(words: pd.Series) -> pd.Series:
    """Convert dates whose day and month cannot be confused, and return other words unchanged."""
    is_text = words.dtype != "category" and pd.api.types.infer_dtype(words) == "string"
    first = next((word for word in words if isinstance(word, str)), "") if is_text else ""
    iso = re.match(r"(\d{4}-\d\d-\d\d|\d{8}(?=T\d))(.*[Z+-])?", first)
    for layout in ["ISO8601"] if iso else _DATES if re.search(r"\d{4}", first) else []:
        with suppress(ValueError):
            return pd.to_datetime(words, format=layout, utc=bool(iso and iso[2])).dt.as_unit("us")
    return words


def _plain_numbers(words: pa.Array, marks: str) -> np.ndarray | None:
    """Read numbers as a program writes them, unless a point in them may be grouping thousands."""
    with suppress(pa.ArrowInvalid):
        words[:100].cast(pa.float64())  # a cast that fails is slow, so fail early
        if (
            marks in (".", ".,")
            or "." in shown_marks(words[:100])
            or not matches(words, r"\.").any()
        ):
            return np.asarray(words.cast(pa.float64()))
    return None


def _numbers(words: pa.Array, rows: np.ndarray, marks: str) -> np.ndarray | None:
    """Read 1,234.5 or 1.234,5, and (12), $12 and 12%. Return None for a column of text."""
    if (numbers := _plain_numbers(words, marks)) is not None:
        return numbers
    shown = shown_marks(words)
    mark, filled = (shown or marks)[0], np.asarray(words.is_valid())
    words = pc.replace_substring(words, "−", "-")
    if len(signs := "".join(s for s in "$€£¥₹" if matches(words, f"[{s}]").any())) == 1:
        words = pc.replace_substring_regex(words, rf"^([-(]?)[{signs}] ?| ?[{signs}]$", r"\1")
    if not matches(words, r"^\(|-$")[filled].all():  # (1), (2), (3) are labels, not debts
        words = pc.replace_substring_regex(words, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    doubtful = matches(words, _AMBIGUOUS)
    if matches(words, "%$")[filled].all():
        words = pc.replace_substring_regex(words, " ?%$", "e-2")
    grouping = "[, '’]" if mark == "." else "[. '’]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    number = rf"(?i)^[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf(inity)?)$"
    if (strays := filled & ~matches(words, number)).any():
        # Tickets, or the scale 1, 2, 3+, mix numbers with words on purpose. Slips are few.
        lone = strays[rows].sum() == 1 < (filled & ~strays)[rows].sum()
        is_slip = lone or len(shown) > 1 or filled.sum() > 10 * strays.sum()
        if is_slip and not matches(words, _LEADING_ZERO).any():
            advice = "Correct it, list it in missing=, or delete a line of units or notes"
            raise CellError(strays[rows], f"among numbers. {advice}")
        return None
    if marks[1:] and not shown and (doubtful & matches(words, f"[{marks[1:]}]")).any():
        raise CellError(doubtful[rows], "which may be two numbers. Pass decimal='.' or ','")
    words = pc.replace_substring(pc.replace_substring_regex(words, grouping, ""), mark, ".")
    return np.asarray(words.cast(pa.float64()))


def _narrowed(numbers: np.ndarray, words: pa.Array, rows: np.ndarray) -> pd.Series:
    """Give whole numbers as integers, or as text if they are codes that would lose digits."""
    if (numbers > np.floor(numbers)).any():
        return pd.Series(numbers[rows], copy=False)
    large = np.abs(numbers) >= 2**53
    long = large & matches(words, r"^[-+]?[\d ]+$") if large.any() else large
    padded = matches(words.filter(pc.starts_with(words, "0")), _LEADING_ZERO).any()
    if padded or 2 * long.sum() >= np.isfinite(numbers).sum() > 0:
        return _by_row(words.to_pandas(), rows)
    if long.any():
        with suppress(pa.ArrowInvalid):
            return words.cast(pa.int64()).take(rows).to_pandas(zero_copy_only=True).copy()
        raise CellError(long[rows], "which is too long for a float. Write it as in 1.2e20")
    is_whole = not (large | np.isnan(numbers)).any()
    return pd.Series(numbers[rows], dtype=np.int64 if is_whole else float)


def _by_row(by_word: pd.Series, rows: np.ndarray) -> pd.Series:
    return by_word.where(by_word.notna(), np.nan).take(rows).reset_index(drop=True)


def matches(words: pa.Array, pattern: str) -> np.ndarray:
    """Tell for each word whether the pattern occurs in it. A gap matches nothing."""
    return np.asarray(pc.fill_null(pc.match_substring_regex(words, pattern), False))
