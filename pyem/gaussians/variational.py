"""Variational Bayes for a Gaussian mixture (Bishop, section 10.2), as an objective.

Variational Bayes keeps a posterior distribution over the parameters, and raises a lower
bound on the evidence. Its two steps are nearly EM's, so it runs on the same driver:

- The M-step is EM's under a normal-inverse-Wishart prior. The `Mixture` that it gives,
  with each component's count of rows, determines the whole posterior.
- The E-step needs the posterior's mean of ln P(j) p(x|j). That is the same mixture's
  ln p(x|j), plus a number for each component. So it is EM's E-step with other weights.

The formulas and their constants are scikit-learn's, so that the two can be compared.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from .. import tuning
from ..covariance import Structure, lgamma
from ..rows import Array
from . import passes
from .mixture import Mixture
from .objective import Iterate, Objective
from .passes import Sums
from .prior import Prior


def digamma(x: Array) -> Array:
    """Return the derivative of ln Gamma at each x > 0.

    The recurrence takes x past 12, where the asymptotic series has 14 digits.
    """
    y = x + 12
    series = np.polyval([1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12, 0], y**-2.0)
    recurrence = (1 / (x[..., None] + np.arange(12))).sum(axis=-1)
    return np.log(y) - 0.5 / y - series - recurrence


@dataclass(frozen=True)
class PriorParameters:
    """The priors' parameters, which BayesianGaussianMixture describes.

    The methods give the posterior, from `counts` (k,): each component's weight of rows.
    """

    stick_breaking: bool  # whether the weights follow a Dirichlet process
    concentration: float
    mean_precision: float
    mean: Array  # (d,)
    degrees_of_freedom: float
    covariance: Array  # in the structure's shape, with a leading axis of 1

    def as_prior(self, structure: Structure, k: int) -> Prior:
        """Return the prior whose M-step gives the posterior's means and covariances.

        As in scikit-learn, a tied covariance has the prior once for each component.
        """
        times = k if structure.tied else 1
        count = times * self.degrees_of_freedom
        return Prior(times * self.covariance, count, self.mean, self.mean_precision)

    def sticks(self, counts: Array) -> tuple[Array, Array]:
        """Return a and b, each (k,), of the Dirichlet process's posterior.

        Each component takes a Beta(a, b) share of the weight that earlier ones leave.
        """
        later = np.append(counts[:0:-1].cumsum()[::-1], 0)
        return 1 + counts, self.concentration + later

    def posterior_degrees(self, structure: Structure, counts: Array) -> Array:
        """Return the degrees of freedom of each distinct covariance's posterior."""
        rows = counts.mean(keepdims=True) if structure.tied else counts
        return self.degrees_of_freedom + rows

    def mean_weights(self, counts: Array) -> Array:
        """Return the posterior means of the weights, (k,)."""
        weights = self.concentration + counts
        if self.stick_breaking:
            a, b = self.sticks(counts)
            weights = a / (a + b) * np.append(1, (b / (a + b))[:-1].cumprod())
        return weights / weights.sum()

    def for_e_step(
        self, mixture: Mixture, counts: Array, d: int
    ) -> tuple[Mixture, float]:
        """Return the mixture whose plain E-step is the variational one, and an offset.

        Its ln P(j) p(x|j), plus the offset, is the posterior's mean of that quantity. `d`
        is the number of its columns that were fitted, which leaves out redundant ones.
        """
        if self.stick_breaking:
            a, b = self.sticks(counts)
            taken, left, whole = digamma(np.array((a, b, a + b)))
            logs = taken - whole + np.append(0, (left - whole)[:-1].cumsum())
        else:
            alphas = self.concentration + counts
            logs = digamma(alphas) - digamma(alphas.sum(keepdims=True))
        nu = self.posterior_degrees(mixture.structure, counts)
        # What uncertainty about the covariance, and then the mean, takes from ln p(x|j)
        gammas = digamma((nu[:, None] - np.arange(d)) / 2).sum(axis=1)
        logs += (gammas - d * np.log(nu / 2) - d / (self.mean_precision + counts)) / 2
        offset = float(logs.max())
        return mixture.replace(np.exp(np.maximum(logs - offset, -700))), offset

    def log_normalisers(self, mixture: Mixture, counts: Array) -> float:
        """Return the sum of the logarithms of the posteriors' normalising constants.

        Just after an M-step, the lower bound is this plus the responsibilities' entropy.
        """
        if self.stick_breaking:
            a, b = self.sticks(counts)
            weights = (lgamma(a) + lgamma(b) - lgamma(a + b)).sum()
        else:
            alphas = self.concentration + counts
            weights = lgamma(alphas).sum() - math.lgamma(alphas.sum())
        structure, d = mixture.structure, mixture.d
        nu = self.posterior_degrees(structure, counts)
        logs = structure.log_determinants(mixture.scales, d) + d * np.log(nu / 2)
        wisharts = lgamma((nu[:, None] - np.arange(d)) / 2).sum(axis=1) - nu / 2 * logs
        means = d / 2 * np.log(self.mean_precision + counts).sum()
        return float(weights + mixture.k * wisharts.mean() - means)


