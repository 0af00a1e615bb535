"""Passes over data: what a mixture predicts of each row, and the sums over all rows.

Each function here runs the kernel's pass (csrc/pass.c) on every chunk of some `Rows`. A
row's responsibility is P(j|x), the posterior probability that component j made it. The
M-step needs only three sums of those for each component, the sufficient statistics, so
fitting never stores the responsibilities themselves. A NaN is a missing cell, and is
integrated out exactly.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .. import tuning
from .._kernel import steps
from .._kernel.passes import BY_ROW, Components
from ..covariance import STRUCTURES, Structure
from ..rows import Array, cost
from ..rows.chunks import Chunk, Rows
from .mixture import Mixture


def run(mixture: Mixture, chunk: Chunk, **request: Any) -> None:
    """Make a pass over one chunk, and fill the arrays that `request` names.

    csrc/kernel.h lists those. Raises a ValueError if a row has no finite density.
    """
    row = mixture.components.run(chunk.X, **request)
    # The quick pass stops at a NaN. So complete data needs no scan for missing cells.
    if row is not None and np.isnan(chunk.X[row]).any():
        row = _run_with_missing_cells(mixture, chunk, request)
    if row is not None:
        refuse_row(chunk, row)


def _run_with_missing_cells(
    mixture: Mixture, chunk: Chunk, request: dict[str, Any]
) -> int | None:
    """Begin the pass again, taking NaN as missing. Returns any row with no density.

    Rows with many missing cells are slow, so the chunk may be cut into several calls.
    """
    if "sums" in request:
        request["sums"][:] = 0
    row_costs = partial(
        cost.of_rows_with_missing, mixture.structure, mixture.k, mixture.d
    )
    parts: Iterable[slice] = [slice(0, len(chunk.X))]
    at_the_worst = len(chunk.X) * row_costs(np.array(mixture.d, float))
    if at_the_worst > tuning.LONGEST_CALL:
        parts = chunk.parts(
            row_costs(np.einsum("nd->n", np.isnan(chunk.X), dtype=float))
        )
    for part in parts:
        own = {
            name: value[part] if name in BY_ROW and value is not None else value
            for name, value in request.items()
        }
        row = mixture.components.run(
            chunk.X[part], precisions=mixture.precisions, **own
        )
        if row is not None:
            return part.start + row
    return None


def refuse_row(chunk: Chunk, row: int) -> NoReturn:
    """Raise the ValueError that says why this row of the chunk has no density."""
    chunk.refuse(np.isinf(chunk.X))
    raise ValueError(
        f"row {chunk.start + row} is out of range: it lies so far from every "
        "component that its log-density overflows"
    )


# A result for each row


def labels(mixture: Mixture, rows: Rows) -> Array:
    """Return each row's likeliest component, (n,), with -1 for noise."""
    return _for_each_row("labels", mixture, rows, (), np.int64)


def responsibilities(mixture: Mixture, rows: Rows) -> Array:
    """Return P(j|x), (n, k). Any noise has one more column, the last."""
    columns = mixture.k + (mixture.box is not None)
    return _for_each_row("responsibilities", mixture, rows, (columns,))


def log_joint(mixture: Mixture, rows: Rows) -> Array:
    """Return ln p(x|j) P(j), in the shape of `responsibilities`."""
    columns = mixture.k + (mixture.box is not None)
    return _for_each_row("log_joint", mixture, rows, (columns,))


def log_densities(mixture: Mixture, rows: Rows, hard: bool = False) -> Array:
    """Return ln p(x), (n,). If `hard`, each row counts only its likeliest component."""
    return _for_each_row("log_density", mixture, rows, (), hard=hard)


def _for_each_row(
    output: str,
    mixture: Mixture,
    rows: Rows,
    shape: tuple[int, ...],
    dtype: type = np.float64,
    hard: bool = False,
) -> Array:
    """Return the pass's output of this name, which has `shape` for each row."""
    if rows.lazy:  # A user may edit the means before a lazy result is computed.
        mixture = mixture.replace()

    def write(chunk: Chunk, out: Array) -> None:
        run(mixture, chunk, hard=hard, **{output: out})

    row_cost = cost.of_e_step(mixture.structure, mixture.k, mixture.d)
    return rows.rowwise(write, row_cost, shape, dtype)


