"""``fit``: checks a job, and gives it to the fast path or to Keras."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from course_utils.training.arrays import ArrayData, as_arrays, flatten, is_in_memory, map_arrays
from course_utils.training.callbacks import ProgressBar, watches_batches
from course_utils.training.fast_loop import FastLoop, Job
from course_utils.training.graphs import trace_function
from course_utils.training.heads import Head, describe_heads
from course_utils.training.keras_loop import fit_with_keras
from course_utils.training.tracing import Tracer, build_optimizer
from course_utils.training.validation import (
    check_data,
    check_integer,
    check_model,
    has_default_step,
    needs_keras_loop,
    overrides,
)


def fit(
    model: keras.Model,
    x: Any,
    y: Any = None,
    *,
    epochs: int = 1,
    batch_size: int = 32,
    sample_weight: Any = None,
    validation_data: Any = None,
    shuffle: bool = True,
    callbacks: Sequence[keras.callbacks.Callback] | None = None,
    seed: int | None = None,
    verbose: int | str = "auto",
    initial_epoch: int = 0,
    expected_fits: int = 1,
) -> keras.callbacks.History:
    """Train a compiled Keras model as ``model.fit`` would, with less time between the steps.

    The model's own ``train_step`` runs many times in each call into TensorFlow, under XLA where
    that is both safe and faster. A job that needs Keras's own loop is handed to ``model.fit``.

    Parameters
    ----------
    model
        A compiled model. It is trained in place.
    x
        The inputs: an array, or a list or dict of arrays. Or a dataset or a generator that yields
        batches of inputs, targets and perhaps weights.
    y
        The targets, in the structure of the model's outputs. None if ``x`` yields them.
    epochs
        The number of the epoch before which training stops, counted from 0.
    batch_size
        The rows in each step. A dataset keeps its own batches.
    sample_weight
        A number by which to multiply each row's loss, or one such array for each output.
    validation_data
        Rows to score after each epoch: ``(x, y)``, ``(x, y, sample_weight)`` or a dataset.
    shuffle
        Whether each epoch takes the rows of arrays in a new order.
    callbacks
        Keras callbacks. One that acts after every batch sends the job to ``model.fit``.
    seed
        Fixes the order of the rows. Without it, NumPy's global generator decides.
    verbose
        "auto" shows one progress bar once a run has taken two seconds, 1 always, and 0 never.
    initial_epoch
        The number of the first epoch, for a run that goes on from an earlier one.
    expected_fits
        How many times you expect to train a model like this one, as in a search. They share their
        compiled code, so compiling repays sooner.

    Returns
    -------
    keras.callbacks.History

    Raises
    ------
    ValueError
        If the model is not compiled, or if arrays are empty, differ in length, hold NaN or hold
        a label outside the range of its output. The weights are then as they were.

    Examples
    --------
    >>> import keras
    >>> from course_utils import datasets
    >>> from course_utils.training import fit
    >>> X, y = datasets.xor()
    >>> model = keras.Sequential([keras.layers.Dense(16, "relu"), keras.layers.Dense(1, "sigmoid")])
    >>> model.compile(keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])
    >>> history = fit(model, X, y, epochs=10, seed=0, verbose=0)
    >>> history.history["accuracy"][-1] > 0.9
    True
    """
    check_model(model)
    if not model.compiled:
        raise ValueError("The model is not compiled. Call model.compile(optimizer, loss) first.")
    data = {"train_step": _as_data(model, "", x, y, sample_weight)}
    if validation_data is not None:
        parts = validation_data if isinstance(validation_data, tuple | list) else [validation_data]
        if not 1 <= len(parts) <= 3:
            raise ValueError("validation_data must be (x, y) or (x, y, sample_weight).")
        data["test_step"] = _as_data(model, "validation ", *parts)
    if shuffle and seed is None:  # keras.utils.set_random_seed seeds this generator
        seed = int(np.random.randint(2**31 - 1))
    job = Job(
        data=data,
        epochs=range(
            check_integer("initial_epoch", initial_epoch, minimum=0),
            check_integer("epochs", epochs, minimum=0),
        ),
        batch_size=check_integer("batch_size", batch_size, minimum=1),
        seed=seed if shuffle else None,
        expected_fits=check_integer("expected_fits", expected_fits, minimum=1),
    )
    all_callbacks = tf.nest.flatten(callbacks or [])
    tracer = Tracer(model) if _suits_fast_loop(model, job, all_callbacks) else None

    heads = _build(model, job, tracer)
    checks = {
        name: check_data(model, heads, arrays, _batch_spec(arrays, job))
        for name, arrays in data.items()
        if isinstance(arrays, ArrayData)
    }

    progress = ProgressBar(verbose)
    if verbose:
        all_callbacks.append(progress)
    try:
        if tracer and (loop := FastLoop(model, job, tracer, checks)).can_run():
            return loop.run(all_callbacks, progress)
        return fit_with_keras(model, job, all_callbacks)
    finally:
        progress.close()


def _as_data(model: keras.Model, prefix: str, x: Any, y: Any = None, weights: Any = None) -> Any:
    """Return arrays as ``ArrayData``, and a stream as it is."""
    if not is_in_memory(x):
        if y is not None or weights is not None:
            raise ValueError(
                f"{prefix}x is a {type(x).__name__}, which must yield its own targets and "
                "weights. Pass None for y and sample_weight."
            )
        return x
    if y is None and flatten(getattr(model, "loss", None)) and has_default_step(model):
        raise ValueError(f"{prefix}y is missing, and the model's loss needs targets.")
    y, weights = as_arrays(y), as_arrays(weights)
    if isinstance(y, tuple | dict) and isinstance(weights, np.ndarray):  # for every output
        weights = map_arrays(lambda _: weights, y)
    return ArrayData({f"{prefix}x": x, f"{prefix}y": y, f"{prefix}sample_weight": weights}, model)


def _suits_fast_loop(
    model: keras.Model, job: Job, callbacks: list[keras.callbacks.Callback]
) -> bool:
    return (
        all(isinstance(data, ArrayData) for data in job.data.values())
        and not any(map(watches_batches, callbacks))
        and not needs_keras_loop(model)
        and not overrides(model, "fit", "evaluate", "make_train_function", "make_test_function")
        and not keras.config.max_epochs()
        and not keras.config.max_steps_per_epoch()
    )


def _build(model: keras.Model, job: Job, tracer: Tracer | None) -> list[Head]:
    """Build a model and its optimizer for the job's arrays, and return the model's heads.

    A model that cannot be traced so, or that trains on a stream, is built by its first step.
    """
    arrays = [data for data in job.data.values() if isinstance(data, ArrayData)]
    awaits_stream = not model.built and not isinstance(job.data["train_step"], ArrayData)
    if not arrays or awaits_stream or not has_default_step(model):
        return []
    spec = _batch_spec(arrays[0], job)
    loss = getattr(model, "loss", None)
    if tracer and (forward_pass := tracer.forward_pass(spec)):
        return describe_heads(model, forward_pass.structured_outputs[0], loss)
    x_spec, _, _ = keras.utils.unpack_x_y_sample_weight(spec)
    training = model.distribute_strategy.num_replicas_in_sync == 1  # replicas update in a step only
    with model.distribute_strategy.scope():
        try:
            trace = trace_function(lambda x: model(x, training=training), x_spec)
        except Exception:  # if the model or the data is at fault, Keras will say how
            return []
        build_optimizer(model)
    return describe_heads(model, trace.structured_outputs, loss)


def _batch_spec(data: ArrayData, job: Job) -> Any:
    return data.spec(data.uniform_batch_size(job.batch_size))
