"""The evaluation of a game's first position, which no move leads to."""

import dataclasses
import zipfile

import chess
import numpy as np
import pytest

from crazyengine.kinds import find_layout
from crazyengine.rules.boards import move_from_chess
from DeepCrazyhouse.data.games import MATE, NO_EVAL, NO_RESULT, Games, Setup, UnpackedGame
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import GameStore
from DeepCrazyhouse.data.store.manifest import ConversionSettings
from DeepCrazyhouse.data.store.part_reader import open_part
from DeepCrazyhouse.data.store.parts import PartWriter
from DeepCrazyhouse.data.store.planes import add_planes, read_planes
from DeepCrazyhouse.rl.selfplay.game_record import PlayedGame, pack_games
from DeepCrazyhouse.rl.selfplay.score_sheets import ScoreSheet
from driving import stored_games

START = Setup("chess", chess.STARTING_FEN, False)
BLACK_STARTS = Setup("chess", "4k3/4p3/8/8/8/8/4P3/4K3 b - - 0 1", False)
FOR_WHITE = [10, 20, 30, 3 - MATE, 50, NO_EVAL]
FOR_SIDE_TO_MOVE = [10, -20, 30, MATE - 3, 50, NO_EVAL]


def moves_of(setup, text):
    board = setup.board()
    moves = []
    for san in text.split():
        moves.append(move_from_chess(board.parse_san(san), board))
        board.push_san(san)
    return moves


def labelled(evals):
    lines = [(START, "e4 e5 Nf3"), (BLACK_STARTS, "e5 e4"), (START, "d4")]
    games = Games.of([UnpackedGame(setup, moves_of(setup, text), NO_RESULT, b"") for setup, text in lines])
    return games.labelled(evals, [(np.array([move]), np.ones(1)) for move in games.moves])


def test_it_is_stored_counted_selected_and_dumped(tmp_path):
    games = labelled(FOR_WHITE)
    GameStore(tmp_path, "chess", 0).add("labelled", games)
    dataset = Dataset(tmp_path)
    assert dataset.samples(dataset.parts()[0]).evals.tolist() == FOR_SIDE_TO_MOVE
    assert dataset.describe()["evals"] == 5
    assert samples_of(games.select(np.array([2, 1]))).evals.tolist() == [NO_EVAL, MATE - 3, 50]
    first, second, third = stored_games(tmp_path)
    assert [node.eval().white().score() for node in (first, first.next())] == [10, 20]
    assert second.eval().white().mate() == -3
    assert third.eval() is None


def test_the_planes_format_keeps_it(tmp_path):
    games = labelled(FOR_WHITE)
    layout = find_layout(None, "chess")
    part = PartWriter(games, {})
    add_planes(part, games, layout, ConversionSettings(), "labelled")
    (tmp_path / "part.zip").write_bytes(part.to_bytes())
    assert read_planes(open_part(tmp_path / "part.zip"), layout, 6).evals.tolist() == FOR_SIDE_TO_MOVE


def test_games_without_one_store_no_array_for_it(tmp_path):
    games = labelled([NO_EVAL, 20, 30, NO_EVAL, 50, NO_EVAL])
    (tmp_path / "part.zip").write_bytes(PartWriter(games, {}).to_bytes())
    with zipfile.ZipFile(tmp_path / "part.zip") as part:
        assert [name for name in part.namelist() if "evals" in name] == ["evals/0", "evals/.zarray"]


def test_an_array_of_another_length_is_refused():
    with pytest.raises(ValueError, match="first_evals"):
        dataclasses.replace(labelled(FOR_WHITE), first_evals=np.zeros(2, np.int16)).check("chess")


def test_self_play_keeps_it():
    moves = np.array(moves_of(BLACK_STARTS, "e5 e4"))
    sheet = ScoreSheet(moves, np.array([0.5, -0.25]), np.ones(2, np.int16), moves, np.ones(2))
    game = PlayedGame(setup=BLACK_STARTS, sheet=sheet, result=0, termination="normal")
    evals = samples_of(pack_games([game], "test")).evals
    assert np.tanh(evals / 543) == pytest.approx([0.5, -0.25], abs=0.01)
