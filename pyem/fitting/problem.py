"""One model on one table, and the two objectives that a fit of it maximises.

The search maximises `penalised_likelihood`, which is bounded. The final fit maximises
`final_objective`, which is the likelihood or, if the user asked for a prior, the
posterior. Both are a `gaussians.objective.Objective`. `Problem._objective` is the one
place that turns a user's settings and the columns' statistics into one of those.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from .. import tuning
from ..gaussians import Mixture
from ..gaussians import prior as priors
from ..gaussians.objective import Objective
from ..gaussians.prior import Prior
from ..rows import Array, cost
from ..rows.chunks import Rows
from .columns import ColumnStatistics
from .partitions import Partitioner
from .settings import Settings
from .subsample import Subsample


@dataclass(frozen=True)
class Problem:
    """All that the steps of a fit share. `fit.pose` makes one."""

    settings: Settings
    columns: ColumnStatistics
    partitioner: Partitioner
    one_gaussian: Mixture | None = None  # the data's, if the user asked for a prior

    @property
    def rows(self) -> Rows:
        """All the rows, without any redundant columns."""
        return self.columns.rows

    @property
    def subsample(self) -> Subsample:
        return self.partitioner.subsample

    @property
    def rows_for_evidence(self) -> Rows:
        """All the rows, with repeats discounted as `Subsample` does, if it has them all.

        The subsample knows nothing of labels, so labelled data cannot use it.
        """
        if self.subsample.whole and self.settings.allowed is None:
            return self.subsample.rows
        return self.rows

    @property
    def box(self) -> Array | None:
        """The noise component's lows and highs, (2, d), or None if there is none."""
        return self.columns.box if self.settings.noise else None

    # The objectives

    def final_objective(self, rows: Rows) -> Objective:
        """Return what the final fit maximises: the likelihood, with any user's prior.

        With several components, one can gain by settling on tied values. So a variance
        far under the quantisation variance then counts as a collapse.
        """
        settings = self.settings
        guard_ties = settings.has_several_components and not settings.textbook
        floor = self.columns.tie_floor if guard_ties else self.columns.floor
        return self._objective(rows, floor, self.prior(rows), None)

    def penalised_likelihood(self, rows: Rows, starts: Mixture) -> Objective:
        """Return what the search maximises: the likelihood, made bounded.

        The quantisation variance keeps a component from shrinking onto tied values. A
        weak prior keeps it from shrinking onto too few rows, unless the user's prior
        does that already. The weak prior's variances are those within the components of
        `starts`, which is one mixture or a batch.
        """
        prior = self.prior(rows)
        if prior is None:
            each = np.sort(np.atleast_2d(starts.pooled_variances()), axis=0)
            variances = each[(len(each) - 1) // 2]  # the median over the starts
            prior = priors.towards_variances(
                self.settings.structure,
                self.columns.clip_variances(variances),
                tuning.SEARCH_PRIOR_ROWS * rows.unit,
            )
        quantisation = self.columns.quantisation if self.columns.has_ties else None
        return self._objective(rows, self.columns.floor, prior, quantisation)

    def prior(self, rows: Rows) -> Prior | None:
        """Return the prior that the user asked for, in the units of these rows' weights.

        It is worth as many rows on a subsample as on all the data. That is harmless for
        a weak prior, but a strong one would have to be scaled down with the rows.
        """
        if self.settings.prior is None:
            return None
        assert self.one_gaussian
        structure, k = self.settings.structure, self.settings.k
        n, mean = self.columns.inliers.observations, self.one_gaussian.means[0]
        unbiased = self.one_gaussian.covariances * (n / (n - 1) if n >= 2 else 1)
        make_prior = priors.BY_NAME[self.settings.prior]
        prior = make_prior(structure, k, mean, unbiased, rows.unit)
        return self._harmless(prior, rows.unit)

    def _harmless(self, prior: Prior, unit: float) -> Prior:
        """Return the prior, changed only if it would swell the clusters until they merge.

        Where clusters lie very far apart, the data's covariance measures the gaps between
        them. The columns' spreads ignore gaps, so they then set the scale instead. And a
        mean's distance from the prior's adds to its covariance. So with such gaps, or
        with outliers, the means are left free.
        """
        structure, k, columns = self.settings.structure, self.settings.k, self.columns
        whole = structure.from_variances(unit * columns.most_variance[None])
        one_cluster = whole / k**2
        rows_each = self.rows.observations / k
        # The M-step divides the prior's scatter by a cluster's number of rows, so large
        # clusters can bear a wider prior.
        most = np.maximum(
            tuning.WIDEST_PRIOR * whole, rows_each * one_cluster / tuning.WIDEST_PRIOR
        )
        if (structure.diagonal(prior.scatter) > structure.diagonal(most)).any():
            return Prior(one_cluster, prior.count)
        if columns.inliers is not self.rows:
            return Prior(prior.scatter, prior.count)
        return prior

    def _objective(
        self, rows: Rows, floor: Array, prior: Prior | None, quantisation: Array | None
    ) -> Objective:
        settings = self.settings
        exact = settings.textbook
        return Objective(
            rows,
            settings.structure,
            settings.k,
            floor,
            prior=prior,
            quantisation=quantisation,
            box=self.box,
            allowed=settings.allowed if rows is self.rows else None,
            ridge=settings.ridge,
            fixed=settings.fixed,
            least_ratio=self.columns.least_variance_ratio,
            rounds=tuning.ROUNDS_TO_CONVERGE if exact else tuning.ROUNDS_PER_STEP,
        )

    # Starts

    def make_start(
        self,
        weights: Array,
        means: Array,
        covariances: Array,
        use_given: Collection[str] = ("weights", "means", "covariances"),
        rounds: int = tuning.ROUNDS_TO_CONVERGE,
    ) -> Mixture:
        """Return a mixture, or a batch, that this problem's objectives admit.

        The parts named in `use_given` are replaced by the user's, where there are any.
        Any noise is left some weight. Volumes, shapes or axes that should be equal are
        made so, in up to `rounds`.
        """
        settings, parts = self.settings, [weights, means, covariances]
        for i, name in enumerate(("weights", "means", "covariances")):
            if name in use_given and name in settings.given.parts:
                parts[i] = np.broadcast_to(
                    settings.given.parts[name], parts[i].shape
                ).copy()
        weights, means, covariances = parts
        if settings.noise:
            leaves_none = weights.sum(axis=-1, keepdims=True) > 1 - 1e-6
            weights = weights * np.where(leaves_none, 1 - tuning.FIRST_NOISE_WEIGHT, 1)
        if "covariances" in settings.fixed:
            means = np.ascontiguousarray(means)
            return Mixture(
                settings.structure, weights, means, covariances, box=self.box
            )
        return Mixture.nearest(
            settings.structure, weights, means, covariances, self.box, rounds
        )

    # How long a short run is

    @property
    def subsample_pass_cost(self) -> float:
        """The nanoseconds of one pass over the subsample."""
        row_cost = cost.of_row(self.settings.structure, self.settings.k, self.rows.d)
        return self.subsample.rows.n * row_cost

    @property
    def short_run_steps(self) -> int:
        """The most steps that a start gets: more where they cost next to nothing."""
        affordable = int(tuning.SHORT_RUN_TIME / self.subsample_pass_cost)
        steps = min(max(affordable, tuning.LEAST_SHORT_RUN), tuning.MOST_SHORT_RUN)
        return min(steps, self.settings.stopping.max_iter)

    @property
    def short_run_tol(self) -> float:
        """The gain, in nats on the subsample, at which a short run may end early.

        On a part of the data, a gain means nothing if it is far below what the
        parameters gain by fitting that part's chance features.
        """
        subsample, per_row = self.subsample, tuning.SHORT_RUN_TOL
        if not subsample.whole:
            k, d = self.settings.k, self.rows.d
            parameters = k + k * d + self.settings.structure.n_parameters(k, d)
            by_chance = tuning.SHORT_RUN_TOL_PER_PARAMETER * parameters
            per_row = max(per_row, by_chance / subsample.rows.n)
        return per_row * subsample.rows.total_weight
