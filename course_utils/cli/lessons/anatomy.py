"""The parts of a lesson that tools look for."""

import re

from nbformat import NotebookNode

SOLUTION = re.compile(r"(?s)<details>\s*<summary>Solution</summary>((?:(?!<details).)*?)</details>")
BADGE = re.compile(r"\n\n\[!\[Open in Colab\]\(\S+\)\]\((\S+)\)")
QUESTION = re.compile(r"^\*\*(.+?\?)\*\*$", re.MULTILINE | re.DOTALL)
TIMES = re.compile(r"(\d+)\s+minutes\s+to\s+read,\s+(\d+)\s+seconds\s+to\s+run")
_CHECK_CALL = re.compile(r"""check\(["'](\d\d\.\d+)["'], *(\w+)\)""")

#: The ``kind`` that a pitfall's cell may declare, and its heading in the book's index.
PITFALL_KINDS = {
    "error": "You get an error",
    "too-good": "The score is too good to be true",
    "poor": "The model learns badly, or not at all",
    "wrong": "A number or a result is wrong, with no error",
    "slow": "It is slow",
}


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def add_tag(cell: NotebookNode, tag: str) -> None:
    if tag not in tags(cell):
        cell.metadata["tags"] = [*tags(cell), tag]


def solution_code(cell: NotebookNode) -> str:
    """Return the code of the solution in this cell, or nothing if it has none."""
    solution = SOLUTION.search(cell.source) if cell.cell_type == "markdown" else None
    return "\n".join(re.findall(r"(?s)```python\n(.*?)```", solution[1])) if solution else ""


def checked_exercise(cell: NotebookNode) -> tuple[str, str] | None:
    """Return the exercise number and the answer's name, if this cell is a call of ``check``."""
    call = _CHECK_CALL.fullmatch(cell.source.strip()) if cell.cell_type == "code" else None
    return (call[1], call[2]) if call else None
