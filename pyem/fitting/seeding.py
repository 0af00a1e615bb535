"""Where EM starts. Every start is made from the survey's sample."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from .._kernel import Array
from ..covariance import Form
from ..gaussians import Mixture
from ..gaussians.objective import Objective
from ..rows.chunks import Rows
from .survey import Survey

METHODS = ("auto", "kmeans", "k-means++", "random", "random_from_data", "nearest")


@dataclass(frozen=True)
class Given:
    """The parts of a start that the user supplied."""

    weights: Array | None = None
    means: Array | None = None
    covariances: Array | None = None


@dataclass(frozen=True)
class Seeder:
    survey: Survey
    form: Form
    k: int
    given: Given
    floor: Array
    ridge: Array | None
    rng: np.random.Generator
    n_jobs: int | None

    def starts(self, method: str) -> Iterator[Mixture]:
        """Starts without end, each with whatever the user gave put in its place."""
        given = vars(self.given)
        complete = all(part is not None for part in given.values())
        for turn in count():
            start = None if complete else self._start(method, turn)
            parts: list[Any] = [
                getattr(start, name) if part is None else part
                for name, part in given.items()
            ]
            yield Mixture(self.form, *parts)

    def _start(self, method: str, turn: int) -> Mixture:
        k, rng = self.k, self.rng
        if self.given.means is not None:
            if method == "nearest" and k > 1:
                return self._nearest(self.given.means)
            labels = Mixture.around(self.given.means).each("labels", self._rows)
            return self._fitted(labels, self.given.means, ("means",))
        if k == 1 and method != "nearest":
            return self._fitted(np.zeros(self._rows.n, np.int64))
        if method == "random":
            shares = rng.random((self._rows.n, k))
            return self._fitted(shares / shares.sum(axis=1, keepdims=True))
        if method == "nearest":
            return self._nearest(_random_rows(self._rows, k, rng))
        view, lloyd = self._rows, 100 if method == "kmeans" else 0
        if method == "auto":  # No one way of measuring or seeding suits all data.
            view = self._views[turn % 3]
            method, lloyd = _ROTATION[turn // 3 % len(_ROTATION)]
        if method == "merge":
            centres = _merge_down(view, k, rng)
        elif method == "random_from_data":
            centres = _random_rows(view, k, rng)
        else:
            centres = _spread_out(view, k, 1, rng)
        return self._fitted(_lloyd(view, centres, lloyd)[0].each("labels", view))

    @cached_property
    def _rows(self) -> Rows:
        return Rows(self.survey.filled, self.survey.weights, n_jobs=self.n_jobs)

    @cached_property
    def _views(self) -> list[Rows]:
        """The sample standardised, as it is, and whitened."""
        X, weights = self.survey.filled, self.survey.weights
        shares = weights / weights.sum()
        standard = self.survey.centred / np.sqrt(self.survey.variances + self.floor)
        values, vectors = np.linalg.eigh(standard.T * shares @ standard)
        white = standard @ (vectors / np.sqrt(np.maximum(values, 1e-14)))
        return [
            Rows(view, weights, n_jobs=self.n_jobs) for view in (standard, X, white)
        ]

    def _fitted(
        self, shares: Array, means: Array | None = None, fixed: tuple[str, ...] = ()
    ) -> Mixture:
        """An M-step from labels or posteriors, with no component collapsed or empty."""
        rows, form, k = self._rows, self.form, self.k
        objective = Objective(rows, self.floor, fixed, self.ridge)
        if means is None:  # A member of each component keeps the sums accurate.
            means = np.repeat(rows.X[:1], k, axis=0)
            if shares.ndim == 1:
                means[shares] = rows.X
        blank = form.isotropic(np.ones(k), rows.d)
        sums = Mixture(form, np.ones(k), means, blank).sums(rows, given=shares)
        start = objective.m_step(sums)
        if not start.collapsed:
            return start
        # Lend the whole sample's variances to the components that have too few points.
        variances = self.survey.variances / k ** (2 / rows.d) + 2 * self.floor
        covariances = start.covariances.copy()
        covariances[0 if form.tied else start.collapsed] = form.from_variances(
            variances
        )
        weights = np.where(start.weights > 1e-50, start.weights, 1 / rows.n)
        return Mixture(form, weights / weights.sum(), start.means, covariances)

    def _nearest(self, means: Array) -> Mixture:
        """The handout's start: sigma is the distance to the nearest other mean."""
        if self.k == 1:
            whole = replace(self, given=Given())._start("auto", 0)
            return Mixture(self.form, whole.weights, means, whole.covariances)
        squares = _squared_distances(Rows(means), means)
        np.fill_diagonal(squares, np.inf)
        variances = np.maximum(squares.min(axis=1), 2 * self.floor.max())
        covariances = self.form.isotropic(variances, means.shape[1])
        return Mixture(self.form, np.full(self.k, 1 / self.k), means, covariances)


