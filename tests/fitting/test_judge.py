"""The resolution, the evidence, and the contest that they serve."""

import math

import numpy as np
import pytest
from scipy import stats
from support import TYPES, constrained

from pyem import GaussianMixture, em
from pyem.fitting.judge import STRENGTHS, Partition
from pyem.fitting.search import Verdict, contest, ranked
from pyem.fitting.survey import Survey
from pyem.gaussians.objective import Objective
from pyem.rows.chunks import Rows

NORMAL = np.random.default_rng(0).normal(size=50_000)


def survey_of(X, weights=None):
    return Survey.of(Rows(np.reshape(X, (len(X), -1)), weights), False, False)


@pytest.mark.parametrize(
    "column, step",
    [
        (NORMAL, 0),
        (NORMAL[:5], 0),
        (np.arange(900.0), 0),
        (np.round(NORMAL * 4) / 4, 0.25),
        (np.round(NORMAL, 1).astype(np.float32) + 100, 0.1),
        (np.append(np.round(NORMAL[:900]), 1e9), 1),
        (np.where(NORMAL > 1, 0.3, np.round(NORMAL * 3)), 1),  # filled by a mean
        (5.0 * (NORMAL > 1), 5),
        (5.0 * (NORMAL > 4), 5),
    ],
)
def test_resolution_is_the_variance_of_rounding(column, step):
    assert survey_of(column).resolution == pytest.approx(step**2 / 12, rel=0.03)


def test_uneven_weights_are_no_ties_to_speak_of():
    weights = np.random.default_rng(0).integers(1, 30, 800).astype(float)
    assert survey_of(NORMAL[:800], weights).resolution < 1e-4


def log_marginal(groups, name, pooled, strength):
    """By Bayes' rule at one covariance: prior times likelihood, over posterior."""
    d = len(pooled)
    scatters = [len(g) * np.cov(g.T, ddof=0) for g in groups]
    counts = [len(g) - 1 for g in groups]
    if name.startswith("tied"):
        scatters, counts = [sum(scatters)], [sum(counts)]
    total = -sum(d / 2 * math.log(len(g)) for g in groups)
    for S, n in zip(scatters, counts):
        prior = strength * np.diag(pooled)
        total -= S.trace() / 2  # at the identity
        if name in ("full", "tied"):
            v = d + 1 + strength
            total += stats.invwishart(v, prior).logpdf(np.eye(d))
            total -= stats.invwishart(v + n, prior + S).logpdf(np.eye(d))
            continue
        a, b, c = (2 + strength) / 2, prior.diagonal() / 2, S.diagonal() / 2
        if "spherical" in name:
            a, b, c, n = d * a, b.sum(), c.sum(), d * n
        total += np.sum(stats.invgamma(a, scale=b).logpdf(1))
        total -= np.sum(stats.invgamma(a + n / 2, scale=b + c).logpdf(1))
    return total + sum(len(g) * math.log(len(g)) for g in groups)


@pytest.mark.parametrize("name", TYPES)
def test_evidence_is_the_marginal_likelihood_of_the_partition(name):
    gaps = []
    for seed, cut in enumerate([30, 11, 45]):
        X = np.random.default_rng(seed).normal(size=(60, 3)) * (1, 1.2, 0.8)
        X[cut:] = 1.5 * X[cut:] + 100
        groups, rows = np.split(X, [cut]), Rows(X)
        unit = constrained(np.array([np.eye(3)] * 2), [1, 1], name)
        parts = [cut / 60, 1 - cut / 60], [[0] * 3, [100] * 3], unit
        m = GaussianMixture.from_parameters(*parts, name).as_mixture()
        objective = Objective(rows, m.form, 2, np.zeros(3))
        verdict = Partition(objective, m.sums(rows), survey_of(X)).verdict()
        pooled = sum(len(g) * g.var(axis=0) for g in groups) / 60
        expected = max(log_marginal(groups, name, pooled, s) for s in STRENGTHS)
        gaps.append(verdict.evidence - expected)
    assert np.ptp(gaps) < 1e-5


def test_likelihood_orders_only_what_evidence_cannot():
    verdicts = {
        "overfitted": Verdict(-50, 90),
        "collapsed": Verdict(0, -math.inf),
        "likely": Verdict(-3, 20),
        "plain": Verdict(-1, 10),
    }
    assert ranked(verdicts, 5) == ["likely", "plain", "collapsed", "overfitted"]
    assert ranked(verdicts, 0.5)[0] == "collapsed"


def test_the_contest_serves_a_model_that_is_no_mixture():
    data = np.array([-9, -8.5, 3, 3.2, 3.9, 20])

    def e_step(centre):  # A Cauchy distribution has a peak of likelihood at each clump.
        return 1 / (1 + (data - centre) ** 2), stats.cauchy.logpdf(data, centre).sum()

    def m_step(weights):
        return np.average(data, weights=weights)

    runs = (em.Run(em.steps(e_step, m_step, start), 1e-9) for start in (-9, 20, 6))
    best = contest(runs, lambda run: Verdict(run.log_likelihood, 0), 0, 100)
    peak = max(np.arange(-10, 21, 0.01), key=lambda centre: e_step(centre)[1])
    assert best.parameters == pytest.approx(peak, abs=0.01)
