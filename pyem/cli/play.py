"""pyem play"""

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
from .inputs import read, table_options
from .options import Add, note, path, whole

EXAMPLES = ["", "points.csv --columns height,weight", "student.py"]


def options(add: Add) -> None:
    kinds = "a table; or a .py file or notebook, which is run beside the right EM"
    add("file", nargs="?", type=path, metavar="FILE", help=kinds)
    add(
        "--port",
        type=whole(0, 65535),
        default=0,
        metavar="N",
        help="(any that is free)",
    )
    add("--no-browser", action="store_true", help="only print the address")
    table_options(add)


def run(args: Namespace) -> None:
    notes = list[str]()
    if args.file and Path(args.file).suffix.lower() in SUFFIXES:
        Path(args.file).read_bytes()
        playground = Playground(program=Path(args.file))
    else:
        playground = Playground(
            {Path(args.file).name: _table(args, notes)} if args.file else {}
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
        if not args.no_browser:  # A browser in the terminal would never return.
            threading.Thread(
                target=webbrowser.open, args=[server.address], daemon=True
            ).start()
        server.serve_forever()


def _table(args: Namespace, notes: list[str]) -> State:
    """`notes` wait, so that the address is the first line."""
    table = read(args, notes.append)
    names, X = (table.columns or default_names(table.shape[1]))[:2], table.data[:, :2]
    said = []
    if table.shape[1] > 2:
        said.append(f"These are 2 of {table.shape[1]} columns; --columns picks others.")
    points = drawing.shown(X, 10 * MOST_POINTS)
    points = drawing.shown(points[np.isfinite(points).all(axis=1)], MOST_POINTS)
    if len(points) < len(X):
        said.append(f"EM runs on {len(points):,} complete rows, of {len(X):,} in all.")
    notes += said
    return State(points.tolist(), type="full", names=names, about=" ".join(said))
