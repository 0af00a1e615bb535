"""A quick search of many models at once, on a sample, with their starts shared.

A partition that suits one covariance type is a good start for the others, and for one
component more or fewer. So every model gets a few such starts, and those near the lead
get many.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..covariance import FORMS, Form
from ..gaussians import Mixture
from ..gaussians.loop import Shares
from ..gaussians.mixture import one_hot
from ..rows.threads import side_by_side
from . import noise as background
from . import tolerances
from .finish import Finisher, pooled_variances
from .partitions import Partitions
from .plan import Plan
from .result import count_parameters, penalty
from .scout import FREE, Scout
from .wild import HANDFUL

HEAT, STEPS = 12, 60  # iterations for every start, and for the best of those offered
SEEDS = 3  # fresh partitions at a time
PROBES = "EII", "VVI", "EEE", "VVV"  # the types that try them first
NEAR = 40  # in the criterion: about as much as a better start gains on a small table
MOST_VISITS = 40


class Model(NamedTuple):
    k: int
    form: Form
    noise: bool


@dataclass
class Entry:
    """A model's best mixture so far. A lower `mark` is better."""

    model: Model
    mixture: Mixture
    value: float  # its log-likelihood on the sample
    mark: float
    visits: int = 0
    starts: dict[str, list[Shares]] | None = None  # that it suggests


