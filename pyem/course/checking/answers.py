"""What a student's function returned, in whichever shape, as an answer to compare."""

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

USUAL = 0, 1, 2  # means, widths, priors


class Unreadable(Exception):
    """It returned something that is no answer."""


def numbers(value: Any) -> Array | None:
    match value:
        case list([list() as first, second, *_]) if (
            first is second and np.ndim(first) == 1
        ):
            raise Unreadable(f"{ALIASED}\n\n{known(ALIASED, UNALIAS)}")
    try:
        return None if value is None else np.array(value, float)
    except (TypeError, ValueError):
        return None


def shaped(value: Any, *shape: int) -> Array | None:
    """Axes of length 1 may be there or not."""
    array = numbers(value)
    if array is None or array.squeeze().shape != tuple(n for n in shape if n != 1):
        return None
    return array.reshape(shape)


def items_of(result: Any) -> list[Any]:
    """The several things that a function returned, or the one."""
    if fields := fields_of(result):
        return list(fields.values())
    return list(result) if isinstance(result, tuple) else [result]


def fields_of(value: Any) -> Mapping[str, Any]:
    if isinstance(value, Mapping):
        return {str(key): item for key, item in value.items()}
    return (
        value._asdict() if hasattr(value, "_asdict") else getattr(value, "__dict__", {})
    )


def scalar_in(result: Any) -> float | None:
    """A number returned beside the rest."""
    floats = (
        item for item in items_of(result) if isinstance(item, float | np.floating)
    )
    return next(map(float, floats), None)


def table(result: Any, n: int, k: int, what: str) -> Array:
    """A number for each point and component, either way round."""
    for item in result, *items_of(result):
        if (found := shaped(item, n, k)) is not None:
            return found
        if (found := shaped(item, k, n)) is not None:
            return found.T
    raise Unreadable(f"it must return {n} x {k} {what}, but returned {_told(result)}")


def parameters(
    result: Any, k: int, d: int, spread: str, order: Sequence[int] = USUAL
) -> tuple[Answer, tuple[int, ...], str]:
    """The new Gaussians; the order that they came in; and what their widths were.

    `spread` and `order` are believed, unless names, shapes or sums show otherwise.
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
    place, parts = min(fits, key=lambda fit: min(0.02, abs(np.sum(fit[1][2]) - 1)))
    answer, spread = _answer(spread, *parts)
    return answer, tuple(np.argsort(place).tolist()), spread


def _columns(result: Any, k: int) -> tuple[list[Any], list[str]]:
    """Means, widths and priors apart, with any names, also from a list of records."""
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
    """Like (mean, sigma, prior), where a mean has coordinates and a prior has none."""
    return (
        isinstance(item, list | tuple)
        and len(item) == 3
        and len({isinstance(part, Real) for part in item}) == 2
    )


def _answer(spread: str, means: Any, widths: Any, priors: Any) -> tuple[Answer, str]:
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
    shapes = [getattr(numbers(item), "shape", None) for item in items_of(result)]
    if any(shapes) and None not in shapes:
        return f"the shape(s) {', '.join(map(str, shapes))}"
    return brief(result, 200)
