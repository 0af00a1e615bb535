"""pyem homework"""

from argparse import Namespace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ..course import homework
from .options import Add, can_draw, path, whole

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
    em, out = _backend(args.backend), Path(args.out)
    results = homework.run(em, out, args.seed, args.data and Path(args.data))
    if can_draw():
        from ..course import pictures

        pictures.draw(*results, out)
        print(
            f"\nThe pictures and tables are in {out}. To watch, open its player.html."
        )
    else:
        print(f"\nThe tables are in {out}.")


def _backend(name: str) -> ModuleType:
    try:
        return import_module("pyem.fast" if name == "c" else "pyem.reference")
    except ImportError:
        raise ImportError(
            "the C back end needs pyem installed, by pip install -e . in its folder. "
            "--backend python needs nothing"
        ) from None
