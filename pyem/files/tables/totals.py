"""Finding the rows of a table that are totals or other statistics of the rest.

Spreadsheets often have such rows, and a fit would treat each as a far-off point. They
are recognised by their numbers alone, not by a word such as "Total" beside them. Since
a real row can equal a sum or a mean by chance, each test also asks for evidence against
a coincidence. `reader` leaves out the rows found here, with a note.
"""

import warnings
from typing import Any

import numpy as np

from ...rows import Array

# The most rows of statistics that are looked for at the foot of a table.
MOST_FOOTER_ROWS = 8
# Subtotals belong to tables laid out by hand, so a longer one is not searched for them.
MOST_ROWS_WITH_SUBTOTALS = 10_000


@np.errstate(all="ignore")
def summary_rows(data: Array) -> list[int]:
    """Return the numbers of the rows that summarise other rows.

    `data` has the shape (n, d), with NaN for a missing value. The result holds any
    subtotals, and then either a total in the first row or a footer. A footer is a block
    of statistics in the last rows, one of which must be the sums or the means.
    """
    subtotals = _subtotals(data) if len(data) <= MOST_ROWS_WITH_SUBTOTALS else []
    rows: Any = range(len(data))  # the original number of each row that remains
    if subtotals:
        rows = np.setdiff1d(np.arange(len(data)), subtotals)
        data = data[rows]
    sums = np.einsum("nd->d", data)
    counts = np.full(data.shape[1], len(data))
    if np.isnan(sums).any():
        sums = np.nansum(data, axis=0)
        counts = _is_present(data).sum(axis=0)
    if _is_total(data[0], sums - np.nan_to_num(data[0]), data[1:]):
        return [*subtotals, rows[0]]

    # Try the longest footer first, and leave at least three rows above it.
    for end in range(max(3, len(data) - MOST_FOOTER_ROWS), len(data)):
        body, footer = data[:end], data[end:]
        body_sums = sums - np.nansum(footer, axis=0)
        body_counts = counts - _is_present(footer).sum(axis=0)
        is_total = np.array([_is_total(row, body_sums, body) for row in footer])
        near_mean = _matches(footer, body_sums[None] / body_counts)
        if is_total.any() or (end >= 5 and near_mean.any()):
            statistics = _column_statistics(body)
            # Roughly the probability that a real row would lie so near the mean: the
            # product, over the columns, of the rounding divided by the spread.
            ratios = _last_decimal_unit(footer) / statistics[0]
            chance = np.nanprod(np.minimum(ratios, 1), axis=1)
            # A row of standard deviations is further evidence of a footer.
            bound = 0.01 if _matches(footer, statistics[:2]).any() else 1e-4
            has_decimals = (footer % 1 > 0).any(axis=1)
            is_mean = near_mean & (chance < bound) & has_decimals
            is_statistic = is_total | _matches(footer, statistics)
            if (is_total | is_mean).any() and is_statistic.all():
                return [*subtotals, *rows[end:]]
    return subtotals


def _is_present(values: Array) -> Array:
    return ~np.isnan(values)


def _column_statistics(rows: Array) -> Array:
    """Return eight statistics of each column of (n, d) rows, with the shape (8, d).

    The first two are the standard deviations that divide by n and by n - 1. Missing
    values are ignored.
    """
    # NumPy warns of a column with too few values.
    with warnings.catch_warnings(action="ignore"):
        return np.array(
            [
                np.nanstd(rows, axis=0),
                np.nanstd(rows, axis=0, ddof=1),
                np.nanmean(rows, axis=0),
                np.nansum(rows, axis=0),
                np.nanmedian(rows, axis=0),
                np.nanmin(rows, axis=0),
                np.nanmax(rows, axis=0),
                _is_present(rows).sum(axis=0),
            ]
        )


def _last_decimal_unit(rows: Array) -> Array:
    """Return one unit in the last decimal place of each number, such as 0.01 for 2.35.

    A spreadsheet may have rounded a statistic to a few decimals, so this sets how
    closely it must match. The result has the shape of `rows`, and lies between 1e-9 and
    1.
    """
    return 0.1 ** np.sum([rows != rows.round(places) for places in range(9)], axis=0)


def _matches(rows: Array, candidates: Array) -> Array:
    """For each row, whether every cell is missing or rounds from a candidate.

    `rows` has the shape (m, d), and `candidates` (c, d) holds c values for each column.
    The result has the shape (m,).
    """
    near = (abs(candidates[:, None] - rows) <= 0.6 * _last_decimal_unit(rows)).any(
        axis=0
    )
    return np.logical_and.reduce(near | np.isnan(rows), 1)


def _is_total(row: Array, total: Array, parts: Array) -> bool:
    """Whether `row` is a row of totals of the rows in `parts`.

    `parts` has the shape (m, d). `row` and `total`, the column sums of `parts`, have
    the shape (d,). At least one cell must be its column's sum, and the others may be
    means. If the sums cover 8 or more cells, half the row may be anything, such as
    ratios. To rule out a coincidence, the parts must hold at least three different
    values other than 0, and some sum must be larger than any of its parts.
    """
    both_whole = (row % 1 == 0) & (total % 1 == 0)
    is_sum = abs(row - total) <= np.where(both_whole, 0, 1e-3 * abs(row))
    if len(parts) < 3 or not is_sum.any():
        return False
    is_mean = abs(row - total / len(parts)) <= 0.6 * _last_decimal_unit(row)
    fraction_needed = 0.5 if len(parts) * is_sum.sum() >= 8 else 1
    if (is_sum | is_mean).sum() < fraction_needed * _is_present(row).sum():
        return False
    parts = parts[:, is_sum]
    # By chance, a sum of mixed signs is often just beyond its largest part. So when
    # only half the row has to match, a sum must be over 1.5 times that part.
    margin = 2 - fraction_needed
    larger = (abs(row[is_sum]) > margin * np.fmax.reduce(abs(parts))).any()
    return bool(larger and np.count_nonzero(np.unique(np.nan_to_num(parts))) >= 3)


def _subtotals(data: Array) -> list[int]:
    """Return the numbers of the subtotal rows in `data`, of shape (n, d).

    A subtotal is the sum, to 0.1%, of the two or more rows since the previous one. They
    are believed only if at least two of them differ, and at most two rows follow the
    last. A running sum of the last column picks the rows that are worth a full test.
    """
    found = []
    start = 0  # the first row after the latest subtotal
    running_sum = 0.0
    for i, value in enumerate(np.nan_to_num(data[:, -1]).tolist()):
        if i > start + 1 and abs(value - running_sum) <= 1e-3 * abs(value):
            parts = data[start:i]
            larger = abs(value) > np.nanmax(abs(parts[:, -1]), initial=0)
            is_sum = np.allclose(data[i], np.nansum(parts, axis=0), rtol=1e-3, atol=0)
            if is_sum and larger and parts[:, -1].all():
                found.append(i)
                start = i + 1
                running_sum = 0
                continue
        running_sum += value
    varied = len(np.unique(data[found], axis=0)) > 1
    return found if varied and start >= len(data) - 2 else []
