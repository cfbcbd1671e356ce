"""Reading a piece of PGN text as the converter does, without any files."""

from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.reader import read_chunk
from DeepCrazyhouse.data.store.dump import pgn_games
from driving import uci_moves
from random_games import to_pgn


def read(text, variant="chess", letters=None, **filters):
    raw = text.encode() if isinstance(text, str) else text
    return read_chunk(Chunk(raw, at_end=True), variant, Filters(**filters), letters)


def moves(text, **options):
    """Return the moves of each kept game in UCI notation."""
    return [uci_moves(game) for game in pgn_games(read(text, **options).games)]


def verdicts(text, **options):
    """Return "kept" or the skip reason for each game."""
    return [reasons.NAMES[code] for code in read(text, **options).reasons]


def written_in(notation, game):
    """Return the PGN of a board's game, with each move written by `notation(board, move)`."""
    board = game.root().copy()
    words = []
    for move in game.move_stack:
        words.append(notation(board, move))
        board.push(move)
    tags = to_pgn(game).partition("\n\n")[0]
    return f"{tags}\n\n{' '.join(words)} 1-0"
