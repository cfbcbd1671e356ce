"""CrazyAra's update_network: the files that it writes, and what it refuses."""

import queue
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from DeepCrazyhouse import InputError, TrainConfig, update_network
from DeepCrazyhouse.export.exporter import export_model
from DeepCrazyhouse.kinds.convolutional.pytorch import PyTorchBackend
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.training.evaluation import evaluate_model
from driving import ROOT, STORED

NAME = re.compile(r"model-(\d\.\d{5})-(\d\.\d{5})-(\d\.\d{3})-(\d\.\d{3})-(0003\.onnx|0003\.params|symbol\.json)")


def update(files, data, folder, onnx=True, **settings):
    answers = queue.SimpleQueue()
    folders = {"planes_train_dir": f"{data}/train/", "planes_val_dir": data}
    config = TrainConfig(**{"batch_size": 32, "total_it": 20, "val_positions": 100_000, "cpu_count": 1, **settings})
    update_network(answers, 3, *files, onnx, folders, config, folder)
    return answers.get_nowait()


def test_the_contender_is_named_after_its_metrics(run, data, tmp_path, monkeypatch):
    steps = []
    real_step = PyTorchBackend.step

    def recording_step(backend, batch, learning_rate, momentum, *arguments, **options):
        steps.append((learning_rate, momentum))
        return real_step(backend, batch, learning_rate, momentum, *arguments, **options)

    monkeypatch.setattr(PyTorchBackend, "step", recording_step)
    settings = {"batch_steps": 10, "k_steps_initial": 5, "max_lr": 0.002, "framework": "pytorch"}
    assert update((run / "model.onnx", None), data, tmp_path, **settings) == 7
    names = sorted(NAME.fullmatch(path.name).groups() for path in tmp_path.glob("[!.]*"))
    assert [name[4] for name in names] == ["0003.onnx", "0003.params", "symbol.json"]
    measured = evaluate_model(next(tmp_path.glob("*.onnx")), data)
    metrics = [measured[key] for key in ("value_loss", "policy_loss", "value_acc_sign", "policy_acc")]
    assert list(map(float, names[0][:4])) == pytest.approx(metrics, abs=2e-3)
    rates, momenta = np.array(steps).T
    cosine = 1e-5 + (0.002 - 1e-5) * (1 + np.cos(np.arange(18) / 18 * np.pi)) / 2
    np.testing.assert_allclose(rates, [1e-5, 0.001005, *cosine])
    np.testing.assert_allclose(momenta, 0.95 - 0.1 * (rates - 1e-5) / (0.002 - 1e-5))


def test_a_pair_trains_to_the_weights_that_its_onnx_model_does(run, data, tmp_path):
    pair = export_model(run, tmp_path / "net", format="mxnet")["files"]
    update(pair, data, tmp_path / "a", onnx=False, export_dir=tmp_path / "work")
    update((run / "model.onnx", None), data, tmp_path / "b", export_dir=tmp_path / "work")
    assert not list((tmp_path / "a").glob("*.onnx"))
    ours, theirs = (read_model(next((tmp_path / name).glob("*.params"))) for name in "ab")
    for name in models.learned_names(theirs):
        np.testing.assert_allclose(models.arrays(ours)[name], models.arrays(theirs)[name], atol=1e-5)
    assert (models.arrays(ours)["stem.weight"] != models.arrays(read_model(run))["stem.weight"]).all()


def test_a_training_run_under_an_updates_name_is_not_replaced(data, tmp_path):
    folder = shutil.copytree(STORED / "run", tmp_path / "update-0003")
    with pytest.raises(InputError, match=r"update-0003/run\.json is in the way"):
        update((STORED / "run/model.onnx", None), data, tmp_path, export_dir=tmp_path)
    for name in ("model.onnx", "run.json", "checkpoints/latest.safetensors"):
        assert (folder / name).read_bytes() == (STORED / "run" / name).read_bytes()


def test_a_contender_replaces_only_itself(data, tmp_path):
    def repeat():
        update((STORED / "run/model.onnx", None), data, tmp_path, export_dir=tmp_path, total_it=2, val_positions=32)

    repeat()
    repeat()
    files = list(tmp_path.glob("model-*"))
    assert len(files) == 3
    for path in files:
        content = path.read_bytes()
        path.write_text("mine")
        with pytest.raises(InputError, match=re.escape(f"{path} is in the way")):
            repeat()
        assert path.read_text() == "mine"
        path.write_bytes(content)


def test_no_data_is_a_clear_error(run, tmp_path):
    with pytest.raises(InputError, match="no data to train on: planes_train_dir"):
        update((run / "model.onnx", None), tmp_path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_example_loop(run, tmp_path):
    script = ROOT / "scripts/own_rl_loop.py"
    output = subprocess.check_output([sys.executable, script, run / "model.onnx", tmp_path, "--rounds=2", "--games=10"])
    assert len(output.splitlines()) == len(list(tmp_path.glob("contender-*/*.onnx"))) == 2
