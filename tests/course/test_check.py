"""`pyem check`, on programs written as students write them."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from support import ROOT, python

from pyem import datasets, testing

NUMPY = """
import numpy as np

def em_step(points, means, sigmas, priors):
    N, d = points.shape
    squares = ((points[:, None] - means) ** 2).sum(axis=2)
    p = np.exp(-squares / (2 * sigmas**2)) / (2 * np.pi * sigmas**2) ** (d / 2)
    R = p * priors
    R /= R.sum(axis=1, keepdims=True)
    Nj = R.sum(axis=0)
    new = R.T @ points / Nj[:, None]
    variances = (R * ((points[:, None] - new) ** 2).sum(axis=2)).sum(axis=0) / (d * Nj)
    return new, np.sqrt(variances), Nj / N
"""
LISTS = """
from math import dist, exp, pi, sqrt

def em_step(points, means, sigmas, priors):
    print("debugging")
    d, R = len(points[0]), []
    for x in points:
        row = [P * exp(-dist(x, m) ** 2 / (2 * s * s)) / (2 * pi * s * s) ** (d / 2)
               for m, s, P in zip(means, sigmas, priors)]
        R.append([p / sum(row) for p in row])
    means.clear()
    for j, r in enumerate(zip(*R)):
        shares = [(p / sum(r), x) for p, x in zip(r, points)]
        means.append([sum(p * x[i] for p, x in shares) for i in range(d)])
        sigmas[j] = sqrt(sum(p * dist(x, means[j]) ** 2 for p, x in shares) / d)
        priors[j] = sum(r) / len(points)
    return means, sigmas, priors
"""
BUGS = {
    "the prior left out of the E-step": ("p * priors", "p"),
    "the priors never updated": ("Nj / N", "priors"),
    "the 2 missing in the exponent": ("/ (2 * sigmas**2))", "/ sigmas**2)"),
    "hard assignments": ("Nj = R", "R = np.eye(len(means))[R.argmax(1)]; Nj = R"),
    "the 1-D normaliser": ("** (d / 2)", "** 0.5"),
    "the old mean in the variance": ("None] - new", "None] - means"),
    "N - 1 in place of N": ("(d * Nj)", "(d * (Nj - 1))"),
    "the variance returned for sigma": ("np.sqrt(variances)", "variances"),
    "the missing 1/d": ("(d * Nj)", "Nj"),
}


def planted(*bugs):
    source = NUMPY
    for old, new in bugs:
        assert old in source
        source = source.replace(old, new)
    return source


def function(source):
    names = {}
    exec(source, names)
    return names["em_step"]


def check(cli, source, *options):
    Path("student.py").write_text(source)
    return cli("check", "student.py", *options)[:2]


@pytest.mark.parametrize("dims", [1, 2, 5, 50])
@pytest.mark.parametrize("source", [NUMPY, LISTS], ids=["numpy", "lists"])
def test_a_right_program_passes(cli, source, dims):
    status, out = check(cli, source, "--dims", dims)
    assert (status, out[:6]) == (0, "PASSED")


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("name", BUGS)
def test_a_known_mistake_is_named(cli, name, dims):
    status, out = check(cli, planted(BUGS[name]), "--dims", dims)
    assert status == 1
    assert f"known mistake: {name}." in out
    assert out.count("known mistake") == 1
    assert all(part in out for part in ("points = [[", "yours:", "expected:"))


def test_two_mistakes_are_both_named(cli):
    names = "the prior left out of the E-step", "the missing 1/d"
    _, out = check(cli, planted(*map(BUGS.get, names)))
    assert all(name in out for name in names)


@pytest.mark.parametrize(
    "bug, said",
    [
        (("Nj / N", "Nj / N * 1.0001"), "no mistake that we know"),
        (("Nj / N", "Nj * np.nan"), "yours:     nan"),
        (("return new,", "return new.T[:1],"), "shape"),
        (("return", "_ ="), "must return"),
        (("def em_step", "def step"), "no function em_step"),
        (("N, d =", "N, d = 1 // 0, "), 'student.py", line 5, in em_step'),
        (("N, d =", "N, d = = "), "SyntaxError"),
        (("import numpy as np", "raise SystemExit(0)"), "SystemExit"),
    ],
)
def test_any_other_mistake_fails_too(cli, bug, said):
    status, out = check(cli, planted(bug))
    assert status == 1
    assert said in out
    assert "check.py" not in out


def check_trace(cli, source, digits, header="iter,j,prior,mu_x,mu_y,sigma"):
    em_step, X, rows = function(source), datasets.two_gauss(), []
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


@pytest.mark.parametrize("name", BUGS)
def test_the_public_properties_catch_each_mistake(name):
    @given(testing.problems())
    def students_test(problem):
        testing.matches_reference(function(planted(BUGS[name])), problem, arrays=True)

    with pytest.raises(AssertionError, match="difference in the"):
        students_test()


def test_without_hypothesis_only_pyem_testing_is_lost(tmp_path):
    (tmp_path / "student.py").write_text(LISTS)
    code = (
        "import sys; sys.modules['hypothesis'] = None; from pyem.cli import main;"
        "main(['check', 'student.py']); import pyem.testing"
    )
    done = python("-c", code, cwd=tmp_path)
    assert "PASSED" in done.stdout
    assert "pip install hypothesis" in done.stderr
