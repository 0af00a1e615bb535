"""Choosing which of a table's columns to read, and in which role.

A column can be a measurement, the labels, the weights, or text to copy through. The
user may name the columns, or a fitted model may supply the names or positions that it
was trained on. Otherwise the measurements are all the columns of numbers that are not
an index or an ID. `reader` applies the choice. Users number columns from 1, and the
functions here return numbers from 0.
"""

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
# The name of a column of identifiers, such as ID, user_id, id_number, userId or index.
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|index)|.*[a-z]I[dD]")
# A column that counts 1, 2, 3, ... is taken for an ID only if it has this many rows,
# because a shorter one could do so by chance.
LEAST_SERIAL_ROWS = 10


@dataclass(frozen=True)
class ColumnChoice:
    """The arguments of `read_table` that choose columns, with the same meanings."""

    columns: Keys = None
    exclude: Keys = None
    label: Key | None = None
    weights: Key | None = None
    keep: Keys = None
    # The last three describe the columns that a model was fitted on.
    names: Sequence[str] | None = None
    positions: Positions | None = None
    counts: Container[int] = ()

    def mentions(self, names: Sequence[str]) -> bool:
        """Whether any of these column names is asked for, in any role."""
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
        """Return the columns whose text is needed: those to keep, and the labels."""
        return sorted(
            {*self.kept(names, width), *find_columns(self.label, names, width)}
        )

    def kept(self, names: list[str] | None, width: int) -> list[int]:
        """Return the columns in `keep`. "all" means all, unless one has that name."""
        everything = self.keep in ("all", ["all"]) and "all" not in (names or ())
        return (
            list(range(width)) if everything else find_columns(self.keep, names, width)
        )

    def measurements(self, cells: Cells, data: Array, notes: list[str]) -> list[int]:
        """Return the columns that make up the table's data, in order.

        They come from the first of these that applies: the user's `columns`, the
        model's `names`, the model's `positions`, or a guess. A guess looks at `data`,
        which is the rows of `cells.data` still in use, and explains itself in `notes`.
        Raises ValueError if a column is unknown or used twice, or if none is left.
        """
        names = cells.names
        width = data.shape[1]
        reserved = [
            a
            for key in (self.label, self.weights)
            for a in find_columns(key, names, width)
        ]
        excluded = {*find_columns(self.exclude, names, width)}
        if self.columns is not None:
            chosen = [
                a for a in find_columns(self.columns, names, width) if a not in excluded
            ]
        elif self.names and names:
            chosen = find_columns(self.names, names, width)
        elif self.positions and self.positions.width == width and not excluded:
            chosen = self.positions.columns
        else:
            available = [
                a for a in range(width) if a not in excluded and a not in reserved
            ]
            chosen = self._guess_measurements(available, cells, data, notes)
        for a, times in Counter([*chosen, *reserved]).most_common():
            if times > 1:
                raise ValueError(f"column {a + 1} is used twice")
        if not chosen:
            raise ValueError("no column of numbers is left to read")
        # If these are the model's columns, put them in the model's order.
        by_name = {_normalise_name(names[a]): a for a in chosen} if names else {}
        if self.names and sorted(by_name) == sorted(map(_normalise_name, self.names)):
            return [by_name[_normalise_name(name)] for name in self.names]
        return chosen

    def _guess_measurements(
        self, available: list[int], cells: Cells, data: Array, notes: list[str]
    ) -> list[int]:
        """Return the available columns that are not text, empty, an index or an ID.

        The columns that are left out are reported in `notes`.
        """
        names = cells.names or [""] * data.shape[1]
        first_named = next((a for a, name in enumerate(names) if name), 0)
        # Why each column is left out, or "" if it is not.
        reasons = dict.fromkeys(available, "")
        for a in available:
            if a in cells.text_columns:
                reasons[a] = "text"
            elif (
                a not in cells.bad_cells
                and np.isnan(data[0, a])
                and np.isnan(data[:, a]).all()
            ):
                reasons[a] = "empty"
            elif (
                a < first_named
                or names[a] == "Unnamed: 0"  # pandas' name for a column that had none
                or (cells.names and not names[a] and _counts_up_from(data[:, a], 0))
            ):
                reasons[a] = "index"
        numeric = [a for a in available if not reasons[a]]
        ids = [a for a in numeric if _is_id_column(names[a], data[:, a])]
        # Columns that look like IDs stay if the caller expects just this many columns,
        # or if nothing else would be left.
        if len(numeric) not in self.counts and len(numeric) > len(ids):
            reasons |= dict.fromkeys(ids, "ID")

        for a in available:
            if reasons[a] == "index":
                notes.append(f"left out column {a + 1}, an unnamed index")
        for reason in "ID", "text", "empty":
            left_out = [a for a in available if reasons[a] == reason]
            if reason == "empty":
                # An empty column with no name is only a leading or trailing separator.
                left_out = [a for a in left_out if names[a]]
            if left_out:
                titles = ", ".join(column_title(a, cells.names) for a in left_out)
                notes.append(f"left out {reason} column(s) {titles}")
        return [a for a in available if not reasons[a]]


