"""Small data sets for the course, the examples and the docs.

The homework's four data sets and a set of small images are generated from a seed. The
Old Faithful data is real, and is read from a file in the package. Each has a function
that returns it as a NumPy array. `rows` returns any of them as plain lists, for the
parts of the course that run with nothing installed.
"""

from collections.abc import Callable
from importlib.resources import files
from math import cos, pi, sin
from pathlib import Path
from random import Random
from statistics import NormalDist

lazy import numpy as np

lazy from .rows import Array

# The default seed, which generates the files in the repository's data folder.
SEED = 150
HOMEWORK = "two_gauss", "annulus", "one_gauss", "labeled"
Lists = list[list[float]]

# The digits 0, 1, 7 and 4 side by side, each as 8 x 8 pixels.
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


def two_gauss(seed: int = SEED) -> Array:
    """Return points from two round Gaussians, with the shape (500, 2).

    The first 250 lie about (-1, 0) with sigma 0.5, and the rest about (1.5, 1) with
    sigma 0.8.
    """
    return _array("two_gauss", seed)


def annulus(seed: int = SEED) -> Array:
    """Return points in a ring about the origin, with the shape (500, 2).

    The angle is uniform, and the radius is uniform between 1 and 2.
    """
    return _array("annulus", seed)


def one_gauss(seed: int = SEED) -> Array:
    """Return points that fill the hole of the ring, with the shape (500, 2).

    They come from one round Gaussian about the origin, with sigma 0.4.
    """
    return _array("one_gauss", seed)


def labeled(seed: int = SEED) -> Array:
    """Return shuffled rows of x, y and class, with the shape (1000, 3).

    The points of `annulus` have the class +1, and those of `one_gauss` have -1.
    """
    return _array("labeled", seed)


def images(seed: int = SEED) -> Array:
    """Return noisy images of 8 x 8 bits, one in each row, with the shape (200, 64).

    They show the digits 0, 1, 7 and 4 in turn. Each bit is flipped with a probability
    of 0.15.
    """
    return _array("images", seed)


def faithful() -> Array:
    """Return 272 eruptions of the Old Faithful geyser, with the shape (272, 2).

    The columns are the minutes that an eruption lasted, and the minutes until the next.
    The data is from Azzalini and Bowman (1990), in the version of Härdle (1991) that R
    ships.
    """
    return _array("faithful", SEED)


def rows(name: str, seed: int = SEED) -> Lists:
    """Return the data set with this name as a list of rows, without using NumPy.

    `name` is the name of one of the functions above, and any other raises ValueError.
    The values are rounded to six decimals, so they equal those in the .dat files.
    """
    # Only random() is promised to give the same numbers in every Python version.
    uniform = Random(f"{name} {seed}").random
    match name:
        case "two_gauss":
            points = _gaussian_points(-1, 0, 0.5, 250, uniform)
            points += _gaussian_points(1.5, 1, 0.8, 250, uniform)
        case "one_gauss":
            points = _gaussian_points(0, 0, 0.4, 500, uniform)
        case "annulus":
            radii = [1 + uniform() for _ in range(500)]
            angles = [2 * pi * uniform() for _ in range(500)]
            points = [[r * cos(a), r * sin(a)] for r, a in zip(radii, angles)]
        case "labeled":
            points = [[*x, 1] for x in rows("annulus", seed)]
            points += [[*x, -1] for x in rows("one_gauss", seed)]
            points.sort(key=lambda _: uniform())  # This shuffles them.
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
    """Write the homework's four .dat files into an existing folder."""
    for name in HOMEWORK:
        lines = (
            [f"{x:.6f}", f"{y:.6f}", *map(str, label)]
            for x, y, *label in rows(name, seed)
        )
        text = "".join(" ".join(line) + "\n" for line in lines)
        Path(folder, f"{name}.dat").write_text(text, newline="")


def _gaussian_points(
    x: float, y: float, sigma: float, n: int, uniform: Callable[[], float]
) -> Lists:
    """Draw n points from a round Gaussian about (x, y), by inverting the normal CDF."""
    inverse_cdf = NormalDist().inv_cdf
    return [[sigma * inverse_cdf(uniform()) + mu for mu in (x, y)] for _ in range(n)]


def _array(name: str, seed: int) -> Array:
    return np.array(rows(name, seed), float)
