"""Two coins with unknown biases (Do and Batzoglou, 2008).

Five times, one of two coins is picked with equal chance and tossed ten times. We see
the number of heads, but which coin it was is hidden. If we knew the coins, each bias
theta would be that coin's heads divided by its tosses. EM uses the expected counts in
their place. The loop is `pyem.em.run`.
"""

from math import comb, log

from .. import em

HEADS, TOSSES = [5, 9, 8, 4, 7], 10
START = [0.6, 0.5]


def e_step(biases: list[float]) -> tuple[list[list[float]], float]:
    """P(coin | h heads) is proportional to theta^h (1 - theta)^(10 - h)."""
    posteriors, log_likelihood = [], 0.0
    for h in HEADS:
        joint = [0.5 * comb(TOSSES, h) * t**h * (1 - t) ** (TOSSES - h) for t in biases]
        posteriors.append([p / sum(joint) for p in joint])
        log_likelihood += log(sum(joint))
    return posteriors, log_likelihood


def m_step(posteriors: list[list[float]]) -> list[float]:
    """theta = the coin's expected heads / its expected tosses"""
    return [
        sum(p * h for p, h in zip(coin, HEADS)) / (sum(coin) * TOSSES)
        for coin in zip(*posteriors)
    ]


def fit() -> em.Run[list[float]]:
    return em.run(e_step, m_step, START)
