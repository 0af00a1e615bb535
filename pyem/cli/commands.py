"""What each command does. Results go to standard output, notes to standard error."""

import csv
import json
import sys
from argparse import Namespace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .._kernel import Array
from ..classifier import MixtureClassifier
from ..covariance import form_named
from ..files import models as store
from ..files.histories import default_names, trace_of, write_trace
from ..files.tables import Table, read_table
from ..files.writing import check_outputs, csv_cell, csv_line
from ..fitting.plan import check_size
from ..mixture import GaussianMixture
from ..perceptron import Perceptron
from ..rows.arrays import as_dense, generator
from ..rows.chunks import Rows
from ..selection import Selection, select
from . import summary

PICTURES, ANIMATIONS = (".png", ".svg", ".pdf"), (".gif", ".html")
BATCH = 100_000  # numbers formatted at a time


def note(message: object) -> None:
    print("pyem:", summary.printable(str(message)), file=sys.stderr)


def homework(args: Namespace) -> None:
    from ..course.homework import run

    run(Path(args.out), args.seed, args.backend, args.data and Path(args.data))


def fit(args: Namespace) -> None:
    check_size(form_named("spherical"), args.k[-1], 1)
    check_outputs(filter(None, (args.out, args.history, args.plot)), [args.file])
    animated = _plot_kind(args.plot, PICTURES + ANIMATIONS) in ANIMATIONS
    if args.label and (
        args.history or animated or args.init != "auto" or args.covariance == "all"
    ):
        raise ValueError(
            "--label does not go with --history, --init, an animation or "
            "--covariance all"
        )
    table = _read(args, label=args.label, weights=args.weights)
    if animated and table.shape[1] > 2:
        raise ValueError("an animation needs 1 or 2 columns: pick them with --columns")
    options = {"prior": args.prior, "random_state": args.seed}
    model: Any
    selection = None
    if args.label:
        sizes = args.k[0] if len(args.k) == 1 else args.k
        model = MixtureClassifier(sizes, covariance_type=args.covariance, **options)
        model.fit(table, table.labels, table.weights)
    else:
        options |= {"init_params": args.init, "verbose": sys.stderr.isatty()}
        model, selection = _fit_mixture(args, table, options)

    if args.out:
        store.save(model, args.out)
    if args.history:
        write_trace(trace_of(model), args.history, table.columns)
    if args.plot:
        _draw(model, selection, table, args.plot, animated)
    if args.json:
        print(json.dumps(summary.as_json(model, selection, table), indent=2))
    else:
        print(summary.as_text(model, selection, table))


def _fit_mixture(
    args: Namespace, table: Table, options: dict[str, Any]
) -> tuple[GaussianMixture, Selection | None]:
    if len(args.k) == 1 and args.covariance != "all":
        model = GaussianMixture(args.k[0], covariance_type=args.covariance, **options)
        return model.fit(table, sample_weight=table.weights), None
    types = None if args.covariance == "all" else args.covariance
    selection = select(table, args.k, types, sample_weight=table.weights, **options)
    if selection.best.n_components == args.k[-1] > args.k[0]:
        note(f"the best k is the largest tried; try -k {args.k[-1]}-{2 * args.k[-1]}")
    return selection.best, selection


def _draw(
    model: Any, selection: Selection | None, table: Table, path: str, animated: bool
) -> None:
    from .. import plot
    from ..plot.drawing import new_figure

    if animated:
        plot.animate(model, table, sample_weight=table.weights).save(path)
        return
    size = 5.5 + min(max(table.shape[1] - 2, 0), 4)
    figure = new_figure(1.25 * size + 4 * bool(selection), size)
    if selection:
        ax, beside = figure.subplots(1, 2, width_ratios=(1.25 * size, 4))
        plot.bic(selection, beside)
    else:
        ax = figure.subplots()
    if table.labels is None:
        plot.mixture(model, table, ax)
    else:
        plot.classes(model, table, table.labels, ax)
    plot.save(figure, path)


def predict(args: Namespace) -> None:
    if args.model == args.file == "-":
        raise ValueError("only one of MODEL and FILE can be standard input")
    model = _load(args.model)
    names = summary.names_of(model)
    table = _read(args, names=names)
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
        lines = _lines(formats, np.column_stack([labels, *(f(batch) for f in outputs)]))
        sys.stdout.write(csv_line(header) * (start == 0) + lines)


def sample(args: Namespace) -> None:
    model, rng = _load(args.model), generator(args.seed)
    if not isinstance(model, GaussianMixture):
        raise ValueError(f"{args.model} holds a classifier, and sample needs a mixture")
    d = model.n_features_in_
    sys.stdout.write(csv_line(summary.names_of(model) or default_names(d)))
    step = max(1, BATCH // d)
    for start in range(0, args.n, step):
        rows, _ = model.sample(min(step, args.n - start), rng)
        sys.stdout.write(_lines(["%r"] * d, rows))


def example(args: Namespace) -> None:
    kinds = PICTURES + ANIMATIONS * (args.name == "means")
    kind = _plot_kind(args.plot, kinds)
    check_outputs(filter(None, [args.plot]), [])
    module = import_module(f"pyem.examples.{args.name}")
    run = module.fit()
    print(str(module.__doc__).splitlines()[0], end="\n\n")
    rows = [["iteration", *module.COLUMNS, "log-likelihood"]]
    for i, step in enumerate(run.history):
        values = *module.row(step.parameters), step.log_likelihood
        rows.append([str(i), *(f"{value:#.10g}" for value in values)])
    print(summary.aligned(rows))
    if kind in ANIMATIONS:
        module.animation().save(args.plot)
    elif kind:
        from .. import plot
        from ..plot.drawing import new_figure

        figure = new_figure(11, 5)
        left, right = figure.subplots(1, 2, width_ratios=(1.6, 1))
        module.draw(run, left)
        plot.likelihood(run, right)
        plot.save(figure, args.plot)


def check(args: Namespace) -> int:
    from ..course import check

    if args.file.lower().endswith(".py"):
        if args.data:
            raise ValueError(
                "--data goes with a table of iterations, not a Python file"
            )
        verdict = check.program(Path(args.file), args.dims)
    elif args.data:
        verdict = check.trace(args.file, args.data)
    else:
        raise ValueError(f"{args.file} is not a .py file, so it needs --data FILE")
    print(verdict.text)
    return 0 if verdict.passed else 1


def _plot_kind(path: str | None, kinds: tuple[str, ...]) -> str | None:
    suffix = Path(path).suffix.lower() if path else None
    if path and suffix not in kinds:
        raise ValueError(f"--plot {path}: the name must end in {', '.join(kinds)}")
    return suffix


def _load(path: str) -> Any:
    if path == "-":
        return store.loads(sys.stdin.buffer.read(), "standard input")
    return store.load(path)


def _read(args: Namespace, **options: Any) -> Table:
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


def _lines(formats: list[str], cells: Array) -> str:
    """CSV rows. One format call for the batch is much quicker than a loop."""
    return (",".join(formats) + "\n") * len(cells) % tuple(cells.ravel().tolist())
