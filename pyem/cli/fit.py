"""pyem fit"""

import argparse
import json
import re
import sys
from argparse import Namespace
from typing import Any

from ..classifier import MixtureClassifier
from ..covariance import FORMS, NAMED, form_named
from ..files import models
from ..files.histories import trace_of, write_trace
from ..files.tables import Table
from ..files.writing import check_outputs
from ..fitting.partitions import METHODS
from ..fitting.plan import check_size
from ..fitting.result import CRITERIA
from ..mixture import GaussianMixture
from ..selection import Selection, select
from ..uncertainty import MOST_RESAMPLES, bootstrap
from . import summary
from .inputs import TABLE_HELP, read, table_options
from .options import ANIMATIONS, PICTURES, Add, note, path, plot_kind, whole

EXAMPLES = [
    "points.csv -k 3 --out model.json --plot clusters.png",
    "flowers.csv --label species --out classifier.json",
]


def options(add: Add) -> None:
    add("file", metavar="FILE", help=TABLE_HELP)
    add(
        "-k",
        type=_sizes,
        default=range(1, 10),
        help="components, or a range to choose from (1-9)",
    )
    add(
        "--covariance",
        type=_types,
        metavar="TYPE",
        help=f"one or more of {', '.join(FORMS)}, or mclust's codes (all; with "
        "--label, full)",
    )
    add(
        "--noise",
        action=argparse.BooleanOptionalAction,
        help="a component for background and wild rows, labelled -1 (if it helps)",
    )
    add("--criterion", choices=CRITERIA, default="bic", help="to choose by (bic)")
    table_options(add)
    add("--weights", metavar="COLUMN", help="how many times each row counts")
    add("--label", metavar="COLUMN", help="fit a classifier, with k components a class")
    add(
        "--init",
        choices=METHODS,
        default="auto",
        metavar="HOW",
        help=", ".join(METHODS),
    )
    add(
        "--prior",
        nargs="?",
        const="conjugate",
        choices=("conjugate",),
        help="maximise the posterior under mclust's default prior",
    )
    add(
        "--bootstrap",
        type=whole(2, MOST_RESAMPLES),
        metavar="N",
        help="print standard errors, from N resamples",
    )
    add("--seed", type=whole(0), default=0, metavar="N", help="for the starts (0)")
    add("--out", type=path, metavar="MODEL.json", help="save the model")
    add(
        "--history",
        type=path,
        metavar="FILE.csv",
        help="save every iteration's parameters",
    )
    add(
        "--plot",
        type=path,
        metavar="FILE",
        help=".png, .svg or .pdf; .gif or .html shows plain EM run",
    )
    add("--json", action="store_true", help="print JSON in place of the summary")


def run(args: Namespace) -> None:
    check_size(form_named("spherical"), args.k[-1], 1)
    check_outputs(filter(None, (args.out, args.history, args.plot)), [args.file])
    animated = plot_kind(args.plot, PICTURES + ANIMATIONS) in ANIMATIONS
    for_mixtures = {
        "--history": args.history,
        "--init": args.init != "auto",
        "--noise": args.noise,
        "--bootstrap": args.bootstrap,
        "--criterion": args.criterion != "bic",
        "an animation": animated,
    }
    if args.label and (given := [name for name, on in for_mixtures.items() if on]):
        raise ValueError(f"--label does not go with {' or '.join(given)}")
    if args.label and len(args.covariance or ()) > 1:
        raise ValueError("--label takes one covariance type")
    table = read(args, label=args.label, weights=args.weights)
    if animated and table.shape[1] > 2:
        raise ValueError("an animation needs 1 or 2 columns: pick them with --columns")
    options = {"prior": args.prior, "random_state": args.seed}
    model: Any
    selection = None
    if args.label:
        sizes = args.k[0] if len(args.k) == 1 else args.k
        (name,) = args.covariance or ["full"]
        model = MixtureClassifier(sizes, covariance_type=name, **options)
        model.fit(table, table.labels, table.weights)
    else:
        options |= {"init_params": args.init, "verbose": sys.stderr.isatty()}
        model, selection = _fit_mixture(args, table, options)

    if args.out:
        models.save(model, args.out)
    if args.history:
        write_trace(trace_of(model), args.history, table.columns)
    if args.plot:
        _draw(model, selection, table, args.plot, animated)
    errors = None
    if args.bootstrap:
        errors = bootstrap(
            model,
            table,
            args.bootstrap,
            sample_weight=table.weights,
            random_state=args.seed,
            verbose=sys.stderr.isatty(),
        )
    if args.json:
        print(json.dumps(summary.as_json(model, selection, table, errors), indent=2))
    else:
        print(summary.as_text(model, selection, table, errors))


def _fit_mixture(
    args: Namespace, table: Table, options: dict[str, Any]
) -> tuple[GaussianMixture, Selection | None]:
    types: Any = None if args.covariance == list(FORMS) else args.covariance
    noise: Any = "auto" if args.noise is None else args.noise
    if len(args.k) == len(types or ()) == 1 and noise != "auto":
        model = GaussianMixture(
            args.k[0], covariance_type=types[0], noise=noise, **options
        )
        return model.fit(table, sample_weight=table.weights), None
    options |= {
        "criterion": args.criterion,
        "noise": noise,
        "sample_weight": table.weights,
    }
    selection = select(table, args.k, types, **options)
    if selection.best.n_components == args.k[-1] > args.k[0]:
        note(f"the best k is the largest tried; try -k {args.k[-1]}-{2 * args.k[-1]}")
    return selection.best, selection


def _draw(
    model: Any, selection: Selection | None, table: Table, name: str, animated: bool
) -> None:
    from .. import plot
    from ..plot.drawing import new_figure

    if animated:
        plot.animate(model, table, sample_weight=table.weights).save(name)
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
    plot.save(figure, name)


def _types(text: str) -> list[str]:
    names = list(FORMS) if text == "all" else [name.strip() for name in text.split(",")]
    for name in set(names) - set(NAMED):
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(NAMED)}")
    return names


def _sizes(text: str) -> range:
    match = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", text)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a count like 3, or a range like 1-9"
        )
    return range(int(match[1]), int(match[2] or match[1]) + 1)
