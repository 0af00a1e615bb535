"""`pyem example`: run one of the worked examples of EM, and optionally draw it.

Each example is a module of `pyem.examples`. For an example called NAME, this command
calls `demos.show_NAME` to run it and `pictures.draw_NAME` to draw it. The examples are
plain Python, so only drawing needs anything installed.
"""

from argparse import Namespace
from importlib import import_module

from ..examples import demos
from ..files.points import read_points
from ..files.writing import check_outputs
from ..reference import Collapse
from .options import (
    ANIMATIONS,
    PICTURES,
    AddArgument,
    can_draw,
    nonempty_path,
    note,
    plot_suffix,
    positive_number,
    whole_number,
)
lazy from ..examples import pictures
lazy from ..plot import drawing, save

EXAMPLES = ["linkage --plot bound.png", "full --data points.csv -k 3 --plot run.png"]
# The examples in the first tuple can run on the user's data. Those in the second
# reproduce a published calculation, with its own data and start.
ON_ANY_DATA = ("means", "kmeans", "full", "bernoulli", "bound")
PUBLISHED = ("coins", "linkage", "icecream")
# The most numbers in a --data file. At this size, plain Python takes seconds for each
# iteration.
MOST_CELLS = 200_000


def options(add: AddArgument) -> None:
    add("name", choices=ON_ANY_DATA + PUBLISHED)
    plot_help = ".png, .svg or .pdf; for means, also .gif or .html"
    add("--plot", type=nonempty_path, metavar="FILE", help=plot_help)
    add("--data", metavar="FILE", help=f"your own points, for {', '.join(ON_ANY_DATA)}")
    add("-k", type=whole_number(1, 100), help="components (2; for bernoulli, 4)")
    add("--seed", type=whole_number(0), metavar="N", help="for the start (0)")
    add("--sigma", type=positive_number(1e100), help="for means: the known sigma")


def run(args: Namespace) -> None:
    """Run the example `args.name`, print its iterations, and save any --plot."""
    allowed = PICTURES + ANIMATIONS if args.name == "means" else PICTURES
    suffix = plot_suffix(args.plot, allowed)
    check_outputs(filter(None, [args.plot]), filter(None, [args.data]))
    try:
        shown = getattr(demos, f"show_{args.name}")(_choices(args))
    except Collapse as error:
        raise ValueError(f"{error}. Try another --seed, or a smaller -k") from None
    module = import_module(f"pyem.examples.{args.name}")
    print(str(module.__doc__).splitlines()[0], *shown.parts, sep="\n\n", flush=True)
    if not can_draw():
        return
    if not suffix:
        note(f"--plot {args.name}.png draws it. The code is {module.__file__}")
        return
    if suffix in ANIMATIONS:
        pictures.animate_means(shown).save(args.plot)
    else:
        figure = drawing.new_figure(11, 5)
        axes = figure.subplots(1, 2, width_ratios=(1.6, 1))
        getattr(pictures, f"draw_{args.name}")(shown, *axes)
        save(figure, args.plot)


def _choices(args: Namespace) -> demos.Choices:
    """Collect the user's data and settings for an example.

    Raises ValueError if an option does not apply to it, or if the data is too large.
    """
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
