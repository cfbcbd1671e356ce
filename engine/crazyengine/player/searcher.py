"""From a game to the move to play. The engine and matches both play through this."""

import dataclasses
import math
import os
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import chess
import numpy as np

from crazyengine.interfaces import Evaluator
from crazyengine.jit import KernelLoader, compile_for
from crazyengine.player.depth import simulations_of_depth
from crazyengine.player.persons import Choice, Ideas, ideas_of
from crazyengine.player.reports import MoveInfo, SearchReporter
from crazyengine.player.styles import Style, draw_line
from crazyengine.player.tablebases import TableVerdict
from crazyengine.rules.boards import EncodedGame, move_from_chess, move_to_chess
from crazyengine.search.clock import SearchControl, SearchLimits, think
from crazyengine.search.forest import Forest
from crazyengine.search.lines import Line
from crazyengine.search.mate_search import MateSearch
from crazyengine.tunables import SearchSettings

MEBIBYTE = 1 << 20

_MAX_SHARE_OF_MEMORY = 0.75
_SHARE_OF_TIME_FOR_A_MATE = 0.5
_NODES_BESIDE_A_MATE = 200  # They find the other lines of MultiPV.


class TreeSetup(NamedTuple):
    """All that goes into making a searcher's trees."""

    network: Evaluator
    settings: SearchSettings | None  # None takes the model's own.
    memory: int  # The bytes for all trees.
    leaves: int
    threads: int = 1
    # So many games are searched together. They get no cache, through which one would change another's evaluations.
    slots: int | None = None
    proposer: Evaluator | None = None  # That of a person, whose judge is the `network`.

    @property
    def networks(self) -> tuple[Evaluator, ...]:
        return (self.network, self.proposer) if self.proposer else (self.network,)

    def for_style(self, style: Style) -> "TreeSetup":
        """Return the setup in which a style is played. A person's judge searches with its own constants."""
        if style.person is None:
            return self
        return self._replace(network=style.person.judge, settings=None, proposer=style.person.proposer)


@dataclass(frozen=True, kw_only=True)
class SearchRequest:
    game: EncodedGame  # It has a legal move.
    limits: SearchLimits
    control: SearchControl
    root_moves: Sequence[chess.Move]  # Legal moves. Without any, all are searched.
    verdict: TableVerdict | None
    multipv: int
    style: Style
    rng: np.random.Generator
    overhead: float
    on_report: Callable[[list[MoveInfo]], None]  # It is called from time to time, and last with the result.


def with_node_cap(limits: SearchLimits, nodes: int) -> SearchLimits:
    return dataclasses.replace(limits, nodes=nodes if limits.nodes is None else min(limits.nodes, nodes))


def _mate_asked_for(request: SearchRequest) -> Line | None:
    """Return the line that `go mate` asks for, if an exhaustive search finds it in time."""
    if request.limits.mate is None:
        return None
    control = request.control
    seconds = _SHARE_OF_TIME_FOR_A_MATE * request.limits.seconds(request.overhead)

    def goes_on() -> bool:
        return not control.stopped and (control.held or time.perf_counter() - control.began < seconds)

    game = request.game
    root_moves = [move_from_chess(move, game.board) for move in dict.fromkeys(request.root_moves)]
    mate = MateSearch(game.start, game.moves, goes_on).shortest(request.limits.mate, root_moves)
    if mate is None:
        return None
    return Line(mate.line, visits=1, value=1.0, expectation=1.0, draw=0.0, mate=mate.moves_to_mate)


def _max_memory() -> float:
    """Return the bytes that a search may take. Unix kills a process that takes too many, while Windows refuses them."""
    if not hasattr(os, "sysconf"):
        return math.inf
    return _MAX_SHARE_OF_MEMORY * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _allocate_forest(setup: TreeSetup, notify: Callable[[str], None]) -> Forest:
    """Return a forest with as much of the wanted memory as the machine has, and `notify` the user if that is less."""
    memory = int(min(setup.memory, _max_memory()))
    while True:
        try:
            forest = Forest(
                setup.network,
                size=setup.slots or 1,
                memory=memory,
                leaves=setup.leaves,
                settings=setup.settings,
                cached=setup.slots is None,
                threads=setup.threads,
            )
            break
        except MemoryError:
            if memory <= MEBIBYTE:
                raise
            memory //= 2
    if memory < setup.memory:
        notify(
            f"This machine has no room for a Hash of {setup.memory // MEBIBYTE} MiB. Using {memory // MEBIBYTE} MiB."
        )
    return forest


def proposers_forest(setup: TreeSetup, load_kernel: KernelLoader = compile_for) -> Forest | None:
    """Return trees whose roots get the proposer's plain policy, if there is a proposer."""
    if setup.proposer is None:
        return None
    return Forest(
        setup.proposer,
        size=setup.slots or 1,
        memory=0,
        leaves=1,
        settings=SearchSettings(policy_temperature=1.0, check_prior_floor=0.0),
        cached=False,
        load_kernel=load_kernel,
        finds_mate_in_two=False,
    )


