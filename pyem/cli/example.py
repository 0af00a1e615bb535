"""pyem example"""

from argparse import Namespace
from importlib import import_module

from ..files.writing import check_outputs
from . import summary
from .shared import ANIMATIONS, PICTURES, Add, path, plot_kind

EXAMPLES = ["linkage --plot bound.png"]
NAMES = ("means", "coins", "linkage", "icecream")


def options(add: Add) -> None:
    add("name", choices=NAMES)
    add(
        "--plot",
        type=path,
        metavar="FILE",
        help=".png, .svg or .pdf; for means, also .gif or .html",
    )


def run(args: Namespace) -> None:
    kinds = PICTURES + ANIMATIONS * (args.name == "means")
    kind = plot_kind(args.plot, kinds)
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
