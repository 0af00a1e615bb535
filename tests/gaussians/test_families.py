"""The covariance types that are equal in only some of volume, shape and orientation."""

import pickle
from itertools import product

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm
from sklearn.datasets import load_iris
from support import (
    FAMILIES,
    assert_close,
    assert_never_falls,
    blobs,
    cases,
    matrices,
    parameters,
    quietly,
    same_clusters,
)

import pyem
from pyem import GaussianMixture, plot

# mclust 6.0.0's, on iris, climbing from the species: parameters and log-likelihood.
MCLUST = {
    "EII": (15, -401.80218),
    "VII": (17, -384.31410),
    "EEI": (18, -361.42552),
    "VEI": (20, -339.46873),
    "EVI": (24, -340.08558),
    "VVI": (26, -306.86046),
    "EEE": (24, -256.35404),
    "VEE": (26, -237.56016),
    "EVE": (30, -234.14024),
    "VVE": (32, -215.24087),
    "EEV": (36, -214.85038),
    "VEV": (38, -186.07328),
    "EVV": (42, -205.53588),
    "VVV": (44, -180.18548),
}
IRIS, SPECIES = load_iris(return_X_y=True)
NESTED = [
    (a, b)
    for a, b in product(MCLUST, repeat=2)
    if a != b and all("IEV".index(x) <= "IEV".index(y) for x, y in zip(a, b))
]


def full_matrices(model):
    structure = model.as_mixture().structure
    name = structure.name if structure.tied else structure.untied
    return matrices(model.covariances_, name, *model.means_.shape)


def in_family(C, code):
    """Matrices in the shape of a type's covariances_."""
    C = C.diagonal(0, 1, 2) if code[2] == "I" else C
    C = C[:, 0] if code[1] == "I" else C
    return C[0] if "V" not in code else C


def assert_constraints_hold(C, code):
    volumes = np.linalg.det(C) ** (1 / C.shape[1])
    unit = C / volumes[:, None, None]
    # Rounding a matrix's entries moves its smallest eigenvalue, and so its determinant,
    # by a share of up to epsilon times its condition number.
    tol = 1e-9 + np.finfo(float).eps * np.linalg.cond(C).max()
    if code[0] == "E":
        np.testing.assert_allclose(volumes, volumes[0], rtol=tol)
    if code[1] == "E":
        shapes = np.linalg.eigvalsh(unit) if code[2] == "V" else unit
        assert_close(shapes, [shapes[0]] * len(C), tol)
    if code[2] == "E":  # Matrices with the same axes commute.
        assert_close(unit @ unit[0], unit[0] @ unit, 1e-9)


@pytest.mark.parametrize("code", MCLUST)
def test_mclusts_likelihoods_and_parameter_counts(code):
    count, expected = MCLUST[code]
    means = [IRIS[j == SPECIES].mean(axis=0) for j in range(3)]
    for start in {"means_init": means}, {"random_state": 0}:
        model = GaussianMixture(3, covariance_type=code, **start).fit(IRIS)
        assert model.log_likelihood_ > expected - 1e-3
        assert model.aic(IRIS) + 2 * model.log_likelihood_ == pytest.approx(2 * count)
        assert_constraints_hold(full_matrices(model), code)
    assert model.covariances_.shape == in_family(np.zeros((3, 4, 4)), code).shape


def family_cases(code, **options):
    base = "diag" if code[2] == "I" else "full"
    return cases([base], **options).map(lambda case: case._replace(name=code))


@pytest.mark.parametrize("code", FAMILIES)
@given(
    data=st.data(), accelerate=st.booleans(), prior=st.sampled_from([None, "conjugate"])
)
def test_constraints_hold_and_the_objective_never_falls(code, data, accelerate, prior):
    case = data.draw(family_cases(code, missing=(0.0, 0.2)))
    fixed = data.draw(st.sets(st.sampled_from(["weights", "means"])))
    model = case.fit(8, accelerate=accelerate, prior=prior, fixed=fixed)
    assert_never_falls([step.log_posterior for step in model.history_])
    assert_constraints_hold(full_matrices(model), code)
    total = model.score(case.X, sample_weight=case.row_weights) * case.row_weights.sum()
    assert total == pytest.approx(model.log_likelihood_)


