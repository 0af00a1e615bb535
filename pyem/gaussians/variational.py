"""Variational Bayes (Bishop, section 10.2), as EM with other weights and a prior.

The posterior over the parameters follows from a Mixture and each component's count of
rows. Its E-step is the plain one, with weights tilted by what is still unknown.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from .. import em
from ..covariance import THINNEST, Form, lgamma
from ..rows import Array
from .acceleration import leaping
from .mixture import Mixture, Sums
from .objective import Objective
from .prior import Conjugate


def digamma(x: Array) -> Array:
    """The recurrence takes x past 12, where the asymptotic series has 14 digits."""
    y = x + 12
    series = np.polyval([1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12, 0], y**-2.0)
    return (
        np.log(y) - 0.5 / y - series - (1 / (x[..., None] + np.arange(12))).sum(axis=-1)
    )


@dataclass(frozen=True)
class Beliefs:
    """The priors, and the posteriors that they become, given each component's count."""

    process: bool  # The weights break a stick, rather than follow a Dirichlet.
    concentration: float
    mean_precision: float
    mean: Array
    freedom: float
    covariance: Array  # with a leading axis of 1

    def conjugate(self, form: Form, k: int) -> Conjugate:
        """As in scikit-learn, a tied covariance has this prior once a component."""
        times = k if form.tied else 1
        count = times * (self.freedom - self.mean_precision)
        return Conjugate(self.mean, times * self.covariance, count, self.mean_precision)

    def sticks(self, counts: Array) -> tuple[Array, Array]:
        """The Beta distribution of the share that each takes of what is left."""
        return 1 + counts, self.concentration + np.append(
            counts[:0:-1].cumsum()[::-1], 0
        )

    def freedoms(self, form: Form, counts: Array) -> Array:
        return self.freedom + (counts.mean(keepdims=True) if form.tied else counts)

    def weights(self, counts: Array) -> Array:
        """Their posterior means."""
        weights = self.concentration + counts
        if self.process:
            a, b = self.sticks(counts)
            weights = a / (a + b) * np.append(1, (b / (a + b))[:-1].cumprod())
        return weights / weights.sum()

    def tilted(self, m: Mixture, counts: Array) -> tuple[Mixture, float]:
        """Its ln p(x|j) P(j), plus the number, is the posterior's mean of that."""
        if self.process:
            a, b = self.sticks(counts)
            taken, left, whole = digamma(np.array((a, b, a + b)))
            logs = taken - whole + np.append(0, (left - whole)[:-1].cumsum())
        else:
            alphas = self.concentration + counts
            logs = digamma(alphas) - digamma(alphas.sum(keepdims=True))
        nu, d = self.freedoms(m.form, counts), m.d
        doubt = digamma((nu[:, None] - np.arange(d)) / 2).sum(axis=1) - d * np.log(
            nu / 2
        )
        logs += (doubt - d / (self.mean_precision + counts)) / 2
        top = float(logs.max())
        return m.replace(np.exp(np.maximum(logs - top, -700))), top

    def log_normalisers(self, m: Mixture, counts: Array) -> float:
        """Of the posteriors. With the labels' entropy, they make the lower bound."""
        if self.process:
            a, b = self.sticks(counts)
            weights = (lgamma(a) + lgamma(b) - lgamma(a + b)).sum()
        else:
            alphas = self.concentration + counts
            weights = lgamma(alphas).sum() - math.lgamma(alphas.sum())
        nu, d = self.freedoms(m.form, counts), m.d
        logs = m.form.log_determinants(m.scales, d) + d * np.log(nu / 2)
        wisharts = lgamma((nu[:, None] - np.arange(d)) / 2).sum(axis=1) - nu / 2 * logs
        means = d / 2 * np.log(self.mean_precision + counts).sum()
        return float(weights + m.k * wisharts.mean() - means)


@dataclass
class Variational(Objective):
    """A mixture's weights are shares of the rows. Each row's squares gain `ridge`."""

    beliefs: Beliefs = field(kw_only=True)

    def steps(self, start: Mixture, accelerate: bool) -> Iterator[em.Step[Mixture]]:
        # The bound is simple only after an M-step, so one function takes both steps.
        if accelerate:
            return leaping(self, start)
        return em.steps(self.both_steps, lambda new: new, start)

    def evaluate(self, mixture: Mixture) -> tuple[em.Step[Mixture], Mixture]:
        new, bound = self.both_steps(mixture)
        return em.Step(mixture, bound), new

    def both_steps(self, mixture: Mixture) -> tuple[Mixture, float]:
        """The next mixture, and its lower bound."""
        total = self.rows.total_weight
        tilted, _ = self.beliefs.tilted(mixture, total * mixture.weights)
        sums = tilted.sums(self.rows, fed=True)
        entropy = sums.labels_cost(np.zeros(mixture.d)) - sums.counts @ np.log(
            tilted.weights
        )
        entropy += total * mixture.d / 2 * math.log(2 * math.pi)
        new = self.m_step(sums)
        return new, float(entropy) + self.beliefs.log_normalisers(new, sums.counts)

    def m_step(self, sums: Sums) -> Mixture:
        flat = self.estimates(
            sums, self.beliefs.conjugate(self.form, self.k), self.ridge
        )
        form, (weights, means, covariances) = self.form, self.kernel.split(flat)
        scales, residuals = form.factor(covariances)
        # A wild row can stretch a matrix further than float64 can factor.
        for j in np.flatnonzero(
            form.thin(covariances, residuals, 0 * self.floor, THINNEST).any(axis=1)
        ):
            covariances[j] += form.from_variances(
                THINNEST * form.diagonal(covariances)[j]
            )
            scales, residuals = form.factor(covariances)
        new = Mixture(form, weights, means, covariances, scales, (), residuals)
        new.flat = flat
        return new
