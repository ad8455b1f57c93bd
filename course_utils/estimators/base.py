"""What ``KerasClassifier`` and ``KerasRegressor`` share: the steps of ``fit`` and ``predict``."""

import copy
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils.validation import check_is_fitted

from course_utils.estimators import hooks, preparation, storage
from course_utils.estimators.epochs import EpochTasks
from course_utils.estimators.inputs import checked_features, suited_to
from course_utils.estimators.preparation import Samples
from course_utils.estimators.probe import Probe
from course_utils.estimators.recipe import Recipe, check_builder
from course_utils.estimators.routing import RoutingEstimator
from course_utils.estimators.targets import ColumnTargets, is_connected
from course_utils.estimators.value_targets import ValueTargets
from course_utils.training.fitting import run_job
from course_utils.training.heads import heads_of, outputs_of
from course_utils.training.job import Job
from course_utils.training.prediction import predict_sharing

_PRIVATE_FITTED = ("_labels", "_recipe", "_flat_y")


class KerasEstimator(CallbackSupportMixin, RoutingEstimator):
    """Base of the two estimators. ``KerasClassifier`` documents the parameters."""

    _default_targets: ClassVar[type[ColumnTargets]]
    _loss_for_custom_targets: ClassVar[str | None]
    _recipe: Recipe
    # With metadata routing on, these reach fit without a call of set_fit_request.
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["groups", "X_val", "y_val", "sample_weight_val"], True
    )

    def __init__(
        self,
        model: Any,
        *,
        loss: Any = None,
        optimizer: Any = "adam",
        metrics: Any = None,
        epochs: int = 20,
        batch_size: int | str = 32,
        shuffle: bool = True,
        validation_split: float = 0.0,
        class_weight: Any = None,
        keras_callbacks: Any = None,
        feature_encoder: Any = None,
        target_encoder: Any = None,
        dataset_transformer: Any = None,
        warm_start: bool = False,
        random_state: Any = None,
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
        self._routed = routed

    @with_callbacks
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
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
        root = self._init_callback_context(max_subtasks=None)
        # All the work is done on a draft, and the estimator takes its state only at the end.
        draft = copy.copy(self)
        resumed = self.warm_start and hasattr(self, "model_")
        if not resumed:
            draft._take_fitted({})
        samples = Samples.checked(draft, X, y, sample_weight, reset=not resumed)
        validation = None
        if X_val is not None or y_val is not None:
            if X_val is None or y_val is None or self.validation_split:
                raise ValueError("Give both X_val and y_val, and no validation_split with them.")
            validation = Samples.checked(draft, X_val, y_val, sample_weight_val, reset=False)
        data = draft._prepare(samples, validation, groups, resumed)

        task = {"estimator": self, "X": X, "y": y}
        root.max_subtasks = data["epochs"]
        root.call_on_fit_task_begin(**task)
        if getattr(self, "_skl_callbacks", None):
            data["callbacks"] = [*data["callbacks"], EpochTasks(root, draft._snapshot, **task)]
        draft._train(data)
        root.call_on_fit_task_end(**task, reconstruction_attributes=lambda: draft._snapshot({}))
        self._take_fitted(draft._fitted())
        return self

    def _prepare(
        self, samples: Samples, validation: Samples | None, groups: Any, resumed: bool
    ) -> dict[str, Any]:
        """Fit the hooks, make the model, and return the data with the options for training."""
        check_builder(self.model)
        seed = self._recipe.seed if resumed else _seed_from(self.random_state)
        if not resumed:
            self._start_hooks(samples.y, seed)
        self.dataset_transformer_ = hooks.fresh(self.dataset_transformer, seed)
        if self.validation_split:
            samples, validation = preparation.split(self, samples, groups, seed)
        data = preparation.training_data(self, samples, validation, fit_encoders=not resumed)
        if resumed:
            self._resume_model()
        else:
            self._start_model(data["x"], data.get("y"), seed)
        return data

    def _start_hooks(self, y: Any, seed: int) -> None:
        self._flat_y = np.ndim(y) == 1
        self._labels: Any = None
        try:
            self._labels = self._default_targets().fit(y)
        except ValueError:
            if self.target_encoder is None:
                raise  # otherwise y is the custom encoder's business
        custom = hooks.fresh(self.target_encoder, seed)
        self.target_encoder_ = self._labels if custom is None else custom
        self.feature_encoder_ = hooks.fresh(self.feature_encoder, seed)

    def _start_model(self, x: Any, y: Any, seed: int) -> None:
        probe = Probe(x)
        encoders = self.feature_encoder_, self.target_encoder_, self.dataset_transformer_
        self.meta_ = {
            "n_features_in_": self.n_features_in_,
            "X_shape_": self.X_shape_,
            "input_shape_": probe.shapes(),
            **hooks.metadata_of(self._labels, *encoders),
        }
        self._recipe = recipe = Recipe(
            builder=self.model,
            arguments=self._routed_to("model"),
            meta=self.meta_,
            probe=probe,
            seed=seed,
            optimizer=self.optimizer,
            optimizer_arguments=self._routed_to("optimizer"),
            loss=self.loss,
            loss_arguments=self._routed_to("loss"),
            metrics=self.metrics,
        )
        self.model_ = model = recipe.build()
        self.history_: dict[str, list[Any]] = {}
        self.n_outputs_ = self.meta_.get("n_outputs_", 1)
        default_loss = self._loss_for_custom_targets
        outputs = outputs_of(model, probe.batch())
        # A scaler makes one array of several targets, which must still be cut to fit the heads.
        uncut = tf.nest.is_nested(outputs) and isinstance(y, np.ndarray)
        if self.target_encoder_ is self._labels or (
            uncut and isinstance(self._labels, ValueTargets)
        ):
            as_dict = isinstance(outputs, dict)
            default_loss = self._labels.connect(heads_of(model, probe.batch()), as_dict)
        if not model.compiled:
            if default_loss is None:
                raise ValueError(
                    "With a target_encoder of your own, pass loss= or compile the model."
                )
            recipe.loss = default_loss
            recipe.compile(model)
        for encoder in (self._labels, self.target_encoder_):
            if hasattr(encoder, "classes_"):
                self.classes_ = encoder.classes_

    def _resume_model(self) -> None:
        recipe = self._recipe
        if self.model is not recipe.builder or repr(self._routed_to("model")) != repr(
            recipe.arguments
        ):
            raise ValueError("The builder or its arguments changed, so warm_start cannot resume.")
        self.model_ = storage.restored(recipe, storage.stored(self.model_))
        rate = self._routed_to("optimizer").get("learning_rate")
        if rate is not None and rate != recipe.optimizer_arguments.get("learning_rate"):
            self.model_.optimizer.learning_rate = rate
            self._recipe = copy.copy(recipe)
            self._recipe.optimizer_arguments = recipe.optimizer_arguments | {"learning_rate": rate}

    def _train(self, data: dict[str, Any]) -> None:
        x, y, weights = preparation.for_model(
            self, data["x"], data.get("y"), data.get("sample_weight")
        )
        validation = data["validation_data"]
        if validation is not None:
            parts = validation if isinstance(validation, tuple | list) else [validation]
            validation = preparation.for_model(self, *parts)
        job = Job(
            self.model_,
            x,
            y,
            epochs=data["epochs"],
            batch_size=data["batch_size"],
            sample_weight=weights,
            validation_data=validation,
            shuffle=data["shuffle"],
            seed=self._recipe.seed + len(self.history_.get("loss", ())),
        )
        record = run_job(self.model_, job, data["callbacks"], self.verbose, share=True)
        self.history_ = _joined(self.history_, record.history)

    def _outputs(self, X: Any) -> Any:
        """Return the model's raw outputs, one for each row of ``X``."""
        check_is_fitted(self, "model_")
        X = checked_features(self, X, reset=False)
        data = preparation.encoded(self, X)
        if isinstance(data["x"], tf.data.Dataset):
            preparation.require_fixed_order(data["x"])
        outputs = predict_sharing(self.model_, suited_to(self.model_, data["x"]))
        return preparation.one_for_each_row(outputs, data, X.shape[0])

    def predict(self, X: Any) -> Any:
        """Return a prediction for each row of ``X``, with a column for each column of ``y``."""
        outputs = self._outputs(X)
        if self.target_encoder_ is not self._labels and is_connected(self._labels):
            outputs = self._labels.inverse_transform(outputs)
        predictions = self.target_encoder_.inverse_transform(outputs)
        return np.ravel(predictions) if self._flat_y else predictions

    def _snapshot(self, recent_history: dict[str, list[Any]]) -> dict[str, Any]:
        """Return fitted attributes that later training will not change."""
        model = storage.restored(self._recipe, storage.stored(self.model_))
        if model.optimizer.built:
            model.optimizer.finalize_variable_values(model.trainable_weights)
        return self._fitted() | {
            "model_": model,
            "history_": _joined(self.history_, recent_history),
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

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if isinstance(model := state.get("model_"), keras.Model):
            outputs = storage.probe_outputs(self._recipe, model)
            state["model_"] = storage.stored(model) | {"probe_outputs": outputs}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model_" in state:
            state = state | {"model_": storage.restored(state["_recipe"], state["model_"])}
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.target_tags.multi_output = True
        return tags


def _seed_from(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return int(np.random.default_rng(random_state).integers(2**31 - 1))


def _joined(earlier: dict[str, list[Any]], later: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {name: [*earlier.get(name, ()), *later.get(name, ())] for name in earlier | later}
