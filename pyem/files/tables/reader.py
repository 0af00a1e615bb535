"""read_table: people's own files, as an array with column names."""

import codecs
import csv
import gzip
import os
import re
import zlib
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import listed
from ...rows import Array
from ...rows.arrays import Positions, one_of, whole_number
from ..writing import AnyPath
from . import binary, formats
from .cells import Cells, read_any, read_clean
from .columns import Choice, Key, Keys, find, title
from .layout import Hints, find_layout, two_readings
from .tokens import MISSING, SPACES, UNSURE, is_numeral
from .totals import summary_rows

MOST_COLUMNS = 100_000


@dataclass(frozen=True)
class Table:
    """Any estimator takes this as X, and `numpy.asarray` gives its `data`."""

    data: Array
    columns: list[str] | None  # None without a header
    labels: Array | None
    weights: Array | None
    notes: list[str]  # what was left out or assumed
    positions: Positions | None = None  # of its columns in the file
    left_out: list[int] = field(default_factory=list)  # rows: the empty, and totals
    kept: list[tuple[str, list[str]]] = field(default_factory=list)  # with every row

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.data)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape


def read_table(
    path: AnyPath,
    columns: Keys = None,
    *,
    exclude: Keys = None,
    label: Key | None = None,
    weights: Key | None = None,
    keep: Keys = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    skip: int = 0,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    names: Sequence[str] | None = None,
    positions: Positions | None = None,
    counts: Container[int] = (),
) -> Table:
    """Read text, gzipped text, .xlsx, Parquet or .npy. "-" is standard input.

    `columns` defaults to all that hold measurements, less `exclude`, `label` and
    `weights`. `keep` asks for columns as text. `header`, `delimiter`, `decimal` and
    `skip` settle what would be guessed. Missing cells become NaN.

    The last three describe a model's columns. They are found by `names` if the file has
    a header, or else by `positions` if it is as wide as the model's. Columns like IDs
    are kept if that makes their number one of `counts`.
    """
    name = "standard input" if path == "-" else os.fspath(path)
    try:
        "".encode(encoding)
        if codecs.lookup(encoding).name == "utf-8":
            encoding = "utf-8-sig"
    except LookupError:
        raise ValueError(f"there is no encoding named {encoding!r}") from None
    delimiter = {"tab": "\t", "\\t": "\t", "space": SPACES}.get(
        delimiter or "", delimiter
    )
    if delimiter not in (None, SPACES) and not re.fullmatch(
        r'[^"\r\n\d]', delimiter or ""
    ):
        raise ValueError(
            f"the delimiter must be one character, tab or spaces, not {delimiter!r}"
        )
    decimal = one_of(decimal, "decimal", (None, ".", ","))
    hints = Hints(delimiter, decimal, whole_number(skip, "skip", 0), header)
    choice = Choice(columns, exclude, label, weights, keep, names, positions, counts)
    limit = csv.field_size_limit(2**31 - 1)
    try:
        with formats.rereadable(path) as source:
            return _read(source, source != Path(path), encoding, sheet, hints, choice)
    except UnicodeError:
        raise ValueError(
            f"{name} is not {encoding.removesuffix('-sig')} text. Save it as CSV in "
            "UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{name} is a damaged gzip file: {error}") from None
    except (ValueError, csv.Error) as error:
        joint = ", " if re.match("(lines?|row) ", str(error)) else ": "
        raise ValueError(f"{name}{joint}{error}") from None
    finally:
        csv.field_size_limit(limit)


def _read(
    path: Path,
    piped: bool,
    encoding: str,
    sheet: str | int | None,
    hints: Hints,
    choice: Choice,
) -> Table:
    kind, notes = formats.kind_of(path), list[str]()
    if kind == "xlsx":
        hints = replace(hints, delimiter=",", decimal=hints.decimal or ".")
        with formats.sheet_as_csv(path, sheet, hints.decimal == ",", notes) as text:
            table = _read_text(text, hints, choice)
        return replace(table, notes=notes + table.notes)
    if kind not in ("text", "gzip", "npy", "parquet"):
        raise formats.refusal(kind)
    if sheet is not None:
        raise ValueError("only an .xlsx file has sheets")
    if kind in ("text", "gzip"):
        return _read_text(formats.Text(path, encoding, kind == "gzip"), hints, choice)
    if kind == "parquet":
        return _table(binary.read_parquet(path, choice.as_text), choice, totals=False)
    return _table(binary.read_npy(path, choice.kept, piped), choice, totals=False)


