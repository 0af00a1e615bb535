"""read_table: people's own files, as an array with column names."""

import codecs
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..._kernel import Array
from ...rows.arrays import as_matrix
from ..writing import AnyPath
from .cells import Column, blank_lines, read_any, read_clean, refuse_totals
from .layout import Layout, find_layout
from .tokens import DRESSED, MISSING

MOST_COLUMNS = 100_000
Key = str | int  # a column's name, or its number from 1


@dataclass(frozen=True)
class Table:
    """Any estimator takes this as X, and `numpy.asarray` gives its `data`."""

    data: Array
    columns: list[str] | None  # None without a header
    labels: Array | None
    weights: Array | None
    notes: list[str]  # what was left out or assumed

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.data)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape


def read_table(
    path: AnyPath,
    columns: Sequence[Key] | None = None,
    *,
    label: Key | None = None,
    weights: Key | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    names: Sequence[str] | None = None,
) -> Table:
    """Read a text table or a .npy file. "-" is standard input.

    `columns` defaults to all that hold numbers, less `label` and `weights`; or to
    `names`, if they are given and the file has a header. `header` overrides the guess
    at whether it has one. Missing cells become NaN. A .npy file is mapped, not loaded.
    """
    name = "standard input" if path == "-" else os.fspath(path)
    try:
        "".encode(encoding)
        if codecs.lookup(encoding).name == "utf-8":
            encoding = "utf-8-sig"
    except LookupError:
        raise ValueError(f"there is no encoding named {encoding!r}") from None
    try:
        with _rereadable(path) as source:
            with open(source, "rb") as file:
                binary = file.read(6) == np.lib.format.MAGIC_PREFIX
            if binary:
                return _read_npy(source, _Choice(columns, label, weights))
            layout = find_layout(_head(source, encoding), header)
            wanted = {*(columns or ()), label, weights, *(names or ())}
            if layout.hinted and wanted & {*layout.hinted}:
                layout = replace(layout, names=layout.hinted)
            if columns is None and layout.names:
                columns = names
            table = _read_text(
                source, layout, encoding, _Choice(columns, label, weights)
            )
            return _in_order(table, names) if names and table.columns else table
    except UnicodeError:
        raise ValueError(
            f"{name} is not {encoding.removesuffix('-sig')} text. Save it as CSV in "
            "UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except ValueError as error:
        joint = ", " if re.match("lines? ", str(error)) else ": "
        raise ValueError(f"{name}{joint}{error}") from None


@dataclass(frozen=True)
class _Choice:
    columns: Sequence[Key] | None
    label: Key | None
    weights: Key | None

    def find(
        self, names: list[str] | None, width: int
    ) -> tuple[list[int] | None, int | None, int | None]:
        """The same, as indices."""
        places = {name: a for a, name in enumerate(names or ())}
        repeats = Counter(names or ())

        def index(key: Key) -> int:
            if repeats[str(key)] > 1 and isinstance(key, str):
                raise ValueError(f'more than one column is named "{key}"')
            if isinstance(key, str) and key in places:
                return places[key]
            if str(key).isdecimal() and 1 <= int(key) <= width:
                return int(key) - 1
            alike = [a for name, a in places.items() if _fold(name) == _fold(str(key))]
            if len(alike) == 1:
                return alike[0]
            listed = ", ".join(f'"{name}"' for name in (names or ())[:20] if name)
            raise ValueError(
                f'there is no column "{key}". It has columns 1 to {width}'
                + (f": {listed}" if names else ", and no header")
            )

        keys = [self.columns] if isinstance(self.columns, Key) else self.columns
        columns = None if keys is None else list(map(index, keys))
        label, weights = (
            None if k is None else index(k) for k in (self.label, self.weights)
        )
        used = [a for a in (*(columns or ()), label, weights) if a is not None]
        if len(set(used)) < len(used):
            raise ValueError(
                f"column {Counter(used).most_common()[0][0] + 1} is used twice"
            )
        return columns, label, weights


def _fold(name: str) -> str:
    """Less its case, and the apostrophe that guards a spreadsheet from formulas."""
    return name.removeprefix("'").casefold()


@contextmanager
def _rereadable(path: AnyPath) -> Iterator[Path]:
    """The layout is judged before the rows are read, so a pipe is first saved."""
    if path != "-" and os.path.isfile(path):
        yield Path(path)
        return
    pipe = nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb")  # noqa: SIM115
    with (
        pipe as source,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
    ):
        with open(Path(folder, "input"), "wb") as copy:
            shutil.copyfileobj(source, copy)
        yield Path(folder, "input")


def _head(path: Path, encoding: str) -> list[str]:
    """Enough lines to judge by, however many comments come first."""
    lines, rows, size, longest = [], 0, 0, 40 * MOST_COLUMNS
    with open(path, encoding=encoding, newline="") as file:
        while (rows < 5 or (rows < 200 and size < 2**16)) and (
            line := file.readline(longest)
        ):
            if "\0" in line:
                raise UnicodeError
            if len(line) == longest:
                raise ValueError(f"a line is over the limit of {longest:,} characters")
            lines.append(line)
            if line.strip(",;\t\r\n ")[:1] not in "#%":
                rows, size = rows + 1, size + len(line)
    return lines


def _read_text(path: Path, layout: Layout, encoding: str, choice: _Choice) -> Table:
    names, width, notes = layout.names, layout.width, layout.notes
    if width > MOST_COLUMNS:
        raise ValueError(f"{width:,} columns is over the limit of {MOST_COLUMNS:,}")
    chosen, label, weights = choice.find(names, width)
    data, found = read_clean(path, layout, encoding), None
    if data is None:
        data, found = read_any(path, layout, encoding, label, notes)

    if width == 1 and (blank := blank_lines(path, layout, len(data))):
        notes.append(f"skipped {blank} blank or comment line(s); write NA for no value")

    def title(a: int) -> str:
        return f'"{names[a]}"' if names and names[a] else str(a + 1)

    if chosen is None:
        chosen, text = [], list[int]()
        for a in (a for a in range(width) if a not in (label, weights)):
            unnamed = not names or not names[a]
            if unnamed and found and found[a].numbers + found[a].words == 0:
                continue  # a leading or trailing separator
            if names and ((unnamed and not any(names[:a])) or names[a] == "Unnamed: 0"):
                notes.append(f"left out column {a + 1}, an unnamed index")
            else:
                (text if found and found[a].is_text else chosen).append(a)
        if not chosen:
            raise ValueError(
                "no column holds numbers. Cells should be separated by commas, "
                "semicolons, tabs or spaces"
            )
        if text:
            notes.append(f"left out text column(s) {', '.join(map(title, text))}")
    for a in chosen if weights is None else [*chosen, weights]:
        if found and (fault := found[a].fault):
            raise ValueError(f"line {fault[0]}, column {title(a)}: {_blame(fault[1])}")
    features = data if chosen == list(range(width)) else np.take(data, chosen, axis=1)
    refuse_totals(features)
    return Table(
        features,
        [names[a] or f"column {a + 1}" for a in chosen] if names else None,
        None
        if label is None
        else _labels(data[:, label], found[label] if found else None),
        None if weights is None else data[:, weights].copy(),
        notes,
    )


def _in_order(table: Table, names: Sequence[str]) -> Table:
    """If the columns chosen are those named, put them in the order of the names."""
    found, wanted = [list(map(_fold, row or ())) for row in (table.columns, names)]
    if found == wanted or sorted(found) != sorted(set(wanted)):
        return table
    order = list(map(found.index, wanted))
    return replace(table, data=table.data[:, order], columns=list(names))


def _blame(cell: str) -> str:
    if "inf" in cell.lower() and len(cell) < 10:
        return f'"{cell}" is not a finite number'
    advice = ". Write it with a decimal point, and no thousands separator or unit"
    return f'"{cell[:60]}" is not a number{advice if DRESSED.fullmatch(cell) else ""}'


def _labels(numbers: Array, column: Column | None) -> Array:
    if column and column.fault:
        labels = np.array(column.text)
        absent = np.isin(np.strings.lower(labels), list(MISSING))
    else:
        labels, absent = np.array(numbers), np.isnan(numbers)
    if absent.any():
        raise ValueError(f"data row {absent.argmax() + 1} has no label")
    whole = (
        labels.dtype.kind == "f"
        and not (labels % 1).any()
        and abs(labels).max() < 2**53
    )
    return labels.astype(np.int64) if whole else labels


def _read_npy(path: Path, choice: _Choice) -> Table:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # NumPy's header parser raises many kinds.
        raise ValueError(f"not a readable .npy array of numbers ({error})") from None
    data = as_matrix(array, "the array")
    chosen, label, weights = choice.find(None, data.shape[1])
    if chosen is None:
        chosen = [a for a in range(data.shape[1]) if a not in (label, weights)]
    if not chosen:
        raise ValueError("no column is left to fit")
    features = data[:, chosen[0] : chosen[-1] + 1]
    if chosen != list(range(chosen[0], chosen[-1] + 1)):  # No view can show these.
        with tempfile.TemporaryFile() as file:
            features = np.memmap(file, data.dtype, "w+", shape=(len(data), len(chosen)))
        for start in range(0, len(data), step := max(1, 2**20 // len(chosen))):
            features[start : start + step] = data[start : start + step, chosen]
    return Table(
        features,
        None,
        None if label is None else _labels(data[:, label], None),
        None if weights is None else data[:, weights],
        [],
    )
