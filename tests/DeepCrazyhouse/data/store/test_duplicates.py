"""Keeping out second copies of games and moves that lie in another split, and --unique."""

import json
import random
import shutil
import unicodedata

import numpy as np
import pytest

from DeepCrazyhouse import InputError, TrainerAgent
from DeepCrazyhouse.data.convert import conversion
from DeepCrazyhouse.data.pgn import chunks
from DeepCrazyhouse.data.store import game_keys, overlap
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dataset_writer import DatasetWriter
from DeepCrazyhouse.data.store.game_keys import KeySet
from DeepCrazyhouse.data.store.game_store import open_store
from DeepCrazyhouse.data.store.repeats import RepeatFinder
from DeepCrazyhouse.rl.contender import train_contender
from DeepCrazyhouse.training.evaluation import evaluate_model
from driving import STORED, TINY, convert, invoke, part_files, settings_of, tiny_config


@pytest.fixture
def export(pgn_file, tmp_path):
    """A function that writes some of 200 different games to a file, with a tag that names the file.

    With a `prefix` for White's name, they become other games with the same moves.
    """
    games = pgn_file.read_text().split("[Event ")[1:]

    def write(name, numbers, prefix=""):
        text = "".join(f'[Export "{name}"]\n[Event {games[number]}' for number in numbers)
        (tmp_path / name).write_text(text.replace('[White "', f'[White "{prefix}'))
        return tmp_path / name

    return write


@pytest.fixture
def tiny_chunks(monkeypatch):
    monkeypatch.setitem(conversion.CHUNK_BYTES, "games", 20_000)
    monkeypatch.setattr(chunks, "MAX_GAME_BYTES", 10_000)
    monkeypatch.setattr(chunks, "_SEARCH_BYTES", 10_000)


@pytest.fixture
def leaking(export, tmp_path, monkeypatch):
    """A dataset in which two of three validation games are training games, as the first release could make one."""
    convert(export("a.pgn", range(4)), tmp_path / "d")
    with monkeypatch.context() as patch:
        patch.setattr(RepeatFinder, "add_stored", lambda *_: None)
        assert convert(export("b.pgn", range(2, 5)), tmp_path / "d", dataset_type="val").leaked == 2
    return tmp_path / "d"


def move_lists(folder, split=None):
    dataset = Dataset(folder)
    return [moves.tobytes() for part in dataset.parts(split) for moves in dataset.games(part).move_lists()]


def without_index(folder):
    """Remove the key index and the counts, which the first release did not store."""
    shutil.rmtree(folder / ".keys")
    manifest = json.loads((folder / "dataset.json").read_text())
    del manifest["overlap"]
    (folder / "dataset.json").write_text(json.dumps(manifest))


def test_a_key_set_agrees_with_a_set():
    rng = random.Random(0)
    keys = KeySet()
    known = set()
    for _ in range(100):
        batch = [rng.randrange(-1000, 1000) for _ in range(rng.randrange(40))]
        expected = [key in known or key in batch[:i] for i, key in enumerate(batch)]
        assert keys.add_and_find_duplicates(np.array(batch, np.int64)).tolist() == expected
        known.update(batch)


def test_second_copies_are_skipped_and_counted(export, tmp_path):
    files = [export("a.pgn", range(30)), export("b.pgn", [*range(20, 40), 39]), export("c.pgn", range(5), "Other ")]
    for _ in range(2):
        result = invoke("convert", *files, "-o", tmp_path / "d")
        assert (result["games"], result["skipped"]) == (45, {"duplicate": 11})
        assert (result["duplicates"], result["leaked"]) == (5, 0)
    result = invoke("convert", *files, "-o", tmp_path / "d", "--unique")
    assert (result["games"], result["duplicates"], result["skipped"]) == (40, 0, {"duplicate": 16})
    assert not (tmp_path / "d/replaced").exists()


FIRST_COPY = '[White "Zoë"]\n[Black "Li, Bo"]\n[Date "2024.03.09"]'


