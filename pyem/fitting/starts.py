"""Where EM starts. Every start is made from a sample."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from ..covariance import FORMS
from ..gaussians.mixture import Mixture, second_moments
from ..gaussians.objective import Objective
from ..rows import Array
from ..rows.chunks import Chunk, Rows
from .judge import LIGHT, Partition
from .plan import Plan
from .sample import Sample
from .survey import Survey

METHODS = ("auto", "kmeans", "k-means++", "random", "random_from_data", "nearest")
# No one way of measuring or seeding suits all data, so "auto" takes these in turn:
# a view of the sample, a way to pick centres, and the Lloyd steps after it.
ROTATION = (
    ("standard", "merge", 3),
    ("raw", "merge", 3),
    ("white", "merge", 3),
    ("standard", "needle", 2),
    ("standard", "k-means++", 0),
    ("raw", "k-means++", 3),
    ("white", "random_from_data", 0),
    ("standard", "k-means++", 3),
    ("raw", "random_from_data", 0),
    ("standard", "needle", 2),
    ("white", "k-means++", 0),
    ("standard", "random_from_data", 0),
)
MOST_WHITENED = 256  # columns. More cost much, and leave all rows equally far apart.


@dataclass(frozen=True)
class Seeder:
    plan: Plan
    sample: Sample
    survey: Survey
    objective: Callable[[Rows], Objective]

    def starts(self) -> Iterator[Mixture]:
        """Starts without end."""
        plan = self.plan
        complete = all(part is not None for part in vars(plan.given).values())
        for turn in count():
            yield self._completed(None if complete else self._start(plan.method, turn))

    def moved(self, mixture: Mixture, row: Array) -> Mixture:
        """A start in which the component that can best be spared has only this row."""

        def sums(chunk: Chunk) -> Array:
            shares = np.empty((len(chunk.X), self.plan.k))
            mixture.run(chunk, posteriors=shares)
            return np.einsum("n,pnk->pk", chunk.row_weights(), [shares, shares**2])

        # That is the one that is least sure of its rows.
        held, sure = self.sample.rows.fold(sums, mixture.cost + 10 * self.plan.k) + 1e-9
        spare = np.argmin(sure / held)
        others = mixture.replace(
            mixture.weights * (np.arange(self.plan.k) != spare) + 1e-300
        )
        labels = others.each("labels", self.sample.rows)
        same = np.isnan(row) | (row == self.sample.X)
        labels[same.all(axis=1)] = spare
        return self._completed(self._fitted(labels))

    def _completed(self, start: Mixture | None) -> Mixture:
        """With whatever the user gave put in its place."""
        given = vars(self.plan.given)
        if start and all(part is None for part in given.values()):
            return start
        parts: list[Any] = [
            getattr(start, name) if part is None else part
            for name, part in given.items()
        ]
        return Mixture(self.plan.form, *parts)

    def _start(self, method: str, turn: int) -> Mixture:
        k, rng, means = self.plan.k, self.plan.rng, self.plan.given.means
        if method == "nearest" and k > 1:
            return self._nearest(
                _random_rows(self._rows, k, rng) if means is None else means
            )
        if means is not None:
            return self._fitted(Mixture.around(means).each("labels", self._rows), means)
        if k == 1:
            whole = self._fitted(np.zeros(self._rows.n, np.int64))
            drawn = _random_rows(self._rows, 1, rng) if method == "nearest" else None
            return whole.replace(means=drawn)
        view, lloyd = self._rows, 100 if method in ("kmeans", "random") else 0
        if method == "auto":
            name, method, lloyd = ROTATION[turn % len(ROTATION)]
            view = self._views[name]
        needle = method == "needle" and view.n > 10 * k
        if method == "merge":
            centres = _merge_down(view, k, rng)
        elif method == "random":  # These lie too close for EM alone to part them.
            shares = rng.random((k, view.n)) * view.weights
            centres = shares @ view.X / shares.sum(axis=1, keepdims=True)
        elif method == "random_from_data":
            centres = _random_rows(view, k, rng)
        else:
            centres = _spread_out(view, k - needle, 1, rng)
        labels = _lloyd(view, centres, lloyd)[0].each("labels", view)
        if needle:  # k-means never finds a small, dense group in a wide one.
            labels[_densest(view, rng)] = k - 1
        return self._fitted(labels)

    @cached_property
    def _rows(self) -> Rows:
        """The sample, with holes filled from the nearest complete row, or medians."""
        X, centre = self.sample.X, self.survey.centre
        if (missing := np.isnan(X)).any():
            complete, fills = np.flatnonzero(~missing.any(axis=1)), centre
            if len(complete) >= 10 * self.plan.k:
                donors = self.plan.rng.permutation(complete)[: 50 * self.plan.k]
                Z = (X - centre) / self.survey.spread
                fills = X[donors[Mixture.around(Z[donors]).each("labels", Rows(Z))]]
            X = np.where(missing, fills, X)
        return Rows(X, self.sample.weights, n_jobs=self.sample.of.n_jobs)

    @cached_property
    def _views(self) -> dict[str, Rows]:
        """The sample as it is, standardised, and whitened."""
        X, weights, n_jobs = self._rows.X, self._rows.weights, self._rows.n_jobs
        (n, d), shares = X.shape, weights / weights.sum()
        standard = X - np.einsum("n,nd", shares, X)
        variances = np.einsum("n,nd,nd->d", shares, standard, standard)
        standard /= np.sqrt(variances + self.survey.floor)
        # Undo what a wild value did to its column. And k-means would cut along any
        # flag, unless a step of its grid counted as short.
        usual = (
            np.minimum(variances, self.survey.most)
            + self.survey.floor
            + 12 * self.survey.resolution
        )
        damped = standard * np.sqrt(variances / usual)
        views = {"raw": X, "standard": damped, "white": standard}
        if d < min(n, MOST_WHITENED):
            products = second_moments(Rows(standard, shares, n_jobs=n_jobs))
            root = FORMS["full"].precisions_cholesky(products + 1e-12 * np.eye(d))[0]
            # In blocks too small for BLAS's threads, which would go on spinning.
            blocks = np.array_split(standard, 1 + n * d * d // 2**18)
            views["white"] = np.concatenate([block @ root for block in blocks])
        return {name: Rows(Z, weights, n_jobs=n_jobs) for name, Z in views.items()}

    def _fitted(self, labels: Array, means: Array | None = None) -> Mixture:
        """An M-step from labels, about any given means, with nothing collapsed."""
        rows, k, centres = self._rows, self.plan.k, means
        objective = self.objective(rows)
        objective.fixed = () if means is None else ("means",)
        if centres is None:  # A member of each component keeps the sums accurate.
            centres = np.repeat(rows.X[:1], k, axis=0)
            centres[labels] = rows.X
        sums = self._blank.replace(means=centres).sums(rows, given=labels)
        start = Partition(objective, sums, self.survey).shrunk(LIGHT)
        if means is None and k > 1:
            return start
        plain = replace(objective, resolution=None).m_step(sums._replace(mixture=start))
        return start if plain.collapsed else plain

    @cached_property
    def _blank(self) -> Mixture:
        k, d = self.plan.k, self._rows.d
        return self._round(np.zeros((k, d)), np.ones(k), np.ones(d))

    def _nearest(self, means: Array) -> Mixture:
        """The handout's start: sigma is the distance to the nearest other mean.

        Where the type has a width for each column, each is measured in its own sigma,
        and a component starts no wider than the data.
        """
        form, survey = self.plan.form, self.survey
        variances = np.minimum(self._rows.X.var(axis=0), survey.most) + survey.floor
        scaled = means / np.sqrt(form.diagonal(form.from_variances(variances[None])))
        squares = _squared_distances(Rows(scaled), scaled) / np.pi
        np.fill_diagonal(squares, np.inf)
        least = 2 * (survey.floor / variances).max()
        most = 1 if form.n_parameters(len(variances)) > 1 else np.inf
        return self._round(means, squares.min(axis=1).clip(least, most), variances)

    def _round(self, means: Array, sizes: Array, variances: Array) -> Mixture:
        """Equally likely multiples of these variances. Tied ones take the mean size."""
        form, weights = self.plan.form, np.full(self.plan.k, 1 / self.plan.k)
        sizes = form.pool(sizes) / form.pool(np.ones(self.plan.k))
        return Mixture(
            form, weights, means, form.each(sizes) * form.from_variances(variances)
        )


def _squared_distances(rows: Rows, members: Array) -> Array:
    """From each row to some of those same rows, times pi."""
    logs = Mixture.around(members).each("log_joint", rows)
    return np.subtract(logs.max(), logs, out=logs)


def _random_rows(rows: Rows, k: int, rng: np.random.Generator) -> Array:
    return rows.X[np.argsort(rng.exponential(size=rows.n) / rows.weights)[:k]]


def _spread_out(rows: Rows, k: int, batch: int, rng: np.random.Generator) -> Array:
    """k-means++, `batch` at a time: a row is likelier the further from those chosen."""
    chosen: list[int] = []
    squares = np.full(rows.n, np.inf)
    odds = rows.weights
    while True:
        totals = odds.cumsum()
        marks = rng.random(min(batch, k - len(chosen))) * totals[-1]
        new = sorted({*totals[:-1].searchsorted(marks, "right").tolist()})
        chosen += new
        if len(chosen) == k:
            return rows.X[chosen]
        logs = Mixture.around(rows.X.take(new, 0)).each("log_density", rows, hard=True)
        np.minimum(squares, logs[new[0]] - logs, out=squares)
        odds = squares * rows.weights + 1e-300
        odds.put(chosen, 0)


def _densest(rows: Rows, rng: np.random.Generator) -> Array:
    """Marks the rows about the tightest knot of four, among 128 random rows."""
    some = rows.X[rng.permutation(rows.n)[:128]]
    reach = np.sort(_squared_distances(Rows(some), some))[:, :4][:, -1]
    centre = some[None, reach.argmin()]
    return _squared_distances(rows, centre)[:, 0] <= 2 * reach.min()


def _lloyd(rows: Rows, centres: Array, steps: int) -> tuple[Mixture, Array]:
    """k-means. Returns the centres, and the weight that each last held."""
    mixture, counts = Mixture.around(centres), list[float]()
    for _ in range(steps):
        sums, before = mixture.sums(rows, hard=True), counts
        counts = sums.counts.tolist()
        mixture = Mixture.around(
            sums.centres + sums.first / (sums.counts + 1e-300)[:, None]
        )
        if counts == before:
            break
    return mixture, np.array(counts)


def _merge_down(rows: Rows, k: int, rng: np.random.Generator) -> Array:
    """Seed three times too many centres, then merge the closest by Ward's rule.

    With k seeds some cluster usually gets none, which EM can seldom repair.
    """
    many = min(3 * k, rows.n)
    mixture, counts = _lloyd(rows, _spread_out(rows, many, -(-many // 8), rng), 4)
    centres, sizes = mixture.means.copy(), (counts + 1e-100).tolist()
    while (excess := len(centres) - k) > 0:
        costs, shares = _squared_distances(Rows(centres), centres), 1 / np.array(sizes)
        costs /= shares + shares[:, None]
        costs.flat[:: len(costs) + 1] = np.inf
        partner, left = costs.argmin(axis=1).tolist(), set(range(len(centres)))
        for a in costs.min(axis=1).argsort(kind="stable")[:excess].tolist():
            if a < (b := partner[a]) and partner[b] == a:
                sizes[a] += sizes[b]
                centres[a] += sizes[b] / sizes[a] * (centres[b] - centres[a])
                left.remove(b)
        centres, sizes = centres.take(sorted(left), 0), [sizes[a] for a in sorted(left)]
    return centres
