"""Applying an estimator's ``loss``, ``optimizer`` and ``metrics`` to a model."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from course_utils.estimators.building import restarted_names
from course_utils.estimators.cloning import copy_settings, has_complete_config
from course_utils.estimators.logits import ProbedHead, metric_for_logits, probe_heads
from course_utils.estimators.parameters import constructor_arguments, suggestion
from course_utils.training.heads import Loss, is_builtin, per_head

OptimizerSetting: TypeAlias = str | keras.Optimizer | type | None
#: One loss or its class, or a list or a dict of them by output.
LossSetting: TypeAlias = Loss | type | list | dict
Metric: TypeAlias = str | keras.Metric | type | Callable[..., tf.Tensor]
MetricsSetting: TypeAlias = Metric | list | dict | None


@dataclass
class CompileConfig:
    """The settings as the user gave them, and what ``fit`` then learned about the model."""

    optimizer: OptimizerSetting
    optimizer_arguments: dict[str, object]
    loss: LossSetting
    loss_arguments: dict[str, object]
    metrics: MetricsSetting
    is_classifier: bool
    #: The loss to use if none was given. The target encoder chooses it, in targets.py.
    default_loss: LossSetting = None
    builder_compiles: bool = False

    def apply(self, model: keras.Model, sample: Any) -> None:
        """Apply the settings to a builder's model. ``sample`` is a batch to observe it on."""
        if self.builder_compiles:
            self.adjust(model)
        else:
            self.compile(model, sample)

    def new_loss(self) -> Any:
        loss = self.default_loss if self.loss is None else self.loss
        return _map_settings(lambda one: _new_loss(one, self.loss_arguments), loss)

    def compile(
        self, model: keras.Model, sample: Any, optimizer: keras.Optimizer | None = None
    ) -> None:
        """Compile a model, with a new optimizer unless one is given."""
        with restarted_names():
            loss = self.new_loss()
            if loss is None:
                raise ValueError("With your own target_encoder, pass loss= or compile the model.")
            metrics = self._new_metrics(model, sample, loss) if self.metrics else None
            if optimizer is None:
                template = _optimizer_template(self.optimizer)
                optimizer = _configure("optimizer", template, self.optimizer_arguments)
            model.compile(optimizer, loss, metrics=metrics)

    def adjust(self, model: keras.Model) -> None:
        """Apply the learning rate to a compiled model, and refuse what would do nothing."""
        optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
        is_named = isinstance(self.optimizer, str) and type(optimizer) is _class_of(self.optimizer)
        ignored = []
        if self.loss is not None and self.loss != model.loss:
            ignored.append("loss")
        if self.optimizer is not None and not is_named:
            ignored.append("optimizer")
        if self.metrics is not None:
            ignored.append("metrics")
        ignored += [f"loss__{name}" for name in self.loss_arguments]
        ignored += [f"optimizer__{n}" for n in self.optimizer_arguments if n != "learning_rate"]
        if ignored:
            raise ValueError(
                f"The builder compiles its model, so {', '.join(ignored)} would have no effect. "
                "Remove compile from the builder, or make these arguments of the builder."
            )
        if "learning_rate" in self.optimizer_arguments:
            model.optimizer.learning_rate = self.optimizer_arguments["learning_rate"]

    def _new_metrics(self, model: keras.Model, sample: Any, loss: Any) -> Any:
        """Make each output's metrics. A flat list is for every output, as it is for one."""
        heads = probe_heads(model, sample, loss)
        names = [head.name for head in heads]
        wanted = self.metrics if isinstance(self.metrics, list | tuple | dict) else [self.metrics]
        if isinstance(wanted, dict):
            if unknown := [name for name in wanted if name not in names]:
                raise ValueError(f"metrics names {unknown}, and the model's outputs are {names}.")
            by_head = per_head(wanted, names)
        elif any(isinstance(metric, list | tuple) for metric in wanted):
            by_head = per_head(wanted, names)
        else:
            by_head = [wanted] * len(heads)
        made = [
            _map_settings(functools.partial(self._new_metric, head=head), metrics or [])
            for head, metrics in zip(heads, by_head, strict=True)
        ]
        if heads[0].is_in_dict:
            return dict(zip(names, made, strict=True))
        return made if len(made) > 1 else tf.nest.flatten(made)

    def _new_metric(self, metric: Metric, head: ProbedHead) -> Metric:
        """Return a metric of its own for this head, which allows for logits if it needs to."""
        if isinstance(metric, keras.Metric | type):
            metric = _configure("metric", metric, {})  # it keeps totals
        try:
            from_logits, label_form = head.interpretation
        except ValueError:  # the head does not stand for classes
            return metric
        if isinstance(metric, str) and metric.lower() in ("accuracy", "acc"):
            is_multiclass_hinge = head.units > 1 and head.loss_probe.has_margin()
            if label_form != "binary" or is_multiclass_hinge:
                return metric
            threshold = 0.0 if from_logits else 0.5  # Keras would cut logits at 0.5 too
            return keras.metrics.BinaryAccuracy(metric, threshold=threshold)
        if self.is_classifier and from_logits and is_builtin(metric):
            return metric_for_logits(metric, is_binary=label_form == "binary")
        return metric


def _map_settings(function: Callable, value: Any) -> Any:
    """Apply a function to a loss or metric, or to each in a list or a dict by output."""
    if isinstance(value, dict) and "class_name" not in value:
        return {name: _map_settings(function, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_settings(function, item) for item in value]
    return None if value is None else function(value)


def _optimizer_template(optimizer: OptimizerSetting) -> type | keras.Optimizer:
    return _class_of(optimizer or "adam") if isinstance(optimizer, str | None) else optimizer


@functools.cache
def _class_of(optimizer: str) -> type:
    with restarted_names():
        return type(keras.optimizers.get(optimizer))


def _new_loss(loss: LossSetting, arguments: dict[str, object]) -> Loss:
    if isinstance(loss, dict):
        loss = getattr(keras.losses, loss["class_name"])(**loss["config"])
    template = keras.losses.get(loss) if isinstance(loss, str) else loss
    if not arguments and not inspect.isclass(loss):
        return loss
    if inspect.isfunction(template) and is_builtin(template):
        class_name = template.__name__.title().replace("_", "")
        template = getattr(keras.losses, class_name, template)
    if not isinstance(template, keras.Loss | type):
        raise ValueError(f"loss__ arguments need a loss class, and {loss!r} is a function.")
    return _configure("loss", template, arguments)


def _configure(role: str, template: Any, arguments: dict[str, object]) -> Any:
    """Make a new loss, metric or optimizer from a class or an instance, with these arguments."""
    cls: Any = template if inspect.isclass(template) else type(template)
    known = constructor_arguments(cls.__mro__) if arguments else []
    for name in arguments:
        if name not in known:
            raise ValueError(f"{cls.__name__} takes no {role}__{name}.{suggestion(name, known)}")
    if template is cls:
        return cls(**arguments)
    is_used = isinstance(template, keras.Optimizer) and template.built
    if (arguments or is_used) and has_complete_config(template):
        return cls.from_config(template.get_config() | arguments)
    if is_used:
        raise ValueError(f"This {cls.__name__} has already trained a model. Pass a new one.")
    if set(arguments) - {"learning_rate"}:
        raise ValueError(
            f"{role}__ arguments cannot be applied to a ready-made {cls.__name__}. Pass "
            f"{role}={cls.__name__}, the class, and give all its arguments in that way."
        )
    made = copy_settings(template)
    if arguments:
        made.learning_rate = arguments["learning_rate"]
    return made
