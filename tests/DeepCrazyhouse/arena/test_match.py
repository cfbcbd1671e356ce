"""Matches: the same for any number of workers, by the clock's rules, and when interrupted."""

import contextlib
import gc
import itertools
import json
import os
import signal
import threading
import time
from pathlib import Path

import chess
import chess.variant
import numpy as np
import pytest
from click.testing import CliRunner

from crazyengine.player import searcher
from DeepCrazyhouse import InputError
from DeepCrazyhouse.arena import players, puzzles, tournament
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.match import play_match
from DeepCrazyhouse.arena.openings import sampled_openings
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.time_control import TimeControl
from DeepCrazyhouse.arena.tournament import MatchSettings, run_arena
from DeepCrazyhouse.cli.main import commands
from DeepCrazyhouse.rl.gate import check_anchor
from DeepCrazyhouse.rl.resolution import RunSettings
from DeepCrazyhouse.runtimes import Runtime
from driving import invoke, read_games
from evaluators import Material
from outside_engines import faulty

MODEL = "bundled/model-int8.onnx"
LONE_KING = "8/8/2k5/8/8/4K3/4R3/8 w - - 0 60"


def moves_of(first, second, workers, variant="crazyhouse"):
    openings = sampled_openings(3, variant, None, 6, 0)
    return [game.moves for pair in play_match(first, second, openings, workers=workers) for game in pair]


def test_games_by_nodes_are_the_same_for_any_number_of_workers(monkeypatch):
    monkeypatch.setattr("DeepCrazyhouse.arena.game.MAX_PLIES", 20)
    first = PlayerSpec(MODEL, 30, runtime=Runtime("cpu"))
    second = PlayerSpec(MODEL, 20, runtime=Runtime("cpu"))
    games = moves_of(first, second, workers=1)
    assert moves_of(first, second, workers=4) == games
    monkeypatch.setattr(Runtime, "games_per_thread", 2)  # Now a slot serves one game after another.
    assert moves_of(first, second, workers=1) == games


class BatchDependent(Material):
    """Its values change with the size of the batch, as a GPU's rounding does."""

    def __call__(self, planes, outputs):
        result = super().__call__(planes, outputs)
        noise = np.sin(planes.reshape(len(planes), -1) @ np.arange(planes[0].size) * len(planes))
        return {**result, "value_out": result["value_out"] + noise[:, None] / 9}


def test_also_if_evaluations_depend_on_the_batch(monkeypatch):
    monkeypatch.setattr("DeepCrazyhouse.arena.game.MAX_PLIES", 16)
    monkeypatch.setattr("DeepCrazyhouse.arena.match.THREADS_PER_GPU", 3)
    monkeypatch.setattr(PlayerSpec, "network", BatchDependent())
    spec = PlayerSpec("batch-dependent", 30, runtime=Runtime("cpu"))
    assert moves_of(spec, spec, workers=1, variant="chess") == moves_of(spec, spec, workers=5, variant="chess")


@pytest.mark.parametrize("slots", [None, 1])
def test_a_model_forgets_its_last_game(slots):
    spec = PlayerSpec(MODEL, 30, runtime=Runtime("cpu"))
    player = spec.create_player(slots, "crazyhouse")
    forest = player._searcher.forest
    searches = []
    for _ in range(2):
        evaluations_before = forest.evaluations
        player.move({0: Game(chess.variant.CrazyhouseBoard())})
        searches.append((forest.evaluations - evaluations_before, forest.lines(0, 5)))
    assert searches[0] == searches[1]


def test_puzzles_are_solved_alike_on_any_number_of_cores(tmp_path, monkeypatch):
    boards = sampled_openings(40, "crazyhouse", None, 10, 0)
    (tmp_path / "p.epd").write_text("\n".join(f"{board.epd()} am {next(iter(board.legal_moves))};" for board in boards))
    move = players.ModelPlayer.move
    answers = []

    def move_and_record(player, games):
        move(player, games)
        answers[-1].update(game.board.fen() for game in games.values())

    monkeypatch.setattr(players.ModelPlayer, "move", move_and_record)
    for cores in (1, 7):
        answers.append(set())
        monkeypatch.setattr(puzzles, "usable_cores", lambda cores=cores: cores)
        puzzles.solve_puzzles(Path(MODEL), tmp_path / "p.epd", 20)
    assert len(answers[0]) == 40
    assert answers[0] == answers[1]


