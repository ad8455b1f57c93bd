"""Choosing which rows go to training, validation and test. Only positions move, never values."""

from collections.abc import Hashable
from numbers import Integral, Real

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.utils import resample

from course_utils.tabular.errors import TableError, quote_values
from course_utils.tabular.features import encode_labels, find_categories

_N_PARTS = 3  # training is 0, validation 1 and test 2
GROUPS_ADVICE = (
    "Pass groups= to name the column whose rows must stay together, or groups=False if the rows "
    "are independent."
)


def check_groups(column: pd.Series) -> None:
    """Raise unless every row has a group."""
    names = find_categories(column)
    if np.any(encode_labels(column, names) == len(names)):
        raise TableError(f"some of its rows have no {column.name!r}. Fill the groups in.")


def choose_groups(identifiers: list[pd.Series]) -> Hashable | None:
    """Name the identifier that keeps the rows of all of these together."""
    repeated = {
        column.name: pd.Series(_encode_groups(column))
        for column in identifiers
        if column.nunique() > 1  # a table about one patient can only be split by row
    }
    if not repeated:
        return None
    # Keeping customers together also keeps their orders together.
    for name, outer in repeated.items():
        if all(outer.groupby(inner).nunique().max() == 1 for inner in repeated.values()):
            return name
    raise TableError(
        f"The identifiers {quote_values(repeated)} repeat, and group the rows in different ways. "
        + GROUPS_ADVICE
    )


def split(
    y: np.ndarray,
    classes: list[Hashable] | None,
    groups: pd.Series | None,
    held_out: tuple[float, float],
    rng: Generator,
) -> list[np.ndarray]:
    """Return each part's rows, shuffled. Rows that have no target are in none."""
    rows = np.flatnonzero(has_target(y, classes))
    strata = y[rows] if classes else np.zeros(len(rows), int)
    sizes = np.array([_count_rows(size, len(rows)) for size in held_out])
    if groups is None:
        parts = _draw(strata, sizes, rng)
        _check_classes(parts, strata, sizes, classes)
    else:
        try:
            parts = _draw_groups(strata, _encode_groups(groups.iloc[rows]), sizes, rng)
            _check_classes(parts, strata, sizes, classes)
        except TableError as error:
            context = f"with the rows of each {groups.name!r} kept together"
            raise TableError(f"{context}, {error} {GROUPS_ADVICE}") from None
    return [rng.permutation(rows[parts == part]) for part in range(_N_PARTS)]


def has_target(y: np.ndarray, classes: list[Hashable] | None) -> np.ndarray:
    """Tell for each row whether its target is known."""
    return y < len(classes) if classes else ~np.isnan(y)


def oversample(y: np.ndarray, rng: Generator) -> np.ndarray:
    """Return positions in ``y`` that repeat each smaller class evenly, to match the largest."""
    largest = np.bincount(y).max()
    by_class = [np.resize(np.flatnonzero(y == code), largest) for code in np.unique(y)]
    return rng.permutation(np.concatenate(by_class))


def _check_classes(
    parts: np.ndarray, strata: np.ndarray, sizes: np.ndarray, classes: list[Hashable] | None
) -> None:
    """Raise unless each class is in every part that was asked for."""
    if classes is None:
        return
    is_wanted = [True, *(sizes > 0)]
    is_absent = (_count_strata(parts, strata)[is_wanted] == 0).any(axis=0)
    if absent := quote_values(classes[code] for code in np.flatnonzero(is_absent)):
        raise TableError(
            f"some part would have no {absent} among its {len(classes)} classes. Merge or drop "
            "a rare class, enlarge a small part, or pass task='regression' for a quantity."
        )


def _count_rows(size: float, n_rows: int) -> int:
    if isinstance(size, Integral) and size >= 0:
        return int(size)
    if isinstance(size, Real) and 0 <= size < 1:
        return max(round(size * n_rows), 1) if size else 0
    raise ValueError(f"validation and test must be a fraction or a count, not {size!r}.")


def _encode_groups(column: pd.Series) -> np.ndarray:
    """Number each row's group. A row that has none is a group of its own."""
    names = find_categories(column)
    groups = encode_labels(column, names)
    is_gap = groups == len(names)
    groups[is_gap] += np.arange(is_gap.sum())
    return groups


def _draw_groups(
    strata: np.ndarray, groups: np.ndarray, sizes: np.ndarray, rng: Generator
) -> np.ndarray:
    """Number each row's part by drawing whole groups, each counted with its rarest stratum."""
    stratum_sizes = pd.Series(np.bincount(strata)[strata])
    rarest_rows = stratum_sizes.groupby(groups).idxmin()
    n_groups = np.round(sizes / len(strata) * len(rarest_rows)).astype(int)
    n_groups[(sizes > 0) & (n_groups == 0)] = 1
    return _draw(strata[rarest_rows], n_groups, rng)[groups]


def _draw(strata: np.ndarray, sizes: np.ndarray, rng: Generator) -> np.ndarray:
    """Number each row's part, keeping the strata in proportion and, if possible, in every part."""
    if sizes.sum() >= len(strata):
        raise TableError(f"holding out {sizes.sum()} of {len(strata)} leaves none for training.")
    parts = np.zeros(len(strata), np.int8)
    compact = strata.astype(np.min_scalar_type(strata.max()))  # NumPy sorts these far faster
    for part, size in [(2, sizes[1]), (1, sizes[0])]:
        if size:
            remaining = np.flatnonzero(parts == 0)
            drawn = resample(
                remaining,
                replace=False,
                n_samples=size,
                stratify=compact[remaining],
                random_state=rng.integers(2**31),
            )
            parts[drawn] = part

    # A part that lacks a stratum swaps a row of its commonest stratum for one.
    for part, absent in np.argwhere(_count_strata(parts, strata) == 0):
        counts = _count_strata(parts, strata)
        donor = counts[:, absent].argmax()
        commonest = counts[part].argmax()
        if counts[donor, absent] > 1 and counts[part, commonest] > 1:
            taken = np.argmax((parts == donor) & (strata == absent))
            given = np.argmax((parts == part) & (strata == commonest))
            parts[taken] = part
            parts[given] = donor
    return parts


def _count_strata(parts: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return the numbers of rows, with shape (parts, strata)."""
    n_strata = strata.max() + 1
    return np.array([np.bincount(strata[parts == n], minlength=n_strata) for n in range(_N_PARTS)])
