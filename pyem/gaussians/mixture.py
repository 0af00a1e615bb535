"""A mixture's parameters, and what one pass of the kernel can say about points."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._kernel import Array, Components
from ..covariance import FORMS, Form
from ..rows.chunks import Chunk, Rows


class Mixture:
    def __init__(
        self,
        form: Form,
        weights: Array,
        means: Array,
        covariances: Array,
        scales: Array | None = None,
        collapsed: Sequence[int] = (),
    ) -> None:
        self.form, self.weights, self.means = form, weights, means
        self.covariances, self.collapsed = covariances, collapsed
        self.scales = form.scales(covariances) if scales is None else scales
        self.k, self.d = means.shape
        self.cost = row_cost(form, self.k, self.d)
        self._components = Components(weights, means, self.scales)

    def __reduce__(self) -> tuple[Any, ...]:
        parameters = self.form, self.weights, self.means, self.covariances
        return Mixture, (*parameters, self.scales, self.collapsed)

    @classmethod
    def around(cls, centres: Array) -> "Mixture":
        """The mixture whose ln p(x|j) P(j) is -pi times the squared distance."""
        centres = np.ascontiguousarray(centres, np.float64)
        variance = np.array([0.5 / np.pi])
        return cls(FORMS["tied-spherical"], np.ones(len(centres)), centres, variance)

    @cached_property
    def _precisions(self) -> Array:
        """Components last, padded with copies of the first to fill a vector."""
        precisions = self.form.inverse(self.covariances)
        if self.form.axes == 0:
            precisions = np.repeat(precisions[:, None], self.d, axis=1)
        lanes = np.arange(-(-self.k // 8) * 8) % len(precisions)
        return np.ascontiguousarray(np.moveaxis(precisions[lanes], 0, -1))

    def run(self, chunk: Chunk, **request: Any) -> None:
        """Run the kernel, which stops at the first point that has no density."""
        row = self._components.run(chunk.X, **request)
        if row is not None and np.isnan(chunk.X[row]).any():
            if "sums" in request:
                request["sums"][:] = 0
            row = self._components.run(chunk.X, precisions=self._precisions, **request)
        if row is not None:
            chunk.refuse(np.isinf(chunk.X))
            raise ValueError(
                f"row {chunk.start + row} is out of range: it lies so far from every "
                "component that its log-density overflows"
            )

    def sums(
        self,
        rows: Rows,
        centres: Array | None = None,
        given: Array | None = None,
        hard: bool = False,
    ) -> "Sums":
        """The E-step, fused with the M-step's sums about `centres` (the means).

        `given` replaces the E-step by posteriors, or by a label for each row.
        """
        centres = self.means if centres is None else centres

        def summarise(chunk: Chunk) -> Array:
            sums = np.zeros(self._components.sums_size)
            shares = given
            if given is not None:
                shares = given[chunk.start : chunk.start + len(chunk.X)]
                if given.ndim == 1:
                    shares = (shares[:, None] == np.arange(self.k)).astype(float)
            self.run(
                chunk,
                sums=sums,
                centres=centres,
                point_weights=chunk.weights,
                given=shares,
                hard=hard,
            )
            return sums

        flat = rows.fold(summarise, self.cost)
        k, end = self.k, 1 + self.k + self.k * self.d
        first = flat[1 + k : end].reshape(k, -1)
        second = flat[end:].reshape(self.scales.shape)
        return Sums(self, given, centres, flat.item(0), flat[1 : 1 + k], first, second)

    def log_likelihood(self, rows: Rows) -> float:
        def summarise(chunk: Chunk) -> float:
            total = np.zeros(1)
            self.run(chunk, sums=total, point_weights=chunk.weights)
            return total.item()

        return rows.fold(summarise, self.cost / 2)

    def each(self, output: str, rows: Rows, hard: bool = False) -> Array:
        """Every row's "labels", "log_density", "posteriors" or "log_joint"."""
        return rows.rowwise(
            lambda chunk, out: self.run(chunk, hard=hard, **{output: out}),
            self.cost / 2,
            (self.k,) if output in ("posteriors", "log_joint") else (),
            np.int64 if output == "labels" else np.float64,
        )

    def densities(self, rows: Rows) -> Array:
        """p(x|j), a row for each point."""
        ones = np.ones(self.k)
        alone = Mixture(self.form, ones, self.means, self.covariances, self.scales)
        logs = alone.each("log_joint", rows)
        if logs.max() > 700:
            raise ValueError("a density overflows float64: rescale the data")
        return np.exp(logs, out=logs)

    def impute(self, rows: Rows) -> Array:
        def fill(chunk: Chunk, out: Array) -> None:
            out[:] = chunk.X
            self.run(chunk, imputed=out)

        return rows.rowwise(fill, self.cost, (self.d,))

    def sample(
        self, n: int, rng: np.random.Generator, n_jobs: int | None
    ) -> tuple[Array, Array]:
        """Each chunk has its own random stream, so that threads change nothing."""
        X, labels = np.empty((n, self.d)), np.empty(n, np.int64)
        edges, seed = np.cumsum(self.weights), int(rng.integers(2**63))

        def draw(chunk: Chunk) -> None:
            own, size = np.random.default_rng((seed, chunk.start)), len(chunk.X)
            drawn = np.searchsorted(edges[:-1], edges[-1] * own.random(size), "right")
            labels[chunk.start : chunk.start + size] = drawn
            for j in np.flatnonzero(np.bincount(drawn)):
                members = np.flatnonzero(drawn == j)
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
    log_likelihood: float
    counts: Array  # SUM r
    first: Array  # SUM r (x - c)
    second: Array  # SUM r (x - c)(x - c)', in the covariances' shape


def row_cost(form: Form, k: int, d: int) -> float:
    """Roughly the nanoseconds that a pass spends on one row."""
    products = 0 if form.axes < 2 else d * d * (1 if form.tied else k)
    return k * (0.5 + 0.08 * d) + 0.025 * products
