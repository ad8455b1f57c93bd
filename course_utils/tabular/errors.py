"""The error that a faulty table raises, and the check for misspelt names."""

from collections.abc import Hashable, Iterable
from difflib import get_close_matches


class TableError(ValueError):
    """A table is broken or ambiguous. The message says where, why and what to do."""


def require_names(wanted: Iterable[Hashable], present: Iterable[Hashable], kind: str) -> None:
    """Raise unless every wanted name is present, and suggest the nearest one.

    Examples
    --------
    >>> require_names(["Agee"], ["age", "bmi"], "column")
    Traceback (most recent call last):
    course_utils.tabular.errors.TableError: There is no column 'Agee'. Did you mean 'age'?
    """
    names = dict.fromkeys(present)
    for name in wanted:
        if name in names:
            continue
        by_spelling = {str(known).casefold(): known for known in names}
        if nearest := get_close_matches(str(name).casefold(), by_spelling, n=1):
            advice = f"Did you mean {by_spelling[nearest[0]]!r}?"
        else:
            advice = f"Choose from {listed(names)}."
        raise TableError(f"There is no {kind} {name!r}. {advice}")


def listed(values: Iterable[object], most: int = 15) -> str:
    """Quote the first few values for a message.

    Examples
    --------
    >>> listed("abc", most=2)
    "'a', 'b' and 1 more"
    """
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(repr, values[:most])) + rest


def as_list(one_or_many: object) -> list:
    """Let an option take one value where it expects a list. A string is one value."""
    if isinstance(one_or_many, Iterable) and not isinstance(one_or_many, str):
        return list(one_or_many)
    return [one_or_many]
