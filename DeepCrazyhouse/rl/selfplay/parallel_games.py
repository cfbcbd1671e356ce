"""The games that one thread plays at once.

Each game has a slot, which is one search tree of the thread's forest. In a round, every game searches and makes one
move. The trees are searched together, so the network evaluates one leaf of every game in a batch.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from crazyengine.interfaces import Evaluator
from crazyengine.rules.outcome import DRAW, ONGOING, WIN
from crazyengine.rules.position import BLACK, WHITE
from crazyengine.search.forest import BYTES_PER_SIMULATION
from crazyengine.search.selfplay import MovePlan, SelfPlayForest
from DeepCrazyhouse.data.games import Setup
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.endings import ending_of, must_defend
from DeepCrazyhouse.rl.selfplay.game_record import (
    ENDED_BY_LENGTH,
    ENDED_BY_RESIGNATION,
    ENDED_BY_RULES,
    PlayedGame,
    first_side,
)
from DeepCrazyhouse.rl.selfplay.resignation import Resignation
from DeepCrazyhouse.rl.selfplay.score_sheets import ScoreSheets

_SEARCHES_PER_TREE = 4  # A tree has room for this many searches, because it keeps the subtree of the move it plays.


class _GameStart(NamedTuple):
    setup: Setup
    threshold: float | None  # the threshold of resigning when the game began
    plays_out: bool  # whether the game goes on past that threshold, to show if resigning would have been right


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
        self._games: dict[int, _GameStart] = {}  # by slot
        self._last_games: dict[int, PlayedGame] = {}  # by slot
        self._sheets = ScoreSheets(slots, config.max_plies)
        self._has_game = np.zeros(slots, bool)
        self._opening_plies = np.zeros(slots, np.int64)  # So many first moves are drawn from the policy.
        self._resigns_at = np.zeros(slots)  # It is minus infinity in a game that is played out.
        self._defends = np.zeros(slots, bool)  # The side to move stands worse in an ending.
        simulations = max(config.simulations, config.fast_simulations) * config.defence_factor
        memory = slots * _SEARCHES_PER_TREE * simulations * BYTES_PER_SIMULATION
        self._forest = SelfPlayForest(evaluator, slots, memory, leaves=1, settings=config.search_settings())

    @property
    def evaluations(self) -> int:
        """The number of positions that the network has evaluated."""
        return self._forest.evaluations

    def fill_slots(self, may_start: Callable[[], bool]) -> bool:
        """Start a game in each free slot for which `may_start` agrees. Returns whether any game is in progress."""
        for slot in np.flatnonzero(~self._has_game).tolist():
            if may_start():
                self._start_game(slot)
        return bool(self._games)

    def play_round(self) -> list[PlayedGame]:
        """Make one move in every game, and return the games that end with it."""
        config = self._config
        # All games move fast or none does, so that their searches end together and the batches stay full.
        is_fast = self._rng.random() < config.fast_share
        plan = self._plan_moves(is_fast)
        self._forest.search(plan, self._rng, config.dirichlet_alpha)
        played = self._forest.play_moves(plan, self._rng, config.target_moves)

        is_in_opening = self._sheets.plies < self._opening_plies
        played.values[is_in_opening] = np.nan
        played.target_lengths[is_in_opening | is_fast] = 0
        self._defends = must_defend(played)
        self._sheets.write(np.flatnonzero(self._has_game), played)

        resigns = played.values <= self._resigns_at
        is_over = (played.outcomes != ONGOING) | resigns | (self._sheets.plies >= config.max_plies)
        finished = []
        for slot in np.flatnonzero(is_over & self._has_game).tolist():
            game = self._end_game(slot, played.outcomes.item(slot), resigns=resigns.item(slot))
            if len(game.sheet.target_moves):
                finished.append(game)
                self._last_games[slot] = game
            else:
                self._start_game(slot)  # Nothing can be learnt from the game, so another takes its place.
        return finished

    def _start_game(self, slot: int) -> None:
        config = self._config
        last_game = self._last_games.pop(slot, None)
        wants_ending = config.ending_share and self._rng.random() < config.ending_share
        ending = ending_of(last_game, self._rng) if last_game and wants_ending else None
        setup = ending or self._starts[self._rng.integers(len(self._starts))]
        self._opening_plies[slot] = self._rng.integers(min(config.opening_plies + 1, config.max_plies))

        # An ending is there to be won on the board, and says nothing about resigning in other games.
        threshold = self._resignation.threshold
        plays_out = not ending and (threshold is None or self._rng.random() < config.play_out_share)
        self._resigns_at[slot] = -np.inf if ending or plays_out else threshold
        self._games[slot] = _GameStart(setup=setup, threshold=threshold, plays_out=plays_out)
        self._has_game[slot] = True
        self._defends[slot] = False
        self._forest.start_game(slot, setup.position)

    def _plan_moves(self, is_fast: bool) -> MovePlan:
        """Decide how each game finds its next move. An empty slot gets no simulations."""
        config = self._config
        plies_after_opening = self._sheets.plies - self._opening_plies
        is_in_opening = self._has_game & (plies_after_opening < 0)
        searches = self._has_game & ~is_in_opening
        simulations = config.fast_simulations if is_fast else config.simulations
        # Gumbel search needs no temperature, because its own noise varies the move.
        uses_gumbel = searches & (config.search == "gumbel")
        uses_puct = searches & ~uses_gumbel
        is_drawn_from_visits = uses_puct & (plies_after_opening < config.temperature_plies)
        search_simulations = searches * simulations * np.where(self._defends, config.defence_factor, 1)
        search_temperatures = np.where(is_drawn_from_visits, config.temperature, 0.0)
        return MovePlan(
            # One simulation only evaluates the root, so an opening move is drawn from the tempered priors.
            simulations=np.where(is_in_opening, 1, search_simulations),
            considered_moves=np.where(uses_gumbel, config.considered_moves, 0),
            dirichlet_noise=uses_puct & (not is_fast),
            temperatures=np.where(is_in_opening, config.opening_temperature, search_temperatures),
        )

    def _end_game(self, slot: int, outcome: int, *, resigns: bool) -> PlayedGame:
        """Free a slot and return its game. The `outcome` is that of the rules, for the side that would move next."""
        start = self._games.pop(slot)
        self._has_game[slot] = False
        sheet = self._sheets.take(slot)
        if outcome != ONGOING:
            termination = ENDED_BY_RULES
        elif resigns:
            termination = ENDED_BY_RESIGNATION
            outcome = WIN
        else:
            termination = ENDED_BY_LENGTH
            outcome = DRAW
        next_side = (first_side(start.setup) + len(sheet.moves)) % 2
        game = PlayedGame(
            setup=start.setup,
            sheet=sheet,
            result=int(outcome if next_side == WHITE else -outcome),
            termination=termination,
            checked_threshold=start.threshold if start.plays_out else None,
        )
        if start.plays_out:
            for side in (WHITE, BLACK):
                self._resignation.observe(game.lowest_value(side), lost=game.has_lost(side))
        return game
