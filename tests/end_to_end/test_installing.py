"""Whether the scripts and the pinned versions suit other systems than this one."""

import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from driving import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def requirements_on_a_mac(lines, machine):
    system = {"sys_platform": "darwin", "platform_machine": machine, "python_version": "3.12"}
    requirements = [Requirement(line) for line in lines if not line.startswith("#")]
    return [each for each in requirements if not each.marker or each.marker.evaluate(system)]


@pytest.mark.parametrize(
    ("machine", "last_wheels"),
    [
        ("x86_64", {"numba": "0.62.1", "llvmlite": "0.45.1", "onnxruntime": "1.23.2", "torch": "2.2.2"}),
        ("arm64", {"onnxruntime": "1.23.2", "torch": "2.10.0"}),  # These are the last for macOS 13.
    ],
)
def test_a_mac_may_install_the_last_releases_that_were_built_for_it(machine, last_wheels):
    lines = [*(ROOT / "constraints.txt").read_text("utf-8").splitlines(), *PROJECT["dependencies"]]
    limited = [each for each in requirements_on_a_mac(lines, machine) if each.name in last_wheels]
    assert limited
    assert [str(each) for each in limited if last_wheels[each.name] not in each.specifier] == []


@pytest.mark.parametrize(("machine", "has_ray"), [("x86_64", False), ("arm64", True)])
def test_the_tests_need_no_ray_where_there_is_none(machine, has_ray):
    requirements = requirements_on_a_mac(PROJECT["optional-dependencies"]["dev"], machine)
    assert any("ray" in each.extras for each in requirements) == has_ray


@pytest.mark.skipif(sys.platform == "win32", reason="runs shell scripts")
@pytest.mark.parametrize(
    ("system", "python3", "chosen"),
    [
        ("Linux 6.8.0 x86_64", 14, "python3"),
        ("Linux 6.8.0 x86_64", 15, "python3.12"),
        ("Linux 6.8.0 x86_64", 10, "python3.12"),
        ("Darwin 24.1.0 x86_64", 13, "python3.12"),
        ("Darwin 22.6.0 arm64", 14, "python3.12"),
        ("Darwin 23.0.0 arm64", 14, "python3"),
    ],
)
def test_the_scripts_choose_a_python_that_has_wheels(system, python3, chosen, tmp_path):
    def python(minor):
        return f'exec "{sys.executable}" -S -c "import sys; sys.version_info = (3, {minor}, 0); $2"'

    programs = {"uname": f"echo {system}", "dirname": "echo .", "python3": python(python3), "python3.12": python(12)}
    for name, line in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    command = [shutil.which("bash"), "-c", "source scripts/environment.sh; find_python"]
    assert subprocess.check_output(command, cwd=ROOT, env={"PATH": str(tmp_path)}, text=True).strip() == chosen


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a clone")
@pytest.mark.parametrize("name", ["tests/stored/v1/games/dataset.json", "scripts/test.sh"])
def test_a_clone_on_windows_keeps_the_line_ends(name):
    command = ["git", "-c", "core.autocrlf=true", "cat-file", "--filters", f"HEAD:{name}"]
    assert b"\r" not in subprocess.check_output(command, cwd=ROOT)
