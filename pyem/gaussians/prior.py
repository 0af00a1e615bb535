"""Priors on the components. Each acts as extra rows, in any of the covariance types."""

import math
from dataclasses import dataclass

import numpy as np

from ..covariance import Form
from ..rows import Array
from .mixture import Mixture

SHRINKAGE = 0.01  # rows at the centre, in the conjugate prior


class Shrinkage:
    """Every covariance gains `count` rows that have these variances.

    A stack of mixtures may have a stack of them.
    """

    def __init__(self, form: Form, k: int, variances: Array, count: float) -> None:
        self.squares, self.count = count * variances, count
        self.rows_each = count  # that it adds to each covariance's own
        *stack, d = variances.shape
        shape = form.shape(k, d)
        self._sums = np.zeros((*stack, 2 + k + k * d + math.prod(shape)))
        second = self._sums[..., 1 + k + k * d : -1].reshape(*stack, *shape)
        second[:] = form.summed(d) * form.from_variances(self.squares[..., None, :])

    def sums(self, form: Form, centres: Array) -> Array:
        """Its share of the sums about these centres, laid out as a pass's are."""
        return self._sums

    def log_density(self, mixture: Mixture) -> float:
        """Up to a constant."""
        logs = mixture.form.log_determinants(mixture.scales, mixture.d).tolist()
        return -0.5 * (
            self.count * sum(logs) + sum(mixture.traces(self.squares).tolist())
        )


@dataclass(frozen=True)
class Conjugate:
    """The normal-inverse-Wishart prior that is mclust's default for full covariances.

    Each mean is N(centre, covariance / SHRINKAGE), and each distinct covariance is
    inverse-Wishart with d + 2 degrees of freedom.
    """

    centre: Array
    scatter: Array
    count: float
    shrinkage: float

    @property
    def rows_each(self) -> float:
        return self.count + self.shrinkage

    @classmethod
    def of(
        cls, form: Form, k: int, centre: Array, covariance: Array, row: float
    ) -> "Conjugate":
        """From the data's mean and covariance, and the weight of one row."""
        d = len(centre)
        # Each mean's normaliser counts as a whole row, of which `sums` gives part.
        count = 2 * d + 3 + (k if form.tied else 1) * (1 - SHRINKAGE)
        return cls(
            centre, row * covariance / k ** (2 / d), row * count, row * SHRINKAGE
        )

    def sums(self, form: Form, centres: Array) -> Array:
        offsets, (k, d) = self.centre - centres, centres.shape
        second = form.summed(d) * (self.scatter + self.shrinkage * form.square(offsets))
        parts = 0, np.full(k, self.shrinkage), self.shrinkage * offsets, second, 0
        return np.concatenate(parts, axis=None)

    def log_density(self, mixture: Mixture) -> float:
        """Up to a constant."""
        form, d = mixture.form, mixture.d
        offsets = form.square(self.centre - mixture.means)
        count = self.count + self.shrinkage * mixture.k / len(offsets)
        logs = float(np.sum(form.log_determinants(mixture.scales, d)))
        scatter = self.scatter + self.shrinkage * offsets
        return -0.5 * (count * logs + form.trace(mixture.covariances, scatter, d).sum())
