"""`read_table`, which leads the reading of a table, and the `Table` that it returns.

Reading has three stages. `formats` recognises the kind of file. Then `layout` and
`cells` (for text and workbooks) or `binary` read every cell into a `Cells`. Last,
`_build_table` drops empty rows and rows of totals, chooses the columns, and checks that
what remains is numbers. Errors from all three stages get the file's name here.
"""

import codecs
import csv
import gzip
import os
import re
import zlib
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import listed
from ...rows import Array
from ...rows.arrays import Positions, one_of, whole_number
from ..writing import AnyPath
from . import binary, formats
from .cells import Cells, read_with_csv, read_with_numpy
from .columns import ColumnChoice, Key, Keys, column_title, find_columns
from .layout import LayoutOptions, describe_both_readings, find_layout
from .tokens import AMBIGUOUS_NUMBER, MISSING, SPACES, is_numeral
from .totals import summary_rows

MOST_COLUMNS = 100_000


@dataclass(frozen=True)
class Table:
    """The n rows and d columns of numbers that `read_table` found in a file.

    Any estimator takes a table as X, and `numpy.asarray` gives its `data`.

    Attributes
    ----------
    data : array of shape (n, d)
        The measurements, with NaN for a missing value.
    columns : list of str, or None
        Their names, or None if the file has no header.
    labels, weights : arrays of shape (n,), or None
        The columns that `label` and `weights` asked for. A missing label is None.
    notes : list of str
        What was left out or assumed, in words for the user.
    positions : Positions or None
        Where the d columns are in the file, and how many columns it has.
    left_out : list of int
        The rows, numbered from 0, that are not in `data`: empty rows and totals.
    kept : list of (str, list of str)
        The name and text of each column that `keep` asked for. The text has a cell for
        every row, including those in `left_out`.
    """

    data: Array
    columns: list[str] | None
    labels: Array | None
    weights: Array | None
    notes: list[str]
    positions: Positions | None = None
    left_out: list[int] = field(default_factory=list)
    kept: list[tuple[str, list[str]]] = field(default_factory=list)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.data)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape


def read_table(
    path: AnyPath,
    columns: Keys = None,
    *,
    exclude: Keys = None,
    label: Key | None = None,
    weights: Key | None = None,
    keep: Keys = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    skip: int = 0,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    names: Sequence[str] | None = None,
    positions: Positions | None = None,
    counts: Container[int] = (),
) -> Table:
    """Read a table of numbers from text, gzipped text, .xlsx, Parquet or .npy.

    A column is given by its name or its number from 1, and several also by a range such
    as "1-13". Missing cells become NaN. docs/files.md has the full rules.

    Parameters
    ----------
    path : str or path
        The file, or "-" for standard input. Its format is known by its content.
    columns : column or list of columns, optional
        The columns to read. The default is all that hold measurements, other than
        `label` and `weights`.
    exclude : column or list of columns, optional
        Columns to leave out.
    label, weights : column, optional
        The column of class labels, and the column of row weights.
    keep : column, list of columns or "all", optional
        Columns to return as text, in the table's `kept`.
    header : bool, optional
        Whether the first row names the columns. It is guessed by default.
    delimiter : str, optional
        One character, "tab", or "spaces" for any run of them. It is guessed by default.
    decimal : "." or ",", optional
        The decimal mark. It is guessed by default.
    skip : int
        The number of lines to pass over at the top.
    encoding : str
        The encoding of a text file.
    sheet : str or int, optional
        The name of a workbook's sheet, or its number from 1. The default is the first.
    names : list of str, optional
        The names of a fitted model's columns. They choose the columns if the file has
        a header and `columns` is not given.
    positions : Positions, optional
        Where a fitted model's columns were in its file. They choose the columns if
        names do not, this file is as wide as that one, and nothing is excluded.
    counts : container of int
        The numbers of columns that the caller expects. Columns that look like IDs are
        kept if the number of columns, with them, is one of these.

    Returns
    -------
    Table
        The data, of shape (n, d), with notes on whatever was left out or assumed.

    Raises
    ------
    ValueError
        If the file is not a table of numbers, can be read in two ways, or does not fit
        the options.
    OSError
        If the file cannot be opened.
    ImportError
        If the format needs openpyxl or pyarrow, and that is not installed.
    """
    name = "standard input" if path == "-" else os.fspath(path)
    try:
        "".encode(encoding)  # This also refuses a codec that is not for text.
        if codecs.lookup(encoding).name == "utf-8":
            encoding = "utf-8-sig"  # This drops a byte order mark, if there is one.
    except LookupError:
        raise ValueError(f"there is no encoding named {encoding!r}") from None
    aliases = {"tab": "\t", "\\t": "\t", "space": SPACES}
    delimiter = aliases.get(delimiter or "", delimiter)
    if delimiter not in (None, SPACES) and not re.fullmatch(
        r'[^"\r\n\d]', delimiter or ""
    ):
        raise ValueError(
            f"the delimiter must be one character, tab or spaces, not {delimiter!r}"
        )
    decimal = one_of(decimal, "decimal", (None, ".", ","))
    options = LayoutOptions(delimiter, decimal, whole_number(skip, "skip", 0), header)
    choice = ColumnChoice(
        columns, exclude, label, weights, keep, names, positions, counts
    )
    # The csv module's limit on a cell's length is global, so it is restored afterwards.
    previous_limit = csv.field_size_limit(2**31 - 1)
    try:
        with formats.rereadable(path) as source:
            piped = source != Path(path)
            return _read(source, piped, encoding, sheet, options, choice)
    except UnicodeError:
        raise ValueError(
            f"{name} is not {encoding.removesuffix('-sig')} text. Save it as CSV in "
            "UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{name} is a damaged gzip file: {error}") from None
    except (ValueError, csv.Error) as error:
        separator = ", " if re.match("(lines?|row) ", str(error)) else ": "
        raise ValueError(f"{name}{separator}{error}") from None
    finally:
        csv.field_size_limit(previous_limit)


