"""`course copy`: an instructor's course, a handout, and updates to a student's copy."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_output

from course_utils.cli import main
from course_utils.cli.course import Lesson, lessons_in
from course_utils.cli.lessons import anatomy, pairs
from course_utils.cli.manifest import manifest_file
from course_utils.locations import bundled_root

STORED = Path(__file__).parents[1] / "stored"
LESSON = """\
# {number} · Tiny

First words.

```python tags=["setup"]
```

```python
answer = ...
```

<!-- #region -->
<details>
<summary>Hint</summary>
Think.
</details>

<details>
<summary>Solution</summary>
SECRET
</details>
<!-- #endregion -->
"""


def add_lesson(root, name):
    lesson = Lesson(root / "notebooks", name)
    lesson.checks.parent.mkdir(parents=True, exist_ok=True)
    lesson.checks.write_text(f"# checks of {name}\n")
    lesson.markdown.write_text(LESSON.format(number=lesson.number), "utf-8")
    pairs.Pair(lesson).save(pairs.read(lesson.markdown))
    return lesson


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """An instructor's course of three lessons, as the current folder."""
    root = tmp_path / "mine"
    for name in ("book/conf.py", "data/README.md", "course_utils/__init__.py"):
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(f"# my {name}\n")
    for name in ("01_tiny", "02_tiny", "50_tiny"):
        add_lesson(root, name)
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def copy(out, capsys):
    """Run the command on ``out``, and return what it printed."""

    def run(*arguments, status=0):
        capsys.readouterr()
        assert main(["copy", str(out), *arguments]) == status
        return "".join(capsys.readouterr())

    return run


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def fix_every_lesson(root):
    for lesson in lessons_in(root):
        edit(lesson.markdown, "First words", "Fixed words")


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def holds(folder, words):
    return [path.name for path, content in everything_in(folder).items() if words in content]


def numbers(root):
    return [lesson.number for lesson in lessons_in(root)]


def test_a_handout_has_the_chosen_lessons_as_their_author_left_them(mine, out, copy):
    fix_every_lesson(mine)
    (mine / "notebooks/checks/cases.csv").write_text("# checks of mine read this")
    for private in ("gradebook.csv", "notebooks/answers.ipynb", "book/_build/01.html"):
        (mine / private).parent.mkdir(exist_ok=True)
        (mine / private).write_text("SECRET")
    assert f"From {mine} " in copy("1", "--no-solutions", "50")
    first, last = lessons_in(out)
    assert pairs.Pair(first).in_step() and "Fixed words" in last.markdown.read_text("utf-8")
    assert "Next: [50 · Tiny](50_tiny.ipynb)" in first.markdown.read_text("utf-8")
    assert sorted(holds(out, b"# checks of")) == ["cases.csv", "lesson_01.py", "lesson_50.py"]
    assert len(holds(out, b"<summary>Hint")) == 4 and not holds(out, b"SECRET")
    assert "pip install" in (out / "README.md").read_text("utf-8")
    assert "pytest --nbval" in (out / ".github/workflows/nbval.yml").read_text("utf-8")


def test_a_mention_is_a_link_where_the_copy_has_its_lesson(mine, out, copy):
    words = "Lesson 02, lessons 01 and 50, `lesson 50` and the book's guide to tables"
    edit(lessons_in(mine)[0].markdown, "First words", words)
    assert main(["sync"]) == 0
    rest = (
        "lessons 01 and [50](50_tiny.ipynb), `lesson 50` and the book's [guide to tables](../book/"
    )
    assert f"[Lesson 02](02_tiny.ipynb), {rest}" in lessons_in(mine)[0].markdown.read_text("utf-8")
    copy("01", "50")
    assert f"Lesson 02, {rest}" in lessons_in(out)[0].markdown.read_text("utf-8")


def test_later_copies_remember_the_lessons_and_the_lack_of_solutions(mine, out, copy):
    copy("01", "--no-solutions")
    fix_every_lesson(mine)
    assert "until you name them: 02, 50" in copy("--update")
    assert numbers(out) == ["01"] and holds(out, b"Fixed words")
    copy("02")
    assert "Up to date: 02" in copy("--update")
    assert numbers(out) == ["01", "02"] and not holds(out, b"SECRET")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<summary>Solution", "<summary><b>solution 1</b>"),
        ("<details>\n<summary>Solution", "<details open>\n<summary>Solution"),
        ("SECRET", "<details>Why?</details> SECRET"),
        ("SECRET", "<!-- #endregion -->\n\nSECRET\n\n<!-- #region -->"),
    ],
)
def test_a_solution_that_would_remain_stops_the_handout(mine, out, copy, old, new):
    edit(lessons_in(mine)[-1].markdown, old, new)
    assert "solution in 50_tiny" in copy("--no-solutions", status=1) and not out.exists()


