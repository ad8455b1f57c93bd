"""The three hooks, and the path that data takes through them to the model and back."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, TypeAlias

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from course_utils.estimators.inputs import Features, match_model_input, to_model_inputs
from course_utils.estimators.logits import ProbedHead, observe_heads, probe_heads
from course_utils.estimators.targets import ClassTargets, ColumnTargets, Targets
from course_utils.estimators.validation import Samples
from course_utils.training.arrays import as_array
from course_utils.training.validation import check_integer

#: A scikit-learn transformer, or a ``Pipeline`` of them.
Hook: TypeAlias = BaseEstimator
#: What a ``dataset_transformer`` takes and returns.
Data: TypeAlias = dict[str, Any]

_AUTO_BATCH_SIZE = 200  # as scikit-learn's own networks choose
_ROW_KEYS = ("x", "y", "sample_weight")
_KEYS = (*_ROW_KEYS, "row_index", "epochs", "batch_size", "shuffle", "callbacks", "validation_data")
_NOT_TRAINING = {"shuffle": False, "validation_data": None}
_ROWS_TO_TEST_ORDER = 100


@dataclass
class Hooks:
    """The hooks of one fit, and the options that the last of them sees."""

    #: The default target encoder, or None if it cannot read ``y``. It may be ``target_encoder``.
    default_encoder: ColumnTargets | None
    feature_encoder: Hook | None
    target_encoder: Hook
    dataset_transformer: Hook | None
    epochs: int
    batch_size: int | str
    shuffle: bool

    @property
    def has_own_target_encoder(self) -> bool:
        return self.target_encoder is not self.default_encoder

    def find_groups(self, samples: Samples, seed: int) -> np.ndarray | None:
        """Return the groups that the dataset_transformer will merge, asking clones of the hooks."""
        if not any(hasattr(step, "get_groups") for step in _steps(self.dataset_transformer)):
            return None
        X, y, weights = samples
        if self.feature_encoder is not None:
            X = clone_hook(self.feature_encoder, seed).fit_transform(X, y)
        y = np.asarray(y) if self.default_encoder is None else self.default_encoder.transform(y)
        data = {"x": X, "y": y, "sample_weight": weights, **self._options(len(y))}
        for step in _steps(clone_hook(self.dataset_transformer, seed)):
            if hasattr(step, "get_groups"):
                break
            data = _run_steps([step], data, fitting=True)
        return step.get_groups(data)

    def training_data(
        self,
        train: Samples,
        validation: Samples | None,
        callbacks: list[keras.callbacks.Callback],
        *,
        fit_encoders: bool,
    ) -> Data:
        """Run the hooks, and return the last one's dict."""
        X, y, weights = train
        options = self._options(X.shape[0])
        if self.feature_encoder is not None:
            encoder = self.feature_encoder
            X = encoder.fit_transform(X, y) if fit_encoders else encoder.transform(X)
        if fit_encoders and self.has_own_target_encoder:
            self.target_encoder.fit(self._as_encoder_input(y))
        data = {"x": X, "y": self._encode_targets(y), "sample_weight": weights, **options}
        data = options | self._transform(data | {"callbacks": list(callbacks)}, fitting=True)
        if validation is not None:
            if data["validation_data"] is not None:
                raise ValueError(
                    "The dataset_transformer sets validation_data, so validation_split and X_val "
                    "cannot be used as well."
                )
            rows = self._transform(self._encode(validation), fitting=False)
            data["validation_data"] = tuple(rows.get(key) for key in _ROW_KEYS)
        return data | {"x": to_model_inputs(data["x"])}

    def metadata(self) -> dict[str, object]:
        """Return what the fitted hooks have to tell the builder."""
        metadata: dict[str, object] = {}
        encoders = [self.default_encoder, self.feature_encoder, self.target_encoder]
        for hook in [*encoders, self.dataset_transformer]:
            for step in _steps(hook):
                if hasattr(step, "get_metadata"):
                    metadata |= step.get_metadata()
        return metadata

    def match_heads(self, model: keras.Model, sample: Any, y: Any, loss: Any) -> None:
        """Match the model's heads to the columns of ``y``, unless the user's encoder has."""
        encoder = self.default_encoder
        if isinstance(encoder, ClassTargets):
            if not self.has_own_target_encoder:
                encoder.match_heads(probe_heads(model, sample, loss))
        elif encoder is not None:
            heads = observe_heads(model, sample, loss)
            # A scaler makes one array of several targets, which must still be cut to fit the heads.
            needs_cutting = isinstance(y, np.ndarray) and (len(heads) > 1 or heads[0].is_in_dict)
            if needs_cutting or not self.has_own_target_encoder:
                encoder.match_heads(heads)
            elif loss is None and isinstance(y, np.ndarray):
                _check_width(heads[0], y)

    def to_model(
        self, model: keras.Model, x: Any, y: Any = None, weights: Any = None
    ) -> tuple[Any, Any, Any]:
        """Arrange data for the model's own inputs and heads, once there is a model."""
        if not isinstance(x, tf.data.Dataset):
            return match_model_input(model, x), *self._to_heads(y, weights)
        if not isinstance(x.element_spec, tuple) or len(x.element_spec) < 2:
            raise ValueError("For training, the dataset must yield (x, y) or (x, y, weights).")

        @tf.autograph.experimental.do_not_convert
        def arrange(x: Any, y: Any, weights: Any = None) -> tuple:
            return keras.utils.pack_x_y_sample_weight(x, *self._to_heads(y, weights))

        return x.map(arrange), None, None

    def prediction_inputs(self, X: Features) -> tuple[Any, np.ndarray | None]:
        """Return the model's input for these rows, and the ``row_index`` if a hook gave one."""
        encoded = self._encode(Samples(X))
        data = self._transform(encoded, fitting=False)
        x, row_index = to_model_inputs(data["x"]), data.get("row_index")
        varies = isinstance(x, tf.data.Dataset) and _list_rows(x.take(1)) != _list_rows(x.take(1))
        may_reorder = data["x"] is not encoded["x"] and row_index is None
        if varies or (may_reorder and self._reorders(X)):
            raise ValueError(
                "The dataset_transformer shuffles or augments the rows to predict. Do that only "
                'if data["shuffle"] is true, or give each row\'s new place under "row_index".'
            )
        return x, row_index

    def _options(self, n_rows: int) -> Data:
        size = min(_AUTO_BATCH_SIZE, n_rows) if self.batch_size == "auto" else self.batch_size
        return {
            "epochs": check_integer("epochs", self.epochs, minimum=0),
            "batch_size": check_integer('batch_size, if not "auto",', size, minimum=1),
            "shuffle": self.shuffle,
            "callbacks": [],
            "validation_data": None,
        }

    def _encode(self, samples: Samples) -> Data:
        """Return the dict in which validation rows, or rows to predict, reach the last hook."""
        X, y, weights = samples
        options = self._options(X.shape[0]) | _NOT_TRAINING
        if self.feature_encoder is not None:
            X = self.feature_encoder.transform(X)
        return {"x": X, "y": self._encode_targets(y), "sample_weight": weights, **options}

    def _encode_targets(self, y: Targets | None) -> Any:
        if y is None:
            return None
        encoded = self.target_encoder.transform(self._as_encoder_input(y))
        if sparse.issparse(encoded):
            return encoded.toarray()
        return encoded.to_numpy() if isinstance(encoded, pd.DataFrame) else encoded

    def _as_encoder_input(self, y: Targets) -> Targets:
        """Make a flat ``y`` a column for scikit-learn's transformers, such as StandardScaler."""
        encoder = self.target_encoder
        is_sklearn = type(encoder).__module__.startswith("sklearn.")
        if np.ndim(y) == 1 and is_sklearn and get_tags(encoder).input_tags.two_d_array:
            return np.asarray(y)[:, None]
        return y

    def _transform(self, data: Data, *, fitting: bool) -> Data:
        result = _run_steps(_steps(self.dataset_transformer), data, fitting=fitting)
        if isinstance(result["x"], tf.data.Dataset):
            spec = result["x"].element_spec
            yields_weights = isinstance(spec, tuple) and len(spec) == 3
            is_weighted = any(each.get("sample_weight") is not None for each in (data, result))
            if is_weighted and not yields_weights:
                raise ValueError(
                    "The dataset_transformer's dataset leaves out the sample and class weights. "
                    "Make it yield (x, y, sample_weight)."
                )
        return result

    def _to_heads(self, y: Any, weights: Any) -> tuple[Any, Any]:
        encoder = self.default_encoder
        if encoder is not None and encoder.is_matched:
            y, weights = encoder.to_heads(y, weights)
        else:
            weights = _structure_weights(y, weights, getattr(encoder, "names_", None) or [])
        return _list_to_tuple(y), _list_to_tuple(weights)

    def _reorders(self, X: Features) -> bool:
        """Moving each row down by one must do the same to the result, or change it altogether."""

        def transformed(rows: np.ndarray) -> list[str]:
            encoded = self._encode(Samples(X).select(rows))
            return _list_rows(self._transform(encoded, fitting=False)["x"])

        rows = np.arange(min(X.shape[0], _ROWS_TO_TEST_ORDER))
        try:
            before, after = transformed(rows), transformed(np.roll(rows, 1))
        except Exception:  # it needs the rows in their order, or all of them
            return False
        has_same_rows = len(before) == len(rows) and sorted(before) == sorted(after)
        return has_same_rows and after != before[-1:] + before[:-1]


