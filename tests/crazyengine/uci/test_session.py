"""The engine as a process, through scripted dialogues and through python-chess."""

import re
import time
from pathlib import Path

import chess.engine
import pytest
from chess.variant import CrazyhouseBoard

from crazyengine.encoding.value import centipawns
from crazyengine.evaluation.loading import open_network
from crazyengine.inference import Network
from crazyengine.model_paths import BUNDLED, VARIANT_NAMES
from crazyengine.player.depth import depth_of_simulations, simulations_of_depth
from crazyengine.player.reports import SearchReporter
from crazyengine.rules.boards import move_to_chess, position_from_board
from crazyengine.rules.variants import VARIANTS
from crazyengine.search.forest import Forest
from dialogue import ENGINE, Dialogue, nodes_of, script

MATED = "position fen 6rk/5Npp/8/8/8/8/8/4K3[] b - - 0 1"


@pytest.fixture(scope="module")
def running(run):
    with Dialogue("--model", run / "model-int8.onnx") as dialogue:
        yield dialogue


@pytest.fixture
def engine(running):
    defaults = ["UCI_Chess960 value false", "MultiPV value 1", "Hash value 16"]
    running.ask(
        *(f"setoption name {text}" for text in defaults), "ucinewgame", "position startpos", "isready", until="readyok"
    )
    return running


def test_the_variants_on_offer_are_those_of_the_rules():
    assert [VARIANTS[name].board_class.uci_variant for name in VARIANT_NAMES] == list(VARIANT_NAMES)


def test_commands_before_isready_are_answered_before_the_end_of_input(run):
    commands = (
        f"setoption name model value {run}\r\nposition startpos moves e2e4\ngo nodes 300\ngo perft 2\ngo infinite"
    )
    output = script(commands.encode())
    assert re.findall(r"^(bestmove|Nodes searched: \d+)", output, re.MULTILINE) == [
        *("bestmove", "Nodes searched: 600", "bestmove")
    ]
    assert re.search(r"^info depth 9 .* score cp -?\d+ nodes 300 nps \d+ .* pv \w+", output, re.MULTILINE)


def test_mistakes_get_an_info_string_and_the_engine_lives_on(run):
    mistakes = {
        b"setoption name Model value /no/such.onnx": "does not exist",
        b"go nodes 1": "The model is not loaded",
        f"setoption name Model value {__file__}".encode(): "not an ONNX model",
        b"fly \xff": "Unknown command",
        b"setoption name Hush value 1": "Did you mean 'hash'",
        b"setoption name Hash value lots": "whole number",
        b"position fen 8/8 w": "Bad FEN",
        b"position fen 8/8/8/8/8/8/8/8 w": "one king",
        b"position startpos moves e2e5": "Illegal move 'e2e5'",
        b"position": "Write: position",
        f"setoption name Model value {run}\ngo nodez 5".encode(): "Unknown argument 'nodez'",
        b"setoption name UCI_Variant value chess": "plays crazyhouse, but UCI_Variant is chess",
    }
    output = script(b"\n".join([*mistakes, b"setoption name UCI_Variant value crazyhouse", b"go nodes 2"]))
    for cause in mistakes.values():
        assert re.search(f"^info string .*{cause}", output, re.MULTILINE), cause
    assert CrazyhouseBoard().parse_uci(output.splitlines()[-1].split()[1])


@pytest.mark.slow
def test_bench_is_deterministic(run):
    first, second = (script(b"", "--model", run, "bench").splitlines() for _ in range(2))
    assert first[0].startswith("Signature")
    assert first[::2] == second[::2]


@pytest.mark.parametrize(("go", "nodes"), [("nodes 123", 123), ("depth 5", 16), ("wtime -50 btime -50", 1)])
def test_limits(engine, go, nodes):
    lines = engine.ask(f"go {go}", until="bestmove")
    assert nodes_of(lines) == nodes
    assert CrazyhouseBoard().parse_uci(lines[-1].split()[1])


def test_movetime_is_used(engine):
    began = time.monotonic()
    engine.best("go movetime 300")
    assert time.monotonic() - began > 0.2


def test_a_single_legal_move_is_played_at_once_on_the_clock(engine):
    lines = engine.ask("position fen 7k/7p/8/8/8/8/6q1/7K[] w", "go wtime 9000000 btime 9000000", until="bestmove")
    assert (lines[-1], nodes_of(lines)) == ("bestmove h1g2", 1)


