"""Games that are added part by part belong to the dataset at once, and the manifest is not written anew for each."""

import errno
import shutil
import subprocess
import sys

import numpy as np
import pytest

from DeepCrazyhouse import InputError
from DeepCrazyhouse.data.store import dataset_writer
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import open_store
from driving import STORED, convert, start, stored_games, uci_moves
from processes import kill

# It adds the games of a dataset one by one, and prints how many it has added.
ADDING = """
import itertools, sys
from pathlib import Path
import numpy as np
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import open_store

dataset = Dataset(sys.argv[1])
games = dataset.games(dataset.parts("train")[0], with_tags=True)
with open_store(Path(sys.argv[2]), "crazyhouse", val_share=0) as store:
    for count in itertools.count(1):
        store.add(f"source {count % 3}", games.select(np.array([count % len(games)])))
        print(count, flush=True)
"""


@pytest.fixture
def single_games(data):
    dataset = Dataset(data)
    games = dataset.games(dataset.parts("train")[0], with_tags=True)
    return [games.select(np.array([row])) for row in range(len(games))]


@pytest.fixture
def interrupted(tmp_path):
    """A copy of a stored dataset whose manifest lists one game, and whose journal lists two more."""
    return shutil.copytree(STORED.parent / "v1-journal", tmp_path / "data")


def journals(folder):
    return sorted(folder.glob("dataset-*.jsonl"))


def count_games(folder):
    return Dataset(folder).describe()["games"]


def test_readers_see_each_part_although_the_manifest_is_written_once(single_games, tmp_path):
    with open_store(tmp_path, "crazyhouse", val_share=0) as store:
        manifests = set()
        for count, games in enumerate(single_games, start=1):
            store.add(f"source {count % 3}", games, digest=str(count))
            manifests.add((tmp_path / "dataset.json").read_bytes())
            assert Dataset(tmp_path).manifest == store.manifest
            assert count_games(tmp_path) == count
            assert store.has(str(count))
        assert len(manifests) == 1
    assert not journals(tmp_path)
    assert count_games(tmp_path) == len(single_games)


def test_a_kill_loses_no_game_that_was_added(data, tmp_path):
    process = start("-c", ADDING, data, tmp_path, command=[sys.executable], stdout=subprocess.PIPE)
    for _ in range(30):
        process.stdout.readline()
    kill(process)
    added = 30 + len(process.stdout.readlines())
    assert len(stored_games(tmp_path)) in (added, added + 1)


def test_a_stored_journal_is_folded_in_by_the_next_writer(interrupted, tmp_path):
    assert [uci_moves(game) for game in stored_games(interrupted)] == ["e2e4", "d2d4", "c2c4"]
    (tmp_path / "more.pgn").write_text('[Variant "Crazyhouse"]\n1. Nf3 1-0')
    convert(tmp_path / "more.pgn", interrupted)
    assert [uci_moves(game) for game in stored_games(interrupted)] == ["e2e4", "d2d4", "c2c4", "g1f3"]
    assert not journals(interrupted)


def test_a_line_that_was_cut_off_costs_only_its_own_part(interrupted, single_games):
    (path,) = journals(interrupted)
    path.write_bytes(path.read_bytes()[:-20])
    assert count_games(interrupted) == 2
    with open_store(interrupted, "crazyhouse", val_share=0) as store:
        for games in single_games[:2]:
            store.add("later", games)
        assert count_games(interrupted) == 4


def test_a_damaged_or_missing_journal_is_named(interrupted, caplog):
    (path,) = journals(interrupted)
    path.write_bytes(path.read_bytes().replace(b'"key"', b'"kez"', 1))
    with pytest.raises(InputError, match=f"{path.name} is damaged in line 2"):
        Dataset(interrupted)
    path.unlink()
    assert count_games(interrupted) == 1
    assert f"{path.name} is missing" in caplog.text


def test_a_users_file_with_the_name_of_a_journal_stays(interrupted, single_games):
    mine = interrupted / f"dataset-{'0' * 20}.jsonl"
    mine.write_text("{}\n")
    with open_store(interrupted, "crazyhouse", val_share=0) as store:
        store.add("later", single_games[0])
    assert journals(interrupted) == [mine]


def test_nothing_is_appended_after_a_write_that_failed(single_games, tmp_path, monkeypatch):
    def fill_the_disk(path, *_):
        with path.open("ab") as file:
            file.write(b'{"key": ')
        raise OSError(errno.ENOSPC, "No space left on device")

    with open_store(tmp_path, "crazyhouse", val_share=0) as store:
        store.add("", single_games[0])
        with monkeypatch.context() as patch:
            patch.setattr(dataset_writer, "append_to_journal", fill_the_disk)
            with pytest.raises(OSError, match="No space"):
                store.add("", single_games[1])
        store.add("", single_games[2])
        store.add("", single_games[3])
        assert count_games(tmp_path) == 4
