"""Playing a match: each opening twice, with the colours swapped."""

import contextlib
import itertools
import queue
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import chess

from crazyengine.cores import usable_cores
from crazyengine.rules.variants import ALL_VARIANTS
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.players import Player, PlayerSpec
from DeepCrazyhouse.arena.time_control import TimeControl
from DeepCrazyhouse.nets.runtimes import THREADS_PER_GPU, Runtime

_FEWEST_GAMES_PER_TABLE = 16

Pair = tuple[Game, Game]
"""The first player has White in the first game and Black in the second."""


_Table = Iterator[tuple[int, Game] | None]
"""Two players and their share of the games, as `_play` yields them."""


def _play(players: Sequence[Player], games: Iterator[tuple[int, Game]], slots: int) -> _Table:
    """Yields each numbered game as it ends, and None after every move. Player 0 has White in the even games."""
    active: dict[int, tuple[int, Game]] = {}
    while True:
        for slot in range(slots):
            if slot not in active and (numbered := next(games, None)):
                active[slot] = numbered
        if not active:
            return
        for side, player in enumerate(players):
            turn = {slot: game for slot, (number, game) in active.items() if game.board.turn == (number % 2 == side)}
            if turn:
                player.move(turn)
            yield from (active.pop(slot) for slot, game in turn.items() if game.is_over)
            yield None


def play_match(
    a: PlayerSpec,
    b: PlayerSpec,
    openings: Sequence[chess.Board],
    control: TimeControl | None = None,
    workers: int | None = None,
) -> Generator[Pair]:
    """A pair of games for each opening, in their order, so that stopping early does not favour short games.

    Models that play by nodes do so in many games at once, and the games are the same for any number of workers.
    Closing the generator ends the match.
    """
    runtime = Runtime(a.device if a.device == b.device else "cpu")
    variants = {board.uci_variant for board in openings}
    variant = ALL_VARIANTS if len(variants) > 1 else str(variants.pop())
    chess960 = any(board.chess960 for board in openings)
    game_count = 2 * len(openings)
    workers = workers or runtime.threads(usable_cores())
    table_count = min(workers, game_count)
    slots = None
    if not (control or a.is_engine or b.is_engine):
        if a.depends_on_batch or b.depends_on_batch:
            # The batches must be the same for any number of workers, and large enough to be worth a call.
            table_count = min(THREADS_PER_GPU, -(-game_count // _FEWEST_GAMES_PER_TABLE))
        share = -(-game_count // table_count)
        slots = min(share, a.most_slots(runtime.games_per_thread), b.most_slots(runtime.games_per_thread))
    finished: queue.SimpleQueue[tuple[int, Game] | BaseException] = queue.SimpleQueue()
    ended = threading.Event()
    seated: list[Player] = []

    def work(own: list[_Table]) -> None:
        try:
            for numbered in itertools.chain.from_iterable(itertools.zip_longest(*own)):
                if ended.is_set():
                    return
                if numbered:
                    finished.put(numbered)
        except BaseException as error:
            finished.put(error)

    def end() -> None:
        ended.set()
        for player in seated:
            player.interrupt()

    with contextlib.ExitStack() as stack:
        # Everyone is seated first, so that no engine starts up while another's clock runs.
        tables = []
        for first in range(table_count):
            players = [
                stack.enter_context(contextlib.closing(side.create_player(slots, variant, chess960))) for side in (a, b)
            ]
            seated += players
            games = ((n, Game(openings[n // 2], control)) for n in range(first, game_count, table_count))
            tables.append(_play(players, games, slots or 1))
        pool = stack.enter_context(ThreadPoolExecutor(workers))
        stack.callback(end)
        for worker in range(min(workers, table_count)):
            pool.submit(work, tables[worker::workers])
        done: dict[int, Game] = {}
        for number in range(0, game_count, 2):
            while number not in done or number + 1 not in done:
                item = finished.get()
                if isinstance(item, BaseException):
                    raise item
                done[item[0]] = item[1]
            yield done.pop(number), done.pop(number + 1)
