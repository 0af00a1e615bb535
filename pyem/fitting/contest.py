"""Many models: a screen of them all, and then a whole fit of each that could win."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..gaussians import Mixture
from ..rows.threads import crew
from . import fitter, tolerances
from .noise import charge
from .plan import Plan
from .result import Fit, blurred_log_likelihood, count_parameters, criterion_of
from .sample import distinct_rows
from .screen import Model, Screen
from .survey import Survey
from .wild import strays

DOUBT = 3  # in the criterion: what a whole fit may gain on a screened one


class Marks(NamedTuple):
    log_likelihood: float
    bic: float
    aic: float
    icl: float
    ties: float
    box: float
    collapsed: bool
    lonely: bool  # A Gaussian has one row, which could be noise instead.


class Contest:
    def __init__(
        self,
        survey: Survey,
        models: list[Model],
        criterion: str,
        plan_for: Callable[[Model], Plan],
    ) -> None:
        self.survey, self.criterion, self.plan_for = survey, criterion, plan_for
        # Even if the smallest has too many components, it stays, to say so.
        most = max(
            len(distinct_rows(survey.rows, max(m.k for m in models))), models[0].k
        )
        self.models = [model for model in models if model.k <= most]
        self.plan = plan_for(
            max(self.models, key=lambda m: (m.k, m.form.correlated, not m.form.tied))
        )
        self.partitions = fitter.partitions_for(self.plan, survey)
        self.marks: dict[Model, Marks] = {}
        self.fits: dict[Model, Fit] = {}

    @crew()
    def run(self) -> tuple[dict[Model, Marks], Fit]:
        """The marks, the best first, and the best one's fit."""
        plan, starts = self.plan, {}
        if not plan.given and plan.n_starts is None and plan.method != "nearest":
            starts = self.screen()
        else:  # Whoever says how to start, says it for every model.
            for model in self.models:
                self.fit(model)
        while waiting := [model for model in starts if model not in self.fits]:
            model = min(waiting, key=self.rank)
            lonely, mark = self.rank(model)
            if self.fits and (lonely, mark - self.doubt) > min(
                map(self.rank, self.fits)
            ):
                break
            self.fit(model, starts[model])
        winner = min(self.fits, key=self.rank)
        self.fit(winner, self.fits[winner].run.parameters, closely=True)
        order = sorted(
            self.marks, key=lambda model: (model != winner, self.rank(model))
        )
        return {model: self.marks[model] for model in order}, self.fits[winner]

    def screen(self) -> dict[Model, Mixture]:
        """Marks each model after a plain step on all the rows, which it returns."""
        screen, rows = self.screened(), self.survey.rows
        if not (sample := screen.sample).whole:  # It may lack a few distant rows.
            leader = screen.best()[0].mixture
            gaussians = leader.replace(leader.weights / leader.weights.sum()).with_box(
                None
            )
            worst, far = strays(rows, sample.rows, gaussians)
            if far:
                sample = sample.extended(worst.X[:far], worst.weights[:far])
                self.partitions = replace(self.partitions, sample=sample)
                screen = self.screened()
        starts, self.doubt = {}, DOUBT * screen.scale
        for model, entry in screen.entries.items():
            steps = screen.scout(model).finisher.plain(rows).steps(entry.mixture, False)
            *_, last = islice(steps, 2)
            starts[model] = (
                entry.mixture if last.parameters.collapsed else last.parameters
            )
            self.marks[model] = self.marks_of(last.parameters, last.log_likelihood)
        return starts

    def screened(self) -> Screen:
        screen = Screen(self.plan, self.partitions, self.models, self.criterion)
        screen.run()
        return screen

    def fit(
        self, model: Model, start: Mixture | None = None, closely: bool = False
    ) -> None:
        """Only the winner is fitted closely, since a spare component crawls."""
        plan = self.plan_for(model)
        if not closely and plan.stopping.tol is None:
            tol = tolerances.for_selecting(self.survey.rows.observations)
            plan = replace(plan, stopping=replace(plan.stopping, tol=tol))
        fit = fitter.fit(plan, self.survey, start, self.partitions)
        marks = self.marks_of(fit.run.parameters, fit.run.log_likelihood)
        if not closely or marks.bic <= self.marks[model].bic + 0.01:
            self.marks[model], self.fits[model] = marks, fit

    def rank(self, model: Model) -> tuple[bool, float]:
        marks = self.marks[model]
        return marks.lonely, getattr(marks, self.criterion) + marks.ties + marks.box

    def marks_of(self, m: Mixture, value: float) -> Marks:
        survey, rows = self.survey, self.survey.rows
        free, hard = (
            count_parameters(m, m.d, self.plan.fixed),
            m.log_likelihood(rows, hard=True),
        )
        blurred = (
            blurred_log_likelihood(m, survey) if survey.resolution.any() else value
        )
        optional = self.models[-1].noise and self.models[0].k < m.k
        return Marks(
            value,
            criterion_of("bic", value, free, rows),
            criterion_of("aic", value, free, rows),
            criterion_of("icl", hard, free, rows),
            2 * (value - blurred) / rows.unit,
            charge(m, rows),
            bool(m.collapsed),
            optional and bool(np.min(m.weights) * rows.observations < 1.5),
        )
