"""Splitting a text table's lines into cells, and parsing cells as numbers.

This module holds the types that `layout`, `header` and `cells` share. A `Dialect` says
how cells are separated and how numbers are written. `records` applies a dialect to
lines of text, and yields a `Record` for each row. A `Layout` is a dialect together with
what it reveals about the file, such as the header and the numeric columns.
"""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

# These cells, in lower case, stand for a missing value.
MISSING = {"", "na", "n/a", "nan", "#n/a", "<na>"}
# As a delimiter, this word stands for any run of spaces and tabs.
SPACES = "spaces"
WHITESPACE_DELIMITERS = SPACES, " "
# The pattern of a number, for each decimal mark. The digits may be grouped in threes by
# the other mark, an apostrophe or a space, which the group "mark" captures.
_NUMBER = {
    decimal: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?P<mark>[{other}'\u2019\xa0\u202f ])\d{{3}}"
        rf"(?:(?P=mark)\d{{3}})*|\d+|(?=[{decimal}]\d))(?:[{decimal}]\d+|\.(?!\d))?"
        r"(?:[eE][+-]?\d+)?|(?i:inf|infinity))",
        re.A,
    )
    for decimal, other in (".,", ",.")
}
# A cell that may or may not have a thousands separator: 1,234 could be a decimal, and 1
# 234 could be two numbers.
AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([.,]\d{3}|( \d{3})+)")
# A cell that was meant as a number, but may have a currency, a percent sign, brackets
# or the wrong decimal mark.
DECORATED_NUMBER = re.compile(
    r"[-+(\[{$€£¥<>' ]*(\d{1,3}([,.\s]\d{3})+|\d+)([.,]\d+)?\s?[-%)\]}$€£¥]*[,;]?"
)
# A comment starts with % or #, but a spreadsheet's #N/A or #DIV/0! is not one.
_COMMENT = re.compile(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]))")
# A line of numbers (group 1), then the start of a comment (group 2).
_TRAILING_COMMENT = re.compile(
    r"([-+\d.eE,;\s]*[\d.])\s+(# ?|%\s*[^\s\d.,;+-]).*", re.S
)


class AmbiguityError(ValueError):
    """The table splits into cells, but they can be understood in two ways."""


class Dialect(NamedTuple):
    """How a text table separates its cells and writes its numbers."""

    delimiter: str
    decimal: str = "."
    # Whether a mark other than the decimal one is known to group digits, even in a
    # cell such as 1,234 that matches AMBIGUOUS_NUMBER.
    grouped: bool = False
    # Whether a comment may follow the numbers on a line, and quotation marks are
    # ignored in a line that starts as a comment does.
    comments: bool = True
    # Whether spaces after a delimiter are left out of the next cell.
    padded: bool = False

    def number(self, cell: str) -> float | None:
        """Parse a cell. Return NaN if it is missing, and None if it is not a number.

        A cell such as 1,234 also gives None, unless its mark is the decimal mark or is
        known to group digits.
        """
        cell = cell.strip().replace("\u2212", "-")
        if not (match := _NUMBER[self.decimal].fullmatch(cell)):
            return math.nan if cell.lower() in MISSING else None
        if match["mark"] and not self.grouped and AMBIGUOUS_NUMBER.fullmatch(cell):
            return None
        return float(cell.replace(match["mark"] or "_", "").replace(",", "."))


class Record(NamedTuple):
    """One row of a text table. It spans several lines if a quoted cell does."""

    line: int  # the number of its first line, from 1
    cells: list[str]
    text: list[str]  # its lines, as they are in the file

    @property
    def last_line(self) -> int:
        return self.line + len(self.text) - 1

    @property
    def place(self) -> str:
        """The row's line numbers, in words for a message."""
        if len(self.text) > 1:
            return f"lines {self.line} to {self.last_line}"
        return f"line {self.line}"

    @property
    def has_comment_mark(self) -> bool:
        return bool(_COMMENT.match(self.text[0]))


