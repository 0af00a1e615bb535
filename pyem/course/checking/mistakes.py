"""The mistakes that students make in EM, each as a change to a program's formulas.

`RIGHT` breaks one iteration of EM into small named formulas, and a `Mistake` replaces
one or two of them. A `Program` runs EM with the replacements. If it gives the same
wrong numbers as a student's code, that is very likely the student's mistake, however
the code is written. `HARMLESS` uses the same means to recognise an epsilon that only
guards against dividing by 0.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import pi
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ...rows import Array
from .problems import Answer, Case

# In these formulas, r2 is the squared distances, (n, k); s is the sigmas, (k,); p is
# the densities and R the posteriors, both (n, k); and Nj is R's sum over the N points.
RIGHT: dict[str, Callable[..., Any]] = {
    "width": lambda s: s,
    "distance": lambda r2: r2,
    "exponent": lambda r2, s: -r2 / (2 * s**2),
    "normaliser": lambda s, d: (2 * pi * s**2) ** (d / 2),
    "joint": lambda p, priors: p * priors,
    "bayes": lambda joint: joint / joint.sum(axis=1, keepdims=True),
    "kept": lambda R: R,
    "mean": lambda totals, Nj, N: totals / Nj,
    "centre": lambda new, old: new,
    "spread": lambda r2: r2,
    "weighted": lambda R, r2: R * r2,
    "by_dimension": lambda squares, d: squares / d,
    "by_count": lambda squares, Nj, N: squares / Nj,
    "sigma": np.sqrt,
    "prior": lambda Nj, N, old: Nj / N,
    "total": lambda joint: np.log(joint.sum(axis=1)).sum(),
}


class Mistake(NamedTuple):
    """One way of going wrong. Several ways may share a name and a remedy."""

    step: str  # the part in which it is made
    name: str
    remedy: str  # what to tell the student
    changes: dict[str, Callable[..., Any]]  # the formulas of RIGHT that it replaces


class Program:
    """EM as a student would write it, with these mistakes.

    With `matrices`, its M-step also returns full covariances.
    """

    def __init__(self, mistakes: Sequence[Mistake], matrices: bool = False) -> None:
        changes = {name: f for m in mistakes for name, f in m.changes.items()}
        self.do, self.matrices = SimpleNamespace(**RIGHT | changes), matrices

    def density(self, case: Case) -> Array:
        """Return p(x|j), (n, k)."""
        if case.skew:  # The formulas are for circles, so use the right density.
            return np.exp(case.log_densities)
        do, s = self.do, self.do.width(case.sigmas)
        r2 = do.distance(_squares(case.points, case.means))
        return np.exp(do.exponent(r2, s)) / do.normaliser(s, case.points.shape[1])

    def e_step(self, case: Case) -> Array:
        """Return the posteriors P(j|x), (n, k)."""
        return self.do.kept(
            self.do.bayes(self.do.joint(self.density(case), case.priors))
        )

    def m_step(self, case: Case, R: Array) -> Answer:
        """Return the new parameters, from the posteriors R, (n, k)."""
        do, (N, d), Nj = self.do, case.points.shape, R.sum(axis=0)
        means = do.mean(R.T @ case.points, Nj[:, None], N)
        r2 = do.spread(_squares(case.points, do.centre(means, case.means)))
        variances = do.by_count(
            do.by_dimension(do.weighted(R, r2).sum(axis=0), d), Nj, N
        )
        priors = do.prior(Nj, N, case.priors)
        answer = {"mean": means, "sigma": do.sigma(variances), "prior": priors}
        if self.matrices:
            r = case.points[:, None] - do.centre(means, case.means)
            scatter = np.einsum("nk,nka,nkb->abk", R, r, r)
            answer["covariance"] = do.by_count(scatter, Nj, N).T
        return answer

    def em_step(self, case: Case) -> Answer:
        return self.m_step(case, self.e_step(case))

    def log_likelihood(self, case: Case) -> Array:
        return self.do.total(self.do.joint(self.density(case), case.priors))


def _squares(points: Array, means: Array) -> Array:
    """Return the squared distance from each point to each mean, (n, k)."""
    offsets = points[:, None] - means
    return np.vecdot(offsets, offsets)


def _ways(step: str, name: str, remedy: str, *ways: dict[str, Any]) -> list[Mistake]:
    """Return a `Mistake` for each of the `ways` to make it: each a dict of changes."""
    return [Mistake(step, name, remedy, changes) for changes in ways]


ALIASED = "rows aliased by [[0] * k] * N"
UNALIAS = "That makes one row, N times over. Write [[0] * k for _ in range(N)]."
_UNSQUARED = "the distance not squared", "Use ||x - mu||^2, with no square root."

# fmt: off
MISTAKES = [
    *_ways(
        "density", "sigma taken for the variance in the E-step",
        "The density needs sigma^2, in the exponent and in the normaliser.",
        {"width": np.sqrt},
        {"exponent": lambda r2, s: -r2 / (2 * s)},
    ),
    *_ways(
        "density", "the variance taken for sigma",
        "A variance is sigma^2 already: do not square it again.",
        {"width": np.square},
    ),
    *_ways(
        "density", "the 2 missing in the exponent",
        "The exponent is -||x - mu||^2 / (2 sigma^2).",
        {"exponent": lambda r2, s: -r2 / s**2},
    ),
    *_ways(
        "density", "/2*sigma**2, which multiplies by sigma^2",
        "Put brackets around the whole denominator: / (2 * sigma**2).",
        {"exponent": lambda r2, s: -r2 / 2 * s**2},
        {"normaliser": lambda s, d: 2 / (pi * s**2)},
    ),
    *_ways(
        "density", "the minus sign missing in the exponent",
        "The exponent is -||x - mu||^2 / (2 sigma^2): the density falls with distance.",
        {"exponent": lambda r2, s: r2 / (2 * s**2)},
    ),
    *_ways(
        "density", "**d/2, which halves the power d",
        "Put brackets around the whole exponent: ** (d / 2).",
        {"normaliser": lambda s, d: (2 * pi * s**2) ** d / 2},
        {"normaliser": lambda s, d: (2 * pi * s**2) ** d * 2},
    ),
    *_ways("density", *_UNSQUARED, {"distance": np.sqrt}),
    *_ways(
        "density", "no normaliser",
        "Divide by (2 pi sigma^2)^(d/2). It does not cancel, since the sigmas differ.",
        {"normaliser": lambda s, d: 1},
    ),
    *_ways(
        "density", "the 1-D normaliser",
        "In d dimensions, divide by (2 pi sigma^2)^(d/2), not by sqrt(2 pi sigma^2).",
        {"normaliser": lambda s, d: np.sqrt(2 * pi * s**2)},
    ),
    *_ways(
        "density", "the 2-D normaliser",
        "In d dimensions, divide by (2 pi sigma^2)^(d/2), not by 2 pi sigma^2.",
        {"normaliser": lambda s, d: 2 * pi * s**2},
    ),
    *_ways(
        "density", "sigma for sigma^2 in the normaliser",
        "Divide by (2 pi sigma^2)^(d/2).",
        {"normaliser": lambda s, d: (2 * pi * s) ** (d / 2)},
    ),
    *_ways(
        "density", "2 pi left out of the normaliser",
        "It cancels in the E-step, but not in a density or a log-likelihood.",
        {"normaliser": lambda s, d: s**d},
    ),
    *_ways(
        "e_step", "the prior left out of the E-step",
        "P(j|x) = p(x|j) P(j) / p(x): multiply each density by its prior.",
        {"joint": lambda p, priors: p},
    ),
    *_ways(
        "e_step", "the posteriors not normalised",
        "Divide each p(x|j) P(j) by p(x), their sum over j.",
        {"bayes": lambda joint: joint},
    ),
    *_ways(
        "e_step", "the posteriors normalised along the wrong axis",
        "The posteriors sum to 1 over the components, and not over the points.",
        {"bayes": lambda joint: joint / joint.sum(axis=0)},
        {"bayes": lambda joint: joint / joint.sum()},
    ),
    *_ways(
        "e_step", "hard assignments",
        "Share each point among all components by P(j|x). Picking one is k-means.",
        {"kept": lambda R: np.eye(R.shape[1])[R.argmax(axis=1)]},
    ),
    *_ways("e_step", ALIASED, UNALIAS, {"kept": lambda R: R[[-1] * len(R)]}),
    *_ways(
        "m_step", "the mean divided by N",
        "Divide by N_j = SUM_n P(j|x_n), the component's own share of the points.",
        {"mean": lambda totals, Nj, N: totals / N},
    ),
    *_ways(
        "m_step", "the old mean in the variance",
        "Measure the distances from the new mean.",
        {"centre": lambda new, old: old},
    ),
    *_ways("m_step", *_UNSQUARED, {"spread": np.sqrt}),
    *_ways("em_step", *_UNSQUARED, {"spread": np.sqrt, "distance": np.sqrt}),
    *_ways(
        "m_step", "an unweighted variance",
        "Weight each squared distance by P(j|x_n), and divide by d N_j.",
        {"weighted": lambda R, r2: r2},
        {"weighted": lambda R, r2: r2, "by_count": lambda squares, Nj, N: squares / N},
    ),
    *_ways(
        "m_step", "the variance divided by N",
        "Divide by d N_j, where N_j = SUM_n P(j|x_n).",
        {"by_count": lambda squares, Nj, N: squares / N},
    ),
    *_ways(
        "m_step", "/d*N_j, which multiplies by N_j",
        "Put brackets around the whole denominator: / (d * N_j).",
        {"by_count": lambda squares, Nj, N: squares * Nj},
    ),
    *_ways(
        "m_step", "the missing 1/d",
        "||x - mu||^2 adds up d coordinates, so divide the variance by d.",
        {"by_dimension": lambda squares, d: squares},
    ),
    *_ways(
        "m_step", "N - 1 in place of N",
        "Maximum likelihood divides by N_j and N themselves, with no correction.",
        {"by_count": lambda squares, Nj, N: squares / (Nj - 1)},
        {"by_count": lambda squares, Nj, N: squares / Nj * N / (N - 1)},
        {"prior": lambda Nj, N, old: Nj / (N - 1)},
    ),
    *_ways(
        "m_step", "sigma divided by d",
        "It is the variance that is divided by d, before the square root.",
        {"by_dimension": lambda squares, d: squares / d**2},
    ),
    *_ways(
        "m_step", "the variance returned for sigma",
        "The formula gives sigma^2: take its square root.",
        {"sigma": lambda variances: variances},
    ),
    *_ways(
        "m_step", "sigma returned for the variance",
        "Your program passes variances around, so take no square root.",
        {"sigma": lambda variances: variances**0.25},
    ),
    *_ways(
        "m_step", "the priors not divided by N",
        "P(j) = SUM_n P(j|x_n) / N, so that the priors sum to 1.",
        {"prior": lambda Nj, N, old: Nj},
    ),
    *_ways(
        "m_step", "the priors never updated",
        "The M-step also sets P(j) = SUM_n P(j|x_n) / N.",
        {"prior": lambda Nj, N, old: old},
    ),
    *_ways(
        "log_likelihood", "the prior left out of the likelihood",
        "p(x) = SUM_j p(x|j) P(j): multiply each density by its prior.",
        {"joint": lambda p, priors: p},
    ),
    *_ways(
        "log_likelihood", "the logarithm in the wrong place",
        "Sum over the components, then take ln, and then sum over the points.",
        {"total": lambda joint: np.log(joint).sum()},
        {"total": lambda joint: np.log(joint.sum())},
        {"total": lambda joint: joint.sum()},
    ),
    *_ways(
        "log_likelihood", "a multiple of the log-likelihood",
        "It is SUM_n ln p(x_n): a natural logarithm, with no minus sign and no 1/N.",
        {"total": lambda joint: np.log(joint.sum(axis=1)).mean()},
        {"total": lambda joint: -np.log(joint.sum(axis=1)).sum()},
        {"total": lambda joint: np.log2(joint.sum(axis=1)).sum()},
        {"total": lambda joint: np.log10(joint.sum(axis=1)).sum()},
    ),
]
# fmt: on


def _guarded(e: float) -> list[Mistake]:
    """Return the ways to avoid dividing by 0: add `e`, or take at least `e`."""

    def ratio(floor: Callable[[Array, float], Array]) -> dict[str, Any]:
        return {
            "bayes": lambda joint: joint / floor(joint.sum(axis=1, keepdims=True), e),
            "total": lambda joint: np.log(floor(joint.sum(axis=1), e)).sum(),
        }

    return _ways(
        "",
        f"{e:.2g}",
        "",
        ratio(np.add),
        ratio(np.maximum),
        {"joint": lambda p, priors: p * priors + e},
        {"joint": lambda p, priors: (p + e) * priors},
        {"joint": lambda p, priors: np.maximum(p, e) * priors},
    )


# The epsilons that are allowed: powers of ten, and float32's and float64's own.
_EPSILONS = [10.0**-p for p in (*range(6, 17), 20, 30)] + [2.0**-23, 2.0**-52]
HARMLESS = [way for e in _EPSILONS for way in _guarded(e)]


def suspects(*steps: str) -> Iterator[Sequence[Mistake]]:
    """Yield each mistake of these steps alone, and then each pair.

    Two mistakes that replace the same formula are not paired.
    """
    possible = [mistake for mistake in MISTAKES if mistake.step in steps]
    yield from combinations(possible, 1)
    for a, b in combinations(possible, 2):
        if not a.changes.keys() & b.changes.keys():
            yield a, b


STEP = "density", "e_step", "m_step", "em_step"  # where a whole iteration can go wrong


def named(mistakes: Sequence[Mistake]) -> str:
    """Return a paragraph for each of the mistakes, with its name and its remedy."""
    remedies = {m.name: m.remedy for m in mistakes}
    return "\n\n".join(map(known, remedies, remedies.values()))


def known(name: str, remedy: str) -> str:
    return f"This matches a known mistake: {name}.\n{remedy}"


def narrowed(wrong: Sequence[str], fused: bool, right_alone: bool | None = None) -> str:
    """Return a hint on where a bug is, from the names of the `wrong` parameters.

    `fused` says whether the function includes the E-step. `right_alone` says whether
    the mean comes out right with a single component, where every posterior should be 1.
    """
    if "mean" not in wrong and "prior" not in wrong:
        return "The means and priors are right, so it is in the M-step's variance."
    if "mean" not in wrong:
        return "The means are right, so it is in the M-step's priors."
    if "prior" not in wrong or not fused:
        return "Look first at the M-step's mean, since the variance depends on it."
    if right_alone is False:
        return (
            "Even one component comes out wrong. Its posteriors should all be 1. If "
            "they are, it is in the M-step, and otherwise in the E-step."
        )
    return (
        "Both the means and the priors are wrong, so it is likely in the E-step. "
        "Compare your posteriors on this input with pyem.reference.e_step."
    )
