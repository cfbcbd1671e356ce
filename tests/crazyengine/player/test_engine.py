"""`crazyengine.Engine`, held to what python-chess's client gets from the UCI engine."""

import collections
import hashlib
import itertools
import json

import chess.engine
import pytest
from chess.engine import Limit
from chess.variant import AntichessBoard, CrazyhouseBoard

from crazyengine import Engine, InputError
from crazyengine.model_paths import bundled_network
from crazyengine.player.levels import LEVELS_FILE, plain_style_of_level, style_of_level
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.tournament import MatchSettings, run_match
from dialogue import ENGINE
from random_games import KINDS, OTHER_KINDS, random_game


@pytest.fixture
def engine():
    with Engine() as engine:
        yield engine


def program_for_python_chess(engine):
    """Everything here is what a program would do with a SimpleEngine."""
    seen = [engine.options["hash"].max, "UCI_Elo" in engine.options, engine.id["name"]]
    engine.configure({"Hash": 8, "CPuct": 2.5, "UCI_ShowWDL": True})
    for kind in ("crazyhouse", "chess960", "atomic"):
        board = random_game(kind, 0, plies=6)
        for _ in range(3):
            result = engine.play(board, Limit(nodes=50), game=kind)
            seen += [result.move, result.ponder]
            board.push(result.move)
        infos = engine.analyse(board, Limit(depth=8), multipv=3, game=object(), options={"FpuValue": 0})
        seen += [[info[key] for key in ("score", "wdl", "pv", "nodes", "depth", "multipv")] for info in infos]
        some_moves = list(board.legal_moves)[-2:]
        with engine.analysis(board, Limit(nodes=30), root_moves=some_moves, game=object()) as analysis:
            seen += [list(analysis)[-1]["pv"], analysis.wait().move, analysis.info["score"], analysis.next()]
    with pytest.raises(chess.engine.EngineError):
        engine.configure({"Hash": 0})
    mated = CrazyhouseBoard("6rk/5Npp/8/8/8/8/8/4K3[] b - - 0 1")
    seen.append(engine.analyse(mated, Limit(nodes=5))["score"])
    engine.quit()
    return seen


def test_a_program_for_python_chess_runs_unchanged(engine):
    with chess.engine.SimpleEngine.popen_uci(ENGINE, timeout=300) as client:
        assert program_for_python_chess(engine) == program_for_python_chess(client)


def test_an_analysis_runs_until_it_is_stopped_or_the_next_call(engine):
    board = CrazyhouseBoard()
    analysis = engine.analysis(board, multipv=20)
    first = analysis.get()
    assert first["visits"] > 0 < first["prior"] < 1 > abs(first["q"])
    assert engine.play(board, Limit(nodes=1)).move in board.legal_moves
    assert analysis.wait().move == analysis.multipv[0]["pv"][0]
    assert sum(info["visits"] for info in analysis.multipv) == analysis.info["nodes"] - 1
    assert sum(info["prior"] for info in analysis.multipv) == pytest.approx(1)


@pytest.mark.parametrize(
    ("model", "kinds"), [(None, KINDS + OTHER_KINDS), ("bundled", ["crazyhouse", "crazyhouse960"])]
)
def test_evaluate_agrees_with_a_search_of_one_node(model, kinds):
    boards = [random_game(kind, seed, plies=9 + seed) for seed in range(2) for kind in kinds]
    boards = [board for board in boards if not board.is_game_over()]
    with Engine(model) as engine:
        for board, evaluation in zip(boards, engine.evaluate(boards), strict=True):
            assert set(evaluation.priors) == set(board.legal_moves)
            assert sum(evaluation.priors.values()) == pytest.approx(1)
            info = engine.analyse(board, Limit(nodes=1), game=object())
            assert next(iter(evaluation.priors)) == info["pv"][0]
            assert evaluation.value == pytest.approx(info["q"], abs=1e-4) == engine.evaluate(board).value


def test_a_game_that_is_over_has_its_result_and_no_move(engine):
    won = AntichessBoard("8/8/8/8/8/8/8/k7 w - - 0 1")
    assert engine.evaluate(won) == (1, {})
    assert engine.play(won, Limit(nodes=1)).move is None
    assert engine.analyse(won, Limit(nodes=1))["score"].white() == chess.engine.MateGiven


