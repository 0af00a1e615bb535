"""EM for a mixture of circular Gaussians, and the perceptron, as taught.

x is a point, d its dimension, N the number of points and j one of m components.
`pyem.fast` has the same functions on the C kernel.
"""

from collections.abc import Sequence
from math import dist, exp, inf, log, pi, sqrt
from random import Random
from typing import Any, NamedTuple

Point = Sequence[float]
Points = Sequence[Point]
Gaussians = Sequence["Gaussian"]
Posteriors = Sequence[Sequence[float]]  # P(j|x): a row for each x


class Gaussian(NamedTuple):
    mean: Point  # mu_j
    sigma: float  # sigma_j
    prior: float  # P(j)


def initialize(points: Points, m: int, seed: int) -> list[Gaussian]:
    """Step 0: random points as means, sigma to the nearest other mean, P(j) = 1/m."""
    distinct = len({tuple(x) for x in points})
    if not 1 <= m <= distinct:
        raise ValueError(f"cannot choose {m} means from {distinct} distinct points")
    random = Random(seed)
    means: list[Point] = []
    while len(means) < m:
        x = tuple(random.choice(points))
        if x not in means:
            means.append(x)
    if m == 1:  # There is no other mean, so take the data's own sigma.
        sigmas = [m_step(points, [[1.0] for x in points])[0].sigma]
    else:
        sigmas = [min(dist(mu, nu) for nu in means if nu != mu) for mu in means]
    return [Gaussian(mu, sigma, 1 / m) for mu, sigma in zip(means, sigmas)]


def log_density(x: Point, gaussian: Gaussian) -> float:
    """ln p(x|j) = -||x - mu||^2 / (2 sigma^2) - d/2 ln(2 pi sigma^2)"""
    mu, sigma, d = gaussian.mean, gaussian.sigma, len(x)
    return -(dist(x, mu) ** 2) / (2 * sigma**2) - d / 2 * log(2 * pi * sigma**2)


def density(x: Point, gaussian: Gaussian) -> float:
    """p(x|j) = exp(-||x - mu||^2 / (2 sigma^2)) / (2 pi sigma^2)^(d/2)"""
    ln_p = log_density(x, gaussian)
    return exp(ln_p) if ln_p < 709.78 else inf  # e^709.78 is the largest float.


def e_step(points: Points, gaussians: Gaussians) -> list[list[float]]:
    """Step 1: P(j|x) = p(x|j) P(j) / p(x), where p(x) = SUM_j p(x|j) P(j)."""
    posteriors = []
    for x in points:
        joint = [density(x, g) * g.prior for g in gaussians]
        p_x = sum(joint)
        if all(map(_in_range, joint)):  # the usual case
            posteriors.append([p / p_x for p in joint])
        else:  # the same ratio, by logarithms
            posteriors.append(_guard(x, gaussians)[0])
    return posteriors


def m_step(points: Points, posteriors: Posteriors) -> list[Gaussian]:
    """Step 2: refit each component to all the points, weighted by P(j|x).

    N_j       = SUM_n P(j|x_n)
    mu_j      = SUM_n P(j|x_n) x_n / N_j
    sigma_j^2 = SUM_n P(j|x_n) ||x_n - mu_j||^2 / (d N_j),  with the new mu_j
    P(j)      = N_j / N
    """
    N, d = len(points), len(points[0])
    rounding = 1e-13 * max(abs(x_i) for x in points for x_i in x)  # error in a sigma
    gaussians = []
    for j, P_j in enumerate(zip(*posteriors)):
        weighted = list(zip(P_j, points, strict=True))
        N_j = sum(P_j)
        if N_j < 1e-100:
            raise Collapse(f"component {j} is empty: no point belongs to it")
        mu = tuple(sum(P * x[i] for P, x in weighted) / N_j for i in range(d))
        sigma = sqrt(sum(P * dist(x, mu) ** 2 for P, x in weighted) / (d * N_j))
        if sigma <= rounding:
            raise Collapse(f"component {j} collapsed onto a single point")
        gaussians.append(Gaussian(mu, sigma, N_j / N))
    return gaussians


def log_likelihood(points: Points, gaussians: Gaussians) -> float:
    """SUM_n ln p(x_n), which no iteration of EM can lower."""
    total = 0.0
    for x in points:
        p_x = sum(density(x, g) * g.prior for g in gaussians)
        total += log(p_x) if _in_range(p_x) else _guard(x, gaussians)[1]
    return total


def fit(points: Points, gaussians: Gaussians, iterations: int) -> list[list[Gaussian]]:
    """Repeat steps 1 and 2. Returns the start, then each iteration's Gaussians."""
    history = [list(gaussians)]
    try:
        for _ in range(iterations):
            posteriors = e_step(points, gaussians)
            gaussians = m_step(points, posteriors)
            history.append(gaussians)
    except Collapse as collapse:
        collapse.iteration, collapse.history = len(history), history
        raise
    return history


class Collapse(ValueError):
    """A component has no width or no points left. Try another start."""

    iteration: int | None = None  # `fit` adds these: when, and the history until then.
    history: Sequence[Any] = ()


def _guard(x: Point, gaussians: Gaussians) -> tuple[list[float], float]:
    """P(j|x) and ln p(x), where a product p(x|j) P(j) is out of a float's range.

    Far from every mean, each p(x|j) rounds to 0 and Bayes' rule becomes 0/0.
    So take logarithms, and divide each by the largest. That cancels in the ratio.
    """
    logs = [(log_density(x, g), log(g.prior) if g.prior else -inf) for g in gaussians]
    top_p, top_P = max(logs, key=sum)
    scaled = [exp((ln_p - top_p) + (ln_P - top_P)) for ln_p, ln_P in logs]
    return [p / sum(scaled) for p in scaled], log(sum(scaled)) + top_p + top_P


def _in_range(p: float) -> bool:
    return 1e-300 < p < 1e300


def features(points: Points, gaussians: Gaussians) -> list[list[float]]:
    """The perceptron's inputs: p(x|j), a row for each point."""
    return [[density(x, g) for g in gaussians] for x in points]


def classify(x: Point, weights: Point, threshold: float) -> int:
    """SIGN(SUM_j weight_j input_j - threshold), where SIGN(0) = -1."""
    net_input = 0.0
    for weight_j, input_j in zip(weights, x, strict=True):  # in order, as C adds
        net_input += weight_j * input_j
    return 1 if net_input - threshold > 0 else -1


class Training(NamedTuple):
    weights: list[float]
    threshold: float
    mistakes: list[int]  # made during each epoch
    errors: list[int]  # made by the weights that each epoch ends with


def train_perceptron(inputs: Points, labels: Sequence[int], epochs: int) -> Training:
    """Correct the weights at each mistake, until an epoch has none. Labels are +-1."""
    examples = list(zip(inputs, labels, strict=True))
    weights, threshold = [0.0] * len(inputs[0]), 0.0
    mistakes, errors = [], []
    for _ in range(epochs):
        wrong = 0
        for x, label in examples:
            guess = classify(x, weights, threshold)
            if guess != label:
                wrong += 1
                for j, input_j in enumerate(x):
                    weights[j] += (label - guess) * input_j
                threshold += (label - guess) * -1
        mistakes.append(wrong)
        errors.append(sum(classify(x, weights, threshold) != y for x, y in examples))
        if wrong == 0:
            break
    return Training(weights, threshold, mistakes, errors)
