"""Telling a text table's titles, column names and units from its data.

The rows above the data are called headings here. One of them is the header, which names
the columns. Those above it are titles, and those below it are units. A header may also
consist of numbers, such as years, or be written in a comment. `layout` calls
`find_header` for each dialect that it tries.
"""

import re
from itertools import pairwise

from .tokens import MISSING, SPACES, AmbiguityError, Layout, Record, is_numeral

# Other things that people write for a missing value. They are errors in a numeric
# column, but a row that holds them must not be mistaken for a heading.
_NO_VALUE = re.compile(r"[-?.*\u2013]+|n\.?d\.?|null|none|missing", re.I)


def find_header(layout: Layout, rows: list[Record], header: bool | None) -> None:
    """Find the header among a table's first rows, and record it in `layout`.

    `header` is the user's word on whether there is one, or None to guess. This sets the
    layout's `names` and `skip`, and adds a note for each title or row of units that is
    skipped. Raises ValueError if there are headings but none fits the columns, and
    AmbiguityError if the first row could be either years or data.
    """
    width = len(layout.numeric)
    nonempty = [row for row in rows if "".join(row.cells).strip()]
    rows = [row for row in nonempty if not layout.is_comment(row)]
    n_headings = 0 if header is False else _count_headings(layout, rows)
    headings, data = rows[:n_headings], rows[n_headings:]
    for row in headings:
        layout.check_quotes(row)
    candidates = [row for row in headings if _as_names(row, data, width)]

    may_have_header = header is not False and bool(data)
    if may_have_header and not headings:
        comments = nonempty[: nonempty.index(data[0])]
        if comments and _take_commented_names(layout, comments[-1], header):
            return
    # A heading that fills only one cell of several may be just a title. If there is no
    # better one, what looks like the first row of data may be a header of numbers.
    only_titles = all(sum(map(bool, row.cells)) < min(2, width) for row in candidates)
    if (
        may_have_header
        and only_titles
        and _as_names(data[0], data, width)
        and (header or _is_numbered_header(layout, data))
    ):
        headings = [*headings, data[0]]
        candidates = data[:1]
    if not headings:
        return
    last = headings[-1]
    if not candidates:
        raise ValueError(
            f"line {last.line} has {len(last.cells)} name(s), but the rows "
            f"below have {width} cells. For a title, pass --skip {last.line}; for "
            "decimal commas, --decimal ,"
        )

    chosen = _likeliest_header(layout, candidates, data)
    layout.names = _as_names(chosen, data, width)
    layout.skip = last.last_line
    # A header that lacks a name may be a sign of the wrong delimiter: spaces split the
    # cell "Plot 1" in two, and commas split 3,14. Quoted row names are no such sign.
    short = len(chosen.cells) < width and layout.names and not layout.names[0]
    layout.short_header = bool(short) and not data[0].text[0].startswith('"')
    for row in nonempty:
        skipped = row in headings or (
            row.line <= layout.skip
            and row.has_comment_mark
            and layout.is_commented_out_row(row)
        )
        if skipped and row is not chosen:
            kind = "a title" if row.line < chosen.line else "units, under the header"
            layout.notes.append(f"skipped {row.place}, {kind}")


def _count_headings(layout: Layout, rows: list[Record]) -> int:
    """Return how many of the first rows are headings.

    The search stops at the first row that has numbers and no words in its numeric
    columns. The headings end with the last row before it that has no number there, and
    either has words there, has the wrong width, or is a rule of dashes.
    """
    count = 0
    for i, (_, cells, _) in enumerate(rows):
        wrong_width = len(cells) != len(layout.numeric)
        tested = layout.numeric_cells(cells)
        if wrong_width and not (tested and all(map(is_numeral, tested)) and cells[1:]):
            # A title may contain numbers, but it starts with a word.
            tested = cells[:1]
        present = [
            c for c in tested if not (c.lower() in MISSING or _NO_VALUE.fullmatch(c))
        ]
        n_numbers = sum(map(is_numeral, present))
        if present and n_numbers == len(present):
            break
        dashes = all(cell.strip() and not cell.strip("- ") for cell in cells)
        if not n_numbers and (present or wrong_width or dashes):
            count = i + 1
    return count


