"""The objectives of one plan on one table, and the climb that ends its fit."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..covariance import FORMS, THINNEST, THINNEST_WITH_HOLES
from ..gaussians import Mixture
from ..gaussians.objective import THOROUGH, Objective
from ..gaussians.prior import Conjugate, Shrinkage
from ..rows import Array
from ..rows.chunks import Rows
from . import noise, tolerances
from .climb import Climb, Collapsed, Watcher
from .judge import LIGHT, Partition
from .partitions import Partitions
from .plan import Plan
from .result import Fit
from .starts import Seeder
from .wild import Found


class Finisher:
    def __init__(
        self, plan: Plan, partitions: Partitions, watcher: Watcher | None = None
    ) -> None:
        self.plan, self.watcher = plan, watcher
        self.survey, self.sample = survey, sample = partitions.survey, partitions.sample
        self.rows, self.several = survey.rows, plan.k + plan.noise > 1
        labelled = plan.allowed is not None  # The sample has no labels.
        self.everything = sample.rows if sample.whole and not labelled else survey.rows
        self.seeder = Seeder(plan, partitions, self.objective)

    def fit(self, start: Mixture | None = None, worst: Found | None = None) -> Fit:
        plan, survey = self.plan, self.survey  # The finish may refine its own.
        run = self.finish(start or self.seeder.start())
        if plan.noise and not (plan.textbook or "weights" in plan.fixed):
            run = self.without_background(run)
        return Fit(plan, survey, run, worst)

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
        return Finisher(plan, self.seeder.partitions).fit().run.parameters


def pooled_variances(mixture: Mixture) -> Array:
    form, weights = mixture.form, mixture.weights
    return form.pool(weights / weights.sum()) @ form.diagonal(mixture.covariances)
