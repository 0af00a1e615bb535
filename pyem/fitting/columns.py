"""Statistics of each column, which set the scale of every safeguard in a fit.

A fixed ridge such as 1e-6 is huge for data in small units and nothing for data in large
ones. So each floor and penalty in pyem is measured in the column's own units, from a
fixed subsample. These statistics depend on the data alone, and on no model or seed.

The most important is the quantisation variance, which is the variance that tied values
hide. A value rounded to a grid of step h stands for a uniform error of variance h^2 / 12.
A component narrower than that describes the rounding, and not the data. ("Ties" always
means equal values here, and has nothing to do with tied covariances.)

Several variances are kept for each column, and each has one job:

    floor               Under this, a variance is rounding error. It is tiny.
    tie_floor           Under this, the final fit counts a component as collapsed.
    fine_quantisation   It sets `tie_floor`.
    quantisation        The search adds it to every variance.
    least_variance,
    most_variance       They clip the variances that scale a prior.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from .. import tuning
from ..gaussians import Mixture, passes
from ..rows import Array
from ..rows.chunks import Chunk, Rows
from .noise import bounding_box, outside
from .redundancy import Redundancy
from .subsample import draw

# The limits of the data's range, within which sums of squares fit in a float64.
SMALLEST, LARGEST = 1e-120, 1e120


@dataclass(frozen=True)
class ColumnStatistics:
    """The rows without their redundant columns, and arrays (d,) about those that stay.

    Attributes
    ----------
    median : array
    spread : array
        The range that the column would span if every gap between its sorted values were
        the median gap. So it ignores outliers, and the space between clusters.
    quantisation : array
        The variance that ties hide, or 0 if there are none. It is set by a grid, or by
        a spike of equal values such as zeros, and is wide enough that ties cannot
        decide a search.
    fine_quantisation : array
        As much of that as an estimate should respect: no more than one gap hides, nor
        than the column's whole variance.
    least_variance, most_variance : arrays
        The range in which a variance within clusters is believable.
    has_missing : bool
        Whether the rows that were measured have any missing cell.
    redundancy : Redundancy or None
        The columns that were set aside, and how to put them back.
    """

    rows: Rows
    median: Array
    spread: Array
    quantisation: Array
    fine_quantisation: Array
    least_variance: Array
    most_variance: Array
    has_missing: bool
    redundancy: Redundancy | None = None

    @classmethod
    def of(
        cls, rows: Rows, drop_constants: bool = False, drop_sums: bool = False
    ) -> Self:
        """Measure the columns, and raise a ValueError for one that cannot be fitted.

        `drop_constants` sets constant columns aside. With it, `drop_sums` does the same
        for a column that is a linear function of earlier ones.
        """
        X = _measured_rows(rows)
        _check_range(rows, np.fmax.reduce(abs(X)) > LARGEST)
        median, spread, quantisation, fine = _measure(np.sort(X.T))
        if (flat := np.flatnonzero(spread == 0)).size:
            measures = _measure_flat(rows.only(flat), X[:, flat], median[flat])
            median[flat], spread[flat], quantisation[flat], fine[flat] = measures
        constant = spread == 0
        spread[constant] = spread.max() or 1
        _check_range(rows, spread < SMALLEST)

        redundancy = None
        if drop_constants and not constant.all():
            redundancy = Redundancy.find(rows, X, median, spread, constant, drop_sums)
        kept = redundancy.kept if redundancy else slice(None)
        return cls(
            rows=rows.only(redundancy.kept) if redundancy else rows,
            median=median[kept],
            spread=spread[kept],
            quantisation=quantisation[kept],
            fine_quantisation=fine[kept],
            least_variance=(spread[kept] / rows.observations) ** 2,
            most_variance=spread[kept] ** 2 + quantisation[kept],
            has_missing=bool(np.isnan(X).any()),
            redundancy=redundancy,
        )

    @property
    def original_rows(self) -> Rows:
        """The rows with all their columns, the redundant ones too."""
        return self.redundancy.rows if self.redundancy else self.rows

    @cached_property
    def has_ties(self) -> bool:
        return bool(self.quantisation.any())

    # What counts as a collapse

    @cached_property
    def floor(self) -> Array:
        """The variances that are too small to be real in any fit.

        They are tiny beside the spread, or no more than float64's rounding of the values.
        """
        by_spread = tuning.LEAST_SIGMA_PER_SPREAD * self.spread
        return (
            np.maximum(by_spread, tuning.LEAST_SIGMA_PER_VALUE * abs(self.median)) ** 2
        )

    @cached_property
    def tie_floor(self) -> Array:
        """The variances under which a component must be resting on tied values."""
        return self.floor + tuning.TIE_FLOOR_SHARE * self.fine_quantisation

    @property
    def least_variance_ratio(self) -> float:
        """The least share of a variance that other columns may leave unexplained."""
        if self.has_missing:
            return tuning.LEAST_VARIANCE_RATIO_WITH_MISSING
        return tuning.LEAST_VARIANCE_RATIO

    def clip_variances(self, variances: Array) -> Array:
        """Return variances (..., d) within the believable range.

        So an outlier in one component cannot swell the prior of them all.
        """
        return np.maximum(
            np.minimum(variances, self.most_variance), self.least_variance
        )

    # Where noise may lie

    @cached_property
    def original_box(self) -> Array:
        """The noise's lows and highs, (2, all columns), with the redundant ones too."""
        rows = self.original_rows
        box = bounding_box(rows, _measured_rows(rows))
        half_steps = np.zeros(rows.d)  # A rounded value stands for those around it.
        kept = self.redundancy.kept if self.redundancy else slice(None)
        half_steps[kept] = np.sqrt(3 * self.fine_quantisation)
        if_constant = np.maximum(
            tuning.REDUNDANT_SIGMA * self.spread.max(), 1e-12 * abs(box[0])
        )
        return box + np.outer(
            [-1, 1], np.where(box[1] > box[0], half_steps, if_constant)
        )

    @cached_property
    def box(self) -> Array:
        """The same, (2, d), in the columns that are fitted."""
        if self.redundancy:
            return self.original_box.take(self.redundancy.kept, axis=1)
        return self.original_box

    @cached_property
    def inliers(self) -> Rows:
        """The rows inside the noise's box. A prior is scaled by these, without the outliers."""
        inside = self.rows.without(partial(outside, self.box))
        # In a wide table with heavy tails, every row may be outside in some column.
        return inside if 2 * inside.total_weight > self.rows.total_weight else self.rows

    @cached_property
    def gaussians(self) -> dict[str, Mixture]:
        """Where `fit.data_gaussian` keeps its results, which many models can share."""
        return {}

    # Other versions

    def refined_for(self, mixture: Mixture, subsample: Rows) -> Self:
        """Return the statistics for finishing a mixture that ties have made collapse.

        If one component holds nearly all of a column's commonest value, then that value
        marks the component, and may be as sharp as the fine quantisation. If several
        hold it, they would compete to be the sharpest, so it keeps the wide one.
        """
        labels = passes.labels(mixture, subsample)
        quantisation = self.quantisation.copy()
        for a in np.flatnonzero(quantisation > self.fine_quantisation).tolist():
            column = subsample.X[:, a]
            _, values = np.unique(column, return_inverse=True, equal_nan=False)
            commonest = values == np.bincount(values, subsample.weights).argmax()
            holders = np.bincount(labels[commonest] + 1, subsample.weights[commonest])
            if holders.max() > tuning.SPIKE_OWNER_SHARE * holders.sum():
                quantisation[a] = self.fine_quantisation[a]
        # Nor should the other components' variances widen a spike, through the prior.
        most = np.where(
            quantisation < self.quantisation, 12 * quantisation, self.most_variance
        )
        return replace(
            self,
            quantisation=quantisation,
            fine_quantisation=quantisation,
            most_variance=most,
        )

    def by_class(self, classes: list[Rows]) -> Iterator[Self]:
        """Yield the statistics for fitting each class, whose rows have every column.

        The only variances that they find believable are those pooled over all classes,
        so a class with too few rows is shrunk towards the others.
        """
        kept = self.redundancy.kept if self.redundancy else slice(None)
        counts, scatters = zip(*(_scatter(rows, kept) for rows in classes))
        pooled = self.clip_variances(
            sum(scatters) / sum(counts) + self.fine_quantisation
        )
        for rows, count in zip(classes, counts):
            _check_has_values(self.rows, count == 0)
            own = replace(self, rows=rows, least_variance=pooled, most_variance=pooled)
            if self.redundancy:
                redundancy = replace(self.redundancy, rows=rows)
                own = replace(
                    own, rows=rows.only(redundancy.kept), redundancy=redundancy
                )
            yield own


