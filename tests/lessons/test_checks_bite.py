"""The checks on the lessons fail when they should, and only then."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import keras
import lesson_rules
import nbformat
import numpy as np
import pytest
import tensorflow as tf
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from tensorflow.python.eager.context import context
from tensorflow.python.ops import gen_nn_ops

from course_utils.cli.lessons import anatomy, pairs
from course_utils.exercises import evaluate
from course_utils.locations import bundled_root

NOTEBOOKS = bundled_root() / "notebooks"


def printing(text, source="print(x)", name="stdout", **fields):
    output = new_output("stream", name=name, text=text)
    return new_code_cell(source, outputs=[output], **{"execution_count": 1, **fields})


@pytest.mark.parametrize(
    ("rule", "cell"),
    [
        ("executed_in_order", new_code_cell("x")),
        ("executed_in_order", printing("x", execution_count=2)),
        ("clean_output", printing("careful", name="stderr")),
        ("clean_output", printing("Traceback (most recent call last):")),
        ("clean_output", printing("saved to /tmp/abc/model.keras")),
        ("clean_output", printing(r"saved to C:\Temp")),
        (
            "figures_described",
            new_code_cell(outputs=[new_output("display_data", {"image/png": ""})]),
        ),
        ("scores_asserted", printing("≈ 1.2 s, accuracy ≈ 0.9")),
        ("scores_asserted", printing("accuracy ≈ 0.9", "assert True  # assert x")),
        ("claims_worded", printing("x", "assert x > 1")),
        ("claims_worded", printing("x", "np.testing.assert_allclose(x, 1)")),
        ("output_compared", printing("x", metadata={"tags": ["nbval-ignore-output"]})),
        ("output_compared", printing("x", "# NBVAL_SKIP")),
        ("pitfalls_indexed", new_markdown_cell("> **Pitfall.** Unlisted.")),
        ("standard_shape", printing("x")),
    ],
)
def test_rule_catches_its_fault(rule, cell):
    assert list(getattr(lesson_rules, rule)(new_notebook(cells=[cell])))


@pytest.mark.parametrize(
    ("cells", "faults"),
    [
        (["y = 1", "print(y)", "y = 2"], 1),
        (["y = 1", "y = y + 1"], 1),
        (["y = 1\ndef f(): return y", "for y in (2, 3): f()"], 1),
        (["y = 1\nprint([y for _ in 'ab'])", "y = 2\nprint(y)"], 0),
        (["import os", "import os", "os.sep"], 0),
    ],
)
def test_a_name_that_cells_share_may_be_set_by_one_alone(cells, faults):
    notebook = new_notebook(cells=[new_code_cell(source) for source in cells])
    assert len(list(lesson_rules.shared_names_set_once(notebook))) == faults


def nbval(notebook, folder, **environment):
    nbformat.write(notebook, folder / "lesson.ipynb")
    options = ["--nbval", "--nbval-current-env", "--nbval-sanitize-with", NOTEBOOKS / "nbval.cfg"]
    command = [sys.executable, "-m", "pytest", "-q", "--color=no", *options, "lesson.ipynb"]
    options = {"env": os.environ | environment, "encoding": "utf-8", "errors": "replace"}
    return subprocess.run(command, cwd=folder, capture_output=True, **options).stdout


def test_the_sanitiser_masks_one_value_and_no_more(tmp_path):
    stored = "accuracy ≈ 0.91 on 300 rows in ≈ 1.2 s\n"
    changes = [("0.91", "0.875"), ("1.2 s", "980 µs"), ("300", "301"), ("rows", "cells")]
    cells = [printing(stored, f"print({stored.replace(*c).strip()!r})") for c in changes]
    not_utf_8 = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}  # as on Windows
    report = nbval(new_notebook(cells=cells), tmp_path, **not_utf_8)
    assert report.startswith("..FF"), report


def test_a_lesson_fails_when_the_optimizer_does_nothing(tmp_path):
    notebook = pairs.read(NOTEBOOKS / "03_gradient_tape.ipynb")
    sabotage = "\nimport keras\nkeras.optimizers.SGD.update_step = lambda *args: None"
    anatomy.code_cells(notebook)[0].source += sabotage
    assert "AssertionError" in nbval(notebook, tmp_path)


@pytest.fixture
def gpu_noise(monkeypatch):
    """Add noise to a convolution's gradient, as cuDNN may, unless the code asks for the CPU."""
    exact = gen_nn_ops.conv2d_backprop_input

    def noisy(*args, **kwargs):
        gradient = exact(*args, **kwargs)
        if "CPU" in context().device_name:
            return gradient
        noise = tf.random.stateless_normal(tf.shape(gradient), seed=[0, 0])
        return gradient + 1e-5 * tf.reduce_max(tf.abs(gradient)) * noise

    monkeypatch.setattr(gen_nn_ops, "conv2d_backprop_input", noisy)
    series = tf.ones((1, 9, 1))
    with tf.GradientTape() as tape:
        tape.watch(series)
        first = keras.layers.Conv1D(1, 2)(series)[:, 0]
    assert np.all(tape.gradient(first, series)), "The simulated noise no longer reaches a gradient."


def test_lesson_22_measures_receptive_fields_through_noise(gpu_noise):
    cells = anatomy.code_cells(pairs.read(NOTEBOOKS / "22_convolutions_and_transfer.md"))
    (measuring,) = (cell.source for cell in cells if "fields = []" in cell.source)
    keras.utils.set_random_seed(0)
    inputs = keras.Input((28, 28, 1))
    first = keras.layers.Conv2D(16, 3, padding="same", activation="relu")(inputs)
    second = keras.layers.Conv2D(32, 3, 2, "same")(keras.layers.MaxPooling2D()(first))
    pictures = np.random.default_rng(0).integers(256, size=(64, 28, 28))
    opened = keras.Model(inputs, [first, second])
    names = {"np": np, "tf": tf, "pictures": pictures, "opened": opened}
    exec(measuring, names)
    assert names["fields"] == [3, 8]


def test_check_25_3_tells_right_from_wrong_through_noise(gpu_noise):
    def verdict_on(source):
        names = {"keras": keras, "layers": keras.layers}
        exec(source, names)
        return evaluate("25.3", names["build_causal"])

    answers = runpy.run_path(str(Path(__file__).parent / "wrong_answers" / "lesson_25.py"))
    dilated = answers["CAUSAL"].format(4, "causal", [1, 4, 16, 64])
    for source in [dilated, *answers["RIGHT"]["25.3"]]:
        assert verdict_on(source)
    for words, source in answers["WRONG"]["25.3"].items():
        assert words in verdict_on(source).feedback
