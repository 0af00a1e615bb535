"""Baum-Welch on a diary of ice creams (Eisner, 2002).

We see how many cones were eaten on each of 33 days. Whether each day was cold or hot is
hidden, and depends on the day before. The E-step is the forward-backward algorithm.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import em
from ..plot.drawing import colour, label

Array = NDArray[np.float64]
CONES = np.array([int(day) for day in "233232322313311121113121112332322"])


class Tables(NamedTuple):
    """Probabilities, or expected counts. Rows are the states: cold, then hot."""

    first: Array  # of day 1's state
    moves: Array  # from a state to cold, to hot, or to the end of the diary
    cones: Array  # of 1, 2 or 3 cones in a state


START = Tables(
    first=np.array([0.5, 0.5]),
    moves=np.array([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]]),
    cones=np.array([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]]),
)


def forward_backward(h: Tables) -> tuple[Array, Array, float]:
    """P(state on day t | diary), the expected moves between states, and P(diary).

    alpha[t, s] = P(days up to t, state s);  beta[t, s] = P(days after t | state s)
    """
    seen, move, stop = h.cones[:, CONES - 1].T, h.moves[:, :2], h.moves[:, 2]
    alpha, beta = np.empty_like(seen), np.empty_like(seen)
    alpha[0], beta[-1] = h.first * seen[0], stop
    for t in range(1, len(CONES)):
        alpha[t] = alpha[t - 1] @ move * seen[t]
        beta[-t - 1] = move @ (seen[-t] * beta[-t])
    p = alpha[-1] @ stop
    return alpha * beta / p, move * (alpha[:-1].T @ (seen * beta)[1:]) / p, p


def e_step(h: Tables) -> tuple[Tables, float]:
    """How often we expect that each start, move and number of cones occurred."""
    states, moves, p = forward_backward(h)
    cones = np.column_stack([states[n == CONES].sum(axis=0) for n in (1, 2, 3)])
    return Tables(states[0], np.column_stack((moves, states[-1])), cones), np.log(p)


def m_step(counts: Tables) -> Tables:
    """Counts become probabilities."""
    return Tables(*(table / table.sum(axis=-1, keepdims=True) for table in counts))


def fit() -> em.Run[Tables]:
    return em.run(e_step, m_step, START, tol=0, max_iter=10)


COLUMNS = ["P(day 1 hot)", "P(day 2 hot)", "P(1|cold)", "P(3|hot)", "P(diary)"]


def row(h: Tables) -> list[float]:
    states, _, p = forward_backward(h)
    return [states[0, 1], states[1, 1], h.cones[0, 0], h.cones[1, 2], p]


def draw(run: em.Run[Tables], ax: Any) -> None:
    days = np.arange(1, len(CONES) + 1)
    ax.bar(days, CONES / 3, color="#E2E2E2", label="cones / 3")
    for j, (i, style) in enumerate(((0, "s--"), (run.iterations, "o-"))):
        hot = forward_backward(run.history[i].parameters)[0][:, 1]
        ax.plot(days, hot, style, color=colour(j), label=f"after {i} iterations")
    ax.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    label(ax, "day", "P(hot)")
