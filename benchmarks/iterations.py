"""One EM iteration, by pyem and by every peer that is installed."""

import json
import os
import subprocess
import sys
from pathlib import Path

from common import Shape, geometric_mean, ms, table
from peers import MODELS

HERE = Path(__file__).parent
CPUS = sorted(os.sched_getaffinity(0))
AGREEMENT = 1e-3  # VLFeat drops posteriors under 0.01, and gmmx is in float32.

Results = dict[Shape, dict[str, dict[str, float]]]
problems: list[str] = []


def build(folder: str) -> float:
    """Compile the helpers. Returns the machine's FMA peak in GFLOP/s."""
    os.environ["BENCHMARK_BUILD"] = folder
    flags = ["-O3", "-march=native", "-o"]
    library = ["-fopenmp", "-shared", "-fPIC", "-DARMA_NO_DEBUG", "-larmadillo"]
    source = HERE / "armadillo.cpp"
    command = ["c++", source, *flags, f"{folder}/armadillo", *library]
    subprocess.run(command, capture_output=True)  # If it fails, the peer is reported.
    peak = f"{folder}/peak"
    subprocess.run(["cc", HERE / "fma_peak.c", *flags, peak], check=True)
    cores = [subprocess.Popen(peak, stdout=subprocess.PIPE) for _ in CPUS]
    return sum(float(core.communicate()[0]) for core in cores)


def _run(name: str, shape: Shape, threads: int) -> dict[str, float]:
    command = [sys.executable, HERE / "peers.py", name, json.dumps(shape)]
    done = subprocess.run(
        ["taskset", "-c", ",".join(map(str, CPUS[:threads])), *command],
        env=os.environ | {"OMP_NUM_THREADS": str(threads)},
        capture_output=True,
        text=True,
        timeout=60,
    )
    if done.returncode:
        raise RuntimeError(done.stderr.strip().splitlines()[-1].split(":")[0])
    return json.loads(done.stdout)


def measure(shapes: list[Shape]) -> Results:
    results: Results = {shape: {} for shape in shapes}
    for shape in shapes:
        for name in (name for name in MODELS if shape.covariance in MODELS[name]):
            runs = []
            for threads in sorted({1, len(CPUS)}, reverse=True):
                try:
                    runs.append(_run(name, shape, threads))
                except (RuntimeError, subprocess.TimeoutExpired) as error:
                    reason = error if isinstance(error, RuntimeError) else "over 60 s"
                    problems.append(f"{name} on {shape}, {threads} thread(s): {reason}")
                    break
            if runs:
                best = results[shape][name] = min(runs, key=lambda run: run["time"])
                if not best["gap"] < AGREEMENT:
                    gap = f"{best['gap']:.1e}"
                    problems.append(f"{name} on {shape}: likelihood differs by {gap}")
        print(shape, {n: ms(r["time"]) for n, r in results[shape].items()}, flush=True)
    return results


def lead(row: dict[str, dict[str, float]]) -> float:
    """Over the fastest peer."""
    return min(r["time"] for n, r in row.items() if n != "pyem") / row["pyem"]["time"]


def times(results: Results) -> str:
    rows = [
        [
            shape,
            *(ms(row[n]["time"]) if n in row else "-" for n in MODELS),
            f"{lead(row):.1f}x",
        ]
        for shape, row in results.items()
    ]
    over_all = geometric_mean(map(lead, results.values()))
    over_sklearn = geometric_mean(
        row["scikit-learn"]["time"] / row["pyem"]["time"] for row in results.values()
    )
    return (
        table(["Milliseconds", *MODELS, "Lead over the fastest"], rows)
        + f"\n\nGeometric means: {over_all:.1f}x the "
        f"fastest peer, and {over_sklearn:.1f}x scikit-learn."
    )


def resources(results: Results, peak: float) -> str:
    rows = [
        [
            shape,
            *(f"{row[n]['memory']:,.0f}" if n in row else "-" for n in MODELS),
            f"{shape.flops() / row['pyem']['time'] / 1e9 / peak:.0%}",
        ]
        for shape, row in results.items()
    ]
    gaps = {
        name: max(row[name]["gap"] for row in results.values() if name in row)
        for name in list(MODELS)[1:]
        if any(name in row for row in results.values())
    }
    return (
        table(["Peak MB beyond the input", *MODELS, "pyem's share of FMA peak"], rows)
        + "\n\nLargest relative difference from pyem's log-likelihood after 6 steps: "
        + ", ".join(f"{name} {gap:.0e}" for name, gap in gaps.items())
        + "."
    )
