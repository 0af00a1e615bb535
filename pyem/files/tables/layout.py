"""How a text table is laid out, judged from its first lines."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from .header import headings, names_from
from .tokens import DRESSED, MISSING, Record, is_name, is_number, records

_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,. ]\d{3}")


@dataclass(frozen=True)
class Layout:
    delimiter: str  # " " is any run of white space
    point: str  # the decimal mark
    width: int
    names: list[str] | None
    hinted: list[str] | None  # names in a comment, as numpy.savetxt writes them
    skip: int  # the lines above the data
    numeric: list[bool]  # for each column, as far as the first lines show
    notes: list[str]


def find_layout(head: list[str], header: bool | None) -> Layout:
    delimiter = _delimiter(head)
    rows = _first_records(head, delimiter)
    if not rows:
        raise ValueError("there is no data in it")
    width = _commonest(len(cells) for _, cells in rows)
    point = _decimal_mark([cell for _, cells in rows for cell in cells])
    body = [cells for _, cells in rows[len(rows) > 1 :] if len(cells) == width]
    numeric = [_mostly_numbers(column, point) for column in zip(*body)]
    numeric = numeric or [True] * width

    notes: list[str] = []
    count = headings(rows, body, numeric, point, header, notes)
    above, data = rows[:count], rows[count:]
    if not data:
        raise ValueError("there is no data below the header")
    names = names_from(above, data, width, delimiter, notes)
    # With no header, or with one like "Weight, kg", a comma may not separate at all.
    if delimiter == "," and (not above or ", " in head[above[-1][0] - 1]):
        notes += _doubt_commas(data)
    if delimiter == ";" and point == ".":
        notes += _doubt_points(data)
    skip = data[0][0] - 1
    if above:
        skip = above[-1][0] + sum(cell.count("\n") for cell in above[-1][1])
    hinted = None
    if skip and not above and header is None:
        hinted = _commented_names(comment := head[skip - 1], delimiter, width)
        if hinted and re.search(r"\S[,;\t]\S|\w_\w", comment):  # Prose has neither.
            names = hinted
            notes.append(f"took the column names from the comment on line {skip}")
    return Layout(delimiter, point, width, names, hinted, skip, numeric, notes)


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


def _mostly_numbers(column: Iterable[str], point: str) -> bool:
    cells = [cell for cell in column if cell.lower() not in MISSING]
    numbers = sum(is_number(c, point) or bool(DRESSED.fullmatch(c)) for c in cells)
    return 2 * numbers >= len(cells) and (numbers > 0 or not cells)


def _delimiter(head: list[str]) -> str:
    for delimiter in "\t;,":
        rows = [cells for _, cells in _first_records(head, delimiter)]
        if not rows or _commonest(map(len, rows)) == 1:
            continue
        # "1.5 2.5" in one cell means that spaces separate: "1,5 2,5" is two numbers.
        runs = [cell for cell in rows[-1] if " " in cell]
        spaced = runs and all(
            all(is_number(word, ".") for word in run.split())
            and (delimiter == "," or not DRESSED.fullmatch(run))
            for run in runs
        )
        return " " if spaced and delimiter != ";" else delimiter
    return " "


def _decimal_mark(cells: list[str]) -> str:
    """A comma, where some cell such as 1,5 cannot be a count of thousands."""
    commas = [cell for cell in cells if "," in cell and is_number(cell, ",")]
    points = [cell for cell in cells if "." in cell and is_number(cell, ".")]
    sure = any(not _THOUSANDS.fullmatch(cell) for cell in commas)
    return "," if sure and len(commas) > len(points) else "."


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


def _doubt_points(data: list[Record]) -> list[str]:
    """Where semicolons separate, 1.200 may well be twelve hundred."""
    cells = [(line, c) for line, row in data for c in row if is_number(c, ".")]
    dotted = [(line, cell) for line, cell in cells if "." in cell]
    if not dotted or not all(_THOUSANDS.fullmatch(cell) for _, cell in dotted):
        return []
    for line, cell in dotted:
        if cell.endswith("0") and len(dotted) < len(cells):
            raise ValueError(
                f'line {line}: "{cell}" may have a thousands separator. Remove it or, '
                "if it is a decimal point, separate the cells with commas"
            )
    return [f'read the point in "{dotted[0][1]}" as a decimal point']


def _commented_names(line: str, delimiter: str, width: int) -> list[str] | None:
    """The words of a comment, if there is one for each column."""
    cells = [c.strip() for c in line.lstrip("#% ").split(delimiter.strip(" ") or None)]
    sound = len(cells) == width and all(
        is_name(cell, ".") or not cell for cell in cells
    )
    return cells if sound and line.lstrip()[:1] in ("#", "%") else None
