"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

RUNNING_MEAN = """
class RunningMean(tf.Module):
    def __init__(self, columns):
        self.total = tf.Variable(tf.zeros([columns]), trainable={trainable})
        self.count = tf.Variable(0.0, trainable=False)

    def __call__(self, batch):
        {update}
        return self.total / self.count
"""
ADD_ROWS = "self.total.assign_add(tf.reduce_sum(batch, 0)); self.count.assign_add(len(batch))"
ADD_MEANS = "self.total.assign_add(tf.reduce_mean(batch, 0)); self.count.assign_add(1)"
REBIND = "self.total = self.total + tf.reduce_sum(batch, 0); self.count = self.count + len(batch)"
REBIND_ONE = "self.total = self.total + tf.reduce_sum(batch, 0); self.count.assign_add(len(batch))"

EXPANDED = """
def distances(a, b):
    squares = tf.reduce_sum(a * a, 1)[:, None] - 2 * a @ tf.transpose(b) + tf.reduce_sum(b * b, 1)
    return tf.sqrt({})
"""

WRONG = {
    "01.1": {
        "Cast before you compute": """
def standardise(table):
    scaled = (table - tf.reduce_mean(table, axis=0)) / tf.math.reduce_std(table, axis=0)
    return tf.cast(scaled, tf.float32)
""",
        "one mean for the whole table": """
def standardise(table):
    table = tf.cast(table, tf.float32)
    return (table - tf.reduce_mean(table)) / tf.math.reduce_std(table)
""",
        "cast to float32": """
def standardise(table):
    return (table - tf.reduce_mean(table, axis=0)) / tf.math.reduce_std(table, axis=0)
""",
        "each column by its own spread": """
def standardise(table):
    table = tf.cast(table, tf.float32)
    centred = table - tf.reduce_mean(table, axis=0)
    return centred / tf.math.reduce_std(centred)
""",
    },
    "01.2": {
        "broadcast to (32, 32)": """
def safe_mse(targets, predictions):
    return tf.reduce_mean(tf.square(targets - tf.squeeze(predictions)))
""",
        "no `axis`": """
def safe_mse(targets, predictions):
    errors = tf.reshape(targets, [-1, 1]) - tf.reshape(predictions, [-1, 1])
    return tf.reduce_mean(tf.square(errors), axis=0)
""",
    },
    "01.3": {
        "squared distances": """
def distances(a, b):
    return tf.reduce_sum(tf.square(a[:, None] - b), axis=-1)
""",
        "a row for each row of `a`": """
def distances(a, b):
    return tf.norm(a - b[:, None], axis=-1)
""",
        "come out as NaN": EXPANDED.format("squares"),
    },
    "01.4": {
        "lost a variable": RUNNING_MEAN.format(trainable=False, update=REBIND_ONE),
        "mean of batch means": RUNNING_MEAN.format(trainable=False, update=ADD_MEANS),
        "swaps a variable for a tensor": RUNNING_MEAN.format(trainable=False, update=REBIND),
        "trainable=False": RUNNING_MEAN.format(trainable=True, update=ADD_ROWS),
        "outside the variables": RUNNING_MEAN.format(
            trainable=False,
            update="self.total.assign_add(tf.reduce_sum(batch, 0)); self.count += len(batch)",
        ).replace("tf.Variable(0.0, trainable=False)", "0"),
    },
}

# Right answers in other styles, which must pass.
RIGHT = {"01.3": [EXPANDED.format("tf.maximum(squares, 0.0)")]}
