"""The default target encoders: columns of ``y``, matched to a model's heads, and the default loss.

Encoding has two stages. ``transform`` runs before there is a model, and gives one array.
``match_heads`` then looks at the model, after which ``to_heads`` cuts that array to fit it.
"""

import math
from collections.abc import Hashable
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array

from course_utils.estimators.logits import LabelForm, ProbedHead, check_one_distribution
from course_utils.training.arrays import Array
from course_utils.training.heads import is_builtin

Targets: TypeAlias = np.ndarray | pd.Series | pd.DataFrame

_CROSS_ENTROPIES = {
    "binary": "BinaryCrossentropy",
    "one-hot": "CategoricalCrossentropy",
    "sparse": "SparseCategoricalCrossentropy",
}


def check_targets(y: Any, n_rows: int) -> Targets:
    """Return ``y`` as an array, a series or a frame that has no gaps."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        y = sparse.csr_array(y).toarray()
    elif isinstance(y, dict):
        raise TypeError("y is a dict. Pass a data frame with one column for each output.")
    elif not isinstance(y, pd.DataFrame | pd.Series):
        y = np.asarray(y)
    if len(y) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows and y has {len(y)}: inconsistent numbers of samples. "
            "scikit-learn takes a list for a list of rows. So pass several inputs as one table, "
            "split by feature_encoder=SplitColumns(...), and several targets as the columns of y."
        )
    if np.any(pd.isna(np.asarray(y))):
        raise ValueError("y contains NaN or missing labels. Drop those rows first.")
    return y


def split_columns(y: Targets) -> list[np.ndarray]:
    if isinstance(y, pd.DataFrame):
        return [y.iloc[:, position].to_numpy() for position in range(y.shape[1])]
    y = np.asarray(y)
    return list(y.reshape(len(y), -1).T)


class ColumnTargets(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Base of the default target encoders."""

    names_: list[Hashable] | None
    n_outputs_: int
    #: For each head, the columns of ``y`` that it predicts.
    spans_: list[slice]

    def match_heads(self, heads: list[ProbedHead]) -> None:
        """Check the model's heads against ``y``, and decide which columns each predicts."""
        raise NotImplementedError

    def default_loss(self) -> Any:
        """Return the loss to use if the user gave none, or None if they must."""
        raise NotImplementedError

    def _for_head(self, index: int, part: Array) -> Array:
        raise NotImplementedError

    @property
    def is_matched(self) -> bool:
        return hasattr(self, "spans_")

    def columns(self, y: Targets) -> list[np.ndarray]:
        """Return the columns of ``y`` in the order in which they were fitted."""
        if self.names_ and isinstance(y, pd.DataFrame) and set(self.names_) <= set(y.columns):
            y = y[self.names_]
        columns = split_columns(y)
        if len(columns) != self.n_outputs_:
            raise ValueError(f"y has {len(columns)} columns, and had {self.n_outputs_} in fit.")
        return columns

    def get_metadata(self) -> dict[str, object]:
        return {"n_outputs_": self.n_outputs_, "target_names_": self.names_}

    def to_heads(self, y: Any, weights: Any) -> tuple[Any, Any]:
        """Cut encoded targets and their weights, arrays or tensors, into one part a head."""
        if tf.nest.is_nested(y):  # a dataset_transformer has already done it
            return y, weights
        parts = [y] if len(self.spans_) == 1 else [y[:, span] for span in self.spans_]
        targets = self._pack([self._for_head(index, part) for index, part in enumerate(parts)])
        if weights is None or tf.nest.is_nested(weights):
            return targets, weights
        if len(weights.shape) == 1:
            return targets, self._pack([weights] * len(parts))
        return targets, self._pack([tf.reduce_mean(weights[:, s], axis=1) for s in self.spans_])

    def _fit_columns(self, y: Targets) -> list[np.ndarray]:
        columns = split_columns(y)
        self.names_ = list(y.columns) if isinstance(y, pd.DataFrame) else None
        self.n_outputs_ = len(columns)
        return columns

    def _assign_columns(self, heads: list[ProbedHead], widths: list[int]) -> None:
        """Decide which columns each head predicts: by name where both have names."""
        self.head_names_ = [head.name for head in heads]
        self.as_dict_ = heads[0].is_in_dict
        names = [str(name) for name in self.names_ or ()]
        heads_have_names = any(head.is_named or head.name in names for head in heads)
        if len(heads) > 1 and names and heads_have_names:
            if sorted(names) != sorted(self.head_names_):
                raise ValueError(
                    f"The model's outputs are named {self.head_names_} and the columns of y "
                    f"{names}. Make the names agree, or pass y as an array to match by position."
                )
            self.spans_ = [slice(i, i + 1) for i in map(names.index, self.head_names_)]
            return
        if sum(widths) != self.n_outputs_:
            shapes = ", ".join(f"{head.name!r} of shape {head.shape}" for head in heads)
            raise ValueError(
                f"y has {self.n_outputs_} column(s), and the model's output is {shapes}. Size the "
                "model from meta['n_outputs_'], or give a target_encoder of your own."
            )
        ends = np.cumsum(widths).tolist()
        self.spans_ = [slice(end - width, end) for width, end in zip(widths, ends, strict=True)]

    def _pack(self, parts: list) -> Any:
        """Put one value for each head into the structure of the model's output."""
        if self.as_dict_:
            return dict(zip(self.head_names_, parts, strict=True))
        return parts[0] if len(parts) == 1 else parts

    def _in_column_order(self, outputs: Any) -> list[tuple[int, np.ndarray]]:
        """Return each head's index and output, in the order of the columns of ``y``."""
        if isinstance(outputs, dict):
            outputs = [outputs[name] for name in self.head_names_]
        parts = outputs if isinstance(outputs, list | tuple) else [outputs]
        order = sorted(range(len(parts)), key=lambda index: self.spans_[index].start)
        return [(i, np.asarray(parts[i], float).reshape(len(parts[i]), -1)) for i in order]


