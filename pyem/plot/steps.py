"""The explanation that an animation shows beside each step of an algorithm.

A `Step` has a sentence, some formulas and the name of the function that carries it out.
`of_em` gives the steps of EM, and `PERCEPTRON` those of the perceptron. `listing` takes
those functions' code from pyem's own source files, so that the player shows the code as
it is. In the formulas, _j stands for a subscript.
"""

import ast
import re
from collections.abc import Collection, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

_COVARIANCE_UPDATES = {
    "spherical": "σ_j² = Σ_n P(j|x_n) ‖x_n − μ_j‖² / (d N_j)",
    "diag": "σ_j² = Σ_n P(j|x_n) (x_n − μ_j)² / N_j, in each column",
    "full": "C_j = Σ_n P(j|x_n) (x_n − μ_j)(x_n − μ_j)′ / N_j",
}


class Step(NamedTuple):
    """What an animation says about one kind of step."""

    meaning: str
    formulas: list[str]
    function: str  # the name of the function that carries out the step


def of_em(
    shape: str = "spherical",
    tied: bool = False,
    fixed: Collection[str] = (),
    more: Sequence[str] = (),
) -> dict[str, Step]:
    """Return the steps of EM for one kind of model, under "start", "E" and "M".

    `shape` is "spherical", "diag" or "full", and `tied` says that the components share
    one covariance. `fixed` names the parameters that the M-step leaves alone, out of
    "weights", "means" and "covariances". `more` holds lines to add to its formulas.
    """
    pooled = ", pooled over j" if tied else ""
    updates = {
        "means": "μ_j = Σ_n P(j|x_n) x_n / N_j",
        "covariances": _COVARIANCE_UPDATES[shape] + pooled,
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
def _function_sources(file: str) -> dict[str, list[str]]:
    """Return the lines of each top-level function in one of pyem's files, by name.

    Docstrings are cut to their first line, since the player shows the formulas itself.
    """
    source = files("pyem").joinpath(file).read_text("utf-8")
    source = re.sub(r'(?s)(    """[^"\n]+)\n.*?"""', r'\1"""', source)
    nodes = (
        node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)
    )
    return {f.name: source.splitlines()[f.lineno - 1 : f.end_lineno] for f in nodes}


def listing(file: str, steps: dict[str, Step]) -> list[tuple[str, str]]:
    """Return the code of the steps' functions, as pairs of a line and its step's name.

    `file` is a path within the pyem package, such as "reference.py". Each function is
    followed by a blank line that belongs to no step.
    """
    lines = []
    for name, step in steps.items():
        lines += [(line, name) for line in _function_sources(file)[step.function]] + [
            ("", "")
        ]
    return lines
