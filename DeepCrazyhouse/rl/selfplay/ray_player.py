"""Self-play on a Ray cluster.

A task plays some games with the same code as a single machine, and returns them when all have ended. The command
keeps one task running on each GPU of the cluster, or on each core if there are no GPUs.
"""

import collections
import functools
import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

import onnx

from crazyengine.errors import InputError
from crazyengine.interfaces import Evaluator
from crazyengine.jit import Array
from crazyengine.kinds import find_layout
from DeepCrazyhouse.cluster import Cluster, NodeResources
from DeepCrazyhouse.data.games import Games, Setup, join_games
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.kinds.base import LiveNetwork
from DeepCrazyhouse.kinds.table import kind_of_layout
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.rl.selfplay.config import Precision, SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay, TimeLimit
from DeepCrazyhouse.rl.selfplay.resignation import FixedResignation, Observation
from DeepCrazyhouse.runtimes import GAMES_PER_THREAD, THREADS_PER_GPU, Runtime

# A task's batches shrink while its last games end. With several games in each slot, that is a small part of its time.
_GAMES_PER_SLOT = 4
_SECONDS_BETWEEN_WEIGHTS = 1  # Every node fetches each version.
_POLL_SECONDS = 0.2


class _LiveWeights(NamedTuple):
    layout: str
    arrays: Mapping[str, Array]


class _SelfPlayTask(NamedTuple):
    config: SelfPlayConfig
    resign_at: float | None
    player_name: str
    seed: Sequence[int]
    games: int
    time_limit: TimeLimit


class _SelfPlayTaskResult(NamedTuple):
    parts: list[Games]
    evaluations: int
    observations: list[Observation]  # The command calibrates the threshold of resigning with these.


class _ClusterCapacity(NamedTuple):
    tasks: int  # how many can run at once
    threads_per_task: int


@functools.lru_cache(maxsize=1)
def _load_model(model: bytes, runtime: Runtime) -> Evaluator:
    """Load a model, and keep it for the next task that Ray runs in this process."""
    return runtime.load(onnx.load_model_from_string(model))


def _play_task(network: bytes | _LiveWeights, starts: Sequence[Setup], task: _SelfPlayTask) -> _SelfPlayTaskResult:
    """Play a task's games, on a node of the cluster."""
    player = SelfPlay(task.config, starts[0].variant, starts)
    player.resignation = FixedResignation(task.resign_at)
    parts: list[Games] = []
    starts_asked = itertools.count()
    request = GameRequest(
        name=task.player_name,
        seed=task.seed,
        store=parts.append,
        games=task.games,
        # A task that begins late plays one game, so that even the shortest run gets some.
        goes_on=lambda: next(starts_asked) == 0 or time.time() < task.time_limit.last_start,
        last_move=task.time_limit.last_move,
    )
    if isinstance(network, _LiveWeights):
        layout = find_layout(network.layout)
        live_play = kind_of_layout(layout).live_play
        assert live_play
        player.play(live_play.open_network(layout, network.arrays), request)
    else:
        player.play(_load_model(network, task.config.chosen_runtime()), request)
    observations = list(player.resignation.observations)
    return _SelfPlayTaskResult(parts=parts, evaluations=player.evaluations, observations=observations)


def _has_succeeded(future: Future[_SelfPlayTaskResult]) -> bool:
    return future.done() and future.exception() is None


class ClusterSelfPlay(SelfPlay):
    """A player whose `play_model` and `play_live` send the games to a cluster."""

    is_local = False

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
        self._play_tasks(lambda: shared_model, request)

    def play_live(self, network: LiveNetwork, request: GameRequest) -> None:
        """Give each task the weights that the network had at most a moment before the task began."""
        shared_weights = None
        due = 0.0

        def recent_weights() -> object:
            nonlocal shared_weights, due
            if time.monotonic() >= due:
                shared_weights = self._cluster.share(_LiveWeights(network.layout.name, network.arrays))
                due = time.monotonic() + _SECONDS_BETWEEN_WEIGHTS
            return shared_weights

        self._play_tasks(recent_weights, request)

    def _play_tasks(self, shared_network: Callable[[], object], request: GameRequest) -> None:
        """Keep the cores busy. They get their next task before a result is stored, which may mean training on it."""
        shared_starts = self._cluster.share(self.starts)
        task_numbers = itertools.count()
        games_left = request.games or math.inf
        running: set[Future[_SelfPlayTaskResult]] = set()
        results: collections.deque[Future[_SelfPlayTaskResult]] = collections.deque()
        has_games = False
        try:
            while running or results or (games_left and request.goes_on()):
                done, running = wait(running, timeout=0 if results else _POLL_SECONDS, return_when=FIRST_COMPLETED)
                results.extend(done)
                capacity = self._capacity()  # Nodes may join or die at any time.
                # If the results pile up, the cores pause.
                while max(len(running), len(results) - 1) < capacity.tasks and games_left and request.goes_on():
                    even_share = games_left / (capacity.tasks - len(running))
                    task = self._task(request, next(task_numbers), capacity.threads_per_task, even_share)
                    resources = {"cores": capacity.threads_per_task, "gpus": int(self._on_gpus)}
                    running.add(self._cluster.submit(_play_task, shared_network(), shared_starts, task, **resources))
                    games_left -= task.games
                if results:
                    has_games |= self._take_results(results, request)
                elif has_games and time.time() > request.time_limit.last_result:
                    log.warning("The time is up, so %d task(s) that have not answered are left behind.", len(running))
                    break
        finally:
            # After an error or Ctrl-C, the games that have arrived are still stored.
            for future in [*results, *running]:
                for part in future.result().parts if _has_succeeded(future) else []:
                    (request.rescue or request.store)(part)

    def _task(self, request: GameRequest, number: int, threads: int, max_games: float) -> _SelfPlayTask:
        games_per_thread = self.config.parallel_games or GAMES_PER_THREAD[self._on_gpus]
        return _SelfPlayTask(
            config=self._task_config(threads),
            resign_at=self.resignation.threshold,
            player_name=request.name,
            seed=[*request.seed, number],
            games=math.ceil(min(max_games, _GAMES_PER_SLOT * threads * games_per_thread)),
            time_limit=request.time_limit,
        )

    def _take_results(self, results: collections.deque[Future[_SelfPlayTaskResult]], request: GameRequest) -> bool:
        """Store the first result, or as many as make up a delivery. Return whether they had any game."""
        parts: list[Games] = []
        while results and sum(map(len, parts)) < (request.delivery_games or 1):
            if parts and not _has_succeeded(results[0]):
                break  # Its error is raised by the next call, once these games are safe.
            result = results.popleft().result()
            self.evaluations += result.evaluations
            for observation in result.observations:
                self.resignation.observe(observation.lowest_value, lost=observation.lost)
            parts += result.parts
        for delivery in [join_games(parts)] if parts and request.delivery_games else parts:
            request.store(delivery)
        return bool(parts)

    def _task_config(self, threads: int) -> SelfPlayConfig:
        context = "cuda" if self._on_gpus else CPU
        # Ray shows a task only the GPU that it was given.
        return self.config.model_copy(update={"context": context, "device_id": 0, "cpu_count": threads})

    def _capacity(self) -> _ClusterCapacity:
        """Return what the living nodes can run. A task on a GPU also takes some cores, to walk the trees."""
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
