"""The data, the stopwatch and the table format that every benchmark shares."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np


class Shape(NamedTuple):
    covariance: str
    n: int
    d: int
    k: int
    layout: str = ""  # "float32" or "Fortran"
    separation: float = 4

    def __str__(self) -> str:
        text = f"{self.covariance}, {self.n:,} x {self.d}, k = {self.k}"
        return f"{text}, {self.layout}" if self.layout else text

    def data(self, separation: float | None = None, seed: int = 0) -> np.ndarray:
        """Unit Gaussians about centres drawn from N(0, separation^2 / d)."""
        rng = np.random.default_rng(seed)
        centres = rng.normal(
            0, (separation or self.separation) / self.d**0.5, (self.k, self.d)
        )
        X = centres[rng.integers(self.k, size=self.n)]
        X += rng.standard_normal(X.shape)
        if self.layout == "float32":
            return X.astype(np.float32)
        return np.asfortranarray(X) if self.layout == "Fortran" else X

    def flops(self) -> float:
        """In one iteration's distances and sums. The exponentials are left out."""
        each = 2 * self.d**2 + 7 * self.d if self.covariance == "full" else 8 * self.d
        return self.n * self.k * (each - self.d * (self.covariance == "spherical"))


SIX = [
    Shape("spherical", 1_000_000, 2, 8),
    Shape("spherical", 200_000, 16, 32),
    Shape("diag", 100_000, 39, 64),
    Shape("full", 500_000, 3, 8),
    Shape("full", 100_000, 16, 16),
    Shape("full", 20_000, 64, 16),
]
MANY = [
    Shape("spherical", 20_000, 128, 1024, "float32", 16),
    Shape("diag", 50_000, 60, 512, "", 12),
    Shape("diag", 30_011, 100, 200, "", 12),
    Shape("full", 20_000, 40, 128, "", 12),
]
OTHERS = [
    Shape("full", 300_007, 1, 3),
    Shape("diag", 50_021, 200, 1),
    Shape("diag", 50_021, 200, 4),
    Shape("full", 200_003, 5, 1),
    Shape("spherical", 30_011, 7, 500),
    Shape("diag", 40_009, 200, 100, "float32"),
    Shape("diag", 150_001, 11, 5, "Fortran"),
    Shape("tied-spherical", 80_021, 25, 13, "float32"),
    Shape("tied-diag", 60_013, 90, 3, "Fortran"),
    Shape("tied", 40_009, 33, 21),
    Shape("tied", 10_007, 200, 2),
    Shape("full", 10_007, 200, 3),
    Shape("full", 30_011, 101, 1, "float32"),
    Shape("full", 50_021, 6, 150, "Fortran"),
    Shape("full", 3_001, 10, 4),
]


def seconds(call: Callable[[], object], budget: float = 1.0) -> float:
    """The best time of as many calls as fit the budget, and of at least two."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def geometric_mean(values: Iterable[float]) -> float:
    return math.exp(np.mean(np.log(list(values))))


def ms(time: float) -> str:
    return f"{time * 1e3:,.0f}" if time >= 0.1 else f"{time * 1e3:.3g}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def with_mean(
    header: Sequence[str], rows: Iterable[Sequence[object]], leads: list[float]
) -> str:
    return f"{table(header, rows)}\n\nGeometric mean: {geometric_mean(leads):.1f}x."
