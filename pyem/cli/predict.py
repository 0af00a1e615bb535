"""pyem predict"""

import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..files.tables import Table
from ..files.writing import csv_cell, csv_line, csv_text
from ..perceptron import Perceptron
from ..rows import Array
from ..rows.chunks import Rows
from . import summary
from .inputs import BATCH, MODEL_HELP, TABLE_HELP, keys, load_model, read, table_options
from .options import Add, note

EXAMPLES = [
    "model.json points.csv > labels.csv",
    "model.json people.xlsx --keep name,town",
]
DIGITS = 14


def options(add: Add) -> None:
    add("model", metavar="MODEL", help=MODEL_HELP)
    add("file", metavar="FILE", help=TABLE_HELP)
    add(
        "--keep",
        type=keys,
        metavar="A,B",
        help="columns to copy beside the labels, or all",
    )
    table_options(add)


def run(args: Namespace) -> None:
    if args.model == args.file == "-":
        raise ValueError("only one of MODEL and FILE can be standard input")
    model = load_model(args.model)
    table = _read_like(model, args)
    header, outputs, classes = _outputs(model)
    cells = np.array([csv_cell(name) for name in classes], dtype=object)
    order = np.argsort(classes)
    names = [f"input_{name}" if name in header else name for name, _ in table.kept]
    top, blank, unlabelled = csv_line([*names, *header]), "," * (len(header) - 1), 0

    def answers(rows: Rows) -> tuple[Array, list[Array]]:
        if isinstance(model, Perceptron):
            rows.require_finite()
        X = rows.X if isinstance(model, Perceptron) else rows
        labels = order[np.searchsorted(classes, model.predict(X), sorter=order)]
        return labels, [output(X) for output in outputs]

    for part, rows, places in _batches(table, BATCH // len([*names, *header]) or 1):
        size = part.stop - part.start
        labels, numbers = answers(rows) if rows.n else (order[:0], [np.empty(0)])
        if rows.n == size and not (names or hasattr(model, "classes_")):  # Only numbers
            text = csv_text(np.column_stack([classes[labels], *numbers]), DIGITS)
        else:
            rest = csv_text(np.column_stack(numbers), DIGITS).splitlines()
            lines = np.full(size, blank, object)
            lines[places] = list(map(",".join, zip(cells[labels].tolist(), rest)))
            kept = [_as_cells(column[part]) for _, column in table.kept]
            text = "\n".join(map(",".join, zip(*kept, lines.tolist()))) + "\n"
        sys.stdout.write(top * (part.start == 0) + text)
        unlabelled += size - rows.n
    if unlabelled:
        note(f"{unlabelled:,} row(s) get no label: no measurements, or totals")


def _batches(table: Table, step: int) -> Iterator[tuple[slice, Rows, Array]]:
    """Some of the file's rows; those that have measurements; and their places in it."""
    left_out, total = np.array(table.left_out, int), len(table) + len(table.left_out)
    for start in range(0, total, step):
        end = min(start + step, total)
        before, until = left_out.searchsorted((start, end)).tolist()
        X = table.data[start - before : end - until]
        places = np.delete(np.arange(end - start), left_out[before:until] - start)
        if np.isnan(X[:, 0]).any():
            measured = ~np.isnan(X).all(axis=1)
            X, places = X[measured], places[measured]
        yield slice(start, end), Rows(X, None, table.columns, None, start), places


def _read_like(model: Any, args: Namespace) -> Table:
    d, names = model.n_features_in_, summary.names_of(model)
    like = {"positions": getattr(model, "column_positions_", None), "counts": [d]}
    table = read(args, keep=args.keep, names=names, **like)
    if table.shape[1] != d:
        raise ValueError(
            f"the model needs {d} column(s), but {args.file} has {table.shape[1]}: "
            "pick them with --columns"
        )
    return table


def _outputs(model: Any) -> tuple[list[str], list[Callable[[Any], Array]], Array]:
    """The header, the methods that give the columns after the label, and the labels."""
    classes = getattr(model, "classes_", None)
    if classes is None:
        classes = np.array([*range(len(model.weights_)), *[-1] * model.noise])
    if isinstance(model, Perceptron):
        nets = [f"net_input_{name}" for name in classes[-len(model.coef_) :]]
        return ["label", *nets], [model.decision_function], classes
    if not hasattr(model, "predict_proba"):
        return ["label", "log_density"], [model.score_samples], classes
    header = ["label", *(f"p_{name}" for name in classes), "log_density"]
    if getattr(model, "noise", False):
        header[-2] = "p_noise"
    return header, [model.predict_proba, model.score_samples], classes


def _as_cells(column: list[str]) -> list[str]:
    # Most columns need no quotes and no guard, which one search of them all can show.
    joined = "\0" + "\0".join(column)
    if not re.search(r'[",;\t\r\n]|\0\s*([=+@#%]|-(?![\d.]+(\0|$)))', joined):
        return column
    return list(map({cell: csv_cell(cell) for cell in set(column)}.__getitem__, column))
