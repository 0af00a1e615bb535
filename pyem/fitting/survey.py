"""A first look at each column. It depends on the data, and on no model or seed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..gaussians import Mixture
from ..rows import Array
from ..rows.chunks import Chunk, Rows
from .noise import bounding_box
from .redundancy import Redundancy
from .sample import draw

CENSUS = 1024  # rows looked at
SPIKE = 4  # A spike is a value over this many times as common as those beside it.
DOUBT = 20  # rows. In so few, ties are as likely to mark groups as to show a grid.
SMALLEST, LARGEST = 1e-120, 1e120  # Squares, and sums of them, must fit in a float64.


@dataclass(frozen=True)
class Survey:
    """Each array has a number for each column of `rows`, which has no redundant ones.

    `spread` is the range that a column would span if all the gaps between its values
    were the median one. It ignores wild values, and the space between clusters.
    `resolution` is the variance that its ties hide, or 0 if it has none. It keeps
    ties from deciding a search. `grain` is only as much of it as an estimate needs:
    no more than one gap hides, nor than the column's own variance.
    A pooled variance within components is credible from `least` to `most`.
    """

    rows: Rows
    centre: Array
    spread: Array
    resolution: Array
    grain: Array
    least: Array
    most: Array
    holes: bool  # Some cells are missing.
    redundancy: Redundancy | None = None

    @classmethod
    def of(cls, rows: Rows, constants: bool, sums: bool) -> Self:
        """Optionally sets aside constant columns, and linear functions of others."""
        X = _census(rows)
        _check_range(rows, np.fmax.reduce(abs(X)) > LARGEST)
        centre, spread, resolution, grain = _measure(np.sort(X.T))
        # The census can miss rare values, so look at all of a column that seems flat.
        if (flat := np.flatnonzero(spread == 0)).size:
            look = partial(_extent, centre[flat])
            low, high, squares = rows.only(flat).fold(look, combine=_wider)
            for a in flat[np.isnan(low)]:
                raise ValueError(f"column {rows.names[a]!r} has no values")
            _check_range(rows.only(flat), np.maximum(-low, high) > LARGEST)
            tied = (X[:, flat] == centre[flat]).sum(axis=0) > 1
            centre[flat], spread[flat] = np.clip(centre[flat], low, high), high - low
            resolution[flat] = tied * spread[flat] ** 2 / 12
            grain[flat] = np.minimum(resolution[flat], squares / rows.total_weight)
        constant = spread == 0
        spread[constant] = spread.max() or 1
        _check_range(rows, spread < SMALLEST)

        least, most = (spread / rows.observations) ** 2, spread**2 + resolution
        holes = bool(np.isnan(X).any())
        parts: Any = centre, spread, resolution, grain, least, most
        found = None
        if constants and not constant.all():
            found = Redundancy.find(rows, X, centre, spread, constant, sums)
        if found:
            rows, parts = rows.only(found.kept), [part[found.kept] for part in parts]
        return cls(rows, *parts, holes, found)  # type: ignore[call-arg]

    @property
    def width(self) -> int:
        """The data's columns, with the redundant ones."""
        return self.redundancy.rows.d if self.redundancy else self.rows.d

    @cached_property
    def floor(self) -> Array:
        """Variances too small to be real: tiny beside the spread, or mere rounding."""
        return np.maximum(1e-12 * self.spread, 1e-15 * abs(self.centre)) ** 2

    @cached_property
    def sound(self) -> Array:
        """A variance under this rests on tied values."""
        return self.floor + self.grain / 4

    @cached_property
    def whole_box(self) -> Array:
        """Where noise may lie, in every column of the data: the lows, and the highs."""
        rows = self.redundancy.rows if self.redundancy else self.rows
        box = bounding_box(rows, _census(rows))
        # A rounded value stands for a stretch about it.
        margins, kept = (
            np.zeros(rows.d),
            self.redundancy.kept if self.redundancy else ...,
        )
        margins[kept] = np.sqrt(3 * self.grain)
        flat = np.maximum(1e-4 * self.spread.max(), 1e-12 * abs(box[0]))
        return box + np.outer([-1, 1], np.where(box[1] > box[0], margins, flat))

    @cached_property
    def box(self) -> Array:
        return (
            self.whole_box.take(self.redundancy.kept, 1)
            if self.redundancy
            else self.whole_box
        )

    def credible(self, variances: Array) -> Array:
        """So that a wild row in one component does not swell the prior of them all."""
        return np.maximum(np.minimum(variances, self.most), self.least)

    def after(self, mixture: Mixture, sample: Rows) -> Self:
        """For finishing a mixture that ties have made collapse.

        Where one component holds a column's commonest value, that value marks it, and
        may be as sharp as the grain. Where several share it, they would fight over it.
        """
        labels, resolution = mixture.each("labels", sample), self.resolution.copy()
        for a in np.flatnonzero(resolution > self.grain).tolist():
            places = np.unique(sample.X[:, a], return_inverse=True, equal_nan=False)[1]
            tied = places == np.bincount(places, sample.weights).argmax()
            shares = np.bincount(labels[tied] + 1, sample.weights[tied])
            if shares.max() > 0.9 * shares.sum():
                resolution[a] = self.grain[a]
        # Nor should the other components' variances widen it, through the prior.
        most = np.where(resolution < self.resolution, 12 * resolution, self.most)
        return replace(self, resolution=resolution, grain=resolution, most=most)

    def by_group(self, groups: list[Rows]) -> Iterator[Self]:
        """One for each group of the rows, which knows the variances within all."""
        columns = self.redundancy.kept if self.redundancy else slice(None)
        counts, scatters = zip(*(_scatter(group, columns) for group in groups))
        pooled = self.credible(sum(scatters) / sum(counts) + self.grain)
        for group, count in zip(groups, counts):
            for a in np.flatnonzero(count == 0).tolist():
                raise ValueError(f"column {self.rows.names[a]!r} has no values")
            part = replace(self, rows=group, least=pooled, most=pooled)
            if found := self.redundancy:
                found = replace(found, rows=part.rows)
                part = replace(part, rows=part.rows.only(found.kept), redundancy=found)
            yield part


