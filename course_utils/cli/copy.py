"""``course copy``: write a copy of the course, or update one, and never lose a reader's work."""

import os
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nbformat import NotebookNode

from course_utils.cli.course import CourseError, Lesson, current_root, lessons_in
from course_utils.cli.lessons import pairs
from course_utils.cli.lessons.solutions import holds_solutions, remove_solutions
from course_utils.cli.lessons.template import apply_template, repository_file
from course_utils.cli.manifest import digest, manifest_file, read_manifest
from course_utils.cli.supporting import files_under, supporting_files
from course_utils.locations import PACKAGE, bundled_root

_EDITED = "Edited, so left alone"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument(
        "lessons", nargs="*", metavar="LESSON", help="default: all, or those DIR was given before"
    )
    parser.add_argument("--no-solutions", action="store_true", help="leave the solutions out")
    parser.add_argument("--update", action="store_true", help="also replace what is not edited")


def execute(options: Namespace) -> None:
    folder = options.folder.resolve()
    source = bundled_root() if folder == current_root() else current_root()
    if folder == source or (folder == bundled_root() and not manifest_file(folder).exists()):
        raise CourseError(f"{folder} is the course itself. Name another folder.")
    if folder.is_file():
        raise CourseError(f"{folder} is a file. Name a folder.")
    if options.no_solutions and (kept := list(filter(holds_solutions, lessons_in(folder)))):
        raise CourseError(f"{kept[0].name} in {folder} holds solutions. Name an empty folder.")
    copy = _Copy(source, folder, update=options.update)
    copy.manifest.solutions &= not options.no_solutions
    lessons = copy.choose(options.lessons)
    print(f"From {source} to {folder}{'' if copy.manifest.solutions else ', without solutions'}")
    try:
        copy.write(lessons)
    finally:  # what was written before an error is there all the same
        for outcome, names in copy.report.items():
            print(f"{outcome}: {', '.join(dict.fromkeys(names))}")
    if _EDITED in copy.report:
        print("To get the course's version of one as well, rename yours and copy again.")


