"""The folder of the user's games."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from crazyengine import InputError
from DeepCrazyhouse.web.library import Library
from DeepCrazyhouse.web.studies import file_stem


def contents(folder):
    return sorted(file.read_bytes() for file in folder.glob("*.pgn"))


def test_the_usual_folder_is_in_the_users_data_and_is_not_made_before_a_game(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert Library().folder == tmp_path / "deepcrazyhouse/games"
    assert (Library().entries(), list(tmp_path.iterdir())) == ([], [])
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="needs a folder"):
        Library(tmp_path / "file")


def test_a_game_replaces_its_own_version_and_a_repeated_request_adds_nothing(tmp_path):
    library = Library(tmp_path)
    first = library.save(b"1. e4 *", "game", None)
    assert library.save(b"1. e4 *", "game", None) == first
    second = library.save(b"1. e4 e5 *", "game", first)
    assert library.save(b"1. e4 e5 *", "game", first) == second
    assert contents(tmp_path) == [b"1. e4 e5 *"]


def test_servers_that_change_one_game_at_once_all_keep_their_version(tmp_path):
    first = Library(tmp_path).save(b"1. e4 *", "game", None)
    versions = [b"1. e4 %c5 *" % file for file in b"abcdefgh"]
    with ThreadPoolExecutor(len(versions)) as pool:
        list(pool.map(lambda version: Library(tmp_path).save(version, "game", first), versions))
    assert contents(tmp_path) == versions


def test_a_file_that_the_user_wrote_or_edited_is_listed_but_never_replaced_or_deleted(tmp_path):
    library = Library(tmp_path)
    (tmp_path / "game.pgn").write_bytes(b'[White "Ann"]\r\n\r\n1. d4 *')
    (tmp_path / library.save(b"1. c4 *", "game", None).name).write_bytes(b"1. c4 {Mine} *")
    assert {entry["title"] for entry in library.entries()} == {"Ann – ?", "Analysis"}
    for entry in library.entries():
        library.save(b"1. e4 *", "game", library.read(entry["name"])[1])
        with pytest.raises(InputError, match="does not delete it"):
            library.delete(entry["name"], entry["changed"])
    assert contents(tmp_path) == [b"1. c4 {Mine} *", b"1. e4 *", b'[White "Ann"]\r\n\r\n1. d4 *']


def test_a_game_is_deleted_only_as_it_was_listed(tmp_path):
    library = Library(tmp_path)
    library.save(b"1. e4 *", "game", None)
    (entry,) = library.entries()
    with pytest.raises(InputError, match="has changed"):
        library.delete(entry["name"], entry["changed"] - 1)
    library.delete(entry["name"], entry["changed"])
    assert library.entries() == []


@pytest.mark.parametrize(
    ("tags", "stem"),
    [
        ({"Date": "2026.01.02", "White": "Réti, R.", "Black": "a/b"}, "2026-01-02-Réti-R-vs-a-b"),
        ({"Date": "????.??.??", "White": "?"}, "Analysis"),
        ({"Event": "CON"}, "game-CON"),
        ({"Event": "/"}, "game"),
        ({"Event": "é" * 999}, "é" * 60),
    ],
)
def test_a_file_is_named_after_its_game(tags, stem):
    assert file_stem(tags) == stem
