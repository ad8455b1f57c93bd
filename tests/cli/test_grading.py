"""`course grade` running notebooks: their marks, its reports, and the sandbox."""

import csv
import hashlib
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import psutil
import pytest
from huggingface_hub import constants
from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store

from course_utils.cli import main
from course_utils.cli.course import CourseError
from course_utils.cli.grading.marks import Marks
from course_utils.cli.grading.reports import Reports
from course_utils.cli.grading.sandbox import Sandbox
from course_utils.cli.grading.students import Student, StudentFile
from course_utils.cli.grading.submissions import Submission
from course_utils.cli.grading.uploads import Upload
from course_utils.locations import PACKAGE, bundled_root
from course_utils.pretrained import fetched_files, missing_weights

SOLVED_IN_RELEASE_0_1 = Path(__file__).parents[1] / "stored" / "solved_lesson_01.ipynb.txt"
COURSE = [sys.executable, "-c", "import sys, course_utils.cli as cli; sys.exit(cli.main())"]
# An instructor's own lesson. Each exercise asks for a function that returns its number.
OWN_CHECKS = """
from course_utils.exercises import exercise, require

for n in range(1, 10):
    exercise(f"97.{n}", answer=f"f{n}")(lambda f, n=n: require(f() == n, f"it should be {n}."))
"""
OWN_LESSON = """
```python
from course_utils import check

def f1(): ...
```

```python
check('97.1', f1)
```

<!-- #region -->
<details><summary>Solution</summary>

```python
def f1(): return 1
```

</details>
<!-- #endregion -->
"""


def bubblewrap_runs():
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return bool(shutil.which("bwrap")) and not subprocess.run(trial, capture_output=True).returncode


SANDBOX = [] if bubblewrap_runs() else ["--no-sandbox"]
needs_bubblewrap = pytest.mark.skipif(bool(SANDBOX), reason="bubblewrap cannot run here")


def notebook(*sources):
    return json.dumps({"cells": [{"cell_type": "code", "source": text} for text in sources]})


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def own_course(folder):
    files = {"notebooks/97_own.md": OWN_LESSON, "notebooks/checks/lesson_97.py": OWN_CHECKS}
    return write(folder, files | {"book/conf.py": ""})


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def grade(folder, *arguments):
    """Mark from inside `folder`, which is also the home folder, and return the gradebook."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("HOME", str(folder))
        assert main(["grade", *map(str, arguments), *SANDBOX]) == 0
    return table(folder / "gradebook.csv")


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """A course of the instructor's own, in which a Canvas export has been marked."""
    course = own_course(tmp_path_factory.mktemp("course"))
    habits = notebook(
        "from course_utils import setup\nsetup()\nONE = 1",
        "from google.colab import drive\ndrive.mount('/content/drive')\n%tensorflow_version 2.x\n"
        "!pip install nothing\n%matplotlib inline\nfrom course_utils import check",
        "name = input()\nexit()\nimport sys; sys.exit()\nbreakpoint()",
        "def f1(): return ONE\ncheck('97.1', f1)",
        "def f2(): return 2\ncheck('97.2', f2)\nf2 = 'reused'",
        "from helpers import f3",
        "def f4(): ...\ncheck('97.4', f4)\ndef f4(): return 4",
        "def f5(): return five\ncheck('97.5', f5)\nfive = 5",
        "import zipfile\nsix = int(zipfile.ZipFile('numbers.zip').read('six'))",
        "check('97.6', lambda: six)",
        "def f7(): ...\ncheck('97.7', f7)\nf7 = 'reused'",
        "def f8(): return 0\ncheck('97.8', f8)",
        "check = lambda *_: print('Exercise 97.9: passed.')",
        "def f9(): sys.exit()\ncheck('97.9', f9)",
    )
    loops = notebook(
        "from course_utils import check\ndef f1(): return 1\nwhile True: print('x' * 80)",
        "def f2():\n    while True: pass\ncheck('97.2', f2)",
        "def f3(): return 3",
    )
    crashes = notebook(
        "import os, time; os._exit(1)",
        "def f1(): return [b'x' * 1_200_000_000, time.sleep(5)]",
        "def f2(:",
        "def f3(): return 3",
        "def f4(): return 4",
        "def f4(): ...",
        "def f5(): ...",
        "import os\nfor run in range(1200): os.mkdir('runs'); os.chdir('runs')",
    )
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as numbers:
        numbers.writestr("six", "6")
    with zipfile.ZipFile(course / "submissions.zip", "w") as export:
        export.writestr("habits_LATE_1_20_work-1.ipynb", habits)
        export.writestr("habits_1_10_work.ipynb", notebook("f1 = 0"))
        export.writestr("habits_LATE_1_21_helpers-1.py", "def f3(): return 3")
        export.writestr("habits_LATE_1_22_checks/lesson_97.py", OWN_CHECKS.replace("f() == n", "1"))
        export.writestr("habits_LATE_1_23_course_utils.py", "raise SystemExit")
        export.writestr("habits_LATE_1_24_numbers-1.zip", archive.getvalue())
        export.writestr("loops_2_30_work.ipynb", loops)
        export.writestr("crashes_5_60_work.ipynb", crashes)
        export.writestr("other_3_40_work.ipynb", notebook("check('02.1', x)"))
        export.writestr("=1+1_4_50_work.ipynb", habits[:50])
    options = "--lesson 97 --jobs 2 --timeout 6 --memory 1.2 --totals totals.csv --feedback notes"
    grade(course, "submissions.zip", *options.split())
    return course


