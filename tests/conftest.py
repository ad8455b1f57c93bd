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


@pytest.fixture(autouse=True)
def seeded():
    setup()
    yield
    plt.close("all")
