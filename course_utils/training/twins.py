"""Sharing compiled functions among models of one architecture.

A search builds the same network thirty times, and tracing it costs more than training it. So each
architecture gets one private *twin*. A model lends the twin its variables, and takes them back.
"""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager

import keras

from course_utils.training.architecture import describe
from course_utils.training.seeding import seeded_generators

_MOST_TWINS = 16
_twins: OrderedDict[str, "Twin | None"] = OrderedDict()
_twins_lock = threading.Lock()


class Twin:
    """A private copy of an architecture, which holds one model's variables at a time."""

    def __init__(self, model: keras.Model) -> None:
        with seeded_generators(0):  # building a layer draws from the caller's generators
            config = keras.saving.serialize_keras_object(model)
            self.model = keras.saving.deserialize_keras_object(config)
        self._lock = threading.RLock()
        self._standing_in = False

    @contextmanager
    def standing_in_for(
        self, model: keras.Model, *, training: bool = True
    ) -> Iterator[keras.Model]:
        """Give the twin the model's state for a while, and hand back what training made of it."""
        with self._lock:
            if self._standing_in:  # only this thread can be here, further out in the same call
                yield self.model
                return
            pairs = list(
                zip(state_of(model, training), state_of(self.model, training), strict=True)
            )
            for theirs, ours in pairs:
                ours.value.assign(theirs.value, read_value=False)
            self._standing_in = True
            try:
                yield self.model
            finally:
                self._standing_in = False
                for theirs, ours in pairs if training else ():
                    theirs.value.assign(ours.value, read_value=False)


def twin_of(model: keras.Model, *, create: bool = True) -> Twin | None:
    """Return the twin of a model's architecture, or None if it could hold hidden state."""
    description = describe(model)
    if description is None:
        return None
    with _twins_lock:
        if description not in _twins:
            if not create:
                return None
            twin = Twin(model)
            # Whatever the config failed to carry over shows as a difference here.
            _twins[description] = twin if describe(twin.model) == description else None
            if len(_twins) > _MOST_TWINS:
                _twins.popitem(last=False)
        _twins.move_to_end(description)
        return _twins[description]


def state_of(model: keras.Model, with_optimizer: bool = True) -> list[keras.Variable]:
    """Return every variable that training carries on: weights, seeds and the optimizer's."""
    optimizer = getattr(model, "optimizer", None) if with_optimizer else None
    return [*model.variables, *(optimizer.variables if optimizer else ())]