class Searcher:
    """Searches games in a forest. Each has a slot, which is the index of the tree that it keeps from move to move.

    To play a style with a person, it needs that one's `proposals`, and the forest must be the judge's.
    """

    def __init__(self, forest: Forest, proposals: Forest | None, notify: Callable[[str], None]) -> None:
        self.forest = forest
        self._proposals = proposals
        self._notify = notify
        self.reporter: SearchReporter | None = None  # That of the latest search.
        self._style = Style()  # Likewise.

    @classmethod
    def of(cls, setup: TreeSetup, notify: Callable[[str], None]) -> "Searcher":
        return cls(_allocate_forest(setup, notify), proposers_forest(setup), notify)

    def search(self, request: SearchRequest) -> list[MoveInfo]:
        """Search one game in the first slot, and return the lines to show. The first begins with the move to play."""
        # A weak level must not profit from the tree of an analysis.
        if request.style.nodes and request.style != self._style:
            self.forest.clear()
        self._style = request.style
        reporter = SearchReporter(self.forest, request.game.board, request.multipv, request.verdict)
        self.reporter = reporter
        mate = _mate_asked_for(request)
        limits = with_node_cap(request.limits, _NODES_BESIDE_A_MATE) if mate else request.limits
        # The quickest mate need not be among the moves that reach a capture soonest.
        root_moves = request.verdict.moves if request.verdict and not mate else request.root_moves
        only = [move_from_chess(move, request.game.board) for move in root_moves]
        ideas = None if mate else self._ideas({0: request.game}, request.style, only).get(0)
        limits = self._begin(0, request.game, limits, request.style, ideas, only, request.multipv)

        def report_if_due() -> None:
            if reporter.is_due:
                request.on_report(reporter.infos())

        think(self.forest, limits, request.control, request.overhead, on_progress=report_if_due)
        if request.control.abandoned and request.control.stopped:
            self._notify("The input has ended, so the search was cut short.")
        infos = reporter.infos(first=mate or self._line_to_play(0, request.game, request.style, ideas, request.rng))
        request.on_report(infos)
        return infos

    def moves_to_play(
        self, games: Mapping[int, EncodedGame], limits: SearchLimits, style: Style, control: SearchControl
    ) -> dict[int, chess.Move]:
        """Search the games together up to a node limit, and return a move for each slot, or none after a stop."""
        ideas = self._search_together(games, limits, style, control)
        if control.stopped:
            return {}
        lines = {slot: self._line_to_play(slot, game, style, ideas.get(slot)) for slot, game in games.items()}
        return {slot: move_to_chess(lines[slot].moves[0], game.board.chess960) for slot, game in games.items()}

    def choices(self, games: Mapping[int, EncodedGame], style: Style) -> dict[int, Choice]:
        """Search the games together, and return for each slot the moves between which the style's person chooses."""
        ideas = self._search_together(games, SearchLimits(), style, SearchControl())
        return {slot: Choice.of(ideas[slot], self.forest, slot) for slot in games}

    def _search_together(
        self, games: Mapping[int, EncodedGame], limits: SearchLimits, style: Style, control: SearchControl
    ) -> dict[int, Ideas]:
        ideas = self._ideas(games, style)
        for slot, game in games.items():
            self._begin(slot, game, limits, style, ideas.get(slot))
        while self.forest.step() and not control.stopped:
            pass
        return ideas

    def _ideas(self, games: Mapping[int, EncodedGame], style: Style, only: Sequence[int] = ()) -> dict[int, Ideas]:
        """Return what comes to the mind of the style's person in each slot. Without a person, the result is empty."""
        if style.person is None:
            return {}
        assert self._proposals
        for slot, game in games.items():
            self._proposals.set_game(slot, game.start, game.moves)
            self._proposals.begin(slot, simulations=1, only=only)
        self._proposals.run()
        return {
            slot: ideas_of(style.person, game.board, self._proposals.root_moves(slot)) for slot, game in games.items()
        }

    def _begin(
        self,
        slot: int,
        game: EncodedGame,
        limits: SearchLimits,
        style: Style,
        ideas: Ideas | None,
        only: Sequence[int] = (),
        multipv: int = 1,
    ) -> SearchLimits:
        """Begin a search, and return its limits, with the depth and the style's cap as nodes."""
        if limits.depth is not None:
            limits = with_node_cap(limits, simulations_of_depth(limits.depth, self.forest.evaluator))
        if style.nodes:
            limits = with_node_cap(limits, style.nodes)
        if ideas:
            only = list(ideas.priors)
            multipv = len(only)  # Each idea needs a score of its own.
        self.forest.set_game(slot, game.start, game.moves)
        self.forest.begin(slot, limits.simulations, only=only, thorough=multipv > 1, multipv=multipv)
        return limits

    def _line_to_play(
        self, slot: int, game: EncodedGame, style: Style, ideas: Ideas | None, rng: np.random.Generator | None = None
    ) -> Line:
        """Return the best line, or draw one. Without `rng` the game is the seed, so that a match can be repeated."""
        temperature = style.temperature_at(game.board.fullmove_number)
        if not temperature and not ideas:
            return self.forest.lines(slot)[0]
        rng = rng or np.random.default_rng([zlib.crc32(game.board.fen().encode()), *game.moves])
        if style.person and ideas:
            choice = Choice.of(ideas, self.forest, slot)
            return choice.lines[rng.choice(len(choice.lines), p=choice.chances(style.person.caution, temperature))]
        return draw_line(self.forest, slot, temperature, rng)
