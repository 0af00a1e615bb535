"""How a text table is laid out, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

MISSING = {"", "na", "n/a", "nan", "#n/a", "<na>"}
_PLAIN = r"[+\-\u2212]?(?:\d+{0}?\d*|{0}\d+)(?:[eE][+\-\u2212]?\d+)?"
_NUMBER = {
    point: re.compile(_PLAIN.format(re.escape(point)) + r"|[+-]?(?i:inf(inity)?)", re.A)
    for point in ".,"
}
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[, ]\d{3}")
# A number with grouped digits, a currency, a percent sign or an accountant's brackets.
DRESSED = re.compile(
    r"[-+\u2212($€£¥<>' ]*(\d{1,3}([,.'\u2019\s]\d{3})+|\d+)([.,]\d+)?\s?[-%)$€£¥]?"
)
_TRAILING_COMMENT = re.compile(r"([-+\d.eE,;\s]*[\d.])\s+(#|%\s*[^\s,;]).*", re.S)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")

Record = tuple[int, list[str]]  # a line number, and the cells that start on that line


@dataclass(frozen=True)
class Layout:
    delimiter: str  # " " is any run of white space
    point: str  # the decimal mark
    width: int
    names: list[str] | None
    skip: int  # the lines above the data
    numeric: list[bool]  # for each column, as far as the first lines show
    notes: list[str]


def number(cell: str, point: str) -> float | None:
    """NaN for a missing cell, and None for a word."""
    cell = cell.strip()
    if _NUMBER[point].fullmatch(cell):
        return float(cell.replace(",", ".").replace("\u2212", "-"))
    return float("nan") if cell.lower() in MISSING else None


def records(
    lines: Iterable[str], delimiter: str, comments: list[Record] | None = None
) -> Iterator[Record]:
    """The rows that are not blank or comments. Those go to `comments`, if given."""
    start = 0  # of the row being read, which a quoted line break can prolong

    def content() -> Iterator[str]:
        nonlocal start
        for count, line in enumerate(lines, 1):
            if not start:
                bare = line.strip()
                if not bare or (bare[0] in "#%" and not _SPREADSHEET_ERROR.match(bare)):
                    if bare and comments is not None:
                        comments.append((count, bare.split(delimiter.strip() or None)))
                    continue
                start = count
                if "#" in line or "%" in line:
                    match = _TRAILING_COMMENT.fullmatch(line)
                    line = match[1] if match else line
            yield " ".join(line.split()) if delimiter == " " else line
        if start:
            raise ValueError(f"line {start}: a quotation mark is never closed")

    try:
        for cells in csv.reader(content(), delimiter=delimiter, skipinitialspace=True):
            yield start, cells
            start = 0
    except csv.Error as error:
        raise ValueError(
            f"line {start}: {error}; is a quotation mark unclosed?"
        ) from None


def find_layout(head: list[str], header: bool | None) -> Layout:
    delimiter = _delimiter(head)
    rows = _first_records(head, delimiter)
    if not rows:
        raise ValueError("there is no data in it")
    width = _commonest(len(cells) for _, cells in rows)
    point = _decimal_mark([cell for _, cells in rows for cell in cells])
    body = [cells for _, cells in rows[len(rows) > 1 :] if len(cells) == width]
    numeric = [_mostly_numbers(column, point) for column in zip(*body)] or [
        True
    ] * width

    def is_name(cell: str) -> bool:
        return number(cell, point) is None and bool(re.search(r"[^\d\s.,+-]", cell))

    def is_heading(cells: list[str]) -> bool:
        """It has names, and no numbers, where the rows below have numbers."""
        if not any(map(is_name, cells)):
            return all(cell in ("-", "") for cell in cells)
        if (
            len(cells) != width
        ):  # A title may have numbers, but does not start with one.
            return not _is_number(cells[0], point)
        above = [cell for cell, wanted in zip(cells, numeric) if wanted]
        if any(_is_number(cell, point) or DRESSED.fullmatch(cell) for cell in above):
            return False
        return any(is_name(cell) or cell == "-" for cell in above) or not any(cells[1:])

    count = next((i for i, (_, cells) in enumerate(rows) if not is_heading(cells)), 1)
    count = count if any(numeric) else 1
    notes: list[str] = []
    if header is not None:
        count = max(count, 1) if header else 0
    elif count == 0 and _numbered_header(rows[0][1], body, numeric, point):
        count = 1
        notes.append(f"took line {rows[0][0]} as the header, though it has numbers")
    if count == len(rows):
        raise ValueError("there is no data below the header")
    names = _names(rows[:count], rows[count:], width, delimiter, notes)
    if names is None and delimiter == ",":
        notes += _doubt_commas(rows[count:])
    skip = rows[count][0] - 1 if count == 0 else rows[count - 1][0]
    skip += sum(cell.count("\n") for cell in rows[count - 1][1]) if count else 0
    return Layout(delimiter, point, width, names, skip, numeric, notes)


def _first_records(head: list[str], delimiter: str) -> list[Record]:
    rows: list[Record] = []
    try:
        for line, cells in records(head, delimiter):
            if any(stripped := [cell.strip() for cell in cells]):
                rows.append((line, stripped))
    except ValueError:  # The head may end inside a quoted cell. Reading will tell.
        if not rows:
            raise
    return rows


def _commonest(widths: Iterable[int]) -> int:
    """Ties go to later rows, since the first may be a title or a short header."""
    return Counter(reversed(list(widths))).most_common(1)[0][0]


def _is_number(cell: str, point: str) -> bool:
    return bool(_NUMBER[point].fullmatch(cell))


def _mostly_numbers(column: Iterable[str], point: str) -> bool:
    cells = [cell for cell in column if cell.lower() not in MISSING]
    numbers = sum(_is_number(c, point) or bool(DRESSED.fullmatch(c)) for c in cells)
    return 2 * numbers >= len(cells) and (numbers > 0 or not cells)


def _delimiter(head: list[str]) -> str:
    for delimiter in "\t;,":
        rows = [cells for _, cells in _first_records(head, delimiter)]
        if not rows or _commonest(map(len, rows)) == 1:
            continue
        # "1.5 2.5" in one cell means that spaces separate: "1,5 2,5" is two numbers.
        runs = [cell for cell in rows[-1] if " " in cell]
        spaced = runs and all(
            all(_is_number(word, ".") for word in run.split())
            and (delimiter == "," or not DRESSED.fullmatch(run))
            for run in runs
        )
        return " " if spaced and delimiter != ";" else delimiter
    return " "


def _decimal_mark(cells: list[str]) -> str:
    """A comma, where some cell such as 1,5 cannot be a count of thousands."""
    commas = [cell for cell in cells if "," in cell and _is_number(cell, ",")]
    points = [cell for cell in cells if "." in cell and _is_number(cell, ".")]
    sure = any(not _THOUSANDS.fullmatch(cell) for cell in commas)
    return "," if sure and len(commas) > len(points) else "."


def _numbered_header(
    first: list[str], body: list[list[str]], numeric: list[bool], point: str
) -> bool:
    """pandas' 0, 1, 2, ... or a run of years, above numbers of another kind."""
    cells = [cell for cell in first if _is_number(cell, point)]
    if not cells or not body or not all(cell.isdecimal() for cell in cells):
        return False
    values = list(map(int, cells))
    if any(b != a + 1 for a, b in pairwise(values)):
        return False
    below = {row[a] for row in body for a, cell in enumerate(first) if cell in cells}
    if values[0] == 0:
        named = any(n and not _is_number(c, point) for c, n in zip(first, numeric))
        return named or not any(cell.lstrip("-").isdecimal() for cell in below)
    return len(values) > 1 and 1800 < values[0] < 2200 and not below & set(cells)


