"""Listing the files that were handed in, with each zip opened as if it were a folder."""

import errno
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from time import mktime
from typing import IO

from course_utils.cli.course import CourseError

#: The most files and bytes that are unpacked for a whole class, and from one student's zip.
CLASS_LIMIT = (20_000, 2 * 10**9)
STUDENT_LIMIT = (2_000, 200 * 10**6)
LARGEST_FILE = 50 * 10**6
_ZIP_DEPTH = 2
_DEEPEST_FOLDER = 30
_TOO_DEEP = f"Folders more than {_DEEPEST_FOLDER} deep are left out."
_LITTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class Upload:
    """A file: its name among the submissions, and where its bytes are or why there are none."""

    name: PurePosixPath
    path: Path = Path()
    modified: float = 0
    fault: str = ""


def list_uploads(source: Path, scratch: Path) -> list[Upload]:
    """List a folder, a zip, or one file with the modules beside it. Zips unpack to ``scratch``."""
    if not source.exists():
        raise CourseError(f"{source} does not exist. Name a folder, a zip or a notebook.")
    unpacker = _Unpacker(scratch)
    if source.is_dir():
        return unpacker.expand(list(_walk(source, PurePosixPath())), _ZIP_DEPTH)
    if source.suffix.lower() != ".zip":
        files = dict.fromkeys([source, *filter(Path.is_file, source.parent.glob("*.py"))])
        return [Upload(PurePosixPath(path.name), path) for path in files]
    uploads = unpacker.unpack(Upload(PurePosixPath(), source), CLASS_LIMIT)
    if faults := [upload.fault for upload in uploads if not upload.name.parts]:
        raise CourseError(f"{source} cannot be marked. {faults[0]}")
    return unpacker.expand(uploads, _ZIP_DEPTH)


def _walk(folder: Path, name: PurePosixPath) -> Iterator[Upload]:
    entries = [path for path in sorted(folder.iterdir()) if not _is_litter(path.name)]
    if len(name.parts) == 1 and not entries:
        yield Upload(name, fault="This folder holds no notebook.")
    for path in entries:
        if name.parts and path.is_symlink():  # a student's link could lead to the marker's files
            yield Upload(name / path.name, fault="A symbolic link is not followed.")
        elif path.is_dir() and len(name.parts) >= _DEEPEST_FOLDER:
            yield Upload(name / path.name, fault=_TOO_DEEP)
        elif path.is_dir():
            yield from _walk(path, name / path.name)
        elif path.is_file():
            yield Upload(name / path.name, path, path.stat().st_mtime)


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name in _LITTER


class _Unpacker:
    """Stores each member under a serial number, so that no name can lead out of ``scratch``."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.count = self.size = 0

    def expand(self, uploads: list[Upload], depth: int) -> list[Upload]:
        """Replace each zip by its members, unless it is data for a notebook to open."""
        expanded = []
        has_notebooks = any(upload.name.suffix.lower() in (".ipynb", ".md") for upload in uploads)
        for upload in uploads:
            is_zip = upload.name.suffix.lower() == ".zip" and not upload.fault
            if depth and is_zip and not (has_notebooks and _is_data(upload.path, depth)):
                expanded += self.expand(self.unpack(upload, STUDENT_LIMIT), depth - 1)
            else:
                expanded.append(upload)
        return expanded

    def unpack(self, upload: Upload, limit: tuple[int, int]) -> list[Upload]:
        try:
            with zipfile.ZipFile(upload.path) as archive:
                members = [(info, name) for info in archive.infolist() if (name := _name_of(info))]
                # zipfile reads no more than a member's stated size, so the sum can be trusted.
                size = sum(info.file_size for info, _ in members)
                if excess := _excess(len(members), size, limit):
                    return [replace(upload, fault=f"The zip holds {excess}.")]
                self.size += size
                if excess := _excess(self.count + len(members), self.size, CLASS_LIMIT):
                    raise CourseError(f"With {upload.name}, the zips hold {excess}. Mark in parts.")
                stored = [self._store(archive, info, upload.name / name) for info, name in members]
                return stored or [replace(upload, fault="The zip is empty.")]
        except CourseError:
            raise
        except Exception as error:  # a password, and each kind of compression, has its own error
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise  # the disk's or a permission's, and no fault of the zip
            return [replace(upload, fault=f"The zip cannot be unpacked ({error}).")]

    def _store(
        self, archive: zipfile.ZipFile, info: zipfile.ZipInfo, name: PurePosixPath
    ) -> Upload:
        if len(name.parts) > _DEEPEST_FOLDER + 1:
            return Upload(PurePosixPath(*name.parts[: _DEEPEST_FOLDER + 1]), fault=_TOO_DEEP)
        self.count += 1
        path = self.scratch / str(self.count)
        with archive.open(info) as member, path.open("wb") as file:
            shutil.copyfileobj(member, file)
        return Upload(name, path, mktime((*info.date_time, 0, 0, -1)))


def _is_data(file: Path | IO[bytes], depth: int) -> bool:
    """Tell whether this is a sound zip with no notebook in it, looking ``depth`` zips deep."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = {_name_of(info).lower(): info for info in archive.infolist()}
            if any(".ipynb" in name for name in members):
                return False
            if sum(info.file_size for info in members.values()) > STUDENT_LIMIT[1]:
                return True  # too large to look into
            texts = (archive.read(info) for name, info in members.items() if name.endswith(".md"))
            if any(b"check(" in text for text in texts):
                return False
            zips = (archive.open(info) for name, info in members.items() if name.endswith(".zip"))
            return depth == 1 or all(_is_data(inner, depth - 1) for inner in zips)
    except Exception:  # unpacking it will say what is wrong
        return False


def _excess(count: int, size: int, limit: tuple[int, int]) -> str:
    if count > limit[0]:
        return f"more than {limit[0]:,} files"
    return f"more than {limit[1] // 10**6:,} MB" if size > limit[1] else ""


def _name_of(info: zipfile.ZipInfo) -> str:
    """Return a member's name as a relative path, or nothing for a folder or litter."""
    name = info.filename
    with suppress(UnicodeError):  # macOS writes UTF-8 and does not say so
        name = name.encode("cp437").decode()
    parts = [part for part in re.split(r"[/\\]", name.replace(":", "_")) if part.strip(".")]
    return "" if name.endswith(("/", "\\")) or any(map(_is_litter, parts)) else "/".join(parts)