@pytest.mark.parametrize(
    ("first", "second", "games"),
    [
        (FIRST_COPY, f'[Event "Other"]\n{FIRST_COPY}\n[Round "2"]'.encode(), 1),
        (FIRST_COPY, FIRST_COPY.encode("latin-1"), 1),
        (FIRST_COPY, unicodedata.normalize("NFD", FIRST_COPY.upper()).encode(), 1),
        (FIRST_COPY, '[UTCDate "2024-03-09"] [Black "Li,Bo"] [White "Zoë"]'.encode(), 1),
        ('[White "Al"]', '[Site "Malmö"]\n[White "Al"]\n[Black "?"]\n[Date "????.??.??"]'.encode(), 1),
        (FIRST_COPY, FIRST_COPY.replace("ë", "é").encode(), 2),
        (FIRST_COPY, FIRST_COPY.replace("Bo", "Al").encode(), 2),
        (FIRST_COPY, FIRST_COPY.replace("09", "10").encode(), 2),
        ('[White "Al"] [Black "Bo"]', b'[White "Bo"] [Black "Al"]', 2),
    ],
    ids=["event", "Latin-1", "accents", "punctuation", "unknown", "white", "black", "date", "colours"],
)
def test_the_players_and_the_date_make_a_copy(tmp_path, first, second, games):
    (tmp_path / "a.pgn").write_bytes(first.encode() + b"\n\n1. e4 e5 1-0\n")
    (tmp_path / "b.pgn").write_bytes(second + b"\n\n1. e4 e5 1-0\n")
    assert convert([tmp_path / "a.pgn", tmp_path / "b.pgn"], tmp_path / "d").games == games


def test_the_start_and_the_moves_make_a_game(tmp_path):
    def game(tags, moves="1. Kd2 Kd7 1-0"):
        return f'[Event "E"]\n{tags}\n\n{moves}\n\n'

    start = '[FEN "4k3/7p/8/8/8/8/7P/4K3 w - - 0 1"]'
    different = [
        game(start),
        game(start.replace("7P", "P7")),
        game(start + '\n[Variant "Atomic"]'),
        game(start, "1. Kd2 1-0"),
        game(start, "1. Kd2 Ke7 1-0"),
    ]
    same = [game(start.replace("0 1", "3 20")), game(start, "1. e1d2 {ok} e8d7 0-1")]
    (tmp_path / "a.pgn").write_text("".join(different + same))
    report = convert(tmp_path / "a.pgn", tmp_path / "d", variant="all")
    assert (report.games, report.skipped) == (5, {"duplicate": 2})


@pytest.mark.parametrize(
    ("format", "first", "second", "indexed"),
    [
        ("games", "train", "val", True),
        ("games", "val", "train", False),
        ("planes", "val", "test", False),
        ("rec", "test", "train", True),
    ],
)
def test_moves_that_lie_in_another_split_are_skipped(export, tmp_path, format, first, second, indexed):
    folder = tmp_path / "d"
    earlier = export("a.pgn", range(10))
    convert(earlier, folder, format=format, dataset_type=first)
    if not indexed:
        without_index(folder)
    later = [export("b.pgn", [0]), export("c.pgn", range(6, 13), "Other ")]
    for new_games in (3, 0):
        report = convert(later, folder, dataset_type=second)
        assert (report.games, report.new_games, report.skipped) == (3, new_games, {"duplicate": 1, "leak": 4})
        assert set(move_lists(folder, first)).isdisjoint(move_lists(folder, second))
    assert convert(earlier, folder, dataset_type=first).games == 10
    convert(earlier, folder, dataset_type=second)
    assert convert(later, folder, dataset_type=second).skipped == {"duplicate": 1}


