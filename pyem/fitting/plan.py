"""What a fit is asked to do."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..covariance import Form
from ..rows import Array
from ..rows.chunks import Rows
from .survey import Survey
from .tolerances import Stopping

MOST_COMPONENTS = 4096
MOST_NUMBERS = 10**8  # in the means and covariances: 800 MB


def check_size(form: Form, k: int, d: int) -> None:
    if k > MOST_COMPONENTS:
        raise ValueError(f"{k:,} components is over the limit of {MOST_COMPONENTS:,}")
    numbers = k * d + math.prod(form.shape(k, d))
    if numbers > MOST_NUMBERS:
        raise ValueError(
            f"{k:,} {form.name} components in {d:,} columns need {numbers:,} numbers, "
            f"over the limit of {MOST_NUMBERS:,}: use fewer, or diagonal covariances"
        )


@dataclass(frozen=True)
class Given:
    """The parts of a start that the user supplied."""

    weights: Array | None = None
    means: Array | None = None
    covariances: Array | None = None

    def __bool__(self) -> bool:
        return any(part is not None for part in vars(self).values())

    def only(self, columns: Array, form: Form) -> "Given":
        means, covariances = self.means, self.covariances
        return Given(
            self.weights,
            None if means is None else np.ascontiguousarray(means[:, columns]),
            None if covariances is None else form.marginal(covariances, columns),
        )


@dataclass(frozen=True)
class Plan:
    """GaussianMixture's parameters, once they have been checked."""

    form: Form
    k: int
    rng: np.random.Generator
    stopping: Stopping
    given: Given = field(default_factory=Given)
    fixed: Collection[str] = ()
    ridge: Array | None = None
    conjugate: bool = False
    noise: bool = False
    allowed: Array | None = None  # the components that each row may be in: see known.py
    method: str = "auto"
    n_starts: int | None = None
    earlier: Sequence[float] = ()  # On a warm start, the last fit's final values
    collapsed: Collection[int] = ()  # and its collapsed components
    textbook: bool = False  # Only take steps, whatever they lead to.
    report_every: int = 0  # steps, on a progress bar

    def count_starts(self, rows: Rows, sampled: int, most: int = 24) -> int:
        """As many as take about 50 ms, or as long as 10 passes over all the rows.

        On small data the time goes to Python, and grows with the number of seeds.
        """
        cost = self.form.cost(self.k, rows.d)
        affordable = max(5e7, 10 * rows.n * cost) / (20 * cost * sampled)
        return self.n_starts or int(
            max(3, min(affordable, max(12, 72 // self.k), most))
        )

    def survey(self, rows: Rows) -> Survey:
        free = self.ridge is None and not {"means", "covariances"} & {*self.fixed}
        # A textbook step can take a constant column where its variance is shared.
        shared = self.textbook and self.form.summed(rows.d) > 1
        return Survey.of(rows, free and not shared, self.form.correlated)
