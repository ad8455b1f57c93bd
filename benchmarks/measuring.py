"""Clocks that the cases share."""

import resource
import statistics
import sys
import time


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def after_first_call(work, repeats):
    work()
    return {"seconds": statistics.median(timed(work)[0] for _ in range(repeats))}


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)
