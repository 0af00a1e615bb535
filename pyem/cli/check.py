"""pyem check"""

from argparse import Namespace
from pathlib import Path

from ..course import check
from .options import Add, whole

EXAMPLES = ["student.py", "trace.csv --data data/two_gauss.dat"]


def options(add: Add) -> None:
    add(
        "file",
        metavar="FILE",
        help="Python with em_step(points, means, sigmas, priors), "
        "or a table of iteration, component, prior, means..., sigma",
    )
    add("--data", metavar="FILE", help="the points that the table's program ran on")
    add(
        "--dims",
        type=whole(1, 50),
        default=2,
        metavar="D",
        help="of em_step's points (2)",
    )


def run(args: Namespace) -> int:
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
