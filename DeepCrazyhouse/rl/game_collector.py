"""Gathering one generation's games, from the learner's own self-play and from the workers."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.game_store import GameStore
from DeepCrazyhouse.rl.inbox import Inbox

_INBOX_POLL_SECONDS = 0.5


@dataclass(kw_only=True)
class GameCollector:
    """Adds games to one source of the run's dataset, and counts them. A deadline is a time of `time.monotonic`."""

    store: GameStore
    source: str
    inbox: Inbox
    games_wanted: int
    on_new_games: Callable[[int], None]  # It is called with the number of games that have been added.
    games_stored: int = 0

    @property
    def games_missing(self) -> int:
        return self.games_wanted - self.games_stored

    def needs_more_games(self, deadline: float) -> bool:
        return self.games_missing > 0 and time.monotonic() < deadline

    def store_games(self, own_games: Games | None = None) -> None:
        """Store the games that this process has played, if any, and all that wait in the inbox."""
        if own_games:
            self.store.add(self.source, own_games)
        self.inbox.move_to(self.store, self.source)
        new_games = self.store.source(self.source).games - self.games_stored
        if new_games:
            self.games_stored += new_games
            self.on_new_games(new_games)

    def wait_for_workers(self, deadline: float) -> None:
        while self.needs_more_games(deadline):
            time.sleep(_INBOX_POLL_SECONDS)
            self.store_games()
