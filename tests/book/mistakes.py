"""Each pitfall that ends in an error, made anew, so that its whole message can be searched for."""

import importlib
import warnings

import keras
import numpy as np
import tensorflow as tf
from sklearn.callback import ProgressBar, ScoringMonitor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import FunctionTransformer
from tensorflow.python.distribute.values import PerReplica

from course_utils.estimators import KerasRegressor

X, Y = np.ones((33, 2), "float32"), np.ones(33, "float32")


def line(*first):
    model = keras.Sequential([keras.Input((2,)), *first, keras.layers.Dense(1)])
    model.compile("adam", keras.losses.MeanSquaredError())
    return model


def twice():
    x = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        y = x * x
    return tape.gradient(y, x), tape.gradient(y, x)


def two_outputs():
    x = keras.Input((1,))
    model = keras.Model(x, [keras.layers.Dense(1)(x), keras.layers.Dense(1)(x)])
    model.compile("sgd", ["mse", "mse"])
    model.fit(tf.ones((2, 1)), [tf.ones((2, 1))] * 2, class_weight={0: 1, 1: 2})


def uneven_batch():
    pictures = tf.data.Dataset.range(1, 3).map(lambda n: tf.ones([4, 4, n]))
    return list(pictures.batch(2))


def static_batch_size():
    class Noise(keras.Layer):
        def call(self, inputs):
            return inputs + keras.random.normal(inputs.shape, seed=1)

        def compute_output_shape(self, shape):
            return shape

    line(Noise()).fit(X, Y, verbose=0)


def train_after_loading(name, *first):
    model = line(*first)
    model.fit(X, Y, verbose=0)
    model.save(name)
    keras.models.load_model(name).fit(X, Y, verbose=0)


def cut_off_picture():
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype="uint8")
    tf.io.decode_image(tf.io.encode_jpeg(noise).numpy()[:1000])


def merged_rows():
    def keep_270(data):
        return data | {key: data[key][:270] for key in ("x", "y") if data[key] is not None}

    x, y = np.ones((4274, 2)), np.ones(4274)
    hook = FunctionTransformer(keep_270)
    KerasRegressor(line, dataset_transformer=hook, epochs=1).fit(x, y).predict(x)


def bar_on_the_inner_estimator():
    outer, inner = LogisticRegression(), LogisticRegression().set_callbacks(ProgressBar())
    with outer._init_callback_context().propagate_callback_context(inner):
        pass


def classify(labels, loss, units=2):
    with tf.device("CPU"):  # a GPU does not check the labels
        model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(units)])
        model.compile("adam", loss, jit_compile=False)
        model.fit(X, labels, verbose=0)


def one_picture():
    x = keras.Input((64, 64, 3))
    keras.Model(x, keras.layers.Flatten()(x)).predict(np.ones((64, 64, 3)), verbose=0)


def rows_in_the_input():
    keras.Sequential([keras.Input(X.shape), keras.layers.Dense(1)]).predict(X, verbose=0)


def id_too_large():
    with tf.device("CPU"):  # a GPU does not check the ids
        keras.layers.Embedding(10, 4)(np.array([[1, 5, 10]]))


def another_input():
    keras.Model(keras.Input((2,)), keras.layers.Dense(1)(keras.Input((2,))))(X)


def too_many_steps():
    batches = tf.data.Dataset.from_tensor_slices((X, Y)).batch(11)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Your input ran out")
        line().fit(batches, steps_per_epoch=5, shuffle=False, verbose=0)


# These two are quoted, because to cause them would harm whatever else the machine is running.
def out_of_memory():
    raise tf.errors.ResourceExhaustedError(
        None,
        None,
        "OOM when allocating tensor with shape[256,64,224,224] and type float on "
        "/job:localhost/replica:0/task:0/device:GPU:0 by allocator GPU_0_bfc",
    )


def dead_kernel():
    raise RuntimeError(
        "The kernel for Untitled.ipynb appears to have died. It will restart automatically."
    )


#: By words that stand both in the error and in its pitfall's symptom.
MISTAKES = {
    "cannot compute Mul": lambda: tf.ones(2, "float64") * tf.ones(2),
    "no attribute 'numpy'": lambda: tf.data.Dataset.range(3).map(lambda n: n.numpy()),
    "non-persistent GradientTape": twice,
    "No gradients provided": lambda: keras.optimizers.SGD().apply([None], [tf.Variable(1.0)]),
    "A KerasTensor cannot be used": lambda: tf.sin(keras.Input((2,))),
    "partially known TensorShape": static_batch_size,
    "Unknown variable": lambda: train_after_loading("old.h5"),
    "safe_mode=False": lambda: train_after_loading("m.keras", keras.layers.Lambda(lambda x: x)),
    "Cannot add tensor to the batch": uneven_batch,
    "Input is empty": lambda: tf.io.decode_image(b""),
    "Invalid JPEG data": cut_off_picture,
    "inconsistent numbers of samples": lambda: cross_val_score(KerasRegressor(line), [X, X], Y),
    "The model made 270 predictions": merged_rows,
    "only supported for Models with a single output": two_outputs,
    "can't have auto-propagated callbacks": bar_on_the_inner_estimator,
    "No logs to retrieve": lambda: ScoringMonitor(scoring="accuracy").get_logs(),
    "Attempt to convert a value (PerReplica": lambda: tf.constant(PerReplica([tf.ones(1)] * 2)),
    "expected axis -1 of input shape": lambda: line().predict(np.ones((33, 3)), verbose=0),
    "Invalid input shape": rows_in_the_input,
    "found shape=(32, 64, 3)": one_picture,
    "expected ndim=3, found ndim=2": lambda: keras.layers.LSTM(4)(keras.Input((8,))),
    "must have the same rank": lambda: classify(Y, "categorical_crossentropy"),
    "must have the same shape": lambda: classify(X, "categorical_crossentropy", units=10),
    "Data cardinality is ambiguous": lambda: line().fit(X, Y[:20]),
    "Unsupported object type float": lambda: tf.constant(np.array([3.7, "Dream"], object)),
    "Invalid dtype: object": lambda: line().fit(X.astype(object), Y),
    "Invalid dtype: str": lambda: line().fit(X, np.full(33, "cat")),
    "is not in [0, 10)": id_too_large,
    "outside the valid range": lambda: classify(Y + 1, "sparse_categorical_crossentropy"),
    "cannot mix tensors and non-tensors": lambda: keras.layers.Identity()(inputs=[tf.ones(2), 0.5]),
    "has never been called": lambda: line().output,
    "not connected to": another_input,
    "Only instances of": lambda: keras.Sequential([keras.layers.Flatten]),
    "no attribute 'predict_classes'": lambda: line().predict_classes(X),
    "keras.preprocessing.text": lambda: importlib.import_module("keras.preprocessing.text"),
    "batch_input_shape": lambda: keras.layers.LSTM(4, batch_input_shape=(1, 24, 1)),
    "time_major": lambda: keras.layers.LSTM.from_config({"units": 4, "time_major": False}),
    "Your input ran out of data": too_many_steps,
    "OOM when allocating tensor": out_of_memory,
    "appears to have died": dead_kernel,
}
