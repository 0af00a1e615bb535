"""Right programs pass in any usual shape, and wrong ones get their mistake named."""

import re

import pytest
from hypothesis import given, settings
from programs import BUGS, FULL, LISTS, NUMPY, REFERENCE, WHOLE, module, planted, report
from support import python

from pyem import testing
from pyem.course.checking.results import MARKED

pytestmark = pytest.mark.usefixtures("cli")  # for an empty folder
SIGNATURE, RETURN = "points, means, sigmas, priors", "new, np.sqrt(variances), Nj / N"
SCORE = "    R /= ", "    log_lik = np.log(R.sum(axis=1)).sum()\n    R /= "
RIGHT = {
    "numpy": (NUMPY, "with NumPy arrays"),
    "lists": (LISTS, "with lists"),
    "the reference": (REFERENCE, "e_step(points, gaussians)"),
    "separate steps": (WHOLE, "m_step(points, posteriors)"),
    "full covariances": (FULL, "Sigma=covariances"),
    "variances": (
        planted(
            ("sigmas**2", "var"), ("sigmas", "var"), ("np.sqrt(variances)", "variances")
        ),
        "var=variances",
    ),
    "another order": (
        planted(
            (SIGNATURE, "priors, sigmas, means, points"),
            (RETURN, "Nj / N, variances**0.5, new"),
        ),
        "returning (priors, sigmas, means)",
    ),
    "any names": (
        planted(("points", "a"), ("means", "b"), ("sigmas", "c"), ("priors", "e")),
        "going by position",
    ),
    "a dictionary": (
        planted(
            (
                f"{SIGNATURE}):",
                "points, params):\n    means, sigmas, priors = "
                "params['mu'], params['sigma'], params['pi']",
            ),
            (RETURN, "dict(pi=Nj / N, mu=new, sigma=variances**0.5)"),
        ),
        "params=gaussians",
    ),
    "in place": (
        planted((f"return {RETURN}", f"means[:], sigmas[:], priors[:] = {RETURN}")),
        "em_step(",
    ),
    "a log-likelihood too": (
        planted(SCORE, (RETURN, f"{RETURN}, log_lik")),
        "the log-likelihood too",
    ),
    "float32": (
        planted(
            ("    N, d", f"    {SIGNATURE} = map(np.float32, ({SIGNATURE}))\n    N, d")
        ),
        "float32",
    ),
    "an epsilon in p(x)": (
        planted(("keepdims=True)", "keepdims=True) + 1e-6")),
        "epsilon",
    ),
    "an epsilon in the variance": (
        planted(("sqrt(variances)", "sqrt(variances + 1e-6)")),
        "epsilon",
    ),
    "an invisible epsilon": (
        planted(("keepdims=True)", "keepdims=True) + 1e-300")),
        "epsilon",
    ),
    "one unknown name": (
        planted((SIGNATURE, "sigmas, means, points, priors"), ("means", "c")),
        "c=means",
    ),
    "a default that is no width": (
        planted(
            (", posteriors):", ", posteriors, min_var=0):"),
            ("sqrt(total", "sqrt(min_var + total"),
            into=WHOLE,
        ),
        "m_step(points, posteriors)",
    ),
    "a helper's name": (
        WHOLE + "def perceptron(x, w, t): return x @ w > t",
        "train_perceptron(",
    ),
    "a name used again": (NUMPY + "em_step = 3", "em_step("),
    "a bias and a rate": (
        planted(
            ("- threshold >", "+ threshold >"),
            ("threshold -= label - guess", "threshold += 0.1 * label"),
            ("(label - guess) *", "0.1 * label *"),
            into=WHOLE,
        ),
        "train_perceptron(",
    ),
    "mistakes at 0": (
        planted(
            (
                "if guess != label",
                "if label * (sum(a * b for a, b in zip(w, x)) - threshold) <= 0",
            ),
            ("label - guess", "label"),
            into=WHOLE,
        ),
        "as many books do",
    ),
}
ONE_BUG = [
    (
        "start",
        ("min(math.dist(a, b)", "min(math.dist(a, b) ** 2"),
        "the squared distance",
    ),
    (
        "start",
        ("random.sample(data, k)", "[list(random.choice(data)) for _ in range(k)]"),
        "two means the same",
    ),
    ("start", ("[1 / k]", "[0.5]"), "prior of component 0"),
    ("density", ("(2 * sigma**2))", "2 * sigma**2)"), "/2*sigma**2"),
    ("density", ("2 * math.pi *", ""), "2 pi left out"),
    ("density", ("math.exp(", "math.ex("), "AttributeError"),
    (
        "e_step",
        ("[[0] * len(means) for _ in points]", "[[0] * len(means)] * len(points)"),
        "rows aliased",
    ),
    ("e_step", ("p / sum(joint)", "p"), "not normalised"),
    ("m_step", ("sum(r) / len(points)", "sum(r)"), "priors not divided by N"),
    ("m_step", ("mu) ** 2", "mu)"), "distance not squared"),
    (
        "m_step",
        (
            "    return means, sigmas, priors",
            "    points[0][0] = 0\n    return means, sigmas, priors",
        ),
        "changes the points",
    ),
    (
        "log_likelihood",
        (
            "    each =",
            "    sigmas[:] = sigmas[::-1]; sigmas = sigmas[::-1]\n    each =",
        ),
        "changes the sigmas",
    ),
    ("log_likelihood", ("w * gaussian", "gaussian"), "prior left out"),
    ("log_likelihood", ("math.log(", "math.log10("), "a multiple"),
    ("perceptron", ("w[j] +=", "w[j] ="), "= in place of +="),
    ("perceptron", ("threshold -=", "threshold +="), "threshold's sign"),
    ("perceptron", ("- threshold >", "+ threshold >"), "threshold's sign"),
    ("perceptron", ("> 0 else", ">= 0 else"), "SIGN(0)"),
    (
        "perceptron",
        ("counts.append(0)", "counts.append(sum(counts))"),
        "count of mistakes",
    ),
]


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_program_passes_and_hears_how_it_was_read(name):
    code, said = RIGHT[name]
    found = report(code)
    assert found.passed and not found.having("not read"), found
    assert said in str(found)
    assert ("epsilon" in str(found)) == (said in ("epsilon", "float32"))


