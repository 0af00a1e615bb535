"""The final fit: EM on the plain likelihood and all the rows, from the chosen start.

If the user asked for a prior, read "posterior" for "likelihood" throughout.

On tidy data that is one run, and its result is the maximum-likelihood estimate. But a
component with too few rows, or one that sits on tied values, has no such estimate: it
collapses. It then gets a regularised covariance, which stays frozen while the rest of
the mixture is fitted by maximum likelihood.
"""

import math
from dataclasses import replace

import numpy as np

from ..gaussians import Mixture
from ..gaussians.driver import Run, Watcher
from . import evidence, noise
from .groups import Groups
from .problem import Problem


def maximise_likelihood(
    problem: Problem, start: Mixture, watcher: Watcher | None = None
) -> Run:
    """Return the finished run whose last iterate is the fit. `watcher` sees each step.

    If noise is needed only for outliers, its weight is held at their share of the rows.
    Left free, it would go on to take rows from the clusters' tails.
    """
    run = _maximise(problem, start, watcher)
    settings = problem.settings
    rows = problem.rows
    if not settings.noise or settings.textbook or "weights" in settings.fixed:
        return run
    share = noise.noise_rows(run.parameters, rows).outlier_weight / rows.total_weight
    if not 0 < share < run.parameters.noise_weight:
        return run
    held = _maximise(problem, _with_noise_weight(run.parameters, share), watcher, share)
    # Compare them by BIC, in which a free weight is one more parameter.
    lost = 2 * (run.values[-1] - held.values[-1]) / rows.unit
    saved = noise.box_penalty(run.parameters, rows) - noise.box_penalty(
        held.parameters, rows
    )
    return held if lost < saved + math.log(rows.observations) else run


def _maximise(
    problem: Problem, start: Mixture, watcher: Watcher | None, noise_weight: float = 0
) -> Run:
    """Run EM to the end, and rescue any component that collapses on the way.

    A `noise_weight` above 0 is held there.
    """
    settings = problem.settings

    def new_run(problem: Problem, start: Mixture, frozen: list[int]) -> Run:
        objective = problem.final_objective(problem.rows)
        objective = replace(objective, frozen=frozen, noise_weight=noise_weight)
        return Run(objective, start, settings.stopping, watcher, not settings.textbook)

    # A warm start on the same data goes on with the last fit's objective.
    run = new_run(problem, start, list(settings.earlier_collapsed))
    if not run.follows(settings.earlier_values) and settings.earlier_collapsed:
        run = new_run(problem, start, [])
    if not run.finish().has_new_collapse or settings.textbook:
        return run

    problem, start = _regularised(problem, start, watcher)
    if noise_weight:
        start = _with_noise_weight(start, noise_weight)
    frozen: list[int] = []
    while (run := new_run(problem, start, frozen).finish()).has_new_collapse:
        frozen = run.parameters.collapsed_components
    return run


def _regularised(
    problem: Problem, start: Mixture, watcher: Watcher | None
) -> tuple[Problem, Mixture]:
    """Return a start whose covariances are all fit to keep, should they collapse again.

    It comes from the maximum of the penalised likelihood, where nothing can collapse.
    Also returns the problem with its quantisation variances refined for this mixture.
    """
    # The start may have a component that is narrower than the quantisation variance,
    # which the penalised E-step would empty. So each start here is one plain step on.
    stepped = Groups.of_mixture(problem, start).mixture()
    columns = problem.columns.refined_for(stepped, problem.subsample.rows)
    problem = replace(problem, columns=columns)
    stepped = Groups.of_mixture(problem, start).mixture()  # with the refined variances
    objective = problem.penalised_likelihood(problem.rows_for_evidence, stepped)
    run = Run(objective, stepped, problem.settings.stopping, watcher).finish()

    # Shrink as much as the evidence favours. Quantisation only sets a least variance.
    groups, structure = Groups.of_mixture(problem, run.parameters), objective.structure
    covariances = groups.shrunk_covariances(
        evidence.best_strength(groups), quantised=False
    )
    shortfall = np.maximum(columns.tie_floor - structure.diagonal(covariances), 0)
    covariances = covariances + structure.from_variances(shortfall)
    fixed = problem.settings.fixed
    return problem, problem.make_start(
        groups.weights(), groups.means, covariances, fixed
    )


def _with_noise_weight(mixture: Mixture, noise_weight: float) -> Mixture:
    return mixture.replace(mixture.weights * (1 - noise_weight) / mixture.weights.sum())
