"""Reading all the rows of a text table, once `layout` has worked out its form.

There are two readers. `read_with_numpy` is fast, but takes only a file that has nothing
but numbers below its header. `read_with_csv` takes any file, and keeps track of text,
missing values, comments and line numbers. Both return `Cells`, as the readers in
`binary` do, and `reader` then chooses the rows and columns to keep.
"""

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
from .totals import MOST_ROWS_WITH_SUBTOTALS


@dataclass
class Cells:
    """All n rows and all columns of a table, before any are chosen or left out.

    Rows and columns are numbered from 0.
    """

    # The numbers, of shape (n, width), with NaN for a word or a missing value.
    data: Array
    # The column names, or None if there is no header.
    names: list[str] | None = None
    # The columns that hold text, and not numbers.
    text_columns: set[int] = field(default_factory=set)
    # For each column that has any, the row and text of its first words and infinities.
    # They are errors only if the column is chosen and the row is not a row of totals.
    bad_cells: dict[int, list[tuple[int, str]]] = field(default_factory=dict)
    # The text of every cell, for just the columns that were asked for as text.
    texts: dict[int, list[str]] = field(default_factory=dict)
    # The line on which each row starts, of shape (n,), if that is known.
    lines: Array | None = None
    # The rows whose cells are all blank.
    empty_rows: list[int] = field(default_factory=list)
    # What was skipped or assumed, in words for the user.
    notes: list[str] = field(default_factory=list)

    def place(self, row: int) -> str:
        """Name a row for a message, by its line in the file if that is known."""
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"


def read_with_numpy(
    source: Text, layout: Layout, as_text: Collection[int]
) -> Cells | None:
    """Read a table with numpy.loadtxt, or return None if it needs `read_with_csv`.

    This works if there are only numbers below the header, with no decimal commas and no
    infinities. The columns numbered in `as_text` are also kept as text. The result has
    no line numbers.
    """
    delimiter = layout.dialect.delimiter
    width = len(layout.numeric)
    first = next((row for row in layout.rows if not row.has_comment_mark), None)
    if not first or not all(layout.numeric) or layout.dialect.decimal != ".":
        return None
    if any(
        layout.is_commented_out_row(row) for row in layout.rows if row.has_comment_mark
    ):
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
    texts = load(dtype=object, usecols=list(as_text)).T.tolist() if as_text else []
    cells = Cells(
        data, layout.names, texts=dict(zip(as_text, texts)), notes=[*layout.notes]
    )
    # In a table of one column, a blank line may have been meant as a missing value.
    if width == 1 and (n_blank := source.last_line() - first.line + 1 - len(data)):
        cells.notes.append(f"skipped {n_blank} blank line(s); write NA for no value")
    return cells


