"""Small tables, for a terminal or a notebook. Users' text stays text in both."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from math import log10
from typing import Any, NamedTuple

MOST_ROWS, MOST_COLUMNS = 12, 8  # that a glance can take in


class Summary(NamedTuple):
    title: str
    rows: list[list[str]]  # The first is the header.
    footnote: str = ""

    def __str__(self) -> str:
        rows = [list(map(printable, row)) for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ("  ".join(map(str.rjust, row, widths)).rstrip() for row in rows)
        title = self.title and f"{self.title}\n"
        return "\n".join(filter(None, (title, *lines, self.footnote)))

    def shortened(self) -> "Summary":
        """The first rows and the last two."""
        if len(self.rows) <= MOST_ROWS + 1:
            return self
        gap = ["..."] * len(self.rows[0])
        return self._replace(rows=[*self.rows[: MOST_ROWS - 2], gap, *self.rows[-2:]])

    def html(self) -> str:
        lines = (
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
            for i, row in enumerate(self.shortened().rows)
            for tag in ["td" if i else "th"]
        )
        table = "".join(f"<tr>{line}</tr>" for line in lines)
        # The classes keep Jupyter from reading a name between two $ as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(self.title)}</p>'
            f"<table>{table}</table><small>{escape(self.footnote)}</small></div>"
        )


def printable(text: str) -> str:
    """With no character that a terminal would act on, or that XML forbids."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def default_names(d: int) -> list[str]:
    return ["x", "y"][:d] if d <= 2 else [f"x{a + 1}" for a in range(d)]


def outcome(converged: bool, count: int, unit: str = "iteration") -> str:
    return (
        f"{'Converged in' if converged else 'Not converged after'} {count} {unit}(s)."
    )


def to_its_sigma(mean: float, sigma: float) -> str:
    """To as many digits as that makes worth reading."""
    digits = int(min(log10(abs(mean) / sigma + 1) + 4, 15))
    return f"{mean if abs(mean) > 1e-9 * sigma else 0:.{digits}g}"


def brief(value: object, room: int = 70) -> str:
    """Parameters of any shape, to six digits."""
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
    """Gives a function that counts a task's result, and returns it."""
    if not shown:
        yield lambda result: result
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, leave=False, delay=delay) as bar:

        def tick(result: Any) -> Any:
            bar.update()
            return result

        yield tick
