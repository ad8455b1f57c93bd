"""``prepare``: from a data frame to training, validation and test parts, without leaks."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from course_utils.tabular import splitting
from course_utils.tabular.errors import TableError, as_list, listed, require_names
from course_utils.tabular.features import FeatureEncoder
from course_utils.tabular.kinds import refuse_row_numbers
from course_utils.tabular.parts import Part
from course_utils.tabular.targets import encode_target


@dataclass(frozen=True, eq=False)
class PreparedTable:
    """What ``prepare`` returns.

    Attributes
    ----------
    train, validation, test : Part
        No row is in two of them.
    classes : list or None
        The label that each value of ``y`` stands for. None if the target is a quantity.
    categories : dict
        For each column of labels, those seen in training. A label's code is its position.
    """

    train: Part
    validation: Part
    test: Part
    classes: list[Any] | None
    _encoder: FeatureEncoder = field(repr=False)

    @property
    def categories(self) -> dict[Hashable, list[Any]]:
        return {name: list(labels) for name, labels in self._encoder.categories.items()}

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        """Encode new rows as the training rows were. Columns are matched by name.

        Examples
        --------
        >>> frame = pd.DataFrame({"size": ["S", "L"] * 10, "sold": [0, 1] * 10})
        >>> prepare(frame, "sold").transform(pd.DataFrame({"size": ["s ", "XL"]})).tolist()
        [[0.0, 1.0], [0.0, 0.0]]
        """
        _require_columns(frame, list(self._encoder.kinds))
        return self._encoder.transform(frame)


def prepare(
    frame: pd.DataFrame,
    target: Hashable,
    *,
    features: Iterable[Hashable] | None = None,
    validation: float = 0.15,
    test: float = 0.15,
    encoding: Literal["one-hot", "codes"] = "one-hot",
    scale: bool = True,
    oversample: bool = False,
    task: Literal["classification", "regression"] | None = None,
    seed: int = 0,
) -> PreparedTable:
    """Split a table's rows, then fill, encode and scale them as the training rows suggest.

    Parameters
    ----------
    frame
        The table. It is not changed.
    target
        The column to predict. Classes are numbered from 0, and keep their shares in every part.
    features
        The columns to predict it from. By default, all the others.
    validation, test
        The size of each held-out part: a fraction below 1, or a whole number of rows.
    encoding
        Give each category a column of its own, or a code. A gap, or a category that training did
        not see, is all zeros or the code after the last.
    scale
        Standardise the numeric columns. Their gaps take the median in either case.
    oversample
        Repeat training rows until every class is as large as the largest.
    task
        By default, labels and up to 20 distinct whole numbers are classes, and other numbers are
        a quantity.
    seed
        The same seed gives the same split.

    Returns
    -------
    PreparedTable

    Raises
    ------
    TableError
        If a column is absent or unfit for use.

    Examples
    --------
    >>> from course_utils import datasets
    >>> table = prepare(datasets.penguins(), "species", validation=44, test=100)
    >>> len(table.train), table.classes, table.categories["sex"]
    (200, ['Adelie', 'Chinstrap', 'Gentoo'], ['female', 'male'])
    """
    if encoding not in ("one-hot", "codes"):
        raise ValueError(f"encoding must be 'one-hot' or 'codes', not {encoding!r}.")
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', not {task!r}.")
    inputs = _feature_columns(frame, target, features)
    _require_distinct_rows(frame)
    y, classes = encode_target(frame[target], task)
    if oversample and classes is None:
        raise TableError(f"Oversampling balances classes, and the target {target!r} is a quantity.")

    rng = np.random.default_rng(seed)
    sizes = splitting.part_sizes(len(frame), validation, test)
    if classes is not None:
        splitting.refuse_rare_classes(y, classes, sizes, target)
    strata = np.zeros(len(y), int) if classes is None else y
    order = np.concatenate(splitting.split(strata, sizes, rng))

    encoder = FeatureEncoder(one_hot=encoding == "one-hot", scale=scale)
    x = encoder.fit_transform(inputs, order, training=sizes[0])
    targets = pd.Series(y[order], frame.index[order], name=target)

    def part(rows: slice | np.ndarray, shuffle_seed: int | None = None) -> Part:
        return Part(x[rows], targets.iloc[rows], encoder.names, shuffle_seed)

    training_end, validation_end = sizes[0], sizes[0] + sizes[1]
    balanced = splitting.oversampled(y[order[:training_end]], rng) if oversample else None
    return PreparedTable(
        part(slice(training_end) if balanced is None else balanced, int(rng.integers(2**31))),
        part(slice(training_end, validation_end)),
        part(slice(validation_end, None)),
        classes,
        encoder,
    )


def _feature_columns(
    frame: pd.DataFrame, target: Hashable, features: Iterable[Hashable] | None
) -> pd.DataFrame:
    if not isinstance(target, Hashable):
        raise TypeError(f"target must be one column's name, not a {type(target).__name__}.")
    _require_columns(frame, [target])
    others = [name for name in frame.columns if name != target]
    names = others if features is None else list(dict.fromkeys(as_list(features)))
    if target in names:
        raise TableError(
            f"The target {target!r} is also among the features, which would hand the model the "
            "answer. Take it out of features=."
        )
    if not names:
        raise TableError(f"There is no column to predict {target!r} from.")
    _require_columns(frame, names)
    if features is None:
        for name in names:
            refuse_row_numbers(frame[name])
    return frame[names]


def _require_columns(frame: pd.DataFrame, names: list[Hashable]) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"Expected a pandas DataFrame, not a {type(frame).__name__}. read_table makes one "
            "from a file."
        )
    require_names(names, frame.columns, "column")
    if repeated := [name for name in frame.columns[frame.columns.duplicated()] if name in names]:
        raise TableError(f"More than one column is named {listed(repeated)}. Rename them.")


def _require_distinct_rows(frame: pd.DataFrame) -> None:
    if not len(frame):
        raise TableError("The table has no rows.")
    if not frame.index.is_unique:
        raise TableError(
            "The frame's index repeats, so copies of one row could land in training and in test. "
            "If you repeated rows, undo that and pass oversample=True. If they are different "
            "rows, call frame.reset_index(drop=True)."
        )
