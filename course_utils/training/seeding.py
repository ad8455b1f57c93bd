"""Building a model from a seed without disturbing the caller's generators."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_lock = threading.RLock()


@contextmanager
def seeded_generators(seed: int) -> Iterator[None]:
    """Seed Python's and NumPy's global generators for a block, one thread at a time."""
    with _lock:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
