"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

MASKED_MAX = """
def masked_max(padded, lengths):
    return tf.reduce_max({}, axis=1)
"""
PREDICT_SORTED = """
def predict_sorted(model, sequences, size):
    order = np.argsort(sequences.row_lengths())
    picks = [order[start : start + size] for start in range(0, len(order), size)]
    return np.concatenate([model({batch}) for pick in picks])[{back}]
"""
CONVOLUTIONAL = """
def build_convolutional():
    inputs = keras.Input((None, 12))
    mask = keras.ops.any(keras.ops.not_equal(inputs, 0), axis=-1)
    hidden = layers.Conv1D(16, 3, padding="same", activation="relu")(inputs)
    hidden = layers.Conv1D(16, 3, padding="same", activation="relu")(hidden)
    summary = layers.GlobalAveragePooling1D()(hidden, mask={})
    return keras.Model(inputs, layers.Dense(9)(summary))
"""

WRONG = {
    "14.1": {
        "becomes an empty row": """
def group_rows(ids, values):
    order = np.argsort(ids, kind="stable")
    return tf.RaggedTensor.from_value_rowids(values[order], ids[order])
""",
        "Sort the values along with their ids": """
def group_rows(ids, values):
    return tf.RaggedTensor.from_row_lengths(values, np.unique(ids, return_counts=True)[1])
""",
    },
    "14.2": {
        "the padding won": MASKED_MAX.format("padded"),
        "holds NaN": MASKED_MAX.format(
            "padded - np.inf * tf.cast(~tf.sequence_mask(lengths), tf.float32)[:, :, None]"
        ),
        "negative throughout": MASKED_MAX.format(
            "padded * tf.sequence_mask(lengths, padded.shape[1], tf.float32)[:, :, None]"
        ),
        "beyond the longest sequence": MASKED_MAX.format(
            "tf.where(tf.sequence_mask(lengths)[:, :, None], padded, -np.inf)"
        ),
        "do no arithmetic on it": """
def masked_max(padded, lengths):
    padding = 1 - tf.sequence_mask(lengths, padded.shape[1], tf.float32)
    return tf.reduce_max(padded - 1e9 * padding[:, :, None], axis=1)
""",
    },
    "14.3": {
        "batches of [3, 3, 3]": """
def predict_sorted(model, sequences, size):
    order = np.argsort(sequences.row_lengths())
    picks = np.array_split(order, -(-len(order) // size))
    outputs = [model(tf.gather(sequences, pick).to_tensor()) for pick in picks]
    return np.concatenate(outputs)[np.argsort(order)]
""",
        "not in the original order": PREDICT_SORTED.format(
            batch="tf.gather(sequences, pick).to_tensor()", back="order"
        ),
        "its own longest sequence": PREDICT_SORTED.format(
            batch="tf.gather(sequences.to_tensor(), pick)", back="np.argsort(order)"
        ),
    },
    "14.4": {
        "the mean counts padded frames": CONVOLUTIONAL.format("None"),
        "set them back to zero": CONVOLUTIONAL.format("mask"),
        'padding="same"': """
def build_convolutional():
    inputs = keras.Input((None, 12))
    mask = keras.ops.any(keras.ops.not_equal(inputs, 0), axis=-1)
    hidden = layers.Conv1D(8, 3, padding="causal", activation="relu")(inputs)
    hidden = layers.Conv1D(8, 3, padding="causal", activation="relu")(hidden)
    summary = layers.GlobalAveragePooling1D()(hidden, mask=mask)
    return keras.Model(inputs, layers.Dense(9)(summary))
""",
        "holds one zero": """
def build_convolutional():
    inputs = keras.Input((None, 12))
    mask = keras.ops.all(keras.ops.not_equal(inputs, 0), axis=-1)
    hidden = layers.Conv1D(8, 3, padding="same", activation="relu")(inputs)
    hidden = keras.ops.where(keras.ops.expand_dims(mask, -1), hidden, 0.0)
    hidden = layers.Conv1D(8, 3, padding="same", activation="relu")(hidden)
    summary = layers.GlobalAveragePooling1D()(hidden, mask=mask)
    return keras.Model(inputs, layers.Dense(9)(summary))
""",
        "not a mean": """
def build_convolutional():
    ops = keras.ops
    inputs = keras.Input((None, 12))
    real = ops.cast(ops.any(ops.not_equal(inputs, 0), -1, keepdims=True), "float32")
    hidden = (
        layers.Conv1D(8, 3, padding="same")(
            layers.Conv1D(8, 3, padding="same", activation="relu")(inputs) * real
        )
        * real
    )
    return keras.Model(inputs, layers.Dense(9)(ops.sum(hidden, 1)))
""",
        "should be logits": """
def build_convolutional():
    ops = keras.ops
    inputs = keras.Input((None, 12))
    real = ops.cast(ops.any(ops.not_equal(inputs, 0), -1, keepdims=True), "float32")
    hidden = (
        layers.Conv1D(8, 3, padding="same")(
            layers.Conv1D(8, 3, padding="same", activation="relu")(inputs) * real
        )
        * real
    )
    return keras.Model(
        inputs, layers.Dense(9, "softmax")(ops.sum(hidden, 1) / ops.sum(real, 1))
    )
""",
    },
}

RIGHT = {
    "14.3": [
        *(
            PREDICT_SORTED.format(
                batch="tf.gather(sequences, pick).to_tensor()", back="np.argsort(order)"
            ).replace("model(", f"model.{method}(")
            for method in ["predict", "predict_on_batch"]
        ),
        """
def predict_sorted(model, sequences, size):
    order = np.argsort(sequences.row_lengths())
    picks = [order[start : start + size] for start in range(0, len(order), size)]
    batches = [tf.gather(sequences, pick).to_tensor() for pick in picks]
    outputs = [model(batch, training=False) for batch in batches]
    return np.concatenate(outputs)[np.argsort(order)]
""",
    ],
}