class ValueTargets(ColumnTargets):
    """Numbers, for one output or several. Predictions take the shape that ``y`` had."""

    def fit(self, y: Targets, classes: list | None = None) -> Self:
        self._fit_columns(y)
        self.row_shape_ = np.shape(y)[1:]
        return self

    def transform(self, y: Targets) -> np.ndarray:
        values = check_array(np.column_stack(self.columns(y)), dtype=float, input_name="y")
        return values[:, 0] if self.n_outputs_ == 1 else values

    def match_heads(self, heads: list[ProbedHead]) -> None:
        self.shapes_ = [[length or 1 for length in head.shape[1:]] for head in heads]
        widths = [math.prod(shape) for shape in self.shapes_]
        self._assign_columns(heads, widths)
        for head, width, span in zip(heads, widths, self.spans_, strict=True):
            if width != span.stop - span.start:
                raise ValueError(f"The output {head.name!r} has {width} units for one column of y.")
            # The user's own loss may have a weight that starts at zero.
            has_builtin_loss = head.loss is not None and is_builtin(head.loss)
            if width == 1 and has_builtin_loss and head.loss_probe.ignores_output():
                raise ValueError(
                    f"The loss {head.loss_name} is for classes. Use a loss such as 'mse', or "
                    "KerasClassifier."
                )

    def default_loss(self) -> Any:
        return self._pack(["mse"] * len(self.spans_)) if self.is_matched else "mse"

    def inverse_transform(self, outputs: Any) -> np.ndarray:
        values = np.hstack([output for _, output in self._in_column_order(outputs)])
        return values.reshape(len(values), *self.row_shape_)

    def _for_head(self, index: int, part: Array) -> Array:
        # The head's exact shape, so that the loss has nothing to broadcast.
        return tf.reshape(part, [-1, *self.shapes_[index]])


