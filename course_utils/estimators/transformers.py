"""Ready-made hooks."""

from collections.abc import Mapping, Sequence
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from course_utils.estimators.hooks import Data
from course_utils.estimators.inputs import Features, to_model_inputs
from course_utils.estimators.parameters import suggestion
from course_utils.training.arrays import Array, map_arrays

Selection: TypeAlias = int | str | slice | Sequence[int | str]


class SplitColumns(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A ``feature_encoder`` that splits one table into a model's several inputs.

    Parameters
    ----------
    columns
        A list of selections gives a list of inputs, and a dict of them gives a dict. A selection
        is a list of names or positions, a single one, or a slice of positions.

    Examples
    --------
    >>> import pandas as pd
    >>> from course_utils.estimators import SplitColumns
    >>> table = pd.DataFrame({"length": [39.1], "depth": [18.7], "mass": [3750.0]})
    >>> SplitColumns({"bill": ["length", "depth"], "body": [2]}).fit_transform(table)
    {'bill': array([[39.1, 18.7]]), 'body': array([[3750.]])}
    """

    def __init__(self, columns: Sequence[Selection] | Mapping[str, Selection]) -> None:
        self.columns = columns

    def fit(self, X: Features, y: None = None) -> Self:
        """Check the selections against ``X``."""
        self.n_features_in_ = X.shape[1]
        self.transform(X[:1])
        return self

    def transform(self, X: Features) -> list[Array] | dict[str, Array]:
        """Return one two-dimensional array for each selection."""
        if isinstance(self.columns, Mapping):
            return {name: _select(X, columns) for name, columns in self.columns.items()}
        return [_select(X, columns) for columns in self.columns]


class GroupRows(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A ``dataset_transformer`` that gathers the rows of each group into one ragged sequence.

    Rows keep their order within a group, and need not be adjacent. A group has one target and
    the mean of its rows' weights. Each row of ``X`` gets its group's prediction.

    Parameters
    ----------
    column
        The name or position of the column that holds the group's id. The model does not see it.

    Examples
    --------
    >>> import numpy as np
    >>> from course_utils.estimators import GroupRows
    >>> x = np.array([[7, 0.5], [3, 1.0], [7, 1.5]])
    >>> data = GroupRows(0).fit_transform({"x": x, "y": np.array([1, 0, 1])})
    >>> data["x"].to_list(), data["y"].tolist(), data["row_index"].tolist()
    ([[[0.5], [1.5]], [[1.0]]], [1, 0], [0, 1, 0])
    """

    def __init__(self, column: int | str = 0) -> None:
        self.column = column

    def fit(self, data: Data, y: None = None) -> Self:
        """Note how many features each step of a sequence has."""
        self.n_step_features_ = data["x"].shape[1] - 1
        return self

    def get_metadata(self) -> dict[str, int]:
        """Give the builder ``meta["n_step_features_"]``."""
        return {"n_step_features_": self.n_step_features_}

    def get_groups(self, data: Data) -> np.ndarray:
        """Return each row's group, numbered from 0, so that a validation split cuts none."""
        table = _as_table(data["x"])
        groups, _ = pd.factorize(table.iloc[:, _position(table, self.column)])
        if np.any(groups < 0):
            raise ValueError(f"The group column {self.column!r} has gaps.")
        return groups

    def transform(self, data: Data) -> Data:
        """Replace rows by sequences, and record each row's sequence under ``"row_index"``."""
        table, groups = _as_table(data["x"]), self.get_groups(data)
        features = np.delete(np.arange(table.shape[1]), _position(table, self.column))
        order, lengths = np.argsort(groups, kind="stable"), np.bincount(groups)
        starts = np.cumsum(lengths) - lengths

        def one_for_each_group(targets: Array) -> np.ndarray:
            targets = np.asarray(targets)
            first = targets[order[starts]]
            if not np.array_equal(first[groups], targets):
                raise ValueError(
                    f"Rows of one group have different targets. Is {self.column!r} the column of "
                    "group ids, and has it reached this step unchanged?"
                )
            return first

        def mean_of_each_group(weights: Array) -> np.ndarray:
            return (np.add.reduceat(np.asarray(weights)[order], starts).T / lengths).T

        steps = to_model_inputs(table.iloc[order, features])
        return data | {
            "x": tf.RaggedTensor.from_row_lengths(steps.astype(float), lengths),
            "y": map_arrays(one_for_each_group, data.get("y")),
            "sample_weight": map_arrays(mean_of_each_group, data.get("sample_weight")),
            "row_index": groups,
        }


def _as_table(x: Features) -> pd.DataFrame:
    return pd.DataFrame(sparse.csr_array(x).toarray() if sparse.issparse(x) else x)


def _select(X: Features, selection: Selection) -> Array:
    if not isinstance(selection, slice):
        selection = [_position(X, column) for column in np.array(selection, object, ndmin=1)]
    return to_model_inputs(X.iloc[:, selection] if isinstance(X, pd.DataFrame) else X[:, selection])


def _position(X: Features, column: int | str) -> int:
    if not isinstance(column, str):
        if not -X.shape[1] <= column < X.shape[1]:
            raise ValueError(f"There is no column {column}: X has {X.shape[1]} columns.")
        return int(column)
    columns = list(getattr(X, "columns", ()))
    names = [name for name in columns if isinstance(name, str)]
    if not names:
        raise ValueError(
            f"X has no column names, so {column!r} cannot be found. Use positions, or keep the "
            'names by calling set_output(transform="pandas") on the steps before.'
        )
    if column not in names:
        raise ValueError(f"X has no column {column!r}.{suggestion(column, names)}")
    return columns.index(column)
