"""Continuous training, and what it is made of."""

import dataclasses
import json
import shutil
import signal

import chess
import click
import numpy as np
import pytest

from crazyengine.errors import InputError
from crazyengine.rules.boards import move_from_chess
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.data.games import NO_EVAL, NO_RESULT, Games, Setup, UnpackedGame, evals_of_values, join_games
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.kinds.sparse.backend import SparseBackend
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.lambda_returns import with_lambda_returns
from DeepCrazyhouse.rl.record import Generation, RLRecord
from DeepCrazyhouse.rl.replay_buffer import ReplayBuffer
from DeepCrazyhouse.rl.timing import has_time_for_another_generation
from driving import cli_json, invoke, made_once, saved_step, settings_of, start, tensorboard_events, wait_for
from processes import kill

SMALL = {"width": 32, "batch_size": 256, "cpu_count": 1, "simulations": 8, "uses_per_position": 6, "anchor_games": 0}


def rl(folder, generations, *more, **settings):
    options = settings_of(**SMALL | {"games_per_generation": 20} | settings)
    return invoke("rl", "-o", folder, "--config=sparse", f"--generations={generations}", *options, *more)


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    settings = {"games_per_generation": 260, "anchor_games": 8, "anchor_lead": 50, "arena_nodes": 8, "seed": 1}
    return made_once(tmp_path_factory, "continuous", lambda folder: rl(folder, 2, **settings))


def test_a_run_learns_from_nothing_and_is_rated_along_its_anchors(learnt):
    first, second = invoke("info", learnt)["history"]
    assert (first["anchor"]["opponent"], second["anchor"]["opponent"]) == ("generation 0", "generation 1")
    assert first["link"]["games"] == 32
    assert first["chained_elo"] == first["link"]["elo"] > 100
    assert second["chained_elo"] == first["chained_elo"] + (second["link"] or second["anchor"])["elo"]
    assert second["chained_margin"] > first["chained_margin"] > 0
    for generation in (first, second):
        assert generation["arena"] is None
        assert generation["promoted"]
        assert generation["samples"] == pytest.approx(6 * generation["selfplay"]["positions"], abs=256)
    assert models.metadata(read_model(learnt))["steps"] == str(first["steps"] + second["steps"])


def test_the_losses_and_the_rate_are_logged_between_generations(learnt):
    points = [
        (value.tag, event.step, value.simple_value)
        for event in tensorboard_events(learnt)
        for value in event.summary.value
    ]
    rates = {step: value for tag, step, value in points if tag == "train/learning_rate"}
    assert len(rates) > 4
    assert max(rates) == sum(generation["steps"] for generation in invoke("info", learnt)["history"])
    assert rates[max(rates)] == pytest.approx(0.00001)
    assert 0.0005 < max(rates.values()) <= 0.0012
    for name in ("train/loss", "train/policy_loss", "train/value_loss", "train/gradient_norm"):
        assert {step for tag, step, _ in points if tag == name} == rates.keys()


def test_a_cut_target_spreads_its_rest_over_the_other_moves(learnt):
    dataset = Dataset(learnt / "games")
    samples = dataset.samples(dataset.parts("train")[0]).select(np.arange(256))
    layout = models.layout_of(read_model(learnt))
    batch = next(BatchMaker(layout, layout.policy()).in_order(samples))
    assert samples.target_lengths.max() == 12
    assert samples.target_weights.sum() < 0.9 * samples.size
    np.testing.assert_allclose(batch.targets.sum(axis=1), 1, atol=0.002)
    assert not batch.targets[~batch.is_move].any()


def test_the_way_of_training_cannot_change(learnt):
    with pytest.raises(InputError, match="began with continuous=true"):
        rl(learnt, 3, continuous="false")


def test_a_file_in_the_checkpoints_place_is_left_alone(tmp_path):
    mine = tmp_path / "work/checkpoints/latest.safetensors"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(InputError, match="is in the way"):
        rl(tmp_path, 1)
    assert mine.read_text() == "mine"


def test_a_checkpoint_of_train_is_not_taken_for_the_runs_own(learnt, run, tmp_path):
    shutil.copytree(learnt, tmp_path, dirs_exist_ok=True)
    shutil.copy(run / "checkpoints/latest.safetensors", tmp_path / "work/checkpoints/previous.safetensors")
    with pytest.raises(InputError, match=r"previous\.safetensors is in the way"):
        rl(tmp_path, 3)


