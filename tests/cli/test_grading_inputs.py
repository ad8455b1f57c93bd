"""What `course grade` makes of the files that it is given, before any code runs."""

import errno
import io
import json
import os
import zipfile

import pytest

from course_utils.cli import main
from course_utils.cli.course import CourseError
from course_utils.cli.grading import uploads
from course_utils.cli.grading.students import Student, find_students
from course_utils.cli.grading.submissions import Assignment, read_submissions
from course_utils.cli.grading.worksheet import find_participants
from course_utils.locations import bundled_root

LESSON = bundled_root() / "notebooks" / "01_tensors_and_variables.ipynb"
MARKDOWN = LESSON.with_suffix(".md").read_text("utf-8")
COURSE = Assignment(bundled_root(), [], [])


def notebook(*sources):
    return json.dumps({"cells": [{"cell_type": "code", "source": text} for text in sources]})


def version(label, lesson="01"):
    return notebook(label, f'check("{lesson}.1", answer)')


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.fixture(params=["zip", "folder"])
def hand_in(request, tmp_path):
    """Return a function that gives each student's files, from a zip and from a folder."""

    def students_of(files):
        source = tmp_path / ("class.zip" if request.param == "zip" else "class")
        for name, data in ({"": zipped(files)} if request.param == "zip" else files).items():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).write_bytes(data.encode() if isinstance(data, str) else data)
        (tmp_path / "scratch").mkdir()
        return find_students(source, tmp_path / "scratch")

    return students_of


def places(students):
    return {student: sorted(str(file.place) for file in students[student]) for student in students}


def read(students, assignment=COURSE):
    return {student.name: read_submissions(students[student], assignment) for student in students}


def read_one(path):
    [[found]] = read(find_students(path, path.parent)).values()
    return found


@pytest.mark.parametrize("folder", ["", "submissions/"])
def test_canvas_names_give_the_student_and_the_file_s_own_name(hand_in, folder):
    names = [
        "studentone_11_501_01_tensors.ipynb",
        "studentone_11_502_helpers-2.py",
        "étudiant_two_LATE_12_503_week_1_2_work.ipynb",
        "studentthree_13_text.html",
        "LATE_anon_aB3x9_504_work.ipynb",
        "__MACOSX/._studentone_11_501_01_tensors.ipynb",
    ]
    students = hand_in({folder + name: version("a") for name in names})
    assert places(students) == {
        Student("studentone", "11", "Canvas"): ["01_tensors.ipynb", "helpers.py"],
        Student("étudiant_two", "12", "Canvas"): ["week_1_2_work.ipynb"],
        Student("studentthree", "13", "Canvas"): ["studentthree_13_text.html"],
        Student("anon_aB3x9", "anon_aB3x9", "Canvas"): ["work.ipynb"],
    }
    late = {name for name, [found] in read(students).items() if found.flags == ["Late."]}
    assert late == {"étudiant_two", "anon_aB3x9"}


@pytest.mark.parametrize("ending", ["_file_/", "_file/", "_file_"])
def test_each_form_of_moodle_s_names_is_read(hand_in, ending):
    prefix = f"学生 One_4711_assignsubmission{ending}"
    students = hand_in({f"{prefix}work.ipynb": "", f"{prefix}helpers.py": ""})
    assert places(students) == {Student("学生 One", "4711", "Moodle"): ["helpers.py", "work.ipynb"]}


def test_files_that_only_look_like_canvas_s_keep_their_students_apart(hand_in):
    names = ["a/week_1_2_x.ipynb", "b/week_1_2_x.ipynb", "2027_1_c.ipynb", "2027_1_d.ipynb"]
    names += ["student-1.ipynb", "student-2.ipynb", "lesson_01_1_e.ipynb", "lesson_01_1_f.ipynb"]
    assert len(hand_in(dict.fromkeys(names, ""))) == len(names)


def test_a_zip_inside_is_opened_and_a_bad_one_costs_its_student_alone(hand_in):
    inner = zipped({"hw/work.ipynb": version("a"), "hw/my/tools.py": "", "hw/.git/HEAD": ""})
    crowded = zipped({f"{n}.txt": "" for n in range(2001)})
    files = {"one_1_5_hw.zip": inner, "two_2_6_hw.zip": inner[:60], "three_3_7_hw.zip": crowded}
    students = hand_in(files)
    assert places(students)[Student("one", "1", "Canvas")] == [
        "hw.zip/hw/my/tools.py",
        "hw.zip/hw/work.ipynb",
    ]
    found = read(students)
    assert found["one"][0].lesson == "01"
    assert "cannot be unpacked" in found["two"][0].reason
    assert "more than 2,000 files" in found["three"][0].reason


