"""Checks for lesson 02, datasets."""

from typing import Any

import numpy as np
import tensorflow as tf

from course_utils.exercises import WrongAnswer, close, exercise, require, require_close

Dataset = tf.data.Dataset


def _read(dataset: Any, what: str, limit: int = 1000) -> list[Any]:
    """Return the elements of a reader's dataset, stopping at ``limit`` in case it is endless."""
    require(dataset is not None, f"{what} is None: is a `return` missing?")
    require(isinstance(dataset, Dataset), f"{what} is a {type(dataset).__name__}, not a dataset.")
    spec = dataset.element_spec
    require(
        isinstance(spec, tuple) and len(spec) == 2,
        f"{what} should yield pairs, as the dataset that you were given does.",
    )
    return list(dataset.take(limit).as_numpy_iterator())


def _row_numbers(dataset: Any, what: str) -> list[int]:
    """Read an unbatched dataset in which each row's features are its own number."""
    elements = _read(dataset, what)
    require(len(elements) < 1000, f"{what} goes on and on. Leave out `repeat`.")
    require(all(np.ndim(label) == 0 for _, label in elements), f"{what} should not be batched.")
    return [int(features[0]) for features, _ in elements]


def _numbered(labels: Any) -> Any:
    numbers = np.arange(len(labels), dtype="float32")
    return Dataset.from_tensor_slices((np.c_[numbers, numbers], np.array(labels, dtype="int64")))


@exercise("02.1", answer="examples_of")
def _examples_of(examples_of: Any) -> None:
    labels = [2, 0, 2, 1, 0, 2, 2, 1, 2, 0]
    try:
        found = _row_numbers(examples_of(_numbered(labels), 2, 4), "the result")
    except TypeError as error:
        if "takes 1 positional argument but 2" not in str(error):
            raise
        raise WrongAnswer(
            "a pair reaches your test as two arguments. Write `lambda image, label: ...`."
        ) from error
    require(
        found != [0, 2],
        "you kept the matches among the first `n` rows, not the first `n` matches. "
        "Which stage should come first?",
    )
    require(found != [0], "the result stops at the first other label, as `take_while` does.")
    for wanted, n, expected in [(2, 4, [0, 2, 5, 6]), (1, 5, [3, 7])]:
        found = _row_numbers(examples_of(_numbered(labels), wanted, n), "the result")
        require(
            found == expected,
            f"for labels {labels}, wanted={wanted} and n={n}, you gave rows {found}, "
            f"and should give rows {expected}.",
        )


@exercise("02.2", answer="brighten")
def _brighten(brighten: Any) -> None:
    # As many rows as pixels, so that a maximum on the wrong axis broadcasts and can be named.
    pixels = np.random.default_rng(2).integers(1, [[40], [250], [90], [160]], (4, 4))
    labels = np.array([3, 1, 4, 1])
    dataset = Dataset.from_tensor_slices((pixels.astype("uint8"), labels))
    brightest = pixels.max(axis=1)

    [(found, found_labels)] = _read(dataset.batch(4).map(brighten), "the mapped dataset")
    require(found.dtype == np.float32, f"the pixels are {found.dtype}: cast them to float32.")
    for divisor, mistake in [
        (255, "you divided by 255, which leaves a faint image faint. Find its brightest pixel."),
        (pixels.max(), "after `batch`, you used the brightest pixel of the whole batch."),
        (pixels.max(axis=0), "after `batch`, axis 0 runs over the images, not over the pixels."),
        (brightest, "the maxima were broadcast along the wrong axis. Try `keepdims=True`."),
    ]:
        require(not close(found, pixels / divisor), mistake)
    hint = "Divide each image by its own largest value, and do nothing else to it."
    require_close(found, pixels / brightest[:, None], "after `batch`, the batch of pixels", hint)
    require_close(found_labels, labels, "the batch of labels", "Return the labels unchanged.")

    try:
        [(found, _)] = _read(dataset.map(brighten).batch(4), "the mapped dataset")
    except (ValueError, tf.errors.InvalidArgumentError):
        found = None
    require(
        close(found, pixels / brightest[:, None]),
        "this works after `batch` but not before, where an image has only one axis. "
        "Count the axes from the right.",
    )


