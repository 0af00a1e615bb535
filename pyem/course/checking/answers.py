"""Reads what a student's function returned, in whichever shape, as arrays to compare.

A function may return a tuple, a dictionary, an object or a list of Gaussians, with its
items in any order, and perhaps a log-likelihood too. The functions here tell the items
apart by their names, their shapes, and whether they sum to 1. `reading` does the
opposite job, for the arguments.
"""

from collections.abc import Mapping, Sequence
from itertools import permutations
from numbers import Real
from typing import Any

import numpy as np

from ...display import brief
from ...rows import Array
from .mistakes import ALIASED, UNALIAS, known
from .names import slot_of, spread_named
from .problems import TOLERANCE, Answer

USUAL = 0, 1, 2  # the order (means, widths, priors), as slots of `names.slot_of`


class Unreadable(Exception):
    """The function's result cannot be read as an answer. The message says why."""


def numbers(value: Any) -> Array | None:
    """Return `value` as an array of floats, or None if it is not one.

    Raises Unreadable if its first two rows are the same list, as after `[[0] * k] * N`.
    """
    match value:
        case list([list() as first, second, *_]) if (
            first is second and np.ndim(first) == 1
        ):
            raise Unreadable(f"{ALIASED}\n\n{known(ALIASED, UNALIAS)}")
    try:
        return None if value is None else np.array(value, float)
    except TypeError, ValueError:
        return None


def shaped(value: Any, *shape: int) -> Array | None:
    """Return `value` as an array of this shape, or None if it has another.

    Axes of length 1 may be there or not.
    """
    array = numbers(value)
    if array is None or array.squeeze().shape != tuple(n for n in shape if n != 1):
        return None
    return array.reshape(shape)


def items_of(result: Any) -> list[Any]:
    """Return the several things that a function returned, or a list of the one."""
    if fields := fields_of(result):
        return list(fields.values())
    return list(result) if isinstance(result, tuple) else [result]


def fields_of(value: Any) -> Mapping[str, Any]:
    """Return the named items of a mapping, a named tuple or an object, if any."""
    if isinstance(value, Mapping):
        return {str(key): item for key, item in value.items()}
    return (
        value._asdict() if hasattr(value, "_asdict") else getattr(value, "__dict__", {})
    )


def scalar_in(result: Any) -> float | None:
    """Return the first float among the things that a function returned, if any."""
    floats = (
        item for item in items_of(result) if isinstance(item, float | np.floating)
    )
    return next(map(float, floats), None)


def table(result: Any, n: int, k: int, what: str) -> Array:
    """Find an (n, k) table in the result, or a (k, n) one, and return it as (n, k).

    Raises Unreadable if there is none. `what` names the table in that message.
    """
    for item in result, *items_of(result):
        if (found := shaped(item, n, k)) is not None:
            return found
        if (found := shaped(item, k, n)) is not None:
            return found.T
    raise Unreadable(f"it must return {n} x {k} {what}, but returned {_told(result)}")


def parameters(
    result: Any, k: int, d: int, spread: str, order: Sequence[int] = USUAL
) -> tuple[Answer, tuple[int, ...], str]:
    """Read the result as `k` Gaussians in `d` dimensions.

    Returns the answer, with "mean", "sigma", "prior" and any tilted "covariance"; the
    order in which the means, widths and priors came; and which of `SPREADS` the widths
    were. `spread` and `order` are what the caller expects, and are believed unless
    names, shapes or sums show otherwise. Raises Unreadable if no arrangement fits.
    """
    items, names = _columns(result, k)
    if len(items) != 3:  # Set aside a log-likelihood or posteriors.
        inner = [item for item in items if not isinstance(item, Real)]
        if len(items) > 1 and len(inner) == 1:
            return parameters(inner[0], k, d, spread, order)
    slots = list(map(slot_of, names))
    if set(slots) >= {0, 1, 2}:
        places = [tuple(map(slots.index, USUAL))]
        spread = spread_named(names[places[0][1]]) or spread
    else:
        believed = tuple(map(list(order).index, USUAL))
        places = [believed, *permutations(range(min(len(items), 6)), 3)]
    fits: list[tuple[Any, Any]] = []
    for place in places if len(items) >= 3 else ():
        means, widths, priors = (items[i] for i in place)
        matrices = (
            shaped(widths, k, d, d)
            if d > 1 or getattr(numbers(widths), "ndim", 0) == 3
            else None
        )
        parts = (
            shaped(means, k, d),
            shaped(widths, k) if matrices is None else matrices,
            shaped(priors, k),
        )
        if all(part is not None for part in parts):
            fits.append((place, parts))
    if not fits:
        raise Unreadable(
            f"it must return (means, sigmas, priors), of the shapes {(k, d)}, {(k,)} "
            f"and {(k,)}, but returned {_told(result)}"
        )
    # Sigmas and priors have the same shape, so take the arrangement whose priors sum
    # nearest to 1. If none is within 0.02, they tie, and the first one wins.
    place, parts = min(fits, key=lambda fit: min(0.02, abs(np.sum(fit[1][2]) - 1)))
    answer, spread = _answer(spread, *parts)
    return answer, tuple(np.argsort(place).tolist()), spread


def _columns(result: Any, k: int) -> tuple[list[Any], list[str]]:
    """Split a result into its items, and return them with their names, if any.

    A list of `k` records is transposed, so that one item has all the means, and so on.
    """
    if fields := fields_of(result):
        return list(fields.values()), list(fields)
    if not isinstance(result, list | tuple):
        return [], []
    if len(result) == k and all(records := list(map(fields_of, result))):
        return [[r.get(name) for r in records] for name in records[0]], list(records[0])
    if len(result) == k and all(map(_is_triple, result)):
        return list(map(list, zip(*result))), []
    return list(result), []


def _is_triple(item: Any) -> bool:
    """Whether it has three items, only some of them numbers, as a Gaussian does."""
    return (
        isinstance(item, list | tuple)
        and len(item) == 3
        and len({isinstance(part, Real) for part in item}) == 2
    )


def _answer(spread: str, means: Any, widths: Any, priors: Any) -> tuple[Answer, str]:
    """Return the answer with its widths as sigmas, and what kind of widths they were.

    A matrix's sigma is the root of its mean variance. The matrices are kept as well,
    unless they are all circles.
    """
    answer = {"mean": means, "sigma": widths, "prior": priors}
    if widths.ndim == 3:
        d, variances = widths.shape[1], widths.diagonal(0, 1, 2).mean(axis=1)
        answer["sigma"] = np.sqrt(variances)
        if not np.allclose(widths / variances[:, None, None], np.eye(d), 0, TOLERANCE):
            answer["covariance"] = widths
        return answer, "covariances"
    if spread != "sigmas":
        return answer | {"sigma": np.sqrt(widths)}, "variances"
    return answer, spread


def _told(result: Any) -> str:
    """Describe a result for an error message: by its shapes, or else by its start."""
    shapes = [getattr(numbers(item), "shape", None) for item in items_of(result)]
    if any(shapes) and None not in shapes:
        return f"the shape(s) {', '.join(map(str, shapes))}"
    return brief(result, 200)
