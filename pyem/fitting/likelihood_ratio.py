"""The likelihood-ratio statistic for k components against k + 1.

The statistic is twice the log-likelihood that one more component gains. For mixtures it
is not chi-squared, so its distribution is simulated from the fit of k (McLachlan, 1987).
The data and every simulation get the same kinds of start. So the test keeps its level
even where those starts miss the best fit of k + 1.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .. import tuning
from ..gaussians import Mixture, driver, passes
from ..rows import Array
from ..rows.chunks import Rows
from . import fit, multistart, outliers
from .result import Fit

Parameters = tuple[Array, Array, Array]  # a start's weights, means and covariances


class Statistic:
    """Computes the statistic for the rows of a `null` fit, and for rows drawn from it.

    Both models maximise the penalised likelihood, so that no collapse can win.
    """

    def __init__(self, null: Fit) -> None:
        problem, rows = fit.pose(null.settings, null.columns), null.columns.rows
        self.null = null.run.parameters
        self.smaller = problem.penalised_likelihood(rows, self.null)
        self.larger = replace(self.smaller, k=self.null.k + 1)
        self.X = rows.chunk(0, rows.n).X
        self.missing = np.isnan(self.X)

    def observed(self) -> float:
        return self._of(Rows(self.X))

    def simulated(self, rng: np.random.Generator, count: int) -> Iterator[float]:
        """Yield it for `count` tables from the null, with the data's cells missing."""
        for _ in range(count):
            X = self.null.sample(len(self.X), rng, n_jobs=1)[0]
            X[self.missing] = np.nan
            yield self._of(Rows(X))

    def _of(self, rows: Rows) -> float:
        """Fit both models to these rows, and return twice the gain."""
        steps, tol = tuning.PATIENCE, tuning.RATIO_STEP_TOL
        smaller = replace(self.smaller, rows=rows)
        larger = replace(self.larger, rows=rows)
        null = driver.run_one(smaller, self.null, steps, tol).mixture
        parts = zip(*_splits(null), *_at_outlier(null, rows))
        weights, means, covariances = map(np.array, parts)
        starts = Mixture.nearest(
            null.structure, weights, means, covariances, rounds=tuning.ROUNDS_PER_STEP
        )
        best = multistart.search(
            larger, starts, tuning.LEAST_SHORT_RUN, tol, further_steps=steps
        )
        gain = passes.log_likelihood(best.mixture, rows) - passes.log_likelihood(
            null, rows
        )
        return max(0.0, 2 * gain)


def _splits(mixture: Mixture) -> Iterator[Parameters]:
    """Yield starts with one component as two: side by side, or one inside the other."""
    structure, k, d = mixture.structure, mixture.k, mixture.d
    for j in range(k):
        both = mixture.reordered([*range(k), j])
        weights = both.weights.copy()
        weights[[j, k]] /= 2
        covariance = structure.matrices(both.covariances[-1:], d)[0]
        sigmas = np.sqrt(covariance.diagonal())
        values, axes = np.linalg.eigh(covariance / np.outer(sigmas, sigmas))
        # Two groups stretch the longest axis. Failing that, they may differ in a column.
        directions = [axes[:, -1] * sigmas * values[-1] ** 0.5]
        if d > 1:
            directions += list(
                (covariance / sigmas[:, None])[: tuning.MOST_SPLIT_COLUMNS]
            )
        for direction in directions:
            means = both.means.copy()
            means[j] -= tuning.SPLIT_SIGMAS * direction
            means[k] += tuning.SPLIT_SIGMAS * direction
            yield weights, means, both.covariances
        if structure.code[0] == "V":  # The volumes may vary.
            sizes = np.ones(k + 1)
            sizes[[j, k]] = tuning.SPLIT_VARIANCES
            yield weights, both.means, structure.as_factors(sizes) * both.covariances


def _at_outlier(mixture: Mixture, rows: Rows) -> Iterator[Parameters]:
    """Yield a start with one more component on the worst row, if that is distant."""
    worst, count = outliers.distant_rows(mixture, rows, rows)
    if count:
        weights = np.append(mixture.weights * (rows.n - 1), 1) / rows.n
        means = np.vstack((mixture.means, passes.impute(mixture, Rows(worst.X[:1]))))
        yield weights, means, mixture.reordered([*range(mixture.k), 0]).covariances
