"""What a fit found, put back in the user's terms, and what the user should be told.

A fit runs without any redundant columns, and with its components in whatever order the
start had. `Fit` restores the columns, sorts the components, and words the warnings.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import em
from ..errors import ConvergenceWarning, FitWarning, PendingWarning, listed
from ..gaussians import Mixture, passes
from ..gaussians.driver import Run
from ..rows import Array
from . import outliers
from .columns import ColumnStatistics
from .settings import Settings

REMEDY = "remove them, or let noise=True take them"


class Iteration(NamedTuple):
    """One entry of `history_`.

    A long history of a large model keeps the parameters of only every 2nd, 4th, ...
    iteration and the last. The other entries hold None for them.
    """

    weights: Array | None
    means: Array | None
    covariances: Array | None
    log_likelihood: float
    log_posterior: float


Iteration.__module__ = "pyem.fitting"  # Users' pickles name it there.


@dataclass(frozen=True)
class Fit:
    """A finished fit. Its `run` is the final one, on the rows of `columns`."""

    settings: Settings
    columns: ColumnStatistics
    run: Run
    worst_rows: outliers.WorstRows | None  # if the search has looked for them already
    keep_order: bool = False  # whether the components' order means something

    @property
    def redundant_columns(self) -> list[int]:
        redundancy = self.columns.redundancy
        return sorted(redundancy.dropped.tolist()) if redundancy else []

    @cached_property
    def order(self) -> list[int]:
        """The run's components in the order that the user sees them.

        A given start or labels fix that. Otherwise they are sorted by their means, so
        that fits which reach the same optimum number them alike.
        """
        means = self.run.parameters.means
        if self.keep_order or self.settings.given or self.settings.allowed is not None:
            return list(range(len(means)))
        # Round them, so that means which differ only by the tolerance count as equal.
        places = np.rint(1000 * (means - self.columns.median) / self.columns.spread)
        return sorted(range(len(means)), key=places.tolist().__getitem__)

    def renumbered(self, components: Collection[int]) -> list[int]:
        """Return the user's numbers for some of the run's components, sorted."""
        return [i for i, j in enumerate(self.order) if j in components]

    def restored(self, mixture: Mixture) -> Mixture:
        """Return one of the run's mixtures with every column, and in order."""
        if self.columns.redundancy:
            box = None if mixture.box is None else self.columns.original_box
            mixture = self.columns.redundancy.restore(mixture).with_box(box)
        if self.order == sorted(self.order):
            return mixture
        return mixture.reordered(self.order)

    def history(self) -> list[Iteration]:
        """Return the start and each iteration, restored."""
        gain = 0.0  # Redundant columns add the same to every log-likelihood.
        if self.columns.redundancy:
            last, allowed = self.run.parameters, self.settings.allowed
            every_row = self.columns.original_rows
            whole = passes.sums(self.restored(last), every_row, allowed=allowed)
            fitted = passes.sums(last, self.columns.rows, allowed=allowed)
            gain = float(whole.log_likelihood - fitted.log_likelihood)

        def entry(step: em.Step[Mixture]) -> Iteration:
            values = step.log_likelihood + gain, step.log_posterior + gain
            if step.parameters is None:
                return Iteration(None, None, None, *values)
            mixture = self.restored(step.parameters)
            covariances = mixture.structure.public(mixture.covariances)
            return Iteration(mixture.weights, mixture.means, covariances, *values)

        return [entry(step) for step in self.run.history]

    def notes(self) -> Iterator[PendingWarning]:
        """Yield a warning for each oddity that the fit has dealt with."""
        if self.columns.redundancy:
            names = self.columns.original_rows.names
            columns = _named("column", [names[a] for a in self.redundant_columns])
            reason = "constant, or a linear function of other columns"
            yield (
                f"{columns}: {reason}, and so of no effect on the clusters",
                FitWarning,
            )
        if collapsed := self.renumbered(self.run.parameters.collapsed_components):
            yield (
                f"{_named('component', collapsed)}: collapsed (too few rows, or tied "
                "values), and so given a regularised covariance in place of the "
                "maximum-likelihood one",
                FitWarning,
            )

    def problems(
        self, row_numbers: Array | None = None, remedy: str = REMEDY
    ) -> Iterator[PendingWarning]:
        """Yield a warning for each thing that the user may need to deal with.

        If the fit's rows are a part of the user's, `row_numbers` has their numbers there.
        """
        if self.settings.textbook:
            return
        numbers, components = outliers.find(
            self.run.parameters, self.columns, self.worst_rows
        )
        if numbers.size:
            numbers = numbers if row_numbers is None else row_numbers[numbers]
            yield _outlier_warning(numbers, self.renumbered(components), remedy)
        if not self.run.converged and self.run.iterations and self.run.tol:
            text = f"EM did not converge in {self.run.iterations} iterations"
            yield f"{text}. Raise max_iter", ConvergenceWarning


def _outlier_warning(
    numbers: Array, components: Collection[int], remedy: str
) -> PendingWarning:
    """Return the warning about the rows with these numbers, in these components."""
    rows = _named("row", numbers.tolist())
    places = _named("component", sorted({*components}))
    return (
        f"{rows} (from 0): far from all the others, and so stretching or taking up "
        f"{places}. If they are errors, {remedy}",
        FitWarning,
    )


def _named(noun: str, items: Sequence[object]) -> str:
    return listed([f"{noun} {item!r}" for item in items])
