"""Inputs, and an oracle for all six covariance types that shares no code with pyem."""

import subprocess
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import strategies as st

from pyem import GaussianMixture, fast, reference
from pyem.errors import FitWarning
from pyem.reference import Gaussian

ROOT = Path(__file__).parent.parent
TYPES = ["spherical", "diag", "full", "tied-spherical", "tied-diag", "tied"]
FAMILIES = ["VEI", "EVI", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV"]
PARTS = ["weights", "means", "covariances"]


def blobs(n=200, d=2, k=2, gap=10, seed=0):
    """Unit Gaussians, in order, `gap` apart in every column, on a grid of 1/64."""
    noise = np.random.default_rng(seed).normal(size=(n, d))
    return np.round(64 * noise) / 64 + gap * (np.arange(n) * k // n)[:, None]


def matrices(covariances, name, k, d):
    """Any type's covariances as k matrices."""
    if name in ("full", "tied"):
        return np.broadcast_to(covariances, (k, d, d))
    if name == "spherical":
        covariances = np.reshape(covariances, (k, 1))
    return np.broadcast_to(covariances, (k, d))[:, :, None] * np.eye(d)


def constrained(full, weights, name):
    """The ML covariances of a type, from the unconstrained ones."""
    if "diag" in name or "spherical" in name:
        full = full.diagonal(0, 1, 2)
    if "spherical" in name:
        full = full.mean(axis=1)
    return np.average(full, 0, weights) if name.startswith("tied") else full


class Case(NamedTuple):
    name: str
    X: np.ndarray
    row_weights: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    def fit(self, steps=1, **more):
        options = {"tol": 0, "accelerate": False} | more
        model = GaussianMixture(
            len(self.weights),
            covariance_type=self.name,
            max_iter=steps,
            weights_init=self.weights,
            means_init=self.means,
            covariances_init=self.covariances,
            **options,
        )
        return quietly(model.fit, self.X, sample_weight=self.row_weights)

    def model(self):
        return GaussianMixture.from_parameters(*self[3:], self.name)

    def textbook(self):
        """(log-densities, posteriors, imputed rows, the parameters after one step)"""
        (n, d), k = self.X.shape, len(self.weights)
        logs, filled = np.empty((n, k)), np.empty((n, k, d))
        doubt = np.zeros((n, k, d, d))
        for j, C in enumerate(matrices(self.covariances, self.name, k, d)):
            for i, x in enumerate(self.X):
                seen = ~np.isnan(x)
                r, S = (x - self.means[j])[seen], C[np.ix_(seen, seen)]
                gain = np.linalg.solve(S, C[seen]).T
                misfit = r @ np.linalg.solve(S, r) + np.linalg.slogdet(2 * np.pi * S)[1]
                logs[i, j] = np.log(self.weights[j]) - misfit / 2
                filled[i, j], doubt[i, j] = self.means[j] + gain @ r, C - gain @ C[seen]
        log_density = np.logaddexp.reduce(logs, axis=1)
        posteriors = np.exp(logs - log_density[:, None])
        weighted = posteriors * self.row_weights[:, None]
        counts = weighted.sum(axis=0)
        means = np.einsum("nk,nkd->kd", weighted / counts, filled)
        spread = np.einsum("nka,nkb->nkab", filled - means, filled - means) + doubt
        full = np.einsum("nk,nkab->kab", weighted / counts, spread)
        step = counts / counts.sum(), means, constrained(full, counts, self.name)
        return (
            log_density,
            posteriors,
            np.einsum("nk,nkd->nd", posteriors, filled),
            step,
        )


def make_case(name, n, d, k, seed=0, missing=0.0):
    """Components that overlap widely, so that one step is well conditioned."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) @ (np.eye(d) + rng.normal(0, 0.3 / d**0.5, (d, d))) + 3
    absent = rng.random((n, d)) < missing
    absent[: max(3, k)] = False  # A fit needs k distinct points.
    X[absent] = np.nan
    roots = np.eye(d) + rng.normal(0, 0.2 / d, (k, d, d))
    weights = rng.dirichlet(np.full(k, 5))
    covariances = constrained(1.5 * roots @ roots.mT, weights, name)
    means = rng.normal(3, 0.7 / d**0.5, (k, d))
    return Case(
        name, X, rng.integers(1, 4, n).astype(float), weights, means, covariances
    )


@st.composite
def cases(draw, names=TYPES, missing=(0.0,), most_rows=140):
    """Sizes straddle the kernel's vectors (2 to 8), tiles (3, 4) and blocks (128)."""
    d, k = draw(st.integers(1, 10)), draw(st.integers(1, 10))
    n = draw(st.integers(3 * d + k + 5, max(3 * d + k + 5, most_rows)))
    name, seed = draw(st.sampled_from(names)), draw(st.integers(0, 2**32))
    return make_case(name, n, d, k, seed, draw(st.sampled_from(missing)))


def parameters(model):
    return model.weights_, model.means_, model.covariances_


def assert_close(actual, expected, tolerance=1e-10):
    """Each of some arrays, to a share of its largest value."""
    for a, e in zip(actual, expected, strict=True):
        assert np.shape(a) == np.shape(e)
        np.testing.assert_allclose(
            a, e, rtol=0, atol=tolerance * np.abs(np.asarray(e)).max()
        )


def assert_identical(actual, expected):
    for a, e in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(a, e, strict=True)


def assert_never_falls(values):
    values = np.array(values)
    assert (np.diff(values) >= -1e-12 * (1000 + abs(values[:-1]))).all()


def same_clusters(a, b):
    return len(set(zip(a, b))) == len(set(a)) == len(set(b))


def quietly(function, *args, **kwargs):
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        return function(*args, **kwargs)


def pyem_line(command):
    """For a shell, on any platform."""
    return f'"{sys.executable}" -m pyem {command}'


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=300, **options
    )


@st.composite
def spherical_inputs(draw):
    n, d = draw(st.integers(2, 300)), draw(st.integers(1, 9))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    scale = 10.0 ** draw(st.integers(-8, 8))
    points = scale * (rng.normal(size=(n, d)) + draw(st.floats(-100, 100)))
    k = draw(st.integers(1, 9))
    means = points[rng.integers(n, size=k)] + scale * rng.normal(size=(k, d))
    sigmas, priors = scale * rng.uniform(1.5, 3, k), rng.dirichlet(np.full(k, 2))
    return points.tolist(), list(map(Gaussian, means.tolist(), sigmas, priors))


def assert_twins_agree(points, start):
    posteriors = reference.e_step(points, start)
    expected = list(zip(*reference.m_step(points, posteriors)))
    assert_close([fast.e_step(points, start)], [posteriors])
    assert_close(zip(*fast.m_step(points, posteriors)), expected)
    assert_close(zip(*fast.fit(points, start, 1)[1]), expected)
    assert fast.log_likelihood(points, start) == pytest.approx(
        reference.log_likelihood(points, start), rel=1e-10, abs=1e-10
    )
    np.testing.assert_allclose(
        fast.features(points, start), reference.features(points, start), rtol=1e-10
    )


SCREENS = [(390, 844), (750, 300), (1366, 700), (1920, 1080)]


def misfits(page):
    """On a phone either way up, a laptop and a projector."""
    found = []
    for width, height in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        page.evaluate(
            "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
        )
        found += [
            (width, what)
            for what in page.evaluate((ROOT / "tests/misfits.js").read_text())
        ]
    return found
