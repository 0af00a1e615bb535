"""The C kernel against the reference and a plain oracle, on every instruction set.

This file is also run under the sanitizers, built by Clang, and on aarch64.
"""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import (
    TYPES,
    assert_close,
    assert_identical,
    assert_twins_agree,
    blobs,
    cases,
    make_case,
    parameters,
    spherical_inputs,
)

from pyem import GaussianMixture, _kernel, fast, reference
from pyem._kernel.passes import Components
from pyem.covariance import STRUCTURES
from pyem.gaussians import Mixture, passes
from pyem.rows.chunks import Rows


@pytest.mark.usefixtures("instruction_set")
class TestPass:
    @given(spherical_inputs())
    def test_twins_agree_on_one_step(self, inputs):
        assert_twins_agree(*inputs)

    @given(cases(missing=(0.0, 0.0, 0.1, 0.6)))
    def test_every_type_takes_the_textbook_step(self, case):
        log_density, posteriors, imputed, step = case.textbook()
        model = case.model()
        assert_close([model.score_samples(case.X)], [log_density])
        assert_close([model.predict_proba(case.X)], [posteriors])
        assert_close([model.impute(case.X)], [imputed])
        assert (model.predict(case.X) == posteriors.argmax(axis=1)).all()
        assert_close(parameters(case.fit()), step)

    @pytest.mark.parametrize("name", TYPES)
    @pytest.mark.parametrize("n, d, k", [(257, 37, 2), (150, 2, 131)])
    def test_many_columns_or_components(self, name, n, d, k):
        case = make_case(name, n, d, k)
        assert_close(parameters(case.fit()), case.textbook()[3])

    @pytest.mark.parametrize("d", [1, 2, 7, 32, 33, 64, 65, 150])
    def test_inverses_are_numpys(self, d):
        roots = np.random.default_rng(d).normal(size=(2, d, 3 * d))
        matrices = roots @ roots.mT
        precisions = STRUCTURES["full"].inverse(matrices)
        assert_close([precisions], [np.linalg.inv(matrices)], 1e-13)
        assert_identical([precisions], [precisions.mT])

    @pytest.mark.parametrize("name", STRUCTURES)
    def test_a_default_fit_ends_where_a_textbook_step_stays(self, name):
        """This takes the loop, the acceleration and every kind of M-step through C."""
        X = blobs(200, 3, gap=3)
        X[::9, 1] = np.nan
        model = GaussianMixture(
            2, covariance_type=name, prior="conjugate", random_state=0
        )
        before = parameters(model.fit(X))
        model.set_params(warm_start=True, tol=0, max_iter=1, accelerate=False).fit(X)
        assert_close(parameters(model), before, 1e-4)

    def test_exp_and_log_are_good_to_the_last_digits(self):
        # Between unit Gaussians at -1/2 and 1/2 the log-odds are x itself, and at
        # multiples of 1/64 every square on the way is exact.
        x = np.arange(-44_000, 44_000, 7) / 64
        model = GaussianMixture.from_parameters(
            [0.5, 0.5], [-0.5, 0.5], [1, 1], "spherical"
        )
        near = abs(x) < 4
        p = model.predict_proba(x)[:, 1]
        np.testing.assert_allclose(p[near], 1 / (1 + np.exp(-x[near])), rtol=5e-15)
        np.testing.assert_allclose(p, 1 / (1 + np.exp(-x)), rtol=1e-10)
        terms = -((x - 0.5) ** 2) / 2, -((x + 0.5) ** 2) / 2
        expected = np.logaddexp(*terms) - math.log(8 * math.pi) / 2
        np.testing.assert_allclose(model.score_samples(x), expected, rtol=1e-15)

    def test_layout_and_type_change_no_bit(self):
        case = make_case("full", 333, 5, 3)
        X = np.round(case.X * 8)
        expected = parameters(case._replace(X=X).fit())
        unaligned = np.frombuffer(b"-" + X.tobytes(), offset=1).reshape(X.shape)
        for other in (
            np.asfortranarray(X),
            X.astype(np.float32),
            np.asfortranarray(X, np.float32),
            X.astype(np.int16),
            X.astype(">f8"),
            X[::-1, ::-1].copy()[::-1, ::-1],
            np.repeat(X, 2, axis=1)[:, ::2],
            unaligned,
            X.tolist(),
        ):
            assert_identical(parameters(case._replace(X=other).fit()), expected)

    def test_tied_clusters_far_apart_keep_their_digits(self):
        case = make_case("tied", 100, 3, 2)
        X, means = case.X.copy(), case.means.copy()
        X[50:] += 2.0**22
        means[1] += 2.0**22
        case = case._replace(X=X, means=means)
        assert_close(parameters(case.fit()), case.textbook()[3])