@pytest.mark.parametrize(
    ("variant", "fen", "result"),
    [
        ("chess", LONE_KING, "1/2-1/2"),
        ("chess", LONE_KING.replace(" w ", " b "), "1-0"),
        ("chess", "8/8/2kn4/8/8/4K3/4P3/8 w - -", "0-1"),  # The pawn may shut its own king in.
        ("atomic", LONE_KING, "1/2-1/2"),
        ("3check", LONE_KING, "1/2-1/2"),
        ("kingofthehill", LONE_KING, "0-1"),  # A king can walk to the centre.
        ("crazyhouse", LONE_KING, "0-1"),  # The king can take the rook and drop it.
    ],
)
def test_a_timeout_against_insufficient_material_is_a_draw(variant, fen, result):
    game = Game(chess.variant.find_variant(variant)(fen), TimeControl(1, 0))
    game.play(next(iter(game.board.legal_moves)), 2)
    assert game.result == result
    assert (game.forfeited_by is None) == (result == "1/2-1/2")


def test_a_hanging_engine_draws_against_a_lone_king_and_is_started_anew(monkeypatch):
    monkeypatch.setattr(players, "_GRACE_SECONDS", 0)
    player = PlayerSpec(faulty("hang"), None).create_player(None, "chess")
    for _ in range(2):
        game = Game(chess.Board(LONE_KING), TimeControl(0.05, 0))
        player.move({0: game})
        assert game.result == "1/2-1/2"


def test_an_engine_without_chess960_is_refused(tmp_path):
    book = tmp_path / "b.epd"
    book.write_text("qbbnrnkr/pppppppp/8/8/8/8/PPPPPPPP/QBBNRNKR w HEhe - 0 1")
    name = faulty("crash")
    for options in ({"chess960": True}, {"book": book}):
        with pytest.raises(InputError, match="no option UCI_Chess960"):
            run_arena([PlayerSpec(name, 1)] * 2, MatchSettings(games=2, **options))
        with pytest.raises(InputError, match="no option UCI_Chess960"):
            check_anchor(RunSettings.of({"anchor": name, "context": "cpu", **options}, tmp_path), "chess")


@pytest.mark.parametrize(
    ("text", "control", "tag"),
    [
        ("10", TimeControl(10, 0), "10+0"),
        ("40/60", TimeControl(60, 0, 40), "40/60"),
        ("40/60+0.5", TimeControl(60, 0.5, 40), "40/60+0.5"),
        ("1:30+1", TimeControl(90, 1), "90+1"),
        ("40/2:00", TimeControl(120, 0, 40), "40/120"),
    ],
)
def test_time_controls(text, control, tag):
    assert TimeControl.parse(text) == control
    assert read_games(Game(chess.Board(), control).pgn("a", "b", 1))[0].headers["TimeControl"] == tag


@pytest.mark.parametrize("text", ["0/60", "40/", "/60", "1.5/60", "0+1", "1:-5", "5+-1", "inf", "nan", "40/60:30:1"])
def test_bad_time_controls(text):
    with pytest.raises(InputError, match="such as"):
        TimeControl.parse(text)


def test_the_clock_is_refilled_after_each_period():
    game = Game(sampled_openings(1, "chess", None, 2, 0)[0], TimeControl.parse("2/10+1"))
    seen = []
    for _ in range(8):
        seen.append((game.moves_to_go, game.clocks[game.board.turn]))
        game.play(next(iter(game.board.legal_moves)), 4)
    assert seen[::2] == seen[1::2] == [(2, 10), (1, 7), (2, 14), (1, 11)]


