"""The quantisation variance, the evidence, and the search that they serve."""

import math

import numpy as np
import pytest
from hypothesis import given
from scipy import stats
from support import TYPES, cases, constrained

from pyem import GaussianMixture
from pyem.fitting import evidence, fit, multistart
from pyem.fitting.columns import ColumnStatistics
from pyem.gaussians import Mixture, driver
from pyem.gaussians.objective import Objective
from pyem.rows.chunks import Rows

NORMAL = np.random.default_rng(0).normal(size=50_000)


def statistics_of(X, weights=None):
    return ColumnStatistics.of(Rows(np.reshape(X, (len(X), -1)), weights))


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
def test_quantisation_is_the_variance_of_rounding(column, step):
    assert statistics_of(column).quantisation == pytest.approx(step**2 / 12, rel=0.03)


def test_uneven_weights_are_no_ties_to_speak_of():
    weights = np.random.default_rng(0).integers(1, 30, 800).astype(float)
    assert statistics_of(NORMAL[:800], weights).quantisation < 1e-4


def scores_of(mixtures, rows):
    model = GaussianMixture(mixtures.k, covariance_type=mixtures.structure.name)
    problem = fit.pose(model.settings(rows.d), ColumnStatistics.of(rows))
    objective = problem.penalised_likelihood(rows, mixtures[0])
    return evidence.score(
        problem, objective, driver.run_batch(objective, mixtures, 0, 0)
    )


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
        (score,) = scores_of(m[None], rows).evidence
        pooled = sum(len(g) * g.var(axis=0) for g in groups) / 60
        expected = max(
            log_marginal(groups, name, pooled, s) for s in evidence.STRENGTHS
        )
        gaps.append(score - expected)
    assert np.ptp(gaps) < 1e-5


@given(cases(missing=(0.0, 0.2)))
def test_a_batch_is_scored_as_its_members_are_alone(case):
    m, rows = case.model().as_mixture(), Rows(case.X, case.row_weights)
    mixtures = [m, m.replace(means=m.means + 0.3), m.replace(means=2 * m.means - 3)]
    together = np.transpose(scores_of(Mixture.batch(mixtures), rows))
    for mixture, scores in zip(mixtures, together):
        assert scores == pytest.approx(
            np.ravel(scores_of(mixture[None], rows)), rel=1e-10
        )


def test_likelihood_orders_only_what_evidence_cannot():
    runs = {
        "overfitted": (-50, 90),
        "collapsed": (0, -math.inf),
        "likely": (-3, 20),
        "plain": (-1, 10),
    }

    def best(margin):
        scores = evidence.Scores(*np.transpose(list(runs.values())))
        return list(runs)[evidence.best_of(scores, margin)]

    assert best(0.5) == "collapsed"
    for expected in "likely", "plain", "collapsed", "overfitted":
        assert best(5) == expected
        del runs[expected]


def test_the_search_scores_each_maximum_once_and_continues_the_chosen_run():
    """Two means can split three clumps in two ways, which are two maxima."""
    x = np.repeat([0.0, 10, 21], 50)[:, None] + np.tile([-1, 1], 75)[:, None]
    means = [[0, 14], [1, 16], [4, 21], [6, 20]]
    unit = Mixture.around(np.zeros((2, 1))).replace(np.full(2, 0.5))
    starts = Mixture.batch([unit.replace(means=np.c_[pair] * 1.0) for pair in means])
    objective = Objective(
        Rows(x), unit.structure, 2, np.zeros(1), fixed=["covariances"]
    )
    shown = []

    def the_worse(runs):
        shown.append(len(runs.value))
        return runs.value.argmin()

    best = multistart.search(objective, starts, 5, 1e-6)
    worst = multistart.search(objective, starts, 5, 1e-6, the_worse, further_steps=5)
    assert best.mixture.means.ravel() == pytest.approx([5, 21])
    assert worst.mixture.means.ravel() == pytest.approx([0, 15.5])
    assert shown == [2]