# How "auto" picks centres, and the Lloyd steps after it, for three turns each.
_ROTATION = (("merge", 3), ("k-means++", 0), ("random_from_data", 0), ("k-means++", 3))


def _squared_distances(rows: Rows, members: Array) -> Array:
    """From each row to some of those same rows."""
    logs = Mixture.around(members).each("log_joint", rows)
    return (logs.max() - logs) / np.pi


def _random_rows(rows: Rows, k: int, rng: np.random.Generator) -> Array:
    return rows.X[np.argsort(rng.exponential(size=rows.n) / rows.weights)[:k]]


def _spread_out(rows: Rows, k: int, batch: int, rng: np.random.Generator) -> Array:
    """k-means++, `batch` at a time: a row is likelier the further from those chosen."""
    chosen: list[int] = []
    squares = np.full(rows.n, np.inf)
    odds = rows.weights
    while True:
        totals = np.cumsum(odds)
        marks = rng.random(min(batch, k - len(chosen))) * totals[-1]
        new = sorted({*np.searchsorted(totals[:-1], marks, side="right").tolist()})
        chosen += new
        if len(chosen) == k:
            return rows.X[chosen]
        logs = Mixture.around(rows.X[new]).each("log_density", rows, hard=True)
        np.minimum(squares, logs[new[0]] - logs, out=squares)
        odds = squares * rows.weights + 1e-300
        odds[chosen] = 0


def _lloyd(rows: Rows, centres: Array, steps: int) -> tuple[Mixture, Array]:
    """k-means. Returns the centres, and the weight that each last held."""
    mixture, counts = Mixture.around(centres), np.ones(len(centres))
    for _ in range(steps):
        sums = mixture.sums(rows, hard=True)
        mixture = Mixture.around(
            sums.centres + sums.first / (sums.counts + 1e-300)[:, None]
        )
        if (counts == sums.counts).all():
            break
        counts = sums.counts
    return mixture, counts


def _merge_down(rows: Rows, k: int, rng: np.random.Generator) -> Array:
    """Seed three times too many centres, then merge the closest by Ward's rule.

    With k seeds some cluster usually gets none, which EM can seldom repair.
    """
    many = min(3 * k, rows.n)
    mixture, counts = _lloyd(rows, _spread_out(rows, many, -(-many // 8), rng), 4)
    centres, counts = mixture.means.copy(), counts + 1e-100
    while (excess := len(centres) - k) > 0:
        costs = _squared_distances(Rows(centres), centres)
        costs /= 1 / counts + 1 / counts[:, None]
        np.fill_diagonal(costs, np.inf)
        partner, cost = costs.argmin(axis=1), costs.min(axis=1)
        left = np.argsort(cost, kind="stable")[:excess]
        left = left[(partner[partner[left]] == left) & (left < partner[left])]
        right = partner[left]
        counts[left] += counts[right]
        pull = (counts[right] / counts[left])[:, None]
        centres[left] += pull * (centres[right] - centres[left])
        centres, counts = np.delete(centres, right, axis=0), np.delete(counts, right)
    return centres
