"""Redundant columns: a constant, or a sum, meaning any linear function of earlier ones.

Such a column makes every covariance singular. A prior would keep its variance from 0,
but would leave it smallest in the largest component, which would then win rows for no
reason. So a fit leaves these columns out. Afterwards it puts them back, with the same
tiny error variance in every component, so that the model still has the user's columns.
"""

from dataclasses import dataclass

import numpy as np

from .. import tuning
from ..covariance import STRUCTURES
from ..gaussians import Mixture, passes
from ..rows import Array, cost
from ..rows.chunks import Chunk, Rows


@dataclass(frozen=True)
class Redundancy:
    """Which columns were dropped, and how they follow from those that were kept.

    x[sums] = origin[sums] + loadings @ (x - origin)[kept]
    x[constants] = origin[constants]
    """

    rows: Rows  # with all their columns
    kept: Array  # the columns' numbers
    dropped: Array  # the same: first the sums, and then the constants
    origin: Array  # (all columns,)
    loadings: Array  # (sums, kept)
    error_variances: Array  # (dropped,)

    @classmethod
    def find(
        cls,
        rows: Rows,
        X: Array,
        median: Array,
        spread: Array,
        constant: Array,
        sums: bool,
    ) -> Redundancy | None:
        """Return the redundancy of these rows, or None if they have none.

        X is some of the rows. `median`, `spread` and the mask `constant` describe the
        columns. Sums are looked for only if `sums`: first in X, and then in all rows.
        """
        varied = np.flatnonzero(~constant)
        X = X[:: 1 + len(X) // (4 * rows.d + 100)] if sums else X[:0]
        X = X[np.isfinite(X[:, varied]).all(axis=1)]
        origin, tolerance = median, np.zeros(rows.d)
        found, loadings = np.empty(0, int), np.empty((0, rows.d))
        # With no more distinct rows than columns, every column is a sum of the others.
        if len(varied) > 1 and len({row.tobytes() for row in X}) > len(varied) + 1:
            origin = np.where(constant, median, X[0])
            eps = np.finfo(np.float32 if rows.X.dtype == np.float32 else float).eps
            rounding = 8 * eps * abs(X).max(axis=0)
            allowed_error = np.maximum(tuning.SUM_TOLERANCE * spread, rounding)
            tolerance[varied] = allowed_error[varied]
            found, loadings = _find_sums(rows, X, origin, tolerance, varied)
        dropped = np.append(found, np.flatnonzero(constant))
        if not dropped.size:
            return None
        kept = np.setdiff1d(varied, found)
        sigmas = np.maximum(tuning.REDUNDANT_SIGMA * spread, tolerance)[dropped]
        return cls(rows, kept, dropped, origin, loadings[:, kept], sigmas**2)

    @classmethod
    def in_new_rows(
        cls, mixture: Mixture, columns: list[int], rows: Rows
    ) -> tuple[Mixture, Redundancy | None]:
        """Check whether a fitted mixture's redundant `columns` are so in new rows too.

        Returns the mixture, widened in any that are not, and the redundancy of the rest.
        """
        if not columns:
            return mixture, None
        structure = mixture.structure
        dropped = np.array(columns)
        origin = mixture.means[0]
        kept = np.setdiff1d(np.arange(mixture.d), dropped)
        slopes, rest = structure.regression(mixture.covariances[:1], kept, dropped)
        loadings = np.zeros((len(dropped), len(kept))) if slopes is None else slopes[0]
        variances = np.resize(structure.diagonal(rest), len(dropped))

        def squared_errors(chunk: Chunk) -> Array:
            chunk.refuse(np.isinf(chunk.X))
            x = chunk.X - origin
            errors = np.nan_to_num(x[:, dropped] - x[:, kept] @ loadings.T)
            return chunk.row_weights() @ np.square(errors)

        row_cost = cost.of_numpy(rows.d * len(dropped))
        errors = rows.fold(squared_errors, row_cost) / (rows.total_weight or 1)
        # A sphere gives such a column its own variance, so any error at all is news,
        # and there is nothing to widen.
        own_variances = structure.columns_per_variance(mixture.d) == 1
        broken = errors > (tuning.BROKEN_SUM_RATIO * variances if own_variances else 0)
        if not broken.any():
            return mixture, cls(rows, kept, dropped, origin, loadings, variances)
        covariances = mixture.covariances
        if own_variances:
            extra = np.bincount(dropped, errors * broken, mixture.d)
            covariances = covariances + structure.from_variances(extra)
        wider = Mixture(
            structure, mixture.weights, mixture.means, covariances, box=mixture.box
        )
        return cls.in_new_rows(wider, dropped[~broken].tolist(), rows)

    def restore(self, mixture: Mixture) -> Mixture:
        """Return a mixture of the kept columns with the dropped ones back in place."""
        structure = mixture.structure
        order = np.argsort(np.append(self.kept, self.dropped))
        more = np.tile(self.origin[self.dropped], (mixture.k, 1))
        offsets = mixture.means - self.origin[self.kept]
        more[:, : len(self.loadings)] += offsets @ self.loadings.T
        means = np.hstack((mixture.means, more)).take(order, axis=1)
        errors = np.tile(self.error_variances, (len(mixture.covariances), 1))
        if structure.equalities and structure.code[:2] == "VE":
            # The shapes stay equal only if the new variances go with the volumes.
            logs = structure.log_determinants(mixture.scales, mixture.d) / mixture.d
            errors *= np.exp(logs - logs.min())[:, None]
        covariances = structure.extended(mixture.covariances, self.loadings, errors)
        return Mixture(
            structure, mixture.weights, means, structure.marginal(covariances, order)
        )


def _find_sums(
    rows: Rows, X: Array, origin: Array, tolerance: Array, varied: Array
) -> tuple[Array, Array]:
    """Return the numbers of the `varied` columns that are sums, and their loadings.

    The loadings are (sums, all columns). A sum may be off by about its `tolerance`.
    """
    none = varied[:0], np.empty((0, rows.d))
    Z = (X - origin)[:, varied] / tolerance[varied]
    # Most data passes this quick test, and is spared LAPACK, whose threads would spin.
    full, squares = STRUCTURES["full"], passes.second_moments(Rows(Z)) / len(Z)
    conditional = full.factor(squares)[1]
    if not full.is_near_singular(
        squares, conditional, np.ones(len(varied)), tuning.LEAST_VARIANCE_RATIO
    ).any():
        return none
    # The diagonal of R in Z = QR is what each column adds to those before it.
    suspect = abs(np.diagonal(np.linalg.qr(Z, mode="r"))) < len(X) ** 0.5
    suspects, others = varied[suspect], varied[~suspect]
    if not (suspects.size and others.size):
        return none
    slopes = np.linalg.lstsq(Z[:, ~suspect], Z[:, suspect])[0].T
    loadings = np.zeros((len(suspects), rows.d))
    loadings[:, others] = slopes * tolerance[suspects, None] / tolerance[others]

    def count(chunk: Chunk) -> Array:
        """Count the rows that break each sum, and those where it fills a missing term."""
        chunk.refuse(np.isinf(chunk.X))
        x = chunk.X[chunk.row_weights() > 0] - origin
        errors = x[:, suspects] - x[:, others] @ loadings[:, others].T
        informative = np.isnan(errors) & ~np.isnan(x[:, suspects])
        return np.sum([abs(errors) > 4 * tolerance[suspects], informative], axis=1)

    broken, informative = rows.fold(count, cost.of_numpy(rows.d * len(suspects)))
    seldom_informative = informative <= 1 + tuning.INFORMATIVE_SUM_SHARE * rows.n
    # A column with rare values can look constant in X, and so like a sum of nothing.
    confirmed = (broken == 0) & seldom_informative & slopes.any(axis=1)
    return suspects[confirmed], loadings[confirmed]
