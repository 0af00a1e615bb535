"""Measures everything, and rewrites the tables in docs/speed.md and their chart.

python benchmarks/run.py [SECTION ...]
"""

import os
import platform
import re
import sys
import tempfile
import warnings
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import calls
import course
import iterations
import mclust
from common import OTHERS, SIX, geometric_mean, table
from peers import MODELS

from pyem import plot
from pyem._kernel import library
from pyem.plot import drawing

DOCS = Path(__file__).parent.parent / "docs"
PAGE = DOCS / "speed.md"


def machine(peak: float) -> str:
    def installed(name: str) -> str:
        try:
            return f"{name} {version(name)}"
        except PackageNotFoundError:
            return f"no {name}"

    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = ", ".join(map(installed, ("numpy", "scikit-learn", "gmmx", "dask")))
    return (
        f"{len(iterations.CPUS)} cores of {cpu[0] if cpu else platform.machine()}, "
        f"with a measured FMA peak of {peak:.0f} GFLOP/s in float64, on the "
        f"{library.INSTRUCTION_SETS[-1]} kernel. Python {platform.python_version()}, "
        f"{packages}."
    )


def chart(results: iterations.Results) -> None:
    figure = drawing.new_figure(9, 6.2)
    ax = figure.subplots()
    for j, name in enumerate(MODELS):
        rows = [(i, row) for i, row in enumerate(results.values()) if name in row]
        places = [i + 0.17 * (j - 2) for i, _ in rows]
        ratios = [row[name]["time"] / row["pyem"]["time"] for _, row in rows]
        bars = ax.barh(places, ratios, 0.16, color=drawing.colour(j), label=name)
        ax.bar_label(bars, fmt="%.1fx", padding=3, fontsize=8)
    ax.set_yticks(range(len(results)), [str(s).replace(", ", "\n", 1) for s in results])
    ax.invert_yaxis()
    ax.legend(loc="lower right")
    drawing.name_axes(ax, "time for one EM iteration, as a multiple of pyem's", "")
    plot.save(figure, DOCS / "img" / "speed.png")


def against_peers() -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        peak = iterations.build(folder)
        six, others = iterations.measure(SIX), iterations.measure(OTHERS)
    chart(six)
    problems = "\n".join(f"- {problem}" for problem in iterations.problems)
    return {
        "machine": machine(peak),
        "six": iterations.times(six),
        "resources": iterations.resources(six, peak),
        "others": iterations.times(others),
        "problems": problems or "Every peer ran, and reached pyem's likelihood.",
    }


def overview(page: str) -> str:
    """The first column of leads in each of these tables, from the page itself."""
    rows = []
    for work, peer, key, number in (
        ("An iteration, on six shapes", "The fastest of four", "six", 0),
        ("An iteration, on other shapes", "The same", "others", 0),
        ("An iteration, with many components", "The faster of two", "many", 0),
        ("A default fit, overlapping clusters", "scikit-learn", "default_fits", 0),
        ("A default fit, separate clusters", "scikit-learn", "default_fits", 1),
        ("A default fit, small real tables", "scikit-learn", "small_fits", 0),
        ("`select`, the same tables", "mclust", "selections", 0),
        ("`bootstrap`", "mclust", "bootstraps", 0),
        ("A variational iteration", "scikit-learn", "variational", 0),
        ("`Perceptron`", "scikit-learn", "perceptrons", 0),
    ):
        section = page.partition(f"<!-- {key} -->")[2].partition("<!-- end -->")[0]
        lines = re.findall(r"(?:^\|.*\n)+", section, re.M)[number].splitlines()[2:]
        leads = [float(re.findall(r"\| ([\d.]+)x ", line)[0]) for line in lines]
        figures = min(leads), geometric_mean(leads), max(leads)
        rows.append([work, peer, *(f"{figure:.1f}x" for figure in figures)])
    return table(["Work", "Peer", "Worst", "Geometric mean", "Best"], rows)


def rewrite(key: str, text: str) -> None:
    print(f"\n{text}", flush=True)
    before, marker, rest = PAGE.read_text().partition(f"<!-- {key} -->")
    PAGE.write_text(
        f"{before}{marker}\n\n{text}\n\n{rest[rest.index('<!-- end -->') :]}"
    )


SECTIONS = {
    function.__name__: function
    for function in (
        against_peers,
        calls.many,
        calls.default_fits,
        mclust.selections,
        mclust.small_fits,
        mclust.bootstraps,
        calls.variational,
        calls.predictions,
        calls.small_calls,
        calls.options,
        calls.perceptrons,
        calls.twins,
        calls.scaling,
        calls.missing_values,
        calls.dask_cluster,
        calls.files_and_commands,
        calls.beyond_memory,
        course.grading,
        course.playground,
    )
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"no section {unknown.pop()}; choose from {', '.join(SECTIONS)}")
    if "OPENBLAS_CORETYPE" in os.environ:
        sys.exit("unset OPENBLAS_CORETYPE: it can slow the peers")
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or SECTIONS:
        result = SECTIONS[name]()
        for key, text in (
            {name: result} if isinstance(result, str) else result
        ).items():
            rewrite(key, text)
    rewrite("overview", overview(PAGE.read_text()))
