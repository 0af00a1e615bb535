"""Formatting results for people: small tables, short numbers and a progress bar.

The estimators, the examples and the command line all describe their results as a
`Summary`, which prints as text in a terminal and as HTML in a notebook. Column names
and labels come from users' files, so a table escapes its cells in both. The course uses
this module with nothing installed, so it imports tqdm only to show a bar.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from math import log10
from typing import Any, NamedTuple

lazy from tqdm import tqdm

# The most rows of a table, and columns of data, that a reader can take in at a glance.
MOST_ROWS = 12
MOST_COLUMNS = 8


class Summary(NamedTuple):
    """A small table of text, with a title above it and a footnote below.

    `str` gives the whole table, with its columns aligned to the right.
    """

    title: str
    rows: list[list[str]]  # The first is the header.
    footnote: str = ""

    def __str__(self) -> str:
        rows = [list(map(printable, row)) for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ("  ".join(map(str.rjust, row, widths)).rstrip() for row in rows)
        title = self.title and f"{self.title}\n"
        return "\n".join(filter(None, (title, *lines, self.footnote)))

    def shortened(self) -> Summary:
        """Return the table cut to MOST_ROWS rows under its header, if it is longer.

        The first rows and the last two are kept, with a row of "..." between them.
        """
        if len(self.rows) <= MOST_ROWS + 1:
            return self
        gap = ["..."] * len(self.rows[0])
        return self._replace(rows=[*self.rows[: MOST_ROWS - 2], gap, *self.rows[-2:]])

    def html(self) -> str:
        """Return the shortened table as HTML, with all its text escaped."""
        table = ""
        for i, row in enumerate(self.shortened().rows):
            tag = "td" if i else "th"
            cells = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
            table += f"<tr>{cells}</tr>"
        # The classes keep Jupyter from reading a name between two $ as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(self.title)}</p>'
            f"<table>{table}</table><small>{escape(self.footnote)}</small></div>"
        )


def printable(text: str) -> str:
    """Replace each unprintable character with its backslash escape.

    A terminal would act on such characters, and XML (and so SVG) forbids some of them.
    """
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def default_names(d: int) -> list[str]:
    """Return names for d unnamed columns: x and y, or x1, x2, ... for more than two."""
    return ["x", "y"][:d] if d <= 2 else [f"x{a + 1}" for a in range(d)]


def outcome(converged: bool, count: int, unit: str = "iteration") -> str:
    """Return a sentence that says whether a fit converged, after `count` steps."""
    return (
        f"{'Converged in' if converged else 'Not converged after'} {count} {unit}(s)."
    )


def to_its_sigma(mean: float, sigma: float) -> str:
    """Format a mean with as many digits as its standard deviation makes useful.

    It gets four significant digits, and one more for each factor of ten by which it
    exceeds sigma, up to 15. A mean that is negligible beside sigma is shown as 0.
    """
    digits = int(min(log10(abs(mean) / sigma + 1) + 4, 15))
    return f"{mean if abs(mean) > 1e-9 * sigma else 0:.{digits}g}"


def brief(value: object, room: int = 70) -> str:
    """Format a number, or nested sequences or arrays of them, in `room` characters.

    Floats get six significant digits. Text that is too long is cut, and ends in "...".
    """
    value = getattr(value, "tolist", lambda: value)()
    if isinstance(value, list | tuple):
        text = f"({', '.join(brief(part, room) for part in value[:room])})"
    else:
        text = f"{value:.6g}" if isinstance(value, float) else repr(value)
    return text if len(text) <= room else f"{text[: room - 3]}..."


@contextmanager
def progress_bar(
    shown: bool, unit: str, total: int, delay: float = 0
) -> Iterator[Callable[[Any], Any]]:
    """Show a bar for `total` tasks, and give a function to call as each one finishes.

    That function advances the bar and returns its argument, so it can wrap a task's
    result. `unit` names a task, and the bar appears only after `delay` seconds. If
    `shown` is false there is no bar, and the function only returns its argument.
    """
    if not shown:
        yield lambda result: result
        return
    with tqdm(total=total, unit=unit, leave=False, delay=delay) as bar:

        def tick(result: Any) -> Any:
            bar.update()
            return result

        yield tick
