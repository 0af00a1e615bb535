"""The three properties that pyem rests on, then the rest of its mathematics."""

from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.mixture import GaussianMixture as Oracle
from support import (
    PARTS,
    TYPES,
    assert_close,
    assert_never_falls,
    assert_twins_agree,
    blobs,
    cases,
    constrained,
    matrices,
    parameters,
    quietly,
    spherical_inputs,
)

from pyem import GaussianMixture, em, reference, tuning
from pyem.examples import bound, full
from pyem.gaussians import driver
from pyem.gaussians.objective import Objective
from pyem.gaussians.prior import towards_variances
from pyem.rows.chunks import Rows

fixed_parts = st.sets(st.sampled_from(PARTS))
with_missing = (0.0, 0.0, 0.2)


@given(spherical_inputs())
def test_the_twins_agree(inputs):
    assert_twins_agree(*inputs)


@given(cases(["full"], most_rows=135))
def test_the_twins_agree_with_full_covariances(case):
    case = case._replace(row_weights=None)
    points, model = case.X.tolist(), case.model()
    parts = case.means, case.covariances, case.weights
    start = [full.Gaussian(*g) for g in zip(*(part.tolist() for part in parts))]
    gamma = full.e_step(points, start)
    mu, Sigma, pi = zip(*full.m_step(points, gamma))
    assert_close([model.predict_proba(points)], [gamma])
    assert_close(parameters(case.fit()), (pi, mu, Sigma))
    assert model.score(points) * len(points) == pytest.approx(
        full.log_likelihood(points, start), rel=1e-10
    )


@given(spherical_inputs(), st.integers(0, 99))
def test_the_e_step_closes_the_gap_and_the_m_step_raises_the_bound(inputs, seed):
    points, old = inputs
    before = reference.log_likelihood(points, old)
    same = partial(pytest.approx, abs=1e-9 * (1 + abs(before)))
    any_q = np.random.default_rng(seed).dirichlet([0.3] * len(old), len(points))
    gap = bound.kl(points, any_q, old)
    assert bound.lower_bound(points, any_q, old) + gap == same(before)
    assert gap > 0 or gap == same(0)

    _, (_, q, _), (_, _, new) = bound.half_steps(points, old, 1)
    assert bound.kl(points, q, old) == same(0)
    raised, after = (
        bound.lower_bound(points, q, new),
        reference.log_likelihood(points, new),
    )
    assert raised + bound.kl(points, q, new) == same(after)
    assert_never_falls([before, raised, after])
    for factor in 0.99, 1.01:  # It is the bound's top, and not just higher.
        near = [g._replace(sigma=factor * g.sigma) for g in new]
        assert bound.lower_bound(points, q, near) < raised


@given(cases(missing=with_missing), st.booleans())
def test_log_likelihood_never_decreases(case, accelerate):
    # Each step is a fit of its own, and is scored afresh, so no driver can hide a fall.
    values = []
    for _ in range(12):
        values.append(case.model().score(case.X, sample_weight=case.row_weights))
        model = case.fit(1 + accelerate, accelerate=accelerate)
        case = case._replace(**dict(zip(PARTS, parameters(model))))
    assert_never_falls(np.multiply(values, case.row_weights.sum()))


@given(cases(), st.floats(-1e12, 1e12))
def test_one_component_gives_the_ml_estimate_from_any_start(case, shift):
    covariance = np.atleast_2d(np.cov(case.X.T, aweights=case.row_weights, ddof=0))
    start = constrained(np.eye(len(covariance))[None], [1], case.name)
    model = case._replace(
        weights=[1], means=case.means[:1] + shift, covariances=start
    ).fit()
    mean = np.average(case.X, 0, case.row_weights)
    assert_close(
        parameters(model), ([1], [mean], constrained(covariance[None], [1], case.name))
    )


@given(cases(missing=with_missing), fixed_parts, st.booleans(), st.booleans())
def test_log_posterior_never_falls_and_fixed_parts_stay(case, fixed, accelerate, prior):
    model = case.fit(
        25, fixed=fixed, accelerate=accelerate, prior="conjugate" if prior else None
    )
    assert len(model.history_) == 26
    assert_never_falls([step.log_posterior for step in model.history_])
    for name in fixed:
        assert_close([getattr(model, f"{name}_")], [getattr(case, name)], 1e-15)
    np.testing.assert_allclose(model.predict_proba(case.X).sum(axis=1), 1, rtol=1e-14)


@given(
    arrays(
        float,
        st.tuples(st.integers(3, 25), st.integers(1, 4)),
        elements=st.integers(-3, 3) | st.floats(-1e4, 1e4).map(lambda x: round(x, 4)),
    ),
    st.sampled_from(TYPES),
    st.integers(1, 3),
)
def test_any_data_gives_a_finite_model_whose_likelihood_never_fell(X, name, k):
    assume(len(np.unique(X + 0.0, axis=0)) >= k)
    model = quietly(GaussianMixture(k, covariance_type=name, random_state=0).fit, X)
    assert all(np.isfinite(part).all() for part in parameters(model))
    assert_never_falls([step.log_likelihood for step in model.history_])
    assert model.score(X) * len(X) == pytest.approx(
        model.log_likelihood_, rel=1e-9, abs=1e-9
    )


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("n_init", [None, 1])
def test_a_wrong_m_step_is_an_error_and_not_a_result(monkeypatch, name, n_init):
    def wrong(self, old, sums, right=Objective.m_step):
        mixture = right(self, old, sums)
        if self.prior is None:  # in the final fit, and not in the search before it
            mixture.means[0] += 0.3
        return mixture

    monkeypatch.setattr(Objective, "m_step", wrong)
    monkeypatch.setattr(tuning, "LONGEST_ITERATION_IN_C", 0)  # so that it is called
    with pytest.raises(em.LikelihoodFell, match="M-step"):
        GaussianMixture(2, covariance_type=name, n_init=n_init, random_state=0).fit(
            blobs()
        )


