"""A variant from a file, through the whole product."""

import shutil
import sys

import chess.engine
import chess.pgn
import pyffish
import pytest

from crazyengine import Engine, InputError, find_variant
from DeepCrazyhouse.data.store.dataset import Dataset
from designed_variants import HILLHOUSE, from_text, mixtures, random_board
from dialogue import Dialogue, script
from driving import STORED, cli, cli_json, convert

slow = pytest.mark.slow
SAMPLE = STORED.with_name("v1-designed")


@pytest.fixture
def ini(tmp_path):
    (tmp_path / "mine.ini").write_text(HILLHOUSE + "[big:chess]\nmaxRank = 10\n")
    return tmp_path / "mine.ini"


def perft_by_pyffish(name, depth, moves=()):
    legal = pyffish.legal_moves(name, pyffish.start_fen(name), list(moves))
    return len(legal) if depth == 1 else sum(perft_by_pyffish(name, depth - 1, (*moves, move)) for move in legal)


def test_the_engine_reads_variant_path_and_counts_without_a_network(tmp_path):
    text = "[odd:losers]\nstartFen = r3k2r/1P6/8/8/8/8/6p1/R3K2R[Nn] w KQkq - 0 1\npieceDrops = true\n"
    (tmp_path / "odd.ini").write_text(text + "[big:chess]\nmaxRank = 10\n")
    pyffish.load_variant_config(text)
    with Dialogue() as engine:
        lines = engine.ask(f"setoption name VariantPath value {tmp_path / 'odd.ini'}", "uci", until="uciok")
        assert next(line for line in lines if "UCI_Variant" in line).endswith("var nocheckatomic var odd")
        lines = engine.ask("setoption name UCI_Variant value odd", "position startpos", "go perft 3", until="Nodes")
        assert lines[-1] == f"Nodes searched: {perft_by_pyffish('odd', 3)}"
        assert engine.best("go nodes 1") == "no-model-for-odd"
        assert "maxRank" in engine.ask("setoption name UCI_Variant value big", until="info string")[-1]


def test_games_of_any_mixture_convert_to_their_own_moves(tmp_path):
    for number, (text, variant) in enumerate(mixtures(range(400, 412), tmp_path)):
        boards = [random_board(variant, seed) for seed in range(2)]
        games = [chess.pgn.Game.from_board(board) for board in boards]
        untagged = str(games[0]).replace(f'[Variant "{variant.short_name}"]\n', "")
        (tmp_path / "games.pgn").write_text(f"{untagged}\n\n{games[1]}")
        report = convert(tmp_path / "games.pgn", tmp_path / str(number), variant=variant.name, keep_unfinished=True)
        assert report.positions == sum(len(board.move_stack) for board in boards), text


def test_scored_positions_keep_their_variant(tmp_path):
    variant = from_text(HILLHOUSE, tmp_path)
    fen = "r1bqkbnr/ppp2ppp/2n5/8/8/4K3/PPP2PPP/RNBQ1BNR[PPpp] w kq - 0 6"
    (tmp_path / "scored.txt").write_text(f"{fen} | 900 | 1.0\n")
    convert(tmp_path / "scored.txt", tmp_path / "data", variant=variant.name)
    dataset = Dataset(tmp_path / "data")
    (setup,) = dataset.games(dataset.parts()[0]).setups
    assert (setup.variant, setup.fen) == (variant.name, fen)


def test_the_stored_model_and_dataset_need_no_file():
    done = cli_json("evaluate", SAMPLE / "model-int8.onnx", SAMPLE / "games", "--split", "train")
    assert done["positions"] == Dataset(SAMPLE / "games").positions("train")
    assert "bestmove e3" in script(
        b"position fen 4k3/8/8/8/8/4K3/8/8[] w - - 0 1\ngo nodes 50\n", "--model", SAMPLE / "model-int8.onnx"
    )


def test_a_changed_file_is_noticed(ini):
    ini.write_text(HILLHOUSE + "dropLoop = true\n")
    with Engine(SAMPLE / "model-int8.onnx") as engine:
        assert engine.play(engine.board(), chess.engine.Limit(nodes=2)).move
        with pytest.raises(InputError, match="dropLoop = true"):
            engine.play(find_variant(f"{ini}:hillhouse").board_class(), chess.engine.Limit(nodes=2))


@pytest.mark.parametrize(
    ("name", "fen", "mate"),
    [
        ("extinction", "rnbqkbnr/pppp1ppp/8/6B1/8/8/PPP1PPPP/RN1QKBNR w - - 0 1", "g5d8"),
        ("5check", "4k3/8/8/8/8/8/8/1R5K w - - 1+5 0 1", "b1b8 b1e1"),
        ("nocheckatomic", "3qk3/8/8/8/8/8/8/3R3K w - - 0 1", "d1d8"),
        ("kinglet", "4k3/8/8/3pP3/8/8/8/4K3 w - d6 0 1", "e5d6"),
    ],
)
def test_the_search_sees_a_win_by_the_variants_rule(name, fen, mate):
    from DeepCrazyhouse.kinds.table import nearest_bundled, read_float32_model, start_for_variant, to_int8
    from DeepCrazyhouse.runtimes import Runtime

    model = to_int8(start_for_variant(read_float32_model(nearest_bundled(name)), name), None)
    with Engine(Runtime("cpu").load(model)) as engine:
        info = engine.analyse(engine.board(fen), chess.engine.Limit(nodes=2))
    assert info["score"].white() == chess.engine.Mate(1)
    assert info["pv"][0].uci() in mate


@slow
def test_from_an_idea_to_annotated_games(ini, tmp_path):
    run = tmp_path / "run"
    assert (
        "learnt hillhouse from"
        in cli("learn", "-o", run, f"--variant={ini}:hillhouse", "--minutes=0.2").stdout.decode()
    )
    ini.write_text(HILLHOUSE + "mustCapture = true\n")
    assert b"mustCapture" in cli("learn", "-o", run, f"--variant={ini}:hillhouse", "--minutes=0.3", status=2).stderr
    ini.unlink()

    played = cli_json("selfplay", run, "-o", tmp_path / "games", "--games=20")
    assert 0 < played["white_score"] < 1
    assert played["mean_plies"] > 6
    cli("train", tmp_path / "games", "-o", tmp_path / "trained", "--steps=2")
    cli("report", run)

    rival = f"uci:{sys.executable} -m crazyengine.uci --model {tmp_path / 'trained'}"
    match = cli_json("arena", run, rival, "--games=2", "--nodes=20", "--pgn", tmp_path / "match.pgn")
    assert match["games"] == 2
    assert "illegal" not in (tmp_path / "match.pgn").read_text()
    notes = cli_json("annotate", tmp_path / "match.pgn", "-o", tmp_path / "notes.pgn", "--model", run, "--nodes=20")
    assert (notes["games"], notes["skipped"]) == (2, 0)


@slow
def test_arena_passes_the_file_to_fairy_stockfish(tmp_path):
    if not shutil.which("fairy-stockfish", path="/usr/games"):
        pytest.skip("Fairy-Stockfish is not installed")
    (tmp_path / "mine.ini").write_text("[forced:crazyhouse]\nmustCapture = true\n")
    players = ["uci:fairy-stockfish"] * 2
    variant = f"--variant={tmp_path / 'mine.ini'}:forced"
    cli("arena", *players, variant, "--games=2", "--nodes=500", "--pgn", tmp_path / "match.pgn")
    assert (tmp_path / "match.pgn").read_text().count('[Termination "checkmate"]') == 2