class _Copy:
    """One run of the command. ``report`` lists the lessons and files by what became of them."""

    def __init__(self, source: Path, root: Path, *, update: bool) -> None:
        self.source, self.root, self.update = source, root, update
        self.present = {lesson.name: lesson for lesson in lessons_in(root)}
        self.manifest = read_manifest(root)
        #: The digests of what the source was given, if it is a copy in its turn.
        self.received = read_manifest(source).digests if manifest_file(source).exists() else None
        self.report: dict[str, list[str]] = defaultdict(list)
        if self.manifest.from_copy and not manifest_file(source).exists():
            raise CourseError(
                f"{root} was made from someone's own copy of the course, and {source} holds the "
                "packaged lessons. Run this command inside that copy."
            )
        self.manifest.from_copy |= not self.present and manifest_file(source).exists()

    def choose(self, wanted: Sequence[str]) -> list[Lesson]:
        """Return the source's lessons to copy, and remember the choice for the next time."""
        lessons, chosen = lessons_in(self.source, wanted), self.manifest.lessons
        if wanted and (chosen or not self.present):
            self.manifest.lessons = sorted({*chosen, *(lesson.number for lesson in lessons)})
        elif chosen:
            if others := [lesson.number for lesson in lessons if lesson.number not in chosen]:
                self.report["Not in this copy until you name them"] = others
            lessons = [lesson for lesson in lessons if lesson.number in chosen]
        return [lesson for lesson in lessons if not self._number_is_taken(lesson)]

    def write(self, lessons: list[Lesson]) -> None:
        # Read first, so that a fault in one lesson stops the command before it writes anything.
        due = [(pair, self._read(lesson)) for lesson in lessons if (pair := self._target(lesson))]
        files = supporting_files(self.source, lessons)
        link = repository_file(self.source / "notebooks")
        if self.manifest.solutions and link.exists():  # or its badges would open the solutions
            files[link.relative_to(self.source)] = link
        course = self._lessons_to_link(lessons)
        (self.root / "notebooks").mkdir(parents=True, exist_ok=True)
        try:
            for name, original in files.items():
                content = original.read_bytes()
                is_new = not (self.root / name).exists()
                self._write_file(name, content)
                if is_new and (self.present or not self._is_routine(name, content)):
                    self.report["Other files added"].append(name.as_posix())
            for name in files_under(self.root / PACKAGE.name):
                module = self.root / PACKAGE.name / name
                if self.update and PACKAGE.name / name not in files and self._unedited(module):
                    module.unlink()
            for pair, notebook in due:
                self._write_lesson(pair, notebook, course)
        finally:
            self.manifest.save(self.root)
        for lesson in lessons_in(self.root):
            if not lesson.notebook.exists():
                self._restore_notebook(lesson)

    def _lessons_to_link(self, lessons: list[Lesson]) -> list[Lesson]:
        """Return a lesson for each number, preferring the source's to one that a reader renamed."""
        names = {lesson.name for lesson in lessons_in(self.source)}
        everything = sorted([*lessons, *self.present.values()], key=lambda one: one.name in names)
        return list({lesson.number: lesson for lesson in everything}.values())

    def _is_routine(self, name: Path, content: bytes) -> bool:
        """Tell whether a first copy need not name a file, because it is the course's own."""
        if name.match("notebooks/checks/lesson_[0-9][0-9].py"):
            return True
        if name.parts[0] == "data" or name.is_relative_to("notebooks/checks"):
            return False
        if self.received is not None:
            return digest(content) in self.received
        # A clone has no record of what is the course's, so a handout from one names more.
        return self.manifest.solutions or (name.parts[0], name.suffix) == (PACKAGE.name, ".py")

    def _unedited(self, path: Path) -> bool:
        return digest(path.read_bytes()) in self.manifest.digests

    def _number_is_taken(self, lesson: Lesson) -> bool:
        """Tell whether the copy has another lesson of this number, with checks of its own."""
        for own in self.present.values():
            rival = own.number == lesson.number and lesson.name not in self.present
            if rival and own.checks.exists() and not self._unedited(own.checks):
                self.report["Not added, because a lesson of yours has its number"] += [lesson.name]
                return True
        return False

    def _target(self, lesson: Lesson) -> pairs.Pair | None:
        """Return the copy's pair of files for a lesson, if it may be written."""
        # A pair is kept or written whole: a fresh .md would replace the cells of a reader's .ipynb.
        if lesson.name in self.present and not self.update:
            self.report["Already there (--update brings fixes)"].append(lesson.number)
            return None
        with suppress(CourseError):  # a damaged file may still hold work
            pair = pairs.Pair(Lesson(self.root / "notebooks", lesson.name))
            if self.manifest.untouched(pair):
                return pair
        self.report[_EDITED].append(lesson.name)
        return None

    def _read(self, lesson: Lesson) -> NotebookNode:
        notebook = pairs.Pair(lesson).executed()
        if not self.manifest.solutions:
            remove_solutions(notebook, lesson)
        return notebook

    def _write_file(self, name: Path, content: bytes) -> None:
        path = self.root / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            pairs.write_together({path: content})
        elif path.read_bytes() != content:
            if not (self.update and self._unedited(path)):
                if self.update:
                    self.report[_EDITED].append(name.as_posix())
                return
            pairs.write_together({path: content})
            shown = PACKAGE.name if name.is_relative_to(PACKAGE.name) else name.as_posix()
            self.report["Other files updated"].append(shown)
        self.manifest.digests.append(digest(content))

    def _write_lesson(self, pair: pairs.Pair, notebook: NotebookNode, course: list[Lesson]) -> None:
        apply_template(notebook, pair.lesson, course)
        cells = pairs.digest(notebook)
        edition = digest(repr([cells, *(cell.get("outputs") for cell in notebook.cells)]).encode())
        if pair.digests == {cells} and edition in self.manifest.digests:
            self.report["Up to date"].append(pair.lesson.number)  # the reader's outputs stay
            return
        self.report["Updated" if pair.digests else "Added"].append(pair.lesson.number)
        self.manifest.digests += [cells, edition]
        pair.save(notebook)

    def _restore_notebook(self, lesson: Lesson) -> None:
        """Make a lost ``.ipynb`` again from the reader's ``.md``."""
        try:
            notebook = pairs.read(lesson.markdown)
        except CourseError as error:  # one damaged lesson must not keep a reader from the others
            self.report[f"Could not restore {lesson.notebook.name}"].append(str(error))
            return
        original = Lesson(self.source / "notebooks", lesson.name).notebook
        if original.exists():
            pairs.carry_outputs(pairs.read(original), notebook)
        lesson.notebook.write_bytes(pairs.render(notebook)[0])
        # JupyterLab refuses a pair whose .ipynb is the newer.
        os.utime(lesson.notebook, ns=(lesson.markdown.stat().st_mtime_ns,) * 2)
        self.report["Restored from its .md"].append(lesson.notebook.name)
