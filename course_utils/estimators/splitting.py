"""Choosing the rows of a ``validation_split``."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd


def validation_rows(
    fraction: Any, rows: int, *, strata: np.ndarray | None, groups: Any, seed: int
) -> np.ndarray:
    """Mark about ``fraction`` of the groups of each stratum, or of the rows if there are none.

    Each stratum keeps at least one for training, so a rare class is never lost.
    """
    if not isinstance(fraction, Real) or not 0 < float(fraction) < 1:
        raise ValueError(f"validation_split must be at least 0 and under 1, and is {fraction!r}.")
    if groups is not None and len(groups) != rows:
        raise ValueError(f"groups has {len(groups)} entries, and X has {rows} rows.")
    units = (
        np.arange(rows)
        if groups is None
        else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
    )
    _, first_rows = np.unique(units, return_index=True)
    unit_strata = np.zeros(len(first_rows), int)
    if strata is not None:
        unit_strata = np.unique(strata[first_rows], axis=0, return_inverse=True)[1].ravel()

    # Shuffled within each stratum and laid end to end, so that even steps sample them all evenly.
    generator = np.random.default_rng(seed)
    order = np.lexsort([generator.random(len(unit_strata)), unit_strata])
    wanted = max(1, round(float(fraction) * len(order)))
    chosen = order[((np.arange(wanted) + 0.5) * len(order) / wanted).astype(int)]
    last_of_its_stratum = np.diff(unit_strata[order], append=-1) != 0
    all_chosen = np.bincount(unit_strata[chosen], minlength=unit_strata.max() + 1) == np.bincount(
        unit_strata
    )
    chosen = np.setdiff1d(chosen, order[last_of_its_stratum][all_chosen])
    if not len(chosen):
        raise ValueError(
            f"validation_split={fraction} leaves nothing to validate on: there are only "
            f"{len(order)} rows or groups, and each class must keep one for training."
        )
    return np.isin(units, chosen)
