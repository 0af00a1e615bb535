"""Semi-supervised fits, in which some rows' components are known.

Each row is `allowed` a range of components: its first, and one past its last. A label
allows one, a class of a classifier allows that class's few, and no label allows all.
The E-step gives the others a responsibility of 0, and nothing else about EM changes.

The search does change. A partition numbers its groups by chance, so each start must be
renumbered to agree with the labels.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import tuning
from ..gaussians import Mixture, driver, passes
from ..gaussians.objective import Objective
from ..rows import Array, arrays
from ..rows.chunks import Chunk, Rows
from .matching import assignment
from .problem import Problem


def allowed_ranges(labels: Any, n: int, k: int) -> Array | None:
    """Return the ranges (n, 2) for a user's labels, or None if no row has one.

    A label is a component's number. -1 and NaN mean that it is unknown.
    """
    if labels is None:
        return None
    if np.asarray(labels).dtype.kind in "US":
        raise ValueError(
            "labels must be components' numbers. For named classes, use "
            "MixtureClassifier"
        )
    numbers = np.ma.filled(arrays.as_numbers(labels, "labels").astype(float), -1)
    if numbers.shape != (n,):
        raise ValueError(f"labels needs the shape ({n},), not {numbers.shape}")
    numbers[np.isnan(numbers)] = -1
    valid = np.isin(numbers, np.arange(-1, k))
    if not valid.all():
        row = valid.argmin()
        raise ValueError(
            f"labels, row {row}: {numbers[row]:g} is not a component from 0 "
            f"to {k - 1}, or -1 for unknown"
        )
    return ranges(numbers.astype(np.int64), [1] * k) if numbers.max() >= 0 else None


def ranges(classes: Array, sizes: list[int]) -> Array:
    """Return the ranges (n, 2) for rows in these classes (n,), numbered from 0.

    Class c has `sizes[c]` components, in order. The class -1 has them all, and any noise.
    """
    ends = np.cumsum(sizes)
    return np.array([*zip(ends - sizes, ends), (0, ends[-1] + 1)], np.int64)[classes]


def adapt_search(
    problem: Problem, objective: Objective, starts: Mixture
) -> tuple[Objective, Mixture]:
    """Return a search's objective and batch of starts, changed to respect the labels.

    The objective's rows become some labelled rows, followed by the subsample. Each start
    is renumbered, and is joined by a copy that has been pulled towards the labelled rows,
    in case its groups cut across their classes.
    """
    assert problem.settings.allowed is not None
    labelled, their_ranges = _labelled_subsample(problem, problem.settings.allowed)
    others, k = problem.subsample.rows, problem.settings.k
    unlabelled_share = np.mean(problem.settings.allowed[:, 1] > k)
    other_weights = others.weights * unlabelled_share
    X = np.concatenate((labelled.X, others.X))
    every_range = np.concatenate((their_ranges, ranges(np.full(others.n, -1), [k])))

    def weighted(emphasis: float) -> Objective:
        weights = np.append(emphasis * labelled.weights, other_weights)
        rows = Rows(X, weights, others.names, others.n_jobs)
        return replace(objective, rows=rows, allowed=every_range)

    starts = _renumbered(problem, starts, labelled, their_ranges)
    emphasis = 1.0
    if labelled.weights.any():
        emphasis = max(
            1, tuning.LABEL_EMPHASIS * other_weights.sum() / labelled.total_weight
        )
    steps = min(tuning.LABEL_PULL_STEPS, problem.settings.stopping.max_iter)
    pulled = driver.run_batch(weighted(emphasis), starts, steps, tol=0).mixture
    return weighted(1), Mixture.batch([starts, pulled])


def _labelled_subsample(problem: Problem, allowed: Array) -> tuple[Rows, Array]:
    """Return some of the labelled rows, and their ranges.

    Each class has its own quota, so that a rare one is not missed.
    """
    rows, settings = problem.rows, problem.settings
    labelled = settings.rng.permutation(np.flatnonzero(allowed[:, 1] <= settings.k))
    quota = max(tuning.LEAST_ROWS_PER_COMPONENT, problem.subsample.rows.n)
    firsts = allowed[labelled, 0]
    by_class = [labelled[firsts == first][:quota] for first in np.unique(firsts)]
    numbers = np.sort(np.concatenate(by_class))

    def pick(chunk: Chunk) -> list[tuple[Array, Array]]:
        ends = np.searchsorted(numbers, [chunk.place.start, chunk.place.stop])
        own = numbers[slice(*ends)] - chunk.start
        return [(chunk.X[own], chunk.row_weights()[own] / rows.unit)]

    X, weights = map(np.concatenate, zip(*rows.fold(pick)))
    return Rows(X, weights), allowed[numbers]


def _renumbered(
    problem: Problem, starts: Mixture, labelled: Rows, allowed: Array
) -> Mixture:
    """Reorder each start's components, to put most labelled rows in ones they allow."""
    k = starts.k
    numbers = np.arange(k)[:, None]
    wanted = ((allowed[:, 0] <= numbers) & (numbers < allowed[:, 1])) * labelled.weights
    orders = []
    for start in starts:
        responsibilities = passes.responsibilities(start, labelled)[:, :k]
        # The weight of rows that would be content if old component j became number i
        content = np.einsum("in,nj->ij", wanted, responsibilities)
        orders.append(assignment(-content))
    places = np.arange(len(orders))[:, None], np.array(orders)
    covariances = (
        starts.covariances if starts.structure.tied else starts.covariances[places]
    )
    return problem.make_start(
        starts.weights[places],
        starts.means[places],
        covariances,
        rounds=tuning.ROUNDS_PER_STEP,
    )
