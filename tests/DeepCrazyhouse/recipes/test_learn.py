"""`learn`: its rules, its folder, and how it goes on."""

import json
import random
import shutil
import time
from pathlib import Path

import chess
import chess.pgn
import pytest

from DeepCrazyhouse import InputError, bundled_games
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.nets.model_files import metadata_of_file
from DeepCrazyhouse.recipes.learn import rules
from DeepCrazyhouse.recipes.learn.inputs import fingerprints, open_games
from DeepCrazyhouse.recipes.learn.record import LearnRecord
from DeepCrazyhouse.storage import read_record
from driving import bundled_text, cli_json, convert, invoke, made_once, read_games, saved_step, start, wait_for
from scored_positions import as_binpack, as_bullet, as_epd, as_lichess, as_plain, random_chain


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    def make(folder):
        return invoke("learn", bundled_games(), "-o", folder, "--minutes", 0.02)

    return made_once(tmp_path_factory, "learnt", make)


def test_it_trains_then_plays_itself_then_says_how_strong_it_is(learnt):
    result = json.loads((learnt / "result.json").read_text())
    assert (result["games"], result["positions"]) == tuple(
        map(invoke("info", learnt / "data").get, ("games", "positions"))
    )
    assert (Path(result["model"]).name, Path(result["quantized_model"]).name) == ("model.onnx", "model-int8.onnx")
    assert (learnt / "model-int8.onnx").read_bytes() == (learnt / "rl/model-int8.onnx").read_bytes()
    assert int(metadata_of_file(learnt / "rl/generations/0000.onnx")["earlier_samples"]) > 0
    strength = result["strength"]
    assert strength["opponent"] == "bundled:crazyhouse"
    assert strength["elo_low"] < strength["elo"] < strength["elo_high"] < -400
    assert invoke("info", learnt)["strength"] == invoke("report", learnt)["strength"] == strength


def test_the_same_command_does_nothing_more(learnt):
    before = (learnt / "learn.json").read_bytes()
    for games in ([bundled_games()], []):
        assert invoke("learn", *games, "-o", learnt, "--minutes", 0.02)["games"] == json.loads(before)["games"]
    assert (learnt / "learn.json").read_bytes() == before


def test_other_games_and_another_variant_are_refused(learnt, pgn_file):
    manifest = (learnt / "data/dataset.json").read_bytes()
    with pytest.raises(InputError, match="began with other games"):
        invoke("learn", pgn_file, "-o", learnt, "--minutes", 1)
    with pytest.raises(InputError, match="learns crazyhouse, not chess"):
        invoke("learn", "-o", learnt, "--minutes", 1, "--variant", "chess")
    assert (learnt / "data/dataset.json").read_bytes() == manifest


def test_bad_input_is_refused_at_once(tmp_path, data, run, pgn_file):
    for arguments, message in [
        (["--variant", "xiangqi"], "not played"),
        ([tmp_path / "missing.pgn"], "does not exist"),
        ([data, pgn_file], "must be named alone"),
        ([data, "--variant", "chess"], "holds crazyhouse games"),
        (["--minutes", "inf"], "above 0"),
        (["-o", run], "in the way"),
    ]:
        with pytest.raises(InputError, match=message):
            invoke("learn", "-o", tmp_path / "out", "--minutes", 5, *arguments)
    assert not (tmp_path / "out/rl").exists()


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.binpack", as_binpack),
        ("a.plain", as_plain),
        ("a.txt", as_bullet),
        ("a.epd", as_epd),
        ("a.jsonl", as_lichess),
    ],
)
def test_every_form_of_positions_is_read_until_there_are_enough(tmp_path, name, write):
    folder = tmp_path / "in"
    folder.mkdir()
    for number in range(3):
        content = write(random_chain("chess", seed=number, plies=30))
        (folder / f"{number}{name}").write_bytes(content if isinstance(content, bytes) else content.encode())
    dataset = open_games([str(folder)], tmp_path / "data", None, positions=40)
    assert sum(part.positions for part in dataset.parts()) == 60
    assert len(set(fingerprints([str(folder)]))) == 3


