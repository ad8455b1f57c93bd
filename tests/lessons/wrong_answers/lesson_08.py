"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

MEAN_LOSS = """
def mean_loss(model, loss_function, batches):
    losses = [loss_function(y, model(x, training={training})) for x, y in batches]
    return np.average(losses, weights={weights})
"""

CLIPPED_STEP = """
def clipped_step(model, loss_function, optimizer, x, y, limit):
    with tf.GradientTape() as tape:
        loss = loss_function(y, {forward})
    gradients = tape.gradient(loss, model.trainable_variables)
    length = tf.linalg.global_norm(gradients)
    optimizer.apply_gradients(zip([{clip} for g in gradients], model.trainable_variables))
    return length
"""
TRAINING = "model(x, training=True)"

TRAIN_PATIENTLY = """
def train_patiently(model, train, validate, patience):
    best, waited = np.inf, 0
    while waited < patience:
        train()
        loss = validate()
        if loss < best:
            best, kept, waited = loss, {keep}, {waited}
        else:
            best, waited = {best}, waited + 1
    model.set_weights(kept)
"""
COPY = "model.get_weights()"

ACCUMULATED_STEP = """
def accumulated_step(model, loss_function, optimizer, pieces):
    totals = [0] * len(model.trainable_variables)
    for x, y in pieces:
        with tf.GradientTape() as tape:
            loss = loss_function(y, model(x, training=True)) / {divisor}
        gradients = tape.gradient(loss, model.trainable_variables)
        totals = [total + gradient for total, gradient in zip(totals, gradients)]
    optimizer.apply_gradients(zip(totals, model.trainable_variables))
"""
SHARE = "(sum(len(y) for _, y in pieces) / len(y))"

WRONG = {
    "08.1": {
        "mean of batch means": MEAN_LOSS.format(training=False, weights=None),
        "training=False": MEAN_LOSS.format(training=True, weights="[len(y) for _, y in batches]"),
        "uses a Keras metric": """
def mean_loss(model, loss_function, batches):
    mean = keras.metrics.Mean()
    for x, y in batches:
        mean.update_state(loss_function(y, model(x)), sample_weight=len(y))
    return mean.result()
""",
        "arguments are swapped": MEAN_LOSS.format(
            training=False, weights="[len(y) for _, y in batches]"
        ).replace("(y, model(x, training=False))", "(model(x), y)"),
    },
    "08.2": {
        "by one number": CLIPPED_STEP.format(forward=TRAINING, clip="tf.clip_by_norm(g, limit)"),
        "was stretched": CLIPPED_STEP.format(forward=TRAINING, clip="g * limit / length"),
        "training=True": CLIPPED_STEP.format(forward="model(x)", clip="g * min(1, limit / length)"),
        "made 0 updates": """
def clipped_step(model, loss_function, optimizer, x, y, limit):
    with tf.GradientTape() as tape:
        loss = loss_function(y, model(x, training=True))
    gradients = tape.gradient(loss, model.trainable_variables)
    gradients, length = tf.clip_by_global_norm(gradients, limit)
    for gradient, variable in zip(gradients, model.trainable_variables):
        variable.assign_sub(optimizer.learning_rate * gradient)
    return length
""",
        "arguments are swapped": CLIPPED_STEP.format(
            forward=TRAINING, clip="g * min(1, limit / length)"
        ).replace(f"(y, {TRAINING})", f"({TRAINING}, y)"),
    },
    "08.3": {
        "go on changing": TRAIN_PATIENTLY.format(keep="model.weights", waited=0, best="best"),
        "starts the count again": TRAIN_PATIENTLY.format(keep=COPY, waited="waited", best="best"),
        "not the previous one": TRAIN_PATIENTLY.format(keep=COPY, waited=0, best="loss"),
        "A tie is a failure": TRAIN_PATIENTLY.format(keep=COPY, waited=0, best="best").replace(
            "loss < best", "loss <= best"
        ),
        "Call `train()` first": TRAIN_PATIENTLY.format(keep=COPY, waited=0, best="best").replace(
            "np.inf", "validate()"
        ),
        "Stop as soon as 2": TRAIN_PATIENTLY.format(keep=COPY, waited=0, best="best").replace(
            "< patience", "<= patience"
        ),
        "only the trainable weights": TRAIN_PATIENTLY.format(
            keep="[v.numpy() for v in model.trainable_weights]", waited=0, best="best"
        ).replace(
            "model.set_weights(kept)",
            "for v, old in zip(model.trainable_weights, kept): v.assign(old)",
        ),
    },
    "08.4": {
        "too long": ACCUMULATED_STEP.format(divisor=1),
        "equal vote": ACCUMULATED_STEP.format(divisor="len(pieces)"),
        "its own tape": """
def accumulated_step(model, loss_function, optimizer, pieces):
    with tf.GradientTape() as tape:
        total = sum(loss_function(y, model(x, training=True)) * len(y) for x, y in pieces)
        loss = total / sum(len(y) for _, y in pieces)
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
""",
        "one piece at a time": """
def accumulated_step(model, loss_function, optimizer, pieces):
    x, y = (tf.concat(part, axis=0) for part in zip(*pieces))
    with tf.GradientTape() as tape:
        loss = loss_function(y, model(x, training=True))
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
""",
        "arguments are swapped": ACCUMULATED_STEP.format(divisor=SHARE).replace(
            f"(y, {TRAINING})", f"({TRAINING}, y)"
        ),
        "only joins them": ACCUMULATED_STEP.format(divisor=SHARE)
        .replace("[0] * len(model.trainable_variables)", "[]")
        .replace(
            "[total + gradient for total, gradient in zip(totals, gradients)]", "totals + gradients"
        ),
    },
}
