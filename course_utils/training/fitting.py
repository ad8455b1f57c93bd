"""``fit``: checks a job, and gives it to the fast path or to Keras."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import keras
import tensorflow as tf

from course_utils.training.callbacks import Progress, watches_batches
from course_utils.training.fast_run import FastRun
from course_utils.training.job import Job
from course_utils.training.through_keras import fit_through_keras
from course_utils.training.traces import needs_keras, traces_of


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
) -> keras.callbacks.History:
    """Train a compiled Keras model as ``model.fit`` would, with less time between the steps.

    The model's own ``train_step`` runs many times in each call into TensorFlow, under XLA where
    that is both safe and faster. A job that needs Keras's own loop is handed to ``model.fit``.

    Parameters
    ----------
    model
        A compiled model. It is trained in place.
    x, y, sample_weight
        Arrays, or lists or dicts of arrays. ``x`` may instead be a dataset that yields all three.
    epochs, batch_size, validation_data, shuffle, callbacks
        As for ``model.fit``.
    seed
        Fixes the order of the rows. Without it, NumPy's global generator decides.
    verbose
        "auto" shows one progress bar once a run has taken two seconds, 1 always, and 0 never.

    Returns
    -------
    keras.callbacks.History

    Raises
    ------
    ValueError
        Before any weight moves, if the model is not compiled, the data is empty, its lengths
        differ, or a label is outside the range of its output.

    Examples
    --------
    >>> from course_utils import datasets
    >>> X, y = datasets.xor()
    >>> model = keras.Sequential([keras.layers.Dense(16, "relu"), keras.layers.Dense(1, "sigmoid")])
    >>> model.compile(keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])
    >>> history = fit(model, X, y, epochs=10, seed=0, verbose=0)
    >>> history.history["accuracy"][-1] > 0.9
    True
    """
    job = Job(
        model,
        x,
        y,
        epochs=epochs,
        batch_size=batch_size,
        sample_weight=sample_weight,
        validation_data=validation_data,
        shuffle=shuffle,
        seed=seed,
    )
    return run_job(model, job, callbacks, verbose)


def run_job(
    model: keras.Model, job: Job, callbacks: Any, verbose: int | str, *, share: bool = False
) -> keras.callbacks.History:
    """Train. With ``share``, models of one architecture use one set of compiled functions."""
    callbacks = tf.nest.flatten(callbacks or [])
    progress = Progress(verbose)
    reporters = [progress] if verbose else []
    try:
        if _can_run_fast(model, job, callbacks):
            run = FastRun(model, job, progress, share)
            # With no callback to look at the model in between, a twin is held for the whole run.
            with nullcontext() if callbacks else run.trainee():
                if run.can_be_traced():
                    return run.all_epochs(callbacks + reporters)
        traces_of(model, "train")  # makes Keras, too, trace again if layers were frozen
        return fit_through_keras(model, job, callbacks + reporters)
    finally:
        progress.close()


def _can_run_fast(model: keras.Model, job: Job, callbacks: list[Any]) -> bool:
    parts = [part for part in (job.training, job.validation) if part is not None]
    return (
        all(part.rows is not None and part.rows.are_numbers() for part in parts)
        and not any(map(watches_batches, callbacks))
        and not needs_keras(model, "fit", "evaluate", "make_train_function", "make_test_function")
    )
