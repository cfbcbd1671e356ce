"""The games that one thread plays at once."""

from collections.abc import Callable, Sequence

import numpy as np

from crazyengine.rules.outcome import DRAW, LOSS, ONGOING
from crazyengine.search.forest import BYTES_PER_SIMULATION, Evaluator
from crazyengine.search.selfplay import MovePlan, SelfPlayForest
from DeepCrazyhouse.data.games import Setup
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.game_record import PlayedGame
from DeepCrazyhouse.rl.selfplay.resignation import Resignation


class ParallelGames:
    def __init__(
        self,
        evaluator: Evaluator,
        config: SelfPlayConfig,
        slots: int,
        starts: Sequence[Setup],
        resignation: Resignation,
        rng: np.random.Generator,
    ) -> None:
        self._config, self._starts, self._resignation, self._rng = config, starts, resignation, rng
        memory = slots * max(config.simulations, config.fast_simulations) * 4 * BYTES_PER_SIMULATION
        self.forest = SelfPlayForest(evaluator, slots, memory, 1, config.search_settings())
        self._games: list[PlayedGame | None] = [None] * slots

    def fill(self, may_start: Callable[[], bool]) -> bool:
        """Start a game in each free slot while that is allowed. Returns whether any game is going on."""
        for t, game in enumerate(self._games):
            if game is None and may_start():
                self._start(t)
        return any(self._games)

    def _start(self, t: int) -> None:
        config, rng = self._config, self._rng
        setup, threshold = self._starts[rng.integers(len(self._starts))], self._resignation.threshold
        opening = int(rng.integers(min(config.opening_plies + 1, config.max_plies)))
        self._games[t] = PlayedGame(
            setup, opening, threshold, threshold is None or rng.random() < config.play_out_share
        )
        self.forest.start_game(t, setup.position)

    def _orders(self, fast: bool) -> MovePlan:
        config = self._config
        plies = np.array([len(game.moves) - game.opening_plies if game else 0 for game in self._games])
        playing, opening = np.array([game is not None for game in self._games]), plies < 0
        searching, halving = playing & ~opening, config.search == "gumbel"
        return MovePlan(
            np.where(opening, 1, playing * (config.fast_simulations if fast else config.simulations)),
            searching * (config.considered_moves if halving else 0),
            searching & (not halving and not fast),
            # Gumbel search draws its move by its own noise.
            np.where(opening, 1.0, (plies < config.temperature_plies) * (0.0 if halving else config.temperature)),
        )

    def play_round(self) -> list[PlayedGame]:
        """Make a move in every game, and return those that end."""
        # All games move fast or none does, so that their searches end together and the batches stay full.
        fast = self._rng.random() < self._config.fast_share
        orders = self._orders(fast)
        self.forest.search(orders, self._rng, self._config.dirichlet_alpha)
        played = self.forest.play_moves(orders, self._rng)
        rows = zip(self._games, *(column.tolist() for column in played[:4]), strict=True)
        finished = []
        for t, (game, move, value, outcome, width) in enumerate(rows):
            if game:
                searched = len(game.moves) >= game.opening_plies
                target = played.target_moves[t, :width].copy(), played.target_weights[t, :width].copy()
                game.add(move, value if searched else None, target if searched and not fast else None)
                if self._ends(game, outcome):
                    self._games[t] = None
                    if any(len(moves) for moves, _ in game.targets):
                        finished.append(game)
                    else:
                        self._start(t)  # it has nothing to teach, so it does not count
        return finished

    def _ends(self, game: PlayedGame, outcome: int) -> bool:
        if outcome != ONGOING:
            game.end(game.side(len(game.moves)), outcome, "normal")
        elif game.would_resign is not None and not game.plays_out:
            game.end(game.would_resign, LOSS, "resignation")
        elif len(game.moves) >= self._config.max_plies:
            game.end(0, DRAW, "length limit")
        if game.ending and game.plays_out:
            for side in range(2):
                self._resignation.observe(game.lowest_value(side), game.has_lost(side))
        return bool(game.ending)
