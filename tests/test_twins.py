"""What the reference and pyem.fast must both do."""

import math
import pickle
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm
from sklearn.mixture import GaussianMixture as Oracle
from support import ROOT, assert_close, assert_never_falls, python

from pyem import datasets, fast, reference, testing
from pyem.reference import Collapse, Gaussian

both = pytest.mark.parametrize("em", [reference, fast], ids=["reference", "fast"])
UNIT = [Gaussian((0, 0), 1, 1)]


@cache
def step_of(em):
    def em_step(points, means, sigmas, priors):
        return zip(*em.fit(points, list(map(Gaussian, means, sigmas, priors)), 1)[1])

    return em_step


@both
@pytest.mark.parametrize("check", testing.PROPERTIES)
@given(problem=testing.problems(dims=None))
def test_property(em, check, problem):
    check(step_of(em), problem, exact=True)


@both
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(problem=testing.problems(dims=None))
def test_one_step_equals_scikit_learns(em, problem):
    oracle = Oracle(
        len(problem.means),
        covariance_type="spherical",
        reg_covar=0,
        max_iter=1,
        weights_init=problem.priors,
        means_init=problem.means,
        precisions_init=np.array(problem.sigmas) ** -2,
    ).fit(problem.points)
    new = em.fit(problem.points, problem.gaussians, 1)[1]
    assert_close(zip(*new), (oracle.means_, oracle.covariances_**0.5, oracle.weights_))
    assert_close(
        [em.e_step(problem.points, new)], [oracle.predict_proba(problem.points)]
    )
    assert em.log_likelihood(problem.points, new) == pytest.approx(
        oracle.score_samples(problem.points).sum(), rel=1e-10, abs=1e-10
    )


@both
@given(problem=testing.problems(dims=None, max_points=20))
def test_density_is_scipys(em, problem):
    x, g = problem.points[0], problem.gaussians[0]
    expected = multivariate_normal(g.mean, g.sigma**2)
    assert em.density(x, g) == pytest.approx(expected.pdf(x), rel=1e-12)
    assert em.log_density(x, g) == pytest.approx(expected.logpdf(x), abs=1e-12)


point_sets = st.integers(1, 3).flatmap(
    lambda d: st.lists(
        st.tuples(*[st.floats(-1e3, 1e3).map(lambda x: round(x, 3))] * d),
        min_size=4,
        max_size=30,
    ).filter(lambda points: len(set(points)) >= 3)
)


@both
@given(points=point_sets, m=st.integers(1, 3), seed=st.integers(0, 99))
def test_log_likelihood_never_decreases_until_a_collapse(em, points, m, seed):
    gaussians, values = em.initialize(points, m, seed), []
    try:
        for _ in range(15):
            values.append(em.log_likelihood(points, gaussians))
            posteriors = em.e_step(points, gaussians)
            np.testing.assert_allclose(np.sum(posteriors, axis=1), 1, rtol=1e-9)
            gaussians = em.m_step(points, posteriors)
    except Collapse as error:
        assert "component" in str(error)
    assert_never_falls(values)


@both
@given(points=point_sets, where=st.floats(-1e30, 1e30), sigma=st.floats(1e-20, 1e20))
def test_one_component_gives_the_ml_estimate_from_any_start(em, points, where, sigma):
    X = np.array(points)
    (g,) = em.fit(points, [Gaussian([where] * X.shape[1], sigma, 1)], 1)[1]
    np.testing.assert_allclose(
        g.mean, X.mean(axis=0), rtol=0, atol=1e-12 * abs(X).max()
    )
    assert g.sigma == pytest.approx(X.var(axis=0).mean() ** 0.5, rel=1e-9)
    assert g.prior == 1


