"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

STAY_NEAR = """
def stay_near(home, strength):
    return lambda kernel: strength * {}
"""

FINE = """
class Fine(keras.Layer):
    def __init__(self, limit, **kwargs):
        super().__init__(**kwargs)
        self.limit = limit

    def call(self, inputs):
        self.add_loss(tf.reduce_sum(tf.nn.relu({size} - self.limit) ** 2) / {rows})
        return inputs
"""

WORST_CASE = """
class WorstCase(keras.Model):
    def train_step(self, data):
        x, y, weights = keras.utils.unpack_x_y_sample_weight(data)
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = self.compute_loss(x, y, self(x, training=True), weights)
        x = x + {move} * tf.sign(tape.gradient(loss, x))
        with tf.GradientTape() as tape:
            predictions = self(x, training=True)
            loss = self.compute_loss(x, y, predictions, weights) + {extra}
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        self.metrics[0].update_state(loss, sample_weight={rows})
        return self.compute_metrics(x, y, predictions, weights)
"""
ROWS = "tf.shape(x)[0]"
CORRECT = WORST_CASE.format(move=0.1, extra=0, rows=ROWS)

WRONG = {
    "09.1": {
        "mean of the squares": STAY_NEAR.format("tf.reduce_mean(tf.square(kernel - home))"),
        "no gradient": STAY_NEAR.format("np.sum(np.square(kernel - home))"),
        "array is on the left": STAY_NEAR.format("tf.reduce_sum((home - kernel) ** 2)"),
        "halves its sum": STAY_NEAR.format("tf.nn.l2_loss(kernel - home)"),
    },
    "09.2": {
        "grows with the batch size": FINE.format(size="tf.abs(inputs)", rows=1),
        "below `-limit`": FINE.format(size="inputs", rows="inputs.shape[0]"),
        "not in a graph": FINE.format(size="tf.abs(inputs)", rows="inputs.shape[0]"),
        "squared each row's total": FINE.format(size="tf.abs(inputs)", rows="len(inputs)").replace(
            "tf.nn.relu(tf.abs(inputs) - self.limit)",
            "tf.reduce_sum(tf.nn.relu(tf.abs(inputs) - self.limit), axis=1)",
        ),
    },
    "09.3": {
        "lowers the loss": WORST_CASE.format(move=-0.1, extra=0, rows=ROWS),
        "counts twice": WORST_CASE.format(move=0.1, extra="sum(self.losses)", rows=ROWS),
        "mean of batch means": WORST_CASE.format(move=0.1, extra=0, rows=None),
        "must `watch` it": CORRECT.replace("tape.watch(x)", ""),
        "three parts": CORRECT.replace(", weights = keras.utils.unpack_x_y_sample_weight", " = "),
        "On the moved batch": CORRECT.replace(
            "predictions = self(x, training=True)", "predictions = self(x)"
        ),
    },
}

# Right answers in other styles, which must pass.
RIGHT = {
    "09.3": [
        CORRECT.replace(
            "self.compute_loss(x, y, self(x, training=True), weights)", "self.loss(y, self(x))"
        )
    ],
}
