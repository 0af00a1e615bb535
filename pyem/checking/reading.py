"""How to call a student's function, going by the names of its parameters."""

import inspect
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from random import Random
from typing import Any

import numpy as np

from .inspection import Function, code_behind, names_of
from .names import PARTS, SPREADS, roles_of, slot_of, spread_named

# What a width may be. Courses also write Sigma for a matrix, and cov for a number.
MEANINGS = {
    "sigmas": ("sigmas", "covariances"),
    "variances": ("variances",),
    "covariances": ("covariances", "variances"),
}
_MIXTURE = {"means", "priors", "gaussians", *SPREADS, "k", "n", "d"}
# The roles that a part's function may take, and those that it must.
_TAKES = {
    "start": ({"points", "k", "d", "seed", "rng"}, {"points", "k"}),
    "density": ({"points", "means", "gaussians", *SPREADS, "d"}, {"points", "means"}),
    "m_step": ({"points", "posteriors", *_MIXTURE}, {"points", "posteriors"}),
    "perceptron": (
        {"points", "labels", "epochs", "rate", "weights", "threshold", "shuffle"},
        {"points", "labels"},
    ),
}
_signature = cache(inspect.signature)
_BY_DEFAULT = {"points", *_MIXTURE}, {"points", "means", "priors"}


@dataclass(frozen=True)
class Reading:
    """One guess at what a function expects."""

    function: Function
    roles: dict[str, str]  # of each parameter that we pass
    guessed: bool  # by position
    arrays: bool = False
    spread: str = "sigmas"
    packing: str = "records"  # how `gaussians` holds them; or "parts"
    transposed: bool = False  # posteriors with a row for each component
    all_points: bool = False  # for a density: at once
    all_components: bool = False

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "em_step")

    def __str__(self) -> str:
        meant = {n: self.spread if r in SPREADS else r for n, r in self.roles.items()}
        roles = (n if n == role else f"{n}={role}" for n, role in meant.items())
        how = ["NumPy arrays" if self.arrays else "lists"]
        how += ["a row of posteriors for each component"] * self.transposed
        how += ["gaussians as (means, sigmas, priors)"] * (self.packing == "parts")
        how += ["going by position"] * self.guessed
        return f"{self.name}({', '.join(roles)}), with {' and '.join(how)}"

    def arguments(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Fresh copies, since a program may change them in place."""
        return {role: self._value(role, values) for role in self.roles.values()}

    def call(self, arguments: dict[str, Any]) -> Any:
        if self.guessed:
            return self.function(*arguments.values())
        bound = _signature(self.function).bind_partial()
        bound.arguments.update({name: arguments[r] for name, r in self.roles.items()})
        bound.apply_defaults()
        return self.function(*bound.args, **bound.kwargs)

    def _value(self, role: str, values: Mapping[str, Any]) -> Any:
        if role == "gaussians":
            return self._packed(values)
        if role == "rng":
            return (
                np.random.default_rng(values["seed"])
                if self.arrays
                else Random(values["seed"])
            )
        value = values[self.spread if role in SPREADS else role]
        if not isinstance(value, np.ndarray | np.generic):
            return value
        value = value.T if role == "posteriors" and self.transposed else value
        return value.copy() if self.arrays else value.tolist()

    def _packed(self, values: Mapping[str, Any]) -> Any:
        if self.packing == "parts" or np.ndim(values["priors"]) == 0:
            return self._record(values)
        roles = "means", *SPREADS, "priors"
        each = zip(*(values[role] for role in roles))
        return [self._record(dict(zip(roles, parts))) for parts in each]

    def _record(self, values: Mapping[str, Any]) -> Any:
        """Of her own class, if she has one that holds a mean, a width and a prior."""
        for kind, roles in _classes(self.function):
            if self.spread in _spreads_taken(roles):
                maker = replace(self, function=kind, roles=roles)
                return maker.call(maker.arguments(values))
        return _Record(self, values)


@cache
def _classes(function: Function) -> list[tuple[type, dict[str, str]]]:
    fields = {"means", *SPREADS, "priors"}
    return [
        (kind, roles)
        for name, kind in names_of(function).items()
        if isinstance(kind, type)
        and re.search("(?i)gauss|comp|clust|param|mix|theta", name)
        for roles, _ in _assignments(kind, fields, {"means"}, [])
    ]


class _Record(list[Any]):
    """(mean, sigma, prior), which also has them as keys and as attributes."""

    def __init__(self, reading: Reading, values: Mapping[str, Any]) -> None:
        roles = {role: role for role in ("means", "sigmas", "priors")}
        super().__init__(replace(reading, roles=roles).arguments(values).values())

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self._place(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(self._place(key), value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or slot_of(name) is None:
            raise AttributeError(
                f"a Gaussian has a mean, a sigma and a prior, but no {name}"
            )
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def _place(self, key: Any) -> Any:
        if isinstance(key, str) and (key := slot_of(name := key)) is None:
            raise KeyError(name)
        return key


def readings(function: Function, part: str) -> list[Reading]:
    """Every way of calling it that its names allow, the likeliest first."""
    usual = re.findall(r"\w+", PARTS[part].signatures[0])[1:]
    takes, needs = _TAKES.get(part, _BY_DEFAULT)
    by_position = [next(r for r in roles_of(name) if r in takes) for name in usual]
    numpy = any(value is np for value in names_of(function).values())
    found = []
    for roles, guessed in _assignments(function, takes, needs, by_position):
        packed, flags = "gaussians" in roles.values(), (False, True)
        spreads = _spreads_held(function) if packed else _spreads_taken(roles)
        choices: Any = product(
            spreads,
            ("records", "parts")[: 1 + (packed and part != "density")],
            flags[: 1 + (part == "m_step")],
            *[flags[: 1 + (part == "density")]] * 2,
            (numpy, not numpy),
        )
        found += [Reading(function, roles, guessed, c[-1], *c[:-1]) for c in choices]
    return found


def _assignments(
    function: Function, takes: set[str], needs: set[str], usual: list[str]
) -> Iterator[tuple[dict[str, str], bool]]:
    """A role for each parameter by its name; or failing that, by its position."""
    try:
        parameters = _signature(function).parameters.values()
    except (TypeError, ValueError):
        return
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    options = [
        [role for role in roles_of(p.name) if role in takes]
        + ["k"] * (p.name == "n" and "k" in needs)
        + [""] * (p.default is not p.empty)
        for p in named[:12]
    ]
    for roles in product(*options):
        given = [role for role in roles if role]
        have = set(given) | (
            {"means", "priors", "sigmas"} if "gaussians" in given else set()
        )
        complete = needs <= have and ("means" not in needs or have & set(SPREADS))
        if complete and len(set(given)) == len(given):
            yield {p.name: role for p, role in zip(named, roles) if role}, False
            return
    required = sum(p.default is p.empty for p in named)
    places = [p.name for p in named]
    if any(p.kind is p.VAR_POSITIONAL for p in parameters):
        places += [f"*{i}" for i in range(len(usual))]
    if usual and required <= len(usual) <= len(places):
        yield dict(zip(places, usual)), True


def _spreads_taken(roles: Mapping[str, str]) -> tuple[str, ...]:
    return next(
        (MEANINGS[role] for role in roles.values() if role in SPREADS), ("sigmas",)
    )


def _spreads_held(function: Function) -> tuple[str, ...]:
    """In a record. A program that says g.sigma must not be handed a variance."""
    code = code_behind(function)
    fields = " ".join(re.findall(r"""(?:\.|\[["'])(\w+)""", code))
    named = spread_named(fields) or spread_named(code)
    return MEANINGS[named] if named else SPREADS
