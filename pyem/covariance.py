"""The fourteen covariance structures, which the manual calls covariance types.

A covariance can be one variance (`Spherical`), a variance for each column (`Diagonal`)
or a whole matrix (`Matrix`). It can be free in each component, tied so that all share
it, or equal in only some of its volume, shape and orientation (Celeux and Govaert,
1995). mclust names each combination by three letters, which say whether those three are
Equal, Vary or are the Identity. All that differs between the structures is here, so no
other module asks which one it has.

Inside pyem, covariances always have a leading axis of m, which is k, or 1 if they are
tied. So they are (m,), (m, d) or (m, d, d). A method whose shapes begin with "..." also
takes a batch of mixtures, on further leading axes.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._kernel.passes import cholesky
from ._kernel.steps import Layout, layout_of
from .rows import Array
from .rows.arrays import as_parameter, one_of


@dataclass(frozen=True)
class Diagonal:
    """A variance for each column. The other two classes override what differs."""

    name: str
    tied: bool
    untied = "diag"  # the name of the structure that has this shape and no constraint
    correlated = False

    # Names

    @property
    def code(self) -> str:
        """mclust's three letters."""
        return CODES.get(self.name, self.name)

    @property
    def equalities(self) -> tuple[bool, ...]:
        """Whether the M-step must make the volumes, shapes and orientations equal.

        It is empty for the six structures in CODES, whose M-step has a closed form.
        """
        if self.name in CODES:
            return ()
        return tuple(letter == "E" for letter in self.name)

    def in_words(self, k: int, d: int) -> str:
        """Describe k components in d columns, as in "3 spheres, of equal volume"."""
        noun = "ellipsoid"
        if d == 1:
            noun = "Gaussian"
        elif self.code[1] == "I":
            noun = "sphere"
        words = f"{k} {noun}s" if k > 1 else f"{k} {noun}"
        if d > 1 and self.untied == "diag":
            words += " along the columns"
        aspects = ("volume", "shape", "orientation") if d > 1 else ("width",)
        traits = [
            f"{'equal' if letter == 'E' else 'varying'} {aspect}"
            for aspect, letter in zip(aspects, self.code)
            if letter != "I"
        ]
        return f"{words}, of {', '.join(traits)}" if k > 1 else words

    # Shapes and sizes

    def one_shape(self, d: int) -> tuple[int, ...]:
        """Return the shape of one covariance."""
        return (d,)

    def shape(self, k: int, d: int) -> tuple[int, ...]:
        """Return the shape of the covariances of k components."""
        return (1 if self.tied else k, *self.one_shape(d))

    def layout(self, k: int, d: int) -> Layout:
        """Return how the kernel packs such a mixture. One component shares nothing."""
        return layout_of(k, d, self.shape(k, d), self.equalities if k > 1 else ())

    def n_parameters(self, k: int, d: int) -> int:
        """Return the number of free parameters in all k covariances."""
        volume_shape_orientation = 1, d - 1, d * (d - 1) // 2
        copies = {"E": 1, "V": k, "I": 0}
        return sum(copies[c] * n for c, n in zip(self.code, volume_shape_orientation))

    def block_size(self, d: int) -> int:
        """Return how many columns may be correlated with each other.

        An estimate from no more rows than this is singular.
        """
        return 1

    def rows_needed(self, k: int, d: int) -> int:
        """Return the fewest rows that can give every covariance an estimate."""
        if "V" in self.code[1:]:
            return k * (1 + self.block_size(d))
        return k + self.block_size(d)

    def columns_per_variance(self, d: int) -> int:
        """Return how many columns' squares the kernel adds into one second moment."""
        return 1

    # To and from other shapes

    def public(self, covariances: Array) -> Array:
        """Return them in scikit-learn's shape, where a tied one has no leading axis."""
        return covariances[0, ...] if self.tied else covariances

    def checked(self, values: Any, name: str, k: int, d: int) -> Array:
        """Return a user's covariances or precisions with their leading axis.

        Raises a ValueError that uses `name`, unless they are positive definite.
        """
        shape = self.shape(k, d)
        public_shape = shape[1:] if self.tied else shape
        array = as_parameter(values, name, public_shape).reshape(shape)
        if not (self.diagonal(array) > 1e-300).all():
            raise ValueError(f"{name} must be positive, or positive definite")
        return array

    def diagonal(self, covariances: Array) -> Array:
        """Return the variances, (..., m, d). A sphere's are (..., m, 1)."""
        return covariances

    def matrices(self, covariances: Array, d: int) -> Array:
        """Return them as whole matrices, (m, d, d)."""
        return self.diagonal(covariances)[:, :, None] * np.eye(d)

    def from_variances(self, variances: Array) -> Array:
        """Return the covariance that is nearest to each set of variances (..., d)."""
        return variances

    def pool(self, values: Array, axis: int = 0) -> Array:
        """Add up the values of components that share a covariance, along this axis."""
        return values.sum(axis, keepdims=True) if self.tied else values

    def as_factors(self, values: Array) -> Array:
        """Reshape a number for each covariance, (..., m), so that it multiplies it."""
        return values[..., None]

    def outer_products(self, vectors: Array) -> Array:
        """Return v v' for each component's v in (k, d), in the covariances' shape."""
        return self.pool(vectors * vectors)

    # Other sets of columns

    def marginal(self, covariances: Array, columns: Array) -> Array:
        """Return the covariances of only these columns, in this order."""
        return np.ascontiguousarray(covariances[:, columns])

    def regression(
        self, covariances: Array, given: Array, rest: Array
    ) -> tuple[Array | None, Array]:
        """Regress the `rest` of the columns on the `given` ones.

        Returns the slopes (m, rest, given), or None if they are all 0, and the
        covariances of the rest that remain.
        """
        return None, self.marginal(covariances, rest)

    def extended(self, covariances: Array, loadings: Array, variances: Array) -> Array:
        """Return the covariances with a new column for each of `variances` (m, new).

        A new column is an independent error of that variance. The first few also have
        a linear function of the old columns added, by a row of `loadings` (few, d).
        """
        more = variances.copy()
        more[:, : len(loadings)] += covariances @ np.square(loadings).T
        return np.hstack((covariances, more))

    def uncorrelated(self, covariances: Array, columns: list[int]) -> list[int]:
        """Return those of the columns that are correlated with no other column."""
        return columns

    # Factors and inverses

    def scales(self, covariances: Array) -> Array:
        """Return what a pass reads: the variances, or the lower Cholesky factors."""
        return covariances

    def factor(self, covariances: Array) -> tuple[Array, Array]:
        """Return the scales, and the conditional variances in the diagonal's shape.

        A column's conditional variance is what is left of its variance when all the
        other columns are known. They are all 0 for a singular matrix.
        """
        return covariances, self.diagonal(covariances)

    def is_near_singular(
        self, covariances: Array, conditional: Array, floor: Array, least_ratio: float
    ) -> Array:
        """Return whether each covariance is too narrow in some direction, (..., m).

        It is if a `conditional` variance is no more than the column's `floor` (d,), or
        than `least_ratio` of the column's variance. The M-step applies the same rule.
        """
        least = self.diagonal(self.from_variances(floor[None]))
        least = np.maximum(least, least_ratio * self.diagonal(covariances))
        return np.logical_or.reduce(conditional <= least, -1)

    def inverse(self, covariances: Array) -> Array:
        """Return the precisions, in the same shape."""
        return 1 / covariances

    def precisions_cholesky(self, covariances: Array) -> Array:
        """Return scikit-learn's factors U, for which U U' is the precision."""
        return covariances**-0.5

    def from_precisions_cholesky(self, factors: Array) -> Array:
        """Return the covariances that `precisions_cholesky` would have been given."""
        return factors**-2.0

    # Densities

    def log_determinants(self, scales: Array, d: int) -> Array:
        """Return ln det(covariance) for each of the scales, (..., m)."""
        return np.add.reduce(np.log(scales), -1)

    def trace(self, precisions: Array, scatters: Array, d: int) -> Array:
        """Return tr(precision scatter) for each covariance, (..., m)."""
        return np.add.reduce(scatters * precisions, -1)

    def log_gamma(self, degrees: Array, d: int) -> Array:
        """Return ln of the gamma function in an inverse-Wishart's normaliser.

        That is for each of these degrees of freedom, and up to a constant.
        """
        return d * lgamma(degrees / 2)

    def from_standard(self, standard: Array, scale: Array) -> Array:
        """Turn standard normal rows (n, d) into rows with one scale's covariance."""
        return standard * np.sqrt(scale)


