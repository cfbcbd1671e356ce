"""Stored games as PGN."""

from collections.abc import Iterator

import chess.engine
import chess.pgn

from crazyengine.rules.boards import move_to_chess
from DeepCrazyhouse.data.dataset import Dataset
from DeepCrazyhouse.data.games import MATE, MAX_CENTIPAWNS, NO_EVAL, RESULTS, Games
from DeepCrazyhouse.data.parts import read_games
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.ragged import starts_of

_RESULT_TEXTS = {result: text for text, result in RESULTS.items()}


def _score(stored: int) -> chess.engine.PovScore:
    if abs(stored) <= MAX_CENTIPAWNS:
        return chess.engine.PovScore(chess.engine.Cp(stored), chess.WHITE)
    return chess.engine.PovScore(chess.engine.Mate((MATE if stored > 0 else -MATE) - stored), chess.WHITE)


def pgn_games(games: Games) -> Iterator[chess.pgn.Game]:
    for row, (start, tags_start) in enumerate(zip(starts_of(games.lengths), starts_of(games.tag_lengths), strict=True)):
        setup, moves = games.setups[games.setup_ids[row]], slice(start, start + games.lengths[row])
        game = chess.pgn.Game()
        game.headers.update(parse_tags(games.tags[tags_start : tags_start + games.tag_lengths[row]].tobytes()))
        game.headers["Result"] = _RESULT_TEXTS[games.results[row]]
        game.setup(setup.board())
        node: chess.pgn.GameNode = game
        scores = games.evals[moves].tolist()
        for ply, move in enumerate(games.moves[moves].tolist()):
            node = node.add_variation(move_to_chess(move, setup.chess960))
            if scores and scores[ply] != NO_EVAL:
                node.set_eval(_score(scores[ply]))
        yield game


def dump_dataset(dataset: Dataset, split: str | None = None) -> Iterator[str]:
    """The text of each game of a split, or of all."""
    for part in dataset.parts(split and dataset.first_split(split)):
        for game in pgn_games(read_games(dataset.open(part), with_tags=True)):
            yield game.accept(chess.pgn.StringExporter())
