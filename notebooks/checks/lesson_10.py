"""Checks for lesson 10, saving, resuming and exporting."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from course_utils.exercises import WrongAnswer, close, exercise, gist, require, require_shape


class _Stranger(keras.layers.Identity):
    """A layer that Keras cannot locate, so a file that holds it can be read but not loaded."""


def _scratch_folder() -> TemporaryDirectory[str]:
    # Windows cannot remove a file that an answer left open, and that must not hide the verdict.
    return TemporaryDirectory(ignore_cleanup_errors=True)


def _stack(*layers: Any) -> Any:
    return keras.Sequential([keras.Input((3,)), *layers])


@exercise("10.1", answer="count_lambdas")
def _count_lambdas(count_lambdas: Any) -> None:
    def double() -> Any:
        return keras.layers.Lambda(lambda x: 2 * x)

    inputs = keras.Input((3,))
    functional = keras.Model(inputs, double()(inputs))
    cases = [
        (_stack(_Stranger(), double(), double()), 2, 'Look at every layer\'s "class_name".'),
        (
            _stack(keras.layers.Identity(name="Lambda")),
            0,
            'One layer is only named "Lambda": go by "class_name", not by searching the text.',
        ),
        (
            _stack(double(), _stack(double(), _stack(double()))),
            3,
            "Some are in models inside the model, more than one level down.",
        ),
        (_stack(functional), 1, 'A functional model has "layers" too, not only a sequential one.'),
    ]
    with _scratch_folder() as folder:
        for number, (model, expected, hint) in enumerate(cases):
            path = Path(folder) / f"{number}.keras"
            model.save(path)
            try:
                found = count_lambdas(path)
            except (TypeError, ValueError) as error:
                require(
                    "deserializ" not in str(error),
                    "you tried to load the model. Read `config.json` from the zip archive instead.",
                )
                raise
            require_shape(found, (), "the count")
            require(
                found == expected,
                f"you counted {found} in a file with {expected} `Lambda` layers. {hint}",
            )


@exercise("10.2", answer="Bottleneck")
def _bottleneck(bottleneck: Any) -> None:
    generator = np.random.default_rng(2)
    x = generator.normal(size=(6, 5)).astype("float32")
    layer = bottleneck(3)
    layer.build((None, 5))
    shapes = [tuple(weight.shape) for weight in layer.weights]
    require(
        len(shapes) >= 4,
        f"after `build` the layer has {len(shapes)} of its 4 variables, so loading could have "
        "nowhere to put the rest. Call each child's `build` in your own.",
    )
    needed = [(5, 3), (3,), (3, 5), (5,)]
    require(
        sorted(shapes) == sorted(needed),
        f"for 5 columns and 3 units, the variables have shapes {shapes}, and should have {needed}. "
        "The second child is as wide as the input, and each is built with the shape of its own "
        "input.",
    )
    values = {shape: generator.normal(size=shape).astype("float32") for shape in needed}
    layer.set_weights([values[shape] for shape in shapes])
    model = keras.Sequential([keras.Input((5,)), layer])
    output = model(x)
    require_shape(output, x.shape, "the output")
    narrow, narrow_bias, wide, wide_bias = values.values()
    change = np.maximum(x @ narrow + narrow_bias, 0) @ wide + wide_bias
    # Loose enough for a GPU that multiplies in TensorFloat-32.
    require(not close(output, change, 0.02), "the input is not added to the result.")
    require(
        close(output, x + change, 0.02),
        "the output is wrong. The first child needs a ReLU, and neither the second nor the sum "
        "has an activation.",
    )

    with _scratch_folder() as folder:
        path = Path(folder) / "block.keras"
        model.save(path)
        name = keras.saving.get_registered_name(bottleneck)
        try:
            copy = keras.models.load_model(path, custom_objects={name: bottleneck})
        except (TypeError, ValueError) as error:
            require(
                "units" in layer.get_config(),
                "the file cannot be loaded, because `get_config` leaves out `units`.",
            )
            cause = gist(ValueError(str(error).split("Exception encountered: ")[-1]))
            raise WrongAnswer(
                "the file cannot be loaded. `__init__` must accept all that `get_config` returns, "
                f"and pass `**kwargs` on. Keras said: {cause.removeprefix('ValueError: ')}"
            ) from error
    require(close(copy(x), output), "the loaded copy predicts differently from the original.")


@exercise("10.3", answer="train_until")
def _train_until(train_until: Any) -> None:
    x, y = np.split(np.random.default_rng(3).normal(size=(8, 4)).astype("float32"), [3], axis=1)
    batches = tf.data.Dataset.from_tensor_slices((x, y)).batch(4)

    def new_model() -> Any:
        model = _stack(keras.layers.Dense(1, kernel_initializer="ones"))
        # A few eager steps take less time than tracing would.
        model.compile(keras.optimizers.Adam(0.1), "mse", run_eagerly=True, jit_compile=False)
        return model

    def run(epochs: int, path: Path) -> Any:
        model = train_until(epochs, path, new_model, batches)
        require(isinstance(model, keras.Model), "`train_until` should return the model.")
        require(path.exists(), "nothing was saved at `path`.")
        others = sorted(file.name for file in path.parent.iterdir() if file != path)
        require(
            not others,
            f"you also wrote {others}, and may keep only the one file. The optimizer in it "
            "counts its steps.",
        )
        saved = keras.models.load_model(path)
        require(close(saved(x), model(x)), "the file is out of date. Save after training.")
        return model

    def epochs_had(model: Any) -> int:
        return int(model.optimizer.iterations) // len(batches)

    with _scratch_folder() as first, _scratch_folder() as second:
        early, moved = Path(first) / "early.keras", Path(second) / "moved.keras"
        model = run(1, early)
        require(epochs_had(model) == 1, f"asked for 1 epoch, it ran {epochs_had(model)}.")
        # Shifted weights show whether the next call starts from the file or from scratch.
        model.set_weights([weight + 1 for weight in model.get_weights()])
        model.save(early)
        shutil.copy(early, moved)
        resumed = run(3, moved)
        had = epochs_had(resumed)
        require(
            had != 4,
            "asked for 1 epoch and then for 3 in all, the model had 4. Work out how many are done "
            "from the optimizer's count of steps.",
        )
        for done in (1, 2):
            require(
                not close(resumed(x), model(x)),
                f"asked for 1 epoch and then for 3 in all, training stopped at {done}. In `fit`, "
                "`initial_epoch` counts epochs, not steps, and `epochs` is the number to stop at.",
            )
            model.fit(batches, shuffle=False, verbose=0)
        count = f"asked for 1 epoch and then for 3 in all, the optimizer counts {had}."
        require(had <= 3, f"{count} Train only for the epochs that are left.")
        require(
            had == 3,
            f"{count} Compiling again, or loading only the weights, throws away its state.",
        )
        require(
            close(resumed(x), model(x)),
            "the result differs from unbroken training. If the file exists, carry on from it, "
            "with the optimizer that it holds.",
        )
        require(
            close(run(3, moved)(x), model(x)),
            "asked again for 3 epochs in all, the model changed. There was nothing left to do.",
        )
