"""What a submission can see and change: its command line and its environment."""

import os
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import matplotlib

from course_utils.cli.course import CourseError
from course_utils.locations import PACKAGE, bundled_root
from course_utils.pretrained import cache_folder, fetched_files

_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys/devices/system/cpu", "/sys/fs/cgroup"]
_ETC = ["alternatives", "fonts", "group", "hosts", "ld.so.cache", "localtime", "passwd"]
_ISOLATION = ["--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent"]
# Any other variable may hold a token, which an error message could carry into the feedback.
_INHERITED = ("LANG", "LC_", "LD_LIBRARY_PATH", "SYSTEMROOT", "CUDA_", "OMP_", "OPENBLAS_", "TF_")
_WEIGHTS = "/hub"
_WAY_OUT = "or pass --no-sandbox, which runs the students' code with your permissions."


class Sandbox:
    """Starts Python under bubblewrap, or with ``enabled=False`` in a scratch folder alone.

    It shows the system, Python's environment and ``checks``, all read-only. The home folder and
    each ``private`` one stay hidden, even when they lie inside one of those.
    """

    def __init__(self, checks: Path, private: Iterable[Path], *, enabled: bool) -> None:
        self._bwrap = shutil.which("bwrap") if enabled else None
        if enabled and not self._bwrap:
            raise CourseError(
                "Submissions run under bubblewrap, which is not installed. It needs Linux, or WSL "
                f"on Windows. Install it (`sudo apt install bubblewrap`), {_WAY_OUT}"
            )
        if enabled:
            self._mounts = _mounts(checks, private)
            self._try_out()

    def python(self, scratch: Path) -> list[str]:
        """Return the command that starts a Python which can write to ``scratch`` alone."""
        if not self._bwrap:
            return [sys.executable]
        temporary, own = str(scratch / "tmp"), str(scratch)
        return [
            *[self._bwrap, *_ISOLATION, "--proc", "/proc", "--dev", "/dev"],
            *["--bind", temporary, "/tmp", "--bind", temporary, "/dev/shm"],
            *self._mounts,
            *["--bind", own, own, "--remount-ro", "/dev", "--remount-ro", "/"],
            *["--chdir", own, sys.executable],
        ]

    def furnish(self, scratch: Path) -> dict[str, str]:
        """Make a home and a temporary folder in ``scratch``, and return the environment."""
        home, temporary, stubs = (scratch / name for name in ("home", "tmp", "stubs"))
        for folder in (home, temporary, stubs):
            folder.mkdir()
        # First on the path, this is what any form of pip finds in place of itself.
        (stubs / "pip.py").write_text('raise ImportError("pip is switched off during marking")\n')
        for fonts in Path(matplotlib.get_cachedir()).glob("fontlist*.json"):
            shutil.copy(fonts, home)  # or each submission would search for fonts again
        # The worker must import this very package, which may be a copy's and not the installed one.
        is_wheel = bundled_root() == PACKAGE
        path = [stubs, *_python_path(), *([] if is_wheel else [PACKAGE.parent])]
        return {
            **{name: value for name, value in os.environ.items() if name.startswith(_INHERITED)},
            **dict.fromkeys(["HOME", "USERPROFILE", "MPLCONFIGDIR"], str(home)),
            "TMPDIR": "/tmp" if self._bwrap else str(temporary),
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()]),
            "PYTHONPATH": os.pathsep.join(map(str, path)),
            "PYTHONUSERBASE": site.getuserbase(),
            "HF_HUB_CACHE": _WEIGHTS if self._bwrap else str(cache_folder() or home),
            "HF_HUB_OFFLINE": "1",
            "PYTHONBREAKPOINT": "0",
            "MPLBACKEND": "agg",
            "UV_PYTHON": str(stubs / "none"),
            "CONDA_DRY_RUN": "1",
        }

    def _try_out(self) -> None:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name).resolve()
            command = [*self.python(scratch), "-c", ""]
            trial = subprocess.run(command, env=self.furnish(scratch), capture_output=True)
        if trial.returncode:
            raise CourseError(
                f"bubblewrap cannot run here: {trial.stderr.decode(errors='replace').strip()}\n"
                "Containers and some systems forbid the user namespaces that it needs. Allow them "
                f"(book/marking.md says how), {_WAY_OUT}"
            )


def _python_path() -> list[Path]:
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return [Path(entry).resolve() for entry in entries if entry]


def _mounts(checks: Path, private: Iterable[Path]) -> list[str]:
    """Return bubblewrap's options for the files. The nearest listed folder decides for each."""
    hidden = {Path.home(), Path.cwd(), Path(tempfile.gettempdir()), bundled_root(), *private}
    hidden = {path.resolve() for path in hidden}
    needed: list[str | Path] = [*_SYSTEM, *(f"/etc/{name}" for name in _ETC)]
    needed += site.getsitepackages()
    needed += [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    # Not a whole prefix or checkout: either may be the folder that holds the submissions.
    for prefix in (sys.prefix, sys.base_prefix):
        needed += [Path(prefix, name) for name in ("bin", "lib", "lib64", "pyvenv.cfg")]
    needed += [PACKAGE, bundled_root() / "data", bundled_root() / "notebooks" / "checks", checks]
    needed += set(_python_path()) - hidden
    existing = [Path(path) for path in needed if os.path.exists(path)]
    shown = {*existing, *(path.resolve() for path in existing)}

    options: list[str | Path] = []
    visible: dict[Path, bool] = {}

    def inherits_view(path: Path) -> bool:
        return next((visible[parent] for parent in path.parents if parent in visible), False)

    for path in sorted(shown | set(filter(Path.is_dir, hidden))):
        visible[path] = path in shown
        if visible[path] != inherits_view(path):
            options += ["--ro-bind", path, path] if visible[path] else ["--tmpfs", path]
    # A virtual environment's Python may lead through a link elsewhere, as in ~/.local/bin.
    link = Path(sys.executable)
    while link.is_symlink() and inherits_view(link):
        link = Path(os.path.normpath(link.parent / link.readlink()))
    if not inherits_view(link):
        options += ["--symlink", link.resolve(), link]
    # File by file: the cache links to places outside a model's folder, among private models.
    for place, content in fetched_files().items():
        options += ["--ro-bind", content, Path(_WEIGHTS, place)]
    return list(map(str, options))
