"""A mixture's parameters, and what one pass of the kernel can say about points."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .._kernel import BY_ROW, Components
from ..covariance import FORMS, Form
from ..rows import Array
from ..rows.chunks import LONGEST, Chunk, Rows

EMPTY = 1e-100  # A component with a smaller share of the rows has none.
SOME_NOISE = 0.05  # the weight that it starts with, if a start leaves it none
NEGLIGIBLE = 1e-22  # times P(j). The M-step may leave out smaller posteriors,
MANY = 12  # which is worth looking for with so many components and columns.

_VARIANCE = np.array([0.5 / np.pi])
_ROUND: Any = _VARIANCE, _VARIANCE, (), _VARIANCE[:, None]


class Mixture:
    """`scales` and `residuals`, if known, are what `form.factor` gives.

    With a `box` of lows and highs, the weight that the Gaussians leave is noise in it.
    A stack of mixtures has one more leading axis. It can be judged, but meets no rows.
    """

    frame: Array | None = (
        None  # volumes, shapes and axes, for a form that constrains them
    )

    def __init__(
        self,
        form: Form,
        weights: Array,
        means: Array,
        covariances: Array,
        scales: Array | None = None,
        collapsed: Sequence[int] = (),
        residuals: Array | None = None,
        box: Array | None = None,
    ) -> None:
        if scales is None or residuals is None:
            scales, residuals = form.factor(covariances)
            if np.count_nonzero(residuals) < residuals.size:
                raise ValueError("a covariance matrix is too near singular to factor")
        self.form, self.weights, self.means = form, weights, means
        self.covariances, self.collapsed = covariances, collapsed
        self.scales, self.residuals = scales, residuals
        self.box, (self.k, self.d) = box, means.shape[-2:]
        self.cost = form.cost(self.k, self.d)
        self._door: Components | None = None  # Many a mixture never meets a row.

    @cached_property
    def flat(self) -> Array:
        """The parameters, end to end."""
        return np.concatenate((self.weights, self.means, self.covariances), axis=None)

    @property
    def _components(self) -> Components:
        if self._door is None:
            self._door = Components(self.weights, self.means, self.scales, self.box)
        return self._door

    def __reduce__(self) -> tuple[Any, ...]:
        parameters = self.form, self.weights, self.means, self.covariances
        return Mixture, (
            *parameters,
            self.scales,
            self.collapsed,
            self.residuals,
            self.box,
        )

    def replace(
        self, weights: Array | None = None, means: Array | None = None
    ) -> "Mixture":
        """The same covariances, with other weights or means, or with copies of them."""
        weights = self.weights.copy() if weights is None else weights
        means = self.means.copy() if means is None else means
        factors = self.scales, (), self.residuals
        new = Mixture(self.form, weights, means, self.covariances, *factors, self.box)
        new.frame = self.frame
        return new

    def member(self, s: int | list[int] | slice) -> "Mixture":
        """One of a stack, or a smaller stack."""
        parameters = self.weights[s], self.means[s], self.covariances[s]
        factors = self.scales[s], (), self.residuals[s]
        new = Mixture(self.form, *parameters, *factors, self.box)
        new.frame = None if self.frame is None else self.frame[s]
        return new

    def with_box(self, box: Array | None) -> "Mixture":
        new = self.replace()
        new.box = box
        return new

    @property
    def noise_weight(self) -> float:
        return 0.0 if self.box is None else max(0.0, 1 - sum(self.weights.tolist()))

    def is_valid(self) -> bool:
        weights = self.weights.tolist()
        total = sum(weights) + np.add.reduce(self.means, None)
        return math.isfinite(total) and min(weights) >= 0

    def marginal(self, columns: Array) -> "Mixture":
        means = np.ascontiguousarray(self.means[:, columns])
        covariances = self.form.marginal(self.covariances, columns)
        box = None if self.box is None else np.ascontiguousarray(self.box[:, columns])
        return Mixture(self.form, self.weights, means, covariances, box=box)

    def conditional(
        self, given: Array, values: Array, rest: Array, weights: Array
    ) -> "Mixture":
        """Of the `rest` of the columns. The weights are the values' posteriors."""
        slopes, covariances = self.form.regression(self.covariances, given, rest)
        offsets = (values - self.means[:, given])[:, :, None]
        means = self.means[:, rest] + (
            0 if slopes is None else (slopes @ offsets)[:, :, 0]
        )
        box = None if self.box is None else np.ascontiguousarray(self.box[:, rest])
        return Mixture(
            self.form, weights, np.ascontiguousarray(means), covariances, box=box
        )

    def reordered(self, order: list[int]) -> "Mixture":
        own = [0] if self.form.tied else order
        parameters = self.weights[order], self.means[order], self.covariances[own]
        return Mixture(
            self.form, *parameters, self.scales[own], (), self.residuals[own], self.box
        )

    def traces(self, variances: Array) -> Array:
        """tr(inverse(covariance) diag(variances)), for each distinct covariance."""
        return np.add.reduce(variances / self.residuals, -1)

    def rounding(self) -> float:
        """How far float64 can leave a row's log-density from its true value."""
        variances, tiny = self.form.diagonal(self.covariances), np.finfo(float).eps
        sigmas = np.sqrt(self.residuals)
        errors = np.square(np.minimum(tiny * abs(self.means) / sigmas, 1e100))
        ratios = np.minimum(variances / self.residuals, 1e50)
        errors = errors + tiny * ratios + tiny**2 * ratios**3  # The last is for holes.
        return 8 * float(errors.sum(axis=1).max())

    @classmethod
    def around(cls, centres: Array) -> "Mixture":
        """The mixture whose ln p(x|j) P(j) is -pi times the squared distance."""
        centres = np.ascontiguousarray(centres, np.float64)
        return cls(FORMS["tied-spherical"], np.ones(len(centres)), centres, *_ROUND)

    @cached_property
    def _precisions(self) -> Array:
        precisions = self.form.by_column(self.form.inverse(self.covariances), self.d)
        return np.repeat(precisions, self.k // len(precisions), axis=0)

    def run(self, chunk: Chunk, **request: Any) -> None:
        """Run the kernel, which stops at the first point that has no density."""
        row = self._components.run(chunk.X, **request)
        if row is not None and np.isnan(chunk.X[row]).any():
            row = self._run_with_holes(chunk, **request)
        if row is not None:
            chunk.refuse(np.isinf(chunk.X))
            raise ValueError(
                f"row {chunk.start + row} is out of range: it lies so far from every "
                "component that its log-density overflows"
            )

    def _run_with_holes(self, chunk: Chunk, **request: Any) -> int | None:
        """A row can cost the cube of its holes, so the chunk is cut up further."""
        if "sums" in request:
            request["sums"][:] = 0
        parts: Iterable[slice] = [slice(0, len(chunk.X))]
        cost = partial(self.form.cost_of_holes, self.k, self.d)
        if len(chunk.X) * cost(np.array(self.d, float)) > LONGEST:  # at the worst
            parts = chunk.parts(
                cost(np.einsum("nd->n", np.isnan(chunk.X), dtype=float))
            )
        for part in parts:
            own = {
                name: value[part] if name in BY_ROW and value is not None else value
                for name, value in request.items()
            }
            row = self._components.run(
                chunk.X[part], precisions=self._precisions, **own
            )
            if row is not None:
                return part.start + row
        return None

    def sums(
        self,
        rows: Rows,
        centres: Array | None = None,
        given: Array | None = None,
        resolution: Array | None = None,
        hard: bool = False,
        allowed: Array | None = None,
        fed: bool = False,
    ) -> "Sums":
        """The E-step, fused with the M-step's sums about `centres` (the means).

        `given` replaces the E-step by posteriors, or by a label for each row.
        `resolution` is the D of `Objective`, and `allowed` its ranges of components.
        `fed` says that a prior outweighs the sums of a component with next to no rows.
        """
        centres = self.means if centres is None else centres
        size = self._components.sums_size
        penalties = None if resolution is None else self.traces(resolution)

        def summarise(chunk: Chunk, negligible: float = 0) -> Array:
            sums = np.zeros(size)
            shares, own = given, slice(chunk.start, chunk.start + len(chunk.X))
            if given is not None:
                shares = given[own]
                if given.ndim == 1:
                    shares = one_hot(shares, self.k).T
            self.run(
                chunk,
                sums=sums,
                centres=centres,
                point_weights=chunk.weights,
                penalties=penalties,
                given=shares,
                negligible=negligible,
                allowed=None if allowed is None else allowed[own],
                hard=hard,
            )
            return sums

        if min(self.k, self.d) >= MANY:
            flat = rows.fold(partial(summarise, negligible=NEGLIGIBLE), self.cost)
            # To a component that has lost nearly all its rows, nothing is negligible.
            counts = flat[1 : 1 + self.k]
            enough = counts > 1e-6 * self.weights * counts.sum()
            if fed or (enough | (counts == 0)).all():
                return Sums(self, given, centres, flat)
        return Sums(self, given, centres, rows.fold(summarise, self.cost))

    def log_likelihood(self, rows: Rows, hard: bool = False) -> float:
        """If `hard`, each row counts only its likeliest component."""

        def summarise(chunk: Chunk) -> float:
            total = np.zeros(1)
            self.run(chunk, sums=total, point_weights=chunk.weights, hard=hard)
            return total.item()

        return rows.fold(summarise, self.cost / 2)

    def each(self, output: str, rows: Rows, hard: bool = False) -> Array:
        """Every row's "labels", "log_density", "posteriors" or "log_joint"."""
        # The means may change before a lazy result is computed.
        mixture = self.replace() if rows.lazy else self
        return rows.rowwise(
            lambda chunk, out: mixture.run(chunk, hard=hard, **{output: out}),
            self.cost / 2,
            (self.k + (self.box is not None),)
            if output in ("posteriors", "log_joint")
            else (),
            np.int64 if output == "labels" else np.float64,
        )

    def densities(self, rows: Rows) -> Array:
        """p(x|j), a row for each point."""
        logs = (
            self.replace(weights=np.ones(self.k)).with_box(None).each("log_joint", rows)
        )
        if logs.max() > 700:
            raise ValueError("a density overflows float64: rescale the data")
        return np.exp(logs, out=logs)

    def impute(self, rows: Rows) -> Array:
        mixture = self.replace() if rows.lazy else self

        def fill(chunk: Chunk, out: Array) -> None:
            out[:] = chunk.X
            mixture.run(chunk, imputed=out)

        return rows.rowwise(fill, self.cost, (self.d,))

    def sample(
        self, n: int, rng: np.random.Generator, n_jobs: int | None
    ) -> tuple[Array, Array]:
        """Each chunk has its own random stream, so that threads change nothing."""
        X, labels = np.empty((n, self.d)), np.empty(n, np.int64)
        edges, seed = (
            np.cumsum([*self.weights, self.noise_weight]),
            int(rng.integers(2**63)),
        )

        def draw(chunk: Chunk) -> None:
            own, size = np.random.default_rng((seed, chunk.start)), len(chunk.X)
            drawn = np.searchsorted(edges[:-1], edges[-1] * own.random(size), "right")
            labels[chunk.start : chunk.start + size] = np.where(
                drawn < self.k, drawn, -1
            )
            for j in np.flatnonzero(np.bincount(drawn)):
                members = np.flatnonzero(drawn == j)
                if j == self.k and self.box is not None:
                    chunk.X[members] = own.uniform(
                        self.box[0], self.box[1], (len(members), self.d)
                    )
                    continue
                noise = own.standard_normal((len(members), self.d))
                scale = self.scales[0 if self.form.tied else j]
                chunk.X[members] = self.form.colour(noise, scale) + self.means[j]

        Rows(X, n_jobs=n_jobs).each(draw, cost=200 / self.k)
        return X, labels


class Sums(NamedTuple):
    """All that the M-step needs to know of the points. r is a weighted posterior."""

    mixture: Mixture  # whose E-step this is
    given: Array | None
    centres: Array  # c
    flat: Array  # the four below, as the kernel leaves them

    @property
    def log_likelihood(self) -> float:
        return self.flat.item(0)

    @property
    def counts(self) -> Array:
        """SUM r"""
        return self.flat[..., 1 : 1 + self.mixture.k]

    @property
    def first(self) -> Array:
        """SUM r (x - c)"""
        k, d = self.centres.shape
        return self.flat[1 + k : 1 + k + k * d].reshape(k, d)

    @property
    def second(self) -> Array:
        """SUM r (x - c)(x - c)', reduced to the covariances' shape by `form.square`"""
        m = self.mixture
        second = self.flat[..., 1 + m.k + m.k * m.d : -1].reshape(m.scales.shape)
        return second / m.form.summed(m.d)

    def member(self, s: int | list[int]) -> "Sums":
        return Sums(self.mixture.member(s), None, self.centres[s], self.flat[s])

    def labels_cost(self, resolution: Array) -> Array:
        """The log-likelihood without the Gaussians' part, or its 2 pi.

        That is SUM r ln P(j), plus the entropy of r. The centres must be the means.
        """
        m, form = self.mixture, self.mixture.form
        each = form.log_determinants(m.scales, m.d) + m.traces(resolution)
        each *= form.pool(self.counts, -1)
        each += form.trace(m.covariances, self.second, m.d)
        return self.flat[..., 0] + np.add.reduce(each, -1) / 2


def one_hot(labels: Array, k: int) -> Array:
    """Posteriors, with a row for each group. A label of -1 is in none."""
    return (labels[..., None, :] == np.arange(k)[:, None]).astype(np.float32)


def second_moments(rows: Rows) -> Array:
    """SUM w x x', as one full covariance. BLAS's threads would go on spinning."""
    d = rows.d
    origin = Mixture(FORMS["full"], np.ones(1), np.zeros((1, d)), np.eye(d)[None])
    return origin.sums(rows, given=np.zeros(rows.n, int)).second
