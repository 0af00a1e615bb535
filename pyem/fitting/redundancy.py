"""Columns that add nothing: a constant, or a linear function of earlier columns.

A prior would keep their variance from 0, but would leave it thinnest in the largest
component, which would then win rows for no reason. So a fit leaves them out, and puts
them back with the same thin noise in every component.
"""

from dataclasses import dataclass

import numpy as np

from ..covariance import FORMS, THINNEST
from ..gaussians.mixture import Mixture, second_moments
from ..rows import Array
from ..rows.chunks import Chunk, Rows


@dataclass(frozen=True)
class Redundancy:
    """The dropped columns are the sums, which have `loadings`, and then the constants.

    x[sums] = origin[sums] + loadings @ (x - origin)[kept]
    """

    rows: Rows  # with all their columns
    kept: Array
    dropped: Array
    origin: Array
    loadings: Array
    noise: Array  # a variance for each dropped column

    @classmethod
    def find(
        cls,
        rows: Rows,
        X: Array,
        centre: Array,
        spread: Array,
        constant: Array,
        sums: bool,
    ) -> "Redundancy | None":
        """Suspects sums on some of the rows X, then checks them on all the data."""
        varied = np.flatnonzero(~constant)
        X = X[:: 1 + len(X) // (4 * rows.d + 100)] if sums else X[:0]
        X = X[np.isfinite(X[:, varied]).all(axis=1)]
        origin, slack = centre, np.zeros(rows.d)
        found, loadings = np.empty(0, int), np.empty((0, rows.d))
        if len({row.tobytes() for row in X}) > len(varied) + 1 > 2:
            origin = np.where(constant, centre, X[0])
            # A sum is good to the precision of its type, or to 6 digits of a text file.
            eps = np.finfo(np.float32 if rows.X.dtype == np.float32 else float).eps
            slack[varied] = np.maximum(1e-6 * spread, 8 * eps * abs(X).max(axis=0))[
                varied
            ]
            found, loadings = _sums(rows, X, origin, slack, varied)
        dropped = np.append(found, np.flatnonzero(constant))
        if not dropped.size:
            return None
        kept = np.setdiff1d(varied, found)
        noise = np.maximum(1e-4 * spread, slack)[dropped] ** 2
        return cls(rows, kept, dropped, origin, loadings[:, kept], noise)

    @classmethod
    def lasting(
        cls, m: Mixture, columns: list[int], rows: Rows
    ) -> "tuple[Mixture, Redundancy | None]":
        """Those of a fitted mixture's redundant columns that are so in new rows too.

        In the mixture that comes with them, the others are as wide as these rows need.
        """
        if not columns:
            return m, None
        form, dropped, origin = m.form, np.array(columns), m.means[0]
        kept = np.setdiff1d(np.arange(m.d), dropped)
        slopes, rest = form.regression(m.covariances[:1], kept, dropped)
        loadings = np.zeros((len(dropped), len(kept))) if slopes is None else slopes[0]
        noise = np.resize(form.diagonal(rest), len(dropped))

        def squares(chunk: Chunk) -> Array:
            chunk.refuse(np.isinf(chunk.X))
            x = chunk.X - origin
            errors = np.nan_to_num(x[:, dropped] - x[:, kept] @ loadings.T)
            return chunk.row_weights() @ np.square(errors)

        errors = rows.fold(squares, rows.d * float(len(dropped))) / rows.total_weight
        # A sphere has no thin noise to hide an error in.
        broken = errors > 16 * noise * (form.summed(m.d) == 1)
        if not broken.any():
            return m, cls(rows, kept, dropped, origin, loadings, noise)
        more = np.bincount(dropped, errors * broken, m.d) * (form.summed(m.d) == 1)
        wider = Mixture(
            form,
            m.weights,
            m.means,
            m.covariances + form.from_variances(more),
            box=m.box,
        )
        return cls.lasting(wider, dropped[~broken].tolist(), rows)

    def restore(self, mixture: Mixture) -> Mixture:
        form, order = mixture.form, np.argsort(np.append(self.kept, self.dropped))
        more = np.tile(self.origin[self.dropped], (mixture.k, 1))
        offsets = mixture.means - self.origin[self.kept]
        more[:, : len(self.loadings)] += offsets @ self.loadings.T
        means = np.hstack((mixture.means, more)).take(order, axis=1)
        covariances = form.extended(mixture.covariances, self.loadings, self.noise)
        return Mixture(form, mixture.weights, means, form.marginal(covariances, order))


def _sums(
    rows: Rows, X: Array, origin: Array, slack: Array, varied: Array
) -> tuple[Array, Array]:
    """The columns that are sums to within their `slack`, and their loadings."""
    Z = (X - origin)[:, varied] / slack[varied]
    # Most data fails this quick test, and is spared LAPACK's spinning threads.
    full, squares = FORMS["full"], second_moments(Rows(Z)) / len(Z)
    if not full.thin(squares, full.factor(squares)[1], np.ones(1), THINNEST).any():
        return varied[:0], np.empty((0, rows.d))
    suspect = abs(np.diagonal(np.linalg.qr(Z, mode="r"))) < len(X) ** 0.5
    suspects, others = varied[suspect], varied[~suspect]
    if not (suspects.size and others.size):
        return suspects[:0], np.empty((0, rows.d))
    fitted = np.linalg.lstsq(Z[:, ~suspect], Z[:, suspect])[0].T
    loadings = np.zeros((len(suspects), rows.d))
    loadings[:, others] = fitted * slack[suspects, None] / slack[others]

    def count(chunk: Chunk) -> Array:
        """The rows that break each sum, and those where it stands in for a hole."""
        chunk.refuse(np.isinf(chunk.X))
        x = chunk.X[chunk.row_weights() > 0] - origin
        errors = x[:, suspects] - x[:, others] @ loadings[:, others].T
        needed = np.isnan(errors) & ~np.isnan(x[:, suspects])
        return np.sum([abs(errors) > 4 * slack[suspects], needed], axis=1)

    broken, needed = rows.fold(count, rows.d * float(len(suspects)))
    # A column that X shows as constant, but is not, is a sum of nothing.
    whole = (broken == 0) & (needed <= 1 + rows.n / 20) & fitted.any(axis=1)
    return suspects[whole], loadings[whole]
