"""The check of the density, and a right one to stand in for it."""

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
    part, suspected, meets_far_points = "density", ("density",), False

    by_component = False  # whether it returns a row for each

    @property
    def quantity(self) -> str:
        return (
            "log-density"
            if re.search("(?i)log|^_*ln", self.reading.name)
            else "density"
        )

    def cases(self) -> Iterator[Case]:
        """It may take a call for each point and component, so fewer will do."""
        return (case for case in super().cases() if case.skew or len(case.points) < 25)

    def given(self, case: Case) -> dict[str, Any]:
        return {role: v for role, v in super().given(case).items() if role != "priors"}

    def theirs(self, case: Case) -> Answer:
        values, reading, found = (
            case.by_role(),
            self.reading,
            np.empty(case.posteriors.shape),
        )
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
        theirs = self.theirs(case)[self.quantity]
        logs = np.log(theirs) if self.quantity == "density" else theirs
        if np.ptp(logs - case.log_densities, axis=0).max() < 1e-4:
            return "Every point is off by one factor, so it is in the normaliser."
        return "The error changes from point to point, so look at the exponent."

    def stand_in(self, *args: Any, **kwargs: Any) -> Any:
        """A right density that takes her arguments, for her other parts to call."""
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
        return self._from_logs(table.T if self.by_component else table)[self.quantity][
            ()
        ]

    def _from_logs(self, logs: Any) -> Answer:
        return {self.quantity: np.exp(logs) if self.quantity == "density" else logs}
