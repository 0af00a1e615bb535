"""Ways to cut the subsample into k groups, from which starts are made.

Each way picks k centres, may improve them by k-means, and gives every row to its
nearest centre. These partitions know nothing of covariances, so `select` can share them
among its models.

No one way suits all data. k-means on the raw columns follows whichever has the largest
units, and on standardised columns it loses a wide column that holds all the signal. So
the default takes the `RECIPES` below in turn.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import tuning
from ..covariance import STRUCTURES
from ..gaussians import Mixture, passes
from ..gaussians.passes import Partition
from ..rows import Array, cost
from ..rows.chunks import Rows
from ..rows.threads import parallel_map, thread_count
from .columns import ColumnStatistics
from .settings import Settings
from .subsample import Subsample


class Recipe(NamedTuple):
    """One way to make a partition."""

    view: str  # the columns that distances are measured in: see `Partitioner._views`
    seeding: str  # how the centres are picked: see `_labels`
    k_means_steps: int


# What a user's `init_params` means. "auto" is the recipes that follow.
NAMED_RECIPES = {
    "kmeans": Recipe("raw", "k-means++", 100),
    "k-means++": Recipe("raw", "k-means++", 0),
    "random": Recipe("raw", "random responsibilities", 100),
    "random_from_data": Recipe("raw", "random rows", 0),
    "nearest": Recipe("raw", "random rows", 0),
}
METHODS = ("auto", *NAMED_RECIPES)

# Large data can afford only a few starts, so the most reliable come first.
RECIPES = (
    Recipe("standardised", "merge surplus", 3),
    Recipe("raw", "merge surplus", 3),
    Recipe("whitened", "merge surplus", 3),
)
# After those, variety finds more optima than care does. These repeat as needed.
LATER_RECIPES = (
    Recipe("standardised", "densest spot", 0),
    Recipe("standardised", "k-means++", 0),
    Recipe("raw", "k-means++", 3),
    Recipe("whitened", "random rows", 0),
    Recipe("standardised", "random rows", 0),
    Recipe("raw", "random rows", 0),
    Recipe("standardised", "densest spot", 0),
    Recipe("whitened", "k-means++", 0),
    Recipe("standardised", "random rows", 0),
    Recipe("whitened", "random rows", 0),
)


def recipe_for(method: str, turn: int) -> Recipe:
    """Return the recipe of a fit's start with this number, counted from 0."""
    if method != "auto":
        return NAMED_RECIPES[method]
    if turn < len(RECIPES):
        return RECIPES[turn]
    return LATER_RECIPES[(turn - len(RECIPES)) % len(LATER_RECIPES)]


