"""`pyem homework`: run both parts of the assignment, or write its handout.

`course.homework` does the work, with either the C kernel (`pyem.fast`) or the plain
Python of `pyem.reference`. With the latter, the tables need nothing installed. The
pictures are drawn if matplotlib is available.
"""

from argparse import Namespace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ..course import homework, starter
from ..datasets import SEED
from .options import AddArgument, can_draw, nonempty_path, whole_number
lazy from ..course import pictures

EXAMPLES = ["--out results --seed 3", "--starter handout --seed 7"]


def options(add: AddArgument) -> None:
    add(
        "--out",
        type=nonempty_path,
        default="homework",
        metavar="DIR",
        help="for the results (homework)",
    )
    add(
        "--seed",
        type=whole_number(0),
        metavar="N",
        help="for the starts, or a starter's data",
    )
    add(
        "--starter",
        type=nonempty_path,
        metavar="DIR",
        help="write a handout there, and no more",
    )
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
    """Write the results into `args.out`, or with --starter write only a handout."""
    if args.starter:
        if args.data:
            raise ValueError("--starter makes its own data, from --seed")
        names = starter.write(
            Path(args.starter), SEED if args.seed is None else args.seed
        )
        print(f"Wrote {', '.join(names)} in {args.starter}.")
        return
    em = _backend(args.backend)
    out = Path(args.out)
    results = homework.run(em, out, args.seed or 0, args.data and Path(args.data))
    if can_draw():
        pictures.draw(*results, out)
        print(
            f"\nThe pictures and tables are in {out}. To watch, open its player.html."
        )
    else:
        print(f"\nThe tables are in {out}.")


def _backend(name: str) -> ModuleType:
    """Import the implementation of EM for --backend, which is "c" or "python"."""
    try:
        return import_module("pyem.fast" if name == "c" else "pyem.reference")
    except ImportError:
        raise ImportError(
            "the C back end needs pyem installed, by pip install -e . in its folder. "
            "--backend python needs nothing"
        ) from None
