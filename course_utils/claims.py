"""What a reader is told when an ``assert`` in a notebook fails."""

import ast
import linecache
import numbers
import sys
import traceback
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionResult

_ADVICE = """\
What to try:
- If you ran cells out of order or stopped one, restart the kernel and run all cells down to here.
- If you changed a cell, the claim may not hold for your version. Undo the change to compare.
- If neither, check that your libraries are the versions in the course's requirements.txt."""


def explain_failed_claims() -> None:
    """In a notebook, follow each failed ``assert`` with its claim, its numbers and advice."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    if shell and _explain not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _explain)


def _explain(result: "ExecutionResult | None") -> None:
    error = result.error_in_exec if result else None
    if not isinstance(error, AssertionError):
        return
    frames = traceback.walk_tb(error.__traceback__)
    in_notebook = [(f, line) for f, line in frames if f.f_globals.get("__name__") == "__main__"]
    claim = _claim_at(*in_notebook[-1]) if in_notebook else None
    if claim is None:  # a library's own assertion, which is no claim of the lesson's
        return
    frame = in_notebook[-1][0]
    variables = frame.f_globals | dict(frame.f_locals)
    names = dict.fromkeys(node.id for node in ast.walk(claim) if isinstance(node, ast.Name))
    found = [
        f"{name} = {float(variables[name]):.6g}"
        for name in names
        if isinstance(variables.get(name), numbers.Real)
    ]
    words = str(error).strip() if isinstance(claim, ast.Assert) else ""
    lines = [f"This claim did not hold: {words}" if words else "This claim did not hold."]
    lines.append(f"Checked: {ast.unparse(claim.test if isinstance(claim, ast.Assert) else claim)}")
    lines += [f"Found: {', '.join(found)}"] if found else []
    print(*lines, _ADVICE, sep="\n", file=sys.stderr)


def _claim_at(frame: FrameType, line: int) -> ast.Assert | ast.Call | None:
    """Return the ``assert``, or the call such as ``np.testing.assert_allclose``, on this line."""
    cell = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    for node in ast.walk(cell):
        if not isinstance(node, ast.Assert | ast.Call):
            continue
        claims = isinstance(node, ast.Assert) or "assert" in ast.unparse(node.func)
        if claims and node.lineno <= line <= (node.end_lineno or line):
            return node
    return None
