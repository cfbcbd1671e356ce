"""Self-play games, refereed by python-chess after they were stored."""

import chess
import numpy as np
import pytest

from crazyengine.convolutional.constant import ConstantEvaluator
from crazyengine.kinds import find_layout
from crazyengine.rules.boards import move_to_chess
from DeepCrazyhouse import InputError, load_pgn_dataset
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dump import pgn_games
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.game_record import count_endings
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.rl.selfplay.resignation import Resignation
from driving import STORED, invoke, settings_of, stored_games
from evaluators import Material


@pytest.fixture(autouse=True)
def one_part_however_long_it_takes(monkeypatch):
    monkeypatch.setattr("DeepCrazyhouse.rl.selfplay.player._SECONDS_PER_PART", 1e9)


def play(count, evaluator=None, seed=0, **settings):
    evaluator = evaluator or Material("crazyhouse")
    parts = []
    config = SelfPlayConfig(**{"simulations": 8, "cpu_count": 1, "games_per_part": 10_000, **settings})
    SelfPlay(config, evaluator.layout.variant).play(evaluator, GameRequest("test", [seed], parts.append, count))
    (games,) = parts
    assert len(games) == count
    return games


def targets_of(games):
    """For each move, the target before it by UCI move."""
    moves = [move_to_chess(move).uci() for move in games.policy_moves.tolist()]
    rows = zip(starts_of(games.policy_lengths), games.policy_lengths, strict=True)
    return [dict(zip(moves[i : i + n], games.policy_weights[i : i + n].tolist(), strict=True)) for i, n in rows]


@pytest.mark.parametrize("variant", ["chess", "crazyhouse"])
@pytest.mark.parametrize("settings", [{"cpu_count": 3}, {"search": "puct", "fast_share": 0.5, "fast_simulations": 3}])
def test_games_and_targets_are_legal_and_results_true(variant, settings):
    games = play(12, Material(variant), max_plies=120, play_out_share=1, **settings)
    targets = iter(targets_of(games))
    sequences = set()
    for game in pgn_games(games):
        board = game.board()
        for move in game.mainline_moves():
            target = next(targets)
            assert move in board.legal_moves
            assert set(target) <= {legal.uci() for legal in board.legal_moves}
            assert not target or sum(target.values()) == pytest.approx(1, abs=2e-3)
            board.push(move)
        if board.is_checkmate():
            assert game.headers["Result"] == board.result()
            assert not target or target[move.uci()] > 0
        else:
            drawn = board.is_game_over() or board.is_repetition() or board.is_fifty_moves()
            assert drawn or (len(board.move_stack), game.headers["Termination"]) == (120, "length limit")
            assert game.headers["Result"] == "1/2-1/2"
        sequences.add(tuple(board.move_stack[:10]))
    assert len(sequences) == 12
    assert 0.01 < games.masked.mean() < 0.2 or "fast_share" in settings
    assert 0.35 < games.masked.mean() < 0.7 or "fast_share" not in settings


