"""Bayes' rule on logarithms, since a product of many small factors rounds to 0.

The examples compute each l_j = ln(p(x|j) P(j)), and then need the sum of the
probabilities and each one's fraction of that sum. Subtracting the largest logarithm m
first makes the largest term exactly 1, so the sum can neither overflow nor round to 0:

    ln SUM_j exp(l_j) = m + ln SUM_j exp(l_j - m)
"""

from math import exp, inf, log


def ln(p: float) -> float:
    return log(p) if p > 0 else -inf


def ln_sum(logs: list[float]) -> float:
    """ln(a + b + ...), from ln a, ln b, ..."""
    largest = max(logs)
    return largest + log(sum(exp(ln_p - largest) for ln_p in logs))


def normalised(logs: list[float]) -> list[float]:
    """a / (a + b + ...), b / (a + b + ...), and so on, from ln a, ln b, ..."""
    largest = max(logs)
    scaled = [exp(ln_p - largest) for ln_p in logs]
    return [p / sum(scaled) for p in scaled]
