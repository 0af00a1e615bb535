"""The lines and cells of a text table: what is a row, a comment, a number or a name."""

import csv
import re
from collections.abc import Iterable, Iterator

MISSING = {"", "na", "n/a", "nan", "#n/a", "<na>"}
_PLAIN = r"[+\-\u2212]?(?:\d+{0}?\d*|{0}\d+)(?:[eE][+\-\u2212]?\d+)?"
_NUMBER = {
    point: re.compile(_PLAIN.format(re.escape(point)) + r"|[+-]?(?i:inf(inity)?)", re.A)
    for point in ".,"
}
# A number with grouped digits, a currency, a percent sign or an accountant's brackets.
DRESSED = re.compile(
    r"[-+\u2212($€£¥<>' ]*(\d{1,3}([,.'\u2019\s]\d{3})+|\d+)([.,]\d+)?\s?[-%)$€£¥]?"
)
_TRAILING_COMMENT = re.compile(r"([-+\d.eE,;\s]*[\d.])\s+(#|%\s*[^\s\d.,;+-]).*", re.S)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")

Record = tuple[int, list[str]]  # a line number, and the cells that start on that line


def is_number(cell: str, point: str) -> bool:
    return bool(_NUMBER[point].fullmatch(cell))


def is_name(cell: str, point: str) -> bool:
    return number(cell, point) is None and bool(re.search(r"[^\d\s.,+-]", cell))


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
