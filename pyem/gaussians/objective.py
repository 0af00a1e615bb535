"""What a fit climbs, and how: the E-step, the M-step, and the leap that speeds them up.

    SUM_n ln SUM_j P(j) p(x_n|j) exp(-tr(inverse(cov_j) D) / 2)  +  ln prior

D, the resolution, blurs each row by what its digits cannot show. With it and a prior
the objective is bounded. With neither, it is the log-likelihood.
"""

import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from .. import em
from .._kernel import Steps
from ..covariance import THINNEST, Form
from ..rows import Array
from ..rows.chunks import Rows
from .acceleration import leaping
from .loop import Trouble, batched
from .mixture import EMPTY, Mixture, Sums
from .prior import Conjugate, Shrinkage

THOROUGH = 500  # rounds, which are enough to reach the maximum


@dataclass
class Objective:
    """A covariance that would fall to the floor keeps its last value, as do the `held`.

    That step cannot lower the objective. Their components are listed as collapsed.
    """

    rows: Rows
    form: Form
    k: int
    floor: Array  # the least variance of each column
    fixed: Collection[str] = ()
    ridge: Array | None = None  # added to each column's variance
    prior: Conjugate | Shrinkage | None = None
    resolution: Array | None = None
    held: Collection[int] = ()
    thinnest: float = THINNEST
    box: Array | None = None  # of the noise, if there is any
    noise_weight: float | None = None  # to hold it at
    rounds: int = THOROUGH  # in each M-step's search for equal volumes, shapes or axes
    allowed: Array | None = None  # each row's range of possible components
    latest: Sums = field(init=False)  # of the last E-step

    def __post_init__(self) -> None:
        k, d, form = self.k, self.rows.d, self.form
        self._equal = form.equal if k > 1 else ()
        self.kernel = Steps(k, d, form.shape(k, d), self.box is not None, self._equal)

    def on(self, rows: Rows) -> Self:
        """The same, for other rows."""
        other = copy.copy(self)
        other.rows = rows
        return other

    def admitted(self, start: Mixture) -> Mixture:
        """The nearest mixture that keeps the form's equalities, and has our noise."""
        if self._equal and start.frame is None and "covariances" not in self.fixed:
            covariances = start.covariances.copy()
            frame = self.kernel.constrain(
                start.weights + EMPTY, covariances, None, THOROUGH
            )
            start = Mixture(self.form, start.weights, start.means, covariances)
            start.frame = frame
        return start.with_box(self.box)

    def steps(self, start: Mixture, accelerate: bool) -> Iterator[em.Step[Mixture]]:
        start = self.admitted(start)
        if accelerate:
            return leaping(self, start)
        log_prior = self.prior.log_density if self.prior else None
        plain = partial(em.steps, self.e_step, self.m_step, log_prior=log_prior)
        return batched(self, start, plain)

    def e_step(self, mixture: Mixture) -> tuple[Sums, float]:
        self.latest = self.sums(mixture)
        return self.latest, self.latest.log_likelihood

    def sums(
        self, mixture: Mixture, centres: Array | None = None, given: Array | None = None
    ) -> Sums:
        return mixture.sums(
            self.rows, centres, given, self.resolution, allowed=self.allowed
        )

    def m_step(self, sums: Sums) -> Mixture:
        old, form = sums.mixture, self.form
        flat = self.estimates(sums, self.prior, self.resolution)
        weights, means, covariances = self.kernel.split(flat)
        collapsed, frame = set(self.held), old.frame
        # Only a prior defines an empty component.
        if not self.prior and min(weights.tolist()) < EMPTY:
            collapsed.update(np.flatnonzero(weights < EMPTY).tolist())
        if "weights" in self.fixed:
            weights[:] = old.weights
        elif self.noise_weight is not None:
            weights *= (1 - self.noise_weight) / weights.sum()
        if "covariances" in self.fixed:
            covariances[:], scales, residuals = (
                old.covariances,
                old.scales,
                old.residuals,
            )
        else:
            if self.ridge is not None:
                covariances += form.from_variances(self.ridge)
            if self._equal:
                counts = sums.counts + (self.prior.rows_each if self.prior else EMPTY)
                frame = self.kernel.constrain(counts, covariances, frame, self.rounds)
            scales, residuals = form.factor(covariances)
            thin = form.thin(covariances, residuals, self.floor, self.thinnest)
            if self.held or np.count_nonzero(thin):
                kept = self._is_held() | thin.any(axis=1)
                collapsed.update(np.flatnonzero(np.resize(kept, self.k)).tolist())
                if self._equal:  # What they share must stay too.
                    kept[:], frame = True, old.frame
                covariances[kept], scales[kept] = (
                    old.covariances[kept],
                    old.scales[kept],
                )
                residuals[kept] = old.residuals[kept]
        new = Mixture(
            form,
            weights,
            means,
            covariances,
            scales,
            sorted(collapsed),
            residuals,
            self.box,
        )
        new.flat, new.frame = flat, frame
        return new

    def _is_held(self) -> Array:
        """For each distinct covariance."""
        held = np.isin(range(self.k), list(self.held))
        return np.logical_and.reduce(held.reshape(self.kernel.shape[0], -1), 1)

    def estimates(
        self, sums: Sums, prior: Conjugate | Shrinkage | None, resolution: Array | None
    ) -> Array:
        """The weights, means and covariances that the sums call for, end to end."""
        free, rows = "means" not in self.fixed, prior.count if prior else 0
        for _ in range(20):  # Each round gains 15 digits; float64 spans 300.
            more = prior.sums(self.form, sums.centres) if prior else None
            flat, cancelled = self.kernel.m_step(
                sums.flat, sums.centres, free, more, rows, resolution
            )
            if not cancelled:
                break
            if sums.flat.ndim > 1:
                raise Trouble
            # Take the same posteriors' sums again, about the new means.
            means = self.kernel.split(flat)[1]
            sums = self.sums(sums.mixture, means, sums.given)
        return flat

    def unpenalised(self, sums: Sums) -> tuple[Array, Array, Array]:
        """The plain estimates, which may be singular."""
        return self.kernel.split(self.estimates(sums, None, None))

    def evaluate(self, mixture: Mixture) -> tuple[em.Step[Mixture], Mixture]:
        """Its value, and where EM would go next."""
        sums, value = self.e_step(mixture)
        prior = self.prior.log_density(mixture) if self.prior else 0.0
        return em.Step(mixture, value, prior), self.m_step(sums)

    def gradient(self, m: Mixture, step: Array) -> Array:
        """Per row. It is EM's step, times the information in a row with its label."""
        weights, means, covariances = self.kernel.split(step)
        noise = weights.sum() / m.noise_weight if m.noise_weight else 0
        means, covariances = self.form.information(m.covariances, means, covariances)
        shares = m.weights + weights
        parts = (
            weights / (m.weights + EMPTY) + noise,
            shares[:, None] * means,
            self.form.each(self.form.pool(shares) / 2) * covariances,
        )
        return np.concatenate(parts, axis=None)

    def near(self, plain: Mixture, extra: Array) -> Mixture | None:
        """That much beyond where EM would go, if it is sound."""
        flat, form, frame = plain.flat + extra, self.form, plain.frame
        weights, means, covariances = self.kernel.split(flat)
        shares = weights.tolist()
        if len(plain.collapsed) > len(self.held) or not min(shares) >= 0:
            return None
        if self.box is None or self.noise_weight is not None:
            weights *= sum(plain.weights.tolist()) / sum(shares)  # Rounding would grow.
        elif sum(shares) >= 1:
            return None
        scales, residuals = form.factor(covariances)
        if self._equal and not (self.held or "covariances" in self.fixed):
            if not residuals.min() > 0:
                return None
            frame = self.kernel.constrain(
                weights + EMPTY, covariances, frame, self.rounds
            )
            scales, residuals = form.factor(covariances)
        thin = form.thin(covariances, residuals, self.floor, self.thinnest)
        if np.count_nonzero(thin[~self._is_held()] if self.held else thin):
            return None
        factors = scales, plain.collapsed, residuals, self.box
        guess = Mixture(form, weights, means, covariances, *factors)
        guess.flat, guess.frame = flat, frame
        return guess