@given(points=point_sets, m=st.integers(1, 3), seed=st.integers())
def test_twins_make_the_same_start_by_the_handouts_rule(points, m, seed):
    start = reference.initialize(points, m, seed)
    assert_close(zip(*fast.initialize(points, m, seed)), zip(*start))
    assert len({g.mean for g in start} & set(points)) == m
    for g in start * (m > 1):
        assert g.sigma == sorted(math.dist(g.mean, h.mean) for h in start)[1]
        assert g.prior == 1 / m


@both
@pytest.mark.parametrize("x", [(0, 1e3), (0, 1e9)])
def test_a_point_far_from_every_mean_still_has_posteriors(em, x):
    pair = [Gaussian((-1, 0), 1, 0.5), Gaussian((1, 0), 1, 0.5)]
    np.testing.assert_allclose(em.e_step([x], pair), [[0.5, 0.5]], rtol=1e-12)


@given(problem=testing.problems(dims=None, max_points=20))
def test_the_references_e_step_is_bayes_rule_on_its_density(problem):
    def flat(x, g):  # Any other density must carry straight through.
        return 1 / (1 + math.dist(x, g.mean))

    points, gaussians = problem.points, problem.gaussians
    joint = np.array([[flat(x, g) * g.prior for g in gaussians] for x in points])
    with patch.object(reference, "density", flat):
        posteriors = reference.e_step(points, gaussians)
        value = reference.log_likelihood(points, gaussians)
    assert_close([posteriors], [joint / joint.sum(axis=1, keepdims=True)], 1e-14)
    assert value == pytest.approx(np.log(joint.sum(axis=1)).sum(), rel=1e-13)


@both
@given(
    d=st.sampled_from([1, 2, 40]),
    scale=st.floats(-30, 30).map(lambda e: 10**e),
    sigmas_away=st.floats(0, 60),
    prior=st.sampled_from([0, 1e-320, 1e-30, 0.3]),
)
def test_posteriors_are_right_where_densities_under_or_overflow(
    em, d, scale, sigmas_away, prior
):
    x = [sigmas_away * scale] + [0.0] * (d - 1)
    pair = [Gaussian(x, scale, prior), Gaussian([0.0] * d, 1.1 * scale, 1 - prior)]
    logs = [
        norm(g.mean, g.sigma).logpdf(x).sum()
        + (math.log(g.prior) if g.prior else -math.inf)
        for g in pair
    ]
    np.testing.assert_allclose(em.e_step([x], pair)[0], softmax(logs), 1e-9, 1e-300)
    assert em.log_likelihood([x], pair) == pytest.approx(logsumexp(logs), abs=1e-9)


@both
def test_a_collapse_carries_its_iteration_and_the_history_so_far(em):
    points = [(0,), (3,), (4,), (5,), (7,)]
    start = [Gaussian((0,), 1.5, 0.5), Gaussian((5,), 2, 0.5)]
    with pytest.raises(Collapse) as caught:
        em.fit(points, start, 100)
    collapse = pickle.loads(pickle.dumps(caught.value))
    assert collapse.iteration > 2
    assert collapse.history == em.fit(points, start, collapse.iteration - 1)
    with pytest.raises(Collapse):
        em.fit(points, collapse.history[-1], 1)


@both
def test_collapsed_and_empty_components_are_named(em):
    points = [(0.1, 0.1)] * 3 + [(50, 50), (51, 52), (52, 50)]
    wide = Gaussian((51, 51), 2, 0.5)
    with pytest.raises(Collapse, match="component 1 collapsed"):
        em.fit(points, [wide, Gaussian((0, 0), 1, 0.5)], 5)
    with pytest.raises(Collapse, match="component 1 is empty"):
        em.fit(points, [wide, Gaussian((1e4, 0), 1, 0.5)], 1)
    with pytest.raises(ValueError, match="4 distinct points"):
        em.initialize(points, 5, 0)


