"""Which component is which: EM numbers them by chance."""

from collections.abc import Callable

import numpy as np

from ..gaussians import Mixture
from ..rows import Array
from ..rows.chunks import Rows


def matcher(model: Mixture) -> Callable[[Mixture], list[int]]:
    """It gives the order of another's components in which these explain them best."""
    form, k = model.form, model.k
    even = model.replace(np.ones(k)).with_box(None)
    halves = form.summed(model.d) / 2 * form.inverse(model.covariances)

    def order(other: Mixture) -> list[int]:
        costs = -even.each("log_joint", Rows(other.means)).T
        if not form.tied:  # The mean cost of a row has a trace too.
            costs += halves.reshape(k, -1) @ other.covariances.reshape(k, -1).T
        return assignment(costs)

    return order


def assignment(costs: Array) -> list[int]:
    """A column of a square matrix for each row, at the least cost in all.

    By the Hungarian method: each row in turn takes the shortest path to a free column.
    """
    k, nearest = len(costs), costs.argmin(axis=1).tolist()
    if len({*nearest}) == k:
        return nearest
    costs = np.clip(costs, -1e100, 1e100)
    # Column k is where each path begins.
    owners, row_prices, prices = np.full(k + 1, -1), np.zeros(k), np.zeros(k + 1)
    for row in range(k):
        owners[k], column = row, k
        lengths, before, reached = (
            np.full(k + 1, np.inf),
            np.zeros(k + 1, int),
            np.zeros(k + 1, bool),
        )
        while (owner := owners[column]) >= 0:
            reached[column] = True
            through = np.append(costs[owner], np.inf) - row_prices[owner] - prices
            shorter = ~reached & (through < lengths)
            lengths[shorter], before[shorter] = through[shorter], column
            column = int(np.where(reached, np.inf, lengths).argmin())
            step = lengths[column]
            row_prices[owners[reached]] += step
            prices[reached] -= step
            lengths -= step
        while column != k:
            owners[column], column = owners[before[column]], before[column]
    return np.argsort(owners[:k]).tolist()
