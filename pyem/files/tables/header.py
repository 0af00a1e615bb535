"""Which of a table's first rows are titles, names and units, and not data."""

import re
from itertools import pairwise

from .tokens import MISSING, SPACES, Ambiguous, Layout, Record, is_numeral

# What people write for no value. It is an error in a row, but does not make a heading.
_NO_VALUE = re.compile(r"[-?.*\u2013]+|n\.?d\.?|null|none|missing", re.I)


def find_header(layout: Layout, rows: list[Record], header: bool | None) -> None:
    """Sets the layout's names and `skip`, with a note of each other line skipped."""
    filled = [row for row in rows if "".join(row.cells).strip()]
    rows = [row for row in filled if not layout.is_comment(row)]
    end = 0 if header is False else _count_headings(layout, rows)
    above, data, width = rows[:end], rows[end:], len(layout.numeric)
    for row in above:
        layout.check_quotes(row)
    fitting = [row for row in above if _names(row, data, width)]
    sought = header is not False and bool(data)
    before = filled[: filled.index(data[0])] if sought and not above else []
    if before and _take_commented_names(layout, before[-1], header):
        return
    # A title over a header of numbers fills only its first cell.
    titles = all(sum(map(bool, row.cells)) < min(2, width) for row in fitting)
    possible = sought and titles and _names(data[0], data, width)
    if possible and (header or _is_numbered_header(layout, data)):
        above, fitting = [*above, data[0]], data[:1]
    if not above:
        return
    if not fitting:
        raise ValueError(
            f"line {above[-1].line} has {len(above[-1].cells)} name(s), but the rows "
            f"below have {width} cells. For a title, pass --skip {above[-1].line}; for "
            "decimal commas, --decimal ,"
        )
    top = _likeliest(layout, fitting, data)
    layout.names, layout.skip = _names(top, data, width), above[-1].last
    # Spaces split a name from a number in "Plot 1", and so do decimal commas.
    short = len(top.cells) < width and layout.names and not layout.names[0]
    layout.strained = bool(short) and not data[0].text[0].startswith('"')
    for row in filled:
        skipped = row in above or (
            row.line <= layout.skip and row.commented and layout.is_marked_row(row)
        )
        if skipped and row is not top:
            kind = "a title" if row.line < top.line else "units, under the header"
            layout.notes.append(f"skipped {row.lines}, {kind}")


def _count_headings(layout: Layout, rows: list[Record]) -> int:
    """The rows down to the last that has words, and no number, where numbers belong."""
    end = 0
    for i, (_, cells, _) in enumerate(rows):
        ragged = len(cells) != len(layout.numeric)
        measures = layout.measures(cells)
        if ragged and not (measures and all(map(is_numeral, measures)) and cells[1:]):
            measures = cells[:1]  # A title has words first, if numbers later.
        given = [
            c for c in measures if not (c.lower() in MISSING or _NO_VALUE.fullmatch(c))
        ]
        numbers = sum(map(is_numeral, given))
        if given and numbers == len(given):
            break
        dashes = all(cell.strip() and not cell.strip("- ") for cell in cells)
        end = i + 1 if not numbers and (given or ragged or dashes) else end
    return end


def _likeliest(layout: Layout, fitting: list[Record], data: list[Record]) -> Record:
    """The last that names the most columns; but of just two together, the upper."""

    def named(row: Record) -> int:
        names = layout.measures(_names(row, data, len(layout.numeric)) or [])
        return sum(bool(name) and not is_numeral(name) for name in names)

    most = max(map(named, fitting))
    *earlier, last = (row for row in fitting if named(row) == most)
    ends = {row.last: row for row in earlier}
    upper = ends.get(last.line - 1)
    return upper if upper and upper.line - 1 not in ends else last


def _names(row: Record, data: list[Record], width: int) -> list[str] | None:
    """Its cells as one name for each column, if they can be."""
    names = [" ".join(cell.split()) for cell in row.cells]
    if not any("".join(other.cells[len(names) :]).strip() for other in data):
        names += [""] * (width - len(names))  # The rows end in a separator.
    if len(names) == width - 1:  # R's write.table gives the row names no heading.
        firsts = [other.cells[0].strip() for other in data]
        quoted = all(other.text[0].startswith('"') for other in data)
        counting = len(names) > 1 and _in_order(firsts)
        if quoted or counting or not any(map(is_numeral, firsts)):
            names = ["", *names]
    return names[:width] if len(names) >= width and not any(names[width:]) else None


def _in_order(cells: list[str]) -> bool:
    """Whether they are whole numbers that only rise, or only fall."""
    if not all(map(str.isdecimal, cells)) or len({*cells}) < len(cells):
        return False
    return len({float(a) < float(b) for a, b in pairwise(cells)}) <= 1


def _is_numbered_header(layout: Layout, data: list[Record]) -> bool:
    """Years, or pandas' 0, 1, 2, ..., above numbers of another kind."""
    first, *below = (layout.measures(row.cells) for row in data)
    places = [a for a, cell in enumerate(first) if is_numeral(cell)]
    cells, line = [first[a] for a in places], data[0].line
    under = [row[a] for row in below for a in places if a < len(row) and row[a]]
    doubt = False
    if under and _in_order(cells):
        named = len(cells) < len(first)
        unlike = not any(cell.lstrip("-").isdecimal() for cell in under)
        counting = cells == list(map(str, range(len(cells))))
        years = [c.isdecimal() and 1800 < float(c) < 2200 for c in (*cells, *under)]
        dated = all(years[: len(cells)]) and len(first) > 1 and not all(years)
        if dated and not (named or unlike) and any(years[len(cells) :]):
            raise Ambiguous(
                f"line {line} could be years (--header) or data (--no-header)"
            )
        if dated or (
            counting and (named or unlike) and layout.dialect.delimiter != SPACES
        ):
            layout.notes.append(
                f"took line {line} as the header, though it has numbers"
            )
            return True
        doubt = counting or unlike
    top, rest = (
        [abs(layout.dialect.number(c) or 0) for c in part] for part in (cells, under)
    )
    if len(cells) > 1 and rest and (doubt or min(top) > 10 * max(rest)):
        layout.notes.append(
            f"took line {line} as data; if it is the header, pass --header"
        )
    return False


def _take_commented_names(layout: Layout, comment: Record, header: bool | None) -> bool:
    """As numpy.savetxt writes them. Returns whether they are surely names."""
    cells = [cell.strip() for cell in layout.unmarked(comment)]
    if len(cells) != len(layout.numeric) or any(map(is_numeral, cells)):
        return False
    layout.hinted = cells
    if comment.text[1:]:  # Only a header has a quoted line break.
        layout.skip = comment.last
    if header or re.search(r"\S[,;|\t]\S|\w_\w", comment.text[0]):  # Prose has neither.
        layout.names = cells
        layout.notes.append(f"took the names from the comment on line {comment.line}")
    return layout.names is not None
