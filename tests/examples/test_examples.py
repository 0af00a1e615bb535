"""The worked examples, against their published numbers."""

import math

import numpy as np
import pytest
from PIL import Image
from pytest import approx

from pyem import GaussianMixture
from pyem.examples import coins, icecream, linkage, means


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
    run = means.fit()
    assert run.parameters == approx([54.92309, 80.26097], abs=1e-5)
    assert run.log_likelihood == approx(-1044.147448, abs=1e-6)
    model = GaussianMixture(
        2,
        covariance_type="spherical",
        weights_init=[0.5, 0.5],
        means_init=means.START,
        covariances_init=[36, 36],
        fixed=("weights", "covariances"),
        tol=0,
        max_iter=run.iterations,
        accelerate=False,
    ).fit(means.X)
    np.testing.assert_allclose(
        [h.means[:, 0] for h in model.history_], path(run), rtol=1e-12
    )


def test_icecream():
    run = icecream.fit()
    first, last = icecream.row(path(run)[0]), icecream.row(run.parameters)
    assert run.iterations == 10
    assert first[:2] == approx([0.870942, 0.976926], abs=1e-6)
    assert [first[-1], last[-1]] == approx([9.12756e-19, 4.51357e-16], rel=1e-5, abs=0)


@pytest.mark.parametrize(
    "name, figure",
    [
        ("means", "54.9230"),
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
