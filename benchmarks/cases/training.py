"""`course_utils.training.fit` beside `model.fit`, JAX, PyTorch and the bare arithmetic."""

import os
from functools import partial
from itertools import pairwise

import numpy as np
from measuring import peak_megabytes, timed

WIDTHS = [784, 256, 256, 256, 10]


def fashion():
    from course_utils import datasets

    x_y, validation = (
        (((x.reshape(-1, 784) - 72.9) / 90.0).astype("float32"), y.astype("int64"))
        for x, y in datasets.fashion_mnist()
    )
    return *x_y, validation


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype="float32")


def labels(rows, classes=10):
    return np.random.default_rng(1).integers(0, classes, rows)


def other_input(kind, rows=10_000):
    """Return an Input, hidden layers and data, for input that is no dense array of numbers."""
    import keras
    import tensorflow as tf
    from keras import layers
    from scipy import sparse

    dense = layers.Dense(32, "relu")
    if kind == "dataset":
        x = tf.data.Dataset.from_tensor_slices((normal(rows, 64), labels(rows)))
        return keras.Input((64,)), [dense], x.batch(32)
    if kind == "sparse":
        x = sparse.random(rows, 2000, 0.01, "csr", "float32", random_state=0)
        return keras.Input((2000,), sparse=True), [dense], x
    if kind == "ragged":
        lengths = 1 + labels(rows, 30)
        x = tf.RaggedTensor.from_row_lengths(normal(lengths.sum(), 12), lengths)
        mean = layers.Lambda(lambda steps: tf.reduce_mean(steps, axis=1), output_shape=(12,))
        return keras.Input((None, 12), ragged=True), [mean, dense], x
    words = np.array([f"word{number}" for number in range(1000)])
    x = tf.constant([" ".join(row) for row in words[labels((rows, 12), 1000)]])
    vectors = [layers.TextVectorization(vocabulary=words), layers.Embedding(1002, 16)]
    return keras.Input((), dtype="string"), [*vectors, layers.GlobalAveragePooling1D()], x


def job(name):
    """Return a model, the arguments of its `compile`, and those of its `fit`."""
    import keras
    from keras import layers

    def stack(x, *hidden, optimizer="adam", metrics=("accuracy",), **options):
        inputs = [] if "no Input" in str(name) else [keras.Input(x.shape[1:], dtype=x.dtype.name)]
        model = keras.Sequential([*inputs, *hidden, layers.Dense(10)])
        settings = {"optimizer": optimizer, "loss": loss, "metrics": list(metrics)}
        return model, settings, {"x": x, "y": labels(len(x)), "epochs": 3, **options}

    keras.utils.set_random_seed(0)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    match name:
        case "fashion" | "fashion, no Input":
            x, y, validation = fashion()
            hidden = [layers.Dense(width, "relu") for width in WIDTHS[1:-1]]
            metrics = ["accuracy", keras.metrics.SparseTopKCategoricalAccuracy(3)]
            return stack(
                x, *hidden, optimizer="sgd", metrics=metrics, y=y, validation_data=validation
            )
        case "tiny":
            options = {
                "batch_size": 2,
                "epochs": 120,
                "validation_data": (normal(100, 2), labels(100)),
            }
            return stack(normal(100, 2), layers.Dense(8, "relu"), **options)
        case "convolutional":
            hidden = [
                layers.Conv2D(16, 3, activation="relu"),
                layers.MaxPooling2D(),
                layers.Flatten(),
            ]
            return stack(normal(6000, 28, 28, 1), *hidden)
        case "recurrent":
            return stack(normal(8000, 20, 12), layers.GRU(32))
        case "embedding":
            words = labels((10_000, 40), 5000)
            return stack(words, layers.Embedding(5000, 32), layers.GlobalAveragePooling1D())
        case "batch norm and dropout":
            hidden = [layers.Dense(128), layers.BatchNormalization(), layers.Dropout(0.2)]
            return stack(normal(20_000, 64), *hidden)
        case "one short epoch":
            return stack(normal(320, 20), layers.Dense(32, "relu"), epochs=1)
        case "wide, batch 512":
            hidden = [layers.Dense(1024, "relu") for _ in range(2)]
            return stack(normal(10_000, 784), *hidden, batch_size=512)
        case "several inputs and outputs":
            inputs = [keras.Input((20,)), keras.Input((5,))]
            hidden = layers.Dense(64, "relu")(layers.Concatenate()(inputs))
            model = keras.Model(inputs, [layers.Dense(10)(hidden), layers.Dense(1)(hidden)])
            x, y = [normal(20_001, 20), normal(20_001, 5)], [labels(20_001), normal(20_001, 1)]
            return (
                model,
                {"optimizer": "adam", "loss": [loss, "mse"]},
                {"x": x, "y": y, "epochs": 3},
            )
        case "dataset" | "text" | "ragged" | "sparse":
            inputs, hidden, x = other_input(name)
            model = keras.Sequential([inputs, *hidden, layers.Dense(10)])
            data = {"x": x} if name == "dataset" else {"x": x, "y": labels(x.shape[0])}
            settings = {"optimizer": "adam", "loss": loss, "metrics": ["accuracy"]}
            return model, settings, data | {"epochs": 5, "shuffle": name != "dataset"}
    return stack(normal(name, 64), layers.Dense(64, "relu"), epochs=1)  # a number of rows


