"""The check of the density p(x|j), and a right density to stand in for a wrong one.

A student's density may take one point or all of them, and one component or all of them,
and may return the logarithm. `Density` calls it as often as it takes to fill an (n, k)
table. If it is wrong, `parts` puts `Density.stand_in` in its place while the other
parts are checked.
"""

import inspect
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...display import brief
from ...examples import full
from . import answers
from .mistakes import Program
from .names import SPREADS
from .problems import Answer, Case
from .steps import Step


class Density(Step):
    """The trial of a density, whose answer is an (n, k) table."""

    part, suspected, meets_far_points = "density", ("density",), False

    by_component = False  # whether the function returns a whole table as (k, n)

    @property
    def quantity(self) -> str:
        """Either "log-density" or "density", going by the function's name."""
        return (
            "log-density"
            if re.search("(?i)log|^_*ln", self.reading.name)
            else "density"
        )

    def cases(self) -> Iterator[Case]:
        """Yield the small or tilted cases, since each point may need its own calls."""
        return (case for case in super().cases() if case.skew or len(case.points) < 25)

    def given(self, case: Case) -> dict[str, Any]:
        return {role: v for role, v in super().given(case).items() if role != "priors"}

    def theirs(self, case: Case) -> Answer:
        """Fill the table by calling the function on each piece that it takes."""
        values = case.by_role()
        reading = self.reading
        found = np.empty(case.posteriors.shape)
        rows: Any = [slice(None)] if reading.all_points else range(values["n"])
        columns: Any = [slice(None)] if reading.all_components else range(values["k"])
        for j in columns:
            own = values | {
                role: values[role][j] for role in ("means", *SPREADS, "priors")
            }
            for i in rows:
                own["points"] = case.points[i]
                result = self.call(arguments := reading.arguments(own))
                if len(found) < 6:
                    self.require_unchanged(arguments, own)
                if reading.all_points and reading.all_components:
                    self.by_component |= answers.shaped(result, *found.shape) is None
                    result = answers.table(
                        result, values["n"], values["k"], "densities"
                    )
                if (numbers := answers.shaped(result, *np.shape(found[i, j]))) is None:
                    raise answers.Unreadable(
                        f"it must return p(x|j), not {brief(result)}"
                    )
                found[i, j] = numbers
        return {self.quantity: found}

    def right(self, case: Case, theirs: Answer) -> Answer:
        return self._from_logs(case.log_densities)

    def modelled(self, program: Program, case: Case) -> Answer:
        return self._from_logs(np.log(program.density(case)))

    def narrowed(self, case: Case) -> str:
        """Blame the normaliser if each component is off by one constant factor."""
        theirs = self.theirs(case)[self.quantity]
        logs = np.log(theirs) if self.quantity == "density" else theirs
        if np.ptp(logs - case.log_densities, axis=0).max() < 1e-4:
            return "Every point is off by one factor, so it is in the normaliser."
        return "The error changes from point to point, so look at the exponent."

    def stand_in(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the right density, with the signature of the student's function.

        The result has the shape that the student's other functions expect.
        """
        roles, spread = self.reading.roles, self.reading.spread
        bound = inspect.signature(self.reading.function).bind(*args, **kwargs).arguments
        given = {roles[name]: value for name, value in bound.items() if name in roles}
        X = np.array(given["points"], float)
        shape: tuple[int, ...]
        packed: Any
        if "gaussians" in given:
            packed, shape = [given["gaussians"]], ()
            if self.reading.all_components:
                packed = given["gaussians"]
                parts = [*answers.fields_of(packed).values()] or packed
                shape = (len(parts[0] if self.reading.packing == "parts" else packed),)
        else:
            shape = np.shape(given["means"])[:-1]
            widths = next(given[role] for role in SPREADS if role in given)
            packed = {"means": given["means"], spread: widths, "priors": np.ones(shape)}
        d, k = X.shape[-1], max(shape, default=1)
        found = answers.parameters(packed, k, d, spread)[0]
        matrices = found.get(
            "covariance", found["sigma"][:, None, None] ** 2 * np.eye(d)
        )
        gaussians = list(
            map(full.Gaussian, found["mean"].tolist(), matrices.tolist(), [1] * k)
        )
        logs = [
            [full.log_density(x, g) for g in gaussians]
            for x in X.reshape(-1, d).tolist()
        ]
        table = np.reshape(logs, X.shape[:-1] + shape)
        answer = self._from_logs(table.T if self.by_component else table)
        return answer[self.quantity][()]  # Indexing by () makes a 0-d array a number.

    def _from_logs(self, logs: Any) -> Answer:
        return {self.quantity: np.exp(logs) if self.quantity == "density" else logs}
