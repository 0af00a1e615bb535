"""The fourteen covariance types: three shapes, each free, tied, or partly equal.

Inside pyem, covariances always have a leading axis: k, or 1 when tied. All that differs
between the types is here, so no other module asks which one it has. What the judge
needs also takes a stack of mixtures, on one more leading axis.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._kernel import cholesky
from .rows import Array
from .rows.arrays import as_parameter, one_of
from .rows.threads import product

# A matrix cannot hold a variance below this share of its diagonal to even 4 digits.
THINNEST = 1e-12
THINNEST_WITH_HOLES = 1e-8  # Filling in missing cells loses the cube of that ratio.


@dataclass(frozen=True)
class Diagonal:
    """A variance for each column."""

    name: str
    tied: bool
    untied = "diag"
    correlated = False

    # Names. In mclust's code, volume, shape and orientation are Equal, Vary or are the
    # Identity.

    @property
    def code(self) -> str:
        return CODES.get(self.name, self.name)

    @property
    def equal(self) -> tuple[bool, ...]:
        """Which of the three must be made equal, after a pass that keeps them apart."""
        return (
            () if self.name in CODES else tuple(letter == "E" for letter in self.name)
        )

    def in_words(self, k: int, d: int) -> str:
        noun = (
            "Gaussian" if d == 1 else "sphere" if self.code[1] == "I" else "ellipsoid"
        )
        words = (
            f"{k} {noun}"
            + "s" * (k > 1)
            + " along the columns" * (d > 1 and self.untied == "diag")
        )
        parts = ("volume", "shape", "orientation") if d > 1 else ("width",)
        traits = [
            f"{'equal' if c == 'E' else 'varying'} {p}"
            for p, c in zip(parts, self.code)
            if c != "I"
        ]
        return f"{words}, of {', '.join(traits)}" if k > 1 else words

    # Shapes and sizes

    def one_shape(self, d: int) -> tuple[int, ...]:
        return (d,)

    def shape(self, k: int, d: int) -> tuple[int, ...]:
        return (1 if self.tied else k, *self.one_shape(d))

    def n_parameters(self, k: int, d: int) -> int:
        """In all k covariances."""
        sizes = 1, d - 1, d * (d - 1) // 2
        return sum({"E": 1, "V": k, "I": 0}[c] * n for c, n in zip(self.code, sizes))

    def rows_needed(self, k: int, d: int) -> int:
        """For every covariance to have an estimate."""
        return k * (1 + self.span(d)) if "V" in self.code[1:] else k + self.span(d)

    def span(self, d: int) -> int:
        """An estimate needs more rows than this."""
        return 1

    def cost(self, k: int, d: int) -> float:
        """Roughly the nanoseconds that a pass spends on one row."""
        return k * (0.5 + 0.08 * d)

    def cost_of_holes(self, k: int, d: int, holes: Array) -> Array:
        """The same, for rows with so many missing cells."""
        return self.cost(k, d) + (k + 8) * holes

    # To and from other shapes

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

    def diagonal(self, covariances: Array) -> Array:
        return covariances

    def matrices(self, covariances: Array, d: int) -> Array:
        return self.diagonal(covariances)[:, :, None] * np.eye(d)

    def from_variances(self, variances: Array) -> Array:
        """The nearest covariance to a variance for each column, or to rows of them."""
        return variances

    def by_column(self, values: Array, d: int) -> Array:
        return values

    def marginal(self, covariances: Array, columns: Array) -> Array:
        return np.ascontiguousarray(covariances[:, columns])

    def regression(
        self, covariances: Array, given: Array, rest: Array
    ) -> tuple[Array | None, Array]:
        """Any slopes of the `rest` on the `given` columns, and the covariances left."""
        return None, self.marginal(covariances, rest)

    def extended(self, covariances: Array, loadings: Array, noise: Array) -> Array:
        """With more columns: noise, plus in the first `loadings` times the old."""
        more = np.tile(noise, (len(covariances), 1))
        more[:, : len(loadings)] += covariances @ np.square(loadings).T
        return np.hstack((covariances, more))

    def uncorrelated(self, covariances: Array, columns: list[int]) -> list[int]:
        """Those of the columns that vary with no other."""
        return columns

    # The M-step

    def pool(self, values: Array, axis: int = 0) -> Array:
        """From each component's values to each covariance's."""
        return values.sum(axis, keepdims=True) if self.tied else values

    def each(self, values: Array) -> Array:
        """A number for each covariance, shaped to multiply it."""
        return values[..., None]

    def square(self, rows: Array) -> Array:
        """Each component's row times its transpose, reduced to this shape."""
        return self.pool(rows * rows)

    def summed(self, d: int) -> int:
        """How many columns' squares the kernel adds into one second moment."""
        return 1

    def factor(self, covariances: Array) -> tuple[Array, Array]:
        """The scales that the kernel reads, and the residuals.

        Scales are variances, or lower Cholesky factors. A residual is a column's
        variance given all the others, and is 0 in a singular matrix.
        """
        return covariances, self.diagonal(covariances)

    def thin(
        self, covariances: Array, residuals: Array, floor: Array, thinnest: float
    ) -> Array:
        """Marks residuals not above `floor`, or `thinnest` of their variance."""
        return residuals <= self.from_variances(floor)

    def information(
        self, covariances: Array, means: Array, changes: Array
    ) -> tuple[Array, Array]:
        """P times each of some means, and P C P for each change C. P is the inverse."""
        columns = self.summed(means.shape[1])
        changes = changes / covariances / covariances * columns
        return means / self.diagonal(covariances), changes

    # Densities

    def inverse(self, covariances: Array) -> Array:
        return 1 / covariances

    def precisions_cholesky(self, covariances: Array) -> Array:
        return covariances**-0.5

    def from_precisions_cholesky(self, factors: Array) -> Array:
        return factors**-2.0

    def log_determinants(self, scales: Array, d: int) -> Array:
        return np.add.reduce(np.log(scales), -1)

    def trace(self, covariances: Array, scatter: Array, d: int) -> Array:
        """tr(inverse(covariance) scatter), for each covariance."""
        return np.add.reduce(scatter / covariances, -1)

    def log_gamma(self, freedom: Array, d: int) -> Array:
        """The gamma function in an inverse-Wishart's normaliser, up to a constant."""
        return d * lgamma(freedom / 2)

    def colour(self, noise: Array, scale: Array) -> Array:
        """Turn standard normal rows into ones with this component's covariance."""
        return noise * np.sqrt(scale)


