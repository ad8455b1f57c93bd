"""The ``course`` command."""

import argparse
import io
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from course_utils.publishing.course import CourseError, lessons_in, working_root

# Each command imports its own machinery, so that `course --help` answers at once.


def _run(options: argparse.Namespace) -> None:
    from course_utils.publishing.running import run_lessons

    run_lessons(lessons_in(working_root(), options.lessons))


def _sync(options: argparse.Namespace) -> None:
    from course_utils.publishing.running import sync_lessons

    sync_lessons(lessons_in(working_root(), options.lessons))


def _copy(options: argparse.Namespace) -> None:
    from course_utils.publishing.copying import copy_course

    print(copy_course(options.folder, solutions=not options.no_solutions))


def _book(options: argparse.Namespace) -> None:
    from course_utils.publishing.rendering import render_book

    print(f"Open {render_book(working_root())}")


def _link(options: argparse.Namespace) -> None:
    from course_utils.publishing.linking import link_course

    print(link_course(working_root(), options.url, options.branch))


def _grade(options: argparse.Namespace) -> None:
    from course_utils.publishing.grading.gradebook import grade

    grade(options.submissions, options.output, jobs=options.jobs, seconds=options.timeout)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="course", description="From Tensors to Estimators")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, action: object, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(action=action)
        return subparser

    for subparser in [
        command("run", _run, "execute lessons, store their outputs and sync each pair"),
        command("sync", _sync, "carry edits of prose across each pair, without running it"),
    ]:
        subparser.add_argument(
            "lessons", nargs="*", metavar="LESSON", help="number, name or path (default: all)"
        )

    copy = command("copy", _copy, "write a working copy of the course; never overwrites")
    copy.add_argument("folder", type=Path, metavar="DIR")
    copy.add_argument(
        "--no-solutions", action="store_true", help="leave the solutions out (they stay public)"
    )

    command("book", _book, "render the book to book/_build/html")

    link = command("link", _link, "make the lessons install from a repository in Colab")
    link.add_argument("url", metavar="URL", help="https://github.com/OWNER/REPOSITORY")
    link.add_argument("--branch", default="main", help="branch or tag (default: main)")

    grade = command("grade", _grade, "mark submitted notebooks; runs their code, and is no sandbox")
    grade.add_argument("submissions", type=Path, metavar="SUBMISSIONS", help="a folder or a file")
    grade.add_argument("--output", type=Path, default="gradebook.csv", help="default: %(default)s")
    grade.add_argument("--jobs", type=int, default=1, help="submissions at a time (default: 1)")
    grade.add_argument(
        "--timeout",
        type=float,
        default=60,
        metavar="SECONDS",
        help="limit for one cell or check; a whole notebook gets ten times this (default: 60)",
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return the exit status."""
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console may lack the letters of a file's name
    # A kill then unwinds as Ctrl-C does, and stops the kernels.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        options.action(options)
    except (CourseError, OSError) as error:
        print(f"course: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("course: interrupted. Unfinished work was not stored.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0
