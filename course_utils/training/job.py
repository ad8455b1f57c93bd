"""A request to train, checked before any weight moves."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import keras
import numpy as np

from course_utils.training.heads import check_labels
from course_utils.training.rows import Rows, float_type, in_memory, map_arrays


class Part:
    """Training or validation data: as it was given, and as rows if it is in memory."""

    def __init__(self, model: keras.Model, given: Sequence[Any], prefix: str = "") -> None:
        x, y, weights = self.given = (*given, None, None)[:3]
        self.rows, self.checked_labels = None, 0
        if not in_memory(self.given):
            if not in_memory(x) and (y is not None or weights is not None):
                raise ValueError(
                    f"{prefix}x is a {type(x).__name__}, which must yield its own targets and "
                    "weights. Pass None for y and sample_weight."
                )
            return
        names = [f"{prefix}{name}" for name in ("x", "y", "sample_weight")]
        self.rows = Rows(dict(zip(names, self.given, strict=True)), float_type(model))
        x, y, weights = self.rows.data
        if isinstance(y, tuple | dict) and isinstance(weights, np.ndarray):
            self.rows.data = x, y, map_arrays(lambda _: weights, y)  # shared by all the outputs
        self.checked_labels = check_labels(model, self.rows, names[1])


class Job:
    """Everything that ``fit`` was asked, in one form."""

    def __init__(
        self,
        model: keras.Model,
        x: Any,
        y: Any,
        *,
        epochs: int,
        batch_size: int,
        sample_weight: Any,
        validation_data: Any,
        shuffle: bool,
        seed: int | None,
    ) -> None:
        if not isinstance(model, keras.Model):
            raise TypeError(f"model must be a Keras model, not a {type(model).__name__}.")
        if not model.compiled:
            raise ValueError(
                "The model is not compiled. Call model.compile(optimizer, loss) first."
            )
        self.epochs = whole_number("epochs", epochs, lowest=0)
        self.batch_size = whole_number("batch_size", batch_size, lowest=1)
        self.shuffle = shuffle
        self.training = Part(model, (x, y, sample_weight))
        self.validation = None
        if validation_data is not None:
            given = (
                validation_data if isinstance(validation_data, tuple | list) else [validation_data]
            )
            if not 1 <= len(given) <= 3:
                raise ValueError("validation_data must be (x, y) or (x, y, sample_weight).")
            self.validation = Part(model, given, "validation ")
        # With no seed, NumPy's global generator decides, which keras.utils.set_random_seed seeds.
        self._generator = np.random.default_rng(
            np.random.randint(2**31 - 1) if seed is None and shuffle else seed
        )

    def next_order(self, count: int) -> np.ndarray:
        """Return the order of the training rows for one more epoch."""
        return self._generator.permutation(count) if self.shuffle else np.arange(count)

    def steps(self, rows: Rows) -> int:
        return -(-rows.count // self.batch_size)


def whole_number(name: str, value: Any, *, lowest: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < lowest:
        raise ValueError(f"{name} must be a whole number, {lowest} or more, and is {value!r}.")
    return int(value)
