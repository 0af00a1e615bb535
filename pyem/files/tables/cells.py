"""A text table's cells, as numbers. NumPy reads a clean file, and csv any other."""

import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from ..._kernel import Array
from .layout import Layout
from .tokens import DRESSED, Record, number, records

_TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|sums?|summe|gesamt)\s*([:(].*)?", re.I)
_SUMMARY = re.compile(r"(mean|average|avg|median|sd|std|stdev)\W*", re.I)


@dataclass
class Column:
    """What was found in one column, besides its numbers."""

    numbers: int = 0
    words: int = 0
    variety: int = 0  # distinct numbers less distinct words, roughly
    fault: tuple[int, str] | None = None  # the first word, or infinity, and its line
    text: list[str] = field(default_factory=list)  # every cell, if it holds labels

    @property
    def is_text(self) -> bool:
        return self.words > self.numbers and self.variety <= 0


def read_clean(path: Path, layout: Layout, encoding: str) -> Array | None:
    """The numbers, if there is nothing else in the file."""
    if not all(layout.numeric) or layout.point != ".":
        return None
    try:
        data = np.loadtxt(
            path,
            delimiter=layout.delimiter.strip(" ") or None,
            skiprows=layout.skip,
            comments=None,
            quotechar='"',
            encoding=encoding,
            ndmin=2,
        )
    except ValueError:
        return None
    return data if data.shape[1] == layout.width and not np.isinf(data).any() else None


def read_any(
    path: Path, layout: Layout, encoding: str, label: int | None, notes: list[str]
) -> tuple[Array, list[Column]]:
    """The numbers, with NaN for each word, and what else each column held."""
    columns, blocks, empty = [Column() for _ in range(layout.width)], [], 0
    comments: list[Record] = []
    with open(path, encoding=encoding, newline="") as file:
        source = records(
            file, layout.delimiter, None if layout.numeric[0] else comments
        )
        last: list[Record] = []
        while batch := list(islice(source, max(1, 50_000 // layout.width))):
            rows = [row for row in batch if row[0] > layout.skip]
            if layout.width > 1:
                full = [row for row in rows if "".join(row[1]).strip()]
                rows, empty = full, empty + len(rows) - len(full)
            if rows:
                blocks.append(_convert(rows, layout, columns, label))
                last = rows
    for line, cells in comments:
        if (
            line > layout.skip
            and len(cells) == layout.width > 1
            and any(
                number(cell, layout.point) is not None for cell in cells[1:] if cell
            )
        ):
            raise ValueError(
                f"line {line} could be a comment, or a row whose first cell is "
                f'"{cells[0]}". Delete it, or put that cell in quotes'
            )
    _refuse_named(_SUMMARY, last, last[-8:])
    if empty:
        notes.append(f"skipped {empty} empty row(s)")
    return np.concatenate(blocks), columns


def _convert(
    rows: list[Record], layout: Layout, columns: list[Column], label: int | None
) -> Array:
    width = layout.width
    for line, cells in rows:
        if len(cells) != width:
            _mend_width(line, cells, layout)
    block = np.empty((len(rows), width))
    for a, (column, texts) in enumerate(zip(columns, zip(*(c for _, c in rows)))):
        if a == label:
            column.text += map(str.strip, texts)
        if (values := _plain_numbers(texts, layout.point)) is not None:
            block[:, a] = values
            column.numbers += int(np.count_nonzero(values == values))
            column.variety += len(np.unique(values[:100]))
            continue
        parsed = {text: number(text, layout.point) for text in set(texts)}
        block[:, a] = [
            np.nan if parsed[text] is None else parsed[text] for text in texts
        ]
        faults = {t for t, v in parsed.items() if v is None or abs(v) == np.inf}
        words = {text for text in faults if not DRESSED.fullmatch(text.strip())}
        if totals := {word for word in words if _TOTAL.fullmatch(word.strip())}:
            _refuse_named(_TOTAL, rows, [row for row in rows if row[1][a] in totals])
        count = sum(map(words.__contains__, texts))
        column.words += count
        column.numbers += sum(parsed[text] == parsed[text] for text in texts) - count
        column.variety += sum(v == v for v in parsed.values()) - 2 * len(words)
        if faults and not column.fault:
            first = next(i for i, text in enumerate(texts) if text in faults)
            column.fault = rows[first][0], texts[first].strip()
    return block


def _plain_numbers(texts: tuple[str, ...], point: str) -> Array | None:
    joined = "".join(texts)
    if "_" in joined or not joined.isascii() or (point == "," and "." in joined):
        return None  # float() would accept 1_000, and take 1.000 for 1.
    try:
        values = np.array([float(text.replace(point, ".") or "nan") for text in texts])
    except ValueError:
        return None
    return None if np.isinf(values).any() else values


def _mend_width(line: int, cells: list[str], layout: Layout) -> None:
    """Allow for trailing separators, and refuse any other ragged row."""
    width, found = layout.width, len(cells)
    unnamed = layout.names is not None and not any(layout.names[found:])
    if (found > width and not "".join(cells[width:]).strip()) or (
        found < width and unnamed
    ):
        cells[:] = (cells + [""] * width)[:width]
        return
    _refuse_named(_TOTAL, [], [(line, cells)])
    hint = ". Are there decimal commas?" if layout.delimiter == "," else ""
    if found == 1 and number(cells[0], layout.point) is None:
        hint = ". If it is a note, start it with #"
    raise ValueError(
        f"line {line} has {found} cell(s), but other rows have {width}{hint}"
    )


def _refuse_named(
    pattern: re.Pattern[str], rows: list[Record], suspects: list[Record]
) -> None:
    """A word such as Total marks a summary, unless it is as common as a class."""
    for line, cells in suspects:
        for a, cell in enumerate(cells):
            if pattern.fullmatch(cell.strip()):
                if sum(other[a] == cell for _, other in rows) > max(1, len(rows) / 4):
                    return
                raise ValueError(
                    f'line {line}: "{cell.strip()}" marks a row of totals or averages, '
                    "which is no data point. Delete it"
                )


def blank_lines(path: Path, layout: Layout, rows: int) -> int:
    """How many lines among the data gave no row."""
    with open(path, "rb") as file:
        lines = trailing = 0
        while block := file.read(2**20):
            lines += block.count(b"\n")
            trailing = block[len(block.rstrip()) :].count(b"\n")
    return max(0, lines - trailing + 1 - layout.skip - rows)


def refuse_totals(data: Array) -> None:
    """A row that is the sum of those above would pass for one far-off point."""
    for end in range(max(4, len(data) - 4), len(data)):
        last, others = data[end], data[:end]
        given = np.flatnonzero(last == last)
        if len(given) and all(_is_total(last[a], others[:, a]) for a in given):
            raise ValueError(
                f"data row {end + 1} holds the totals of the rows above. Delete it or, "
                "if it is a data point, move it to the top"
            )


def _is_total(value: float, column: Array) -> bool:
    with np.errstate(all="ignore"):
        total = column.sum()
        total = total if total == total else np.nansum(column)
        if not abs(total - value) <= 1e-3 * abs(value):
            return False
    # Small whole numbers can add up so by chance.
    return bool(value % 1 or abs(value) > np.fmax.reduce(abs(column)))
