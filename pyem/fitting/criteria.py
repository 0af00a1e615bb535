"""Information criteria, which compare models of different sizes. Lower is better.

    BIC = -2 log-likelihood + parameters x ln(observations)
    AIC = -2 log-likelihood + parameters x 2

ICL is BIC with each row counted only in its likeliest component, so it also charges for
rows whose component is in doubt.
"""

import math
from collections.abc import Collection

from ..gaussians import Mixture
from ..rows.chunks import Rows

CRITERIA = "bic", "aic", "icl"


def count_parameters(mixture: Mixture, d: int, fixed: Collection[str]) -> int:
    """Return the number of free parameters, if d of its columns are not redundant.

    As in mclust, noise counts as two: its weight and its box's volume.
    """
    k, noise = mixture.k, mixture.box is not None
    counts = {
        "weights": k - 1 + noise,
        "means": k * d,
        "covariances": mixture.structure.n_parameters(k, d),
    }
    return noise + sum(counts[name] for name in counts.keys() - fixed)


def criterion(name: str, log_likelihood: float, parameters: int, rows: Rows) -> float:
    """Return the criterion of this name. For ICL, pass the hard log-likelihood."""
    per_parameter = 2 if name == "aic" else math.log(rows.observations)
    return parameters * per_parameter - 2 * log_likelihood / rows.unit
