"""Finds a student's files, reads scripts and notebooks, and runs them.

Homework often has top-level code that fails away from its author's machine, though its
functions are right. So `load` runs a file one statement at a time, and goes on after an
error. The last functions here turn an exception, or the stack of a process that hung,
into text that points at the student's own lines.
"""

import __future__

import ast
import json
import linecache
import os
import re
import sys
import tokenize
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from .names import part_named

SUFFIXES = ".py", ".ipynb"
_OURS = str(Path(__file__).parent)  # Frames from this folder are the checker's own.


def is_tool_file(path: Path) -> bool:
    """Whether it is hidden, or is like __pycache__, or is a virtual environment."""
    return path.name.startswith((".", "__")) or (path / "pyvenv.cfg").exists()


def files_in(path: Path) -> list[Path]:
    """Return the scripts and notebooks under a folder, or a file by itself.

    Scripts come before notebooks, and then the shallowest first. A folder named pyem is
    skipped.
    """
    found = [] if path.is_dir() else [path]
    for folder, inner, names in os.walk(path):
        inner[:] = [
            n for n in inner if n != "pyem" and not is_tool_file(Path(folder, n))
        ]
        files = (Path(folder, name) for name in names)
        found += (
            f for f in files if f.suffix.lower() in SUFFIXES and not is_tool_file(f)
        )
    return sorted(found, key=lambda f: (f.suffix.lower() != ".py", len(f.parts), f))


def pieces(path: Path) -> dict[str, str]:
    """Return a script's text, or each code cell's, under its name in a traceback.

    Raises ValueError for an .ipynb file that is not a notebook.
    """
    if path.suffix.lower() != ".ipynb":
        with tokenize.open(path) as file:
            return {str(path): file.read()}
    try:
        cells = json.loads(path.read_bytes())["cells"]
        code = ["".join(c["source"]) for c in cells if c["cell_type"] == "code"]
    except ValueError, LookupError, TypeError:
        raise ValueError(f"{path.name} is not a Jupyter notebook") from None
    # A line that starts with % or ! is for IPython, so it is replaced with `pass`.
    plain = (
        re.sub(r"(?m)^([ \t]*)(%%?|!)[a-zA-Z].*", r"\1pass", text) for text in code
    )
    return {f"{path}, cell {i}": text for i, text in enumerate(plain, 1)}


def text_of(path: Path) -> str:
    """Return all of a file's code as one text, or "" if it cannot be read."""
    try:
        return "\n".join(pieces(path).values())
    except OSError, ValueError, SyntaxError:  # Loading it will say why.
        return ""


def parts_in(text: str) -> set[str]:
    """Return the parts that the code's top-level functions are named for."""
    return set(filter(None, map(part_named, re.findall(r"(?m)^def +(\w+)", text))))


def imports_pyem(text: str) -> bool:
    """Whether the code seems to import pyem, and so could be calling the solution."""
    code = re.sub(r'(?s)""".*?"""|#[^\n]*', "", text)
    statement = r"(?:^|[;:])\s*(?:from\s+pyem\b|import\s+(?:[\w. ]+,\s*)*pyem\b)"
    return bool(re.search(rf"""(?m){statement}|import\w*\(\s*["']pyem\b""", code))


def load(path: Path, module: ModuleType) -> Iterator[BaseException]:
    """Run a file in `module`, a statement at a time, and yield each exception.

    A statement that raises does not stop the later ones. A syntax error skips its whole
    script, or its cell of a notebook.
    """
    sys.path.insert(0, str(path.parent))
    sys.argv = [str(path)]
    sys.modules[module.__name__] = module
    vars(module).update(__file__=str(path), display=print)
    functions = {}
    for name, text in pieces(path).items():
        linecache.cache[name] = len(text), None, text.splitlines(True), name
        # Each statement is compiled alone, so this import would not reach the others.
        lazy = re.search("from __future__ import.*annotations", text)
        flags = __future__.annotations.compiler_flag if lazy else 0
        try:
            statements = ast.parse(text, name).body
        except SyntaxError as error:
            yield error
            continue
        for statement in statements:
            try:
                exec(
                    compile(ast.Module([statement], []), name, "exec", flags),
                    vars(module),
                )
            except (Exception, SystemExit) as error:
                yield error
            if isinstance(statement, ast.FunctionDef):
                functions[statement.name] = vars(module).get(statement.name)
    # A line such as log_likelihood = log_likelihood(...) overwrites a function with its
    # result. Put the function back, so that it can be checked.
    for name, function in functions.items():
        if not callable(vars(module).get(name)):
            vars(module)[name] = function


def student_traceback(error: BaseException) -> str:
    """Format the error's traceback, without the checker's frames, and cut short."""
    report = traceback.TracebackException.from_exception(error)
    hidden = _OURS, ast.__file__, tokenize.__file__, "<frozen"
    frames = [frame for frame in report.stack if not frame.filename.startswith(hidden)]
    report.stack[:] = frames if len(frames) <= 6 else frames[:3] + frames[-3:]
    text = "".join(report.format(chain=False)).rstrip()[:3000]
    if isinstance(error, EOFError):
        text += "\nThe check has no keyboard: do not call input()."
    return text


def in_a_line(error: BaseException) -> str:
    """Return the last line of the error's message, cut to fit in a headline."""
    return traceback.format_exception_only(error)[-1].strip()[:120]


def where_it_hung(dump: str, files: list[Path]) -> tuple[str, str]:
    """Find where the student's `files` were running, from faulthandler's `dump`.

    Returns a phrase that names the innermost `while` loop, or else the innermost line;
    and the student's lines that were on the stack, with their loops, as text to show.
    """
    student_code = {}
    for path in files:
        for name, text in pieces(path).items() if text_of(path) else ():
            student_code[name.encode("ascii", "backslashreplace").decode()] = name, text
    place, lines = "", list[str]()
    for escaped, digits in reversed(re.findall(r'File "(.*)", line (\d+)', dump)):
        if escaped in student_code:
            (name, text), number = student_code[escaped], int(digits)
            loops = [
                node.lineno
                for node in ast.walk(ast.parse(text))
                if isinstance(node, ast.While)
                and node.lineno <= number <= (node.end_lineno or 0)
            ]
            if loops or "loop" not in place:
                where = f"{os.path.basename(name)}, line {max(loops, default=number)}"
                place = f"in the loop at {where}" if loops else f"at {where}"
            for n in dict.fromkeys((*loops, number)):
                code = text.splitlines()[n - 1].strip()
                lines.append(f"  {os.path.basename(name)}, line {n}: {code}")
    return place, "\n".join(lines[-8:])
