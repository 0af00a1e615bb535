"""The search for a start: many short runs on a sample, and the judge's choice."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import TypeVar

import numpy as np

from ..gaussians import Mixture, loop
from ..gaussians.loop import Shares
from ..gaussians.mixture import one_hot
from ..gaussians.objective import Objective
from ..rows import Array
from ..rows.chunks import Rows
from ..rows.threads import side_by_side, thread_count
from . import known, tolerances
from .climb import Climb
from .finish import Finisher, pooled_variances
from .judge import Partition
from .sample import Sample
from .search import FINAL, HEAT, Verdict, contest
from .sprint import Entry, Sprint
from .wild import Found, strays

T = TypeVar("T")

FREE = 2e5  # nanoseconds of passes. Python's own share of a start is about as much.
BRIEF = FREE / 8  # In shorter passes, threads would only queue for Python.


class Scout:
    def __init__(self, finisher: Finisher) -> None:
        self.finisher, self.plan, self.seeder = finisher, finisher.plan, finisher.seeder
        self.rows, self.sample = finisher.rows, finisher.sample
        cost = self.plan.form.cost(self.plan.k, self.rows.d)
        self.one_pass = len(self.sample.X) * cost  # over the sample
        self.threads = thread_count(self.rows.n_jobs) if self.one_pass > BRIEF else 1

    def search(self) -> Mixture:
        plan, sample, finisher = self.plan, self.sample, self.finisher
        special = plan.given or plan.conjugate or plan.method == "nearest"
        if loop.suits(finisher.objective(sample.rows)) and not special:
            with suppress(loop.Trouble):
                return self.sprint()
        runs = self.from_each_start(partial(self.trial, sample=sample))
        return self.winner(runs, sample.rows)

    def sprint(self) -> Mixture:
        plan, partitions = self.plan, self.seeder.partitions
        if self.finisher.survey.holes:
            raise loop.Trouble
        tol = tolerances.CRAWL * self.ranking_tolerance(self.sample)
        sprint = Sprint(self.finisher, tol, _margin(self.sample.rows))
        steps = min(max(HEAT, int(FREE / self.one_pass)), 3 * HEAT)

        def heat(turns: range, rng: np.random.Generator) -> list[Entry]:
            labels = [
                partitions.labels(plan.method, turn, plan.k, plan.noise, rng)
                for turn in turns
            ]
            starts = partitions.shares(one_hot(np.array(labels), plan.k))
            return sprint.race(starts, starts.pooled, steps)

        return sprint.winner(self.in_batches(heat))

    def search_with_labels(self, allowed: Array) -> Mixture:
        """Each start is renumbered to suit the labels, and tried pulled to them too."""
        some = known.Rehearsal.of(self.rows, allowed, self.sample, self.plan)

        def trials(start: Mixture) -> list[Climb]:
            start = some.matched(start)
            objective = self.finisher.bounded(some.rows, pooled_variances(start))
            objective.allowed = some.allowed
            pull = Climb(objective.on(some.stressed), start, False, None, False)
            pull.until(min(known.PULLS, self.plan.stopping.max_iter))
            runs = [
                self.finisher.climb(objective.on(some.rows), first)
                for first in (start, pull.parameters)
            ]
            for run in runs:
                run.tol = tolerances.ROUGH * some.rows.total_weight
            return runs

        return self.winner(chain(*self.from_each_start(trials)), some.rows)

    def from_each_start(self, function: Callable[[Mixture], T]) -> list[T]:
        return self.in_batches(
            lambda turns, rng: [function(self.seeder.start(t, rng)) for t in turns]
        )

    def in_batches(
        self, function: Callable[[range, np.random.Generator], list[T]]
    ) -> list[T]:
        """Of the starts' turns. Each has its own random numbers, for any thread."""
        self.seeder.partitions.prepare(self.plan.noise)
        seed = int(self.plan.rng.integers(2**63))
        turns = range(self.plan.count_starts(self.rows, len(self.sample.X)))
        size = 1 + int(FREE / self.one_pass)

        def batch(first: int) -> list[T]:
            rng = np.random.default_rng((seed, first))
            return function(turns[first : first + size], rng)

        return list(chain(*side_by_side(batch, turns[::size], self.threads)))

    def winner(self, runs: Iterable[Climb], rows: Rows) -> Mixture:
        survey, most = self.finisher.survey, self.plan.stopping.max_iter

        def judge(run: Climb) -> Verdict:
            return Partition(run.objective, run.objective.latest, survey).verdict()

        return contest(runs, judge, _margin(rows), most, self.threads).parameters

    def take_in_strays(self, best: Mixture) -> tuple[Mixture, Found | None]:
        """Starts seldom land on a few distant rows, and a sample may lack them.

        So offer them a component. Also returns the rows that are then explained worst.
        """

        @cache
        def evidence(mixture: Mixture) -> float:  # after a step on all the rows
            stepped = self.finisher.stepped(mixture)
            return self.finisher.partition(stepped).verdict().evidence

        sample, steps = self.sample, min(FINAL, self.plan.stopping.max_iter)
        if self.plan.noise:  # It takes them, though the sample may have left it empty.
            least = 1 - 1 / max(self.rows.observations, 2)
            return best.replace(best.weights * min(1, least / best.weights.sum())), None
        for _ in range(self.plan.k):
            worst, far = strays(self.rows, self.sample.rows, best)
            if not far:
                break
            sample = sample.extended(worst.X[:far], worst.weights[:far])
            partitions = replace(self.seeder.partitions, sample=sample)
            start = replace(self.seeder, partitions=partitions).moved(best, worst.X[0])
            rival = self.trial(start, sample).until(steps).parameters
            if evidence(rival) < evidence(best) + _margin(self.finisher.everything):
                break
            best = rival
        return best, worst

    def best_of(
        self,
        objective: Objective,
        starts: Sequence[Mixture] | Shares,
        steps: int,
        tol: float,
    ) -> tuple[Mixture, float]:
        """The likeliest after some steps, and its value. C takes them where it can.

        The objective is a bounded one. For Shares, it has each one's own prior.
        """
        with suppress(loop.Trouble):
            ends = loop.hurried(objective, starts, steps, tolerances.CRAWL * tol)[0]
            best = int(ends.flat[:, 0].argmax())
            return ends.mixture.member(best), ends.flat.item(best, 0)
        if isinstance(starts, Shares):
            fitted = map(self.seeder.fitted, starts.posteriors.mT, starts.centres)
            runs = [self.trial(start, self.sample) for start in fitted]
        else:
            runs = [self.finisher.climb(objective, start) for start in starts]
        for run in runs:
            run.tol = tol
        run = max(runs, key=lambda run: run.until(steps).log_likelihood)
        return run.parameters, run.log_likelihood

    def trial(self, start: Mixture, sample: Sample) -> Climb:
        objective = self.finisher.bounded(sample.rows, pooled_variances(start))
        run = self.finisher.climb(objective, start)
        run.tol = self.ranking_tolerance(sample)
        return run

    def ranking_tolerance(self, sample: Sample) -> float:
        k, d = self.plan.k, self.rows.d
        free = 0 if sample.whole else k + k * d + self.plan.form.n_parameters(k, d)
        return tolerances.for_ranking(free, len(sample.X)) * sample.rows.total_weight


def _margin(rows: Rows) -> float:
    return rows.observations * tolerances.for_judging(rows.observations)
