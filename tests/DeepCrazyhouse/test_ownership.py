"""Training, export and analysis delete or replace only what they wrote themselves."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from DeepCrazyhouse import (
    ConstantSchedule,
    InputError,
    TrainerAgent,
    TrainObjects,
    convert_mxnet_model_to_onnx,
    export_model,
    quantize_model,
)
from DeepCrazyhouse.analysis.plots import check_picture, new_figure, save_picture
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.mxnet import pair
from DeepCrazyhouse.ownership import FILE_LIST, OwnFiles
from DeepCrazyhouse.rl.contender import train_contender
from DeepCrazyhouse.training import checkpoints
from DeepCrazyhouse.training.checkpoints import Checkpoints, read_checkpoint
from DeepCrazyhouse.training.run_files import RunFiles
from driving import STORED, invoke, settings_of, tiny_config

GAMES = STORED / "games"
USERS_TEXT = '{"format_version": 1, "mine": "1. e4 1-0"}'
SMALL = {"channels": 4, "batch_size": 8, "total_it": 33}
RUN_NAMES = [
    "model.onnx",
    "model-int8.onnx",
    "network.onnx",
    "run.json",
    "history.jsonl",
    "logs",
    "snapshots",
    "checkpoints/best.safetensors",
    "checkpoints/previous.safetensors",
    "snapshots/000000032.onnx",
]


def put_users_file(path):
    """Write a file that none of our commands wrote, in place of whatever is there."""
    if path.is_dir():
        shutil.rmtree(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(USERS_TEXT)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(folder, name, command, *arguments, **options):
    """Assert that the command fails with a message that holds `name`, and that it changes no file in `folder`."""
    before = contents(folder)
    with pytest.raises(InputError, match=re.escape(name)):
        command(*arguments, **options)
    assert contents(folder) == before


def train(folder, objects=None, **settings):
    TrainerAgent(None, GAMES, tiny_config(folder, **SMALL | settings), objects).train()
    return folder


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return train(tmp_path_factory.mktemp("finished"))


@pytest.fixture
def run_copy(finished, tmp_path):
    """A copy whose files have new times, so that only their hashes can identify them."""
    return shutil.copytree(finished, tmp_path / "run", copy_function=shutil.copy)


DIES_AT_THE_RENAME = """
import os, pathlib, sys
from DeepCrazyhouse import ownership

def die(source, target):
    if sys.argv[2] == "after":
        source.replace(target)
    os._exit(9)