class Spherical(Diagonal):
    """One variance for all the columns."""

    untied = "spherical"

    def one_shape(self, d: int) -> tuple[int, ...]:
        return ()

    def columns_per_variance(self, d: int) -> int:
        return d

    def diagonal(self, covariances: Array) -> Array:
        return covariances[..., None]

    def from_variances(self, variances: Array) -> Array:
        return np.add.reduce(variances, -1) / variances.shape[-1]

    def as_factors(self, values: Array) -> Array:
        return values

    def outer_products(self, vectors: Array) -> Array:
        return self.pool(np.vecdot(vectors, vectors)) / vectors.shape[1]

    def marginal(self, covariances: Array, columns: Array) -> Array:
        return covariances

    def extended(self, covariances: Array, loadings: Array, variances: Array) -> Array:
        return covariances

    def log_determinants(self, scales: Array, d: int) -> Array:
        return d * np.log(scales)

    def trace(self, precisions: Array, scatters: Array, d: int) -> Array:
        return d * scatters * precisions

    def log_gamma(self, degrees: Array, d: int) -> Array:
        return lgamma(d * degrees / 2) - d * degrees / 2 * math.log(d)


class Matrix(Diagonal):
    """Variances and correlations."""

    untied = "full"
    correlated = True

    def one_shape(self, d: int) -> tuple[int, ...]:
        return d, d

    def block_size(self, d: int) -> int:
        return d

    def checked(self, values: Any, name: str, k: int, d: int) -> Array:
        """Also refuse matrices that are not symmetric to five digits."""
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

    def as_factors(self, values: Array) -> Array:
        return values[..., None, None]

    def outer_products(self, vectors: Array) -> Array:
        if self.tied:  # einsum avoids BLAS, whose threads would spin through a pass.
            return np.einsum("ka,kb->ab", vectors, vectors)[None]
        return vectors[:, :, None] * vectors[:, None]

    def marginal(self, covariances: Array, columns: Array) -> Array:
        return np.ascontiguousarray(covariances[:, columns[:, None], columns])

    def regression(
        self, covariances: Array, given: Array, rest: Array
    ) -> tuple[Array | None, Array]:
        """Read the regression off a Cholesky factor that has the given columns first.

        If that is [[A, 0], [B, C]], the slopes are B inverse(A), and C C' remains.
        """
        ordered, g = self.marginal(covariances, np.append(given, rest)), len(given)
        inverses = np.empty(ordered.shape)
        L = cholesky(ordered, inverse_factors=inverses)
        return L[:, g:, :g] @ inverses[:, :g, :g].mT, L[:, g:, g:] @ L[:, g:, g:].mT

    def extended(self, covariances: Array, loadings: Array, variances: Array) -> Array:
        """Also widen any error that would be lost to rounding in a wide component."""
        loadings = np.pad(loadings, ((0, variances.shape[1] - len(loadings)), (0, 0)))
        across = loadings @ covariances
        corner = across @ loadings.T
        variances = np.maximum(variances, 1e-9 * self.diagonal(corner))
        corner = (corner + corner.mT) / 2 + self.from_variances(variances)
        return np.block([[covariances, across.mT], [across, corner]])

    def uncorrelated(self, covariances: Array, columns: list[int]) -> list[int]:
        # Such a column's row has only its variance in each matrix.
        m = len(covariances)
        return [a for a in columns if np.count_nonzero(covariances[:, a]) == m]

    def scales(self, covariances: Array) -> Array:
        return cholesky(covariances)

    def factor(self, covariances: Array) -> tuple[Array, Array]:
        conditional = np.empty(covariances.shape[:-1])
        return cholesky(covariances, conditional_variances=conditional), conditional

    def inverse(self, covariances: Array) -> Array:
        precisions = np.empty(covariances.shape)
        cholesky(covariances, precisions=precisions)
        return precisions

    def precisions_cholesky(self, covariances: Array) -> Array:
        factors = np.empty(covariances.shape)
        cholesky(covariances, inverse_factors=factors)
        return factors

    def from_precisions_cholesky(self, factors: Array) -> Array:
        inverse = np.linalg.inv(factors)
        return inverse.mT @ inverse

    def log_determinants(self, scales: Array, d: int) -> Array:
        return 2 * np.add.reduce(np.log(self.diagonal(scales)), -1)

    def trace(self, precisions: Array, scatters: Array, d: int) -> Array:
        return np.einsum("...ab,...ab", precisions, scatters)

    def log_gamma(self, degrees: Array, d: int) -> Array:
        """Return SUM_a ln Gamma((degrees - a) / 2), for a from 0 to d - 1.

        Gamma(x + 1) is x Gamma(x), so the two least terms give all the others by
        logarithms, which are much quicker to compute.
        """
        a, least = np.arange(d - 2), (degrees - d + 1) / 2
        logs = np.log(least[..., None] + a / 2) @ ((d - 1 - a) // 2 * 1.0)
        return (d + 1) // 2 * lgamma(least) + d // 2 * lgamma(least + 0.5) + logs

    def from_standard(self, standard: Array, scale: Array) -> Array:
        return standard @ scale.T


def lgamma(values: Array) -> Array:
    """Return ln Gamma of each value, which NumPy has no function for."""
    logs = map(math.lgamma, values.ravel().tolist())
    return np.fromiter(logs, float, values.size).reshape(values.shape)


Structure = Diagonal  # Any of the three classes.

# mclust's codes for the six structures that also have a name.
CODES = {
    "tied-spherical": "EII",
    "spherical": "VII",
    "tied-diag": "EEI",
    "diag": "VVI",
    "tied": "EEE",
    "full": "VVV",
}
# Every structure by its name, with the simplest first.
STRUCTURES = {
    structure.name: structure
    for structure in (
        Spherical("tied-spherical", tied=True),
        Spherical("spherical", tied=False),
        Diagonal("tied-diag", tied=True),
        *(Diagonal(name, tied=False) for name in ("VEI", "EVI", "diag")),
        Matrix("tied", tied=True),
        *(Matrix(name, tied=False) for name in ("VEE", "EVE", "VVE")),
        *(Matrix(name, tied=False) for name in ("EEV", "VEV", "EVV", "full")),
    )
}
BY_NAME_OR_CODE = STRUCTURES | {each.code: each for each in STRUCTURES.values()}


def structure_named(name: Any) -> Structure:
    """Return the structure that a user's `covariance_type` names."""
    return BY_NAME_OR_CODE[one_of(name, "covariance_type", BY_NAME_OR_CODE)]
