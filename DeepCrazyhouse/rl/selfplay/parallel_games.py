"""The games that one thread plays at once.

Each game has a slot, which is one search tree of the thread's forest. In a round, every game searches and makes one
move. The trees are searched together, so the network evaluates one leaf of every game in a batch.
"""

from collections.abc import Callable, Sequence

import numpy as np

from crazyengine.rules.outcome import DRAW, LOSS, ONGOING
from crazyengine.rules.position import BLACK, WHITE
from crazyengine.search.forest import BYTES_PER_SIMULATION, Evaluator
from crazyengine.search.selfplay import MovePlan, SelfPlayForest
from DeepCrazyhouse.data.games import Setup
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.game_record import (
    ENDED_BY_LENGTH,
    ENDED_BY_RESIGNATION,
    ENDED_BY_RULES,
    PlayedGame,
    PolicyTarget,
)
from DeepCrazyhouse.rl.selfplay.resignation import Resignation

_SEARCHES_PER_TREE = 4  # A tree has room for this many searches, because it keeps the subtree of the move it plays.


class ParallelGames:
    """Call `fill_slots` and `play_round` in turn, until no game is left."""

    def __init__(
        self,
        evaluator: Evaluator,
        config: SelfPlayConfig,
        slots: int,
        starts: Sequence[Setup],
        resignation: Resignation,
        rng: np.random.Generator,
    ) -> None:
        self._config = config
        self._starts = starts
        self._resignation = resignation
        self._rng = rng
        self._games: list[PlayedGame | None] = [None] * slots
        simulations = max(config.simulations, config.fast_simulations)
        memory = slots * _SEARCHES_PER_TREE * simulations * BYTES_PER_SIMULATION
        self._forest = SelfPlayForest(evaluator, slots, memory, leaves=1, settings=config.search_settings())

    @property
    def evaluations(self) -> int:
        """The number of positions that the network has evaluated."""
        return self._forest.evaluations

    def fill_slots(self, may_start: Callable[[], bool]) -> bool:
        """Start a game in each free slot for which `may_start` agrees. Returns whether any game is in progress."""
        for slot, game in enumerate(self._games):
            if game is None and may_start():
                self._start_game(slot)
        return any(self._games)

    def play_round(self) -> list[PlayedGame]:
        """Make one move in every game, and return the games that end with it."""
        # All games move fast or none does, so that their searches end together and the batches stay full.
        is_fast = self._rng.random() < self._config.fast_share
        plan = self._plan_moves(is_fast)
        self._forest.search(plan, self._rng, self._config.dirichlet_alpha)
        played = self._forest.play_moves(plan, self._rng)

        finished = []
        for slot, game in enumerate(self._games):
            if game is None:
                continue
            value = None
            target = None
            if not game.is_in_opening:
                value = played.values.item(slot)
                if not is_fast:
                    length = played.target_lengths.item(slot)
                    target = PolicyTarget(
                        moves=played.target_moves[slot, :length].copy(),
                        weights=played.target_weights[slot, :length].copy(),
                    )
            game.add(played.moves.item(slot), value, target)
            self._end_if_over(game, played.outcomes.item(slot))
            if game.termination:
                self._observe_for_resignation(game)
                self._games[slot] = None
                if game.has_targets:
                    finished.append(game)
                else:
                    self._start_game(slot)  # Nothing can be learnt from the game, so another takes its place.
        return finished

    def _start_game(self, slot: int) -> None:
        config = self._config
        setup = self._starts[self._rng.integers(len(self._starts))]
        opening_plies = int(self._rng.integers(min(config.opening_plies + 1, config.max_plies)))
        threshold = self._resignation.threshold
        plays_out = threshold is None or self._rng.random() < config.play_out_share
        self._games[slot] = PlayedGame(setup, opening_plies=opening_plies, resign_at=threshold, plays_out=plays_out)
        self._forest.start_game(slot, setup.position)

    def _plan_moves(self, is_fast: bool) -> MovePlan:
        """Decide how each game finds its next move. An empty slot gets no simulations."""
        config = self._config
        simulations = config.fast_simulations if is_fast else config.simulations
        slots = len(self._games)
        plan = MovePlan(
            simulations=np.zeros(slots, np.int64),
            considered_moves=np.zeros(slots, np.int64),
            dirichlet_noise=np.zeros(slots, bool),
            temperatures=np.zeros(slots, np.float64),
        )
        for slot, game in enumerate(self._games):
            if game is None:
                continue
            if game.is_in_opening:
                # One simulation only evaluates the root, so the move is drawn from the tempered priors.
                plan.simulations[slot] = 1
                plan.temperatures[slot] = 1.0
            elif config.search == "gumbel":
                # Gumbel search needs no temperature, because its own noise varies the move.
                plan.simulations[slot] = simulations
                plan.considered_moves[slot] = config.considered_moves
            else:
                plan.simulations[slot] = simulations
                plan.dirichlet_noise[slot] = not is_fast
                if len(game.moves) < game.opening_plies + config.temperature_plies:
                    plan.temperatures[slot] = config.temperature
        return plan

    def _end_if_over(self, game: PlayedGame, outcome: int) -> None:
        """The `outcome` is what the rules say after the latest move, for the side that would move next."""
        if outcome != ONGOING:
            game.end(side=game.side_to_move, result=outcome, termination=ENDED_BY_RULES)
        elif game.would_resign is not None and not game.plays_out:
            game.end(side=game.would_resign, result=LOSS, termination=ENDED_BY_RESIGNATION)
        elif len(game.moves) >= self._config.max_plies:
            game.end(side=WHITE, result=DRAW, termination=ENDED_BY_LENGTH)

    def _observe_for_resignation(self, game: PlayedGame) -> None:
        if game.plays_out:
            for side in (WHITE, BLACK):
                self._resignation.observe(game.lowest_value(side), lost=game.has_lost(side))