def test_go_mate_and_searchmoves(engine):
    lines = engine.ask("position fen 6rk/6pp/8/8/8/8/8/4K3[N] w", "go mate 1", until="bestmove")
    assert ("score mate 1" in lines[-2], lines[-1]) == (True, "bestmove N@f7")
    assert engine.best("go searchmoves e1e2 e1d1 nodes 200") in ("e1e2", "e1d1")
    assert engine.best("go nodes 200") == "N@f7"


def test_infinite_search_answers_isready_and_waits_for_stop(engine):
    for position in ("position startpos", "position fen 6rk/6pp/8/8/8/8/8/4K3[N] w"):
        assert engine.is_still_searching("setoption name Hash value 1", position, "go infinite")
        assert engine.best("stop") != "0000"


def test_pondering_waits_and_then_runs_on_the_clock(engine):
    assert engine.is_still_searching("go ponder wtime 100 btime 100")
    assert engine.best("ponderhit") != "0000"


@pytest.mark.slow
def test_a_deep_perft_is_right(engine):
    assert engine.ask("go perft 6", until="Nodes")[-1] == "Nodes searched: 120812942"


@pytest.mark.slow
def test_a_deep_perft_can_be_stopped(engine):
    assert engine.ask("go perft 20", "stop", until="info string") == ["info string perft was stopped."]


@pytest.mark.parametrize("nodes", [5, 21, 400])
def test_every_line_of_multipv_has_a_score_of_its_own(nodes):
    forest = Forest(Network(BUNDLED / "model-int8.onnx"))
    forest.set_game(0, position_from_board(CrazyhouseBoard()), [])
    forest.begin(0, nodes, multipv=20)
    forest.run()
    infos = SearchReporter(forest, CrazyhouseBoard(), 20).infos()
    shown = [(info["score"].relative.score(), info["pv"][0].uci()) for info in infos]
    scores = {move: int(score) for score, move in shown}
    searched = {move_to_chess(line.moves[0]).uci(): line for line in forest.lines(0, 20) if line.visits}
    assert len(scores) == min(nodes - 1, 20)
    assert scores == {move: centipawns(line.value) for move, line in searched.items()}
    assert list(scores.values())[1:] == sorted(list(scores.values())[1:], reverse=True)
    if nodes == 400:
        assert min(line.visits for line in searched.values()) >= 4
        assert scores["g2g4"] < scores[shown[0][1]] - 50


def test_multipv_reaches_the_search(engine):
    lines = engine.ask("setoption name MultiPV value 20", "go nodes 30", until="bestmove")
    assert " multipv 20 " in lines[-2]


def test_the_largest_hash_is_cut_to_what_the_machine_has(engine):
    lines = engine.ask(f"setoption name Hash value {1 << 20}", "go nodes 20", until="bestmove")
    assert "no room for a Hash of 1048576 MiB" in lines[0]
    assert nodes_of(lines) == 20


@pytest.mark.slow
def test_long_work_ends_with_the_input():
    output = script(b"go depth 40\ngo movetime 3600000\ngo perft 20\ngo nodes 50\n")
    assert output.count("search was cut short") == 2
    assert "perft was stopped" in output
    assert nodes_of(output.splitlines()) == 50


def test_a_crazyhouse_search_ignores_the_half_move_clock(engine):
    def search(clock):
        fen = f"r1bqk2r/ppp2ppp/2n2n2/4p3/1bB1P3/2N2N2/PPP2PPP/R1BQK2R[Pp] w KQkq - {clock} 30"
        lines = engine.ask("ucinewgame", f"position fen {fen}", "go nodes 100", until="bestmove")
        return re.search(r"score (.*) nodes .* pv (.*)", lines[-2]).groups()

    assert search(0) == search(7) == search(58)


def test_a_mated_position(engine):
    assert engine.ask(MATED, "go wtime 1000 btime 1000", until="bestmove") == [
        "info depth 0 score mate 0",
        "bestmove 0000",
    ]
    assert engine.is_still_searching("go ponder")
    assert engine.best("stop") == "0000"


