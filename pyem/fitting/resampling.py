"""The bootstrap's refits, and the loop that repeats any such work on threads.

A resample draws n rows with replacement, which is the same as weighting each row by the
number of times it was drawn. So nothing is copied. Each refit starts from the model's
own parameters, which are already near its maximum, and needs no search.
"""

import math
import operator
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from .. import tuning
from ..display import progress_bar
from ..gaussians import Mixture, driver
from ..rows import Array
from ..rows.chunks import Rows
from ..rows.threads import fold_in_order, thread_count
from . import final, fit, initialise
from .settings import GivenStart, Settings


def repeated[T](
    task: Callable[[np.random.Generator, int], Iterable[T]],
    count: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool,
) -> list[T]:
    """Return `count` results of a random task, with a progress bar if `verbose`.

    `task` is given a generator and a number of results to make. Each block of results
    has its own generator, so they depend on the seed and not on the threads.
    """
    seed, size = int(rng.integers(2**63)), tuning.RESAMPLES_PER_BLOCK
    with progress_bar(verbose, "resample", count, delay=1) as tick:

        def block(b: int) -> list[T]:
            results = task(
                np.random.default_rng((seed, b)), min(size, count - b * size)
            )
            return [tick(result) for result in results]

        # Timing the first block is safe, because threads change no result.
        began = time.perf_counter_ns()
        first = block(0)
        each = (time.perf_counter_ns() - began) / size
        threads = thread_count(n_jobs) if each > tuning.LEAST_THREADED_RESAMPLE else 1
        blocks = math.ceil(count / size)
        return fold_in_order(
            lambda b: block(b) if b else first, blocks, operator.iadd, threads
        )


class Refitter:
    """Fits a `model` again to resamples of the rows that it was fitted to."""

    def __init__(self, settings: Settings, rows: Rows, model: Mixture) -> None:
        tol = tuning.RESAMPLE_TOL / rows.observations
        columns = fit.measure_columns(settings, rows)
        # A refit that stopped early would stay near the start, and understate the errors.
        max_iter = max(settings.stopping.max_iter, tuning.RESAMPLE_STEPS)
        settings = replace(
            settings,
            given=GivenStart(model.weights, model.means, model.covariances),
            stopping=replace(settings.stopping, tol=tol, max_iter=max_iter),
            earlier_values=(),
            textbook=False,
        )
        problem = fit.pose(settings, columns)
        # The subsample has the original weights, so it must not stand in for a resample.
        subsample = replace(problem.subsample, whole=False)
        self.problem = replace(
            problem, partitioner=replace(problem.partitioner, subsample=subsample)
        )
        self.start = initialise.starts(problem, count=1)[0]
        self.objective = problem.final_objective(problem.rows)

    def fits(self, rng: np.random.Generator, count: int) -> Iterator[Mixture]:
        """Yield the fits to `count` resamples, with any redundant columns restored."""
        redundancy = self.problem.columns.redundancy
        at_a_time = 1 + tuning.MOST_RESAMPLE_WEIGHTS // self.problem.rows.n
        for done in range(0, count, at_a_time):
            draws = [self._draw(rng) for _ in range(min(at_a_time, count - done))]
            for mixture in self._refit(np.array(draws)):
                yield redundancy.restore(mixture) if redundancy else mixture

    def _draw(self, rng: np.random.Generator) -> Array:
        """Return a resample, as a weight for each row (n,)."""
        rows = self.problem.rows
        if rows.weights is None:
            drawn = rng.integers(rows.n, size=rows.n)
            return np.bincount(drawn, minlength=rows.n).astype(float)
        chances = rows.weights / rows.total_weight
        return rows.unit * rng.multinomial(round(rows.observations), chances)

    def _refit(self, draws: Array) -> Iterator[Mixture]:
        """Yield the fit for each row of `draws` (count, n).

        Most are one run of EM, and those run as a batch. Noise or a collapse can take
        several runs, and so gets a whole final fit.
        """
        settings = self.problem.settings
        if settings.noise or settings.earlier_collapsed:
            yield from map(self._final_fit, draws)
            return
        tol = tuning.RESAMPLE_STEP_TOL * self.problem.rows.unit
        starts = Mixture.batch([self.start] * len(draws))
        runs = driver.run_batch(
            self.objective, starts, settings.stopping.max_iter, tol, draws
        )
        for mixture, weights in zip(runs.mixture, draws):
            yield self._final_fit(weights) if mixture.collapsed_components else mixture

    def _final_fit(self, weights: Array) -> Mixture:
        columns = replace(
            self.problem.columns, rows=self.problem.rows.reweighted(weights)
        )
        problem = replace(self.problem, columns=columns)
        start = self.start.with_box(problem.box)
        return final.maximise_likelihood(problem, start).parameters
