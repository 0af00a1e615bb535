"""The entry point, which runs a command and turns any error into a one-line message.

Each command is a module of this package with three names. `EXAMPLES` lists arguments to
show in its help, `options(add)` declares its arguments, and `run(args)` does the work
and may return an exit status. Only the command that is asked for is imported, so those
that need no NumPy work without it. Results go to standard output, and notes to standard
error.
"""

import argparse
import errno
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from .. import __version__

# The error numbers from writing to a pipe whose reader has gone, as in `pyem ... |
# head`.
CLOSED_PIPE = errno.EPIPE, errno.EINVAL if os.name == "nt" else errno.ESHUTDOWN
# Each command's name, and its line in the help.
COMMANDS = {
    "homework": "do both parts of the assignment",
    "play": "open a page to paint points, drag Gaussians and step through EM",
    "fit": "find the clusters in a table",
    "predict": "write each row's label, probabilities and log-density as CSV",
    "sample": "write random rows from a model as CSV",
    "example": "run a worked example of EM",
    "check": "test your own code, or grade a class's. The code is run",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or else in sys.argv, and return the exit status.

    The status is 0 on success, 1 if `check` finds a mistake, and 2 on an error.
    Following the shell's convention, it is 130 after Ctrl-C and 141 if the reader of
    the output has gone. For --help, --version and bad arguments, argparse raises
    SystemExit instead.
    """
    words = sys.argv[1:] if arguments is None else arguments
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    if sys.stdout is None:
        return _fail("standard output is closed")
    # On Windows, output that is redirected to a file would use the local code page.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        args = _parser(words[0] if words else None).parse_args(words)
        from .options import note

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(message)
            status = args.run(args)
        sys.stdout.flush()
        return int(status or 0)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except OSError as error:
        if error.errno in CLOSED_PIPE and not error.filename:
            # Python flushes standard output again as it exits, and would print an error
            # about the closed pipe. Send that output to the null device instead.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}")
    except MemoryError:
        return _fail("out of memory")
    except ModuleNotFoundError as error:
        return _fail(f"{error}. In pyem's folder, run: pip install -e .")
    except (ValueError, ImportError) as error:
        return _fail(str(error))


def _fail(message: str, status: int = 2) -> int:
    """Print a message on one line of standard error, and return `status`."""
    print("pyem:", " ".join(message.splitlines()), file=sys.stderr)
    return status


class _Parser(argparse.ArgumentParser):
    """A parser that reports a bad argument in one line, without the usage text."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    """Build a parser that lists every command, with only the chosen one's options."""
    parser = _Parser(
        prog="pyem",
        description="EM for Gaussian mixtures, and the perceptron.",
        epilog="Each command has its own --help, with an example.",
    )
    parser.add_argument("--version", action="version", version=f"pyem {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name == chosen:
            module = import_module(f".{name}", __package__)
            module.options(command.add_argument)
            examples = (f"  pyem {name} {example}" for example in module.EXAMPLES)
            command.epilog = "\n".join(["example:", *examples])
            command.set_defaults(run=module.run)
    return parser
