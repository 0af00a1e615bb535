"""EM for a mixture: the E-step, the M-step, and the leap that speeds them up."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from .. import em
from .._kernel import Array
from ..rows.chunks import Rows
from .mixture import Mixture, Sums
from .prior import ConjugatePrior

EMPTY = 1e-100  # A component with fewer points than this has none.


@dataclass(frozen=True)
class Objective:
    """The likelihood of some rows, and the constraints under which it is maximised."""

    rows: Rows
    floor: Array  # the least variance of each column
    fixed: Collection[str] = ()
    ridge: Array | None = None  # added to each column's variance
    prior: ConjugatePrior | None = None

    def steps(self, start: Mixture, accelerate: bool) -> Iterator[em.Step[Mixture]]:
        return em.steps(
            self.e_step,
            self.m_step,
            start,
            log_prior=self.prior.log_density if self.prior else None,
            leap=self.leap if accelerate else None,
        )

    def e_step(self, mixture: Mixture) -> tuple[Sums, float]:
        sums = mixture.sums(self.rows)
        return sums, sums.log_likelihood

    def m_step(self, sums: Sums) -> Mixture:
        old, form = sums.mixture, sums.mixture.form
        means, covariances = self._moments(sums)
        if "covariances" in self.fixed:
            covariances, scales, low = old.covariances, old.scales, list[int]()
        else:
            if self.ridge is not None:
                covariances += form.from_variances(self.ridge)
            before = old.covariances if sums.given is None else None
            covariances, scales, low = form.floored(covariances, self.floor, before)
        counts = sums.counts.tolist()
        if low and form.tied:
            low = list(range(old.k))
        elif min(counts) < EMPTY and not self.prior:  # A prior defines an empty one.
            low = sorted({*low, *(j for j in range(old.k) if counts[j] < EMPTY)})
        weights = old.weights if "weights" in self.fixed else sums.counts / sum(counts)
        return Mixture(form, weights, means, covariances, scales, low)

    def _moments(self, sums: Sums) -> tuple[Array, Array]:
        """The new means, and the covariances about them."""
        old, form = sums.mixture, sums.mixture.form
        for _ in range(20):  # Each round gains 15 digits; float64 spans 300.
            counts, first, second = sums.counts + 1e-300, sums.first, sums.second
            if self.prior:
                counts, first, second = self.prior.added_to(sums)
            means, scatter = sums.centres, second
            if "means" in self.fixed:
                break
            column = counts[:, None]
            means = sums.centres + first / column
            moved = form.square(first / np.sqrt(column))
            scatter = second - moved
            # A mean that moved 30 sigmas leaves few digits in that difference.
            # Then take the same posteriors' sums again, about the new means.
            cancelled = form.diagonal(moved) > 0.999 * form.diagonal(second)
            if not np.count_nonzero(cancelled) or (means == sums.centres).all():
                break
            sums = old.sums(self.rows, means, sums.given)
        counts = form.pool(counts)
        if self.prior:
            scatter, counts = self.prior.widened(scatter, counts, old.k)
        return means, form.divide(scatter, counts, old.d)

    @np.errstate(over="ignore", invalid="ignore")  # A NaN stride means no leap.
    def leap(
        self, zero: Mixture, one: Mixture, two: Mixture, reach: float
    ) -> tuple[Mixture | None, float]:
        """SQUAREM (Varadhan and Roland, 2008): follow the curve of two EM steps.

        Returns where it leads, if that is a sound mixture, and the stride used.
        """
        if two.collapsed:
            return None, 1
        form, k, d = two.form, two.k, two.d
        a, b, c = (
            np.concatenate((m.weights, m.means, m.covariances), axis=None)
            for m in (zero, one, two)
        )
        first = b - a
        bend = c - b - first
        # Measure each parameter in its own standard error, so that units drop out.
        root = np.sqrt(two.weights + 1e-12)[:, None]
        per_sigma = form.diagonal(two.covariances) ** -0.5
        per_mean = root * per_sigma * np.ones(d)
        per_covariance = per_sigma * (1 if form.tied else root), per_sigma
        if form.axes == 2:
            per_covariance = per_covariance[0][:, :, None], per_sigma[:, None]
        units = np.concatenate(
            (1 / root, per_mean, np.multiply(*per_covariance)), axis=None
        )
        # Not by BLAS, whose threads would go on spinning through the next pass.
        length, curve = np.square(np.array((first, bend)) * units).sum(axis=1).tolist()
        stride = min((length / (curve + 1e-300)) ** 0.5, reach)
        while stride > 1.1:
            far = a + 2 * stride * first + stride**2 * bend
            weights, means = far[:k], far[k : k + k * d].reshape(k, d)
            if weights.min() >= 0:
                covariances = far[k + k * d :].reshape(two.covariances.shape)
                scales = form.scales_above(covariances, self.floor)
                if scales is not None:
                    return Mixture(form, weights, means, covariances, scales), stride
            stride = (stride + 1) / 2
        return None, 1
