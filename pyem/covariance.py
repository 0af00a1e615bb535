"""The six covariance types: three shapes, each tied across components or not.

Inside pyem, covariances always have a leading axis: k, or 1 when tied.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._kernel import Array, cholesky
from .rows.arrays import as_parameter, one_of

# A matrix cannot hold an eigenvalue below this share of its diagonal to even 4 digits.
THINNEST = 1e-12


@dataclass(frozen=True)
class Diagonal:
    """A variance for each column."""

    name: str
    tied: bool
    axes = 1

    @property
    def untied(self) -> str:
        return ("spherical", "diag", "full")[self.axes]

    def shape(self, k: int, d: int) -> tuple[int, ...]:
        return (1 if self.tied else k,) + (d,) * self.axes

    def public(self, covariances: Array) -> Array:
        """As in scikit-learn, where a tied type has no leading axis."""
        return covariances[0, ...] if self.tied else covariances

    def checked(self, values: Any, name: str, k: int, d: int) -> Array:
        """A user's covariances or precisions, in the inside shape."""
        shape = self.shape(k, d)
        array = as_parameter(values, name, shape[self.tied :]).reshape(shape)
        if not (self.diagonal(array) > 1e-300).all():
            raise ValueError(f"{name} must be positive, or positive definite")
        return array

    def pool(self, values: Array) -> Array:
        return values.sum(axis=0, keepdims=True) if self.tied else values

    def square(self, rows: Array) -> Array:
        """Each component's row times its transpose, reduced to this shape."""
        return self.pool(rows * rows)

    def divide(self, scatter: Array, count: Array, d: int) -> Array:
        return scatter / count[:, None]

    def diagonal(self, covariances: Array) -> Array:
        return covariances

    def matrices(self, covariances: Array, d: int) -> Array:
        return self.diagonal(covariances)[:, :, None] * np.eye(d)

    def from_variances(self, variances: Array) -> Array:
        return variances

    def isotropic(self, variances: Array, d: int) -> Array:
        """Round components with these variances or, if tied, their mean."""
        variances = variances.mean(keepdims=True) if self.tied else variances
        return np.multiply.outer(variances, self.from_variances(np.ones(d)))

    def marginal(self, covariances: Array, columns: Array) -> Array:
        return np.ascontiguousarray(covariances[:, columns])

    def n_parameters(self, d: int) -> int:
        return d

    def scales(self, covariances: Array) -> Array:
        """What the kernel reads: variances, or lower Cholesky factors."""
        return covariances

    def inverse(self, covariances: Array) -> Array:
        return 1 / covariances

    def precisions_cholesky(self, covariances: Array) -> Array:
        return covariances**-0.5

    def from_precisions_cholesky(self, factors: Array) -> Array:
        return factors**-2.0

    def log_determinants(self, scales: Array, d: int) -> Array:
        return np.log(scales).sum(axis=1)

    def colour(self, noise: Array, scale: Array) -> Array:
        """Turn standard normal rows into ones with this component's covariance."""
        return noise * np.sqrt(scale)

    def scales_above(self, covariances: Array, floor: Array) -> Array | None:
        """Their scales, if all are above `floor`, a variance for each column."""
        low = np.count_nonzero(covariances <= self.from_variances(floor))
        return None if low else covariances

    def clip(self, covariance: Array, floor: Array, old: Array | None) -> Array:
        """The likeliest covariance that is not below the floor.

        Where `old` was lower already, it stays allowed, or the likelihood could fall.
        """
        least = self.from_variances(floor)
        return np.maximum(covariance, least if old is None else np.minimum(least, old))

    def floored(
        self, covariances: Array, floor: Array, old: Array | None
    ) -> tuple[Array, Array, list[int]]:
        """The covariances raised to the floor, their scales, and which are on it."""
        scales = self.scales_above(covariances, floor)
        if scales is not None:
            return covariances, scales, []
        raised, low = covariances.copy(), []
        for j in range(len(raised)):
            if self.scales_above(raised[j : j + 1], floor) is None:
                raised[j] = self.clip(raised[j], floor, None if old is None else old[j])
                low.append(j)
        return raised, self.scales(raised), low


