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

from ..covariance import FORMS, THINNEST_WITH_HOLES
from ..gaussians.mixture import Mixture, Sums
from ..gaussians.objective import Objective
from ..rows import Array
from .search import Verdict
from .survey import Survey

LIGHT = 1 / 16  # rows of prior while climbing. A whole row hides thin, tilted clusters.
# The rows of prior that the judge tries. Of two that do as well, it takes the first.
STRENGTHS = 4.0 ** np.arange(5, -4, -1)


class Partition:
    """Rows shared among components, as the sums of one pass describe them.

    With a stack of sums it can only give `verdicts`.
    """

    def __init__(self, objective: Objective, sums: Sums, survey: Survey) -> None:
        self.objective, self.sums, self.survey = objective, sums, survey
        self.form = form = sums.mixture.form
        self.weights, self.means, self.covariances = objective.unpenalised(sums)
        self.unit = objective.rows.unit
        self.sizes = sums.counts / self.unit  # of the components, in rows
        self.counts = form.pool(self.sizes, -1)  # for each covariance
        # A wild row can stretch a matrix further than float64 can factor.
        variances = np.maximum(form.diagonal(self.covariances), 0)
        more = survey.resolution + 4 * THINNEST_WITH_HOLES * variances
        self.scatter = form.each(self.counts) * (
            self.covariances + form.from_variances(more)
        )
        counts = self.counts[..., None]
        mean = (counts * variances).sum(axis=-2) / (counts.sum(axis=-2) + 1e-300)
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
        verdict = Verdict(*map(float, self.bound()))
        if self.survey.holes:  # A light prior fills these in too confidently.
            sums = self.objective.e_step(self.shrunk(self.strength()))[0]
            again = float(Partition(self.objective, sums, self.survey).bound()[0])
            return verdict._replace(evidence=max(verdict.evidence, again))
        return verdict

    def verdicts(self) -> list[Verdict]:
        """Of a stack, on rows with no holes."""
        return list(map(Verdict, *(part.tolist() for part in self.bound())))

    def bound(self) -> tuple[Array, Array]:
        """Lower bounds on a verdict's numbers, from this pass's posteriors alone."""
        form, sums, objective = self.form, self.sums, self.objective
        d, value = sums.mixture.d, sums.flat[..., 0] / self.unit
        if "covariances" in objective.fixed:  # Then the likelihood is a fair judge.
            return value, value
        labels = sums.labels_cost(self.survey.resolution) / self.unit
        means = d / 2 * np.log(np.maximum(self.sizes, 1)).sum(axis=-1)
        cells = d * self.sizes.sum(axis=-1)  # With noise, their number varies.
        marginal = self._log_marginals.max(axis=0)
        evidence = labels - means + marginal + cells * (math.log(2) / 2)

        covariances = self.covariances
        scales, residuals = form.factor(covariances)
        thin = form.thin(covariances, residuals, self.survey.sound, objective.thinnest)
        unbounded = (thin.any(axis=-1) | (self.counts <= form.span(d))).any(axis=-1)
        if not any(form.equal):
            with np.errstate(all="ignore"):  # The unbounded may have no factors.
                spreads = np.vecdot(self.counts, form.log_determinants(scales, d))
                value = labels - (spreads + cells) / 2
        return evidence, np.where(unbounded, -np.inf, value)

    @cached_property
    def _log_marginals(self) -> Array:
        """ln p(scatters), with a row for each strength. Each mean uses up one row."""
        form, d, k = self.form, self.sums.mixture.d, self.sums.mixture.k
        distinct = self.counts.shape[-1]
        strengths = STRENGTHS.reshape(-1, *[1] * self.counts.ndim)
        before = form.span(d) + 1 + strengths  # degrees of freedom
        after = before + np.maximum(self.counts - k / distinct, -1)
        variances, logs = strengths[..., None] * self.pooled[..., None, :], []
        step = 1 + 10**5 // self.scatter.size  # strengths at a time
        for i in range(0, len(STRENGTHS), step):
            scatters = form.from_variances(variances[i : i + step]) + self.scatter
            logs.append(form.log_determinants(form.factor(scatters)[0], d))
        alone = FORMS["diag"] if form.correlated else form  # The prior's are diagonal.
        priors = alone.log_determinants(alone.from_variances(variances), d)
        gammas = form.log_gamma(after, d) - form.log_gamma(before, d)
        return (gammas + (before * priors - after * np.concatenate(logs)) / 2).sum(
            axis=-1
        )
