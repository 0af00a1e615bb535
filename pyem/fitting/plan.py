"""A whole fit: survey the data, set redundant columns aside, search, and report."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .. import em
from .._kernel import Array
from ..covariance import FORMS, Form
from ..errors import Concerns, ConvergenceWarning, FitWarning
from ..gaussians import Mixture
from ..gaussians.mixture import row_cost
from ..gaussians.objective import Objective
from ..gaussians.prior import ConjugatePrior
from ..rows.chunks import Rows
from .redundancy import Redundancy, find_redundancy
from .search import Search, Watcher, sample_size
from .seeding import Given, Seeder
from .survey import Survey, survey

MOST_COMPONENTS = 4096
MOST_NUMBERS = 10**8  # in the means and covariances: 800 MB


class Iteration(NamedTuple):
    """One entry of `history_`. A long history of a large model keeps the parameters
    of only every 2nd, 4th, ... iteration and the last; the others hold None."""

    weights: Array | None
    means: Array | None
    covariances: Array | None
    log_likelihood: float
    log_posterior: float


class Fit(NamedTuple):
    mixture: Mixture
    history: list[Iteration]
    converged: bool
    redundant: list[int]
    concerns: Concerns
    recent: list[float]  # the last values that the stopping rule saw
    survey: Survey


def check_size(form: Form, k: int, d: int) -> None:
    if k > MOST_COMPONENTS:
        raise ValueError(f"{k:,} components is over the limit of {MOST_COMPONENTS:,}")
    numbers = k * d + (1 if form.tied else k) * d**form.axes
    if numbers > MOST_NUMBERS:
        raise ValueError(
            f"{k:,} {form.name} components in {d:,} columns need {numbers:,} numbers, "
            f"over the limit of {MOST_NUMBERS:,}: use fewer, or diagonal covariances"
        )


@dataclass(frozen=True)
class Plan:
    """GaussianMixture's parameters, once they have been checked."""

    form: Form
    k: int
    given: Given
    fixed: Collection[str]
    ridge: Array | None
    conjugate: bool
    method: str
    n_starts: int | None
    tol: float | None
    max_iter: int
    accelerate: bool
    rng: np.random.Generator
    earlier: Sequence[float]  # the values that the last fit ended with, on a warm start

    def fit(self, rows: Rows, watcher: Watcher | None = None) -> Fit:
        sample = survey(rows, self.k, sample_size(self.form, self.k, rows.d), self.rng)
        redundancy = None
        if self.ridge is None and not {"means", "covariances"} & {*self.fixed}:
            redundancy = find_redundancy(rows, sample, self.form)
        if redundancy is None:
            run = self._run(rows, sample, self.given, watcher)
            steps, dropped = run.history, []
        else:
            kept, dropped = redundancy.kept, redundancy.dropped.tolist()
            reduced = replace(sample, X=sample.X[:, kept])
            run = self._run(rows.only(kept), reduced, self._only(kept), watcher)
            steps = _restored(run.history, redundancy, rows)
        return Fit(
            steps[-1].parameters,
            _history(steps),
            run.converged,
            dropped,
            list(self._concerns(run, [rows.names[a] for a in dropped])),
            run.values[-50:],
            sample,
        )

    def _concerns(
        self, run: em.Run[Mixture], redundant: list[object]
    ) -> Iterator[tuple[str, type[Warning]]]:
        if redundant:
            names = ", ".join(f"column {name!r}" for name in redundant)
            reason = "constant, or a linear function of other columns"
            yield f"{names}: {reason}, and so of no effect on the clusters", FitWarning
        if collapsed := run.parameters.collapsed:
            yield (
                f"{', '.join(f'component {j}' for j in collapsed)}: collapsed (empty, "
                "or with no width in some direction). Try fewer components, a simpler "
                "covariance type, or the conjugate prior",
                FitWarning,
            )
        if not run.converged and self.max_iter > 0 and self.tol != 0:
            advice = "Raise max_iter or tol, or try fewer components"
            if run.iterations < self.max_iter:
                advice = (
                    "A covariance is too near singular: is a column a sum of others?"
                )
            text = f"EM did not converge in {run.iterations} iterations. {advice}"
            yield text, ConvergenceWarning

    def _run(
        self,
        rows: Rows,
        sample: Survey,
        given: Given,
        watcher: Watcher | None,
    ) -> em.Run[Mixture]:
        tol = late_tol = self.tol or 0
        if self.tol is None:  # Far below the sampling noise, without wasting passes.
            work = rows.total_weight * row_cost(self.form, self.k, rows.d)
            tol = min(max(3e-13 * work, 1e-10), 1e-5)
            # What crawls even when accelerated has a spare component, on a flat ridge.
            late_tol = 1e-5 if self.accelerate else tol
        prior = self._prior(rows, sample) if self.conjugate else None
        objective = Objective(rows, sample.floor, self.fixed, self.ridge, prior)
        search = Search(
            objective, tol, late_tol, self.max_iter, self.accelerate, watcher
        )
        seeder = Seeder(
            sample,
            self.form,
            self.k,
            given,
            sample.floor,
            self.ridge,
            self.rng,
            rows.n_jobs,
        )
        if given.means is not None or self.k == 1 or self.n_starts == 1:
            return search.climb(next(seeder.starts(self.method)), self.earlier)
        run = search.best(seeder, self.method, self.n_starts)
        if not run.parameters.collapsed or self.form.axes == 0:
            return run
        if (floor := sample.coarse_floor()) is None:
            return run
        # No start was sound, as is usual with counts or flags among the columns. On a
        # tiny floor, those columns alone would decide the clusters.
        search = replace(
            search, objective=replace(objective, floor=floor), lenient=True
        )
        return search.best(replace(seeder, floor=floor), self.method, self.n_starts)

    def _only(self, columns: Array) -> Given:
        weights, means, covariances = vars(self.given).values()
        return Given(
            weights,
            None if means is None else np.ascontiguousarray(means[:, columns]),
            None if covariances is None else self.form.marginal(covariances, columns),
        )

    def _prior(self, rows: Rows, sample: Survey) -> ConjugatePrior:
        """Centred on the data's mean and covariance: one component's estimate."""
        form = FORMS[self.form.untied]
        single = replace(self, form=form, k=1, fixed=(), conjugate=False, method="auto")
        single = replace(single, tol=1e-12, max_iter=1000)
        whole = single._run(rows, sample, Given(), None).parameters
        n = rows.total_weight
        covariance = whole.covariances[0] * (n / (n - 1) if n >= 2 else 1)
        if whole.collapsed and form.axes == 2:  # Too few rows to span the columns.
            covariance = np.diag(covariance.diagonal())
        return ConjugatePrior(self.form, self.k, whole.means[0], covariance)


def _restored(
    steps: list[em.Step[Mixture]], redundancy: Redundancy, rows: Rows
) -> list[em.Step[Mixture]]:
    """The redundant columns add the same amount to every log-likelihood."""
    last = steps[-1]
    gain = (
        redundancy.restore(last.parameters).log_likelihood(rows) - last.log_likelihood
    )
    return [
        replace(
            step,
            parameters=step.parameters and redundancy.restore(step.parameters),
            log_likelihood=step.log_likelihood + gain,
        )
        for step in steps
    ]


def _history(steps: list[em.Step[Mixture]]) -> list[Iteration]:
    def entry(step: em.Step[Mixture]) -> Iteration:
        m, values = step.parameters, (step.log_likelihood, step.log_posterior)
        if m is None:
            return Iteration(None, None, None, *values)
        return Iteration(m.weights, m.means, m.form.public(m.covariances), *values)

    return list(map(entry, steps))
