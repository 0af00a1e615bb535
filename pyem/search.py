"""Finding the best optimum: a tournament of cheap starts, on a sample if the data is large."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from . import em
from ._kernel import Array
from .chunks import Chunk, Rows
from .covariance import Form
from .gaussians import Mixture, row_cost
from .objective import Objective
from .seeding import Seeder

Run = em.Run[Mixture]

HISTORY_BYTES = 32 * 2**20
MOST_STARTS = 24


def sample_size(form: Form, k: int, d: int) -> int:
    """Rows enough to estimate every component, and more where they come cheap."""
    each = max(50, 8 * d if form.axes == 2 and not form.tied else 0)
    return max(k * each, 8 * d, min(8192, int(2e5 / row_cost(form, k, d))), 2048)


@dataclass(frozen=True)
class Search:
    objective: Objective  # over all the data
    tol: float  # for each unit of weight
    max_iter: int
    accelerate: bool
    on_step: Callable[[em.Step[Mixture]], None] | None = None

    def climb(self, start: Mixture) -> Run:
        return _advance(self._begin(start), self.max_iter)

    def best(self, seeder: Seeder, method: str, n_starts: int | None) -> Run:
        """The likeliest fit found that has no collapsed component, if there is one."""
        n_starts = n_starts or self._affordable_starts(seeder)
        ranked = self._on_sample(seeder)._tournament(seeder.starts(method), n_starts)
        if seeder.survey.whole:
            return ranked[0]
        X, weights = _strays(self.objective.rows, seeder, ranked[0].parameters)
        if len(X):  # The sample missed something, perhaps a small and distant cluster.
            seeder = replace(seeder, survey=seeder.survey.extended(X, weights))
            search = self._on_sample(seeder)
            ranked = [search.climb(ranked[0].parameters)]
            ranked += search._tournament(seeder.starts(method), n_starts)
            ranked.sort(key=_rank)
        runs = [self.climb(ranked[0].parameters)]
        for other in ranked[1:3]:
            if runs[-1].parameters.collapsed and not other.parameters.collapsed:
                runs.append(self.climb(other.parameters))
        return min(runs, key=_rank)

    def _affordable_starts(self, seeder: Seeder) -> int:
        """As many as take about 50 ms, or as long as 10 passes over all the data."""
        rows = self.objective.rows
        cost = row_cost(seeder.form, seeder.k, rows.d)
        budget = max(5e7, 10 * rows.n * cost)
        return int(np.clip(budget / (15 * cost * len(seeder.survey.X)), 3, MOST_STARTS))

    def _on_sample(self, seeder: Seeder) -> "Search":
        survey, all_rows = seeder.survey, self.objective.rows
        rows = Rows(survey.X, survey.weights, all_rows.names, all_rows.n_jobs)
        search = replace(self, objective=replace(self.objective, rows=rows))
        if survey.whole:
            return search
        # A sample's optimum is only near the data's, so need not be found closely.
        return replace(search, tol=1e-4, max_iter=min(self.max_iter, 100))

    def _tournament(self, starts: Iterator[Mixture], n_starts: int) -> list[Run]:
        """A few steps from every start, more from the best, and the best two to the end."""
        distinct: dict[str, Run] = {}
        for start in islice(starts, n_starts):
            run = self._begin(start)
            run = distinct.setdefault(f"{run.log_likelihood:.12g}", run)
            _advance(run, min(FIRST, self.max_iter))
        runs = sorted(distinct.values(), key=_rank)
        for places, iterations in ROUNDS:
            sound = 0
            for run in runs:
                _advance(run, min(iterations, self.max_iter))
                sound += not run.parameters.collapsed
                if sound == places:
                    break
            runs.sort(key=_rank)
        return runs

    def _begin(self, start: Mixture) -> Run:
        steps = self.objective.steps(start, self.accelerate)
        if self.on_step:
            steps = _reported(steps, self.on_step)
        weight = self.objective.rows.total_weight
        size = 2 * (start.means.nbytes + start.covariances.nbytes) + 1000
        # A ridge is not an M-step, so with one the likelihood may truly fall.
        may_fall = self.objective.ridge is not None or self.tol == 0
        rounding = np.inf if may_fall else 1e-9 * weight
        return Run(steps, self.tol * weight, max(2, HISTORY_BYTES // size), rounding)


FIRST = 8
ROUNDS = ((6, 24), (2, 10**9))


def _advance(run: Run, iterations: int) -> Run:
    try:
        return run.until(iterations)
    except (
        em.LikelihoodFell
    ):  # Nearly singular: float64 can take this start no further.
        return run


def _rank(run: Run) -> tuple[int, float]:
    return len(run.parameters.collapsed), -run.history[-1].log_posterior


def _reported(
    steps: Iterator[em.Step[Mixture]], report: Callable[[em.Step[Mixture]], None]
) -> Iterator[em.Step[Mixture]]:
    for step in steps:
        report(step)
        yield step


def _strays(rows: Rows, seeder: Seeder, mixture: Mixture) -> tuple[Array, Array]:
    """Some rows that `mixture` explains far worse than any in the sample, weighted."""
    survey, most = seeder.survey, 256
    limit = mixture.each("log_density", Rows(survey.X)).min() - 15

    def find(chunk: Chunk) -> tuple[Array, Array, float]:
        logs = np.empty(len(chunk.X))
        mixture.run(chunk, log_density=logs)
        found = np.flatnonzero(logs < limit)
        weights = chunk.row_weights()[found] if len(found) else logs[:0]
        found = found[weights > 0]
        return worst((chunk.X[found], logs[found], weights.sum()))

    def worst(*parts: tuple[Array, Array, float]) -> tuple[Array, Array, float]:
        X, logs = (np.concatenate([part[i] for part in parts]) for i in (0, 1))  # type: ignore[misc]
        order = np.argsort(logs)[:most]
        return X[order], logs[order], sum(part[2] for part in parts)

    X, _, weight = rows.fold(find, mixture.cost / 2, worst)
    share = survey.weights.sum() / rows.total_weight
    return X, np.full(len(X), share * weight / max(len(X), 1))
