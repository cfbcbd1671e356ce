"""The other Lichess variants through the whole product."""

import collections
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import chess
import chess.engine
import chess.variant
import numpy as np
import pytest
import zstandard

from crazyengine.rules.boards import move_to_chess, parse_fen, position_from_board
from crazyengine.rules.variants import VARIANTS
from crazyengine.search.forest import Forest
from DeepCrazyhouse import InputError, TrainerAgent, TrainObjects
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.tournament import MatchSettings, run_arena
from DeepCrazyhouse.data.phases import phases_of
from DeepCrazyhouse.data.store.dump import pgn_games
from DeepCrazyhouse.recipes.train import train_and_export
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.loop import run_rl
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.training.evaluation import evaluate_model
from DeepCrazyhouse.training.targets import make_targets
from driving import (
    TINY_RL,
    convert,
    first_batch,
    first_copies,
    golden_boards,
    read_games,
    stored_games,
    tiny_config,
    uci_moves,
)
from evaluators import Material
from random_games import boards_of, random_game, to_pgn

OTHERS = [name for name in VARIANTS if name not in ("chess", "crazyhouse")]


class MixedRun(NamedTuple):
    folder: Path
    games: list[chess.Board]
    trained: dict


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A folder with random games of all variants, their dataset, and a network that has learnt from it."""
    folder = tmp_path_factory.mktemp("mixed")
    games = [random_game(name, seed, 150) for seed in range(6) for name in VARIANTS]
    (folder / "games.pgn").write_text("".join(to_pgn(game, game.result().replace("*", "1-0")) for game in games))
    assert convert(folder / "games.pgn", folder / "data", variant="all").skipped == {}
    trained = train_and_export(folder / "data", tiny_config(folder / "run", total_it=30))
    return MixedRun(folder=folder, games=games, trained=trained)


def test_one_dataset_and_one_network_hold_all_variants(mixed):
    folder, games, trained = mixed
    stored = [(game.board().uci_variant, uci_moves(game)) for game in stored_games(folder / "data")]
    assert stored == [(game.uci_variant, " ".join(map(str, game.move_stack))) for game in games]
    sizes = {name: sum(len(game.move_stack) for game in games if game.uci_variant == name) for name in VARIANTS}
    assert {name: row["positions"] for name, row in trained["variants"].items()} == sizes
    for kind in ("variants", "phases"):
        total = sum(row["positions"] * row["policy_loss"] for row in trained[kind].values())
        assert total / trained["positions"] == pytest.approx(trained["policy_loss"])
    wins = [game for game in games if game.outcome() and game.outcome().winner == (not game.turn)]
    assert trained["mate_in_one"]["positions"] == len(wins) > 10


def test_a_variants_own_metrics_are_those_of_its_games_alone(mixed, tmp_path):
    folder, games, _ = mixed
    (tmp_path / "a.pgn").write_text("".join(to_pgn(game, game.result().replace("*", "1-0")) for game in games[1:8]))
    report = convert(tmp_path / "a.pgn", tmp_path / "one", variant="Three-check")
    assert (report.variant, report.games, report.skipped) == ("3check", 1, {"other_variant": 6})
    convert(tmp_path / "a.pgn", tmp_path / "all", variant="all")
    alone = evaluate_model(folder / "run", tmp_path / "one")
    among = evaluate_model(folder / "run", tmp_path / "all")
    assert among["variants"]["3check"] == pytest.approx(
        {key: alone[key] for key in among["variants"]["3check"]}, abs=1e-5
    )


@pytest.mark.parametrize("format", ["planes", "rec"])
def test_dense_formats_keep_the_variants(mixed, tmp_path, format):
    folder, _, trained = mixed
    convert(folder / "games.pgn", tmp_path, variant="all", format=format, layout="lichess-tactics")
    if format == "rec":
        (tmp_path / "dataset.json").unlink()
    for name, row in evaluate_model(folder / "run", tmp_path)["variants"].items():
        assert row == pytest.approx(trained["variants"][name], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "variant"),
    [
        ("antichess-lichess", "antichess"),
        ("atomic", "atomic"),
        ("horde-lichess", "horde"),
        ("mixed-lichess-export", "all"),
    ],
)
def test_real_games_read_as_python_chess_reads_them(corpus, tmp_path, name, variant):
    path = corpus / f"games/{name}.pgn.zst"
    report = convert(path, tmp_path, variant="all" if variant == "all" else None, max_games=150)
    with zstandard.open(path, "r", errors="replace") as file:
        games = read_games(file.read(400_000))
    theirs = [game for game in games if game.next() and game.headers["Result"] != "*" and not game.errors]
    theirs = list(first_copies(theirs))
    assert report.variant == variant
    assert [uci_moves(game) for game in stored_games(tmp_path)] == [uci_moves(game) for game in theirs[:150]]


def test_phases_equal_those_of_crazyaras_engine(corpus):
    golden = np.load(corpus / "crazyara/golden/planes_lichess_v1.npz")
    positions = np.concatenate([position_from_board(board) for board, _ in golden_boards(golden)])
    for definition in ("lichess", "movecount3"):
        np.testing.assert_array_equal(phases_of(positions, definition), golden[f"engine_phase_{definition}"])


def test_phase_weights_scale_each_samples_losses(data, tmp_path):
    _, batch = first_batch(data, 200)
    weights = np.array([0.5, 2, 0])
    plain, weighted = (make_targets(batch, tiny_config(tmp_path, phase_weights=given)) for given in ((), "0.5, 2, 0"))
    sample_weights = weights[phases_of(batch.positions)][:, None]
    assert len(set(sample_weights.ravel())) > 1
    for name in ("policy", "wdl", "result_weight"):
        np.testing.assert_array_equal(getattr(weighted, name), getattr(plain, name) * sample_weights)
    objects = TrainObjects(phase_weights={0: 0.5, 2: 0}, variant_metrics=["chess960", "giveaway"])
    assert TrainerAgent(None, data, tiny_config(tmp_path), objects).config.phase_weights == (0.5, 1, 0)
    with pytest.raises(InputError, match="opening, middlegame, endgame"):
        TrainerAgent(None, data, tiny_config(tmp_path, phase_weights=[1, 2])).train()


@pytest.mark.parametrize(
    ("variant", "fen", "move"),
    [
        ("3check", "4k3/8/8/8/8/8/q7/1N2K2R w - - 1+3 0 1", "h1h8"),
        ("antichess", "8/8/8/8/8/1r6/8/R7 w - - 0 1", ("a1a3", "a1b1")),
        ("atomic", "rnbqkbnr/pppppppp/8/6N1/8/8/PPPPPPPP/RNBQKB1R w KQkq - 0 1", "g5f7"),
        ("horde", "4k3/8/8/8/8/8/r6P/8 b - - 0 1", "a2h2"),
        ("racingkings", "8/7K/8/k7/8/8/8/1r6 w - - 0 1", ("h7h8", "h7g8")),
        ("kingofthehill", "7k/8/8/8/8/5K2/q7/8 w - - 0 1", "f3e4"),
    ],
)
def test_the_search_proves_a_variants_win(variant, fen, move):
    forest = Forest(Material(variant))
    forest.set_game(0, position_from_board(parse_fen(fen, VARIANTS[variant])), [])
    forest.begin(0, 400)
    forest.run()
    (line,) = forest.lines(0)
    assert move_to_chess(line.moves[0]).uci() in move
    assert line.mate == 1


def test_self_play_results_are_those_of_python_chess():
    parts = []
    config = SelfPlayConfig(simulations=4, cpu_count=1, max_plies=200, play_out_share=1)
    SelfPlay(config, "all").play(Material("all"), GameRequest("", [], parts.append, 64))
    endings = collections.Counter()
    for game in (game for games in parts for game in pgn_games(games)):
        board = game.board()
        for move in game.mainline_moves():
            assert board.is_legal(move)
            board.push(move)
        assert game.headers["Result"] == (board.result() if board.is_game_over() else "1/2-1/2")
        endings[board.uci_variant] += board.is_game_over()
    assert all(endings[name] for name in OTHERS)


def test_the_engine_plays_each_variant_with_one_network(mixed):
    with chess.engine.SimpleEngine.popen_uci(
        [sys.executable, "-m", "crazyengine.uci", "--model", str(mixed.folder / "run")], timeout=300
    ) as engine:
        for game in mixed.games[: len(VARIANTS)]:
            for board in list(boards_of(game))[:-1:20]:
                assert board.is_legal(engine.play(board, chess.engine.Limit(nodes=10)).move)


def test_matches_take_turns_among_the_variants(mixed, run, tmp_path):
    players = [PlayerSpec(str(mixed.folder / "run" / name), 4) for name in ("model-int8.onnx", "network.onnx")]
    assert run_arena(players, MatchSettings(games=16, pgn=tmp_path / "a.pgn", workers=1))["variant"] == "all"
    assert {game.board().uci_variant for game in read_games((tmp_path / "a.pgn").read_text())} == set(VARIANTS)
    assert run_arena([players[0], PlayerSpec(str(run), 1)], MatchSettings(games=2))["variant"] == "crazyhouse"
    with pytest.raises(InputError, match="plays crazyhouse, but the games are atomic"):
        run_arena([players[0], PlayerSpec(str(run), 1)], MatchSettings(variant="atomic"))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("fairy-stockfish", path="/usr/games:/usr/bin"), reason="needs fairy-stockfish")
@pytest.mark.parametrize("variant", OTHERS)
def test_a_refereed_match_against_fairy_stockfish(mixed, variant):
    players = [PlayerSpec(str(mixed.folder / "run"), 50), PlayerSpec("uci:fairy-stockfish", 200)]
    try:
        players[1].create_player(1, variant).close()
    except InputError as error:
        pytest.skip(str(error))  # Debian's 11.1 has no atomic
    result = run_arena(players, MatchSettings(games=4, variant=variant, workers=1))
    assert (result["games"], result["forfeits"]) == (4, [])


@pytest.mark.slow
@pytest.mark.parametrize("variant", [*OTHERS, "all"])
def test_a_generation_of_rl(mixed, tmp_path, variant):
    config = RLConfig(**TINY_RL, export_dir=tmp_path, generations=1, max_plies=60)
    result = run_rl(config, mixed.folder / "run/model.onnx", variant)
    assert (result["variant"], result["generations"], result["games"]) == (variant, 1, 12)
    played = {game.board().uci_variant for game in stored_games(tmp_path / "games")}
    if variant == "all":
        assert len(played) > 3
    else:
        assert played == {variant}
