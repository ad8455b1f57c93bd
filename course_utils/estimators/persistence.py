"""How an estimator is pickled and loaded.

Its attributes are stored as plain data, with ``model_state`` standing in for the Keras model.
Functions and classes are left to the caller's pickler.
"""

from typing import Any

import cloudpickle

from course_utils.estimators import model_state, old_formats
from course_utils.estimators.building import BuildConfig
from course_utils.estimators.cloning import picklable_settings
from course_utils.estimators.compiling import CompileConfig
from course_utils.estimators.fingerprint import take_fingerprint
from course_utils.estimators.model_state import State
from course_utils.estimators.targets import ClassTargets, ValueTargets
from course_utils.estimators.warm_start import fixed_params
from course_utils.training.fast_loop import compile_token

FORMAT = 3
_ENCODERS = {"classes": ClassTargets, "values": ValueTargets}


def dump(attributes: State) -> State:
    """Return an estimator's attributes as they are pickled, or say what a pickle cannot keep."""
    stored: State = attributes | {"format": FORMAT}
    if "model_" not in attributes:
        return picklable_settings(stored)
    model, build_config = attributes["model_"], attributes["_build_config"]
    state = _model_state(attributes)
    state["fingerprint"] = take_fingerprint(model, build_config)
    with model_state.kept_unchanged(model):  # a trial load, while the estimator still exists
        rebuilt = model_state.rebuild(state, build_config, attributes["_compile_config"])
    model_state.check_trains_alike(model, rebuilt, build_config)

    # Plain dicts, so that a pickle does not depend on the names of our classes.
    stored["model_"] = state
    stored["_build_config"] = vars(build_config)
    stored["_compile_config"] = vars(attributes["_compile_config"])
    encoder = attributes["_default_encoder"]
    if attributes["target_encoder_"] is encoder:
        stored["target_encoder_"] = None
    if encoder is not None:
        kind = "classes" if isinstance(encoder, ClassTargets) else "values"
        stored["_default_encoder"] = vars(encoder) | {"kind": kind}
    del stored["_compile_token"]
    stored = picklable_settings(stored, without=model)
    stored["keras_callbacks_"] = list(map(_none_if_unpicklable, stored["keras_callbacks_"]))
    return stored


def load(estimator: Any, stored: State) -> None:
    """Give an empty estimator the attributes that ``dump`` stored, now or in an old format."""
    version = stored.get("format", 1)
    if version > FORMAT:
        raise ValueError("This estimator was pickled by a newer release of the course. Upgrade.")
    if version < FORMAT:
        stored = old_formats.upgrade(stored)
    vars(estimator).update({name: value for name, value in stored.items() if name != "format"})
    if "model_" not in stored:
        return
    estimator._build_config = BuildConfig(**stored["_build_config"])
    estimator._compile_config = CompileConfig(**stored["_compile_config"])
    if (encoder := stored["_default_encoder"]) is not None:
        estimator._default_encoder = _ENCODERS[encoder.pop("kind")]()
        vars(estimator._default_encoder).update(encoder)
    if stored["target_encoder_"] is None:
        estimator.target_encoder_ = estimator._default_encoder
    if version < FORMAT:
        estimator._fixed_params = fixed_params(estimator.get_params()) | stored["_fixed_params"]
    # Last, because the builder may be a method of the estimator.
    vars(estimator).update(_rebuilt_attributes(stored["model_"], vars(estimator)))


def copy_model(attributes: State) -> State:
    """Return fitted attributes with a copy of the model, which later training will not change."""
    state = _model_state(attributes)
    with model_state.kept_unchanged(attributes["model_"]):
        return attributes | _rebuilt_attributes(state, attributes)


def _model_state(attributes: State) -> State:
    model = attributes["model_"]
    is_compiled_by_hand = compile_token(model) is not attributes["_compile_token"]
    return model_state.get_state(model, is_compiled_by_hand=is_compiled_by_hand)


def _rebuilt_attributes(state: State, attributes: State) -> State:
    model = model_state.rebuild(state, attributes["_build_config"], attributes["_compile_config"])
    return {"model_": model, "_compile_token": None if "compile" in state else compile_token(model)}


def _none_if_unpicklable(callback: object) -> object:
    try:
        cloudpickle.dumps(callback)
    except Exception:  # in use, it has gained a file, a writer or a connection
        return None
    return callback
