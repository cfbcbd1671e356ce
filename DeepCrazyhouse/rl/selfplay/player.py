"""Self-play on every core."""

import contextlib
import itertools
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
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.game_record import PlayedGame, pack_games
from DeepCrazyhouse.rl.selfplay.parallel_games import ParallelGames
from DeepCrazyhouse.rl.selfplay.resignation import Resignation

_BOOK_OPENINGS, _CHESS960_STARTS = 5000, 960
_SECONDS_PER_PART = 60  # the longest that a finished game waits to be stored


def _starts(config: SelfPlayConfig, variant: str) -> list[Setup]:
    if config.book:
        boards = book_openings(_BOOK_OPENINGS, variant, config.book.expanduser(), BOOK_PLIES, 0, config.chess960)
    elif config.chess960:
        boards = sampled_openings(_CHESS960_STARTS, variant, None, 0, 0, chess960=True)
    else:
        boards = [own.board_class() for own in playable_variants(variant)]
    return list(dict.fromkeys(Setup(str(board.uci_variant), board.fen(), board.chess960) for board in boards))


class GameRequest(NamedTuple):
    """Start so many `games`, or fewer if `goes_on` says so, and play them to the end."""

    name: str  # of the player
    seed: Sequence[int]
    store: Callable[[Games], object]  # gets the games in parts, on the calling thread
    games: int | None = None
    goes_on: Callable[[], bool] = lambda: True


class SelfPlay:
    """It outlives a network, to keep what it has learnt about resigning."""

    def __init__(self, config: SelfPlayConfig, variant: str, starts: Sequence[Setup] = ()) -> None:
        self.config, self.evaluations = config, 0
        self.starts = starts or _starts(config, variant)
        self.resignation = Resignation(config.resign_value, config.max_false_resignations)

    def precision(self) -> str:
        """Which of a generation's files it wants."""
        return self.config.chosen_precision()

    def play_model(self, model: onnx.ModelProto, order: GameRequest) -> None:
        self.play(self.config.chosen_runtime().load(model), order)

    def play(self, evaluator: Evaluator, order: GameRequest) -> None:
        """After an error or Ctrl-C, the games that had ended are still stored. Threads call the evaluator at once."""
        config, runtime, tickets, ended = (
            self.config,
            self.config.chosen_runtime(),
            itertools.count(),
            threading.Event(),
        )
        name, seed, store, count, goes_on = order
        threads = config.cpu_count or runtime.threads(usable_cores())
        slots = config.parallel_games or runtime.games_per_thread
        if count:
            threads, slots = min(threads, count), min(slots, -(-count // threads))
        results: queue.SimpleQueue[PlayedGame | None] = queue.SimpleQueue()

        def may_start() -> bool:
            return goes_on() and (count is None or next(tickets) < count)

        def work(number: int) -> int:
            try:
                rng = np.random.default_rng([config.seed, *seed, number])
                table = ParallelGames(evaluator, config, slots, self.starts, self.resignation, rng)
                while not ended.is_set() and table.fill(may_start):
                    for game in table.play_round():
                        results.put(game)
                return table.forest.evaluations
            except BaseException:
                ended.set()
                raise
            finally:
                results.put(None)

        with ThreadPoolExecutor(threads) as pool, contextlib.ExitStack() as stack:
            stack.callback(ended.set)
            tables = [pool.submit(work, number) for number in range(threads)]
            self._collect(results, threads, lambda games: store(pack_games(games, name)))
            self.evaluations += sum(table.result() for table in tables)

    def _collect(
        self, results: queue.SimpleQueue[PlayedGame | None], tables: int, store: Callable[[list[PlayedGame]], object]
    ) -> None:
        """Until every table has said None."""
        waiting: list[PlayedGame] = []
        due = time.monotonic() + _SECONDS_PER_PART
        try:
            while tables:
                with contextlib.suppress(queue.Empty):
                    if game := results.get(timeout=1):
                        waiting.append(game)
                    else:
                        tables -= 1
                if waiting and (len(waiting) >= self.config.games_per_part or time.monotonic() >= due):
                    part, waiting, due = waiting, [], time.monotonic() + _SECONDS_PER_PART
                    store(part)
        finally:
            waiting += filter(None, (results.get() for _ in range(results.qsize())))
            if waiting:
                store(waiting)