def _measured_rows(rows: Rows) -> Array:
    """Return the rows that are measured. They are the same for every seed."""
    return draw(rows, min(tuning.MEASURED_ROWS, round(rows.observations)), seed=0)


def _measure(columns: Array) -> tuple[Array, Array, Array, Array]:
    """Return the median, spread, quantisation and fine quantisation, each (d,).

    `columns` (d, n) has each column's values in order, with any NaN last.
    """
    steps = np.diff(columns, append=np.nan)
    gaps = np.sort(np.where(steps > 0, steps, np.nan))
    median, n = _medians(columns)
    gap, n_gaps = _medians(gaps)
    spread = gap * n_gaps
    quantisation, fine = np.zeros((2, len(columns)))
    tied = np.flatnonzero((n_gaps + 1 < n) & (n_gaps > 0))
    if not tied.size:
        return median, spread, quantisation, fine
    gap, n = gap[tied], n[tied]

    # A column is on a grid if a third of its gaps are within 10% of the median gap.
    regular = (abs(gaps[tied] - gap[:, None]) < 0.1 * gap[:, None]).sum(axis=1)
    from_grid = np.where(3 * regular >= n_gaps[tied], gap**2 / 12, 0)

    # A spike counts as being as wide as the column's sigma, times the share of all pairs
    # of rows that are both in it. A Gaussian's spread is about 2.3 sigma.
    offsets = np.nan_to_num(columns[tied] - median[tied, None])
    mean_square = np.vecdot(offsets, offsets) / n
    variance = np.minimum(mean_square, (spread[tied] / 2.3) ** 2)
    from_spikes = (_pairs_in_spikes(steps[tied]) / n**2) ** 2 * variance

    quantisation[tied] = np.maximum(from_grid, from_spikes) / (
        1 + tuning.FEW_ROWS_FOR_TIES / n
    )
    fine[tied] = np.minimum.reduce((quantisation[tied], gap**2 / 12, mean_square))
    return median, spread, quantisation, fine


