"""What ``KerasClassifier`` and ``KerasRegressor`` share: the steps of ``fit`` and ``predict``."""

import copy
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from types import MethodType
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils.validation import check_is_fitted, validate_data

from course_utils import training
from course_utils.estimators import hooks, pickling, probe, resuming, storage
from course_utils.estimators.compiling import Compilation
from course_utils.estimators.copies import copy_what_it_owns
from course_utils.estimators.encoding import Encoders, FitOptions, Samples, one_for_each_row
from course_utils.estimators.epochs import EpochTasks, joined, require_finite
from course_utils.estimators.hooks import Hook
from course_utils.estimators.inputs import (
    Features,
    checked_features,
    first_batch,
    model_inputs,
    shape_of,
    suited_to,
)
from course_utils.estimators.recipe import Builder, Recipe, check_builder, fixed_batch_size
from course_utils.estimators.routing import RoutingEstimator
from course_utils.estimators.splitting import validation_rows
from course_utils.estimators.targets import ColumnTargets, checked_targets, is_connected
from course_utils.estimators.value_targets import ValueTargets
from course_utils.estimators.weights import checked_weights, with_class_weights
from course_utils.training import Nest

_PRIVATE_FITTED = ("_labels", "_recipe", "_flat_y", "_epochs_done", "_fitted_with", "_compiled_as")
# An estimator's network is seldom trained only once: it serves folds, candidates or chunks.
_EXPECTED_FITS = 5


