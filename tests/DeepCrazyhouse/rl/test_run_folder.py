"""A run of `rl` shares its folder with the user's files, and is continued with other settings."""

import json
import logging
import re
import shutil

import pytest

from DeepCrazyhouse import InputError
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import GameStore
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.ownership import is_record
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.inbox import Inbox
from DeepCrazyhouse.rl.model_files import publish, write_generation
from DeepCrazyhouse.rl.record import Generation, RLRecord, model_path, source_name
from DeepCrazyhouse.rl.reporting import describe_generation
from DeepCrazyhouse.rl.resolution import with_stored_settings
from DeepCrazyhouse.rl.retention import keep_within_limit
from DeepCrazyhouse.rl.setup import open_run
from DeepCrazyhouse.storage import read_record, write_record
from driving import STORED, invoke, settings_of
from users_files import contents, put

NEEDED_LATER = [
    *("model.onnx", "model-int8.onnx", "logs", "work", "games/dataset.json"),
    *("generations/0002.onnx", "generations/0031-int8.onnx", "work/update-0002/notes.txt"),
]
NEEDED_FIRST = ["rl.json", "games", "generations", "generations/0000.onnx", "generations/0000-int8.onnx"]
NOT_NEEDED = [
    *("notes.txt", "work/thesis.tex", "work/update-0002.txt", "work/update-0003/notes.txt", "logs/server.log"),
    *("inbox/photos.zip", "inbox/.letter.tmp", "games/mine.pgn", "games/train/mine.zip"),
    *("generations/0001-mine.onnx", "generations/0003.onnx", "generations/family.onnx", "work/replay/dataset.json"),
]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED / "rl", tmp_path / "rl")


def begin(folder, **settings):
    config = RLConfig(export_dir=folder, blocks=1, channels=4, **settings)
    if is_record(folder / "rl.json", RLRecord):
        config = with_stored_settings(config, record_of(folder))
    return open_run(config, None, None)


def record_of(folder):
    return read_record(folder / "rl.json", RLRecord)


def check_refusal(folder, name):
    before = contents(folder)
    with pytest.raises(InputError, match=re.escape(str(folder / name.removesuffix("/notes.txt")))):
        begin(folder, generations=None, log_metrics_to_tensorboard=True)
    assert contents(folder) == before


@pytest.mark.parametrize("name", [*NEEDED_FIRST, *NEEDED_LATER])
def test_a_new_run_refuses_a_name_that_is_taken(name, tmp_path):
    put(tmp_path, name)
    check_refusal(tmp_path, name)


@pytest.mark.parametrize("name", NEEDED_LATER)
def test_a_continued_run_refuses_a_name_that_was_taken_since(name, stored):
    put(stored, name)
    check_refusal(stored, name)


@pytest.mark.parametrize(
    ("sample", "name"),
    [("games", "games/dataset.json"), ("run", "work/update-0002/run.json")],
)
def test_the_users_own_dataset_or_training_run_is_not_taken_for_the_runs(sample, name, stored):
    interrupt_in_training(stored)
    shutil.copytree(STORED / sample, (stored / name).parent, dirs_exist_ok=True)
    check_refusal(stored, name)


@pytest.mark.slow
def test_a_run_that_was_killed_in_its_first_start_begins_again(tmp_path):
    origin = begin(tmp_path).origin
    assert begin(tmp_path).origin == origin
    model_path(tmp_path, 0, "int8").unlink()
    assert begin(tmp_path).origin == origin
    assert models.metadata(read_model(model_path(tmp_path, 0, "int8")))["precision"] == "int8"


def interrupt_in_training(folder):
    record = record_of(folder)
    record.generations.append(Generation(number=2, stage="train"))
    write_record(folder / "rl.json", record)


@pytest.mark.parametrize("has_manifest", [True, False])
def test_the_users_dataset_in_the_work_folder_stays(has_manifest, stored):
    interrupt_in_training(stored)
    replay = shutil.copytree(STORED / "games", stored / "work/replay")
    if not has_manifest:
        (replay / "dataset.json").unlink()
    before = contents(replay)
    begin(stored)
    assert contents(replay) == before


def test_crazyaras_data_is_not_hidden_by_the_runs_games(tmp_path):
    shutil.copytree(STORED / "rec", tmp_path / "games")
    check_refusal(tmp_path, "games")


def test_the_best_network_may_be_quantized_anew_and_the_run_goes_on(stored):
    int8 = stored / "model-int8.onnx"
    published = int8.read_bytes()
    invoke("quantize", stored / "model.onnx", STORED / "games", "-o", int8)
    assert int8.read_bytes() != published
    begin(stored)
    publish(stored, record_of(stored))
    assert int8.read_bytes() == published


def test_another_networks_int8_file_is_not_taken_for_the_runs(stored):
    shutil.copy(STORED / "run/model-int8.onnx", stored)
    check_refusal(stored, "model-int8.onnx")


