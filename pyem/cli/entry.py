"""The command line's arguments and errors. It imports nothing heavy until one runs."""

import argparse
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from .. import __version__

COVARIANCES = (
    "full",
    "tied",
    "diag",
    "tied-diag",
    "spherical",
    "tied-spherical",
    "all",
)
STARTS = ("auto", "kmeans", "k-means++", "random", "random_from_data", "nearest")
EXAMPLES = ("means", "coins", "linkage", "icecream")


def main(arguments: Sequence[str] | None = None) -> int:
    """Exits 0 on success, 1 where `check` finds a mistake, and 2 on any error."""
    args = _parser().parse_args(arguments)
    try:
        from . import commands

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: commands.note(message)
            status = getattr(commands, args.command)(args)
        sys.stdout.flush()
        return int(status or 0)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except BrokenPipeError:
        # Python flushes again as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}")
    except MemoryError:
        return _fail("out of memory")
    except (ValueError, ImportError) as error:
        return _fail(str(error))


def _fail(message: str, status: int = 2) -> int:
    print("pyem:", " ".join(message.splitlines()), file=sys.stderr)
    return status


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _whole(least: int, most: float = float("inf")) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a whole number from {least}"
            )
        if int(text) > most:
            raise argparse.ArgumentTypeError(f"{text} is over the limit of {most:,}")
        return int(text)

    return convert


def _sizes(text: str) -> range:
    match = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", text)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a count like 3, or a range like 1-9"
        )
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="pyem",
        description="EM for Gaussian mixtures, and the perceptron.",
        epilog="Each command has its own --help, with an example.",
    )
    parser.add_argument("--version", action="version", version=f"pyem {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *examples: str) -> Callable[..., Any]:
        return commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog="example:\n" + "\n".join(f"  pyem {name} {e}" for e in examples),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        ).add_argument

    def table_options(add: Callable[..., Any]) -> None:
        add(
            "--columns",
            metavar="A,B",
            help="names, or numbers from 1 (all with numbers)",
        )
        add("--encoding", default="utf-8", help="of a text table (utf-8)")
        guess = "say whether the first row names the columns (guessed)"
        add("--header", action=argparse.BooleanOptionalAction, help=guess)

    table, model = (
        "a text table or .npy file; - is standard input",
        "from pyem fit --out",
    )

    add = command(
        "homework", "do both parts of the assignment", "--out results --seed 3"
    )
    add("--out", default="homework", metavar="DIR", help="for the results (homework)")
    add("--seed", type=_whole(0), default=0, metavar="N", help="for the starts (0)")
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

    add = command(
        "fit",
        "find the clusters in a table",
        "points.csv -k 3 --out model.json --plot clusters.png",
        "flowers.csv --label species --out classifier.json",
    )
    add("file", metavar="FILE", help=table)
    add(
        "-k",
        type=_sizes,
        default=range(1, 10),
        help="components, or a range for BIC (1-9)",
    )
    add(
        "--covariance",
        choices=COVARIANCES,
        default="full",
        metavar="TYPE",
        help=f"{', '.join(COVARIANCES[:-1])}, or all to choose by BIC (full)",
    )
    table_options(add)
    add("--weights", metavar="COLUMN", help="how many times each row counts")
    add("--label", metavar="COLUMN", help="fit a classifier, with k components a class")
    add("--init", choices=STARTS, default="auto", metavar="HOW", help=", ".join(STARTS))
    add(
        "--prior",
        nargs="?",
        const="conjugate",
        choices=("conjugate",),
        help="a weak prior that stops components from collapsing",
    )
    add("--seed", type=_whole(0), default=0, metavar="N", help="for the starts (0)")
    add("--out", metavar="MODEL.json", help="save the model")
    add("--history", metavar="FILE.csv", help="save every iteration's parameters")
    add(
        "--plot",
        metavar="FILE",
        help=".png, .svg or .pdf; .gif or .html shows plain EM run",
    )
    add("--json", action="store_true", help="print JSON in place of the summary")

    add = command(
        "predict",
        "write each row's label, probabilities and log-density as CSV",
        "model.json points.csv > labels.csv",
    )
    add("model", metavar="MODEL", help=model)
    add("file", metavar="FILE", help=table)
    table_options(add)

    add = command(
        "sample", "write random rows from a model as CSV", "model.json -n 1000"
    )
    add("model", metavar="MODEL", help=model)
    add("-n", type=_whole(1, 10**10), default=10, metavar="N", help="rows (10)")
    add("--seed", type=_whole(0), metavar="N", help="to repeat a draw")

    add = command("example", "run a worked example of EM", "linkage --plot bound.png")
    add("name", choices=EXAMPLES)
    add(
        "--plot",
        metavar="FILE",
        help=".png, .svg or .pdf; for means, also .gif or .html",
    )

    add = command(
        "check",
        "test your own EM step, and name its mistake. A .py file is run",
        "student.py",
        "trace.csv --data data/two_gauss.dat",
    )
    add(
        "file",
        metavar="FILE",
        help="Python with em_step(points, means, sigmas, priors), "
        "or a table of iteration, component, prior, means..., sigma",
    )
    add("--data", metavar="FILE", help="the points that the table's program ran on")
    add(
        "--dims",
        type=_whole(1, 50),
        default=2,
        metavar="D",
        help="of em_step's points (2)",
    )
    return parser
