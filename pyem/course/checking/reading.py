"""Works out how to call a student's function, from the names of its parameters.

Each parameter is given a role from `names`, by its name or else by its position. That
still leaves choices open: lists or arrays, sigmas or variances, and how a mixture is
packed into one argument. A `Reading` fixes every choice, and `readings` lists the
combinations for `trials` to try.
"""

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

# What a width may really be, given the role that its name suggests. Courses also write
# Sigma for a matrix, and cov for a single variance.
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
# The roles that pack several others into one argument.
_HOLDS = {"gaussians": ("means", "sigmas", "priors"), "examples": ("points", "labels")}
# The roles that are passed even to a parameter that has a default.
_SETTINGS = {"k", "d", "seed", "rng", "epochs", "shuffle"}
# Each parameter's role, and whether any of the roles is a guess.
Assignment = tuple[dict[str, str], bool]
_signature = cache(inspect.signature)
# What the parts that are not in _TAKES may take, and must.
_BY_DEFAULT = {"points", *_MIXTURE}, {"points", "means", "priors"}


@dataclass(frozen=True)
class Reading:
    """One guess at what a function expects. `str` describes it for the report."""

    function: Function
    roles: dict[str, str]  # the role of each parameter that we pass, by its name
    guessed: bool  # whether some role comes from a position, and not from a name
    arrays: bool = False  # whether it takes NumPy arrays, and not lists
    spread: str = "sigmas"  # which of SPREADS its widths are
    # How one argument holds a whole mixture: as "records", one for each component, or
    # as the three "parts" (means, sigmas, priors).
    packing: str = "records"
    transposed: bool = False  # whether its posteriors are (k, n), and not (n, k)
    all_points: bool = False  # whether a density takes all the points at once
    all_components: bool = False  # and whether it takes all the components at once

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
        """Return the function's arguments by role, built from a case's `values`.

        They are fresh copies, since a program may change them in place.
        """
        return {role: self._value(role, values) for role in self.roles.values()}

    def call(self, arguments: dict[str, Any]) -> Any:
        """Call the function, giving each parameter the argument for its role."""
        # `_by_position` gives the names "*0", "*1", ... to the items of a *args.
        if any(name.startswith("*") for name in self.roles):
            return self.function(*arguments.values())
        bound = _signature(self.function).bind_partial()
        bound.arguments.update({name: arguments[r] for name, r in self.roles.items()})
        bound.apply_defaults()
        return self.function(*bound.args, **bound.kwargs)

    def _value(self, role: str, values: Mapping[str, Any]) -> Any:
        """Return the argument for one role, in the form that this reading expects."""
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
        """Return the `gaussians` argument: one record, or a list with one for each."""
        if self.packing == "parts" or np.ndim(values["priors"]) == 0:
            return self._record(values)
        roles = "means", *SPREADS, "priors"
        each = zip(*(values[role] for role in roles))
        return [self._record(dict(zip(roles, parts))) for parts in each]

    def _record(self, values: Mapping[str, Any]) -> Any:
        """Return an object that holds the mean, width and prior in `values`.

        It is of the student's own class, if there is a suitable one.
        """
        for kind, roles in _classes(self.function):
            if self.spread in _spreads_taken(roles):
                maker = replace(self, function=kind, roles=roles)
                return maker.call(maker.arguments(values))
        return _Record(self, values)


@cache
def _classes(function: Function) -> list[tuple[type, dict[str, str]]]:
    """Return the classes in the function's module that seem to hold a Gaussian.

    Each comes with the roles of its constructor's parameters.
    """
    fields = {"means", *SPREADS, "priors"}
    kinds = (kind for kind in names_of(function).values() if isinstance(kind, type))
    return [
        (kind, found[0])
        for kind in kinds
        if (found := _by_name(kind, fields, {"means"}, []))
    ]


class _Record(list[Any]):
    """The list [mean, sigma, prior], which also has them as keys and as attributes.

    Any name that `names.slot_of` knows will do, so g[0], g["mu"] and g.mean all work.
    """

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
    """Return every way to call `function` as `part`, the likeliest first.

    The list is empty if its parameters fit the part neither by name nor by position.
    """
    takes, needs = _TAKES.get(part, _BY_DEFAULT)
    usual = [
        [next(r for r in roles_of(name) if r in takes) for name in names[1:]]
        for names in map(re.compile(r"\w+").findall, PARTS[part].signatures)
    ]
    guesses = list(dict.fromkeys(role for roles in usual for role in roles))
    assignments = [_by_name(function, takes, needs, guesses)]
    if part == "em_step" or not assignments[0]:
        assignments.append(_by_position(function, usual[0]))
    # If the student's module imports NumPy, try arrays before lists.
    numpy = any(value is np for value in names_of(function).values())
    found = []
    for roles, guessed in filter(None, assignments):
        packed, flags = "gaussians" in roles.values(), (False, True)
        # The choices are for spread, packing, transposed, all_points, all_components
        # and arrays. Where one does not apply, only its first value is tried.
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
    """Give each parameter a different role by its name, or return None if that fails.

    The roles come from `takes`, and must cover `needs`. A parameter whose name suggests
    nothing gets one of the `guesses` that is left over.
    """
    options, guessed = {}, False
    for p in _parameters(function)[:12]:
        roles = [role for role in roles_of(p.name) if role in takes]
        roles += ["k"] * (p.name == "n" and "k" in needs)
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            continue
        if p.default is not p.empty:
            # The role "" leaves a parameter at its default. That is preferred, so that
            # an option such as min_var is not handed the variances.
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
    """Give the parameters the `usual` roles in order, or None if they do not fit."""
    try:
        bound = _signature(function).bind(*usual).arguments
    except TypeError:
        return None
    names = [name for name, role in bound.items() if isinstance(role, str)]
    return dict(zip([*names, *(f"*{i}" for i in range(len(usual)))], usual)), True


def _parameters(function: Function) -> list[inspect.Parameter]:
    try:
        return list(_signature(function).parameters.values())
    except TypeError, ValueError:  # A class that is written in C may have none.
        return []


def _spreads_taken(roles: Mapping[str, str]) -> tuple[str, ...]:
    """Return what the widths may be, for a function whose parameters have `roles`."""
    return next(
        (MEANINGS[role] for role in roles.values() if role in SPREADS), ("sigmas",)
    )


def _spreads_held(function: Function) -> tuple[str, ...]:
    """Return what the widths may be, for a function that takes packed Gaussians.

    Its signature does not say, so this looks at the student's own class, or else at the
    names in the code. A program that says g.sigma must not be handed a variance.
    """
    for _, roles in _classes(function):
        return _spreads_taken(roles)
    code = code_behind(function)
    fields = " ".join(re.findall(r"""(?:\.|\[["'])(\w+)""", code))
    named = spread_named(fields) or spread_named(code)
    return MEANINGS[named] if named else SPREADS
