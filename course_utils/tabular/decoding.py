"""From bytes to text."""

import re
from contextlib import suppress

import chardet
import numpy as np

from course_utils.tabular.errors import TableError
from course_utils.tabular.layout import tidy

#: How many times likelier than Western text another reading must be, to be taken seriously.
_LEAD = 2.5
# ASCII words tell nothing about a code page, and a sign in £5 or m³ too little.
_WORD = rb"[@-\xff]{3,}|[\xc0-\xff]{2}"
# chardet gives ñ and the Polish ń one score, though only the first must stand before a vowel.
_POLISH_N = rb"(?i)[a-z][\xd1\xf1](?![aeiouy\xc0-\xfc])"


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """Return the text as tidy UTF-8."""
    if encoding is None and content.isascii() and b"\0" not in content:  # saves two large copies
        return re.sub(rb"\r\n?", b"\n", content) if b"\r" in content else content
    if not (encoding := encoding or _wide_encoding(content)):
        with suppress(UnicodeError):  # other text is hardly ever valid UTF-8 by chance
            return tidy(content.decode()).encode()
        _require_western(content)
        encoding = "cp1252"
    try:
        return tidy(content.decode(encoding)).encode()
    except (UnicodeError, LookupError) as error:
        raise TableError(f"It cannot be read as {encoding} ({error}). Pass encoding=.") from None


def _wide_encoding(content: bytes) -> str | None:
    """Return the form of UTF-16 or UTF-32, if the text is in one."""
    found = str(chardet.detect(content[:1000])["encoding"]) if b"\0" in content[:1000] else ""
    return found if found.lower().startswith(("utf-16", "utf-32")) else None


def _require_western(content: bytes) -> None:
    """Ask for the encoding where a code page other than cp1252 may be meant."""
    first = int((np.frombuffer(content, np.int8) < 0).argmax())
    words = re.findall(_WORD, content[max(first - 100, 0) : first + 200_000])
    sample = b" ".join(word for word in dict.fromkeys(words) if not word.isascii())
    guesses = chardet.detect_all(sample, ignore_threshold=True)
    scores = {str(guess["encoding"]).lower(): guess["confidence"] for guess in guesses}
    bar = _LEAD * max(scores.get("windows-1252", 0), scores.get("iso-8859-1", 0))
    likelier = (e for e in scores if re.match("windows|cp9|gb|big", e) and scores[e] > bar)
    other = "windows-1250" if re.search(_POLISH_N, sample) else next(likelier, "cp1252")
    readings = (sample.decode(page, "replace").split(" ") for page in (other, "cp1252"))
    for meant, western in zip(*readings, strict=False):
        if meant != western:
            raise TableError(
                f"This is not UTF-8. Name its encoding: {meant!r} needs encoding={other!r}, and "
                f"{western!r} needs 'cp1252'."
            )
