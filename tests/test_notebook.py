"""`setup` and `raises`."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from course_utils import raises, setup


@pytest.mark.slow
def test_import_is_light_and_setup_is_quiet_twice_and_leaves_onednn_on():
    script = """
import os, sys, course_utils, course_utils.datasets
assert "tensorflow" not in sys.modules
course_utils.setup()
import tensorflow as tf
tf.function(tf.exp, jit_compile=True)(1.0)
course_utils.setup()
assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
assert "TF_ENABLE_ONEDNN_OPTS" not in os.environ
print("still open", file=sys.stderr)
"""
    plain = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    result = subprocess.run(
        [sys.executable, "-c", script], env=plain, capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == ("", "still open\n")


def test_the_seed_reaches_numpy_tensorflow_and_keras():
    def draws(seed):
        setup(seed)
        weight = keras.initializers.RandomNormal()([1])[0]
        return np.array([np.random.rand(), tf.random.normal([]), weight])

    assert np.all(draws(1) == draws(1)) and np.all(draws(1) != draws(2))


def test_raises_prints_the_match_and_fails_on_anything_else(capsys):
    with raises(ValueError, match=r"b\w+"):
        raise ValueError("a bad value")
    assert capsys.readouterr().out == "ValueError: … bad …\n"
    with pytest.raises(AssertionError, match="did not"), raises(ValueError, match="bad"):
        pass
    with pytest.raises(AssertionError, match="not in its message"), raises(ValueError, match="bad"):
        raise ValueError("other words")
    with pytest.raises(KeyError), raises(ValueError, match="bad"):
        raise KeyError("bad")