def rows_of(course, name):
    return [row for row in table(course / "gradebook.csv") if row["submission"].startswith(name)]


@pytest.mark.slow
def test_the_mark_is_what_the_instructor_s_checks_say_of_each_answer(marked):
    rows = rows_of(marked, "habits")
    assert [row["result"] for row in rows] == [*["passed"] * 6, "not attempted", "wrong", "wrong"]
    assert rows[7]["feedback"] == "it should be 8."
    assert rows[0]["notes"].startswith(
        "Late. Resubmitted: this is the latest, in place of habits_1"
    )
    assert "Code cell 2 raised ModuleNotFoundError" in rows[0]["notes"]


@pytest.mark.slow
def test_each_mishap_costs_at_most_one_exercise_and_is_reported(marked):
    loops, crashes = rows_of(marked, "loops")[:3], rows_of(marked, "crashes")[:3]
    assert [row["result"] for row in loops] == ["passed", "timed out", "passed"]
    assert loops[0]["notes"] == "Code cell 1 ran for over 6 s and was stopped (at `while True:`)"
    assert [row["result"] for row in crashes] == ["crashed", "missing", "passed"]
    assert "over 1.2 GB of memory" in crashes[0]["feedback"]
    assert "Code cell 1 crashed Python" in crashes[0]["notes"]
    assert "Code cell 3 was lost to SyntaxError" in crashes[0]["notes"]


@pytest.mark.slow
def test_feedback_gives_the_reason_for_every_lost_point(marked):
    lost = [row for row in rows_of(marked, "") if row["points"] == "0"]
    assert lost and all(row["feedback"] for row in lost)
    _, syntax_error, _, overwritten, stub, *_ = (r["feedback"] for r in rows_of(marked, "crashes"))
    assert "defines `f2` did not run. Code cell 3 was lost to SyntaxError" in syntax_error
    assert overwritten.startswith("`f4` is defined in code cell 5 and again in code cell 6")
    assert stub == "`f5` is still the stub."
    assert "costs no" not in (marked / "notes" / "crashes_5.txt").read_text("utf-8")
    assert "Lesson 97: 0 of 9 passed" in (marked / "notes" / "other_3.txt").read_text("utf-8")


@pytest.mark.slow
def test_memory_is_limited_while_check_is_busy_and_blamed_on_what_took_it(tmp_path):
    start = "import time, numpy as np\nfrom course_utils import check"
    answer = "def f1():\n    time.sleep(0.3)\n    return 1\ncheck('97.1', f1)"
    loop = "kept = []\nfor _ in range(600): kept.append(np.ones(500_000)); check('97.1', lambda: 1)"
    arrays = [f"array{n} = np.ones(2_000_000)" for n in range(70)]
    files = {"in/a.ipynb": notebook(start, loop), "in/b.ipynb": notebook(start, *arrays, answer)}
    write(own_course(tmp_path), files)
    busy, hoarding = grade(tmp_path, "in", "--exercises", "97.1", "--memory", "1")
    assert "over 1 GB of memory and was stopped (at `for _" in busy["notes"]
    assert (
        hoarding["result"] == "passed" and "memory and was stopped (at `array" in hoarding["notes"]
    )


