"""Which of a table's columns are wanted, and for what."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from ...rows import Array
from ...rows.arrays import Positions
from .cells import Cells

Key = str | int  # a column's name, its number from 1, or a range such as "1-13"
Keys = Sequence[Key] | Key | None
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|index)|.*[a-z]I[dD]")
COUNTS = 10  # rows. Fewer can run 1, 2, 3 by chance.


@dataclass(frozen=True)
class Choice:
    columns: Keys = None
    exclude: Keys = None
    label: Key | None = None
    weights: Key | None = None
    keep: Keys = None
    # What a model knows of the columns that it was fitted on
    names: Sequence[str] | None = None
    positions: Positions | None = None
    counts: Container[int] = ()

    def mentions(self, names: Sequence[str]) -> bool:
        asked = (
            self.columns,
            self.exclude,
            self.label,
            self.weights,
            self.keep,
            self.names,
        )
        return bool({key for keys in asked for key in np.ravel(keys or ())} & {*names})

    def as_text(self, names: list[str] | None, width: int) -> list[int]:
        return sorted({*self.kept(names, width), *find(self.label, names, width)})

    def kept(self, names: list[str] | None, width: int) -> list[int]:
        everything = self.keep in ("all", ["all"]) and "all" not in (names or ())
        return list(range(width)) if everything else find(self.keep, names, width)

    def measurements(self, cells: Cells, data: Array, notes: list[str]) -> list[int]:
        names, width = cells.names, data.shape[1]
        taken = [
            a for key in (self.label, self.weights) for a in find(key, names, width)
        ]
        excluded = {*find(self.exclude, names, width)}
        if self.columns is not None:
            chosen = [a for a in find(self.columns, names, width) if a not in excluded]
        elif self.names and names:
            chosen = find(self.names, names, width)
        elif self.positions and self.positions.width == width and not excluded:
            chosen = self.positions.columns
        else:
            free = [a for a in range(width) if a not in excluded and a not in taken]
            chosen = self._numbers(free, cells, data, notes)
        for a, times in Counter([*chosen, *taken]).most_common(1):
            if times > 1:
                raise ValueError(f"column {a + 1} is used twice")
        if not chosen:
            raise ValueError("no column of numbers is left to read")
        found = {_fold(names[a]): a for a in chosen} if names else {}
        if self.names and sorted(found) == sorted(map(_fold, self.names)):
            return [found[_fold(name)] for name in self.names]
        return chosen

    def _numbers(
        self, free: list[int], cells: Cells, data: Array, notes: list[str]
    ) -> list[int]:
        """Those that hold measurements, with a note of the others."""
        names = cells.names or [""] * data.shape[1]
        named = next((a for a, name in enumerate(names) if name), 0)
        kinds = dict.fromkeys(free, "")
        for a in free:
            if a in cells.worded:
                kinds[a] = "text"
            elif (
                a not in cells.faults
                and np.isnan(data[0, a])
                and np.isnan(data[:, a]).all()
            ):
                kinds[a] = "empty"
            elif (
                a < named
                or names[a] == "Unnamed: 0"
                or (cells.names and not names[a] and _counts(data[:, a], 0))
            ):
                kinds[a] = "index"
        numbers = [a for a in free if not kinds[a]]
        serial = [a for a in numbers if _is_serial(names[a], data[:, a])]
        if len(numbers) not in self.counts and len(numbers) > len(serial):
            kinds |= dict.fromkeys(serial, "ID")
        notes += (
            f"left out column {a + 1}, an unnamed index"
            for a in free
            if kinds[a] == "index"
        )
        for kind in "ID", "text", "empty":
            # An empty column with no name is only a leading or trailing separator.
            left = [
                a for a in free if kinds[a] == kind and (names[a] or kind != "empty")
            ]
            if left:
                titles = ", ".join(title(a, cells.names) for a in left)
                notes.append(f"left out {kind} column(s) {titles}")
        return [a for a in free if not kinds[a]]


def _counts(column: Array, first: int) -> bool:
    ends = column[0] == first and column[-1] == first + len(column) - 1
    return bool(ends and (np.diff(column) == 1).all())


def _is_serial(name: str, column: Array) -> bool:
    if _IDENTIFIER.fullmatch(name):
        return not np.nan_to_num(column % 1).any()
    return len(column) >= COUNTS and _counts(column, 1)


def title(a: int, names: list[str] | None) -> str:
    return f'"{names[a]}"' if names and names[a] else str(a + 1)


def find(keys: Keys, names: list[str] | None, width: int) -> list[int]:
    if keys is None:
        return []
    places: dict[str, list[int]] = {}
    alike: dict[str, list[int]] = {}
    for a, name in enumerate(names or ()):
        places.setdefault(name, []).append(a)
        alike.setdefault(_fold(name), []).append(a)

    def matches(key: Key) -> Sequence[int]:
        if isinstance(key, str) and key in places:
            if len(places[key]) > 1:
                raise ValueError(f'more than one column is named "{key}"')
            return places[key]
        if match := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", str(key)):
            first, last = int(match[1]), int(match[2] or match[1])
            if 1 <= first <= last <= width:
                return range(first - 1, last)
        if len(found := alike.get(_fold(str(key)), [])) == 1:
            return found
        shown = ", ".join(f'"{name}"' for name in (names or ())[:20] if name)
        raise ValueError(
            f'there is no column "{key}". It has columns 1 to {width}'
            + (f": {shown}" if names else ", and no header")
        )

    return [
        a for key in ([keys] if isinstance(keys, Key) else keys) for a in matches(key)
    ]


def _fold(name: str) -> str:
    """Less its case, a comment's mark, and the apostrophe that guards a formula."""
    return " ".join(name.lstrip("'#% ").casefold().split())
