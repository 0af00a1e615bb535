"""Estimates of how long work takes, in nanoseconds on one core.

They decide the size of a chunk, whether threads or the loop in C are worth using, how
many starts a fit can afford, and the default tolerance. They are formulas, and never
measurements of the machine at hand, so that a seed gives the same fit on a slow machine
as on a fast one. The coefficients roughly describe the AVX-512 kernel. Nothing needs
them to be right to better than a factor of two or three.
"""

from typing import Protocol

from . import Array


class Structure(Protocol):
    """What the cost depends on, of a `covariance.Structure`."""

    @property
    def correlated(self) -> bool: ...

    @property
    def tied(self) -> bool: ...


def of_reading(d: int) -> float:
    """Return the cost of bringing one row of d cells from memory."""
    return 0.5 * d


def of_numpy(count: float) -> float:
    """Return the cost of a few NumPy operations on `count` numbers."""
    return 1.5 * count


def of_row(structure: Structure, k: int, d: int) -> float:
    """Return the cost of the E-step and the M-step's sums, for one row of d cells."""
    cost = k * (0.5 + 0.08 * d)  # An exponential and a distance for each component
    if structure.correlated:  # and a triangular solve for each distinct covariance
        cost += 0.025 * d * d * (1 if structure.tied else k)
    return cost


def of_e_step(structure: Structure, k: int, d: int) -> float:
    """Return the cost of the E-step alone, for one row."""
    return of_row(structure, k, d) / 2


def of_rows_with_missing(structure: Structure, k: int, d: int, missing: Array) -> Array:
    """Return `of_row` for each of some rows, which have so many cells missing.

    With correlations, a row's missing cells need a matrix of their own to be inverted,
    so the cost grows with the cube of their number.
    """
    lanes = k + 8  # Components are handled 8 at a time.
    if not structure.correlated:
        return of_row(structure, k, d) + lanes * missing
    return k * 0.025 * d * d + lanes * missing * (d + missing * missing) / 4


def of_iteration(structure: Structure, k: int, d: int, n: float) -> float:
    """Return the cost of a whole iteration on n complete rows.

    That is a pass, an M-step and the acceleration of the step.
    """
    if structure.correlated:
        between_passes = (10 + 0.1 * d) * d * d * (1 if structure.tied else k)
    else:
        between_passes = 10 * k * d
    return 1000 + n * (of_row(structure, k, d) + of_reading(d)) + between_passes


def of_drawing(k: int) -> float:
    """Return the cost that decides how many rows to draw at a time from k components.

    A chunk needs some calls of NumPy for each component, so more components need
    longer chunks.
    """
    return 200 / k