def test_an_exercise_that_its_author_solved_stops_the_handout(mine, out, copy):
    path = lessons_in(mine)[0].notebook
    notebook = pairs.read(path)
    notebook.cells[2].outputs = [new_output("stream", text="Exercise 01.1: passed.\n")]
    nbformat.write(notebook, path)
    assert "01.1 is solved" in copy("--no-solutions", status=1) and not out.exists()


def test_code_that_was_never_run_is_not_handed_out(mine, out, copy):
    edit(lessons_in(mine)[0].markdown, "answer = ...", "answer = 2")
    assert "course run 01" in copy(status=1) and not out.exists()


def test_a_folder_with_solutions_cannot_become_a_handout(mine, copy):
    copy("01")
    assert "holds solutions" in copy("--no-solutions", status=1)


def test_a_handout_links_to_its_own_repository_alone(mine, out, copy, monkeypatch):
    shutil.copy(bundled_root() / "pyproject.toml", mine)
    assert main(["link", "https://github.com/OWNER/SOLVED"]) == 0
    copy("--no-solutions")
    assert not holds(out, b"SOLVED")
    monkeypatch.chdir(out)
    assert main(["link", "https://github.com/OWNER/HANDOUT"]) == 0
    monkeypatch.chdir(mine)
    fix_every_lesson(mine)
    assert "Updated: 01, 02, 50" in copy("--update")
    text = lessons_in(out)[0].markdown.read_text("utf-8")
    assert text.count("OWNER/HANDOUT") == 2 and not holds(out, b"SOLVED")


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("notebook", "answer = ...", "answer = 42"),
        ("markdown", "answer = ...", "answer = 42"),
        ("notebook", "setup()", "setup(); import math"),
        ("markdown", "Next: ", "My note. Next: "),
        ("notebook", '"cells"', "<<<<<<< HEAD"),
    ],
)
def test_an_update_fixes_the_untouched_and_names_the_edited(mine, out, copy, file, old, new):
    copy()
    edited, *untouched = lessons_in(out)
    edit(getattr(edited, file), old, new)
    work = [path.read_bytes() for path in edited.files]
    fix_every_lesson(mine)
    assert "Already there" in copy() and not holds(out, b"Fixed words")
    for _ in range(2):
        assert "Edited, so left alone: 01_tiny\n" in copy("--update")
    assert [path.read_bytes() for path in edited.files] == work
    assert len(holds(out, b"Fixed words")) == 2 * len(untouched)


def test_a_lesson_that_was_only_run_keeps_its_outputs_until_there_is_a_fix(mine, out, copy):
    copy("01")
    path = lessons_in(out)[0].notebook
    notebook = pairs.read(path)
    notebook.cells[2].outputs = [new_output("stream", text="my output")]
    notebook.cells[2].metadata["scrolled"] = True
    nbformat.write(notebook, path)
    assert "Up to date: 01" in copy("--update") and holds(out, b"my output")
    fix_every_lesson(mine)
    assert "Updated: 01" in copy("--update") and len(holds(out, b"Fixed words")) == 2


def test_a_save_during_an_update_is_kept(mine, out, copy, monkeypatch):
    copy("01")
    fix_every_lesson(mine)
    path = lessons_in(out)[0].notebook
    monkeypatch.setattr(
        "course_utils.cli.copy.apply_template", lambda *_: edit(path, "answer = ...", "my answer")
    )
    assert "edited meanwhile" in copy("--update", status=1) and holds(out, b"my answer")


def test_an_update_treats_the_other_files_alike(mine, out, copy):
    for name in ("retired.py", "retired_and_edited.py"):
        (mine / "course_utils" / name).write_text(f"# {name}")
    copy("01")
    for path in (out / "book/conf.py", out / "course_utils/retired_and_edited.py"):
        path.write_text("# my edit")
    for path in mine.glob("course_utils/retired*"):
        path.unlink()
    for path in (mine / "book/conf.py", lessons_in(mine)[0].checks):
        path.write_text("# the fix")
    assert "left alone: book/conf.py" in copy("--update")
    assert holds(out, b"# the fix") == ["lesson_01.py"] and len(holds(out, b"# my edit")) == 2
    assert not (out / "course_utils/retired.py").exists()


def test_a_new_lesson_does_not_take_the_number_of_the_reader_s_own(mine, out, copy):
    copy()
    add_lesson(out, "21_own")
    add_lesson(mine, "21_new")
    add_lesson(mine, "22_new")
    assert "has its number: 21_new" in copy("--update")
    assert numbers(out) == ["01", "02", "21", "22", "50"] and holds(out, b"checks of 21_own")


def test_a_renamed_lesson_comes_back_fresh(mine, out, copy):
    copy("01")
    for path in lessons_in(out)[0].files:
        path.rename(path.with_stem("01_my_try"))
    copy()
    assert [lesson.name for lesson in lessons_in(out)] == ["01_my_try", "01_tiny"]


