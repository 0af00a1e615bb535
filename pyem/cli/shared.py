"""What several commands need: options, inputs, notes and CSV."""

import argparse
import csv
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .._kernel import Array
from ..files import models
from ..files.tables import Table, read_table
from ..rows.chunks import Rows
from . import summary

Add = Callable[..., Any]  # a parser's add_argument

TABLE_HELP = "a text table or .npy file; - is standard input"
MODEL_HELP = "from pyem fit --out"
PICTURES, ANIMATIONS = (".png", ".svg", ".pdf"), (".gif", ".html")
BATCH = 100_000  # numbers formatted at a time


def whole(least: int, most: float = float("inf")) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a whole number from {least}"
            )
        if int(text) > most:
            raise argparse.ArgumentTypeError(f"{text} is over the limit of {most:,}")
        return int(text)

    return convert


def table_options(add: Add) -> None:
    add(
        "--columns",
        metavar="A,B",
        help="names, or numbers from 1 (all with numbers)",
    )
    add("--encoding", default="utf-8", help="of a text table (utf-8)")
    guess = "say whether the first row names the columns (guessed)"
    add("--header", action=argparse.BooleanOptionalAction, help=guess)


def note(message: object) -> None:
    print("pyem:", summary.printable(str(message)), file=sys.stderr)


def plot_kind(path: str | None, kinds: tuple[str, ...]) -> str | None:
    suffix = Path(path).suffix.lower() if path else None
    if path and suffix not in kinds:
        raise ValueError(f"--plot {path}: the name must end in {', '.join(kinds)}")
    return suffix


def load_model(path: str) -> Any:
    if path == "-":
        return models.loads(sys.stdin.buffer.read(), "standard input")
    return models.load(path)


def read(args: Namespace, **options: Any) -> Table:
    columns = args.columns and [key.strip() for key in next(csv.reader([args.columns]))]
    table = read_table(
        args.file,
        columns or None,
        header=args.header,
        encoding=args.encoding,
        **options,
    )
    for text in table.notes:
        note(text)
    rows = Rows(table.data, n_jobs=None)
    if missing := rows.fold(lambda chunk: np.count_nonzero(np.isnan(chunk.X))):
        note(f"{missing:,} of {table.data.size:,} cells are missing")
    return table


def csv_lines(formats: list[str], cells: Array) -> str:
    """CSV rows. One format call for the batch is much quicker than a loop."""
    return (",".join(formats) + "\n") * len(cells) % tuple(cells.ravel().tolist())