def figures(seconds, history):
    accuracy = history.history.get("val_accuracy")
    return {"seconds": seconds} | ({"accuracy": accuracy[-1]} if accuracy else {})


def ours(name, **options):
    from course_utils.training import fit

    model, settings, arguments = job(name)
    model.compile(**settings)
    return figures(*timed(lambda: fit(model, **arguments | options, verbose=0)))


def ours_with_memory(rows):
    return ours(rows) | {"peak MB": peak_megabytes()}


def keras_fit(name, backend="tensorflow", steps=1, jit="auto", **options):
    os.environ["KERAS_BACKEND"] = backend
    model, settings, arguments = job(name)
    model.compile(**settings, steps_per_execution=steps, jit_compile=jit)
    return figures(*timed(lambda: model.fit(**arguments | options, verbose=0)))


def torch_loop(epochs):
    import torch

    x, y, validation = fashion()
    x, y, x_val, y_val = map(torch.from_numpy, (x, y, *validation))
    parts = [m for a, b in pairwise(WIDTHS) for m in (torch.nn.Linear(a, b), torch.nn.ReLU())]
    model = torch.nn.Sequential(*parts[:-1])
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def score(inputs, targets):
        logits = model(inputs)
        hits = logits.topk(3).indices == targets[:, None]
        return torch.nn.functional.cross_entropy(logits, targets), hits[:, 0].sum(), hits.sum()

    def train():
        for _ in range(epochs):
            for rows in torch.randperm(len(x)).split(32):
                optimizer.zero_grad()
                score(x[rows], y[rows])[0].backward()
                optimizer.step()
            with torch.no_grad():
                right = sum(
                    score(*pair)[1] for pair in zip(x_val.split(32), y_val.split(32), strict=True)
                )
        return float(right) / len(y_val)

    return dict(zip(["seconds", "accuracy"], timed(train), strict=True))


def matrix_products(epochs):
    layers = [(normal(32, a), normal(a, b), normal(32, b)) for a, b in pairwise(WIDTHS)]

    def multiply():
        for step in range(epochs * 70_000 // 32):
            for depth, (inputs, kernel, slopes) in enumerate(layers):
                inputs @ kernel
                if step % 7:  # one row in seven is validation, which has no backward pass
                    inputs.T @ slopes
                    if depth:
                        slopes @ kernel.T

    return {"seconds": timed(multiply)[0]}


def beside_keras(name):
    return {"fit": partial(ours, name), "model.fit": partial(keras_fit, name)}


def beside_everything(epochs):
    keras_way = partial(keras_fit, "fashion", epochs=epochs)
    return {
        "fit": partial(ours, "fashion", epochs=epochs),
        "fit, with no Input": partial(ours, "fashion, no Input", epochs=epochs),
        "model.fit": keras_way,
        "model.fit, 128 steps a call": partial(keras_way, steps=128),
        "model.fit, 128 steps a call, XLA": partial(keras_way, steps=128, jit=True),
        "Keras on JAX, 128 steps a call *": partial(keras_way, backend="jax", steps=128),
        "PyTorch loop *": partial(torch_loop, epochs),
        "the matrix products alone": partial(matrix_products, epochs),
    }


OTHER_MODELS = [
    "convolutional",
    "recurrent",
    "embedding",
    "batch norm and dropout",
    "several inputs and outputs",
    "wide, batch 512",
    "one short epoch",
]
CASES = {
    "Fashion-MNIST, 10 epochs": beside_everything(10),
    "120 tiny epochs": beside_keras("tiny"),
    **{f"model: {name}": beside_keras(name) for name in OTHER_MODELS},
    **{f"input: {name}": beside_keras(name) for name in ("dataset", "text", "ragged", "sparse")},
    "ten times the rows": {
        f"{rows:,} rows": partial(ours_with_memory, rows) for rows in (200_000, 2_000_000)
    },
}
