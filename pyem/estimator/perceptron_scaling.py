"""Standardises the perceptron's inputs, so that their origins and units do not matter.

The perceptron corrects its weights by adding a row to them, so a column of large
numbers would swamp the others. `Perceptron` therefore trains on the standardised
columns z = (x - centre) / sigma, and converts the result back to the columns as given.

Here and in `perceptron_training`, a "unit" is one linear threshold unit: an array of d
weights w followed by a threshold. The same boundary is written in the two coordinates
as

    w_z = w_x sigma,    threshold_z = threshold_x - w_x . centre
"""

from typing import NamedTuple, Self

import numpy as np

from ..rows import Array

# A column has outliers if its sigma is this many times its sigma without the extremes.
OUTLIER_RATIO = 10
# A row with an outlier is shrunk until the outlier is this many sigmas from the centre.
MOST_SIGMAS = 30
# In a stream, nothing counts as an outlier until more than this many rows were seen.
ROWS_BEFORE_OUTLIERS = 30
# A sigma of at most this fraction of the column's centre is taken for rounding error.
ROUNDING = 1e-13


class Scaling(NamedTuple):
    """Each column's centre and sigma, both (d,), and how many `rows` they come from.

    A constant column has a sigma of 0. It is standardised to zeros and gets no weight.
    A perceptron with no intercept has no threshold to absorb a shift, so its centre
    stays at 0, and a sigma is then the root mean square of the column.
    """

    rows: int
    centre: Array
    sigmas: Array

    @classmethod
    def standardise(cls, X: Array, centred: bool) -> Self:
        """Standardise the columns of X, (n, d), in place, and return the scaling.

        The centre is the mean of a subsample whose extremes are clipped, or 0 if not
        `centred`. A column with outliers takes its sigma from that subsample too, so
        an outlier sets neither. The outlier's whole row is then shrunk towards the
        centre, which leaves it on its side of any boundary that passes near the other
        rows.
        """
        # Take at most 256 evenly spaced rows, and clip about 2% at each end of each
        # column.
        subsample = np.sort(X[:: 1 + len(X) // 256], axis=0)
        clipped = (len(subsample) + 40) // 50
        subsample = subsample.clip(subsample[clipped], subsample[-1 - clipped])
        centre = subsample.mean(axis=0) * centred
        X -= centre
        robust_sigmas = _sigmas(subsample - centre, centre)
        sigmas = _sigmas(X, centre)
        has_outliers = (sigmas > OUTLIER_RATIO * robust_sigmas) & (robust_sigmas > 0)
        scaling = cls(len(X), centre, np.where(has_outliers, robust_sigmas, sigmas))
        X *= scaling.inverse_sigmas
        if has_outliers.any():
            farthest = abs(X[:, has_outliers]).max(axis=1, keepdims=True)
            X /= np.maximum(farthest / MOST_SIGMAS, 1)
        return scaling

    @classmethod
    def standardise_batch(cls, before: Self | None, X: Array, centred: bool) -> Self:
        """Standardise one more batch X, (n, d), in place, and return the new scaling.

        `before` is the scaling of the earlier batches, or None for the first. The new
        one has the running centre and sigmas of all the rows so far, X's included.
        """
        if before is None:
            return cls.standardise(X, centred)
        n = before.rows + len(X)
        X -= before.centre
        # Shrink the rows with outliers first, so that they cannot inflate the sigmas.
        is_known = (before.sigmas > 0) & (before.rows > ROWS_BEFORE_OUTLIERS)
        limits = np.where(is_known, MOST_SIGMAS * before.sigmas, np.inf)
        X /= np.maximum((abs(X) / limits).max(axis=1, keepdims=True), 1)
        shift = X.sum(axis=0) / n * centred
        X -= shift
        # Add the earlier rows' sum of squares about the new centre to this batch's.
        squares = (
            before.rows * (before.sigmas**2 + shift**2)
            + len(X) * _sigmas(X, before.centre) ** 2
        )
        sigmas = np.sqrt(squares / n)
        centre = before.centre + shift
        scaling = cls(n, centre, _without_rounding(sigmas, centre))
        X *= scaling.inverse_sigmas
        return scaling

    @property
    def inverse_sigmas(self) -> Array:
        """1 / sigma for each column, or 0 for a constant column."""
        return 1 / np.where(self.sigmas > 0, self.sigmas, np.inf)

    def to_standardised(self, units: Array) -> Array:
        """Convert units, (m, d + 1), from the original columns to the standardised."""
        weights = units[:, :-1]
        return np.c_[weights * self.sigmas, units[:, -1] - weights @ self.centre]

    def to_original(self, units: Array) -> Array:
        """Convert units, (m, d + 1), from the standardised columns to the original."""
        weights = units[:, :-1] * self.inverse_sigmas
        return np.c_[weights, units[:, -1] + weights @ self.centre]


def _sigmas(offsets: Array, centre: Array) -> Array:
    """Return each column's root mean square, (d,), of the `offsets`, (n, d).

    The offsets are the rows less the `centre`. A column that varies only by rounding
    gets 0. Raises ValueError if the squares overflow.
    """
    sigmas = np.sqrt(np.einsum("nd,nd->d", offsets, offsets) / len(offsets))
    if not np.isfinite(sigmas).all():
        raise ValueError("the inputs are too large to square: rescale them")
    return _without_rounding(sigmas, centre)


def _without_rounding(sigmas: Array, centre: Array) -> Array:
    """Return the sigmas, with 0 for each that is only the centre's rounding error."""
    return sigmas * (sigmas > ROUNDING * abs(centre))
