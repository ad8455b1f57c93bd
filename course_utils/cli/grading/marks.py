"""One submission's marks, gathered from the worker's events, with a reason for each lost point."""

import re
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

Event = dict[str, str]


@dataclass
class Marks:
    """Each exercise's result and feedback, and notes on the cells that went wrong."""

    results: dict[str, tuple[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    #: The notes that a machine could be the cause of: a limit, a missing library or file.
    machine_notes: list[str] = field(default_factory=list)
    _answer_names: dict[str, str] = field(default_factory=dict)
    #: For each cell or statement that did not run, the code that was lost and the note on it.
    _lost_code: dict[str, str] = field(default_factory=dict)

    @property
    def points(self) -> int:
        return sum(result == "passed" for result, _ in self.results.values())

    def take(self, event: Event) -> None:
        """Take in one of the worker's reports."""
        match event:
            case {"set": number, "answer": name}:
                self._answer_names[number] = name
                self.results.setdefault(number, ("timed out", "The notebook did not get this far."))
            case {"marked": number, "result": result, "feedback": feedback}:
                self._record(number, result, feedback)
            case {"note": text, "code": code, "machine": machine}:
                self.note(text, code, of_machine=bool(machine))

    def blame(self, step: Event, result: str, cause: str) -> None:
        """Record that a check or a statement stopped the worker."""
        if "exercise" in step:
            self._record(step["exercise"], result, f"The answer {cause}.")
        elif "cell" in step and "line" in step:
            text = f"{step['cell']} {cause} (at `{step['line']}`)"
            self.note(text, step["line"], of_machine=True)

    def note(self, text: str, code: str = "", *, of_machine: bool = False) -> None:
        if text in self.notes:  # a second run meets the same errors
            return
        self.notes.append(text)
        self._lost_code[code] = text
        if of_machine:
            self.machine_notes.append(text)

    def explain(self, cells: list[str]) -> None:
        """Add what a check cannot see: that the answer was lost to an error, or to the stub."""
        for number, name in self._answer_names.items():
            result, feedback = self.results[number]
            if result not in ("wrong", "missing", "not attempted"):
                continue
            word = re.escape(name)
            definition = re.compile(rf"(?m)^ *(?:def|class) +{word}\b|^{word} *=")
            losses = [text for code, text in self._lost_code.items() if definition.search(code)]
            places = [n for n, cell in enumerate(cells, 1) for _ in definition.findall(cell)]
            if losses:
                reason = f"Code that defines `{name}` did not run. {losses[-1]}"
            elif result == "not attempted" and len(places) > 1:
                reason = (
                    f"`{name}` is defined in code cell {places[0]} and again in code cell "
                    f"{places[-1]}, and the check saw the stub. Write your answer in its place."
                )
            elif not feedback:
                reason = f"`{name}` is still the stub."
            else:
                continue
            self.results[number] = result, f"{feedback} {reason}".strip()

    def _record(self, number: str, result: str, feedback: str) -> None:
        """Keep the latest result, but never take back a pass."""
        if result and number in self.results and self.results[number][0] != "passed":
            self.results[number] = result, feedback


class Progress:
    """How far one run of the worker has come, and how much memory each of its steps took."""

    def __init__(self) -> None:
        #: When the worker was ready for the notebook. Until then, a failure is not the student's.
        self.started: float | None = None
        #: The event that announced the statement or check that is running.
        self.running: Event = {}
        self._statement: Event = {}
        self._steps: dict[str, Event] = {}
        self._growth: dict[str, float] = defaultdict(float)
        self._held = 0.0

    def take(self, event: Event) -> bool:
        """Take in one of the worker's reports, and tell whether it begins a new step."""
        with suppress(KeyError, ValueError):
            self.measure(float(event["gigabytes"]))
        if "ready" in event and self.started is None:
            self.started = time.monotonic()
        if "marked" in event:
            self.running = self._statement
        if "step" not in event:
            return False
        self.running = event
        if "exercise" not in event:
            self._statement = event
        is_new = event["step"] not in self._steps
        self._steps[event["step"]] = event
        return is_new

    def measure(self, gigabytes: float) -> None:
        """Put the change in memory since the last measurement down to the running step."""
        if self.running:
            self._growth[self.running["step"]] += gigabytes - self._held
        self._held = gigabytes

    def heaviest_steps(self) -> list[Event]:
        """Return the fewest steps that took half of the memory that the notebook added."""
        excess = sum(self._growth.values()) / 2
        heaviest = []
        for step in sorted(self._growth, key=self._growth.__getitem__, reverse=True):
            heaviest.append(self._steps[step])
            excess -= self._growth[step]
            if excess <= 0:
                break
        return heaviest
