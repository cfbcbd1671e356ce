"""Self-play on a Ray cluster.

A task plays some games with the same code as a single machine, and returns them when all have ended. The command
keeps one task running on each GPU of the cluster, or on each core if there are no GPUs.
"""

import concurrent.futures
import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import onnx

from crazyengine.errors import InputError
from DeepCrazyhouse.cluster import Cluster, NodeResources
from DeepCrazyhouse.data.games import Games, Setup
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.nets.runtimes import GAMES_PER_THREAD, THREADS_PER_GPU, LoadedModel, Runtime
from DeepCrazyhouse.rl.selfplay.config import Precision, SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.rl.selfplay.resignation import FixedResignation, Observation

# A task's batches shrink while its last games end. With several games in each slot, that is a small part of its time.
_GAMES_PER_SLOT = 4


class _SelfPlayTask(NamedTuple):
    config: SelfPlayConfig
    resign_at: float | None
    player_name: str
    seed: Sequence[int]
    games: int


class _SelfPlayTaskResult(NamedTuple):
    parts: list[Games]
    evaluations: int
    observations: list[Observation]  # The command calibrates the threshold of resigning with these.


class _ClusterCapacity(NamedTuple):
    tasks: int  # how many can run at once
    threads_per_task: int


@functools.lru_cache(maxsize=1)
def _load_model(model: bytes, runtime: Runtime) -> LoadedModel:
    """Ray runs many tasks in one process, which loads each model only once."""
    return runtime.load(onnx.load_model_from_string(model))


def _play_task(model: bytes, starts: Sequence[Setup], task: _SelfPlayTask) -> _SelfPlayTaskResult:
    """This function runs on a node of the cluster."""
    player = SelfPlay(task.config, starts[0].variant, starts)
    player.resignation = FixedResignation(task.resign_at)
    parts: list[Games] = []
    request = GameRequest(name=task.player_name, seed=task.seed, store=parts.append, games=task.games)
    player.play(_load_model(model, task.config.chosen_runtime()), request)
    observations = list(player.resignation.observations)
    return _SelfPlayTaskResult(parts=parts, evaluations=player.evaluations, observations=observations)


class ClusterSelfPlay(SelfPlay):
    """A player whose `play_model` sends the games to a cluster."""

    def __init__(self, config: SelfPlayConfig, variant: str, cluster: Cluster) -> None:
        super().__init__(config, variant)
        self._cluster = cluster
        device = config.chosen_runtime().context
        self._on_gpus = device != CPU and any(node.gpus for node in cluster.nodes())
        if device not in ("auto", CPU) and not self._on_gpus:
            raise InputError(f"The Ray cluster has no GPU, but the device is {device}.")

    def precision(self) -> Precision:
        if self._on_gpus:
            return "float32"
        return self._task_config(threads=1).chosen_precision()

    def play_model(self, model: onnx.ModelProto, request: GameRequest) -> None:
        shared_model = self._cluster.share(model.SerializeToString())
        shared_starts = self._cluster.share(self.starts)
        games_per_thread = self.config.parallel_games or GAMES_PER_THREAD[self._on_gpus]
        task_numbers = itertools.count()
        games_left = request.games or math.inf
        running: set[concurrent.futures.Future[_SelfPlayTaskResult]] = set()
        while running or (games_left and request.goes_on()):
            capacity = self._capacity()  # Nodes may join or die at any time.
            threads = capacity.threads_per_task
            while len(running) < capacity.tasks and games_left and request.goes_on():
                even_share = games_left / (capacity.tasks - len(running))
                task = _SelfPlayTask(
                    config=self._task_config(threads),
                    resign_at=self.resignation.threshold,
                    player_name=request.name,
                    seed=[*request.seed, next(task_numbers)],
                    games=math.ceil(min(even_share, _GAMES_PER_SLOT * threads * games_per_thread)),
                )
                gpus = 1 if self._on_gpus else 0
                future = self._cluster.submit(_play_task, shared_model, shared_starts, task, cores=threads, gpus=gpus)
                running.add(future)
                games_left -= task.games
            done, running = concurrent.futures.wait(running, timeout=1, return_when=concurrent.futures.FIRST_COMPLETED)
            for future in done:
                self._take_result(future.result(), request)

    def _take_result(self, result: _SelfPlayTaskResult, request: GameRequest) -> None:
        self.evaluations += result.evaluations
        for observation in result.observations:
            self.resignation.observe(observation.lowest_value, lost=observation.lost)
        for part in result.parts:
            request.store(part)

    def _task_config(self, threads: int) -> SelfPlayConfig:
        settings = self.config.model_dump(include=set(SelfPlayConfig.model_fields))
        settings["context"] = "cuda" if self._on_gpus else CPU
        settings["device_id"] = 0  # Ray shows a task only the GPU that it was given.
        settings["cpu_count"] = threads
        return SelfPlayConfig(**settings)

    def _capacity(self) -> _ClusterCapacity:
        """A task on a GPU also takes a share of its node's cores, to walk the trees."""
        if not self._on_gpus:
            return _ClusterCapacity(tasks=self._cluster.cores(), threads_per_task=1)
        nodes = [node for node in self._cluster.nodes() if node.gpus]
        if not nodes:
            nodes = [NodeResources(cores=1, gpus=1)]  # One task waits for a GPU to come back.
        cores_per_gpu = min(node.cores // node.gpus for node in nodes)
        threads = max(min(cores_per_gpu, THREADS_PER_GPU), 1)
        return _ClusterCapacity(tasks=sum(node.gpus for node in nodes), threads_per_task=threads)


def self_play_on(cluster: Cluster | None, config: SelfPlayConfig, variant: str) -> SelfPlay:
    """A player on the cluster, or on this machine if there is none."""
    if cluster is None:
        return SelfPlay(config, variant)
    return ClusterSelfPlay(config, variant, cluster)
