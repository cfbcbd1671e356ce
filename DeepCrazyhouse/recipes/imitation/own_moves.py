"""The moves that are a player's own: the openings that they show, and what a model makes of their positions."""

import collections
import itertools
from collections.abc import Iterator

import chess

from crazyengine.player.persons import Choice, Openings
from crazyengine.player.searcher import Searcher, TreeSetup
from crazyengine.player.styles import Style
from crazyengine.rules.boards import EncodedGame, move_to_chess
from crazyengine.search.forest import BYTES_PER_SIMULATION
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.progress import log, progress_bar

_OPENING_MOVES = 15
_HALF_LIFE_IN_GAMES = 100  # People change their openings, so a game that is so much older counts half as much.
_MAX_OPENING_GAMES = 2000
_MIN_WEIGHT_OF_A_GAME = 0.05
_GAMES_IN_LOCKSTEP = 64

Turn = tuple[EncodedGame, int]  # A game, which the next turn changes, and the move that the player made there.


def turns_of(games: Games, row: int) -> Iterator[Turn]:
    """Yield the player's turns in one of the games. The opponents' moves are those that are masked."""
    game = EncodedGame(games.setups[games.setup_ids[row]].board())
    start = starts_of(games.lengths)[row]
    for ply in range(start, start + games.lengths[row]):
        move = int(games.moves[ply])
        if not (len(games.masked) and games.masked[ply]):
            yield game, move
        game.push(move_to_chess(move, game.board.chess960))


def named_turn(board: chess.Board, move: int) -> tuple[str, str]:
    """Return a position and a move as `Openings` spell them."""
    return board.epd(), move_to_chess(move, board.chess960).uci()


def openings_of(games: Games) -> Openings:
    """Return the player's openings, from games of which the oldest comes first.

    A game counts up to the first position that no other has, since the rest is unlikely to come again.
    """
    lines = [
        [named_turn(game.board, move) for game, move in itertools.islice(turns_of(games, row), _OPENING_MOVES)]
        for row in range(len(games))[::-1][:_MAX_OPENING_GAMES]
    ]
    games_with_position = collections.Counter(epd for line in lines for epd in dict(line))
    openings: dict[str, dict[str, float]] = collections.defaultdict(dict)
    for age, line in enumerate(lines):
        weight = max(0.5 ** (age / _HALF_LIFE_IN_GAMES), _MIN_WEIGHT_OF_A_GAME)
        for epd, move in line:
            openings[epd][move] = round(openings[epd].get(move, 0) + weight, 3)
            if games_with_position[epd] == 1:
                break
    return dict(openings)


def choices_in(games: Games, style: Style) -> Iterator[tuple[Choice, int]]:
    """Yield, for each of the player's turns, what the style's person chooses from, and the move that was made."""
    assert style.person
    memory = _GAMES_IN_LOCKSTEP * style.nodes * BYTES_PER_SIMULATION
    setup = TreeSetup(style.person.proposer, None, memory, leaves=1, slots=_GAMES_IN_LOCKSTEP)
    searcher = Searcher.of(setup.for_style(style), log.warning)
    with progress_bar("comparing moves", total=games.positions, unit=" moves", leave=False, delay=1) as bar:
        for first in range(0, len(games), _GAMES_IN_LOCKSTEP):
            rows = range(len(games))[first : first + _GAMES_IN_LOCKSTEP]
            for turn_of_each in itertools.zip_longest(*(turns_of(games, row) for row in rows)):
                turns = {slot: turn for slot, turn in enumerate(turn_of_each) if turn}
                choices = searcher.choices({slot: game for slot, (game, _) in turns.items()}, style)
                yield from ((choices[slot], move) for slot, (_, move) in turns.items())
                bar.update(len(turns))


def share_predicted(games: Games, style: Style) -> float:
    """Return the share of the player's moves that the style's person is likeliest to play."""
    assert style.person
    caution = style.person.caution
    predicted = sum(
        choice.lines[choice.chances(caution, temperature=0).argmax()].moves[0] == move
        for choice, move in choices_in(games, style)
    )
    return predicted / games.positions
