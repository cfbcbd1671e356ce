"""Gathering one generation's games, from the learner's own self-play and from the workers."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from DeepCrazyhouse.data.games import Games, join_games
from DeepCrazyhouse.data.store.game_store import GameStore
from DeepCrazyhouse.rl.inbox import Inbox

_INBOX_POLL_SECONDS = 0.5


@dataclass(kw_only=True)
class GameCollector:
    """Adds games to one source of the run's dataset, and counts them. A deadline is a time of `time.monotonic`.

    The learner's own games may come in smaller deliveries than a file should hold. They wait until there are
    `games_per_part`, or until nothing has been stored for `hold_seconds`.
    """

    store: GameStore
    source: str
    inbox: Inbox
    games_wanted: int
    games_per_part: int
    hold_seconds: float
    on_games: Callable[[Games], None]  # It is called with all new games as they arrive.
    on_stored: Callable[[float], None]  # It is called with the seconds that storing has taken.
    _held: list[Games] = field(default_factory=list, init=False)
    _last_stored: float = field(default_factory=time.monotonic, init=False)

    def __post_init__(self) -> None:
        self.games = self.store.source(self.source).games  # An interrupted generation has some already.

    @property
    def games_missing(self) -> int:
        return self.games_wanted - self.games

    def needs_more_games(self, deadline: float) -> bool:
        return self.games_missing > 0 and time.monotonic() < deadline

    def hold(self, games: Games) -> None:
        self._held.append(games)

    def take_own_games(self, games: Games) -> None:
        self.hold(games)
        if (
            sum(map(len, self._held)) >= self.games_per_part
            or time.monotonic() >= self._last_stored + self.hold_seconds
        ):
            self.store_held_games()
        self._announce(games)
        self.take_workers_games()

    def take_workers_games(self) -> None:
        began = time.monotonic()

        def announce_stored(games: Games) -> None:
            nonlocal began
            self.on_stored(time.monotonic() - began)
            self._announce(games)
            began = time.monotonic()

        self.inbox.move_to(self.store, self.source, announce_stored)

    def store_held_games(self) -> None:
        if not self._held:
            return
        began = time.monotonic()
        # The list is emptied first, so that an interruption cannot store these games twice.
        games = join_games(self._held)
        self._held = []
        self.store.add(self.source, games)
        self._last_stored = time.monotonic()
        self.on_stored(self._last_stored - began)

    def wait_for_workers(self, deadline: float) -> None:
        while self.needs_more_games(deadline):
            time.sleep(_INBOX_POLL_SECONDS)
            self.take_workers_games()

    def _announce(self, games: Games) -> None:
        self.games += len(games)
        self.on_games(games)
