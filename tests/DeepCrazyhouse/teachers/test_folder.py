"""What a teacher does to a folder that is in use, and for games without a result."""

import re
import shutil

import numpy as np
import pytest

from DeepCrazyhouse import InputError, TrainConfig
from DeepCrazyhouse.data.games import NO_EVAL
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.training.targets import make_targets
from driving import STORED, invoke
from outside_engines import GREEDY
from users_files import contents, put

DISTILL = ["distill", STORED / "run/model.onnx", "--device=cpu"]
TEACH = ["teach", GREEDY, "--workers=1"]


@pytest.fixture
def unfinished(tmp_path):
    (tmp_path / "a.pgn").write_text('[Variant "Crazyhouse"]\n\n1. e4 d5 2. exd5 Qxd5 *\n')
    invoke("convert", tmp_path / "a.pgn", "-o", tmp_path / "unfinished", "--keep-unfinished", "--split=train")
    return tmp_path / "unfinished"


def check_refusal(command, output, named):
    before = contents(output)
    with pytest.raises(InputError, match=re.escape(str(named))):
        invoke(*command, "-o", output)
    assert contents(output) == before


@pytest.mark.parametrize("command", [DISTILL, TEACH])
def test_no_other_dataset_is_relabelled_into(command, unfinished, tmp_path):
    (tmp_path / "link").symlink_to(unfinished)
    put(tmp_path / "another tool", "dataset.json")
    copies = [shutil.copytree(STORED / name, tmp_path / name) for name in ("games", "planes", "rec")]
    for output in (unfinished, tmp_path / "link", tmp_path / "another tool", *copies):
        check_refusal([*command, unfinished], output, output)


def test_distill_replaces_only_its_own_picture(unfinished, tmp_path):
    output = tmp_path / "out"
    put(output, "errors.png", "notes.txt", "skipped.txt", "train/mine.txt")
    check_refusal([*DISTILL, unfinished], output, output / "errors.png")
    (output / "errors.png").unlink()
    mine = contents(output)
    assert [invoke(*DISTILL, unfinished, "-o", output)["new_games"] for _ in range(2)] == [1, 0]
    assert mine.items() < contents(output).items()


@pytest.mark.parametrize("command", [DISTILL, TEACH])
def test_a_teachers_values_are_learnt_where_there_is_no_result(command, unfinished, tmp_path):
    assert invoke(*command, unfinished, "-o", tmp_path / "out").get("value_loss") is None
    dataset = Dataset(tmp_path / "out")
    layout = dataset.layout()
    (batch,) = BatchMaker(layout, layout.policy()).in_order(dataset.sample_positions("train", 4), 4)
    assert NO_EVAL not in batch.evals
    assert batch.evals.any()
    targets = make_targets(batch, TrainConfig(q_value_ratio=0.5))
    assert targets.value[:, 0] == pytest.approx(np.tanh(batch.evals / 543), abs=1e-4)
    assert targets.value_weight.all()
