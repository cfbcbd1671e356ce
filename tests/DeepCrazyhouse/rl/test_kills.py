"""Real learners and workers, really killed."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time

import filelock
import pytest

from crazyengine.inference import Network
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.part_reader import read_games
from DeepCrazyhouse.rl.record import STAGES
from driving import COMMAND, TINY_RL, cli_json, settings_of, start, stored_games, uci_moves, wait_for
from processes import children, kill, title

pytestmark = pytest.mark.slow

SETTINGS = settings_of(**TINY_RL)


def generations(folder):
    return json.loads((folder / "rl.json").read_text())["generations"] if (folder / "rl.json").exists() else []


def stages_done(folder):
    return sum((*STAGES, None).index(generation["stage"]) for generation in generations(folder))


def parts(folder):
    return (
        {part.file for part in Dataset(folder / "games").parts()} if (folder / "games/dataset.json").exists() else set()
    )


def waiting_games(folder):
    return sum(len(read_games(path, "crazyhouse")) for path in folder.glob("inbox/*.zip"))


@pytest.mark.parametrize(
    ("seed", "stops"),
    [
        (0, [(1, signal.SIGKILL)]),
        (0, [(stage, signal.SIGKILL) for stage in (0, 1, 3)]),
        (1, [(stage, signal.SIGKILL) for stage in range(2 * len(STAGES))]),
        (2, [(stage, signal.SIGINT) for stage in (0, 1, 3)]),
    ],
)
def test_a_killed_run_carries_on_from_its_stage(tmp_path, seed, stops):
    rng = random.Random(seed)
    last_stage, _ = stops[-1]
    count = last_stage // len(STAGES) + 2
    command = ["rl", "-o", tmp_path, "--generations", count, *SETTINGS, "--set=games_per_generation=40"]
    command += ["--set=gate=off", "--set=parallel_games=4"]
    kept = set()
    reached = 0
    for stage, stop in stops:
        process = start(*command)
        wait_for(lambda: parts(tmp_path) and stages_done(tmp_path) >= stage, process)  # noqa: B023
        time.sleep(rng.random() * (3 if stage % len(STAGES) == 1 else 0.05))
        assert kill(process, stop) == (130 if stop == signal.SIGINT else -stop)
        assert parts(tmp_path) >= kept
        assert stages_done(tmp_path) >= reached
        kept = parts(tmp_path)
        reached = stages_done(tmp_path)
        assert {Network(tmp_path / name).layout.variant for name in ("model.onnx", "model-int8.onnx")} == {"crazyhouse"}
    finished = [generation for generation in generations(tmp_path) if generation["stage"] is None]
    result = cli_json(*command)
    assert result["history"][: len(finished)] == finished
    assert [row["selfplay"]["games"] for row in result["history"]] == [40] * count
    assert parts(tmp_path) > kept
    assert len({uci_moves(game) for game in stored_games(tmp_path / "games")}) == result["games"] == 40 * count
    assert Network(tmp_path).metadata["generation"] == str(count)


def test_a_training_process_that_dies_ends_the_loop_with_a_message(tmp_path):
    command = [*COMMAND, "rl", "-o", tmp_path, "--generations=1", *SETTINGS, "--set=uses_per_position=10000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        wait_for(lambda: list(tmp_path.glob("work/update-*/checkpoints/latest*")), process)
        for pid in children(process.pid):
            if b"spawn_main" in title(pid):
                os.kill(pid, signal.SIGKILL)
        assert b"training process died (exit code -9)" in process.communicate(timeout=30)[1]
    assert process.returncode == 2
    assert cli_json("rl", "-o", tmp_path, "--generations=1", *SETTINGS, "--set=uses_per_position=2")["generations"] == 1


def test_workers_join_and_die_while_the_learner_goes_on(tmp_path):
    learn = ["rl", "-o", tmp_path, "--learner", "--generations=3", *SETTINGS, "--set=gate=off"]
    work = ["selfplay", tmp_path, "--set=cpu_count=1", "--set=parallel_games=2"]
    with contextlib.ExitStack() as stack:

        def launch(*arguments):
            process = start(*arguments)
            stack.callback(process.kill)
            return process

        early = launch(*work, "--games=5")
        learner = launch(*learn)
        assert early.wait(300) == 0
        wait_for(lambda: parts(tmp_path) and not list(tmp_path.glob("inbox/*.zip")), learner)
        time.sleep(1)
        assert stages_done(tmp_path) == 0  # five games are too few, so it waits
        with pytest.raises(filelock.Timeout):
            filelock.FileLock(tmp_path / ".lock").acquire(blocking=False)
        doomed = launch(*work)
        wait_for(lambda: stages_done(tmp_path) >= 1, learner)
        kill(learner)
        wait_for(lambda: list(tmp_path.glob("inbox/*.zip")), doomed)
        kill(doomed)
        waiting = waiting_games(tmp_path)
        before = Dataset(tmp_path / "games").describe()["games"]
        last = launch(*work)
        wait_for(lambda: waiting_games(tmp_path) > waiting, last)
        learner = launch(*learn)
        assert (learner.wait(300), last.wait(60)) == (0, 0)
    games = stored_games(tmp_path / "games")
    assert len({uci_moves(game) for game in games}) == len(games) == cli_json("info", tmp_path)["games"]
    assert len(games) >= before + waiting
    assert len({game.headers["White"] for game in games}) > 1  # the last worker began with generation 0
