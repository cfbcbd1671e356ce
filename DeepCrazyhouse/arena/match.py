"""Playing a match between two players: each opening twice, with the colours swapped.

The games are numbered from zero. Games 2n and 2n + 1 start from opening n, and the first player has White in the even
game. The games are dealt out to shards like cards. A shard has its own two players, and plays its games one at a time
or, if both players are models with a node limit, several in lockstep. Each worker thread takes turns among its shards
and puts the finished games on a queue, from which the caller's thread returns them in order.
"""

import contextlib
import gc
import itertools
import math
import queue
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import chess

from crazyengine.cores import usable_cores
from crazyengine.rules.variants import ALL_VARIANTS, variant_of
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.players import Player, PlayerSpec
from DeepCrazyhouse.arena.time_control import TimeControl
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.runtimes import THREADS_PER_GPU, Runtime

_MIN_GAMES_PER_FIXED_SHARD = 16  # With fewer games, the batches would be too small to be worth a call to a GPU.


class GamePair(NamedTuple):
    """The two games from one opening, named by the first player's colour."""

    as_white: Game
    as_black: Game


class _NumberedGame(NamedTuple):
    number: int
    game: Game

    @property
    def is_first_players_turn(self) -> bool:
        first_players_color = chess.WHITE if self.number % 2 == 0 else chess.BLACK
        return self.game.board.turn == first_players_color


class _Concurrency(NamedTuple):
    """How many games of a match are played at once."""

    workers: int
    shards: int
    slots: int | None  # The games that a shard plays in lockstep, or None if it plays one game at a time.


# A shard is the generator that `_play_shard` returns.
_Shard = Iterator[_NumberedGame | None]
# A worker that fails puts its exception on the queue in place of a game.
_FinishedQueue = queue.SimpleQueue[_NumberedGame | BaseException]


def play_match(
    first: PlayerSpec,
    second: PlayerSpec,
    openings: Sequence[chess.Board],
    time_control: TimeControl | None = None,
    workers: int | None = None,
) -> Generator[GamePair]:
    """Yield a game pair for each opening. Closing the generator ends the match.

    The pairs come in the order of their openings, so that stopping early does not favour short games. With node
    limits, the games are the same for any number of workers.
    """
    game_count = 2 * len(openings)
    concurrency = _choose_concurrency(first, second, game_count, time_control, workers)
    variants = {variant_of(board).name for board in openings}
    variant = ALL_VARIANTS if len(variants) > 1 else variants.pop()
    chess960 = any(board.chess960 for board in openings)

    def new_game(number: int) -> _NumberedGame:
        white, black = (first, second) if number % 2 == 0 else (second, first)
        game = Game(openings[number // 2], white.time_control or time_control, black.time_control or time_control)
        return _NumberedGame(number, game)

    players: list[Player] = []
    finished: _FinishedQueue = queue.SimpleQueue()
    stopping = threading.Event()

    with contextlib.ExitStack() as cleanup:

        def create_player(spec: PlayerSpec) -> Player:
            player = spec.create_player(concurrency.slots, variant, chess960=chess960)
            cleanup.callback(player.close)
            players.append(player)
            return player

        def stop_workers() -> None:
            stopping.set()
            for player in players:
                player.interrupt()

        # All players are created before the first move, so that no engine starts up while another's clock runs.
        shards = []
        for shard_index in range(concurrency.shards):
            numbers = range(shard_index, game_count, concurrency.shards)
            games = map(new_game, numbers)
            first_player = create_player(first)
            second_player = create_player(second)
            shards.append(_play_shard(first_player, second_player, games, slots=concurrency.slots or 1))

        if time_control:
            # A full garbage collection of all that Numba has loaded takes a fifth of a second from somebody's clock.
            gc.freeze()
            cleanup.callback(gc.unfreeze)

        # The clean-up runs in reverse: it stops the workers, waits for them, and then closes the players.
        pool = cleanup.enter_context(ThreadPoolExecutor(concurrency.workers))
        cleanup.callback(stop_workers)
        for worker in range(concurrency.workers):
            pool.submit(_run_shards, shards[worker :: concurrency.workers], finished, stopping)
        yield from _pairs_in_order(finished, game_count)


def _choose_concurrency(
    first: PlayerSpec, second: PlayerSpec, game_count: int, time_control: TimeControl | None, workers: int | None
) -> _Concurrency:
    runtime = Runtime(first.device if first.device == second.device else CPU)
    workers = workers or runtime.threads(usable_cores())
    shards = min(workers, game_count)
    if time_control or first.is_engine or second.is_engine:
        return _Concurrency(workers=shards, shards=shards, slots=None)

    if first.depends_on_batch or second.depends_on_batch:
        # The games repeat only if the batches do, so the shards must not depend on the number of workers.
        shards = min(THREADS_PER_GPU, math.ceil(game_count / _MIN_GAMES_PER_FIXED_SHARD))
    games_per_shard = math.ceil(game_count / shards)
    batch_size = runtime.games_per_thread
    slots = min(games_per_shard, first.max_slots(batch_size), second.max_slots(batch_size))
    return _Concurrency(workers=min(workers, shards), shards=shards, slots=slots)


def _play_shard(first: Player, second: Player, games: Iterator[_NumberedGame], slots: int) -> _Shard:
    """Play the games, up to `slots` at once, and yield each one as it ends.

    It also yields None after each player's turn, so that the worker can go on to another shard or stop.
    """
    active: dict[int, _NumberedGame] = {}
    while True:
        free_slots = [slot for slot in range(slots) if slot not in active]
        active.update(zip(free_slots, games, strict=False))
        if not active:
            return
        for player in (first, second):
            is_first = player is first
            to_move = {slot: entry.game for slot, entry in active.items() if entry.is_first_players_turn == is_first}
            if to_move:
                player.move(to_move)
            for slot, game in to_move.items():
                if game.is_over:
                    yield active.pop(slot)
            yield None


def _run_shards(shards: Sequence[_Shard], finished: _FinishedQueue, stopping: threading.Event) -> None:
    """The work of one thread: advance the shards in turn until all are done or the match is stopped."""
    try:
        rounds = itertools.zip_longest(*shards)  # Each round advances every shard by one step.
        for finished_game in itertools.chain.from_iterable(rounds):
            if stopping.is_set():
                return
            if finished_game is not None:
                finished.put(finished_game)
    except BaseException as error:
        finished.put(error)


def _pairs_in_order(finished: _FinishedQueue, game_count: int) -> Iterator[GamePair]:
    """Sort the games, which finish in any order, into pairs. A worker's exception is raised here."""
    waiting: dict[int, Game] = {}
    for number in range(0, game_count, 2):
        while number not in waiting or number + 1 not in waiting:
            arrival = finished.get()
            if isinstance(arrival, BaseException):
                raise arrival
            waiting[arrival.number] = arrival.game
        yield GamePair(as_white=waiting.pop(number), as_black=waiting.pop(number + 1))
