"""What a fit climbs, and how: the E-step, the M-step, and the leap that speeds them up.

    SUM_n ln SUM_j P(j) p(x_n|j) exp(-tr(inverse(cov_j) D) / 2)  +  ln prior

D, the resolution, blurs each row by what its digits cannot show. With it and a prior
the objective is bounded. With neither, it is the log-likelihood.
"""

import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from .. import em
from .._kernel import Steps
from ..covariance import THINNEST, Form
from ..rows import Array
from ..rows.chunks import Rows
from .acceleration import leaping
from .mixture import Mixture, Sums
from .prior import Conjugate, Shrinkage

SOME_NOISE = 0.05  # the weight that it starts with, if a start leaves it none
THOROUGH = 500  # rounds, which are enough to reach the maximum
QUICK = 2e5  # nanoseconds a pass. Below it, Python would take most of the time.
BATCH = 25  # steps in one call of C
EMPTY = 1e-100  # A component with a smaller share of the rows has none.


class Shares(NamedTuple):
    """A start: each row's share in each Gaussian, and each one's mean."""

    posteriors: Array
    centres: Array
    pooled: Array  # each column's variance within the groups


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
        self._steps = Steps(k, d, form.shape(k, d), self.box is not None, self._equal)

    def on(self, rows: Rows) -> Self:
        """The same, for other rows."""
        other = copy.copy(self)
        other.rows = rows
        return other

    def admitted(self, start: Mixture) -> Mixture:
        """The nearest mixture that keeps the form's equalities, and has our noise."""
        if self._equal and start.frame is None and "covariances" not in self.fixed:
            covariances = start.covariances.copy()
            frame = self._steps.constrain(
                start.weights + EMPTY, covariances, None, THOROUGH
            )
            start = Mixture(self.form, start.weights, start.means, covariances)
            start.frame = frame
        return start.with_box(self.box)

    def steps(self, start: Mixture, accelerate: bool) -> Iterator[em.Step[Mixture]]:
        start = self.admitted(start)
        log_prior = self.prior.log_density if self.prior else None
        if accelerate:
            return leaping(self.e_step, self.m_step, start, log_prior, self.leap)
        if self.is_textbook and self.is_small:
            return self._batched(start)
        return em.steps(self.e_step, self.m_step, start, log_prior=log_prior)

    @property
    def is_textbook(self) -> bool:
        extras = (
            self.prior,
            self.ridge,
            self.resolution,
            self.allowed,
            self.noise_weight,
        )
        return all(extra is None for extra in extras) and not (
            self.fixed or self.held or self._equal
        )

    @property
    def is_small(self) -> bool:
        """Whether Python would take most of a step's time."""
        return (
            not self.rows.lazy
            and self.rows.n * (self.form.cost(self.k, self.rows.d) + self.rows.d)
            < QUICK
        )

    def _batched(self, mixture: Mixture) -> Iterator[em.Step[Mixture]]:
        """C takes the steps in batches, until one needs more than the formulas."""
        while True:
            values, *parts = self.path(mixture, BATCH)
            following = zip(*(part[1:] for part in parts))
            for value, iterate in zip(values.tolist(), following):
                yield em.Step(mixture, value)
                weights, means, covariances, scales, residuals = iterate
                factors = scales, (), residuals, self.box
                mixture = Mixture(self.form, weights, means, covariances, *factors)
            if len(values) <= BATCH:
                yield from em.steps(self.e_step, self.m_step, mixture)

    def path(self, start: Mixture, steps: int) -> list[Array]:
        """The start and up to so many textbook steps, from one call of C.

        They have log-likelihoods, weights, means, covariances, scales and residuals.
        They stop before the first that is not sound.
        """
        chunk, k, form = self.rows.chunk(0, self.rows.n), self.k, self.form
        flat = np.concatenate(
            (start.weights, start.means, start.covariances), axis=None
        )
        path = np.zeros((steps + 1, 1 + flat.size))
        self._steps.hurry(
            chunk.X,
            flat,
            None,
            steps,
            0,
            0,
            box=self.box,
            point_weights=chunk.weights,
            path=path,
        )
        weights, means, stacked = np.split(path[:, 1:], [k, k + start.means.size], 1)
        stacked = np.ascontiguousarray(stacked).reshape(
            -1, *start.covariances.shape[1:]
        )
        scales, residuals = form.factor(stacked)
        thin = form.thin(stacked, residuals, self.floor, self.thinnest)
        unsound = thin.reshape(steps + 1, -1).any(axis=1) | (
            weights.min(axis=1) < EMPTY
        )
        likes = start.means, start.covariances, start.scales, start.residuals
        parts = (
            part.reshape(-1, *like.shape)
            for part, like in zip((means, stacked, scales, residuals), likes)
        )
        count = 1 + np.append(unsound[1:], True).argmax()
        return [part[:count] for part in (path[:, 0], weights, *parts)]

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
        weights, means, covariances = self._steps.split(flat)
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
                frame = self._steps.constrain(counts, covariances, frame, self.rounds)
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

    def hurried(self, start: Mixture | Shares, steps: int, tol: float) -> Mixture:
        """After so many plain steps, or one that gains under `tol`, in one call of C.

        That needs a Shrinkage prior, rows in memory with no holes, and nothing fixed.
        """
        assert isinstance(self.prior, Shrinkage)
        flat, given, frame = np.zeros(self._steps.size), None, None
        weights, means, covariances = self._steps.split(flat)
        if isinstance(start, Shares):
            given, means[:], _ = start
            # Noise needs some weight.
            if self.box is not None and given.sum() > len(given) - 0.5:
                given = given * (1 - SOME_NOISE)
        else:
            start = self.admitted(start)
            weights[:], means[:], covariances[:] = (
                start.weights,
                start.means,
                start.covariances,
            )
            frame = start.frame
        if self._equal:
            frame = np.zeros(self._steps.frame_size) if frame is None else frame.copy()
        done = self._steps.hurry(
            self.rows.X,
            flat,
            frame,
            steps,
            self.prior.count,
            tol,
            box=self.box,
            point_weights=self.rows.weights,
            prior=self.prior.sums(self.form, means),
            blur=self.resolution,
            given=given,
        )
        if done.steps < 0:
            raise FloatingPointError
        factors = (
            (done.scales, done.residuals)
            if self.form.correlated
            else self.form.factor(covariances)
        )
        end = Mixture(
            self.form, weights, means, covariances, factors[0], (), factors[1], self.box
        )
        end.frame, self.latest = frame, Sums(end, None, means, done.sums)
        return end

    def _is_held(self) -> Array:
        """For each distinct covariance."""
        held = np.isin(range(self.k), list(self.held))
        return np.logical_and.reduce(held.reshape(self._steps.shape[0], -1), 1)

    def estimates(
        self, sums: Sums, prior: Conjugate | Shrinkage | None, resolution: Array | None
    ) -> Array:
        """The weights, means and covariances that the sums call for, end to end."""
        free, rows = "means" not in self.fixed, prior.count if prior else 0
        for _ in range(20):  # Each round gains 15 digits; float64 spans 300.
            more = prior.sums(self.form, sums.centres) if prior else None
            flat, cancelled = self._steps.m_step(
                sums.flat, sums.centres, free, more, rows, resolution
            )
            if not cancelled:
                break
            # Take the same posteriors' sums again, about the new means.
            means = self._steps.split(flat)[1]
            sums = self.sums(sums.mixture, means, sums.given)
        return flat

    def unpenalised(self, sums: Sums) -> tuple[Array, Array, Array]:
        """The plain estimates, which may be singular."""
        return self._steps.split(self.estimates(sums, None, None))

    def leap(
        self, zero: Mixture, one: Mixture, two: Mixture, reach: float
    ) -> tuple[Mixture | None, float]:
        """Where the curve of two EM steps leads, if that is sound; and the stride."""
        if len(two.collapsed) > len(self.held):
            return None, 1
        path = [
            np.concatenate((m.weights, m.means, m.covariances), axis=None)
            if m.flat is None
            else m.flat
            for m in (zero, one, two)
        ]
        while True:
            far, stride = self._steps.leap(path, reach)
            if not stride > 1.1:
                return None, 1
            weights, means, covariances = self._steps.split(far)
            shares = weights.tolist()
            if min(shares) >= 0 and (self.box is None or sum(shares) < 1):
                scales, residuals = self.form.factor(covariances)
                thin = self.form.thin(covariances, residuals, self.floor, self.thinnest)
                if not np.count_nonzero(thin[~self._is_held()] if self.held else thin):
                    factors = scales, (), residuals, self.box
                    guess = Mixture(self.form, weights, means, covariances, *factors)
                    guess.frame = two.frame
                    return guess, stride
            reach = (stride + 1) / 2
