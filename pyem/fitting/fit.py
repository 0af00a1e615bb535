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
    settings, worst_rows = problem.settings, None
    with driver.progress(settings.report_every) as watcher:
        if start is None and not settings.needs_search:
            start = initialise.starts(problem, count=1)[0]
        else:
            start = start or search(problem)

            # Step 6. Offer a component to distant rows, which the starts may have missed.
            start, worst_rows = outliers.offer_components(problem, start)

        # Step 7. Maximise the plain likelihood, or the posterior, on all the rows.
        run = final.maximise_likelihood(problem, start, watcher)
    return Fit(settings, problem.columns, run, worst_rows)


def search(problem: Problem) -> Mixture:
    """Return the mixture that the final fit should start from."""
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
        problem = replace(problem, one_gaussian=fit_one_gaussian(problem))
    return problem


def fit_one_gaussian(problem: Problem) -> Mixture:
    """Return the data's mean and covariance. With missing cells, that takes a fit."""
    old = problem.settings
    stopping = driver.Stopping(tuning.ONE_GAUSSIAN_TOL, max_iter=1000, accelerate=True)
    structure = STRUCTURES[old.structure.untied]
    settings = Settings(structure, 1, old.rng, stopping, ridge=old.ridge)
    return solve(Problem(settings, problem.columns, problem.partitioner)).run.parameters