@dataclass(frozen=True)
class Partitioner:
    """Makes partitions of one subsample, and keeps the work that they can share."""

    subsample: Subsample
    columns: ColumnStatistics
    k: int  # the most groups that will be asked for
    seed: int  # for the shared work, which must not depend on who asks for it first

    @classmethod
    def for_fit(cls, settings: Settings, columns: ColumnStatistics) -> Partitioner:
        """Draw rows enough to estimate every component, and more where they are cheap."""
        rows, k, structure = columns.rows, settings.k, settings.structure
        narrow = rows.d < tuning.NARROW_COLUMNS
        distinct_covariances = 1 if structure.tied else k
        size = max(
            2 * tuning.SUBSAMPLE_ROWS if narrow else tuning.SUBSAMPLE_ROWS,
            min(tuning.ROWS_PER_COMPONENT * k, tuning.MOST_OPTIONAL_ROWS),
            tuning.LEAST_ROWS_PER_COMPONENT * k,
            tuning.ROWS_PER_CORRELATED_COLUMN
            * structure.block_size(rows.d)
            * distinct_covariances,
        )
        seed = int(settings.rng.integers(2**63))
        return cls(Subsample.take(rows, size, k, seed), columns, k, seed)

    def partitions(
        self,
        method: str,
        turns: Sequence[int],
        k: int,
        noise: bool,
        rng: np.random.Generator,
    ) -> list[Partition]:
        """Return a partition into k groups for each turn, by the user's `init_params`.

        With `noise`, each leaves some of the most isolated rows out of every group.
        """

        def make(turn: int, rng: np.random.Generator) -> Partition:
            return Partition.of(
                self._labels(method, turn, k, noise, rng), k, self.rows.X
            )

        pass_cost = self.rows.n * cost.of_row(STRUCTURES["spherical"], k, self.rows.d)
        if pass_cost < tuning.LEAST_THREADED_PASS or len(turns) == 1:
            return [make(turn, rng) for turn in turns]
        # Each gets its own random numbers, so that any thread may make it.
        seed = int(rng.integers(2**63))
        return parallel_map(
            lambda turn: make(turn, np.random.default_rng((seed, turn))),
            turns,
            thread_count(self.rows.n_jobs),
        )

    def _labels(
        self, method: str, turn: int, k: int, noise: bool, rng: np.random.Generator
    ) -> Array:
        """Return a group for each row, (n,), with -1 for a row that is left to noise."""
        recipe = recipe_for(method, turn)
        view = self.rows if recipe.view == "raw" else self._views[recipe.view]
        if not noise:
            return _labels(view, recipe, k, rng)
        left_out = tuning.NOISE_SHARES[turn % len(tuning.NOISE_SHARES)]
        kept = np.sort(self._by_isolation[: max(int(view.n * (1 - left_out)), k)])
        labels = np.full(view.n, -1)
        labels[kept] = _labels(Rows(view.X[kept], view.weights[kept]), recipe, k, rng)
        return labels

    def halve(self, responsibilities: Array, rng: np.random.Generator) -> Array:
        """Cut one group, given by its responsibilities (n,), across its longest axis.

        Returns whether each row is on one side. Three power iterations find the axis.
        """
        Z = self._views["standardised"].X
        weights = responsibilities * self.subsample.weights + 1e-300
        Z = Z - weights @ Z / weights.sum()
        along = Z @ rng.standard_normal(Z.shape[1])
        for _ in range(3):
            along = Z @ (weights * along @ Z)
            along /= abs(along).max() + 1e-300
        return along > 0

    @cached_property
    def rows(self) -> Rows:
        """The subsample with its missing cells filled in, which distances need.

        A row borrows from the nearest of some complete rows, which keeps it in its
        cluster. If complete rows are too few, it gets the columns' medians.
        """
        X, median = self.subsample.X, self.columns.median
        missing = np.isnan(X)
        if missing.any():
            complete, fills = np.flatnonzero(~missing.any(axis=1)), median
            if len(complete) >= tuning.LEAST_DONORS * self.k:
                shuffled = np.random.default_rng((self.seed, 1)).permutation(complete)
                donors = shuffled[: tuning.MOST_DONORS * self.k]
                Z = (X - median) / self.columns.spread
                fills = X[donors[passes.labels(Mixture.around(Z[donors]), Rows(Z))]]
            X = np.where(missing, fills, X)
        return Rows(X, self.subsample.weights, n_jobs=self.subsample.source.n_jobs)

    @cached_property
    def _views(self) -> dict[str, Rows]:
        """The rows with standardised columns, and with their correlations removed too."""
        X, weights, n_jobs = self.rows.X, self.rows.weights, self.rows.n_jobs
        (n, d), columns = X.shape, self.columns
        fractions = weights / weights.sum()
        Z = X - np.einsum("n,nd", fractions, X)
        variances = np.einsum("n,nd,nd->d", fractions, Z, Z)
        Z /= np.sqrt(variances + columns.floor)

        # An outlier swells its column's variance, and standardising by that would erase
        # the column. And k-means would always split on a 0/1 flag, unless one step of
        # the flag's grid counts as short.
        usual = np.minimum(variances, columns.most_variance) + columns.floor
        standardised = Z * np.sqrt(variances / (usual + 12 * columns.quantisation))

        whitened = Z
        if d < min(n, tuning.MOST_WHITENED_COLUMNS):
            correlations = passes.second_moments(Rows(Z, fractions, n_jobs=n_jobs))
            root = STRUCTURES["full"].precisions_cholesky(
                correlations + 1e-12 * np.eye(d)
            )
            whitened = _product(Z, root[0])
        return {
            "standardised": Rows(standardised, weights, n_jobs=n_jobs),
            "whitened": Rows(whitened, weights, n_jobs=n_jobs),
        }

    @cached_property
    def _by_isolation(self) -> Array:
        """The rows' numbers, from the most crowded row to the most isolated.

        A row's isolation is its distance to a near neighbour among some random rows.
        """
        Z = np.clip(self._views["standardised"].X, -1e6, 1e6)
        shuffled = np.random.default_rng((self.seed, 2)).permutation(len(Z))
        some = shuffled[: tuning.ROWS_FOR_ISOLATION]
        squares = squared_distances(Rows(Z), Z[some])
        neighbour = min(len(some) - 1, 2 + len(some) // 64)
        return np.argsort(np.partition(squares, neighbour)[:, neighbour], kind="stable")


def _labels(rows: Rows, recipe: Recipe, k: int, rng: np.random.Generator) -> Array:
    """Return each row's group, (n,), by the recipe's seeding and k-means."""
    if k == 1:
        return np.zeros(rows.n, np.int64)
    # k-means never finds a small, dense group inside a wide one, so one start in five
    # puts its last group on the densest spot.
    densest = recipe.seeding == "densest spot" and rows.n > 10 * k
    if recipe.seeding == "merge surplus":
        centres = _merged_centres(rows, k, rng)
    elif recipe.seeding == "k-means++":
        centres = _k_means_plus_plus(rows, k, 1, rng)
    elif recipe.seeding == "random responsibilities":
        # These centres lie too close for EM alone to part them, so k-means follows.
        responsibilities = rng.random((k, rows.n)) * rows.weights
        centres = (
            responsibilities @ rows.X / responsibilities.sum(axis=1, keepdims=True)
        )
    else:
        centres = random_rows(rows, k - 1 if densest else k, rng)
    centres = _k_means(rows, centres, recipe.k_means_steps)[0]
    labels = passes.labels(Mixture.around(centres), rows)
    if densest:
        labels[_densest_spot(rows, rng)] = k - 1
    return labels


def squared_distances(rows: Rows, members: Array) -> Array:
    """Return the squared distance, (n, count), from each row to each member.

    The kernel gives log-densities, which fall by pi for each unit of squared distance.
    The `members` (count, d) must be among the rows. The largest is then that of a
    distance of 0, and subtracting from it cancels the rounding of the normaliser.
    """
    logs = passes.log_joint(Mixture.around(members), rows)
    np.subtract(logs.max(), logs, out=logs)
    return np.divide(logs, np.pi, out=logs)


def random_rows(rows: Rows, k: int, rng: np.random.Generator) -> Array:
    """Return k different rows, (k, d), drawn in proportion to their weights."""
    return rows.X[np.argsort(rng.exponential(size=rows.n) / rows.weights)[:k]]


def _k_means_plus_plus(
    rows: Rows, k: int, at_a_time: int, rng: np.random.Generator
) -> Array:
    """Return k rows, (k, d), by k-means++ (Arthur and Vassilvitskii, 2007).

    Each is drawn in proportion to its squared distance from those already chosen.
    Drawing several `at_a_time` saves passes.
    """
    chosen: list[int] = []
    squares, odds = np.full(rows.n, np.inf), rows.weights
    while True:
        totals = odds.cumsum()
        places = rng.random(min(at_a_time, k - len(chosen))) * totals[-1]
        new = sorted({*totals[:-1].searchsorted(places, "right").tolist()})
        chosen += new
        if len(chosen) == k:
            return rows.X[chosen]
        logs = passes.log_densities(
            Mixture.around(rows.X.take(new, 0)), rows, hard=True
        )
        np.minimum(squares, logs[new[0]] - logs, out=squares)
        odds = squares * rows.weights + 1e-300
        odds.put(chosen, 0)


def _k_means(rows: Rows, centres: Array, steps: int) -> tuple[Array, Array]:
    """Take up to so many of Lloyd's steps. Returns the centres and their last weights."""
    counts: list[float] = []
    for _ in range(steps):
        sums = passes.sums(Mixture.around(centres), rows, hard=True)
        centres = sums.centres + sums.first / (sums.counts + 1e-300)[:, None]
        before, counts = counts, sums.counts.tolist()
        if counts == before:
            break
    return centres, np.array(counts)


def _merged_centres(rows: Rows, k: int, rng: np.random.Generator) -> Array:
    """Return k centres, (k, d), by seeding too many and merging the closest.

    With exactly k seeds some cluster usually gets none, which EM can seldom repair.
    Closeness is Ward's: how much merging two groups adds to the sum of squares.
    """
    many = min(tuning.SURPLUS_FACTOR * k, rows.n)
    seeds = _k_means_plus_plus(rows, many, math.ceil(many / tuning.SEEDING_PASSES), rng)
    centres, counts = _k_means(rows, seeds, tuning.SURPLUS_K_MEANS_STEPS)
    sizes = (counts + 1e-100).tolist()
    while (surplus := len(centres) - k) > 0:
        reciprocals = 1 / np.array(sizes)
        costs = squared_distances(Rows(centres), centres)
        costs /= reciprocals + reciprocals[:, None]
        np.fill_diagonal(costs, np.inf)
        # Merge all the cheapest pairs that are each other's closest, in one sweep.
        closest, left = costs.argmin(axis=1).tolist(), set(range(len(centres)))
        for a in costs.min(axis=1).argsort(kind="stable")[:surplus].tolist():
            b = closest[a]
            if a < b and closest[b] == a:
                sizes[a] += sizes[b]
                centres[a] += sizes[b] / sizes[a] * (centres[b] - centres[a])
                left.remove(b)
        centres, sizes = centres.take(sorted(left), 0), [sizes[a] for a in sorted(left)]
    return centres


def _densest_spot(rows: Rows, rng: np.random.Generator) -> Array:
    """Return whether each row is near the tightest four among some random rows."""
    some = rows.X[rng.permutation(rows.n)[: tuning.ROWS_FOR_DENSEST_SPOT]]
    reach = np.sort(squared_distances(Rows(some), some))[:, :4][:, -1]
    centre = some[None, reach.argmin()]
    return squared_distances(rows, centre)[:, 0] <= 2 * reach.min()


def _product(a: Array, b: Array) -> Array:
    """Return a @ b, in strips too small to wake BLAS's threads.

    Those threads go on spinning afterwards, and would take a core from the next pass.
    """
    rows = max(2**18 // b.size, 2)
    return np.concatenate([a[i : i + rows] @ b for i in range(0, len(a), rows)])
