"""The driver: its two loops take the same steps, and acceleration saves steps."""

from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import multigammaln
from support import (
    FAMILIES,
    PARTS,
    assert_close,
    assert_identical,
    blobs,
    cases,
    parameters,
    quietly,
)

from pyem import GaussianMixture, datasets, tuning
from pyem.covariance import STRUCTURES
from pyem.gaussians import Mixture, driver, passes, prior
from pyem.gaussians.objective import Iterate, Objective
from pyem.rows.chunks import Rows


def in_python():
    """Within this, no data is small enough for the loop in C."""
    return patch.object(tuning, "LONGEST_ITERATION_IN_C", 0)


def in_c():
    """Within this, the loop in Python is an error."""
    return patch.object(driver, "_loop_in_python", None)


def numbers_of(iterates):
    return iterates.mixture.packed, iterates.sums.flat, *iterates[2:4]


def whole_path(objective, start, steps, accelerate):
    return Iterate.batch(list(driver.path(objective, start, steps, accelerate)))


@st.composite
def objectives(draw):
    """An objective with any of the options, and a start for it."""
    case = draw(cases(missing=(0.0, 0.2)))
    start, (k, d), n = case.model().as_mixture(), case.means.shape, len(case.X)
    structure = start.structure
    if case.name in ("diag", "full") and draw(st.booleans()):
        alike = [code for code in FAMILIES if STRUCTURES[code].untied == case.name]
        structure = STRUCTURES[draw(st.sampled_from(alike))]
    noise = draw(st.sampled_from([None, "free", "held"]))
    # A start that is far away makes the M-step take its sums again.
    means = start.means + draw(st.sampled_from([0, 0, 1e4]))
    weights = 0.9 * start.weights if noise else start.weights
    start = Mixture(structure, weights, means, start.covariances)

    def sometimes(value):
        return value if draw(st.booleans()) else None

    unit = structure.from_variances(np.ones((1, d)))
    priors = (
        None,
        prior.towards_variances(structure, np.ones(d), 0.5),
        prior.conjugate(structure, k, np.full(d, 3.0), unit, 1),
    )
    ranges = np.tile([0, k + 1], (n, 1))
    ranges[:3] = 0, 1
    objective = Objective(
        Rows(case.X, case.row_weights),
        structure,
        k,
        floor=np.full(d, draw(st.sampled_from([1e-20, 0.3]))),
        prior=draw(st.sampled_from(priors)),
        quantisation=sometimes(np.full(d, 0.01)),
        box=np.outer([-9.0, 2e4], np.ones(d)) if noise else None,
        noise_weight=0.1 if noise == "held" else 0,
        allowed=sometimes(ranges),
        ridge=sometimes(np.full(d, 1e-3)),
        fixed=draw(st.sets(st.sampled_from(PARTS), max_size=1)),
        frozen=draw(st.sets(st.integers(0, k - 1), max_size=1)),
        rounds=2,
    )
    return objective, start


class TestBothLoops:
    @given(objectives(), st.integers(0, 40), st.booleans())
    def test_they_take_the_same_steps_with_any_options(self, pair, steps, accelerate):
        with in_c():
            one = whole_path(*pair, steps, accelerate)
        with in_python():
            other = whole_path(*pair, steps, accelerate)
        assert len(one.log_prior) == steps + 1
        assert_identical(numbers_of(one), numbers_of(other))
        assert one.extrapolated.tolist() == other.extrapolated.tolist()

    @given(objectives(), st.integers(0, 25), st.sampled_from([0, 0.01, 3]))
    def test_a_batch_ends_where_its_members_do_alone(self, pair, steps, tol):
        objective, start = pair
        moved = [start.replace(means=start.means + shift) for shift in (0, 0.3, -0.5)]
        rng = np.random.default_rng(0)
        weights = rng.integers(1, 4, (3, objective.rows.n)).astype(float)
        with in_c():
            ends = driver.run_batch(
                objective, Mixture.batch(moved), steps, tol, weights
            )
        for i, start in enumerate(moved):
            own = replace(objective, rows=Rows(objective.rows.X, weights[i]))
            with in_python():
                alone = driver.run_batch(own, start[None], steps, tol)
            assert_identical(numbers_of(ends.take([i])), numbers_of(alone))

    @pytest.mark.parametrize("loop", [in_c, in_python])
    def test_they_name_a_row_that_has_no_density(self, loop):
        start = Mixture.around(np.zeros((1, 1)))
        rows = Rows(np.array([[0], [1], [1e160]]))
        objective = Objective(rows, start.structure, 1, np.zeros(1))
        with loop(), pytest.raises(ValueError, match="row 2 is out of range"):
            whole_path(objective, start, 3, accelerate=True)
        with loop(), pytest.raises(ValueError, match="row 2 is out of range"):
            driver.run_batch(objective, start[None], 3, 0)


@pytest.mark.parametrize(
    "options, missing, labelled",
    [
        pytest.param({"reg_covar": 1e-6}, False, False, id="a ridge"),
        pytest.param({"prior": "conjugate"}, False, False, id="the prior"),
        pytest.param({"noise": True}, False, False, id="noise"),
        pytest.param({}, True, False, id="a missing cell"),
        pytest.param({}, False, True, id="labels"),
    ],
)
def test_no_option_takes_a_small_fit_out_of_c_or_changes_with_the_loop(
    options, missing, labelled
):
    X = datasets.faithful()
    X[7, 1] = np.nan if missing else X[7, 1]
    labels = np.r_[0, 1, np.full(270, -1)] if labelled else None
    fits = []
    for loop in in_c, in_python:
        with loop():
            model = GaussianMixture(3, random_state=0, **options)
            fits.append(parameters(quietly(model.fit, X, labels=labels)))
    assert_identical(*fits)


