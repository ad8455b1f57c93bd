"""``prepare``: from a data frame to training, validation and test parts, without leaks."""

import warnings
from collections.abc import Hashable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.compose import ColumnTransformer

from course_utils.tabular import screening, splitting
from course_utils.tabular.errors import TableError, as_list, check_columns, quote_values
from course_utils.tabular.features import Kind, find_categories, make_preprocessor
from course_utils.tabular.parts import Part


@dataclass(frozen=True, eq=False)
class PreparedTable:
    """What ``prepare`` returns: three parts with no row in common, and how they were encoded."""

    train: Part
    validation: Part
    test: Part
    classes: list[Hashable] | None  #: The label of each value of ``y``. None for a quantity.
    left_out: dict[Hashable, str]  #: The columns that were found unfit, each with the reason.
    _names: dict[str, Hashable] = field(repr=False)
    _preprocessor: ColumnTransformer = field(repr=False)

    @property
    def categories(self) -> dict[Hashable, list[Hashable]]:
        """For each column of labels, those seen in training. A label's code is its position."""
        known = getattr(self._preprocessor["labels"], "categories_", {})
        return {self._names[name]: list(labels) for name, labels in known.items()}

    @property
    def preprocessor(self) -> ColumnTransformer:
        """A copy of the fitted transformer, so that a ``Pipeline`` may refit it without harm."""
        return deepcopy(self._preprocessor)

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        """Encode new rows as the training rows were. Columns are matched by name."""
        names = list(self._names.values())
        check_columns(frame, names)
        return _transform(self._preprocessor, frame[names])

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_encoder" in state:
            state = _upgrade_format_1(state)
        vars(self).update(state)


