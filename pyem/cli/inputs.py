"""The tables and models that commands read, and the options for them."""

import argparse
import csv
import io
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np

from ..files import models
from ..files.tables import Table, read_table
from ..files.tables.formats import standard_input
from ..rows.chunks import Rows
from .options import Add, note, whole

TABLE_HELP = "a table: text, .gz, .xlsx, Parquet or .npy; - is standard input"
MODEL_HELP = "from pyem fit --out"
BATCH = 100_000  # numbers formatted at a time


def keys(text: str) -> list[str]:
    """Columns, as a line of CSV."""
    rows = list(csv.reader(io.StringIO(text), skipinitialspace=True))
    if len(rows) != 1 or not any(rows[0]):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not one line of names or numbers"
        )
    return [key.strip() for key in rows[0]]


def table_options(add: Add) -> None:
    listing = "names, numbers from 1, or ranges like 1-13 (all with measurements)"
    add("--columns", type=keys, metavar="A,B", help=listing)
    add("--exclude", type=keys, metavar="A,B", help="columns to leave out")
    guess = "say whether the first row names the columns (guessed)"
    add("--header", action=argparse.BooleanOptionalAction, help=guess)
    add(
        "--delimiter", metavar="CHAR", help="between cells; or tab, or spaces (guessed)"
    )
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , (guessed)")
    add("--skip", type=whole(0), default=0, metavar="N", help="lines at the top (0)")
    add("--encoding", default="utf-8", help="of a text table (utf-8)")
    add("--sheet", metavar="NAME", help="of an .xlsx file, or its number (the first)")


def load_model(name: str) -> Any:
    if name == "-":
        return models.loads(standard_input().read(), "standard input")
    return models.load(name)


def read(
    args: Namespace, tell: Callable[[str], None] = note, /, **options: Any
) -> Table:
    given = "exclude", "header", "delimiter", "decimal", "skip", "encoding", "sheet"
    options |= {name: getattr(args, name) for name in given}
    table = read_table(args.file, args.columns, **options)
    for text in table.notes:
        tell(text)
    rows = Rows(table.data, n_jobs=None)
    if missing := rows.fold(lambda chunk: np.count_nonzero(np.isnan(chunk.X))):
        tell(f"{missing:,} of {table.data.size:,} cells are missing")
    return table
