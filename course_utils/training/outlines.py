"""Finding a model's ``train_step`` in the cache, for a third of the cost of tracing it.

A step's outline is its model, its loss and its metrics, and is traced for every model. The
gradients follow from it, and what Keras's own optimizers do follows from their attributes. Where
other code has a part in the gradients or the update, the whole step is traced.
"""

import functools
import inspect
import re
from collections.abc import Hashable

import keras
import tensorflow as tf

from course_utils.training.cache import shared
from course_utils.training.checks import has_plain_step
from course_utils.training.graphs import Trace, fingerprint, has_custom_gradient
from course_utils.training.keeping import global_settings, keep, kept
from course_utils.training.rows import Nest
from course_utils.training.steps import Step

# Attributes that serve saving, and that no step reads.
_FOR_SAVING = ("_tracker", "_self_", "_tracked")


class _NotKeras(Exception):
    """The optimizer can reach code that is not Keras's, or a variable that is not its model's."""


def outline_of(model: keras.Model, spec: Nest) -> Trace | None:
    """Trace the outputs, the loss and the logs of a training step, and build what they need."""
    if not has_plain_step(model):
        return None
    options = {"training": True} if "training" in inspect.signature(model.call).parameters else {}

    def outline(batch: Nest) -> Nest:
        x, y, weights = keras.utils.unpack_x_y_sample_weight(batch)
        outputs = model(x, **options)
        loss = model.compute_loss(x, y, outputs, weights, training=True)
        return outputs, loss, model.compute_metrics(x, y, outputs, weights)

    outlines = kept(model, "outline") or {}
    if repr(spec) not in outlines:
        try:
            outlines[repr(spec)] = tf.function(outline, autograph=False).get_concrete_function(spec)
        except Exception:  # if the model or the data is at fault, Keras will say how
            return None
        build_optimizer(model)
        keep(model, "outline", outlines, training=True)
    return outlines[repr(spec)]


def build_optimizer(model: keras.Model) -> None:
    """Make the optimizer's variables. A step that made them would be traced twice."""
    if model.optimizer and not model.optimizer.built and model.trainable_weights:
        model.optimizer.build(model.trainable_weights)


def train_step_of(model: keras.Model, spec: Nest) -> Step:
    """Return the model's step, which is traced unless an equal model's has been."""
    outline = outline_of(model, spec)
    traced = functools.cache(lambda: Step(model.train_step, spec, xla=model.jit_compile))
    if outline is None or has_custom_gradient(outline) or not model.trainable_weights:
        return traced()
    variables = [v.value for v in (*model.trainable_weights, *model.optimizer.variables)]
    tensors = [*outline.captured_inputs, *(variable.handle for variable in variables)]
    places: dict[Hashable, int] = {id(tensor): place for place, tensor in enumerate(tensors)}
    # An optimizer files its state under these names, which no two models share.
    places |= {getattr(v, "_unique_id", None): places[id(v.handle)] for v in variables}
    try:
        update = _described([model.optimizer, model.trainable_weights], places)
    except (_NotKeras, RecursionError):
        return traced()

    def without_variables() -> tuple[tuple[Step, list[int]] | None, int]:
        step = traced()
        if step.profile.has_hidden_state or not all(id(t) in places for t in step.captures):
            return None, 0
        return (step.on([]), [places[id(t)] for t in step.captures]), step.program.size

    logs = repr(tf.nest.map_structure(lambda _: None, outline.structured_outputs[2]))
    key = fingerprint(outline), logs, update, model.jit_compile, *global_settings()
    if (found := shared(key, without_variables)) is None:
        return traced()
    step, captured = found
    return step.on([tensors[place] for place in captured])


def _described(thing: object, places: dict[Hashable, int]) -> object:
    """Return all that Keras's code can read from ``thing``, with a place for each variable."""
    if isinstance(thing, str):
        return places.get(thing, thing)
    if isinstance(thing, int | float | None | re.Pattern):
        return type(thing), thing
    if isinstance(thing, tf.Variable) and id(thing.handle) in places:
        return places[id(thing.handle)], tuple(thing.shape), thing.dtype, thing.trainable
    if isinstance(thing, dict):
        return _described(list(thing.items()), places)
    if isinstance(thing, list | tuple | set):
        parts = [_described(part, places) for part in thing]
        return frozenset(parts) if isinstance(thing, set) else tuple(parts)
    if thing is tf.distribute.get_strategy():
        return None
    if not type(thing).__module__.startswith("keras."):
        raise _NotKeras
    names = [name for name in vars(thing) if not name.startswith(_FOR_SAVING)]
    return type(thing), *names, *(_described(vars(thing)[name], places) for name in names)
