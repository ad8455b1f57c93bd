"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

SENSITIVITY = """
def sensitivity(model, rows):
    with tf.GradientTape() as tape:
        {watch}
        predictions = model(rows)
    slopes = tape.gradient(predictions, rows)
    return {result}
"""
CAPPED_STEP = """
def capped_step(loss_of, variables, rate, longest):
    with tf.GradientTape() as tape:
        loss = loss_of()
    gradients = tape.gradient(loss, variables)
    for gradient, variable in zip(gradients, variables):
        {}
"""

WRONG = {
    "03.1": {
        "`watch` it": SENSITIVITY.format(watch="", result="tf.reduce_mean(tf.abs(slopes), 0)"),
        "have cancelled": SENSITIVITY.format(
            watch="tape.watch(rows)", result="tf.abs(tf.reduce_mean(slopes, 0))"
        ),
    },
    "03.2": {
        "did not change": CAPPED_STEP.format("variable = variable - rate * gradient"),
        "changed the direction": CAPPED_STEP.format(
            "variable.assign_sub(rate * tf.clip_by_norm(gradient, longest))"
        ),
        "was stretched": CAPPED_STEP.format(
            "variable.assign_sub(rate * gradient * longest / tf.linalg.global_norm(gradients))"
        ),
        "in proportion to `rate`": CAPPED_STEP.format(
            "shrink = min(1, longest / tf.linalg.global_norm(gradients)); "
            "variable.assign_sub(0.1 * shrink * gradient)"
        ),
    },
    "03.3": {
        "keep `w` a variable": """
def newton(f, start, steps):
    w = tf.Variable(start)
    for _ in range(steps):
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                value = f(w)
            first = inner.gradient(value, w)
        w = w - first / outer.gradient(first, w)
    return w
""",
        "inside the outer tape's block": """
def newton(f, start, steps):
    w = tf.Variable(start)
    for _ in range(steps):
        with tf.GradientTape() as outer, tf.GradientTape() as inner:
            value = f(w)
        first = inner.gradient(value, w)
        w.assign_sub(first / outer.gradient(first, w))
    return w
""",
        "again at each step": """
def newton(f, start, steps):
    w = tf.Variable(start)
    with tf.GradientTape(persistent=True) as outer:
        with tf.GradientTape() as inner:
            value = f(w)
        first = inner.gradient(value, w)
    for _ in range(steps):
        w.assign_sub(first / outer.gradient(first, w))
    return w
""",
        "you took two": """
def newton(f, start, steps):
    w = tf.Variable(start)
    for _ in range(steps + 1):
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                value = f(w)
            first = inner.gradient(value, w)
        w.assign_sub(first / outer.gradient(first, w))
    return w
""",
    },
    "03.4": {
        "the gradient is None": """
def round_through(values):
    return tf.stop_gradient(tf.round(values))
""",
        "the gradient is zero": """
def round_through(values):
    return values + tf.stop_gradient(tf.round(values)) - values
""",
        "the even neighbour": """
def round_through(values):
    return values + tf.stop_gradient(tf.floor(values + 0.5) - values)
""",
    },
}
