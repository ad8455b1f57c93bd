"""What every lesson starts with, and how it shows an error on purpose."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from course_utils.claims import explain_failed_claims

#: Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#555555", "#B8A800")

_PLOT_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#555555",
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "figure.constrained_layout.use": True,
    "figure.dpi": 110,
    "figure.facecolor": "white",  # opaque, so that a figure reads on a dark page too
    "figure.figsize": (6.4, 3.4),
    "font.size": 10,
    "grid.color": "#DDDDDD",
    "image.cmap": "cividis",
    "legend.frameon": False,
    "lines.linewidth": 1.8,
}


def setup(seed: int = 42) -> None:
    """Start TensorFlow quietly, seed every generator and set the course's plot style.

    Call it before importing TensorFlow or Keras. A GPU's memory is then taken as it is needed,
    not all at once. In a notebook, a failed ``assert`` is then followed by what it claimed and
    what to try. Calling it again resets the seeds and the style, and nothing else.

    Examples
    --------
    >>> import random
    >>> from course_utils import setup
    >>> setup(seed=1)
    >>> first = random.random()
    >>> setup(seed=1)
    >>> random.random() == first
    True
    """
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # The variable, unlike set_memory_growth, also reaches the processes that a lesson starts.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    with _native_stderr_silenced():
        import keras
    import matplotlib

    if keras.backend.backend() != "tensorflow":
        raise RuntimeError(
            f"Keras is already running on {keras.backend.backend()}, and the course needs "
            "TensorFlow. Restart Python and call setup() before importing Keras."
        )
    keras.utils.set_random_seed(seed)
    matplotlib.rcParams.update(_PLOT_STYLE)  # type: ignore[arg-type]
    explain_failed_claims()
    _draw_for_sharp_screens()


@contextmanager
def raises(expected: type[Exception], match: str) -> Iterator[None]:
    """Run a block that must fail, and print the error's type and the words that matched.

    Parameters
    ----------
    expected
        The type of error. Any other passes through.
    match
        A regular expression to find in the error's message.

    Raises
    ------
    AssertionError
        If the block does not fail, or fails with other words.

    Examples
    --------
    >>> from course_utils import raises
    >>> with raises(ValueError, match="invalid literal"):
    ...     int("seven")
    ValueError: invalid literal …
    """
    try:
        yield
    except expected as error:
        message = str(error).strip()
        found = re.search(match, message)
        if found is None:
            raise AssertionError(
                f"The block raised {type(error).__name__}, but {match!r} is not in its message."
            ) from error
        before = "… " if found.start() > 0 else ""
        after = " …" if found.end() < len(message) else ""
        print(f"{type(error).__name__}: {before}{found.group()}{after}")
    else:
        raise AssertionError(f"The block should have raised {expected.__name__}, and did not.")


def _draw_for_sharp_screens() -> None:
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(shell := ipython.get_ipython(), "kernel"):
        shell.run_line_magic("config", "InlineBackend.figure_formats = ['retina']")


@contextmanager
def _native_stderr_silenced() -> Iterator[None]:
    # TensorFlow's first lines come from C++, before it reads its log level.
    original = os.dup(2)
    try:
        with open(os.devnull, "wb") as sink:
            os.dup2(sink.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
