"""A student's own points, as lists: from any table; with no NumPy, from plain text."""

from collections.abc import Callable
from importlib.util import find_spec
from math import isfinite
from pathlib import Path

from .writing import AnyPath


def read_points(path: AnyPath, tell: Callable[[str], None]) -> list[list[float]]:
    """No cell may be missing. `tell` hears of whatever is left out."""
    if not find_spec("numpy"):
        return _plain(path, tell)
    from ..rows.arrays import as_dense
    from .tables import read_table

    table = read_table(path)
    for note in table.notes:
        tell(f"{path}: {note}")
    try:
        return as_dense(table.data, names=table.columns).tolist()
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from None


def _plain(path: AnyPath, tell: Callable[[str], None]) -> list[list[float]]:
    points: list[list[float]] = []
    lines = Path(path).read_text("utf-8-sig", "replace").strip().splitlines()
    for number, line in enumerate(lines, 1):
        cells = line.split("," if "," in line else None)
        if number == 1 and all(cell.strip(' "')[:1].isalpha() for cell in cells):
            tell(f"{path}: took line 1 for a header")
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
