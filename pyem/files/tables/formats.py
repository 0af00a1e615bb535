"""Recognising what kind of file a table is in, and opening it.

A file is recognised by its first bytes, never by its name. Many formats that pyem
cannot read are recognised too, so that the error can say what the file is. `reader`
uses this module to get a path that can be read more than once, and a `Text` for plain
text, gzipped text or a sheet of a workbook.
"""

import csv
import errno
import gzip
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from ..writing import AnyPath

LONGEST_LINE = 4_000_000  # in characters; only the first lines are checked
# The kind of file that starts with each sequence of bytes. A kind that pyem can read is
# one word. Any other is a phrase that completes the message "this is ...".
SIGNATURES = {
    b"\x93NUMPY": "npy",
    b"PAR1": "parquet",
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b": "gzip",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook (.xls), or an encrypted one",
    b"MATLAB ": "a MATLAB file (.mat)",
    b"\x89HDF": "an HDF5 file",
    b"ARROW1": "an Arrow or Feather file",
    b"SQLite format": "an SQLite database",
    b"\xfd7zXZ": "compressed by xz",
    b"BZh91AY": "compressed by bzip2",
    b"\x28\xb5\x2f\xfd": "compressed by zstd",
    b"X\n\0\0": "an R data file (.rds)",
    b"RDX": "an R workspace (.RData)",
    b"$FL2": "an SPSS file (.sav)",
    b"<stata_dta>": "a Stata file (.dta)",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
    b"%PDF-": "a PDF",
    b"\x89PNG": "a PNG picture",
    b"\xff\xd8\xff": "a JPEG picture",
}
# The kind of file that a zip archive is, if it has a member of this name.
ZIP_MEMBERS = {"xl/workbook.xml": "xlsx", "content.xml": "an OpenDocument file (.ods)"}


@dataclass(frozen=True)
class Text:
    """A text file, plain or gzipped, that can be opened any number of times."""

    path: Path
    encoding: str
    gzipped: bool = False

    def open(self) -> IO[str]:
        opener: Any = gzip.open if self.gzipped else open
        return opener(self.path, "rt", encoding=self.encoding, newline="")

    def for_numpy(self) -> AbstractContextManager[Any]:
        """Return a context manager that gives numpy.loadtxt a path or an open file.

        NumPy reads a path faster, but decompresses it according to its suffix, which
        may be misleading. So it gets an open file if compression could be involved.
        """
        packed = self.gzipped or self.path.suffix in (".gz", ".bz2", ".xz", ".lzma")
        return self.open() if packed else nullcontext(self.path)

    def head(self, skip: int) -> list[str]:
        """Return enough of the first lines to guess the layout from.

        Reading stops after 200 rows or 65,536 characters, but not before 5 rows. The
        first `skip` lines are returned but not counted. Nor, within the first 10,000
        lines, are comments and blank lines. Raises UnicodeError for a null character,
        and ValueError for a line that is too long or for a Weka file.
        """
        lines: list[str] = []
        n_rows = n_characters = 0
        with self.open() as file:
            while n_rows < 5 or (n_rows < 200 and n_characters < 2**16):
                line = file.readline(LONGEST_LINE)
                if not line:
                    break
                if "\0" in line:
                    raise UnicodeError
                if len(line) == LONGEST_LINE:
                    raise ValueError(
                        f"a line is over the limit of {LONGEST_LINE:,} characters"
                    )
                if line.lower().startswith("@relation"):
                    raise unsupported_format("a Weka file (.arff)")
                lines.append(line)
                count_every_line = len(lines) > 10**4
                is_comment_or_blank = line.lstrip()[:1] in ("#", "%", "")
                if len(lines) > skip and (count_every_line or not is_comment_or_blank):
                    n_characters += len(line)
                    # A line with no digit is not counted as a row, because it may be
                    # part of a preamble or of a long quoted cell.
                    if count_every_line or any(map(str.isdigit, line)):
                        n_rows += 1
        return lines

    def last_line(self) -> int:
        """Return the number, from 1, of the last line that is not blank.

        A file with no line break gives 0.
        """
        with self.open() as file:
            lines = trailing = 0
            while block := file.read(2**20):
                block = block if "\n" in block else block.replace("\r", "\n")
                lines += block.count("\n")
                trailing = block[len(block.rstrip()) :].count("\n")
        return lines - trailing + 1 if lines else 0


