"""Priors on the components' means and covariances.

A `Prior` has the form of a normal-inverse-Wishart, the conjugate prior of a Gaussian,
though it need not be proper. It acts as imaginary rows that are added to each
component's real ones, so the M-step keeps its closed form. With W the scatter of a
component's N rows about their mean xbar,

    mean       = (N xbar + mean_count prior_mean) / (N + mean_count)
    covariance = (W + scatter + N mean_count / (N + mean_count) o o') / (N + count)

where o = xbar - prior_mean. csrc/m_step.c computes that, and the prior's log-density.
`count` is not the inverse-Wishart's degrees of freedom: `conjugate` shows how to get it
from them.

To add a prior of this form, write a function like `conjugate` and list it in `BY_NAME`.
If the user is to give it numbers, those also need a parameter of `GaussianMixture` and a
field of `fitting.settings.Settings`, and you must pass them on in `Problem.prior`. Cut
any array to the fitted columns in `fit.pose`. Give it the structure's shape no earlier,
since `select` shares one Settings among structures. The command line lists its own
names, in `cli/fit.py`. `Problem._harmless` narrows a prior that is far too wide.

A prior of another form, such as one on the weights, changes the formulas. Subclass
`Objective`, override its `estimates` and its `log_prior`, and construct the subclass in
`fitting.problem.Problem._objective`. Its runs then take the slower loop, in Python. It
needs a parameter of its own, which `GaussianMixture.partial_fit` must refuse as it does
`prior`, because streams have another objective.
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

    The search uses it to keep the likelihood bounded. It is improper.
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


# The values that a user can pass as `prior`. Each function takes what `conjugate` does.
BY_NAME = {"conjugate": conjugate}