class ClassTargets(ColumnTargets):
    """Labels of any type, in one column or several, as the codes that the model's loss wants."""

    def fit(self, y: Targets, classes: list | None = None) -> Self:
        """Learn the labels from ``y``, or take them from ``classes``: an array for each column."""
        if np.ndim(y) > 2:
            raise ValueError(f"y has shape {np.shape(y)}. Give a target_encoder of your own.")
        columns = [_infer_type(column) for column in self._fit_columns(y)]
        for column in columns:
            check_classification_targets(column)
        has_several = len(columns) > 1
        self.indicators_ = has_several and all(np.isin(c, [0, 1]).all() for c in columns)
        self.one_hot_ = self.indicators_ and bool(np.all(np.sum(columns, axis=0) == 1))
        if classes is not None and not self._are_column_numbers(classes):
            self.labels_ = _classes_by_column(classes, len(columns))
            self.indicators_ = has_several and all(c.tolist() == [0, 1] for c in self.labels_)
            self.one_hot_ = False
        elif self.indicators_:  # a fold may lack a label, and the column is still a yes or a no
            self.labels_ = [np.array([0, 1], column.dtype) for column in columns]
        else:
            self.labels_ = [np.unique(column) for column in columns]
        if any(len(labels) < 2 for labels in self.labels_):
            raise ValueError(
                "y has only 1 class in a column. A classifier needs two or more; with "
                "partial_fit, name them all in classes=."
            )
        self.classes_ = self.labels_ if has_several else self.labels_[0]
        return self

    def check_classes(self, classes: list) -> None:
        """Refuse ``classes`` that are not those of the first fit."""
        if self._are_column_numbers(classes):
            return
        if not all(map(np.array_equal, _classes_by_column(classes, self.n_outputs_), self.labels_)):
            raise ValueError(f"classes is {classes}, and the first fit had {self.classes_}.")

    def transform(self, y: Targets) -> np.ndarray:
        all_codes = []
        for labels, column in zip(self.labels_, self.columns(y), strict=True):
            codes = pd.Index(labels).get_indexer(column)
            if unseen := column[codes < 0].tolist():
                raise ValueError(f"y holds the label {unseen[0]!r}, which is not among {labels}.")
            all_codes.append(codes)
        return all_codes[0] if len(all_codes) == 1 else np.column_stack(all_codes)

    def get_metadata(self) -> dict[str, object]:
        counts = [len(labels) for labels in self.labels_]
        metadata = super().get_metadata()
        if len(counts) == 1:
            return metadata | {"n_classes_": counts[0], "classes_": self.labels_[0]}
        n_classes = len(counts) if self.indicators_ else counts
        return metadata | {"n_classes_": n_classes, "classes_": self.labels_}

    def match_heads(self, heads: list[ProbedHead]) -> None:
        self.multilabel_ = len(heads) == 1 and self.n_outputs_ > 1
        widths = [heads[0].units or 1] if self.multilabel_ else [1] * len(heads)
        self._assign_columns(heads, widths)
        self.forms_ = []
        for head, span in zip(heads, self.spans_, strict=True):
            self._check_units(head, n_classes=max(len(labels) for labels in self.labels_[span]))
            self.forms_.append(self._label_form(head))
        self.logits_ = [head.interpretation.from_logits for head in heads]
        if self.multilabel_:
            self.classes_ = np.arange(self.n_outputs_)

    def default_loss(self) -> Any:
        """Return the cross-entropy that fits each head's labels and output, as its config."""
        if not self.is_matched:  # the user's own encoder makes the labels
            return None
        return self._pack(
            [
                {"class_name": _CROSS_ENTROPIES[form], "config": {"from_logits": from_logits}}
                for form, from_logits in zip(self.forms_, self.logits_, strict=True)
            ]
        )

    def inverse_transform(
        self, outputs: Any, return_proba: bool = False
    ) -> np.ndarray | list[np.ndarray]:
        """Turn a model's outputs into labels, or into probabilities: a list for several heads."""
        tables = [self._probabilities(i, output) for i, output in self._in_column_order(outputs)]
        if return_proba:
            return tables[0] if len(tables) == 1 else tables
        if not self.multilabel_:
            codes = [table.argmax(axis=1) for table in tables]
        elif self.forms_[0] == "one-hot":
            codes = list(np.eye(self.n_outputs_, dtype=int)[tables[0].argmax(axis=1)].T)
        else:
            codes = list((tables[0] > 0.5).astype(int).T)
        columns = [labels[code] for labels, code in zip(self.labels_, codes, strict=True)]
        if len({column.dtype.kind for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]  # or numbers would become text
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def _are_column_numbers(self, classes: list) -> bool:
        """For a matrix of zeros and ones, scikit-learn's classes are the numbers of its columns."""
        return self.indicators_ and np.ndim(classes[0]) == 0

    def _check_units(self, head: ProbedHead, n_classes: int) -> None:
        if len(head.shape) > 2:
            raise ValueError(
                f"The output {head.name!r} has shape {head.shape}. Pool or flatten it."
            )
        if self.multilabel_ and n_classes > 2:
            raise ValueError(
                f"y has {self.n_outputs_} columns, one of them with {n_classes} classes, and the "
                "model has one output. Give it one output for each column."
            )
        has_enough = head.units == n_classes or (head.units == 1 and n_classes == 2)
        if not self.multilabel_ and not has_enough:
            raise ValueError(
                f"{_units_of(head)} for {n_classes} classes. Size it from meta['n_classes_']."
            )

    def _label_form(self, head: ProbedHead) -> LabelForm:
        """Return the form of labels that a head takes, or say why it cannot serve."""
        is_yes_or_no = head.units == 1 or (self.multilabel_ and not self.one_hot_)
        if is_yes_or_no and head.kind == "softmax":
            raise ValueError(
                f"{_units_of(head)} for yes-or-no labels and ends in a softmax. Use a sigmoid."
            )
        form = head.interpretation.label_form
        if self.multilabel_ and head.kind != "softmax":  # one-hot rows can be trained unit by unit
            is_yes_or_no = is_yes_or_no or head.kind == "sigmoid" or form == "binary"
        if is_yes_or_no:
            if form not in (None, "binary"):
                raise _loss_error(head, "yes-or-no")
            if form is None and head.kind == "logits" and head.is_never_negative:
                raise head.cannot_tell()  # as logits, it could never say no
            return "binary"
        if self.multilabel_ and form == "sparse":
            raise _loss_error(head, "one-hot")
        check_one_distribution(head)
        return "sparse" if form in (None, "sparse") and not self.multilabel_ else "one-hot"

    def _for_head(self, index: int, part: Array) -> Array:
        if self.multilabel_ or (len(part.shape) == 2 and part.shape[1] != 1):
            return part
        codes = tf.reshape(part, [-1])
        if self.forms_[index] == "one-hot":
            n_classes = len(self.labels_[self.spans_[index].start])
            return tf.one_hot(tf.cast(codes, "int32"), n_classes)
        return codes[:, None] if self.forms_[index] == "binary" else codes

    def _probabilities(self, index: int, output: np.ndarray) -> np.ndarray:
        is_binary = self.forms_[index] == "binary"
        if self.logits_[index]:
            output = expit(output) if is_binary else softmax(output, axis=1)
        elif output.min() < -0.01 or output.max() > 1.01:
            raise ValueError(
                f"The output {self.head_names_[index]!r} was trained as probabilities, and is not "
                "between 0 and 1 for these rows. End it in a sigmoid or a softmax."
            )
        if not is_binary:
            return output / output.sum(axis=1, keepdims=True)
        return output if self.multilabel_ else np.hstack([1 - output, output])


def _units_of(head: ProbedHead) -> str:
    return f"The output {head.name!r} has {head.units} unit(s)"


def _loss_error(head: ProbedHead, labels: str) -> ValueError:
    return ValueError(
        f"{_units_of(head)} for {labels} labels, which the loss {head.loss_name} does not fit. "
        "Leave the loss out to have one chosen."
    )


def _infer_type(column: np.ndarray) -> np.ndarray:
    """Give numbers their own type back, where they shared an array with text."""
    if column.dtype == object and not isinstance(column[0], str):
        return pd.Series(column).infer_objects().to_numpy()
    return column


def _classes_by_column(classes: list, n_columns: int) -> list[np.ndarray]:
    by_column = [classes] if np.ndim(classes[0]) == 0 else classes
    if len(by_column) != n_columns:
        raise ValueError(f"y has {n_columns} columns, so classes must hold an array for each.")
    return [np.unique(labels) for labels in by_column]
