"""The folder that a submission runs in: filling it with the student's files, and removing it."""

import errno
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from course_utils.cli.course import CourseError
from course_utils.cli.grading.students import StudentFile
from course_utils.cli.grading.uploads import LARGEST_FILE, STUDENT_LIMIT

# What a name from a zip can cause. Any other error, such as a full disk, is the machine's.
_BAD_NAME = {errno.ENAMETOOLONG, errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.EINVAL}


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Make a temporary folder, and remove it whatever a notebook has put there."""
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    try:
        yield Path(folder.name).resolve()
    finally:
        if sys.platform != "win32":  # Python's own removal recurses, and fails on deep folders
            subprocess.run(["rm", "-rf", folder.name], capture_output=True, start_new_session=True)
        with suppress(RecursionError):
            folder.cleanup()
    if shutil.disk_usage(tempfile.gettempdir()).free < LARGEST_FILE:
        raise CourseError(
            f"The disk of {tempfile.gettempdir()} is full, so right answers may fail."
        )


def lay_out(notebook: StudentFile, files: list[StudentFile], root: Path) -> Path:
    """Copy a student's files to ``root``, within the limits, and return the notebook's folder."""
    root.mkdir()
    folder = root
    with _unless_badly_named():
        (root / notebook.place.parent).mkdir(parents=True, exist_ok=True)
        folder = root / notebook.place.parent
    most, capacity = STUDENT_LIMIT
    # Modules first, then what lies near the top. Of two with one name, the later is kept.
    files = sorted(files, key=lambda f: (f.place.suffix != ".py", len(f.place.parts), f.serial))
    for file in files[:most]:
        if file.upload.fault or (size := file.upload.path.stat().st_size) > capacity:
            continue
        capacity -= size
        with _unless_badly_named():
            (root / file.place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file.upload.path, root / file.place)
    return folder


@contextmanager
def _unless_badly_named() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _BAD_NAME:
            raise
