"""The default ``target_encoder`` of ``KerasClassifier``."""

from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy.special import expit, softmax
from sklearn.utils.multiclass import check_classification_targets

from course_utils.estimators.targets import ColumnTargets
from course_utils.training.heads import Head

_LOSS_FOR = {
    "binary": "BinaryCrossentropy",
    "one-hot": "CategoricalCrossentropy",
    "sparse": "SparseCategoricalCrossentropy",
}
_ONE_HOT_LOSSES = ("categorical_hinge", "kl_divergence", "hinge", "squared_hinge")
_REGRESSION_LOSSES = ("mean_", "huber", "log_cosh", "poisson")


class ClassTargets(ColumnTargets):
    """Labels of any type, in one column or several, as the codes that the model's loss wants."""

    def fit(self, y: Any) -> Self:
        if np.ndim(y) > 2:
            raise ValueError(f"y has shape {np.shape(y)}. Give a target_encoder of your own.")
        columns = [_inferred(column) for column in self._remember_columns(y)]
        for column in columns:
            check_classification_targets(column)
        self.indicators_ = len(columns) > 1 and all(np.isin(c, [0, 1]).all() for c in columns)
        self.one_hot_ = self.indicators_ and bool(np.all(np.sum(columns, axis=0) == 1))
        # A fold may lack a label altogether, and the column is still a yes or a no.
        self.labels_ = [
            np.array([0, 1], column.dtype) if self.indicators_ else np.unique(column)
            for column in columns
        ]
        if any(len(labels) < 2 for labels in self.labels_):
            raise ValueError("y has only 1 class in a column. A classifier needs two or more.")
        self.classes_: Any = self.labels_[0] if len(columns) == 1 else self.labels_
        return self

    def transform(self, y: Any) -> np.ndarray:
        codes = []
        for labels, column in zip(self.labels_, self.columns(y), strict=True):
            codes.append(pd.Index(labels).get_indexer(column))
            if np.any(codes[-1] < 0):
                unseen = column[codes[-1] < 0].tolist()[0]
                raise ValueError(f"y holds the label {unseen!r}, which is not among {labels}.")
        return codes[0] if len(codes) == 1 else np.column_stack(codes)

    def get_metadata(self) -> dict[str, Any]:
        counts = [len(labels) for labels in self.labels_]
        n_classes = len(counts) if self.indicators_ else counts if len(counts) > 1 else counts[0]
        classes = self.labels_ if len(counts) > 1 else self.labels_[0]
        return super().get_metadata() | {"n_classes_": n_classes, "classes_": classes}

    def connect(self, heads: list[Head], as_dict: bool) -> Any:
        """Check the model's heads against ``y``, and return the loss to use if none was given."""
        self.multilabel_ = len(heads) == 1 and self.n_outputs_ > 1
        self._assign_columns(
            heads, [(h.units or 1) if self.multilabel_ else 1 for h in heads], as_dict
        )
        self.forms_ = [
            self._form(head, span) for head, span in zip(heads, self.spans_, strict=True)
        ]
        self.logits_ = [_gives_logits(head) for head in heads]
        if self.multilabel_:
            self.classes_ = np.arange(self.n_outputs_)
        return self.pack(
            [
                {"class_name": _LOSS_FOR[form], "config": {"from_logits": logits}}
                for form, logits in zip(self.forms_, self.logits_, strict=True)
            ]
        )

    def _form(self, head: Head, span: slice) -> str:
        """Return the form of labels that a head takes, or say why it cannot serve."""
        count = max(len(labels) for labels in self.labels_[span])
        about = f"The output {head.name!r} has {head.units} unit(s)"
        if head.loss_name.startswith(_REGRESSION_LOSSES):
            raise ValueError(
                f"The loss {head.loss_name} is for regression. Use a cross-entropy, leave the "
                "loss out to have one chosen, or use KerasRegressor."
            )
        if len(head.shape) > 2:
            raise ValueError(
                f"The output {head.name!r} has shape {head.shape}. Pool or flatten it."
            )
        if self.multilabel_:
            if count > 2:
                raise ValueError(
                    f"y has {self.n_outputs_} columns, one of them with {count} classes, and the "
                    "model has one output. Give it one output for each column."
                )
            exclusive = self.one_hot_ and head.activation != "sigmoid"
            fitting = ["one-hot", "binary"] if exclusive else ["binary"]
        elif head.units == count:
            fitting = ["sparse", "one-hot"]
        elif (head.units, count) == (1, 2):
            fitting = ["binary"]
        else:
            raise ValueError(f"{about} for {count} classes. Size it from meta['n_classes_'].")
        wanted = "one-hot" if head.loss_name in _ONE_HOT_LOSSES else head.crossentropy
        form = wanted or fitting[0]
        if form not in fitting:
            raise ValueError(
                f"{about} for {count} classes, which the loss {head.loss_name} does not fit. Use "
                f"{_LOSS_FOR[fitting[0]]}, or leave the loss out to have one chosen."
            )
        if form == "binary" and head.activation == "softmax":
            raise ValueError(f"{about} for yes-or-no labels and ends in a softmax. Use a sigmoid.")
        return form

    def _for_head(self, index: int, part: Any) -> Any:
        if self.multilabel_ or (len(part.shape) == 2 and part.shape[1] != 1):
            return part
        codes = tf.reshape(part, [-1])
        if self.forms_[index] == "one-hot":
            return tf.one_hot(tf.cast(codes, "int32"), len(self.labels_[self.spans_[index].start]))
        return codes[:, None] if self.forms_[index] == "binary" else codes

    def inverse_transform(self, outputs: Any, return_proba: bool = False) -> Any:
        """Turn a model's outputs into labels, or into probabilities: a list for several heads."""
        chances = [self._chances(i, output) for i, output in self._in_column_order(outputs)]
        if return_proba:
            return chances[0] if len(chances) == 1 else chances
        if not self.multilabel_:
            codes = [chance.argmax(axis=1) for chance in chances]
        elif self.forms_[0] == "one-hot":
            codes = list(np.eye(self.n_outputs_, dtype=int)[chances[0].argmax(axis=1)].T)
        else:
            codes = list((chances[0] > 0.5).astype(int).T)
        columns = [labels[code] for labels, code in zip(self.labels_, codes, strict=True)]
        if len({column.dtype.kind for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]  # or numbers would become text
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def _chances(self, index: int, output: np.ndarray) -> np.ndarray:
        if self.forms_[index] != "binary":
            if self.logits_[index]:
                return softmax(output, axis=1)
            return output / output.sum(axis=1, keepdims=True)
        yes = expit(output) if self.logits_[index] else output
        return yes if self.multilabel_ else np.hstack([1 - yes, yes])


def _inferred(column: np.ndarray) -> np.ndarray:
    """Give numbers their own type back, where they shared an array with text."""
    if column.dtype == object and not isinstance(column[0], str):
        return pd.Series(column).infer_objects().to_numpy()
    return column


def _gives_logits(head: Head) -> bool:
    if head.activation in ("sigmoid", "softmax"):
        return False
    from_logits = head.loss_settings.get("from_logits", False)
    if head.crossentropy and head.activation is not None and not from_logits:
        raise ValueError(
            f"The output {head.name!r} ends in a {head.activation} activation, and the loss "
            f"{head.loss_name} expects probabilities. End it in a softmax or a sigmoid, or give "
            "the loss from_logits=True."
        )
    if head.loss is None and head.activation is None:
        raise ValueError(
            f"Nothing shows whether the output {head.name!r} gives logits or probabilities. Pass "
            "loss=, with from_logits set to match."
        )
    return head.activation is not None or from_logits or "hinge" in head.loss_name
