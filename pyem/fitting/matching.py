"""Which component is which.

EM numbers components by chance, which is called label switching. Before two fits can be
compared, or a start can be made to agree with some labels, the components must be paired
off. That is an assignment problem, which the Hungarian method solves exactly.
"""

from collections.abc import Callable

import numpy as np

from ..gaussians import Mixture, passes
from ..rows import Array
from ..rows.chunks import Rows


def matcher(model: Mixture) -> Callable[[Mixture], list[int]]:
    """Return a function that gives the order of another mixture that matches `model`.

    A pairing costs the cross-entropy: the mean of -ln p(x|j) under the model's component,
    for rows from the other's.
    """
    structure, k = model.structure, model.k
    unweighted = model.replace(np.ones(k)).with_box(None)
    half_precisions = structure.columns_per_variance(model.d) / 2 * model.precisions

    def order(other: Mixture) -> list[int]:
        costs = -passes.log_joint(unweighted, Rows(other.means)).T
        if not structure.tied:  # Add tr(precision covariance) / 2, where that varies.
            costs += half_precisions.reshape(k, -1) @ other.covariances.reshape(k, -1).T
        return assignment(costs)

    return order


def assignment(costs: Array) -> list[int]:
    """Return a different column for each row of costs (k, k), at the least total cost.

    Each row in turn takes the cheapest path to a free column, where a path may pass
    through columns that are taken, and move their owners on. Prices on the rows and
    columns keep every step's reduced cost from being negative, so Dijkstra's algorithm
    finds that path.
    """
    k, cheapest = len(costs), costs.argmin(axis=1).tolist()
    if len({*cheapest}) == k:
        return cheapest
    costs = np.clip(costs, -1e100, 1e100)
    # There is one more column, numbered k, where each path begins.
    owners, row_prices, prices = np.full(k + 1, -1), np.zeros(k), np.zeros(k + 1)
    for row in range(k):
        owners[k], column = row, k
        distances = np.full(k + 1, np.inf)
        came_from = np.zeros(k + 1, int)
        reached = np.zeros(k + 1, bool)
        while (owner := owners[column]) >= 0:
            reached[column] = True
            through = np.append(costs[owner], np.inf) - row_prices[owner] - prices
            shorter = ~reached & (through < distances)
            distances[shorter], came_from[shorter] = through[shorter], column
            column = int(np.where(reached, np.inf, distances).argmin())
            step = distances[column]
            row_prices[owners[reached]] += step
            prices[reached] -= step
            distances -= step
        while column != k:  # Move each owner along the path.
            owners[column] = owners[came_from[column]]
            column = came_from[column]
    return np.argsort(owners[:k]).tolist()
