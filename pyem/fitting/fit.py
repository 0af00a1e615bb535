"""A whole fit of one model, step by step.

EM finds only a local maximum, so a fit tries several starts. But the likelihood cannot
choose among them: it is infinite for a component that sits on tied values or has fewer
rows than columns, and on wide data it favours chance partitions. So a fit searches on
a penalised likelihood that is bounded, chooses by the marginal likelihood, and only
then maximises the plain likelihood. The steps are numbered as in docs/estimators.md,
under "How a default fit runs".
"""

from dataclasses import replace
from functools import partial

import numpy as np

from .. import tuning
from ..covariance import STRUCTURES
from ..gaussians import Mixture, driver
from ..rows.chunks import Rows
from ..rows.threads import thread_pool
from . import evidence, final, initialise, labels, multistart, outliers
from .columns import ColumnStatistics
from .partitions import Partitioner
from .problem import Problem
from .result import Fit
from .settings import Settings


@thread_pool()
def fit(settings: Settings, rows: Rows) -> Fit:
    """Fit the model that the settings describe to these rows."""
    # Step 1. Measure each column's spread and ties, and set redundant columns aside.
    columns = measure_columns(settings, rows)

    # Step 2. Draw the subsample that the search will run on.
    problem = pose(settings, columns)

    return solve(problem)


@thread_pool()
def solve(problem: Problem, start: Mixture | None = None) -> Fit:
    """Take the remaining steps of a fit. A `start` takes the place of steps 3 to 5."""
    settings = problem.settings
    with driver.progress(settings.report_every) as watcher:
        start, worst_rows = choose_start(problem, start)

        # Step 7. Maximise the plain likelihood, or the posterior, on all the rows.
        run = final.maximise_likelihood(problem, start, watcher)
    return Fit(settings, problem.columns, run, worst_rows)


def choose_start(
    problem: Problem, winner: Mixture | None = None
) -> tuple[Mixture, outliers.WorstRows | None]:
    """Return the start of the final fit, and its worst rows if they are known."""
    if winner is None and not problem.settings.needs_search:
        return initialise.starts(problem, count=1)[0], None
    winner = winner or search(problem)  # Steps 3 to 5

    # Step 6. Offer a component to distant rows, which the starts may have missed.
    return outliers.offer_components(problem, winner)


def search(problem: Problem) -> Mixture:
    """Return the best of several starts, after its short run."""
    # Step 3. Cut the subsample into groups in several ways, and make a start of each.
    starts = initialise.starts(problem, initialise.count_starts(problem))
    objective = problem.penalised_likelihood(problem.subsample.rows, starts)
    if problem.settings.allowed is not None:
        objective, starts = labels.adapt_search(problem, objective, starts)

    # Step 4. Give each start a short run of EM on the penalised likelihood.
    # Step 5. Score each run by its evidence, and choose the likeliest of the best.
    best = multistart.search(
        objective,
        starts,
        steps=problem.short_run_steps,
        tol=problem.short_run_tol,
        choose=partial(evidence.choose, problem, objective),
    )
    return best.mixture


def measure_columns(settings: Settings, rows: Rows) -> ColumnStatistics:
    """Return the columns' statistics, without any columns that this fit must drop.

    A redundant column would make every covariance singular. It stays if the user has
    dealt with that by a ridge or by fixing parameters, or if textbook steps can take it
    because it shares its variance with the other columns.
    """
    structure = settings.structure
    is_fixed = "means" in settings.fixed or "covariances" in settings.fixed
    dealt_with = settings.ridge is not None or is_fixed
    harmless = settings.textbook and structure.columns_per_variance(rows.d) > 1
    return ColumnStatistics.of(
        rows,
        drop_constants=not (dealt_with or harmless),
        drop_sums=structure.correlated,
    )


def pose(
    settings: Settings,
    columns: ColumnStatistics,
    partitioner: Partitioner | None = None,
) -> Problem:
    """Return the problem of fitting this model to the rows that `columns` describes.

    Several models can share a subsample by passing one `partitioner`.
    """
    if columns.redundancy:
        given = settings.given.only(columns.redundancy.kept, settings.structure)
        settings = replace(settings, given=given)
    partitioner = partitioner or Partitioner.for_fit(settings, columns)
    problem = Problem(settings, columns, partitioner)
    if settings.prior is not None:  # A prior is scaled by the data's own Gaussian.
        problem = replace(problem, one_gaussian=data_gaussian(settings, columns))
    return problem


def data_gaussian(settings: Settings, columns: ColumnStatistics) -> Mixture:
    """Return the mean and covariance of the rows that are not outliers.

    With missing cells, that takes a fit. It uses no random numbers of the user's.
    """
    name = settings.structure.untied
    if name not in columns.gaussians:
        stopping = driver.Stopping(tuning.ONE_GAUSSIAN_TOL, 1000, accelerate=True)
        rng = np.random.default_rng(0)
        one = Settings(STRUCTURES[name], 1, rng, stopping, ridge=settings.ridge)
        problem = pose(one, replace(columns, rows=columns.inliers))
        columns.gaussians[name] = solve(problem).run.parameters
    return columns.gaussians[name]