def _read(
    path: Path,
    piped: bool,
    encoding: str,
    sheet: str | int | None,
    options: LayoutOptions,
    choice: ColumnChoice,
) -> Table:
    """Read a regular file with the reader for its format.

    `piped` says that `path` is a temporary copy of a pipe. Rows of totals are looked
    for only in text and workbooks.
    """
    kind = formats.kind_of(path)
    if kind == "xlsx":
        notes: list[str] = []
        options = replace(options, delimiter=",", decimal=options.decimal or ".")
        with formats.sheet_as_csv(path, sheet, options.decimal == ",", notes) as text:
            table = _read_text(text, options, choice)
        return replace(table, notes=notes + table.notes)
    if kind not in ("text", "gzip", "npy", "parquet"):
        raise formats.unsupported_format(kind)
    if sheet is not None:
        raise ValueError("only an .xlsx file has sheets")
    if kind in ("text", "gzip"):
        return _read_text(formats.Text(path, encoding, kind == "gzip"), options, choice)
    if kind == "parquet":
        cells = binary.read_parquet(path, choice.as_text)
    else:
        cells = binary.read_npy(path, choice.kept, piped)
    return _build_table(cells, choice, drop_totals=False)


def _read_text(
    text: formats.Text, options: LayoutOptions, choice: ColumnChoice
) -> Table:
    """Guess a text table's layout and read it, with NumPy if that is possible."""
    layout = find_layout(text.head(options.skip), options)
    if (width := len(layout.numeric)) > MOST_COLUMNS:
        raise ValueError(f"{width:,} columns is over the limit of {MOST_COLUMNS:,}")
    # If the user asks for a column by a word in a comment, that comment is the header.
    if choice.mentions(layout.comment_names or ()):
        layout.names = layout.comment_names
    as_text = choice.as_text(layout.names, width)
    if cells := read_with_numpy(text, layout, as_text):
        table = _build_table(cells, choice, drop_totals=True)
        # The note on rows of totals gives their line numbers, which only the csv reader
        # knows. So a table that has any is read again.
        if not table.left_out:
            return table
    return _build_table(read_with_csv(text, layout, as_text), choice, drop_totals=True)


