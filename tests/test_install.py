"""The course as an installed package, outside the checkout. Use `make test-install`."""

import re
import subprocess
import sys
import zipfile

import pytest

from course_utils.cli.course import lessons_in
from course_utils.locations import bundled_root

pytestmark = pytest.mark.install


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_wheel_has_one_top_level_name_and_no_litter(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    outside = [name for name in names if not re.match(r"course_utils/|[^/]+\.dist-info/", name)]
    assert [name.partition(".data/")[2] for name in outside] == [
        "data/etc/jupyter/jupyter_server_config.d/course_utils.json"
    ]
    assert not [name for name in names if "_build" in name.split("/") or name.endswith(".pyc")]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_course_copies_runs_and_renders(origin, wheel, repository, tmp_path):
    source = wheel.as_uri() if origin == "wheel" else f"git+{repository.as_uri()}"
    uv, tools = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "env" / "bin"
    run(*uv, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    lock = ["--constraint", bundled_root() / "requirements.txt"]
    requirement = f"tensors-to-estimators[book,test] @ {source}"
    run(*uv, "pip", "install", "--python", tools / "python", *lock, requirement, cwd=tmp_path)

    options = ["--no-solutions"] if origin == "git" else []
    run(tools / "course", "copy", "mine", *options, cwd=tmp_path)
    copy = tmp_path / "mine"
    lessons = lessons_in(copy)
    assert len(lessons) == len(lessons_in(bundled_root()))
    run(*uv, "build", "--wheel", "--out-dir", tmp_path, cwd=copy)
    names = [set(zipfile.ZipFile(path).namelist()) for path in (wheel, *tmp_path.glob("*.whl"))]
    assert {name for name in names[0] - names[1] if not name.endswith("repository.json")} == set()
    assert " passed" in run(tools / "pytest", "--nbval", lessons[0].notebook, cwd=copy)
    run(tools / "course", "book", cwd=copy)
    page = (copy / "book/_build/html/notebooks" / f"{lessons[0].name}.html").read_text("utf-8")
    assert ("<summary>Solution" in page) == (origin == "wheel")


def test_the_route_without_make(repository, tmp_path):
    """pip, unlike uv, holds each locked release to the Python versions that it declares."""
    run("git", "clone", repository, "clone", cwd=tmp_path)
    clone, tools = tmp_path / "clone", tmp_path / "clone" / ".venv" / "bin"
    assert "pip install -r requirements.txt -e ." in (clone / "book/start.md").read_text("utf-8")
    run(sys.executable, "-m", "venv", ".venv", cwd=clone)
    run(tools / "pip", "install", "--no-compile", "-r", "requirements.txt", "-e", ".", cwd=clone)
    assert "No broken requirements" in run(tools / "pip", "check", cwd=clone)
    run(tools / "course", "copy", "my-course", cwd=clone)
    first = lessons_in(clone / "my-course")[0]
    assert " passed" in run(tools / "pytest", "--nbval", first.notebook, cwd=clone / "my-course")
