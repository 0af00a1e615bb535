"""The evidence for a mixture's partition of the rows, which chooses among runs.

The likelihood cannot choose. It is unbounded on ties and on groups with fewer rows than
columns, and on wide data it favours chance partitions. The evidence, or marginal
likelihood, is the likelihood with the means and covariances integrated out, so a group
earns nothing by fitting its own few rows too well. It has a closed form once the rows'
partition is given. So that is what is scored here, and not the whole mixture's.

The prior is this module's own, whatever prior the user asked for.
It is flat for each mean. For each covariance it is inverse-Wishart, and worth s
rows of the variances V that are pooled over the groups. A group of N rows with the
scatter W then contributes, up to a constant,

    ln Gamma_d(b / 2) - ln Gamma_d(a / 2) + a/2 ln det(s V) - b/2 ln det(s V + W) - d/2 ln N

where a = d + 1 + s and b = a + N - 1 are the degrees of freedom before and after. The
partition itself adds SUM r ln P(j) and the entropy of the responsibilities r. No one
strength s suits all data, so each run is scored at the best of several.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .. import tuning
from ..covariance import STRUCTURES
from ..gaussians import Mixture, driver
from ..gaussians.objective import Iterate, Objective
from ..rows import Array
from .groups import Groups
from .problem import Problem

STRENGTHS = np.array(tuning.EVIDENCE_PRIOR_ROWS)


class Scores(NamedTuple):
    """Two logarithms for each run of a batch, up to constants that all runs share."""

    evidence: Array
    # EM's lower bound on the plain likelihood after one more M-step, or -inf if that step
    # would collapse. Where the M-step has no closed form, it is the run's own likelihood.
    likelihood: Array


def choose(problem: Problem, objective: Objective, runs: Iterate) -> int:
    """Return the place of the best of a batch of runs on this objective."""
    return best_of(score(problem, objective, runs), margin(objective.rows.observations))


def best_of(scores: Scores, margin: float) -> int:
    """Return the place of the likeliest run among those with nearly the most evidence.

    "Nearly" is within `margin` nats. So where the evidence cannot tell runs apart, tidy
    data still gets its maximum-likelihood fit.
    """
    evidence, likelihood = scores
    close = np.flatnonzero(evidence >= evidence.max() - margin).tolist()
    return max(close, key=lambda i: (likelihood[i], evidence[i]))


def margin(observations: float) -> float:
    """Return the nats by which the choice of prior alone could move the evidence."""
    return min(tuning.EVIDENCE_MARGIN, tuning.EVIDENCE_MARGIN_PER_ROW * observations)


def score(problem: Problem, objective: Objective, runs: Iterate) -> Scores:
    """Score each of a batch of runs by its last E-step on this objective."""
    if "covariances" in objective.fixed:  # Then the likelihood is bounded, and is fair.
        likelihood = runs.log_likelihood / objective.rows.unit
        return Scores(likelihood, likelihood)
    scores, groups, strengths = _score_e_steps(problem, objective, runs)
    if problem.columns.has_missing:
        # Under the search's weak prior, missing cells are filled in too confidently,
        # which understates the evidence. Try an E-step under the evidence's own prior.
        again = driver.run_batch(
            objective, groups.mixture(strengths), max_steps=0, tol=0
        )
        second = _score_e_steps(problem, objective, again)[0].evidence
        scores = scores._replace(evidence=np.maximum(scores.evidence, second))
    return scores


def _score_e_steps(
    problem: Problem, objective: Objective, runs: Iterate
) -> tuple[Scores, Groups, Array]:
    """Return the runs' scores, their groups, and each one's best strength of prior."""
    rows, d = objective.rows, objective.rows.d
    groups = Groups(problem, rows, runs.sums, *runs.sums.estimates())
    partition = (
        runs.sums.labels_term(runs.mixture, problem.columns.quantisation) / rows.unit
    )
    cells = d * groups.sizes.sum(axis=-1)  # Noise takes more rows in some runs.

    covariances = _log_marginals(groups)
    means = -d / 2 * np.log(np.maximum(groups.sizes, 1)).sum(axis=-1)
    # A Gaussian's normaliser has -ln(2 pi) / 2 for each cell, and `partition` holds that.
    # Integrating out the covariances leaves only -ln(pi) / 2, so give back the rest.
    normaliser = cells * math.log(2) / 2
    evidence = partition + means + covariances.max(axis=0) + normaliser

    log_determinants, collapses = _plain_estimates(groups)
    strengths = _best_strength(covariances)
    if any(groups.structure.equalities):  # The groups' own estimates ignore those.
        likelihood = runs.log_likelihood / rows.unit
        evidence -= _cost_of_equalities(groups, strengths, runs.mixture)
    else:
        likelihood = partition - (log_determinants + cells) / 2
    scores = Scores(evidence, np.where(collapses, -np.inf, likelihood))
    return scores, groups, strengths


def _cost_of_equalities(groups: Groups, strengths: Array, mixtures: Mixture) -> Array:
    """Return the nats that each run loses by its equal volumes, shapes or axes.

    The module's formula is for free covariances. Alone it would favour a partition that
    suits those, however badly the user's covariance type fits it.
    """
    structure, d = groups.structure, groups.rows.d
    free = structure.scales(groups.shrunk_covariances(strengths))
    widening = structure.log_determinants(mixtures.scales, d)
    widening -= structure.log_determinants(free, d)
    return np.maximum(np.vecdot(groups.counts, widening) / 2, 0)


def best_strength(groups: Groups) -> Any:
    """Return the rows of prior that give the most evidence, for each partition."""
    return _best_strength(_log_marginals(groups))


def _best_strength(log_marginals: Array) -> Any:
    """Of strengths that do equally well, this takes the first, which is the strongest."""
    return STRENGTHS[
        np.argmax(log_marginals > log_marginals.max(axis=0) - 1e-6, axis=0)
    ]


def _plain_estimates(groups: Groups) -> tuple[Array, Array]:
    """Return SUM_j N_j ln det(covariance_j), and whether any of those has collapsed."""
    structure, columns = groups.structure, groups.problem.columns
    d, limits = groups.rows.d, (columns.tie_floor, columns.least_variance_ratio)
    scales, conditional = structure.factor(groups.covariances)
    collapsed = structure.is_near_singular(groups.covariances, conditional, *limits)
    collapsed |= groups.counts <= structure.block_size(d)
    with np.errstate(all="ignore"):  # A collapsed one may have no determinant.
        total = np.vecdot(groups.counts, structure.log_determinants(scales, d))
    return total, collapsed.max(axis=-1)


def _log_marginals(groups: Groups) -> Array:
    """Return the module's formula, less its last term, summed over the covariances.

    The result has a leading axis for the strengths, and then any batch's.
    """
    structure, d, scatters = groups.structure, groups.rows.d, groups.scatters()
    strengths = STRENGTHS.reshape(-1, *[1] * groups.counts.ndim)
    # Each mean uses up one row. A tied covariance serves k of them.
    means_each = groups.sizes.shape[-1] / groups.counts.shape[-1]
    before = structure.block_size(d) + 1 + strengths
    after = before + np.maximum(groups.counts - means_each, -1)
    prior_variances = strengths[..., None] * groups.pooled[..., None, :]

    diagonal = STRUCTURES["diag"] if structure.correlated else structure
    prior = diagonal.log_determinants(diagonal.from_variances(prior_variances), d)
    at_a_time = 1 + 10**5 // scatters.size  # strengths, which bounds the memory used
    posteriors = []
    for i in range(0, len(STRENGTHS), at_a_time):
        totals = structure.from_variances(prior_variances[i : i + at_a_time]) + scatters
        posteriors.append(structure.log_determinants(structure.scales(totals), d))
    gammas = structure.log_gamma(after, d) - structure.log_gamma(before, d)
    return (gammas + (before * prior - after * np.concatenate(posteriors)) / 2).sum(
        axis=-1
    )
