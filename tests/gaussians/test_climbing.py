"""The two quick ways up: the leap in Python, and the loop in C."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import multigammaln
from support import assert_close, assert_identical, blobs, cases, parameters, quietly

from pyem import GaussianMixture, datasets
from pyem.covariance import FORMS
from pyem.fitting.judge import Partition
from pyem.fitting.survey import Survey
from pyem.gaussians import Mixture, loop
from pyem.gaussians.objective import Objective
from pyem.gaussians.prior import Shrinkage
from pyem.rows.chunks import Rows


def bounded(X, weights, m):
    prior, blur = Shrinkage(m.form, m.k, np.ones(m.d), 1.0), np.full(m.d, 0.01)
    return Objective(
        Rows(X, weights), m.form, m.k, np.zeros(m.d), (), None, prior, blur
    )


@given(cases(), st.booleans())
def test_the_gradient_is_the_likelihoods_slope(case, noise):
    """It is exact in the weights and means, and in the rest once those stand still."""
    m, rows = case.model().as_mixture(), Rows(case.X, case.row_weights)
    if noise:
        m = m.replace(0.9 * m.weights).with_box(np.outer([-9.0, 15], np.ones(m.d)))
    for fixed in ["means"], ["covariances"]:
        objective = Objective(rows, m.form, m.k, np.zeros(m.d), fixed, box=m.box)
        step = objective.m_step(objective.sums(m)).flat - m.flat

        def value(t, step=step, split=objective.kernel.split):
            moved = Mixture(m.form, *split(m.flat + t * step), box=m.box)
            return moved.log_likelihood(rows) / rows.total_weight

        slope = (value(1e-6) - value(-1e-6)) / 2e-6
        assert objective.gradient(m, step) @ step == pytest.approx(slope, 1e-5, 1e-7)


@pytest.mark.parametrize("name", FORMS)
def test_leaps_reach_the_same_top_in_under_half_the_steps(name):
    X = blobs(3000, k=3, gap=1.8)
    near = quietly(GaussianMixture(3, covariance_type=name, random_state=0).fit, X)
    options = {"covariance_type": name, "means_init": near.means_, "max_iter": 10**5}
    quick, slow = (
        GaussianMixture(3, tol=1e-11, accelerate=leaps, **options).fit(X)
        for leaps in (True, False)
    )
    assert quick.log_likelihood_ == pytest.approx(slow.log_likelihood_, abs=1e-5)
    assert quick.n_iter_ < slow.n_iter_ / 2


@pytest.mark.parametrize("seed", range(5))
def test_a_fit_ends_on_an_m_step_and_so_keeps_the_datas_mean(seed):
    X = blobs(3000, k=3, gap=1.8)
    model = GaussianMixture(3, tol=1e-4, n_init=1, random_state=seed).fit(X)
    assert_close([model.weights_ @ model.means_], [X.mean(axis=0)], 1e-13)


@pytest.mark.parametrize("name", FORMS)
def test_momentum_in_c_reaches_the_top_that_plain_steps_do(name):
    X = datasets.faithful()
    start = GaussianMixture(2, covariance_type=name, n_init=1, max_iter=0).fit(X)
    objective = bounded(X, None, start.as_mixture())
    start = objective.admitted(start.as_mixture())
    *_, plain = islice(objective.steps(start, accelerate=False), 300)
    ends, (taken,) = loop.hurried(objective, [start], 300, 1e-11)
    assert taken < 300
    assert_close([ends.mixture.member(0).flat], [plain.parameters.flat], 1e-6)


@given(cases(), st.integers(0, 12))
def test_a_stack_is_run_and_judged_as_its_members_are_alone(case, steps):
    m = case.model().as_mixture()
    starts = [m, m.replace(means=m.means + 0.3), m.replace(means=case.X[: m.k].copy())]
    objective = bounded(case.X, case.row_weights, m)
    survey = Survey.of(objective.rows, False, False)
    ends = loop.hurried(objective, starts, steps, 1e-3)[0]
    verdicts = Partition(objective, ends, survey).verdicts()
    for s, start in enumerate(starts):
        alone = loop.hurried(objective, [start], steps, 1e-3)[0].mixture.member(0)
        assert_identical([ends.mixture.member(s).flat], [alone.flat])
        expected = Partition(objective, objective.sums(alone), survey).verdict()
        assert verdicts[s] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("d", [1, 2, 3, 8, 41])
def test_the_multivariate_gamma_function_is_scipys(d):
    freedom = d - 1 + np.array([0.01, 1, 7.5, 1e6])
    expected = multigammaln(freedom / 2, d) - d * (d - 1) / 4 * np.log(np.pi)
    np.testing.assert_allclose(
        FORMS["full"].log_gamma(freedom, d), expected, 1e-13, 1e-13
    )


def test_the_search_gives_the_same_bits_on_any_threads():
    X = blobs(30_000, k=5, gap=2)
    fits = [GaussianMixture(5, random_state=0, n_jobs=n).fit(X) for n in (1, 2, 7)]
    for fit in fits[1:]:
        assert_identical(parameters(fit), parameters(fits[0]))