@pytest.mark.parametrize("k", [4, 5])
@pytest.mark.parametrize("seed", range(5))
def test_a_ridge_of_next_to_nothing_gives_the_same_optimum_as_none(k, seed):
    plain, ridged = (
        quietly(
            GaussianMixture(k, reg_covar=ridge, random_state=seed).fit,
            datasets.faithful(),
        )
        for ridge in (0, 1e-300)
    )
    assert_close(parameters(ridged), parameters(plain))


def test_a_subclass_of_the_objective_has_its_own_steps_taken():
    @dataclass(frozen=True, eq=False)
    class WithDirichletPrior(Objective):
        """Each component gains 100 imaginary rows in its weight."""

        def estimates(self, mixture, sums):
            weights = (sums.counts + 100) / (sums.counts + 100).sum()
            return super().estimates(mixture, sums).replace(weights=weights)

        def log_prior(self, mixture):
            return 100 * np.log(mixture.weights).sum()

    start = Mixture.around(np.array([[0.0, 0], [30, 30]])).replace(np.full(2, 0.5))
    rows = Rows(blobs(gap=30)[:150])  # 100 rows and 50
    objective = WithDirichletPrior(rows, start.structure, 2, np.zeros(2))
    run = driver.Run(objective, start, driver.Stopping(None, 100, True)).finish()
    assert run.converged
    assert_close([run.parameters.weights], [[200 / 350, 150 / 350]])


@given(cases(), st.booleans())
def test_the_gradient_is_the_likelihoods_slope(case, noise):
    """It is exact in the weights and means, and in the rest once those stand still."""
    m, rows = case.model().as_mixture(), Rows(case.X, case.row_weights)
    if noise:
        m = m.replace(0.9 * m.weights).with_box(np.outer([-9.0, 15], np.ones(m.d)))
    for fixed in ["means"], ["covariances"]:
        objective = Objective(
            rows, m.structure, m.k, np.zeros(m.d), box=m.box, fixed=fixed
        )
        change = objective.evaluate(m)[1].packed - m.packed

        def value(t, change=change):
            moved = Mixture(
                m.structure, *m.layout.unpack(m.packed + t * change)[:3], box=m.box
            )
            return passes.log_likelihood(moved, rows) / rows.total_weight

        slope = (value(1e-6) - value(-1e-6)) / 2e-6
        step = change[: m.layout.parameters_size]
        gradient = objective.kernel.gradient(m.packed, step)
        assert gradient @ step == pytest.approx(slope, 1e-5, 1e-7)


@pytest.mark.parametrize("name", STRUCTURES)
def test_acceleration_reaches_the_same_maximum_in_under_half_the_steps(name):
    X = blobs(3000, k=3, gap=1.8)
    near = quietly(GaussianMixture(3, covariance_type=name, random_state=0).fit, X)
    options = {"covariance_type": name, "means_init": near.means_, "max_iter": 10**5}
    quick, slow = (
        GaussianMixture(3, tol=1e-11, accelerate=accelerate, **options).fit(X)
        for accelerate in (True, False)
    )
    assert quick.log_likelihood_ == pytest.approx(slow.log_likelihood_, abs=1e-5)
    assert quick.n_iter_ < slow.n_iter_ / 2


@pytest.mark.parametrize("seed", range(5))
def test_a_fit_ends_on_an_m_step_and_so_keeps_the_datas_mean(seed):
    X = blobs(3000, k=3, gap=1.8)
    model = GaussianMixture(3, tol=1e-4, n_init=1, random_state=seed).fit(X)
    assert_close([model.weights_ @ model.means_], [X.mean(axis=0)], 1e-13)


@pytest.mark.parametrize("name", STRUCTURES)
def test_a_short_run_reaches_the_maximum_that_plain_steps_do(name):
    X, structure = datasets.faithful(), STRUCTURES[name]
    start = (
        GaussianMixture(2, covariance_type=name, n_init=1, max_iter=0)
        .fit(X)
        .as_mixture()
    )
    weak = prior.towards_variances(structure, np.ones(2), 1.0)
    objective = Objective(Rows(X), structure, 2, np.zeros(2), weak, np.full(2, 0.01))
    plain = whole_path(objective, start, 300, accelerate=False).mixture[-1]
    quick = driver.run_batch(objective, start[None], 300, 1e-11).mixture[0]
    for part in PARTS:
        assert_close([getattr(quick, part)], [getattr(plain, part)], 1e-6)


@pytest.mark.parametrize("d", [1, 2, 3, 8, 41])
def test_the_multivariate_gamma_function_is_scipys(d):
    degrees = d - 1 + np.array([0.01, 1, 7.5, 1e6])
    expected = multigammaln(degrees / 2, d) - d * (d - 1) / 4 * np.log(np.pi)
    np.testing.assert_allclose(
        STRUCTURES["full"].log_gamma(degrees, d), expected, 1e-13, 1e-13
    )


def test_the_search_gives_the_same_bits_on_any_threads():
    X = blobs(30_000, k=5, gap=2)
    fits = [GaussianMixture(5, random_state=0, n_jobs=n).fit(X) for n in (1, 2, 7)]
    for fit in fits[1:]:
        assert_identical(parameters(fit), parameters(fits[0]))
