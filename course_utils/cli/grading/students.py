"""Telling whose each file is, from the names that Canvas, Moodle or a person gave it."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from course_utils.cli.grading.uploads import LARGEST_FILE, Upload, list_uploads

_CANVAS = re.compile(
    r"(?:(?P<name>.+?)_)??(?P<late>LATE_|late_)?(?P<id>(?(name)[1-9]\d*|anon_[^\W_]+))"
    r"_(?:(?P<serial>[1-9]\d*)_(?P<file>[^.].*)|(?:text|link)\.html)"
)
_MOODLE = re.compile(r"(?P<name>.+?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+_?\.*(?P<file>.*)")
_FILE_TYPE = re.compile(r"(?i)(?<=.)(\.ipynb.*|\.[a-z]{2,4})$")


@dataclass(frozen=True)
class Student:
    """Whoever handed something in. ``lms`` is "Canvas", "Moodle" or empty."""

    name: str
    id: str = ""
    lms: str = ""


@dataclass(frozen=True)
class StudentFile:
    """An upload, and the ``place`` that it had in its student's own folder."""

    upload: Upload
    place: PurePosixPath
    late: bool = False
    #: Canvas numbers uploads in the order of their arrival.
    serial: int = 0
    #: It lay among the class's files, with no folder or LMS prefix to say whose it is.
    loose: bool = False


def find_students(source: Path, scratch: Path) -> dict[Student, list[StudentFile]]:
    """Sort the files in ``source`` by student."""
    uploads = sorted(list_uploads(source, scratch), key=lambda upload: upload.name)
    zipped = source.suffix.lower() == ".zip" and source.is_file()
    classes = _class_folders(uploads, zipped=zipped)
    owned = [_owner(upload, in_class=upload.name.parts[0] in classes) for upload in uploads]
    loose = {file for _, file in owned if file.loose}
    modules = {file.place.stem: file for file in loose if file.place.suffix == ".py"}
    imports = {file: _imports(file, modules) for file in loose - set(modules.values())}
    ownerless = set().union(*imports.values())
    # A loose table or settings file is the marker's own, such as an earlier gradebook.
    ownerless |= {file for file in loose if file.place.suffix in (".csv", ".cfg")}
    if source.is_file() and not zipped:
        ownerless = {file for _, file in owned if file.upload.path != source}
    students: dict[Student, list[StudentFile]] = defaultdict(list)
    for student, file in owned:
        if file not in ownerless:
            students[student] += [file, *imports.get(file, [])]
    return {student: files + _under_first_names(files) for student, files in students.items()}


def _under_first_names(files: list[StudentFile]) -> list[StudentFile]:
    """Canvas renames a second data.zip to data-1.zip, but the notebook still opens data.zip."""
    places = {file.place for file in files}
    twins = []
    for file in files:
        if file.serial and file.place.suffix not in (".ipynb", ".md", ".json"):
            first = PurePosixPath(re.sub(r"-\d+(\.\w+)$", r"\1", str(file.place)))
            if first not in places and not file.upload.fault:
                twins.append(replace(file, place=first))
    return twins


def _class_folders(uploads: list[Upload], *, zipped: bool) -> set[str]:
    """Return the top folders that hold a class: a zip's only one, and exports from Canvas."""
    tops = {upload.name.parts[0] for upload in uploads}
    names = defaultdict(set)
    for top, second, *_ in (upload.name.parts for upload in uploads if upload.name.parent.parts):
        if match := _CANVAS.fullmatch(second):
            names[top].add(match["name"] or match["id"])
    if len(tops) == 1 and (zipped or names):
        return {top for top in tops if not _CANVAS.fullmatch(top)}
    return {top for top in names if len(names[top]) > 1}  # one name may be a student's own choice


def _owner(upload: Upload, *, in_class: bool) -> tuple[Student, StudentFile]:
    parts = upload.name.parts
    for depth, part in enumerate(parts, 1):
        if match := _MOODLE.fullmatch(part):
            place = PurePosixPath(match["file"], *parts[depth:])
            return Student(match["name"], match["id"] or "", "Moodle"), StudentFile(upload, place)
    top, *rest = parts[1:] if in_class and parts[1:] else parts
    if match := _CANVAS.fullmatch(top):
        # Canvas renames a second helpers.py to helpers-1.py, which could not be imported.
        place = PurePosixPath(re.sub(r"-\d+\.py$", ".py", match["file"] or top), *rest)
        file = StudentFile(upload, place, bool(match["late"]), int(match["serial"] or 0))
        return Student(match["name"] or match["id"], match["id"], "Canvas"), file
    name = top.removesuffix(".zip") if rest else _FILE_TYPE.sub("", top)
    return Student(name), StudentFile(upload, PurePosixPath(*rest or [top]), loose=not rest)


def _imports(file: StudentFile, modules: dict[str, StudentFile]) -> list[StudentFile]:
    """Return the modules that a loose file imports, directly or not. Names do not tell whose."""
    found = [file]
    for reader in found:  # the list grows as it is read
        if modules and not reader.upload.fault:
            with reader.upload.path.open(encoding="utf-8", errors="replace") as text:
                lines = re.findall(r"(?:from|import|%run) [\w ,]+", text.read(LARGEST_FILE))
            words = set(re.findall(r"\w+", " ".join(lines)))
            found += [modules[name] for name in words & set(modules) if modules[name] not in found]
    return found[1:]