def _counts_up_from(column: Array, first: int) -> bool:
    """Whether a column of shape (n,) is first, first + 1, first + 2, and so on."""
    ends_match = column[0] == first and column[-1] == first + len(column) - 1
    return bool(ends_match and (np.diff(column) == 1).all())


def _is_id_column(name: str, column: Array) -> bool:
    """Whether a column is whole numbers under a name like ID, or counts from 1."""
    if _IDENTIFIER.fullmatch(name):
        return not np.nan_to_num(column % 1).any()
    return len(column) >= LEAST_SERIAL_ROWS and _counts_up_from(column, 1)


def column_title(a: int, names: list[str] | None) -> str:
    """Name column `a` for a message: its name in quotes, or else its number from 1."""
    return f'"{names[a]}"' if names and names[a] else str(a + 1)


def find_columns(keys: Keys, names: list[str] | None, width: int) -> list[int]:
    """Return the numbers, from 0, of the columns that `keys` stand for.

    `names` is the table's header, if any, and `width` is its number of columns. Each
    key is tried as an exact name, then as a number or range, and then as a name with
    case and spacing ignored. Raises ValueError if a key matches no column, or is the
    name of several.
    """
    if keys is None:
        return []
    by_name: dict[str, list[int]] = {}
    by_normalised_name: dict[str, list[int]] = {}
    for a, name in enumerate(names or ()):
        by_name.setdefault(name, []).append(a)
        by_normalised_name.setdefault(_normalise_name(name), []).append(a)

    def matches(key: Key) -> Sequence[int]:
        if isinstance(key, str) and key in by_name:
            if len(by_name[key]) > 1:
                raise ValueError(f'more than one column is named "{key}"')
            return by_name[key]
        if match := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", str(key)):
            first, last = int(match[1]), int(match[2] or match[1])
            if 1 <= first <= last <= width:
                return range(first - 1, last)
        if len(found := by_normalised_name.get(_normalise_name(str(key)), [])) == 1:
            return found
        shown = ", ".join(f'"{name}"' for name in (names or ())[:20] if name)
        raise ValueError(
            f'there is no column "{key}". It has columns 1 to {width}'
            + (f": {shown}" if names else ", and no header")
        )

    if isinstance(keys, Key):
        keys = [keys]
    return [a for key in keys for a in matches(key)]


def _normalise_name(name: str) -> str:
    """Return a name in a form for loose comparison.

    This ignores case, runs of spaces, a leading comment mark, and the apostrophe that
    `writing.csv_cell` puts before text that a spreadsheet would take for a formula.
    """
    return " ".join(name.lstrip("'#% ").casefold().split())
