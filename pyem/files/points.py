"""Reading a student's own points as plain lists, for the homework and the examples.

Those parts of the course run with nothing installed. If NumPy is available, the file
may be any table that `tables.read_table` accepts. If not, a small reader here takes
plain numbers between spaces or commas.
"""

from collections.abc import Callable
from importlib.util import find_spec
from math import isfinite
from pathlib import Path

from .writing import AnyPath
lazy from ..rows.arrays import as_dense
lazy from .tables import read_table


def read_points(path: AnyPath, report: Callable[[str], None]) -> list[list[float]]:
    """Return the rows of a table as n lists of d numbers.

    `report` is called with a note on each thing that is left out or assumed. Raises
    ValueError if the file is not a table of numbers, or if any value is missing.
    """
    if not find_spec("numpy"):
        return _read_without_numpy(path, report)
    table = read_table(path)
    for note in table.notes:
        report(f"{path}: {note}")
    try:
        return as_dense(table.data, names=table.columns).tolist()
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from None


def _read_without_numpy(
    path: AnyPath, report: Callable[[str], None]
) -> list[list[float]]:
    """Read finite numbers between commas or spaces, under an optional header line."""
    points: list[list[float]] = []
    lines = Path(path).read_text("utf-8-sig", "replace").strip().splitlines()
    for number, line in enumerate(lines, 1):
        cells = line.split("," if "," in line else None)
        if number == 1 and all(cell.strip(' "')[:1].isalpha() for cell in cells):
            report(f"{path}: took line 1 for a header")
        elif line.strip():
            try:
                points.append(list(map(float, cells)))
                if len(cells) != len(points[0]) or not isfinite(sum(points[-1])):
                    raise ValueError
            except ValueError:
                raise ValueError(
                    f"{path}, line {number}: each line needs equally many numbers, "
                    "between spaces or commas. For other tables: pip install numpy"
                ) from None
    if not points:
        raise ValueError(f"{path}: there is no data in it")
    return points
