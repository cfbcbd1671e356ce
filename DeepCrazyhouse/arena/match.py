"""Playing a match: each opening twice, with the colours swapped."""

import contextlib
import queue
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import chess

from crazyengine.cores import usable_cores
from crazyengine.rules.variants import EVERY
from DeepCrazyhouse.arena.game import Game, TimeControl
from DeepCrazyhouse.arena.players import Entrant, Player
from DeepCrazyhouse.nets.runtimes import Runtime

Pair = tuple[Game, Game]
"""The first player has White in the first game and Black in the second."""


def _play(
    players: Sequence[Player], games: Iterator[tuple[int, Game]], slots: int
) -> Iterator[tuple[int, Game] | None]:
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
    a: Entrant, b: Entrant, openings: Sequence[chess.Board], control: TimeControl | None, workers: int | None
) -> Generator[Pair]:
    """A pair of games for each opening, in their order, so that stopping early does not favour short games.

    Models that play by nodes do so in many games at once. Closing the generator ends the match.
    """
    runtime, variants = Runtime(a.device if a.device == b.device else "cpu"), {board.uci_variant for board in openings}
    variant = EVERY if len(variants) > 1 else str(variants.pop())
    workers = min(workers or runtime.threads(usable_cores()), 2 * len(openings))
    share = -(-2 * len(openings) // workers)
    slots = 1 if control or a.is_engine or b.is_engine else min(runtime.games_per_thread, share)
    finished: queue.SimpleQueue[tuple[int, Game] | BaseException] = queue.SimpleQueue()
    ended = threading.Event()

    def work(first: int, players: list[Player]) -> None:
        games = ((n, Game(openings[n // 2], control)) for n in range(first, 2 * len(openings), workers))
        try:
            for numbered in _play(players, games, slots):
                if ended.is_set():
                    return
                if numbered:
                    finished.put(numbered)
        except BaseException as error:
            finished.put(error)

    with contextlib.ExitStack() as stack:
        # Everyone is seated first, so that no engine starts up while another's clock runs.
        tables = [
            [stack.enter_context(contextlib.closing(entrant.seat(slots, variant))) for entrant in (a, b)]
            for _ in range(workers)
        ]
        pool = stack.enter_context(ThreadPoolExecutor(workers))
        stack.callback(ended.set)
        for first, players in enumerate(tables):
            pool.submit(work, first, players)
        done: dict[int, Game] = {}
        for number in range(0, 2 * len(openings), 2):
            while number not in done or number + 1 not in done:
                item = finished.get()
                if isinstance(item, BaseException):
                    raise item
                done[item[0]] = item[1]
            yield done.pop(number), done.pop(number + 1)
