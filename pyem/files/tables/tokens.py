"""A text table's lines as rows of cells, and its cells as numbers."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

MISSING = {"", "na", "n/a", "nan", "#n/a", "<na>"}
SPACES = "spaces"  # as a delimiter: any run of spaces and tabs
BLANKS = SPACES, " "
_NUMBER = {
    decimal: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?P<mark>[{other}'\u2019\xa0\u202f ])\d{{3}}"
        rf"(?:(?P=mark)\d{{3}})*|\d+|(?=[{decimal}]\d))(?:[{decimal}]\d+|\.(?!\d))?"
        r"(?:[eE][+-]?\d+)?|(?i:inf|infinity))",
        re.A,
    )
    for decimal, other in (".,", ",.")
}
UNSURE = re.compile(r"[+-]?[1-9]\d{0,2}([.,]\d{3}|( \d{3})+)")  # grouped digits, or not
# Meant as a number, but with a currency, a percent sign, brackets or the wrong mark.
DRESSED = re.compile(
    r"[-+(\[{$€£¥<>' ]*(\d{1,3}([,.\s]\d{3})+|\d+)([.,]\d+)?\s?[-%)\]}$€£¥]*[,;]?"
)
_COMMENT = re.compile(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]))")  # but no spreadsheet's error
_AFTER_NUMBERS = re.compile(r"([-+\d.eE,;\s]*[\d.])\s+(# ?|%\s*[^\s\d.,;+-]).*", re.S)


class Ambiguous(ValueError):
    """The cells are found, but can be understood in two ways."""


class Dialect(NamedTuple):
    delimiter: str
    decimal: str = "."
    grouped: bool = False  # In an UNSURE cell, any other mark is known to group digits.
    comments: bool = (
        True  # A comment may follow numbers, or hold a lone quotation mark.
    )
    padded: bool = False  # Spaces after a delimiter are no part of the cell.

    def number(self, cell: str) -> float | None:
        """NaN for a missing cell, and None for a word."""
        cell = cell.strip().replace("\u2212", "-")
        if not (match := _NUMBER[self.decimal].fullmatch(cell)):
            return math.nan if cell.lower() in MISSING else None
        if match["mark"] and not self.grouped and UNSURE.fullmatch(cell):
            return None
        return float(cell.replace(match["mark"] or "_", "").replace(",", "."))


class Record(NamedTuple):
    line: int  # the first of its lines
    cells: list[str]
    text: list[str]  # those lines

    @property
    def last(self) -> int:
        return self.line + len(self.text) - 1

    @property
    def lines(self) -> str:
        return (
            f"lines {self.line} to {self.last}"
            if self.text[1:]
            else f"line {self.line}"
        )

    @property
    def commented(self) -> bool:
        return bool(_COMMENT.match(self.text[0]))


@dataclass
class Layout:
    dialect: Dialect
    skip: int  # the lines down to the end of the header
    numeric: list[bool] = field(default_factory=list)  # as far as the first lines show
    names: list[str] | None = None
    hinted: list[str] | None = None  # names in a comment that might be prose
    rows: list[Record] = field(default_factory=list)  # the first below the header
    notes: list[str] = field(default_factory=list)
    strained: bool = False  # The header fits only by leaving the first column unnamed.
    problem: ValueError | None = None

    def measures(self, cells: list[str]) -> list[str]:
        return [cell.strip() for cell, wanted in zip(cells, self.numeric) if wanted]

    def could_be_row(self, cells: list[str]) -> bool:
        numbers = map(self.dialect.number, self.measures(cells))
        return len(cells) == len(self.numeric) and None not in numbers

    def is_comment(self, row: Record) -> bool:
        """Where the first column is text, a cell there may begin with the mark."""
        if not row.commented or self.numeric[0]:
            return row.commented
        tagged = row.text[0].lstrip()[1:2].isalnum() and any(
            map(is_numeral, row.cells[1:])
        )
        return not (tagged or self.could_be_row(row.cells))

    def unmarked(self, comment: Record) -> list[str]:
        cells = [comment.cells[0].lstrip("#% \t"), *comment.cells[1:]]
        return cells[1:] if self.dialect.delimiter in BLANKS and not cells[0] else cells

    def is_marked_row(self, comment: Record) -> bool:
        cells = self.unmarked(comment)
        return self.could_be_row(cells) and any(map(is_numeral, cells))

    def is_well_quoted(self, row: Record) -> bool:
        """As a CSV writer would have done it."""
        if '"' not in (text := "".join(row.text)):
            return True
        mark = re.escape(self.dialect.delimiter.replace(SPACES, " "))
        cell = rf'(?: *+"(?:[^"]|"")*+"|[^"{mark}]*+)'
        return bool(re.fullmatch(rf"{cell}(?:{mark}{cell})*+", text.rstrip("\r\n")))

    def check_quotes(self, row: Record) -> None:
        """A stray quotation mark must not swallow the rows down to the next one."""
        mark = None if self.dialect.delimiter == SPACES else self.dialect.delimiter
        apart = (line.replace('"', "").rstrip("\r\n").split(mark) for line in row.text)
        fits = (
            len(c) == len(self.numeric) and all(map(is_numeral, self.measures(c)))
            for c in apart
        )
        if row.text[1:] and (sum(fits) > 1 or not self.is_well_quoted(row)):
            raise ValueError(
                f"{row.lines} could be one row with a quoted cell, or rows with a "
                f"stray quotation mark in line {row.line}. Close it, or remove it"
            )


def is_numeral(cell: str) -> bool:
    """Whether it was meant as a number, under either decimal mark."""
    cell = cell.strip().replace("\u2212", "-")
    return any(form.fullmatch(cell) for form in (*_NUMBER.values(), DRESSED))


def records(lines: Iterable[str], dialect: Dialect, skip: int) -> Iterator[Record]:
    """Every line after `skip` that is not blank belongs to exactly one of these."""
    spaces, start, text = dialect.delimiter == SPACES, 0, list[str]()
    blank = " \t\r\n" if spaces else " \t\r\n".replace(dialect.delimiter, "")

    def feed() -> Iterator[str]:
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
                if (match := _AFTER_NUMBERS.fullmatch(line)) and (
                    dialect.comments or (spaces and match[2] == "# ")
                ):
                    line = match[1]
            yield line.replace("\t", " ").rstrip(" \r\n") + "\n" if spaces else line
        if text:
            raise ValueError(f"line {start}: a quotation mark is never closed")

    delimiter, padded = " " if spaces else dialect.delimiter, spaces or dialect.padded
    for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=padded):
        yield tuple.__new__(Record, (start, cells, text))  # twice as quick as Record()
        text = []
