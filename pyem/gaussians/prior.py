"""The normal-inverse-Wishart prior that is mclust's default for full covariances.

Each mean is N(centre, covariance / SHRINKAGE), and each distinct covariance is
inverse-Wishart. Both act as extra points, so one formula serves all six types.
"""

import numpy as np

from .._kernel import Array
from ..covariance import Form
from .mixture import Mixture, Sums

SHRINKAGE = 0.01


class ConjugatePrior:
    def __init__(self, form: Form, k: int, centre: Array, covariance: Array) -> None:
        """`covariance` is the data's, in the shape of one component's."""
        self.form, self.centre, self.d = form, centre, len(centre)
        self.scale = covariance / k ** (2 / self.d)
        degrees_of_freedom = self.d + 2
        self.count = degrees_of_freedom + self.d + 1
        # A spherical second moment is a sum over the columns.
        self.scatter = self.scale * (self.d if form.axes == 0 else 1)

    def added_to(self, sums: Sums) -> tuple[Array, Array, Array]:
        """The counts and moments with SHRINKAGE of a point at the centre."""
        offset = self.centre - sums.centres
        return (
            sums.counts + SHRINKAGE,
            sums.first + SHRINKAGE * offset,
            sums.second + SHRINKAGE * self.form.square(offset),
        )

    def widened(self, scatter: Array, counts: Array, k: int) -> tuple[Array, Array]:
        """Add the Wishart part. Each mean's normaliser counts as one whole point."""
        means = k / len(counts)
        return scatter + self.scatter, counts + means * (1 - SHRINKAGE) + self.count

    def log_density(self, mixture: Mixture) -> float:
        """Up to a constant."""
        form = self.form
        scatter = self.scatter + SHRINKAGE * form.square(self.centre - mixture.means)
        count = self.count + mixture.k / len(scatter)
        log_determinants = form.log_determinants(mixture.scales, self.d)
        trace = np.vdot(scatter, form.inverse(mixture.covariances))
        return -0.5 * float(count * log_determinants.sum() + trace)
