"""Rows whose numbers sum up other rows. Each would pass for one far-off point."""

import warnings
from functools import partial

import numpy as np

from ...rows import Array

BLOCK = 8  # rows of statistics, at most, at the foot of a table
BY_HAND = 10_000  # rows. A longer table has no subtotals.


@np.errstate(all="ignore")
def summary_rows(data: Array) -> list[int]:
    """Subtotals, a total at the top, and a foot of totals or other statistics."""
    found = _subtotals(data) if len(data) <= BY_HAND else []
    rows = np.setdiff1d(np.arange(len(data)), found) if found else range(len(data))
    data = data[rows] if found else data
    sums, counts = np.einsum("nd->d", data), np.full(data.shape[1], len(data))
    if np.isnan(sums).any():
        sums, counts = np.nansum(data, axis=0), (data == data).sum(axis=0)
    if _is_total(data[0], sums - np.nan_to_num(data[0]), data[1:]):
        return [*found, rows[0]]
    for end in range(max(3, len(data) - BLOCK), len(data)):
        above, foot = data[:end], data[end:]
        total = sums - np.nansum(foot, axis=0)
        totals = np.array([_is_total(row, total, above) for row in foot])
        means = _matches(foot, total[None] / (counts - (foot == foot).sum(axis=0)))
        if totals.any() or (end >= 5 and means.any()):
            statistics = _statistics(above)
            # How often a real row would lie so near the mean
            chance = np.nanprod(np.minimum(_slack(foot) / statistics[0], 1), axis=1)
            bound = 0.01 if _matches(foot, statistics[:2]).any() else 1e-4
            mean = means & (chance < bound) & (foot % 1 > 0).any(axis=1)
            if (totals | mean).any() and (totals | _matches(foot, statistics)).all():
                return [*found, *rows[end:]]
    return found


def _statistics(rows: Array) -> Array:
    """Each column's two sigmas; its mean, sum, median, least, greatest and count."""
    with warnings.catch_warnings(action="ignore"):  # of a column with no values
        kinds = np.nanstd, partial(np.nanstd, ddof=1), np.nanmean, np.nansum
        more = np.nanmedian, np.nanmin, np.nanmax
        found = [kind(rows, axis=0) for kind in (*kinds, *more)]
    return np.array([*found, (rows == rows).sum(axis=0)])


def _slack(rows: Array) -> Array:
    """A unit in each number's last decimal, since a sheet may show few."""
    return 0.1 ** np.sum([rows != rows.round(places) for places in range(9)], axis=0)


def _matches(rows: Array, candidates: Array) -> Array:
    """For each row, whether each cell it has is one of its column's candidates."""
    near = (abs(candidates[:, None] - rows) <= 0.6 * _slack(rows)).any(axis=0)
    return np.logical_and.reduce(near | np.isnan(rows), 1)


def _is_total(row: Array, total: Array, parts: Array) -> bool:
    """Whether its cells are their sums, and too large and varied to be so by chance.

    Some may be means. Given enough parts, half may be anything, such as ratios.
    """
    exact = (row % 1 == 0) & (total % 1 == 0)
    summed = abs(row - total) <= np.where(exact, 0, 1e-3 * abs(row))
    if len(parts) < 3 or not summed.any():
        return False
    fitting = summed | (abs(row - total / len(parts)) <= 0.6 * _slack(row))
    share = 0.5 if len(parts) * summed.sum() >= 8 else 1
    if fitting.sum() < share * (row == row).sum():
        return False
    parts = parts[:, summed]
    # By chance, a sum of mixed signs is often just beyond its largest part.
    larger = (abs(row[summed]) > (2 - share) * np.fmax.reduce(abs(parts))).any()
    return bool(larger and np.count_nonzero(np.unique(np.nan_to_num(parts))) >= 3)


def _subtotals(data: Array) -> list[int]:
    """Two or more rows, each the sum of all since the last, that reach the foot."""
    found, start, running = [], 0, 0.0
    for i, value in enumerate(np.nan_to_num(data[:, -1]).tolist()):
        if i > start + 1 and abs(value - running) <= 1e-3 * abs(value):
            parts = data[start:i]
            larger = abs(value) > np.nanmax(abs(parts[:, -1]), initial=0)
            summed = np.allclose(data[i], np.nansum(parts, axis=0), rtol=1e-3, atol=0)
            if summed and larger and parts[:, -1].all():
                found.append(i)
                start, running = i + 1, 0
                continue
        running += value
    varied = len(np.unique(data[found], axis=0)) > 1
    return found if varied and start >= len(data) - 2 else []
