"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

LETTERS = """
def build_letter_network():
    return keras.Sequential([
        keras.Input(shape=(32, 32)),
        keras.layers.Flatten(),
        keras.layers.Dense(64, activation="relu"),
        keras.layers.Dense(26, activation="softmax"),
    ])
"""

FUNCTIONAL = """
def build_letter_network():
    pictures = keras.Input((32, 32, 1))
    hidden = keras.layers.ReLU()(keras.layers.Dense(64)(keras.layers.Flatten()(pictures)))
    return keras.Model(pictures, keras.layers.Softmax()(keras.layers.Dense(26)(hidden)))
"""

ACCURACY = """
def accuracy_of(probabilities, labels):
    answers = probabilities.argmax(axis=1)
    return {}
"""

WRONG = {
    "00.1": {
        "`return` missing": LETTERS.replace("return ", ""),
        "the function that builds it": LETTERS + "build_letter_network = build_letter_network()",
        "Put the layers in `keras.Sequential`": LETTERS.replace("keras.Sequential", ""),
        "with `keras.Input`": LETTERS.replace("keras.Input(shape=(32, 32)),", ""),
        "32 by 32 pixels": LETTERS.replace("(32, 32)", "(28, 28)"),
        "a `Flatten` layer": LETTERS.replace("keras.layers.Flatten(),", ""),
        "each of the 26 letters": LETTERS.replace("26", "10"),
        "not probabilities": LETTERS.replace("softmax", "relu"),
        "two `Dense` layers": LETTERS.replace('keras.layers.Dense(64, activation="relu"),', ""),
        "needs 64": LETTERS.replace("64", "256"),
        'activation="relu"': LETTERS.replace(', activation="relu"', ""),
    },
    "00.2": {
        "`return` missing": ACCURACY.format("None"),
        "Take the mean": ACCURACY.format("answers == labels"),
        "counts the right answers": ACCURACY.format("np.sum(answers == labels)"),
        "percentage": ACCURACY.format("100 * np.mean(answers == labels)"),
        "share of wrong answers": ACCURACY.format("np.mean(answers != labels)"),
        "argmax(axis=1)": ACCURACY.format("np.mean(probabilities.argmax(axis=0) == labels)"),
        "7 of 10": ACCURACY.format("np.mean(probabilities.max(axis=1) == labels)"),
        "2 of 8": ACCURACY.format("np.sum(answers == labels) / 10"),
    },
}

# Right answers in other styles, which must pass.
RIGHT = {
    "00.1": [FUNCTIONAL, LETTERS.replace('"relu"', "keras.activations.relu")],
    "00.2": [
        ACCURACY.format("sum(int(a == b) for a, b in zip(answers, labels)) / len(labels)"),
        ACCURACY.format("keras.ops.mean(keras.ops.equal(answers, labels))"),
    ],
}