def kind_of(path: Path) -> str:
    """Return "text", "gzip", "xlsx", "npy" or "parquet" for a file that pyem reads.

    "gzip" means gzipped text. For any other known format, the result is a phrase for
    `unsupported_format`. A file that is not recognised is taken to be text.
    """

    def by_signature(file: IO[bytes] | gzip.GzipFile) -> str:
        with file:
            start = file.read(16)
        for signature, kind in SIGNATURES.items():
            if start.startswith(signature):
                return kind
        return "text"

    kind = by_signature(open(path, "rb"))  # noqa: SIM115
    if kind == "gzip":
        inner = by_signature(gzip.open(path))  # noqa: SIM115
        if inner != "text":
            is_phrase = " " in inner
            return inner if is_phrase else f"a gzipped {inner} file"
    if kind == "a zip archive" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        if all(name.endswith(".npy") for name in names):
            return "a NumPy archive (.npz)"
        return next((ZIP_MEMBERS[name] for name in names if name in ZIP_MEMBERS), kind)
    return kind


def unsupported_format(kind: str) -> ValueError:
    """Return the error for a kind of file that pyem cannot read."""
    return ValueError(
        f"this is {kind}. Save the table as CSV, gzipped CSV, .xlsx, Parquet or .npy"
    )


def import_optional(module: str, what: str) -> Any:
    """Import a module, or raise ImportError with how to install it.

    `what` names the kind of file that needs the module, as in "a Parquet file".
    """
    try:
        return import_module(module)
    except ImportError:
        raise ImportError(
            f"{what} needs pyem's extra named files. In its folder, run "
            f"pip install '.[files]'; or anywhere, pip install {module.split('.')[0]}"
        ) from None


@contextmanager
def rereadable(path: AnyPath) -> Iterator[Path]:
    """Give the path of a regular file with the content of `path`.

    A table is read at least twice, first for its layout and then for its rows. So a
    pipe, or "-" for standard input, is copied to a file that lasts until the block
    ends.
    """
    if path != "-" and os.path.isfile(path):
        yield Path(path)
        return
    pipe = nullcontext(standard_input()) if path == "-" else open(path, "rb")  # noqa: SIM115
    with (
        pipe as source,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
    ):
        with open(Path(folder, "input"), "wb") as copy:
            shutil.copyfileobj(source, copy)
        yield Path(folder, "input")


def standard_input() -> IO[bytes]:
    """Return standard input as bytes, or raise OSError if it is closed."""
    if sys.stdin is None:
        raise OSError(errno.EBADF, "it is closed", "standard input")
    return sys.stdin.buffer


@contextmanager
def sheet_as_csv(
    path: Path, sheet: str | int | None, decimal_commas: bool, notes: list[str]
) -> Iterator[Text]:
    """Give one sheet of an .xlsx workbook as a temporary CSV file.

    A sheet can have titles, units and totals just as a text table can, so it is read by
    the same code. `sheet` is a name, a number from 1, or None for the first, which adds
    a note to `notes` if there are others. With `decimal_commas`, numbers are written
    with commas, to match cells of text that have them. Raises ValueError if there is no
    such sheet, or if the workbook is damaged.
    """
    openpyxl = import_optional("openpyxl", "an .xlsx file")

    def with_decimal_mark(cell: Any) -> Any:
        if decimal_commas and type(cell) is float:
            return str(cell).replace(".", ",")
        return cell

    with open(path, "rb") as file, tempfile.TemporaryDirectory() as folder:
        text = Text(Path(folder, "sheet"), "utf-8")
        with reading_as("an .xlsx workbook"):
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            worksheets = workbook.worksheets
        titles = [worksheet.title for worksheet in worksheets]
        # A sheet is found by its number or its title, and the title wins a clash.
        by_key = {str(i + 1): worksheet for i, worksheet in enumerate(worksheets)}
        by_key.update(zip(titles, worksheets))
        worksheet = by_key.get("1" if sheet is None else str(sheet))
        if worksheet is None:
            raise ValueError(f"there is no sheet {sheet!r}. It has {titles}")
        if sheet is None:
            worksheet = worksheets[0]
            if len(worksheets) > 1:
                notes.append(f"read the first sheet of {titles}; --sheet picks one")
        with reading_as("an .xlsx workbook"):
            worksheet.reset_dimensions()  # Some programs record a sheet's size wrongly.
            rows = [list(map(with_decimal_mark, row)) for row in worksheet.values]
        width = max(map(len, rows), default=0)
        # Rows below the data are stored if they are formatted, though they are empty.
        while rows and all(cell is None for cell in rows[-1]):
            rows.pop()
        with open(text.path, "w", encoding="utf-8", newline="") as out:
            csv.writer(out, quoting=csv.QUOTE_ALL).writerows(
                [*row, *[None] * (width - len(row))] for row in rows
            )
        del rows  # Free the memory before the caller reads the file.
        yield text


@contextmanager
def reading_as(what: str) -> Iterator[None]:
    """Turn any error but MemoryError into a ValueError: "not readable as `what`".

    The parsers of binary formats raise many kinds of error for a damaged file.
    """
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"not readable as {what} ({error})") from None