@pytest.mark.parametrize(
    "content", [{"a.csv": "", "README.md": "Data."}, {"a.zip": zipped({"a": ""})}]
)
def test_a_data_archive_stays_whole_and_a_zip_of_work_is_opened(hand_in, content):
    files = {"a/work.ipynb": version("a"), "a/data.zip": zipped(content)}
    files |= {"b/md.zip": zipped({"01.md": MARKDOWN})}
    files |= {"c/outer.zip": zipped({"inner.zip": zipped({"work.ipynb": version("c")})})}
    assert places(hand_in(files)) == {
        Student("a"): ["data.zip", "work.ipynb"],
        Student("b"): ["md.zip/01.md"],
        Student("c"): ["outer.zip/inner.zip/work.ipynb"],
    }


def test_deep_folders_are_left_out_and_the_notebook_stays(hand_in):
    students = hand_in({"a/work.ipynb": version("a"), "a/" + "x/" * 80 + "log": "", "b.md": ""})
    work, deep = read(students)["a"]
    assert work.lesson == "01" and "more than 30 deep" in deep.reason


def test_a_full_disk_is_not_blamed_on_a_student_s_zip(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "a.zip").write_bytes(zipped({"work.ipynb": version("a")}))
    monkeypatch.setattr("shutil.copyfileobj", full)
    with pytest.raises(OSError, match="No space"):
        find_students(tmp_path, tmp_path)


def participants(tmp_path, worksheet, *folders):
    (tmp_path / "sheet.csv").write_text(worksheet, "utf-8-sig")
    students = [Student(name, number, "Moodle") for name, number in folders]
    found = find_participants(students, tmp_path / "sheet.csv")
    return [[one.id for one in found[student]] for student in students]


def test_a_group_s_marks_go_to_its_members_and_not_to_its_number(tmp_path):
    sheet = "Identifier,Full name,Group\n"
    sheet += "Participant 1,a,R&D_1\nParticipant 2,b,R&D_1\nParticipant 7,c,Blue\n"
    assert participants(tmp_path, sheet, ("Ramp;D 1", "7"), ("Blue", "1")) == [["1", "2"], ["7"]]
    with pytest.raises(CourseError, match="too alike"):
        participants(tmp_path, sheet, ("Blue", "1"), ("Blue!", "2"))


def test_a_participant_needs_the_worksheet_s_number_and_name(tmp_path):
    sheet = "Identifier,Full name\nParticipant 7,é O'Two\n"
    assert participants(tmp_path, sheet, ("é OTwo", "7")) == [["7"]]
    assert participants(tmp_path, "Identifier\nParticipant 7", ("Participant", "7")) == [["7"]]
    with pytest.raises(CourseError, match="no row for 'Blue'"):
        participants(tmp_path, sheet, ("Blue", "7"))
    with pytest.raises(CourseError, match="column Identifier"):
        participants(tmp_path, "ID\n7", ("Blue", "7"))


def test_no_name_in_a_zip_leads_out_of_the_scratch_folder(tmp_path):
    names = ["../../a.ipynb", f"{tmp_path}/b.ipynb", "c\\..\\..\\c.ipynb", "C:/d.ipynb"]
    names += ["e_1_2_../e.ipynb", "f_1_assignsubmission_file_../f.ipynb"]
    (source := tmp_path / "class.zip").write_bytes(zipped(dict.fromkeys(names, "")))
    (scratch := tmp_path / "deep" / "scratch").mkdir(parents=True)
    files = [file for own in find_students(source, scratch).values() for file in own]
    assert len(files) == len(names)
    assert all((scratch / file.place).resolve().is_relative_to(scratch) for file in files)
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {tmp_path, scratch}


