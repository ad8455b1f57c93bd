"""The ``ColumnTransformer`` that turns a frame's columns into a matrix.

Pickled tables name this module's classes, ``_matrix`` and ``_median``, so those keep their names.
"""

import unicodedata
from collections.abc import Hashable
from typing import Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from course_utils.tabular.errors import TableError, quote_values
from course_utils.tabular.values import parse_dates

#: What a column holds. An "empty" one is numeric, and has no value in the training rows.
Kind = Literal["numbers", "dates", "durations", "labels", "empty"]
_NUMERIC_DTYPES = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_SECONDS_PER_DAY = 86_400


def make_preprocessor(kinds: dict[Hashable, Kind], one_hot: bool, scale: bool) -> ColumnTransformer:
    """Return the unfitted transformer for these columns, whose names it takes as strings."""
    labels = [str(name) for name, kind in kinds.items() if kind == "labels"]
    numeric = {str(name): kind for name, kind in kinds.items() if kind != "labels"}
    numbers = make_pipeline(
        FunctionTransformer(_matrix, feature_names_out="one-to-one", kw_args={"kinds": numeric}),
        SimpleImputer(strategy=_median, keep_empty_features=True, copy=False),
        StandardScaler(with_mean=scale, with_std=scale, copy=False),
        FunctionTransformer(np.float32, feature_names_out="one-to-one"),
    )
    steps = [("numbers", numbers, list(numeric)), ("labels", CategoryEncoder(one_hot), labels)]
    return ColumnTransformer(steps, verbose_feature_names_out=False).set_output(transform="default")


class CategoryEncoder(TransformerMixin, BaseEstimator):
    """Gives labels as codes or one-hot columns, whatever their case and the space around them."""

    def __init__(self, one_hot: bool = True) -> None:
        self.one_hot = one_hot

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        self.categories_ = {name: find_categories(column) for name, column in X.items()}
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        categories = self.categories_
        if self.one_hot:  # OneHotEncoder rejects a column with no categories
            categories = {name: labels for name, labels in categories.items() if labels}
        if not categories:
            return np.empty((len(X), 0), np.float32)
        codes = np.array([encode_labels(X[name], categories[name]) for name in categories]).T
        if not self.one_hot:
            return codes.astype(np.float32)
        ranges = [range(len(labels)) for labels in categories.values()]
        encoder = OneHotEncoder(categories=ranges, handle_unknown="ignore", dtype=np.float32)
        encoder.set_output(transform="default")
        encoder.fit(codes[:1])  # the categories are given, so there is nothing to learn
        return encoder.transform(codes).toarray()

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        if not self.one_hot:
            return np.array(list(self.categories_), dtype=object)
        names = [f"{name}={label}" for name, known in self.categories_.items() for label in known]
        return np.array(names, dtype=object)


class FeatureEncoder:
    """Receives the encoder's state from a table that was pickled in format 1."""


def infer_kind(column: pd.Series) -> Kind:
    """Say what a column holds, whatever its dtype."""
    dtype = pd.api.types.infer_dtype(parse_dates(column))
    if dtype.startswith("date") or isinstance(column.dtype, pd.PeriodDtype):
        return "dates"
    if dtype.startswith("timedelta"):
        return "durations"
    return "numbers" if dtype in _NUMERIC_DTYPES else "labels"


def to_numbers(column: pd.Series, kind: Kind) -> np.ndarray:
    """Return floats, with NaN for the gaps. Times count in days, and dates from 1970."""
    if kind == "empty" or column.isna().all():
        return np.full(len(column), np.nan)
    found = infer_kind(column)
    may_be_numerals = found == "labels" and kind == "numbers"
    if found != kind and not may_be_numerals:
        raise TableError(f"Column {column.name!r} should hold {kind}: it holds {found}.")
    try:
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        if kind == "dates":
            column = pd.to_datetime(parse_dates(column), utc=True) - pd.Timestamp("1970", tz="UTC")
        if kind in ("dates", "durations"):
            column = pd.to_timedelta(column).dt.total_seconds() / _SECONDS_PER_DAY
        if column.dtype == float:
            numbers = column.to_numpy()  # na_value would force a copy
        else:
            numbers = column.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise TableError(f"Column {column.name!r} should hold {kind}: {error}.") from None
    is_too_large = np.abs(numbers) > np.finfo(np.float32).max
    if is_too_large.any():
        rows = quote_values(column.index[is_too_large])
        raise TableError(f"Column {column.name!r} is infinite or too large in row {rows}.")
    return numbers


def find_categories(column: pd.Series) -> list[Hashable]:
    """Return the commonest spelling of each label, sorted unless the column has an order."""
    counts = column.value_counts(sort=False)
    counts = counts[counts > 0].sort_values(ascending=False, kind="stable")
    spellings: dict[str, Hashable] = {}
    for label in counts.index.tolist():
        spellings.setdefault(_normalise_label(label), label)
    spellings.pop("", None)  # a blank is a gap
    is_ordered = getattr(column.dtype, "ordered", False)
    order = column.cat.categories.get_loc if is_ordered else _numbers_first
    labels = sorted(spellings.values(), key=order)
    return [label.strip() if isinstance(label, str) else label for label in labels]


def encode_labels(column: pd.Series, categories: list[Hashable]) -> np.ndarray:
    """Return each row's position in ``categories``, or one past the last if it has none."""
    positions = {_normalise_label(label): code for code, label in enumerate(categories)}
    unknown = len(positions)
    rows, labels = pd.factorize(column)
    codes = [positions.get(_normalise_label(label), unknown) for label in labels.tolist()]
    return np.array([*codes, unknown])[rows]  # factorize gives a gap -1, which is the last


def _normalise_label(label: object) -> str:
    if isinstance(label, float) and label.is_integer():
        label = int(label)  # one gap turns a column of 1 and 2 into 1.0 and 2.0
    return unicodedata.normalize("NFKC", str(label).strip().casefold())


def _numbers_first(label: Hashable) -> tuple[int, Hashable]:
    return (0, label) if type(label) in (int, float) else (1, _normalise_label(label))


def _matrix(frame: pd.DataFrame, kinds: dict[str, Kind]) -> np.ndarray:
    return np.array([to_numbers(frame[name], kind) for name, kind in kinds.items()]).T


def _median(values: np.ndarray) -> float:
    # SimpleImputer's own "median" sorts a masked array, which is many times slower.
    return float(np.median(values)) if len(values) else 0.0
