import subprocess
import sys

import matplotlib.pyplot as plt
import pytest

from course_utils import setup
from course_utils.locations import bundled_root
from course_utils.publishing.course import lessons_in

plt.switch_backend("agg")
setup()  # before any test module imports TensorFlow


def pytest_generate_tests(metafunc):
    """A test that takes `lesson` runs once for each lesson."""
    if "lesson" in metafunc.fixturenames:
        metafunc.parametrize("lesson", lessons_in(bundled_root()), ids=lambda lesson: lesson.name)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "uv", "build", "--quiet", "--wheel", "--out-dir", folder]
    subprocess.run(build, cwd=bundled_root(), check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(autouse=True)
def seeded():
    setup()
    yield
    plt.close("all")
