"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

WORST = """
class WorstError(keras.metrics.Metric):
    def __init__(self, name="worst_error", **options):
        super().__init__(name=name, **options)
        self.worst = self.add_variable(shape=(), initializer="zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        worst = ops.max({errors})
        self.worst.assign({kept})

    def result(self):
        return self.worst
"""
FLAT = "ops.ravel(y_true) - ops.ravel(y_pred)"
RECORD = "ops.maximum(self.worst, worst)"

GAP = """
class StopOnGap(keras.callbacks.Callback):
    def __init__(self, gap, patience):
        super().__init__()
        self.gap, self.patience, self.streak = gap, patience, 0

    def on_epoch_end(self, epoch, logs=None):
        if logs["val_loss"] - logs["loss"] > self.gap:
            self.streak += 1
        else:
            self.streak = {otherwise}
        if self.streak >= self.patience:
            {owner}.stop_training = True
"""

R_SQUARED = """
class RSquared(keras.metrics.Metric):
    def __init__(self, name="r_squared", **options):
        super().__init__(name=name, **options)
        self.sums = self.add_variable(shape=({count},), initializer="zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        y, guess = ops.ravel(y_true), ops.ravel(y_pred)
        self.sums.assign_add(ops.sum(ops.stack([(y - guess) ** 2, {terms}]), axis=1))

    def result(self):
        return 1 - self.sums[0] / ({spread})
"""

FOUR_SUMS = """
class RSquared(keras.metrics.Metric):
    def __init__(self, name="r_squared", **options):
        super().__init__(name=name, **options)
        self.sums = self.add_variable(shape=(4,), initializer="zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        y, guess = ops.ravel(y_true), ops.ravel(y_pred)
        w = ops.ones({shape}) if sample_weight is None else sample_weight
        self.sums.assign_add(ops.sum(ops.stack([w, w * y, w * y**2, w * (y - guess) ** 2]), axis=1))

    def result(self):
        return 1 - self.sums[3] / (self.sums[2] - self.sums[1] ** 2 / self.sums[0])
"""

WITH_TF_VARIABLE = "import tensorflow as tf" + WORST.format(
    errors=f"ops.abs({FLAT})", kept=RECORD
).replace('self.add_variable(shape=(), initializer="zeros")', "tf.Variable(0.0)")
OWN_RESET = """
    def reset_state(self):
        self.worst.assign(0.0)
"""
AFRESH = """
    def on_train_begin(self, logs=None):
        self.streak = 0
"""

WRONG = {
    "07.1": {
        "before the first epoch": """
def staircase(epoch, rate):
    return rate / 2 if epoch % 3 == 0 else rate
""",
        "already includes the earlier halvings": """
def staircase(epoch, rate):
    return rate * 0.5 ** (epoch // 3)
""",
        "at index 12": """
def staircase(epoch, rate):
    return rate / 2 if epoch in (3, 6, 9) else rate
""",
    },
    "07.2": {
        "Use `keras.ops`": WORST.format(
            errors=f"ops.abs({FLAT})", kept="max(self.worst.numpy(), worst.numpy())"
        ),
        "last batch's worst error": WORST.format(errors=f"ops.abs({FLAT})", kept="worst"),
        "broadcast against a column": WORST.format(errors="ops.abs(y_true - y_pred)", kept=RECORD),
        "Use `ops.abs`": WORST.format(errors=FLAT, kept=RECORD),
        "does not reset a `tf.Variable`": WITH_TF_VARIABLE,
        "before the maximum": WORST.format(
            errors=FLAT, kept="ops.maximum(self.worst, ops.abs(worst))"
        ),
        "batch size is unknown": WORST.format(
            errors="ops.abs(y_true - ops.reshape(y_pred, y_true.shape))", kept=RECORD
        ),
    },
    "07.3": {
        "ran out of epochs": GAP.format(otherwise=0, owner="self.streak = 0; self.model"),
        "not in a row": GAP.format(otherwise="self.streak", owner="self.model"),
        "`on_train_begin`": GAP.format(otherwise=0, owner="self.model"),
        "never stopped": GAP.format(otherwise=0, owner="self"),
        "exactly `gap`": GAP.format(otherwise=0, owner="self.model").replace(
            "> self.gap", ">= self.gap"
        )
        + AFRESH,
        "ends a streak": GAP.format(otherwise="max(0, self.streak - 1)", owner="self.model")
        + AFRESH,
    },
    "07.4": {
        "each batch's own mean": R_SQUARED.format(
            count=2, terms="(y - ops.mean(y)) ** 2", spread="self.sums[1]"
        ),
        "weights make no difference": R_SQUARED.format(
            count=4,
            terms="y**2, y, ops.ones_like(y)",
            spread="self.sums[1] - self.sums[2] ** 2 / self.sums[3]",
        ),
        "batch size is unknown": FOUR_SUMS.format(shape="y.shape"),
    },
}

# Right answers in other styles, which must pass.
RIGHT = {
    "07.2": [WITH_TF_VARIABLE + OWN_RESET],
    "07.4": [
        FOUR_SUMS.format(shape="ops.shape(y)"),
        FOUR_SUMS.format(shape="(len(y),)"),
        """
import tensorflow as tf

class RSquared(keras.metrics.Metric):
    def __init__(self, name="r_squared", **options):
        super().__init__(name=name, **options)
        self.sums = [tf.Variable(0.0) for _ in range(4)]

    def update_state(self, y_true, y_pred, sample_weight=None):
        y, guess = ops.ravel(y_true), ops.ravel(y_pred)
        w = ops.ones_like(y) if sample_weight is None else sample_weight
        for total, terms in zip(self.sums, [w, w * y, w * y**2, w * (y - guess) ** 2]):
            total.assign_add(ops.sum(terms))

    def result(self):
        weight, total, squares, errors = self.sums
        return 1 - errors / (squares - total**2 / weight)

    def reset_state(self):
        for total in self.sums:
            total.assign(0.0)
""",
    ],
}