def _upgrade_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Move what a pickled ``FeatureEncoder`` had learned into a ``ColumnTransformer``."""
    encoder = state.pop("_encoder")
    kinds = dict(encoder.kinds)
    for position in getattr(encoder, "_never_filled", []):
        kinds[encoder._numeric_names[position]] = "empty"
    names = {str(name): name for name in kinds}
    preprocessor = make_preprocessor(kinds, encoder.one_hot, encoder._scaler.with_std)
    preprocessor.fit(pd.DataFrame(np.nan, index=[0], columns=list(names)))  # creates the steps
    numbers = preprocessor["numbers"]
    numbers.set_params(simpleimputer=encoder._imputer, standardscaler=encoder._scaler)
    categories = {str(name): labels for name, labels in encoder.categories.items()}
    preprocessor["labels"].categories_ = categories
    return state | {"left_out": {}, "_names": names, "_preprocessor": preprocessor}


def prepare(
    frame: pd.DataFrame,
    target: Hashable,
    *,
    features: Iterable[Hashable] | None = None,
    groups: Hashable | None = None,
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
        The table, which is not changed.
    target
        The name of the column to predict.
    features
        The columns to use. By default, all but those that ``left_out`` lists.
    groups
        A column, such as the patient, whose equal values must stay in one part. It is no feature.
        By default it is an identifier that repeats, if there is one. ``False`` splits by row.
    validation
        The rows held out for making choices: a fraction below 1, or a whole number of them.
    test
        The rows held out for the final score, given in the same way.
    encoding
        Give each category a column of its own, or a code.
    scale
        Standardise the numeric columns. Their gaps take the median in either case.
    oversample
        Repeat training rows until every class is as large as the largest.
    task
        By default, labels and up to 20 distinct whole numbers are classes.
    seed
        The same seed gives the same split.

    Examples
    --------
    >>> from course_utils import datasets
    >>> from course_utils.tabular import prepare
    >>> table = prepare(datasets.penguins(), "species", validation=44, test=100)
    >>> len(table.train), table.classes, table.categories["sex"]
    (200, ['Adelie', 'Chinstrap', 'Gentoo'], ['female', 'male'])
    """
    if encoding not in ("one-hot", "codes"):
        raise ValueError(f"encoding must be 'one-hot' or 'codes', not {encoding!r}.")
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', not {task!r}.")
    group_name = None if groups is False else groups
    names = _check_features(frame, target, features, group_name)
    is_chosen = features is not None
    one_hot = encoding == "one-hot"
    rng = np.random.default_rng(seed)

    # Faults are collected, so that one error can name them all.
    kinds, left_out, faults = _screen(frame[names], is_chosen)
    if groups is None:
        try:
            group_name = _find_groups(frame.drop(columns=[target, *kinds]))
        except TableError as error:
            faults.append(str(error))
    try:
        y, classes = screening.encode_target(frame[target], task)
        if oversample and classes is None:
            raise TableError("it is a quantity, and oversampling balances classes.")
        group_column = None if group_name is None else frame[group_name]
        if group_column is not None and groups is not None:
            splitting.check_groups(group_column[splitting.has_target(y, classes)])
        parts = splitting.split(y, classes, group_column, (validation, test), rng)
    except TableError as error:
        faults.append(f"The target {target!r}: {error}")
    if faults:
        raise TableError("\n".join(faults))
    train_rows, validation_rows, test_rows = parts

    if is_chosen or group_name is not None:
        left_out |= _screen_new_labels(frame, kinds, train_rows, test_rows, is_chosen)
        kinds = {name: kind for name, kind in kinds.items() if name not in left_out}
    if not kinds:
        raise TableError(
            f"There is no column to predict from. Left out: {left_out}. Use features=."
        )
    if one_hot and is_chosen:
        _check_one_hot(frame, kinds)
    _warn_left_out(left_out, target, n_unlabelled=len(frame) - sum(map(len, parts)))
    if groups is None and group_name is not None:
        _warn_grouped(group_name, parts)

    inputs = _text_as_categories(frame, kinds)
    training = inputs.iloc[train_rows]
    _warn_leaks(training, kinds, y[train_rows], target)
    for name, kind in kinds.items():
        if kind != "labels" and training[name].isna().all():
            kinds[name] = "empty"
    preprocessor = make_preprocessor(kinds, one_hot, scale)
    with parallel_config("threading", n_jobs=2 if len(frame) > 50_000 else 1):
        x_train = preprocessor.fit_transform(training.rename(columns=str))
        x_validation = _transform(preprocessor, inputs.iloc[validation_rows])
        x_test = _transform(preprocessor, inputs.iloc[test_rows])
    if oversample:
        repeats = splitting.oversample(y[train_rows], rng)
        x_train = x_train[repeats]
        train_rows = train_rows[repeats]

    original_names = {str(name): name for name in kinds}
    columns = [original_names.get(name, name) for name in preprocessor.get_feature_names_out()]
    targets = pd.Series(y, index=frame.index, name=target)
    return PreparedTable(
        train=Part(x_train, targets.iloc[train_rows], columns, int(rng.integers(2**31))),
        validation=Part(x_validation, targets.iloc[validation_rows], columns, shuffle_seed=None),
        test=Part(x_test, targets.iloc[test_rows], columns, shuffle_seed=None),
        classes=classes,
        left_out=left_out,
        _names=original_names,
        _preprocessor=preprocessor,
    )


def _check_features(
    frame: pd.DataFrame,
    target: Hashable,
    features: Iterable[Hashable] | None,
    groups: Hashable | None,
) -> list[Hashable]:
    """Return the names of the columns that may become features."""
    reserved = [target] if groups is None else [target, groups]
    if not all(isinstance(name, Hashable) for name in reserved):
        raise TypeError("target and groups each take the name of one column.")
    chosen = [] if features is None else list(dict.fromkeys(as_list(features)))
    check_columns(frame, reserved + chosen)
    if target == groups or set(reserved) & set(chosen):
        raise TableError(f"The target {target!r} or its groups is also among the features.")
    if features is not None:
        return chosen
    others = [name for name in frame if name not in reserved]
    check_columns(frame, others)
    return others


