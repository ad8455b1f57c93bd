"""Building each fit's model from its own seed and with its own names.

Keras has no public way to do either for one thread, so this module, and no other, reaches for two
of its internals. If a later Keras lacks them, only the two promises below are lost.

- Layers take their seeds from Python's global generator, which another thread, such as a Dask
  worker's, may draw from at any moment. Here the building thread has a generator of its own.
- Generated names count up across a thread: ``auc``, ``auc_1``. That would rename a fit's logs, and
  TensorFlow keeps half a megabyte of kernels for each new set of names. Here they start afresh.
"""

import random
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import keras
import numpy as np

_seeds: Any = sys.modules[keras.random.SeedGenerator.__module__]
_lock = threading.RLock()
_COUNTERS = "object_name_uids"
# Python's generator starts with this word from its seeding until its first draw.
_JUST_SEEDED = 0x80000000


class _OwnGenerator:
    """Stands for the module ``random`` where Keras draws its seeds."""

    def __init__(self, seed: int) -> None:
        self._owner, self._generator = threading.get_ident(), random.Random(seed)

    def randint(self, low: int, high: int) -> int:
        if threading.get_ident() != self._owner:
            return random.randint(low, high)
        self._follow_a_new_seed()  # the builder may have set its own
        return self._generator.randint(low, high)

    def _follow_a_new_seed(self) -> None:
        if (state := random.getstate())[1][0] == _JUST_SEEDED:
            self._generator.setstate(state)
            random.random()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed Python's and NumPy's generators for a block, and then give the caller's state back."""
    with _lock, ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed)
        if hasattr(_seeds, "python_random"):
            undo.callback(setattr, _seeds, "python_random", _seeds.python_random)
            _seeds.python_random = _OwnGenerator(seed)
        yield


@contextmanager
def names_from_the_start() -> Iterator[None]:
    """Count generated names from zero for a block, then go on where the caller was."""
    with ExitStack() as undo:
        if state := getattr(_seeds, "global_state", None):
            counters = state.get_global_attribute(_COUNTERS, defaultdict(int))
            undo.callback(state.set_global_attribute, _COUNTERS, counters)
            state.set_global_attribute(_COUNTERS, defaultdict(int))
        yield
