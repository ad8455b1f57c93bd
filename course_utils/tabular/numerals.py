"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, (12), $12 and 12%."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MARKS = (".", ",")
_CURRENCIES = "$€£¥₹"


def plain_numbers(words: pa.Array) -> np.ndarray | None:
    """Return the words as floats if every one is a number as a program would write it."""
    try:
        words[:100].cast(pa.float64())  # a cast that fails is slow, so fail early
        return words.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def written_numbers(words: pa.Array, mark: str) -> np.ndarray:
    """Read each word with this decimal mark. What is not then a number becomes NaN.

    Examples
    --------
    >>> written_numbers(pa.array(["1.234,5", "(2)", "1.5", "n"]), ",").tolist()
    [1234.5, -2.0, nan, nan]
    """
    words = pc.replace_substring(words, "−", "-")
    currencies = [sign for sign in _CURRENCIES if _any(words, f"[{sign}]")]
    if len(currencies) == 1:
        sign = f"[{currencies[0]}]"
        words = pc.replace_substring_regex(words, rf"^([-(]?){sign} ?| ?{sign}$", r"\1")
    if not _all(words, r"^\(|-$"):  # (1), (2), (3) are labels, not debts
        words = pc.replace_substring_regex(words, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    if _all(words, "%$"):
        words = pc.replace_substring_regex(words, " ?%$", "e-2")

    grouping = "[, '’]" if mark == "." else "[. '’]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    number = rf"(?i)^[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf(inity)?)$"
    words = pc.if_else(pc.match_substring_regex(words, number), words, None)
    words = pc.replace_substring(pc.replace_substring_regex(words, grouping, ""), mark, ".")
    return words.cast(pa.float64()).to_numpy(zero_copy_only=False)


def are_codes(words: pa.Array, numbers: np.ndarray) -> bool:
    """Tell whether reading these as numbers would lose leading zeros or final digits.

    Examples
    --------
    >>> are_codes(pa.array(["00123", "45678"]), np.array([123.0, 45678.0]))
    True
    """
    if _any(words.filter(pc.starts_with(words, "0")), r"^0[\d ]*\d$"):
        return True
    return _any(words.filter(np.abs(numbers) >= 2**53), r"^[-+]?[\d ]+$")


def show_a_decimal_point(words: pa.Array) -> bool:
    """Tell whether any of these plain numbers has a point that cannot be grouping thousands."""
    for some in (words[:100], words):
        pointed = some.filter(pc.match_substring(some, "."))
        if not _all(pointed, r"^[-+]?[1-9]\d{0,2}\.\d{3}$"):
            return True
    return False


def _any(words: pa.Array, pattern: str) -> bool:
    return pc.any(pc.match_substring_regex(words, pattern), min_count=0).as_py()


def _all(words: pa.Array, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(words, pattern), min_count=0).as_py()
