"""Checks for lesson 15, Keras models as estimators."""

from itertools import product
from typing import Any

import keras
import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.tree import ExtraTreeClassifier

from course_utils.estimators import KerasClassifier
from course_utils.exercises import close, exercise, require, require_close, require_shape


def _meta(shape: tuple[int, ...], classes: int) -> dict[str, Any]:
    return {
        "input_shape_": shape,
        "X_shape_": (2, *shape),
        "n_features_in_": shape[0],
        "n_outputs_": 1,
        "target_names_": None,
        "n_classes_": classes,
        "classes_": np.arange(classes),
    }


def _all_layers(model: Any) -> list[Any]:
    nested = (_all_layers(part) if hasattr(part, "layers") else [part] for part in model.layers)
    return [layer for group in nested for layer in group]


def _logits(dense: list[Any], examples: np.ndarray, floor: float) -> np.ndarray:
    """Apply the layers' weights by hand. A floor of 0 is a ReLU after each hidden layer."""
    values = examples.reshape(len(examples), -1)
    for layer in dense:
        kernel, *bias = layer.get_weights()
        logits = values @ kernel + sum(bias)
        values = np.maximum(logits, floor)
    return logits


@exercise("15.1", answer="deep_network")
def _deep_network(deep_network: Any) -> None:
    for shape, classes, depth, units in [((7,), 4, 1, 6), ((7,), 3, 0, 6), ((5, 4, 2), 3, 3, 9)]:
        examples = np.random.default_rng(1).normal(0, 3, (20, *shape)).astype("float32")
        try:
            model = deep_network(_meta(shape, classes), depth=depth, units=units)
            require(isinstance(model, keras.Model), "the builder must return a Keras model.")
            outputs = model(examples)
        except ValueError as error:
            require(
                depth < 2 or "incompatible with the layer" not in str(error),
                f"with depth={depth}, a layer gets inputs of a size that it was not built for. "
                "`[layer] * depth` uses one layer several times: make a new one for each level.",
            )
            raise
        case = f"for 20 examples of shape {shape} and {classes} classes, the output"
        require(len(outputs.shape) == 2, f"{case} has shape {outputs.shape}. Flatten the images.")
        require_shape(
            outputs, (20, classes), case, 'Size the last layer from `meta["n_classes_"]`.'
        )
        parts = _all_layers(model)
        dense = [layer for layer in parts if isinstance(layer, keras.layers.Dense)]
        found, wanted = [layer.units for layer in dense], [units] * depth + [classes]
        require(
            found == wanted,
            f"with depth={depth} and units={units}, the dense layers have {found} units, and "
            f"should have {wanted}. Make a new layer for each level of depth.",
        )
        require(
            dense[0].kernel.shape[0] == np.prod(shape),
            "the first dense layer sees one pixel's channels at a time. Flatten before it.",
        )
        require(
            not close(outputs, _logits(dense, examples, -np.inf), 1e-2) or depth == 0,
            "each hidden layer needs a ReLU. Without one, any depth is still a linear model.",
        )
        require(
            close(outputs, _logits(dense, examples, 0), 1e-2),
            "the outputs are not the logits of ReLU layers. Each hidden layer takes a ReLU, and "
            "the last layer takes no activation, not even a softmax.",
        )


@exercise("15.2", answer="as_colour_images")
def _as_colour_images(as_colour_images: Any) -> None:
    for count, side in [(2, 5), (1, 8)]:
        images = np.random.default_rng(side).random((count, side, side, 3))
        rows = np.hstack([images[..., colour].reshape(count, -1) for colour in range(3)])
        try:
            result = as_colour_images(rows.copy())
        except ValueError as error:
            require(
                "cannot reshape" not in str(error),
                f"a row of {rows.shape[1]} values does not fit your shape. Work out the side from "
                "the row's length, which is 3 * side * side.",
            )
            raise
        what = f"for rows of shape {rows.shape}, the result"
        require_shape(result, images.shape, what, "Keras wants the channels last.")
        require(
            not close(result, rows.reshape(images.shape)),
            "the shape is right, but three neighbouring red values have become one pixel's red, "
            "green and blue. Reshape to the stored order first, then move the colour axis.",
        )
        require(
            not close(result, images.swapaxes(1, 2)),
            "the pictures are mirrored along the diagonal: height and width have changed places.",
        )
        require(
            close(np.sort(result, axis=None), np.sort(rows, axis=None)),
            "the values have changed. Only rearrange them, with no scaling or rounding.",
        )
        require(
            close(result, images),
            "the values are in the wrong places. The rows are stored as (n, 3, side, side), and "
            "the colour axis must go to the end, with red first.",
        )


def _builder(meta: dict[str, Any], depth: int = 1) -> Any:
    raise RuntimeError("Return the search without fitting it.")