def read_with_csv(source: Text, layout: Layout, as_text: Collection[int]) -> Cells:
    """Read any text table with the csv module, a batch of rows at a time.

    The columns numbered in `as_text` are also kept as text. A column counts as text if
    it has more words than numbers, and at least as many distinct words as distinct
    numbers, counted batch by batch. Raises ValueError if there are no rows, or if a
    line is neither a row nor a comment.
    """
    width = len(layout.numeric)
    dialect = layout.dialect
    cells = Cells(
        np.empty(0), layout.names, texts={a: [] for a in as_text}, notes=[*layout.notes]
    )
    blocks = []
    lines = array("q")  # the line on which each row so far starts
    # For each column, the count of its numbers minus the count of its words: first over
    # all its cells, and then over the distinct cells of each batch.
    balance = np.zeros((width, 2))
    with source.open() as file:
        rows = _data_rows(records(file, dialect, layout.skip), layout, cells.notes)
        # Larger batches would keep the garbage collector busy.
        while batch := list(islice(rows, min(200, 10**6 // width))):
            block = np.empty((len(batch), width))
            for a, column in enumerate(zip(*(row.cells for row in batch))):
                if a in as_text:
                    cells.texts[a] += column
                block[:, a], batch_balance, bad = _parse_column(column, dialect)
                balance[a] += batch_balance
                if bad:
                    # Rows of totals may excuse some bad cells, but never this many.
                    recorded = cells.bad_cells.setdefault(a, [])
                    if len(recorded) <= MOST_ROWS_WITH_SUBTOTALS:
                        numbered = enumerate(column, len(lines))
                        recorded += ((i, c.strip()) for i, c in numbered if c in bad)
            for i in np.flatnonzero(np.isnan(block).all(axis=1)).tolist():
                if width > 1 and not "".join(batch[i].cells).strip():
                    cells.empty_rows.append(len(lines) + i)
            blocks.append(block)
            lines.extend([row.line for row in batch])
    if len(lines) == len(cells.empty_rows):
        raise ValueError("there is no data below the header")
    if width == 1 and (n_blank := lines[-1] - lines[0] + 1 - len(lines)):
        cells.notes.append(
            f"skipped {n_blank} blank or comment line(s); write NA for no value"
        )
    cells.text_columns = {
        a
        for a, (overall, distinct) in enumerate(balance)
        if overall < 0 and distinct <= 0
    }
    cells.data = np.concatenate(blocks)
    cells.lines = np.asarray(lines)
    return cells


def _data_rows(
    source: Iterator[Record], layout: Layout, notes: list[str]
) -> Iterator[Record]:
    """Yield the records that are data, each padded or cut to the table's width.

    Comments are dropped. One that could be a row is reported in `notes`, as is a row
    that could be a comment, once the last row has been yielded. Raises ValueError for a
    row of the wrong width, or for a line such as "#1,2" if nothing shows that it was
    meant as a comment.
    """
    width = len(layout.numeric)
    has_plain_comments = False
    row_like_comments: list[Record] = []
    comment_like_places = []
    for row in source:
        line, cells, text = row
        if len(text) > 1:
            layout.check_quotes(row)
        # The two `in` tests spare most rows the regular expression.
        if ("#" in cells[0] or "%" in cells[0]) and row.has_comment_mark:
            if layout.is_comment(row):
                if layout.is_commented_out_row(row) or len(text) > 1:
                    row_like_comments.append(row)
                else:
                    has_plain_comments = True
                continue
            if cells[0][1:2].isspace():
                comment_like_places.append(row.place)
        if len(cells) != width:
            # Trailing separators may vary, so a row may lack unnamed columns at its
            # end, or have extra cells that are blank.
            lacks_only_unnamed = (
                layout.names
                and len(cells) < width
                and not any(layout.names[len(cells) :])
            )
            if not lacks_only_unnamed and (
                len(cells) < width or "".join(cells[width:]).strip()
            ):
                message = (
                    f"line {line} has {len(cells)} cell(s), but other rows have {width}"
                )
                if not is_numeral(cells[0]):
                    message += ". If it is a note, start it with #"
                raise ValueError(message)
            cells[:] = (cells + [""] * width)[:width]
        yield row
    for row in row_like_comments:
        if not (has_plain_comments or row.text[0].lstrip()[1:2].isspace()):
            raise ValueError(
                f"{row.place} could be a comment, or a row that starts "
                f'"{row.cells[0]:.60}". Put a space after its mark, or remove the mark'
            )
    if comment_like_places:
        places = listed(comment_like_places)
        notes.append(f"read {places} as data, though marked like a comment")
    if row_like_comments:
        places = listed([row.place for row in row_like_comments])
        notes.append(f"left out {places}, marked as comments")


def _parse_column(
    column: tuple[str, ...], dialect: Dialect
) -> tuple[Any, tuple[int, int], set[str]]:
    """Parse one column of a batch of rows, and return three things.

    The first is a list of the numbers, with NaN for each missing or bad cell. The
    second is the count of numbers minus the count of words, over all the cells and over
    the distinct ones. The third is the set of bad cells: those that do not parse, or
    are infinite.
    """
    joined = "".join(column)
    mark = dialect.decimal
    # Try float() first, for speed, unless it could accept too much. It takes 1_000 and
    # digits outside ASCII, and reads 1.000 as 1 even in a file with decimal commas.
    if "_" not in joined and joined.isascii() and (mark == "." or "." not in joined):
        try:
            dotted = (
                column
                if mark == "."
                else "\0".join(column).replace(mark, ".").split("\0")
            )
            values = [float(cell or "nan") for cell in dotted]
            if len(values) == len(column) and math.inf not in map(abs, values):
                n_numbers = len(column) - sum(map(math.isnan, values))
                return values, (n_numbers, min(n_numbers, len(set(column)))), set()
        except ValueError:
            pass
    parsed = {cell: dialect.number(cell) for cell in set(column)}
    bad = {cell for cell, v in parsed.items() if v is None or abs(v) == np.inf}
    # A cell that was meant as a number votes +1, and a word -1. A missing value votes
    # 0, because NaN does not equal itself.
    votes = {cell: int(v == v) for cell, v in parsed.items()}
    votes |= {cell: -1 for cell in bad if not is_numeral(cell)}
    numbers = [np.nan if cell in bad else parsed[cell] for cell in column]
    return numbers, (sum(map(votes.__getitem__, column)), sum(votes.values())), bad
