"""Self-play on a Ray cluster. A task plays some games with the same code as one machine does, and returns them."""

import concurrent.futures
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import onnx

from crazyengine.errors import InputError
from DeepCrazyhouse.cluster import Cluster
from DeepCrazyhouse.data.games import Games, Setup
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.nets.runtimes import GAMES_PER_THREAD, THREADS_PER_GPU, LoadedModel, Runtime
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.rl.selfplay.resignation import FixedResignation

_GAMES_PER_SLOT = 4  # in a task: its batches shrink as its last games end


class _Outcome(NamedTuple):
    parts: list[Games]
    evaluations: int
    players: list[tuple[float, bool]]  # for the threshold of resigning


@functools.lru_cache(maxsize=1)
def _loaded(model: bytes, runtime: Runtime) -> LoadedModel:
    return runtime.load(onnx.load_model_from_string(model))


def _play_task(
    model: bytes, starts: Sequence[Setup], config: SelfPlayConfig, threshold: float | None, order: GameRequest
) -> _Outcome:
    player, parts = SelfPlay(config, starts[0].variant, starts), list[Games]()
    player.resignation = FixedResignation(threshold)
    player.play(_loaded(model, config.chosen_runtime()), order._replace(store=parts.append))
    return _Outcome(parts, player.evaluations, list(player.resignation.players))


class ClusterPlay(SelfPlay):
    """Each GPU of the cluster takes a task with some of its node's cores. Without GPUs, each core takes one."""

    def __init__(self, config: SelfPlayConfig, variant: str, cluster: Cluster) -> None:
        super().__init__(config, variant)
        self._cluster = cluster
        wanted = config.chosen_runtime().context
        self._on_gpus = wanted != CPU and any(gpus for _, gpus in cluster.nodes())
        if wanted not in ("auto", CPU) and not self._on_gpus:
            raise InputError(f"The Ray cluster has no GPU, but the device is {wanted}.")

    def _task_config(self, threads: int) -> SelfPlayConfig:
        shared = self.config.model_dump(include=set(SelfPlayConfig.model_fields))
        # Ray shows a task only its own GPU.
        own: dict[str, Any] = {"context": "cuda" if self._on_gpus else CPU, "device_id": 0, "cpu_count": threads}
        return SelfPlayConfig(**shared | own)

    def precision(self) -> str:
        return "float32" if self._on_gpus else self._task_config(1).chosen_precision()

    def _places(self) -> tuple[int, int]:
        """How many tasks can run now, and on how many threads each."""
        if not self._on_gpus:
            return self._cluster.cores(), 1
        nodes = [(cores, gpus) for cores, gpus in self._cluster.nodes() if gpus] or [(1, 1)]
        return sum(gpus for _, gpus in nodes), max(min(THREADS_PER_GPU, *(cores // gpus for cores, gpus in nodes)), 1)

    def play_model(self, model: onnx.ModelProto, order: GameRequest) -> None:
        cluster, numbers, left = self._cluster, itertools.count(), order.games or math.inf
        shared = cluster.share(model.SerializeToString()), cluster.share(self.starts)
        running: set[concurrent.futures.Future[_Outcome]] = set()
        while running or (left and order.goes_on()):
            places, threads = self._places()
            most = _GAMES_PER_SLOT * threads * (self.config.parallel_games or GAMES_PER_THREAD[self._on_gpus])
            while len(running) < places and left and order.goes_on():
                games = math.ceil(min(left / (places - len(running)), most))
                own = GameRequest(order.name, [*order.seed, next(numbers)], len, games)
                arguments = *shared, self._task_config(threads), self.resignation.threshold, own
                running.add(cluster.submit(_play_task, *arguments, cores=threads, gpus=int(self._on_gpus)))
                left -= games
            done, running = concurrent.futures.wait(running, 1, concurrent.futures.FIRST_COMPLETED)
            for outcome in (task.result() for task in done):
                self.evaluations += outcome.evaluations
                for player in outcome.players:
                    self.resignation.observe(*player)
                for part in outcome.parts:
                    order.store(part)


def self_play_on(cluster: Cluster | None, config: SelfPlayConfig, variant: str) -> SelfPlay:
    return ClusterPlay(config, variant, cluster) if cluster else SelfPlay(config, variant)
