"""Clocks that the cases share."""

import gc
import resource
import statistics
import sys
import time


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def once(work):
    gc.collect()  # or a collection that the imports made due may fall on one side of a short job
    return {"seconds": timed(work)[0]}


def after_first_call(work, repeats):
    work()
    return {"seconds": statistics.median(timed(work)[0] for _ in range(repeats))}


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)