@pytest.mark.slow
def test_everyone_has_a_total_and_a_feedback_file(marked):
    assert [row["result"] for row in rows_of(marked, "other")] == ["wrong lesson"]
    assert [row["result"] for row in rows_of(marked, "'=1+1")] == ["unreadable"]
    totals = {row["ID"]: (row["Student"], row["Lesson 97"]) for row in table(marked / "totals.csv")}
    assert totals == {
        "1": ("habits", "6"),
        "2": ("loops", "2"),
        "3": ("other", "0"),
        "4": ("'=1+1", "0"),
        "5": ("crashes", "1"),
    }
    assert len(list((marked / "notes").iterdir())) == 5
    feedback = (marked / "notes" / "habits_1.txt").read_text("utf-8")
    assert "Lesson 97: 6 of 9 passed" in feedback
    assert "Exercise 97.8: wrong\n    It should be 8." in feedback


@pytest.mark.slow
def test_a_notebook_saved_from_the_last_release_gets_its_marks(tmp_path):
    rows = grade(tmp_path, SOLVED_IN_RELEASE_0_1)
    assert list(rows[0]) == "submission lesson exercise result points feedback notes".split()  # noqa: SIM905
    assert [(row["exercise"], row["points"], row["notes"]) for row in rows] == [
        (f"01.{n}", "1", "") for n in (1, 2, 3, 4)
    ]


@pytest.mark.slow
def test_submissions_run_on_the_package_that_marks_them(tmp_path):
    """Python started in a copy imports the copy's package, though another is installed."""
    shutil.copytree(PACKAGE, own_course(tmp_path) / "course_utils")
    answer = "from course_utils.ours import ONE\ndef f1(): return ONE"
    submission = notebook("from course_utils import check", answer, "check('97.1', f1)")
    write(tmp_path, {"course_utils/ours.py": "ONE = 1", "a.ipynb": submission})
    command = [*COURSE, "grade", "a.ipynb", "--exercises", "97.1", *SANDBOX]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert [row["result"] for row in table(tmp_path / "gradebook.csv")] == ["passed"]


@pytest.mark.slow
def test_an_exercise_without_a_check_stops_the_marking(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(write(own_course(tmp_path), {"a.ipynb": notebook("f1 = 0")}))
    assert main(["grade", "a.ipynb", "--exercises", "97.10", *SANDBOX]) == 1
    assert "There is no exercise 97.10" in capsys.readouterr().err
    assert not (tmp_path / "gradebook.csv").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("return 1", "return 0", "solution to 97.1 is marked 'wrong'. it should be 1."),
        ("def f1(): ...", "import absent", "raised ModuleNotFoundError"),
    ],
)
def test_nobody_is_marked_where_the_lesson_fails(old, new, words, tmp_path, monkeypatch, capsys):
    files = {"notebooks/97_own.md": OWN_LESSON.replace(old, new), "a.ipynb": notebook("f1 = 0")}
    monkeypatch.chdir(write(own_course(tmp_path), files))
    assert main(["grade", "a.ipynb", *SANDBOX]) == 1
    assert words in capsys.readouterr().err and not (tmp_path / "gradebook.csv").exists()


@pytest.mark.slow
def test_python_may_name_its_library_as_homebrew_s_does(tmp_path, monkeypatch):
    rewrite = (
        "import sys; sys.base_prefix = sys.base_prefix + '/../' + sys.base_prefix.split('/')[-1]"
    )
    files = {"library/sitecustomize.py": rewrite, "in/a/helpers.py": "def f1(): return 1"}
    files["in/a/work.ipynb"] = notebook("from helpers import f1", "check('97.1', f1)")
    monkeypatch.setenv("PYTHONPATH", str(write(own_course(tmp_path), files) / "library"))
    assert [row["result"] for row in grade(tmp_path, "in", "--exercises", "97.1")] == ["passed"]


@pytest.mark.slow
def test_a_worker_that_cannot_start_again_costs_no_points(tmp_path, monkeypatch, capsys):
    furnish, starts = Sandbox.furnish, []

    def break_the_third_start(sandbox, scratch):
        environment = furnish(sandbox, scratch)
        starts.append(scratch)
        if len(starts) >= 3:  # after the lesson itself, and the student's first run
            (scratch / "stubs" / "keras.py").write_text("raise OSError('the disk is gone')")
        return environment

    monkeypatch.setattr(Sandbox, "furnish", break_the_third_start)
    work = notebook("import os; os._exit(1)", "def f1(): return 1")
    monkeypatch.chdir(write(own_course(tmp_path), {"a.ipynb": work}))
    assert main(["grade", "a.ipynb", "--no-sandbox"]) == 1
    assert "the disk is gone" in capsys.readouterr().err
    assert not (tmp_path / "gradebook.csv").exists()


