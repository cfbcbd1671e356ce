"""Stored games as PGN."""

import textwrap
from collections.abc import Iterator

import chess.engine
import chess.pgn

from crazyengine.rules.boards import move_to_chess
from DeepCrazyhouse.data.games import MATE, MAX_CENTIPAWNS, NO_EVAL, RESULTS, Games
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.xiangqi.rules import coordinates

_RESULT_TEXTS = {result: text for text, result in RESULTS.items()}


def _score(stored: int) -> chess.engine.PovScore:
    if abs(stored) <= MAX_CENTIPAWNS:
        return chess.engine.PovScore(chess.engine.Cp(stored), chess.WHITE)
    return chess.engine.PovScore(chess.engine.Mate((MATE if stored > 0 else -MATE) - stored), chess.WHITE)


def _xiangqi_texts(games: Games) -> Iterator[str]:
    rows = zip(
        games.tag_sections(),
        games.setup_ids,
        games.results,
        games.move_lists(),
        strict=True,
    )
    for section, setup, result, moves in rows:
        tags = parse_tags(section) | {
            "Variant": "Xiangqi",
            "FEN": games.setups[setup].fen,
            "Result": _RESULT_TEXTS[result],
        }
        words = [f"{f'{ply // 2 + 1}. ' * (1 - ply % 2)}{coordinates(move)}" for ply, move in enumerate(moves.tolist())]
        header = "".join(f'[{name} "{value}"]\n' for name, value in tags.items())
        yield f"{header}\n{textwrap.fill(' '.join([*words, tags['Result']]), 80, break_on_hyphens=False)}"


def pgn_games(games: Games) -> Iterator[chess.pgn.Game]:
    for row, (start, section) in enumerate(zip(starts_of(games.lengths), games.tag_sections(), strict=True)):
        setup, moves = games.setups[games.setup_ids[row]], slice(start, start + games.lengths[row])
        game = chess.pgn.Game()
        game.headers.update(parse_tags(section))
        game.headers["Result"] = _RESULT_TEXTS[games.results[row]]
        game.setup(setup.board())
        if len(games.first_evals) and games.first_evals[row] != NO_EVAL:
            game.set_eval(_score(int(games.first_evals[row])))
        node: chess.pgn.GameNode = game
        scores = games.evals[moves].tolist()
        for ply, move in enumerate(games.moves[moves].tolist()):
            node = node.add_variation(move_to_chess(move, setup.chess960))
            if scores and scores[ply] != NO_EVAL:
                node.set_eval(_score(scores[ply]))
        yield game


def game_texts(games: Games) -> Iterator[str]:
    if games.is_xiangqi:
        return _xiangqi_texts(games)
    return (game.accept(chess.pgn.StringExporter()) for game in pgn_games(games))


def dump_dataset(dataset: Dataset, split: str | None = None) -> Iterator[str]:
    """The text of each game of a split, or of all."""
    for part in dataset.parts(split and dataset.first_split(split)):
        yield from game_texts(dataset.games(part, with_tags=True))
