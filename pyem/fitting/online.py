"""Stepwise EM (Cappé and Moulines, 2009), which learns from one batch at a time.

Each batch gets one E-step. Its sums are added to those of the earlier batches, and one
M-step follows. The earlier sums need not be stored, because rows that the current
parameters fit exactly would give the same ones. So a saved model can go on learning if
it only knows how many rows it has seen.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import tuning
from ..errors import FitWarning, PendingWarning, listed
from ..gaussians import Mixture, passes
from ..gaussians.objective import Objective
from ..gaussians.passes import Sums
from ..rows import Array
from ..rows.chunks import Chunk, Rows
from . import noise
from .columns import SMALLEST
from .redundancy import Redundancy


class State(NamedTuple):
    """What a model carries from one batch to the next."""

    mixture: Mixture
    collapsed: list[int]  # components
    redundant: list[int]  # columns


@dataclass(frozen=True, eq=False)
class Stepwise(Objective):
    """The likelihood of a batch, whose sums also include those of the earlier rows."""

    earlier_weight: float = 0  # of the rows that the current parameters stand for

    def e_step(self, mixture: Mixture, centres: Array | None = None) -> Sums:
        return self.with_earlier_rows(mixture, self.batch_sums(mixture, centres))

    def batch_sums(self, mixture: Mixture, centres: Array | None = None) -> Sums:
        """Return the sums of the batch alone."""
        return super().e_step(mixture, centres)

    def with_earlier_rows(self, mixture: Mixture, batch: Sums) -> Sums:
        """Return the batch's sums, plus those of rows that the mixture fits exactly."""
        structure, counts = self.structure, self.earlier_weight * mixture.weights
        offsets = mixture.means - batch.centres
        covariances = mixture.covariances
        if self.ridge is not None:  # The M-step will add it again.
            covariances = covariances - structure.from_variances(self.ridge)
        second = structure.as_factors(structure.pool(counts)) * covariances
        second += structure.outer_products(np.sqrt(counts)[:, None] * offsets)
        second *= structure.columns_per_variance(mixture.d)
        parts = 0, counts, counts[:, None] * offsets, second, self.earlier_weight
        return batch._replace(flat=batch.flat + np.concatenate(parts, axis=None))


def step(
    before: State, seen: float, rows: Rows, fixed: Collection[str], ridge: Array | None
) -> tuple[State, float]:
    """Learn from a batch of rows, given the weight of those `seen` before.

    Returns the new state, and the batch's log-likelihood under the old one.
    """
    box = before.mixture.box
    if box is not None:
        box = noise.union(box, noise.within_reach(box, rows))
    last = before.mixture.with_box(box)
    last.decomposition = None  # A saved model has none, and must go on in the same way.
    mixture, redundancy = _redundancy(last, before.redundant, rows)
    if redundancy:
        mixture, rows = mixture.marginal(redundancy.kept), rows.only(redundancy.kept)
        ridge = None if ridge is None else ridge[redundancy.kept]

    rounding = tuning.LEAST_SIGMA_PER_VALUE * abs(mixture.means).max(axis=0)
    objective = Stepwise(
        rows,
        mixture.structure,
        mixture.k,
        floor=np.maximum(rounding, SMALLEST) ** 2,
        box=mixture.box,
        ridge=ridge,
        fixed=fixed,
        earlier_weight=seen / tuning.BATCH_EMPHASIS,
    )
    mixture = objective.admit(mixture)
    regularised = _regularised(mixture, seen / rows.unit)
    batch = objective.batch_sums(regularised)
    new = objective.m_step(mixture, objective.with_earlier_rows(mixture, batch))

    still_collapsed = _on_tied_values(mixture, batch, before.collapsed)
    collapsed = sorted({*new.collapsed_components, *still_collapsed})
    if not redundancy:
        log_likelihood = float(batch.log_likelihood)
        if regularised is not mixture:
            log_likelihood = passes.log_likelihood(mixture, rows)
        return State(new, collapsed, []), log_likelihood
    whole = redundancy.restore(new).with_box(box)
    state = State(whole, collapsed, sorted(redundancy.dropped.tolist()))
    return state, passes.log_likelihood(last, redundancy.rows)


def _redundancy(
    mixture: Mixture, columns: list[int], rows: Rows
) -> tuple[Mixture, Redundancy | None]:
    """Do as `Redundancy.in_new_rows` does, but let no outlier in the noise break a sum."""
    if mixture.box is None or not columns:
        return Redundancy.in_new_rows(mixture, columns, rows)
    box = mixture.box.copy()
    box[0, columns], box[1, columns] = -np.inf, np.inf  # Those may begin to vary.
    inside = rows.without(partial(noise.outside, box))
    mixture, redundancy = Redundancy.in_new_rows(mixture, columns, inside)
    return mixture, redundancy and replace(redundancy, rows=rows)