def test_a_changed_share_does_not_leak(export, tmp_path):
    folder = tmp_path / "d"
    convert(export("a.pgn", range(60)), folder, dataset_type="auto", val_share=0.1)
    report = convert(export("b.pgn", range(60), "Other "), folder, dataset_type="auto", val_share=0.5)
    assert 0 < report.games == 60 - report.skipped["leak"] < 60
    assert set(move_lists(folder, "train")).isdisjoint(move_lists(folder, "val"))


def test_converting_again_mends_a_leak(leaking, tmp_path):
    report = convert(tmp_path / "b.pgn", leaking, dataset_type="val")
    assert (report.games, report.skipped, report.leaked) == (1, {"duplicate": 2}, 0)


def test_played_games_join_the_split_that_has_their_moves(export, tmp_path):
    folder = tmp_path / "d"
    convert(export("a.pgn", range(40)), tmp_path / "played")
    played = Dataset(tmp_path / "played")
    games = played.games(played.parts()[0], with_tags=True)
    convert(export("b.pgn", range(10)), folder, dataset_type="auto", val_share=0.5)
    # With a share of 1, a source's first games are trained on all the same.
    for name, val_share, count in (("first", 1, 20), ("second", 0.5, 30), ("third", 0.1, 40)):
        with open_store(folder, "crazyhouse", val_share) as store:
            for _ in range(2):
                store.add(name, games.select(np.arange(count)))
    assert len(move_lists(folder)) == 190
    assert move_lists(folder, "val")
    assert set(move_lists(folder, "train")).isdisjoint(move_lists(folder, "val"))


def test_a_copy_adds_nothing_and_that_is_no_error(export, tmp_path):
    convert(export("a.pgn", range(5)), tmp_path / "d")
    report = convert(export("b.pgn", range(5)), tmp_path / "d")
    assert (report.games, report.skipped) == (0, {"duplicate": 5})


@pytest.mark.usefixtures("tiny_chunks")
@pytest.mark.parametrize("limit", [None, 45])
@pytest.mark.parametrize("unique", [False, True])
def test_any_workers_and_a_repeated_or_resumed_command_skip_the_same(export, tmp_path, monkeypatch, limit, unique):
    rng = random.Random(1)
    numbers = rng.choices(range(70), k=160)
    files = [export("a.pgn", numbers[:80]), export("b.pgn", numbers[80:])]
    options = {"unique": unique, "max_games": limit}
    held_out = export("held.pgn", range(5), "Other ")
    for name in ("one", "three", "firsts"):
        convert(held_out, tmp_path / name, dataset_type="val")
    convert(files, tmp_path / "one", workers=1, **options)
    convert(export("firsts.pgn", [n for n in dict.fromkeys(numbers) if n >= 5]), tmp_path / "firsts", max_games=limit)
    assert move_lists(tmp_path / "one") == move_lists(tmp_path / "firsts")
    assert len(Dataset(tmp_path / "one").parts()) > 4

    def interrupt(writer):
        if len(writer.manifest.parts) == 4:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(DatasetWriter, "save_if_due", interrupt)
        convert(files, tmp_path / "three", workers=3, **options)
    report = convert(files, tmp_path / "three", workers=3, **options)
    assert 0 < report.new_games < report.games
    assert part_files(tmp_path / "three") == part_files(tmp_path / "one")
    shutil.rmtree(tmp_path / "three/.keys")
    assert convert(files, tmp_path / "three", **options).skipped == report.skipped
    assert part_files(tmp_path / "three") == part_files(tmp_path / "one")
    monkeypatch.setattr("DeepCrazyhouse.data.pgn.sources.Source.blocks", None)
    monkeypatch.setattr(game_keys, "read_moves", None)
    assert convert(files, tmp_path / "three", **options).new_games == 0


def test_unique_follows_files_that_move_or_change(export, tmp_path):
    files = [export("a.pgn", range(10)), export("b.pgn", range(5, 15))]
    convert(files, tmp_path / "d", unique=True)
    files[1] = files[1].rename(tmp_path / "moved.pgn")
    assert convert(files, tmp_path / "d", unique=True).games == 15
    export("a.pgn", [0, 1, 14])
    report = convert(files, tmp_path / "d", unique=True)
    assert report.games == len(set(move_lists(tmp_path / "d"))) == 12