@pytest.mark.parametrize("nested", [False, True])
def test_a_class_past_the_limit_is_refused_before_it_is_unpacked(nested, tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "CLASS_LIMIT", (10, 2 * 10**6))
    content = zipped({"zeros": bytes(3 * 10**6)})
    (source := tmp_path / "class.zip").write_bytes(
        zipped({"a.zip": content}) if nested else content
    )
    with pytest.raises(CourseError, match="more than 2 MB"):
        find_students(source, tmp_path)
    assert all(path.stat().st_size < 10**5 for path in tmp_path.iterdir())


def test_a_name_that_macos_zipped_keeps_its_letters(tmp_path):
    content = zipped({"xxtudiant.ipynb": ""}).replace(b"xx", "é".encode())
    (tmp_path / "class.zip").write_bytes(content)
    assert list(find_students(tmp_path / "class.zip", tmp_path)) == [Student("étudiant")]


def test_a_link_in_a_student_s_folder_is_not_followed(tmp_path):
    (tmp_path / "class" / "a").mkdir(parents=True)
    (tmp_path / "class" / "a" / "work.ipynb").symlink_to(LESSON)
    assert "symbolic link" in read_one(tmp_path / "class").reason


def test_a_loose_module_goes_to_the_notebooks_that_import_it(hand_in):
    files = {"a.ipynb": notebook("x = 1\nimport os, first"), "b.ipynb": notebook("second = 2")}
    files |= {"first.py": "from second import x", "second.py": "import first", "c.py": ""}
    assert places(hand_in(files | {"gradebook.csv": ""})) == {
        Student("a"): ["a.ipynb", "first.py", "second.py"],
        Student("b"): ["b.ipynb"],
        Student("c"): ["c.py"],
    }


def test_a_lone_notebook_takes_only_the_modules_that_it_imports(tmp_path):
    for name, text in {"a.ipynb": notebook("import mine"), "mine.py": "", "other.py": ""}.items():
        (tmp_path / name).write_text(text)
    students = find_students(tmp_path / "a.ipynb", tmp_path)
    assert places(students) == {Student("a"): ["a.ipynb", "mine.py"]}


@pytest.mark.parametrize(
    ("earlier", "latest"),
    [
        ("a_1_99_work-1.ipynb", "a_LATE_1_100_work.ipynb"),
        ("a_1_99_work.ipynb", "a_1_99_work-1.ipynb"),
        ("a_1_assignsubmission_file/x (2).ipynb", "a_1_assignsubmission_file/x (10).ipynb"),
    ],
)
def test_the_latest_version_counts_and_is_flagged(hand_in, earlier, latest):
    [found] = read(hand_in({latest: version("latest"), earlier: version("earlier")}))["a"]
    assert found.cells[0] == "latest"
    assert found.flags[-1] == f"Resubmitted: this is the latest, in place of {earlier}."


@pytest.mark.parametrize("number", ["01", "12"])
def test_a_number_in_a_name_orders_only_the_copies_of_that_name(tmp_path, number):
    (tmp_path / "a").mkdir()
    for name, time in [(f"lesson-{number}.ipynb", 1e9), (f"lesson-{number} solved.ipynb", 2e9)]:
        (tmp_path / "a" / name).write_text(version(name))
        os.utime(tmp_path / "a" / name, (time, time))
    assert read_one(tmp_path).name.endswith("solved.ipynb")


def test_an_untouched_lesson_never_replaces_work(hand_in):
    files = {"a_1_5_work.ipynb": version("work"), "a_1_9_work-1.ipynb": LESSON.read_bytes()}
    assert read(hand_in(files))["a"][0].cells[0] == "work"


def test_unnumbered_versions_go_by_their_time(tmp_path):
    (tmp_path / "a").mkdir()
    for name, time in [("final.ipynb", 2e9), ("first.ipynb", 1e9)]:
        (tmp_path / "a" / name).write_text(version(name))
        os.utime(tmp_path / "a" / name, (time, time))
    assert read_one(tmp_path).cells[0] == "final.ipynb"


@pytest.mark.parametrize("edited", [".md", ".ipynb"])
def test_of_a_pair_the_file_that_was_worked_on_counts(hand_in, edited):
    texts = {".md": MARKDOWN, ".ipynb": LESSON.read_text("utf-8")}
    texts[edited] = texts[edited].replace("    ...", "    return 1")
    files = {f"a/01{suffix}": text for suffix, text in texts.items()}
    files |= {"a/README.md": "```python\ndef standardise(x): 0\n```", "b/report.pdf": ""}
    found = read(hand_in(files))
    assert [(one.name, one.flags) for one in found["a"]] == [(f"a/01{edited}", [])]
    assert found["b"][0].reason == "There is no .ipynb or .md notebook, only report.pdf."


