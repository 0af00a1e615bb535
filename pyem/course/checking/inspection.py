"""What can be told from a function's source, without calling it.

The source gives hints that a signature does not: whether the function is still empty,
which other functions it calls, and what it names the things that it returns. These are
found by regular expressions, so they are only hints. A function whose source is not
available counts as having none.
"""

import inspect
import re
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

Function = Callable[..., Any]
_LIBRARIES = tuple(
    sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")
)


def names_of(function: Function) -> dict[str, Any]:
    """Return the globals of the module that defines the function."""
    return getattr(inspect.unwrap(function), "__globals__", {})


def is_student_function(value: Any) -> bool:
    """Whether `value` is a Python function, and not from an installed library.

    pyem's own functions do count, since importing pyem is flagged separately.
    """
    if not (callable(value) and inspect.isfunction(function := inspect.unwrap(value))):
        return False
    ours = str(function.__module__).startswith("pyem.")
    return ours or not function.__code__.co_filename.startswith(_LIBRARIES)


@cache
def code_of(function: Function) -> str:
    """Return the function's source, less its docstring and comments."""
    with suppress(OSError, TypeError):
        return re.sub(
            r"(?s)\"{3}.*?\"{3}|'{3}.*?'{3}|#[^\n]*", "", inspect.getsource(function)
        )
    return ""


def code_behind(function: Function) -> str:
    """Return the function's source, and that of the student's functions it reaches.

    A function is reached if its name appears in this source, or in that of another
    function that is reached.
    """
    names, found = names_of(function), [function]
    for caller in found:
        for word in dict.fromkeys(re.findall(r"\w+", code_of(caller))):
            if (
                is_student_function(other := names.get(word, int))
                and other not in found
            ):
                found.append(other)
    return "\n".join(map(code_of, found))


def returned_by(function: Function) -> str:
    """Return the text that follows each `return` in the function, on the same line."""
    return " ".join(re.findall(r"\breturn\b(.*)", code_of(function)))


def is_empty(function: Function) -> bool:
    """Whether the body is only a docstring, `pass`, `...`, or a return of nothing."""
    return bool(
        re.search(r":\s*(pass|\.\.\.|return( None)?)?\s*\Z", code_of(function))
        and len(code_of(function).split(":\n")) <= 2
    )
