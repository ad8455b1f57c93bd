"""What models share, in a cache of bounded size. Nothing in it holds a model's variables."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import TypeVar

Entry = TypeVar("Entry")

_MOST_ENTRIES, _MOST_BYTES = 128, 64 * 2**20

_entries: OrderedDict[Hashable, tuple] = OrderedDict()
_lock = threading.Lock()


def shared(key: Hashable, make: Callable[[], tuple[Entry, int]]) -> Entry:
    """Return the entry for ``key``. If there is none, ``make`` gives it and its size in bytes."""
    with _lock:
        if key in _entries:
            _entries.move_to_end(key)
            return _entries[key][0]
    found = make()  # outside the lock, so that other threads go on
    with _lock:
        _entries[key] = found
        while len(_entries) > 1 and (
            len(_entries) > _MOST_ENTRIES or sum(n for _, n in _entries.values()) > _MOST_BYTES
        ):
            _entries.popitem(last=False)
    return found[0]
