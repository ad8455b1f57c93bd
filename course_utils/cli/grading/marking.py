"""Running one submission, so that a crash or an endless loop costs as little as it can."""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import psutil

from course_utils.cli.course import CourseError
from course_utils.cli.grading.marks import Event, Marks, Progress
from course_utils.cli.grading.memory import gigabytes_held, process_tree
from course_utils.cli.grading.sandbox import Sandbox
from course_utils.cli.grading.scratch import lay_out, scratch_folder
from course_utils.cli.grading.students import StudentFile
from course_utils.cli.grading.submissions import Assignment, Submission

#: A whole submission may take this many times the limit for one step.
_STEP_LIMITS_PER_SUBMISSION = 10
_SECONDS_TO_START = 180
_SECONDS_BETWEEN_LOOKS = 0.1
_CRASH = "crashed Python"


@dataclass(frozen=True)
class Limits:
    """How long one statement or check may run, and how much memory a submission may hold."""

    seconds: float
    gigabytes: float


@dataclass
class _Stopped(Exception):
    """The worker did not finish, because of ``steps``."""

    result: str
    cause: str
    steps: list[Event]
    stderr: str = ""


@dataclass
class Marker:
    """Marks submissions, from any number of threads, until ``cancelled`` is set."""

    assignment: Assignment
    checks: Path
    sandbox: Sandbox
    limits: Limits
    cancelled: threading.Event = field(default_factory=threading.Event)

    def mark(self, submission: Submission, files: list[StudentFile]) -> Marks:
        """Run a notebook among its student's files, and again without each step that stops it."""
        marks = Marks()
        if submission.refusal:
            return marks
        skipped: list[str] = []
        crashed: list[str] = []
        seconds_left = _STEP_LIMITS_PER_SUBMISSION * self.limits.seconds
        while True:
            progress, launched = Progress(), time.monotonic()
            try:
                with self._worker(submission, files, skipped) as worker:
                    for event in self._events(worker, progress, seconds_left):
                        marks.take(event)
                break
            except _Stopped as stop:
                if progress.started is None:
                    reason = stop.stderr or f"Starting TensorFlow {stop.cause}."
                    message = f"Lesson {submission.lesson} cannot be marked. {reason}"
                    raise CourseError(message) from None
                seconds_left -= time.monotonic() - launched
                if seconds_left <= 0:
                    marks.note("The notebook as a whole ran out of time.", of_machine=True)
                    break
                for step in stop.steps:
                    name = step.get("step", "")
                    if stop.cause == _CRASH and name not in crashed:
                        crashed.append(name)  # try again: the machine may have killed the worker
                    else:
                        marks.blame(step, stop.result, stop.cause)
                        skipped.append(name)
        marks.explain(submission.cells)
        return marks

    def _events(
        self, worker: subprocess.Popen[bytes], progress: Progress, seconds_left: float
    ) -> Iterator[Event]:
        """Yield what the worker reports until it is done, and hold it to the limits."""
        events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        reader = threading.Thread(target=_read_events, args=(worker.stdout, events), daemon=True)
        reader.start()
        limit = time.monotonic() + _SECONDS_TO_START
        while not self.cancelled.wait(_SECONDS_BETWEEN_LOOKS):
            exited = worker.poll() is not None
            if exited:
                reader.join(timeout=1)  # a child of the worker may keep the pipe open
            waiting = events.qsize()  # these came before the measurement
            held = gigabytes_held(worker.pid)
            for event in (events.get() for _ in range(waiting)):
                if "done" in event:
                    return
                is_new_step = progress.take(event)  # a check in a loop gains no time
                if is_new_step and progress.started is not None:
                    step_limit = time.monotonic() + self.limits.seconds
                    limit = min(step_limit, progress.started + seconds_left)
                yield event
            if exited:
                raise _Stopped("crashed", _CRASH, [progress.running])
            if held > self.limits.gigabytes:
                progress.measure(held)
                cause = f"took the notebook over {self.limits.gigabytes:g} GB of memory"
                raise _Stopped("crashed", f"{cause} and was stopped", progress.heaviest_steps())
            if time.monotonic() > limit:
                allowed = self.limits.seconds if progress.running else _SECONDS_TO_START
                cause = f"ran for over {allowed:g} s and was stopped"
                raise _Stopped("timed out", cause, [progress.running])
        raise CancelledError

    @contextmanager
    def _worker(
        self, submission: Submission, files: list[StudentFile], skipped: list[str]
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Start a worker in a fresh scratch folder, and leave neither behind."""
        lesson = submission.lesson
        chosen = self.assignment.chosen_in(lesson)
        task = {"checks": str(self.checks), "lesson": lesson, "exercises": chosen}
        with (
            scratch_folder() as scratch,
            tempfile.TemporaryFile() as plan,
            tempfile.TemporaryFile() as errors,
        ):
            folder = str(lay_out(submission.file, files, scratch / "work"))
            work = {"folder": folder, "cells": submission.cells, "skipped": skipped}
            plan.write(json.dumps(task | work).encode())
            plan.seek(0)
            worker = subprocess.Popen(
                [*self.sandbox.python(scratch), "-m", f"{__package__}.worker"],
                cwd=scratch,
                env=self.sandbox.furnish(scratch),
                stdin=plan,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
            try:
                yield worker
            except _Stopped as stop:
                errors.seek(0)
                stop.stderr = errors.read().decode(errors="replace")[-1500:].strip()
                raise
            finally:
                _kill_with_children(worker)


def _read_events(pipe: IO[bytes], events: queue.SimpleQueue[Event]) -> None:
    with pipe:
        while line := pipe.readline(100_000):
            # A notebook can write to any descriptor.
            with suppress(ValueError, AttributeError, RecursionError):
                events.put({key: str(value) for key, value in json.loads(line).items()})


def _kill_with_children(worker: subprocess.Popen[bytes]) -> None:
    for process in process_tree(worker.pid) if worker.poll() is None else []:
        with suppress(psutil.Error):
            process.kill()
    if sys.platform != "win32":  # those whose parent has already gone
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()
