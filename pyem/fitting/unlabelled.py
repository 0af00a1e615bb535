"""How a classifier's unlabelled rows are shared among its classes, if they help at all.

Unlabelled rows help as far as the classes really are mixtures of Gaussians. Where they
are not, a fit follows the clusters in the many unlabelled rows, and loses the classes of
the few labelled ones. So cross-validation on the labels decides whether they are used.

Throughout, `classes` (n,) has each row's class, or -1. Class c has `sizes[c]` components,
and `settings` are those of one mixture of them all.
"""

from dataclasses import replace

import numpy as np

from .. import tuning
from ..gaussians import Mixture, passes
from ..rows import Array
from ..rows.chunks import Rows
from . import fit
from .columns import ColumnStatistics
from .labels import ranges
from .settings import Settings
from .subsample import TooFewPoints


def fractions(
    settings: Settings, columns: ColumnStatistics, classes: Array, sizes: list[int]
) -> Array:
    """Return how much of each row counts in each class, (n, classes)."""
    rows, labelled = columns.rows, classes >= 0
    result = np.zeros((rows.n, len(sizes)))
    if _they_help(settings, columns, classes, sizes):
        result = _by_class(_joint_fit(settings, columns, classes, sizes), rows, sizes)
    result[labelled] = classes[labelled, None] == np.arange(len(sizes))
    if rows.weights is not None:
        result[rows.weights == 0] = 0
    return result


def _joint_fit(
    settings: Settings, columns: ColumnStatistics, classes: Array, sizes: list[int]
) -> Mixture:
    """Fit all the classes' components together, to the rows of `columns`."""
    settings = replace(settings, allowed=ranges(classes, sizes))
    return fit.solve(fit.pose(settings, columns)).run.parameters


def _by_class(joint: Mixture, rows: Rows, sizes: list[int]) -> Array:
    """Return P(class | row), (n, classes)."""
    by_component = passes.responsibilities(joint, rows)
    return np.add.reduceat(by_component, np.cumsum([0, *sizes[:-1]]), axis=1)


def _they_help(
    settings: Settings, columns: ColumnStatistics, classes: Array, sizes: list[int]
) -> bool:
    """Return whether hidden labels are guessed at least as well with the unlabelled rows.

    Each fold of the labelled rows is hidden in turn. That takes many fits, so they have
    few starts, and only some of a large table's rows.
    """
    numbers = _some_of_each(settings.rng, columns.rows, classes)
    rows, classes = columns.rows.some(numbers), classes[numbers]
    settings = replace(settings, n_starts=tuning.CROSS_VALIDATION_STARTS)
    # The rows are sorted by class, so dealing them out gives each fold some of each.
    folds = np.arange(rows.n) % tuning.FOLDS
    # Hide no label of a class that would have too few left for its components.
    can_spare = np.bincount(classes[classes >= 0]) >= 2 * np.array(sizes)
    folds[(classes < 0) | ~can_spare[classes]] = -1

    def errors(with_unlabelled: bool) -> int:
        count = 0
        for fold in np.unique(folds[folds >= 0]):
            known = np.where(folds == fold, -1, classes)
            used = np.flatnonzero((known >= 0) | with_unlabelled)
            own = replace(columns, rows=rows.some(used))
            joint = _joint_fit(settings, own, known[used], sizes)
            hidden = np.flatnonzero(folds == fold)
            guesses = _by_class(joint, rows.some(hidden), sizes).argmax(axis=1)
            count += int((guesses != classes[hidden]).sum())
        return count

    try:
        count = errors(with_unlabelled=True)
        return count == 0 or count <= errors(with_unlabelled=False)
    except TooFewPoints:  # The labelled rows alone cannot be fitted.
        return True


def _some_of_each(rng: np.random.Generator, rows: Rows, classes: Array) -> Array:
    """Return the numbers of some random rows of each class, the unlabelled ones first."""
    order = rng.permutation(rows.n)
    if rows.weights is not None:
        order = order[rows.weights[order] > 0]
    most, count = tuning.CROSS_VALIDATION_ROWS, classes.max() + 1
    each = max(most // count, 4 * tuning.FOLDS)
    parts = [
        order[classes[order] == c][: most if c < 0 else each] for c in range(-1, count)
    ]
    return np.concatenate(parts)
