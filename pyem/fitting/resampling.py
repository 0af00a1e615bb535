"""Many fits to data like the user's, each from a start that is already near."""

import operator
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import TypeVar

import numpy as np

from ..display import progress_bar
from ..gaussians import Mixture, loop
from ..gaussians.prior import Shrinkage
from ..rows import Array
from ..rows.chunks import Rows
from ..rows.threads import fold_in_order, thread_count
from . import tolerances
from .finish import Finisher, pooled_variances
from .fitter import partitions_for
from .plan import Given, Plan
from .scout import Scout
from .survey import Survey
from .wild import strays

T = TypeVar("T")

BLOCK = 8  # resamples that share a thread, and a stream of random numbers
BRIEF = 3e-4  # seconds. In shorter tasks, threads would only queue for Python.
FAINT = 1e-9  # rows of prior: too few to move an estimate, but enough for C to go on
HEAT = 12  # steps for each split, before the best goes on


def repeated(
    task: Callable[[np.random.Generator, int], Iterable[T]],
    count: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool,
) -> list[T]:
    """`task` makes so many results. They depend on the seed, and not on threads."""
    seed, interrupted = int(rng.integers(2**63)), threading.Event()
    with progress_bar(verbose, "resample", count, delay=1) as tick:

        def block(b: int) -> list[T]:
            own = np.random.default_rng((seed, b))
            results = task(own, min(BLOCK, count - b * BLOCK))
            return [*map(tick, takewhile(lambda _: not interrupted.is_set(), results))]

        began, first = time.perf_counter(), block(0)
        threads = (
            thread_count(n_jobs) if time.perf_counter() - began > BLOCK * BRIEF else 1
        )
        return fold_in_order(
            lambda b: block(b) if b else first,
            -(-count // BLOCK),
            operator.iadd,
            threads,
            interrupted,
        )


class Reweighting:
    """Fits a model again, with each of its rows drawn some number of times."""

    def __init__(self, plan: Plan, rows: Rows, model: Mixture) -> None:
        self.survey = survey = plan.survey(rows)
        self.start = (
            model.marginal(survey.redundancy.kept) if survey.redundancy else model
        )
        given = Given(self.start.weights, self.start.means, self.start.covariances)
        tol = tolerances.for_resampling(rows.observations)
        self.plan = plan = replace(
            plan,
            given=given,
            earlier=(),
            report_every=0,
            textbook=False,
            stopping=replace(plan.stopping, tol=tol),
        )
        partitions = partitions_for(plan, survey)
        self.partitions = replace(
            partitions, sample=replace(partitions.sample, whole=False)
        )
        # On small, tidy data, C takes all the steps by itself.
        self.faint = faint = Finisher(plan, partitions).plain(survey.rows)
        self.quick = loop.suits(faint) and not (
            plan.collapsed or plan.noise or survey.holes
        )
        if self.quick:
            pooled = survey.credible(pooled_variances(self.start))
            faint.prior = Shrinkage(plan.form, plan.k, pooled, FAINT * rows.unit)
            self.start = faint.admitted(self.start)

    def fits(self, rng: np.random.Generator, count: int) -> Iterator[Mixture]:
        redundancy, draws = (
            self.survey.redundancy,
            (self._draw(rng) for _ in range(count)),
        )
        for mixture in (
            self._quickly(np.array([*draws]))
            if self.quick
            else map(self._carefully, draws)
        ):
            yield redundancy.restore(mixture) if redundancy else mixture

    def _draw(self, rng: np.random.Generator) -> Array:
        rows = self.survey.rows
        if rows.weights is None:
            return (
                np.bincount(rng.integers(rows.n, size=rows.n), minlength=rows.n) * 1.0
            )
        shares = rows.weights / rows.total_weight
        return rows.unit * rng.multinomial(round(rows.observations), shares)

    def _quickly(self, draws: Array) -> Iterator[Mixture]:
        """All at once in C, but for any that collapse."""
        faint, stopping = self.faint, self.plan.stopping
        # Plain steps can be slow, so their last gain must be well under the tolerance.
        tol = (stopping.tol or 0) * self.survey.rows.total_weight / 30
        try:
            starts = [self.start] * len(draws)
            m = loop.hurried(faint, starts, stopping.max_iter, tol, draws)[0].mixture
        except loop.Trouble:
            yield from map(self._carefully, draws)
            return
        thin = m.form.thin(m.covariances, m.residuals, faint.floor, 10 * FAINT)
        for s, collapsed in enumerate(np.count_nonzero(thin, axis=(1, 2))):
            yield self._carefully(draws[s]) if collapsed else m.member(s)

    def _carefully(self, weights: Array) -> Mixture:
        old = self.survey.rows
        rows = Rows(old.X, weights, old.names)
        rows.columns, rows.observations = old.columns, old.observations
        partitions = replace(self.partitions, survey=replace(self.survey, rows=rows))
        return Finisher(self.plan, partitions).fit().run.parameters


class Ratio:
    """Twice the log-likelihood that one more component gains.

    The data and each simulation of it get the same few starts, so the test is fair
    even where those miss the best fit. The objective is bounded, so no spike can win.
    """

    def __init__(self, plan: Plan, survey: Survey, null: Mixture) -> None:
        partitions, self.rows = partitions_for(plan, survey), survey.rows
        self.scouts = [
            Scout(Finisher(replace(plan, k=k), partitions))
            for k in (plan.k, plan.k + 1)
        ]
        self.objectives = [
            scout.finisher.bounded(survey.rows, pooled_variances(null))
            for scout in self.scouts
        ]
        self.X = survey.rows.chunk(0, survey.rows.n).X
        self.null, self.missing = null, np.isnan(self.X)

    def observed(self) -> float:
        return self._of(Rows(self.X))

    def simulated(self, rng: np.random.Generator, count: int) -> Iterator[float]:
        for _ in range(count):
            X = self.null.sample(self.rows.n, rng, 1)[0]
            X[self.missing] = np.nan
            yield self._of(Rows(X))

    def _of(self, rows: Rows) -> float:
        tol, most = tolerances.for_resampling(rows.n) * rows.n, tolerances.PATIENCE

        def best(extra: int, starts: list[Mixture], steps: int) -> Mixture:
            objective = self.objectives[extra].on(rows)
            return self.scouts[extra].best_of(objective, starts, steps, tol)[0]

        null = best(0, [self.null], most)
        starts = [*_splits(null), *_for_strays(null, rows)]
        more = best(1, [best(1, starts, HEAT)], most)
        return max(0.0, 2 * (more.log_likelihood(rows) - null.log_likelihood(rows)))


def _for_strays(m: Mixture, rows: Rows) -> Iterator[Mixture]:
    """With a component on the worst row, if that is beyond chance."""
    worst, far = strays(rows, rows, m)
    if far:
        more = m.reordered([*range(m.k), 0])
        more.means[-1] = m.impute(Rows(worst.X[:1]))
        yield more.replace(np.append(m.weights * (rows.n - 1), 1) / rows.n)


def _splits(m: Mixture) -> Iterator[Mixture]:
    """Each component in turn as two: side by side, or one inside the other."""
    form = m.form
    for j in range(m.k):
        both = m.reordered([*range(m.k), j])
        both.weights[[j, -1]] /= 2
        covariance = form.matrices(m.covariances[[0 if form.tied else j]], m.d)[0]
        sigmas = np.sqrt(covariance.diagonal())
        values, axes = np.linalg.eigh(covariance / np.outer(sigmas, sigmas))
        # Groups stretch the longest axis. Failing that, they may lie along a column.
        ways = [
            axes[:, -1] * sigmas * values[-1] ** 0.5,
            *(covariance / sigmas[:, None])[: 8 * (m.d > 1)],
        ]
        for way in ways:
            apart = both.replace()
            apart.means[[j, -1]] += np.outer([-0.8, 0.8], way)
            yield apart
        if form.code[0] == "V":
            sizes = np.ones(m.k + 1)
            sizes[[j, -1]] = 0.4, 1.6
            yield Mixture(
                form, both.weights, both.means, form.each(sizes) * both.covariances
            )