@dataclass(frozen=True, eq=False)
class Variational(Objective):
    """The lower bound. Its mixtures' weights are the components' shares of the rows.

    `prior` must be `parameters.as_prior`. Here `quantisation` is scikit-learn's
    `reg_covar`: each row adds it to the M-step's scatter, and the E-step ignores it.
    """

    parameters: PriorParameters = field(kw_only=True)

    @property
    def may_fall(self) -> bool:
        """`reg_covar` is no part of the bound, so a step can lower it."""
        return self.quantisation is not None

    def evaluate(self, mixture: Mixture) -> tuple[Iterate, Mixture]:
        """Take both steps. The bound is simple only after an M-step, so it is that of
        the update, and stands in the iterate's `log_likelihood`."""
        total, adjusted = self.rows.total_weight, self._for_e_step(mixture)
        sums = passes.sums(adjusted, self.rows, has_prior=True)
        update = self.m_step(mixture, sums)
        entropy = sums.labels_term(mixture, np.zeros(mixture.d))
        entropy -= sums.counts @ np.log(adjusted.weights)
        entropy += total * mixture.d / 2 * math.log(2 * math.pi)
        bound = entropy + self.parameters.log_normalisers(update, sums.counts)
        return Iterate(mixture, sums, bound, 0.0), update

    def e_step(self, mixture: Mixture, centres: Array | None = None) -> Sums:
        return passes.sums(
            self._for_e_step(mixture), self.rows, centres, has_prior=True
        )

    def m_step(self, mixture: Mixture, sums: Sums) -> Mixture:
        return self._factored(self.estimates(mixture, sums))

    def emptied(self, mixture: Mixture, j: int) -> Mixture:
        """Return the posterior after component j's rows have gone to the others."""
        others = mixture.replace(mixture.weights * (np.arange(mixture.k) != j))
        sums = passes.sums(others, self.rows, has_prior=True)
        packed, _ = self.kernel.estimate(sums.flat, sums.centres)
        return self._factored(self.unpack(packed))

    def _for_e_step(self, mixture: Mixture) -> Mixture:
        counts = self.rows.total_weight * mixture.weights
        return self.parameters.for_e_step(mixture, counts, mixture.d)[0]

    def _factored(self, estimates: Mixture) -> Mixture:
        """Return the whole mixture, from the weights, means and covariances alone.

        The prior rules out a collapse. But an outlier can stretch a matrix further than
        float64 can factor, and such a matrix is widened until it can.
        """
        structure, covariances = self.structure, estimates.covariances
        ratio = tuning.LEAST_VARIANCE_RATIO
        conditional = structure.factor(covariances)[1]
        stretched = structure.is_near_singular(
            covariances, conditional, 0 * self.floor, ratio
        )
        if stretched.any():
            variances = ratio * structure.diagonal(covariances) * stretched[..., None]
            covariances = covariances + structure.from_variances(variances)
        return Mixture.nearest(
            structure, estimates.weights, estimates.means, covariances
        )
