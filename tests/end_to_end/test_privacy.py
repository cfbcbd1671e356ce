"""No library may report to its makers."""

import ntpath
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from crazyengine.jit.cache import cache_root
from DeepCrazyhouse.cluster import keeping_to_this_machine
from driving import ROOT, STORED

CHILD = [sys.executable, "-c", "import onnxruntime"]

# Every Python process loads this. If the telemetry is on, it ends the process before anything can be sent.
GUARD = """
import os, sys

def check(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime") and os.getenv("ORT_DISABLE_TELEMETRY") != "1":
        os._exit(3)

sys.addaudithook(check)
"""


@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "crazyengine.uci", "--model", STORED / "run/model.onnx", "isready"],
        ["-m", "DeepCrazyhouse", "evaluate", STORED / "run/model.onnx", STORED / "games", "--device=cpu"],
        ["-c", "import DeepCrazyhouse, onnxruntime"],
        ["-c", "import crazyengine, subprocess, sys; subprocess.check_call(sys.argv[1:])", *CHILD],
    ],
    ids=["engine", "command", "library", "child"],
)
def test_onnx_runtime_makes_no_device_id(arguments, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(cache_root()))
    home = tmp_path / "home"
    home.mkdir()
    for name in ("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(home))
    (tmp_path / "sitecustomize.py").write_text(GUARD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    assert not list(home.rglob("*onnxruntime*"))


def test_no_example_imports_onnx_runtime_before_its_telemetry_is_off():
    patterns = ("*.md", "docs/*.md", "notebooks/*.ipynb", "benchmarks/*.py", "scripts/*.*")
    files = [file for pattern in patterns for file in ROOT.glob(pattern)]
    first_imports = {
        file.name: re.search(r"(?:import|from) (onnxruntime|crazyengine|DeepCrazyhouse)", text)[1]
        for file in files
        if "import onnxruntime" in (text := file.read_text("utf-8"))
    }
    assert len(first_imports) >= 3
    assert [name for name, module in first_imports.items() if module == "onnxruntime"] == []


@pytest.mark.parametrize("paths", [os.path, ntpath], ids=["here", "windows"])
def test_ray_finds_the_file_that_keeps_it_from_asking_the_clouds(paths, tmp_path):
    with keeping_to_this_machine(tmp_path):
        assert Path(paths.expanduser("~/ray_bootstrap_config.yaml")).is_file()


def test_ray_has_no_statistics_and_nowhere_to_report_that(tmp_path):
    usage = pytest.importorskip("ray._common.usage.usage_lib")
    with keeping_to_this_machine(tmp_path):
        assert (usage.usage_stats_enabled(), usage._usage_stats_report_url()) == (False, "")