def component_densities(mixture: Mixture, rows: Rows) -> Array:
    """Return p(x|j), (n, k)."""
    logs = log_joint(mixture.replace(np.ones(mixture.k)).with_box(None), rows)
    if logs.max() > 700:
        raise ValueError("a density overflows float64: rescale the data")
    return np.exp(logs, out=logs)


def impute(mixture: Mixture, rows: Rows) -> Array:
    """Return a copy of the rows, (n, d), with each NaN at its conditional mean."""
    if rows.lazy:
        mixture = mixture.replace()

    def fill(chunk: Chunk, out: Array) -> None:
        out[:] = chunk.X
        run(mixture, chunk, imputed=out)

    return rows.rowwise(fill, mixture.row_cost, (mixture.d,))


# Sums over the rows


def log_likelihood(mixture: Mixture, rows: Rows, hard: bool = False) -> float:
    """Return the weighted sum of `log_densities`."""

    def summarise(chunk: Chunk) -> float:
        total = np.zeros(1)
        run(mixture, chunk, sums=total, point_weights=chunk.weights, hard=hard)
        return total.item()

    return rows.fold(summarise, cost.of_e_step(mixture.structure, mixture.k, mixture.d))


class Sums(NamedTuple):
    """The sufficient statistics of one pass, or of a batch of passes.

    Below, r is a row's responsibility times its weight. Moments are taken about a
    centre c near each component's mean, because raw squares would lose all their digits
    on data that lies far from 0, such as timestamps.
    """

    structure: Structure
    centres: Array  # (..., k, d)
    flat: Array  # (..., size): the four below and a total weight, end to end

    @property
    def log_likelihood(self) -> Any:
        """A number, or one for each of a batch."""
        return self.flat[..., 0][()]

    @property
    def counts(self) -> Array:
        """SUM r, (..., k)."""
        return self.flat[..., 1 : 1 + self.centres.shape[-2]]

    @property
    def first(self) -> Array:
        """SUM r (x - c), (..., k, d)."""
        k, d = self.centres.shape[-2:]
        return self.flat[..., 1 + k : 1 + k + k * d].reshape(self.centres.shape)

    @property
    def second(self) -> Array:
        """SUM r (x - c)(x - c)', in the covariances' shape."""
        *batch, k, d = self.centres.shape
        second = self.flat[..., 1 + k + k * d : -1]
        second = second.reshape(*batch, *self.structure.shape(k, d))
        return second / self.structure.columns_per_variance(d)

    def estimates(self, fixed_means: bool = False) -> tuple[Array, Array]:
        """Return the maximum-likelihood means and covariances, which may be singular.

        With `fixed_means`, the means are the centres.
        """
        k, d = self.centres.shape[-2:]
        layout = self.structure.layout(k, d)
        packed, _ = steps.plain_objective(layout, fixed_means).estimate(
            self.flat, self.centres
        )
        return layout.unpack(packed)[1:3]

    def labels_term(self, mixture: Mixture, quantisation: Array) -> Any:
        """Return SUM r ln P(j) plus the responsibilities' entropy, less a constant.

        The log-likelihood is that plus SUM r ln p(x|j). The last follows from the second
        moments, so the entropy needs no pass of its own. The sums must be about the
        means of the `mixture` whose E-step, with this `quantisation` (d,), gave them.
        The constant is d ln(2 pi) / 2 for each row that the Gaussians hold.
        """
        structure, d = self.structure, mixture.d
        per_row = structure.log_determinants(mixture.scales, d)
        per_row += np.add.reduce(quantisation / mixture.conditional_variances, -1)
        misfit = structure.pool(self.counts, -1) * per_row
        misfit += structure.trace(mixture.precisions, self.second, d)
        return self.log_likelihood + np.add.reduce(misfit, -1) / 2


