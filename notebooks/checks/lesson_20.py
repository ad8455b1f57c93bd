"""Checks for lesson 20, scaling out. None of them starts a process or opens a socket."""

import json
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import tensorflow as tf

from course_utils.exercises import (
    WrongAnswer,
    close,
    exercise,
    require,
    require_close,
    require_shape,
)


@exercise("20.1", answer="configs_for")
def _configs_for(configs_for: Any) -> None:
    hosts = ["a.invalid", "b.invalid", "a.invalid", "a.invalid"]
    expected = ["a.invalid:7000", "b.invalid:7000", "a.invalid:7001", "a.invalid:7002"]
    texts = configs_for(list(hosts), 7000)
    require(
        isinstance(texts, list | tuple) and len(texts) == len(hosts),
        "for four entries in `hosts`, return a list of four values, one for each worker.",
    )
    for index, text in enumerate(texts):
        require(isinstance(text, str), "an environment variable holds text. Use `json.dumps`.")
        require("'" not in text, "this is how Python prints a dict, not JSON. Use `json.dumps`.")
        config = json.loads(text)
        addresses = config.get("cluster", {}).get("worker")
        require(
            isinstance(addresses, list) and len(addresses) == len(hosts),
            'each worker needs the list of all the addresses, under "cluster" and "worker".',
        )
        require(
            len(set(addresses)) == len(addresses),
            "two workers on one host have the same port, and only one of them could listen on it.",
        )
        require(
            addresses == expected,
            f"for {hosts}, the addresses are {addresses}, and should be {expected}. "
            "Count the ports separately for each host, starting at `port` itself.",
        )
        task = {"type": "worker", "index": index}
        require(
            config.get("task") == task,
            f'the "task" of worker {index} is {config.get("task")}, and should be {task}. '
            "The index is the position in the whole list.",
        )


@exercise("20.2", answer="replica_loss")
def _replica_loss(replica_loss: Any) -> None:
    losses = np.random.default_rng(2).uniform(0.5, 3, size=12).astype("float32")
    mean = losses.mean()

    def total(sizes: list[int], penalties: list[float]) -> float:
        shares = [
            replica_loss(tf.constant(part), list(map(tf.constant, penalties)), 12, len(sizes))
            for part in np.split(losses, np.cumsum(sizes)[:-1])
        ]
        for share in shares:
            require_shape(share, (), "a replica's loss")
        return float(np.sum(shares))

    penalised = total([4, 4, 4], [0.5, 0.25])
    try:
        even = total([4, 4, 4], [])
    except (ValueError, IndexError) as error:
        raise WrongAnswer(
            "it fails when `penalties` is empty. Python's `sum` gives 0 for an empty list."
        ) from error
    require(
        not close(even, 3 * mean),
        "three replicas add up to three times the mean loss. Divide by the global batch size.",
    )
    require_close(even, mean, "with no penalties, the sum over three replicas")
    require(
        not close(penalised, mean + 3 * 0.75),
        "the penalties are counted once for each replica, so three times in all. Divide them by "
        "`replicas`. (`scale_regularization_loss` does that only inside a strategy.)",
    )
    require_close(
        penalised,
        mean + 0.75,
        "with penalties, the sum over three replicas",
        "Each penalty should count once in all, whatever the batch size.",
    )
    for sizes in ([9, 3], [7, 4, 1, 0]):
        require_close(
            total(sizes, [0.5]),
            mean + 0.5,
            f"with {sizes} rows on the replicas, the sum",
            "A replica's own mean is the wrong start when the parts are unequal: use its sum.",
        )
    rows, penalty = tf.Variable(losses[:4]), tf.Variable(0.5)
    with tf.GradientTape() as tape:
        share = tf.convert_to_tensor(replica_loss(rows * 1, [penalty * 1], 12, 3))
    require(
        all(gradient is not None for gradient in tape.gradient(share, [rows, penalty])),
        "the value is right, but it has no gradient. A tape cannot follow NumPy or `float`: use "
        "TensorFlow's operations.",
    )


@exercise("20.3", answer="worker_batches")
def _worker_batches(worker_batches: Any) -> None:
    for count, workers, size in [(24, 2, 8), (35, 3, 12), (26, 4, 8)]:
        case = f"with {count} rows, {workers} workers and a global batch of {size}"
        rows = tf.data.Dataset.range(100, 100 + count)
        shards = []
        for index in range(workers):
            batches = worker_batches(rows, workers, index, size)
            require(isinstance(batches, Iterable), "return the batches, as a dataset or a list.")
            shards.append([np.asarray(batch) for batch in islice(batches, count + 1)])
        steps = [len(shard) for shard in shards]
        require(max(steps) <= count, "the batches do not end. Return one epoch, with no `repeat`.")
        shapes = {np.shape(batch) for shard in shards for batch in shard}
        require(
            (size,) not in shapes,
            "each worker takes a whole global batch. Divide the size among the workers.",
        )
        require(
            shapes == {(size // workers,)},
            f"{case}, the batches have shapes {sorted(shapes)}. "
            f"Every one should be full, with {size // workers} rows.",
        )
        require(
            len(set(steps)) == 1,
            f"{case}, the workers take {steps} steps, so some would wait for the others in vain.",
        )
        used = np.ravel(shards)
        require(
            len(set(used)) == len(used),
            f"{case}, some rows are used twice. Shard by `index`, and before any shuffle.",
        )
        require(
            count - len(used) < size,
            f"{case}, {count - len(used)} rows are left out: enough for another step.",
        )


@exercise("20.4", answer="best_count")
def _best_count(best_count: Any) -> None:
    # Arguments, the best count, and what a miss on this case most likely means.
    cases = [
        ((1.0, 0, 1e9, 0.0, 6), 6, "Sending is free here. Try every count, `most` included."),
        ((0.001, 10**8, 1e8, 0.001, 8), 1, "One machine has nothing to send, and can be best."),
        ((0.5, 0, 1e9, 0.01, 32), 5, "The latency is paid in each of the 2 * (n - 1) rounds."),
        ((0.5, 10**7, 1e8, 0.0, 32), 1, "A float32 gradient takes four bytes."),
        ((2.08, 10**7, 1e8, 0.0, 2), 2, "The bandwidth is in bytes, not bits: 4 for a gradient."),
        ((2.08, 10**7, 1e8, 0.01, 32), 8, "In a round, a machine sends 1 / n of the gradients."),
    ]
    require(
        not all(close(best_count(*arguments), expected - 1) for arguments, expected, _ in cases),
        "every answer is one too low. Return the number of machines, not its place in a list.",
    )
    for arguments, expected, hint in cases:
        require_close(best_count(*arguments), expected, f"`best_count{arguments}`", hint)