@pytest.mark.parametrize(
    ("position", "meaning"),
    [
        ("4k3/8/8/8/8/8/8/4K3[Pq] w - - 0 1", "4k3/8/8/8/8/8/8/4K3[Pq] w - - 0 1"),
        ("4k3/8/8/8/8/8/8/4K3/Pq w - -", "4k3/8/8/8/8/8/8/4K3[Pq] w - - 0 1"),
        ("4k3/8/8/8/8/8/8/R3K3[-] w Q -", "4k3/8/8/8/8/8/8/R3K3[] w Q - 0 1"),
        ("4k3/4Q~3/8/8/8/8/8/4K3[] b - - moves e8e7 e1e2", "8/4k3/8/8/8/8/4K3/8[p] b - - 0 1"),
        ("2r4k/3P4/8/8/8/8/8/4K3[] w - - moves d7c8Q h8h7", "2Q~5/7k/8/8/8/8/8/4K3[R] w - - 0 1"),
    ],
)
def test_spellings_of_positions(engine, position, meaning):
    lines = engine.ask(f"position fen {position}", "go perft 1", until="Nodes searched")
    assert sorted(lines[:-2]) == sorted(f"{move}: 1" for move in CrazyhouseBoard(meaning).legal_moves)


@pytest.mark.parametrize(("chess960", "castling"), [("false", "e1g1"), ("true", "e1h1")])
def test_castling_is_king_takes_rook_only_in_chess960(engine, chess960, castling):
    position = "position fen 4k3/8/8/8/8/8/8/4K2R[] w K -"
    assert (
        engine.best(f"setoption name UCI_Chess960 value {chess960}", position, "go nodes 5 searchmoves e1h1")
        == castling
    )


def test_python_chess_with_the_options_of_lichess_bot(run, engine):
    with chess.engine.SimpleEngine.popen_uci([*ENGINE, "--model", str(run)], timeout=300) as client:
        client.configure({"Move Overhead": 100, "Threads": 4, "Hash": 512, "SyzygyPath": "./s/", "UCI_ShowWDL": True})
        board = CrazyhouseBoard()
        infos = client.analyse(board, chess.engine.Limit(nodes=200), multipv=3)
        assert len({info["pv"][0] for info in infos}) == 3
        assert all(info["wdl"].relative.total() == 1000 and info["nps"] > 0 for info in infos)
        while len(board.move_stack) < 12 and not board.is_game_over():
            played = client.play(board, chess.engine.Limit(white_clock=4, black_clock=4), ponder=True)
            board.push(played.move)
            if played.ponder:
                board.push(played.ponder)
        assert len(board.move_stack) >= 4


@pytest.mark.slow
def test_memory_stays_bounded_in_a_long_search(engine):
    def resident():
        return int(Path(f"/proc/{engine.process.pid}/statm").read_text().split()[1]) * 4096

    engine.ask("setoption name Hash value 8", "go infinite", until="info")
    time.sleep(5)
    before = resident()
    time.sleep(20)
    assert resident() - before < 8 << 20
    assert nodes_of(engine.ask("stop", until="bestmove")) > 50_000


@pytest.mark.parametrize(("model", "nodes_of_depth_24"), [("bundled:chess", 524_288), ("bundled", 46_341)])
def test_depths_and_simulations_agree(model, nodes_of_depth_24):
    network = open_network(Path(model))
    assert simulations_of_depth(24, network) == nodes_of_depth_24
    for depth in range(1, 60):
        simulations = simulations_of_depth(depth, network)
        assert depth_of_simulations(simulations, network) == depth == depth_of_simulations(simulations - 1, network) + 1


def test_a_bad_path_of_tablebases_is_not_ignored_in_silence(engine):
    notice, _ = engine.ask("setoption name SyzygyPath value /tables", "isready", until="readyok")
    # xboard would quit on the system's own words.
    assert notice == "info string The Syzygy folder /tables is missing or cannot be read."


def test_the_tables_result_is_reported(corpus):
    tables = f"setoption name SyzygyPath value {corpus / 'syzygy'}"
    with Dialogue() as engine:
        lines = engine.ask(tables, "position fen 8/8/8/4k3/8/8/8/1N2K1B1 w - - 0 1", "go nodes 50", until="bestmove")
    assert "score cp 20000 " in lines[-2] and " tbhits 15 pv " in lines[-2]
