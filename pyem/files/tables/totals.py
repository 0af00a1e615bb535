"""Rows whose numbers sum up other rows. Each would pass for one far-off point."""

import warnings
from functools import partial

import numpy as np

from ..._kernel import Array

BLOCK = 8  # rows of statistics, at most, at the foot of a table
BY_HAND = 10_000  # rows. A longer table has no subtotals.


@np.errstate(all="ignore")
def summary_rows(data: Array) -> list[int]:
    """Subtotals, a total at the top or the foot, and the statistics beside that."""
    found = _subtotals(data) if len(data) <= BY_HAND else []
    rows = np.setdiff1d(np.arange(len(data)), found) if found else range(len(data))
    data = data[rows] if found else data
    # The sums of a long table are taken once, since few rows come near them.
    whole = (
        np.nansum(data, axis=0)
        if np.isnan(sums := np.einsum("nd->d", data)).any()
        else sums
    )
    if _equal(data[0], whole - np.nan_to_num(data[0]), data[1:]):
        return [*found, rows[0]]
    for end in range(max(2, len(data) - BLOCK), len(data)):
        above, foot = data[:end], data[end:]
        total = whole - np.nansum(foot, axis=0)
        # A row of totals may hold the mean where a sum would make no sense.
        summed = any(_equal(row, total, above, share=0.5) for row in foot)
        if summed or (
            end >= 5 and len(foot) > 1 and _matches(foot, total[None] / end).any()
        ):
            statistics = _statistics(above)
            if _matches(foot, statistics).all() and (
                summed or _describes(foot, statistics)
            ):
                return [*found, *rows[end:]]
    return found


def _statistics(rows: Array) -> Array:
    """Each column's mean; two sigmas; sum, median, least, greatest and count."""
    with warnings.catch_warnings(action="ignore"):  # of a column with no values
        kinds = np.nanmean, np.nanstd, partial(np.nanstd, ddof=1), np.nansum
        more = np.nanmedian, np.nanmin, np.nanmax
        found = [kind(rows, axis=0) for kind in (*kinds, *more)]
    return np.array([*found, (rows == rows).sum(axis=0)])


def _describes(foot: Array, statistics: Array) -> bool:
    """Whether it has the means and the sigmas, too closely for chance."""
    means, sigmas = _matches(foot, statistics[:1]), _matches(foot, statistics[1:3])
    chance = np.nanprod(np.minimum(_slack(foot[means]) / statistics[1], 1), axis=1)
    return bool(sigmas.any() and (chance < 0.01).any())


def _slack(rows: Array) -> Array:
    """A sheet may show few digits."""
    return np.where(
        rows % 1, np.where(rows == rows.round(1), 0.05, 0.005), 0.5
    ) + 1e-3 * abs(rows)


def _matches(rows: Array, candidates: Array) -> Array:
    """For each row, whether each cell it has is one of its column's candidates."""
    near = (abs(candidates[:, None] - rows) <= _slack(rows)).any(axis=0)
    return np.logical_and.reduce(near | np.isnan(rows), 1)


def _equal(row: Array, total: Array, parts: Array, share: float = 1) -> bool:
    """Whether a `share` of its cells are totals, too large and varied for chance."""
    exact = (row % 1 == 0) & (total % 1 == 0)
    summed = abs(row - total) <= np.where(exact, 0, 1e-3 * abs(row))
    if not summed.any() or summed.sum() < share * (row == row).sum():
        return False
    parts = parts[:, summed]
    larger = (abs(row[summed]) > np.fmax.reduce(abs(parts), initial=0)).any()
    return bool(larger and np.count_nonzero(np.unique(np.nan_to_num(parts))) >= 3)


def _subtotals(data: Array) -> list[int]:
    """Two or more rows, each the sum of all since the last, that reach the foot."""
    column = np.nan_to_num(data[:, -1]).tolist()
    found, start, running = [], 0, 0.0
    for i, value in enumerate(column):
        near = i > start + 1 and abs(value - running) <= 1e-3 * abs(value)
        if near and _equal(data[i], np.nansum(data[start:i], axis=0), data[start:i]):
            found.append(i)
            start, running = i + 1, 0
        else:
            running += value
    return found if len(found) > 1 and start >= len(data) - BLOCK else []
