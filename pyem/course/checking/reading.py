"""How to call a student's function, going by the names of its parameters."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, product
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
        {
            "points",
            "labels",
            "examples",
            "epochs",
            "rate",
            "weights",
            "threshold",
            "shuffle",
        },
        {"points", "labels"},
    ),
}
_HOLDS = {"gaussians": ("means", "sigmas", "priors"), "examples": ("points", "labels")}
_SETTINGS = {"k", "d", "seed", "rng", "epochs", "shuffle"}
Assignment = tuple[
    dict[str, str], bool
]  # each parameter's role; and if that is a guess
_signature = cache(inspect.signature)
_BY_DEFAULT = {"points", *_MIXTURE}, {"points", "means", "priors"}


@dataclass(frozen=True)
class Reading:
    """One guess at what a function expects."""

    function: Function
    roles: dict[str, str]  # of each parameter that we pass
    guessed: bool  # in part, by position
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
        if any(name.startswith("*") for name in self.roles):
            return self.function(*arguments.values())
        bound = _signature(self.function).bind_partial()
        bound.arguments.update({name: arguments[r] for name, r in self.roles.items()})
        bound.apply_defaults()
        return self.function(*bound.args, **bound.kwargs)

    def _value(self, role: str, values: Mapping[str, Any]) -> Any:
        if role == "gaussians":
            return self._packed(values)
        if role == "examples":
            return list(zip(*(self._value(r, values) for r in _HOLDS[role])))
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
    kinds = (kind for kind in names_of(function).values() if isinstance(kind, type))
    return [
        (kind, found[0])
        for kind in kinds
        if (found := _by_name(kind, fields, {"means"}, []))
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
    takes, needs = _TAKES.get(part, _BY_DEFAULT)
    usual = [
        [next(r for r in roles_of(name) if r in takes) for name in names[1:]]
        for names in map(re.compile(r"\w+").findall, PARTS[part].signatures)
    ]
    guesses = list(dict.fromkeys(role for roles in usual for role in roles))
    assignments = [_by_name(function, takes, needs, guesses)]
    if part == "em_step" or not assignments[0]:
        assignments.append(_by_position(function, usual[0]))
    numpy = any(value is np for value in names_of(function).values())
    found = []
    for roles, guessed in filter(None, assignments):
        packed, flags = "gaussians" in roles.values(), (False, True)
        choices: Any = product(
            _spreads_held(function) if packed else _spreads_taken(roles),
            ("records", "parts")[: 1 + packed],
            flags[: 1 + (part == "m_step")],
            *[flags[: 1 + (part == "density")]] * 2,
            (numpy, not numpy),
        )
        found += [Reading(function, roles, guessed, c[-1], *c[:-1]) for c in choices]
    return found


def _by_name(
    function: Function, takes: set[str], needs: set[str], guesses: list[str]
) -> Assignment | None:
    """A name that tells nothing gets one of the `guesses` that is left over."""
    options, guessed = {}, False
    for p in _parameters(function)[:12]:
        roles = [role for role in roles_of(p.name) if role in takes]
        roles += ["k"] * (p.name == "n" and "k" in needs)
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            continue
        if (
            p.default is not p.empty
        ):  # It keeps that, as min_var should, unless it is needed.
            roles = [role for role in roles if role in _SETTINGS] + ["", *roles]
        guessed |= not roles
        options[p.name] = roles or guesses
    for choice in islice(product(*options.values()), 10_000):
        given = [role for role in choice if role]
        have = {*given, *(role for packed in given for role in _HOLDS.get(packed, ()))}
        complete = needs <= have and ("means" not in needs or have & set(SPREADS))
        if complete and len(set(given)) == len(given):
            return {n: role for n, role in zip(options, choice) if role}, guessed
    return None


def _by_position(function: Function, usual: list[str]) -> Assignment | None:
    try:
        bound = _signature(function).bind(*usual).arguments
    except TypeError:
        return None
    names = [name for name, role in bound.items() if isinstance(role, str)]
    return dict(zip([*names, *(f"*{i}" for i in range(len(usual)))], usual)), True


def _parameters(function: Function) -> list[inspect.Parameter]:
    try:
        return list(_signature(function).parameters.values())
    except (TypeError, ValueError):  # a class of C's
        return []


def _spreads_taken(roles: Mapping[str, str]) -> tuple[str, ...]:
    return next(
        (MEANINGS[role] for role in roles.values() if role in SPREADS), ("sigmas",)
    )


def _spreads_held(function: Function) -> tuple[str, ...]:
    """In a record. A program that says g.sigma must not be handed a variance."""
    for _, roles in _classes(function):
        return _spreads_taken(roles)
    code = code_behind(function)
    fields = " ".join(re.findall(r"""(?:\.|\[["'])(\w+)""", code))
    named = spread_named(fields) or spread_named(code)
    return MEANINGS[named] if named else SPREADS
