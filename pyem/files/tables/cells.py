"""A text table's cells, as numbers. NumPy reads a clean file, and csv any other."""

import math
from array import array
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from ...errors import listed
from ...rows import Array
from .formats import Text
from .tokens import SPACES, Dialect, Layout, Record, is_numeral, records
from .totals import BY_HAND


@dataclass
class Cells:
    """Every row of a table, whatever its format."""

    data: Array  # with NaN for each word
    names: list[str] | None = None
    worded: set[int] = field(default_factory=set)  # columns that hold text
    # A column's first words and infinities, with their rows. Totals may excuse some.
    faults: dict[int, list[tuple[int, str]]] = field(default_factory=dict)
    texts: dict[int, list[str]] = field(
        default_factory=dict
    )  # of the columns asked for
    lines: Array | None = None  # where each row starts, if that is known
    empty: list[int] = field(default_factory=list)  # rows with nothing in them
    notes: list[str] = field(default_factory=list)

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"


def read_clean(source: Text, layout: Layout, wanted: Collection[int]) -> Cells | None:
    """If there are only numbers below the header."""
    delimiter, width = layout.dialect.delimiter, len(layout.numeric)
    first = next((row for row in layout.rows if not row.commented), None)
    if not first or not all(layout.numeric) or layout.dialect.decimal != ".":
        return None
    if any(layout.is_marked_row(row) for row in layout.rows if row.commented):
        return None

    def load(**options: Any) -> Array:
        with source.for_numpy() as file:
            mark = None if delimiter == SPACES else delimiter
            options |= {"comments": None, "quotechar": '"', "encoding": source.encoding}
            return np.loadtxt(
                file, delimiter=mark, skiprows=first.line - 1, ndmin=2, **options
            )

    try:
        data = load()
    except ValueError:
        return None
    if data.shape[1] != width or np.isinf(data).any():
        return None
    texts = load(dtype=object, usecols=list(wanted)).T.tolist() if wanted else []
    cells = Cells(
        data, layout.names, texts=dict(zip(wanted, texts)), notes=[*layout.notes]
    )
    if width == 1 and (blank := source.last_line() - first.line + 1 - len(data)):
        cells.notes.append(f"skipped {blank} blank line(s); write NA for no value")
    return cells


def read_any(source: Text, layout: Layout, wanted: Collection[int]) -> Cells:
    width, dialect = len(layout.numeric), layout.dialect
    cells = Cells(
        np.empty(0), layout.names, texts={a: [] for a in wanted}, notes=[*layout.notes]
    )
    # For each column: its numbers less its words, and the same of its distinct cells.
    blocks, lines, balance = [], array("q"), np.zeros((width, 2))
    with source.open() as file:
        rows = _rows(records(file, dialect, layout.skip), layout, cells.notes)
        # Larger batches would keep the garbage collector busy.
        while batch := list(islice(rows, min(200, 10**6 // width))):
            block = np.empty((len(batch), width))
            for a, column in enumerate(zip(*(row.cells for row in batch))):
                if a in wanted:
                    cells.texts[a] += column
                block[:, a], counts, faults = _convert(column, dialect)
                balance[a] += counts
                if faults and len(cells.faults.setdefault(a, [])) <= BY_HAND:
                    places = enumerate(column, len(lines))
                    cells.faults[a] += (
                        (i, c.strip()) for i, c in places if c in faults
                    )
            for i in np.flatnonzero(np.isnan(block).all(axis=1)).tolist():
                if width > 1 and not "".join(batch[i].cells).strip():
                    cells.empty.append(len(lines) + i)
            blocks.append(block)
            lines.extend([row.line for row in batch])
    if len(lines) == len(cells.empty):
        raise ValueError("there is no data below the header")
    if width == 1 and (blank := lines[-1] - lines[0] + 1 - len(lines)):
        cells.notes.append(
            f"skipped {blank} blank or comment line(s); write NA for no value"
        )
    cells.worded = {a for a, (count, kinds) in enumerate(balance) if count < 0 >= kinds}
    cells.data, cells.lines = np.concatenate(blocks), np.asarray(lines)
    return cells


def _rows(
    source: Iterator[Record], layout: Layout, notes: list[str]
) -> Iterator[Record]:
    """The rows, all of one width. Any other line is a comment, a note or an error."""
    width, prose, marked = len(layout.numeric), False, list[Record]()
    doubted = []
    for row in source:
        line, cells, text = row
        if len(text) > 1:
            layout.check_quotes(row)
        if ("#" in cells[0] or "%" in cells[0]) and row.commented:
            if layout.is_comment(row):
                if layout.is_marked_row(row) or len(text) > 1:
                    marked.append(row)
                else:
                    prose = True
                continue
            if cells[0][1:2].isspace():
                doubted.append(row.lines)
        if len(cells) != width:  # Allow for trailing separators.
            short = (
                layout.names
                and len(cells) < width
                and not any(layout.names[len(cells) :])
            )
            if not short and (len(cells) < width or "".join(cells[width:]).strip()):
                hint = ". If it is a note, start it with #" * (not is_numeral(cells[0]))
                raise ValueError(
                    f"line {line} has {len(cells)} cell(s), but other rows have "
                    f"{width}{hint}"
                )
            cells[:] = (cells + [""] * width)[:width]
        yield row
    for row in marked:
        if not (prose or row.text[0].lstrip()[1:2].isspace()):
            raise ValueError(
                f"{row.lines} could be a comment, or a row that starts "
                f'"{row.cells[0]:.60}". Put a space after its mark, or remove the mark'
            )
    if doubted:
        notes.append(f"read {listed(doubted)} as data, though marked like a comment")
    if marked:
        notes.append(
            f"left out {listed([row.lines for row in marked])}, marked as comments"
        )


def _convert(
    column: tuple[str, ...], dialect: Dialect
) -> tuple[Any, tuple[int, int], set[str]]:
    """The numbers; how far they, and their kinds, outnumber the words; the faults."""
    joined, mark = "".join(column), dialect.decimal
    # float() would accept 1_000, and take 1.000 for 1.
    if "_" not in joined and joined.isascii() and (mark == "." or "." not in joined):
        try:
            dotted = (
                column
                if mark == "."
                else "\0".join(column).replace(mark, ".").split("\0")
            )
            values = [float(cell or "nan") for cell in dotted]
            if len(values) == len(column) and math.inf not in map(abs, values):
                given = len(column) - sum(map(math.isnan, values))
                return values, (given, min(given, len(set(column)))), set()
        except ValueError:
            pass
    parsed = {cell: dialect.number(cell) for cell in set(column)}
    faults = {cell for cell, v in parsed.items() if v is None or abs(v) == np.inf}
    signs = {cell: int(v == v) for cell, v in parsed.items()}
    signs |= {cell: -1 for cell in faults if not is_numeral(cell)}
    numbers = [np.nan if cell in faults else parsed[cell] for cell in column]
    return numbers, (sum(map(signs.__getitem__, column)), sum(signs.values())), faults
