"""Stepwise EM (Cappé and Moulines, 2009): each batch's sums join a memory of others.

The parameters are that memory. Rows that they fit exactly would have given the same
sums, so a saved model needs only to know how many rows it has seen.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..errors import Concern
from ..gaussians import Mixture
from ..gaussians.mixture import Sums
from ..gaussians.objective import Objective
from ..rows import Array
from ..rows.chunks import Rows
from . import noise
from .redundancy import Redundancy
from .result import far_rows
from .survey import Survey
from .wild import wild_rows

# A batch counts as this many times its share of the rows so far. Early batches were
# shared out by poorer parameters, so their sums should fade.
RECENCY = 2


class State(NamedTuple):
    mixture: Mixture
    collapsed: list[int]
    redundant: list[int]


@dataclass
class Remembering(Objective):
    memory: float = 0  # the weight of rows that the current parameters stand for

    def sums(
        self, mixture: Mixture, centres: Array | None = None, given: Array | None = None
    ) -> Sums:
        self.batch = sums = super().sums(mixture, centres, given)
        form, counts, offsets = (
            self.form,
            self.memory * mixture.weights,
            mixture.means - sums.centres,
        )
        covariances = mixture.covariances
        if self.ridge is not None:  # The M-step will add it again.
            covariances = covariances - form.from_variances(self.ridge)
        second = form.each(form.pool(counts)) * covariances + form.square(
            np.sqrt(counts)[:, None] * offsets
        )
        parts = (
            0,
            counts,
            counts[:, None] * offsets,
            form.summed(mixture.d) * second,
            self.memory,
        )
        return sums._replace(flat=sums.flat + np.concatenate(parts, axis=None))


def problems(before: Mixture, after: Mixture, rows: Rows) -> Iterator[Concern]:
    """Any wild rows. They are sought only if a variance has tripled."""
    if (after.form.diagonal(after.covariances - 3 * before.covariances) > 0).any():
        with suppress(ValueError):  # A batch may have nothing in some column.
            wild, components = wild_rows(after, Survey.of(rows, False, False), None)
            if wild.size:
                yield far_rows(wild, components.tolist())


def step(
    before: State, seen: float, rows: Rows, fixed: Collection[str], ridge: Array | None
) -> tuple[State, float]:
    """The state after these rows, and their log-likelihood before it."""
    box = before.mixture.box
    box = None if box is None else noise.wider(box, noise.reached(box, rows))
    last = before.mixture.with_box(box)
    last.frame = None  # A saved model has none, and must go on in the same way.
    mixture, redundancy = Redundancy.lasting(last, before.redundant, rows)
    if redundancy:
        mixture, rows = mixture.marginal(redundancy.kept), rows.only(redundancy.kept)
        ridge = None if ridge is None else ridge[redundancy.kept]
    form, size = mixture.form, abs(mixture.means).max(axis=0)
    floor = np.maximum(1e-15 * size, 1e-120) ** 2
    objective = Remembering(
        rows,
        form,
        mixture.k,
        floor,
        fixed,
        ridge,
        box=mixture.box,
        memory=seen / RECENCY,
    )
    sums, log_likelihood = objective.e_step(objective.admitted(mixture))
    new, batch = objective.m_step(sums), objective.batch
    # A component stays collapsed while its rows have next to no spread in some column.
    expected = form.each(form.pool(batch.counts)) * mixture.covariances
    tied: Any = (form.diagonal(batch.second) <= form.diagonal(expected) / 100).any(
        axis=1
    )
    collapsed = sorted(
        {*new.collapsed, *(j for j in before.collapsed if tied[j % len(tied)])}
    )
    if not redundancy:
        return State(new, collapsed, []), log_likelihood
    whole = redundancy.restore(new).with_box(box)
    return State(
        whole, collapsed, sorted(redundancy.dropped.tolist())
    ), last.log_likelihood(redundancy.rows)
