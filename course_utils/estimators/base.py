"""What ``KerasClassifier`` and ``KerasRegressor`` share: the steps of ``fit`` and ``predict``."""

import copy
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, ClassVar, Self

import keras
import numpy as np
from numpy.typing import ArrayLike
from sklearn.callback import CallbackContext, CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from course_utils import training
from course_utils.estimators import persistence
from course_utils.estimators.building import (
    BuildConfig,
    Builder,
    check_builder,
    draw_seed,
    fixed_batch_size,
    rewind_seed_generators,
)
from course_utils.estimators.callbacks import EpochTasks, History, join_histories
from course_utils.estimators.cloning import copy_settings
from course_utils.estimators.compiling import (
    CompileConfig,
    LossSetting,
    MetricsSetting,
    OptimizerSetting,
)
from course_utils.estimators.hooks import Data, Hook, Hooks, check_outputs, clone_hook
from course_utils.estimators.inputs import (
    Features,
    TrainingFeatures,
    check_features,
    describe_inputs,
    first_batch,
    input_shapes,
    match_model_input,
    to_model_inputs,
)
from course_utils.estimators.model_state import State, kept_unchanged
from course_utils.estimators.parameters import RoutingEstimator
from course_utils.estimators.targets import ClassTargets, ColumnTargets, Targets, split_columns
from course_utils.estimators.validation import (
    ClassWeight,
    Samples,
    apply_class_weight,
    check_samples,
    split_samples,
)
from course_utils.estimators.warm_start import (
    apply_changes,
    check_fixed_params,
    fixed_params,
    restore_on_failure,
)
from course_utils.training.arrays import flatten
from course_utils.training.fast_loop import compile_token
from course_utils.training.validation import check_integer

# An estimator's network is seldom trained only once: it serves folds, candidates or chunks.
_EXPECTED_FITS = 5
_PRIVATE_FITTED = (
    "_build_config",
    "_compile_config",
    "_compile_token",  # differs from the model's once the user has compiled it by hand
    "_default_encoder",
    "_epochs_done",
    "_fixed_params",
    "_flat_y",
)