def test_the_same_seed_gives_the_same_games():
    first, again, other = (play(4, seed=seed).moves.tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_values_and_results_are_from_the_movers_side():
    samples = samples_of(play(24, play_out_share=1))
    last = (samples.plies_left == 0) & (samples.results != 0) & (samples.evals != -32_768)
    assert last.sum() > 15
    assert len(set(samples.positions["side"][last])) == 2
    assert (samples.results[last] == 1).all()
    assert (samples.evals[last] > 2000).all()


@pytest.mark.parametrize("search", ["gumbel", "puct"])
def test_the_target_prefers_the_move_that_search_found(search, tmp_path):
    book = tmp_path / "a.epd"
    book.write_text("4k3/7p/8/4P3/8/8/3q3P/4K3 w - -\n4k3/7p/8/4p3/3Q4/8/7P/4K3 b - -\n")
    options = {"simulations": 100, "considered_moves": 16, "opening_plies": 0, "max_plies": 1}
    targets = targets_of(play(20, Material(), search=search, book=book, **options))
    assert {max(target, key=target.get) for target in targets} == {"e1d2", "e5d4"}


def test_dirichlet_noise_is_what_varies_puct():
    def first_targets(share):
        options = {"opening_plies": 0, "max_plies": 1, "simulations": 30, "dirichlet_epsilon": share}
        return {tuple(sorted(target.items())) for target in targets_of(play(8, search="puct", **options))}

    assert (len(first_targets(0)), len(first_targets(0.25))) == (1, 8)


def test_openings_follow_the_policy():
    class LikesE4(ConstantEvaluator):
        def __call__(self, planes, outputs):
            result = super().__call__(planes, outputs)
            result["policy_out"][:, 64 + chess.E2] = np.log(19)  # e2e4, as likely as all other moves together
            return result

    games = play(600, LikesE4(find_layout(None, "chess")), opening_plies=1, max_plies=2, policy_temperature=1)
    drawn = games.moves[starts_of(games.lengths)][games.masked[starts_of(games.lengths)]]
    assert len(drawn) > 250
    assert np.mean(drawn == chess.E2 + 64 * chess.E4) == pytest.approx(0.5, abs=0.1)


def test_chess960_starts_vary():
    games = play(6, Material(), chess960=True, max_plies=12)
    assert len(games.setups) > 3
    assert all(game.board().chess960 for game in pgn_games(games))


def test_the_threshold_bounds_false_resignations():
    rng = np.random.default_rng(0)
    resignation = Resignation(max_threshold=-0.5, max_false_share=0.05)
    for value in rng.uniform(-1, 0, 2000):  # with true values, a twentieth of those below -0.8 do not lose
        assert resignation.threshold is None or resignation.threshold <= -0.5
        resignation.observe(value, rng.random() < (1 - value) / 2)
    assert resignation.threshold == pytest.approx(-0.8, abs=0.08)
    for _ in range(2000):
        resignation.observe(-1.0, False)
    assert resignation.threshold is None


def test_games_are_resigned_and_a_share_is_played_out():
    games = play(
        200, parallel_games=8, simulations=4, resign_value=-0.5, max_false_resignations=0.4, play_out_share=0.3
    )
    counts = count_endings(games)
    checked = counts["right moment to resign"] + counts["false moment to resign"]
    assert 0.15 < checked / (checked + counts["resignation"]) < 0.45
    assert counts["false moment to resign"] < 0.6 * checked
    for game in pgn_games(games):
        if game.headers["Termination"] == "resignation":
            loser = game.end().parent
            assert game.headers["Result"] == ("0-1" if loser.turn() else "1-0")
            assert loser.eval().relative.score() < -290


@pytest.mark.parametrize("output", ["value_out", "policy_out"])
def test_nan_stops_self_play_and_is_never_stored(output):
    class Breaking(Material):
        def __call__(self, planes, outputs):
            result = super().__call__(planes, outputs)
            return result | ({output: result[output] * np.nan} if len(self.batches) > 500 else {})

    parts = []
    player = SelfPlay(SelfPlayConfig(simulations=4, cpu_count=2, max_plies=20), "crazyhouse")
    with pytest.raises(InputError, match="not a number"):
        player.play(Breaking("crazyhouse"), GameRequest("test", [0], parts.append))
    assert parts
    assert all(np.isfinite(games.policy_weights).all() for games in parts)


def test_a_dataset_names_its_games_as_the_first_release_did(tmp_path):
    """The order of the settings is part of the name, by which a continued dataset finds its games."""
    settings = settings_of(seed=1, val_share=0.0, resign_value=-0.5, max_plies=4, simulations=2, cpu_count=1)
    invoke("selfplay", STORED / "run/model.onnx", "-o", tmp_path, "--games=1", "--device=cpu", *settings)
    (source,) = Dataset(tmp_path).manifest.current
    assert source.name.endswith(' with {"simulations":2,"max_plies":4,"resign_value":-0.5,"val_share":0.0,"seed":1}')


def test_the_other_commands_work_on_self_play_games(run, tmp_path):
    data = tmp_path / "data"
    # A game's moves decide its split, and they differ between processors. At one half, each split gets some of 20.
    options = settings_of(simulations=4, val_share=0.5, games_per_part=7, seed=1)
    assert invoke("selfplay", run / "model-int8.onnx", "-o", data, "--games", 12, *options)["new_games"] == 12
    again = invoke("selfplay", run / "model-int8.onnx", "-o", data, "--games", 20, *options)
    assert (again["games"], again["new_games"]) == (20, 8)
    info = invoke("info", data)
    games = stored_games(data)
    assert (info["games"], info["positions"], set(info["splits"])) == (20, again["positions"], {"train", "val"})
    assert len({str(game.mainline_moves()) for game in games if not game.errors}) == 20
    loaded = load_pgn_dataset(normalize=True, data_dir=data)
    part = Dataset(data).parts("train")[0]
    assert len(loaded.x) == part.positions
    assert 0 < loaded.y_policy.max(axis=1).mean() < 0.9
    assert (loaded.plys_to_end[loaded.start_indices - 1] == 0).all()
    assert invoke("train", data, "-o", tmp_path / "run", "--init", run, "--config", "rl", "--steps", 2)["steps"] == 2


@pytest.mark.parametrize("constant", [{"cpuct": 30}, {"fpu_reduction": -2}])
def test_more_exploration_spreads_the_visits(constant):
    def moves_in_a_target(**settings):
        return play(4, search="puct", simulations=24, max_plies=40, **settings).policy_lengths.mean()

    assert moves_in_a_target(**constant) > moves_in_a_target()
