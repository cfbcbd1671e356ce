"""Self-play on every core of one machine.

Each thread plays its own `ParallelGames` and puts finished games on a queue. The calling thread collects them into
parts, which are the files of a dataset, and hands each part to the caller.
"""

import contextlib
import itertools
import math
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import onnx

from crazyengine.cores import usable_cores
from crazyengine.rules.variants import playable_variants
from crazyengine.search.forest import Evaluator
from DeepCrazyhouse.arena.openings import BOOK_PLIES, book_openings, sampled_openings
from DeepCrazyhouse.data.games import Games, Setup
from DeepCrazyhouse.rl.selfplay.config import Precision, SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.game_record import PlayedGame, pack_games
from DeepCrazyhouse.rl.selfplay.parallel_games import ParallelGames
from DeepCrazyhouse.rl.selfplay.resignation import Resignation

_MAX_BOOK_POSITIONS = 5000
_CHESS960_POSITIONS = 960
_SECONDS_PER_PART = 60  # the longest time that a finished game waits to be stored

# Each thread puts its finished games on such a queue, and None when it ends.
_GameQueue = queue.SimpleQueue[PlayedGame | None]


def _starting_positions(config: SelfPlayConfig, variant: str) -> list[Setup]:
    """The distinct positions that a game may start from."""
    if config.book:
        book = config.book.expanduser()
        boards = book_openings(_MAX_BOOK_POSITIONS, variant, book, plies=BOOK_PLIES, seed=0, chess960=config.chess960)
    elif config.chess960:
        boards = sampled_openings(_CHESS960_POSITIONS, variant, None, plies=0, seed=0, chess960=True)
    else:
        boards = [rules.board_class() for rules in playable_variants(variant)]
    setups = [Setup(str(board.uci_variant), board.fen(), board.chess960) for board in boards]
    return list(dict.fromkeys(setups))


class GameRequest(NamedTuple):
    """Which games to play, and where they go. A game that has started is always played to its end."""

    name: str  # the player's name in the games' tags
    seed: Sequence[int]  # These numbers are appended to the config's seed.
    store: Callable[[Games], object]  # It is called on the calling thread with each part of finished games.
    games: int | None = None  # how many games to start; None sets no limit
    goes_on: Callable[[], bool] = lambda: True  # A game starts only while this returns True.


class SelfPlay:
    """Plays games with one network after another, and keeps the threshold of resigning between them."""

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
        finished: _GameQueue = queue.SimpleQueue()

        def may_start() -> bool:
            return request.goes_on() and (request.games is None or next(game_numbers) < request.games)

        def play_on_thread(thread: int) -> int:
            """Returns the number of positions that the thread evaluated."""
            try:
                rng = np.random.default_rng([config.seed, *request.seed, thread])
                games = ParallelGames(evaluator, config, slots, self.starts, self.resignation, rng)
                while not stop.is_set() and games.fill_slots(may_start):
                    for game in games.play_round():
                        finished.put(game)
                return games.evaluations
            except BaseException:
                stop.set()
                raise
            finally:
                finished.put(None)

        with ThreadPoolExecutor(threads) as pool:
            try:
                futures = [pool.submit(play_on_thread, thread) for thread in range(threads)]
                self._store_in_parts(finished, threads, request)
                self.evaluations += sum(future.result() for future in futures)
            finally:
                stop.set()

    def _store_in_parts(self, finished: _GameQueue, threads: int, request: GameRequest) -> None:
        """Store the games that arrive on the queue, until every thread has ended."""
        running_threads = threads
        unstored: list[PlayedGame] = []
        due = time.monotonic() + _SECONDS_PER_PART
        try:
            while running_threads:
                with contextlib.suppress(queue.Empty):
                    game = finished.get(timeout=1)
                    if game is None:
                        running_threads -= 1
                    else:
                        unstored.append(game)
                if unstored and (len(unstored) >= self.config.games_per_part or time.monotonic() >= due):
                    # The list is emptied first, so that an interruption cannot store these games twice.
                    part = unstored
                    unstored = []
                    due = time.monotonic() + _SECONDS_PER_PART
                    request.store(pack_games(part, request.name))
        finally:
            for _ in range(finished.qsize()):
                game = finished.get()
                if game is not None:
                    unstored.append(game)
            if unstored:
                request.store(pack_games(unstored, request.name))
