"""The bundled networks, and how the engine chooses its network and its variant."""

import re
from pathlib import Path

import chess.engine
import numpy as np
import pytest
import zstandard
from chess.variant import CrazyhouseBoard

from crazyengine import Engine
from crazyengine.errors import InputError
from crazyengine.evaluation.loading import open_network
from crazyengine.kinds import find_layout
from crazyengine.model_paths import BUNDLED, model_content, model_file
from crazyengine.rules.boards import position_from_board
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.kinds.table import Architecture, build_network
from dialogue import ENGINE, script
from driving import invoke, settings_of
from evaluators import lively_model

# After these moves each side has a pawn to drop, if the game is crazyhouse.
EXCHANGE = "moves e2e4 d7d5 e4d5 d8d5"
CHESS_MOVES = 29  # These two are the counts of python-chess.
CRAZYHOUSE_MOVES = 62


def move_count(commands, *arguments):
    return int(script(f"{commands}\ngo perft 1\n".encode(), *arguments).split()[-1])


def test_the_bundled_networks_fit_their_room_in_the_wheel():
    sparse = [model_file(Path(f"bundled:{variant}")) for variant in VARIANTS]
    assert sum(file.stat().st_size for file in sparse) <= 24_000_000
    assert sum(file.stat().st_size for file in BUNDLED.glob("model*.onnx")) <= 2_000_000
    assert model_file(Path("bundled:human")).stat().st_size <= 3_000_000
    assert invoke("info", "bundled")["architecture"]["model_type"] == "small"


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_bundled_network_beats_random_weights(variant, tmp_path):
    (tmp_path / "random.onnx").write_bytes(lively_model(variant).SerializeToString())
    assert invoke("info", f"bundled:{variant}")["variant"] == variant
    result = invoke("arena", f"bundled:{variant}", tmp_path / "random.onnx", "--games=8", "--nodes=16", "--workers=1")
    assert result["elo"] > 200


@pytest.mark.parametrize(
    ("moves", "usual_replies"),
    [
        ("", {"e4", "d4"}),
        ("e4 c5", {"Nf3"}),
        ("e4 e5 Nf3", {"Nc6"}),
        ("e4 c5 Nf3 d6 d4", {"cxd4"}),
        ("d4 d5 c4 e6 Nc3 Nf6 Bg5 Be7 Bxf6", {"Bxf6"}),
    ],
)
def test_the_human_network_expects_what_people_play(moves, usual_replies):
    board = chess.Board()
    for move in moves.split():
        board.push_san(move)
    with Engine("bundled:human") as engine:
        assert board.san(engine.play(board, chess.engine.Limit(nodes=1)).move) in usual_replies


def test_the_chess_network_knows_draws():
    with Engine() as engine:

        def analysis(fen):
            return engine.analyse(chess.Board(fen), chess.engine.Limit(nodes=2000))

        two_knights = analysis("8/8/4k3/8/8/2NNK3/8/8 w - - 0 1")
        assert abs(two_knights["score"].white().score()) < 100
        assert two_knights["wdl"].white().draws > 700
        assert analysis(chess.STARTING_FEN)["wdl"].white().draws > 50


def test_a_packed_model_is_read_like_the_plain_one(tmp_path):
    plain = tmp_path / "plain.onnx"
    plain.write_bytes(model_content(model_file(Path("bundled:racingkings"))))
    packed = tmp_path / "net.onnx.zst"
    with zstandard.open(packed, "wb") as file:
        file.write(plain.read_bytes())
    assert packed.stat().st_size < plain.stat().st_size
    assert invoke("info", packed)["parameters"] == invoke("info", plain)["parameters"]
    answers = [script(b"uci\ngo nodes 50\n", "--model", str(file)) for file in (packed, plain)]
    assert "name UCI_Variant type combo default racingkings " in answers[0]
    assert answers[0].splitlines()[-1] == answers[1].splitlines()[-1]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[: len(content) // 2], "is damaged"),
        (lambda content: content[:4] + content, "cannot be unpacked"),
    ],
)
def test_a_damaged_packed_model_is_refused(tmp_path, damage, cause):
    file = tmp_path / "net.onnx.zst"
    file.write_bytes(damage(zstandard.compress(model_content(model_file(Path("bundled:human"))))))
    with pytest.raises(InputError, match=rf"net\.onnx\.zst .*{cause}"):
        invoke("info", file)
    with pytest.raises(InputError, match=r"net\.onnx\.zst"):
        open_network(file)


def test_a_mistyped_variant_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'atomic'"):
        invoke("info", "bundled:atomik")


def test_a_bundled_network_becomes_float32_without_changing(tmp_path):
    invoke("export", "bundled:horde", "-o", tmp_path / "float.onnx")
    assert invoke("info", tmp_path / "float.onnx")["precision"] == "float32"
    integer = open_network(Path("bundled:horde"))
    encoded = integer.layout.encode(position_from_board(VARIANTS["horde"].board_class()))
    for name, values in open_network(tmp_path / "float.onnx")(encoded).items():
        np.testing.assert_allclose(values, integer(encoded)[name], atol=1e-4)


def test_training_starts_from_a_bundled_network(data, tmp_path):
    settings = settings_of(cpu_count=1, context="cpu", max_lr=1e-7, min_lr=1e-8, batch_size=64)
    invoke("train", data, "-o", tmp_path, "--init=bundled:crazyhouse", "--steps=1", *settings)
    trained = invoke("evaluate", tmp_path, data)["policy_loss"]
    assert trained == pytest.approx(invoke("evaluate", "bundled:crazyhouse", data)["policy_loss"], abs=0.01)


