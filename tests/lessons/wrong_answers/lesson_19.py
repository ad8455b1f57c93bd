"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

REPAY = """
def steps_to_repay(plain, compiled):
    return int({} // (plain[1] - compiled[1])) + 1
"""
PADDED = """
def predict_padded(forward, rows, size):
    padded = {}
    outputs = [forward(padded[at : at + size]) for at in range(0, len(padded), size)]
    return np.concatenate(outputs)[: len(rows)]
"""
EPOCH = """
def make_full_epoch(step, batch_size):
    @tf.function({signature})
    def epoch(order):
        for i in {loop}:
            step(order[i * batch_size : (i + 1) * batch_size])

    return epoch
"""
ANY_LENGTH = "input_signature=[tf.TensorSpec([None], tf.int32)]"
PIECES = """
def run_in_pieces(run, steps, limit, clock):
    done, affordable = 0, {first}
    while done < steps:
        count, before = min(affordable, steps - done), clock()
        run(done, count)
        if {measure}:
            affordable = max({fewest}, int(count * limit / (clock() - before)))
        done += count
"""

WRONG = {
    "19.1": {
        "gives up too soon": """
def steps_to_repay(plain, compiled):
    for steps in range(100_000):
        if 1000 * (compiled[0] - plain[0]) < steps * (plain[1] - compiled[1]):
            return steps
""",
        "Convert one": REPAY.format("(compiled[0] - plain[0])"),
        "Repay the difference": REPAY.format("1000 * compiled[0]"),
        "never repays": REPAY.format("1000 * (compiled[0] - plain[0])"),
        "divides by zero": """
def steps_to_repay(plain, compiled):
    return (
        None
        if compiled[1] > plain[1]
        else int(1000 * (compiled[0] - plain[0]) / (plain[1] - compiled[1])) + 1
    )
""",
    },
    "19.2": {
        "compiling again": PADDED.format("rows"),
        "3 calls where 2 will do": PADDED.format(
            "np.pad(rows, [(0, size - len(rows) % size), (0, 0)])"
        ),
        "Pad in their dtype": PADDED.format(
            "np.vstack([rows, np.zeros((-len(rows) % size, rows.shape[1]))])"
        ),
        "drop nothing": """
def predict_padded(forward, rows, size):
    extra = -len(rows) % size
    padded = np.pad(rows, [(0, extra), (0, 0)])
    return np.concatenate([forward(c) for c in np.split(padded, len(padded) // size)])[:-extra]
""",
        "the rows are float64": """
def predict_padded(forward, rows, size):
    padded = np.zeros((len(rows) + -len(rows) % size, rows.shape[1]), "float32")
    padded[: len(rows)] = rows
    return np.concatenate([forward(c) for c in np.split(padded, len(padded) // size)])[
        : len(rows)
    ]
""",
    },
    "19.3": {
        "with 5 rows, the last batch": """
def make_full_epoch(step, batch_size):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
    def epoch(order):
        for start in tf.range(0, tf.shape(order)[0] - 1, batch_size):
            step(order[start : start + batch_size])

    return epoch
""",
        "last batch was dropped": EPOCH.format(
            signature=ANY_LENGTH, loop="tf.range(tf.shape(order)[0] // batch_size)"
        ),
        "an empty batch": EPOCH.format(
            signature=ANY_LENGTH, loop="tf.range(tf.shape(order)[0] // batch_size + 1)"
        ),
        "unrolled": EPOCH.format(signature="", loop="range(-(-len(order) // batch_size))"),
        "Use `tf.shape`": """
def make_full_epoch(step, batch_size):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
    def epoch(order):
        for start in tf.range(0, order.shape[0], batch_size):
            step(order[start : start + batch_size])

    return epoch
""",
        "Leave out `jit_compile`": """
def make_full_epoch(step, batch_size):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)], jit_compile=True)
    def epoch(order):
        for start in tf.range(0, tf.shape(order)[0], batch_size):
            step(order[start : start + batch_size])

    return epoch
""",
    },
    "19.4": {
        "measure again after every call": PIECES.format(first=1, measure="done == 0", fewest=1),
        "Take at least one": PIECES.format(first=1, measure="True", fewest=0),
        "Begin with one step": PIECES.format(first=100, measure="True", fewest=1),
        "Aim closer": """
def run_in_pieces(run, steps, limit, clock):
    done, affordable = 0, 1
    while done < steps:
        count, before = min(affordable, steps - done), clock()
        run(done, count)
        affordable = max(1, int(0.45 * count * limit / (clock() - before)))
        done += count
""",
        "round down": """
def run_in_pieces(run, steps, limit, clock):
    done, affordable = 0, 1
    while done < steps:
        count, before = min(affordable, steps - done), clock()
        run(done, count)
        affordable = max(1, round(count * limit / (clock() - before)))
        done += count
""",
    },
}
