"""Columns that add nothing: a constant, or a linear function of earlier columns.

With one, every covariance is singular and the likelihood has no maximum. So the fit
leaves it out, and then puts it back with the same thin noise in every component.
"""

from dataclasses import dataclass

import numpy as np

from .._kernel import Array
from ..covariance import FORMS, Form
from ..gaussians import Mixture
from ..rows.chunks import Chunk, Rows
from .survey import Survey


@dataclass(frozen=True)
class Redundancy:
    """x = origin + loadings @ (x - origin)[kept], with `noise` as each variance."""

    kept: Array
    dropped: Array
    origin: Array
    loadings: Array
    noise: Array

    def restore(self, mixture: Mixture) -> Mixture:
        form, A = mixture.form, self.loadings
        means = self.origin + (mixture.means - self.origin[self.kept]) @ A.T
        means[:, self.kept] = mixture.means
        if form.axes == 2:
            covariances = A @ mixture.covariances @ A.T
            covariances = (covariances + covariances.mT) / 2
            # A very wide component, as a start may be, would round the noise away.
            a = self.dropped
            covariances[:, a, a] *= np.where(
                covariances[:, a, a] > 1e12 * self.noise[a], 1 + 1e-11, 1
            )
        else:
            covariances = mixture.covariances @ A.T
        covariances += form.from_variances(self.noise)
        return Mixture(
            form, mixture.weights, means, covariances, collapsed=mixture.collapsed
        )


def _is_thin(X: Array, slack: Array) -> bool:
    """A quick test, which most data fails, of whether a closer look is needed."""
    d, full = X.shape[1], FORMS["full"]
    origin = Mixture(full, np.ones(1), np.zeros((1, d)), np.eye(d)[None])
    squares = origin.sums(Rows(X), given=np.zeros(len(X), int)).second / len(X)
    return full.scales_above(squares, slack**2) is None


def find_redundancy(rows: Rows, survey: Survey, form: Form) -> Redundancy | None:
    """Suspect columns on a few rows of the sample, then check them on all the data."""
    if form.axes == 0 or len(survey.X) == 1:
        return None
    d, origin = rows.d, survey.filled[0]
    X = survey.filled[:: max(1, len(survey.X) // (4 * d + 100))] - origin
    constant = ~X.any(axis=0)
    suspect, fitted = constant.copy(), np.zeros((d, d))
    # A sum is good to the precision of its type, or to about 6 digits of a text file.
    rounding = np.finfo(np.float32 if rows.X.dtype == np.float32 else float).eps
    slack = np.maximum(1e-6 * survey.spread, 8 * rounding * abs(X + origin).max(axis=0))
    if (
        form.axes == 2
        and len(X) > d + 1
        and survey.filled is survey.X
        and _is_thin(X, slack)
    ):
        varied = np.flatnonzero(~constant)
        unexplained = abs(np.diagonal(np.linalg.qr(X[:, varied], mode="r")))
        suspect[varied[1:]] = (unexplained < slack[varied] * len(X) ** 0.5)[1:]
        if (dependent := suspect & ~constant).any():
            units = abs(X[:, ~suspect]).max(axis=0)
            solution = np.linalg.lstsq(X[:, ~suspect] / units, X[:, dependent])[0]
            fitted[np.ix_(dependent, ~suspect)] = solution.T / units
    if not suspect.any():
        return None
    slack[constant] = 0

    def broken(chunk: Chunk) -> Array:
        chunk.refuse(np.isinf(chunk.X))
        offsets = chunk.X[chunk.row_weights() > 0] - origin
        errors = offsets[:, suspect] - np.nan_to_num(offsets) @ fitted[suspect].T
        # Beside a missing cell, a sum does tell something new.
        informative = np.isnan(offsets).any() & ~constant[suspect]
        return (abs(errors) > 4 * slack[suspect]).any(axis=0) | informative

    redundant = suspect.copy()
    redundant[suspect] = rows.fold(broken, d * float(suspect.sum())) == 0
    if not redundant.any() or redundant.all():
        return None
    kept = np.flatnonzero(~redundant)
    loadings = np.where(redundant[:, None], fitted, np.eye(d))[:, kept]
    sigmas = np.sqrt(survey.variances + survey.floor)[kept]
    size = np.where(constant, sigmas.mean(), abs(loadings) @ sigmas)
    noise = np.maximum(1e-4 * size, slack) ** 2 * redundant
    return Redundancy(kept, np.flatnonzero(redundant), origin, loadings, noise)