def test_without_a_model_the_engine_follows_the_variant():
    with chess.engine.SimpleEngine.popen_uci(ENGINE, timeout=300) as client:
        assert client.options["UCI_Variant"].default == "chess"
        for variant in VARIANTS.values():
            board = variant.board_class()
            for _ in range(4):
                board.push(client.play(board, chess.engine.Limit(nodes=20)).move)
            assert len(board.move_stack) == 4
        board = CrazyhouseBoard("rnb1kbnr/pppp1ppp/8/4p3/4P2q/5N2/PPPP1PPP/RNBQKB1R[] w KQkq - 0 3")
        info = client.analyse(board, chess.engine.Limit(nodes=100))
        assert (info["pv"][0].uci(), info["score"].white().score() > 200) == ("f3h4", True)


def test_a_gui_that_names_no_variant_gets_chess_unless_the_position_shows_another():
    with_pockets = f"position fen {CrazyhouseBoard.starting_fen} {EXCHANGE}"
    with_a_drop = f"position startpos {EXCHANGE} P@e4 P@e5"
    after_drops = CrazyhouseBoard()
    for move in with_a_drop.split()[3:]:
        after_drops.push_uci(move)
    positions = [f"position startpos {EXCHANGE}", with_pockets, with_a_drop, f"position startpos {EXCHANGE}"]
    output = script("".join(f"{position}\ngo perft 1\ngo nodes 9\n" for position in positions).encode())
    counts = [int(count) for count in re.findall(r"Nodes searched: (\d+)", output)]
    assert counts == [CHESS_MOVES, CRAZYHOUSE_MOVES, after_drops.legal_moves.count(), CHESS_MOVES]
    assert len(re.findall(r"^bestmove \w[@1-8][a-h][1-8]", output, re.MULTILINE)) == 4
    assert "info string" not in output


def test_the_flag_sets_the_variant_for_a_gui_that_names_none():
    output = script(f"uci\nposition startpos {EXCHANGE}\ngo perft 1\n".encode(), "--variant", "crazyhouse")
    assert "name UCI_Variant type combo default crazyhouse " in output
    assert output.split()[-1] == str(CRAZYHOUSE_MOVES)


@pytest.mark.parametrize("option", ["UCI_Variant value crazyhouse", "Model value bundled:crazyhouse"])
def test_a_position_stays_when_its_variant_is_named_afterwards(option):
    assert move_count(f"position startpos {EXCHANGE}\nsetoption name {option}") == CRAZYHOUSE_MOVES


def test_giveaway_is_antichess():
    forced_capture = "position startpos moves e2e4 d7d5"
    assert move_count(f"setoption name UCI_Variant value giveaway\n{forced_capture}") == 1
    assert move_count(forced_capture, "--variant=giveaway", "--model=bundled:giveaway") == 1


def test_after_a_refusal_no_other_position_is_answered():
    steps = [
        ("position startpos moves e2e4 e7e5 e1e3 b8c6", "position-refused"),
        ("setoption name Hash value 8\nucinewgame", "position-refused"),
        ("position fen 7k/8/8/8/8/8/6q1/7K w", "h1g2"),
        ("position fen 4k3/8/8/8/8/8/8/4RK2 w", "position-refused"),
        ("position", "position-refused"),
        ("setoption name UCI_Variant value shogi\nposition fen 7k/8/8/8/8/8/6q1/7K w", "variant-refused"),
        ("setoption name UCI_Variant value chess", "h1g2"),
        ("position fen 7k/8/8/8/8/8/6q1/7K[N] w", "position-refused"),
    ]
    output = script("".join(f"{commands}\ngo nodes 2\n" for commands, _ in steps).encode() + b"go perft 1\n")
    assert re.findall(r"^bestmove (\S+)", output, re.MULTILINE) == [answer for _, answer in steps]
    assert "Nodes searched" not in output


@pytest.mark.slow
def test_a_model_of_all_plays_chess_until_it_is_given_pockets(tmp_path):
    model = build_network(Architecture(blocks=1, channels=16), find_layout(None, "all"))
    (tmp_path / "all.onnx").write_bytes(model.SerializeToString())
    load = f"setoption name Model value {tmp_path / 'all.onnx'}\n"
    as_cute_chess_asks = f"position startpos {EXCHANGE}"
    as_python_chess_asks = f"position fen {CrazyhouseBoard.starting_fen} {EXCHANGE}"
    assert move_count(load + as_cute_chess_asks) == CHESS_MOVES
    assert move_count(load + as_python_chess_asks) == CRAZYHOUSE_MOVES
    assert move_count(load + "setoption name UCI_Variant value crazyhouse\n" + as_cute_chess_asks) == CRAZYHOUSE_MOVES


@pytest.mark.parametrize(
    ("arguments", "cause", "answer"),
    [
        (["--model", "mistyped.onnx"], "mistyped.onnx does not exist", "model-not-loaded"),
        (["--model", "~nobody-at-all/x.onnx"], "not loaded", "model-not-loaded"),
        (["--model", "bundled:atomic", "--variant", "chess"], "model plays atomic", "model-does-not-play-chess"),
    ],
)
def test_an_engine_that_cannot_play_says_why_in_place_of_a_move(arguments, cause, answer):
    *_, explanation, best_move = script(b"go nodes 1\n", *arguments).splitlines()
    assert cause in explanation
    assert best_move == f"bestmove {answer}"
