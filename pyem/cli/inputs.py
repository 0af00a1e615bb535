"""Reading the tables and models that commands take as input.

`fit`, `predict` and `play` share one set of options for reading a table.
`table_options` declares them, and `read_input` passes them to `files.tables`. `predict`
and `sample` get their model from `load_model`.
"""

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
from .options import AddArgument, note, whole_number

TABLE_HELP = "a table: text, .gz, .xlsx, Parquet or .npy; - is standard input"
MODEL_HELP = "from pyem fit --out"
# How many cells of output `predict` and `sample` compute and format at a time.
BATCH = 100_000


def keys(text: str) -> list[str]:
    """Parse a list of columns such as "height,weight". This is an argument type.

    The text is read as one line of CSV, so a name that holds a comma can be quoted.
    """
    rows = list(csv.reader(io.StringIO(text), skipinitialspace=True))
    if len(rows) != 1 or not any(rows[0]):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not one line of names or numbers"
        )
    return [key.strip() for key in rows[0]]


def table_options(add: AddArgument) -> None:
    """Declare the options that say how to read a table."""
    columns_help = "names, numbers from 1, or ranges like 1-13 (all with measurements)"
    add("--columns", type=keys, metavar="A,B", help=columns_help)
    add("--exclude", type=keys, metavar="A,B", help="columns to leave out")
    header_help = "say whether the first row names the columns (guessed)"
    add("--header", action=argparse.BooleanOptionalAction, help=header_help)
    add(
        "--delimiter", metavar="CHAR", help="between cells; or tab, or spaces (guessed)"
    )
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , (guessed)")
    add(
        "--skip",
        type=whole_number(0),
        default=0,
        metavar="N",
        help="lines at the top (0)",
    )
    add("--encoding", default="utf-8", help="of a text table (utf-8)")
    add("--sheet", metavar="NAME", help="of an .xlsx file, or its number (the first)")


def load_model(name: str) -> Any:
    """Load an estimator from a model file, or from standard input if `name` is "-"."""
    if name == "-":
        return models.loads(standard_input().read(), "standard input")
    return models.load(name)


def read_input(
    args: Namespace, report: Callable[[str], None] = note, /, **options: Any
) -> Table:
    """Read the table `args.file`, as the options from `table_options` direct.

    `options` are further keywords for `read_table`. `report` is called with each of the
    table's notes, and with a count of the missing cells if there are any.
    """
    given = "exclude", "header", "delimiter", "decimal", "skip", "encoding", "sheet"
    options |= {name: getattr(args, name) for name in given}
    table = read_table(args.file, args.columns, **options)
    for text in table.notes:
        report(text)
    rows = Rows(table.data, n_jobs=None)
    if missing := rows.fold(lambda chunk: np.count_nonzero(np.isnan(chunk.X))):
        report(f"{missing:,} of {table.data.size:,} cells are missing")
    return table