def _pairs_in_spikes(steps: Array) -> Array:
    """Return each column's sum of the squared counts that stand out of its histogram.

    `steps` (d, n) are the differences between each column's sorted values.
    """
    ends = np.flatnonzero(steps != 0)  # of each run of equal values, column by column
    counts, column = np.diff(ends, prepend=-1), ends // steps.shape[1]
    same_column = column[1:] == column[:-1]
    neighbour = np.zeros(len(counts))  # the larger count of the two values beside it
    neighbour[1:] = counts[:-1] * same_column
    neighbour[:-1] = np.maximum(neighbour[:-1], counts[1:] * same_column)
    excess = np.maximum(counts - tuning.SPIKE_RATIO * neighbour, 0)
    return np.bincount(column, excess**2)


def _medians(ordered: Array) -> tuple[Array, Array]:
    """Return each sorted row's middle number, or 0, and its count of numbers."""
    counts = (ordered == ordered).sum(axis=1)
    middle = ordered[np.arange(len(ordered)), (counts - 1) // 2]
    return np.where(counts > 0, middle, 0), counts


def _measure_flat(
    rows: Rows, X: Array, median: Array
) -> tuple[Array, Array, Array, Array]:
    """Do as `_measure` does, for columns that show at most one value in the rows X.

    They may yet have rare other values, as a flag does, so this reads all the rows.
    """
    low, high, squares = rows.fold(partial(_extent, median), combine=_joined_extents)
    _check_has_values(rows, np.isnan(low))
    _check_range(rows, np.maximum(-low, high) > LARGEST)
    spread, tied = high - low, (median == X).sum(axis=0) > 1
    quantisation = tied * spread**2 / 12
    fine = np.minimum(quantisation, squares / rows.total_weight)
    return np.clip(median, low, high), spread, quantisation, fine


@np.errstate(over="ignore")  # Values that overflow here are then refused.
def _extent(centre: Array, chunk: Chunk) -> Array:
    """Return each column's low, high and sum of squares about `centre`, (3, d)."""
    chunk.refuse(np.isinf(chunk.X))
    weights = chunk.row_weights()
    X = chunk.X[weights > 0]
    squares = np.einsum("n,nd", weights[weights > 0], np.nan_to_num(X - centre) ** 2)
    low, high = np.fmin.reduce(X, initial=np.nan), np.fmax.reduce(X, initial=np.nan)
    return np.array((low, high, squares))


def _joined_extents(a: Array, b: Array) -> Array:
    return np.array((np.fmin(a[0], b[0]), np.fmax(a[1], b[1]), a[2] + b[2]))


def _scatter(rows: Rows, columns: Array | slice) -> tuple[Array, Array]:
    """Return the weight of each column's values, and their scatter about their mean."""
    chunk = rows.chunk(0, rows.n)
    X, weights = chunk.X[:, columns].astype(float), chunk.row_weights()
    missing = np.isnan(X)
    counts = np.einsum("n,nd", weights, ~missing)
    X[missing] = 0
    X -= np.einsum("n,nd", weights, X) / (counts + 1e-300)
    X[missing] = 0
    return counts, np.einsum("n,nd,nd->d", weights, X, X)


def _check_has_values(rows: Rows, empty: Array) -> None:
    if empty.any():
        raise ValueError(f"column {rows.names[int(empty.argmax())]!r} has no values")


def _check_range(rows: Rows, bad: Array) -> None:
    if bad.any():
        raise ValueError(
            f"column {rows.names[int(bad.argmax())]!r} is out of range: rescale it so that its "
            f"values are under {LARGEST:g} and differ by over {SMALLEST:g}"
        )
