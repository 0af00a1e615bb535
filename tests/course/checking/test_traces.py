"""`pyem check`, on tables of iterations."""

import numpy as np
import pytest
from programs import BUGS, NUMPY, module, planted
from support import ROOT

from pyem import datasets, reference


def check_trace(cli, source, digits, header="iter,j,prior,mu_x,mu_y,sigma"):
    em_step, X, rows = module(source).em_step, datasets.two_gauss(), []
    state = X[[3, 300, 400]], np.array([0.9, 1.3, 0.6]), np.array([0.2, 0.5, 0.3])
    for i in range(1, 7):
        rows += [[i, j + 1, p, *mean, s] for j, (mean, s, p) in enumerate(zip(*state))]
        state = em_step(X, *state)
    np.savetxt("trace.csv", rows, digits, ",", header=header, comments="")
    return cli("check", "trace.csv", "--data", ROOT / "data" / "two_gauss.dat")[:2]


@pytest.mark.parametrize("digits", ["%.17g", "%.7e", "%.4f", "%.5g", "%.2f", "%.3g"])
@pytest.mark.parametrize("header", ["", "iteration,component,prior,x,y,sigma"])
def test_a_right_trace_passes_at_any_precision(cli, digits, header):
    status, out = check_trace(cli, NUMPY, digits, header)
    assert status == 0
    assert ("would look the same" in out) == (digits in ("%.2f", "%.3g"))


def test_a_traces_columns_may_come_in_any_order(cli):
    check_trace(cli, NUMPY, "%.6f", "")
    shuffled = np.loadtxt("trace.csv", delimiter=",")[:, [5, 4, 0, 3, 2, 1]]
    np.savetxt(
        "t.txt", shuffled, header="sigma mean_y iteration mean_x prior component"
    )
    assert cli("check", "t.txt", "--data", ROOT / "data" / "two_gauss.dat")[0] == 0


@pytest.mark.parametrize("digits", ["%.17g", "%.4f"])
@pytest.mark.parametrize("name", BUGS)
def test_a_wrong_trace_is_named(cli, name, digits):
    status, out = check_trace(cli, planted(BUGS[name]), digits)
    assert status == 1
    assert "from iteration 1 to 2" in out
    assert f"known mistake: {name}." in out


@pytest.mark.parametrize("digits", ["%.17g", "%.4f"])
@pytest.mark.parametrize("header", ["", "iter,j,prior,x,y,sigma,loglik"])
@pytest.mark.parametrize(
    "column, status",
    [
        (lambda v: v, 0),
        (
            lambda v: np.r_[np.nan, v[:-1]],
            0,
        ),  # Found by each E-step, and printed after it
        (lambda v: v + 500 * np.log(2 * np.pi), 1),
        (lambda v: v / 500, 1),
        (lambda v: v + (np.arange(5) == 3), 1),
    ],
)
def test_a_traces_log_likelihood_is_checked(cli, digits, header, column, status):
    X = datasets.rows("two_gauss")
    history = reference.fit(X, reference.initialize(X, 2, 0), 4)
    values = column(np.array([reference.log_likelihood(X, step) for step in history]))
    rows = [
        [i, j, g.prior, *g.mean, g.sigma, values[i]]
        for i, step in enumerate(history)
        for j, g in enumerate(step)
    ]
    np.savetxt("t.csv", rows, digits, ",", header=header, comments="")
    found, out, _ = cli("check", "t.csv", "--data", ROOT / "data" / "two_gauss.dat")
    assert found == status and "log-likelihood" in out
