"""The homework's four data sets, generated from a seed, and Old Faithful."""

from importlib.resources import files
from pathlib import Path
from random import Random
from statistics import NormalDist

import numpy as np

from .rows import Array

# Only Random.random() is promised to give the same numbers in every Python version,
# so all else is built on it. Six decimals are what the files hold.
SEED = 150


def _uniform(name: str, seed: int, *shape: int) -> Array:
    random = Random(f"{name} {seed}")
    return np.reshape([random.random() for _ in range(np.prod(shape))], shape)


def _normal(name: str, seed: int) -> Array:
    return np.vectorize(NormalDist().inv_cdf)(_uniform(name, seed, 500, 2))


def two_gauss(seed: int = SEED) -> Array:
    """250 points about (-1, 0) with sigma 0.5, and 250 about (1.5, 1) with 0.8."""
    left, right = np.split(_normal("two_gauss", seed), 2)
    return np.vstack((0.5 * left + (-1, 0), 0.8 * right + (1.5, 1))).round(6)


def annulus(seed: int = SEED) -> Array:
    """The ring: 500 points with a uniform angle, and a radius uniform on (1, 2)."""
    u, v = _uniform("annulus", seed, 2, 500)
    radius, angle = 1 + u, 2 * np.pi * v
    return np.column_stack((radius * np.cos(angle), radius * np.sin(angle))).round(6)


def one_gauss(seed: int = SEED) -> Array:
    """The hole: 500 points about the origin, with sigma 0.4."""
    return (0.4 * _normal("one_gauss", seed)).round(6)


def labeled(seed: int = SEED) -> Array:
    """Rows of x, y and class: the ring as +1 and the hole as -1, shuffled."""
    points = np.vstack((annulus(seed), one_gauss(seed)))
    rows = np.column_stack((points, np.repeat((1, -1), 500)))
    return rows[np.argsort(_uniform("labeled", seed, 1000))]


HOMEWORK = {make.__name__: make for make in (two_gauss, annulus, one_gauss, labeled)}


def write(folder: str | Path, seed: int = SEED) -> None:
    """Write the homework's four .dat files."""
    for name, make in HOMEWORK.items():
        rows = make(seed)
        formats = ["%.6f", "%.6f", "%d"][: rows.shape[1]]
        np.savetxt(Path(folder, f"{name}.dat"), rows, formats)


def faithful() -> Array:
    """272 eruptions of Old Faithful: minutes erupting, and minutes until the next.

    From Azzalini and Bowman (1990), in the version of Härdle (1991) that R ships.
    """
    with files("pyem").joinpath("faithful.csv").open() as file:
        return np.loadtxt(file, delimiter=",", skiprows=1)
