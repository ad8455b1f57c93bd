"""``course grade``: mark submitted notebooks with the checks of the current course."""

import os
import threading
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from course_utils.cli.course import CourseError, current_root
from course_utils.cli.grading.marking import Limits, Marker
from course_utils.cli.grading.reports import Reports, check_report_paths
from course_utils.cli.grading.sandbox import Sandbox
from course_utils.cli.grading.scratch import scratch_folder
from course_utils.cli.grading.students import Student, StudentFile, find_students
from course_utils.cli.grading.submissions import Assignment, Submission, read_submissions
from course_utils.cli.grading.trial import prove_set_up
from course_utils.cli.grading.worksheet import find_participants

_NO_WORKSHEET = (
    "Moodle's file names do not tell a group from a participant, so these reports will name no "
    "participant. For reports that Moodle can import, give its grading worksheet as --worksheet."
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("submissions", type=Path, metavar="SUBMISSIONS", help="a zip, a folder or a notebook")
    add("--lesson", action="append", default=[], metavar="NN", help="each lesson that was set")
    add("--exercises", action="extend", nargs="+", default=[], metavar="NN.1", help="only these")
    add("--output", type=Path, default="gradebook.csv", metavar="CSV", help="default: %(default)s")
    add("--totals", type=Path, metavar="CSV", help="write a row for each student, for an LMS")
    add("--feedback", type=Path, metavar="DIR", help="write a text file for each student")
    add("--worksheet", type=Path, metavar="CSV", help="Moodle's grading worksheet: who is who")
    add("--jobs", type=int, default=1, metavar="N", help="students at a time (default: 1)")
    add(
        "--timeout",
        type=float,
        default=60,
        metavar="SECONDS",
        help="limit for one statement or check; a whole notebook gets ten times this (default: 60)",
    )
    add("--memory", type=float, default=4, metavar="GB", help="limit for each job (default: 4)")
    add("--no-sandbox", action="store_true", help="run the students' code with your permissions")


def execute(options: Namespace) -> None:
    if not (options.jobs > 0 and options.timeout > 0 and options.memory > 0):
        raise CourseError("--jobs, --timeout and --memory must be positive.")
    root, source = current_root(), options.submissions
    assignment = Assignment(root, options.lesson, options.exercises)
    paths = check_report_paths(options.output, options.totals, options.feedback)
    with scratch_folder() as scratch:
        students = find_students(source, scratch)
        participants = find_participants(students, options.worksheet)
        handed_in = {s: read_submissions(files, assignment) for s, files in students.items()}
        submissions = [found for work in handed_in.values() for found in work]
        _require_a_notebook(source, submissions)

        checks = root / "notebooks" / "checks"
        private = [source, *(path.parent for path in [source.resolve(), *paths])]
        sandbox = Sandbox(checks, private, enabled=not options.no_sandbox)
        limits = Limits(options.timeout, options.memory)
        print(f"Marking with the checks of the course in {root}", flush=True)
        if options.no_sandbox:
            print("There is no sandbox: the students' code has your permissions.", flush=True)
        from_moodle = any(student.lms == "Moodle" for student in students)
        if from_moodle and not options.worksheet and (options.totals or options.feedback):
            print(_NO_WORKSHEET, flush=True)
        marker = Marker(assignment, checks, sandbox, limits)
        lessons = assignment.lessons or {one.lesson for one in submissions if not one.refusal}
        possible = {lesson: prove_set_up(marker, lesson) for lesson in sorted(lessons)}
        reports = Reports(options.output, options.totals, options.feedback, participants, possible)
        # More jobs than cores would make right answers run out of time.
        jobs = min(options.jobs, os.cpu_count() or 1)
        try:
            _mark_class(handed_in, students, marker, reports, jobs)
        finally:
            if reports.finished:
                written = ", ".join(map(str, paths))
                print(f"Wrote {written} for {len(reports.finished)} of {len(students)} students.")


def _require_a_notebook(source: Path, submissions: list[Submission]) -> None:
    if all(found.refusal == "unreadable" for found in submissions):
        reasons = "".join(f"\n  {found.name!r}: {found.reason}" for found in submissions[:5])
        raise CourseError(f"{source} holds no submission that can be marked.{reasons}")


def _mark_class(
    handed_in: dict[Student, list[Submission]],
    files: dict[Student, list[StudentFile]],
    marker: Marker,
    reports: Reports,
    jobs: int,
) -> None:
    """Mark and report each student in a thread, where no Ctrl-C can cut a report short."""
    reporting = threading.Lock()

    def mark(student: Student) -> None:
        work = [(found, marker.mark(found, files[student])) for found in handed_in[student]]
        with reporting:
            summary = reports.add(student, work)
            print(f"[{len(reports.finished)}/{len(handed_in)}] {summary}", flush=True)

    pool = ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([pool.submit(mark, student) for student in handed_in]):
            future.result()
    finally:
        marker.cancelled.set()
        pool.shutdown(cancel_futures=True)
