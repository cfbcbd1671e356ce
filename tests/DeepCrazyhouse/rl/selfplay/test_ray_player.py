"""How self-play hands out its tasks, on a stand-in for Ray that runs each task at once."""

import math
import time
import types
from concurrent.futures import Future

import pytest

from crazyengine.sparse.layouts import SPARSE_LAYOUTS
from crazyengine.sparse.network import SparseNetwork
from DeepCrazyhouse.cluster import NodeResources
from DeepCrazyhouse.kinds.sparse.shared_trunk import SHARED_TRUNK
from DeepCrazyhouse.rl.selfplay import player, ray_player
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.parallel_games import ParallelGames
from DeepCrazyhouse.rl.selfplay.player import GameRequest, TimeLimit
from DeepCrazyhouse.rl.selfplay.ray_player import ClusterSelfPlay

LAYOUT = next(layout for layout in SPARSE_LAYOUTS.values() if layout.variant == "crazyhouse")


class InstantCluster:
    """The tasks whose numbers are `stuck` never end."""

    def __init__(self, cores, stuck=()):
        self.networks = []
        self._cores = cores
        self._stuck = stuck

    def nodes(self):
        return [NodeResources(cores=self._cores, gpus=0)]

    def cores(self):
        return self._cores

    def share(self, value):
        return value

    def submit(self, task, network, *arguments, cores, gpus):
        future = Future()
        if len(self.networks) not in self._stuck:
            future.set_result(task(network, *arguments))
        self.networks.append(network)
        return future


@pytest.fixture
def network():
    return SparseNetwork(LAYOUT, SHARED_TRUNK.new_arrays(LAYOUT, 64, seed=0))


def play(cluster, network, **request):
    parts = []
    config = SelfPlayConfig(simulations=2, parallel_games=8, context="cpu")
    request = GameRequest(**{"name": "", "seed": [], "store": parts.append} | request)
    ClusterSelfPlay(config, "crazyhouse", cluster).play_live(network, request)
    return sum(map(len, parts))


@pytest.mark.parametrize(
    ("time_limit", "games"),
    [(TimeLimit(), [32]), (TimeLimit(last_start=0), [1]), (TimeLimit(last_move=0), range(1, 8))],
)
def test_a_task_keeps_to_the_time_limit_and_returns_its_finished_games(network, time_limit, games):
    assert play(InstantCluster(cores=1), network, games=32, time_limit=time_limit) in games


def test_a_stuck_task_is_not_awaited_beyond_the_time_limit(network):
    assert play(InstantCluster(cores=2, stuck=[0]), network, games=10, time_limit=TimeLimit(last_result=0)) == 5


def test_the_overtime_is_a_small_share_of_the_run():
    limit = TimeLimit.of_run(minutes=10, deadline=time.monotonic() + 600)
    assert time.time() + 599 < limit.last_start < limit.last_move < limit.last_result < time.time() + 630
    assert TimeLimit.of_run(minutes=None, deadline=math.inf) == TimeLimit()


def test_cores_get_work_before_the_learner_trains_and_later_tasks_get_its_weights(network, monkeypatch):
    monkeypatch.setattr(ray_player, "_SECONDS_BETWEEN_WEIGHTS", 0)
    cluster = InstantCluster(cores=2)
    tasks_when_training = []

    def train(_):
        tasks_when_training.append(len(cluster.networks))
        network.set_arrays(SHARED_TRUNK.new_arrays(LAYOUT, 64, seed=len(tasks_when_training)))

    play(cluster, network, games=8 * 32, store=train)
    assert tasks_when_training[0] == 4
    assert len({id(weights.arrays) for weights in cluster.networks}) > 2


def test_ctrl_c_loses_no_game_that_has_arrived(network):
    cluster = InstantCluster(cores=3)
    parts = []

    def interrupt(part):
        parts.append(part)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        play(cluster, network, store=interrupt, rescue=parts.append)
    assert sum(map(len, parts)) == 32 * len(cluster.networks)
    assert len(cluster.networks) > 3


def test_a_task_does_not_begin_a_round_that_would_end_too_late(network, monkeypatch):
    now = 0
    play_round = ParallelGames.play_round

    def slow_round(games):
        nonlocal now
        now += 100
        return play_round(games)

    monkeypatch.setattr(ParallelGames, "play_round", slow_round)
    monkeypatch.setattr(player, "time", types.SimpleNamespace(time=lambda: now, monotonic=time.monotonic))
    assert 0 < play(InstantCluster(cores=1), network, games=32, time_limit=TimeLimit(last_move=15_050)) < 32
    assert now == 15_000
