"""From ``X`` and ``y`` to what ``fit`` and ``predict`` take: split, encode, transform."""

import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import sparse
from sklearn.utils import _safe_indexing

from course_utils.estimators import hooks
from course_utils.estimators.class_targets import ClassTargets
from course_utils.estimators.inputs import checked_features, model_inputs, suited_to
from course_utils.estimators.splitting import validation_rows
from course_utils.estimators.targets import checked_targets, is_connected
from course_utils.estimators.weights import checked_weights, with_class_weights
from course_utils.training.job import whole_number
from course_utils.training.rows import arrays_in

_AUTO_BATCH_SIZE = 200  # as scikit-learn's own networks choose


class Samples(NamedTuple):
    """Rows as the user gave them, checked."""

    X: Any
    y: Any
    weights: np.ndarray | None

    @classmethod
    def checked(cls, estimator: Any, X: Any, y: Any, weights: Any, *, reset: bool) -> "Samples":
        if isinstance(X, list | tuple):
            checked_targets(y, len(X))  # first, so that a list of inputs is named as such
        X = checked_features(estimator, X, reset=reset)
        return cls(X, checked_targets(y, X.shape[0]), checked_weights(weights, X.shape[0]))

    def rows(self, mask: np.ndarray) -> "Samples":
        X, y, weights = (None if part is None else _safe_indexing(part, mask) for part in self)
        return Samples(X, y, weights)


def split(estimator: Any, samples: Samples, groups: Any, seed: int) -> tuple[Samples, Samples]:
    """Hold rows out before any hook is fitted, so that none learns from them."""
    labels = estimator._labels
    steps = hooks.steps_of(estimator.dataset_transformer)
    if groups is None and any(hasattr(step, "get_groups") for step in steps):
        encoder = hooks.fresh(estimator.feature_encoder, seed)  # for the groups alone
        x = encoder.fit_transform(samples.X, samples.y) if encoder is not None else samples.X
        y = labels.transform(samples.y) if labels is not None else np.asarray(samples.y)
        data = {"x": x, "y": y, "sample_weight": samples.weights, **options(estimator, len(y))}
        groups = hooks.groups_seen_by(hooks.fresh(estimator.dataset_transformer, seed), data)
    strata = labels.transform(samples.y) if isinstance(labels, ClassTargets) else None
    held_out = validation_rows(
        estimator.validation_split, len(samples.y), strata=strata, groups=groups, seed=seed
    )
    return samples.rows(~held_out), samples.rows(held_out)


def options(estimator: Any, rows: int) -> dict[str, Any]:
    """Return the fit options that a dataset_transformer sees."""
    size = min(_AUTO_BATCH_SIZE, rows) if estimator.batch_size == "auto" else estimator.batch_size
    return {
        "epochs": whole_number("epochs", estimator.epochs, lowest=0),
        "batch_size": whole_number('batch_size, if not "auto",', size, lowest=1),
        "shuffle": estimator.shuffle,
        "callbacks": [],
        "validation_data": None,
    }


def training_data(
    estimator: Any, training: Samples, validation: Samples | None, *, fit_encoders: bool
) -> dict[str, Any]:
    """Run the three hooks, and return the dict that the last one made."""
    X, y, weights = training
    if estimator.class_weight is not None:
        if not isinstance(estimator._labels, ClassTargets):
            raise ValueError("class_weight needs a classifier, and class labels in y.")
        weights = with_class_weights(estimator.class_weight, estimator._labels, y, weights)
    encoder, targets = estimator.feature_encoder_, estimator.target_encoder_
    if encoder is not None:
        X = encoder.fit_transform(X, y) if fit_encoders else encoder.transform(X)
    if fit_encoders and targets is not estimator._labels:
        targets.fit(hooks.as_encoder_wants(targets, y))
    callbacks = copy.deepcopy(tf.nest.flatten(estimator.keras_callbacks or []))
    data = _as_dict(estimator, X, y, weights) | {"callbacks": callbacks}
    data = options(estimator, len(y)) | _transformed(estimator, data, fitting=True)
    if validation is not None:
        if data["validation_data"] is not None:
            raise ValueError(
                "The dataset_transformer sets validation_data, so validation_split and X_val "
                "cannot be used as well."
            )
        held_out = encoded(estimator, *validation)
        data["validation_data"] = held_out["x"], held_out.get("y"), held_out.get("sample_weight")
    return data


