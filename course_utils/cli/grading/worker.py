"""The process in which one submission runs. It reads a plan, and writes a line for each event.

The notebook runs from top to bottom. An error costs only the statement that raised it, since a
line that works in Colab alone says nothing about the lines below it. Each step is announced
first, so that the parent can tell which one hung or crashed.
"""

import ast
import json
import os
import site
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from traitlets.config import Config

import course_utils
from course_utils.cli.grading.memory import gigabytes_held
from course_utils.exercises import Verdict, evaluate, exercises_of, gist, use_checks

_LARGEST_WRITTEN_FILE = 10**9


class _Log:
    """The line to the parent, and the steps that an earlier run did not survive."""

    def __init__(self, lines: TextIO, skipped: list[str]) -> None:
        self.lines = lines
        self.skipped = skipped
        self.step = ""

    def send(self, **event: str) -> None:
        event["gigabytes"] = str(gigabytes_held(os.getpid()))
        print(json.dumps({key: text[:5000] for key, text in event.items()}), file=self.lines)

    def failure(self, note: str, error: BaseException, code: str) -> None:
        """Report ``code`` that did not run, and whether the machine could be the cause."""
        of_machine = isinstance(error, ImportError | OSError | MemoryError)
        self.send(note=note, code=code, machine="yes" if of_machine else "")

    def begin(self, step: str, **about: str) -> bool:
        """Announce a step, unless it is to be skipped."""
        if step in self.skipped:
            return False
        self.send(step=step, **about)
        return True


class _Shell(InteractiveShell):
    """Runs cells as a notebook does, magics included, but goes on after an error."""

    event_log: _Log
    cell = ""

    async def run_ast_nodes(
        self, nodelist: list[ast.stmt], cell_name: str, *_: Any, **options: Any
    ) -> bool:
        for node in nodelist:
            line = ast.unparse(node).partition("\n")[0][:80]
            self.event_log.step = step = f"{self.cell}, line {node.lineno}: {line}"
            if self.event_log.begin(step, cell=self.cell, line=line):
                result = ExecutionResult(None)
                await super().run_ast_nodes([node], cell_name, "none", options["compiler"], result)
                if error := result.error_before_exec or result.error_in_exec:
                    note = f"{self.cell} raised {gist(error)} (at `{line}`)"
                    self.event_log.failure(note, error, line)
        return False

    @contextmanager
    def _tee(self, channel: str) -> Iterator[None]:
        """Keep no copy of what is printed, or a loop that prints would fill the memory."""
        yield

    def showtraceback(self, *_: Any, **__: Any) -> None:
        """Spend no time on a traceback that nobody will see."""

    def enable_gui(self, gui: str | None = None) -> None:
        """Accept ``%matplotlib inline``: there is no screen to set up."""

    def ask_exit(self) -> None:
        """Accept ``exit()``, and stay."""


class _Examiner:
    """Takes the place of ``check``, and reports each verdict."""

    def __init__(self, log: _Log, answer_names: dict[str, str]) -> None:
        self.log = log
        self.answer_names = answer_names
        self.checked: dict[str, tuple[object, Verdict]] = {}

    def check(self, number: str, answer: object) -> Verdict:
        if number not in self.answer_names:
            return evaluate(number, ...)  # not set, so not tried; an unknown number still raises
        verdict = self._try(number, answer)
        self.checked[number] = answer, verdict
        return verdict

    def finish(self, namespace: dict[str, object]) -> None:
        """Try the answers that no ``check`` saw: it was deleted, or cells ran out of order."""
        self.log.step = "The end"
        for number, name in self.answer_names.items():
            if number in self.checked:
                answer, verdict = self.checked[number]
                changed = namespace.get(name, answer) is not answer
                if not verdict and name in namespace and (changed or "NameError" in str(verdict)):
                    self._try(number, namespace[name], only_if_passed=True)
            elif name in namespace:
                self._try(number, namespace[name])
            else:
                self.log.send(marked=number, result="missing", feedback=f"`{name}` is not defined.")

    def _try(self, number: str, answer: object, *, only_if_passed: bool = False) -> Verdict:
        if not self.log.begin(f"{self.log.step} {number}", exercise=number):
            return Verdict(number, "wrong")
        try:
            verdict = evaluate(number, answer)
        except (SystemExit, KeyboardInterrupt) as error:
            verdict = Verdict(number, "wrong", f"The answer raised {gist(error)}")
        result = verdict.status if verdict or not only_if_passed else ""
        self.log.send(marked=number, result=result, feedback=verdict.feedback)
        return verdict


def _answer_names(checks: str, lesson: str, chosen: list[str]) -> dict[str, str]:
    use_checks(checks)
    names = {exercise.number: exercise.answer_name for exercise in exercises_of(lesson)}
    if not names:
        sys.exit(f"It has no checks in {checks}.")
    if unknown := [number for number in chosen if number not in names]:
        sys.exit(f"There is no exercise {unknown[0]}. The lesson has {', '.join(names)}.")
    return {number: name for number, name in names.items() if number in chosen or not chosen}


def _import_from_current_folder() -> None:
    """As Jupyter does: after the standard library, and before installed packages."""
    installed = {*site.getsitepackages(), site.getusersitepackages()}
    first = next((at for at, folder in enumerate(sys.path) if folder in installed), len(sys.path))
    sys.path.insert(first, "")


def main() -> None:
    plan = json.load(sys.stdin)  # which leaves nothing there for input() to wait for
    log = _Log(open(os.dup(1), "w", encoding="ascii", buffering=1), plan["skipped"])  # noqa: SIM115
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_WRITTEN_FILE,) * 2)

    course_utils.setup()
    examiner = _Examiner(log, _answer_names(plan["checks"], plan["lesson"], plan["exercises"]))
    course_utils.check = course_utils.exercises.check = examiner.check
    shell = _Shell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.event_log = log
    # What the set-up cell defines, should a student have deleted it.
    exec("import subprocess, sys\nfrom course_utils import setup", shell.user_ns)
    for number, name in examiner.answer_names.items():
        log.send(set=number, answer=name)
    # Only now do the student's files come into view.
    os.chdir(plan["folder"])
    _import_from_current_folder()

    os.dup2(nowhere, 2)
    log.send(ready="")
    for count, source in enumerate(plan["cells"], 1):
        shell.cell = f"Code cell {count}"
        if not log.begin(shell.cell, cell=shell.cell, line=source.partition("\n")[0][:80]):
            continue
        result = shell.run_cell(source, store_history=True)
        if error := result.error_before_exec or result.error_in_exec:
            log.failure(f"{shell.cell} was lost to {gist(error)}", error, source)
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")  # as a notebook does once it has shown them
    examiner.finish(shell.user_ns)
    log.send(done="")


if __name__ == "__main__":
    main()
