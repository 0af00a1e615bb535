"""A student's files: finding them, reading notebooks, and running them."""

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
_OURS = str(Path(__file__).parent)


def is_litter(path: Path) -> bool:
    """What tools leave in a folder."""
    return path.name.startswith((".", "__")) or (path / "pyvenv.cfg").exists()


def files_in(path: Path) -> list[Path]:
    """Its code, with scripts before notebooks and the shallowest first."""
    found = [] if path.is_dir() else [path]
    for folder, inner, names in os.walk(path):
        inner[:] = [n for n in inner if n != "pyem" and not is_litter(Path(folder, n))]
        files = (Path(folder, name) for name in names)
        found += (f for f in files if f.suffix.lower() in SUFFIXES and not is_litter(f))
    return sorted(found, key=lambda f: (f.suffix.lower() != ".py", len(f.parts), f))


def pieces(path: Path) -> dict[str, str]:
    """A script's text or each cell's, by the name that a traceback will show."""
    if path.suffix.lower() != ".ipynb":
        with tokenize.open(path) as file:
            return {str(path): file.read()}
    try:
        cells = json.loads(path.read_bytes())["cells"]
        code = ["".join(c["source"]) for c in cells if c["cell_type"] == "code"]
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"{path.name} is not a Jupyter notebook") from None
    # Lines for IPython start with % or !.
    plain = (
        re.sub(r"(?m)^([ \t]*)(%%?|!)[a-zA-Z].*", r"\1pass", text) for text in code
    )
    return {f"{path}, cell {i}": text for i, text in enumerate(plain, 1)}


def text_of(path: Path) -> str:
    try:
        return "\n".join(pieces(path).values())
    except (OSError, ValueError, SyntaxError):  # Loading it will say why.
        return ""


def parts_in(text: str) -> set[str]:
    return set(filter(None, map(part_named, re.findall(r"(?m)^def +(\w+)", text))))


def imports_pyem(text: str) -> bool:
    code = re.sub(r'(?s)""".*?"""|#[^\n]*', "", text)
    statement = r"(?:^|[;:])\s*(?:from\s+pyem\b|import\s+(?:[\w. ]+,\s*)*pyem\b)"
    return bool(re.search(rf"""(?m){statement}|import\w*\(\s*["']pyem\b""", code))


def load(path: Path, module: ModuleType) -> Iterator[BaseException]:
    """Run it in `module`, going on past each statement that raises."""
    sys.path.insert(0, str(path.parent))
    sys.argv, sys.modules[module.__name__] = [str(path)], module
    vars(module).update(__file__=str(path), display=print)
    functions = {}
    for name, text in pieces(path).items():
        linecache.cache[name] = len(text), None, text.splitlines(True), name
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
    # After log_likelihood = log_likelihood(...), it is still the function that we want.
    for name, function in functions.items():
        if not callable(vars(module).get(name)):
            vars(module)[name] = function


def her_traceback(error: BaseException) -> str:
    """Less our own frames, and cut short."""
    report = traceback.TracebackException.from_exception(error)
    hidden = _OURS, ast.__file__, tokenize.__file__, "<frozen"
    frames = [frame for frame in report.stack if not frame.filename.startswith(hidden)]
    report.stack[:] = frames if len(frames) <= 6 else frames[:3] + frames[-3:]
    text = "".join(report.format(chain=False)).rstrip()[:3000]
    return text + "\nThe check has no keyboard: do not call input()." * isinstance(
        error, EOFError
    )


def in_a_line(error: BaseException) -> str:
    return traceback.format_exception_only(error)[-1].strip()[:120]


def where_it_hung(dump: str, files: list[Path]) -> tuple[str, str]:
    """From faulthandler's dump: the loop, or else the last line; and her lines."""
    hers = {}
    for path in files:
        for name, text in pieces(path).items() if text_of(path) else ():
            hers[name.encode("ascii", "backslashreplace").decode()] = name, text
    place, lines = "", list[str]()
    for escaped, digits in reversed(re.findall(r'File "(.*)", line (\d+)', dump)):
        if escaped in hers:
            (name, text), number = hers[escaped], int(digits)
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
