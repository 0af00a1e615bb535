"""Standardised columns, so that their origins and units do not matter."""

from typing import NamedTuple, Self

import numpy as np

from ..rows import Array


class Scaling(NamedTuple):
    """Of so many rows. With no threshold to absorb it, the centre stays at 0.

    A constant column has a sigma of 0, and no weight. A unit ends in its threshold.
    """

    rows: int
    centre: Array
    sigmas: Array

    @classmethod
    def take_over(cls, X: Array, centred: bool) -> Self:
        """Gives each column of X mean 0 and variance 1, in place.

        A wild value sets neither, and its row is drawn in, which leaves it on its side
        of any boundary that passes near the other rows.
        """
        some = np.sort(X[:: 1 + len(X) // 256], axis=0)
        ends = (len(some) + 40) // 50
        some = some.clip(some[ends], some[-1 - ends])
        centre = some.mean(axis=0) * centred
        X -= centre
        usual, sigmas = _sigmas(some - centre, centre), _sigmas(X, centre)
        wild = (sigmas > 10 * usual) & (usual > 0)
        scaling = cls(len(X), centre, np.where(wild, usual, sigmas))
        X *= scaling.scale
        if wild.any():
            X /= np.maximum(abs(X[:, wild]).max(axis=1, keepdims=True) / 30, 1)
        return scaling

    @classmethod
    def joined(cls, before: Self | None, X: Array, centred: bool) -> Self:
        """Of the rows before and these, which it scales in place."""
        if before is None:
            return cls.take_over(X, centred)
        n = before.rows + len(X)
        X -= before.centre
        # A wild value is drawn in, once there are rows enough to call it that.
        reach = np.where(
            before.sigmas * (before.rows > 30) > 0, 30 * before.sigmas, np.inf
        )
        X /= np.maximum((abs(X) / reach).max(axis=1, keepdims=True), 1)
        shift = X.sum(axis=0) / n * centred
        X -= shift
        squares = (
            before.rows * (before.sigmas**2 + shift**2)
            + len(X) * _sigmas(X, before.centre) ** 2
        )
        sigmas, centre = np.sqrt(squares / n), before.centre + shift
        scaling = cls(n, centre, sigmas * (sigmas > 1e-13 * abs(centre)))
        X *= scaling.scale
        return scaling

    @property
    def scale(self) -> Array:
        return 1 / np.where(self.sigmas > 0, self.sigmas, np.inf)

    def into(self, units: Array) -> Array:
        weights = units[:, :-1]
        return np.c_[weights * self.sigmas, units[:, -1] - weights @ self.centre]

    def out_of(self, units: Array) -> Array:
        weights = units[:, :-1] * self.scale
        return np.c_[weights, units[:, -1] + weights @ self.centre]


def _sigmas(offsets: Array, centre: Array) -> Array:
    """0 for a column that varies only by rounding."""
    sigmas = np.sqrt(np.einsum("nd,nd->d", offsets, offsets) / len(offsets))
    if not np.isfinite(sigmas).all():
        raise ValueError("the inputs are too large to square: rescale them")
    return sigmas * (sigmas > 1e-13 * abs(centre))
