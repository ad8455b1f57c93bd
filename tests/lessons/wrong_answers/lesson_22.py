"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

FIELD = """
def receptive_field(stack):
    field, spacing = 1, 1
    for side, stride in stack:
        field += (side - 1) * {step}
        spacing = {spacing}
    return field
"""

PORT = """
def port_dense(weight, height, width, channels):
    return {}
"""

UNFREEZE = """
def unfreeze(model, base, rate):
    {before}
    for layer in base.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.trainable = False
    {after}
"""
THAW = "base.trainable = True"
COMPILE = "model.compile(optimizers.Adam(rate), model.loss)"

UNTRAINED = """
digit_model = keras.Sequential([keras.Input({shape}), layers.{middle}(), layers.Dense(10)])
"""

WRONG = {
    "22.1": {
        "2 pixels apart": FIELD.format(step=1, spacing=1),
        "own stride": FIELD.format(step="spacing * stride", spacing="spacing * stride"),
        "multiply": FIELD.format(step="spacing", spacing="stride"),
    },
    "22.2": {
        "units last": PORT.format("weight"),
        "transpose alone": PORT.format("weight.T"),
        "move the axes": PORT.format(
            "weight.reshape(-1, channels, height, width).T.reshape(-1, len(weight))"
        ),
    },
    "22.3": {
        "still frozen": UNFREEZE.format(before="", after=COMPILE),
        "already true": UNFREEZE.format(before="model.trainable = True", after=COMPILE),
        "after you unfreeze": UNFREEZE.format(before="", after=f"{THAW}; {COMPILE}"),
        "still has its old optimizer": UNFREEZE.format(before=THAW, after=""),
        "`compile` a new one": UNFREEZE.format(
            before=THAW, after="model.compile(model.optimizer, model.loss)"
        ),
        "loss has changed": UNFREEZE.format(
            before=THAW, after=COMPILE.replace("model.loss", "'mse'")
        ),
    },
    "22.4": {
        "keras.Input((40, 40, 1))": UNTRAINED.format(shape=(28, 28, 1), middle="Flatten"),
        "limit is 15,000": UNTRAINED.format(shape=(40, 40, 1), middle="Flatten"),
        "bronze needs": UNTRAINED.format(shape=(40, 40, 1), middle="GlobalMaxPooling2D"),
    },
}

RIGHT = {
    "22.3": [
        """
def unfreeze(model, base, rate):
    for layer in base.layers:
        layer.trainable = not isinstance(layer, layers.BatchNormalization)
    model.compile(optimizers.Adam(rate), keras.losses.get(model.loss))
""",
    ],
}
