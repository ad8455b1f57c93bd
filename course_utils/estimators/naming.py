"""Giving every fit's layers the same generated names.

Keras numbers layers across the whole process: dense_1, dense_2, and so on. TensorFlow caches a
kernel for each name that it has seen and never drops one, so each fit would keep half a megabyte
for good, and build twice as slowly.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

# Keras's one public way to restart its count, clear_session, also resets the user's settings.
from keras.src.backend.common import global_state

_COUNTERS = "object_name_uids"  # each thread has its own


@contextmanager
def names_from_the_start() -> Iterator[None]:
    """Count generated names from zero for a block, then go on where the caller was."""
    counters = global_state.get_global_attribute(_COUNTERS, defaultdict(int))
    global_state.set_global_attribute(_COUNTERS, defaultdict(int))
    try:
        yield
    finally:
        global_state.set_global_attribute(_COUNTERS, counters)