@pytest.mark.parametrize("has_checkpoint", [True, False])
def test_an_exported_generation_keeps_its_training(learnt, tmp_path, has_checkpoint):
    shutil.copytree(learnt, tmp_path, dirs_exist_ok=True)
    record = json.loads((tmp_path / "rl.json").read_text())
    record["generations"][-1]["stage"] = "promote"
    (tmp_path / "rl.json").write_text(json.dumps(record))
    (tmp_path / "generations/0001.onnx").unlink()
    if not has_checkpoint:
        shutil.rmtree(tmp_path / "work")
    history = rl(tmp_path, 3, optimizer_name="nag", seed=1)["history"]
    assert history[1]["steps"] == record["generations"][1]["steps"]
    assert models.metadata(read_model(tmp_path))["steps"] == str(sum(generation["steps"] for generation in history))
    before, after = (models.arrays(read_model(folder))["position.table"] for folder in (learnt, tmp_path))
    assert 0 < np.abs(after - before).mean() < 0.002


def test_moving_anchors_get_no_handicap(tmp_path):
    with pytest.raises(InputError, match="anchor_nodes must equal"):
        rl(tmp_path, 1, anchor_nodes=4, anchor_lead=100)


def test_a_timed_run_uses_its_last_half_minute():
    done = Generation(number=1, stage=None, seconds={"selfplay": 570, "train": 0.1})
    record = RLRecord(variant="chess", layout="chess-sparse", origin="", settings={}, generations=[done])
    assert has_time_for_another_generation(RLConfig(minutes=10, continuous=True), record, learner_plays=True)
    assert not has_time_for_another_generation(RLConfig(minutes=9.6, continuous=True), record, learner_plays=True)


def games_with(values, results, lengths):
    start = Setup("chess", chess.STARTING_FEN, False)
    moves = [move_from_chess(chess.Move.from_uci(move)) for move in ("e2e4", "e7e5", "d2d4")]
    unpacked = [
        UnpackedGame(start, moves[:length], result, b"") for result, length in zip(results, lengths, strict=True)
    ]
    return Games.of(unpacked).with_evals(evals_of_values(np.array(values)))


@pytest.mark.parametrize(
    ("td_lambda", "returns"),
    [
        (0.0, [np.nan, 0.2, -0.4, 0.6, np.nan, 0.2]),
        (0.5, [np.nan, 0.25, 0.3, 0.4, np.nan, 0.2]),
        (1.0, [np.nan, 1.0, 1.0, 0.2, np.nan, 0.2]),
    ],
)
def test_lambda_returns(td_lambda, returns):
    games = games_with([np.nan, 0.2, -0.4, 0.6, np.nan, 0.2], results=[1, NO_RESULT], lengths=[3, 3])
    evals = with_lambda_returns(games, td_lambda).evals_before_moves()
    np.testing.assert_allclose(np.where(evals == NO_EVAL, np.nan, np.tanh(evals / 543)), returns, atol=0.003)


def test_joined_games_give_the_samples_of_their_pieces(learnt, data):
    pieces = [dataset.games(dataset.parts()[0], with_tags=True) for dataset in map(Dataset, (learnt / "games", data))]
    pieces[1] = dataclasses.replace(pieces[1], evals=np.zeros(0, np.int16), first_evals=np.zeros(0, np.int16))
    joined = join_games(pieces)
    joined.check("crazyhouse")
    assert list(joined.tag_sections()) == [section for games in pieces for section in games.tag_sections()]
    for name in ("results", "evals", "target_lengths", "target_labels", "target_weights"):
        expected = np.concatenate([getattr(samples_of(games), name) for games in pieces])
        assert np.array_equal(getattr(samples_of(joined), name), expected)


def test_the_buffer_forgets_the_oldest_and_draws_evenly(data):
    samples = Dataset(data).sample_positions("train", 1000)
    buffer = ReplayBuffer()
    for label, size in enumerate([500, 100, 300]):
        chunk = samples.select(np.arange(size))
        buffer.add(chunk._replace(plies_left=np.full(size, label)), keep=400)
    assert buffer.size == 400
    assert buffer.newest(350).plies_left.tolist() == [1] * 50 + [2] * 300
    rng = np.random.default_rng(0)
    pieces = [piece for _ in range(300) for piece in buffer.draw(13, rng, mirror=False)]
    labels = np.concatenate([piece.samples.plies_left[piece.rows] for piece in pieces])
    assert np.bincount(labels) / (300 * 13) == pytest.approx([0, 0.25, 0.75], abs=0.03)


