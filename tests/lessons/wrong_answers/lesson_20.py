"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

CONFIGS = """
def configs_for(hosts, port):
    addresses = [host + ":" + str({port}) for i, host in enumerate(hosts)]
    return [
        {text}(dict(cluster=dict(worker=addresses), task=dict(type="worker", index=index)))
        for index in range(len(hosts))
    ]
"""
LOSS = """
def replica_loss(losses, penalties, global_batch_size, replicas):
    return {}
"""
BATCHES = """
def worker_batches(rows, workers, index, global_batch_size):
    each = global_batch_size // workers
    return rows.{}
"""
COUNT = """
def best_count(arithmetic, weights, bandwidth, latency, most):
    def seconds(n):
        return arithmetic / n + 2 * (n - 1) * (latency + {sent} / bandwidth)

    return min(range(1, {stop}), key=seconds)
"""

WRONG = {
    "20.1": {
        "the same port": CONFIGS.format(port="port", text="json.dumps"),
        "separately for each host": CONFIGS.format(port="port + i", text="json.dumps"),
        "not JSON": CONFIGS.format(port="port + hosts[:i].count(host)", text="str"),
    },
    "20.2": {
        "three times the mean loss": LOSS.format("tf.reduce_mean(losses) + sum(penalties)"),
        "once for each replica": LOSS.format(
            "tf.reduce_sum(losses) / global_batch_size + sum(penalties)"
        ),
        "parts are unequal": LOSS.format("(tf.reduce_mean(losses) + sum(penalties)) / replicas"),
    },
    "20.3": {
        "take [3, 3, 2] steps": BATCHES.format(
            "shard(workers, index).batch(each, drop_remainder=True)"
        ),
        "a whole global batch": BATCHES.format("shard(workers, index).batch(global_batch_size)"),
        "used twice": BATCHES.format("shuffle(99, seed=index).shard(workers, index).batch(each)"),
    },
    "20.4": {
        "four bytes": COUNT.format(sent="weights / n", stop="most + 1"),
        "1 / n of the gradients": COUNT.format(sent="4 * weights", stop="most + 1"),
        "`most` included": COUNT.format(sent="4 * weights / n", stop="most"),
    },
}