def _likeliest_header(
    layout: Layout, candidates: list[Record], data: list[Record]
) -> Record:
    """Return the candidate row that is most likely to hold the column names.

    That is the last of those that name the most numeric columns. But if it is the lower
    of exactly two such rows on adjacent lines, it is taken for units, and the upper one
    is returned.
    """

    def count_names(row: Record) -> int:
        names = layout.numeric_cells(_as_names(row, data, len(layout.numeric)) or [])
        return sum(bool(name) and not is_numeral(name) for name in names)

    most = max(map(count_names, candidates))
    *earlier, last = (row for row in candidates if count_names(row) == most)
    by_last_line = {row.last_line: row for row in earlier}
    upper = by_last_line.get(last.line - 1)
    return upper if upper and upper.line - 1 not in by_last_line else last


def _as_names(row: Record, data: list[Record], width: int) -> list[str] | None:
    """Return a row's cells as `width` column names, or None if they do not fit.

    `data` holds the first rows of data. A column with no heading gets the name "".
    """
    names = [" ".join(cell.split()) for cell in row.cells]
    if not any("".join(other.cells[len(names) :]).strip() for other in data):
        names += [""] * (width - len(names))  # The rows end in a separator.
    if len(names) == width - 1:
        # R's write.table writes a first column of row names, with no heading.
        first_cells = [other.cells[0].strip() for other in data]
        quoted = all(other.text[0].startswith('"') for other in data)
        counting = len(names) > 1 and _in_order(first_cells)
        if quoted or counting or not any(map(is_numeral, first_cells)):
            names = ["", *names]
    return names[:width] if len(names) >= width and not any(names[width:]) else None


def _in_order(cells: list[str]) -> bool:
    """Whether the cells are whole numbers that only rise, or only fall."""
    if not all(map(str.isdecimal, cells)) or len({*cells}) < len(cells):
        return False
    return len({float(a) < float(b) for a, b in pairwise(cells)}) <= 1


def _is_numbered_header(layout: Layout, data: list[Record]) -> bool:
    """Whether the first row of `data` is really a header made of numbers.

    Two kinds are recognised: years, and the 0, 1, 2, ... that pandas writes, each above
    numbers of another kind. A note is added to `layout` if the row is taken for a
    header, or if it is taken for data but looks unlike the rest. Raises AmbiguityError
    if it could be years, but so could some of the numbers below it.
    """
    line = data[0].line
    first, *rest = (layout.numeric_cells(row.cells) for row in data)
    columns = [a for a, cell in enumerate(first) if is_numeral(cell)]
    top = [first[a] for a in columns]
    below = [row[a] for row in rest for a in columns if a < len(row) and row[a]]
    doubtful = False
    if below and _in_order(top):
        has_other_cells = len(top) < len(first)
        no_integers_below = not any(cell.lstrip("-").isdecimal() for cell in below)
        stands_out = has_other_cells or no_integers_below
        counts_from_0 = top == list(map(str, range(len(top))))
        are_years = (
            all(map(_is_year, top)) and len(first) > 1 and not all(map(_is_year, below))
        )
        if are_years and not stands_out and any(map(_is_year, below)):
            raise AmbiguityError(
                f"line {line} could be years (--header) or data (--no-header)"
            )
        if are_years or (
            counts_from_0 and stands_out and layout.dialect.delimiter != SPACES
        ):
            layout.notes.append(
                f"took line {line} as the header, though it has numbers"
            )
            return True
        doubtful = counts_from_0 or no_integers_below
    top_sizes = [abs(layout.dialect.number(cell) or 0) for cell in top]
    sizes_below = [abs(layout.dialect.number(cell) or 0) for cell in below]
    if len(top) > 1 and below and (doubtful or min(top_sizes) > 10 * max(sizes_below)):
        layout.notes.append(
            f"took line {line} as data; if it is the header, pass --header"
        )
    return False


def _is_year(cell: str) -> bool:
    return cell.isdecimal() and 1800 < float(cell) < 2200


def _take_commented_names(layout: Layout, comment: Record, header: bool | None) -> bool:
    """Look for column names in a comment, which is where numpy.savetxt writes them.

    If the comment has one word or phrase for each column, they are stored in
    `layout.comment_names`. They also become `layout.names` if the user said that there
    is a header, or if the comment does not look like prose. Returns whether they did.
    """
    cells = [cell.strip() for cell in layout.uncommented_cells(comment)]
    if len(cells) != len(layout.numeric) or any(map(is_numeral, cells)):
        return False
    layout.comment_names = cells
    # A quoted line break belongs to a header, never to prose, so skip all its lines.
    if len(comment.text) > 1:
        layout.skip = comment.last_line
    # Prose has a space after its punctuation, and no underscores within its words.
    if header or re.search(r"\S[,;|\t]\S|\w_\w", comment.text[0]):
        layout.names = cells
        layout.notes.append(f"took the names from the comment on line {comment.line}")
    return layout.names is not None
