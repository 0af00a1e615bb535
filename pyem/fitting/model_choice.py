"""The choice among many models, for `select`.

`model_search` finds a rough fit of each model on the subsample. One step on all the
rows then gives each its criteria. The best then get a final fit from there, one after
another, until no rough fit is near enough to overtake them. So the winner's start comes
from the shared search, and it need not equal a fit of that model alone.

Models are ranked by the user's criterion plus two penalties. `ties` takes back what a
model gained by sitting on tied values, and `box` charges for the noise's box. A model
with a tiny group comes last. One that fails, or whose noise holds a cluster, is dropped.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import tuning
from ..gaussians import Mixture, driver, passes
from ..rows.threads import thread_pool
from . import criteria, fit, noise, outliers
from .columns import ColumnStatistics
from .model_search import Model, ModelSearch
from .partitions import Partitioner
from .result import Fit
from .settings import Settings
from .subsample import distinct_rows


class Criteria(NamedTuple):
    """One model's figures on all the rows. `selection.Candidate` explains them."""

    log_likelihood: float
    bic: float
    aic: float
    icl: float
    ties: float
    box: float
    collapsed: bool
    has_tiny_group: bool  # whether a Gaussian has too few rows to be a finding


class ModelChoice:
    """Chooses among `models`, which are sorted by their noise and then by k.

    `settings_for` gives a model's settings, with the same seed each time it is called.
    `probes` are far larger models, which are tried too if there are rows enough.
    """

    def __init__(
        self,
        columns: ColumnStatistics,
        models: list[Model],
        criterion: str,
        settings_for: Callable[[Model], Settings],
        probes: Sequence[Model] = (),
    ) -> None:
        self.columns = columns
        self.criterion = criterion
        self.settings_for = settings_for
        # Drop models with more components than distinct rows. The smallest stays even
        # so, in order that its fit can raise the error that says why none is possible.
        distinct = len(distinct_rows(columns.rows, max(model.k for model in models)))
        self.models = [
            model for model in models if model.k <= max(distinct, models[0].k)
        ]
        # The subsample must be large enough for the model that needs the most rows.
        largest = max(
            self.models,
            key=lambda m: (m.k, m.structure.correlated, not m.structure.tied),
        )
        self.settings = settings_for(largest)
        self.partitioner = Partitioner.for_fit(self.settings, columns)
        most = self.partitioner.subsample.rows.n / tuning.ROWS_PER_PROBED_COMPONENT
        self.models += [model for model in probes if model.k <= most]
        self.models.sort(key=lambda model: (model.noise, model.k))
        self.criteria: dict[Model, Criteria] = {}
        self.fits: dict[Model, Fit] = {}
        self._failures: list[ValueError] = []

    @thread_pool()
    def run(self) -> tuple[dict[Model, Criteria], Fit]:
        """Return the criteria of each model tried, the winner's first, and its fit."""
        settings = self.settings
        if settings.given or settings.n_starts or settings.init_method == "nearest":
            for model in self.models:  # A user who says how to start, says it for all.
                self._fit(model)
        else:
            self._fit_the_leaders(self._search())
        if not self.fits:
            raise self._failures[0]
        winner = min(self.fits, key=self._rank)
        self._refit_closely(winner)
        order = sorted(
            self.criteria, key=lambda model: (model != winner, self._rank(model))
        )
        return {model: self.criteria[model] for model in order}, self.fits[winner]

    def _search(self) -> ModelSearch:
        """Search every model on the subsample, and again if that lacked distant rows."""

        def search() -> ModelSearch:
            return ModelSearch(
                self.settings,
                self.columns,
                self.partitioner,
                self.models,
                self.criterion,
            ).run()

        first, subsample = search(), self.partitioner.subsample
        if subsample.whole:
            return first
        leader = first.ranked()[0].mixture
        gaussians = leader.replace(leader.weights / leader.weights.sum()).with_box(None)
        worst, count = outliers.distant_rows(
            gaussians, self.columns.rows, subsample.rows
        )
        if not count:
            return first
        subsample = subsample.extended(worst.X[:count], worst.weights[:count])
        self.partitioner = replace(self.partitioner, subsample=subsample)
        return search()

    def _fit_the_leaders(self, search: ModelSearch) -> None:
        """Give every model its criteria, and a final fit to each that could win."""
        starts = {}
        for model, result in search.results.items():
            with self._passing_over_failure(model):
                starts[model] = self._take_one_step(search, model, result.mixture)

        could_gain = tuning.WHOLE_FIT_GAIN * search.scale
        for model in sorted(starts, key=self._rank):
            has_tiny_group, value = self._rank(model)
            at_best = has_tiny_group, value - could_gain
            if self.fits and at_best > min(map(self._rank, self.fits)):
                break
            self._fit(model, starts[model])

    def _take_one_step(
        self, search: ModelSearch, model: Model, start: Mixture
    ) -> Mixture:
        """Give a model its criteria by a step on all the rows, and return where to go on."""
        objective = search.problem(model).final_objective(self.columns.rows)
        *_, batch = driver.path(objective, start, max_steps=1, accelerate=False)
        mixture, _, log_likelihood, *_ = batch.take(-1)
        self.criteria[model] = self._criteria(mixture, float(log_likelihood))
        return start if mixture.collapsed_components else mixture

    @contextmanager
    def _passing_over_failure(self, model: Model) -> Iterator[None]:
        """Drop a model that cannot be fitted, so that the choice goes on without it."""
        try:
            yield
        except ValueError as error:
            self._failures.append(error)
            self.criteria.pop(model, None)

    def _fit(self, model: Model, start: Mixture | None = None) -> None:
        """Fit a model, only as closely as ranking needs: a spare component crawls."""
        settings = self.settings_for(model)
        if settings.stopping.tol is None:
            tol = tuning.RANKING_TOL / self.columns.rows.observations
            tol = min(max(tol, tuning.LOOSEST_TOL), tuning.LOOSEST_RANKING_TOL)
            settings = replace(settings, stopping=replace(settings.stopping, tol=tol))
        with self._passing_over_failure(model):
            self.fits[model], self.criteria[model] = self._solve(settings, start)

    def _refit_closely(self, model: Model) -> None:
        """Go on to the user's tolerance, unless that fails or a collapse makes it worse."""
        rough = self.fits[model].run
        try:
            closer, figures = self._solve(self.settings_for(model), rough.parameters)
        except ValueError:
            return
        # With a prior the likelihood may rightly fall, so compare the objective itself.
        lost = rough.values[-1] - closer.run.values[-1]
        if lost <= tuning.RANKING_TOL * self.columns.rows.unit:
            self.fits[model], self.criteria[model] = closer, figures

    def _solve(self, settings: Settings, start: Mixture | None) -> tuple[Fit, Criteria]:
        done = fit.solve(fit.pose(settings, self.columns, self.partitioner), start)
        mixture, partitioner = done.run.parameters, self.partitioner
        subsample, filled = partitioner.subsample.rows, partitioner.rows.X
        if not self.models[0].noise and noise.holds_a_cluster(
            mixture, subsample, filled
        ):
            raise ValueError("the only models that fit take a cluster for noise")
        return done, self._criteria(mixture, done.run.log_likelihood)

    def _rank(self, model: Model) -> tuple[bool, float]:
        """Return what models are sorted by. One with a tiny group comes after the rest."""
        figures = self.criteria[model]
        penalised = getattr(figures, self.criterion) + figures.ties + figures.box
        return figures.has_tiny_group, penalised

    def _criteria(self, mixture: Mixture, log_likelihood: float) -> Criteria:
        """Return the figures of a mixture that has this log-likelihood on all the rows."""
        rows = self.columns.rows
        parameters = criteria.count_parameters(mixture, mixture.d, self.settings.fixed)
        hard = passes.log_likelihood(mixture, rows, hard=True)
        from_ties = (
            log_likelihood - self._without_ties(mixture) if self.columns.has_ties else 0
        )
        return Criteria(
            log_likelihood,
            criteria.criterion("bic", log_likelihood, parameters, rows),
            criteria.criterion("aic", log_likelihood, parameters, rows),
            criteria.criterion("icl", hard, parameters, rows),
            ties=2 * from_ties / rows.unit,
            box=noise.box_penalty(mixture, rows),
            collapsed=bool(mixture.collapsed_components),
            has_tiny_group=self._has_tiny_group(mixture),
        )

    def _has_tiny_group(self, mixture: Mixture) -> bool:
        """Return whether a Gaussian has too few rows to be a finding.

        Three are always too few. Four or five are enough if they lie well apart from the
        other Gaussians. If noise is ruled out, outliers need a Gaussian, however few.
        """
        if mixture.k == self.models[0].k and mixture.box is None:
            return False  # There is nothing simpler to prefer.
        sizes = (mixture.weights * self.columns.rows.observations).round()
        for j in np.flatnonzero(sizes <= tuning.MOST_ROWS_IN_NO_CLUSTER):
            mean, others = mixture.means[j], np.delete(mixture.means, j, axis=0)
            if not self.models[-1].noise and noise.outside(self.columns.box, mean):
                continue
            gaps = abs((others - mean) / np.sqrt(mixture.pooled_variances())).max(
                axis=1
            )
            is_apart = gaps.size and gaps.min() > tuning.SIGMAS_APART
            if sizes[j] <= tuning.MOST_ROWS_BY_CHANCE or not is_apart:
                return True
        return False

    def _without_ties(self, mixture: Mixture) -> float:
        """Return the log-likelihood if each row were spread by the quantisation variance."""
        structure, quantisation = mixture.structure, self.columns.quantisation
        covariances = mixture.covariances + structure.from_variances(quantisation)
        wider = Mixture(
            structure, mixture.weights, mixture.means, covariances, box=mixture.box
        )
        return float(
            passes.sums(
                wider, self.columns.rows, quantisation=quantisation
            ).log_likelihood
        )