class Screen:
    def __init__(
        self, plan: Plan, partitions: Partitions, models: list[Model], criterion: str
    ) -> None:
        self.plan, self.partitions = plan, partitions
        self.models, self.criterion = models, criterion
        self.survey, self.sample = partitions.survey, partitions.sample
        # Rows of the data, for each of the sample
        self.scale = self.survey.rows.observations / self.sample.rows.total_weight
        self.entries: dict[Model, Entry] = {}
        self._scouts: dict[Model, Scout] = {}
        self._seeds: dict[tuple[int, bool], list[Shares]] = {}
        self._tried: dict[tuple[Model, int], Shares] = {}

    def scout(self, model: Model) -> Scout:
        if model not in self._scouts:
            self._scouts[model] = Scout(
                Finisher(replace(self.plan, **model._asdict()), self.partitions)
            )
        return self._scouts[model]

    def run(self) -> dict[Model, Entry]:
        optional = len({model.noise for model in self.models}) > 1
        for k, noise in dict.fromkeys((m.k, m.noise) for m in self.models):
            # Noise stands in for components, so at first it gets no more than lead.
            if optional and noise and k > self.best()[0].model.k:
                continue
            group = [m for m in self.models if (m.k, m.noise) == (k, noise)]
            probes = [m for m in group if m.form.code in PROBES] or group[:1]
            self.offer({model: self.seeds(model, SEEDS) for model in probes})
            for model in () if optional and noise else group:
                self.offer({model: self.suggested("same", self.best(k, noise)[:2])})

        patience = 2  # visits to the leaders. Each new leader shows that more may pay.
        for _ in range(MOST_VISITS):
            ranked = self.best()
            near = [
                e
                for i, e in enumerate(ranked)
                if i < 4 or e.mark < ranked[0].mark + NEAR * self.scale
            ]
            if not (
                waiting := [
                    e
                    for i, e in enumerate(near)
                    if e.visits < (patience if i < 2 else 1)
                ]
            ):
                break
            self.visit(waiting[0])
            patience += self.best()[0].mark < ranked[0].mark - 2 * self.scale
        while (
            optional
            and (leader := self.best()[0]).model.noise
            and self.is_misfit(leader)
        ):
            k = leader.model.k
            self.entries = {
                m: e for m, e in self.entries.items() if not (m.noise and m.k == k)
            }
        return self.entries

    def is_misfit(self, entry: Entry) -> bool:
        """Whether its noise only makes up for a narrow type, or a missing cluster.

        Full Gaussians show that, even if they are not asked for. An extra one must
        gain more than it would on rows that fill the box.
        """
        m, rows = entry.mixture, self.sample.rows
        if (count := m.noise_weight * self.survey.rows.observations) <= HANDFUL:
            return False
        span = 8 * math.log(count) / (2 * math.pi * math.e)  # of so many Gaussian rows
        margins = {m.k: 0.0}
        if not background.taken(m, rows).wild:
            margins[m.k + 1] = count * m.d * max(0, math.log(span))
        for k, margin in margins.items():
            rival = Model(k, FORMS["full"], False)
            if (
                rival not in self.models
                and rival.form.rows_needed(k, m.d) <= rows.n / 2
            ):
                found = self.climbed(rival, self.seeds(rival, SEEDS))
                if found.mark + margin < entry.mark:
                    return True
        return False

    def best(self, k: int | None = None, noise: bool | None = None) -> list[Entry]:
        own = (
            e
            for m, e in self.entries.items()
            if k in (None, m.k) and noise in (None, m.noise)
        )
        return sorted(own, key=lambda entry: entry.mark)

    def visit(self, entry: Entry) -> None:
        """Give it more starts, and then offer its best to its neighbours."""
        entry.visits += 1
        model, k = entry.model, entry.model.k
        starts = [
            *self.seeds(model, SEEDS * (2 * entry.visits + 1)),
            *self.suggested("same", self.best(k)[:4]),
            *self.suggested("fewer", self.best(k + 1)[: entry.visits], model.noise),
            *self.suggested("more", self.best(k - 1)[: entry.visits]),
        ]
        self.offer({model: starts})
        own, offers = [self.entries[model]], {}
        for other in self.models:
            alike = other.form == model.form
            if other.k == k and (other.noise == model.noise or alike):
                offers[other] = self.suggested("same", own)
            elif alike and other.k == k - 1 and other.noise >= model.noise:
                offers[other] = self.suggested("fewer", own, other.noise)
            elif other == model._replace(k=k + 1):
                offers[other] = self.suggested("more", own)
        self.offer(offers)

    def offer(self, offers: Mapping[Model, Iterable[Shares]]) -> None:
        """The models climb side by side, from those starts that are new to them."""
        tasks = []
        for model, starts in offers.items():
            new = {
                (model, id(s)): s for s in starts if (model, id(s)) not in self._tried
            }
            self._tried |= new
            tasks += [(model, [*new.values()])] * bool(new)
        threads = max((self.scout(model).threads for model, _ in tasks), default=1)
        for found in side_by_side(lambda task: self.climbed(*task), tasks, threads):
            old = self.entries.get(found.model)
            if not old or found.value > old.value + 0.1:
                self.entries[found.model] = found

    def climbed(self, model: Model, starts: list[Shares]) -> Entry:
        scout, rows = self.scout(model), self.sample.rows
        stack, tol = Shares.joined(starts), tolerances.ROUGH * rows.total_weight
        bounded = partial(scout.finisher.bounded, rows)
        mixture, value = scout.best_of(bounded(stack.pooled), stack, HEAT, tol)
        # It goes on if that is cheap, or if a tenth of a nat a row would put it near.
        hope = self.mark(mixture, value + 0.1 * rows.total_weight) - NEAR * self.scale
        cheap = scout.one_pass < FREE and not self.survey.holes
        if cheap or all(hope < entry.mark for entry in self.entries.values()):
            objective = bounded(pooled_variances(mixture))
            mixture, value = scout.best_of(objective, [mixture], STEPS, tol)
        return Entry(model, mixture, value, self.mark(mixture, value))

    def mark(self, mixture: Mixture, value: float) -> float:
        """The criterion, as the sample foretells it for all the rows."""
        rows, free = (
            self.sample.rows,
            count_parameters(mixture, mixture.d, self.plan.fixed),
        )
        if self.criterion == "icl":
            value += mixture.log_likelihood(rows, hard=True) - mixture.log_likelihood(
                rows
            )
        flattery = 0 if self.sample.whole else free * (self.scale - 1)
        charges = penalty(self.criterion, free, self.survey.rows) + background.charge(
            mixture, self.survey.rows
        )
        return charges + flattery - 2 * value * self.scale

    def seeds(self, model: Model, count: int) -> list[Shares]:
        k, _, noise = model
        made = self._seeds.setdefault((k, noise), [])
        for turn in range(len(made), count if k + noise > 1 else 1):
            labels = self.partitions.labels(self.plan.method, turn, k, noise)
            made.append(self.partitions.shares(one_hot(labels[None], k)))
        return made[:count]

    def suggested(
        self, kind: str, entries: list[Entry], noise: bool = False
    ) -> Iterator[Shares]:
        """Their own partitions; or those with a group "fewer" or "more"."""
        for entry in entries:
            starts = entry.starts = entry.starts or {}
            if (key := kind + " noise" * noise) not in starts:
                tables = self._changed(entry.mixture, kind, noise)
                starts[key] = [
                    self.partitions.shares(table.T[None]) for table in tables
                ]
            yield from starts[key]

    def _changed(self, m: Mixture, kind: str, noise: bool) -> Iterator[np.ndarray]:
        def shares(mixture: Mixture) -> np.ndarray:
            return mixture.each("posteriors", self.sample.rows)[:, : m.k]

        if kind == "same":
            yield shares(m)
        # The rows of a small component go to the rest, or to noise.
        for j in np.argsort(m.weights)[:3].tolist() if kind == "fewer" else ():
            others = m.with_box(self.survey.box if noise else None)
            others.weights[j] = 0
            yield np.delete(shares(others), j, axis=1)
        # A large component is cut in two.
        for j in np.argsort(-m.weights)[:3].tolist() if kind == "more" else ():
            table = shares(m)
            half = table[:, j] * self.partitions.cut(table[:, j])
            table[:, j] -= half
            yield np.column_stack((table, half))