def _census(rows: Rows) -> Array:
    return draw(rows, min(CENSUS, round(rows.observations)), seed=0)


def _scatter(rows: Rows, columns: Array | slice) -> tuple[Array, Array]:
    """The weight of each column's values, and their sum of squares about their mean."""
    chunk = rows.chunk(0, rows.n)
    X, weights = chunk.X[:, columns].astype(float), chunk.row_weights()
    missing = np.isnan(X)
    counts = np.einsum("n,nd", weights, ~missing)
    X[missing] = 0
    X -= np.einsum("n,nd", weights, X) / (counts + 1e-300)
    X[missing] = 0
    return counts, np.einsum("n,nd,nd->d", weights, X, X)


def _measure(columns: Array) -> tuple[Array, Array, Array, Array]:
    """Each sorted column's median, spread, resolution and grain. NaN comes last."""
    steps = np.diff(columns, append=np.nan)
    gaps = np.sort(np.where(steps > 0, steps, np.nan))
    (centre, n), (gap, n_gaps) = _medians(columns), _medians(gaps)
    spread, (resolution, grain) = gap * n_gaps, np.zeros((2, len(columns)))
    if (tied := np.flatnonzero((n_gaps + 1 < n) & (n_gaps > 0))).size:
        # Rounding to a grid hides a uniform error. There, many gaps equal the median.
        alike = (abs(gaps[tied] - gap[tied, None]) < 0.1 * gap[tied, None]).sum(axis=1)
        grid = np.where(3 * alike >= n_gaps[tied], gap[tied] ** 2 / 12, 0)
        # A spike is as wide as the column's sigma times the share of pairs in it.
        offsets = np.nan_to_num(columns[tied] - centre[tied, None])
        square = np.vecdot(offsets, offsets) / n[tied]
        variance = np.minimum(square, (spread[tied] / 2.3) ** 2)  # 2.3 for a Gaussian
        pairs = _spikes(steps[tied]) / n[tied] ** 2
        resolution[tied] = np.maximum(grid, pairs**2 * variance) / (1 + DOUBT / n[tied])
        grain[tied] = np.minimum.reduce((resolution[tied], gap[tied] ** 2 / 12, square))
    return centre, spread, resolution, grain


def _spikes(steps: Array) -> Array:
    """Each column's sum of squares of the counts that stand out of its histogram."""
    ends = np.flatnonzero(steps != 0)  # of each run of equal values, column by column
    counts, column = np.diff(ends, prepend=-1), ends // steps.shape[1]
    joined = column[1:] == column[:-1]
    beside = np.zeros(len(counts))
    beside[1:] = counts[:-1] * joined
    beside[:-1] = np.maximum(beside[:-1], counts[1:] * joined)
    return np.bincount(column, np.maximum(counts - SPIKE * beside, 0) ** 2)


def _medians(ordered: Array) -> tuple[Array, Array]:
    """Each row's middle number, or 0, and how many it has before its NaNs."""
    counts = (ordered == ordered).sum(axis=1)
    middle = ordered[np.arange(len(ordered)), (counts - 1) // 2]
    return np.where(counts > 0, middle, 0), counts


@np.errstate(over="ignore")  # Such values are refused.
def _extent(centre: Array, chunk: Chunk) -> Array:
    """Each column's least and greatest value, and its sum of squares about `centre`."""
    chunk.refuse(np.isinf(chunk.X))
    weights = chunk.row_weights()
    X = chunk.X[weights > 0]
    squares = np.einsum("n,nd", weights[weights > 0], np.nan_to_num(X - centre) ** 2)
    return np.array(
        [*(f.reduce(X, initial=np.nan) for f in (np.fmin, np.fmax)), squares]
    )


def _wider(a: Array, b: Array) -> Array:
    return np.array((np.fmin(a[0], b[0]), np.fmax(a[1], b[1]), a[2] + b[2]))


def _check_range(rows: Rows, bad: Array) -> None:
    for a in np.flatnonzero(bad).tolist():
        raise ValueError(
            f"column {rows.names[a]!r} is out of range: rescale it so that its "
            f"values are under {LARGEST:g} and differ by over {SMALLEST:g}"
        )