class KerasEstimator(CallbackSupportMixin, RoutingEstimator):
    """Base of the two estimators. ``KerasClassifier`` documents the parameters."""

    _default_encoder_class: ClassVar[type[ColumnTargets]]
    # With metadata routing on, these reach fit without a call of set_fit_request.
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["groups", "X_val", "y_val", "sample_weight_val"], True
    )

    def __init__(
        self,
        model: Builder,
        *,
        loss: LossSetting = None,
        optimizer: OptimizerSetting = None,
        metrics: MetricsSetting = None,
        epochs: int = 20,
        batch_size: int | str = 32,
        shuffle: bool = True,
        validation_split: float = 0.0,
        class_weight: ClassWeight = None,
        keras_callbacks: Sequence[keras.callbacks.Callback] | None = None,
        feature_encoder: Hook | None = None,
        target_encoder: Hook | None = None,
        dataset_transformer: Hook | None = None,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int | str = 0,
        **routed: object,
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
        self._init_routing(KerasEstimator, routed)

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
        **misplaced: object,
    ) -> Self:
        """Build a new model and train it. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X
            An array of any rank, a data frame, a sparse matrix, texts, or a list of sequences.
        y
            The targets: one column, or one for each output.
        sample_weight
            A number by which to multiply each row's loss.
        groups
            Each row's group. ``validation_split`` then keeps every group on one side.
        X_val
            Rows to score after each epoch, in place of ``validation_split``.
        y_val
            The targets of ``X_val``.
        sample_weight_val
            A weight for each row of ``X_val``.
        **misplaced
            Anything else is an error that says where it belongs: ``epochs``, for one, goes to the
            constructor.
        """
        self._check_parameter_names(misplaced)
        validation = None
        if X_val is not None or y_val is not None:
            if X_val is None or y_val is None or self.validation_split:
                raise ValueError("Give both X_val and y_val, and no validation_split with them.")
            validation = Samples(X_val, y_val, sample_weight_val)
        train = Samples(X, y, sample_weight)
        return self._fit_samples(train, self.epochs, self.warm_start, validation, groups)

    def predict(self, X: Features) -> np.ndarray:
        """Return a prediction for each row of ``X``, with a column for each column of ``y``."""
        outputs = self._model_outputs(X)
        default = self._default_encoder
        if default is not None and default.is_matched and default is not self.target_encoder_:
            outputs = default.inverse_transform(outputs)  # it cut the targets to fit the heads
        predictions = self.target_encoder_.inverse_transform(outputs)
        is_one_column = self._flat_y and np.shape(predictions)[1:] in [(), (1,)]
        return np.ravel(predictions) if is_one_column else predictions

    def _fit_samples(
        self,
        train: Samples,
        epochs: int,
        warm_start: bool,
        validation: Samples | None = None,
        groups: ArrayLike | None = None,
        classes: list | None = None,
    ) -> Self:
        """Fit, and set the fitted attributes only when all has gone well."""
        context = self._init_callback_context(max_subtasks=None)
        task = {"estimator": self, "X": train.X, "y": train.y}
        is_resumed = warm_start and hasattr(self, "model_")

        if is_resumed:
            check_fixed_params(self._fixed_params, self.get_params())
            features, seed = self, self._build_config.seed
        else:
            check_builder(self.model)
            features, seed = TrainingFeatures(), draw_seed(self.random_state)
        train = check_samples(features, train, reset=not is_resumed)
        if validation is not None:
            validation = check_samples(features, validation, reset=False)

        if is_resumed:
            hooks = self._fitted_hooks(epochs)
        else:
            hooks = self._new_hooks(train.y, classes, epochs, seed)
        hooks.dataset_transformer = clone_hook(self.dataset_transformer, seed)
        if self.validation_split:  # before any hook is fitted, so that none learns from these rows
            groups = hooks.find_groups(train, seed) if groups is None else groups
            train, validation = split_samples(
                train, self.validation_split, groups, hooks.default_encoder, seed
            )
        if self.class_weight is not None:
            train = apply_class_weight(train, self.class_weight, hooks.default_encoder)
        callbacks = copy_settings(flatten(self.keras_callbacks))
        data = hooks.training_data(train, validation, callbacks, fit_encoders=not is_resumed)

        with restore_on_failure(self.model_) if is_resumed else nullcontext():
            if is_resumed:
                fitted = self._resume_model(hooks, data)
            else:
                fitted = self._new_model(features, hooks, data, seed)
                fitted["_flat_y"] = np.ndim(train.y) == 1
            fitted |= {
                "_default_encoder": hooks.default_encoder,
                "feature_encoder_": hooks.feature_encoder,
                "target_encoder_": hooks.target_encoder,
                "dataset_transformer_": hooks.dataset_transformer,
                "keras_callbacks_": callbacks,
            }
            fitted = self._train_model(fitted, hooks, data, context, task)

        for name in self._fitted_attributes():
            delattr(self, name)
        self.__dict__.update(fitted)
        return self

    def _new_hooks(self, y: Targets, classes: list | None, epochs: int, seed: int) -> Hooks:
        try:
            default_encoder = self._default_encoder_class().fit(y, classes)
        except ValueError:
            if self.target_encoder is None:
                raise
            default_encoder = None  # y is the business of the user's own encoder
        own_encoder = clone_hook(self.target_encoder, seed)
        return Hooks(
            default_encoder=default_encoder,
            feature_encoder=clone_hook(self.feature_encoder, seed),
            target_encoder=default_encoder if own_encoder is None else own_encoder,
            dataset_transformer=None,
            epochs=epochs,
            batch_size=self.batch_size,
            shuffle=self.shuffle,
        )

    def _fitted_hooks(self, epochs: int) -> Hooks:
        return Hooks(
            default_encoder=self._default_encoder,
            feature_encoder=self.feature_encoder_,
            target_encoder=self.target_encoder_,
            dataset_transformer=self.dataset_transformer_,
            epochs=epochs,
            batch_size=self.batch_size,
            shuffle=self.shuffle,
        )

    def _new_compile_config(self) -> CompileConfig:
        return CompileConfig(
            optimizer=self.optimizer,
            optimizer_arguments=self._routed_to("optimizer"),
            loss=self.loss,
            loss_arguments=self._routed_to("loss"),
            metrics=self.metrics,
            is_classifier=self._default_encoder_class is ClassTargets,
        )

    def _new_model(self, features: TrainingFeatures, hooks: Hooks, data: Data, seed: int) -> State:
        """Build and compile a model, and return the attributes of an estimator that holds it."""
        sample, batch_size = first_batch(data["x"], data["batch_size"])
        inputs = describe_inputs(sample)
        meta = {
            "n_features_in_": features.n_features_in_,
            "X_shape_": features.X_shape_,
            "input_shape_": input_shapes(inputs),
            **hooks.metadata(),
        }
        policy = keras.config.dtype_policy().name
        arguments = self._routed_to("model")
        build_config = BuildConfig(self.model, arguments, meta, inputs, batch_size, seed, policy)
        model = build_config.build()
        rewind_seed_generators(model)

        config = self._new_compile_config()
        config.builder_compiles = model.compiled
        sample = match_model_input(model, sample)
        given_loss = getattr(model, "loss", None) if model.compiled else config.new_loss()
        hooks.match_heads(model, sample, data.get("y"), given_loss)
        config.default_loss = (
            hooks.default_encoder or self._default_encoder_class()
        ).default_loss()
        config.apply(model, sample)

        fitted = vars(features) | {
            "model_": model,
            "meta_": meta,
            "n_outputs_": meta.get("n_outputs_", 1),
            "history_": {},
            "_epochs_done": 0,
            "_build_config": build_config,
            "_compile_config": config,
            "_compile_token": compile_token(model),
            "_fixed_params": fixed_params(self.get_params()),
        }
        for encoder in (hooks.default_encoder, hooks.target_encoder):
            if getattr(encoder, "classes_", None) is not None:
                fitted["classes_"] = encoder.classes_  # type: ignore[union-attr]
        return fitted

    def _resume_model(self, hooks: Hooks, data: Data) -> State:
        """Apply changed settings to ``model_``, and return the attributes to go on with."""
        model, before = self.model_, self._compile_config
        config = replace(
            self._new_compile_config(),
            default_loss=before.default_loss,
            builder_compiles=before.builder_compiles,
        )
        sample, _ = first_batch(data["x"], data["batch_size"])
        sample = match_model_input(model, sample)
        was_compiled_by_hand = compile_token(model) is not self._compile_token
        optimizer = model.optimizer
        apply_changes(model, before, config, sample)

        # A new loss, whoever gave it, may want the labels in another form.
        if compile_token(model) is not self._compile_token and not hooks.has_own_target_encoder:
            hooks.default_encoder = hooks.target_encoder = copy.copy(hooks.default_encoder)
            hooks.match_heads(model, sample, data.get("y"), model.loss)
        fitted = self._fitted_attributes() | {"_compile_config": config}
        if not was_compiled_by_hand or model.optimizer is not optimizer:
            fitted["_compile_token"] = compile_token(model)
        return fitted

    def _train_model(
        self, fitted: State, hooks: Hooks, data: Data, context: CallbackContext, task: State
    ) -> State:
        """Train on the dict that the hooks made, and return the attributes with the new history."""
        model, epochs_done = fitted["model_"], fitted["_epochs_done"]
        x, y, weights = hooks.to_model(model, data["x"], data.get("y"), data.get("sample_weight"))
        if (validation := data["validation_data"]) is not None:
            x_val, *others = validation if isinstance(validation, tuple | list) else [validation]
            validation = hooks.to_model(model, to_model_inputs(x_val), *others)

        context.max_subtasks = epochs = check_integer("epochs", data["epochs"], minimum=0)
        context.call_on_fit_task_begin(**task)
        callbacks = list(data["callbacks"] or [])
        if getattr(self, "_skl_callbacks", None):
            callbacks.append(EpochTasks(context, lambda recent: _snapshot(fitted, recent), task))
        record = training.fit(
            model,
            x,
            y,
            sample_weight=weights,
            validation_data=validation,
            initial_epoch=epochs_done,
            epochs=epochs_done + epochs,
            batch_size=data["batch_size"],
            shuffle=data["shuffle"],
            callbacks=callbacks,
            seed=fitted["_build_config"].seed,
            verbose=self.verbose,
            expected_fits=_EXPECTED_FITS,
        )
        _check_finite(model, record.history, had_callbacks=bool(callbacks))
        trained = fitted | {
            "history_": join_histories(fitted["history_"], record.history),
            "_epochs_done": record.epoch[-1] + 1 if record.epoch else epochs_done,
        }
        context.call_on_fit_task_end(
            **task, reconstruction_attributes=lambda: _snapshot(trained, {})
        )
        return trained

    def _fitted_attributes(self) -> State:
        return {
            name: value
            for name, value in vars(self).items()
            if name in _PRIVATE_FITTED or (name.endswith("_") and not name.startswith("_"))
        }

    def _model_outputs(self, X: Features) -> Any:
        """Return the model's raw outputs, one for each row of ``X``."""
        check_is_fitted(self, "model_")
        X = check_features(self, X, reset=False)
        x, row_index = self._fitted_hooks(self.epochs).prediction_inputs(X)
        x = match_model_input(self.model_, x)
        outputs = training.predict(self.model_, x, batch_size=fixed_batch_size(self.model_) or 32)
        return check_outputs(outputs, row_index, X.shape[0])

    def _target_columns(self, y: Targets) -> list[np.ndarray]:
        """Return the columns of targets or predictions, in the order in which they were fitted."""
        encoder = self._default_encoder
        return split_columns(y) if encoder is None else encoder.columns(y)

    def __getstate__(self) -> State:
        return persistence.dump(super().__getstate__())

    def __setstate__(self, state: State) -> None:
        persistence.load(self, state)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        with kept_unchanged(self.model_) if hasattr(self, "model_") else nullcontext():
            twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.three_d_array = True
        tags.target_tags.multi_output = True
        return tags


