"""Carries out the whole assignment, for `pyem homework`.

Part I runs EM for circular Gaussians on two data sets, from two starts each. Part II
fits 7 Gaussians to a ring of points and 1 to the cluster in the ring's hole. It then
trains a perceptron to tell the ring from the hole, with each point's 8 densities as its
inputs. No line divides the two classes in the plane, but among the densities a
hyperplane nearly does.

The results are printed, and written as CSV files. This module needs only the standard
library, so it runs in a clone with nothing installed. `pictures` draws what `run`
returns.
"""

from dataclasses import dataclass, field
from itertools import count, islice, pairwise
from math import sqrt
from pathlib import Path
from random import Random
from statistics import fmean, pvariance
from typing import Any, NamedTuple

from .. import datasets
from ..datasets import Lists
from ..files.points import read_points
from ..files.writing import write_csv
from ..reference import Collapse, Gaussian, Training

ITERATIONS = 30  # of EM, in each fit of several Gaussians
EPOCHS = 100  # of the perceptron, as the assignment asks
MOST_STARTS = 100  # random starts to try for one fit, while each one collapses
GAUSSIAN_COLUMNS = ["prior", "mean_x", "mean_y", "sigma"]


class Fit(NamedTuple):
    """One run of EM, with what its picture needs."""

    stem: str  # the name of its table and its picture, less the suffix
    title: str
    points: Lists  # (n, 2)
    history: list[list[Gaussian]]  # the start, and then each iteration's Gaussians
    log_likelihoods: list[float]  # one for each entry of the history


class Classifier(NamedTuple):
    """Part II's result: the labelled points, the Gaussians and the perceptron."""

    points: Lists  # (n, 2)
    labels: list[int]  # +1 for the ring, and -1 for the hole
    gaussians: list[Gaussian]  # whose densities are the perceptron's inputs
    training: Training  # the whole run
    best: Training  # the same run, stopped at the epoch with the fewest errors


def run(
    em: Any, out: Path, seed: int, folder: Path | None
) -> tuple[list[Fit], Classifier]:
    """Do both parts, print the results, and write the tables into the folder `out`.

    `em` is the module that does the arithmetic: `pyem.reference`, or `pyem.fast`, which
    has the same functions in C. `seed` chooses the starts. `folder` holds the user's
    own four .dat files, or is None for pyem's data. Returns every fit that has a table,
    and Part II's classifier.
    """
    data = {name: _load(name, folder) for name in datasets.HOMEWORK}
    out.mkdir(parents=True, exist_ok=True)
    homework = _Homework(em, data, out, seed)
    homework.part_one()
    classifier = homework.part_two()
    return homework.fits, classifier


def _load(name: str, folder: Path | None) -> Lists:
    """Return the rows of one data set: from `folder`, or else pyem's own.

    Raises ValueError if a file has the wrong columns, or classes other than 1 and -1.
    """
    if folder is None:
        return datasets.rows(name)
    path = folder / f"{name}.dat"
    rows = read_points(path, print)
    wanted = ["x", "y", "class"] if name == "labeled" else ["x", "y"]
    if len(rows[0]) != len(wanted):
        raise ValueError(
            f"{path} has {len(rows[0])} columns, and needs {', '.join(wanted)}"
        )
    if name == "labeled" and {row[2] for row in rows} != {1, -1}:
        raise ValueError(f"{path}: the classes must be 1 and -1")
    return rows


