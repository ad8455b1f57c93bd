"""The last steps of ``fit``: building a model, and training it."""

from dataclasses import replace

import keras

from course_utils import training
from course_utils.estimators.compiling import LossSetting
from course_utils.estimators.encoding import Encoders
from course_utils.estimators.epochs import require_finite
from course_utils.estimators.hooks import Data
from course_utils.estimators.inputs import model_inputs, suited_to
from course_utils.estimators.recipe import Builder, Recipe
from course_utils.training import Nest

# An estimator's network is seldom trained only once: it serves folds, candidates or chunks.
_EXPECTED_FITS = 5


def build(
    recipe: Recipe,
    builder: Builder,
    encoders: Encoders,
    sample: Nest,
    y: Nest,
    fallback_loss: LossSetting,
) -> keras.Model:
    """Return a new, compiled model. The recipe notes who compiled it, and with what loss."""
    model, settings = replace(recipe, builder=builder).build(), recipe.compilation
    recipe.builder_compiles, sample = model.compiled, suited_to(model, sample)
    loss = getattr(model, "loss", None) if model.compiled else settings.new_loss()
    settings.default_loss = encoders.connect(model, sample, y, loss) or fallback_loss
    if model.compiled:
        settings.adjust(model)
    elif loss is None and settings.default_loss is None:
        raise ValueError("With a target_encoder of your own, pass loss= or compile the model.")
    else:
        settings.compile(model, sample)
    return model


def train(
    model: keras.Model,
    encoders: Encoders,
    data: Data,
    *,
    epochs_done: int,
    seed: int,
    verbose: int | str,
) -> keras.callbacks.History:
    """Train on the dict that the hooks made, and refuse a model that diverged."""
    x, y, weights = encoders.for_model(model, data["x"], data.get("y"), data.get("sample_weight"))
    if (validation := data["validation_data"]) is not None:
        first, *rest = validation if isinstance(validation, tuple | list) else [validation]
        validation = encoders.for_model(model, model_inputs(first), *rest)
    record = training.fit(
        model,
        x,
        y,
        sample_weight=weights,
        validation_data=validation,
        initial_epoch=epochs_done,
        epochs=epochs_done + training.whole_number("epochs", data["epochs"], lowest=0),
        **{name: data[name] for name in ("batch_size", "shuffle", "callbacks")},
        seed=seed,
        verbose=verbose,
        expected_fits=_EXPECTED_FITS,
    )
    require_finite(model, record.history, had_callbacks=bool(data["callbacks"]))
    return record