def test_both_kinds_of_player_are_told_the_moves_to_go(monkeypatch):
    told = []
    think = searcher.think

    def record_and_think(forest, limits, *others, **options):
        told.append(limits.moves_to_go)
        think(forest, limits, *others, **options)

    monkeypatch.setattr(searcher, "think", record_and_think)
    game = Game(chess.variant.CrazyhouseBoard(), TimeControl.parse("40/1"))
    engine = PlayerSpec(faulty("e2e4"), None).create_player(None, "crazyhouse")
    limit, _ = engine._limit_and_timeout(game)
    assert limit.remaining_moves == 40
    engine.close()
    PlayerSpec(MODEL, None, runtime=Runtime("cpu")).create_player(None, "crazyhouse").move({0: game})
    assert told == [40]


def test_garbage_collection_has_little_to_look_at_while_clocks_run():
    player = PlayerSpec("bundled:crazyhouse", None)
    openings = sampled_openings(1, "crazyhouse", None, plies=2, seed=0)
    with contextlib.closing(play_match(player, player, openings, TimeControl.parse("0.1"), workers=1)) as match:
        next(match)
        during = len(gc.get_objects())
    assert during < len(gc.get_objects()) / 10


def interrupt_after(monkeypatch, pairs):
    """Press Ctrl-C while the arena waits for the next game pair, once it has got `pairs` of them."""
    pairs_so_far = itertools.count()

    def play_until_ctrl_c(*arguments):
        with contextlib.closing(play_match(*arguments)) as match:
            for pair in match:
                if next(pairs_so_far) == pairs:
                    raise KeyboardInterrupt
                yield pair

    monkeypatch.setattr(tournament, "play_match", play_until_ctrl_c)
    monkeypatch.setattr("DeepCrazyhouse.arena.game.MAX_PLIES", 12)


def interrupted_arena(*arguments):
    done = CliRunner().invoke(commands, ["arena", *map(str, arguments), "--games=4", "--nodes=1", "--device=cpu", "-q"])
    assert "Aborted" in done.stderr
    return done.stdout


@pytest.mark.parametrize(("count", "pairs", "games"), [(2, 0, [0]), (2, 1, [2]), (3, 1, [2, 0, 0]), (3, 3, [4, 2, 0])])
def test_ctrl_c_gives_the_score_so_far(monkeypatch, tmp_path, count, pairs, games):
    interrupt_after(monkeypatch, pairs)
    result = json.loads(interrupted_arena(*[MODEL] * count, "--json", "--pgn", tmp_path / "g.pgn"))
    assert result["interrupted"]
    assert [match["games"] for match in result.get("matches", [result])] == games
    assert sorted(row["games"] for row in result.get("ratings", [])) == ([2, 4, 6] if pairs == 3 else [])
    assert len(read_games((tmp_path / "g.pgn").read_text())) == 2 * pairs


def test_the_score_so_far_in_words(monkeypatch):
    interrupt_after(monkeypatch, 1)
    text = " ".join(interrupted_arena(MODEL, MODEL, MODEL).split())  # Long lines are wrapped.
    assert text.index("in 2 games") < text.index("no pair of games was finished.")


def test_ctrl_c_reaches_other_callers_and_does_not_wait_for_a_move(monkeypatch):
    move = players.EnginePlayer._move

    def move_with_ctrl_c(*arguments):
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        move(*arguments)

    monkeypatch.setattr(players.EnginePlayer, "_move", move_with_ctrl_c)
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        run_arena([PlayerSpec(faulty("hang"), 1)] * 2, MatchSettings(games=2, workers=1))
    assert time.monotonic() - began < 30


def test_time_odds_give_the_second_player_its_own_clock(tmp_path):
    players = ["bundled:crazyhouse", "bundled/model-int8.onnx"]
    result = invoke("arena", *players, "--games=2", "--tc=5+1", "--tc-b=0.000001", "--pgn", tmp_path / "odds.pgn")
    assert [forfeit["player"] for forfeit in result["forfeits"]] == [players[1]] * 2
    games = read_games((tmp_path / "odds.pgn").read_text())
    clocks = [(game.headers["WhiteTimeControl"], game.headers["BlackTimeControl"]) for game in games]
    assert clocks == [("5+1", "1e-06+0"), ("1e-06+0", "5+1")]
