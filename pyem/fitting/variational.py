"""A whole variational fit: the default priors, a contest of starts, and the finish."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..covariance import FORMS, THINNEST_WITH_HOLES
from ..gaussians import Mixture
from ..gaussians.variational import Beliefs, Variational
from ..rows import Array
from ..rows.chunks import Rows
from ..rows.threads import crew
from . import tolerances
from .climb import Climb, progress
from .finish import Finisher
from .fitter import partitions_for
from .judge import LIGHT, Partition
from .plan import Plan
from .search import Verdict, contest
from .survey import Survey
from .wild import wild_rows, worst


class VariationalFitter:
    def __init__(self, plan: Plan, rows: Rows) -> None:
        self.plan, self.rows = plan, rows
        self.survey = Survey.of(rows, constants=False, sums=False)
        self.partitions = partitions_for(plan, self.survey)

    def moments(self) -> tuple[Array, Array]:
        """The data's mean and covariance, which may be singular.

        A wild row would swell a prior made of them until no two clusters stayed apart.
        So if there are any, these are of the sample without them.
        """
        form, n = FORMS[self.plan.form.untied], self.rows.total_weight
        plan = Plan(form, 1, self.plan.rng, tolerances.CLOSELY)
        finisher = Finisher(plan, self.partitions)
        # Missing cells make these a fit in themselves. Otherwise any start will do.
        whole = (
            finisher.fit().run.parameters
            if self.survey.holes
            else finisher.seeder.start()
        )
        objective = finisher.plain(self.rows)
        sums = objective.sums(whole)
        whole = Partition(objective, sums, self.survey).shrunk(LIGHT)
        found = worst(self.rows, whole, math.inf)
        if (wild := wild_rows(whole, self.survey, found)[0]).size:
            some, limit = self.partitions.rows, found.logs[np.isin(found.numbers, wild)]
            logs = whole.each("log_density", self.partitions.sample.rows, hard=True)
            tame = Rows(some.X, some.weights * (logs > limit.max() + 1e-6))
            objective = finisher.plain(tame)
            if (
                self.plan.ridge is None
            ):  # The M-step may add one, so the bound may fall.
                self.plan = replace(self.plan, ridge=np.zeros(some.d))
            sums = objective.sums(whole)
        _, means, covariances = objective.unpenalised(sums)
        return means[0], covariances * (n / (n - 1) if n >= 2 else 1)

    def made_proper(self, beliefs: Beliefs) -> Beliefs:
        """With the same thin noise in the prior and the rows, in any redundant column.

        In the prior alone, it would be thinnest in the largest component, which would
        then win rows for no reason.
        """
        form, covariance = self.plan.form, beliefs.covariance
        if not form.thin(
            covariance,
            form.factor(covariance)[1],
            self.survey.floor,
            THINNEST_WITH_HOLES,
        ).any():
            return beliefs
        ridge = self.plan.ridge
        if ridge is None or not ridge.any():
            ridge = 1e-7 * np.maximum(
                self.survey.spread**2, form.diagonal(covariance)[0]
            )
            self.plan = replace(self.plan, ridge=ridge)
        return replace(
            beliefs,
            covariance=covariance + beliefs.freedom * form.from_variances(ridge),
        )

    @crew()
    def fit(self, beliefs: Beliefs, start: Mixture | None) -> Climb:
        plan, weight = self.plan, self.rows.total_weight
        with progress(plan.report_every) as watcher:

            def climb(objective: Variational, start: Mixture) -> Climb:
                return Climb(objective, start, plan.stopping.accelerate, watcher, False)

            start = start or self.search(beliefs, climb)
            run = climb(self.objective(beliefs, self.rows), start)
            # As in scikit-learn, a user's tolerance is for the whole bound.
            plan.stopping.finish(
                run, weight if plan.stopping.tol is None else 1, start.cost
            )
            return run

    def search(
        self, beliefs: Beliefs, climb: Callable[[Variational, Mixture], Climb]
    ) -> Mixture:
        # The sample stands for all the rows, so that the prior is no stronger on it.
        plan, some = self.plan, self.partitions.sample.rows
        weights = some.weights * self.rows.total_weight / some.total_weight
        objective = self.objective(beliefs, Rows(some.X, weights, n_jobs=some.n_jobs))
        count = plan.count_starts(self.rows, some.n, most=6)
        if 1 in (count, plan.k):
            return self.start(objective, 0, plan.k)
        # A spare component empties slowly or not at all, so some starts leave it empty.
        sizes = (
            np.linspace(plan.k, 2 if plan.method == "auto" else plan.k, count)
            .round()
            .astype(int)
        )
        runs = (
            climb(objective, self.start(objective, *turn))
            for turn in enumerate(sizes.tolist())
        )
        best = contest(
            runs, lambda run: Verdict(run.log_likelihood, 0), 0, plan.stopping.max_iter
        ).parameters
        ordered = best.reordered(np.argsort(-best.weights, kind="stable").tolist())
        return max(ordered, best, key=lambda start: objective.both_steps(start)[1])

    def objective(self, beliefs: Beliefs, rows: Rows) -> Variational:
        plan = self.plan
        return Variational(
            rows,
            plan.form,
            plan.k,
            self.survey.floor,
            ridge=plan.ridge,
            beliefs=beliefs,
        )

    def start(self, objective: Variational, turn: int, groups: int) -> Mixture:
        """The largest group comes first, as a stick-breaking prior expects."""
        plan, beliefs, filled = self.plan, objective.beliefs, self.partitions.rows
        labels = self.partitions.labels(plan.method, turn, groups, False)
        sizes = np.bincount(labels, filled.weights, plan.k)
        labels = np.argsort(np.argsort(-sizes, kind="stable"))[labels]
        centres = np.tile(beliefs.mean, (plan.k, 1))
        centres[labels] = filled.X
        covariances = np.broadcast_to(
            beliefs.covariance, plan.form.shape(*centres.shape)
        )
        blank = Mixture(plan.form, np.ones(plan.k), centres, covariances.copy())
        whole = replace(objective, rows=Rows(filled.X, objective.rows.weights))
        return whole.m_step(whole.sums(blank, given=labels))
