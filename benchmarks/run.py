"""Time each case beside its peers, each in a fresh process, and print the ratios.

    make benchmarks                       # everything
    make benchmarks CASES="search tiny"   # cases whose title holds one of these words

A module in cases/ defines ``CASES = {title: {way: function}}``. The first way is ours. A function
does its own set-up and returns ``{"seconds": ...}``, with any other figures worth showing. A way
whose name ends in " *" runs in the peers' own environment.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = HERE.parent / ".venv-peers" / "bin" / "python"


def all_cases():
    for path in sorted((HERE / "cases").glob("*.py")):
        for title, ways in importlib.import_module(f"cases.{path.stem}").CASES.items():
            yield path.stem, title, ways


def measure(module, title, way, checkout):
    python = PEERS if way.endswith(" *") else sys.executable
    command = [python, __file__, "--child", module, title, way]
    environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONPATH": str(checkout)}
    # These pin NumPy to slow kernels on some machines, which would flatter us.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        environment.pop(name, None)
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{title}, {way}, failed:\n{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


def report(module, title, ways, options):
    print(f"\n{title}", flush=True)
    if options.before:
        ways = list(ways)[:1]
    for way in [way for way in ways if way.endswith(" *") and not PEERS.exists()]:
        print(f"  {way:42} skipped: `make benchmarks` installs the peers")
    ways = [way for way in ways if not way.endswith(" *") or PEERS.exists()]
    jobs = {way: (way, HERE.parent) for way in ways}
    if options.before:
        jobs["the same, in the other checkout"] = ways[0], options.before.resolve()
    # Round by round, so that a slow spell of the machine falls on both sides of a ratio.
    rounds = [
        [measure(module, title, *job) for job in jobs.values()] for _ in range(options.repeats)
    ]
    ours = [results[0]["seconds"] for results in rounds]
    for way, runs in zip(jobs, zip(*rounds, strict=True), strict=True):
        times = [run.pop("seconds") for run in runs]
        ratio = statistics.median(theirs / own for theirs, own in zip(times, ours, strict=True))
        others = "  ".join(f"{name} {value:.4g}" for name, value in runs[0].items())
        print(f"  {way:42} {statistics.median(times):9.4g} s  {ratio:7.2f}x  {others}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="run only the cases with one of these words")
    parser.add_argument(
        "--repeats", type=int, default=1, help="report medians over this many rounds"
    )
    parser.add_argument(
        "--before", type=Path, metavar="DIR", help="time ours beside another checkout's, not peers"
    )
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        module, title, way = options.child
        print(json.dumps(importlib.import_module(f"cases.{module}").CASES[title][way]()))
        return
    print("Each ratio is that way's time over the first way's.")
    for module, title, ways in all_cases():
        if not options.words or any(word in f"{module} {title}" for word in options.words):
            report(module, title, ways, options)


if __name__ == "__main__":
    main()