@exercise("15.3", answer="make_search")
def _make_search(make_search: Any) -> None:
    search = make_search(KerasClassifier(_builder))
    require(isinstance(search, GridSearchCV), "the function must return a `GridSearchCV`.")
    tried = []
    for settings in ParameterGrid(search.param_grid):
        require(
            not any(isinstance(value, type) for value in settings.values()),
            "the grid holds a class. List scalers that you have made, such as `MinMaxScaler()`.",
        )
        require(
            all(key.endswith("model__depth") for key in settings if key.endswith("depth")),
            "`depth` belongs to the builder, so write the step's name, then `__model__depth`.",
        )
        candidate = clone(search.estimator)
        piped = isinstance(candidate, Pipeline)
        require(
            not piped or "batch_size" not in settings,
            "in a pipeline, a setting starts with its step's name, as in `net__batch_size`.",
        )
        candidate.set_params(**settings)
        *steps, network = [step for _, step in candidate.steps] if piped else [candidate]
        require(
            isinstance(network, KerasClassifier) and network.model is _builder,
            "the pipeline must end in the network that you were given.",
        )
        chosen = network.get_params()
        require(
            "model__batch_size" not in chosen,
            "`model__` sends a setting to the builder, and `batch_size` belongs to the estimator.",
        )
        require(
            "model__depth" in chosen,
            "a candidate has no `depth`. Put all three settings in one dictionary, so that the "
            "search combines them.",
        )
        steps.append(chosen["feature_encoder"])
        scalers = [type(step).__name__ for step in steps if step not in (None, "passthrough")]
        require(
            len(scalers) == 1,
            f"one candidate has the scalers {scalers}. It needs just one, in a `Pipeline` with "
            "the network.",
        )
        tried.append((scalers[0], chosen["model__depth"], chosen["batch_size"]))
    wanted = list(product(["MinMaxScaler", "StandardScaler"], [1, 2], [32, 128]))
    for scaler, depth, size in wanted:
        require(
            (scaler, depth, size) in tried,
            f"the search never tries {scaler} with depth {depth} and batch size {size}.",
        )
    require(len(tried) == len(wanted), f"the search has {len(tried)} candidates, and needs 8.")


@exercise("15.4", answer="SeedAverage")
def _seed_average(seed_average: Any) -> None:
    generator = np.random.default_rng(15)
    first, second, new = generator.normal(size=(3, 40, 3))
    labels = generator.choice(["ash", "elm", "oak"], 40)
    # A random tree stands in for a network: it depends on its seed, and fits at once.
    tree = ExtraTreeClassifier(max_depth=3, random_state=99)
    average = seed_average(tree, n_seeds=2)
    require(
        getattr(average, "estimator", None) is tree and getattr(average, "n_seeds", None) == 2,
        "the constructor must store each argument unchanged, under its own name.",
    )
    from_constructor = set(vars(average))
    average.set_params(n_seeds=4)
    require(average.fit(first, labels) is average, "`fit` must return `self`.")
    require(
        not hasattr(tree, "classes_") and tree.random_state == 99,
        "`fit` changed the estimator that it was given. Work on clones of it.",
    )
    require(hasattr(average, "classes_"), "`fit` must set `classes_`, which scorers read.")

    def members(rows: np.ndarray) -> np.ndarray:
        trees = [ExtraTreeClassifier(max_depth=3, random_state=seed) for seed in range(4)]
        return np.array([each.fit(rows, labels).predict_proba(new) for each in trees])

    found = average.predict_proba(new)
    require(
        not close(found, clone(tree).fit(first, labels).predict_proba(new)),
        "all the copies have the same seed, so they are one model. Set each `random_state`.",
    )
    require(
        not close(found, members(first)[:2].mean(axis=0)),
        "`set_params(n_seeds=4)` had no effect. Make the copies in `fit`, not in the constructor.",
    )
    require(
        not close(found, members(first)[-1]),
        "every copy answers like the last one. Make a new clone for each seed.",
    )
    require_close(
        found,
        members(first).mean(axis=0),
        "the mean of the probabilities",
        "Average over all the copies, whose seeds start at 0.",
    )
    require(
        np.array_equal(average.predict(new), np.unique(labels)[np.argmax(found, axis=1)]),
        "`predict` must give the label with the highest mean probability, from `classes_`.",
    )
    require(
        close(average.fit(second, labels).predict_proba(new), members(second).mean(axis=0)),
        "a second `fit` kept something from the first. Every `fit` must start from nothing.",
    )
    extra = sorted(from_constructor - {"estimator", "n_seeds"})
    require(not extra, f"the constructor also sets {extra}. It must only store its arguments.")
    learned = set(vars(average)) - from_constructor
    unmarked = sorted(name for name in learned if "_" not in (name[0], name[-1]))
    require(not unmarked, f"`fit` sets {unmarked}. What it learns must end in an underscore.")
