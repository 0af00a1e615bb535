"""The homework's four data sets and some small images, from a seed; and Old Faithful.

`rows` gives any of them as lists, with nothing installed. The rest give NumPy arrays.
"""

from collections.abc import Callable
from importlib.resources import files
from math import cos, pi, sin
from pathlib import Path
from random import Random
from statistics import NormalDist
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .rows import Array

SEED = 150
HOMEWORK = "two_gauss", "annulus", "one_gauss", "labeled"
Lists = list[list[float]]

_DIGITS = """
..####.. ...##... .######. .#....#.
.#....#. ..###... ......#. .#....#.
.#....#. ...##... .....#.. .#....#.
.#....#. ...##... ....#... .######.
.#....#. ...##... ...#.... ......#.
.#....#. ...##... ...#.... ......#.
.#....#. ...##... ..#..... ......#.
..####.. ..####.. ..#..... ......#.
"""


def two_gauss(seed: int = SEED) -> "Array":
    """250 points about (-1, 0) with sigma 0.5, and 250 about (1.5, 1) with 0.8."""
    return _array("two_gauss", seed)


def annulus(seed: int = SEED) -> "Array":
    """The ring: 500 points with a uniform angle, and a radius uniform on (1, 2)."""
    return _array("annulus", seed)


def one_gauss(seed: int = SEED) -> "Array":
    """The hole: 500 points about the origin, with sigma 0.4."""
    return _array("one_gauss", seed)


def labeled(seed: int = SEED) -> "Array":
    """Rows of x, y and class: the ring as +1 and the hole as -1, shuffled."""
    return _array("labeled", seed)


def images(seed: int = SEED) -> "Array":
    """200 images of 8 x 8 bits: 0, 1, 7 and 4 in turn, with 15% of the bits flipped."""
    return _array("images", seed)


def faithful() -> "Array":
    """272 eruptions of Old Faithful: minutes erupting, and minutes until the next.

    From Azzalini and Bowman (1990), in the version of Härdle (1991) that R ships.
    """
    return _array("faithful", SEED)


def rows(name: str, seed: int = SEED) -> Lists:
    """One of the data sets above, to the six decimals that the files hold."""
    # Only random() is promised to give the same numbers in every Python version.
    uniform = Random(f"{name} {seed}").random
    match name:
        case "two_gauss":
            points = _about(-1, 0, 0.5, 250, uniform) + _about(
                1.5, 1, 0.8, 250, uniform
            )
        case "one_gauss":
            points = _about(0, 0, 0.4, 500, uniform)
        case "annulus":
            radii = [1 + uniform() for _ in range(500)]
            angles = [2 * pi * uniform() for _ in range(500)]
            points = [[r * cos(a), r * sin(a)] for r, a in zip(radii, angles)]
        case "labeled":
            points = [[*x, 1] for x in rows("annulus", seed)]
            points += [[*x, -1] for x in rows("one_gauss", seed)]
            points.sort(key=lambda _: uniform())
        case "images":
            digits = ["".join(_DIGITS.split()[j::4]) for j in range(4)] * 50
            points = [
                [int((c == "#") != (uniform() < 0.15)) for c in d] for d in digits
            ]
        case "faithful":
            lines = files("pyem").joinpath("faithful.csv").read_text().split()
            points = [list(map(float, line.split(","))) for line in lines[1:]]
        case _:
            known = ", ".join((*HOMEWORK, "images", "faithful"))
            raise ValueError(f"there is no data set {name!r}, only {known}")
    return [[round(value, 6) for value in x] for x in points]


def write(folder: str | Path, seed: int = SEED) -> None:
    """Write the homework's four .dat files."""
    for name in HOMEWORK:
        lines = (
            [f"{x:.6f}", f"{y:.6f}", *map(str, c)] for x, y, *c in rows(name, seed)
        )
        text = "".join(" ".join(line) + "\n" for line in lines)
        Path(folder, f"{name}.dat").write_text(text, newline="")


def _about(
    x: float, y: float, sigma: float, n: int, draw: Callable[[], float]
) -> Lists:
    normal = NormalDist().inv_cdf
    return [[sigma * normal(draw()) + mu for mu in (x, y)] for _ in range(n)]


def _array(name: str, seed: int) -> "Array":
    import numpy as np

    return np.array(rows(name, seed), float)
