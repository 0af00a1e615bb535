"""pyem homework"""

from argparse import Namespace
from pathlib import Path

from ..course import homework
from .shared import Add, path, whole

EXAMPLES = ["--out results --seed 3"]


def options(add: Add) -> None:
    add(
        "--out",
        type=path,
        default="homework",
        metavar="DIR",
        help="for the results (homework)",
    )
    add("--seed", type=whole(0), default=0, metavar="N", help="for the starts (0)")
    add(
        "--backend",
        choices=("c", "python"),
        default="c",
        help="kernel or reference (c)",
    )
    add(
        "--data",
        metavar="DIR",
        help="with your two_gauss, annulus, one_gauss, labeled.dat",
    )


def run(args: Namespace) -> None:
    homework.run(Path(args.out), args.seed, args.backend, args.data and Path(args.data))