def _names(
    above: list[Record],
    data: list[Record],
    width: int,
    delimiter: str,
    notes: list[str],
) -> list[str] | None:
    """The header is the last row above the data. Any before it must be titles."""
    if not above:
        return None
    line, cells = above[-1]
    cells = [" ".join(cells)] if width == 1 and delimiter == " " else cells
    if len(cells) == width - 1 and _are_row_names([row[0] for _, row in data]):
        cells = ["", *cells]  # R's write.table gives the row names no heading.
    while len(cells) > width and not cells[-1]:
        cells = cells[:-1]
    if not any(cell for _, row in data for cell in row[len(cells) :]):
        cells = cells + [""] * (width - len(cells))
    filled = max(sum(map(bool, row)) for _, row in data)
    for earlier, title in above[:-1]:
        if len(title) == width and sum(map(bool, title)) >= max(
            filled - 1, min(width, 2)
        ):
            raise ValueError(
                f"lines {earlier} and {line} both look like the header. If one is a "
                "title or a row of units, delete it or start it with #"
            )
        notes.append(f"skipped line {earlier}, a title")
    if len(cells) != width:
        raise ValueError(
            f"line {line} has {len(cells)} name(s), but the rows below have {width} "
            "cells. If it is a title, start it with #; if the numbers have decimal "
            "commas, change them to points"
        )
    return [" ".join(cell.split()) for cell in cells]


def _are_row_names(cells: list[str]) -> bool:
    if all(cell.isdecimal() for cell in cells):
        return all(int(a) < int(b) for a, b in pairwise(cells))
    return not any(_is_number(cell, ".") for cell in cells)


def _doubt_commas(data: list[Record]) -> list[str]:
    """Is 3,14 two cells or one? With no header, a leading zero is the only sign."""
    if not all(re.fullmatch(r"-?\d+,\d+", ",".join(cells)) for _, cells in data):
        return []
    for line, (whole, part) in data:
        if whole == "-0" or re.match(r"0\d", part):
            raise ValueError(
                f'line {line}: "{whole},{part}" looks like a decimal comma. Use a point'
            )
    return ["read as two columns of whole numbers, and not one with decimal commas"]
