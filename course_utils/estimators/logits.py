"""Whether an output holds logits or probabilities, and which labels its loss takes.

Both are found by trial: the model is called with other weights, and the loss with dummy scores.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from course_utils.training.arrays import values_of
from course_utils.training.heads import (
    Head,
    Loss,
    describe_heads,
    is_builtin,
    list_outputs,
    loss_value,
)

#: What an output holds: any numbers, a probability in each unit, or one distribution in each row.
OutputKind = Literal["logits", "sigmoid", "softmax"]
#: Labels as class numbers, as one-hot rows, or as a yes or a no for each unit.
LabelForm = Literal["sparse", "one-hot", "binary"]

_ACTIVATIONS = {"logits": "linear", "sigmoid": "sigmoid", "softmax": "softmax"}
# The smaller pair is for models that the larger overflows.
_TRIAL_WEIGHT_SCALES = (30.0, -30.0, 2.0, -2.0)
_HINGE_METRICS = (keras.metrics.Hinge, keras.metrics.SquaredHinge, keras.metrics.CategoricalHinge)
_COUNTING_METRICS = (
    keras.metrics.FalseNegatives,
    keras.metrics.FalsePositives,
    keras.metrics.Precision,
    keras.metrics.Recall,
    keras.metrics.TrueNegatives,
    keras.metrics.TruePositives,
)


class Interpretation(NamedTuple):
    from_logits: bool
    #: The labels that the loss takes, if there is a loss.
    label_form: LabelForm | None


class LossProbe:
    """A loss, tried on two classes through an output of ``units`` units and of one ``kind``."""

    def __init__(self, loss: Loss, units: int, kind: OutputKind) -> None:
        self._loss, self._units, self._kind = loss, units, kind
        n_rows = 4 if units == 6 else 6  # never square, so that nothing broadcasts
        self._classes = np.arange(n_rows) % 2
        unit_classes = np.arange(units) if units > 1 else 1
        self._indicators = (self._classes[:, None] == unit_classes).astype(float)

    def is_for_regression(self) -> bool:
        """Tell whether it wants the label itself, and counts more confidence as an error."""
        exact = loss_value(self._loss, self._indicators, self._indicators)
        beyond = loss_value(self._loss, self._indicators, 3 * self._indicators)
        return exact < 1e-5 and beyond > 1e-3

    def ignores_output(self) -> bool:
        """Tell whether the output makes no difference to it, as to a softmax over one unit."""
        zeros = np.zeros_like(self._indicators)
        changes = [
            loss_value(self._loss, labels, zeros + 0.3)
            - loss_value(self._loss, labels, zeros + 1e4)
            for labels in (zeros, zeros + 1)
        ]
        return changes[0] == 0 and not abs(changes[1]) > 0

    def has_margin(self) -> bool:
        """Tell whether any clear lead contents it, as with a hinge, which fits no probability."""
        return self._value(self._indicators, lead=3) == 0 < self._value(self._indicators, lead=-3)

    def preferred_labels(self) -> LabelForm | None:
        """Return the labels with which it prefers right scores to wrong ones, if there are any."""
        if self._units > 1 and self._prefers_right(self._classes):
            return "sparse"
        if not self._prefers_right(self._indicators):
            return None
        # Where the classes compete, raising every score changes nothing.
        low, high = (self._value(self._indicators, lead=0.3, shift=shift) for shift in (0, 2))
        return "one-hot" if self._units > 1 and math.isclose(low, high, rel_tol=1e-3) else "binary"

    def labels_of_a_zero_loss(self) -> LabelForm | None:
        """Return the only labels that it takes without an error, if it is zero for those."""
        losses = {"binary" if self._units == 1 else "one-hot": self._indicators}
        if self._units > 1:
            losses["sparse"] = self._classes
        taken = {
            form: value
            for form, labels in losses.items()
            if math.isfinite(value := self._value(labels, lead=-1))
        }
        if list(taken.values()) != [0]:
            return None
        if "sparse" in taken:
            return "sparse"
        return "binary" if self._units == 1 or self._kind == "sigmoid" else "one-hot"

    def _prefers_right(self, labels: np.ndarray) -> bool:
        shift = -3 if self._kind == "logits" else 0  # a loss for probabilities cannot rank these
        right, wrong = (self._value(labels, lead, shift) for lead in (1, -1))
        return right < wrong * (1 - math.copysign(1e-5, wrong))

    def _value(self, labels: np.ndarray, lead: float, shift: float = 0) -> float:
        """Return the loss when the right class's score is ``lead``, and the others' ``-lead``."""
        scores = tf.constant(lead * (2 * self._indicators - 1) + shift, keras.config.floatx())
        # Through Keras's own activation, because its losses reach behind one for the logits.
        activation = keras.activations.get(_ACTIVATIONS[self._kind])
        return loss_value(self._loss, labels, activation(scores))


@dataclass
class ProbedHead(Head):
    """A head, and what trials showed of its output. ``kind`` is None where they cannot tell."""

    is_in_dict: bool
    kind: OutputKind | None = None
    is_never_negative: bool = False

    @cached_property
    def loss_probe(self) -> LossProbe:
        return LossProbe(self.loss, self.units, self.kind or "logits")

    @cached_property
    def interpretation(self) -> Interpretation:
        """How this output and its loss stand for classes. Raises if they cannot."""
        if self.loss is None:
            if self.kind is None:
                raise self.cannot_tell()
            return Interpretation(self.kind == "logits", None)
        if self.kind == "logits" and self.loss_probe.is_for_regression():
            raise ValueError(
                f"The loss {self.loss_name} is for regression. Use a cross-entropy, leave the "
                "loss out to have one chosen, or use KerasRegressor."
            )
        if form := self.loss_probe.preferred_labels():
            return Interpretation(self.kind in ("logits", None), form)
        form = LossProbe(self.loss, self.units, "sigmoid").preferred_labels()
        if form and self.kind is None:
            return Interpretation(False, form)
        misfit = f"The loss {self.loss_name} does not fit the output {self.name!r}"
        if form and self.kind == "logits":
            raise ValueError(
                f"{misfit}: it expects probabilities, and that output is not held between 0 and 1. "
                "End it in a softmax or a sigmoid, or give the loss from_logits=True."
            )
        # The user's own loss may have a weight that starts at zero.
        form = None if is_builtin(self.loss) else self.loss_probe.labels_of_a_zero_loss()
        if form and self.kind:
            return Interpretation(self.kind == "logits", form)
        raise ValueError(
            f"{misfit}, which has {self.units} unit(s): it scores right answers no better than "
            "wrong ones. Use a sigmoid and a binary loss for one unit, leave the loss out, or give "
            "a target_encoder that makes the labels that it takes."
        )

    def cannot_tell(self) -> ValueError:
        return ValueError(
            f"Nothing shows whether the output {self.name!r} gives logits or probabilities. "
            "Give it a loss, with from_logits set to match."
        )


def call_without_updates(model: keras.Model, x: Any, weights: list | None = None) -> Any:
    """Call a built model and change none of its state. ``weights`` replace the trainable ones."""
    weights = model.trainable_variables if weights is None else weights
    outputs, _ = model.stateless_call(weights, model.non_trainable_variables, x, training=False)
    return outputs


def observe_heads(model: keras.Model, x: Any, loss: Any) -> list[ProbedHead]:
    """Return a model's heads, as it computes them for the batch ``x``, with no ``kind``."""
    return _heads(model, call_without_updates(model, x), loss)