@pytest.mark.parametrize("dims", [1, 5, 50])
@pytest.mark.parametrize("code", [NUMPY, WHOLE], ids=["numpy", "loops"])
def test_a_right_program_passes_in_any_dimension(code, dims):
    assert report(code, dims).passed


def test_the_parts_not_found_are_listed():
    found = report(NUMPY)
    assert "not checked: the start, the log-likelihood, the perceptron." in str(found)
    assert (found.score, report(WHOLE).score) == (50, 100)


@pytest.mark.parametrize("part, bug, said", ONE_BUG)
def test_one_bug_fails_its_own_part_alone(part, bug, said):
    found = report(planted(bug, into=WHOLE))
    assert [p for p in MARKED if found.status(p) != "pass"] == [part]
    assert said in str(found) and found.score == 83


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("name", BUGS)
def test_a_known_mistake_is_named(name, dims):
    out = str(report(planted(BUGS[name]), dims))
    assert out.startswith("FAILED") and f"known mistake: {name}." in out
    assert out.count("known mistake") == 1
    assert all(part in out for part in ("points = [[", "yours:", "expected:"))


def test_aliased_rows_are_named_inside_a_fused_step():
    fused = "def em_step(X, mu, sd, pi):\n    return second(X, first(X, mu, sd, pi))"
    code = planted(ONE_BUG[6][1], ("e_step", "first"), ("m_step", "second"), into=WHOLE)
    assert "known mistake: rows aliased" in str(report(code + fused))


def test_sigma_given_to_scipy_for_the_variance_does_not_pass_as_a_matrix():
    own = NUMPY.splitlines()[6].strip()
    scipy = "p = np.array([normal(m, s).pdf(points) for m, s in zip(means, sigmas)]).T"
    code = "from scipy.stats import multivariate_normal as normal" + planted(
        (own, scipy)
    )
    assert "known mistake: sigma taken for the variance" in str(report(code))


def test_a_helper_in_an_odd_shape_is_not_blamed_if_its_e_step_is_right():
    odd = (
        ("gaussian(x, m, s)", "gaussian({'x': x}, m, s)"),
        ("    r2 =", "    x = x['x']\n    r2 ="),
    )
    found = report(planted(*odd, into=WHOLE))
    assert found.passed and found.status("density") == "not read"


def test_two_mistakes_are_both_named():
    names = "the prior left out of the E-step", "the missing 1/d"
    out = str(report(planted(*map(BUGS.get, names))))
    assert all(name in out for name in names)


