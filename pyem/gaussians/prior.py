"""Priors on the components' means and covariances.

Every prior in pyem is normal-inverse-Wishart, the conjugate prior of a Gaussian. Such a
prior acts as imaginary rows that are added to each component's real ones, so the M-step
keeps its closed form. With W the scatter of a component's N rows about their mean xbar,

    mean       = (N xbar + mean_count prior_mean) / (N + mean_count)
    covariance = (W + scatter + N mean_count / (N + mean_count) o o') / (N + count)

where o = xbar - prior_mean. csrc/m_step.c computes that, and the prior's log-density.

To add a prior of this family, write a function here that returns a `Prior`, give it a
name in `GaussianMixture.settings`, and choose it in `fitting.problem.Problem.prior`.
A prior outside the family, such as one on the weights, changes the formulas: subclass
`Objective`, and override its `estimates` and its `log_prior`.
"""

from dataclasses import dataclass

import numpy as np

from .. import tuning
from ..covariance import Structure
from ..rows import Array


@dataclass(frozen=True)
class Prior:
    """A normal-inverse-Wishart prior. Its counts are in units of the rows' weights."""

    scatter: Array  # added to each distinct covariance's, with a leading axis of 1
    count: float  # the imaginary rows that each distinct covariance gains
    mean: Array | None = None  # (d,), or None to leave the means free
    mean_count: float = 0.0  # the imaginary rows at `mean` that each mean gains


def towards_variances(structure: Structure, variances: Array, count: float) -> Prior:
    """Return the prior that gives each covariance `count` rows of these variances (d,).

    The search uses it to keep the likelihood bounded.
    """
    return Prior(structure.from_variances(count * variances[None]), count)


def conjugate(
    structure: Structure, k: int, mean: Array, covariance: Array, unit: float
) -> Prior:
    """Return mclust's default prior for full covariances, for any structure.

    `mean` (d,) and `covariance` (1, ...) are the data's, and `unit` is the weight of one
    row. Each distinct covariance is inverse-Wishart, with d + 2 degrees of freedom and
    the scale covariance / k^(2/d). Each mean is Gaussian about the data's.
    """
    d = len(mean)
    # An inverse-Wishart's density has det^(-(degrees + d + 1) / 2), and each mean's
    # Gaussian has det^(-1/2), as one more row would.
    means_per_covariance = k if structure.tied else 1
    count = (d + 2) + (d + 1) + means_per_covariance
    return Prior(
        scatter=unit * covariance / k ** (2 / d),
        count=unit * count,
        mean=np.ascontiguousarray(mean),
        mean_count=unit * tuning.CONJUGATE_MEAN_ROWS,
    )
