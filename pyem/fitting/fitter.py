"""A whole fit: search on a bounded objective, then finish by maximum likelihood."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import chain
from typing import TypeVar

import numpy as np

from ..covariance import FORMS, THINNEST, THINNEST_WITH_HOLES
from ..gaussians import Mixture, loop
from ..gaussians.loop import Shares
from ..gaussians.mixture import one_hot
from ..gaussians.objective import THOROUGH, Objective
from ..gaussians.prior import Conjugate, Shrinkage
from ..rows import Array
from ..rows.chunks import Rows
from ..rows.threads import side_by_side, thread_count
from . import known, noise, tolerances
from .climb import Climb, Collapsed, Watcher, progress
from .judge import LIGHT, Partition
from .partitions import Partitions
from .plan import Plan
from .result import Fit
from .sample import Sample
from .search import FINAL, HEAT, Verdict, contest
from .sprint import Entry, Sprint
from .starts import Seeder
from .survey import Survey
from .wild import Found, strays

T = TypeVar("T")

BRIEF = 5e4  # nanoseconds. In shorter passes, threads would only queue for Python.


def fit(
    plan: Plan,
    survey: Survey,
    start: Mixture | None = None,
    partitions: Partitions | None = None,
) -> Fit:
    """With a `start`, there is no search."""
    if survey.redundancy:
        plan = replace(plan, given=plan.given.only(survey.redundancy.kept, plan.form))
    with progress(plan.report_every) as watcher:
        return Fitter(plan, partitions or partitions_for(plan, survey), watcher).fit(
            start
        )


def partitions_for(plan: Plan, survey: Survey) -> Partitions:
    """Of rows enough to estimate every component, and more where they come cheap."""
    rows = survey.rows
    size = max(50 * plan.k, min(250 * plan.k, 16384), 8192 if rows.d < 16 else 4096)
    size = max(size, 8 * plan.form.span(rows.d) * plan.form.shape(plan.k, 1)[0])
    return Partitions(
        Sample.take(rows, size, plan.k, plan.rng), survey, plan.rng, plan.k
    )


class Fitter:
    def __init__(
        self, plan: Plan, partitions: Partitions, watcher: Watcher | None = None
    ) -> None:
        self.plan, self.watcher = plan, watcher
        self.survey, self.sample = survey, sample = partitions.survey, partitions.sample
        self.rows, self.several = survey.rows, plan.k + plan.noise > 1
        labelled = plan.allowed is not None  # The sample has no labels.
        self.everything = sample.rows if sample.whole and not labelled else survey.rows
        self.seeder = Seeder(plan, partitions, self.objective)
        self.one_pass = len(sample.X) * plan.form.cost(plan.k, self.rows.d)
        self.threads = thread_count(self.rows.n_jobs) if self.one_pass > BRIEF else 1

    def fit(self, start: Mixture | None = None) -> Fit:
        plan, worst = self.plan, None
        if plan.allowed is not None and self.several and plan.given.means is None:
            start = self.search_with_labels(plan.allowed)
        elif not self.several or (
            not start and (plan.given.means is not None or plan.n_starts == 1)
        ):
            start = self.seeder.start()
        else:
            start, worst = self.take_in_strays(start or self.search())
        survey = self.survey  # The finish may refine its own.
        run = self.finish(start)
        if plan.noise and not (plan.textbook or "weights" in plan.fixed):
            run = self.without_background(run)
        return Fit(plan, survey, run, worst)

    def without_background(self, run: Climb) -> Climb:
        """If noise is needed only for wild rows, hold its weight at theirs.

        Left free, it would go on to skim the clusters' tails.
        """
        m, rows = run.parameters, self.rows
        share = noise.taken(m, rows).wild_weight / rows.total_weight
        if not 0 < share < m.noise_weight:
            return run
        held = self.finish(m.replace(m.weights * (1 - share) / m.weights.sum()), share)
        loss = 2 * (run.values[-1] - held.values[-1]) / rows.unit
        cost = noise.charge(m, rows) - noise.charge(held.parameters, rows)
        return held if loss < cost + math.log(rows.observations) else run

    def best_of(
        self,
        starts: Sequence[Mixture] | Shares,
        steps: int,
        tol: float,
        objective: Objective | None = None,
    ) -> tuple[Mixture, float]:
        """The likeliest after some steps, and its value. C takes them where it can.

        They are on this bounded objective, or else each start's own on the sample.
        """
        shared = isinstance(starts, Shares)
        pooled = (
            starts.pooled if isinstance(starts, Shares) else pooled_variances(starts[0])
        )
        objective = objective or self.bounded(self.sample.rows, pooled)
        with suppress(loop.Trouble):
            ends = loop.hurried(objective, starts, steps, tol)[0]
            best = int(ends.flat[:, 0].argmax())
            return ends.mixture.member(best), ends.flat.item(best, 0)
        if isinstance(starts, Shares):
            starts = list(map(self.seeder.fitted, starts.posteriors.mT, starts.centres))
        runs = [
            self.trial(start, self.sample) if shared else self.climb(objective, start)
            for start in starts
        ]
        for run in runs:
            run.tol = tol / tolerances.CRAWL
            run.until(steps)
        run = max(runs, key=lambda run: run.log_likelihood)
        return run.parameters, run.log_likelihood

    def search(self) -> Mixture:
        plan, sample = self.plan, self.sample
        plain = not (plan.given or plan.method == "nearest" or self.survey.holes)
        if plain and not plan.conjugate and loop.suits(self.objective(sample.rows)):
            with suppress(loop.Trouble):
                return self.sprint()
        runs = self.from_each_start(partial(self.trial, sample=sample))
        return self.winner(runs, sample.rows)

    def sprint(self) -> Mixture:
        plan, rows, partitions = self.plan, self.sample.rows, self.seeder.partitions
        tol = tolerances.CRAWL * self.ranking_tolerance(self.sample)
        bounded, most = partial(self.bounded, rows), plan.stopping.max_iter
        sprint = Sprint(bounded, self.survey, tol, _margin(rows), most)
        steps = int(np.clip(2e5 / self.one_pass, HEAT, 3 * HEAT))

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
            objective = self.bounded(some.rows, pooled_variances(start))
            objective.allowed = some.allowed
            pull = Climb(objective.on(some.stressed), start, False, None, False)
            pull.until(min(known.PULLS, self.plan.stopping.max_iter))
            runs = [
                self.climb(objective.on(some.rows), first)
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
        size = 1 + int(2 * BRIEF / self.one_pass)

        def batch(first: int) -> list[T]:
            rng = np.random.default_rng((seed, first))
            return function(turns[first : first + size], rng)

        return list(chain(*side_by_side(batch, turns[::size], self.threads)))

    def winner(self, runs: Iterable[Climb], rows: Rows) -> Mixture:
        def judge(run: Climb) -> Verdict:
            return Partition(run.objective, run.objective.latest, self.survey).verdict()

        return contest(
            runs, judge, _margin(rows), self.plan.stopping.max_iter, self.threads
        ).parameters

    def take_in_strays(self, best: Mixture) -> tuple[Mixture, Found | None]:
        """Starts seldom land on a few distant rows, and a sample may lack them.

        So offer them a component. Also returns the rows that are then explained worst.
        """

        @cache
        def evidence(mixture: Mixture) -> float:  # after a step on all the rows
            return self.partition(self.stepped(mixture)).verdict().evidence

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
            if evidence(rival) < evidence(best) + _margin(self.everything):
                break
            best = rival
        return best, worst

    def finish(self, start: Mixture, noise_weight: float | None = None) -> Climb:
        """Maximise the plain likelihood, in each component that has a maximum.

        If one has none, climb the bounded objective, and start again from there. Those
        that collapse again keep the covariance that the judge's prior gives them.
        """
        plan, strict = self.plan, not self.plan.textbook
        plain = self.plain(self.rows)
        plain.noise_weight = noise_weight
        # A warm start on the same data goes on with the same objective.
        run = self.climb(replace(plain, held=plan.collapsed), start, strict)
        if not run.follows(plan.earlier) and plan.collapsed:
            run = self.climb(plain, start, strict)
        try:
            return self.complete(run)
        except Collapsed:
            self.survey = self.survey.after(self.stepped(start), self.sample.rows)
            plain.floor = self.survey.sound if self.several else plain.floor
            start = self.stepped(start)
            run = self.complete(
                self.climb(
                    self.bounded(self.everything, pooled_variances(start)), start
                )
            )
            start = self.partition(run.parameters).regularised()
            if noise_weight is not None:
                start.weights *= (1 - noise_weight) / start.weights.sum()
        while True:
            try:
                return self.complete(self.climb(plain, start, strict))
            except Collapsed as collapsed:
                plain.held = collapsed.args[0]

    def objective(self, rows: Rows) -> Objective:
        """The likelihood of these rows, blurred by the resolution."""
        plan, survey = self.plan, self.survey
        box, rounds = (
            survey.box if plan.noise else None,
            THOROUGH if plan.textbook else 2,
        )
        found = Objective(
            rows,
            plan.form,
            plan.k,
            survey.floor,
            plan.fixed,
            plan.ridge,
            box=box,
            rounds=rounds,
            allowed=plan.allowed if rows is self.rows else None,
        )
        found.resolution = (
            survey.resolution if np.count_nonzero(survey.resolution) else None
        )
        found.thinnest = THINNEST_WITH_HOLES if survey.holes else THINNEST
        return found

    def plain(self, rows: Rows) -> Objective:
        """What the finish climbs."""
        objective = self.objective(rows)
        objective.resolution, objective.prior = None, self.conjugate(rows)
        if self.several and not self.plan.textbook:
            objective.floor = self.survey.sound
        return objective

    def bounded(self, rows: Rows, pooled: Array) -> Objective:
        """With a prior too: the user's, or a light one of these variances."""
        objective = self.objective(rows)
        objective.prior = self.conjugate(rows) or Shrinkage(
            self.plan.form, self.plan.k, self.survey.credible(pooled), LIGHT * rows.unit
        )
        return objective

    def partition(self, mixture: Mixture) -> Partition:
        objective = self.objective(self.everything)
        return Partition(objective, objective.e_step(mixture)[0], self.survey)

    def stepped(self, mixture: Mixture) -> Mixture:
        """A start for the bounded objective, which would empty a sharp component."""
        plain = replace(self.objective(self.everything), resolution=None)
        return Partition(plain, plain.e_step(mixture)[0], self.survey).shrunk(LIGHT)

    def climb(
        self, objective: Objective, start: Mixture, strict: bool = False
    ) -> Climb:
        return Climb(
            objective, start, self.plan.stopping.accelerate, self.watcher, strict
        )

    def trial(self, start: Mixture, sample: Sample) -> Climb:
        run = self.climb(self.bounded(sample.rows, pooled_variances(start)), start)
        run.tol = self.ranking_tolerance(sample)
        return run

    def ranking_tolerance(self, sample: Sample) -> float:
        k, d = self.plan.k, self.rows.d
        free = 0 if sample.whole else k + k * d + self.plan.form.n_parameters(k, d)
        return tolerances.for_ranking(free, len(sample.X)) * sample.rows.total_weight

    def complete(self, run: Climb) -> Climb:
        stopping = self.plan.stopping
        stopping.finish(run, run.objective.rows.total_weight, run.parameters.cost)
        if run.iterations < stopping.max_iter:
            run.land()
        return run

    def conjugate(self, rows: Rows) -> Conjugate | None:
        if not self.plan.conjugate:
            return None
        whole, n = self.one_component, self.rows.observations
        covariance = whole.covariances[0] * (n / (n - 1) if n >= 2 else 1)
        return Conjugate.of(
            self.plan.form, self.plan.k, whole.means[0], covariance, rows.unit
        )

    @cached_property
    def one_component(self) -> Mixture:
        """The data's mean and covariance, which missing cells make a fit in itself."""
        form, ridge = FORMS[self.plan.form.untied], self.plan.ridge
        plan = Plan(form, 1, self.plan.rng, tolerances.CLOSELY, ridge=ridge)
        return Fitter(plan, self.seeder.partitions).fit().run.parameters


def pooled_variances(mixture: Mixture) -> Array:
    form, weights = mixture.form, mixture.weights
    return form.pool(weights / weights.sum()) @ form.diagonal(mixture.covariances)


def _margin(rows: Rows) -> float:
    return rows.observations * tolerances.for_judging(rows.observations)