def clone_hook(hook: Hook | None, seed: int) -> Hook:
    """Clone a hook, and seed those of its parts that have no seed of their own."""
    if hook is None:
        return None
    hook = clone(hook)
    unseeded = [k for k, v in hook.get_params().items() if k.endswith("random_state") and v is None]
    return hook.set_params(**dict.fromkeys(unseeded, seed))


def check_outputs(outputs: Any, row_index: np.ndarray | None, n_rows: int) -> Any:
    """Return the model's outputs with a row for each row of ``X``, in its order."""
    if row_index is not None:
        outputs = tf.nest.map_structure(lambda part: part[np.asarray(row_index)], outputs)
    parts = tf.nest.flatten(outputs)
    if (n_found := parts[0].shape[0]) != n_rows:
        raise ValueError(
            f"The model made {n_found} predictions for {n_rows} rows of X. A dataset_transformer "
            'that merges rows must add "row_index": for each row, the position of its prediction.'
        )
    if any(isinstance(part, np.ndarray) and (part != part).any() for part in parts):
        raise ValueError(
            "The model gives NaN for some rows of X. Look for values far outside the range that "
            "it was trained on, or for empty sequences."
        )
    return outputs


def _steps(hook: Hook | None) -> list[Hook]:
    """Return the transformers that a hook consists of."""
    if isinstance(hook, Pipeline):
        return [step for _, part in hook.steps for step in _steps(part)]
    return [] if hook is None or hook == "passthrough" else [hook]