def probe_heads(model: keras.Model, x: Any, loss: Any) -> list[ProbedHead]:
    """Return a model's heads, each with its ``kind``.

    Logits can happen to lie between 0 and 1. Probabilities stay there, whatever values training
    can give the weights: so frozen weights keep theirs, and constraints apply.
    """
    variables = model.trainable_variables
    weights = [v.constraint(v.value) if v.constraint else v for v in variables]
    outputs = call_without_updates(model, x, weights)
    heads = _heads(model, outputs, loss)
    trials = [[_as_rows(output)] for output in list_outputs(outputs)]
    for scale in _TRIAL_WEIGHT_SCALES:
        if all(_is_conclusive(np.concatenate(tables)) for tables in trials):
            break
        try:
            outputs = call_without_updates(model, x, _random_weights(variables, scale))
        except Exception:  # a model may well refuse the numbers that such weights give
            continue
        for tables, output in zip(trials, list_outputs(outputs), strict=True):
            tables.append(_as_rows(output))
    for head, tables in zip(heads, trials, strict=True):
        head.kind = _kind(tables)
        head.is_never_negative = not _has_negative(np.concatenate(tables))
    return heads


def check_one_distribution(head: ProbedHead) -> None:
    """Refuse an output for exclusive classes whose probabilities are not those it trains."""
    if head.units > 1 and head.kind == "sigmoid":
        raise ValueError(
            f"The output {head.name!r} gives each of {head.units} classes a probability of "
            "its own, as a sigmoid does, and they do not add up to 1. End it in a softmax, or "
            "in no activation."
        )
    is_binary = head.interpretation.label_form == "binary"
    if head.units > 1 and is_binary and not head.loss_probe.has_margin():
        raise ValueError(
            f"The loss {head.loss_name} does not fit the output {head.name!r}, whose "
            f"{head.units} classes exclude each other. Use SparseCategoricalCrossentropy, or "
            "leave the loss out to have one chosen."
        )


