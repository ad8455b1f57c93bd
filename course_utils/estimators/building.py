"""Calling the builder, with its own seed and names, as often as a model is wanted."""

import inspect
import random
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras.src.backend.common import global_state

from course_utils.estimators.inputs import dummy_batch, dummy_spec
from course_utils.estimators.parameters import suggestion, takes_any_keyword
from course_utils.training.graphs import trace_function

Builder = Callable[..., keras.Model]

_NAME_COUNTERS = "object_name_uids"
_seeding_lock = threading.RLock()
# Trainable weights and optimizers that a builder has already returned, by id.
_already_used: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()


@dataclass
class BuildConfig:
    """The builder and all that it depends on, as they were in the first ``fit``."""

    builder: Builder
    arguments: dict[str, object]
    meta: dict[str, object]
    #: What ``describe_inputs`` said of a batch.
    inputs: Any
    #: The number of rows in every batch, or None if it varies.
    batch_size: int | None
    seed: int
    #: The name of Keras's global policy, such as "mixed_float16". None takes the current one.
    dtype_policy: str | None

    def build(self) -> keras.Model:
        """Return the builder's model with all its weights made."""
        try:
            with restarted_names():
                return self._call_builder()
        except ValueError as error:
            if "unique" not in str(error):
                raise
        return self._call_builder()  # a layer made outside the builder has one of the names

    def _call_builder(self) -> keras.Model:
        with _seeded(self.seed), _dtype_policy(self.dtype_policy):
            model = self.builder(**self._builder_arguments())
            if not isinstance(model, keras.Model):
                raise TypeError(f"The builder returned {model!r}. It must return a Keras model.")
            if not getattr(model, "inputs", None):
                self._make_weights(model)
            _check_unused(model)
        return model

    def _builder_arguments(self) -> dict[str, object]:
        parameters = inspect.signature(self.builder).parameters
        unknown = [f"model__{name}" for name in self.arguments if name not in parameters]
        if unknown and not takes_any_keyword(self.builder):
            known = [f"model__{name}" for name in parameters if name != "meta"]
            hint = suggestion(unknown[0], known)
            raise ValueError(f"The builder takes no {unknown[0]}.{hint} It takes {known}.")
        if "meta" in parameters:
            return self.arguments | {"meta": dict(self.meta)}
        return self.arguments

    def _make_weights(self, model: keras.Model) -> None:
        try:
            spec = dummy_spec(self.inputs, self.batch_size)
            trace_function(lambda x: model(x, training=True), spec)
        except Exception:  # it may run only eagerly. If it is at fault, Keras will say how
            model(dummy_batch(self.inputs, self.batch_size))


def check_builder(builder: object) -> None:
    if isinstance(builder, keras.Model) or not callable(builder):
        raise TypeError(
            f"model is a {type(builder).__name__} instance. Pass a function that builds a new "
            "model, so that no fold starts from the weights of another."
        )


def draw_seed(random_state: int | np.random.RandomState | None) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return int(np.random.default_rng(random_state).integers(2**31 - 1))


def fixed_batch_size(model: keras.Model) -> int | None:
    """Return the number of rows that a model's input declares, as a stateful model's does."""
    inputs = getattr(model, "inputs", None)
    return inputs[0].shape[0] if inputs else None


def rewind_seed_generators(model: keras.Model) -> None:
    """Make a frozen dropout from outside the builder draw as it did in the first fit."""
    for variable in model.non_trainable_variables:
        if variable.name == "seed_generator_state":
            seed, _ = variable.numpy()
            variable.assign([seed, 0])


@contextmanager
def restarted_names() -> Iterator[None]:
    """Count this thread's generated names from zero for a block, then go on where it was.

    Otherwise the second fit would log ``auc_1``, and TensorFlow would keep half a megabyte of
    kernels for each new set of names. Keras's public way, ``clear_session``, resets much more.
    """
    counters = global_state.get_global_attribute(_NAME_COUNTERS, defaultdict(int))
    global_state.set_global_attribute(_NAME_COUNTERS, defaultdict(int))
    try:
        yield
    finally:
        global_state.set_global_attribute(_NAME_COUNTERS, counters)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed Python's and NumPy's generators for a block, and then give the caller's state back."""
    with _seeding_lock:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


@contextmanager
def _dtype_policy(name: str | None) -> Iterator[None]:
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name or previous)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous)


def _check_unused(model: keras.Model) -> None:
    parts = list(model.trainable_weights)
    if getattr(model, "optimizer", None) is not None:
        parts.append(model.optimizer)
    if any(id(part) in _already_used for part in parts):
        raise ValueError(
            "The builder returned layers or an optimizer that an earlier fit has used, so "
            "training would carry over. Create them inside the builder, or freeze shared layers."
        )
    _already_used.update({id(part): part for part in parts})
