"""Self-play on every core of one machine.

Each thread plays its own `ParallelGames` and puts finished games on a queue. The calling thread is one of them.
Between its rounds it packs the games into deliveries, and hands each to the caller. So a caller that trains on one
takes one core from the games for just that long.
"""

import collections
import itertools
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np
import onnx

from crazyengine.cores import usable_cores
from crazyengine.interfaces import Evaluator
from crazyengine.rules.lookup import playable_variants
from crazyengine.rules.variants import variant_of
from DeepCrazyhouse.arena.openings import BOOK_PLIES, book_openings, sampled_openings
from DeepCrazyhouse.data.games import Games, Setup
from DeepCrazyhouse.kinds.base import LiveNetwork
from DeepCrazyhouse.rl.selfplay.config import Precision, SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.game_record import PlayedGame, pack_games
from DeepCrazyhouse.rl.selfplay.parallel_games import ParallelGames
from DeepCrazyhouse.rl.selfplay.resignation import Resignation

# Continuous training gets new games so many at a time, or after this time if they come slowly or from a worker.
CONTINUOUS_DELIVERY_GAMES = 128
CONTINUOUS_DELIVERY_SECONDS = 5

_MAX_BOOK_POSITIONS = 5000
_CHESS960_POSITIONS = 960
_SECONDS_PER_PART = 60  # the longest time that a finished game waits to be stored
_POLL_SECONDS = 0.02
_OVERTIME_SHARE = 0.02
_SECONDS_TO_DELIVER = 1
_MAX_DELIVERIES_WAITING = 4  # Beyond this the other threads pause, since a kill would lose the games that wait.


def _starting_positions(config: SelfPlayConfig, variant: str) -> list[Setup]:
    """The distinct positions that a game may start from."""
    if config.book:
        book = config.book.expanduser()
        boards = book_openings(_MAX_BOOK_POSITIONS, variant, book, plies=BOOK_PLIES, seed=0, chess960=config.chess960)
    elif config.chess960:
        boards = sampled_openings(_CHESS960_POSITIONS, variant, None, plies=0, seed=0, chess960=True)
    else:
        boards = [rules.board_class() for rules in playable_variants(variant)]
    setups = [Setup(variant_of(board).name, board.fen(), board.chess960) for board in boards]
    return list(dict.fromkeys(setups))


class TimeLimit(NamedTuple):
    """When the tasks on a cluster must end. These are times of `time.time`, which other machines share."""

    last_start: float = math.inf  # No game starts later.
    last_move: float = math.inf  # The games that are still in progress are dropped.
    last_result: float = math.inf  # The command stops waiting, unless it has no game at all.

    @classmethod
    def of_run(cls, minutes: float | None, deadline: float) -> "TimeLimit":
        """Return the limit for a run of so many minutes, whose last game starts at the `time.monotonic` `deadline`."""
        if not minutes:
            return cls()
        last_start = time.time() + deadline - time.monotonic()
        overtime = _OVERTIME_SHARE * 60 * minutes
        return cls(last_start, last_start + overtime, last_start + overtime + max(overtime, _SECONDS_TO_DELIVER))


class GameRequest(NamedTuple):
    """Which games to play, and where they go."""

    name: str  # the player's name in the games' tags
    seed: Sequence[int]  # These numbers are appended to the config's seed.
    store: Callable[[Games], object]  # It is called on the calling thread with each delivery of finished games.
    games: int | None = None  # how many games to start; None sets no limit
    goes_on: Callable[[], bool] = lambda: True  # A game starts only while this returns True.
    # By default, games are delivered `games_per_part` at a time, and at least once a minute.
    delivery_games: int | None = None
    delivery_seconds: float | None = None
    rescue: Callable[[Games], object] | None = None  # After an error or Ctrl-C, it takes the place of `store`.
    time_limit: TimeLimit = TimeLimit()  # Other machines cannot call `goes_on`, and are told this.
    last_move: float = math.inf  # Once any game has ended, no round begins that would end after this `time.time`.