class Spherical(Diagonal):
    """One variance for all columns."""

    untied = "spherical"

    def one_shape(self, d: int) -> tuple[int, ...]:
        return ()

    def diagonal(self, covariances: Array) -> Array:
        return covariances[..., None]

    def from_variances(self, variances: Array) -> Array:
        return np.add.reduce(variances, -1) / variances.shape[-1]

    def by_column(self, values: Array, d: int) -> Array:
        return np.repeat(values[:, None], d, axis=1)

    def marginal(self, covariances: Array, columns: Array) -> Array:
        return covariances

    def extended(self, covariances: Array, loadings: Array, noise: Array) -> Array:
        return covariances

    def each(self, values: Array) -> Array:
        return values

    def square(self, rows: Array) -> Array:
        return self.pool(np.vecdot(rows, rows)) / rows.shape[1]

    def summed(self, d: int) -> int:
        return d

    def log_determinants(self, scales: Array, d: int) -> Array:
        return d * np.log(scales)

    def trace(self, covariances: Array, scatter: Array, d: int) -> Array:
        return d * scatter / covariances

    def log_gamma(self, freedom: Array, d: int) -> Array:
        return lgamma(d * freedom / 2) - d * freedom / 2 * math.log(d)


class Matrix(Diagonal):
    """Variances and correlations."""

    untied = "full"
    correlated = True

    def one_shape(self, d: int) -> tuple[int, ...]:
        return d, d

    def span(self, d: int) -> int:
        return d

    def cost(self, k: int, d: int) -> float:
        return super().cost(k, d) + 0.025 * d * d * (1 if self.tied else k)

    def cost_of_holes(self, k: int, d: int, holes: Array) -> Array:
        return k * 0.025 * d * d + (k + 8) * holes * (d + holes * holes) / 4

    def checked(self, values: Any, name: str, k: int, d: int) -> Array:
        array = super().checked(values, name, k, d)
        sigmas = np.sqrt(self.diagonal(array))
        if (abs(array - array.mT) > 1e-5 * sigmas[:, :, None] * sigmas[:, None]).any():
            raise ValueError(f"{name} must be symmetric")
        array = (array + array.mT) / 2
        if not self.factor(array)[1].all():
            raise ValueError(f"{name} must be positive definite")
        return array

    def diagonal(self, covariances: Array) -> Array:
        return covariances.diagonal(0, -2, -1)

    def matrices(self, covariances: Array, d: int) -> Array:
        return covariances

    def from_variances(self, variances: Array) -> Array:
        *others, d = variances.shape
        flat = np.zeros((*others, d * d))
        flat[..., :: d + 1] = variances
        return flat.reshape(*others, d, d)

    def marginal(self, covariances: Array, columns: Array) -> Array:
        return np.ascontiguousarray(covariances[:, columns[:, None], columns])

    def regression(
        self, covariances: Array, given: Array, rest: Array
    ) -> tuple[Array | None, Array]:
        ordered, g = self.marginal(covariances, np.append(given, rest)), len(given)
        inverses = np.empty(ordered.shape)
        L = np.tril(cholesky(ordered, inverses)[0])
        return L[:, g:, :g] @ inverses[:, :g, :g].mT, L[:, g:, g:] @ L[:, g:, g:].mT

    def extended(self, covariances: Array, loadings: Array, noise: Array) -> Array:
        loadings = np.pad(loadings, ((0, len(noise) - len(loadings)), (0, 0)))
        across = loadings @ covariances
        corner = across @ loadings.T
        # A very wide component, as a start may be, would round the noise away.
        noise = np.maximum(noise, 1000 * THINNEST * self.diagonal(corner))
        corner = (corner + corner.mT) / 2 + self.from_variances(noise)
        return np.block([[covariances, across.mT], [across, corner]])

    def uncorrelated(self, covariances: Array, columns: list[int]) -> list[int]:
        return [
            a
            for a in columns
            if np.count_nonzero(covariances[:, a]) == len(covariances)
        ]

    def each(self, values: Array) -> Array:
        return values[..., None, None]

    def square(self, rows: Array) -> Array:
        if self.tied:  # Not by BLAS, whose threads would spin through the next pass.
            return np.einsum("ka,kb->ab", rows, rows)[None]
        return rows[:, :, None] * rows[:, None]

    def factor(self, covariances: Array) -> tuple[Array, Array]:
        return cholesky(covariances)

    def thin(
        self, covariances: Array, residuals: Array, floor: Array, thinnest: float
    ) -> Array:
        return residuals <= np.maximum(floor, thinnest * self.diagonal(covariances))

    def information(
        self, covariances: Array, means: Array, changes: Array
    ) -> tuple[Array, Array]:
        P = self.inverse(covariances)
        return np.einsum("...ab,...b", P, means), product(product(P, changes), P)

    def inverse(self, covariances: Array) -> Array:
        factors = self.precisions_cholesky(covariances)
        inverse = product(factors, factors.mT)
        return (inverse + inverse.mT) / 2

    def precisions_cholesky(self, covariances: Array) -> Array:
        factors = np.empty(covariances.shape)
        cholesky(covariances, factors)
        return factors

    def from_precisions_cholesky(self, factors: Array) -> Array:
        inverse = np.linalg.inv(factors)
        return inverse.mT @ inverse

    def log_determinants(self, scales: Array, d: int) -> Array:
        return 2 * np.add.reduce(np.log(self.diagonal(scales)), -1)

    def trace(self, covariances: Array, scatter: Array, d: int) -> Array:
        return np.einsum("...ab,...ab", self.inverse(covariances), scatter)

    def log_gamma(self, freedom: Array, d: int) -> Array:
        # SUM_a ln Gamma((freedom - a) / 2), from its two least terms: Gamma(x + 1) is
        # x Gamma(x), and a logarithm is much the quicker.
        a, least = np.arange(d - 2), (freedom - d + 1) / 2
        logs = np.log(least[..., None] + a / 2) @ ((d - 1 - a) // 2 * 1.0)
        return (d + 1) // 2 * lgamma(least) + d // 2 * lgamma(least + 0.5) + logs

    def colour(self, noise: Array, scale: Array) -> Array:
        return noise @ scale.T


def lgamma(values: Array) -> Array:
    logs = map(math.lgamma, values.ravel().tolist())
    return np.fromiter(logs, float, values.size).reshape(values.shape)


Form = Diagonal
CODES = {
    "tied-spherical": "EII",
    "spherical": "VII",
    "tied-diag": "EEI",
    "diag": "VVI",
    "tied": "EEE",
    "full": "VVV",
}
# The simplest first.
FORMS = {
    form.name: form
    for form in (
        Spherical("tied-spherical", tied=True),
        Spherical("spherical", tied=False),
        Diagonal("tied-diag", tied=True),
        *(Diagonal(name, tied=False) for name in ("VEI", "EVI", "diag")),
        Matrix("tied", tied=True),
        *(Matrix(name, tied=False) for name in ("VEE", "EVE", "VVE")),
        *(Matrix(name, tied=False) for name in ("EEV", "VEV", "EVV", "full")),
    )
}
NAMED = FORMS | {form.code: form for form in FORMS.values()}


def form_named(name: Any) -> Form:
    return NAMED[one_of(name, "covariance_type", NAMED)]
