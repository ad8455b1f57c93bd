import gc
import importlib
import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import matplotlib.pyplot as plt
import pytest

from course_utils import setup
from course_utils.cli.book import render_book
from course_utils.cli.course import lessons_in
from course_utils.locations import bundled_root

plt.switch_backend("agg")
setup()  # before any test module imports TensorFlow
# A GPU would otherwise multiply with ten bits, too few for the tests that compare weights.
importlib.import_module("tensorflow").config.experimental.enable_tensor_float_32_execution(False)
gc.freeze()  # or each full collection would search TensorFlow's million objects again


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


@pytest.fixture(scope="session")
def commit_all():
    """Return a function that makes a folder a Git repository of one commit."""
    git = ["git", "-c", "user.name=tests", "-c", "user.email=tests@example.invalid"]
    commands = ["init --initial-branch=main", "add .", "commit --no-gpg-sign --message=course"]

    def commit(folder):
        for command in commands:
            subprocess.run([*git, *command.split()], cwd=folder, check=True, capture_output=True)

    return commit


@pytest.fixture(scope="session")
def repository(tmp_path_factory, commit_all):
    """This checkout's files as a new repository. Installers cannot clone a shallow checkout."""
    folder = tmp_path_factory.mktemp("repository")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=bundled_root(), encoding="utf-8").split("\0")
    for name in (name for name in names if (bundled_root() / name).is_file()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(bundled_root() / name, folder / name)
    commit_all(folder)
    return folder


@pytest.fixture(autouse=True)
def seeded():
    setup()
    yield
    plt.close("all")


@pytest.fixture
def loops(caplog):
    """Return a function that tells which loops have run a step, since it was last asked."""
    caplog.set_level("DEBUG", "course_utils.training")

    def ran(step="train_step"):
        records = [record for record in caplog.records if record.name == "course_utils.training"]
        caplog.clear()
        return {record.args[1] for record in records if record.args[:1] == (step,)}

    return ran


@pytest.fixture
def new_programs(caplog):
    """Return a function that counts the steps missed in the cache, since it was last asked."""
    caplog.set_level("DEBUG", "course_utils.training")

    def count():
        found = caplog.messages.count("new program")
        caplog.clear()
        return found

    return count


@pytest.fixture(scope="session")
def book():
    return render_book(bundled_root()).parent


@pytest.fixture(scope="session")
def site(book):
    handler = partial(SimpleHTTPRequestHandler, directory=book)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    names = [os.environ.get("CHROMIUM", "chromium"), "google-chrome", "chromium-browser"]
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "Install Chromium, or set CHROMIUM to the path of a Chrome or Chromium."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, site):
    """A page that must see no console error and ask nothing of another site."""
    context = browser.new_context(base_url=site, permissions=["clipboard-read", "clipboard-write"])
    faults = []

    def refuse(route):
        faults.append(f"request to {route.request.url}")
        route.abort()

    context.route(lambda url: not url.startswith((site, "file:")), refuse)
    page = context.new_page()
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    yield page
    context.close()
    assert not faults
