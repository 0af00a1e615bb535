"""The contest of starts on a small sample: C takes the steps, and stacks are judged."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..gaussians import Mixture, loop
from ..gaussians.loop import Shares
from ..gaussians.mixture import Sums
from ..rows import Array
from .finish import Finisher
from .judge import Partition
from .search import FINALISTS, Verdict, ranked

STEPS = 100  # for the finalists


class Entry(NamedTuple):
    stack: Sums
    place: int
    pooled: Array  # of its prior
    settled: bool
    verdict: Verdict

    @property
    def mixture(self) -> Mixture:
        return self.stack.mixture.member(self.place)


class Sprint(NamedTuple):
    """Any of its methods may raise `loop.Trouble`."""

    finisher: Finisher
    tol: float
    margin: float

    def race(
        self, starts: Sequence[Mixture] | Shares, pooled: Array, steps: int
    ) -> list[Entry]:
        finisher = self.finisher
        objective = finisher.bounded(finisher.sample.rows, pooled)
        steps = min(steps, finisher.plan.stopping.max_iter)
        ends, taken = loop.hurried(objective, starts, steps, self.tol)
        kept = self.distinct(ends.flat[:, 0].tolist())
        ends, settled = ends.member(kept), (taken < steps).tolist()
        verdicts = Partition(objective, ends, finisher.survey).verdicts()
        return [
            Entry(ends, place, pooled[s], settled[s], verdicts[place])
            for place, s in enumerate(kept)
        ]

    def winner(self, entries: list[Entry]) -> Mixture:
        values = [entry.stack.flat[entry.place, 0] for entry in entries]
        entries = self.ranked([entries[s] for s in self.distinct(values)])
        if going := [entry for entry in entries[:FINALISTS] if not entry.settled]:
            starts = [entry.mixture for entry in going]
            pooled = np.array([entry.pooled for entry in going])
            rest = [e for i, e in enumerate(entries) if e.settled or i >= FINALISTS]
            entries = self.ranked(self.race(starts, pooled, STEPS) + rest)
        return entries[0].mixture

    def distinct(self, values: list[float]) -> list[int]:
        """Most starts meet, and count once."""
        kept: list[int] = []
        for s in sorted(range(len(values)), key=values.__getitem__, reverse=True):
            if not kept or values[kept[-1]] - values[s] > self.tol:
                kept.append(s)
        return kept

    def ranked(self, entries: list[Entry]) -> list[Entry]:
        verdicts = {i: entry.verdict for i, entry in enumerate(entries)}
        return [entries[i] for i in ranked(verdicts, self.margin)]
