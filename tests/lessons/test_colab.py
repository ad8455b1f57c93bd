"""Each lesson, alone in an empty folder, on a look-alike of Colab. Use `make test-colab`."""

import json
import re
import shutil
import subprocess

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from course_utils.cli import main
from course_utils.cli.course import lessons_in
from course_utils.cli.lessons.template import repository_file
from course_utils.cli.link import link_course
from course_utils.cli.sync import sync_lessons
from course_utils.locations import bundled_root

pytestmark = pytest.mark.colab

IMAGE = bundled_root() / ".venv-colab"
PINS = (bundled_root() / "tests" / "colab-image.txt").read_text("utf-8").splitlines()
VERSIONS = dict(line.split("==") for line in PINS if "==" in line)
KEPT = ["numpy", "pandas", "protobuf", "keras", "tensorflow", "jax", "jaxlib"]
KEPT += ["matplotlib", "pillow", "pyarrow"]
UNTOUCHED = {name: VERSIONS[name] for name in KEPT}
# Colab has imported these before the first cell runs, so replacing one would need a restart.
BEFORE = "import google.protobuf, matplotlib.pyplot, numpy, pandas, PIL.Image, pyarrow"
AFTER = f"""
from importlib.metadata import version
for name, expected in {UNTOUCHED}.items():
    assert version(name) == expected, name + " was replaced"
"""


def warnings_in(notebook):
    """Python's warnings and libraries' logs go to stderr, but for those that a library prints."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "".join(
        output.text
        for output in outputs
        if output.output_type == "stream"
        and (output.name == "stderr" or re.search(r"\wWarning: |WARNING", output.text))
    )


@pytest.fixture
def run_in_new_runtime(tmp_path, monkeypatch):
    """A thin environment over the image, so that each lesson finds the image as Colab gives it."""
    runtime, content, kernel = (
        tmp_path / "runtime",
        tmp_path / "content",
        tmp_path / "kernels/colab",
    )
    subprocess.run([IMAGE / "bin/python", "-m", "venv", "--without-pip", runtime], check=True)
    packages = "lib/python3.13/site-packages"
    (runtime / packages / "image.pth").write_text(str(IMAGE / packages))
    kernel.mkdir(parents=True)
    argv = [str(runtime / "bin/python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernel / "kernel.json").write_text(json.dumps({"argv": argv, "display_name": "Colab"}))
    monkeypatch.setenv("PIP_COMPILE", "0")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))  # a new runtime has no weights

    def run(path, *uploads):
        content.mkdir()
        for upload in uploads:
            shutil.copy(upload, content)
        notebook = nbformat.read(path, as_version=4)
        notebook.cells = [nbformat.v4.new_code_cell(BEFORE), *notebook.cells]
        notebook.cells.append(nbformat.v4.new_code_cell(AFTER))
        kernels = KernelSpecManager(kernel_dirs=[str(kernel.parent)])
        manager = AsyncKernelManager(kernel_name="colab", kernel_spec_manager=kernels)
        NotebookClient(notebook, manager, timeout=900).execute(cwd=str(content), cleanup_kc=True)
        assert not (shown := warnings_in(notebook)), f"A reader would see:\n{shown}"
        return [path.parent.name for path in runtime.glob(f"{packages}/course_utils/__init__.py")]

    yield run
    shutil.rmtree(runtime)


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """The lessons with no repository recorded, whether or not this checkout has one."""
    folder = tmp_path_factory.mktemp("course")
    shutil.copytree(bundled_root() / "notebooks", folder / "notebooks")
    repository_file(folder / "notebooks").unlink(missing_ok=True)
    sync_lessons(lessons_in(folder))
    return folder


def test_lesson_installs_the_uploaded_wheel_and_passes(lesson, course, wheel, run_in_new_runtime):
    assert run_in_new_runtime(course / "notebooks" / lesson.notebook.name, wheel) == [
        "course_utils"
    ]


def test_a_warning_fails_the_lesson(tmp_path, run_in_new_runtime):
    cell = nbformat.v4.new_code_cell("import warnings; warnings.warn('soon gone', FutureWarning)")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "warns.ipynb")
    with pytest.raises(AssertionError, match="FutureWarning: soon gone"):
        run_in_new_runtime(tmp_path / "warns.ipynb")


def test_with_no_wheel_the_set_up_cell_says_what_to_do(course, run_in_new_runtime):
    with pytest.raises(CellExecutionError, match=r"upload the \.whl file beside this notebook"):
        run_in_new_runtime(lessons_in(course)[0].notebook)


def test_a_failed_install_shows_what_pip_said(course, tmp_path, run_in_new_runtime):
    cut_short = tmp_path / "tensors_to_estimators-0.1.0-py3-none-any.whl"
    cut_short.write_bytes(b"PK")
    with pytest.raises(CellExecutionError, match=r"It said:\n(.*\n)*ERROR: Wheel .* is invalid"):
        run_in_new_runtime(lessons_in(course)[0].notebook, cut_short)


def test_a_linked_handout_installs_with_its_own_checks(commit_all, tmp_path, run_in_new_runtime):
    handout = tmp_path / "handout"
    assert main(["copy", str(handout), "01", "--no-solutions"]) == 0
    (lesson,) = lessons_in(handout)
    with lesson.checks.open("a", encoding="utf-8") as checks:
        checks.write("exercise('01.9', answer='own')(print)\n")
    link_course(handout, handout.as_uri(), "main")
    commit_all(handout)
    notebook = nbformat.read(lesson.notebook, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("assert check('01.9', 1)"))
    nbformat.write(notebook, tmp_path / "lone.ipynb")
    assert run_in_new_runtime(tmp_path / "lone.ipynb") == ["course_utils"]
