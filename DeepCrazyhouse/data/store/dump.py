"""Turning stored games back into PGN."""

import textwrap
from collections.abc import Iterator

import chess.engine
import chess.pgn

from crazyengine.rules.boards import move_to_chess
from crazyengine.rules.moves import NO_MOVE
from DeepCrazyhouse.data.games import MATE, MAX_CENTIPAWNS, NO_EVAL, RESULT_TEXTS, Games
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.xiangqi.rules import coordinates

_LINE_WIDTH = 80


def _set_eval(node: chess.pgn.GameNode, stored: int) -> None:
    """Write a stored evaluation into a node's comment, unless it is NO_EVAL."""
    if stored == NO_EVAL:
        return
    score: chess.engine.Score
    if abs(stored) <= MAX_CENTIPAWNS:
        score = chess.engine.Cp(stored)
    elif stored > 0:
        score = chess.engine.Mate(MATE - stored)
    else:
        score = chess.engine.Mate(-MATE - stored)
    node.set_eval(chess.engine.PovScore(score, chess.WHITE))


def pgn_games(games: Games) -> Iterator[chess.pgn.Game]:
    """Yield the games as python-chess's, with their tags and evaluations. They must not be xiangqi games."""
    starts = starts_of(games.lengths)
    for row, tag_section in enumerate(games.tag_sections()):
        setup = games.setups[games.setup_ids[row]]
        game = chess.pgn.Game()
        game.headers.update(parse_tags(tag_section))
        game.headers["Result"] = RESULT_TEXTS[games.results[row]]
        game.setup(setup.board())
        if len(games.first_evals):
            _set_eval(game, int(games.first_evals[row]))
        plies = slice(starts[row], starts[row] + games.lengths[row])
        evals = games.evals[plies].tolist()
        node: chess.pgn.GameNode = game
        for ply, move in enumerate(games.moves[plies].tolist()):
            if move == NO_MOVE:
                break
            node = node.add_variation(move_to_chess(move, setup.chess960))
            if evals:
                _set_eval(node, evals[ply])
        yield game


def _xiangqi_texts(games: Games) -> Iterator[str]:
    """Yield xiangqi games, which python-chess cannot write, as PGN with moves in coordinates."""
    move_lists = games.move_lists()
    for row, tag_section in enumerate(games.tag_sections()):
        tags = parse_tags(tag_section)
        tags["Variant"] = "Xiangqi"
        tags["FEN"] = games.setups[games.setup_ids[row]].fen
        tags["Result"] = RESULT_TEXTS[games.results[row]]
        words = []
        for ply, move in enumerate(move_lists[row].tolist()):
            if ply % 2 == 0:
                words.append(f"{ply // 2 + 1}.")
            words.append(coordinates(move))
        words.append(tags["Result"])
        header = "".join(f'[{name} "{value}"]\n' for name, value in tags.items())
        movetext = textwrap.fill(" ".join(words), _LINE_WIDTH, break_on_hyphens=False)
        yield f"{header}\n{movetext}"


def game_texts(games: Games) -> Iterator[str]:
    """Yield the PGN text of each game."""
    if games.is_xiangqi:
        return _xiangqi_texts(games)
    return (game.accept(chess.pgn.StringExporter()) for game in pgn_games(games))


def dump_dataset(dataset: Dataset, split: str | None = None) -> Iterator[str]:
    """Yield the PGN text of each game of a split, or of the whole dataset. Raises InputError for an empty split."""
    if split:
        split = dataset.first_split(split)
    for part in dataset.parts(split):
        yield from game_texts(dataset.games(part, with_tags=True))
