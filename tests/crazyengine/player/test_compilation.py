"""The engine on a machine where nothing is compiled yet."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from chess.variant import CrazyhouseBoard

import processes
from crazyengine.evaluation.loading import open_network
from crazyengine.jit import interpret
from crazyengine.rules.boards import position_from_board
from crazyengine.rules.variants import VARIANTS
from crazyengine.search.forest import Forest
from dialogue import ENGINE, Dialogue, nodes_of
from driving import cli_json

HANGING_QUEEN = "position fen rnb1kbnr/pppp1ppp/8/4p3/4P2q/5N2/PPPP1PPP/RNBQKB1R[] w KQkq - 0 3"
MATE_IN_ONE = "position fen 6rk/6pp/8/8/8/8/8/4K3[N] w"


@pytest.fixture
def cold(tmp_path):
    return os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}


@pytest.mark.parametrize("model", ["bundled:crazyhouse", "bundled"])
def test_sensible_moves_come_before_the_search_is_compiled(model, cold, tmp_path):
    with Dialogue("--model", model, env=cold) as engine:
        lines = engine.ask("uci", "isready", until="readyok")
        assert f"UCI_Variant type combo default crazyhouse var {' var '.join(VARIANTS)} var " in "\n".join(lines)
        assert "info string Compiling the search" in "\n".join(lines)
        assert engine.best(HANGING_QUEEN, "go wtime 30000 btime 30000") == "f3h4"
        assert engine.best(MATE_IN_ONE, "go movetime 1000") == "N@f7"
        lines = engine.ask("position startpos", "go nodes 1000", "stop", until="bestmove")
        assert CrazyhouseBoard().parse_uci(lines[-1].split()[1])
        assert any("quick guess" in line for line in lines)
        assert not processes.descendants(engine.process.pid)
        print("quit", file=engine.process.stdin, flush=True)
        assert engine.process.wait() == 0
    assert not list(tmp_path.rglob("*begin_search*.nbc"))


@pytest.mark.slow
def test_a_long_clock_waits_for_the_full_search(cold):
    mate_in_two = "position fen r2qkb1r/pp2nppp/3p4/2pNN1B1/2BnP3/3P4/PPP2PPP/R2bK2R w KQkq - 1 1"
    with Dialogue(env=cold) as engine:
        lines = engine.ask(mate_in_two, "go wtime 600000 btime 600000", until="bestmove")
    assert lines[-1].startswith("bestmove d5f6")
    assert "score mate 2" in lines[-2]
    assert not any("quick guess" in line for line in lines)


@pytest.mark.slow
def test_an_engine_that_waits_for_the_compiler_ends_with_its_gui(cold, tmp_path):
    with subprocess.Popen(ENGINE, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=cold) as engine:
        engine.stdin.write(b"go nodes 100\n")
        engine.stdin.close()
        assert b"Compiling" in engine.stdout.readline()
        engine.stdout.close()
        engine.wait(60)
    assert not list(tmp_path.rglob("*begin_search*.nbc"))


@pytest.mark.parametrize("variant", VARIANTS)
def test_interpreted_kernels_search_as_the_compiled_ones_do(variant):
    network = open_network(Path(f"bundled:{variant}"))
    found = []
    for forest in (Forest(network, memory=0), Forest(network, memory=0, load_kernel=interpret)):
        forest.set_game(0, position_from_board(VARIANTS[variant].board_class()), [])
        forest.begin(0, 4)
        forest.run()
        found.append(forest.lines(0, 3))
    for compiled, interpreted in zip(*found, strict=True):
        assert interpreted[:2] == compiled[:2]
        assert interpreted.value == pytest.approx(compiled.value, abs=1e-4)


@pytest.mark.slow
def test_processes_that_need_one_kernel_compile_it_once(cold):
    program = """
from crazyengine.rules.attacks import rook_attacks
print(flush=True)
input()
rook_attacks(0, 0)
print(len(rook_attacks.stats.cache_misses))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    started = [subprocess.Popen([sys.executable, "-c", program], **pipes, env=cold) for _ in range(3)]
    for process in started:
        process.stdout.readline()
    for process in started:
        process.stdin.write(b"\n")
    assert sorted(int(process.communicate()[0]) for process in started) == [0, 0, 1]


@pytest.mark.slow
def test_a_search_by_nodes_waits_even_if_the_engine_that_compiles_is_killed(cold, tmp_path):
    with Dialogue(env=cold) as first, Dialogue(env=cold) as second:
        first.ask("go nodes 1", until="info string Still compiling")
        second.ask("go nodes 5000", until="info string Still compiling")
        first.process.kill()
        lines = second.ask(until="bestmove")
    assert nodes_of(lines) == 5000
    assert not any("quick guess" in line for line in lines)
    with Dialogue(env=cold) as later:
        assert not any("info string" in line for line in later.ask("isready", "go movetime 50", until="bestmove"))


@pytest.mark.slow
def test_a_program_waits_for_the_full_search_even_with_a_time_limit(cold):
    program = """
import chess.engine, crazyengine
print(crazyengine.Engine().analyse(chess.Board(), chess.engine.Limit(time=1))["nodes"])
"""
    assert int(subprocess.check_output([sys.executable, "-c", program], env=cold)) > 100


@pytest.mark.slow
def test_an_infinite_search_goes_on_with_the_full_search_even_without_a_cache():
    with Dialogue(env=os.environ | {"NUMBA_CACHE_DIR": os.devnull}) as engine:
        engine.ask("go infinite", until="info string The search is compiled")
        engine.ask(until="info depth")
        assert nodes_of(engine.ask("stop", until="bestmove")) > 100


@pytest.mark.slow
def test_a_match_on_the_clock_waits_for_our_own_engine(tmp_path):
    cold_engine = f"uci:env NUMBA_CACHE_DIR={tmp_path} {' '.join(ENGINE)}"
    result = cli_json("arena", cold_engine, "bundled:crazyhouse", "--games=2", "--tc=2+0.05", "--workers=1")
    assert not result["forfeits"]
    assert list(tmp_path.rglob("*begin_search*.nbc"))
