"""The judge of starts: the evidence for the partition that a mixture makes.

The likelihood cannot judge. It is unbounded on ties and on groups with fewer rows than
columns, and on wide data it favours chance partitions. The evidence is the likelihood
with the means and covariances integrated out, under an inverse-Wishart prior that is
worth some rows of the pooled variances.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..covariance import THINNEST_WITH_HOLES
from ..gaussians.mixture import Mixture, Sums
from ..gaussians.objective import Objective
from ..rows import Array
from .search import Verdict
from .survey import Survey

LIGHT = 1 / 16  # rows of prior while climbing. A whole row hides thin, tilted clusters.
# The rows of prior that the judge tries. Of two that do as well, it takes the first.
STRENGTHS = 4.0 ** np.arange(5, -4, -1)


class Partition:
    """Rows shared among components, as the sums of one pass describe them."""

    def __init__(self, objective: Objective, sums: Sums, survey: Survey) -> None:
        self.objective, self.sums, self.survey = objective, sums, survey
        self.form = form = sums.mixture.form
        self.weights, self.means, self.covariances = objective.unpenalised(sums)
        self.unit = objective.rows.unit
        self.sizes = sums.counts / self.unit  # of the components, in rows
        self.counts = form.pool(self.sizes)  # for each covariance
        # A wild row can stretch a matrix further than float64 can factor.
        variances = np.maximum(form.diagonal(self.covariances), 0)
        more = survey.resolution + 4 * THINNEST_WITH_HOLES * variances
        self.scatter = form.each(self.counts) * (
            self.covariances + form.from_variances(more)
        )
        mean = self.counts @ variances / (sum(self.counts.tolist()) + 1e-300)
        self.pooled = survey.credible(mean + survey.resolution)

    def shrunk(self, strength: float) -> Mixture:
        """A start with so many rows of prior, and with no component empty."""
        form, old, objective = self.form, self.sums.mixture, self.objective
        weights = old.weights
        if "weights" not in objective.fixed:
            weights = np.maximum(self.sizes, 1e-3)
            weights /= weights.sum()
            if old.box is not None:
                weights *= np.clip(
                    self.weights.sum(), 1e-3, 1 - 1e-3 / objective.rows.n
                )
        if "covariances" in objective.fixed:
            return old.replace(weights, self.means)
        scatter = self.scatter + form.from_variances(strength * self.pooled)
        covariances = scatter / form.each(self.counts + strength)
        least = 2 * objective.floor + (
            0 if objective.ridge is None else objective.ridge
        )
        covariances += form.from_variances(least)
        return Mixture(form, weights, self.means, covariances, box=old.box)

    def regularised(self) -> Mixture:
        """At the judge's strength, with no blur but what makes each variance sound."""
        form, survey = self.form, self.survey
        sharp = Partition(
            self.objective, self.sums, replace(survey, resolution=0 * survey.grain)
        )
        sharp.pooled = self.pooled
        m = sharp.shrunk(self.strength())
        lack = survey.sound - form.diagonal(m.covariances)
        covariances = m.covariances + form.from_variances(np.maximum(lack, 0))
        return (
            m
            if "covariances" in self.objective.fixed
            else Mixture(form, m.weights, m.means, covariances, box=m.box)
        )

    def strength(self) -> float:
        """The rows of prior that give the most evidence."""
        values = self._log_marginals
        return STRENGTHS[np.argmax(values > values.max() - 1e-6)]

    def verdict(self) -> Verdict:
        """The evidence, up to a constant; and the likelihood one plain step on."""
        verdict = self.bound()
        if self.survey.holes:  # A light prior fills these in too confidently.
            sums = self.objective.e_step(self.shrunk(self.strength()))[0]
            again = Partition(self.objective, sums, self.survey).bound()
            return verdict._replace(evidence=max(verdict.evidence, again.evidence))
        return verdict

    def bound(self) -> Verdict:
        """Lower bounds on those, from this pass's posteriors alone."""
        form, sums, old = self.form, self.sums, self.sums.mixture
        objective, d, value = self.objective, old.d, sums.log_likelihood / self.unit
        if "covariances" in objective.fixed:  # Then the likelihood is a fair judge.
            return Verdict(value, value)
        labels = sums.labels_cost(self.survey.resolution) / self.unit
        means = d / 2 * sum(math.log(max(n, 1)) for n in self.sizes.tolist())
        cells = d * sum(self.sizes.tolist())  # With noise, their number varies.
        evidence = (
            labels - means + float(self._log_marginals.max()) + cells * math.log(2) / 2
        )

        covariances = self.covariances
        scales, residuals = form.factor(covariances)
        thin = form.thin(covariances, residuals, self.survey.sound, objective.thinnest)
        if np.count_nonzero(thin) or min(self.counts.tolist()) <= form.span(d):
            return Verdict(evidence, -math.inf)
        if any(form.equal):
            return Verdict(evidence, value)
        spreads = self.counts @ form.log_determinants(scales, d)
        return Verdict(evidence, labels - (spreads + cells) / 2)

    @cached_property
    def _log_marginals(self) -> Array:
        """ln p(scatters) at each strength. Each mean uses up one row."""
        form, d, k = self.form, self.sums.mixture.d, self.sums.mixture.k
        rows = np.concatenate(([0], np.maximum(self.counts - k / len(self.counts), -1)))
        freedom = (form.span(d) + 1 + STRENGTHS)[:, None] + rows
        logs = np.empty(freedom.shape)
        step = 1 + 10**5 // self.scatter.size  # strengths at a time
        for i in range(0, len(STRENGTHS), step):
            priors = form.from_variances(
                STRENGTHS[i : i + step, None, None] * self.pooled
            )
            scatters = np.concatenate((priors, priors + self.scatter), axis=1)
            scales = form.factor(scatters.reshape(-1, *scatters.shape[2:]))[0]
            logs[i : i + step] = form.log_determinants(scales, d).reshape(-1, len(rows))
        normalisers = form.log_gamma(freedom, d) - freedom / 2 * logs
        return normalisers.sum(axis=1) - len(rows) * normalisers[:, 0]
