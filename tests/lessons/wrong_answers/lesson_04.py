"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

ADD_NOISE = """
@tf.function(input_signature={signature})
def add_noise(rows, strength):
    return rows + strength * {noise}
"""
SIGNATURE = "[tf.TensorSpec([None, 784]), tf.TensorSpec([])]"

STEPS_TO_ONE = """
@tf.function
def steps_to_one(n):
    steps = {start}
    while n > 1:
        if n % 2 == 0:
            n = n {divide} 2
        else:
            n = 3 * n + 1
        steps += 1
    return steps
"""

WRONG = {
    "04.1": {
        "which list it is": "traced_calls = [1, 3, 4, 5, 6, 7]",
        "Which dtype": "traced_calls = [1, 3, 4, 6]",
    },
    "04.2": {
        "drawn once, while tracing": ADD_NOISE.format(
            signature=SIGNATURE, noise="np.random.normal(size=784).astype('float32')"
        ),
        "Use `tf.shape`": ADD_NOISE.format(
            signature=SIGNATURE, noise="tf.random.normal(rows.shape)"
        ),
        "made a new graph": ADD_NOISE.format(signature=None, noise="tf.random.normal(rows.shape)"),
        "a fixed seed": ADD_NOISE.format(
            signature=SIGNATURE, noise="keras.random.normal(tf.shape(rows), seed=1)"
        ),
        "is not normal": ADD_NOISE.format(
            signature=SIGNATURE, noise="3**0.5 * tf.random.uniform(tf.shape(rows), -1, 1)"
        ),
    },
    "04.3": {
        "use `//`": STEPS_TO_ONE.format(start=0, divide="/"),
        "one too many": STEPS_TO_ONE.format(start=1, divide="//"),
        "Decorate it": STEPS_TO_ONE.format(start=0, divide="//").replace("@tf.function", ""),
        "two dtypes met": """
@tf.function
def steps_to_one(n):
    steps = 0
    while n > 1:
        n = tf.where(n % 2 == 0, n / 2, 3 * n + 1)
        steps += 1
    return steps
""",
        "Keep to integers": STEPS_TO_ONE.format(start="0; n = tf.cast(n, tf.float32)", divide="/"),
        "before the first step": STEPS_TO_ONE.format(start=0, divide="//").replace(
            "n > 1", "n > 1 or steps == 0"
        ),
    },
    "04.4": {
        "Use a `tf.TensorArray`": """
@tf.function(input_signature=[tf.TensorSpec([None])])
def smooth(curve):
    level, levels = curve[0], []
    for value in curve:
        level = 0.9 * level + 0.1 * value
        levels.append(level)
    return tf.stack(levels)
""",
        "made a new graph": """
@tf.function
def smooth(curve):
    levels = [curve[0]]
    for position in range(1, len(curve)):
        levels.append(0.9 * levels[-1] + 0.1 * curve[position])
    return tf.stack(levels)
""",
        "Start from the curve's first value": """
@tf.function(input_signature=[tf.TensorSpec([None])])
def smooth(curve):
    return tf.scan(lambda level, new: 0.9 * level + 0.1 * new, curve, 0.0)
""",
        "write that to the result": """
@tf.function(input_signature=[tf.TensorSpec([None])])
def smooth(curve):
    level, levels = curve[0], tf.TensorArray(tf.float32, size=tf.shape(curve)[0])
    for position in tf.range(1, tf.shape(curve)[0]):
        level = 0.9 * level + 0.1 * curve[position]
        levels = levels.write(position, level)
    return levels.stack()
""",
    },
}
