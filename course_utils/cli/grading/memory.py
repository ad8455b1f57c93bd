"""How much memory a submission holds, with the processes that it started."""

from contextlib import suppress

import psutil


def process_tree(pid: int) -> list[psutil.Process]:
    """Return a process and its descendants, or nothing if it has ended."""
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def gigabytes_held(pid: int) -> float:
    held = 0
    for process in process_tree(pid):
        with suppress(psutil.Error):
            memory = process.memory_info()
            held += memory.rss - getattr(memory, "shared", 0)  # TensorFlow's code is loaded once
    return held / 1e9
