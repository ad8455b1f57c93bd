"""Columns of labels, in which case and surrounding space make no difference."""

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from course_utils.tabular.errors import TableError


@dataclass(frozen=True)
class Labels:
    """A column held as its distinct spellings, so that text is handled once and not once a row.

    Examples
    --------
    >>> labels = Labels.of(pd.Series(["Yes", " yes", "no", None, "Yes"]))
    >>> labels.tally(np.arange(5))
    {'no': 'no', 'yes': 'Yes'}
    """

    spellings: list[Any]
    #: What each spelling is compared by. The last is "", for the gaps.
    keys: np.ndarray
    #: Each row's position in both. A gap has -1.
    positions: np.ndarray
    ordered: bool

    @classmethod
    def of(cls, column: pd.Series) -> "Labels":
        ordered = isinstance(column.dtype, pd.CategoricalDtype) and bool(column.cat.ordered)
        try:
            positions, distinct = pd.factorize(column, sort=ordered)
        except (TypeError, NotImplementedError):
            raise TableError(
                f"Column {column.name!r} holds lists or other containers. Give each of their "
                "items a column, or leave it out."
            ) from None
        spellings = [v.strip() if isinstance(v, str) else v for v in distinct.tolist()]
        keys = np.array([*map(_key, spellings), ""], dtype=object)
        return cls(spellings, keys, positions.astype(np.int32), ordered)

    def filled(self) -> np.ndarray:
        """Tell for each row whether it has a label."""
        return (self.keys != "")[self.positions]

    def tally(self, rows: np.ndarray) -> dict[str, Any]:
        """Map the key of each label in these rows to its commonest spelling, in sorted order."""
        counts = np.bincount(self.positions[rows] + 1, minlength=len(self.keys))[1:]
        commonest: dict[str, int] = {}
        for position in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
            commonest.setdefault(self.keys[position], position)
        commonest.pop("", None)

        def rank(key: str) -> tuple[bool, Any]:
            spelling = self.spellings[commonest[key]]
            if self.ordered:
                return False, commonest[key]
            return (False, spelling) if isinstance(spelling, int | float) else (True, key)

        return {key: self.spellings[commonest[key]] for key in sorted(commonest, key=rank)}


def _key(label: object) -> str:
    if isinstance(label, float) and label.is_integer():
        label = int(label)  # one gap turns a column of 1 and 2 into 1.0 and 2.0
    return unicodedata.normalize("NFKC", str(label).casefold())
