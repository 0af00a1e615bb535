"""`pyem sample`: draw random rows from a saved mixture, and write them as CSV.

The rows are drawn and written in batches, so their number is not limited by memory. The
columns are laid out so that `pyem predict` can read them with the same model.
"""

import sys
from argparse import Namespace

from ..display import default_names
from ..estimator.density import Density
from ..files.writing import csv_line, csv_text
from ..rows.arrays import generator
from . import summary
from .inputs import BATCH, MODEL_HELP, load_model
from .options import AddArgument, whole_number

EXAMPLES = ["model.json -n 1000"]


def options(add: AddArgument) -> None:
    add("model", metavar="MODEL", help=MODEL_HELP)
    add("-n", type=whole_number(1, 10**10), default=10, metavar="N", help="rows (10)")
    add("--seed", type=whole_number(0), metavar="N", help="to repeat a draw")


def run(args: Namespace) -> None:
    """Write a header and `args.n` rows, with the 17 digits that preserve a float."""
    model = load_model(args.model)
    rng = generator(args.seed)
    if not isinstance(model, Density):
        raise ValueError(f"{args.model} holds a classifier, and sample needs a mixture")
    d = model.n_features_in_
    names = summary.names_of(model)
    order = list(range(d))
    positions = getattr(model, "column_positions_", None)
    # `pyem predict` finds unnamed columns by their positions in the file that the model
    # was fitted on, so write them in that file's order.
    if not names and positions and positions.width == d:
        order.sort(key=positions.columns.__getitem__)
    sys.stdout.write(csv_line(names or default_names(d)))
    step = max(1, BATCH // d)
    for start in range(0, args.n, step):
        rows, _ = model.sample(min(step, args.n - start), rng)
        sys.stdout.write(csv_text(rows.take(order, axis=1), 17))
