"""The ``course`` command. Each subcommand is a module with ``add_arguments`` and ``execute``."""

import argparse
import importlib
import io
import signal
import sys
from collections.abc import Sequence

from course_utils.cli.course import CourseError

_COMMANDS = {
    "run": "execute lessons, store their outputs and sync each pair",
    "sync": "carry edits of prose across each pair, without running it",
    "copy": "write a copy of the course, or bring one up to date",
    "progress": "show which exercises are passed, and which lesson comes next",
    "book": "render the book to book/_build/html",
    "link": "make the lessons install from a repository in Colab",
    "grade": "run submitted notebooks and mark their exercises",
}


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="course", description="From Tensors to Estimators")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if name in arguments[:1]:  # the others stay unimported, so that --help answers at once
            command = importlib.import_module(f"{__name__}.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(execute=command.execute)
            return subparser.parse_intermixed_args(arguments[1:])  # lessons may follow an option
    return parser.parse_args(arguments)  # which can only print help or an error


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return the exit status."""
    options = _parse(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console may lack the letters of a file's name
    # A kill or a closed terminal then unwinds as Ctrl-C does, and stops the kernels.
    endings = [signal.SIGTERM] if sys.platform == "win32" else [signal.SIGTERM, signal.SIGHUP]
    fatal = [ending for ending in endings if signal.getsignal(ending) == signal.SIG_DFL]
    for ending in fatal:
        signal.signal(ending, signal.default_int_handler)
    try:
        options.execute(options)
    except (CourseError, OSError) as error:
        print(f"course: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("course: interrupted. Unfinished work was not stored.", file=sys.stderr)
        return 130
    finally:
        for ending in fatal:
            signal.signal(ending, signal.SIG_DFL)
    return 0
