"""A whole variational fit: a start, the default prior, pruning, and the final run.

`gaussians.variational` has the objective, which is a lower bound on the evidence. Its
own steps empty a spare component slowly, or never if that holds half of a cluster. So a
fit starts from the plain search's k groups, and then prunes them: it empties one at a
time, and keeps each change that raises the bound.

The default prior describes a cluster, and not the whole data. scikit-learn's has the
data's covariance, which is so much wider than a cluster that neighbours merge.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import tuning
from ..covariance import STRUCTURES
from ..gaussians import Mixture, driver, passes
from ..gaussians.objective import Iterate
from ..gaussians.variational import PriorParameters, Variational
from ..rows import Array
from ..rows.chunks import Rows
from ..rows.threads import thread_pool
from . import evidence, fit, initialise
from .groups import Groups
from .problem import Problem


class Scale(NamedTuple):
    """What the default prior takes from the data."""

    mean: Array  # (d,), of the rows that are not outliers
    covariance: Array  # (1, ...), within the clusters
    mean_precision: float  # that covariance, as a share of the one between clusters
    strength: float = 1  # the degrees of freedom, divided by the number of columns


@thread_pool()
def solve(
    problem: Problem,
    priors_for: Callable[[Scale], PriorParameters],
    start: Mixture | None,
) -> tuple[driver.Run, PriorParameters]:
    """Return the finished run and its priors, from a warm `start` or else a search.

    `priors_for` fills in from a `Scale` whichever priors the user did not give.
    """
    settings, stopping = problem.settings, problem.settings.stopping
    if stopping.tol is not None:  # As in scikit-learn, it is for the whole bound.
        stopping = replace(stopping, tol=stopping.tol / problem.rows.total_weight)
    with driver.progress(settings.report_every) as watcher:
        if start is None:
            count = initialise.count_starts(problem, tuning.MOST_VARIATIONAL_STARTS)
            few_starts = replace(problem, settings=replace(settings, n_starts=count))
            start, _ = fit.choose_start(few_starts)
            for _ in range(tuning.PRUNING_ROUNDS if settings.k > 1 else 0):
                start = _pruned(problem, _priors(problem, priors_for, start), start)
        priors = _priors(problem, priors_for, start)
        objective = _objective(problem, priors, settings.ridge)
        return driver.Run(objective, start, stopping, watcher).finish(), priors


def _objective(
    problem: Problem, priors: PriorParameters, ridge: Array | None
) -> Variational:
    structure, k = problem.settings.structure, problem.settings.k
    return Variational(
        problem.rows,
        structure,
        k,
        problem.columns.floor,
        prior=priors.as_prior(structure, k),
        quantisation=ridge,
        parameters=priors,
    )


def _priors(
    problem: Problem, priors_for: Callable[[Scale], PriorParameters], mixture: Mixture
) -> PriorParameters:
    """Return the priors for this mixture's groups, at the strength with the best bound."""
    scale, structure = _scale(problem, mixture), mixture.structure
    most = max(mixture.d / tuning.COLUMNS_PER_PRIOR_STRENGTH, 1)
    options = [priors_for(scale._replace(strength=s)) for s in (1, most**0.5, most)]
    if options[0].degrees_of_freedom == options[-1].degrees_of_freedom:
        return options[0]

    def whole_bound(priors: PriorParameters) -> float:
        """Return the lower bound with the prior's normalising constant included.

        The objective leaves that out, but it differs between the priors compared here.
        """
        objective = _objective(problem, priors, problem.columns.quantisation)
        covariances = np.broadcast_to(
            scale.covariance, mixture.covariances.shape
        ).copy()
        a_priori = Mixture(structure, mixture.weights, mixture.means, covariances)
        normaliser = priors.log_normalisers(a_priori, np.zeros(mixture.k))
        return objective.evaluate(mixture)[0].value - normaliser

    return max(options, key=whole_bound)


def _scale(problem: Problem, mixture: Mixture) -> Scale:
    """Measure the groups that this mixture makes of the rows that are not outliers."""
    structure, rows = problem.settings.structure, problem.columns.inliers
    groups = Groups.of_mixture(problem, mixture, rows).tied()
    mean = groups.sizes @ groups.means / groups.sizes.sum()
    # With too few rows for its columns, the plain estimate would be singular.
    within = groups.shrunk_covariances(evidence.best_strength(groups))

    # The prior expects a component's mean at a squared Mahalanobis distance of about
    # d / mean_precision from the data's mean. If it lies much further out, the M-step
    # inflates its covariance. So mean_precision is set to reach the furthest cluster. A
    # component of a few outliers counts only if all the components share a covariance.
    sizes = mixture.weights * problem.rows.observations
    least = 0.5 if structure.tied else min(tuning.MOST_ROWS_IN_NO_CLUSTER, sizes.max())
    one = Mixture(STRUCTURES[structure.untied], np.ones(1), mean[None], within)
    logs = passes.log_densities(
        one, Rows(np.vstack((mean, mixture.means[sizes >= least])))
    )
    furthest = 2 * float(logs[0] - logs.min())  # a squared Mahalanobis distance
    return Scale(mean, within, rows.d / max(furthest, rows.d))


def _pruned(problem: Problem, priors: PriorParameters, start: Mixture) -> Mixture:
    """Return the mixture after emptying each component that the bound is better without.

    As in a plain fit's search, each row is spread by the quantisation variance, so that
    no component can earn its place by sitting on tied values.
    """
    settings, ridge = problem.settings, problem.settings.ridge
    spread = problem.columns.quantisation + (0 if ridge is None else ridge)
    objective = _objective(problem, priors, spread)
    steps = min(tuning.LEAST_SHORT_RUN, settings.stopping.max_iter)

    def short_run(mixture: Mixture) -> Iterate:
        # A stick-breaking prior favours the largest first, and no step can swap two.
        largest_first = np.argsort(-mixture.weights, kind="stable").tolist()
        ordered = mixture.reordered(largest_first)
        return driver.run_one(objective, ordered, steps, tuning.PRUNING_TOL)

    best = short_run(start)
    while True:
        for j in _least_needed(best.mixture, problem)[: tuning.PRUNING_PATIENCE]:
            fewer = short_run(objective.emptied(best.mixture, j))
            if fewer.value > best.value + tuning.PRUNING_TOL:
                best = fewer
                break
        else:
            return best.mixture


def _least_needed(mixture: Mixture, problem: Problem) -> list[int]:
    """Return the components that have rows, the easiest to do without first.

    That goes by what their rows would lose in moving to the next likeliest component.
    """
    occupied = np.flatnonzero(mixture.weights * problem.rows.observations > 0.5)
    if len(occupied) < 2:
        return []
    rows = problem.subsample.rows
    logs = passes.log_joint(mixture.reordered(occupied.tolist()), rows)
    second, first = np.partition(logs, -2)[:, -2:].T
    losses = np.bincount(
        logs.argmax(axis=1), rows.weights * (first - second), len(occupied)
    )
    return occupied[np.argsort(losses, kind="stable")].tolist()