ownership.replace_file = die
path = pathlib.Path(sys.argv[1])
ownership.OwnFiles(path.parent, "table").write(path, sys.argv[2].encode())
"""


def test_a_death_at_the_rename_leaves_no_file_unlisted(tmp_path):
    path = tmp_path / "a"
    OwnFiles(tmp_path, "table").write(path, b"first")
    for moment, content in (("before", b"first"), ("before again", b"first"), ("after", b"after")):
        assert subprocess.run([sys.executable, "-c", DIES_AT_THE_RENAME, path, moment], check=False).returncode == 9
        assert path.read_bytes() == content
        assert path in OwnFiles(tmp_path, "table")
    OwnFiles(tmp_path, "table").write(path, b"last")
    assert {file.name for file in tmp_path.iterdir()} == {"a", FILE_LIST}


def test_a_file_is_ours_until_it_is_edited(tmp_path):
    OwnFiles(tmp_path / "old", "table").write(tmp_path / "old/a", b"ours")
    folder = (tmp_path / "old").rename(tmp_path / "new")
    os.utime(folder / "a", (0, 0))
    assert folder / "a" in OwnFiles(folder, "table")
    assert folder / "a" not in OwnFiles(folder, "picture")
    assert shutil.copy2(folder / "a", folder / "b") not in OwnFiles(folder, "table")
    (folder / "a").write_bytes(b"mine")
    os.utime(folder / "a", (1, 1))
    own_files = OwnFiles(folder, "table")
    own_files.adopt([folder / "a", folder / "b"], lambda _: True)
    assert folder / "a" not in own_files and folder / "b" not in own_files


def test_writers_share_a_list_that_does_not_outgrow_the_folder(tmp_path):
    def write(number):
        OwnFiles(tmp_path, "table").write(tmp_path / str(number % 8), bytes(number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(40)))
    assert all(tmp_path / str(number) in OwnFiles(tmp_path, "table") for number in range(8))
    (tmp_path / "7").unlink()
    write(0)
    notes = json.loads((tmp_path / FILE_LIST).read_text())["files"]
    assert {name: len(versions) for name, versions in notes.items()} == dict.fromkeys("0123456", 2)


@pytest.mark.parametrize("damaged_list", [b"", b'{"format_version": 1, "files": [', b"[]", b"\xff"])
def test_a_run_with_a_damaged_list_is_adopted_again(run_copy, damaged_list):
    (run_copy / FILE_LIST).write_bytes(damaged_list)
    RunFiles(run_copy).claim_all()
    weights = [*run_copy.rglob("*.onnx"), *run_copy.rglob("*.safetensors")]
    assert all(path in OwnFiles(run_copy, "weights") for path in weights)


def test_a_run_of_the_release_continues_after_other_commands_wrote_to_its_folder(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    export_model(run, run / "model.onnx")
    save_picture(new_figure("")[0], run / "a.png")
    RunFiles(run).claim_all()
    assert all(run / name in OwnFiles(run, "weights") for name in ("network.onnx", "model.onnx", "model-int8.onnx"))


@pytest.mark.parametrize("name", [*RUN_NAMES, "checkpoints", "checkpoints/latest.safetensors"])
def test_a_new_run_refuses_a_name_that_is_taken(tmp_path, name):
    users_file = put_users_file(tmp_path / name)
    assert_refused(tmp_path, str(users_file), train, tmp_path)


@pytest.mark.parametrize("name", RUN_NAMES)
@pytest.mark.parametrize("has_list", [True, False])
def test_a_run_refuses_a_file_that_came_later(run_copy, name, has_list):
    if not has_list:
        (run_copy / FILE_LIST).unlink()
    users_file = put_users_file(run_copy / name)
    assert_refused(run_copy, str(users_file), train, run_copy, total_it=40)


def test_a_run_tells_its_model_from_that_of_a_run_like_it(run_copy, tmp_path):
    shutil.copy(train(tmp_path / "other", seed=1) / "model.onnx", run_copy)
    assert_refused(run_copy, "model.onnx", train, run_copy, total_it=40)
    (run_copy / FILE_LIST).unlink()
    assert_refused(run_copy, "model.onnx", train, run_copy, total_it=40)


@pytest.mark.parametrize(
    ("removed", "kept"),
    [
        (["checkpoints/*"], "model.onnx"),
        (["checkpoints/latest*", "checkpoints/previous*"], "model.onnx"),
        (["checkpoints/*", "model.onnx"], "000000032.onnx"),
    ],
)
def test_a_run_without_checkpoints_keeps_its_results(run_copy, removed, kept):
    for pattern in removed:
        for path in run_copy.glob(pattern):
            path.unlink()
    assert_refused(run_copy, kept, train, run_copy)


def test_a_run_without_checkpoints_is_exported_from_its_model(run_copy, tmp_path):
    shutil.rmtree(run_copy / "checkpoints")
    export_model(run_copy, tmp_path / "net.onnx")
    assert read_model(tmp_path / "net.onnx") == read_model(run_copy)
    assert_refused(run_copy, "model.onnx", export_model, run_copy, run_copy / "model.onnx", [4])


def test_other_files_share_a_runs_folder(tmp_path):
    names = [
        "notes.txt",
        "logs/mine.log",
        "checkpoints/mine.safetensors",
        "snapshots/7.onnx",
        "snapshots/000099999.onnx",
    ]
    users_files = [put_users_file(tmp_path / name) for name in names]
    train(tmp_path)
    train(tmp_path, total_it=40, log_metrics_to_tensorboard=True)
    users_files.append(put_users_file(tmp_path / "snapshots/000000035.onnx"))
    copy = shutil.copy(tmp_path / "snapshots/000000032.onnx", tmp_path / "snapshots/000000036.onnx")
    assert invoke("snapshots", tmp_path, "--thin")["removed"]
    assert copy.exists()
    assert {path.read_text() for path in users_files} == {USERS_TEXT}


def test_a_run_that_diverged_late_leaves_its_folder_free(tmp_path):
    objects = TrainObjects(lambda step: 0.001 if step < 33 else float("nan"), ConstantSchedule(0.9))
    with pytest.raises(InputError, match="diverged"):
        train(tmp_path, objects, total_it=60, batch_steps=1000, use_spike_recovery=False)
    assert (train(tmp_path, channels=8, total_it=1) / "model.onnx").exists()


def test_an_update_trains_anew_in_its_own_folder(tmp_path):
    made = set()
    for seed in (1, 2):
        train_contender(STORED / "run", GAMES, GAMES, tiny_config(tmp_path, channels=4, total_it=2, seed=seed))
        made.add((tmp_path / "model.onnx").read_bytes())
    assert len(made) == 2


@pytest.mark.parametrize("size", [0, 5, -4])
def test_a_damaged_latest_checkpoint_never_becomes_the_previous(run_copy, size):
    files = Checkpoints(run_copy)
    sound = files.previous.read_bytes()
    files.latest.write_bytes(files.latest.read_bytes()[:size])
    files.save(files.newest(), Dataset(GAMES).layout())
    assert files.previous.read_bytes() == sound
    assert read_checkpoint(files.latest).progress == read_checkpoint(files.previous).progress


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize("error", [PermissionError(13, "Permission denied"), OSError(12, "No memory"), MemoryError()])
def test_what_cannot_be_read_now_is_not_called_damaged(run_copy, tmp_path, monkeypatch, error):
    params = Path(export_model(run_copy, tmp_path / "net", format="mxnet")["files"][1])
    monkeypatch.setattr(checkpoints.safetensors, "safe_open", raising(error))
    monkeypatch.setattr(pair, "_unpack_arrays", raising(error))
    monkeypatch.setattr("onnx.load_model_from_string", raising(error))
    for read in (Checkpoints(run_copy).newest, lambda: read_model(params), lambda: read_model(run_copy)):
        with pytest.raises(type(error)):
            read()


@pytest.mark.parametrize(
    ("output", "taken", "options"),
    [
        ("my.pgn", "my.pgn", {}),
        ("net.onnx", "net-bsize-2.onnx", {"batch_sizes": [1, 2]}),
        ("net", "net-symbol.json", {"format": "mxnet"}),
        ("net", "net-0000.params", {"format": "mxnet"}),
    ],
)
def test_export_refuses_a_name_that_is_taken_and_replaces_its_own(tmp_path, output, taken, options):
    arguments = [STORED / "run", tmp_path / output]
    users_file = put_users_file(tmp_path / taken)
    assert_refused(tmp_path, str(users_file), export_model, *arguments, **options)
    (tmp_path / taken).unlink()
    assert export_model(*arguments, **options) == export_model(*arguments, **options)


def test_export_for_crazyara_refuses_a_name_that_is_taken(tmp_path):
    run = train(tmp_path / "run", layout="crazyara", total_it=1)
    (file,) = export_model(run, tmp_path / "net", format="crazyara")["files"]
    export_model(run, tmp_path / "net", format="crazyara")
    users_file = put_users_file(Path(file))
    assert_refused(tmp_path, str(users_file), export_model, run, tmp_path / "net", format="crazyara")


@pytest.mark.parametrize(
    ("output", "taken", "format"),
    [("my.pgn", "my.pgn", "onnx"), ("a", "a-int8-symbol.json", "mxnet"), ("a", "a-int8-0000.params", "mxnet")],
)
def test_quantize_refuses_a_name_that_is_taken(tmp_path, output, taken, format):
    put_users_file(tmp_path / taken)
    assert_refused(tmp_path, taken, quantize_model, STORED / "run", GAMES, tmp_path / output, format=format)


def test_quantize_replaces_its_own_pair(tmp_path, mx):
    for _ in range(2):
        report = quantize_model(STORED / "run", GAMES, tmp_path / "a", "minmax", format="mxnet")
    assert Path(report["file"]).exists()


@pytest.mark.parametrize(
    "name",
    [
        "run/network.onnx",
        "run/model.onnx",
        "run/model-int8.onnx",
        "run/snapshots/000000064.onnx",
        "run/checkpoints/best.safetensors",
        "rl/model.onnx",
        "rl/generations/0000.onnx",
        "rl/generations/0002-int8.onnx",
    ],
)
def test_no_output_takes_a_name_that_another_run_needs(finished, tmp_path, name):
    folder = name.partition("/")[0]
    shutil.copytree(STORED / folder, tmp_path / folder)
    assert_refused(tmp_path, name, export_model, finished, tmp_path / name)
    assert_refused(tmp_path, name, quantize_model, finished, GAMES, tmp_path / name)


def test_a_runs_models_may_be_made_anew_from_it(run_copy):
    assert_refused(run_copy, "network.onnx", export_model, run_copy, run_copy / "network.onnx")
    assert_refused(run_copy, "model.onnx", export_model, run_copy, run_copy / "model.onnx", precision="float16")
    export_model(run_copy, run_copy / "model.onnx")
    export_model(run_copy, run_copy / "net.onnx")
    quantize_model(run_copy / "net.onnx", GAMES, run_copy / "model-int8.onnx")
    assert read_checkpoint(Checkpoints(train(run_copy, total_it=34)).latest).progress.step == 34


def test_converting_a_pair_replaces_only_its_own_file(tmp_path):
    files = export_model(STORED / "run", tmp_path / "net", format="mxnet")["files"]
    for _ in range(2):
        convert_mxnet_model_to_onnx(*files, batch_sizes=[2], validate=False)
    put_users_file(tmp_path / "net-0000-bsize-2.onnx")
    assert_refused(tmp_path, "bsize-2.onnx", convert_mxnet_model_to_onnx, *files, batch_sizes=[1, 2])


@pytest.mark.parametrize("suffix", [".png", ".svg", ".pdf"])
def test_a_picture_replaces_only_one_of_ours(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    for _ in range(2):
        save_picture(new_figure("")[0], path)
    Figure((6.3, 4.65)).savefig(path, dpi=110)
    assert_refused(tmp_path, path.name, check_picture, path)


SWEEP = "sweep {games} -o {out} --over max_lr=0.01 --steps 2"


@pytest.mark.parametrize(
    ("command", "taken"),
    [
        ("report {out}/run", "run/report.html"),
        ("report {games} -o {out}/a.html", "a.html"),
        ("lr-range {games} -o {out}/a.png", "a.png"),
        ("noise {out}/run -o {out}/a.svg", "a.svg"),
        ("snapshots {out}/run --thin --kl {out}/a.png", "a.png"),
        ("snapshots {out}/run --thin --tournament {out}/a.png", "a.png"),
        ("snapshots {out}/run --thin --tournament {out}/a.png", "run/tournament/tournament.json"),
        ("distill {out}/run {games} -o {out}/new --plot {out}/a.pdf", "a.pdf"),
        ("distill {out}/run {games} -o {out}/new", "new/errors.png"),
        ("demo -o {out}/demo", "demo/data/dataset.json"),
        ("demo -o {out}/demo", "demo/train/model-int8.onnx"),
        ("demo -o {out}/demo", "demo/rl/model.onnx"),
        ("demo -o {out}/demo --steps 2", "demo/rl/rl.json"),
        ("learn -o {out}/new --minutes 1", "new/learn.json"),
        ("learn -o {out}/new --minutes 1", "new/model-int8.onnx"),
        ("learn {games} -o {out}/new --minutes 1", "new/rl/generations/0007.onnx"),
        (SWEEP, "sweep.json"),
        (SWEEP, "sweep.csv"),
        (SWEEP, "sweep.png"),
    ],
)
def test_a_command_refuses_a_name_that_is_taken(run_copy, tmp_path, command, taken):
    words = [word.format(out=tmp_path, games=GAMES) for word in command.split()]
    users_file = put_users_file(tmp_path / taken)
    assert_refused(tmp_path, str(users_file), invoke, *words)


def test_the_demo_adds_no_games_to_someones_dataset(tmp_path):
    shutil.copytree(GAMES, tmp_path / "data")
    assert_refused(tmp_path, "dataset.json", invoke, "demo", "-o", tmp_path)


def test_a_sweep_replaces_its_own_files_and_checks_its_trials_first(tmp_path):
    folder = shutil.copytree(STORED / "sweep", tmp_path / "sweep")
    command = [word.format(out=folder, games=GAMES) for word in SWEEP.split()]
    command += settings_of(blocks=1, channels=4, batch_size=8, cpu_count=1)
    result = invoke(*command)
    assert invoke(*command) == result
    (folder / FILE_LIST).unlink()
    assert invoke(*command) == result
    (folder / FILE_LIST).unlink()
    table = folder / "sweep.csv"
    table.write_text(table.read_text().replace("\n", ",mine\n"))
    with pytest.raises(InputError, match=r"sweep\.csv is in the way"):
        invoke(*command)
    shutil.rmtree(folder)
    users_file = put_users_file(Path(result["best"], "model.onnx"))
    assert_refused(folder, str(users_file), invoke, *command)


def test_a_report_replaces_an_earlier_one_beside_another_tools_record(tmp_path):
    folder = shutil.copytree(GAMES, tmp_path / "data")
    put_users_file(folder / "run.json")
    OwnFiles(folder, "report").write(folder / "report.html", b"<title>An earlier one</title>")
    invoke("report", folder)
    assert "Dataset data" in (folder / "report.html").read_text()
