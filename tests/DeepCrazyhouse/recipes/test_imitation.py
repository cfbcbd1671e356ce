"""Learning one side's moves: `convert --own-moves`, and `imitate`."""

import collections
import gzip
import json
import tempfile
import unicodedata

import chess.engine
import numpy as np
import pytest
from chess.variant import CrazyhouseBoard

from crazyengine import Engine, InputError
from crazyengine.player.persons import JUDGE_NODES
from crazyengine.rules.boards import board_from_position
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.recipes.imitation import job
from driving import invoke, settings_of, stored_games, uci_moves

MOVES = "1. e4 e5 2. Nf3 Nc6 3. Bb5 1-0"
BLACK_STARTS = '[FEN "4k3/8/8/8/8/8/4P3/4K3 b - - 0 1"]\n\n1... Kd7 2. e4 Kd6 1-0'
GAMES = f"""
[White "Ann"] [Black "Bo"] [WhiteElo "1500"] [BlackElo "2500"]\n\n{MOVES}\n
[White "Bo"] [Black "ann"] [WhiteElo "1550"] [BlackElo "1600"]\n\n{MOVES}\n
[White "Bo"] [Black "Cy"] [WhiteElo "2500"]\n\n{MOVES}\n
[White "Bo"] [Black "Ann"] [WhiteElo "1500"] [BlackElo "1900"] {BLACK_STARTS}
"""


@pytest.mark.parametrize("format", ["games", "planes"])
@pytest.mark.parametrize(
    ("flags", "movers"),
    [
        (["--player=Ann"], "wbwbw wbwbw bwb"),
        (["--player=Ann", "--own-moves"], "www bb bb"),
        (["--min-elo=1400", "--max-elo=1700"], "wbwbw"),
        (["--min-elo=1400", "--max-elo=1700", "--own-moves"], "www wbwbw w"),
        (["--player=Ann", "--max-elo=1700", "--own-moves"], "www bb"),
    ],
)
def test_only_the_fitting_sides_moves_become_samples(tmp_path, flags, movers, format):
    (tmp_path / "games.pgn").write_text(GAMES)
    layout = ["--layout=chess-v1"] if format == "planes" else []
    options = ["--split=train", "--format", format, *layout, *flags]
    result = invoke("convert", tmp_path / "games.pgn", "-o", tmp_path / "data", *options)
    assert (result["games"], result["positions"]) == (len(movers.split()), len(movers.replace(" ", "")))
    dataset = Dataset(tmp_path / "data")
    (part,) = dataset.parts()
    turns = ["bw"[board_from_position(position).turn] for position in dataset.samples(part).positions]
    assert "".join(turns) == movers.replace(" ", "")
    if format == "games":
        assert invoke("evaluate", "bundled:chess", tmp_path / "data")["positions"] == result["positions"]


def test_own_moves_needs_to_know_whose(tmp_path):
    with pytest.raises(InputError, match="needs a player or a rating band"):
        invoke("convert", "games.pgn", "-o", tmp_path, "--own-moves")


@pytest.fixture
def export(tmp_path):
    """Ann opens with the rook's pawns, h4 three times as often as a4. As on Lichess, her newest game comes first."""
    games = []
    endings = [f"{file}{rank}" for file in "abcfgh" for rank in (5, 6)] + ["Nc6", "Nf6", "Na6", "Nh6", "Ne7", "Be7"]
    endings += ["Bd6", "Bc5", "Bb4", "Ba3", "Qe7", "Qf6", "Qg5", "Ke7", "d6", "d5"]
    for day in range(28, 0, -1):
        first_move = "a4" if day % 4 == 0 else "h4"
        tags = f'[White "Ann"]\n[Black "Rival {day % 3}"]\n[Variant "Crazyhouse"]\n[UTCDate "2024.02.{day:02}"]'
        games.append(f"{tags}\n\n1. {first_move} e5 2. e3 {endings[day - 1]} 1-0\n")
    (tmp_path / "export.pgn").write_text("\n".join(games))
    return tmp_path / "export.pgn"


def test_imitate_makes_a_model_that_draws_its_moves_as_the_player_does(export, tmp_path):
    settings = settings_of(cpu_count=1, batch_size=25, max_epochs=60, max_lr=0.003, batch_steps=1000)
    command = ["imitate", export, "--player=ann", "-o", tmp_path / "ann", "--init=bundled:crazyhouse", *settings]
    result = invoke(*command)
    assert (result["games"], result["variant"]) == (28, "crazyhouse")
    assert result["policy_acc_before"] < 0.5 < result["policy_acc"]
    held_out = [game.headers["UTCDate"][-2:] for game in stored_games(tmp_path / "ann/data", "val")]
    assert held_out == ["26", "27", "28"]
    assert invoke(*command) == result

    with Engine(tmp_path / "ann/model-int8.onnx") as engine:
        engine.configure({"Seed": 1})
        played = [engine.play(CrazyhouseBoard(), chess.engine.Limit(time=60)) for _ in range(200)]
        assert {each.info["nodes"] for each in played} == {JUDGE_NODES}
        shares = collections.Counter(each.move.uci() for each in played)
        np.testing.assert_allclose([shares["h2h4"], shares["a2a4"]], [150, 50], atol=30)
        assert engine.analyse(CrazyhouseBoard(), chess.engine.Limit(nodes=50))["nodes"] == 50

    with pytest.raises(InputError, match="holds other games"):
        invoke(*command, "--player=Rival 1")
    assert json.loads((tmp_path / "ann/run.json").read_text())["variant"] == "crazyhouse"


