"""What kind of file this is, by its first bytes, and how to open it."""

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

LONGEST = 4_000_000  # characters in a line
KINDS = {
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
ARCHIVES = {"xl/workbook.xml": "xlsx", "content.xml": "an OpenDocument file (.ods)"}


@dataclass(frozen=True)
class Text:
    path: Path
    encoding: str
    gzipped: bool = False

    def open(self) -> IO[str]:
        opener: Any = gzip.open if self.gzipped else open
        return opener(self.path, "rt", encoding=self.encoding, newline="")

    def for_numpy(self) -> AbstractContextManager[Any]:
        """It reads a path faster than a file, but would go by a misleading suffix."""
        packed = self.gzipped or self.path.suffix in (".gz", ".bz2", ".xz", ".lzma")
        return self.open() if packed else nullcontext(self.path)

    def head(self, skip: int) -> list[str]:
        """Enough lines to judge by, however many comments come first."""
        lines, rows, size = list[str](), 0, 0
        with self.open() as file:
            while (rows < 5 or (rows < 200 and size < 2**16)) and (
                line := file.readline(LONGEST)
            ):
                if "\0" in line:
                    raise UnicodeError
                if len(line) == LONGEST:
                    raise ValueError(
                        f"a line is over the limit of {LONGEST:,} characters"
                    )
                if line.lower().startswith("@relation"):
                    raise refusal("a Weka file (.arff)")
                lines.append(line)
                # A long quoted cell, or a preamble, has lines with no digits.
                if len(lines) > skip and (
                    line.lstrip()[:1] not in "#%" or len(lines) > 10**4
                ):
                    rows += any(map(str.isdigit, line)) or len(lines) > 10**4
                    size += len(line)
        return lines

    def last_line(self) -> int:
        with self.open() as file:
            lines = trailing = 0
            while block := file.read(2**20):
                block = block if "\n" in block else block.replace("\r", "\n")
                lines += block.count("\n")
                trailing = block[len(block.rstrip()) :].count("\n")
        return lines - trailing + 1 if lines else 0


def kind_of(path: Path) -> str:
    """One of KINDS' values, "xlsx" or "text"."""

    def of(file: IO[bytes] | gzip.GzipFile) -> str:
        with file:
            start = file.read(16)
        return next(
            (kind for magic, kind in KINDS.items() if start.startswith(magic)), "text"
        )

    kind = of(open(path, "rb"))  # noqa: SIM115
    if kind == "gzip" and (inner := of(gzip.open(path))) != "text":  # noqa: SIM115
        return inner if " " in inner else f"a gzipped {inner} file"
    if kind == "a zip archive" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        if all(name.endswith(".npy") for name in names):
            return "a NumPy archive (.npz)"
        return next((ARCHIVES[name] for name in names if name in ARCHIVES), kind)
    return kind


def refusal(kind: str) -> ValueError:
    return ValueError(
        f"this is {kind}. Save the table as CSV, gzipped CSV, .xlsx, Parquet or .npy"
    )


def library(module: str, what: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise ImportError(
            f"{what} needs pyem's extra named files. In its folder, run "
            f"pip install '.[files]'; or anywhere, pip install {module.split('.')[0]}"
        ) from None


@contextmanager
def rereadable(path: AnyPath) -> Iterator[Path]:
    """The layout is judged before the rows are read, so a pipe is first saved."""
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
    if sys.stdin is None:
        raise OSError(errno.EBADF, "it is closed", "standard input")
    return sys.stdin.buffer


@contextmanager
def sheet_as_csv(
    path: Path, sheet: str | int | None, commas: bool, notes: list[str]
) -> Iterator[Text]:
    """A sheet has titles, units and totals as a text table does, so it becomes one."""
    openpyxl = library("openpyxl", "an .xlsx file")
    with open(path, "rb") as file, tempfile.TemporaryDirectory() as folder:
        text = Text(Path(folder, "sheet"), "utf-8")
        with unreadable("an .xlsx workbook"):
            pages = openpyxl.load_workbook(
                file, read_only=True, data_only=True
            ).worksheets
        titles = [page.title for page in pages]
        keys = {str(i + 1): page for i, page in enumerate(pages)} | dict(
            zip(titles, pages)
        )
        if (page := keys.get("1" if sheet is None else str(sheet))) is None:
            raise ValueError(f"there is no sheet {sheet!r}. It has {titles}")
        if sheet is None:
            page = pages[0]
            notes += [f"read the first sheet of {titles}; --sheet picks one"] * (
                len(pages) > 1
            )
        with unreadable("an .xlsx workbook"):
            page.reset_dimensions()  # Some writers state them wrongly.
            rows = [
                [
                    str(c).replace(".", ",") if commas and type(c) is float else c
                    for c in row
                ]
                for row in page.values
            ]
        width = max(map(len, rows), default=0)
        while rows and all(
            cell is None for cell in rows[-1]
        ):  # Formatting outlasts data.
            rows.pop()
        with open(text.path, "w", encoding="utf-8", newline="") as out:
            csv.writer(out, quoting=csv.QUOTE_ALL).writerows(
                [*row, *[None] * (width - len(row))] for row in rows
            )
        del rows
        yield text


@contextmanager
def unreadable(what: str) -> Iterator[None]:
    """Parsers of binary formats raise many kinds of error."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"not readable as {what} ({error})") from None
