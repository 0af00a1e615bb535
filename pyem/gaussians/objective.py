"""What EM maximises, with its E-step and its M-step.

    SUM_n ln SUM_j P(j) p(x_n|j) exp(-tr(inverse(covariance_j) D) / 2)  +  ln prior

With no D and no prior, that is the log-likelihood, which is what a final fit maximises.
But the likelihood is unbounded: a component can shrink onto tied values, or onto fewer
rows than there are columns. So the search for a start uses the two extra terms.

D is diagonal, and holds each column's quantisation variance: the variance that rounding
or other ties hide. A row that stands for a small cloud of variance D has that first
factor in its average log-density. In the M-step it adds D to every covariance. The
prior is described in `prior`. With either term, the steps are still exactly EM.

The arithmetic is in csrc/pass.c and csrc/m_step.c, which both of the driver's loops use.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import tuning
from .._kernel import steps
from ..covariance import Structure
from ..rows import Array
from ..rows.chunks import Rows
from . import passes
from .mixture import Mixture
from .passes import Sums
from .prior import Prior


class Iterate(NamedTuple):
    """A mixture on EM's way, with what the E-step found there.

    It can be a batch, and then each number is an array with an entry for each mixture.
    """

    mixture: Mixture
    sums: Sums  # about the mixture's means
    log_likelihood: Any  # the objective's first term
    log_prior: Any
    extrapolated: Any = False  # whether acceleration led here, rather than an M-step

    @property
    def value(self) -> Any:
        """The objective's value."""
        return self.log_likelihood + self.log_prior

    def take(self, index: int | list[int]) -> Iterate:
        """Return one iterate of a batch, or a smaller batch."""
        sums = Sums(
            self.sums.structure, self.sums.centres[index], self.sums.flat[index]
        )
        return Iterate(self.mixture[index], sums, *(part[index] for part in self[2:]))

    @classmethod
    def batch(cls, iterates: list[Iterate]) -> Iterate:
        """Return one batch of these iterates, any of which may itself be a batch."""
        mixtures, sums, *numbers = zip(*iterates)
        mixture = Mixture.batch(mixtures)
        flat = np.vstack([each.flat for each in sums])
        joined = Sums(mixture.structure, np.ascontiguousarray(mixture.means), flat)
        return cls(mixture, joined, *map(np.hstack, numbers))


@dataclass(frozen=True, eq=False)
class Objective:
    """The function above, for k components on some rows. It never changes.

    A component has collapsed if the M-step finds it empty, or finds its covariance
    near-singular. It then keeps its last covariance, which cannot lower the objective,
    and is marked in the new mixture's `collapsed`.

    A subclass may override any step. The driver then runs it by the loop in Python.

    Attributes
    ----------
    floor : (d,)
        A covariance is near-singular if a column's conditional variance is no more
        than this, or than `least_ratio` of that column's variance.
    prior : Prior or None
    quantisation : (d,) or None
        The diagonal of D.
    box : (2, d) or None
        The lows and highs of a uniform noise component.
    noise_weight : float
        The weight to hold the noise at, or 0 to estimate it.
    allowed : (n, 2) or None
        For labelled data, each row's first possible component and one past its last.
    ridge : (d,) or None
        Added to the variances after each M-step, which may then lower the objective.
    fixed : any of "weights", "means" and "covariances"
        The parts that keep their starting values.
    frozen : numbers of components
        Those that have collapsed before, whose covariances keep their starting values.
    rounds : int
        The most that an M-step spends on equal volumes, shapes or axes.
    """

    rows: Rows
    structure: Structure
    k: int
    floor: Array
    prior: Prior | None = None
    quantisation: Array | None = None
    box: Array | None = None
    noise_weight: float = 0.0
    allowed: Array | None = None
    ridge: Array | None = None
    fixed: Collection[str] = ()
    frozen: Collection[int] = ()
    least_ratio: float = tuning.LEAST_VARIANCE_RATIO
    rounds: int = tuning.ROUNDS_TO_CONVERGE

    @property
    def may_fall(self) -> bool:
        """Whether a step may truly lower the objective, so that it is not an error."""
        return self.ridge is not None

    def evaluate(self, mixture: Mixture) -> tuple[Iterate, Mixture]:
        """Take both steps. Returns what the E-step found, and the M-step's update."""
        sums = self.e_step(mixture)
        iterate = Iterate(mixture, sums, sums.log_likelihood, self.log_prior(mixture))
        return iterate, self.m_step(mixture, sums)

    def e_step(self, mixture: Mixture, centres: Array | None = None) -> Sums:
        """Return the sufficient statistics, about `centres` (k, d) or the means."""
        return passes.sums(mixture, self.rows, centres, self.quantisation, self.allowed)

    def m_step(self, mixture: Mixture, sums: Sums) -> Mixture:
        """Return the next mixture, from the sums of this one's E-step."""
        update = self.estimates(mixture, sums).packed
        self.kernel.restrict(sums.flat, mixture.packed, update)
        return self.unpack(update)

    def estimates(self, mixture: Mixture, sums: Sums) -> Mixture:
        """Return the parameters that the M-step's formulas give.

        Only the result's weights, means and covariances are filled in, and those may be
        singular. `m_step` goes on to apply the ridge, the fixed parts, the structure's
        equalities and the guard against collapse, and to factor the covariances.

        To change the weights or means in an override, return the result's `replace`.
        Assigning to its attributes would not reach the kernel.
        """
        packed, lost_digits = self.kernel.estimate(sums.flat, sums.centres)
        for _ in range(steps.MOST_RECENTRINGS):
            if not lost_digits:
                break
            # A mean moved so far that its covariance cancelled. Sum about the new one.
            sums = self.e_step(mixture, centres=self.unpack(packed).means)
            packed, lost_digits = self.kernel.estimate(sums.flat, sums.centres)
        return self.unpack(packed)

    def log_prior(self, mixture: Mixture) -> float:
        """Return the prior's log-density, up to a constant. It is 0 with no prior."""
        return self.kernel.log_prior(mixture.packed)

    def admit(self, start: Mixture) -> Mixture:
        """Return the nearest mixture to a start, or batch, that EM may begin from.

        It has this objective's noise, and keeps the structure's equalities.
        """
        if not (start.keeps_equalities or "covariances" in self.fixed):
            parameters = start.weights, start.means, start.covariances
            return Mixture.nearest(self.structure, *parameters, self.box)
        if start.box is self.box and not start.collapsed.any():
            return start
        return start.with_box(self.box)

    def unpack(self, packed: Array) -> Mixture:
        """Return the mixture, or the batch, that the kernel has packed."""
        return Mixture.unpack(self.structure, self.kernel.layout, packed, self.box)

    @cached_property
    def kernel(self) -> steps.Objective:
        """The same objective, as the kernel takes it."""
        return steps.Objective(
            self.structure.layout(self.k, self.rows.d),
            self.floor,
            self.prior,
            self.box,
            self.quantisation,
            self.ridge,
            self.frozen,
            self.fixed,
            self.noise_weight,
            self.least_ratio,
            self.rounds,
        )
