"""Ways to cut a sample into groups, which know nothing of covariances."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..covariance import FORMS
from ..gaussians.loop import Shares
from ..gaussians.mixture import Mixture, second_moments
from ..rows import Array
from ..rows.chunks import Rows
from ..rows.threads import product
from .sample import Sample
from .survey import Survey

METHODS = ("auto", "kmeans", "k-means++", "random", "random_from_data", "nearest")
# No one way of measuring or seeding suits all data, so "auto" takes these in turn:
# a view of the sample, a way to pick centres, and the Lloyd steps after it. Large data
# can afford only the careful ones. After them, variety counts for more than care.
CAREFUL = ("standard", "merge", 3), ("raw", "merge", 3), ("white", "merge", 3)
VARIED = (
    ("standard", "needle", 0),
    ("standard", "k-means++", 0),
    ("raw", "k-means++", 3),
    ("white", "random_from_data", 0),
    ("standard", "random_from_data", 0),
    ("raw", "random_from_data", 0),
    ("standard", "needle", 0),
    ("white", "k-means++", 0),
    ("standard", "random_from_data", 0),
    ("white", "random_from_data", 0),
)
MOST_WHITENED = 256  # columns. More cost much, and leave all rows equally far apart.
# With noise, a start leaves out the rows that lie most apart: these shares, in turn.
APART = 0.03, 0.3, 0.6, 0.1, 0.8


@dataclass(frozen=True)
class Partitions:
    sample: Sample
    survey: Survey
    rng: np.random.Generator
    k: int  # the most groups that will be asked for

    def labels(
        self,
        method: str,
        turn: int,
        k: int,
        noise: bool,
        rng: np.random.Generator | None = None,
    ) -> Array:
        """A group for each row; or with `noise`, -1 for some."""
        rng = rng or self.rng
        view, lloyd = self.rows, 100 if method in ("kmeans", "random") else 0
        if method == "auto":
            later = VARIED[(turn - len(CAREFUL)) % len(VARIED)]
            name, method, lloyd = CAREFUL[turn] if turn < len(CAREFUL) else later
            view = self._views[name]
        if not noise:
            return _groups(view, method, lloyd, k, rng)
        count = int(view.n * (1 - APART[turn % len(APART)]))
        kept = np.sort(self._by_crowding[: max(count, k)])
        labels, dense = np.full(view.n, -1), Rows(view.X[kept], view.weights[kept])
        labels[kept] = _groups(dense, method, lloyd, k, rng)
        return labels

    def prepare(self, noise: bool) -> None:
        """Makes now what all starts share, which threads would race to make."""
        _ = self._views, noise and self._by_crowding

    def shares(self, posteriors: Array) -> Shares:
        """From a stack of partitions, each with a row for each group."""
        (count, k, n), X = posteriors.shape, self.rows.X
        given = posteriors.reshape(-1, n)
        # A member of each group keeps the sums accurate.
        members, ones = X[given.argmax(axis=1)], np.ones((len(given), X.shape[1]))
        blank = Mixture(FORMS["diag"], ones[:, 0].copy(), members, ones, ones, (), ones)
        sums = blank.sums(self.rows, given=given.T)
        counts, first = sums.counts[:, None] + 1e-300, sums.first
        squares = (sums.second - first * (first / counts)).reshape(count, k, -1)
        return Shares(
            posteriors,
            (members + first / counts).reshape(squares.shape),
            squares.sum(axis=1) / counts.reshape(count, k, 1).sum(axis=1),
        )

    def cut(self, shares: Array) -> Array:
        """Marks one half of a group, across its longest axis."""
        Z, weights = self._views["standard"].X, shares * self.sample.weights + 1e-300
        Z = Z - weights @ Z / weights.sum()
        along = Z @ self.rng.standard_normal(Z.shape[1])
        for _ in range(3):
            along = Z @ (weights * along @ Z)
            along /= abs(along).max() + 1e-300
        return along > 0

    @cached_property
    def _by_crowding(self) -> Array:
        """The rows' numbers, from the most crowded to the most apart."""
        Z = np.clip(self._views["standard"].X, -1e6, 1e6)
        some = self.rng.permutation(len(Z))[:256]
        squares = squared_distances(Rows(Z), Z[some])
        nearest = min(len(some) - 1, 2 + len(some) // 64)
        return np.argsort(np.partition(squares, nearest)[:, nearest], kind="stable")

    @cached_property
    def rows(self) -> Rows:
        """The sample, with holes filled from the nearest complete row, or medians."""
        X, centre = self.sample.X, self.survey.centre
        if (missing := np.isnan(X)).any():
            complete, fills = np.flatnonzero(~missing.any(axis=1)), centre
            if len(complete) >= 10 * self.k:
                donors = self.rng.permutation(complete)[: 50 * self.k]
                Z = (X - centre) / self.survey.spread
                fills = X[donors[Mixture.around(Z[donors]).each("labels", Rows(Z))]]
            X = np.where(missing, fills, X)
        return Rows(X, self.sample.weights, n_jobs=self.sample.of.n_jobs)

    @cached_property
    def _views(self) -> dict[str, Rows]:
        """The sample as it is, standardised, and whitened."""
        X, weights, n_jobs = self.rows.X, self.rows.weights, self.rows.n_jobs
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
            views["white"] = product(standard, root)
        return {name: Rows(Z, weights, n_jobs=n_jobs) for name, Z in views.items()}


def _groups(
    view: Rows, method: str, lloyd: int, k: int, rng: np.random.Generator
) -> Array:
    if k == 1:
        return np.zeros(view.n, np.int64)
    needle = method == "needle" and view.n > 10 * k
    if method == "merge":
        centres = _merge_down(view, k, rng)
    elif method == "random":  # These lie too close for EM alone to part them.
        shares = rng.random((k, view.n)) * view.weights
        centres = shares @ view.X / shares.sum(axis=1, keepdims=True)
    elif method in ("random_from_data", "nearest", "needle"):
        centres = random_rows(view, k - needle, rng)
    else:
        centres = _spread_out(view, k, 1, rng)
    labels = _lloyd(view, centres, lloyd)[0].each("labels", view)
    if needle:  # k-means never finds a small, dense group in a wide one.
        labels[_densest(view, rng)] = k - 1
    return labels


def squared_distances(rows: Rows, members: Array) -> Array:
    """From each row to some of those same rows, times pi."""
    logs = Mixture.around(members).each("log_joint", rows)
    return np.subtract(logs.max(), logs, out=logs)


def random_rows(rows: Rows, k: int, rng: np.random.Generator) -> Array:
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
    reach = np.sort(squared_distances(Rows(some), some))[:, :4][:, -1]
    centre = some[None, reach.argmin()]
    return squared_distances(rows, centre)[:, 0] <= 2 * reach.min()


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
        costs, shares = squared_distances(Rows(centres), centres), 1 / np.array(sizes)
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
