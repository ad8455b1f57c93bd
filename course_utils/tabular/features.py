"""Turning columns into a matrix, with everything learned from the training rows."""

from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

from course_utils.tabular.errors import TableError
from course_utils.tabular.kinds import as_numbers, kind_of, refuse_false_labels
from course_utils.tabular.labels import Labels

#: The most categories that one column may turn into one-hot columns.
MAX_ONE_HOT = 1_000
# Whole-table temporaries cost more than the arithmetic, so rows go through in blocks.
_CELLS_IN_A_BLOCK = 1_000_000


class FeatureEncoder:
    """Fills and scales numeric columns, and encodes the others. Numeric columns come first.

    Examples
    --------
    >>> frame = pd.DataFrame({"kg": [1.0, 3.0, None], "size": ["S", "L", "XL"]})
    >>> encoder = FeatureEncoder(one_hot=True, scale=False)
    >>> encoder.fit_transform(frame, order=np.arange(3), training=2).tolist()
    [[1.0, 0.0, 1.0], [3.0, 1.0, 0.0], [2.0, 0.0, 0.0]]
    >>> encoder.names
    ['kg', 'size=L', 'size=S']
    """

    def __init__(self, *, one_hot: bool, scale: bool) -> None:
        self.one_hot = one_hot
        self._imputer = SimpleImputer(strategy=_median, keep_empty_features=True, copy=False)
        self._scaler = StandardScaler(with_mean=scale, with_std=scale, copy=False)
        self._coders: dict[Hashable, OrdinalEncoder] = {}
        self.categories: dict[Hashable, list[Any]] = {}

    def fit_transform(self, frame: pd.DataFrame, order: np.ndarray, training: int) -> np.ndarray:
        """Encode all the rows in this order, learning from the first ``training`` of them."""
        self.kinds = {name: kind_of(column) for name, column in frame.items()}
        self._numeric_names = [name for name, kind in self.kinds.items() if kind != "labels"]
        numbers, labelled = self._parse(frame)
        training_rows = np.sort(order[:training])
        for name, labels in labelled.items():
            self._learn_categories(frame[name], labels, training_rows)
        if numbers:
            self._learn_medians_and_scales(numbers, training_rows)
        return self._encode(numbers, labelled, order)

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        """Encode other rows as the training rows were."""
        return self._encode(*self._parse(frame), np.arange(len(frame)))

    @property
    def names(self) -> list[Hashable]:
        """The name of each column of the matrix."""
        if not self.one_hot:
            return [*self._numeric_names, *self.categories]
        flags = (f"{name}={label}" for name, known in self.categories.items() for label in known)
        return [*self._numeric_names, *flags]

    def _parse(self, frame: pd.DataFrame) -> tuple[list[np.ndarray], dict[Hashable, Labels]]:
        numbers = [as_numbers(frame[name], self.kinds[name]) for name in self._numeric_names]
        label_names = (name for name, kind in self.kinds.items() if kind == "labels")
        return numbers, {name: Labels.of(frame[name]) for name in label_names}

    def _learn_medians_and_scales(self, numbers: list[np.ndarray], rows: np.ndarray) -> None:
        training = np.empty((len(rows), len(numbers)), order="F")
        for position, column in enumerate(numbers):
            training[:, position] = column[rows]
        self._never_filled = np.flatnonzero(np.isnan(training).all(axis=0))
        self._imputer.fit(training)
        for block in _blocks(*training.shape):
            self._scaler.partial_fit(self._imputer.transform(training[block]))

    def _learn_categories(self, column: pd.Series, labels: Labels, rows: np.ndarray) -> None:
        known = labels.tally(rows)
        self.categories[column.name] = categories = list(known.values())
        refuse_false_labels(column, categories, len(rows))
        if self.one_hot and len(known) > MAX_ONE_HOT:
            raise TableError(
                f"Column {column.name!r} has {len(known):,} categories, and one-hot encoding takes "
                f"at most {MAX_ONE_HOT:,}. Group them, leave it out, or pass encoding='codes'."
            )
        # The gap's key, "", goes last, and a label that training never saw shares its code.
        coder = OrdinalEncoder(
            categories=[[*known, ""]],
            handle_unknown="use_encoded_value",
            unknown_value=-1,
            dtype=int,
        )
        self._coders[column.name] = coder.fit(np.array([[""]], dtype=object))

    def _encode(
        self, numbers: list[np.ndarray], labelled: dict[Hashable, Labels], order: np.ndarray
    ) -> np.ndarray:
        matrix = np.empty((len(order), len(self.names)), np.float32)
        destinations = np.empty_like(order)
        destinations[order] = np.arange(len(order))
        codes = {
            name: self._coders[name].transform(labels.keys[:, None])[:, 0]
            for name, labels in labelled.items()
        }

        def encode(block: slice) -> None:
            rows = np.zeros((len(destinations[block]), matrix.shape[1]), np.float32)
            start = len(numbers)
            if numbers:
                filled = self._imputer.transform(np.array([column[block] for column in numbers]).T)
                rows[:, :start] = self._scaler.transform(filled)
                rows[:, self._never_filled] = 0  # no scale was learned for these
            for name, labels in labelled.items():
                count = len(self.categories[name])
                row_codes = codes[name][labels.positions[block]] % (count + 1)
                if self.one_hot:
                    known = np.flatnonzero(row_codes < count)
                    rows[known, start + row_codes[known]] = 1
                else:
                    rows[:, start] = row_codes
                start += count if self.one_hot else 1
            matrix[destinations[block]] = rows

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            list(pool.map(encode, _blocks(*matrix.shape)))
        return matrix


def _blocks(rows: int, columns: int) -> list[slice]:
    size = _CELLS_IN_A_BLOCK // (columns + 1) + 1
    return [slice(start, start + size) for start in range(0, rows, size)]


def _median(values: np.ndarray) -> float:
    # SimpleImputer's own "median" sorts a masked array, which is many times slower.
    return float(np.median(values)) if len(values) else 0.0
