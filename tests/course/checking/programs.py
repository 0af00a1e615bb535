"""Programs as students write them, and the bugs to plant in them."""

import sys
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

from support import ROOT

from pyem.course.checking import source
from pyem.course.checking.parts import ORDER, Submission
from pyem.course.checking.prints import Prints
from pyem.course.checking.results import Report

REFERENCE = (ROOT / "pyem" / "reference.py").read_text()
NUMPY = """
import numpy as np

def em_step(points, means, sigmas, priors):
    N, d = points.shape
    squares = ((points[:, None] - means) ** 2).sum(axis=2)
    p = np.exp(-squares / (2 * sigmas**2)) / (2 * np.pi * sigmas**2) ** (d / 2)
    R = p * priors
    R /= R.sum(axis=1, keepdims=True)
    Nj = R.sum(axis=0)
    new = R.T @ points / Nj[:, None]
    variances = (R * ((points[:, None] - new) ** 2).sum(axis=2)).sum(axis=0) / (d * Nj)
    return new, np.sqrt(variances), Nj / N
"""
LISTS = """
from math import dist, exp, pi, sqrt

def em_step(points, means, sigmas, priors):
    print("debugging")
    d, R = len(points[0]), []
    for x in points:
        row = [P * exp(-dist(x, m) ** 2 / (2 * s * s)) / (2 * pi * s * s) ** (d / 2)
               for m, s, P in zip(means, sigmas, priors)]
        R.append([p / sum(row) for p in row])
    means.clear()
    for j, r in enumerate(zip(*R)):
        shares = [(p / sum(r), x) for p, x in zip(r, points)]
        means.append([sum(p * x[i] for p, x in shares) for i in range(d)])
        sigmas[j] = sqrt(sum(p * dist(x, means[j]) ** 2 for p, x in shares) / d)
        priors[j] = sum(r) / len(points)
    return means, sigmas, priors
"""
BUGS = {
    "the prior left out of the E-step": ("p * priors", "p"),
    "the priors never updated": ("Nj / N", "priors"),
    "the 2 missing in the exponent": ("/ (2 * sigmas**2))", "/ sigmas**2)"),
    "hard assignments": ("Nj = R", "R = np.eye(len(means))[R.argmax(1)]; Nj = R"),
    "the 1-D normaliser": ("** (d / 2)", "** 0.5"),
    "the old mean in the variance": ("None] - new", "None] - means"),
    "N - 1 in place of N": ("(d * Nj)", "(d * (Nj - 1))"),
    "the variance returned for sigma": ("np.sqrt(variances)", "variances"),
    "the minus sign missing in the exponent": ("np.exp(-", "np.exp("),
    "**d/2, which halves the power d": ("** (d / 2)", "** d / 2"),
    "/d*N_j, which multiplies by N_j": ("(d * Nj)", "d * Nj"),
    "the missing 1/d": ("(d * Nj)", "Nj"),
    "the posteriors not normalised": ("R /= R.sum(axis=1, keepdims=True)", ""),
    "the posteriors normalised along the wrong axis": ("axis=1, keep", "axis=0, keep"),
    "the distance not squared": ("np.exp(-squares", "np.exp(-np.sqrt(squares)"),
    "no normaliser": (" / (2 * np.pi * sigmas**2) ** (d / 2)", ""),
    "/2*sigma**2, which multiplies by sigma^2": ("(2 * sigmas**2))", "2 * sigmas**2)"),
    "the mean divided by N": ("Nj[:, None]", "N"),
    "the priors not divided by N": ("Nj / N", "Nj"),
    "an unweighted variance": ("(R * ((", "((("),
}


# Every part by itself, in loops.
WHOLE = """
import math, random

def initialize(data, k):
    mus = random.sample(data, k)
    sds = [min(math.dist(a, b) for b in mus if b is not a) for a in mus]
    return mus, sds, [1 / k] * k

def gaussian(x, mu, sigma):
    r2 = sum((a - b) ** 2 for a, b in zip(x, mu))
    return math.exp(-r2 / (2 * sigma**2)) / (2 * math.pi * sigma**2) ** (len(x) / 2)

def e_step(points, means, sigmas, priors):
    R = [[0] * len(means) for _ in points]
    for n, x in enumerate(points):
        joint = [gaussian(x, m, s) * p for m, s, p in zip(means, sigmas, priors)]
        for j, p in enumerate(joint):
            R[n][j] = p / sum(joint)
    return R

def m_step(points, posteriors):
    d, means, sigmas, priors = len(points[0]), [], [], []
    for r in zip(*posteriors):
        mu = [sum(p * x[i] for p, x in zip(r, points)) / sum(r) for i in range(d)]
        total = sum(p * math.dist(x, mu) ** 2 for p, x in zip(r, points))
        means.append(mu)
        sigmas.append(math.sqrt(total / (d * sum(r))))
        priors.append(sum(r) / len(points))
    return means, sigmas, priors

def log_likelihood(points, means, sigmas, priors):
    each = list(zip(means, sigmas, priors))
    return sum(math.log(sum(w * gaussian(x, m, s) for m, s, w in each)) for x in points)

def train_perceptron(inputs, labels, epochs):
    w, threshold, counts = [0] * len(inputs[0]), 0, []
    for _ in range(epochs):
        counts.append(0)
        for x, label in zip(inputs, labels):
            guess = 1 if sum(a * b for a, b in zip(w, x)) - threshold > 0 else -1
            if guess != label:
                counts[-1] += 1
                for j in range(len(w)):
                    w[j] += (label - guess) * x[j]
                threshold -= label - guess
    return w, threshold, counts
"""
FULL = """
import numpy as np
from scipy.stats import multivariate_normal as normal

def expectation(X, pi, mu, Sigma):
    joint = np.array([p * normal(m, S).pdf(X) for p, m, S in zip(pi, mu, Sigma)])
    return joint / joint.sum(0), np.log(joint.sum(0)).sum()

def maximization(gamma, X):
    mu = gamma @ X / gamma.sum(1)[:, None]
    Sigma = np.array([(g * (X - m).T) @ (X - m) / g.sum() for g, m in zip(gamma, mu)])
    return gamma.mean(1), mu, Sigma
"""


def planted(*bugs, into=NUMPY):
    for old, new in bugs:
        assert old in into
        into = into.replace(old, new)
    return into


def module(code):
    """It is written to student.py, in the current folder."""
    Path("student.py").write_text(code)
    loaded = ModuleType("student")
    with patch.object(sys, "path", sys.path[:]), patch.object(sys, "argv"):
        assert not list(source.load(Path("student.py").absolute(), loaded))
    return loaded


def report(code, dims=2):
    """What `pyem check` finds, without the cost of a process."""
    submission = Submission([vars(module(code))], dims, Prints())
    return Report("student.py", {part: submission.check(part) for part in ORDER})
