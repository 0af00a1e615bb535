"""pyem sample"""

import sys
from argparse import Namespace

from ..display import default_names
from ..estimator.density import Density
from ..files.writing import csv_line, csv_text
from ..rows.arrays import generator
from . import summary
from .inputs import BATCH, MODEL_HELP, load_model
from .options import Add, whole

EXAMPLES = ["model.json -n 1000"]


def options(add: Add) -> None:
    add("model", metavar="MODEL", help=MODEL_HELP)
    add("-n", type=whole(1, 10**10), default=10, metavar="N", help="rows (10)")
    add("--seed", type=whole(0), metavar="N", help="to repeat a draw")


def run(args: Namespace) -> None:
    model, rng = load_model(args.model), generator(args.seed)
    if not isinstance(model, Density):
        raise ValueError(f"{args.model} holds a classifier, and sample needs a mixture")
    d = model.n_features_in_
    names, order = summary.names_of(model), list(range(d))
    positions = getattr(model, "column_positions_", None)
    if (
        not names and positions and positions.width == d
    ):  # as predict will look for them
        order.sort(key=positions.columns.__getitem__)
    sys.stdout.write(csv_line(names or default_names(d)))
    step = max(1, BATCH // d)
    for start in range(0, args.n, step):
        rows, _ = model.sample(min(step, args.n - start), rng)
        sys.stdout.write(csv_text(rows.take(order, axis=1), 17))
