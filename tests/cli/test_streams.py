"""Where the commands' output goes, however a shell has set it up."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support import ROOT, pyem_line, python

from pyem import datasets

FAITHFUL = ROOT / "pyem" / "faithful.csv"
posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")


def shell(command, **variables):
    return subprocess.run(
        pyem_line(command), shell=True, capture_output=True, env=os.environ | variables
    )


@posix
@pytest.mark.parametrize(
    "target",
    ["/dev/stdout >>log", "/dev/stderr 2>>log", "/dev/fd/3 3>>log", "log >>log"],
)
def test_a_log_is_added_to(cli, target):
    Path("log").write_text("earlier\n")
    assert shell(f"fit {FAITHFUL} -k 2 --out {target}").returncode == 0
    earlier, rest = Path("log").read_text().split("\n", 1)
    model, end = json.JSONDecoder().raw_decode(rest)
    assert (earlier, model["format"]) == ("earlier", "pyem")
    assert ("Converged" in rest[end:]) == (" >>" in target)


@posix
@pytest.mark.parametrize(
    "command", ["fit - <&-", "sample - <&-", f"fit {FAITHFUL} >&-"]
)
def test_a_closed_stream_gets_one_line(command):
    done = shell(command)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert b"closed" in done.stderr


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["--out", "locked"], "read-only"),
        pytest.param(["--out", "loop"], "loop", marks=posix),
        (["--out", ""], "empty"),
        (["--plot", ""], "empty"),
        (["--columns", "a\nb"], "one line"),
        (["--columns", ""], "one line"),
        (["--delimiter", "ab"], "one character"),
        (["--weights", "1-2"], "2 columns"),
        (["--sheet", "1"], "sheets"),
    ],
)
def test_a_bad_option_gets_one_line_and_harms_nothing(cli, arguments, cause):
    Path("locked").write_text("mine")
    Path("locked").chmod(0o444)
    if os.name == "posix":
        Path("loop").symlink_to("loop")
    status, out, err = cli("fit", FAITHFUL, "-k", 2, *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert Path("locked").read_text() == "mine"


@posix
def test_output_is_utf_8_whatever_the_locale(cli):
    Path("t.csv").write_text("σ,b\n1.5,2\n3,7\n4,1\n", "utf-8")
    assert (
        "σ".encode()
        in shell("fit t.csv -k 1 --out m", PYTHONIOENCODING="cp1252").stdout
    )
    assert shell("sample m > s.csv", PYTHONIOENCODING="cp1252").returncode == 0
    assert cli("predict", "m", "s.csv")[0] == 0


@pytest.mark.parametrize("more", [[], ["--label", "k"]])
def test_a_control_character_leaves_an_svg_well_formed(cli, more):
    rows = "".join(f"{i % 5}.5,{i * i % 11},c\x02{i % 2}\n" for i in range(20))
    Path("t.csv").write_text("a\x01,b,k\n" + rows)
    assert cli("fit", "t.csv", "-k", 1, "--plot", "a.svg", *more)[0] == 0
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")


def test_the_null_device_takes_an_output_and_prints_none_of_it(cli):
    done = python("-m", "pyem", "fit", FAITHFUL, "-k", 2, "--out", os.devnull)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("2 component(s)")


@pytest.mark.parametrize("more, status", [("", 0), ("--columns 9", 2)])
def test_an_array_on_standard_input_leaves_no_copy_behind(cli, more, status):
    np.save("x.npy", datasets.faithful())
    Path("scratch").mkdir()
    folder = os.path.abspath("scratch")
    assert shell(f"fit - -k 2 {more} < x.npy", TMPDIR=folder).returncode == status
    assert not os.listdir("scratch")
