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
        # Keras seeds its layers with random.randint. Another thread, such as a Dask worker's,
        # may draw from the global generator meanwhile, so this thread gets one of its own.
        shared, own, owner = random.randint, random.Random(seed).randint, threading.get_ident()
        random.randint = lambda a, b: (own if threading.get_ident() == owner else shared)(a, b)
        try:
            yield
        finally:
            random.randint = shared
            random.setstate(python_state)
            np.random.set_state(numpy_state)
