"""Stepwise EM (Cappé and Moulines, 2009), which learns from one batch at a time.

Each batch gets one E-step. Its sums are added to those of the earlier batches, and one
M-step follows. The earlier sums need not be stored, because rows that the current
parameters fit exactly would give the same ones. So a saved model can go on learning if
it only knows how many rows it has seen.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import tuning
from ..errors import PendingWarning
from ..gaussians import Mixture, passes
from ..gaussians.objective import Objective
from ..gaussians.passes import Sums
from ..rows import Array
from ..rows.chunks import Rows
from . import noise, outliers
from .columns import SMALLEST, ColumnStatistics
from .redundancy import Redundancy
from .result import outlier_warning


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
    mixture, redundancy = Redundancy.in_new_rows(last, before.redundant, rows)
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
    batch = objective.batch_sums(mixture)
    new = objective.m_step(mixture, objective.with_earlier_rows(mixture, batch))

    still_collapsed = _on_tied_values(mixture, batch, before.collapsed)
    collapsed = sorted({*new.collapsed_components, *still_collapsed})
    if not redundancy:
        return State(new, collapsed, []), float(batch.log_likelihood)
    whole = redundancy.restore(new).with_box(box)
    state = State(whole, collapsed, sorted(redundancy.dropped.tolist()))
    return state, passes.log_likelihood(last, redundancy.rows)


def _on_tied_values(mixture: Mixture, batch: Sums, components: list[int]) -> list[int]:
    """Return those components whose new rows have next to no spread in some column."""
    if not components:
        return []
    structure = mixture.structure
    expected = structure.as_factors(structure.pool(batch.counts)) * mixture.covariances
    least = tuning.STILL_COLLAPSED_SHARE * structure.diagonal(expected)
    tied = np.resize((structure.diagonal(batch.second) <= least).any(axis=1), mixture.k)
    return [j for j in components if tied[j]]


def problems(before: Mixture, after: Mixture, rows: Rows) -> Iterator[PendingWarning]:
    """Yield a warning if the batch has outliers. It looks only if a variance jumped."""
    growth = after.covariances - tuning.SUSPECT_GROWTH * before.covariances
    if (after.structure.diagonal(growth) > 0).any():
        with suppress(ValueError):  # A batch may have no values in some column.
            numbers, components = outliers.find(after, ColumnStatistics.of(rows))
            if numbers.size:
                yield outlier_warning(numbers, components)
