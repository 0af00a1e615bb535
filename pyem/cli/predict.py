"""pyem predict"""

import re
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernel import Array, csv_text
from ..files.tables import Table
from ..files.writing import csv_cell, csv_line
from ..perceptron import Perceptron
from ..rows.chunks import Rows
from . import summary
from .shared import (
    BATCH,
    MODEL_HELP,
    TABLE_HELP,
    Add,
    keys,
    load_model,
    note,
    read,
    table_options,
)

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
    text, blank, unlabelled = csv_line([*names, *header]), "," * (len(header) - 1), 0

    # A batch is some of the file's rows, of which those left out are not in the table.
    step, left_out = (
        max(1, BATCH // (len(header) + len(names))),
        np.array(table.left_out),
    )
    total = len(table) + len(left_out)
    for start in range(0, total, step):
        end = min(start + step, total)
        before, until = left_out.searchsorted((start, end)).tolist()
        X = table.data[start - before : end - until]
        places = np.delete(
            np.arange(end - start), left_out[before:until].astype(int) - start
        )
        if np.isnan(X[:, 0]).any():
            measured = ~np.isnan(X).all(axis=1)
            X, places = X[measured], places[measured]
        lines = []
        if len(X):
            rows = Rows(X, None, table.columns, None, start - before)
            if isinstance(model, Perceptron):
                rows.require_finite()
            batch = X if isinstance(model, Perceptron) else rows
            labels = order[np.searchsorted(classes, model.predict(batch), sorter=order)]
            numbers = [output(batch) for output in outputs]
            if not (names or hasattr(model, "classes_")) and len(X) == end - start:
                sys.stdout.write(
                    text + csv_text(np.column_stack([labels, *numbers]), DIGITS)
                )
                text = ""
                continue
            rest = csv_text(np.column_stack(numbers), DIGITS).splitlines()
            lines = list(map(",".join, zip(cells[labels].tolist(), rest)))
        if len(lines) < end - start:
            unlabelled += end - start - len(lines)
            spread = np.full(end - start, blank, object)
            spread[places] = lines
            lines = spread.tolist()
        if names:
            kept = [_as_cells(column[start:end]) for _, column in table.kept]
            lines = list(map(",".join, zip(*kept, lines)))
        sys.stdout.write(text + "\n".join(lines) + "\n")
        text = ""
    if unlabelled:
        note(f"{unlabelled:,} row(s) get no label: no measurements, or totals")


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
    classes = (
        model.classes_ if hasattr(model, "classes_") else np.arange(len(model.weights_))
    )
    if isinstance(model, Perceptron):
        nets = [f"net_input_{name}" for name in classes[-len(model.coef_) :]]
        return ["label", *nets], [model.decision_function], classes
    if not hasattr(model, "predict_proba"):
        return ["label", "log_density"], [model.score_samples], classes
    header = ["label", *(f"p_{name}" for name in classes), "log_density"]
    return header, [model.predict_proba, model.score_samples], classes


def _as_cells(column: list[str]) -> list[str]:
    # Most columns need no quotes and no guard, which one search of them all can show.
    joined = "\0" + "\0".join(column)
    if not re.search(r'[",;\t\r\n]|\0\s*([=+@#%]|-(?![\d.]+(\0|$)))', joined):
        return column
    return list(map({cell: csv_cell(cell) for cell in set(column)}.__getitem__, column))