def test_a_promotion_that_was_cut_short_is_finished(stored):
    shutil.copy(model_path(stored, 0), stored / "model.onnx")
    publish(stored, begin(stored))
    assert (stored / "model.onnx").read_bytes() == model_path(stored, 1).read_bytes()


def test_files_that_appear_while_it_runs_are_not_replaced(stored):
    shutil.copy(STORED / "run/model-int8.onnx", stored)
    shutil.copy(STORED / "run/model.onnx", model_path(stored, 2))
    before = contents(stored)
    with pytest.raises(InputError, match=r"model-int8\.onnx is in the way"):
        publish(stored, record_of(stored))
    with pytest.raises(InputError, match=r"0002\.onnx is in the way"):
        write_generation(stored, 2, read_model(stored), None)
    assert contents(stored) == before


def test_the_inbox_leaves_other_files_alone(stored):
    (delivered,) = (stored / "inbox").iterdir()
    put(stored, "inbox/photos.zip", "inbox/.letter.tmp")
    shutil.copy(next(stored.glob("games/train/*.zip")), stored / "inbox")
    others = {path: content for path, content in contents(stored / "inbox").items() if path != delivered}
    inbox = Inbox(stored)
    assert inbox.size() == delivered.stat().st_size
    store = GameStore(stored / "games", "crazyhouse", 0)
    inbox.move_to(store, "delivered")
    assert store.source("delivered").games == 2
    assert contents(stored / "inbox") == others


def test_the_disk_limit_neither_counts_nor_deletes_the_users_files(stored):
    record = record_of(stored)
    record.generations.append(Generation(number=2, promoted=True))
    store = GameStore(stored / "games", "crazyhouse", 0)
    games = store.read(store.source(source_name(1)).parts[0])
    model_path(stored, 1).write_bytes(bytes(1000))
    own = sum(path.stat().st_size for path in [*stored.glob("generations/*"), *stored.glob("games/*/*.zip")]) - 1000
    put(stored, "generations/0001-mine.onnx")
    store.add("mine.pgn", games)
    before = contents(stored)
    keep_within_limit(stored, store, record, (own + 1) / 1e9)
    assert contents(stored) == before
    keep_within_limit(stored, store, record, 1e-9)
    assert [source.name for source in Dataset(stored / "games").manifest.current] == ["mine.pgn"]
    assert {path.stem for path in stored.glob("generations/*")} == {"0000", "0000-int8", "0001", "0001-mine"}


@pytest.mark.slow
def test_a_run_goes_on_among_the_users_files(stored, monkeypatch):
    put(stored, *NOT_NEEDED)
    late = ["work/replay/train/mine.zip", "work/update-0002/checkpoints/mine.txt"]
    settings = {"games_per_generation": 2, "batch_size": 8, "gate": "off", "arena_games": 0, "anchor_games": 0}
    command = ["rl", "-o", ".", "--learner", "--generations=2", *settings_of(**settings, cpu_count=1, max_disk_gb=1e-9)]
    monkeypatch.chdir(stored)

    def crash(*arguments):
        write_generation(*arguments)
        raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr("DeepCrazyhouse.rl.loop.write_generation", crash)
        invoke(*command)
    put(stored, *late)
    assert invoke(*command)["best"] == 2
    for name in (*NOT_NEEDED, *late):
        assert json.loads((stored / name).read_text()) == {"mine": name}
    left = {str(path.relative_to(stored)) for path in contents(stored / "work")}
    assert left == {name for name in (*NOT_NEEDED, *late) if name.startswith("work/")}
    assert not model_path(stored, 1).exists()
    assert len(list(stored.glob("games/*/*.zip"))) == len(Dataset(stored / "games").parts()) + 1


def test_a_limit_that_deletes_is_kept_and_every_change_is_printed(stored, caplog):
    write_record(stored / "rl.json", begin(stored, max_disk_gb=500, window=3, max_lr=0.001, simulations=8))
    caplog.clear()
    with caplog.at_level(logging.WARNING, "DeepCrazyhouse"):
        record = begin(stored, simulations=16, games_per_generation=2)
    assert [record.settings[key] for key in ("max_disk_gb", "window", "max_lr")] == [500, 3, 0.001]
    assert caplog.messages == ["The setting simulations was 8 and is now 16."]
    assert begin(stored, max_disk_gb=2).settings["max_disk_gb"] == 2
    assert "The setting max_disk_gb was 500.0 and is now 2.0." in caplog.messages


def test_each_elo_says_which_match_it_is_of():
    generation = record_of(STORED / "rl").generations[0]
    generation.arena.elo = 11
    generation.anchor.elo = 22
    lines = describe_generation(generation).splitlines()
    assert re.fullmatch(r"  Gate: \+11 Elo .* against generation 0 \(best so far\)\.", lines[2])
    assert re.fullmatch(r"  Anchor: \+22 Elo .* against generation 0 \(fixed\)\.", lines[3])
    assert max(map(len, lines)) <= 80