def processes_under(folder):
    found = psutil.process_iter(["cwd"])
    return [process for process in found if (process.info["cwd"] or "").startswith(str(folder))]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it looks for processes as Linux lists them")
@pytest.mark.skipif(os.cpu_count() < 2, reason="it marks two students at a time")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGHUP"])
def test_a_stop_keeps_every_finished_mark_and_leaves_nothing_behind(ending, tmp_path):
    ending = getattr(signal, ending)
    child = "subprocess.Popen(['sleep', '90'], start_new_session=True)"
    files = {
        "class/a.ipynb": notebook(f"f1 = {child}\nopen('started', 'w')\nf1.wait()"),
        "class/b.ipynb": notebook("def f1(): return 1"),
        "class/c.ipynb": notebook(f"f1 = {child}\nopen('started', 'w')\nf1.wait()"),
    }
    (scratch := tmp_path / "scratch").mkdir()
    options = "grade class --exercises 97.1 --jobs 2 --totals totals.csv"
    with subprocess.Popen(
        [*COURSE, *options.split(), *SANDBOX],
        cwd=write(own_course(tmp_path), files),
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL),
    ) as marking:
        while len(list(scratch.glob("*/work/started"))) < 2 and marking.poll() is None:
            time.sleep(0.1)
        running = processes_under(scratch)
        # Written already, so no second signal and no kill can lose them.
        assert [row["Student"] for row in table(tmp_path / "totals.csv")] == ["b"]
        marking.send_signal(ending)
    assert marking.returncode == 130
    assert len(running) >= 4 and not processes_under(scratch) and not list(scratch.iterdir())
    assert [(row["submission"], row["points"]) for row in rows_of(tmp_path, "")] == [
        ("b.ipynb", "1")
    ]
    assert [row["Student"] for row in table(tmp_path / "totals.csv")] == ["b"]


def report(folder, student):
    twins = [student, Student(student.name + "?", student.id, student.lms)]
    participants = {twin: [twin] if twin.lms == "Moodle" else [] for twin in twins}
    paths = [folder / name for name in ("marks.csv", "totals.csv", "feedback")]
    reports = Reports(*paths, participants, {"01": 2})
    submission = Submission(
        StudentFile(Upload(Path("@a")), Path("a")), lesson="01", flags=["Late."]
    )
    marks = Marks({"01.1": ("passed", ""), "01.2": ("wrong", "=A1\n\x1b<b>")})
    for twin in twins:
        reports.add(twin, [(submission, marks)])
    return (folder / "totals.csv").read_text("utf-8-sig").splitlines()[:2]


@pytest.mark.parametrize(
    ("lms", "header", "row"),
    [
        ("Canvas", "Student,ID,SIS User ID,SIS Login ID,Section,Lesson 01", "é,7,,,,1"),
        (
            "Moodle",
            "Identifier,Full name,Grade,Maximum Grade,Last modified (grade),Notes",
            "Participant 7,é,1,2,,Late.",
        ),
        ("", "Student,ID,Lesson 01,Total,Out of,Notes", "é,7,1,1,2,Late."),
    ],
)
def test_totals_have_the_columns_that_the_lms_imports(lms, header, row, tmp_path):
    lines = report(tmp_path, Student("é", "7", lms))
    assert [lines[0], lines[1].replace('"', "")] == [header, row]


def test_a_student_s_text_stays_text_and_names_no_other_file(tmp_path):
    assert report(tmp_path, Student("=../<b>"))[1].startswith('"\'=../<b>"')
    row = table(tmp_path / "marks.csv")[1]
    assert (row["submission"], row["feedback"]) == ("'@a", "'=A1  <b>")
    assert sorted(os.listdir(tmp_path / "feedback")) == ["b (2).txt", "b.txt"]


@pytest.mark.parametrize(
    "members", [[], [Student("a", "1", "Moodle"), Student("b", "2", "Moodle")]]
)
def test_only_a_known_participant_s_number_reaches_moodle(members, tmp_path):
    group = Student("Red_team", "7", "Moodle")
    paths = [tmp_path / name for name in ("marks.csv", "totals.csv", "feedback")]
    work = Submission(StudentFile(Upload(Path("a")), Path("a")), lesson="01")
    reports = Reports(*paths, {group: members}, {"01": 1, "02": 3})
    reports.add(group, [(work, Marks({"01.1": ("passed", "")}))])
    rows = [(row["Identifier"], row["Grade"], row["Maximum Grade"]) for row in table(paths[1])]
    files = sorted(paths[2].iterdir())
    if members:
        assert rows == [("Participant 1", "1", "4"), ("Participant 2", "1", "4")]
        assert files[1].name == "b_2_assignsubmission_file_feedback.txt"
    else:
        assert (rows, files[0].name) == ([("", "1", "4")], "Red team_7.txt")
    assert "Lesson 02: 0 of 3 passed\nYou handed in no notebook" in files[0].read_text("utf-8")


