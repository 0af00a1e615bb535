"""What can be told from a function's own code, without calling it."""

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
    return getattr(inspect.unwrap(function), "__globals__", {})


def is_hers(value: Any) -> bool:
    """A function, and not a library's. Using pyem's own is flagged elsewhere."""
    if not (callable(value) and inspect.isfunction(function := inspect.unwrap(value))):
        return False
    ours = str(function.__module__).startswith("pyem.")
    return ours or not function.__code__.co_filename.startswith(_LIBRARIES)


@cache
def code_of(function: Function) -> str:
    """Less its docstring and comments."""
    with suppress(OSError, TypeError):
        return re.sub(
            r"(?s)\"{3}.*?\"{3}|'{3}.*?'{3}|#[^\n]*", "", inspect.getsource(function)
        )
    return ""


def code_behind(function: Function) -> str:
    """With that of her other functions that it calls."""
    names, found = names_of(function), [function]
    for caller in found:
        for word in dict.fromkeys(re.findall(r"\w+", code_of(caller))):
            if is_hers(other := names.get(word, int)) and other not in found:
                found.append(other)
    return "\n".join(map(code_of, found))


def returned_by(function: Function) -> str:
    return " ".join(re.findall(r"\breturn\b(.*)", code_of(function)))


def is_empty(function: Function) -> bool:
    return bool(
        re.search(r":\s*(pass|\.\.\.|return( None)?)?\s*\Z", code_of(function))
        and len(code_of(function).split(":\n")) <= 2
    )