class KerasEstimator(CallbackSupportMixin, RoutingEstimator):
    """Base of the two estimators. ``KerasClassifier`` documents the parameters.

    The steps of ``fit`` have mangled names, because a subclass may well have its own ``_build``.
    """

    _default_targets: ClassVar[type[ColumnTargets]]
    _loss_for_custom_targets: ClassVar[str | None]
    _recipe: Recipe
    _labels: Any
    _epochs_done: int
    history_: dict[str, list[Any]]
    # With metadata routing on, these reach fit without a call of set_fit_request.
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["groups", "X_val", "y_val", "sample_weight_val"], True
    )

    def __init__(
        self,
        model: Builder,
        *,
        loss: Any = None,
        optimizer: str | keras.Optimizer | type | None = None,
        metrics: Any = None,
        epochs: int = 20,
        batch_size: int | str = 32,
        shuffle: bool = True,
        validation_split: float = 0.0,
        class_weight: str | dict | list | None = None,
        keras_callbacks: Sequence[keras.callbacks.Callback] | None = None,
        feature_encoder: Hook | None = None,
        target_encoder: Hook | None = None,
        dataset_transformer: Hook | None = None,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int | str = 0,
        **routed: Any,
    ) -> None:
        self.model = model
        self.loss = loss
        self.optimizer = optimizer
        self.metrics = metrics
        self.epochs = epochs
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.validation_split = validation_split
        self.class_weight = class_weight
        self.keras_callbacks = keras_callbacks
        self.feature_encoder = feature_encoder
        self.target_encoder = target_encoder
        self.dataset_transformer = dataset_transformer
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose
        self._start_routing(KerasEstimator, routed)

    @with_callbacks
    def fit(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        X_val: Features | None = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Build a new model and train it. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X
            An array of any rank, a data frame, a sparse matrix, texts, or a list of sequences.
        y
            One column, or one for each output.
        sample_weight
            A weight for each row.
        groups
            Each row's group. ``validation_split`` then keeps every group on one side.
        X_val, y_val, sample_weight_val
            Validation data, in place of ``validation_split``.
        """
        held_out = None
        if X_val is not None or y_val is not None:
            if X_val is None or y_val is None or self.validation_split:
                raise ValueError("Give both X_val and y_val, and no validation_split with them.")
            held_out = X_val, y_val, sample_weight_val
        return self._fit_rows((X, y, sample_weight), held_out, groups, self.epochs, self.warm_start)

    def _fit_rows(
        self,
        given: tuple[Any, Any, Any],
        held_out: tuple[Any, Any, Any] | None,
        groups: ArrayLike | None,
        epochs: int,
        resume: bool,
        **label_options: Any,
    ) -> Self:
        """Work on a draft, whose state the estimator takes only when all has gone well."""
        root = self._init_callback_context(max_subtasks=None)
        draft, first = copy.copy(self), not (resume and hasattr(self, "model_"))
        if first:
            draft._take_fitted({})
        seed = _seed_from(self.random_state) if first else self._recipe.seed

        samples = draft.__validate(*given, reset=first)
        validation = draft.__validate(*held_out, reset=False) if held_out else None
        encoders = draft.__start_encoders(samples.y, seed, epochs, first, label_options)
        if self.validation_split:
            samples, validation = _split(samples, self.validation_split, groups, encoders, seed)
        data = draft.__encode(encoders, samples, validation, first)
        with nullcontext() if first else resuming.undone_on_failure(self.model_):
            if first:
                draft.__build(encoders, data, seed)
            else:
                draft.__resume(encoders, data)

            task = {"estimator": self, "X": given[0], "y": given[1]}
            root.max_subtasks = data["epochs"]
            root.call_on_fit_task_begin(**task)
            if getattr(self, "_skl_callbacks", None):
                data["callbacks"] = [*data["callbacks"], EpochTasks(root, draft._snapshot, **task)]
            draft.__train(encoders, data)
            root.call_on_fit_task_end(**task, reconstruction_attributes=lambda: draft._snapshot({}))
        self._take_fitted(draft._fitted())
        return self

    def __validate(self, X: Any, y: Any, weights: Any, *, reset: bool) -> Samples:
        if isinstance(X, list | tuple):
            checked_targets(y, len(X))  # first, so that a list of inputs is named as such
        X = self.__validate_features(X, reset=reset)
        return Samples(X, checked_targets(y, X.shape[0]), checked_weights(weights, X.shape[0]))

    def __validate_features(self, X: Any, *, reset: bool) -> Features:
        X = checked_features(X, sequences=not reset and None in self.X_shape_)
        # scikit-learn's check has nothing to find in these, and takes longer than a prediction.
        unnamed = type(X) is np.ndarray and not hasattr(self, "feature_names_in_")
        if X.ndim == 2 and (reset or not unnamed or X.shape[1] != self.n_features_in_):
            validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            self.X_shape_: tuple[int | None, ...] = shape_of(X)
            self.n_features_in_: int = next((length for length in self.X_shape_[1:] if length), 1)
        return X

    def __start_encoders(
        self, y: Any, seed: int, epochs: int, first: bool, label_options: dict[str, Any]
    ) -> Encoders:
        settings = resuming.fixed_settings(self.get_params())
        if first:
            check_builder(self.model)
            self._fitted_with, self._flat_y, self._labels = settings, np.ndim(y) == 1, None
            try:
                self._labels = self._default_targets().fit(y, **label_options)
            except ValueError:
                if self.target_encoder is None:
                    raise  # otherwise y is the custom encoder's business
            custom = hooks.fresh(self.target_encoder, seed)
            self.target_encoder_ = self._labels if custom is None else custom
            self.feature_encoder_ = hooks.fresh(self.feature_encoder, seed)
        elif names := resuming.changed(self._fitted_with, settings):
            raise ValueError(
                f"{', '.join(names)} changed since the last fit, so training cannot resume. Put "
                "it back, or start again with warm_start=False."
            )
        self.dataset_transformer_ = hooks.fresh(self.dataset_transformer, seed)
        return self.__encoders(epochs)

    def __encoders(self, epochs: int) -> Encoders:
        fitted = self.feature_encoder_, self.target_encoder_, self.dataset_transformer_
        return Encoders(self._labels, *fitted, FitOptions(epochs, self.batch_size, self.shuffle))

    def __encode(
        self, encoders: Encoders, samples: Samples, validation: Samples | None, first: bool
    ) -> dict[str, Any]:
        if self.class_weight is not None:
            weights = with_class_weights(
                self.class_weight, self._labels, samples.y, samples.weights
            )
            samples = samples._replace(weights=weights)
        self.keras_callbacks_ = _own_copies(self.keras_callbacks)
        return encoders.training_data(samples, validation, [*self.keras_callbacks_], first=first)

    def __build(self, encoders: Encoders, data: dict[str, Any], seed: int) -> None:
        sample, rows = first_batch(data["x"], data["batch_size"])
        inputs = probe.describe_inputs(sample)
        self.meta_ = {
            "n_features_in_": self.n_features_in_,
            "X_shape_": self.X_shape_,
            "input_shape_": probe.row_shapes(inputs),
            **hooks.metadata_of(
                self._labels, encoders.features, encoders.targets, encoders.dataset
            ),
        }
        settings = self.__compilation()
        recipe = Recipe(
            self.model, self._routed_to("model"), self.meta_, inputs, rows, seed, settings
        )
        builder: Any = self.model
        if isinstance(getattr(builder, "__self__", None), KerasEstimator):
            builder = MethodType(builder.__func__, self)  # it may read this fit's attributes
        self._recipe, self.model_ = recipe, (model := replace(recipe, builder=builder).build())
        recipe.builder_compiles, sample = model.compiled, suited_to(model, sample)
        loss = getattr(model, "loss", None) if model.compiled else settings.new_loss()
        settings.default_loss = (
            encoders.connect(model, sample, data.get("y"), loss) or self._loss_for_custom_targets
        )
        if model.compiled:
            settings.adjust(model)
        elif loss is None and settings.default_loss is None:
            raise ValueError("With a target_encoder of your own, pass loss= or compile the model.")
        else:
            settings.compile(model, sample)
        self.history_, self._epochs_done, self._compiled_as = {}, 0, model.metrics[0]
        self.n_outputs_ = self.meta_.get("n_outputs_", 1)
        for encoder in (self._labels, self.target_encoder_):
            if hasattr(encoder, "classes_"):
                self.classes_ = encoder.classes_

    def __resume(self, encoders: Encoders, data: dict[str, Any]) -> None:
        model, recipe, compiled_as = self.model_, self._recipe, self.model_.metrics[0]
        settings = replace(self.__compilation(), default_loss=recipe.compilation.default_loss)
        self._recipe = replace(recipe, compilation=settings)
        sample = suited_to(model, first_batch(data["x"], data["batch_size"])[0])
        resuming.apply_changes(
            model, recipe.compilation, settings, sample, builder_compiles=recipe.builder_compiles
        )
        # A new loss, whoever gave it, may want the labels in another form.
        if self._compiled_by_hand() and self.target_encoder_ is self._labels:
            self.target_encoder_ = encoders.targets = copy.copy(self._labels)
            self._labels = encoders.labels = self.target_encoder_
            encoders.connect(model, sample, data.get("y"), model.loss)
        if model.metrics[0] is not compiled_as:
            self._compiled_as = model.metrics[0]

    def __compilation(self) -> Compilation:
        return Compilation(
            self.optimizer,
            self._routed_to("optimizer"),
            self.loss,
            self._routed_to("loss"),
            self.metrics,
            classifies=self._default_targets is not ValueTargets,
        )

    def _compiled_by_hand(self) -> bool:
        return hasattr(self, "model_") and self.model_.metrics[0] is not self._compiled_as

    def __train(self, encoders: Encoders, data: dict[str, Any]) -> None:
        model, validation = self.model_, data["validation_data"]
        x, y, weights = encoders.for_model(
            model, data["x"], data.get("y"), data.get("sample_weight")
        )
        if validation is not None:
            first, *rest = validation if isinstance(validation, tuple | list) else [validation]
            validation = encoders.for_model(model, model_inputs(first), *rest)
        record = training.fit(
            model,
            x,
            y,
            sample_weight=weights,
            validation_data=validation,
            initial_epoch=self._epochs_done,
            epochs=self._epochs_done + training.whole_number("epochs", data["epochs"], lowest=0),
            **{name: data[name] for name in ("batch_size", "shuffle", "callbacks")},
            seed=self._recipe.seed,
            verbose=self.verbose,
            expected_fits=_EXPECTED_FITS,
        )
        require_finite(model, record.history, had_callbacks=bool(data["callbacks"]))
        self.history_ = joined(self.history_, record.history)
        self._epochs_done = record.epoch[-1] + 1 if record.epoch else self._epochs_done

    def _outputs(self, X: Features) -> Nest:
        """Return the model's raw outputs, one for each row of ``X``."""
        if "model_" not in vars(self):
            check_is_fitted(self, "model_")
        X, encoders = self.__validate_features(X, reset=False), self.__encoders(self.epochs)
        x, row_index = encoders.to_predict(X)
        size = fixed_batch_size(self.model_) or 32
        outputs = training.predict(self.model_, suited_to(self.model_, x), batch_size=size)
        return one_for_each_row(outputs, row_index, X.shape[0])

    def predict(self, X: Features) -> np.ndarray:
        """Return a prediction for each row of ``X``, with a column for each column of ``y``."""
        outputs = self._outputs(X)
        if self.target_encoder_ is not self._labels and is_connected(self._labels):
            outputs = self._labels.inverse_transform(outputs)
        predictions = self.target_encoder_.inverse_transform(outputs)
        return np.ravel(predictions) if self._flat_y else predictions

    def _snapshot(self, recent_history: dict[str, list[Any]]) -> dict[str, Any]:
        """Return fitted attributes that later training will not change."""
        by_hand = self._compiled_by_hand()
        model = storage.restored(
            self._recipe, storage.stored(self.model_, compiled_by_hand=by_hand)
        )
        if model.optimizer.built and recent_history:
            model.optimizer.finalize_variable_values(model.trainable_weights)
        return self._fitted() | {
            "model_": model,
            "_compiled_as": None if by_hand else model.metrics[0],
            "history_": joined(self.history_, recent_history),
            "_epochs_done": self._epochs_done + max(map(len, recent_history.values()), default=0),
        }

    def _fitted(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if name in _PRIVATE_FITTED or (name.endswith("_") and not name.startswith("_"))
        }

    def _take_fitted(self, attributes: dict[str, Any]) -> None:
        for name in self._fitted():
            delattr(self, name)
        self.__dict__.update(attributes)

    def __copy__(self) -> Self:
        # The default goes through __getstate__, which would build the model again.
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(vars(self))
        return duplicate

    def __sklearn_clone__(self) -> Self:
        if not self.keras_callbacks:
            return super().__sklearn_clone__()
        bare = copy.copy(self)
        bare.keras_callbacks = None
        twin = bare.__sklearn_clone__()
        twin.keras_callbacks = _own_copies(self.keras_callbacks)  # they may report to the outside
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return pickling.to_stored(state, self, compiled_by_hand=self._compiled_by_hand())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state := pickling.from_stored(state))
        if "model_" in state:
            self.model_ = storage.restored(self._recipe, state["model_"])
            self._compiled_as = None if "compile" in state["model_"] else self.model_.metrics[0]
            self._fitted_with = state.get("_fitted_with") or resuming.fixed_settings(
                self.get_params()
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.target_tags.multi_output = True
        return tags


def _split(
    samples: Samples, fraction: float, groups: ArrayLike | None, encoders: Encoders, seed: int
) -> tuple[Samples, Samples]:
    """Hold rows out before any hook is fitted, so that none learns from them."""
    groups = encoders.groups_in(samples, seed) if groups is None else groups
    strata = encoders.strata_of(samples)
    held_out = validation_rows(
        fraction, samples.X.shape[0], strata=strata, groups=groups, seed=seed
    )
    return samples.rows(~held_out), samples.rows(held_out)


def _own_copies(callbacks: Any) -> list[keras.callbacks.Callback]:
    return [copy_what_it_owns(callback) for callback in tf.nest.flatten(callbacks or [])]


def _seed_from(random_state: int | np.random.RandomState | None) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return int(np.random.default_rng(random_state).integers(2**31 - 1))