@dataclass
class _Homework:
    """One run of the assignment: its settings, its data, and the fits made so far."""

    em: Any
    data: dict[str, Lists]
    out: Path
    seed: int
    fits: list[Fit] = field(default_factory=list)

    def __post_init__(self) -> None:
        # Every start takes the next of these seeds, so no two starts share one.
        self.seeds = count(1000 * self.seed)

    def fit(self, name: str, m: int, iterations: int) -> list[list[Gaussian]]:
        """Fit `m` Gaussians to the data set `name`, and return EM's history.

        If a Gaussian collapses, this says so and draws another start. Raises ValueError
        if all of `MOST_STARTS` starts collapse.
        """
        points = self.data[name]
        for seed in islice(self.seeds, MOST_STARTS):
            try:
                start = self.em.initialize(points, m, seed)
                return self.em.fit(points, start, iterations)
            except Collapse as error:
                when = f" in iteration {error.iteration}" if error.iteration else ""
                print(f"  {error}{when}: redrawing the start")
            except ValueError as error:
                raise ValueError(f"{name}.dat: {error}") from None
        raise ValueError(f"{name}.dat: all of {MOST_STARTS} starts collapsed")

    def fit_and_report(
        self, name: str, m: int, iterations: int, stem: str, title: str
    ) -> list[Gaussian]:
        """Fit as `fit` does, report the run, and return its final Gaussians.

        It prints the log-likelihoods under `title`, writes each iteration's Gaussians
        to `stem`.csv, and adds the run to `fits`.
        """
        print(f"\n{title}")
        points = self.data[name]
        history = self.fit(name, m, iterations)
        log_likelihoods = [self.em.log_likelihood(points, step) for step in history]
        cells = [f"{value:9.3f}" for value in log_likelihoods]
        _print_rows("log-likelihood, iteration", cells, first=0, per_line=6)
        write_csv(
            self.out / f"{stem}.csv",
            ["iteration", "component", *GAUSSIAN_COLUMNS, "log_likelihood"],
            (
                [i, j, g.prior, *g.mean, g.sigma, log_likelihoods[i]]
                for i, step in enumerate(history)
                for j, g in enumerate(step)
            ),
        )
        self.fits.append(Fit(stem, title, points, history, log_likelihoods))
        return history[-1]

    def part_one(self) -> None:
        """Fit two data sets from two starts each, and check EM with one Gaussian.

        With one Gaussian every posterior is 1, so a single step must give the sample's
        own mean and sigma. The two are printed one above the other.
        """
        print("PART I: EM for mixtures of circular Gaussians")
        for name, m, description in (
            ("two_gauss", 2, "Two Gaussians"),
            ("annulus", 7, "The ring"),
        ):
            for start in 1, 2:
                title = f"{description}, k = {m}, start {start}"
                self.fit_and_report(name, m, ITERATIONS, f"{name}_start{start}", title)

        print("\nCheck: one component on the hole gives the ML estimate in one step")
        (fitted,) = self.fit("one_gauss", 1, iterations=1)[-1]
        columns = list(zip(*self.data["one_gauss"]))
        sample = Gaussian(
            mean=[fmean(column) for column in columns],
            sigma=sqrt(fmean(map(pvariance, columns))),
            prior=1,
        )
        for source, ((x, y), sigma, prior) in ("EM", fitted), ("sample", sample):
            print(
                f"  {source:6}  mean ({x:.6f}, {y:.6f})  sigma {sigma:.6f}  "
                f"prior {prior:g}"
            )

    def part_two(self) -> Classifier:
        """Fit the ring and the hole, and train the perceptron on their densities."""
        print("\nPART II: a perceptron on the densities")
        ring = self.fit_and_report(
            "annulus", 7, ITERATIONS, "part2_ring", "The ring, k = 7"
        )
        hole = self.fit_and_report("one_gauss", 1, 1, "part2_hole", "The hole, k = 1")
        gaussians = ring + hole
        write_csv(
            self.out / "gaussians.csv",
            ["component", "class", *GAUSSIAN_COLUMNS],
            (
                [j, 1 if j < len(ring) else -1, g.prior, *g.mean, g.sigma]
                for j, g in enumerate(gaussians)
            ),
        )

        rows = self.data["labeled"]
        class_changes = sum(a[2] != b[2] for a, b in pairwise(rows))
        if class_changes == 1:
            print("\nlabeled.dat is sorted by class, which trains badly: shuffling it")
            Random(self.seed).shuffle(rows)
        points = [row[:2] for row in rows]
        labels = [int(row[2]) for row in rows]
        inputs = self.em.features(points, gaussians)
        write_csv(
            self.out / "densities.csv",
            [*(f"p_{j}" for j in range(len(gaussians))), "class"],
            ([*map(float, p), y] for p, y in zip(inputs, labels)),
        )
        return Classifier(points, labels, gaussians, *self.train(inputs, labels))

    def train(self, inputs: Any, labels: list[int]) -> tuple[Training, Training]:
        """Train the perceptron on `inputs`, (n, 8), and report its epochs and weights.

        Returns the whole run, and the run as far as the epoch with the fewest errors. A
        run keeps only its last weights, so the second comes from training again.
        """
        last = self.em.train_perceptron(inputs, labels, EPOCHS)
        epochs = len(last.errors)
        best_epoch = last.errors.index(min(last.errors)) + 1
        best = self.em.train_perceptron(inputs, labels, best_epoch)
        print(f"\nThe perceptron: {len(last.weights)} densities, {len(labels)} points")
        cells = [f"{n:4}" for n in last.mistakes]
        _print_rows("mistakes, epoch", cells, first=1, per_line=10)
        outcome = "Converged" if last.mistakes[-1] == 0 else "No convergence"
        print(
            f"  {outcome} in {epochs} epochs. The last weights get {last.errors[-1]} "
            f"wrong; the best, after epoch {best_epoch}, get {best.errors[-1]}."
        )
        write_csv(
            self.out / "perceptron.csv",
            ["epoch", "mistakes", "errors"],
            zip(count(1), last.mistakes, last.errors),
        )
        weights = [f"weight_{j}" for j in range(len(last.weights))]
        write_csv(
            self.out / "perceptron_weights.csv",
            ["epoch", "errors", *weights, "threshold"],
            (
                [len(t.errors), t.errors[-1], *t.weights, t.threshold]
                for t in (best, last)
            ),
        )
        return last, best


def _print_rows(heading: str, cells: list[str], first: int, per_line: int) -> None:
    """Print the cells, `per_line` at a time, numbering them from `first`."""
    print(f"  {heading}")
    for i in range(0, len(cells), per_line):
        row = cells[i : i + per_line]
        span = f"{first + i}-{first + i + len(row) - 1}" if len(row) > 1 else first + i
        print(f"  {span:>7}  {' '.join(row)}")
