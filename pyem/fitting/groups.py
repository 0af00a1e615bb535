"""The size, mean and scatter of each group in a partition, and the mixture they give.

A partition may be hard, from k-means, or soft, from an E-step. Its groups' plain
covariances can be singular, so a mixture is made from them by shrinkage: each group's
scatter gains some imaginary rows that have the variances pooled over all the groups.
`initialise` makes starts in that way, `evidence` scores partitions, and `final` gives
a collapsed component its covariance.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from .. import tuning
from ..covariance import STRUCTURES
from ..gaussians import Mixture, passes
from ..gaussians.passes import Partition, Sums
from ..rows import Array
from ..rows.chunks import Rows
from .problem import Problem

TIED = {"full": "tied", "diag": "tied-diag", "spherical": "tied-spherical"}


class Groups:
    """The statistics of one partition of some rows, or of a batch of partitions.

    Attributes
    ----------
    sizes : (..., k)
        The number of observations in each group.
    counts : (..., m)
        The same for each distinct covariance, which is their sum if it is tied.
    means, covariances
        The maximum-likelihood estimates, in a mixture's shapes.
    pooled : (..., d)
        Each column's variance within the groups.
    """

    def __init__(
        self, problem: Problem, rows: Rows, sums: Sums, means: Array, covariances: Array
    ) -> None:
        self.problem, self.rows, self.sums = problem, rows, sums
        self.structure = structure = problem.settings.structure
        self.means, self.covariances = means, covariances
        self.sizes = sums.counts / rows.unit
        self.counts = structure.pool(self.sizes, -1)
        # Rounding can leave a variance of 0 slightly negative.
        self._variances = np.maximum(structure.diagonal(covariances), 0)
        counts, columns = self.counts[..., None], problem.columns
        pooled = (counts * self._variances).sum(axis=-2) / (
            counts.sum(axis=-2) + 1e-300
        )
        self.pooled = columns.clip_variances(pooled + columns.quantisation)

    @classmethod
    def of_partitions(
        cls,
        problem: Problem,
        partitions: Sequence[Partition],
        fixed_means: bool = False,
    ) -> Groups:
        """Return a batch, for these partitions of the subsample.

        With `fixed_means`, each group's mean is its partition's centre.
        """
        rows = problem.partitioner.rows
        sums = passes.partition_sums(problem.settings.structure, rows, partitions)
        return cls(problem, rows, sums, *sums.estimates(fixed_means))

    @classmethod
    def of_mixture(
        cls, problem: Problem, mixture: Mixture, rows: Rows | None = None
    ) -> Groups:
        """Return the groups that a mixture's plain E-step makes of these rows, or of all."""
        rows = rows or problem.rows_for_evidence
        objective = replace(problem.final_objective(rows), prior=None)
        sums = objective.e_step(mixture)
        estimates = objective.estimates(mixture, sums)
        return cls(
            problem, objective.rows, sums, estimates.means, estimates.covariances
        )

    def tied(self) -> Groups:
        """Return the same groups with one covariance, which is pooled over them."""
        structure, shares = self.structure, self.counts / self.counts.sum()
        pooled = (structure.as_factors(shares) * self.covariances).sum(0, keepdims=True)
        tied = STRUCTURES[TIED[structure.untied]]
        settings = replace(self.problem.settings, structure=tied)
        problem = replace(self.problem, settings=settings)
        return Groups(problem, self.rows, self.sums, self.means, pooled)

    def scatters(self, quantised: bool = True) -> Array:
        """Return each covariance times its count of rows.

        If `quantised`, each row adds the quantisation variance. The variances are also
        widened by a tiny share, because an outlier can stretch a matrix further than
        float64 can factor.
        """
        extra = 4 * tuning.LEAST_VARIANCE_RATIO_WITH_MISSING * self._variances
        if quantised:
            extra = extra + self.problem.columns.quantisation
        covariances = self.covariances + self.structure.from_variances(extra)
        return self.structure.as_factors(self.counts) * covariances

    def shrunk_covariances(
        self, strength: float | Array, quantised: bool = True
    ) -> Array:
        """Return the covariances with `strength` rows of the pooled variances added.

        A batch may have a strength for each partition. The result is never singular.
        """
        structure, settings = self.structure, self.problem.settings
        strength = np.asarray(strength)[..., None]
        imaginary = structure.from_variances((strength * self.pooled)[..., None, :])
        scatters = self.scatters(quantised) + imaginary
        least = 2 * self.problem.columns.floor
        if settings.ridge is not None:
            least = least + settings.ridge
        covariances = scatters / structure.as_factors(self.counts + strength)
        if structure.code[1:] == "EV":
            # One shape will be turned to each group's axes, which mixes the columns. So
            # no column may be so narrow that it is lost to rounding beside the widest.
            widest = structure.diagonal(covariances).max(axis=-1, keepdims=True)
            least = least + tuning.LEAST_VARIANCE_RATIO * widest
        return covariances + structure.from_variances(least)

    def weights(self) -> Array:
        """Return the groups' shares of the rows, (..., k), none of which is 0.

        With noise, they sum to the share of the rows that are in any group.
        """
        weights = np.maximum(self.sizes, tuning.LEAST_START_ROWS)
        weights /= weights.sum(axis=-1, keepdims=True)
        if self.problem.settings.noise:
            grouped = self.sizes.sum(axis=-1, keepdims=True) / self.rows.observations
            weights *= np.clip(
                grouped,
                tuning.LEAST_START_ROWS,
                1 - tuning.LEAST_START_ROWS / self.rows.n,
            )
        return weights

    def mixture(
        self,
        strength: float | Array = tuning.SEARCH_PRIOR_ROWS,
        use_given: Collection[str] | None = None,
    ) -> Mixture:
        """Return the mixture of these groups, with shrunk covariances.

        Its parts named in `use_given` are the user's. By default, the fixed ones are.
        """
        return self.problem.make_start(
            self.weights(),
            self.means,
            self.shrunk_covariances(strength),
            self.problem.settings.fixed if use_given is None else use_given,
            tuning.ROUNDS_PER_STEP,
        )