def _screen(
    inputs: pd.DataFrame, is_chosen: bool
) -> tuple[dict[Hashable, Kind], dict[Hashable, str], list[str]]:
    """Return the kind of each feature, the reason for each column left out, and all faults."""
    kinds = {}
    left_out = {}
    faults = []
    for name, column in inputs.items():
        try:
            kind, reason = screening.screen_column(column, is_chosen)
        except TableError as error:
            faults.append(str(error))
            continue
        if reason and not is_chosen:
            left_out[name] = reason
        else:
            kinds[name] = kind
    if not inputs.index.is_unique:
        faults.append(
            "The frame's index repeats, so copies of one row could land in training and in test. "
            "Undo any repeating and pass oversample=True, or call frame.reset_index(drop=True)."
        )
    return kinds, left_out, faults


def _find_groups(unused: pd.DataFrame) -> Hashable | None:
    """Name the identifier to group by, among the columns that are neither target nor feature."""
    identifiers = [
        column for _, column in unused.items() if screening.is_repeated_identifier(column)
    ]
    check_columns(unused, [column.name for column in identifiers])
    return splitting.choose_groups(identifiers)


def _screen_new_labels(
    frame: pd.DataFrame,
    kinds: dict[Hashable, Kind],
    train_rows: np.ndarray,
    test_rows: np.ndarray,
    is_chosen: bool,
) -> dict[Hashable, str]:
    """Find the labels that would be constant on the test rows, which have only new ones."""
    names = [
        name
        for name, kind in kinds.items()
        if kind == "labels"
        and screening.has_only_new_labels(frame[name].iloc[train_rows], frame[name].iloc[test_rows])
    ]
    if names and is_chosen:
        raise TableError(
            f"No test row has a label of {quote_values(names)} that a training row has, so a "
            "model could not use it. Take it out of features=."
        )
    return dict.fromkeys(names, "no test row has a label that a training row has")


def _check_one_hot(frame: pd.DataFrame, kinds: dict[Hashable, Kind]) -> None:
    for name, kind in kinds.items():
        if kind != "labels":
            continue
        n_categories = len(find_categories(frame[name]))
        if n_categories > screening.MAX_ONE_HOT:
            raise TableError(
                f"Column {name!r} has {n_categories:,} categories. "
                "Group them, or pass encoding='codes'."
            )


def _warn_left_out(left_out: dict[Hashable, str], target: Hashable, n_unlabelled: int) -> None:
    notes = [f"{name!r} ({reason})" for name, reason in left_out.items()]
    if n_unlabelled:
        notes.append(f"{n_unlabelled:,} rows with no {target!r}")
    if notes:
        warnings.warn(f"Left out: {'; '.join(notes)}. features= chooses columns.", stacklevel=3)


def _warn_grouped(name: Hashable, parts: list[np.ndarray]) -> None:
    n_train, n_validation, n_test = map(len, parts)
    warnings.warn(
        f"Rows with the same {name!r} stay in one part, which gives {n_train:,} training, "
        f"{n_validation:,} validation and {n_test:,} test rows. {splitting.GROUPS_ADVICE}",
        stacklevel=3,
    )


def _warn_leaks(
    training: pd.DataFrame, kinds: dict[Hashable, Kind], y: np.ndarray, target: Hashable
) -> None:
    sample = slice(10_000)  # the rows are shuffled
    leaks = [
        name
        for name, kind in kinds.items()
        if screening.predicts_target(training[name].iloc[sample], kind, y[sample])
    ]
    if leaks:
        warnings.warn(
            f"{target!r} is given away by {quote_values(leaks)} alone. "
            "Leave out any column that would not be known when you need a prediction.",
            stacklevel=3,
        )


def _text_as_categories(frame: pd.DataFrame, kinds: dict[Hashable, Kind]) -> pd.DataFrame:
    """Select the features. Categories are far quicker to reorder than strings."""
    labels = [name for name, kind in kinds.items() if kind == "labels"]
    text = [name for name in labels if isinstance(frame[name].dtype, pd.StringDtype)]
    return frame[list(kinds)].astype(dict.fromkeys(text, "category"))


def _transform(preprocessor: ColumnTransformer, inputs: pd.DataFrame) -> np.ndarray:
    if len(inputs) == 0:  # which scikit-learn rejects
        return np.empty((0, len(preprocessor.get_feature_names_out())), np.float32)
    return preprocessor.transform(inputs.rename(columns=str))
