"""Many small files, which the converter takes as one source."""

import gzip

import pytest

from DeepCrazyhouse import InputError
from DeepCrazyhouse.data.convert import bundles, conversion
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dump import dump_dataset
from driving import convert

FILES = 120


def game(number, moves="1. e4 e5 1-0"):
    return f'[White "{number}"]\n[Black "B"]\n\n{moves}'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(FILES):
        (tmp_path / f"in/{number:03}.pgn").write_text(game(number) + "\n" * (number % 3))
    return tmp_path / "in"


@pytest.mark.parametrize("chunk_bytes", [1000, 1 << 20])
def test_a_bundle_gives_what_its_files_give_one_by_one(folder, tmp_path, monkeypatch, chunk_bytes):
    odd_files = [
        game("no result", "1. d4 d5\n"),
        "1. c4 0-1",
        game("cut", "1. d4 d"),
        '[Result "1-0"]\n[FEN "4k3/8/8/8/8/8/8/4K2R w K - 0 1"]\n',
        game("illegal", "1. e4 e5\n2. Ke3 1-0"),
        "",
        game("unclosed", "1. e4 { e5 1-0\n"),
        game("closes", "1. e4 { a } e5 1-0\n"),
        game("old", "1. e4 e5\n2. Ke3 1-0\n").replace("\n", "\r"),
        game("illegal too", "1. e5 1-0\n").replace("\n", "\r\n"),
    ]
    for number, text in enumerate(odd_files):
        (folder / f"050-{number}.pgn").write_bytes(text.encode())
    (folder / "060.pgn.gz").write_bytes(gzip.compress(game("packed").encode()))
    monkeypatch.setitem(conversion.CHUNK_BYTES, "games", chunk_bytes)
    together = convert(folder, tmp_path / "together")
    monkeypatch.setattr(bundles, "MIN_FILES", 1000)
    assert convert(folder, tmp_path / "apart").skipped == together.skipped
    assert len(Dataset(tmp_path / "together").manifest.sources) == 1
    assert len(Dataset(tmp_path / "together").parts()) < 15
    assert list(dump_dataset(Dataset(tmp_path / "together"))) == list(dump_dataset(Dataset(tmp_path / "apart")))
    assert (tmp_path / "together/skipped.txt").read_text() == (tmp_path / "apart/skipped.txt").read_text()


def test_running_again_follows_added_changed_moved_and_deleted_files(folder, tmp_path):
    def total_after(inputs):
        convert(inputs, tmp_path / "data")
        return Dataset(tmp_path / "data").describe()["games"]

    assert total_after(folder) == FILES
    assert convert(folder, tmp_path / "data").new_games == 0
    (folder / "007.pgn").write_text(game("changed") + "\n\n" + game("longer"))
    assert total_after(folder) == FILES + 1
    assert Dataset(next((tmp_path / "data/replaced").iterdir())).describe()["games"] == FILES
    moved = folder.rename(tmp_path / "moved")
    assert total_after(moved) == FILES + 1
    (moved / "050-new.pgn").write_text(game("new"))
    assert convert(moved, tmp_path / "data").new_games == 1
    assert total_after(moved / "003.pgn") == FILES + 2
    (moved / "000.pgn").unlink()
    assert total_after(moved) == FILES + 2


def test_another_filter_needs_all_files_of_a_bundle(folder, tmp_path):
    convert(folder, tmp_path / "data")
    (folder / "007.pgn").unlink()
    with pytest.raises(InputError, match=r"007\.pgn is not among the inputs"):
        convert(folder, tmp_path / "data", players=["8"])
