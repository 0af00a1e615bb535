"""What a fit is asked to do: an estimator's parameters, once they have been checked.

The estimators turn their loosely typed parameters into a `Settings`, so nothing in this
package has to check a user's input again.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..covariance import Structure
from ..gaussians.driver import Stopping
from ..rows import Array

# The limits of a model's size, which docs/estimators.md states.
MOST_COMPONENTS = 4096
MOST_NUMBERS = 10**8  # in the means and covariances, which is 800 MB


def check_size(structure: Structure, k: int, d: int) -> None:
    """Raise a ValueError if k components in d columns are over a limit."""
    if k > MOST_COMPONENTS:
        raise ValueError(f"{k:,} components is over the limit of {MOST_COMPONENTS:,}")
    numbers = k * d + math.prod(structure.shape(k, d))
    if numbers > MOST_NUMBERS:
        raise ValueError(
            f"{k:,} {structure.name} components in {d:,} columns need {numbers:,} "
            f"numbers, over the limit of {MOST_NUMBERS:,}: use fewer, or diagonal "
            "covariances"
        )


@dataclass(frozen=True)
class GivenStart:
    """The parts of a start that the user supplied. It is false if there are none."""

    weights: Array | None = None
    means: Array | None = None
    covariances: Array | None = None

    @property
    def parts(self) -> dict[str, Array]:
        """Those that were supplied, by name."""
        return {name: part for name, part in vars(self).items() if part is not None}

    def __bool__(self) -> bool:
        return bool(self.parts)

    def only(self, columns: Array, structure: Structure) -> GivenStart:
        """Return the same start in only the columns with these numbers."""
        means, covariances = self.means, self.covariances
        return GivenStart(
            self.weights,
            None if means is None else np.ascontiguousarray(means[:, columns]),
            None if covariances is None else structure.marginal(covariances, columns),
        )


@dataclass(frozen=True)
class Settings:
    """One model, and how to fit it. GaussianMixture's docstring has the details."""

    structure: Structure
    k: int
    rng: np.random.Generator
    stopping: Stopping
    given: GivenStart = field(default_factory=GivenStart)
    fixed: Collection[str] = ()  # the names of given parts that must not change
    ridge: Array | None = None  # (d,): `reg_covar`
    prior: str | None = None  # a key of `gaussians.prior.BY_NAME`
    noise: bool = False
    allowed: Array | None = None  # (n, 2): the components that labels allow each row
    init_method: str = "auto"
    n_starts: int | None = None  # None lets their cost decide.
    report_every: int = 0  # steps, on a progress bar. 0 shows none.

    # Whether the user wants exactly the textbook's steps, which `tol=0` with given means
    # says. Each M-step is then solved in full, and a collapse is never rescued.
    textbook: bool = False

    # On a warm start, the last fit's final objective values and collapsed components.
    earlier_values: Sequence[float] = ()
    earlier_collapsed: Collection[int] = ()

    @property
    def has_several_components(self) -> bool:
        """Whether rows have a choice of component, counting noise as one."""
        return self.k > 1 or self.noise

    @property
    def needs_search(self) -> bool:
        """Whether there are starts to choose among. Labels always give at least two."""
        several_starts = self.n_starts != 1 or self.allowed is not None
        return (
            self.has_several_components and self.given.means is None and several_starts
        )