def test_an_input_is_known_by_its_content(tmp_path):
    for name, text in {"a.pgn": "1. e4 1-0", "moved.pgn": "1. e4 1-0", "changed.pgn": "1. d4 1-0"}.items():
        (tmp_path / name).write_text(text)
    original, moved, changed = (fingerprints([str(tmp_path / f"{name}.pgn")]) for name in ("a", "moved", "changed"))
    assert original == moved != changed


def test_a_users_dataset_of_the_same_games_is_left_alone(tmp_path, pgn_file):
    convert(pgn_file, tmp_path / "data", min_plies=50)
    with pytest.raises(InputError, match="is in the way"):
        invoke("learn", pgn_file, "-o", tmp_path, "--minutes", 1)


def test_the_verdict_lapses_when_rl_finds_a_better_network(learnt):
    record = read_record(learnt / "learn.json", LearnRecord)
    assert record.current_strength(learnt)
    record.generation += 1
    assert record.current_strength(learnt) is None


def random_game(rng):
    board = chess.Board()
    while board.ply() < 100 and (moves := list(board.legal_moves)):
        board.push(rng.choice(moves))
    game = chess.pgn.Game.from_board(board)
    game.headers["Result"] = board.result() if board.is_checkmate() else "1/2-1/2"
    return str(game)


def test_too_few_games_are_not_trained_on(data):
    assert rules.train_settings(Dataset(data), seconds=600) is None


@pytest.mark.slow
def test_random_moves_are_not_trained_on(tmp_path, caplog):
    rng = random.Random(1)
    (tmp_path / "random.pgn").write_text("\n\n".join(random_game(rng) for _ in range(400)))
    convert(tmp_path / "random.pgn", tmp_path / "data", dataset_type="auto")
    dataset = Dataset(tmp_path / "data")
    assert dataset.positions("train") > 30_000
    assert rules.train_settings(dataset, seconds=600) is None


@pytest.mark.slow
def test_scores_without_moves_are_learnt_and_reported(tmp_path):
    lines = []
    for game in read_games(bundled_text()[:900_000].decode()):
        board = game.board()
        for move in game.mainline_moves():
            lead = len(board.pockets[chess.WHITE]) - len(board.pockets[chess.BLACK])
            lines.append(f"{board.fen()} | {100 * lead} | 0.5\n")
            board.push(move)
    (tmp_path / "bullet.txt").write_text("".join(lines))
    result = invoke("learn", tmp_path / "bullet.txt", "-o", tmp_path, "--minutes", 0.05)
    assert (result["variant"], result["positions"]) == ("crazyhouse", pytest.approx(len(lines), rel=0.02))
    assert result["train"]["value_loss"] > 0 == result["train"]["policy_loss"]
    assert result["rl"]["settings"]["warmup_steps"] == 50
    assert "to move; value" in Path(invoke("report", tmp_path / "train")["file"]).read_text("utf-8")


@pytest.mark.slow
def test_a_killed_job_goes_on_and_can_be_moved_and_made_longer(tmp_path):
    folder = tmp_path / "job"
    arguments = ["learn", bundled_games(), "-o", folder, "--minutes", 0.3]
    for has_come_far_enough in (lambda: saved_step(folder / "train"), (folder / "rl/rl.json").exists):
        process = start(*arguments)
        wait_for(has_come_far_enough, process)
        process.kill()
        process.wait()
    assert (folder / "model-int8.onnx").read_bytes() == (folder / "train/model-int8.onnx").read_bytes()
    first = cli_json(*arguments)
    assert first["train"]["policy_acc"] > 0.25

    moved = shutil.move(folder, tmp_path / "moved")
    began = time.monotonic()
    longer = cli_json("learn", "-o", moved, "--minutes", 0.8)
    assert longer["train"] == first["train"]
    assert longer["rl"]["games"] > first["rl"]["games"]
    assert 0 < longer["rl"]["seconds"] - first["rl"]["seconds"] < time.monotonic() - began
