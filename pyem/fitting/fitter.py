"""A whole fit: search on a bounded objective, then finish by maximum likelihood."""

from dataclasses import replace
from functools import cache, cached_property
from itertools import islice

import numpy as np

from ..covariance import FORMS, THINNEST, THINNEST_WITH_HOLES
from ..gaussians import Mixture
from ..gaussians.objective import Objective
from ..gaussians.prior import Conjugate, Shrinkage
from ..rows.chunks import Rows
from . import tolerances
from .climb import Climb, Collapsed, Watcher, progress
from .judge import LIGHT, Partition
from .plan import Plan
from .result import Fit
from .sample import Sample
from .search import FINAL, Verdict, contest
from .starts import Seeder
from .survey import Survey
from .wild import Found, strays


def fit(plan: Plan, survey: Survey) -> Fit:
    if survey.redundancy:
        plan = replace(plan, given=plan.given.only(survey.redundancy.kept, plan.form))
    with progress(plan.report_every) as watcher:
        return _Fitter(plan, survey, watcher).fit()


class _Fitter:
    def __init__(self, plan: Plan, survey: Survey, watcher: Watcher | None) -> None:
        self.plan, self.survey, self.watcher = plan, survey, watcher
        self.rows = rows = survey.rows
        # Rows enough to estimate every component, and more where they come cheap.
        size = max(50 * plan.k, min(250 * plan.k, 16384), 8192 if rows.d < 16 else 4096)
        size = max(size, 8 * plan.form.span(rows.d) * plan.form.shape(plan.k, 1)[0])
        self.sample = Sample.take(rows, size, plan.k, plan.rng)
        self.everything = self.sample.rows if self.sample.whole else rows

    def fit(self) -> Fit:
        plan, survey = self.plan, self.survey
        seeder = Seeder(plan, self.sample, survey, self.objective)
        if plan.given.means is not None or plan.k == 1 or plan.n_starts == 1:
            start, worst = next(seeder.starts()), None
        else:
            start, worst = self.take_in_strays(self.search(seeder), seeder)
        return Fit(plan, survey, self.finish(start), worst)

    def search(self, seeder: Seeder) -> Mixture:
        plan, sample = self.plan, self.sample

        def judge(run: Climb) -> Verdict:
            return Partition(run.objective, run.objective.latest, self.survey).verdict()

        # As many starts as take about 50 ms, or as long as 10 passes over all the data.
        # On small data the time goes to Python, and grows with the number of seeds.
        cost = plan.form.cost(plan.k, self.rows.d)
        affordable = max(5e7, 10 * self.rows.n * cost) / (20 * cost * len(sample.X))
        count = plan.n_starts or int(max(3, min(affordable, max(12, 72 // plan.k), 24)))
        runs = (self.trial(start, sample) for start in islice(seeder.starts(), count))
        return contest(
            runs, judge, _margin(sample.rows), plan.stopping.max_iter
        ).parameters

    def take_in_strays(self, best: Mixture, seeder: Seeder) -> tuple[Mixture, Found]:
        """Starts seldom land on a few distant rows, and a sample may lack them.

        So offer them a component. Also returns the rows that are then explained worst.
        """

        @cache
        def evidence(mixture: Mixture) -> float:  # after a step on all the rows
            return self.partition(self.stepped(mixture)).verdict().evidence

        sample, steps = self.sample, min(FINAL, self.plan.stopping.max_iter)
        for _ in range(self.plan.k):
            worst, far = strays(self.rows, self.sample.rows, best)
            if not far:
                break
            sample = sample.extended(worst.X[:far], worst.weights[:far])
            start = replace(seeder, sample=sample).moved(best, worst.X[0])
            rival = self.trial(start, sample).until(steps).parameters
            if evidence(rival) < evidence(best) + _margin(self.everything):
                break
            best = rival
        return best, worst

    def finish(self, start: Mixture) -> Climb:
        """Maximise the plain likelihood, in each component that has a maximum.

        If one has none, climb the bounded objective, and start again from there. Those
        that collapse again keep the covariance that the judge's prior gives them.
        """
        plan, strict = self.plan, not self.plan.textbook
        plain = replace(self.objective(self.rows), resolution=None)
        plain.prior = self.conjugate(self.rows)
        if strict and plan.k > 1:
            plain.floor = self.survey.sound
        # A warm start on the same data goes on with the same objective.
        run = self.climb(replace(plain, held=plan.collapsed), start, strict)
        if not run.follows(plan.earlier) and plan.collapsed:
            run = self.climb(plain, start, strict)
        try:
            return self.complete(run)
        except Collapsed:
            self.survey = self.survey.after(self.stepped(start), self.sample.rows)
            plain.floor = self.survey.sound if plan.k > 1 else plain.floor
            start = self.stepped(start)
            run = self.complete(self.climb(self.bounded(self.everything, start), start))
            start = self.partition(run.parameters).regularised()
        while True:
            try:
                return self.complete(self.climb(plain, start, strict))
            except Collapsed as collapsed:
                plain.held = collapsed.args[0]

    def objective(self, rows: Rows) -> Objective:
        """The likelihood of these rows, blurred by the resolution."""
        plan, survey = self.plan, self.survey
        found = Objective(rows, plan.form, plan.k, survey.floor, plan.fixed, plan.ridge)
        found.resolution = (
            survey.resolution if np.count_nonzero(survey.resolution) else None
        )
        found.thinnest = THINNEST_WITH_HOLES if survey.holes else THINNEST
        return found

    def bounded(self, rows: Rows, start: Mixture) -> Objective:
        """With a prior too: the user's, or a light one of the start's variances."""
        form, objective = start.form, self.objective(rows)
        pooled = form.pool(start.weights) @ form.diagonal(start.covariances)
        objective.prior = self.conjugate(rows) or Shrinkage(
            form, start.k, self.survey.credible(pooled), LIGHT * rows.unit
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
        run = self.climb(self.bounded(sample.rows, start), start)
        free = (
            0
            if sample.whole
            else start.k * (start.d + start.form.n_parameters(start.d))
        )
        run.tol = tolerances.for_ranking(free, len(sample.X)) * sample.rows.total_weight
        return run

    def complete(self, run: Climb) -> Climb:
        self.plan.stopping.finish(
            run, run.objective.rows.total_weight, run.parameters.cost
        )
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
        return _Fitter(plan, self.survey, None).fit().run.parameters


def _margin(rows: Rows) -> float:
    return rows.observations * tolerances.for_judging(rows.observations)