def test_another_lesson_is_flagged_unless_the_right_one_is_there_too(hand_in):
    files = {"a/01.ipynb": version("a", "02"), "b/x.ipynb": version("b", "02")}
    students = hand_in(files | {"b/y.ipynb": version("b", "01")})
    found = read(students, Assignment(bundled_root(), ["1"], []))
    assert [(one.refusal, one.reason) for one in found["a"] + found["b"]] == [
        ("wrong lesson", "This is lesson 02, not 01."),
        ("", ""),
    ]
    assert [one.lesson for one in read(students)["b"]] == ["01", "02"]


def test_a_lesson_that_the_course_lacks_is_not_taken_for_another(tmp_path):
    (tmp_path / "a.ipynb").write_text(notebook("def standardise(): 0", 'check("97.1", x)'))
    assert "lesson 97, which the course" in read_one(tmp_path).reason


def test_every_lesson_is_recognised_and_reads_the_same_in_both_forms(lesson):
    stored, text = read_one(lesson.notebook), read_one(lesson.markdown)
    assert (stored.lesson, text.lesson, stored.cells) == (lesson.number, lesson.number, text.cells)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("original", [LESSON, LESSON.with_suffix(".md")], ids=["ipynb", "md"])
def test_a_notebook_saved_by_a_windows_editor_reads_the_same(original, encoding, tmp_path):
    (tmp_path / original.name).write_text(original.read_text("utf-8"), encoding, newline="\r\n")
    assert read_one(tmp_path).cells == read_one(LESSON).cells


def test_markdown_in_a_code_page_is_not_guessed_at(tmp_path):
    (tmp_path / "a.md").write_text("# 01\n\nCafé", "cp1252")
    assert read_one(tmp_path).reason == "Line 3 is not UTF-8. Save the file as UTF-8."


def test_the_solutions_printed_in_exported_markdown_are_not_answers(tmp_path):
    lines = [line for line in MARKDOWN.splitlines() if not line.startswith("<!--")]
    (tmp_path / "a.md").write_text("\n".join(lines), "utf-8")
    cells = read_one(tmp_path).cells
    assert [cell for cell in cells if "def safe_mse" in cell] == [
        "def safe_mse(targets, predictions):\n    ..."
    ]


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.ipynb", "wb") as file:
        file.truncate(51 * 10**6)
    assert "larger than 50 MB" in read_one(tmp_path).reason


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("class.zip", b"<html>Please log in", "cannot be unpacked"),
        ("class.zip", zipped({}), "The zip is empty"),
        ("class.zip", zipped({"a.pdf": "", "b.docx": ""}), "only a.pdf"),
        ("class.tar.gz", b"", "no .ipynb or .md notebook"),
        ("a.ipynb", LESSON.read_bytes()[:500], "damaged"),
    ],
    ids=["no zip", "empty", "no notebooks", "tar", "cut short"],
)
def test_an_input_with_nothing_to_mark_is_an_error(name, content, words, tmp_path, capsys):
    (tmp_path / name).write_bytes(content)
    assert main(["grade", str(tmp_path / name), "--output", str(tmp_path / "marks.csv")]) == 1
    assert words in capsys.readouterr().err
    assert not (tmp_path / "marks.csv").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--output kept", "kept exists"),
        ("--totals kept", "kept exists"),
        ("--feedback .", ". exists"),
        ("--totals gradebook.csv", "different names"),
        ("--lesson 97", "no lesson '97'"),
        ("--lesson 97 --lesson 01", "no lesson '97'"),
        ("--exercises 1 --exercises 01.1", "Write it like"),
        ("--exercises 1", "Write it like"),
        ("--lesson 01 --exercises 02.1", "not in lesson 01"),
        ("--timeout 0", "positive"),
    ],
)
def test_a_bad_option_is_refused_and_nothing_changes(options, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept").write_text("edited by hand")
    assert main(["grade", str(LESSON), *options.split()]) == 1
    assert words in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["edited by hand"]
