"""Everything needed to build and compile one model, as often as it is wanted."""

import functools
import inspect
import weakref
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from course_utils.estimators.naming import names_from_the_start
from course_utils.estimators.probe import Probe
from course_utils.estimators.routing import suggestion
from course_utils.training.heads import for_each_head, heads_of, outputs_of
from course_utils.training.seeding import seeded_generators

# Trainable weights and optimizers that a builder has already returned, by id.
_already_used: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


@dataclass
class Recipe:
    """The builder and its arguments, and the settings for ``compile``, as they were in ``fit``."""

    builder: Any
    arguments: dict[str, Any]
    meta: dict[str, Any]
    probe: Probe
    seed: int
    optimizer: Any
    optimizer_arguments: dict[str, Any]
    loss: Any
    loss_arguments: dict[str, Any]
    metrics: Any

    def build(self) -> keras.Model:
        """Return a new model with all its weights made. It is compiled if its loss is known."""
        try:
            with names_from_the_start():
                model = self._call_builder()
        except ValueError as error:
            if "unique" not in str(error):
                raise
            model = self._call_builder()  # a layer made outside the builder has one of the names
        if model.compiled:
            self._adjust_compiled(model)
        elif self.loss is not None:
            self.compile(model)
        return model

    def _call_builder(self) -> keras.Model:
        with seeded_generators(self.seed):
            model = self.builder(**self._builder_arguments())
            if not isinstance(model, keras.Model):
                raise TypeError(f"The builder returned {model!r}. It must return a Keras model.")
            if not isinstance(model, keras.Function) and not getattr(model, "inputs", None):
                model(self.probe.batch(), training=False)
            _refuse_if_used(model)
        return model

    @names_from_the_start()
    def compile(self, model: keras.Model) -> None:
        loss = _each(lambda loss: _new_loss(loss, self.loss_arguments), self.loss)
        model.compile(
            optimizer=_new_optimizer(self.optimizer, self.optimizer_arguments),
            loss=loss,
            metrics=self._metrics_for(model, loss) if self.metrics else None,
        )

    def _metrics_for(self, model: keras.Model, loss: Any) -> Any:
        """Make each output's metrics. A flat list is for every output, as it is for one."""
        names = [head.name for head in heads_of(model, self.probe.batch())]
        wanted = self.metrics if isinstance(self.metrics, list | tuple | dict) else [self.metrics]
        if isinstance(wanted, dict) and (unknown := [name for name in wanted if name not in names]):
            raise ValueError(f"metrics names {unknown}, and the model's outputs are {names}.")
        flat = not isinstance(wanted, dict) and not any(isinstance(m, list | tuple) for m in wanted)
        by_head = [wanted] * len(names) if flat else for_each_head(wanted, names)
        made = [
            _each(functools.partial(_new_metric, loss=head_loss), metrics or [])
            for metrics, head_loss in zip(by_head, for_each_head(loss, names), strict=True)
        ]
        if isinstance(outputs_of(model, self.probe.batch()), dict):
            return dict(zip(names, made, strict=True))
        return made if len(made) > 1 else tf.nest.flatten(made)

    def _builder_arguments(self) -> dict[str, Any]:
        parameters = inspect.signature(self.builder).parameters
        if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
            known = [f"model__{name}" for name in parameters if name != "meta"]
            for name in (f"model__{name}" for name in self.arguments if name not in parameters):
                raise ValueError(
                    f"The builder takes no {name}.{suggestion(name, known)} It takes {known}."
                )
        return self.arguments | ({"meta": dict(self.meta)} if "meta" in parameters else {})

    def _adjust_compiled(self, model: keras.Model) -> None:
        """Apply the learning rate, and refuse any setting that would silently do nothing."""
        settings = {
            "loss": self.loss is not None and self.loss != model.loss,
            "optimizer": self.optimizer != "adam",
            "metrics": self.metrics is not None,
            **{f"loss__{name}": True for name in self.loss_arguments},
            **{f"optimizer__{name}": name != "learning_rate" for name in self.optimizer_arguments},
        }
        if ignored := [name for name, given in settings.items() if given]:
            raise ValueError(
                f"The builder compiles its model, so {', '.join(ignored)} would have no effect. "
                "Remove compile from the builder, or make these arguments of the builder."
            )
        if "learning_rate" in self.optimizer_arguments:
            model.optimizer.learning_rate = self.optimizer_arguments["learning_rate"]


def check_builder(builder: Any) -> None:
    if isinstance(builder, keras.Model) or not callable(builder):
        raise TypeError(
            f"model is a {type(builder).__name__} instance. Pass a function that builds a new "
            "model, so that no fold starts from the weights of another."
        )


def _refuse_if_used(model: keras.Model) -> None:
    parts = [*model.trainable_weights, *filter(None, [getattr(model, "optimizer", None)])]
    if any(id(part) in _already_used for part in parts):
        raise ValueError(
            "The builder returned layers or an optimizer that an earlier fit has used, so "
            "training would carry over. Create them inside the builder, or freeze shared layers."
        )
    _already_used.update({id(part): part for part in parts})


def _each(function: Any, value: Any) -> Any:
    """Apply a function to a loss or metric, or to each in a list or a dict by output."""
    if isinstance(value, dict) and "class_name" not in value:
        return {name: _each(function, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_each(function, item) for item in value]
    return None if value is None else function(value)


def _new_optimizer(optimizer: Any, arguments: dict[str, Any]) -> keras.Optimizer:
    template = _optimizer_class(optimizer) if isinstance(optimizer, str) else optimizer
    return _configured("optimizer", template, arguments)


@functools.cache
@names_from_the_start()
def _optimizer_class(name: str) -> type:
    return type(keras.optimizers.get(name))


def _new_loss(loss: Any, arguments: dict[str, Any]) -> Any:
    if isinstance(loss, dict):
        loss = getattr(keras.losses, loss["class_name"])(**loss["config"])
    if not arguments and not inspect.isclass(loss):
        return loss
    loss = keras.losses.get(loss) if isinstance(loss, str) else loss
    if inspect.isfunction(loss):
        loss = getattr(keras.losses, loss.__name__.title().replace("_", ""), loss)
    if inspect.isfunction(loss):
        raise ValueError(f"loss__ arguments need a loss class, and {loss.__name__} is a function.")
    return _configured("loss", loss, arguments)


def _new_metric(metric: Any, loss: Any) -> Any:
    if metric == "accuracy" and isinstance(loss, keras.losses.BinaryCrossentropy):
        # Keras would cut at 0.5 even where the outputs are logits.
        return keras.metrics.BinaryAccuracy("accuracy", threshold=0.0 if loss.from_logits else 0.5)
    # A metric object keeps totals, so two models must not share one.
    return _configured("metric", metric, {}) if isinstance(metric, keras.Metric | type) else metric


def _configured(role: str, template: Any, arguments: dict[str, Any]) -> Any:
    """Make a new object from a class or an instance, with some settings replaced."""
    kind: Any = template if inspect.isclass(template) else type(template)
    known = [*inspect.signature(kind).parameters]
    for name in (name for name in arguments if name not in known):
        raise ValueError(f"{kind.__name__} takes no {role}__{name}.{suggestion(name, known)}")
    if template is kind:
        return kind(**arguments)
    return kind.from_config(template.get_config() | arguments)