def encoded(estimator: Any, X: Any, y: Any = None, weights: Any = None) -> dict[str, Any]:
    """Pass validation rows, or rows to predict, through the fitted hooks."""
    rows = X.shape[0]
    if estimator.feature_encoder_ is not None:
        X = estimator.feature_encoder_.transform(X)
    data = _as_dict(estimator, X, y, weights, rows) | {"shuffle": False}
    return _transformed(estimator, data, fitting=False)


def for_model(estimator: Any, x: Any, y: Any = None, weights: Any = None) -> tuple[Any, ...]:
    """Fit data to the model's own inputs and heads, once there is a model."""
    targets = estimator._labels

    def arrange(x: Any, y: Any, weights: Any = None) -> tuple[Any, ...]:
        if is_connected(targets):
            y, weights = targets.to_heads(y, weights)
        else:
            weights = hooks.weights_for(y, weights, getattr(targets, "names_", None))
        y, weights = (tuple(part) if isinstance(part, list) else part for part in (y, weights))
        return (x, y) if weights is None else (x, y, weights)

    if isinstance(x, tf.data.Dataset):
        if not isinstance(x.element_spec, tuple) or len(x.element_spec) < 2:
            raise ValueError("For training, the dataset must yield (x, y) or (x, y, weights).")
        return x.map(tf.autograph.experimental.do_not_convert(arrange)), None, None
    x = suited_to(estimator.model_, model_inputs(x))
    return (*arrange(x, y, weights), None)[:3]


def one_for_each_row(outputs: Any, data: dict[str, Any], rows: int) -> Any:
    """Return the model's outputs with a row for each row of ``X``, in its order."""
    if data.get("row_index") is not None:
        outputs = tf.nest.map_structure(lambda part: part[np.asarray(data["row_index"])], outputs)
    if (found := arrays_in(outputs)[0].shape[0]) != rows:
        raise ValueError(
            f"The model made {found} predictions for {rows} rows of X. A dataset_transformer that "
            'merges rows must add "row_index": for each row of X, the position of its prediction.'
        )
    return outputs


def require_fixed_order(dataset: tf.data.Dataset) -> None:
    """Refuse a dataset whose predictions would come back in another order than the rows."""
    first, again = (tf.nest.flatten(next(iter(dataset)), expand_composites=True) for _ in range(2))
    if not all(np.array_equal(a, b) for a, b in zip(first, again, strict=True)):
        raise ValueError(
            "The dataset_transformer shuffles or augments the rows to predict. Do that only if "
            'data["shuffle"] is true.'
        )


def _as_dict(estimator: Any, x: Any, y: Any, weights: Any, rows: int = 0) -> dict[str, Any]:
    encoder = estimator.target_encoder_
    targets: Any = None if y is None else encoder.transform(hooks.as_encoder_wants(encoder, y))
    if sparse.issparse(targets) or isinstance(targets, pd.DataFrame):
        targets = targets.toarray() if sparse.issparse(targets) else targets.to_numpy()
    return {"x": x, "y": targets, "sample_weight": weights, **options(estimator, rows or len(y))}


def _transformed(estimator: Any, data: dict[str, Any], *, fitting: bool) -> dict[str, Any]:
    result = hooks.through_dataset_hook(estimator.dataset_transformer_, data, fitting=fitting)
    x = result["x"]
    if isinstance(x, tf.data.Dataset):
        carries_weights = isinstance(x.element_spec, tuple) and len(x.element_spec) == 3
        weighted = data["sample_weight"] is not None or result.get("sample_weight") is not None
        if weighted and not carries_weights:
            raise ValueError(
                "The dataset_transformer's dataset leaves out the sample and class weights. "
                "Make it yield (x, y, sample_weight)."
            )
    return result | {"x": model_inputs(x)}