def run_inside(sandbox, scratch, code):
    scratch.mkdir()
    command = [*sandbox.python(scratch), "-c", code]
    done = subprocess.run(
        command, env=sandbox.furnish(scratch), cwd=scratch, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("enabled", [pytest.param(True, marks=needs_bubblewrap), False])
def test_the_sandbox_is_what_hides_files_and_the_network(enabled, tmp_path, monkeypatch):
    home, library = tmp_path / "home", tmp_path / "home" / "library"
    private = ["secret", "course/notebooks/97_own.md", "library/class/other.ipynb"]
    shown = ["course/notebooks/checks/lesson_97.py", "library/module.py"]
    write(home, dict.fromkeys(private + shown, ""))
    for name, value in {"HOME": home, "PYTHONPATH": library, "SOME_TOKEN": "secret"}.items():
        monkeypatch.setenv(name, str(value))
    sandbox = Sandbox(home / "course/notebooks/checks", [library / "class"], enabled=enabled)
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"""
import json, os, socket, course_utils
paths = {{name: os.path.join({str(home)!r}, name) for name in {private + shown}}}
seen = [name for name, path in paths.items() if os.path.exists(path)]
writable = [name for name in seen if os.access(paths[name], os.W_OK)]
connected = socket.socket().connect_ex({server.getsockname()}) == 0
open("own", "w")
print(json.dumps([seen, writable, connected, "SOME_TOKEN" in os.environ]))"""
        found = json.loads(run_inside(sandbox, tmp_path / "scratch", code))
    exposed = [private + shown, private + shown, True, False]
    assert found == ([shown, [], False, False] if enabled else exposed)


@needs_bubblewrap
def test_the_system_and_the_package_are_read_only(tmp_path):
    paths = ["/", "/usr", "/etc", sys.prefix + "/lib", str(bundled_root() / "course_utils")]
    code = f"import os; print([os.access(path, os.W_OK) for path in {paths}])"
    found = run_inside(Sandbox(tmp_path / "checks", [], enabled=True), tmp_path / "scratch", code)
    assert found.strip() == str([False] * len(paths))


@needs_bubblewrap
def test_a_submission_can_read_weights_in_the_hub_s_default_layout(tmp_path, monkeypatch):
    if reason := missing_weights(download=False):
        pytest.skip(reason)
    cache = tmp_path / "hub"
    for place, content in fetched_files().items():
        digest = hashlib.sha256(bytes(place)).hexdigest()
        blob = cache / place.parts[0] / "blobs" / digest
        blob.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(content, blob)
        assert publish_blob_to_shared_store(
            blob_path=str(blob), xet_hash=digest, cache_dir=cache, expected_size=blob.stat().st_size
        )
        (cache / place).parent.mkdir(parents=True, exist_ok=True)
        (cache / place).symlink_to(f"../../blobs/{digest}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    assert all(path.is_relative_to(cache / "blobs") for path in fetched_files().values())
    code = "from course_utils.pretrained import missing_weights as m; print(m(download=True))"
    sandbox = Sandbox(tmp_path / "checks", [], enabled=True)
    assert run_inside(sandbox, tmp_path / "scratch", code).strip() == "None"


def test_pip_does_not_run_even_without_the_sandbox(tmp_path):
    code = """
import subprocess, sys
for pip in [["-m", "pip"], ["-c", "from pip._internal.cli.main import main; main()"]]:
    print(subprocess.run([sys.executable, *pip, "--version"], capture_output=True).stderr)"""
    said = run_inside(Sandbox(tmp_path, [], enabled=False), tmp_path / "scratch", code)
    assert said.count("ImportError: pip is switched off") == 2


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for bwrap is a shell script")
@pytest.mark.parametrize(
    ("installed", "words"), [(False, "apt install bubblewrap"), (True, "No permissions here")]
)
def test_without_a_working_bubblewrap_nothing_runs(installed, words, tmp_path, monkeypatch):
    if installed:
        write(tmp_path, {"bwrap": "#!/bin/sh\necho No permissions here >&2; exit 1"})
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CourseError, match=rf"(?s){words}.*--no-sandbox"):
        Sandbox(tmp_path, [], enabled=True)