def _read_text(text: formats.Text, hints: Hints, choice: Choice) -> Table:
    layout = find_layout(text.head(hints.skip), hints)
    if (width := len(layout.numeric)) > MOST_COLUMNS:
        raise ValueError(f"{width:,} columns is over the limit of {MOST_COLUMNS:,}")
    if choice.mentions(layout.hinted or ()):
        layout.names = layout.hinted
    wanted = choice.as_text(layout.names, width)
    if cells := read_clean(text, layout, wanted):
        table = _table(cells, choice, totals=True)
        if not table.left_out:  # Otherwise the note needs their lines.
            return table
    return _table(read_any(text, layout, wanted), choice, totals=True)


def _table(cells: Cells, choice: Choice, totals: bool) -> Table:
    names, (n, width), notes = cells.names, cells.data.shape, cells.notes
    rows, data, left_out = list[int](), cells.data, cells.empty
    if left_out:
        notes.append(f"skipped {len(left_out)} empty row(s)")
        data = np.delete(data, left_out, axis=0)
    label, weights = (
        _only(key, names, width) for key in (choice.label, choice.weights)
    )
    if totals:  # Without a row of totals, a column may turn out to count 1 to n.
        trial = choice.measurements(cells, data, []) + find(
            choice.weights, names, width
        )
        if summaries := summary_rows(_columns(data, trial)):
            rows = np.delete(np.arange(n), left_out)[summaries].tolist()
            places = listed(list(map(cells.place, sorted(rows))))
            notes.append(f"left out {places}: totals or other statistics of the rest")
            data, left_out = (
                np.delete(data, summaries, axis=0),
                sorted([*left_out, *rows]),
            )
    chosen = choice.measurements(cells, data, notes)
    for a in chosen if weights is None else [*chosen, weights]:
        for fault in (f for f in cells.faults.get(a, ()) if f[0] not in rows):
            raise ValueError(
                f"{cells.place(fault[0])}, column {title(a, names)}: {_blame(fault[1])}"
            )
    found = [names[a] or f"column {a + 1}" for a in chosen] if names else None
    return Table(
        _columns(data, chosen),
        list(choice.names)
        if found and choice.names and choice.columns is None
        else found,
        None if label is None else _labels(cells, label, left_out),
        None if weights is None else np.array(data[:, weights]),
        notes,
        Positions(chosen, width),
        left_out,
        [
            ((names and names[a]) or f"column {a + 1}", cells.texts[a])
            for a in choice.kept(names, width)
        ],
    )


def _only(key: Key | None, names: list[str] | None, width: int) -> int | None:
    if len(found := find(key, names, width)) > 1:
        raise ValueError(f'"{key}" is {len(found)} columns, where one is needed')
    return found[0] if found else None


def _columns(data: Array, chosen: list[int]) -> Array:
    """A view if one can show them, or else a copy. A mapped file's is mapped too."""
    if chosen == list(range(chosen[0], chosen[-1] + 1)):
        return data[:, chosen[0] : chosen[-1] + 1]
    if data.flags.writeable:
        return data.take(chosen, axis=1)
    return binary.mapped_copy(data, chosen)


def _blame(cell: str) -> str:
    if re.fullmatch(r"[+-]?(inf.*|\d+\.?\d*e\+?\d+)", cell, re.I):
        return f'"{cell}" is not a finite number'
    if UNSURE.fullmatch(cell) and " " not in cell:
        return two_readings(cell)
    advice = ""
    if is_numeral(cell):
        stray = re.search(r"[^\d.,+-]|[,-]$", cell)
        advice = (
            f', because of the "{stray[0]}"'
            if stray
            else ". Use one decimal mark throughout"
        )
    return f'"{cell[:60]}" is not a number{advice}'


def _labels(cells: Cells, a: int, left_out: list[int]) -> Array:
    """Numbers, unless that would lose a difference or a leading 0. None is missing."""
    rows = np.delete(np.arange(len(cells.data)), left_out)
    numbers = cells.data[rows, a].astype(float)
    absent, texts, kinds = np.isnan(numbers), None, set[str]()
    if a in cells.texts:
        texts = np.array([cell.strip() for cell in cells.texts[a]], object)[rows]
        kinds, absent = set(texts.tolist()), np.zeros(len(rows), bool)
        for kind in (kind for kind in kinds if kind.lower() in MISSING):
            absent |= texts == kind
    if absent.all():
        raise ValueError(f"{cells.place(rows[0])}: no row has a label")
    numbers, kinds = numbers[~absent], {k for k in kinds if k.lower() not in MISSING}
    lossy = any(re.match(r"0\d", k) for k in kinds) or len(np.unique(numbers)) < len(
        kinds
    )
    if texts is not None and (lossy or np.isnan(numbers).any()):
        labels = texts[~absent].astype(str)
    else:
        whole = not (numbers % 1).any() and abs(numbers).max() < 2**53
        labels = numbers.astype(np.int64) if whole else numbers
    if not absent.any():
        return labels
    gappy = np.full(len(rows), None)
    gappy[~absent] = labels
    return gappy