class Spherical(Diagonal):
    """One variance for all columns."""

    axes = 0

    def square(self, rows: Array) -> Array:
        return self.pool(np.vecdot(rows, rows))

    def divide(self, scatter: Array, count: Array, d: int) -> Array:
        return scatter / (d * count)

    def diagonal(self, covariances: Array) -> Array:
        return covariances[:, None]

    def from_variances(self, variances: Array) -> Array:
        return variances.sum() / len(variances)

    def n_parameters(self, d: int) -> int:
        return 1

    def log_determinants(self, scales: Array, d: int) -> Array:
        return d * np.log(scales)


class Matrix(Diagonal):
    """Variances and correlations."""

    axes = 2

    def checked(self, values: Any, name: str, k: int, d: int) -> Array:
        array = super().checked(values, name, k, d)
        sigmas = np.sqrt(self.diagonal(array))
        if (abs(array - array.mT) > 1e-5 * sigmas[:, :, None] * sigmas[:, None]).any():
            raise ValueError(f"{name} must be symmetric")
        array = (array + array.mT) / 2
        if cholesky(array) is None:
            raise ValueError(f"{name} must be positive definite")
        return array

    def square(self, rows: Array) -> Array:
        if self.tied:  # Not by BLAS, whose threads would spin through the next pass.
            return np.einsum("ka,kb->ab", rows, rows)[None]
        return rows[:, :, None] * rows[:, None]

    def divide(self, scatter: Array, count: Array, d: int) -> Array:
        return scatter / count[:, None, None]

    def diagonal(self, covariances: Array) -> Array:
        return covariances.diagonal(0, 1, 2)

    def matrices(self, covariances: Array, d: int) -> Array:
        return covariances

    def from_variances(self, variances: Array) -> Array:
        return np.diag(variances)

    def marginal(self, covariances: Array, columns: Array) -> Array:
        return np.ascontiguousarray(covariances[:, columns[:, None], columns])

    def n_parameters(self, d: int) -> int:
        return d * (d + 1) // 2

    def scales(self, covariances: Array) -> Array:
        factors = cholesky(covariances)
        if factors is None:
            raise ValueError("a covariance matrix is too near singular to factor")
        return factors

    def inverse(self, covariances: Array) -> Array:
        factors = self.precisions_cholesky(covariances)
        inverse = factors @ factors.mT
        return (inverse + inverse.mT) / 2

    def precisions_cholesky(self, covariances: Array) -> Array:
        # Inverting an upper triangle needs no pivoting, so any column scaling is safe.
        return np.linalg.inv(self.scales(covariances).mT)

    def from_precisions_cholesky(self, factors: Array) -> Array:
        inverse = np.linalg.inv(factors)
        return inverse.mT @ inverse

    def log_determinants(self, scales: Array, d: int) -> Array:
        return 2 * np.log(self.diagonal(scales)).sum(axis=1)

    def colour(self, noise: Array, scale: Array) -> Array:
        return noise @ scale.T

    def scales_above(self, covariances: Array, floor: Array) -> Array | None:
        return cholesky(covariances, floor, THINNEST)

    def clip(self, covariance: Array, floor: Array, old: Array | None) -> Array:
        """Raise the eigenvalues, in units of the floor, to at least 1."""
        unit = np.sqrt(floor + THINNEST * np.maximum(covariance.diagonal(), 0))
        units = np.outer(unit, unit)
        scatter = covariance / units
        values, vectors = np.linalg.eigh(scatter)
        root = vectors * np.sqrt(np.maximum(values, 1))
        clipped = root @ root.T

        def misfit(matrix: Array) -> float:
            factor = cholesky(matrix[None])
            if factor is None:
                return np.inf
            inverse = np.linalg.inv(factor[0].T)
            trace = np.vdot(inverse, scatter @ inverse)
            return float(self.log_determinants(factor, len(unit))[0] + trace)

        # This floor moves with the matrix, and what sits on it may be good to only 4
        # digits. So keep the old matrix unless the new is clearly likelier.
        noise = 1e-15 * len(unit) * values[-1]
        if old is not None and misfit(old / units) < misfit(clipped) + noise:
            return old
        return clipped * units


Form = Diagonal
FORMS = {
    form.name: form
    for form in (
        Spherical("spherical", tied=False),
        Diagonal("diag", tied=False),
        Matrix("full", tied=False),
        Spherical("tied-spherical", tied=True),
        Diagonal("tied-diag", tied=True),
        Matrix("tied", tied=True),
    )
}


def form_named(name: Any) -> Form:
    return FORMS[one_of(name, "covariance_type", FORMS)]
