"""Where EM starts.

Most starts come from a partition of the subsample, which `partitions` makes: each group
becomes a component, with its own mean and a lightly shrunk covariance. Any weights,
means or covariances that the user gave then replace the start's own.
"""

from collections.abc import Sequence

import numpy as np

from .. import tuning
from ..gaussians import Mixture, passes
from ..gaussians.passes import Partition
from ..rows import Array, cost
from ..rows.chunks import Rows
from .groups import Groups
from .partitions import random_rows, squared_distances
from .problem import Problem


def count_starts(problem: Problem, most: int = tuning.MOST_STARTS) -> int:
    """Return the user's `n_init`, or else as many starts as are cheap, up to `most`."""
    settings, rows = problem.settings, problem.rows
    if settings.n_starts:
        return settings.n_starts
    whole_pass = rows.n * cost.of_row(settings.structure, settings.k, rows.d)
    budget = max(tuning.SEARCH_TIME, tuning.SEARCH_PASSES * whole_pass)
    affordable = budget / (tuning.PASSES_PER_START * problem.subsample_pass_cost)
    # On small data the time goes to Python, which picks the centres one at a time.
    seedable = max(tuning.MOST_CENTRES // settings.k, tuning.STARTS_FOR_ANY_K)
    return int(max(tuning.LEAST_STARTS, min(affordable, seedable, most)))


def starts(problem: Problem, count: int) -> Mixture:
    """Return a batch of up to `count` starts. It has one if nothing is left to chance."""
    settings, rows = problem.settings, problem.partitioner.rows
    given, k = settings.given.parts, settings.k
    if len(given) == 3:
        return problem.make_start(
            given["weights"], given["means"], given["covariances"]
        )[None]
    if settings.init_method == "nearest" and k > 1:
        means = (
            given.get("means", random_rows(rows, k, settings.rng)) for _ in range(count)
        )
        return Mixture.batch([_reference_start(problem, each) for each in means])
    if "means" in given:
        nearest = passes.labels(Mixture.around(given["means"]), rows)
        return _estimated(problem, Partition(nearest, given["means"]), fixed_means=True)
    if not settings.has_several_components:
        start = _estimated(problem, Partition.of(np.zeros(rows.n, int), 1, rows.X))
        if settings.init_method == "nearest":
            start = start.replace(means=random_rows(rows, 1, settings.rng)[None])
        return start
    partitions = problem.partitioner.partitions(
        settings.init_method, range(count), k, settings.noise, settings.rng
    )
    batch = from_partitions(problem, partitions)
    # Given parts belong to particular components, and then the numbering matters.
    return batch if given else _without_repeats(batch)


def _without_repeats(starts: Mixture) -> Mixture:
    """Return the batch without any start that is an earlier one, numbered differently.

    Where the clusters are far apart, most recipes make the same partition.
    """
    first: dict[bytes, int] = {}
    for i, means in enumerate(np.sort(starts.means, axis=1)):
        first.setdefault(means.tobytes(), i)
    return starts[list(first.values())]


def from_partitions(problem: Problem, partitions: Sequence[Partition]) -> Mixture:
    """Return a batch with a start for each partition of the subsample."""
    groups = Groups.of_partitions(problem, partitions)
    return groups.mixture(use_given=problem.settings.given.parts)


def _estimated(
    problem: Problem, partition: Partition, fixed_means: bool = False
) -> Mixture:
    """Return a batch of one start, with a partition's maximum-likelihood estimates.

    A user who gives the means, or asks for one component, expects those exactly. Only
    if some are singular does the start get shrunk covariances.
    """
    groups = Groups.of_partitions(problem, [partition], fixed_means)
    structure, columns = groups.structure, problem.columns
    covariances = groups.covariances
    if problem.settings.ridge is not None:
        covariances = covariances + structure.from_variances(problem.settings.ridge)
    conditional = structure.factor(covariances)[1]
    limits = columns.floor, columns.least_variance_ratio
    if structure.is_near_singular(covariances, conditional, *limits).any():
        covariances = groups.shrunk_covariances(tuning.SEARCH_PRIOR_ROWS)
    return problem.make_start(groups.weights(), groups.means, covariances)


def _reference_start(problem: Problem, means: Array) -> Mixture:
    """Return the start that `reference.initialize` makes, at these means (k, d).

    Each sigma is the distance to the nearest other mean. If the structure has a width
    for each column, each column is measured in its own sigma, and no component starts
    wider than the data.
    """
    structure, columns, k = problem.settings.structure, problem.columns, len(means)
    variances = problem.partitioner.rows.X.var(axis=0)
    variances = np.minimum(variances, columns.most_variance) + columns.floor
    data_covariance = structure.from_variances(variances[None])
    scaled = means / np.sqrt(structure.diagonal(data_covariance))
    squares = squared_distances(Rows(scaled), scaled)
    np.fill_diagonal(squares, np.inf)
    least = 2 * (columns.floor / variances).max()
    most = 1 if structure.n_parameters(1, len(variances)) > 1 else np.inf
    sizes = squares.min(axis=1).clip(least, most)
    # A tied covariance takes the mean of the sizes.
    sizes = structure.pool(sizes) / structure.pool(np.ones(k))
    covariances = structure.as_factors(sizes) * data_covariance
    return problem.make_start(np.full(k, 1 / k), means, covariances)
