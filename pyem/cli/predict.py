"""pyem predict"""

import sys
from argparse import Namespace

import numpy as np

from ..files.writing import csv_cell, csv_line
from ..perceptron import Perceptron
from ..rows.arrays import as_dense
from ..rows.chunks import Rows
from . import summary
from .shared import (
    BATCH,
    MODEL_HELP,
    TABLE_HELP,
    Add,
    csv_lines,
    load_model,
    read,
    table_options,
)

EXAMPLES = ["model.json points.csv > labels.csv"]


def options(add: Add) -> None:
    add("model", metavar="MODEL", help=MODEL_HELP)
    add("file", metavar="FILE", help=TABLE_HELP)
    table_options(add)


def run(args: Namespace) -> None:
    if args.model == args.file == "-":
        raise ValueError("only one of MODEL and FILE can be standard input")
    model = load_model(args.model)
    names = summary.names_of(model)
    table = read(args, names=names)
    if table.shape[1] != model.n_features_in_:
        raise ValueError(
            f"the model needs {model.n_features_in_} column(s), but {args.file} has "
            f"{table.shape[1]}: pick them with --columns"
        )
    classes = (
        model.classes_ if hasattr(model, "classes_") else np.arange(len(model.weights_))
    )
    cells = np.array([csv_cell(name) for name in classes], dtype=object)
    header, outputs = ["label"], []
    if isinstance(model, Perceptron):
        table = as_dense(table, names=table.columns)  # type: ignore[assignment]
        header += [f"net_input_{name}" for name in classes[-len(model.coef_) :]]
        outputs.append(model.decision_function)
    else:
        if hasattr(model, "predict_proba"):
            header += [f"p_{name}" for name in classes]
            outputs.append(model.predict_proba)
        header.append("log_density")
        outputs.append(model.score_samples)

    data, step = np.asarray(table), max(1, BATCH // len(header))
    order = np.argsort(classes)
    formats = ["%s"] + ["%.14g"] * (len(header) - 1)  # More digits take twice as long.
    for start in range(0, len(data), step):
        rows = Rows(data[start : start + step], None, names, None, start)
        batch = rows.X if isinstance(model, Perceptron) else rows
        labels = cells[
            order[np.searchsorted(classes, model.predict(batch), sorter=order)]
        ]
        lines = csv_lines(
            formats, np.column_stack([labels, *(f(batch) for f in outputs)])
        )
        sys.stdout.write(csv_line(header) * (start == 0) + lines)