def test_a_torn_index_is_made_again(export, tmp_path):
    convert(export("a.pgn", range(10)), tmp_path / "d")
    for path in (tmp_path / "d/.keys").iterdir():
        path.write_bytes(bytes(path.stat().st_size))
    assert convert(export("b.pgn", range(8, 12)), tmp_path / "d").skipped == {"duplicate": 2}


@pytest.mark.parametrize("indexed", [True, False])
def test_readers_warn_of_a_leak_and_write_nothing(leaking, tmp_path, caplog, monkeypatch, indexed):
    folder = leaking
    if indexed:
        monkeypatch.setattr(overlap, "KeyIndex", None)  # The manifest has the answer, so no index is needed.
    else:
        without_index(folder)
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    caplog.clear()
    evaluate_model(STORED / "run", folder, "train", max_positions=8)
    assert "leak" not in caplog.text
    evaluate_model(STORED / "run", folder, max_positions=8)
    TrainerAgent(None, folder, tiny_config(tmp_path / "run"))
    assert caplog.text.count("leak: 2 of its 3 val games") == 2
    assert before == {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.slow
def test_train_warns_once_and_an_update_of_rl_never(leaking, tmp_path, caplog):
    folder = leaking
    caplog.clear()
    invoke("train", folder, "-o", tmp_path / "run", "--steps", 2, *settings_of(**TINY))
    assert caplog.text.count("has a leak") == 1
    train_contender(tmp_path / "run", folder, folder, tiny_config(tmp_path / "update", total_it=2))
    assert caplog.text.count("has a leak") == 1


def test_a_large_dataset_without_a_count_is_sampled(export, tmp_path, caplog, monkeypatch):
    convert(export("a.pgn", range(12)), tmp_path / "train", nb_games_per_file=2)
    convert(export("b.pgn", range(12)), tmp_path / "held", dataset_type="val")
    monkeypatch.setattr(overlap, "_MAX_GAMES_COMPARED", 4)
    overlap.warn_of_flaws(Dataset(tmp_path / "train"), Dataset(tmp_path / "held"), "val")
    assert "at least 4 of its 12 val games" in caplog.text


def test_readers_warn_of_a_half_converted_dataset(export, tmp_path, caplog):
    folder = tmp_path / "d"
    files = [export("a.pgn", range(3)), tmp_path / "b.pgn"]
    files[1].write_bytes(b"\0\1")
    with pytest.raises(InputError):
        convert(files, folder, variant="crazyhouse", workers=1)
    TrainerAgent(None, folder, tiny_config(tmp_path / "run"))
    evaluate_model(STORED / "run", folder, max_positions=8)
    assert not invoke("info", folder)["complete"]
    assert caplog.text.count("half-converted") == caplog.text.count("`deepcrazyhouse convert` command again") == 3
    caplog.clear()
    convert(files[0], folder)
    with pytest.raises(InputError):  # Input that is merely refused changes nothing.
        convert(files, folder)
    assert invoke("info", folder)["complete"]
    assert "half-converted" not in caplog.text


def test_xiangqi_games_are_the_same_in_any_notation(tmp_path):
    pytest.importorskip("pyffish")
    movetexts = ["1. h2e2 h9g7", "1. C2=5 H8+7", "1. b2e2 h9g7"]
    text = "".join(f'[Red "{red}"]\n\n{moves} 1-0\n\n' for red in ("R", "许", "吕") for moves in movetexts)
    (tmp_path / "a.pgn").write_text(text, "utf-8")
    assert convert(tmp_path / "a.pgn", tmp_path / "d").skipped == {"duplicate": 3}
    assert convert(tmp_path / "a.pgn", tmp_path / "d", unique=True).games == 2
