"""A real Ray cluster of two nodes on loopback, with its statistics and dashboard off."""

import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from DeepCrazyhouse.cluster import keeping_to_this_machine
from DeepCrazyhouse.data.store.dataset import Dataset
from driving import (
    TINY_RL,
    cli,
    cli_json,
    many_games,
    part_files,
    start,
    stored_games,
    uci_moves,
    wait_for,
)
from processes import descendants, kill, title

pytest.importorskip("ray", reason="Ray has no wheel for an Intel Mac")

RAY = [sys.executable, "-m", "ray.scripts.scripts"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def two_nodes():
    """The address, and the process of each node. The nodes' working folder is empty."""
    address = f"127.0.0.1:{free_port()}"
    nodes = []
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        stack.enter_context(keeping_to_this_machine(Path(folder)))
        os.environ.update(
            RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(), RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="1"
        )
        head = ["--head", f"--port={address.partition(':')[2]}", "--include-dashboard=false", f"--temp-dir={folder}"]
        for role in (head, [f"--address={address}"]):
            options = ["--block", "--num-cpus=1", "--object-store-memory=200000000", "--node-ip-address=127.0.0.1"]
            nodes.append(start("start", *role, *options, command=RAY, cwd=folder, stdout=subprocess.PIPE))
            stack.callback(kill_node, nodes[-1])
            assert any(b"Ray runtime started" in line for line in nodes[-1].stdout)
        yield address, nodes


def end(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def kill_node(node):
    for pid in (*descendants(node.pid), node.pid):
        end(pid)


def busy_workers(node):
    return [pid for pid in descendants(node.pid) if title(pid).startswith(b"ray::_run_task")]


def kill_busy_workers(node):
    """Returns whether there were any."""
    workers = busy_workers(node)
    for pid in workers:
        end(pid)
    return bool(workers)


def distinct_games(folder):
    games = [uci_moves(game) for game in stored_games(folder)]
    assert len(set(games)) == len(games)
    return len(games)


@pytest.mark.slow
def test_converting_and_a_generation_with_a_killed_worker(tmp_path):
    (tmp_path / "a.pgn").write_bytes(b"".join(many_games(4)) + b'[Variant "Crazyhouse"]\n1. e5 1-0\n')
    with two_nodes() as (address, nodes):
        done = cli("convert", "a.pgn", "-o", "remote", "--ray", address, cwd=tmp_path)
        cli("convert", "a.pgn", "-o", "local", cwd=tmp_path)
        assert b"2 Ray node(s)" in done.stderr
        assert len(Dataset(tmp_path / "local").manifest.current[0].chunks) > 1
        assert part_files(tmp_path / "remote") == part_files(tmp_path / "local")
        for name in ("dataset.json", "skipped.txt"):
            assert (tmp_path / "remote" / name).read_bytes() == (tmp_path / "local" / name).read_bytes()

        settings = TINY_RL | {"games_per_generation": 120, "parallel_games": 3, "uses_per_position": 0.05}
        options = [f"--set={key}={value}" for key, value in settings.items()]
        command = ["rl", "-o", "rl", "--generations=1", "--ray", address, *options, "--json"]
        learner = start(*command, cwd=tmp_path, stdout=subprocess.PIPE)
        wait_for(lambda: (tmp_path / "rl/games/dataset.json").exists(), learner)
        for node in nodes:
            wait_for(lambda node=node: kill_busy_workers(node), learner)
        assert json.loads(learner.communicate(timeout=300)[0])["games"] == 120

        options = ["--config=sparse", "--set=games_per_generation=40", "--set=anchor_games=0", "--ray", address]
        sparse = cli_json("rl", "-o", "sparse", "--generations=2", *options, cwd=tmp_path)
        assert (sparse["games"], sparse["best"]) == (80, 2)
        assert stored_games(tmp_path / "sparse/games")[0].headers["White"] == "generation 1 in training"
    assert distinct_games(tmp_path / "rl/games") == 120


@pytest.mark.slow
def test_a_cluster_that_refuses_the_token_is_named_soon(pgn_file, tmp_path):
    with two_nodes() as (address, _):
        unset = {name: value for name, value in os.environ.items() if not name.startswith("RAY_AUTH")}
        for environment in (unset, unset | {"RAY_AUTH_MODE": "disabled"}, os.environ | {"RAY_AUTH_TOKEN": "wrong"}):
            began = time.monotonic()
            done = cli("convert", pgn_file, "-o", tmp_path, "--ray", address, env=environment, status=2)
            assert b"token" in done.stderr
            assert time.monotonic() - began < 60


@pytest.mark.slow
def test_a_whole_node_may_die(run, tmp_path):
    with two_nodes() as (address, nodes):
        options = ["--games=200", "--set=simulations=4", "--set=parallel_games=3", "--ray", address]
        player = start("selfplay", run, "-o", tmp_path, *options)
        wait_for(lambda: (tmp_path / "dataset.json").exists() and busy_workers(nodes[1]), player)
        kill_node(nodes[1])
        assert player.wait(300) == 0
    assert distinct_games(tmp_path) == 200


@pytest.mark.slow
def test_a_local_cluster_contacts_nobody_and_dies_with_its_command(run, tmp_path):
    command = ["selfplay", run, "-o", tmp_path, "--games=300", "--set=simulations=4", "--set=parallel_games=4"]
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        watched = os.environ | {"http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}", "no_proxy": "127.0.0.1"}
        player = start(*command, "--ray=local", env=watched)
        wait_for(lambda: (tmp_path / "dataset.json").exists(), player)
        kill(player, seconds=120)  # Ray's two agents outlast its other processes
        assert cli_json(*command, "--ray=local", env=watched)["new_games"] < 300
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert distinct_games(tmp_path) == 300


def test_an_address_without_a_cluster_fails_at_once(pgn_file, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = cli("convert", pgn_file, "-o", tmp_path, "--ray", f"127.0.0.1:{closed.getsockname()[1]}", status=2)
    assert b"No Ray cluster answers" in done.stderr