@pytest.mark.parametrize("name", ["02_old", "02_tiny_old"])
def test_links_lead_past_a_renamed_lesson(mine, out, copy, monkeypatch, name):
    copy()
    for path in lessons_in(out)[1].files:
        path.rename(path.with_stem(name))
    copy("--update")
    monkeypatch.chdir(out)
    assert main(["sync", "01", "02_tiny", "50"]) == 0
    assert not holds(out, f"({name}.ipynb)".encode())
    assert "Next: [50 · Tiny](50_tiny.ipynb)" in (out / "notebooks/02_tiny.md").read_text("utf-8")


@pytest.mark.parametrize("folder", ["data", "book", "course_utils", "notebooks/checks"])
@pytest.mark.parametrize("source", ["clone", "copy"])
def test_no_new_file_reaches_a_handout_unannounced(mine, out, copy, folder, source):
    if source == "copy":
        assert main(["copy", ".", "01"]) == 0
    (mine / folder / "first_exam.csv").write_text("1")
    assert f"{folder}/first_exam.csv" in copy("01", "--no-solutions")
    (mine / folder / "second_exam.csv").write_text("2")
    assert f"Other files added: {folder}/second_exam.csv\n" in copy("--update")


def test_the_packaged_lessons_never_replace_an_instructor_s(mine, out, copy, monkeypatch):
    assert main(["copy", ".", "01"]) == 0  # which makes it a copy
    copy("50")
    before = everything_in(out)
    monkeypatch.chdir(out)
    assert "own copy of the course" in copy("--update", status=1) and everything_in(out) == before


def test_a_damaged_manifest_is_named_and_a_lost_one_loses_no_work(mine, out, copy):
    copy("01", "--no-solutions")
    edit(lessons_in(out)[0].markdown, "answer = ...", "answer = 42")
    manifest_file(out).write_text("{")
    assert "is damaged" in copy("--update", status=1)
    manifest_file(out).unlink()
    copy("--update")
    assert holds(out, b"answer = 42") and not holds(out, b"SECRET")


@pytest.mark.parametrize("solved", [False, True])
def test_a_copy_made_with_release_0_1_is_updated_and_keeps_its_work(out, copy, solved):
    lesson = Lesson(out / "notebooks", "01_tensors_and_variables")
    stored = {
        lesson.markdown: "copied_lesson_01.md.txt",
        out / "book/conf.py": "copied_conf.py.txt",
    }
    for path, name in stored.items():
        path.parent.mkdir(parents=True)
        shutil.copy(STORED / name, path)
    lesson.notebook.write_bytes(pairs.render(pairs.read(lesson.markdown))[0])
    if solved:
        shutil.copy(STORED / "solved_lesson_01.ipynb.txt", lesson.notebook)
    before = [path.read_bytes() for path in lesson.files]
    assert (f"left alone: {lesson.name}" in copy("01", "--update")) == solved
    assert ([path.read_bytes() for path in lesson.files] == before) == solved
    assert (out / "book/conf.py").read_bytes() == (bundled_root() / "book/conf.py").read_bytes()
    assert b"<summary>Solution" not in lesson.markdown.read_bytes() and lesson.checks.exists()


def test_a_lost_notebook_is_restored_from_the_reader_s_markdown(out, copy):
    copy("01", "02", "03")
    annotated, solved, damaged = lessons_in(out)
    edit(annotated.markdown, "## Summary", "My note.\n\n## Summary")
    edit(solved.markdown, "    ...\n", "    return 7\n")
    damaged.markdown.write_bytes(b"")
    texts = [lesson.markdown.read_bytes() for lesson in (annotated, solved)]
    for lesson in (annotated, solved, damaged):
        lesson.notebook.unlink()
    assert f"{damaged.markdown.name} is empty" in copy()
    for lesson, text, outputs_kept in zip((annotated, solved), texts, (True, False), strict=True):
        assert pairs.Pair(lesson).in_step() and lesson.markdown.read_bytes() == text
        assert lesson.notebook.stat().st_mtime <= lesson.markdown.stat().st_mtime
        cells = anatomy.code_cells(pairs.read(lesson.notebook))
        assert any(cell.outputs for cell in cells) == outputs_kept


@pytest.mark.slow
def test_the_whole_course_without_solutions_has_the_same_code_and_hints(out, copy):
    copy("--no-solutions")
    for copied, original in zip(lessons_in(out), lessons_in(bundled_root()), strict=True):
        assert pairs.Pair(copied).in_step() and copied.checks.exists()
        ours, theirs = (anatomy.code_cells(pairs.read(x.notebook))[1:] for x in (copied, original))
        assert [(c.source, c.outputs) for c in ours] == [(c.source, c.outputs) for c in theirs]
        assert "<summary>Hint" in copied.markdown.read_text("utf-8")
    assert not holds(out / "notebooks", b"<summary>Solution")
