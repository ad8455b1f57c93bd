"""Where the course's own files are."""

from pathlib import Path


def bundled_root() -> Path:
    """Return the folder that holds ``notebooks/``, ``data/`` and ``book/``.

    A wheel carries them inside the package; a checkout has them beside it.
    """
    package = Path(__file__).resolve().parent
    return package if (package / "notebooks").is_dir() else package.parent
