"""The general driver."""

import math
from itertools import islice

import pytest
from pytest import approx

from pyem import em
from pyem.examples import linkage


def test_the_loop_alternates_the_two_steps():
    # Dempster, Laird and Rubin's iterates.
    ts, values = zip(*islice(em.loop(linkage.e_step, linkage.m_step, 0.5), 3))
    assert ts == approx([0.5, 0.608247423, 0.624321050])
    assert values == tuple(map(linkage.log_likelihood, ts))


def test_a_falling_likelihood_is_an_error():
    with pytest.raises(em.LikelihoodFell, match=r"fell from .* in iteration 1"):
        em.run(linkage.e_step, lambda z: 0.2, 0.5)
    with pytest.raises(ValueError, match="nan in iteration 1"):
        em.run(linkage.e_step, lambda z: math.nan, 0.5)


def test_the_iteration_cap_is_not_convergence():
    run = em.run(linkage.e_step, linkage.m_step, 0.5, max_iter=2)
    assert (run.iterations, run.converged) == (2, False)


def test_with_a_prior_it_is_the_posterior_that_rises():
    # A Beta(1, 51) prior adds 50 animals to the (1 - t) cells.
    run = em.run(
        linkage.e_step,
        lambda z: (z + 34) / (z + 72 + 50),
        0.63,
        log_prior=lambda t: 50 * math.log(1 - t),
    )
    assert run.log_likelihood < run.history[0].log_likelihood
    t = run.parameters
    assert 125 / (2 + t) - 88 / (1 - t) + 34 / t == approx(0, abs=1e-4)
