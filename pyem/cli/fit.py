"""`pyem fit`: fit a mixture or a classifier to a table.

By default the command searches over numbers of components and covariance types with
`select`. With --label it fits a `MixtureClassifier` instead. It can then save the
model, its history and a plot, and compute bootstrap standard errors. The `summary`
module formats what it prints.
"""

import argparse
import json
import re
import sys
from argparse import Namespace
from typing import Any

from ..classifier import MixtureClassifier
from ..covariance import BY_NAME_OR_CODE, STRUCTURES, structure_named
from ..files import models
from ..files.histories import trace_of, write_trace
from ..files.tables import Table
from ..files.writing import check_outputs
from ..fitting.criteria import CRITERIA
from ..fitting.partitions import METHODS
from ..fitting.settings import check_size
from ..mixture import GaussianMixture
from ..selection import Selection, select
from ..uncertainty import MOST_RESAMPLES, bootstrap
from . import summary
from .inputs import TABLE_HELP, read_input, table_options
from .options import (
    ANIMATIONS,
    PICTURES,
    AddArgument,
    nonempty_path,
    note,
    plot_suffix,
    whole_number,
)
lazy from .. import plot
lazy from ..plot.drawing import new_figure

EXAMPLES = [
    "points.csv -k 3 --out model.json --plot clusters.png",
    "flowers.csv --label species --out classifier.json",
]


def options(add: AddArgument) -> None:
    add("file", metavar="FILE", help=TABLE_HELP)
    add(
        "-k",
        type=_component_range,
        help="components, or a range to choose from (1-9, and on to 36 if need be)",
    )
    add(
        "--covariance",
        type=_covariance_types,
        metavar="TYPE",
        help=f"one or more of {', '.join(STRUCTURES)}, or mclust's codes (all; with "
        "--label, full)",
    )
    add(
        "--noise",
        action=argparse.BooleanOptionalAction,
        help="a component for background and outliers, labelled -1 (if it helps)",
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
        type=whole_number(2, MOST_RESAMPLES),
        metavar="N",
        help="print standard errors, from N resamples",
    )
    add(
        "--seed",
        type=whole_number(0),
        default=0,
        metavar="N",
        help="for the starts (0)",
    )
    add("--out", type=nonempty_path, metavar="MODEL.json", help="save the model")
    add(
        "--history",
        type=nonempty_path,
        metavar="FILE.csv",
        help="save every iteration's parameters",
    )
    add(
        "--plot",
        type=nonempty_path,
        metavar="FILE",
        help=".png, .svg or .pdf; .gif or .html shows plain EM run",
    )
    add("--json", action="store_true", help="print JSON in place of the summary")


def run(args: Namespace) -> None:
    """Fit a model to `args.file`, write the files asked for, and print a summary.

    The options and output paths are checked first, so that a mistake in them is
    reported before a long fit and not after it.
    """
    # Refuse a -k that is too large even for the smallest model, in one column.
    check_size(structure_named("spherical"), args.k[-1] if args.k else 1, 1)
    check_outputs(filter(None, (args.out, args.history, args.plot)), [args.file])
    animated = plot_suffix(args.plot, PICTURES + ANIMATIONS) in ANIMATIONS
    mixture_only = {
        "--history": args.history,
        "--init": args.init != "auto",
        "--noise": args.noise,
        "--bootstrap": args.bootstrap,
        "--criterion": args.criterion != "bic",
        "an animation": animated,
    }
    if args.label and (given := [name for name, on in mixture_only.items() if on]):
        raise ValueError(f"--label does not go with {' or '.join(given)}")
    if args.label and len(args.covariance or ()) > 1:
        raise ValueError("--label takes one covariance type")
    table = read_input(args, label=args.label, weights=args.weights)
    if animated and table.shape[1] > 2:
        raise ValueError("an animation needs 1 or 2 columns: pick them with --columns")
    options = {"prior": args.prior, "random_state": args.seed}
    model: Any
    selection = None
    if args.label:
        ks = args.k or range(1, 10)
        sizes = ks[0] if len(ks) == 1 else ks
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
    standard_errors = None
    if args.bootstrap:
        standard_errors = bootstrap(
            model,
            table,
            args.bootstrap,
            sample_weight=table.weights,
            random_state=args.seed,
            verbose=sys.stderr.isatty(),
        )
    if args.json:
        print(
            json.dumps(
                summary.as_json(model, selection, table, standard_errors), indent=2
            )
        )
    else:
        print(summary.as_text(model, selection, table, standard_errors))


def _fit_mixture(
    args: Namespace, table: Table, options: dict[str, Any]
) -> tuple[GaussianMixture, Selection | None]:
    """Return the fitted mixture, and the `Selection` that chose it.

    If the arguments fix k, the covariance type and whether there is noise, there is
    nothing to choose, and the selection is None. `options` are keywords for the fit.
    """
    types: Any = None if args.covariance == list(STRUCTURES) else args.covariance
    noise: Any = "auto" if args.noise is None else args.noise
    if len(args.k or ()) == len(types or ()) == 1 and noise != "auto":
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
    if args.k and selection.best.n_components == args.k[-1] > args.k[0]:
        note(f"the best k is the largest tried; try -k {args.k[-1]}-{2 * args.k[-1]}")
    return selection.best, selection


def _draw(
    model: Any, selection: Selection | None, table: Table, name: str, animated: bool
) -> None:
    """Save a picture or an animation of the fit in the file `name`.

    If there was a selection, a picture has its criterion plotted beside the model.
    """
    if animated:
        plot.animate(model, table, sample_weight=table.weights).save(name)
        return
    # The figure grows by an inch for each column after the second, up to the six shown.
    height = 5.5 + min(max(table.shape[1] - 2, 0), 4)
    width = 1.25 * height
    if selection:
        figure = new_figure(width + 4, height)
        ax, criterion_ax = figure.subplots(1, 2, width_ratios=(width, 4))
        plot.bic(selection, criterion_ax)
    else:
        figure = new_figure(width, height)
        ax = figure.subplots()
    if table.labels is None:
        plot.mixture(model, table, ax)
    else:
        plot.classes(model, table, table.labels, ax)
    plot.save(figure, name)


def _covariance_types(text: str) -> list[str]:
    """Parse --covariance, which is "all" or names between commas, into a list."""
    names = (
        list(STRUCTURES)
        if text == "all"
        else [name.strip() for name in text.split(",")]
    )
    if unknown := set(names) - set(BY_NAME_OR_CODE):
        name = unknown.pop()
        raise argparse.ArgumentTypeError(
            f"{name!r} is not one of {', '.join(BY_NAME_OR_CODE)}"
        )
    return names


def _component_range(text: str) -> range:
    """Parse -k, which is a count such as 3 or an inclusive range such as 1-9."""
    match = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", text)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a count like 3, or a range like 1-9"
        )
    return range(int(match[1]), int(match[2] or match[1]) + 1)
