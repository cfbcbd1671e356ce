"""Reading a game that has null moves, or faults inside its variations, for a reader who wants to see what there is."""

from collections.abc import Iterator
from typing import NamedTuple

import chess.pgn

from crazyengine.errors import InputError
from DeepCrazyhouse.data.pgn.documents import move_in, movetext_tokens, parse_movetext


class RepairedGame(NamedTuple):
    game: chess.pgn.Game
    faults: list[str]  # The word at which each faulty variation ends.


class _OpenLine(NamedTuple):
    board: chess.Board
    first_token: int


def repair_game(movetext: str, start: chess.Board) -> RepairedGame:
    """Read moves, and keep what cannot be played of a variation as a comment.

    Raises InputError for a fault in the main line, without which the game would be another.
    """
    lines = [_OpenLine(start.copy(stack=False), 0)]
    kept: list[str] = []
    faults = []
    tokens = iter(movetext_tokens(movetext))
    for token in tokens:
        try:
            _follow(token, lines, len(kept))
            kept.append(token)
        except ValueError as error:
            if len(lines) == 1:
                raise InputError(str(error)) from None
            faults.append(token)
            line = lines.pop()
            rest = [token, *_rest_of_variation(tokens, depth=1 + (token == "("))]
            if line.board.move_stack:
                kept += [_as_comment(rest), ")"]
            else:
                kept[line.first_token :] = [_as_comment(kept[line.first_token + 1 :] + rest)]
    return RepairedGame(parse_movetext(" ".join(kept), start), faults)


def _follow(token: str, lines: list[_OpenLine], index: int) -> None:
    """Apply a token to the lines that are open. Raises ValueError if it cannot stand there."""
    board = lines[-1].board
    if token == "(":
        if not board.move_stack:
            raise InputError("a variation follows no move")
        before = board.copy(stack=1)
        before.pop()
        lines.append(_OpenLine(before.copy(), index))
    elif token == ")":
        if len(lines) > 1:
            lines.pop()
    elif not token.startswith("{") and (san := move_in(token)):
        move = board.parse_san(san)
        if not move and board.is_check():
            raise InputError("a side in check cannot pass")
        board.push(move)


def _rest_of_variation(tokens: Iterator[str], depth: int) -> Iterator[str]:
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if not depth:
            return
        yield token


def _as_comment(tokens: list[str]) -> str:
    return "{Not playable: " + " ".join(token.strip("{}") for token in tokens) + "}"