def test_boards_that_were_changed_by_hand_or_are_impossible(engine):
    board = chess.Board()
    board.push(chess.Move.null())
    assert engine.play(board, Limit(nodes=5)).move in board.legal_moves
    board.turn = chess.WHITE
    assert engine.play(board, Limit(nodes=5)).move in board.legal_moves
    board.remove_piece_at(chess.E8)
    with pytest.raises(InputError, match="king"):
        engine.play(board, Limit(nodes=5))
    with pytest.raises(InputError, match="plays atomic"):
        Engine("bundled:atomic").analysis(chess.Board())


def first_moves(engine, board, **options):
    engine.configure(options)
    return [engine.play(board, Limit(nodes=40), game=object()).move for _ in range(30)]


def test_temperature_gives_variety_that_a_seed_repeats_and_a_cutoff_ends(engine):
    board = CrazyhouseBoard()
    (best,) = set(first_moves(engine, board))
    varied = first_moves(engine, board, Temperature=2, Seed=7)
    assert len(set(varied)) > 2
    assert first_moves(engine, board, Seed=7, TempCutoffMove=2) == varied != first_moves(engine, board, Seed=8)
    assert set(first_moves(engine, board, TempCutoffMove=1)) == {best}


def test_a_mate_that_was_seen_is_played_at_any_temperature(engine):
    board = CrazyhouseBoard("6rk/6pp/8/8/8/8/8/4K3[N] w - - 0 1")
    assert set(first_moves(engine, board, Temperature=50)) == {chess.Move.from_uci("N@f7")}


def test_nodes_and_levels_limit_play_but_not_analysis(engine):
    def nodes(**options):
        engine.configure(options)
        return engine.play(CrazyhouseBoard(), Limit(nodes=3000), game=object()).info["nodes"]

    assert (nodes(UCI_Elo=600), nodes(Nodes=17), nodes(Nodes=0)) == (3000, 17, 3000)
    assert nodes(UCI_LimitStrength=True) < 10
    assert engine.analyse(CrazyhouseBoard(), Limit(nodes=100))["nodes"] == 100
    assert engine.play(CrazyhouseBoard(), Limit(nodes=50), options={"Nodes": 8.0}).info["visits"] < 8
    assert nodes(UCI_Elo=engine.options["UCI_Elo"].max) == 3000


def test_the_weakest_level_still_plays_moves_that_the_policy_likes(engine):
    board = CrazyhouseBoard("rnb1kbnr/pppp1ppp/8/4p3/4P2q/5N2/PPPP1PPP/RNBQKB1R[] w KQkq - 0 3")
    moves = collections.Counter(first_moves(engine, board, UCI_LimitStrength=True, UCI_Elo=600, Seed=1))
    assert moves.most_common(1)[0][0].uci() == "f3h4"


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_levels_were_measured_with_the_network_that_is_bundled(variant):
    levels = json.loads(LEVELS_FILE.read_bytes())[variant]
    assert hashlib.sha256(bundled_network(variant).read_bytes()).hexdigest().startswith(levels["network"])
    assert levels["rungs"][0]["elo"] <= 600
    styles = [plain_style_of_level(variant, elo) for elo in range(600, 4000, 100)]
    for weaker, stronger in itertools.pairwise(styles):
        assert weaker.nodes <= stronger.nodes and weaker.temperature >= stronger.temperature


def test_the_natural_levels_were_measured_with_the_human_network_and_grow_in_caution():
    levels = json.loads(LEVELS_FILE.read_bytes())["chess"]["human"]
    assert hashlib.sha256(bundled_network("human").read_bytes()).hexdigest().startswith(levels["network"])
    cautions = [style_of_level("chess", elo).person.caution for elo in range(600, 2001, 100)]
    assert cautions == sorted(set(cautions))


@pytest.mark.slow
def test_a_step_of_400_measures_about_that():
    styles = [style_of_level("crazyhouse", elo) for elo in (1400, 1000)]
    players = [PlayerSpec("bundled:crazyhouse", style.nodes, style=style) for style in styles]
    result = run_match(*players, MatchSettings(games=400, seed=1))
    # Where an opening leaves a short mate, both games of its pair can be alike. Many such pairs would measure nothing.
    assert result["distinct_games"] >= 396
    assert 250 <= result["elo"] <= 550