@given(cases(missing=with_missing), fixed_parts, st.floats(0, 3), st.floats(0.01, 9))
def test_the_penalised_likelihood_is_its_formula_and_never_falls(
    case, fixed, variance, rows
):
    start, (k, d) = case.model().as_mixture(), case.means.shape
    D, pooled = variance * np.linspace(0.5, 1, d), np.linspace(2, 1, d)
    prior = towards_variances(start.structure, pooled, rows)
    data = Rows(case.X, case.row_weights)
    objective = Objective(data, start.structure, k, np.zeros(d), prior, D, fixed=fixed)
    path = driver.path(objective, start, 11, accelerate=True)
    values = np.concatenate([batch.value for batch in path])
    assert_never_falls(values)

    whole = matrices(case.covariances, case.name, k, d)
    precisions = np.linalg.inv(whole).diagonal(0, 1, 2)
    logs = case._replace(weights=case.weights * np.exp(-precisions @ D / 2)).textbook()[
        0
    ]
    each = -rows / 2 * (np.linalg.slogdet(whole)[1] + precisions @ pooled)
    expected = logs @ case.row_weights + each[: len(start.covariances)].sum()
    assert values[0] == pytest.approx(expected, rel=1e-10)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(cases(["spherical", "diag", "tied", "full"]), st.sampled_from([0, 1e-6, 0.1]))
def test_plain_steps_equal_scikit_learns(case, ridge):
    X = np.vstack([case.X, 6 - case.X, case.X[::-1, ::-1]])
    options = {
        "covariance_type": case.name,
        "tol": 0,
        "max_iter": 3,
        "reg_covar": ridge,
        "weights_init": case.weights,
        "means_init": case.means,
        "precisions_init": case.model().precisions_,
    }
    ours = quietly(GaussianMixture(len(case.means), accelerate=False, **options).fit, X)
    assume(not ours.collapsed_)
    theirs = Oracle(len(case.means), **options).fit(X)

    def facts(m):
        yield from (*parameters(m), m.precisions_, m.precisions_cholesky_)
        yield from (m.lower_bound_, m.lower_bounds_, m.n_iter_, m.bic(X), m.aic(X))
        yield from (m.score(X), m.score_samples(X), m.predict_proba(X))

    assert_close(facts(ours), facts(theirs), 1e-9)


@given(cases(missing=with_missing), fixed_parts)
def test_integer_weights_equal_repeated_and_shuffled_rows(case, fixed):
    weights = case.row_weights * (np.arange(len(case.X)) % 7 != 6)
    repeated = np.random.default_rng(0).permutation(
        case.X.repeat(weights.astype(int), 0)
    )
    assert_close(
        parameters(case._replace(row_weights=weights).fit(fixed=fixed)),
        parameters(case._replace(X=repeated, row_weights=None).fit(fixed=fixed)),
    )


@pytest.mark.parametrize("n", [300, 40_000])
def test_default_fit_takes_weights_as_repeats(n):
    X, weights = blobs(n, k=3, gap=3), np.random.default_rng(1).integers(0, 4, n)
    weighted = GaussianMixture(3, random_state=0).fit(X, sample_weight=weights)
    repeated = GaussianMixture(3, random_state=0).fit(X.repeat(weights, axis=0))
    assert_close(parameters(weighted), parameters(repeated), 1e-8)
    assert weighted.bic(X, weights) == pytest.approx(repeated.bic(X.repeat(weights, 0)))


@given(cases(), fixed_parts, st.integers(0, 99))
def test_model_moves_with_every_linear_map_that_its_type_allows(case, fixed, seed):
    rng, (k, d) = np.random.default_rng(seed), case.means.shape
    rotation = np.linalg.qr(rng.normal(size=(d, d)))[0]
    scales = 10 ** rng.uniform(-6, 6, d)
    if "spherical" in case.name:
        A = rotation * scales[0]
    else:
        A = (np.eye(d) if "diag" in case.name else rotation) * scales
    shift = rng.normal(0, 100, d) @ A

    def mapped(covariances, B):
        whole = B.T @ matrices(covariances, case.name, k, d) @ B
        return constrained(whole, np.ones(k), case.name)

    moved = case._replace(
        X=case.X @ A + shift,
        means=case.means @ A + shift,
        covariances=mapped(case.covariances, A),
    ).fit(fixed=fixed)
    plain, back = case.fit(fixed=fixed), np.linalg.inv(A)
    restored = (
        moved.weights_,
        (moved.means_ - shift) @ back,
        mapped(moved.covariances_, back),
    )
    assert_close(restored, parameters(plain), 1e-9)
    jacobian = case.row_weights.sum() * np.linalg.slogdet(A)[1]
    assert moved.log_likelihood_ + jacobian == pytest.approx(
        plain.log_likelihood_, rel=1e-8
    )


@given(cases())
def test_covariances_are_taken_about_fixed_means(case):
    _, posteriors, _, _ = case.textbook()
    weighted, r = posteriors * case.row_weights[:, None], case.X[:, None] - case.means
    whole = np.einsum("nk,nka,nkb->kab", weighted / weighted.sum(axis=0), r, r)
    expected = constrained(whole, weighted.sum(axis=0), case.name)
    assert_close([case.fit(fixed=["means"]).covariances_], [expected])