def sums(
    mixture: Mixture,
    rows: Rows,
    centres: Array | None = None,
    quantisation: Array | None = None,
    allowed: Array | None = None,
    hard: bool = False,
    has_prior: bool = False,
) -> Sums:
    """Do the E-step, and return its sums about `centres` (k, d), or about the means.

    `Objective` explains `quantisation` and `allowed`. If `hard`, each row goes wholly
    to its likeliest component. `has_prior` says that a prior will outweigh the sums of
    a component that has next to no rows, so that those need not be exact.
    """
    centres = mixture.means if centres is None else centres
    size = mixture.components.sums_size

    def summarise(chunk: Chunk, negligible: float = 0) -> Array:
        flat = np.zeros(size)
        run(
            mixture,
            chunk,
            sums=flat,
            centres=centres,
            point_weights=chunk.weights,
            quantisation=quantisation,
            conditional_variances=mixture.conditional_variances,
            allowed=None if allowed is None else allowed[chunk.place],
            negligible=negligible,
            hard=hard,
        )
        return flat

    if negligible := _negligible(mixture.k, mixture.d):
        flat = rows.fold(partial(summarise, negligible=negligible), mixture.row_cost)
        quick = Sums(mixture.structure, centres, flat)
        # To a component that has just lost nearly all its rows, nothing is negligible.
        expected = mixture.weights * quick.counts.sum()
        starved = (quick.counts > 0) & (quick.counts <= tuning.STARVED * expected)
        if has_prior or not starved.any():
            return quick
    return Sums(mixture.structure, centres, rows.fold(summarise, mixture.row_cost))


def _negligible(k: int, d: int) -> float:
    """Return the responsibility, per unit of weight, that the moments may skip."""
    worth_checking = min(k, d) >= tuning.LEAST_SIZE_FOR_SKIPPING
    return tuning.NEGLIGIBLE if worth_checking else 0


@dataclass(frozen=True, eq=False)
class Partition:
    """A division of n rows among k groups, which takes the place of an E-step.

    `membership` is either each row's group (n,), with -1 for none, or each group's
    responsibilities (k, n). `centres` (k, d) are what its sums are taken about.
    """

    membership: Array
    centres: Array

    @classmethod
    def of(cls, membership: Array, k: int, X: Array) -> Partition:
        """Return the partition of X (n, d) that has a row of each group for a centre."""
        if membership.ndim == 2:
            return cls(membership, X[membership.argmax(axis=1)])
        members = np.zeros(k + 1, np.intp)  # The last entry takes the label -1.
        members[membership] = np.arange(len(X))
        return cls(membership, X[members[:k]])

    def responsibilities(self, place: slice) -> Array:
        """Return the responsibilities (k, rows) for these of the rows."""
        if self.membership.ndim == 2:
            return self.membership[:, place]
        groups = np.arange(len(self.centres))[:, None]
        return (self.membership[place] == groups).astype(np.float32)


def partition_sums(
    structure: Structure, rows: Rows, partitions: Sequence[Partition]
) -> Sums:
    """Return a batch of sums: one for each partition of these complete rows."""
    centres = np.array([partition.centres for partition in partitions], np.float64)
    _, k, d = centres.shape
    blank = Components(np.ones(k), centres[0], np.ones(structure.shape(k, d)))

    def summarise(chunk: Chunk) -> Array:
        given = (partition.responsibilities(chunk.place) for partition in partitions)
        # Labels give responsibilities of exactly 0, which can be skipped at no loss.
        negligible = min(_negligible(k, d), 1e-300)
        return blank.sum_given(chunk.X, chunk.weights, given, centres, negligible)

    row_cost = len(partitions) * cost.of_e_step(structure, k, d)
    return Sums(structure, centres, rows.fold(summarise, row_cost))


def second_moments(rows: Rows) -> Array:
    """Return the weighted sum of x x', (1, d, d).

    BLAS could compute this too, but its threads would spin through the next pass.
    """
    everything = Partition(np.zeros(rows.n, int), np.zeros((1, rows.d)))
    return partition_sums(STRUCTURES["full"], rows, [everything]).second[0]
