"""Checks for lesson 07, metrics and callbacks."""

from itertools import product
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from sklearn.metrics import r2_score

from course_utils.exercises import (
    WrongAnswer,
    close,
    exercise,
    require,
    require_close,
    require_shape,
)

_BATCHES = (slice(0, 11), slice(11, 28), slice(28, 32))
_SHAPES = list(product([(32,), (32, 1)], repeat=2))


@exercise("07.1", answer="staircase")
def _staircase(staircase: Any) -> None:
    for start in (0.8, 0.024):
        rate, rates = start, []
        for epoch in range(20):
            rate = staircase(epoch, rate)
            require_shape(rate, (), f"at index {epoch}, the rate")
            rates.append(float(rate))
        shares = np.array(rates) / start
        require(
            not close(shares[0], 0.5),
            "the rate is halved before the first epoch: its index is 0, and 0 % 3 is 0 too.",
        )
        require(
            not close(shares[2:5], [1, 0.5, 0.25]),
            "from the fourth epoch on, the rate falls every epoch. `rate` is the current rate, "
            "and already includes the earlier halvings.",
        )
        for epoch, share in enumerate(shares):
            expected = 0.5 ** (epoch // 3)
            require(
                close(share, expected),
                f"starting from {start}, the rate at index {epoch} is {rates[epoch]:.4g}, and "
                f"should be {start * expected:.4g}.",
            )


def _score(metric: Any, *arrays: np.ndarray, graph: bool = False) -> Any:
    """Reset a metric, feed it targets, predictions and any weights in batches, and read it."""

    def feed() -> None:
        for part in _BATCHES:
            y_true, y_pred, *weights = (tf.constant(array[part]) for array in arrays)
            metric.update_state(y_true, y_pred, sample_weight=weights[0] if weights else None)

    metric.reset_state()
    # Unlike a call, `get_concrete_function` never warns of retracing when the check is rerun.
    (tf.function(feed).get_concrete_function() if graph else feed)()
    result = metric.result()
    require(
        not tf.is_symbolic_tensor(result),
        "the state is lost in the graph that `fit` runs. Keep it in variables, and change them "
        "with `assign` or `assign_add`, not `=`.",
    )
    require_shape(result, (), "the result")
    return np.asarray(result).copy()


def _tensorflow_variables(metric: Any) -> list[tf.Variable]:
    """Return the state that works in a graph, but that Keras neither lists nor resets."""
    attributes = tf.nest.flatten(list(vars(metric).values()))
    return [value for value in attributes if isinstance(value, tf.Variable)]


def _new_metric(metric_class: Any) -> Any:
    metric = metric_class()
    require(isinstance(metric, keras.metrics.Metric), "subclass `keras.metrics.Metric`.")
    require(
        metric.variables or _tensorflow_variables(metric),
        "the metric has no variables, so it could remember nothing in the graph that `fit` runs. "
        "Make its state with `self.add_variable`.",
    )
    return metric


def _require_reuse(metric: Any, targets: np.ndarray, guesses: np.ndarray, expected: float) -> None:
    require_close(
        _score(metric, targets, guesses),
        expected,
        "after `reset_state` and new batches, the result",
        "Keras does not reset a `tf.Variable`: use `self.add_variable`, or write `reset_state`."
        if _tensorflow_variables(metric)
        else "Keep all the state in variables, and change them with `assign` or `assign_add`, "
        "not `=`.",
        tolerance=1e-3,
    )
    try:
        in_graph = _score(metric, targets, guesses, graph=True)
    except (AttributeError, NotImplementedError) as error:
        if "numpy" not in str(error).lower():
            raise
        raise WrongAnswer(
            "the numbers are right, but `fit` runs `update_state` in a graph, where NumPy and "
            "`.numpy()` do not work. Use `keras.ops`."
        ) from error
    require_close(in_graph, expected, "in a graph, the result", tolerance=1e-3)

    def update(y_true: Any, y_pred: Any) -> None:
        metric.update_state(y_true, y_pred, sample_weight=None)

    try:
        tf.function(update).get_concrete_function(tf.TensorSpec((None,)), tf.TensorSpec((None, 1)))
    except (TypeError, ValueError) as error:
        raise WrongAnswer(
            "the numbers are right, but `update_state` fails in a graph whose batch size is "
            "unknown, as it is in `fit` when the last batch is short. There `.shape` holds None: "
            "use `ops.shape`."
        ) from error


@exercise("07.2", answer="WorstError")
def _worst_error(worst_error: Any) -> None:
    generator = np.random.default_rng(72)
    targets = generator.normal(scale=10, size=32).astype("float32")
    errors = generator.uniform(-1, 1, size=32).astype("float32")
    for sign, (target_shape, guess_shape) in product([1, -1], _SHAPES):
        errors[[3, 15, 30]] = sign * np.array([2, -5, 1.5])
        guesses = targets + errors
        metric = _new_metric(worst_error)
        result = _score(metric, targets.reshape(target_shape), guesses.reshape(guess_shape))
        require(
            result < 15,
            "the result is far above any one error. Did a flat vector broadcast against a column, "
            "or did you add up all the errors?",
        )
        require(not close(result, 1.5), "this is the last batch's worst error. Keep the record.")
        require(not close(result, 8.5), "this is the sum of the batches' worst errors.")
        require(
            not close(result, 2.0),
            "an error in one direction is missed. Use `ops.abs` on each error, before the maximum.",
        )
        require_close(result, 5.0, "the result")
    _require_reuse(metric, targets, targets + errors / 10, 0.5)


def _epochs_run(callback: Any, gaps: list[float]) -> int:
    """Take a callback through a run with these gaps, and return how many epochs it allowed."""
    model = keras.Sequential()
    callback.set_model(model)
    callback.set_params({"epochs": len(gaps), "steps": 1, "verbose": 0})
    model.stop_training = False
    callback.on_train_begin({})
    for epoch, gap in enumerate(gaps):
        loss = 2 - epoch / 8  # exact in binary, as are the gaps
        logs = {"loss": loss, "val_loss": loss + gap}
        callback.on_epoch_begin(epoch, {})
        callback.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    callback.on_train_end(logs)
    return epoch + 1


@exercise("07.3", answer="StopOnGap")
def _stop_on_gap(stop_on_gap: Any) -> None:
    for gap, patience in [(0.25, 3), (0.0625, 2)]:
        wide, narrow = 1.5 * gap, 0.5 * gap
        parting = [narrow] * 2 + [wide] * 8
        ran = _epochs_run(stop_on_gap(gap, patience), parting)
        require(
            ran < len(parting),
            "training never stopped. Compare `val_loss - loss` with the gap, and set "
            "`self.model.stop_training`.",
        )
        require(
            ran == 2 + patience,
            f"with a patience of {patience} and a wide gap from epoch 3 on, training stopped after "
            f"epoch {ran}, and should stop after epoch {2 + patience}.",
        )
        broken_streaks = ([wide] * (patience - 1) + [narrow]) * 4
        require(
            _epochs_run(stop_on_gap(gap, patience), broken_streaks) == len(broken_streaks),
            "training stopped though the wide gaps were not in a row. A narrow gap ends a streak.",
        )
        require(
            _epochs_run(stop_on_gap(gap, patience), [-wide] * 10) == 10,
            "training stopped while the validation loss was the lower one. The sign matters.",
        )
        require(
            _epochs_run(stop_on_gap(gap, patience), [gap] * 10) == 10,
            "training stopped while the losses differed by exactly `gap`. It must be exceeded.",
        )
        reused = stop_on_gap(gap, patience)
        _epochs_run(reused, parting)
        require(
            _epochs_run(reused, [wide] * 10) == patience,
            "a second `fit` carries on the first one's streak. Start afresh in `on_train_begin`.",
        )
        _epochs_run(reused, [narrow, wide])
        require(
            _epochs_run(reused, [wide] * 10) == patience,
            "a `fit` that ran out of epochs left its streak to the next one. Start afresh in "
            "`on_train_begin`.",
        )


@exercise("07.4", answer="RSquared")
def _r_squared(r_squared: Any) -> None:
    generator = np.random.default_rng(74)
    # The targets drift, so that no batch's mean is the mean of them all.
    targets = (np.linspace(-1, 5, 32) + generator.normal(size=32)).astype("float32")
    guesses = (targets + generator.normal(size=32)).astype("float32")
    weights = generator.uniform(0, 2, size=32).astype("float32") ** 2
    expected = r2_score(targets, guesses)
    mean_of_batches = np.mean([r2_score(targets[part], guesses[part]) for part in _BATCHES])
    within_batches = sum(targets[part].var() * len(targets[part]) for part in _BATCHES)
    for target_shape, guess_shape in _SHAPES:
        shaped = targets.reshape(target_shape), guesses.reshape(guess_shape)
        case = f"with targets {target_shape} and predictions {guess_shape}"
        result = _score(_new_metric(r_squared), *shaped)
        require(
            not close(result, mean_of_batches),
            "this is the mean of the batches' scores. Keep sums, and divide only in `result`.",
        )
        require(
            not close(result, 1 - np.sum((targets - guesses) ** 2) / within_batches),
            "you measured the targets from each batch's own mean. It must be the mean of them all.",
        )
        hint = "Flatten both first, so that nothing broadcasts."
        if target_shape == guess_shape == (32,):
            hint = "The denominator is the sum of y², minus the squared sum of y over the count."
        require_close(result, expected, f"{case}, the result", hint, tolerance=1e-3)

        metric = _new_metric(r_squared)
        result = _score(metric, *shaped, weights)
        require(not close(result, expected), "the sample weights make no difference. Use them.")
        require_close(
            result,
            r2_score(targets, guesses, sample_weight=weights),
            f"{case} and sample weights, the result",
            "Every sum is weighted, and the weights' sum stands in for the number of rows.",
            tolerance=1e-3,
        )
    _require_reuse(metric, targets, guesses / 2, r2_score(targets, guesses / 2))
