"""From bytes to text."""

import re
import sys
from importlib import import_module, metadata
from types import ModuleType

import numpy as np

from course_utils.tabular.errors import TableError
from course_utils.tabular.layout import tidy

_CODE_PAGES = [*(f"cp{number}" for number in range(1250, 1258)), "mac-roman", "cp850"]
_CODE_PAGES += ["cp874", "cp932", "cp949", "gbk", "big5"]
# The sign in £5 or m³ tells too little about a code page to stop for.
_WORD = rb"[@-\xff]{3,}|[\xc0-\xff]{2}"
# What chardet lets pass and no Western word has: ñ before no vowel, or a sign among its letters.
_POLISH = rb"(?i)[a-z][\xd1\xf1](?![aeiouy\xc0-\xfc])|[a-z][\xb3\xb9\xbf][a-z]|[\xa3\xaf][a-z]{4}"


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """Return the text as tidy UTF-8."""
    if encoding is None and content.isascii() and b"\0" not in content:  # saves two large copies
        return re.sub(rb"\r\n?", b"\n", content) if b"\r" in content else content
    if not (encoding := encoding or _wide_encoding(content)):
        try:  # other text is hardly ever valid UTF-8 by chance
            return tidy(content.decode()).encode()
        except UnicodeDecodeError as error:
            _require_western(content, error.start)
        encoding = "cp1252"
    try:
        return tidy(content.decode(encoding)).encode()
    except (UnicodeError, LookupError) as error:
        raise TableError(f"It cannot be read as {encoding} ({error}). Pass encoding=.") from None


def _chardet() -> ModuleType:
    """Return the installed chardet. Colab may have loaded an older one before pip replaced it."""
    if import_module("chardet").__version__ != metadata.version("chardet"):
        for name in [name for name in sys.modules if name.partition(".")[0] == "chardet"]:
            del sys.modules[name]
    return import_module("chardet")


def _wide_encoding(content: bytes) -> str | None:
    """Return the form of UTF-16 or UTF-32, if the text is in one."""
    found = str(_chardet().detect(content[:1000])["encoding"]) if b"\0" in content[:1000] else ""
    return found if found.lower().startswith(("utf-16", "utf-32")) else None


def _require_western(content: bytes, fault: int) -> None:
    """Stop unless the text, which is not UTF-8 at the byte ``fault``, seems to be in cp1252."""
    first = int((np.frombuffer(content, np.int8) < 0).argmax())
    nearby = re.split(rb"[\0-\x1f,;|]", content[max(first - 100, 0) : first + 200_000])
    # English cells would outvote the few that tell one code page from another.
    cells = [cell for cell in dict.fromkeys(nearby) if not cell.isascii()]
    if 2 * sum(cell == cell.decode(errors="ignore").encode() for cell in cells) >= len(cells):
        line = len(content[: fault + 1].splitlines())
        raise TableError(f"Line {line} is not UTF-8, and other lines are. Retype it or delete it.")
    sample = b"\n".join([b"", *cells])  # at the very start, "BM" would be taken for a picture
    guesses = _chardet().detect_all(sample, ignore_threshold=True, include_encodings=_CODE_PAGES)
    scores = {str(guess["encoding"]).lower(): guess["confidence"] for guess in guesses}
    # The fewer the cells, the further another page must lead for chance to be ruled out.
    bar = (1.5 + 1 / len(cells) ** 2) * scores.get("windows-1252", 0)
    likeliest = next((page for page in scores if scores[page] > bar), "cp1252")
    other = "windows-1250" if re.search(_POLISH, sample) else likeliest
    for word in re.findall(_WORD, sample):
        meant, western = (word.decode(page, "replace") for page in (other, "cp1252"))
        if meant != western:
            raise TableError(
                f"This is not UTF-8. Name its encoding: {meant!r} needs encoding={other!r}, and "
                f"{western!r} needs 'cp1252'."
            )
