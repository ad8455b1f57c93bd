"""Checks for lesson 12, images from files."""

import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from PIL import ExifTags, Image

from course_utils.exercises import WrongAnswer, close, exercise, require, require_shape


@exercise("12.1", answer="pad_to_square")
def _pad_to_square(pad_to_square: Any) -> None:
    generator = np.random.default_rng(1)
    for height, width in [(4, 10), (10, 4), (5, 8), (6, 6)]:
        picture = generator.integers(1, 255, (height, width, 3), dtype="uint8")
        side, case = max(height, width), f"for a picture {height} high and {width} wide"
        result = pad_to_square(picture.copy())
        require_shape(
            result,
            (side, side, 3),
            f"{case}, the result",
            "Pad whichever side is shorter. The two margins together must make up the "
            "difference, even an odd one.",
        )
        square = np.asarray(result)
        require(square.dtype == np.uint8, f"the result is {square.dtype}, and should be uint8.")
        places = [
            (top, left)
            for top, left in product(range(side - height + 1), range(side - width + 1))
            if close(square[top : top + height, left : left + width], picture)
        ]
        require(places, f"{case}, the pixels have changed. Add margins, and do not resize.")
        top, left = places[0]
        require(
            abs(2 * top + height - side) <= 1 and abs(2 * left + width - side) <= 1,
            f"{case}, it is not in the middle. Put half of the margin on each side.",
        )
        require(
            np.sum(square == 255) == square.size - picture.size,
            "the margins are not white. In `uint8`, 0 is black and 255 is white.",
        )


class _Augmentation(keras.layers.Dropout):
    """Like Keras's layers that augment, it is on unless it is told otherwise."""

    def call(self, inputs: Any, training: bool = True) -> Any:
        return super().call(inputs, training=training)


@exercise("12.2", answer="confusions")
def _confusions(confusions: Any) -> None:
    expected = np.array([[9, 4, 0, 0], [1, 12, 2, 0], [0, 7, 10, 0], [0, 0, 0, 0]])
    actual, predicted = np.divmod(np.repeat(np.arange(16), expected.ravel()), 4)
    model = keras.Sequential([keras.Input((4,)), _Augmentation(0.9, seed=0)])
    rows = tf.data.Dataset.from_tensor_slices((np.eye(4, dtype="float32")[predicted], actual))
    result = confusions(model, rows.shuffle(len(actual), seed=2).batch(16), 4)
    require_shape(result, (4, 4), "with 4 classes, the matrix", "One class never turns up here.")
    require(not close(result, expected.T), "the matrix is transposed. True classes go in rows.")
    require(
        np.sum(result) == len(actual),
        f"the matrix counts {np.sum(result):g} of {len(actual)} examples. Add up every batch, and "
        "note that `matrix[rows, columns] += 1` counts a repeated pair only once.",
    )
    require(
        np.sum(result, axis=0)[0] < len(actual) * 2 / 3,
        "the predictions are mostly class 0. Take the largest logit of each row, and call the "
        "model with `training=False`, or its augmentation stays on.",
    )
    require(
        close(result, expected),
        "the predictions are paired with the wrong labels. Each pass over the dataset has a new "
        "order, so take both from one pass.",
    )


@exercise("12.3", answer="mirror_some")
def _mirror_some(mirror_some: Any) -> None:
    batch = np.random.default_rng(3).uniform(size=(1000, 4, 5, 3)).astype("float32")
    dataset = tf.data.Dataset.from_tensor_slices(batch).repeat(2).batch(len(batch))
    try:
        require(mirror_some(tf.constant(batch)) is not None, "the result is None: add a `return`.")
    except tf.errors.InvalidArgumentError as error:
        require(
            "broadcast" not in str(error) and "Incompatible shapes" not in str(error),
            "the shapes do not broadcast. Axes are matched from the right, so one coin toss for "
            "each picture needs the shape (n, 1, 1, 1).",
        )
        raise
    try:
        results = list(dataset.map(mirror_some).as_numpy_iterator())
    except (TypeError, ValueError) as error:
        raise WrongAnswer(
            "it works on a tensor, but not inside `map`, where the batch size is None. Use "
            "`tf.shape(pictures)[0]`, and TensorFlow's operations throughout."
        ) from error
    choices = []
    for result in results:
        require_shape(result, batch.shape, "the result")
        same, mirrored, upside_down = (
            np.isclose(result, view, atol=1e-5).all(axis=(1, 2, 3))
            for view in (batch, batch[:, :, ::-1], batch[:, ::-1])
        )
        require(
            not upside_down.any(), "some pictures are upside down. In a batch, width is axis 2."
        )
        require(
            (same | mirrored).all(),
            "some results are neither the picture nor its mirror image. Reverse axis 2, and "
            "toss one coin for each picture, in shape (n, 1, 1, 1).",
        )
        require(
            same.any() and mirrored.any(),
            "the whole batch was treated alike. Toss a coin for each picture, with `tf.random`: "
            "NumPy tosses only once, while `map` traces the function.",
        )
        require(
            400 <= mirrored.sum() <= 600,
            f"{mirrored.sum()} pictures in 1,000 were mirrored, and about half should be.",
        )
        choices.append(mirrored)
    require(
        not close(*choices),
        "two batches got the same tosses. Draw them with `tf.random`, each time it runs.",
    )