@both
@given(seed=st.integers(0, 2**32), d=st.integers(1, 5))
def test_perceptron_converges_within_novikoffs_bound(em, seed, d):
    rng = np.random.default_rng(seed)
    X, plane = rng.uniform(-1, 1, (60, d)), rng.normal(size=d + 1)
    net = np.c_[X, -np.ones(60)] @ plane / np.linalg.norm(plane)
    X, labels = X[abs(net) > 0.1].tolist(), np.sign(net[abs(net) > 0.1]).tolist()
    assume(X)
    weights, threshold, mistakes, errors = em.train_perceptron(X, labels, 1000)
    assert mistakes[-1] == errors[-1] == 0 not in mistakes[:-1]
    assert sum(mistakes) <= (d + 1) / 0.1**2
    assert [em.classify(x, weights, threshold) for x in X] == labels


@both
def test_perceptron_follows_the_rule_worked_by_hand(em):
    # Epoch 1: (1, 2) nets 0, so is called -1: weights (2, 4), threshold -2. Then (3, 1)
    # nets 12: weights (-4, 2), threshold 0. These give (1, 2) a net of 0 again.
    assert em.train_perceptron([[1, 2], [3, 1]], [1, -1], 1) == ([-4, 2], 0, [2], [1])


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: fast.e_step([], UNIT), "empty"),
        (lambda: fast.e_step([[1, 2], [3]], UNIT), "differ in length"),
        (lambda: fast.e_step([[1, 2, 3]], UNIT), "3-D"),
        (lambda: fast.e_step([[1, 2], [3, math.nan]], UNIT), "row 1, column 1: NaN"),
        (lambda: fast.fit([[math.inf, 2]], UNIT, 1), "row 0, column 0: inf"),
        (lambda: fast.fit([[1e200, 2]], UNIT, 1), "too large"),
        (lambda: fast.fit([[1, 2]], UNIT, -1), "iterations"),
        (lambda: fast.e_step([["a", "b"]], UNIT), "numbers"),
        (lambda: fast.e_step([[1, 2]], []), "one or more"),
        (lambda: fast.e_step([[1, 2]], [Gaussian((0, 0), 0, 1)]), "component 0"),
        (lambda: fast.e_step([[1, 2]], [Gaussian((0, math.nan), 1, 1)]), "finite"),
        (lambda: fast.e_step([[1e160, 0]], UNIT), "out of range"),
        (lambda: fast.m_step([[1, 2], [3, 4]], [[1]]), "2 points, but 1"),
        (lambda: fast.m_step([[1, 2], [3, 4]], [[1], [-1]]), "between 0 and 1"),
        (lambda: fast.initialize([[1, 2]], 0, 0), "m must"),
        (lambda: fast.train_perceptron([[1], [2]], [1], 1), "2 inputs"),
        (lambda: fast.train_perceptron([[1], [2]], [1, 0], 1), r"\+1 or -1"),
        (lambda: fast.train_perceptron([[1e308], [1e308]], [1, -1], 2), "overflowed"),
    ],
)
def test_fast_names_the_cause_of_bad_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_fast_has_every_function_of_the_reference():
    functions = {
        name
        for name, value in vars(reference).items()
        if getattr(value, "__module__", None) == "pyem.reference" and name[0] != "_"
    }
    assert functions == set(fast.__all__)


def test_reference_runs_with_nothing_installed():
    code = "from pyem.reference import *; print(initialize([[0], [2]], 1, 0)[0].sigma)"
    assert python("-S", "-c", code, cwd=ROOT).stdout == "1.0\n"


def test_missing_kernel_says_how_to_build_it():
    code = (
        "import sys; sys.modules['pyem._kernel.declarations'] = None; import pyem.fast"
    )
    assert "pip install -e ." in python("-c", code).stderr


def test_data_files_are_the_generators(tmp_path):
    datasets.write(tmp_path)
    for name in datasets.HOMEWORK:
        path = ROOT / "data" / f"{name}.dat"
        assert path.read_text() == (tmp_path / path.name).read_text()
        np.testing.assert_array_equal(np.loadtxt(path), getattr(datasets, name)())
