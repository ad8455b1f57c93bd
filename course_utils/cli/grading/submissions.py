"""Reading a student's notebooks: which lesson each one is, and which version counts."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from course_utils.cli.course import CourseError, Lesson, lessons_in
from course_utils.cli.grading.students import StudentFile
from course_utils.cli.grading.uploads import LARGEST_FILE

_CHECK_CALL = re.compile(r"""\bcheck\(\s*\\?["'](\d\d)\.\d+\\?["'],\s*(\w*)""")
_DEFINITION = re.compile(r"(?m)^(?:def |class |(?=\w+ *=))(\w+)")
_STUB = re.compile(r"(?m)(?:^|=) *\.\.\.$")
_COPY_NUMBER = re.compile(r"(?:-| ?\()([1-9]\d*)\)?(?=[-( .])")


class Assignment:
    """A course, and the lessons and exercises of it that were set. None named means all."""

    def __init__(self, root: Path, lessons: Sequence[str], exercises: Sequence[str]) -> None:
        self.root = root
        self.exercises = list(exercises)
        for number in exercises:
            if not re.fullmatch(r"\d\d\.\d+", number):
                raise CourseError(f"There is no exercise {number!r}. Write it like 03.1.")
        wanted = lessons or [number[:2] for number in exercises]
        self.lessons = [found.number for found in lessons_in(root, wanted)] if wanted else []
        if strays := [number for number in exercises if number[:2] not in self.lessons]:
            raise CourseError(f"Exercise {strays[0]} is not in lesson {' or '.join(lessons)}.")
        self._answers: dict[str, set[str]] = {}
        self._lessons: dict[str, Lesson] = {}
        for found in lessons_in(root):
            self._lessons[found.number] = found
            files = filter(Path.exists, [found.markdown, found.notebook])
            text = "".join(path.read_text("utf-8", errors="replace") for path in files)
            self._answers[found.number] = {answer for _, answer in _CHECK_CALL.findall(text)}

    def lesson_of(self, code: str) -> str:
        """Go by what a notebook checks or else defines: its name is the first thing to change."""
        votes = Counter(lesson for lesson, _ in _CHECK_CALL.findall(code))
        if set_lessons := [lesson for lesson, _ in votes.most_common() if lesson in self.lessons]:
            return set_lessons[0]
        if not votes:
            defined = set(_DEFINITION.findall(code))
            votes = +Counter({n: len(defined & answers) for n, answers in self._answers.items()})
        return max(votes, key=lambda lesson: (votes[lesson], lesson in self.lessons), default="")

    def chosen_in(self, lesson: str) -> list[str]:
        return [number for number in self.exercises if number.startswith(lesson)]

    def has(self, lesson: str) -> bool:
        return lesson in self._answers

    def is_untouched(self, lesson: str, cells: list[str]) -> bool:
        """Tell whether a notebook has no code but the lesson's own. Set-up cells differ anyway."""
        if not self.has(lesson):
            return False
        path = self._lessons[lesson].files[0]
        own = {cell.strip() for cell in _code_cells(path.read_bytes(), path.suffix)}
        added = {cell.strip() for cell in cells} - own - {""}
        return all(cell.endswith("from course_utils import setup\n\nsetup()") for cell in added)


@dataclass
class Submission:
    """A notebook to run, or the ``refusal`` that takes the place of its marks, and the reason."""

    file: StudentFile
    cells: list[str] = field(default_factory=list)
    lesson: str = ""
    refusal: str = ""
    reason: str = ""
    flags: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.file.upload.name)


def read_submissions(files: list[StudentFile], assignment: Assignment) -> list[Submission]:
    """Return one student's latest notebook for each lesson, and whatever could not be read."""
    notebooks = [_read(file, assignment) for file in files if _is_notebook(file)]
    notebooks = _one_of_each_pair(notebooks)
    # Beside a notebook, Markdown that checks nothing is a README or a report.
    notebooks = [found for found in notebooks if not _is_prose(found)] or notebooks
    if not notebooks:
        names = ", ".join(file.upload.name.name for file in files[:5])
        reason = f"There is no .ipynb or .md notebook, only {names}."
        notebooks = [Submission(files[0], refusal="unreadable", reason=reason)]
    versions = defaultdict(list)
    for found in notebooks:
        versions[found.lesson or found.name].append(found)
    latest = []
    for _, rivals in sorted(versions.items()):
        found = _latest(rivals, assignment)
        if found.file.late:
            found.flags.append("Late.")
        if names := ", ".join(rival.name for rival in rivals if rival is not found):
            found.flags.append(f"Resubmitted: this is the latest, in place of {names}.")
        latest.append(found)
    if any(found.lesson in assignment.lessons for found in latest):
        return [found for found in latest if found.refusal != "wrong lesson"]
    return latest


def _is_notebook(file: StudentFile) -> bool:
    name = file.upload.name.name.lower()
    return bool(file.upload.fault) or ".ipynb" in name or name.endswith((".md", ".json"))


def _is_prose(found: Submission) -> bool:
    optional = found.file.upload.name.suffix.lower() in (".md", ".json")
    return optional and not _CHECK_CALL.search("\n".join(found.cells))


def _one_of_each_pair(notebooks: list[Submission]) -> list[Submission]:
    """Of a lesson's two files take the .ipynb, unless more of the .md's stubs are filled in."""
    pairs = defaultdict(list)
    for found in notebooks:
        pairs[found.file.place.parent, found.file.place.stem].append(found)
    kept = []
    for pair in pairs.values():
        two_forms = sorted(found.file.place.suffix for found in pair) == [".ipynb", ".md"]
        kept += [min(pair, key=_unworked)] if two_forms else pair
    return kept


def _unworked(found: Submission) -> tuple[bool, int, str]:
    return not found.lesson, _stubs_left(found), found.file.place.suffix


def _stubs_left(found: Submission) -> int:
    return len(_STUB.findall("\n".join(found.cells)))


def _latest(versions: list[Submission], assignment: Assignment) -> Submission:
    """Return the version of one lesson that counts."""
    if len(versions) == 1:
        return versions[0]
    worked = [found for found in versions if not assignment.is_untouched(found.lesson, found.cells)]
    # A number orders only the copies of one name, as work.ipynb and work (2).ipynb.
    copies = defaultdict(list)
    for found in worked or versions:
        copies[_COPY_NUMBER.sub("", found.file.place.name)].append(found)
    return max((max(same, key=_by_copy_number) for same in copies.values()), key=_by_time)


def _by_copy_number(found: Submission) -> tuple[int, list[int], tuple[int, float, int]]:
    # The time comes last, because downloading or copying a file resets it.
    numbers = [int(number) for number in _COPY_NUMBER.findall(found.file.place.name)]
    return found.file.serial, numbers, _by_time(found)


def _by_time(found: Submission) -> tuple[int, float, int]:
    # Moodle's zip gives every file the same time.
    return found.file.serial, found.file.upload.modified, -_stubs_left(found)


def _read(file: StudentFile, assignment: Assignment) -> Submission:
    def unreadable(reason: str) -> Submission:
        return Submission(file, refusal="unreadable", reason=reason)

    if file.upload.fault:
        return unreadable(file.upload.fault)
    if file.upload.path.stat().st_size > LARGEST_FILE:
        return unreadable(f"The file is larger than {LARGEST_FILE // 10**6} MB.")
    content = file.upload.path.read_bytes()  # a failure here is the machine's, and stops marking
    try:
        cells = _code_cells(content, file.upload.name.suffix.lower())
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        return unreadable(f"Line {line} is not UTF-8. Save the file as UTF-8.")
    except Exception as error:  # JSON and YAML errors share no other base
        reason = f"{type(error).__name__}: {str(error)[:200]}"
        return unreadable(f"The file is damaged, or is no notebook ({reason}).")
    lesson = assignment.lesson_of("\n".join(cells))
    if not lesson:
        return unreadable("It holds no exercise or answer from any lesson.")
    if assignment.lessons and lesson not in assignment.lessons:
        reason = f"This is lesson {lesson}, not {' or '.join(assignment.lessons)}."
        return Submission(file, cells, lesson, "wrong lesson", reason)
    if not assignment.has(lesson):
        reason = f"It is lesson {lesson}, which the course in {assignment.root} does not have."
        return Submission(file, cells, lesson, "unreadable", reason)
    return Submission(file, cells, lesson)


def _code_cells(content: bytes, suffix: str) -> list[str]:
    if suffix == ".md":
        import jupytext  # which takes two seconds, and most classes do not need it

        from course_utils.cli.lessons import anatomy

        text = content.decode(json.detect_encoding(content))  # UTF-8, or as its first bytes say
        # In a notebook exported as Markdown, the printed solutions would pass for code cells.
        cells = jupytext.reads(anatomy.SOLUTION.sub("", text), fmt="md").cells
    else:  # not nbformat: a notebook that breaks its schema in some detail can still be marked
        cells = json.loads(content)["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