def metric_for_logits(identifier: Any, *, is_binary: bool) -> keras.Metric:
    """Return one of Keras's metrics in a form that scores logits as it would their probabilities.

    Where Keras has a setting for that, it is used, so that a saved model needs nothing of ours.
    """
    metric = keras.metrics.get(identifier)
    if not isinstance(metric, keras.Metric):
        metric = keras.metrics.MeanMetricWrapper(metric, metric.__name__)
    if isinstance(identifier, str):
        metric.name = identifier
    config = metric.get_config()
    if _takes_logits(metric):
        return metric
    cuts_at_half = config.get("thresholds") in (None, 0.5) and config.get("top_k") is None
    if "from_logits" in config and (is_binary or not isinstance(metric, keras.metrics.AUC)):
        return metric.from_config(config | {"from_logits": True})
    if is_binary and isinstance(metric, _COUNTING_METRICS) and cuts_at_half:
        return metric.from_config(config | {"thresholds": 0.0})
    if is_binary and isinstance(metric, keras.metrics.BinaryAccuracy) and metric.threshold == 0.5:
        return metric.from_config(config | {"threshold": 0.0})
    return MetricOnProbabilities(metric, keras.ops.sigmoid if is_binary else keras.ops.softmax)


class MetricOnProbabilities(keras.Metric):
    """Gives a metric probabilities. A saved model that has one loads with ``compile=False``."""

    def __init__(self, metric: keras.Metric, activation: Any) -> None:
        super().__init__(name=metric.name)
        self.metric = metric
        self.activation = activation
        self._direction = getattr(metric, "_direction", None)  # EarlyStopping reads it

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        self.metric.update_state(y_true, self.activation(y_pred), sample_weight)

    def result(self) -> Any:
        return self.metric.result()

    def reset_state(self) -> None:
        self.metric.reset_state()


def _takes_logits(metric: keras.Metric) -> bool:
    settings = metric.get_config() | getattr(metric, "_fn_kwargs", {})
    thresholds = tf.nest.flatten([settings.get("threshold"), settings.get("thresholds")])
    function = getattr(getattr(metric, "_fn", None), "__name__", "")
    return (
        bool(settings.get("from_logits"))
        or any(cut is not None and not 0 < cut < 1 for cut in thresholds)
        or isinstance(metric, _HINGE_METRICS)
        or function.endswith("categorical_accuracy")  # these see only the order of the scores
    )


def _heads(model: keras.Model, outputs: Any, loss: Any) -> list[ProbedHead]:
    heads = describe_heads(model, outputs, loss)
    return [ProbedHead(**vars(head), is_in_dict=isinstance(outputs, dict)) for head in heads]


def _random_weights(variables: list[keras.Variable], scale: float) -> list[tf.Tensor]:
    generator = np.random.default_rng(0)
    weights = []
    for variable in variables:
        value = tf.cast(scale * generator.standard_normal(variable.shape), variable.dtype)
        weights.append(variable.constraint(value) if variable.constraint else value)
    return weights


def _as_rows(output: Any) -> np.ndarray:
    values = values_of(output).astype(float)
    rows = values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1)
    return rows[~np.isnan(rows).any(axis=1)]


def _has_negative(rows: np.ndarray) -> bool:
    return bool(np.any(rows < -1e-6))


def _varies(rows: np.ndarray) -> bool:
    return bool(rows.size and np.ptp(rows) > 0.02)


def _sums_to_one(rows: np.ndarray, tolerance: float) -> bool:
    return bool(np.allclose(rows.sum(axis=1), 1, atol=tolerance))


def _is_conclusive(rows: np.ndarray) -> bool:
    return _has_negative(rows) or (_varies(rows) and _sums_to_one(rows, 1e-5))


def _kind(trials: list[np.ndarray]) -> OutputKind | None:
    """Judge an output by its rows under the model's own weights, and then under trial weights."""
    own, *others = trials
    rows = np.concatenate(trials)
    if _has_negative(rows) or np.any(rows > 1.01):
        return "logits"
    if _is_conclusive(rows):
        return "softmax"
    others = [other for other in others if other.size]
    if others and rows.shape[1] == 1 and np.allclose(rows, 1):
        return "softmax"  # over one unit
    follows_weights = any(not np.array_equal(other, own) for other in others)
    if not (follows_weights and _varies(rows)):
        return None
    return "softmax" if _sums_to_one(rows, 0.01) else "sigmoid"  # half precision rounds this much
