"""Which of a table's first rows are titles, names and units, and not data."""

import re
from itertools import pairwise

from .tokens import MISSING, Ambiguous, Layout, Record, is_numeral


def find_header(layout: Layout, rows: list[Record], header: bool | None) -> None:
    """It is the fullest row above the numbers. The others are titles, or units."""
    width, above, end = len(layout.numeric), list[Record](), 0
    filled = [row for row in rows if "".join(row.cells).strip()]
    rows = [
        row for row in filled if not row.commented or layout.could_be_row(row.cells)
    ]
    for i, (_, cells, _) in enumerate(rows if header is not False else ()):
        measures = layout.measures(cells) if len(cells) == width else cells[:1]
        numbered = any(map(is_numeral, measures))
        worded = any(not is_numeral(c) and c.lower() not in MISSING for c in measures)
        if numbered and not worded:
            break
        end = i + 1 if not numbered and (worded or len(cells) != width) else end
    above, data = rows[:end], rows[end:]
    for row in above:
        layout.check_quotes(row)
    fitting = [(row, names) for row in above if (names := _names(row, data, width))]
    # A title over a header of numbers fills only its first cell.
    if (
        header is not False
        and data
        and all(sum(map(bool, n)) < min(2, width) for _, n in fitting)
    ):
        names = _names(data[0], data, width)
        if names and (header or _is_numbered_header(layout, data)):
            above, fitting = [*above, data[0]], [(data[0], names)]
    if fitting:
        top, layout.names = max(
            fitting,
            key=lambda pair: sum(bool(n) and not is_numeral(n) for n in pair[1]),
        )
        layout.skip = above[-1].line + len(above[-1].text) - 1
        marked = [r for r in filled if r.commented and layout.is_marked_row(r)]
        for row in sorted({r.line: r for r in above + marked}.values()):
            if row is not top and row.line <= layout.skip:
                kind = (
                    "a title"
                    if row.line < top.line
                    else "words under the header, such as units"
                )
                layout.notes.append(f"skipped {row.lines}, {kind}")
    elif above:
        raise ValueError(
            f"line {above[-1].line} has {len(above[-1].cells)} name(s), but the rows "
            f"below have {width} cells. For a title, pass --skip {above[-1].line}; for "
            "decimal commas, --decimal ,"
        )
    elif header is None and data and (before := filled[: filled.index(data[0])]):
        _take_commented_names(layout, before[-1])


def _names(row: Record, data: list[Record], width: int) -> list[str] | None:
    """Its cells as one name for each column, if they can be."""
    names = [" ".join(cell.split()) for cell in row.cells]
    if not any("".join(other.cells[len(names) :]).strip() for other in data):
        names += [""] * (width - len(names))  # The rows end in a separator.
    firsts = [other.cells[0].strip() for other in data]
    counting = all(map(str.isdecimal, firsts)) and _rising(firsts)
    # A lone name over 1,5 is more likely to head a column with decimal commas.
    counting &= len(names) > 1 or '"' in row.text[0]
    if len(names) == width - 1 and (counting or not any(map(is_numeral, firsts))):
        names = ["", *names]  # R's write.table gives the row names no heading.
    return names[:width] if len(names) >= width and not any(names[width:]) else None


def _rising(cells: list[str]) -> bool:
    return all(float(a) < float(b) for a, b in pairwise(cells))


def _is_numbered_header(layout: Layout, data: list[Record]) -> bool:
    """Years, or pandas' 0, 1, 2, ..., above numbers of another kind."""
    first, *below = (layout.measures(row.cells) for row in data)
    places = [a for a, cell in enumerate(first) if is_numeral(cell)]
    cells, line = [first[a] for a in places], data[0].line
    under = [row[a] for row in below for a in places if a < len(row) and row[a]]
    if not (under and all(map(str.isdecimal, cells)) and _rising(cells)):
        return False
    named = len(cells) < len(first)
    unlike = not any(cell.lstrip("-").isdecimal() for cell in under)
    counting = cells == list(map(str, range(len(cells))))
    years = [c.isdecimal() and 1800 < float(c) < 2200 for c in (*cells, *under)]
    dated = all(years[: len(cells)]) and (named or len(cells) > 1) and not all(years)
    if dated and not (named or unlike) and any(years[len(cells) :]):
        raise Ambiguous(f"line {line} could be years (--header) or data (--no-header)")
    if dated or (counting and (named or unlike)):
        layout.notes.append(f"took line {line} as the header, though it has numbers")
        return True
    if len(cells) > 1 and (counting or unlike):
        layout.notes.append(
            f"took line {line} as data; if it is the header, pass --header"
        )
    return False


def _take_commented_names(layout: Layout, comment: Record) -> None:
    """As numpy.savetxt writes them."""
    cells = [cell.strip() for cell in layout.unmarked(comment)]
    if len(cells) == len(layout.numeric) and not any(map(is_numeral, cells)):
        layout.hinted = cells
        if comment.text[1:]:  # Only a header has a quoted line break.
            layout.skip = comment.line + len(comment.text) - 1
        if re.search(r"\S[,;|\t]\S|\w_\w", comment.text[0]):  # Prose has neither.
            layout.names = cells
            layout.notes.append(
                f"took the names from the comment on line {comment.line}"
            )