def _on_tied_values(mixture: Mixture, batch: Sums, components: list[int]) -> list[int]:
    """Return those components whose new rows have next to no spread in some column."""
    if not components:
        return []
    structure = mixture.structure
    expected = structure.as_factors(structure.pool(batch.counts)) * mixture.covariances
    least = tuning.STILL_COLLAPSED_SHARE * structure.diagonal(expected)
    tied = np.resize((structure.diagonal(batch.second) <= least).any(axis=1), mixture.k)
    return [j for j in components if tied[j]]


def _regularised(mixture: Mixture, seen: float) -> Mixture:
    """Return the mixture that shares out a batch, after so many observations.

    A covariance from few rows is far too narrow in some directions. Its component would
    turn new rows away, and so never learn better. So a component that has too few rows
    makes up the number with imaginary ones, which have the pooled variances. Only the
    E-step sees those, and they leave no trace in the sums.
    """
    structure = mixture.structure
    enough = tuning.STREAM_ROWS_PER_COLUMN * (structure.block_size(mixture.d) + 1)
    real = np.minimum(structure.pool(seen * mixture.weights) / enough, 1)
    if real.min() == 1:
        return mixture
    pooled = structure.from_variances(mixture.pooled_variances()[None])
    covariances = structure.as_factors(real) * mixture.covariances
    covariances += structure.as_factors(1 - real) * pooled
    return Mixture(
        structure, mixture.weights, mixture.means, covariances, box=mixture.box
    )


def examine(state: State, seen: float, rows: Rows) -> tuple[Rows, list[PendingWarning]]:
    """Return a batch without its outliers, and warnings about what is odd in it.

    A whole fit can give an outlier a component. A stream has none to spare, and could
    never undo the damage, so it leaves the row out. Any noise component takes it instead.
    """
    # A standard error depends on the number of rows, and not on their weights. So count
    # the earlier rows as if each had weighed as much as this batch's do on average.
    mixture, earlier_rows = state.mixture, seen * rows.n / rows.total_weight
    shares = mixture.weights / mixture.weights.sum()
    centre, within = shares @ mixture.means, mixture.pooled_variances()
    sigmas = np.sqrt(within + shares @ np.square(mixture.means - centre))
    sigmas[state.redundant] = np.inf  # Those are expected to begin to vary.

    # An outlier is far from the whole mixture, and would also double a variance alone.
    doubling = np.sqrt(earlier_rows * within)
    reach = np.maximum(tuning.STREAM_OUTLIER_SIGMAS * sigmas, doubling)

    def is_far(X: Array) -> Array:
        far = abs(X - centre) > reach
        # Looking row by row is slow, and needless if no cell is far.
        return far.any(axis=1) if far.any() else far[:, 0]

    def look_at(chunk: Chunk) -> _Oddities:
        far = np.flatnonzero(is_far(chunk.X))
        if far.size:
            chunk.refuse(np.isinf(chunk.X))
            far = far[chunk.row_weights()[far] > 0]
        # Some hundreds of rows show the mean well. Clipping keeps a tail from deciding.
        every = 1 + len(chunk.X) // 512
        z = np.clip((chunk.X[::every] - centre) / sigmas, -3, 3)
        z_sums = every * chunk.row_weights()[::every] @ np.where(z == z, z, 0)
        cells = chunk.X[far]
        far_values = np.unique(cells[abs(cells - centre) > reach])[:2]
        return _Oddities((chunk.start + far).tolist(), {*far_values.tolist()}, z_sums)

    far_rows, far_values, z_sums = rows.fold(look_at, combine=_Oddities.joined)
    # If far rows are most of a large batch, the stream has moved. But if they all have
    # one value, that is a code for a missing reading, such as -9999.
    are_few = len(far_rows) <= max(tuning.MOST_ROWS_IN_NO_CLUSTER, rows.n / 2)
    if mixture.box is None and far_rows and (are_few or len(far_values) == 1):
        names = listed([f"row {row}" for row in far_rows])
        text = f"{names} of this batch (from 0): far from all that came before"
        rows = rows.without(is_far)
        pending = examine(state, seen, rows)[1] if rows.total_weight else []
        return rows, [(f"{text}, and so left out", FitWarning), *pending]

    count = min(rows.n, rows.observations)
    by_chance = tuning.SORTED_STANDARD_ERRORS * math.sqrt(1 / count + 1 / earlier_rows)
    if abs(z_sums).max() / rows.total_weight > max(by_chance, 1):
        text = "this batch is far from the earlier ones, so the stream seems sorted"
        return rows, [(f"{text}. Shuffle it, or fit a sample first", FitWarning)]
    return rows, []


class _Oddities(NamedTuple):
    far_rows: list[int]  # their numbers
    far_values: set[float]  # some of the values that make them so
    z_sums: Array  # (d,): the weighted sums of the rows' z-scores in the whole mixture

    def joined(self, later: _Oddities) -> _Oddities:
        return _Oddities(
            self.far_rows + later.far_rows,
            self.far_values | later.far_values,
            self.z_sums + later.z_sums,
        )
