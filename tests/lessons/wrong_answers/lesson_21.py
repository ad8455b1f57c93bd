"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

SPREAD = """
def initial_spread(n, slope):
    return {}
"""

BLOCK = """
def residual_block(x):
    hidden = layers.Dense(x.shape[-1], {activation!r}, kernel_initializer={first!r})(x)
    return {path} layers.Dense(x.shape[-1], kernel_initializer={second!r})(hidden)
"""
RIGHT_BLOCK = {"activation": "relu", "first": "he_normal", "second": "zeros", "path": "x +"}

RATE = """
def rate_at(step, peak, warmup, total):
    if step < warmup:
        return peak * step / warmup
    done = {done}
    return peak * {shape}
"""
DONE = "(step - warmup) / (total - warmup)"
COSINE = "(1 + np.cos(np.pi * done)) / 2"

UNTRAINED = """
hidden = [layers.Dense({width}, "relu") for _ in range({depth})]
deep_model = keras.Sequential([keras.Input({shape}), layers.Flatten(), *hidden, layers.Dense(10)])
"""

WRONG = {
    "21.1": {
        "square root": SPREAD.format("2 / (n * (1 + slope**2))"),
        "must be smaller": SPREAD.format("(2 / n) ** 0.5"),
        "slope**2": SPREAD.format("(2 / (n * (1 + slope))) ** 0.5"),
    },
    "21.2": {
        "changes its input": BLOCK.format_map(RIGHT_BLOCK | {"second": "he_normal"}),
        "no gradient": BLOCK.format_map(RIGHT_BLOCK | {"first": "zeros"}),
        "only the last": BLOCK.format_map(RIGHT_BLOCK | {"first": "zeros", "second": "he_normal"}),
        "Add `x`": BLOCK.format_map(RIGHT_BLOCK | {"path": ""}),
        "is linear": BLOCK.format_map(RIGHT_BLOCK | {"activation": None}),
        "a plain ReLU": BLOCK.format_map(RIGHT_BLOCK | {"activation": "tanh"}),
        "nothing after the second": BLOCK.format_map(RIGHT_BLOCK).replace(
            "kernel_initializer='zeros'", "'tanh', kernel_initializer='zeros'"
        ),
    },
    "21.3": {
        "starts at `warmup`": RATE.format(done="min(1, step / total)", shape=COSINE),
        "half a cosine": RATE.format(done=f"min(1, {DONE})", shape="(1 - done)"),
        "spread over `total - warmup`": RATE.format(
            done="(step - warmup) / total if step < total else 1", shape=COSINE
        ),
        "rises again": RATE.format(done=DONE, shape=COSINE),
    },
    "21.4": {
        "at least 30": UNTRAINED.format(width=32, depth=3, shape=(28, 28)),
        "limit is 60,000": UNTRAINED.format(width=64, depth=29, shape=(28, 28)),
        "flatten the pictures": UNTRAINED.format(width=32, depth=29, shape=(784,)),
        "bronze needs": UNTRAINED.format(width=32, depth=29, shape=(28, 28)),
    },
}

RIGHT = {
    "21.2": [
        BLOCK.format_map(RIGHT_BLOCK | {"path": "x + 0.1 *"}),
        """
class Block(keras.Layer):
    def __init__(self, width):
        super().__init__()
        self.narrow = layers.Dense(width, kernel_initializer="zeros", use_bias=False)
        self.widen = layers.Dense(4 * width, bias_initializer="ones")

    def call(self, x):
        return x + self.narrow(tf.nn.relu(self.widen(x)))


def residual_block(x):
    return Block(x.shape[-1])(x)
""",
    ],
}
