"""Finding the best optimum: a contest of cheap starts, on a sample of large data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from .. import em
from .._kernel import Array
from ..covariance import Form
from ..gaussians import Mixture
from ..gaussians.mixture import row_cost
from ..gaussians.objective import Objective
from ..rows.chunks import Chunk, Rows
from .seeding import Seeder
from .survey import Survey, another_sample

Run = em.Run[Mixture]
Watcher = Callable[[em.Step[Mixture]], None]

HISTORY_BYTES = 32 * 2**20
HEAT, FINAL = 8, 40  # iterations for every start, and for the best two
ROUGH = 1e-4  # their tolerance. Only the winner's optimum need be found closely.
PATIENCE = 300


def sample_size(form: Form, k: int, d: int) -> int:
    """Rows enough to estimate every component, and more where they come cheap."""
    each = max(50, 8 * d if form.axes == 2 and not form.tied else 0)
    return max(k * each, min(250 * k, 16384), 8 * d, 8192 if d < 16 else 4096)


@dataclass(frozen=True)
class Search:
    objective: Objective
    tol: float  # for each unit of weight
    late_tol: float  # the same, after PATIENCE iterations
    max_iter: int
    accelerate: bool
    watcher: Watcher | None = None
    lenient: bool = False  # Being on the floor is not held against a fit.

    def climb(self, start: Mixture, earlier: Sequence[float] = ()) -> Run:
        run = self._begin(start)
        run.follows(earlier)
        return self._finish(run)

    def best(self, seeder: Seeder, method: str, n_starts: int | None) -> Run:
        """The likeliest fit found that has no collapsed component, if there is one."""
        rows, survey = self.objective.rows, seeder.survey
        n_starts = n_starts or self._affordable_starts(seeder)
        starts = islice(seeder.starts(method), n_starts)
        if survey.whole:
            ranked = self._on(survey, ROUGH)._contest(starts, self._rank)
            return self._first_sound(map(self._finish, ranked))

        # On its own sample, the likeliest fit is often one that has learnt the noise.
        # So judge on other rows, and ignore gains far below that noise.
        held_out = another_sample(rows, len(survey.X) + 2048, seeder.rng)
        size = seeder.k * (rows.d + seeder.form.n_parameters(rows.d))
        tol = max(ROUGH, 0.01 * size / len(survey.X))

        def judge(run: Run) -> tuple[int, float]:
            return self._faults(run), -run.parameters.log_likelihood(held_out)

        ranked = self._on(survey, tol)._contest(starts, judge)
        X, weights = _strays(rows, survey, ranked[0].parameters)
        if len(X):  # The sample missed something, perhaps a small and distant cluster.
            seeder = replace(seeder, survey=survey.extended(X, weights))
            starts = islice(seeder.starts(method), n_starts)
            ranked += self._on(seeder.survey, tol)._contest(starts, self._rank)[:2]
            del ranked[1:-2]
            ranked.sort(
                key=lambda run: (
                    self._faults(run),
                    -run.parameters.log_likelihood(rows),
                )
            )
        sound = [run for run in ranked if not self._faults(run)] or ranked[:1]
        return self._first_sound(self.climb(run.parameters) for run in sound[:3])

    def _affordable_starts(self, seeder: Seeder) -> int:
        """As many as take about 50 ms, or as long as 10 passes over all the data."""
        rows = self.objective.rows
        cost = row_cost(seeder.form, seeder.k, rows.d)
        starts = max(5e7, 10 * rows.n * cost) / (20 * cost * len(seeder.survey.X))
        # On small data the time goes to Python, and grows with the number of seeds.
        return int(np.clip(starts, 3, np.clip(72 // seeder.k, 12, 24)))

    def _on(self, survey: Survey, tol: float) -> "Search":
        everything = self.objective.rows
        rows = Rows(survey.X, survey.weights, everything.names, everything.n_jobs)
        objective = replace(self.objective, rows=rows)
        return replace(self, objective=objective, tol=self.tol and max(self.tol, tol))

    def _contest(
        self, starts: Iterable[Mixture], judge: Callable[[Run], tuple[int, float]]
    ) -> list[Run]:
        """A few steps from every start, and more from the best two that stay sound."""
        distinct: dict[str, Run] = {}
        for run in map(self._begin, starts):
            self._advance(distinct.setdefault(f"{run.log_likelihood:.12g}", run), HEAT)
        marks = {run: judge(run) for run in distinct.values()}
        finalists = 0
        for run in sorted(marks, key=marks.__getitem__):
            marks[run] = judge(self._advance(run, FINAL))
            finalists += not self._faults(run)
            if finalists == 2:
                break
        return sorted(marks, key=marks.__getitem__)

    def _begin(self, start: Mixture) -> Run:
        steps = self.objective.steps(start, self.accelerate)
        if self.watcher:
            steps = _watched(steps, self.watcher)
        weight = self.objective.rows.total_weight
        size = 2 * (start.means.nbytes + start.covariances.nbytes) + 1000
        # A ridge is not an M-step, so with one the likelihood may truly fall.
        may_fall = self.objective.ridge is not None or self.tol == 0
        rounding = np.inf if may_fall else 1e-9 * weight
        return Run(steps, self.tol * weight, max(2, HISTORY_BYTES // size), rounding)

    def _advance(self, run: Run, iterations: int) -> Run:
        try:
            return run.until(min(iterations, self.max_iter))
        except em.LikelihoodFell:  # Nearly singular: float64 can take it no further.
            return run

    def _finish(self, run: Run) -> Run:
        weight = self.objective.rows.total_weight
        if run.iterations:
            run.judge(self.tol * weight)
        self._advance(run, PATIENCE)
        if run.iterations == PATIENCE and not run.converged:
            run.judge(self.late_tol * weight)
        return self._advance(run, self.max_iter)

    def _faults(self, run: Run) -> int:
        return 0 if self.lenient else len(run.parameters.collapsed)

    def _rank(self, run: Run) -> tuple[int, float]:
        return self._faults(run), -run.history[-1].log_posterior

    def _first_sound(self, runs: Iterable[Run]) -> Run:
        """The first with no collapsed component, or else the best."""
        unsound = []
        for run in runs:
            if not self._faults(run):
                return run
            unsound.append(run)
        return min(unsound, key=self._rank)


def _watched(
    steps: Iterator[em.Step[Mixture]], watcher: Watcher
) -> Iterator[em.Step[Mixture]]:
    for step in steps:
        watcher(step)
        yield step


_Found = tuple[Array, Array, float]  # rows, their log-densities, and all strays' weight


def _strays(rows: Rows, survey: Survey, mixture: Mixture) -> tuple[Array, Array]:
    """Some rows that `mixture` explains far worse than any in the sample, weighted."""
    logs = mixture.each("log_density", Rows(survey.X, n_jobs=rows.n_jobs))
    limit = 2 * logs.min() - np.median(logs) - 15

    def find(chunk: Chunk) -> _Found:
        logs, weights = np.empty(len(chunk.X)), chunk.row_weights()
        mixture.run(chunk, log_density=logs)
        found = np.flatnonzero((logs < limit) & (weights > 0))
        return worst((chunk.X[found], logs[found], weights[found].sum()))

    def worst(*parts: _Found) -> _Found:
        X, logs, weights = zip(*parts)
        order = np.argsort(np.concatenate(logs))[:256]
        return np.concatenate(X)[order], np.concatenate(logs)[order], sum(weights)

    X, _, weight = rows.fold(find, mixture.cost + 10, worst)
    share = survey.weights.sum() / rows.total_weight
    return X, np.full(len(X), share * weight / max(len(X), 1))