@pytest.mark.parametrize(
    "bugs, said",
    [
        ([("Nj / N", "Nj / N * 1.0001")], "in the M-step's priors"),
        ([("(d * Nj)", "(3 * Nj)")], "in the M-step's variance"),
        ([("R.T @ points", "R.T**2 @ points")], "the M-step's mean"),
        ([("p * priors", "p * priors[::-1]")], "likely in the E-step"),
        ([("Nj / N", "Nj * np.nan")], "yours:     nan"),
        ([("return new,", "return new.T[:1],")], "shape"),
        ([("return", "_ =")], "must return"),
        ([(RETURN, "new, Nj / N, variances**0.5")], "the order that it takes"),
        ([("def em_step", "def step")], "no function em_step"),
        ([("N, d =", "N, d = 1 // 0, ")], 'student.py", line 5, in em_step'),
        (
            [SCORE, (RETURN, f"{RETURN}, -log_lik")],
            "the log-likelihood is wrong|a multiple",
        ),
        ([(SIGNATURE, "a, b")], r"em_step\(points, means, sigmas, priors\)"),
    ],
)
def test_any_other_mistake_fails_too(bugs, said):
    found = report(planted(*bugs))
    assert not found.passed and re.search(said, str(found)), found
    assert "trials.py" not in str(found)


@pytest.mark.parametrize(
    "bug",
    [
        ("normal(m, S)", "normal(m, S * np.eye(len(S)))"),
        ("/ g.sum()", "/ g.sum() * (2 * np.eye(2) - 1)"),
    ],
)
def test_whole_matrices_are_checked_off_the_diagonal(bug):
    assert not report(planted(bug, into=FULL)).passed


def test_a_far_point_gets_advice_unless_it_is_handled():
    found = report(NUMPY)
    assert found.passed and re.search(r"logarithms[\s\S]*\[10\d\d\.0, ", str(found))
    assert "logarithms" not in str(report(REFERENCE))


def test_a_start_that_can_repeat_a_mean_gets_advice():
    code = """
import math, random
def initialize(points, m, seed):
    means = random.sample(list(points), m)
    sigmas = [sorted(math.dist(a, b) for b in means)[1] for a in means]
    return means, sigmas, [1 / m] * m
"""
    found = report(code)
    assert found.passed and "two equal means" in str(found)
    assert "two equal means" not in str(report(REFERENCE))


def test_prints_are_shown_cut_short_and_only_on_a_failure():
    noisy = ('print("debugging")', r'print("\x1b[2Jdebugging\n" * 10**4)')
    assert "debugging" not in str(report(planted(noisy, into=LISTS)))
    out = str(report(planted(noisy, ("/ d)", ")"), into=LISTS)))
    assert 0 < out.count("debugging") <= 12 and "cut short" in out and "\x1b" not in out


def holds_every_property(code):
    student = module(code)

    @settings(max_examples=8)
    @given(testing.problems())
    def students_test(problem):
        for holds in testing.PROPERTIES:
            holds(getattr(student, "em_step", student), problem)

    students_test()


@pytest.mark.parametrize("name", RIGHT)
def test_the_public_properties_pass_what_the_check_passes(name):
    holds_every_property(RIGHT[name][0])


@pytest.mark.parametrize("name", BUGS)
def test_the_public_properties_catch_each_mistake(name):
    student = module(planted(BUGS[name]))

    @settings(phases=["generate"])
    @given(testing.problems())
    def students_test(problem):
        testing.matches_reference(student.em_step, problem, arrays=True)

    with pytest.raises(AssertionError, match="difference in the"):
        students_test()


def test_pytest_can_ask_about_the_whole_file():
    module(WHOLE)
    testing.passes_check("student.py")
    module(planted(("w[j] +=", "w[j] ="), into=WHOLE))
    with pytest.raises(AssertionError, match="FAILED: the perceptron"):
        testing.passes_check("student.py")


def test_without_hypothesis_only_pyem_testing_is_lost():
    module(LISTS)
    code = (
        "import sys; sys.modules['hypothesis'] = None; from pyem.cli import main;"
        "main(['check', 'student.py']); import pyem.testing"
    )
    done = python("-c", code)
    assert "PASSED" in done.stdout
    assert "pip install hypothesis" in done.stderr
