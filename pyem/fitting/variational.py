"""A whole variational fit: the data's moments for the default prior, a search, and a run.

`gaussians.variational` has the objective. Its prior already bounds it, and it is itself
a lower bound on the evidence. So unlike a plain fit, this one searches on the objective
that it finally maximises, and chooses the start whose bound is highest.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import tuning
from ..covariance import STRUCTURES
from ..gaussians import Mixture, driver, passes
from ..gaussians.passes import Partition
from ..gaussians.variational import PriorParameters, Variational
from ..rows import Array
from ..rows.chunks import Rows
from ..rows.threads import thread_pool
from . import fit, initialise, multistart, outliers
from .groups import Groups
from .problem import Problem
from .settings import Settings


class Moments(NamedTuple):
    """The data's mean (d,) and covariance (1, ...), which may be singular."""

    mean: Array
    covariance: Array
    has_outliers: bool  # which they leave out


def data_moments(problem: Problem) -> Moments:
    """Return the moments that the default prior is made of.

    An outlier would swell that prior until no two clusters stayed apart. So if there are
    any, these are the moments of the subsample without them.
    """
    old, n = problem.settings, problem.rows.total_weight
    settings = Settings(STRUCTURES[old.structure.untied], 1, old.rng, old.stopping)
    problem = replace(problem, settings=settings)
    # Without missing cells, one step from any start gives the moments exactly.
    if problem.columns.has_missing:
        start = fit.fit_one_gaussian(problem)
    else:
        start = initialise.starts(problem, count=1)[0]
    groups = Groups.of_mixture(problem, start, problem.rows)

    gaussian = groups.mixture()
    worst = outliers.worst_rows(gaussian, problem.rows)
    numbers = outliers.find(gaussian, problem.columns, worst).numbers
    if numbers.size:
        mildest = worst.log_densities[np.isin(worst.numbers, numbers)].max()
        logs = passes.log_densities(gaussian, problem.subsample.rows, hard=True)
        some = problem.partitioner.rows
        others = Rows(some.X, some.weights * (logs > mildest + 1e-6))
        groups = Groups.of_mixture(problem, gaussian, others)
    unbiased = groups.covariances * (n / (n - 1) if n >= 2 else 1)
    return Moments(groups.means[0], unbiased, bool(numbers.size))


def made_proper(
    problem: Problem, parameters: PriorParameters
) -> tuple[Problem, PriorParameters]:
    """Widen a singular prior covariance, as redundant columns give, by a tiny ridge.

    The rows get the same ridge, in the problem that is returned. In the prior alone it
    would be smallest in the largest component, which would then win rows for no reason.
    """
    settings = problem.settings
    columns = problem.columns
    covariance = parameters.covariance
    structure, ridge = settings.structure, settings.ridge
    conditional = structure.factor(covariance)[1]
    limits = columns.floor, tuning.LEAST_VARIANCE_RATIO_WITH_MISSING
    if not structure.is_near_singular(covariance, conditional, *limits).any():
        return problem, parameters
    if ridge is None:
        variances = np.maximum(columns.spread**2, structure.diagonal(covariance)[0])
        ridge = tuning.VARIATIONAL_RIDGE * variances
    covariance = covariance + parameters.degrees_of_freedom * structure.from_variances(
        ridge
    )
    return (
        replace(problem, settings=replace(settings, ridge=ridge)),
        replace(parameters, covariance=covariance),
    )


@thread_pool()
def solve(
    problem: Problem,
    parameters: PriorParameters,
    has_outliers: bool,
    start: Mixture | None,
) -> driver.Run:
    """Return the finished run, from a warm `start` or else from a search."""
    settings, stopping = problem.settings, problem.settings.stopping
    objective = Variational(
        problem.rows,
        settings.structure,
        settings.k,
        problem.columns.floor,
        prior=parameters.as_prior(settings.structure, settings.k),
        quantisation=settings.ridge,
        parameters=parameters,
        has_outliers=has_outliers,
    )
    if stopping.tol is not None:  # As in scikit-learn, it is for the whole bound.
        stopping = replace(stopping, tol=stopping.tol / problem.rows.total_weight)
    with driver.progress(settings.report_every) as watcher:
        start = start or _search(problem, objective)
        return driver.Run(objective, start, stopping, watcher).finish()


def _search(problem: Problem, objective: Variational) -> Mixture:
    """Return the best start, by short runs on the subsample."""
    settings, some = problem.settings, problem.subsample.rows
    # The subsample stands for all the rows, so that the prior is no stronger on it.
    scale = problem.rows.total_weight / some.total_weight
    objective = replace(
        objective, rows=Rows(some.X, scale * some.weights, n_jobs=some.n_jobs)
    )
    count = initialise.count_starts(problem, most=tuning.MOST_VARIATIONAL_STARTS)
    if 1 in (count, settings.k):
        return _starts(problem, objective, [settings.k])[0]

    # A spare component empties slowly or not at all, so some starts begin with it empty.
    fewest = 2 if settings.init_method == "auto" else settings.k
    sizes = np.linspace(settings.k, fewest, count).round().astype(int).tolist()
    most = settings.stopping.max_iter
    best = multistart.search(
        objective,
        _starts(problem, objective, sizes),
        steps=min(tuning.LEAST_SHORT_RUN, most),
        tol=scale * problem.short_run_tol,
        further_steps=min(tuning.FURTHER_STEPS, most),
    )
    # A stick-breaking prior favours the largest component first, and EM cannot swap them.
    ordered = best.mixture.reordered(
        np.argsort(-best.mixture.weights, kind="stable").tolist()
    )
    return (
        ordered if objective.evaluate(ordered)[0].value >= best.value else best.mixture
    )


def _starts(problem: Problem, objective: Variational, sizes: list[int]) -> Mixture:
    """Return a batch of starts that use so many of the components each, largest first."""
    settings, filled = problem.settings, problem.partitioner.rows
    partitions = []
    for turn, size in enumerate(sizes):
        (partition,) = problem.partitioner.partitions(
            settings.init_method, [turn], size, False, settings.rng
        )
        weights = np.bincount(partition.membership, filled.weights, settings.k)
        ranks = np.argsort(np.argsort(-weights, kind="stable"))
        partitions.append(
            Partition.of(ranks[partition.membership], settings.k, filled.X)
        )
    rows = Rows(filled.X, objective.rows.weights, n_jobs=filled.n_jobs)
    return objective.first_m_step(
        passes.partition_sums(settings.structure, rows, partitions)
    )
