"""The teaching guide: its commands run as typed, and its schedules can be followed."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from course_utils.cli.course import lessons_in
from course_utils.locations import bundled_root

GUIDE = (bundled_root() / "book" / "teaching.md").read_text("utf-8")
SCHEDULES = GUIDE.partition("## Schedules")[2].partition("\n## ")[0]


def numbers_in(text):
    ranges = re.findall(r"\b(\d\d)(?: to (\d\d))?\b", text)
    return [number for low, high in ranges for number in range(int(low), int(high or low) + 1)]


def plans():
    yield from re.findall(r"(?m)^\| (\w+ days?) \| (.+) \|$", SCHEDULES)
    routes = (bundled_root() / "book" / "map.md").read_text("utf-8")
    yield from re.findall(r"(?m)^\| ([\w ]+) \| lessons (.+) \|$", routes)
    weeks = re.findall(r"\| (\d+) \| ([^|]+)", SCHEDULES)
    yield "A term", " ".join(text for _, text in sorted(weeks, key=lambda week: int(week[0])))


def builds_on(lesson):
    line = re.search(r"Builds on (.*?)\. ", lesson.markdown.read_text("utf-8"))[1]
    return set(numbers_in(re.sub(r"\(\S+\)", "", line)))


def test_each_schedule_teaches_a_lesson_after_those_it_builds_on():
    needs = {int(lesson.number): builds_on(lesson) for lesson in lessons_in(bundled_root())}
    orders = {name: numbers_in(text) for name, text in plans()}
    assert len(orders) >= 7 and all(orders.values()) and needs[3] == {1, 2}
    for name, order in orders.items():
        for position, number in enumerate(order):
            missing = needs[number] - set(order[:position])
            assert not missing, f"{name}: lesson {number} comes before {sorted(missing)}."


def has_sandbox():
    trial = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true"
    return subprocess.run(trial, shell=True, capture_output=True).returncode == 0


@pytest.mark.slow
@pytest.mark.skipif(
    not Path(sys.prefix, "bin", "activate").exists(), reason="the guide starts from make setup"
)
def test_the_commands_run_as_typed_and_in_order(tmp_path):
    script = "".join(code for _, code in re.findall(r"(?ms)^(```+)sh\n(.*?)^\1$", GUIDE))
    if not has_sandbox():
        script = script.replace("course grade ", "course grade --no-sandbox ")
    clone, host, settings = (tmp_path / name for name in ("clone", "host.git", "gitconfig"))
    clone.mkdir()
    (clone / ".venv").symlink_to(sys.prefix)
    subprocess.run(["git", "init", "--quiet", "--bare", host], check=True)
    settings.write_text(
        "[user]\nname = tests\nemail = tests@example.invalid\n"
        f'[url "{host}"]\ninsteadOf = https://github.com/OWNER/REPOSITORY\n'
    )
    path = [part for part in os.get_exec_path() if not Path(part, "course").exists()]
    environment = os.environ | {"PATH": os.pathsep.join(path), "GIT_CONFIG_GLOBAL": str(settings)}
    ran = subprocess.run(
        ["bash", "-ec", script], cwd=clone, env=environment, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr

    subprocess.run(["git", "clone", "-q", "-b", "main", host, tmp_path / "student"], check=True)
    published = lessons_in(tmp_path / "student")
    assert [lesson.number for lesson in published] == ["01", "02", "50"]
    for lesson in published:
        text = lesson.markdown.read_text("utf-8")
        assert "github/OWNER/REPOSITORY" in text and "Solution" not in text
        assert lesson.checks.exists()
    book = tmp_path / "handout" / "book" / "_build" / "html"
    assert "50 · Column means" in (book / "map.html").read_text("utf-8")
    front_page = (book / "index.html").read_text("utf-8")
    assert "Which axis disappears" in front_page and "26 lessons" not in front_page
    with (tmp_path / "my-class" / "gradebook.csv").open(encoding="utf-8-sig") as file:
        marks = [(row["exercise"], row["result"]) for row in csv.DictReader(file)]
    assert marks == [("50.1", "not attempted")]