@pytest.mark.slow
def test_a_seed_repeats_a_run_and_a_lost_checkpoint_is_no_end(tmp_path, monkeypatch):
    # To the second run, the machine seems far slower.
    for name, delivery_seconds in {"a": 1000, "b": 0.01}.items():
        monkeypatch.setattr("DeepCrazyhouse.rl.loop.CONTINUOUS_DELIVERY_SECONDS", delivery_seconds)
        rl(tmp_path / name, 1, games_per_generation=300, seed=5)
    assert (tmp_path / "a/model.onnx").read_bytes() == (tmp_path / "b/model.onnx").read_bytes()
    for checkpoint in (tmp_path / "b/work/checkpoints").iterdir():
        checkpoint.unlink()
    result = invoke(
        "rl", "-o", tmp_path / "b", "--generations=2", *settings_of(games_per_generation=20, anchor_games=0)
    )
    assert result["best"] == 2
    assert result["settings"]["continuous"]


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_loses_only_its_last_moments(tmp_path, stop):
    settings = SMALL | {"games_per_generation": 2500, "checkpoint_seconds": 0.5, "cpu_count": 2}
    command = ["rl", "-o", tmp_path, "--config=sparse", "--generations=1", *settings_of(**settings)]
    process = start(*command)
    # The first 128 games earn about 400 steps. On a fast machine they are stored only when the next games arrive.
    wait_for(lambda: saved_step(tmp_path / "work") > 1000, process)
    kill(process, stop)
    step = saved_step(tmp_path / "work")
    parts = Dataset(tmp_path / "games").parts()
    assert 128 <= sum(part.games for part in parts) < 2500
    assert json.loads((tmp_path / "rl.json").read_text())["generations"][0]["stage"] == "selfplay"

    process = start(*command)
    wait_for(lambda: saved_step(tmp_path / "work") not in (0, step), process)
    assert saved_step(tmp_path / "work") > step
    assert process.wait(300) == 0
    result = cli_json("info", tmp_path)
    assert result["games"] == 2500
    assert result["samples"] == pytest.approx(6 * result["positions"], abs=256)
    assert {part.file for part in parts} < {part.file for part in Dataset(tmp_path / "games").parts()}


@pytest.mark.slow
def test_a_worker_feeds_a_learner(tmp_path):
    worker = start("selfplay", tmp_path, "--set=cpu_count=1")
    try:
        result = rl(tmp_path, 2, "--learner")
        assert worker.wait(60) == 0
    finally:
        worker.kill()
    assert all(generation["steps"] and generation["selfplay"]["games"] >= 20 for generation in result["history"])


@pytest.mark.slow
@pytest.mark.parametrize("variant", [*VARIANTS, "all"])
def test_every_variant(variant, tmp_path):
    result = rl(tmp_path, 1, f"--variant={variant}", anchor_games=2, arena_nodes=4, chess960=variant == "chess")
    assert (result["variant"], result["games"]) == (variant, 20)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"continuous": "false"},
        {"gate": "score", "arena_games": 4},
        {"framework": "pytorch", "precision": "float32", "search": "puct"},
        {"supervised_share": 0.5},
    ],
)
def test_other_settings_and_the_report(settings, data, tmp_path):
    result = rl(tmp_path, 2, supervised_data=data, anchor_games=2, **settings)
    assert result["samples"] > 6 * result["positions"]
    invoke("report", tmp_path, "-o", tmp_path / "report.html")
    assert "Along the anchors" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_a_convolutional_network_trains_continuously_too(run, tmp_path):
    settings = {"continuous": "true", "td_lambda": 0.8, "simulations": 4, "games_per_generation": 8, "arena_games": 2}
    result = invoke("rl", "-o", tmp_path, "--init", run, "--generations=2", *settings_of(**settings, anchor_games=0))
    assert all(generation["steps"] and generation["metrics"]["policy_loss"] < 4 for generation in result["history"])


def test_ctrl_c_is_heard_even_in_a_destructor_of_the_framework(tmp_path, monkeypatch):
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    step = SparseBackend.step
    monkeypatch.setattr(SparseBackend, "step", lambda *arguments: Interrupted() and step(*arguments))
    with pytest.raises(click.Abort):
        rl(tmp_path, 1, games_per_generation=10, anchor_games=0)
