"""Choosing which rows go to which part. Only positions move here, never values."""

from collections.abc import Hashable, Sequence
from itertools import compress
from numbers import Integral, Real

import numpy as np

from course_utils.tabular.errors import TableError, listed


def part_sizes(rows: int, validation: float, test: float) -> list[int]:
    """Return the number of training, validation and test rows.

    Examples
    --------
    >>> part_sizes(200, validation=0.15, test=50)
    [120, 30, 50]
    """
    held_out = [_count("validation", validation, rows), _count("test", test, rows)]
    if sum(held_out) >= rows:
        raise TableError(
            f"validation={validation} and test={test} take {sum(held_out):,} of the {rows:,} rows, "
            "which leaves none for training. Make them smaller."
        )
    return [rows - sum(held_out), *held_out]


def split(strata: np.ndarray, sizes: Sequence[int], rng: np.random.Generator) -> list[np.ndarray]:
    """Deal shuffled row positions into parts of these sizes, each stratum in proportion.

    Examples
    --------
    >>> strata = np.repeat([0, 1], [80, 20])
    >>> [int(strata[rows].sum()) for rows in split(strata, [70, 30], np.random.default_rng(0))]
    [14, 6]
    """
    left = np.bincount(strata)
    shares = []
    for later, size in reversed(list(enumerate(sizes))):
        shares.append(_share(left, size, spare=sum(map(bool, sizes[:later]))))
        left = left - shares[-1]
    counts = np.column_stack(shares[::-1])
    shuffled = rng.permutation(len(strata))
    # The smallest integer type lets NumPy use its radix sort.
    by_stratum = np.argsort(strata[shuffled].astype(np.min_scalar_type(len(left))), kind="stable")
    part_of = np.empty(len(strata), np.int8)
    part_of[by_stratum] = np.repeat(np.tile(np.arange(len(sizes)), len(left)), counts.ravel())
    return [rng.permutation(shuffled[part_of == part]) for part in range(len(sizes))]


def refuse_rare_classes(
    y: np.ndarray, classes: Sequence[object], sizes: Sequence[int], target: Hashable
) -> None:
    """Raise unless every part that has rows can have a row of every class."""
    filled = [size for size in sizes if size]
    quantity = " If the target is a quantity, pass task='regression'."
    hint = "" if isinstance(classes[0], str | bool) else quantity
    if rare := list(compress(classes, np.bincount(y) < len(filled))):
        raise TableError(
            f"The target {target!r} has a class too rare to split: {listed(rare, 5)}. Each class "
            f"needs {len(filled)} rows, one for each part. Correct its spelling, merge it with "
            f"another or drop its rows.{hint}"
        )
    if min(filled) < len(classes):
        raise TableError(
            f"The target {target!r} has {len(classes)} classes, and the smallest part has room "
            f"for {min(filled)}. Change validation= and test=, or use more rows.{hint}"
        )


def oversampled(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return positions in ``y`` that repeat each smaller class evenly, to match the largest."""
    counts = np.bincount(y)
    grown = [np.resize(np.flatnonzero(y == code), counts.max()) for code in range(len(counts))]
    return rng.permutation(np.concatenate(grown))


def _count(name: str, size: object, rows: int) -> int:
    if isinstance(size, Integral) and not isinstance(size, bool) and int(size) >= 0:
        return int(size)
    if isinstance(size, Real) and not isinstance(size, bool) and 0 <= float(size) < 1:
        return max(round(float(size) * rows), int(size != 0))
    raise ValueError(f"{name} must be a fraction below 1 or a whole number of rows, not {size!r}.")


def _share(left: np.ndarray, size: int, spare: int) -> np.ndarray:
    """Take ``size`` rows in proportion: at least one a stratum, and leaving ``spare`` of each."""
    if not size:
        return np.zeros_like(left)
    ideal, most = left * size / left.sum(), left - spare
    share = np.clip(ideal.astype(int), 1, most)
    while share.sum() < size:
        share[np.argmax(np.where(share < most, ideal - share, -np.inf))] += 1
    while share.sum() > size:
        share[np.argmax(np.where(share > 1, share - ideal, -np.inf))] -= 1
    return share
