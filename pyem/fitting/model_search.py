"""A quick search of many models at once, on the subsample, for `select`.

A whole fit of each of some 250 models would take too long, and would repeat much work.
A partition that suits one covariance structure is a good start for the others. With a
group dropped or cut in two, it is also a good start for one component fewer or more. So
a model gets a few such starts, and only those near the lead get many. Where noise is
optional, most models with noise are tried only if a similar model is near the lead.
`model_choice` then finishes those that could win.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from .. import tuning
from ..covariance import Structure
from ..gaussians import Mixture, driver, passes
from ..gaussians.passes import Partition
from ..rows import Array
from ..rows.threads import parallel_map, thread_count
from . import criteria, fit, initialise, multistart, noise
from .columns import ColumnStatistics
from .partitions import Partitioner
from .problem import Problem
from .settings import Settings

# The structures that try fresh partitions first. The others begin from their results.
FIRST_STRUCTURES = "EII", "VVI", "EEE", "VVV"


class Model(NamedTuple):
    k: int
    structure: Structure
    noise: bool


@dataclass
class Result:
    """The best mixture that a model has found so far."""

    model: Model
    mixture: Mixture
    log_likelihood: float  # on the subsample, with the penalty for any tied values
    criterion: float  # as estimated for all the rows. Lower is better.
    refined: bool = False  # whether `ModelSearch._refine` has tried to improve on it
    partitions: dict[str, list[Partition]] = field(default_factory=dict)  # made from it


class ModelSearch:
    """Finds a good mixture for each of some models. `run` leaves them in `results`.

    `settings` are those of any one model, and `criterion` is a name from `criteria`.
    """

    def __init__(
        self,
        settings: Settings,
        columns: ColumnStatistics,
        partitioner: Partitioner,
        models: list[Model],
        criterion: str,
    ) -> None:
        self.settings, self.columns, self.partitioner = settings, columns, partitioner
        self.models, self.criterion = models, criterion
        self.rows = partitioner.subsample.rows
        # The number of the data's rows that each row of the subsample stands for
        self.scale = columns.rows.observations / self.rows.total_weight
        self.noise_is_optional = len({model.noise for model in models}) > 1
        self.results: dict[Model, Result] = {}
        self._best_criterion = math.inf
        self._refinements: Counter[Model] = Counter()
        self._failures: dict[Model, ValueError] = {}
        self._best_misuse: dict[int, float] = {}  # by k: see `_is_part_of_a_cluster`
        self._problems: dict[Model, Problem] = {}
        self._fresh: dict[tuple[int, bool], list[Partition]] = {}
        self._tried: set[tuple[Model, Partition]] = set()

    def run(self) -> ModelSearch:
        self._try_every_model()
        if not self.results:
            raise next(self._failures[m] for m in self.models if m in self._failures)
        for _ in range(tuning.MOST_REFINEMENTS):
            waiting = [result for result in self._leaders() if not result.refined]
            if not waiting:
                break
            self._refine(waiting[0])
        kept = [r for r in self.results.values() if not self._is_part_of_a_cluster(r)]
        self.results = {result.model: result for result in kept} or self.results
        return self

    def ranked(self, k: int | None = None, noise: bool | None = None) -> list[Result]:
        """Return the results, the best first: all, or those with this k or noise."""
        results = (
            result
            for model, result in self.results.items()
            if k in (None, model.k) and noise in (None, model.noise)
        )
        return sorted(results, key=lambda result: result.criterion)

    def problem(self, model: Model) -> Problem:
        """Return the problem of fitting this model, on the shared subsample."""
        if model not in self._problems:
            settings = replace(self.settings, **model._asdict())
            self._problems[model] = fit.pose(settings, self.columns, self.partitioner)
        return self._problems[model]

    # The two rounds

    def _try_every_model(self) -> None:
        """Give each model a start or two, going up through the numbers of components."""
        for k, noisy in dict.fromkeys((model.k, model.noise) for model in self.models):
            # A noise component does the work of one or more Gaussians, so a model with
            # noise rarely needs more components than the best one so far. Those models,
            # and most structures with noise, wait until a neighbour is refined.
            extra = noisy and self.noise_is_optional
            if extra and self.results and k > self.ranked()[0].model.k:
                continue
            group = [m for m in self.models if (m.k, m.noise) == (k, noisy)]
            first = [m for m in group if m.structure.code in FIRST_STRUCTURES]
            fresh = self._fresh_partitions(k, noisy, tuning.FIRST_PARTITIONS)
            self._try(dict.fromkeys(first or group[:1], fresh))
            if not extra:
                for model in group:
                    self._try({model: self._same(self.ranked(k, noisy)[:2])})

    def _leaders(self) -> list[Result]:
        """Return the best few results, and any that a better start might make the best."""
        ranked = self.ranked()
        near = ranked[0].criterion + tuning.NEAR_THE_LEAD * self.scale
        count = sum(result.criterion < near for result in ranked)
        return ranked[: max(count, tuning.LEAST_LEADERS)]

    def _refine(self, result: Result) -> None:
        """Give a model many more starts, and then offer its best to its neighbours.

        If it improves, its new result is not yet refined, and so gets another turn.
        """
        result.refined = True
        model, k = result.model, result.model.k
        self._refinements[model] += 1
        more = tuning.REFINING_PARTITIONS * self._refinements[model]
        partitions = [
            *self._fresh_partitions(k, model.noise, tuning.FIRST_PARTITIONS + more),
            *self._same(self.ranked(k)[: tuning.LEAST_LEADERS]),
            *self._one_fewer(self.ranked(k + 1)[: tuning.NEIGHBOURS], model.noise),
            *self._one_more(self.ranked(k - 1)[: tuning.NEIGHBOURS]),
        ]
        self._try({model: partitions}, steps=tuning.MOST_SHORT_RUN)
        self._offer_to_neighbours(self.results[model])

    def _offer_to_neighbours(self, result: Result) -> None:
        """Start from this result each model that differs a little and could still win."""
        model, k, best, offers = result.model, result.model.k, [result], {}
        for other in self.models:
            known = self.results.get(other)
            if known and not self._could_come_near(known.criterion):
                continue
            same_structure = other.structure == model.structure
            same_noise = other.noise == model.noise
            if other.k == k and (same_noise or same_structure):
                offers[other] = self._same(best)
            elif other.k == k - 1 and same_structure and (same_noise or other.noise):
                # A noise component, old or new, may take the dropped group's rows.
                offers[other] = self._one_fewer(best, other.noise)
            elif other == model._replace(k=k + 1):
                offers[other] = self._one_more(best)
        self._try(offers)

    # Running models

    def _try(
        self,
        offers: Mapping[Model, Iterable[Partition]],
        steps: int = tuning.MODEL_SHORT_RUN,
    ) -> None:
        """Start each model from the partitions that are new to it, and keep any gain."""
        tasks = []
        for model, partitions in offers.items():
            new = [each for each in partitions if (model, each) not in self._tried]
            if new:
                self._tried.update((model, each) for each in new)
                tasks.append((model, new))
        costs = [self.problem(model).subsample_pass_cost for model, _ in tasks]
        worth_threads = max(costs, default=0) > tuning.LEAST_THREADED_PASS
        threads = thread_count(self.rows.n_jobs) if worth_threads else 1

        def search(task: tuple[Model, list[Partition]]) -> Result | None:
            try:
                return self._search(*task, steps)
            except ValueError as error:
                # An outlier can make one model's matrix singular. The others go on.
                self._failures[task[0]] = error
                return None

        for found in filter(None, parallel_map(search, tasks, threads)):
            old = self.results.get(found.model)
            gain = found.log_likelihood - old.log_likelihood if old else math.inf
            if gain <= tuning.LEAST_IMPROVEMENT:
                continue
            if self._misuses_noise(found):
                self._best_misuse[found.model.k] = min(
                    found.criterion, self._best_misuse.get(found.model.k, math.inf)
                )
            else:
                self.results[found.model] = found
                self._best_criterion = min(self._best_criterion, found.criterion)

    def _search(self, model: Model, partitions: list[Partition], steps: int) -> Result:
        """Run the multi-start search for one model, with short runs of `steps`."""
        problem = self.problem(model)
        starts = initialise.from_partitions(problem, partitions)
        objective = problem.penalised_likelihood(self.rows, starts)
        tol = tuning.SHORT_RUN_TOL * self.rows.total_weight
        best = multistart.search(objective, starts, steps, tol)
        criterion = self._criterion(best.mixture, best.log_likelihood)
        if self._could_come_near(criterion):
            # The weak prior is now scaled by the winner, so that its figure does not
            # depend on which starts it happened to be run with.
            objective = problem.penalised_likelihood(self.rows, best.mixture)
            best = driver.run_one(objective, best.mixture, tuning.FURTHER_STEPS, tol)
            criterion = self._criterion(best.mixture, best.log_likelihood)
        return Result(model, best.mixture, best.log_likelihood, criterion)

    def _misuses_noise(self, result: Result) -> bool:
        """Return whether noise that the user did not insist on does a Gaussian's work."""
        return self.noise_is_optional and noise.holds_a_cluster(
            result.mixture, self.rows, self.partitioner.rows.X
        )

    def _is_part_of_a_cluster(self, result: Result) -> bool:
        """Return whether its background is doubtful, in the light of a better fit.

        If the best noise at this k turned out to hold a cluster, then a poorer fit's
        noise is most likely a part of that cluster which happens to look even.
        """
        is_background = result.mixture.noise_weight > tuning.MOST_OUTLIER_SHARE
        best_misuse = self._best_misuse.get(result.model.k, math.inf)
        return is_background and best_misuse < result.criterion

    def _could_come_near(self, criterion: float) -> bool:
        """Return whether more work might bring a model of this criterion near the lead."""
        hoped = 2 * tuning.HOPED_GAIN * self.rows.total_weight + tuning.NEAR_THE_LEAD
        return criterion - hoped * self.scale < self._best_criterion

    def _criterion(self, mixture: Mixture, log_likelihood: float) -> float:
        """Estimate the criterion on all the rows, from the subsample's log-likelihood."""
        every_row = self.columns.rows
        parameters = criteria.count_parameters(mixture, mixture.d, self.settings.fixed)
        if self.criterion == "icl":
            log_likelihood += passes.log_likelihood(mixture, self.rows, hard=True)
            log_likelihood -= passes.log_likelihood(mixture, self.rows)
        log_likelihood *= self.scale
        if not self.partitioner.subsample.whole:
            # Each parameter gains half a nat by chance on a table of any size. Scaling
            # up has multiplied that gain, so take it back to once.
            log_likelihood -= parameters / 2 * (self.scale - 1)
        plain = criteria.criterion(
            self.criterion, log_likelihood * every_row.unit, parameters, every_row
        )
        return plain + noise.box_penalty(mixture, every_row)

    # Partitions. Each is made once, so that `_tried` knows it again.

    def _fresh_partitions(self, k: int, noisy: bool, count: int) -> list[Partition]:
        """Return the first `count` partitions that a plain fit would start from."""
        made = self._fresh.setdefault((k, noisy), [])
        turns = range(len(made), count if k > 1 or noisy else 1)
        if turns:
            method, rng = self.settings.init_method, self.settings.rng
            made += self.partitioner.partitions(method, turns, k, noisy, rng)
        return made[:count]

    def _same(self, results: list[Result]) -> list[Partition]:
        """Return the partition that each of these mixtures makes."""
        for result in results:
            if "same" not in result.partitions:
                self._keep(result, "same", [self._responsibilities(result.mixture)])
        return [each for result in results for each in result.partitions["same"]]

    def _one_fewer(self, results: list[Result], noisy: bool) -> list[Partition]:
        """Return partitions in which a small group's rows go to the rest, or to noise."""
        key = "fewer, with noise" if noisy else "fewer"
        for result in results:
            if key not in result.partitions:
                mixture, tables = result.mixture, []
                smallest_first = np.argsort(mixture.weights).tolist()
                for j in smallest_first[: tuning.GROUPS_TO_CHANGE]:
                    others = mixture.with_box(self.columns.box if noisy else None)
                    others.weights[j] = 0
                    tables.append(np.delete(self._responsibilities(others), j, axis=0))
                self._keep(result, key, tables)
        return [each for result in results for each in result.partitions[key]]

    def _one_more(self, results: list[Result]) -> list[Partition]:
        """Return partitions in which a large group is cut in two."""
        for result in results:
            if "more" not in result.partitions:
                whole, tables = self._responsibilities(result.mixture), []
                largest_first = np.argsort(-result.mixture.weights).tolist()
                for j in largest_first[: tuning.GROUPS_TO_CHANGE]:
                    side = self.partitioner.halve(whole[j], self.settings.rng)
                    half = whole[j] * side
                    tables.append(np.vstack((whole, half)))
                    tables[-1][j] -= half
                self._keep(result, "more", tables)
        return [each for result in results for each in result.partitions["more"]]

    def _responsibilities(self, mixture: Mixture) -> Array:
        """Return the Gaussians' responsibilities for the subsample, (k, n)."""
        return np.ascontiguousarray(
            passes.responsibilities(mixture, self.rows).T[: mixture.k]
        )

    def _keep(self, result: Result, key: str, tables: list[Array]) -> None:
        X = self.partitioner.rows.X
        result.partitions[key] = [
            Partition.of(table, len(table), X) for table in tables
        ]