def _snapshot(fitted: State, recent: History) -> State:
    """Return the attributes of an estimator whose training stopped after the ``recent`` epochs."""
    snapshot = persistence.copy_model(fitted)
    model = snapshot["model_"]
    if recent and model.optimizer.built:
        model.optimizer.finalize_variable_values(model.trainable_weights)
    snapshot["history_"] = join_histories(fitted["history_"], recent)
    snapshot["_epochs_done"] += max(map(len, recent.values()), default=0)
    return snapshot


def _check_finite(model: keras.Model, history: History, *, had_callbacks: bool) -> None:
    """Refuse a model whose training diverged, unless a callback has put sound weights back."""
    losses = np.asarray(history.get("loss", [0.0]), float)
    has_finite_loss = np.isfinite(losses if had_callbacks else losses[-1:]).any()
    if not has_finite_loss or not all(map(_is_sound, model.weights)):
        raise ValueError(
            "Training diverged: the loss or the weights became NaN or infinite. The usual causes "
            "are features or targets that were not scaled, and a learning rate that is too high. "
            "Put a StandardScaler before the estimator, or lower optimizer__learning_rate."
        )


def _is_sound(weight: keras.Variable) -> bool:
    values = np.asarray(weight.numpy(), float)
    # A frozen weight may be infinite on purpose, as a mask is.
    return bool(np.isfinite(values).all() if weight.trainable else not np.isnan(values).any())