def _build_table(cells: Cells, choice: ColumnChoice, drop_totals: bool) -> Table:
    """Choose the rows and columns of `cells` that make up the table.

    Empty rows are left out, and with `drop_totals` so are rows that summarise others.
    Raises ValueError for a word or an infinity among the measurements or weights.
    """
    names = cells.names
    notes = cells.notes
    data = cells.data
    n, width = data.shape
    left_out = cells.empty_rows
    if left_out:
        notes.append(f"skipped {len(left_out)} empty row(s)")
        data = np.delete(data, left_out, axis=0)
    label = _find_one_column(choice.label, names, width)
    weights = _find_one_column(choice.weights, names, width)

    total_rows: list[int] = []
    if drop_totals:
        # This choice of columns is provisional, and its notes are discarded. Once a row
        # of totals is gone, a column may turn out to be an ID that counts from 1 to n.
        provisional = choice.measurements(cells, data, [])
        provisional = provisional + find_columns(choice.weights, names, width)
        if summaries := summary_rows(_take_columns(data, provisional)):
            total_rows = np.delete(np.arange(n), left_out)[summaries].tolist()
            places = listed(list(map(cells.place, sorted(total_rows))))
            notes.append(f"left out {places}: totals or other statistics of the rest")
            data = np.delete(data, summaries, axis=0)
            left_out = sorted([*left_out, *total_rows])

    chosen = choice.measurements(cells, data, notes)
    for a in chosen if weights is None else [*chosen, weights]:
        for row, cell in cells.bad_cells.get(a, ()):
            if row not in total_rows:
                place = f"{cells.place(row)}, column {column_title(a, names)}"
                raise ValueError(f"{place}: {_explain_bad_cell(cell)}")

    def name_of(a: int) -> str:
        return (names and names[a]) or f"column {a + 1}"

    if not names:
        columns = None
    elif choice.names and choice.columns is None:
        columns = list(choice.names)  # The file may spell the model's names otherwise.
    else:
        columns = list(map(name_of, chosen))
    return Table(
        data=_take_columns(data, chosen),
        columns=columns,
        labels=None if label is None else _labels(cells, label, left_out),
        weights=None if weights is None else np.array(data[:, weights]),
        notes=notes,
        positions=Positions(chosen, width),
        left_out=left_out,
        kept=[(name_of(a), cells.texts[a]) for a in choice.kept(names, width)],
    )


def _find_one_column(
    key: Key | None, names: list[str] | None, width: int
) -> int | None:
    """Return the column that `key` stands for, or None for no key. It must be one."""
    if len(found := find_columns(key, names, width)) > 1:
        raise ValueError(f'"{key}" is {len(found)} columns, where one is needed')
    return found[0] if found else None


def _take_columns(data: Array, chosen: list[int]) -> Array:
    """Return `data[:, chosen]`: a view if the columns are consecutive, or else a copy.

    Read-only data is mapped from a file and may not fit in memory, so its copy is
    mapped too.
    """
    if chosen == list(range(chosen[0], chosen[-1] + 1)):
        return data[:, chosen[0] : chosen[-1] + 1]
    if data.flags.writeable:
        return data.take(chosen, axis=1)
    return binary.mapped_copy(data, chosen)


def _explain_bad_cell(cell: str) -> str:
    """Say why a cell is not a usable number, with the remedy if there is one."""
    if re.fullmatch(r"[+-]?(inf.*|\d+\.?\d*e\+?\d+)", cell, re.I):
        return f'"{cell}" is not a finite number'
    if AMBIGUOUS_NUMBER.fullmatch(cell) and " " not in cell:
        return describe_both_readings(cell)
    advice = ""
    if is_numeral(cell):
        stray = re.search(r"[^\d.,+-]|[,-]$", cell)
        if stray:
            advice = f', because of the "{stray[0]}"'
        else:
            advice = ". Use one decimal mark throughout"
    return f'"{cell[:60]}" is not a number{advice}'


def _labels(cells: Cells, a: int, left_out: list[int]) -> Array:
    """Return column `a` as class labels, one for each row that is not in `left_out`.

    The labels are numbers, and integers if possible. They are text if one is a word, or
    if numbers would merge two of them (1.1 and 1.10) or drop a leading 0. If any is
    missing, the result is an array of objects with None there. Raises ValueError if all
    are missing.
    """
    rows = np.delete(np.arange(len(cells.data)), left_out)
    numbers = cells.data[rows, a].astype(float)
    missing = np.isnan(numbers)
    texts = None
    distinct: set[str] = set()
    if a in cells.texts:
        texts = np.array([cell.strip() for cell in cells.texts[a]], object)[rows]
        missing = np.zeros(len(rows), bool)
        for text in set(texts.tolist()):
            if text.lower() in MISSING:
                missing |= texts == text
            else:
                distinct.add(text)
    if missing.all():
        raise ValueError(f"{cells.place(int(rows[0]))}: no row has a label")

    numbers = numbers[~missing]
    has_leading_zero = any(re.match(r"0\d", text) for text in distinct)
    lossy = has_leading_zero or len(np.unique(numbers)) < len(distinct)
    if texts is not None and (lossy or np.isnan(numbers).any()):
        labels = texts[~missing].astype(str)
    else:
        # Beyond 2**53, a float does not hold every whole number exactly.
        whole = not (numbers % 1).any() and abs(numbers).max() < 2**53
        labels = numbers.astype(np.int64) if whole else numbers
    if not missing.any():
        return labels
    with_missing = np.full(len(rows), None)
    with_missing[~missing] = labels
    return with_missing
