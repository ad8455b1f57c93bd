"""Turning columns into a matrix, with everything learned from the training rows."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

from course_utils.tabular.errors import TableError
from course_utils.tabular.kinds import as_numbers, kind_of, refuse_false_labels
from course_utils.tabular.labels import Labels

#: The most categories that one column may turn into one-hot columns.
MAX_ONE_HOT = 1_000

_Parsed = tuple[np.ndarray, Mapping[Hashable, Labels]]


class FeatureEncoder:
    """Fills and scales numeric columns, and encodes the others. Numeric columns come first.

    Examples
    --------
    >>> frame = pd.DataFrame({"kg": [1.0, 3.0, None], "size": ["S", "L", "XL"]})
    >>> encoder = FeatureEncoder(one_hot=True, scale=False)
    >>> encoder.fit_transform(frame, training_rows=np.array([0, 1])).tolist()
    [[1.0, 0.0, 1.0], [3.0, 1.0, 0.0], [2.0, 0.0, 0.0]]
    >>> encoder.names
    ['kg', 'size=L', 'size=S']
    """

    def __init__(self, *, one_hot: bool, scale: bool) -> None:
        self.one_hot = one_hot
        self._numeric = make_pipeline(
            SimpleImputer(strategy=_median, keep_empty_features=True),
            StandardScaler(copy=False, with_mean=scale, with_std=scale),
        )
        self._coders: dict[Hashable, OrdinalEncoder] = {}
        self.categories: dict[Hashable, list[Any]] = {}

    def fit_transform(self, frame: pd.DataFrame, training_rows: np.ndarray) -> np.ndarray:
        """Learn from the rows at these positions, then encode every row."""
        self.kinds = {name: kind_of(column) for name, column in frame.items()}
        self._numeric_names = [name for name, kind in self.kinds.items() if kind != "labels"]
        numbers, labelled = parsed = self._parse(frame)
        for name, labels in labelled.items():
            self._learn_categories(frame[name], labels, training_rows)
        if self._numeric_names:
            training = numbers.T.take(np.sort(training_rows), axis=1).T
            self._never_filled = np.isnan(training).all(axis=0)
            self._numeric.fit(training)
        return self._encode(parsed)

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        """Encode other rows as the training rows were."""
        return self._encode(self._parse(frame))

    @property
    def names(self) -> list[Hashable]:
        """The name of each column of the matrix."""
        if not self.one_hot:
            return [*self._numeric_names, *self.categories]
        flags = (f"{name}={label}" for name, known in self.categories.items() for label in known)
        return [*self._numeric_names, *flags]

    def _parse(self, frame: pd.DataFrame) -> _Parsed:
        numbers = np.empty((len(frame), len(self._numeric_names)), order="F")
        for position, name in enumerate(self._numeric_names):
            numbers[:, position] = as_numbers(frame[name], self.kinds[name])
        label_names = (name for name, kind in self.kinds.items() if kind == "labels")
        return numbers, {name: Labels.of(frame[name]) for name in label_names}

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

    def _encode(self, parsed: _Parsed) -> np.ndarray:
        numbers, labelled = parsed
        rows, start = numbers.shape
        matrix = np.zeros((rows, len(self.names)), np.float32)
        if start and rows:
            matrix[:, :start] = self._numeric.transform(numbers)
            matrix[:, np.flatnonzero(self._never_filled)] = 0  # no scale was learned for these
        for name, labels in labelled.items():
            count = len(self.categories[name])
            codes = self._coders[name].transform(labels.keys[:, None])[:, 0] % (count + 1)
            codes = codes[labels.positions]
            if self.one_hot:
                known = np.flatnonzero(codes < count)
                matrix[known, start + codes[known]] = 1
            else:
                matrix[:, start] = codes
            start += count if self.one_hot else 1
        return matrix


def _median(values: np.ndarray) -> float:
    # SimpleImputer's own "median" sorts a masked array, which is many times slower.
    return float(np.median(values)) if len(values) else 0.0
