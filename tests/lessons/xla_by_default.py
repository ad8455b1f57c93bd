"""Runs in a lesson's kernel, and makes Keras choose XLA whenever it would on a GPU."""

from unittest.mock import patch

import keras
import tensorflow as tf

_choose = keras.Model._resolve_auto_jit_compile


def _choose_as_on_a_gpu(model):
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    with patch.object(tf.config, "list_physical_devices", return_value=[gpu]):
        return _choose(model)


def install():
    keras.Model._resolve_auto_jit_compile = _choose_as_on_a_gpu
