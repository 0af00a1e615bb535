"""What students call the parts of the assignment, and the things that they pass.

The checker requires no particular names. It recognises a function as a part, and a
parameter as a role, by the regular expressions here. They are matched against names in
lower case and without underscores. `reading` uses the roles to build a function's
arguments, and `answers` uses them to read its result.
"""

import re
from functools import cache
from itertools import pairwise
from typing import NamedTuple


class Part(NamedTuple):
    """One part of the assignment: its title in reports, and how to recognise it."""

    title: str
    functions: str  # a pattern for their names, in lower case and without underscores
    # Examples to show. If a function's parameters cannot be recognised by their names,
    # they are taken to be in the order of the first example.
    signatures: tuple[str, ...]


_DO = "(?:compute|calculate|calc|get|do|run|my|eval|evaluate)?"
_GAUSSIAN = (
    "(?:multivariate|circ|circular|spherical|isotropic)?(?:gauss(?:ian)?|normal|mvn)"
)
PARTS = {
    "start": Part(
        "the start",
        "(?:random)?(?:init|initiali[sz]e|initial|start)"
        "(?:param(?:eter)?s|gaussians|em|gmm|model|components|guess)?",
        ("initialize(points, m, seed)", "initialize(points, k)"),
    ),
    "density": Part(
        "the density",
        f"{_DO}(?:log|ln)?(?:{_GAUSSIAN}(?:2d)?|(?:{_GAUSSIAN}|component)?(?:log)?"
        "(?:density|densities|pdf)(?:2d)?|pxgivenj|pxj)",
        ("density(x, mean, sigma)", "density(x, gaussian)"),
    ),
    "e_step": Part(
        "the E-step",
        f"{_DO}(?:estep|expectation(?:step)?|posteriors?|responsibilities)",
        ("e_step(points, means, sigmas, priors)", "e_step(points, gaussians)"),
    ),
    "m_step": Part(
        "the M-step",
        f"{_DO}(?:mstep|maximi[sz](?:e|ation)(?:step)?|updateparam(?:eter)?s)",
        ("m_step(points, posteriors)",),
    ),
    "em_step": Part(
        "the fused step",
        f"{_DO}(?:one)?em(?:step|iteration|update)",
        ("em_step(points, means, sigmas, priors)", "em_step(points, gaussians)"),
    ),
    "log_likelihood": Part(
        "the log-likelihood",
        f"{_DO}(?:total|data)?(?:loglik(?:e(?:lihood)?)?|ll)",
        (
            "log_likelihood(points, means, sigmas, priors)",
            "log_likelihood(points, gaussians)",
        ),
    ),
    "perceptron": Part(
        "the perceptron",
        f"{_DO}(?:train|fit)?perceptron(?:train(?:ing)?|fit|learn(?:ing)?|epoch)?",
        ("train_perceptron(inputs, labels, epochs)",),
    ),
}

SPREADS = "sigmas", "variances", "covariances"  # the roles that give a Gaussian's width
# Each role, and a pattern for its names. A name such as "weights" can match several
# roles, so the likeliest come first.
_ROLES = {
    "points": "points?|pts|xs?|xn|data|dataset|samples?|inputs?|features|obs|examples",
    "examples": "examples|pairs",
    "labels": "labels?|ys?|ts?|targets?|class(es)?",
    "means": "means?|mus?|muj|μ|m|cent(er|re|roid)s?|locs?",
    "variances": "var(iance)?s?|(sigmas?|sig|s|σ)(2s?|sqs?|squared?)",
    "covariances": "cov(ar|ariance)?s?|covmat(rix|rices|s)?",
    "sigmas": "sig(ma)?s?|sigmaj|σ|st?d(ev|dev)?s?|deviations?|widths?|scales?|s",
    "priors": "priors?|pis?|π|pj|ps?|alphas?|phis?|mix(ing)?|coef(f|ficient)?s?"
    "|weights?|ws?|proportions",
    "posteriors": "post(erior)?s?|resp(s|onsibilit(y|ies))?|gammas?|γ|r|z|q|tau|pjx"
    "|pjgivenx|memberships?|probs|probabilities|weights|ws?|p",
    "gaussians": "gaussians?|g|components?|comps?|param(eter)?s|theta|model|mixture",
    "k": "[km]|(n|num)(components?|clusters?|gaussians|centers)",
    "n": "n|(n|num)(points|samples)",
    "d": "d|n?dims?|dimensions?|(n|num)features",
    "seed": "seed|randomstate",
    "rng": "rng|rnd|rand|random|generator",
    "epochs": "(n|num|max)?(epochs?|iters?|iterations|passes)",
    "rate": "lr|eta|(learning)?rate|alpha",
    "weights": "weights?|ws?|coefs?",
    "threshold": "thresh(old)?|theta|bias|b",
    "shuffle": "shuffle",
}


def part_named(function: str) -> str | None:
    """Return the key in `PARTS` that a function's name stands for, if any."""
    plain = function.lower().replace("_", "")
    return next((n for n, p in PARTS.items() if re.fullmatch(p.functions, plain)), None)


@cache
def roles_of(name: str) -> list[str]:
    """Return the roles that a parameter's name may stand for, the likeliest first.

    The whole name is tried first, then each pair of adjacent words, and then each word,
    longest first. So old_mu is a mean, and sigma_j is a sigma.
    """
    words = re.findall(r"[^\W_A-Z]+|[A-Z]+[^\W_A-Z]*", name)
    words = [word.lower() for word in words]
    pairs = map("".join, pairwise(words))
    for word in "".join(words), *pairs, *sorted(words, key=len, reverse=True):
        if found := [r for r, pattern in _ROLES.items() if re.fullmatch(pattern, word)]:
            return found
    return []


def slot_of(name: str) -> int | None:
    """Return a name's place in (mean, width, prior): 0, 1 or 2; or else None."""
    slots = {"means": 0, **dict.fromkeys(SPREADS, 1), "priors": 2}
    return next((slots[role] for role in roles_of(name) if role in slots), None)


def spread_named(code: str) -> str | None:
    """Return the first of `SPREADS` that any name in the code stands for, if any."""
    roles = (role for word in re.findall(r"\w{2,}", code) for role in roles_of(word))
    return next((role for role in roles if role in SPREADS), None)


def signatures(*parts: str) -> str:
    """Return a paragraph that shows a student the signatures for these parts."""
    shown = (f"  {line}" for part in parts for line in PARTS[part].signatures)
    more = "The order is free, and variances or covariances may stand for sigmas."
    return "\n".join(["These signatures are understood:", *shown, more])
