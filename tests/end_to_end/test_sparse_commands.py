"""Every command takes a sparse network, or says why it cannot."""

import json
import queue
import re
import sys

import chess.engine
import chess.variant
import numpy as np
import pytest

from crazyengine.errors import InputError
from DeepCrazyhouse import Planes2RecConverter, TrainConfig, TrainerAgent, update_network
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.kinds.table import kind_of_model
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from driving import ROOT, convert, invoke, made_once, settings_of, tensorboard_events
from random_games import random_game, to_pgn

SMALL = {"width": 32, "batch_size": 128, "val_positions": 256, "cpu_count": 1}
TRAIN = ["--config=sparse", *settings_of(**SMALL)]


@pytest.fixture(scope="module")
def sparse_run(data, tmp_path_factory):
    return made_once(tmp_path_factory, "sparse", lambda out: invoke("train", data, "-o", out, "--steps=150", *TRAIN))


def test_train_learns_and_writes_both_models(sparse_run, data):
    result = json.loads((sparse_run / "result.json").read_text())
    assert result["policy_acc"] > 0.2
    assert invoke("evaluate", sparse_run / "model.onnx", data)["policy_acc"] == result["policy_acc"]
    assert invoke("evaluate", sparse_run / "model-int8.onnx", data)["policy_loss"] < result["policy_loss"] + 0.01
    assert models.arrays(read_model(sparse_run / "model-int8.onnx"))["position.table"].dtype == np.int8
    assert invoke("info", sparse_run / "model.onnx")["layout"].startswith("crazyhouse-sparse+attack_pairs")
    assert any(
        value.tag == "val/policy_acc" for event in tensorboard_events(sparse_run) for value in event.summary.value
    )


def test_records_are_not_replaced_for_a_layout_that_they_cannot_hold(data, tmp_path):
    with pytest.raises(InputError, match="has no planes"):
        Planes2RecConverter(data_dir=data, rec_dir=tmp_path, layout="sparse")


def test_the_manuals_example(sparse_run):
    page = (ROOT / "docs/sparse.md").read_text("utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(code.replace("run/model.onnx", (sparse_run / "model.onnx").as_posix()), names)
    assert len(names["moves"]) == names["logits"].size == 20


def test_it_beats_its_untrained_self(sparse_run):
    result = invoke("arena", sparse_run / "model-int8.onnx", sparse_run / "network.onnx", "--games=12", "--nodes=64")
    assert result["wins"] >= 10


def test_a_uci_client_gets_a_mate_from_it(sparse_run):
    command = [sys.executable, "-m", "crazyengine.uci", "--model", str(sparse_run / "model-int8.onnx")]
    with chess.engine.SimpleEngine.popen_uci(command, timeout=300) as engine:
        board = chess.variant.CrazyhouseBoard("5r1k/6pp/7N/8/8/8/8/K7[Q] w - - 0 1")
        assert engine.analyse(board, chess.engine.Limit(nodes=50_000))["score"].white().mate() == 2
        assert engine.play(chess.variant.CrazyhouseBoard(), chess.engine.Limit(time=0.05)).move


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("export {run} -o {out}/x --format crazyara", "gives a network planes"),
        ("export {run} -o {out}/x --format mxnet", "only a sparse network's dense layers"),
        ("export {run} -o {out}/x.onnx --precision float16", "float32 or int8"),
        ("train {data} -o {out}/x --config sparse --set channels=32", "setting of convolutional networks"),
        ("train {data} -o {out}/x --set width=64", "setting of sparse networks"),
        ("train {data} -o {out}/x --config sparse --set width=100", "multiple of 32"),
        ("train {data} -o {out}/x --config sparse --layout tactics", "needs a convolutional network"),
        ("train {data} -o {out}/x --config sparse --init bundled", "has model_type"),
        ("train {data} -o {out}/x --config sparse --device cuda", "trains on the CPU"),
        ("rl -o {out}/x --config sparse --device cuda", "engine's own kernels"),
        ("convert {pgn} -o {out}/x --layout sparse --format planes", "has no planes"),
    ],
)
def test_what_cannot_apply_says_why(words, cause, sparse_run, data, pgn_file, tmp_path):
    with pytest.raises(InputError, match=cause):
        invoke(*words.format(run=sparse_run, data=data, out=tmp_path, pgn=pgn_file).split())
    assert not list(tmp_path.rglob("*.onnx"))