@dataclass
class Layout:
    """One way to read a text table, as judged from its first lines.

    `layout.find_layout` builds one for each candidate dialect, and keeps the best.
    """

    dialect: Dialect
    # The number of lines to pass over, down to the end of the header.
    skip: int
    # Whether each column holds numbers. Its length is the width of the table.
    numeric: list[bool] = field(default_factory=list)
    # The column names, or None if there is no header.
    names: list[str] | None = None
    # The words of a comment above the data, which may be column names or mere prose.
    comment_names: list[str] | None = None
    # The first rows below the header, comments included.
    rows: list[Record] = field(default_factory=list)
    # What was skipped or assumed, in words for the user.
    notes: list[str] = field(default_factory=list)
    # Whether the header fits only by leaving the first column unnamed.
    short_header: bool = False
    # The error to raise if this layout turns out to be the best one.
    problem: ValueError | None = None

    def numeric_cells(self, cells: list[str]) -> list[str]:
        """Return the cells of a row that lie in numeric columns, stripped."""
        return [cell.strip() for cell, wanted in zip(cells, self.numeric) if wanted]

    def could_be_row(self, cells: list[str]) -> bool:
        """Whether the cells have the table's width, and no word in a numeric column."""
        numbers = map(self.dialect.number, self.numeric_cells(cells))
        return len(cells) == len(self.numeric) and None not in numbers

    def is_comment(self, row: Record) -> bool:
        """Whether a row is a comment, and not data.

        If the first column is text, a real cell such as "#12" may begin with a comment
        mark. Such a line is data if it fits the table, or if a letter or digit follows
        the mark and a later cell is a number.
        """
        if not row.has_comment_mark or self.numeric[0]:
            return row.has_comment_mark
        starts_with_tag = row.text[0].lstrip()[1:2].isalnum()
        if starts_with_tag and any(map(is_numeral, row.cells[1:])):
            return False
        return not self.could_be_row(row.cells)

    def uncommented_cells(self, comment: Record) -> list[str]:
        """Return the cells that a comment would have without its leading mark."""
        cells = [comment.cells[0].lstrip("#% \t"), *comment.cells[1:]]
        if self.dialect.delimiter in WHITESPACE_DELIMITERS and not cells[0]:
            return cells[1:]  # The mark was a cell of its own.
        return cells

    def is_commented_out_row(self, comment: Record) -> bool:
        """Whether a comment would be a row of data without its leading mark."""
        cells = self.uncommented_cells(comment)
        return self.could_be_row(cells) and any(map(is_numeral, cells))

    def is_well_quoted(self, row: Record) -> bool:
        """Whether a row's quotation marks are where a CSV writer would put them."""
        if '"' not in (text := "".join(row.text)):
            return True
        mark = re.escape(self.dialect.delimiter.replace(SPACES, " "))
        cell = rf'(?: *+"(?:[^"]|"")*+"|[^"{mark}]*+)'
        return bool(re.fullmatch(rf"{cell}(?:{mark}{cell})*+", text.rstrip("\r\n")))

    def check_quotes(self, row: Record) -> None:
        """Raise ValueError if a stray quotation mark may have joined several rows.

        Such a mark swallows every line down to the next one. A row of several lines is
        refused if it is badly quoted, or if two of its lines would be rows themselves.
        """
        if len(row.text) <= 1:
            return
        mark = None if self.dialect.delimiter == SPACES else self.dialect.delimiter
        lines = (line.replace('"', "").rstrip("\r\n").split(mark) for line in row.text)
        n_possible_rows = sum(
            len(cells) == len(self.numeric)
            and all(map(is_numeral, self.numeric_cells(cells)))
            for cells in lines
        )
        if n_possible_rows > 1 or not self.is_well_quoted(row):
            raise ValueError(
                f"{row.place} could be one row with a quoted cell, or rows with a "
                f"stray quotation mark in line {row.line}. Close it, or remove it"
            )


def is_numeral(cell: str) -> bool:
    """Whether a cell was meant as a number, under either decimal mark.

    This is looser than `Dialect.number`. It also accepts cells such as "$5" and "12%",
    so that they are reported as errors and not mistaken for text.
    """
    cell = cell.strip().replace("\u2212", "-")
    return any(
        pattern.fullmatch(cell) for pattern in (*_NUMBER.values(), DECORATED_NUMBER)
    )


def records(lines: Iterable[str], dialect: Dialect, skip: int) -> Iterator[Record]:
    """Split lines into rows of cells, passing over the first `skip` lines.

    Every later line that is not blank belongs to exactly one record, so lines of
    comment are yielded too. Raises ValueError if a quotation mark is never closed.
    """
    spaces = dialect.delimiter == SPACES
    start = 0  # the number of the current record's first line
    text: list[str] = []  # the lines of the current record so far
    blank = " \t\r\n" if spaces else " \t\r\n".replace(dialect.delimiter, "")

    def feed() -> Iterator[str]:
        """Yield cleaned lines to csv.reader, and keep the originals in `text`."""
        nonlocal start
        for count, line in enumerate(lines, 1):
            if not text:
                if count <= skip or not line.strip(blank):
                    continue
                start = count
            text.append(line)
            if count == start and ("#" in line or "%" in line):
                if dialect.comments and _COMMENT.match(line):
                    line = line.replace('"', "")
                if (match := _TRAILING_COMMENT.fullmatch(line)) and (
                    dialect.comments or (spaces and match[2] == "# ")
                ):
                    line = match[1]
            yield line.replace("\t", " ").rstrip(" \r\n") + "\n" if spaces else line
        if text:
            raise ValueError(f"line {start}: a quotation mark is never closed")

    delimiter = " " if spaces else dialect.delimiter
    padded = spaces or dialect.padded
    for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=padded):
        # This is Record(start, cells, text), but twice as quick.
        yield tuple.__new__(Record, (start, cells, text))
        text = []