@given(
    st.tuples(st.integers(1, 40), st.integers(1, 12)).flatmap(
        lambda shape: st.tuples(
            arrays(float, shape, elements=st.floats(-1e6, 1e6)),
            arrays(int, shape[0], elements=st.sampled_from([-1, 1])),
        )
    ),
    st.integers(0, 12),
)
def test_perceptrons_agree_bit_for_bit(examples, epochs):
    inputs, labels = (part.tolist() for part in examples)
    expected = reference.train_perceptron(inputs, labels, epochs)
    assert fast.train_perceptron(inputs, labels, epochs) == expected
    net = _kernel.net_inputs(np.array(inputs, float), np.append(*expected[:2]))
    assert (net > 0).tolist() == [
        reference.classify(x, *expected[:2]) > 0 for x in inputs
    ]


def test_perceptron_fuses_no_multiply_with_an_add():
    # (1 + e)^2 - (1 + 2e) is 0 once the square is rounded, and e^2 if it is fused.
    e = 2.0**-30
    inputs, labels = [[-(1 + 2 * e), 1 + e, 0], [1, 1 + e, 0], [0, 0, 1]], [1, -1, -1]
    assert _kernel.net_inputs(np.array(inputs[:1]), np.append(inputs[1], 0)) == 0
    assert fast.train_perceptron(inputs, labels, 9) == reference.train_perceptron(
        inputs, labels, 9
    )


def test_perceptrons_agree_on_a_long_run():
    rng = np.random.default_rng(0)
    inputs, labels = rng.normal(size=(5, 1)).tolist(), [1, -1, 1, -1, 1]
    expected = reference.train_perceptron(inputs, labels, 10_050)
    assert len(expected.mistakes) == 10_050
    assert fast.train_perceptron(inputs, labels, 10_050) == expected


@pytest.mark.parametrize(
    "request_",
    [
        {"responsibilities": np.empty((4, 2), np.float32)},
        {"responsibilities": np.empty((3, 2))},
        {"responsibilities": np.empty((2, 4)).T},
        {"labels": np.empty(4)},
        {"centres": np.zeros((2, 3))},
        {"centres": np.zeros((2, 3)), "sums": np.zeros(1)},
        {"precisions": np.ones((3, 2))},
        {"quantisation": np.ones(3)},
    ],
)
def test_the_binding_refuses_arrays_that_the_kernel_would_misread(request_):
    components = Components(np.ones(2), np.zeros((2, 3)), np.ones(2))
    with pytest.raises(ValueError):
        components.run(np.zeros((4, 3)), **request_)


@pytest.mark.usefixtures("instruction_set")
class TestManyComponents:
    @given(
        st.sampled_from(["spherical", "diag", "full", "tied", "tied-diag"]),
        st.integers(12, 40),
        st.integers(12, 19),
        st.floats(0.5, 4),
        st.booleans(),
        st.integers(0, 2**32),
    )
    def test_skipping_negligible_posteriors_changes_no_sum(
        self, name, k, d, gap, weighted, seed
    ):
        rng, structure = np.random.default_rng(seed), STRUCTURES[name]
        means = gap * rng.normal(size=(k, d))
        X = means[rng.integers(k - 1, size=300)] + rng.normal(
            size=(300, d)
        )  # The last starves.
        weights = rng.integers(3, size=300) * 1.0 if weighted else np.ones(300)
        unit = np.broadcast_to(
            structure.from_variances(np.ones(d)), structure.shape(k, d)
        ).copy()
        mixture = Mixture(structure, rng.dirichlet(np.ones(k)), means, unit)
        sums = passes.sums(mixture, Rows(X, weights))
        responsibilities, offsets = (
            passes.responsibilities(mixture, Rows(X)) * weights[:, None],
            X[:, None] - means,
        )
        sizes = (
            responsibilities.sum(axis=0) + 1e-300
        )  # Each component must be right to its own size.
        first = np.einsum("nk,nkd->kd", responsibilities, offsets)
        second = sum(
            structure.outer_products(np.sqrt(r)[:, None] * x)
            for r, x in zip(responsibilities, offsets)
        )
        each = structure.as_factors(structure.pool(sizes))
        assert_close(
            [sums.first / sizes[:, None], sums.second / each],
            [first / sizes[:, None], second / each],
            1e-12,
        )
