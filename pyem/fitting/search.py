"""A contest of starts, for any model that `pyem.em` can run."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from .. import em
from ..rows.threads import side_by_side

T = TypeVar("T")
R = TypeVar("R", bound=em.Run[Any])

HEAT, FINAL = 10, 40  # iterations for every start, and for the finalists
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
    threads: int = 1,
) -> R:
    """The best run, after a few steps of each. Runs that begin alike count once."""
    distinct: dict[str, R] = {}
    for run in runs:
        distinct.setdefault(f"{run.log_likelihood:.12g}", run)
    verdicts: dict[R, Verdict] = {}

    def race(entries: list[R], steps: int) -> None:
        def verdict(run: R) -> Verdict:
            moved = run.iterations < run.until(min(steps, max_iter)).iterations
            return judge(run) if moved or run not in verdicts else verdicts[run]

        verdicts.update(zip(entries, side_by_side(verdict, entries, threads)))

    race(list(distinct.values()), HEAT)
    race(ranked(verdicts, margin)[:FINALISTS], FINAL)
    return ranked(verdicts, margin)[0]
