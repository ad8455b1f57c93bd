"""Which global names a cell sets, and which it needs to find already set."""

import ast
import dis
from types import CodeType


def names_set(source):
    """Imports are left out: a second one gives the name the same meaning."""
    imported = {
        (alias.asname or alias.name).partition(".")[0]
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    steps = dis.get_instructions(compile(source, "cell", "exec"))
    return {step.argval for step in steps if step.opname in _SETS} - imported


def names_needed(source):
    """A function's globals count even if its own cell sets them: a later cell may call it."""
    code = compile(source, "cell", "exec")
    needed, present = set(), set()
    for step in dis.get_instructions(code):
        if step.opname in _SETS:
            present.add(step.argval)
        elif step.opname in _READS and step.argval not in present:
            needed.add(step.argval)
        elif isinstance(step.argval, CodeType):
            used_at_once = step.argval.co_name.startswith("<")  # a comprehension or a lambda
            needed |= _globals_read(step.argval) - (present if used_at_once else set())
    return needed


_SETS = {"STORE_NAME", "STORE_GLOBAL", "DELETE_NAME"}
_READS = {"LOAD_NAME", "LOAD_GLOBAL"}


def _globals_read(code):
    steps = list(dis.get_instructions(code))
    read = {step.argval for step in steps if step.opname in _READS}
    own = {step.argval for step in steps if step.opname == "STORE_NAME"}  # in a class's body
    inner = [_globals_read(step.argval) for step in steps if isinstance(step.argval, CodeType)]
    return (read - own).union(*inner)
