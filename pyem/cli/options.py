"""Kinds of option, and notes. It needs nothing installed, for the course's commands."""

import argparse
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..display import printable

Add = Callable[..., Any]  # a parser's add_argument

PICTURES, ANIMATIONS = (".png", ".svg", ".pdf"), (".gif", ".html")


def whole(least: int, most: float = float("inf")) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a whole number from {least}"
            )
        if int(text) > most:
            raise argparse.ArgumentTypeError(f"{text} is over the limit of {most:,}")
        return int(text)

    return convert


def positive(most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 1e-100 < float(text) <= most:
            raise argparse.ArgumentTypeError(
                f"{text} is not above 0 and up to {most:g}"
            )
        return float(text)

    return number


def path(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("the name is empty")
    return text


def note(message: object) -> None:
    print("pyem:", printable(str(message)), file=sys.stderr)


def plot_kind(name: str | None, kinds: tuple[str, ...]) -> str | None:
    suffix = Path(name).suffix.lower() if name else None
    if name and suffix not in kinds:
        raise ValueError(f"--plot {name}: the name must end in {', '.join(kinds)}")
    return suffix


def can_draw() -> bool:
    """If not, one line says how."""
    if not (found := bool(find_spec("matplotlib"))):
        note("for the pictures: python -m pip install matplotlib")
    return found