def _run_steps(steps: list[Hook], data: Data, *, fitting: bool) -> Data:
    """Pass the dict through each step: ``fit_transform`` for training data, else ``transform``."""
    for step in steps:
        result = _run_step(step, data, fitting=fitting)
        # Rows that an earlier step held out need this step too, unless it replaced them.
        held_out = data.get("validation_data")
        is_unchanged = result.get("validation_data") is held_out
        if is_unchanged and isinstance(held_out, tuple | list):
            rows: Data = dict(zip_longest(_ROW_KEYS, held_out))
            rows = _run_step(step, data | rows | _NOT_TRAINING, fitting=False)
            result["validation_data"] = tuple(rows.get(key) for key in _ROW_KEYS)
        data = result
    return data


def _run_step(step: Hook, data: Data, *, fitting: bool) -> Data:
    if isinstance(step, FunctionTransformer):  # its own methods would index the dict by row
        result = step.func(dict(data), **(step.kw_args or {})) if step.func else data
    else:
        result = step.fit_transform(dict(data)) if fitting else step.transform(dict(data))
    if not isinstance(result, dict) or "x" not in result:
        raise TypeError(
            f"{type(step).__name__} returned a {type(result).__name__}. A dataset_transformer "
            'returns the dict that it was given, with the input or a dataset under "x".'
        )
    if unknown := [key for key in result if key not in _KEYS]:
        raise ValueError(f"{type(step).__name__} added {unknown}. The keys are {_KEYS}.")
    return dict(result)


def _check_width(head: ProbedHead, y: np.ndarray) -> None:
    """The default loss would broadcast targets of another width."""
    lengths = [length or 0 for length in head.shape[1:]]
    if all(lengths) and np.prod(lengths) != np.prod(y.shape[1:]):
        raise ValueError(
            f"The target_encoder makes rows of shape {y.shape[1:]}, and the output {head.name!r} "
            f"has {head.shape[1:]}. Size the model to match, or give a loss that takes both."
        )


def _structure_weights(y: Any, weights: Any, names: list) -> Any:
    """Give weights with a column for each output the structure of a custom encoder's targets."""
    if weights is None or tf.nest.is_nested(weights) or len(weights.shape) == 1:
        return weights
    columns = [weights[:, position] for position in range(weights.shape[1])]
    if isinstance(y, dict) and set(y) == set(names):
        return dict(zip(names, columns, strict=True))
    if isinstance(y, list | tuple) and len(y) == len(columns):
        return tuple(columns)
    if tf.nest.is_nested(y):
        raise ValueError(
            "The target_encoder's outputs cannot be matched to the columns of y, so class_weight "
            "cannot be shared out among them. Set the weights in a dataset_transformer."
        )
    return tf.reduce_mean(weights, axis=1)


def _list_to_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value  # a dataset would stack a list


def _list_rows(x: Any) -> list[str]:
    """Return each row of a model's input as text, to compare."""
    batches = x if isinstance(x, tf.data.Dataset) else [(to_model_inputs(x),)]
    rows: list[str] = []
    for batch in batches:
        inputs, _, _ = keras.utils.unpack_x_y_sample_weight(batch)
        columns = [_to_list(as_array(one)) for one in tf.nest.flatten(inputs)]
        rows += map(repr, zip(*columns, strict=False))
    return rows


def _to_list(array: Any) -> list:
    if isinstance(array, tf.SparseTensor):
        array = tf.sparse.to_dense(array)
    return array.to_list() if isinstance(array, tf.RaggedTensor) else np.asarray(array).tolist()