class _FinishedGames:
    """Any thread may add games. The calling thread delivers them."""

    def __init__(self, request: GameRequest, config: SelfPlayConfig) -> None:
        self.waiting: collections.deque[PlayedGame] = collections.deque()
        self.has_any = False
        self._request = request
        self._delivery_games = request.delivery_games or config.games_per_part
        self._delivery_seconds = request.delivery_seconds or _SECONDS_PER_PART
        self._due = time.monotonic() + self._delivery_seconds

    @property
    def is_backed_up(self) -> bool:
        return len(self.waiting) > _MAX_DELIVERIES_WAITING * self._delivery_games

    def add(self, games: Sequence[PlayedGame]) -> None:
        if games:
            self.waiting.extend(games)
            self.has_any = True

    def hand_over_due(self) -> None:
        for _ in range(len(self.waiting) // self._delivery_games):
            self._hand_over(self._delivery_games, self._request.store)
        if time.monotonic() >= self._due:
            self.hand_over_all(self._request.store)

    def hand_over_all(self, receiver: Callable[[Games], object]) -> None:
        if self.waiting:
            self._hand_over(len(self.waiting), receiver)

    def _hand_over(self, games: int, receiver: Callable[[Games], object]) -> None:
        # The games leave the queue first, so that an interruption cannot store them twice.
        delivery = [self.waiting.popleft() for _ in range(games)]
        self._due = time.monotonic() + self._delivery_seconds
        receiver(pack_games(delivery, self._request.name))


class SelfPlay:
    """Plays games with one network after another, and keeps the threshold of resigning between them."""

    is_local = True  # Whether it plays in this process.

    def __init__(self, config: SelfPlayConfig, variant: str, starts: Sequence[Setup] = ()) -> None:
        """Games begin from `starts`, or by default from the positions that the config names."""
        self.config = config
        self.starts = starts or _starting_positions(config, variant)
        self.resignation = Resignation(max_threshold=config.resign_value, max_false_share=config.max_false_resignations)
        self.evaluations = 0  # the positions evaluated in all calls so far

    def precision(self) -> Precision:
        """Which of a generation's two model files this player needs."""
        return self.config.chosen_precision()

    def play_model(self, model: onnx.ModelProto, request: GameRequest) -> None:
        """Load a model in the config's runtime, and play the requested games with it."""
        self.play(self.config.chosen_runtime().load(model), request)

    def play_live(self, network: LiveNetwork, request: GameRequest) -> None:
        """Play with a network whose weights `request.store` may change."""
        self.play(network, request)

    def play(self, evaluator: Evaluator, request: GameRequest) -> None:
        """Play the requested games. Several threads call the evaluator at once.

        After an error or Ctrl-C, the games that had already ended are still stored.
        """
        config = self.config
        runtime = config.chosen_runtime()
        threads = config.cpu_count or runtime.threads(usable_cores())
        slots = config.parallel_games or runtime.games_per_thread
        if request.games:
            slots = min(slots, math.ceil(request.games / threads))
            threads = min(threads, request.games)
        game_numbers = itertools.count()  # Threads may take its next number without a lock.
        stop = threading.Event()
        finished = _FinishedGames(request, config)

        def may_start() -> bool:
            return request.goes_on() and (request.games is None or next(game_numbers) < request.games)

        def wait_for_caller() -> None:
            while finished.is_backed_up and not stop.is_set():
                time.sleep(_POLL_SECONDS)

        def play_on_thread(thread: int, between_rounds: Callable[[], None]) -> int:
            """Returns the number of positions that the thread evaluated."""
            try:
                rng = np.random.default_rng([config.seed, *request.seed, thread])
                games = ParallelGames(evaluator, config, slots, self.starts, self.resignation, rng)
                while not stop.is_set() and games.fill_slots(may_start):
                    began = time.time()
                    finished.add(games.play_round())
                    round_seconds = time.time() - began
                    between_rounds()
                    if finished.has_any and time.time() + round_seconds > request.last_move:
                        break
                return games.evaluations
            except BaseException:
                stop.set()
                raise

        with ThreadPoolExecutor(threads) as pool:
            try:
                futures = [pool.submit(play_on_thread, thread, wait_for_caller) for thread in range(1, threads)]
                self.evaluations += play_on_thread(0, between_rounds=finished.hand_over_due)
                while wait(futures, timeout=_POLL_SECONDS).not_done:
                    finished.hand_over_due()
                self.evaluations += sum(future.result() for future in futures)
                finished.hand_over_all(request.store)
            finally:
                stop.set()
                finished.hand_over_all(request.rescue or request.store)
