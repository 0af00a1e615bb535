import os

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from pyem import _kernel
from pyem.cli import main

matplotlib.use("Agg")

# Seeded by default. EXAMPLES=2000 pytest searches further, and at random.
examples = os.environ.get("EXAMPLES")
settings.register_profile(
    "pyem",
    max_examples=int(examples or 40),
    derandomize=not examples,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.data_too_large],
)
settings.load_profile("pyem")


@pytest.fixture(scope="class", params=_kernel.INSTRUCTION_SETS)
def instruction_set(request):
    best = _kernel.instruction_set
    _kernel.instruction_set = _kernel.INSTRUCTION_SETS.index(request.param)
    yield
    _kernel.instruction_set = best


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and returns (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run
