"""What a class waits for: its marks, and the playground's answers."""

import json
import runpy
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from common import ms, seconds, table

from pyem import datasets
from pyem.course.play.playground import Playground
from pyem.course.play.server import Server

TESTS = Path(__file__).parent.parent / "tests"


def grading() -> str:
    sys.path.insert(0, str(TESTS))
    programs = runpy.run_path(str(TESTS / "course" / "checking" / "programs.py"))
    right = [programs[name] for name in ("REFERENCE", "WHOLE", "FULL", "NUMPY")]
    wrong = [programs["planted"](bug) for bug in programs["BUGS"].values()]
    with tempfile.TemporaryDirectory() as folder:
        for i in range(200):
            code = wrong[i % len(wrong)] if i % 3 == 0 else right[i % len(right)]
            Path(folder, f"{i}.py").write_text(f"import matplotlib.pyplot\n{code}")
        rows = []
        for label, target in ("200 submissions", folder), ("One", f"{folder}/1.py"):
            began = time.perf_counter()
            command = [sys.executable, "-m", "pyem", "check", target]
            subprocess.run(command, check=True, capture_output=True)
            rows.append([label, f"{time.perf_counter() - began:.1f}"])
    return table(["`pyem check`", "Seconds"], rows)


def playground() -> str:
    points, rows = datasets.labeled()[:, :2].tolist(), []
    opener = build_opener(ProxyHandler({}))
    with Server(Playground(), 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def wait(request: dict[str, object]) -> str:
            address, body = server.address.replace("/?", "/run?"), json.dumps(request)
            return ms(seconds(lambda: opener.open(address, body.encode()).read()))

        for k, name in (2, "spherical"), (7, "spherical"), (12, "full"):
            state = {"points": points, "k": k, "type": name}
            times = (wait({"state": state, "brief": brief}) for brief in (True, False))
            rows.append([f"{name}, k = {k}", *times])
        server.shutdown()
    return table(["1,000 points, ms", "The first 3 iterations", "The whole run"], rows)
