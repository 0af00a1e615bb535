"""Baum-Welch on a diary of ice creams (Eisner, 2002).

Baum-Welch is EM for a hidden Markov model. We see how many cones were eaten on each of
33 days. Whether each day was cold or hot is hidden, and depends on the day before. The
E-step is the forward-backward algorithm, which gives the expected count of each event.
The M-step turns those counts into probabilities. The loop is `pyem.em.run`.
"""

from math import log
from typing import NamedTuple

from .. import em

CONES = [int(day) for day in "233232322313311121113121112332322"]
STATES, END = (0, 1), 2  # cold and hot; and the column of a move out of the diary
Table = list[list[float]]


class Tables(NamedTuple):
    """Probabilities, or expected counts."""

    first: Table  # one row: of day 1's state
    moves: Table  # from each state: to cold, to hot, or to the end
    cones: Table  # in each state: of 1, 2 or 3 cones


START = Tables(
    first=[[0.5, 0.5]],
    moves=[[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]],
    cones=[[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]],
)


def arc(h: Tables, r: int, s: int, n: int) -> float:
    """P(a day in state s, with n cones | the day before was in state r)"""
    return h.moves[r][s] * h.cones[s][n - 1]


def forward_backward(h: Tables) -> tuple[Table, Table, float]:
    """alpha[t][s] = P(days up to t, s); beta[t][s] = P(days after t | s); P(diary)."""
    alpha = [[h.first[0][s] * h.cones[s][CONES[0] - 1] for s in STATES]]
    for n in CONES[1:]:
        before = alpha[-1]
        alpha.append([sum(before[r] * arc(h, r, s, n) for r in STATES) for s in STATES])
    beta = [[h.moves[r][END] for r in STATES]]
    for n in reversed(CONES[1:]):
        after = beta[0]
        beta.insert(
            0, [sum(arc(h, r, s, n) * after[s] for s in STATES) for r in STATES]
        )
    return alpha, beta, sum(alpha[0][s] * beta[0][s] for s in STATES)


def weather(h: Tables) -> Table:
    """P(state s on day t | diary)"""
    alpha, beta, p = forward_backward(h)
    return [[a[s] * b[s] / p for s in STATES] for a, b in zip(alpha, beta)]


def e_step(h: Tables) -> tuple[Tables, float]:
    """How often we expect that each start, move and number of cones occurred."""
    (alpha, beta, p), days = forward_backward(h), weather(h)
    counts = Tables([days[0]], [[0, 0, last] for last in days[-1]], [[0] * 3, [0] * 3])
    for t, n in enumerate(CONES):
        for s in STATES:
            counts.cones[s][n - 1] += days[t][s]
            for r in STATES if t else ():
                counts.moves[r][s] += alpha[t - 1][r] * arc(h, r, s, n) * beta[t][s] / p
    return counts, log(p)


def m_step(counts: Tables) -> Tables:
    """Counts become probabilities."""
    return Tables(*([[c / sum(row) for c in row] for row in table] for table in counts))


def fit() -> em.Run[Tables]:
    return em.run(e_step, m_step, START, tol=0, max_iter=10)