@pytest.mark.slow
def test_a_run_moves_between_the_frameworks(data, tmp_path, mx):
    def train(name, *frameworks):
        for turn, framework in enumerate(frameworks):
            settings = {"model_type": "sparse", "schedule": "constant", "warmup_fraction": 0, "framework": framework}
            steps = 20 * (turn + 1) // len(frameworks)
            TrainerAgent(
                None, data, TrainConfig(**SMALL, **settings, total_it=steps, export_dir=tmp_path / name)
            ).train()
        return models.arrays(read_model(tmp_path / name))

    only_gluon = train("a", "gluon")
    for name, weights in train("b", "gluon", "pytorch").items():
        np.testing.assert_allclose(weights, only_gluon[name], atol=2e-3)


@pytest.mark.slow
def test_export_quantize_bench_and_puzzles(sparse_run, data, tmp_path):
    invoke("export", sparse_run, "-o", tmp_path / "net.onnx")
    invoke("quantize", tmp_path / "net.onnx", data, "-o", tmp_path / "net-int8.onnx")
    assert (tmp_path / "net-int8.onnx").stat().st_size < 0.3 * (tmp_path / "net.onnx").stat().st_size
    assert {row["precision"] for row in invoke("bench", tmp_path / "net.onnx")["speeds"]} == {"float32", "int8"}
    (tmp_path / "mate.epd").write_text(
        "5rk1/5ppp/8/8/8/8/8/K6R[Q] w - - bm Q@h8;\n6k1/5ppp/8/8/8/8/8/K3R3[] w - - bm Re8;\n"
    )
    assert invoke("puzzles", tmp_path / "net-int8.onnx", tmp_path / "mate.epd", "--nodes=50")["puzzles"] == 2


@pytest.mark.slow
def test_the_analyses(sparse_run, data, tmp_path):
    invoke("report", sparse_run, "-o", tmp_path / "report.html")
    assert "Sample boards" in (tmp_path / "report.html").read_text()
    assert invoke("noise", sparse_run, "--batches=3", "-o", tmp_path / "noise.png")["snapshots"]


@pytest.mark.slow
def test_it_learns_from_a_convolutional_teacher_and_teaches(sparse_run, data, tmp_path):
    invoke("distill", "bundled", data, "-o", tmp_path / "labelled")
    assert (
        invoke("train", tmp_path / "labelled", "-o", tmp_path / "student", "--steps=150", *TRAIN)["policy_acc"] > 0.25
    )
    invoke("distill", sparse_run, data, "-o", tmp_path / "again")
    assert invoke("evaluate", sparse_run, tmp_path / "again")["policy_acc"] > 0.98


@pytest.mark.slow
def test_a_loop_of_your_own(sparse_run, tmp_path):
    options = ["--games=40", "--set=seed=1"]
    assert invoke("selfplay", sparse_run / "model-int8.onnx", "-o", tmp_path / "games", *options)["games"] == 40
    games = Dataset(tmp_path / "games")
    assert games.games(games.parts()[0]).policy_lengths.max() == 12
    k_steps = queue.SimpleQueue()
    folders = {"planes_train_dir": games.folder, "planes_val_dir": games.folder}
    update_network(k_steps, 7, sparse_run / "model.onnx", None, True, folders, TrainConfig(), tmp_path / "contender")
    (contender,) = (tmp_path / "contender").glob("[!.]*")
    assert kind_of_model(read_model(contender)).name == "sparse"
    assert k_steps.get_nowait() == 1
    with pytest.raises(InputError, match="convert_to_onnx"):
        update_network(k_steps, 8, contender, None, False, folders, TrainConfig(), tmp_path / "contender")


@pytest.mark.slow
def test_one_network_learns_all_variants(tmp_path):
    pgn = tmp_path / "games.pgn"
    pgn.write_text("".join(to_pgn(random_game(kind, 0, plies=20)) for kind in ("chess", "atomic", "horde")))
    convert(pgn, tmp_path / "data", variant="all")
    invoke("train", tmp_path / "data", "-o", tmp_path / "run", "--steps=3", *TRAIN)
    match = invoke("arena", tmp_path / "run", tmp_path / "run", "--games=2", "--nodes=8", "--variant=antichess")
    assert match["games"] == 2