@exercise("02.3", answer="split")
def _split(split: Any) -> None:
    # Not a lambda: AutoGraph cannot find one's source in a file of checks, and logs a warning.
    def in_first_half(_: Any, label: Any) -> Any:
        return label < 5

    whole = _numbered(np.arange(400) // 40)
    _examine_split(split, whole, 400, 0.25)
    filtered = whole.filter(in_first_half)
    try:
        _examine_split(split, filtered, 200, 0.4)
    except (TypeError, ValueError, tf.errors.InvalidArgumentError):
        require(False, "this fails after a `filter`, when the length is unknown. Count the rows.")

    # More rows than a buffer size copied from an example would hold.
    held = _row_numbers(split(_numbered(np.arange(4000) // 400), 0.05)[1], "the validation part")
    require(
        0.38 < np.mean(held) / 4000 < 0.62,
        "of 4,000 sorted rows, the validation rows come mostly from one end. A buffer of a fixed "
        "size is too small for some datasets: make it as large as the number of rows.",
    )


def _examine_split(split: Any, dataset: Any, size: int, fraction: float) -> None:
    parts = split(dataset, fraction)
    require(
        isinstance(parts, tuple | list) and len(parts) == 2,
        "return two datasets, `(training, validation)`.",
    )
    training = [_row_numbers(parts[0], "the training part") for _ in range(2)]
    validation = [_row_numbers(parts[1], "the validation part") for _ in range(2)]
    held = set(validation[0])
    unknown = dataset.cardinality() == tf.data.UNKNOWN_CARDINALITY
    require(
        abs(len(validation[0]) - size * fraction) <= 1,
        f"the validation part has {len(validation[0])} of {size} rows, and should have "
        f"{size * fraction:.0f}. "
        + ("After a `filter` the length is unknown: count the rows." if unknown else "")
        + ("" if unknown else "Return the training part first, and the validation part second."),
    )
    leaked = held & {*training[0], *training[1]}
    require(
        not leaked,
        f"in two epochs, {len(leaked)} of the {len(held)} validation rows leaked into training. "
        "The shuffle before the split must give the same order every time.",
    )
    require(held == set(validation[1]), "the validation part holds different rows on each pass.")
    require(
        all(sorted(epoch + validation[0]) == list(range(size)) for epoch in training),
        "between them, the two parts should hold every row exactly once.",
    )
    require(
        min(held) < 0.2 * size and max(held) > 0.8 * size,
        "the validation rows all come from one stretch of the sorted data. Shuffle before you "
        "split, with a buffer that holds every row.",
    )
    require(
        len(set(np.diff(sorted(held)))) > 2,
        "the validation rows are evenly spaced, and should be chosen at random. A pattern in the "
        "order of the data could line up with them: shuffle before you split.",
    )
    require(
        training[0] != training[1],
        "the training part comes in the same order on every pass. Shuffle it after the split.",
    )


@exercise("02.4", answer="balanced")
def _balanced(balanced: Any) -> None:
    for sizes, each in [([23, 3, 8], 2), ([2, 9], 3)]:
        labels = np.random.default_rng(4).permutation(np.repeat(range(len(sizes)), sizes))
        batches = _read(balanced(_numbered(labels), len(sizes), each), "the result", limit=150)
        require(all(np.ndim(found) == 1 for _, found in batches), "the result is not batched.")
        for number, (features, found) in enumerate(batches, 1):
            counts = np.bincount(found, minlength=len(sizes)).tolist()
            require(
                counts == [each] * len(sizes),
                f"with classes of {sizes} rows, batch {number} holds {counts} of them, and should "
                f"hold {each} of each. "
                + (
                    "Deal from the classes in turn, not at random, into batches of "
                    "`classes * each`."
                    if number * each <= min(sizes)
                    else "If a class ran out, repeat each class on its own, before they are mixed."
                ),
            )
            require(
                np.array_equal(labels[features[:, 0].astype(int)], found),
                "some rows have been parted from their labels.",
            )
        require(len(batches) == 150, f"the result ends after {len(batches)} batches: repeat it.")
        seen = {int(row[0]) for features, _ in batches for row in features}
        require(
            len(seen) == len(labels),
            f"{len(labels) - len(seen)} of the {len(labels)} rows never appear. Reuse the rare "
            "rows instead of dropping the common ones.",
        )
