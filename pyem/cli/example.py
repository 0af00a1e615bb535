"""pyem example"""

from argparse import Namespace
from importlib import import_module

from ..examples import demos
from ..files.points import read_points
from ..files.writing import check_outputs
from ..reference import Collapse
from .options import (
    ANIMATIONS,
    PICTURES,
    Add,
    can_draw,
    note,
    path,
    plot_kind,
    positive,
    whole,
)

EXAMPLES = ["linkage --plot bound.png", "full --data points.csv -k 3 --plot run.png"]
PAGES = ("means", "kmeans", "full", "bernoulli", "bound")  # that take any data
PUBLISHED = ("coins", "linkage", "icecream")
MOST_CELLS = 200_000  # Plain Python then takes seconds an iteration.


def options(add: Add) -> None:
    add("name", choices=PAGES + PUBLISHED)
    kinds = ".png, .svg or .pdf; for means, also .gif or .html"
    add("--plot", type=path, metavar="FILE", help=kinds)
    add("--data", metavar="FILE", help=f"your own points, for {', '.join(PAGES)}")
    add("-k", type=whole(1, 100), help="components (2; for bernoulli, 4)")
    add("--seed", type=whole(0), metavar="N", help="for the start (0)")
    add("--sigma", type=positive(1e100), help="for means: the known sigma")


def run(args: Namespace) -> None:
    kind = plot_kind(args.plot, PICTURES + ANIMATIONS * (args.name == "means"))
    check_outputs(filter(None, [args.plot]), filter(None, [args.data]))
    try:
        shown = getattr(demos, f"show_{args.name}")(_choices(args))
    except Collapse as error:
        raise ValueError(f"{error}. Try another --seed, or a smaller -k") from None
    page = import_module(f"pyem.examples.{args.name}")
    print(str(page.__doc__).splitlines()[0], *shown.parts, sep="\n\n", flush=True)
    if not can_draw():
        return
    if not kind:
        note(f"--plot {args.name}.png draws it. The code is {page.__file__}")
        return
    from ..examples import pictures
    from ..plot import drawing, save

    if kind in ANIMATIONS:
        pictures.animate_means(shown).save(args.plot)
    else:
        figure = drawing.new_figure(11, 5)
        axes = figure.subplots(1, 2, width_ratios=(1.6, 1))
        getattr(pictures, f"draw_{args.name}")(shown, *axes)
        save(figure, args.plot)


def _choices(args: Namespace) -> demos.Choices:
    if args.name in PUBLISHED and {args.data, args.k, args.seed} != {None}:
        raise ValueError(f"{args.name} has its published data and start, and no others")
    if args.sigma and args.name != "means":
        raise ValueError("only means takes --sigma")
    points = None if args.data is None else read_points(args.data, note)
    if points and len(points) * len(points[0]) > MOST_CELLS:
        raise ValueError(
            f"{args.data} is over the limit of {MOST_CELLS:,} numbers for these pages "
            "of plain Python. Use pyem fit"
        )
    return demos.Choices(points, args.k, args.sigma, args.seed)