def _write_twins(folder: Path) -> list[Path]:
    generator = np.random.default_rng(4)
    first, second, third = generator.integers(0, 256, (3, 6, 8, 3), dtype="uint8")
    grey, turned = Image.fromarray(third[:, :, 0]), Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    large = generator.integers(0, 255, (150, 200, 3), dtype="uint8")
    retouched = large.copy()
    retouched[0, 0, 0] += 1
    for name, image in {
        "large.png": Image.fromarray(large),
        "large_retouched.png": Image.fromarray(retouched),
        "cat.png": Image.fromarray(first),
        "cat.bmp": Image.fromarray(first),
        "cat_copy.png": Image.fromarray(first),
        "dog.png": Image.fromarray(second),
        "dog_grey.png": Image.fromarray(second).convert("L"),
        "grey.png": grey,
        "grey_as_rgb.png": grey.convert("RGB"),
        "blank_wide.png": Image.new("RGB", (8, 6)),
        "blank_tall.png": Image.new("RGB", (6, 8)),
    }.items():
        image.save(folder / name)
    Image.fromarray(np.rot90(second)).save(folder / "dog_phone.png", exif=turned)
    (folder / "empty.png").touch()
    (folder / "cut_off.png").write_bytes((folder / "cat.png").read_bytes()[:100])
    return sorted(folder.iterdir())


@exercise("12.4", answer="find_twins")
def _find_twins(find_twins: Any) -> None:
    # Windows cannot delete a file that the answer has left open.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        paths = _write_twins(Path(folder))
        try:
            result = find_twins(paths)
        except (OSError, tf.errors.InvalidArgumentError) as error:
            raise WrongAnswer(
                "an empty or cut-off file stopped it. Catch the error around both the opening "
                "and the decoding, and pass over that file."
            ) from error
        require(result is not None, "the result is None: is a `return` missing?")
        groups = [sorted(Path(path).name for path in group) for group in result]
    require(all(len(group) > 1 for group in groups), "leave out the pictures that have no twin.")
    cats = ("cat.bmp", "cat.png", "cat_copy.png")
    require(
        sum(cats[1] in group for group in groups) <= 1,
        "a file is in several groups. Put all the copies of one picture in a single group.",
    )
    expected = {
        cats: "Compare decoded pixels, not the files' bytes.",
        ("grey.png", "grey_as_rgb.png"): "Convert each picture to RGB first.",
        ("dog.png", "dog_phone.png"): "Turn each picture upright, as its EXIF data says.",
    }
    for twins, hint in expected.items():
        require(
            any(set(twins) <= set(group) for group in groups),
            f"{' and '.join(twins)} show the same picture, and you missed them. {hint}",
        )
    require(
        not any("dog_grey.png" in group for group in groups),
        "a colour picture and its grey version were called twins. Compare them in RGB.",
    )
    require(
        ["blank_tall.png", "blank_wide.png"] not in groups,
        "a wide and a tall blank picture were called twins. Compare their sizes too.",
    )
    require(
        ["large.png", "large_retouched.png"] not in groups,
        "two pictures that differ in one pixel were called twins. Compare all the pixels exactly, "
        "with no cropping or resizing.",
    )
    require(
        sorted(map(tuple, groups)) == sorted(expected),
        f"there are three groups of twins, each to be listed once, and you found {groups}.",
    )