def test_in_chess_imitate_starts_from_the_human_network(export, tmp_path):
    export.write_text(export.read_text().replace("Crazyhouse", "Standard"))
    settings = settings_of(cpu_count=1, batch_size=25, max_epochs=2)
    result = invoke("imitate", export, "--player=Ann", "-o", tmp_path / "ann", *settings)
    assert (result["variant"], result["init"]) == ("chess", "bundled:human")
    assert invoke("info", result["model"])["architecture"] == invoke("info", "bundled:human")["architecture"]


QUICK = ["--init=bundled:crazyhouse", *settings_of(cpu_count=1, batch_size=8, max_epochs=1)]


def test_imitate_skips_and_counts_and_warns_as_the_converter_does(export, tmp_path, caplog, monkeypatch):
    text = export.read_text()
    newest = text[: text.index("1-0") + 4]
    (tmp_path / "again.pgn").write_text(newest + newest.replace("2024", "2020") + newest.replace("e5", "Ke7"))
    (tmp_path / "chess.pgn").write_text('[White "Ann"]\n\n1. e4 e5 1-0\n')
    (tmp_path / "cut.pgn.gz").write_bytes(gzip.compress(newest.encode())[:-4])
    # Whatever is put into the temporary folder stays there after a kill.
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    files = [tmp_path / name for name in ("export.pgn", "again.pgn", "chess.pgn", "cut.pgn.gz")]
    selected = job._games_of_player(files, "Ann", None)
    monkeypatch.undo()
    for warning in ("cut.pgn.gz is cut off", "chess.pgn looks like chess", "illegal_move: 1... Ke7"):
        assert warning in caplog.text

    result = invoke("imitate", *files, "--player=Ann", "-o", tmp_path / "ann", *QUICK)
    assert result["skipped"] == selected.skipped == {"duplicate": 2, "other_variant": 1, "illegal_move": 1}
    assert (result["games"], result["held_out_games"]) == (29, 3)
    # The newest game repeats the moves of an old one.
    held_out = [game.headers["UTCDate"][-2:] for game in stored_games(tmp_path / "ann/data", "val")]
    assert held_out == ["25", "26", "27"]


def test_games_with_the_same_moves_are_held_out_together(tmp_path):
    def write(first_moves):
        tags = '[White "Ann"]\n[Variant "Crazyhouse"]\n[Date "20{:02}"]\n'
        games = [f"{tags.format(year)}\n1. {move} e5 2. e3 1-0\n" for year, move in enumerate(first_moves)]
        (tmp_path / "a.pgn").write_text("\n".join(games))

    command = ["imitate", tmp_path / "a.pgn", "--player=Ann", "-o", tmp_path / "ann", *QUICK]
    write(["h4"] * 6)
    with pytest.raises(InputError, match="All 6 games have the same moves"):
        invoke(*command)
    write(["a4", "a4", "h4", "h4", "h4", "h4"])
    invoke(*command)
    assert [uci_moves(game)[:4] for game in stored_games(tmp_path / "ann/data", "val")] == ["a2a4"] * 2


@pytest.mark.parametrize(("written", "asked"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_name_is_found_with_its_accents_in_either_form(tmp_path, written, asked):
    games = f'[White "Zoë"]\n[Termination "Abandonné"]\n\n{MOVES}\n\n[White "Zoe"]\n\n{MOVES}\n'
    (tmp_path / "a.pgn").write_text(unicodedata.normalize(written, games), "utf-8")
    for flag in ("--player=ZOË", "--termination=abandonné"):
        options = ["-o", tmp_path / "d", unicodedata.normalize(asked, flag)]
        assert invoke("convert", tmp_path / "a.pgn", *options)["games"] == 1


def test_a_mistyped_name_gets_the_commonest_ones(export, tmp_path):
    with pytest.raises(InputError, match=r"played by 'Anne'. The commonest names: 'Ann' \(28\), 'Rival 1' \(10\)"):
        invoke("imitate", export, "--player=Anne", "-o", tmp_path / "ann")
    assert not (tmp_path / "ann").exists()


@pytest.mark.parametrize("command", [["convert"], ["imitate", "--player=Ann"]])
def test_the_error_page_of_a_download_is_called_a_web_page(command, tmp_path):
    (tmp_path / "games.pgn").write_text('\n<!DOCTYPE html><html lang="en"><title>Page not found</title></html>')
    with pytest.raises(InputError, match=r"games\.pgn is a web page"):
        invoke(*command, tmp_path / "games.pgn", "-o", tmp_path / "out")
