"""A contest of starts, for any model that `pyem.em` can run."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from .. import em

T = TypeVar("T")
R = TypeVar("R", bound=em.Run[Any])

HEAT, FINAL = 8, 40  # iterations for every start, and for the finalists
FINALISTS = 2


class Verdict(NamedTuple):
    """Two logarithms. The likelihood is -inf where it has no maximum nearby."""

    evidence: float
    likelihood: float


def ranked(verdicts: Mapping[T, Verdict], margin: float) -> list[T]:
    """By evidence, the best first; but by likelihood within `margin` of the best."""
    close = max(verdict.evidence for verdict in verdicts.values()) - margin

    def mark(entry: T) -> tuple[float, ...]:
        evidence, likelihood = verdicts[entry]
        return min(evidence, close), likelihood, evidence

    return sorted(verdicts, key=mark, reverse=True)


def contest(
    runs: Iterable[R],
    judge: Callable[[R], Verdict],
    margin: float,
    max_iter: int,
    heat: int = HEAT,
) -> R:
    """The best run, after a few steps of each. Runs that begin alike count once."""
    verdicts: dict[R, Verdict] = {}
    begun = set()
    for run in runs:
        if (key := f"{run.log_likelihood:.12g}") not in begun:
            begun.add(key)
            run.until(min(heat, max_iter))
            verdicts[run] = judge(run)
    for run in ranked(verdicts, margin)[:FINALISTS]:
        if run.iterations < run.until(min(FINAL, max_iter)).iterations:
            verdicts[run] = judge(run)
    return ranked(verdicts, margin)[0]
