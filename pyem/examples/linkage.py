"""Genetic linkage (Dempster, Laird and Rubin, 1977).

197 animals fall into four cells with probabilities 1/2 + t/4, (1-t)/4, (1-t)/4 and t/4.
Split the first cell into 1/2 and t/4. If we knew z, the count in the t/4 part, then
estimating t would be as easy as estimating a coin's bias.
"""

from math import log
from typing import Any

from .. import em
from ..plot.drawing import colour, label

Y1, Y2, Y3, Y4 = 125, 18, 20, 34
START = 0.5


def log_likelihood(t: float) -> float:
    """Less the multinomial coefficient, which does not depend on t."""
    return Y1 * log(1 / 2 + t / 4) + (Y2 + Y3) * log((1 - t) / 4) + Y4 * log(t / 4)


def e_step(t: float) -> tuple[float, float]:
    """E[z] = y1 (t/4) / (1/2 + t/4)"""
    return Y1 * (t / 4) / (1 / 2 + t / 4), log_likelihood(t)


def m_step(z: float) -> float:
    """The t that maximises Q."""
    return (z + Y4) / (z + Y2 + Y3 + Y4)


def Q(new: float, old: float) -> float:
    """The complete data's expected log-likelihood at `new`, up to a constant."""
    z, _ = e_step(old)
    return (z + Y4) * log(new) + (Y2 + Y3) * log(1 - new)


def bound(new: float, old: float) -> float:
    """Never above the log-likelihood, and equal to it at `old`: why EM works."""
    return log_likelihood(old) + Q(new, old) - Q(old, old)


def fit() -> em.Run[float]:
    return em.run(e_step, m_step, START)


COLUMNS = ["t"]


def row(t: float) -> list[float]:
    return [t]


def draw(run: em.Run[float], ax: Any) -> None:
    ts = [0.46 + i / 1000 for i in range(271)]
    ax.plot(ts, list(map(log_likelihood, ts)), "k", lw=2.5, label="log-likelihood")
    for i, step in enumerate(run.history[:3]):
        old, new = step.parameters, run.history[i + 1].parameters
        name = f"bound from Q at $t_{i}$ = {old:.4f}"
        ax.plot(ts, [bound(t, old) for t in ts], "--", color=colour(i), label=name)
        ax.plot(old, bound(old, old), "o", color=colour(i), ms=9)
        ax.plot(
            [new, new], [bound(new, old), log_likelihood(new)], ":", color=colour(i)
        )
        ax.plot(new, bound(new, old), "^", color=colour(i), ms=7)
    ax.set_ylim(bottom=log_likelihood(ts[0]))
    ax.set_title(
        "Each bound touches the curve (dot); the M-step finds its top (triangle)"
    )
    ax.legend(loc="lower center")
    label(ax, "t", "log-likelihood")
