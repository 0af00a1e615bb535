"""What the player says of each step: its meaning, its formulas and its code."""

import ast
import re
from collections.abc import Collection, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

_SPREADS = {
    "spherical": "σ_j² = Σ_n P(j|x_n) ‖x_n − μ_j‖² / (d N_j)",
    "diag": "σ_j² = Σ_n P(j|x_n) (x_n − μ_j)² / N_j, in each column",
    "full": "C_j = Σ_n P(j|x_n) (x_n − μ_j)(x_n − μ_j)′ / N_j",
}


class Step(NamedTuple):
    meaning: str
    formulas: list[str]
    function: str  # that does it


def of_em(
    shape: str = "spherical",
    tied: bool = False,
    fixed: Collection[str] = (),
    more: Sequence[str] = (),
) -> dict[str, Step]:
    """In formulas, _j is a subscript."""
    updates = {
        "means": "μ_j = Σ_n P(j|x_n) x_n / N_j",
        "covariances": _SPREADS[shape] + ", pooled over j" * tied,
        "weights": "P(j) = N_j / N",
    }
    lines = ["N_j = Σ_n P(j|x_n)", *(updates[n] for n in updates if n not in fixed)]
    bayes = ["p(x) = Σ_j p(x|j) P(j)", "P(j|x) = p(x|j) P(j) / p(x)"]
    return {
        "start": Step(
            "Nothing is known yet of which point belongs where.",
            ["Guess each mean, width and prior."],
            "initialize",
        ),
        "E": Step("Each point takes the colours of its posteriors.", bayes, "e_step"),
        "M": Step(
            "Each Gaussian moves to fit its share of the points.",
            [*lines, *more],
            "m_step",
        ),
    }


PERCEPTRON = {
    "start": Step(
        "Each point becomes its densities. The weights start at 0.",
        ["input_j = p(x|j)"],
        "features",
    ),
    "epoch": Step(
        "The shaded part is called +1. Red points are on the wrong side.",
        [
            "y = SIGN(Σ_j w_j p(x|j) − θ)",
            "w_j ← w_j + (t − y) p(x|j)",
            "θ ← θ − (t − y)",
        ],
        "train_perceptron",
    ),
}


@cache
def _functions(file: str) -> dict[str, list[str]]:
    """Each one's lines. A long docstring is cut, since the page shows its formulas."""
    source = files("pyem").joinpath(file).read_text("utf-8")
    source = re.sub(r'(?s)(    """[^"\n]+)\n.*?"""', r'\1"""', source)
    nodes = (
        node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)
    )
    return {f.name: source.splitlines()[f.lineno - 1 : f.end_lineno] for f in nodes}


def listing(file: str, steps: dict[str, Step]) -> list[tuple[str, str]]:
    """The lines of these steps' functions, each with its step's name."""
    lines = []
    for name, step in steps.items():
        lines += [(line, name) for line in _functions(file)[step.function]] + [("", "")]
    return lines
