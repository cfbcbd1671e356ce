"""Games without a Variant tag that were read as the wrong variant."""

import functools
import random

import chess.variant
import pytest

from driving import convert


@functools.cache
def untagged_games(variant):
    """Return random games that prefer captures, which is where the variants' rules differ."""
    rng = random.Random(0)
    texts = []
    for _ in range(8):
        board = chess.variant.find_variant(variant)()
        for _ in range(50):
            moves = list(board.legal_moves)
            if not moves:
                break
            captures = [move for move in moves if board.is_capture(move)]
            board.push(rng.choice(captures if captures and rng.random() < 0.7 else moves))
        texts.append(f'[Event "E"]\n\n{board.root().variation_san(board.move_stack)} 1-0\n\n')
    return "".join(texts)


@pytest.mark.parametrize(
    ("variant", "other"),
    [("crazyhouse", "chess"), ("chess", "crazyhouse"), ("chess", "antichess"), ("atomic", "chess"), ("chess", "horde")],
)
def test_the_file_of_another_variant_is_named(variant, other, tmp_path, caplog):
    (tmp_path / "own.pgn").write_text(untagged_games(variant))
    (tmp_path / "other.pgn").write_text(untagged_games(other))
    for _ in range(2):
        caplog.clear()
        convert([tmp_path / "own.pgn", tmp_path / "other.pgn"], tmp_path / "d", variant=variant)
        assert f"other.pgn looks like {other}" in caplog.text
        assert "own.pgn looks like" not in caplog.text


def test_a_tag_raises_no_suspicion(tmp_path, caplog):
    (tmp_path / "tagged.pgn").write_text(untagged_games("chess").replace("[Event", '[Variant "Crazyhouse"]\n[Event'))
    convert(tmp_path, tmp_path / "d", variant="crazyhouse")
    assert "looks like" not in caplog.text
