"""How a text table is laid out: of all the ways to read its first lines, the best."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from .header import find_header
from .tokens import (
    BLANKS,
    MISSING,
    SPACES,
    UNSURE,
    Ambiguous,
    Dialect,
    Layout,
    Record,
    is_numeral,
    records,
)

NONE = "\x1f"  # a delimiter that no file has, for a table of one column
DELIMITERS = "\t", ",", ";", "|", *BLANKS, NONE
_PAIR = re.compile(r"-?\d+,\d+(e[+-]?\d+)?")


@dataclass(frozen=True)
class Hints:
    """What the user has settled."""

    delimiter: str | None = None
    decimal: str | None = None
    skip: int = 0
    header: bool | None = None


class Merit(NamedTuple):
    """Of a reading. More is better, and the earlier fields count most."""

    sound: bool
    flawless: bool  # Every line fits.
    numbers: int
    only_numbers: bool
    less_misfit: int
    lines: int  # in rows, and not in comments


def find_layout(head: list[str], hints: Hints) -> Layout:
    """The reading that finds the most numbers. If another does as well, an error."""
    lines = head[hints.skip :]
    text, found = "".join(lines), []
    marks = [mark for mark in DELIMITERS if mark in (SPACES, NONE) or mark in text]
    if hints.decimal == "," and '"' not in text:
        marks = [mark for mark in marks if mark != ","]
    styles = (True, False) if "#" in text or "%" in text else (True,)
    for mark, comments in product(
        [hints.delimiter] if hints.delimiter else marks, styles
    ):
        padded = f'{mark} "' in text or all(f"{mark} " in line for line in lines)
        dialect = Dialect(mark, comments=comments, padded=padded and mark != " ")
        layout = _reading(head, dialect, hints)
        found.append((layout, *_merit(layout)))
    best, rank, numbers = max(found, key=lambda entry: entry[1])
    for other, merit, others in found:
        rival = merit[:-1] == rank[:-1]
        # Spaces find numbers in text and in grouped digits, so they have more rivals.
        if best.dialect.delimiter in BLANKS and other.dialect.delimiter not in (
            *BLANKS,
            NONE,
        ):
            rival |= merit.flawless and merit.only_numbers
            if best.dialect.decimal == "." and not rank.only_numbers:
                rival |= merit.flawless or merit.numbers >= rank.numbers
        if best.dialect.delimiter == "," and not rank.only_numbers:  # So do commas.
            rival |= merit.flawless and other.dialect.decimal == ","
        differs = (
            others != numbers and other.dialect.delimiter != best.dialect.delimiter
        )
        if rival and merit.sound and differs and best.dialect.delimiter != "\t":
            first, second = map(_shown, (best, other))
            raise ValueError(f"line {best.rows[0].line} could be {first} or {second}")
    if best.problem:
        raise best.problem
    if not (hints.delimiter or hints.decimal):
        _doubt_commas(best, head[best.skip - 1] if best.names else ", ")
    if len(styles) == 1 and not best.numeric[0]:  # There, a # may well begin a row.
        best.dialect = best.dialect._replace(comments=False)
    return best


def _shown(layout: Layout) -> str:
    return f"{layout.rows[0].cells!s:.200} (--delimiter {layout.dialect.delimiter!r})"


def _merit(layout: Layout) -> tuple[Merit, list[list[str]]]:
    """With the names and numbers that it finds."""
    # What a number means is a later question than whether it is one.
    dialect = layout.dialect._replace(grouped=layout.dialect.delimiter != ",")
    layout, text = replace(layout, dialect=dialect), False
    numbers: list[list[str]] = []
    rows = [row.cells for row in layout.rows if len(row.cells) == len(layout.numeric)]
    for cells, numeric in zip(map(_given, zip(*rows)), layout.numeric):
        if numeric:
            numbers.append([cell for cell in cells if dialect.number(cell) is not None])
        text |= bool(cells) and not numeric
    body = [r for r in layout.rows if not (layout.numeric and layout.is_comment(r))]
    misfits = sum(
        not (layout.could_be_row(r.cells) and layout.is_well_quoted(r)) for r in body
    )
    misfits += sum(note.startswith("skipped") for note in layout.notes)
    misfits += layout.strained
    count, lines = sum(map(len, numbers)), sum(len(row.text) for row in body)
    names = [name for name in layout.names or () if name]
    sound = isinstance(layout.problem, Ambiguous | None)
    return Merit(sound, not misfits, count, not text, -misfits, lines), [
        *numbers,
        names,
    ]


def _reading(head: list[str], dialect: Dialect, hints: Hints) -> Layout:
    layout, rows, problem = Layout(dialect, hints.skip), list[Record](), None
    try:
        rows.extend(records(head, dialect, hints.skip))
    except ValueError as error:  # The head may end inside a quoted cell.
        problem = str(error)
    counted = [row for row in rows if any(map(is_numeral, row.cells))]
    body = [row.cells for row in counted if not row.commented]
    if body := body or [row.cells for row in counted]:
        # Ties go to later rows, since the first may be a title or a short header.
        width = Counter(map(len, reversed(body))).most_common(1)[0][0]
        columns = [_given(c) for c in zip(*(row for row in body if len(row) == width))]
        layout.numeric = [2 * sum(map(is_numeral, c)) >= len(c) > 0 for c in columns]
    try:
        if not any(layout.numeric):
            advice = (
                "no column holds numbers. For an unusual separator, pass --delimiter"
            )
            raise ValueError(
                problem or (advice if rows[1:] else "there is no data in it")
            )
        measures = (layout.measures(r.cells) for r in counted if len(r.cells) == width)
        _choose_decimal(layout, list(map(_given, zip(*measures))), hints)
        find_header(layout, rows, hints.header)
    except ValueError as error:
        layout.problem = error
    layout.rows = [row for row in rows if row.line > layout.skip]
    if not layout.rows:
        layout.problem = layout.problem or ValueError(
            "there is no data below the header"
        )
    return layout


def _given(column: Iterable[str]) -> list[str]:
    return [cell.strip() for cell in column if cell.strip().lower() not in MISSING]


def _choose_decimal(layout: Layout, columns: list[list[str]], hints: Hints) -> None:
    """The mark of the cells that only one mark can read."""
    cells = [cell for column in columns for cell in column if not cell.isdecimal()]
    unsure = set(filter(UNSURE.fullmatch, cells))
    point, comma = (
        {
            cell
            for cell in {*cells} - unsure
            if Dialect("", mark).number(cell) is not None
        }
        for mark in ".,"
    )
    mark = hints.decimal or ("," if len(comma) > len(point) else ".")
    # Beside 2,5 a 1.234 may be a slip. It groups digits in a column with no decimals.
    grouped = point != comma and (
        any(unsure & {*c} and mark not in "".join(c) for c in columns)
        or any(re.search(r"[ .,]\d{3}[.,]", cell) for cell in point | comma)
    )
    grouped = bool(hints.decimal) or grouped
    layout.dialect = layout.dialect._replace(decimal=mark, grouped=grouped)
    dotted = sorted(cell for cell in unsure if "." in cell)
    if (
        dotted
        and point == comma
        and layout.dialect.delimiter == ";"
        and not hints.decimal
    ):
        for cell in dotted if len(cells) < sum(map(len, columns)) else ():
            if cell.endswith("0"):  # among whole numbers
                raise Ambiguous(two_readings(cell))
        layout.notes.append(f'read the point in "{dotted[0]}" as a decimal point')


def two_readings(cell: str) -> str:
    mark, other = ".," if "." in cell else ",."
    return (
        f'"{cell}" could be {cell.replace(mark, ".")} (--decimal {mark}) or, with a '
        f"thousands separator, {cell.replace(mark, '')} (--decimal {other})"
    )


def _doubt_commas(layout: Layout, header: str) -> None:
    """Is 3,14 two cells or one? Only a header, or digits such as 3,05, can tell."""
    lines = {row.line: row.text[0].strip() for row in layout.rows if not row.commented}
    pairs = {i: text for i, text in lines.items() if _PAIR.fullmatch(text)}
    one = len(layout.numeric) == 1
    if not pairs or (not one and len(pairs) < len(lines)):
        return
    if ("," if one else ", ") not in header:
        return
    for line, text in pairs.items():
        if one or re.match(r"-0,|.*,(0\d|\d{14}|.*e)", text):
            raise ValueError(
                f'line {line}: "{text}" could be one number with a decimal comma '
                "(--decimal ,) or two numbers (--delimiter ,)"
            )
    layout.notes.append("read as two columns; for decimal commas, pass --decimal ,")
