"""`pyem play`: serve the playground, a web page for experimenting with EM.

The page and its local server are in `course.play`. This module loads the optional file,
which is either a table to show or a student's program to run beside the correct EM. It
then starts the server and opens a browser.
"""

import threading
import webbrowser
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..course.checking.source import SUFFIXES
from ..course.play.menu import State
from ..course.play.playground import Playground
from ..course.play.server import Server
from ..display import default_names
from ..plot import drawing
from ..plot.scenes import MOST_POINTS
from .inputs import read_input, table_options
from .options import AddArgument, nonempty_path, note, whole_number

EXAMPLES = ["", "points.csv --columns height,weight", "student.py"]


def options(add: AddArgument) -> None:
    file_help = "a table; or a .py file or notebook, which is run beside the right EM"
    add("file", nargs="?", type=nonempty_path, metavar="FILE", help=file_help)
    add(
        "--port",
        type=whole_number(0, 65535),
        default=0,
        metavar="N",
        help="(any that is free)",
    )
    add("--no-browser", action="store_true", help="only print the address")
    table_options(add)


def run(args: Namespace) -> None:
    """Print the playground's address, and serve it until the user presses Ctrl-C."""
    notes = list[str]()
    if args.file and Path(args.file).suffix.lower() in SUFFIXES:
        Path(args.file).read_bytes()  # Report an unreadable file before serving.
        playground = Playground(program=Path(args.file))
    else:
        playground = Playground(
            {Path(args.file).name: _table_state(args, notes)} if args.file else {}
        )
    try:
        server = Server(playground, args.port)
    except OSError as error:
        raise ValueError(
            f"port {args.port}: {error.strerror}. Try another --port"
        ) from None
    with server, suppress(KeyboardInterrupt):
        print(server.address, flush=True)
        for text in *notes, "Press Ctrl-C to stop.":
            note(text)
        if not args.no_browser:
            # With a browser that runs in the terminal, webbrowser.open does not return,
            # so it gets its own thread.
            threading.Thread(
                target=webbrowser.open, args=[server.address], daemon=True
            ).start()
        server.serve_forever()


def _table_state(args: Namespace, notes: list[str]) -> State:
    """Read `args.file` as a starting state for the playground.

    The state holds up to MOST_POINTS complete rows of the first two columns. Messages
    are added to `notes` and not printed, so that the address can be the first line of
    output.
    """
    table = read_input(args, notes.append)
    names = (table.columns or default_names(table.shape[1]))[:2]
    X = table.data[:, :2]
    remarks = []
    if table.shape[1] > 2:
        remarks.append(
            f"These are 2 of {table.shape[1]} columns; --columns picks others."
        )
    # Take more rows than are needed at first, since the incomplete ones are then
    # dropped.
    points = drawing.shown(X, 10 * MOST_POINTS)
    points = drawing.shown(points[np.isfinite(points).all(axis=1)], MOST_POINTS)
    if len(points) < len(X):
        remarks.append(
            f"EM runs on {len(points):,} complete rows, of {len(X):,} in all."
        )
    notes += remarks
    return State(points.tolist(), type="full", names=names, about=" ".join(remarks))
