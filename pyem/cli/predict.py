"""`pyem predict`: apply a saved model to a table, and write the results as CSV.

The output has one row for each row of the input, so that the two can be laid side by
side. A row that cannot be labelled, because it has no measurements or is a row of
totals, gets empty cells. The rows are predicted and written in batches, so the whole
output is never held in memory.
"""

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
from .inputs import (
    BATCH,
    MODEL_HELP,
    TABLE_HELP,
    keys,
    load_model,
    read_input,
    table_options,
)
from .options import AddArgument, note

EXAMPLES = [
    "model.json points.csv > labels.csv",
    "model.json people.xlsx --keep name,town",
]
DIGITS = 14  # significant digits in each number written


def options(add: AddArgument) -> None:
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
    """Write the columns in --keep, the label and the scores of each row."""
    if args.model == args.file == "-":
        raise ValueError("only one of MODEL and FILE can be standard input")
    model = load_model(args.model)
    table = _read_model_columns(model, args)
    header, methods, classes = _output_columns(model)
    class_cells = np.array([csv_cell(name) for name in classes], dtype=object)
    order = np.argsort(classes)
    kept_names = [f"input_{name}" if name in header else name for name, _ in table.kept]
    full_header = [*kept_names, *header]
    blank_line = "," * (len(header) - 1)
    only_numbers = not kept_names and not hasattr(model, "classes_")

    def predict(rows: Rows) -> tuple[Array, list[Array]]:
        """Return each row's label as an index into `classes`, and its other columns."""
        if not rows.n:
            return order[:0], [np.empty(0)]
        if isinstance(model, Perceptron):
            rows.require_finite()
        X = rows.X if isinstance(model, Perceptron) else rows
        labels = order[np.searchsorted(classes, model.predict(X), sorter=order)]
        return labels, [method(X) for method in methods]

    n_unlabelled = 0
    for batch, rows, places in _batches(table, BATCH // len(full_header) or 1):
        size = batch.stop - batch.start
        labels, numbers = predict(rows)
        if only_numbers and rows.n == size:
            # With no text and no empty cells, the batch can be formatted as one array.
            text = csv_text(np.column_stack([classes[labels], *numbers]), DIGITS)
        else:
            scores = csv_text(np.column_stack(numbers), DIGITS).splitlines()
            lines = np.full(size, blank_line, object)
            lines[places] = list(
                map(",".join, zip(class_cells[labels].tolist(), scores))
            )
            kept = [_as_csv_cells(column[batch]) for _, column in table.kept]
            text = "\n".join(map(",".join, zip(*kept, lines.tolist()))) + "\n"
        if batch.start == 0:
            text = csv_line(full_header) + text
        sys.stdout.write(text)
        n_unlabelled += size - rows.n
    if n_unlabelled:
        note(f"{n_unlabelled:,} row(s) get no label: no measurements, or totals")


def _batches(table: Table, step: int) -> Iterator[tuple[slice, Rows, Array]]:
    """Split the file's rows, including those left out of the table, into batches.

    Each batch of up to `step` rows gives three things: its slice of the file's rows,
    those of its rows that have at least one measurement, and their places in the batch.
    """
    left_out = np.array(table.left_out, int)
    total = len(table) + len(table.left_out)
    for start in range(0, total, step):
        end = min(start + step, total)
        # These count the rows that were left out before the batch's start and its end.
        before, until = left_out.searchsorted((start, end)).tolist()
        X = table.data[start - before : end - until]
        places = np.delete(np.arange(end - start), left_out[before:until] - start)
        if np.isnan(X[:, 0]).any():
            measured = ~np.isnan(X).all(axis=1)
            X, places = X[measured], places[measured]
        yield slice(start, end), Rows(X, None, table.columns, None, start), places


def _read_model_columns(model: Any, args: Namespace) -> Table:
    """Read the columns of `args.file` that the model was fitted on.

    They are found by name or by position. Raises ValueError if the number of columns
    found is not the model's.
    """
    d = model.n_features_in_
    table = read_input(
        args,
        keep=args.keep,
        names=summary.names_of(model),
        positions=getattr(model, "column_positions_", None),
        counts=[d],
    )
    if table.shape[1] != d:
        raise ValueError(
            f"the model needs {d} column(s), but {args.file} has {table.shape[1]}: "
            "pick them with --columns"
        )
    return table


def _output_columns(
    model: Any,
) -> tuple[list[str], list[Callable[[Any], Array]], Array]:
    """Return the output's header, the methods that fill it, and the possible labels.

    The methods give the columns after the label, each as an array of shape (n,) or
    (n, m). A mixture's labels are the numbers of its components, and -1 for any noise.
    """
    classes = getattr(model, "classes_", None)
    if classes is None:
        noise_label = [-1] if model.noise else []
        classes = np.array([*range(len(model.weights_)), *noise_label])
    if isinstance(model, Perceptron):
        # With two classes there is only one net input, which belongs to the second.
        net_inputs = [f"net_input_{name}" for name in classes[-len(model.coef_) :]]
        return ["label", *net_inputs], [model.decision_function], classes
    if not hasattr(model, "predict_proba"):
        return ["label", "log_density"], [model.score_samples], classes
    header = ["label", *(f"p_{name}" for name in classes), "log_density"]
    if getattr(model, "noise", False):
        header[-2] = "p_noise"
    return header, [model.predict_proba, model.score_samples], classes


def _as_csv_cells(column: list[str]) -> list[str]:
    """Apply `csv_cell` to a column of text, quickly."""
    # In most columns no cell needs quotes, or an apostrophe to keep it from being run
    # as a formula. One search of all the cells joined together can show that.
    joined = "\0" + "\0".join(column)
    if not re.search(r'[",;\t\r\n]|\0\s*([=+@#%]|-(?![\d.]+(\0|$)))', joined):
        return column
    escaped = {cell: csv_cell(cell) for cell in set(column)}
    return list(map(escaped.__getitem__, column))