@pytest.mark.parametrize("code", FAMILIES)
@given(data=st.data(), seed=st.integers(0, 99))
def test_no_nearby_member_of_the_family_beats_the_m_step(code, data, seed):
    case = data.draw(family_cases(code))
    case = case._replace(covariances=case.fit(0).covariances_)
    base = case._replace(name="diag" if code[2] == "I" else "full")
    weights, _, free = base.textbook()[3]
    (k, d), rng = case.means.shape, np.random.default_rng(seed)
    S, C = matrices(free, base.name, k, d), full_matrices(case.fit())

    def cost(C):
        return weights @ (
            np.linalg.slogdet(C)[1] + np.linalg.solve(C, S).trace(0, 1, 2)
        )

    for step in -1e-3, 1e-3:
        spins = rng.normal(size=(k if code[2] == "V" else 1, d, d)) * (code[2] != "I")
        turn = expm(step * (spins - spins.mT))
        sizes = np.exp(step * rng.normal(size=(k if code[0] == "V" else 1, 1, 1)))
        # A power keeps equal shapes equal, and equal axes too.
        values, axes = np.linalg.eigh(C)
        logs = np.log(values) - np.log(values).mean(axis=1, keepdims=True)
        powers = step * rng.normal(size=(k if code[1] == "V" else 1, 1))
        reshaped = axes * (values * np.exp(powers * logs))[:, None] @ axes.mT
        for other in turn @ C @ turn.mT, sizes * C, reshaped:
            assert cost(other) > cost(C) - 1e-9


@given(
    st.sampled_from(NESTED), st.integers(2, 4), st.integers(2, 4), st.integers(0, 99)
)
def test_a_wider_family_started_at_a_narrower_fit_ends_no_lower(pair, d, k, seed):
    rng = np.random.default_rng(seed)
    X = blobs(40 * k, d, k, 4, seed) @ rng.normal(size=(d, d))
    narrow = quietly(
        GaussianMixture(k, covariance_type=pair[0], n_init=1, random_state=seed).fit, X
    )
    start = {"weights_init": narrow.weights_, "means_init": narrow.means_}
    start["covariances_init"] = in_family(full_matrices(narrow), pair[1])
    wide = GaussianMixture(k, covariance_type=pair[1], tol=0, max_iter=5, **start)
    values = [step.log_likelihood for step in quietly(wide.fit, X).history_]
    assert values[0] == pytest.approx(narrow.log_likelihood_, abs=1e-6)
    assert_never_falls(values)


@pytest.mark.parametrize("code", FAMILIES)
def test_one_component_is_the_ml_estimate(code):
    model, C = GaussianMixture(covariance_type=code).fit(IRIS), np.cov(IRIS.T, ddof=0)
    assert_close([model.covariances_], [in_family(C[None], code)])


@pytest.mark.parametrize("code", ["VEI", "EVI", "VEE", "EVV"])
def test_units_do_not_matter_where_the_family_allows(code):
    units, options = (
        np.array([1e-6, 1, 1e6, 30]),
        {"covariance_type": code, "tol": 1e-12},
    )
    a = GaussianMixture(3, means_init=IRIS[[0, 60, 120]], **options).fit(IRIS)
    b = GaussianMixture(3, means_init=a.means_ * units, **options).fit(IRIS * units)
    assert b.score(IRIS * units) + np.log(units).sum() == pytest.approx(
        a.score(IRIS), abs=1e-8
    )


@pytest.mark.parametrize("code", FAMILIES)
def test_untidy_data_dask_plots_and_files(code, tmp_path):
    X, y = blobs(300, k=3), np.arange(300) // 100
    X[:100], X[::17, 0] = 0, np.nan  # a spike, and missing cells
    X = np.c_[X, np.full(300, 7)]
    model = quietly(GaussianMixture(3, covariance_type=code, random_state=0).fit, X)
    assert same_clusters(model.predict(X), y)
    lazy = quietly(GaussianMixture(**model.get_params()).fit, da.from_array(X, 110))
    assert_close(parameters(lazy), parameters(model), 1e-5)
    pyem.save(model, tmp_path / "m.json")
    for copy in pyem.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(model)):
        assert (copy.covariance_type, copy.bic(X)) == (code, model.bic(X))
    (scene,) = plot.animate(model, X[100:, :2], 3).scenes
    assert "made equal" in scene.steps["M"].formulas[-1]
