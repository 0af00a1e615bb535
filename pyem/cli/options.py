"""Argument types and small helpers that the commands share.

An argument type is a function that argparse calls to check and convert the text of an
option. This module needs only the standard library, because `homework` and `example`
must run with nothing installed. The helpers that need NumPy are in `inputs`.
"""

import argparse
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..display import printable

AddArgument = Callable[..., Any]  # the add_argument method of a command's parser

# The suffixes that --plot accepts.
PICTURES = ".png", ".svg", ".pdf"
ANIMATIONS = ".gif", ".html"


def whole_number(least: int, most: float = float("inf")) -> Callable[[str], int]:
    """Return an argument type for a whole number from `least` to `most`, inclusive."""

    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a whole number from {least}"
            )
        if int(text) > most:
            raise argparse.ArgumentTypeError(f"{text} is over the limit of {most:,}")
        return int(text)

    return convert


def positive_number(most: float) -> Callable[[str], float]:
    """Return an argument type for a number above 1e-100, and up to `most`."""

    # argparse shows this function's name if float() fails: "invalid number value".
    def number(text: str) -> float:
        if not 1e-100 < float(text) <= most:
            raise argparse.ArgumentTypeError(
                f"{text} is not above 0 and up to {most:g}"
            )
        return float(text)

    return number


def nonempty_path(text: str) -> str:
    """Check that a path is not empty, and return it. This is an argument type."""
    if not text:
        raise argparse.ArgumentTypeError("the name is empty")
    return text


def note(message: object) -> None:
    """Print a message on standard error, with any control characters escaped."""
    print("pyem:", printable(str(message)), file=sys.stderr)


def plot_suffix(name: str | None, allowed: tuple[str, ...]) -> str | None:
    """Return the suffix of the --plot file in lower case, or None if there is no file.

    Raises ValueError if the suffix is not one of those `allowed`.
    """
    suffix = Path(name).suffix.lower() if name else None
    if name and suffix not in allowed:
        raise ValueError(f"--plot {name}: the name must end in {', '.join(allowed)}")
    return suffix


def can_draw() -> bool:
    """Return whether matplotlib is installed. If not, print how to install it."""
    if find_spec("matplotlib"):
        return True
    note("for the pictures: python -m pip install matplotlib")
    return False
