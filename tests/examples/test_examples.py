"""The worked examples, against their published numbers."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pytest import approx
from scipy import stats
from sklearn.cluster import KMeans
from support import assert_close, assert_never_falls, blobs

from pyem import GaussianMixture, datasets
from pyem.examples import bernoulli, coins, full, icecream, kmeans, linkage, means
from pyem.reference import Collapse


def path(run):
    return [step.parameters for step in run.history]


def test_linkage():
    run, limit = linkage.fit(), (15 + math.sqrt(53809)) / 394
    ts = path(run)
    assert ts[1:5] == approx(
        [0.608247423, 0.624321050, 0.626488879, 0.626777322], abs=1e-9
    )
    assert run.converged
    assert run.parameters == approx(limit, abs=1e-8)
    assert (ts[5] - limit) / (ts[4] - limit) == approx(0.1328, abs=1e-4)


def test_linkage_bound_touches_the_likelihood_from_below():
    grid = np.linspace(0.01, 0.99, 981)
    for old in path(linkage.fit())[:4]:
        bounds = [linkage.bound(t, old) for t in grid]
        assert all(b <= linkage.log_likelihood(t) + 1e-12 for t, b in zip(grid, bounds))
        assert grid[np.argmax(bounds)] == approx(
            linkage.m_step(linkage.e_step(old)[0]), abs=1e-3
        )


def test_coins():
    biases = path(coins.fit())
    assert biases[1] == approx([0.713012, 0.581339], abs=1e-6)
    assert biases[10] == approx([0.796744, 0.519659], abs=1e-6)


def test_known_sigma_equals_the_estimator_with_fixed_parts():
    waits, start = datasets.faithful()[:, 1:].tolist(), [[60], [65]]
    history = means.fit(waits, start, 6, 30)
    assert np.ravel(history[-1]) == approx([54.92309, 80.26097], abs=1e-5)
    assert means.log_likelihood(waits, history[-1], 6) == approx(-1044.147448, abs=1e-6)
    model = GaussianMixture(
        2,
        covariance_type="spherical",
        weights_init=[0.5, 0.5],
        means_init=start,
        covariances_init=[36, 36],
        fixed=("weights", "covariances"),
        tol=0,
        max_iter=30,
        accelerate=False,
    ).fit(waits)
    assert_close([h.means for h in model.history_], history, 1e-12)


@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 999))
def test_kmeans_is_scikit_learns_and_the_limit_of_known_sigma(d, k, seed):
    points = np.random.default_rng(seed).normal(size=(60, d)).tolist()
    start = kmeans.initialize(points, k, seed)
    history = kmeans.fit(points, start, 100)
    oracle = KMeans(k, init=np.array(start), n_init=1, tol=0).fit(points)
    assert_close([history[-1]], [oracle.cluster_centers_])
    J = [kmeans.distortion(points, h) for h in history]
    assert sorted(J, reverse=True) == J and J[-1] == approx(oracle.inertia_)
    assert_close(means.fit(points, start, 1e-6, len(history) - 1), history)
    assert -2e-12 * means.log_likelihood(points, start, 1e-6) == approx(J[0])


def test_full_covariances_on_old_faithful():
    points = datasets.rows("faithful")
    history = full.fit(points, full.initialize(points, 2, 0), 40)
    values = [full.log_likelihood(points, h) for h in history]
    assert_never_falls(values)
    assert values[-1] == approx(-1130.263960, abs=1e-6)


@pytest.mark.parametrize("few", [[(9, 9), (8, 8.1)], [(9.1, 9.1)] * 3])
def test_full_covariances_collapse_onto_a_line_or_a_point(few):
    start = [full.Gaussian((c, c), np.eye(2), 0.5) for c in (0, 9)]
    with pytest.raises(Collapse, match="component 1 collapsed") as caught:
        full.fit(blobs(20, k=1).tolist() + few, start, 20)
    assert caught.value.iteration == len(caught.value.history) > 0


@given(st.integers(1, 12), st.integers(1, 3), st.integers(0, 999))
def test_bernoulli_is_scipys_probability_and_never_falls(D, K, seed):
    X = np.random.default_rng(seed).integers(0, 2, (15, D))
    history = bernoulli.fit(X.tolist(), bernoulli.initialize(X.tolist(), K, seed), 25)
    values = [bernoulli.log_likelihood(X.tolist(), h) for h in history]
    assert_never_falls(values)
    joint = np.array([pi * stats.bernoulli(mu).pmf(X).prod(1) for mu, pi in history[0]])
    assert values[0] == approx(np.log(joint.sum(axis=0)).sum())
    gamma = joint / joint.sum(axis=0)
    assert_close(zip(*history[1]), (gamma @ X / gamma.sum(1)[:, None], gamma.mean(1)))


def test_bernoulli_finds_the_four_digits_under_their_noise():
    images = datasets.images()
    found = bernoulli.fit(images, bernoulli.initialize(images, 4, 0), 10)[-1]
    truth = {tuple(images[j::4].mean(axis=0) > 0.5) for j in range(4)}
    assert {tuple(np.array(c.mu) > 0.5) for c in found} == truth and len(truth) == 4


def test_icecream():
    run = icecream.fit()
    assert run.iterations == 10
    hot = [day[1] for day in icecream.weather(icecream.START)]
    assert hot[:2] == approx([0.870942, 0.976926], abs=1e-6)
    diaries = [math.exp(run.history[i].log_likelihood) for i in (0, 10)]
    assert diaries == approx([9.12756e-19, 4.51357e-16], rel=1e-5, abs=0)


@pytest.mark.parametrize(
    "name, figure",
    [
        ("means", "54.9230"),
        ("kmeans", "0.0e+00"),
        ("full", "-1130.26396"),
        ("bernoulli", "0.25000"),
        ("bound", " 0.000000"),
        ("coins", "0.713012"),
        ("linkage", "0.6082474"),
        ("icecream", "9.12756"),
    ],
)
def test_example_command_prints_and_draws(cli, name, figure):
    status, out, _ = cli("example", name, "--plot", "p.png")
    assert status == 0
    assert figure in out
    assert Image.open("p.png").width > 1000


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("name", ["means", "kmeans", "full", "bernoulli", "bound"])
def test_each_page_takes_the_readers_own_table(cli, name, d):
    X = blobs(60, d, k=3) + 100
    np.savetxt("mine.csv", X > 105 if name == "bernoulli" else X, "%g", ",")
    more = ["--sigma", 1] * (name == "means")
    status, out, _ = cli(
        "example", name, "--data", "mine.csv", "-k", 3, "--plot", "p.svg", *more
    )
    assert status == 0
    assert out != cli("example", name)[1]


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["means", "--data", "t"], "--sigma"),
        (["full", "--sigma", "1"], "only means"),
        (["means", "--sigma", "0"], "above 0"),
        (["coins", "-k", "3"], "published"),
        (["bernoulli", "--data", "t"], "image 2 has a pixel"),
        (["full", "--data", "t"], "collapsed"),
        (["kmeans", "--data", "t", "-k", "9"], "4 distinct"),
    ],
)
def test_example_names_the_cause_of_bad_input(cli, arguments, cause):
    Path("t").write_text("0 1\n2 3\n4 5\n6 7\n")
    status, _, err = cli("example", *arguments)
    assert status == 2 and cause in err
