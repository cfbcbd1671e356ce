"""A dataset's writers lose nothing: neither the user's files in its folder, nor games whose file has changed."""

import gzip
import io
import shlex
import shutil
import types
import zipfile

import pytest

from DeepCrazyhouse import InputError, Planes2RecConverter
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dataset_writer import DatasetWriter
from DeepCrazyhouse.data.store.game_store import open_store
from DeepCrazyhouse.data.store.parts import content_name
from DeepCrazyhouse.ownership import FILE_LIST
from driving import STORED, convert, invoke, stored_games, uci_moves

BAD_GAME = '[Event "Bad"]\n\n1. Ke2 1-0\n\n'


def games(*first_moves):
    """Return a PGN with one game for each first move. The move is also the game's Event tag."""
    return "".join(f'[Event "{move}"]\n\n1. {move} e5 1-0\n\n' for move in first_moves)


def events(folder, split=None):
    return sorted(game.headers["Event"] for game in stored_games(folder, split))


def write_user_files(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")


def contents(folder):
    """Return the bytes of each file below a folder, and None for each folder."""
    paths = [path for path in folder.rglob("*") if path.name != ".lock"]
    return {path: path.read_bytes() if path.is_file() else None for path in paths}


@pytest.fixture
def pgn(tmp_path):
    (tmp_path / "my games.pgn").write_text(games("e4", "d4"))
    return tmp_path / "my games.pgn"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my data"


@pytest.mark.parametrize("format", ["games", "planes", "rec"])
@pytest.mark.parametrize("made_first", [False, True])
def test_files_whose_names_are_not_needed_stay(pgn, folder, format, made_first):
    if made_first:
        convert(pgn, folder, format=format)
    hashes = "0123456789abcdef0123", content_name(b"mine")
    write_user_files(folder, "skipped.txt", "val.json", "test.json", "test.rec", "test.idx", "train/photos/a.zip")
    for subfolder in ("train", "skipped"):
        for name in hashes:
            write_user_files(folder, f"{subfolder}/{name}.zip", f"{subfolder}/{name}.json")
    write_user_files(folder, f".keys/{hashes[0]}")
    for name in ("test", "val/planes", f"train/{'f' * 20}.zip"):
        (folder / name).mkdir(parents=True)
    other_part = shutil.copy(next(STORED.glob("games/train/*.zip")), folder / "train")
    mine = {path: content for path, content in contents(folder).items() if content in (None, b"mine")}
    convert(pgn, folder, format=format)
    pgn.write_text(games("e4", "d4", "c4"))
    convert(pgn, folder)
    assert mine.items() <= contents(folder).items()
    assert (folder / other_part).exists()
    assert events(folder) == ["c4", "d4", "e4"]


@pytest.mark.parametrize(
    "name", ["dataset.json", "dataset.json/a", "train", "skipped", "skipped.txt", "train.json", "val.rec", "val.idx"]
)
def test_a_needed_name_is_refused_before_any_work(pgn, folder, name):
    pgn.write_text(games("e4") + BAD_GAME)
    write_user_files(folder, name)
    before = contents(folder)
    with pytest.raises(InputError, match=f"my data/{name.partition('/')[0]} "):
        convert(pgn, folder, format="rec", dataset_type="auto")
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["skipped.txt", "train.json", "train.rec", "train.idx"])
def test_a_file_that_took_the_place_of_ours_is_not_replaced(pgn, folder, name):
    pgn.write_text(games("e4") + BAD_GAME)
    convert(pgn, folder, format="rec")
    write_user_files(folder, name)
    before = contents(folder)
    pgn.write_text(games("d4") + BAD_GAME)
    with pytest.raises(InputError, match=f"{name} is in the way"):
        convert(pgn, folder)
    assert contents(folder) == before


def test_a_late_bad_game_does_not_stop_the_work(pgn, folder, tmp_path, caplog):
    (tmp_path / "bad.pgn").write_text(BAD_GAME)
    write_user_files(folder, "skipped.txt")
    assert convert([pgn, tmp_path / "bad.pgn"], folder).games == 2
    assert (folder / "skipped.txt").read_text() == "mine"
    assert "not listed" in caplog.text


def test_our_own_files_still_go(pgn, folder):
    pgn.write_text(games("e4", "d4") + BAD_GAME)
    convert(pgn, folder, format="rec")
    (left_by_a_kill,) = folder.glob("train/*.zip")
    content = left_by_a_kill.read_bytes()
    pgn.write_text(games("e4", "d4"))
    convert(pgn, folder, dataset_type="val", max_games=1)
    left_by_a_kill.write_bytes(content)
    write_user_files(folder, f"train/.{'a' * 20}.zip.tmp", f"train/.{'a' * 20}.zip.tmp.lock")
    convert(pgn, folder, dataset_type="val", max_games=1)
    (part,) = Dataset(folder).parts()
    files = {path.name for path in [*folder.glob("*"), *folder.glob("*/*")] if path.is_file()} - {".lock", FILE_LIST}
    assert files == {"dataset.json", "val.rec", "val.idx", "val.json", f"{part.stem}.zip", part.stem}


def test_the_list_of_a_stored_dataset_is_recognised(pgn, folder):
    shutil.copytree(STORED / "games", folder)
    pgn.write_text((games("e4") + BAD_GAME).replace("[Event", '[Variant "Crazyhouse"]\n[Event'))
    convert(pgn, folder)
    assert (folder / "skipped.txt").read_text().count("illegal_move") == 2


@pytest.mark.parametrize("name", [None, "skipped.txt", "train.rec", "train.idx"])
def test_a_dataset_without_a_list_adopts_its_own_files_only(pgn, folder, name):
    pgn.write_text(games("e4") + BAD_GAME)
    convert(pgn, folder, format="rec")
    (folder / FILE_LIST).unlink()
    pgn.write_text(games("e4", "d4") + BAD_GAME)
    if name:
        write_user_files(folder, name)
        with pytest.raises(InputError, match=f"{name} is in the way"):
            convert(pgn, folder)
        assert (folder / name).read_text() == "mine"
        (folder / name).unlink()
    assert convert(pgn, folder).games == 2
    assert len((folder / "train.idx").read_text().splitlines()) == 4


def test_records_without_their_metadata_are_left_alone(pgn, folder):
    convert(pgn, folder)
    converter = Planes2RecConverter(data_dir=folder)
    converter.convert_all_planes_to_rec()
    (folder / "rec/train.json").unlink()
    (folder / "rec" / FILE_LIST).unlink()
    with pytest.raises(InputError, match=r"train\.rec is in the way"):
        converter.convert_all_planes_to_rec()


def test_a_store_leaves_other_files_alone(folder):
    write_user_files(folder, "skipped.txt", f"train/{'a' * 20}.zip", "test")
    before = contents(folder)
    stored = Dataset(STORED / "games")
    with open_store(folder, "crazyhouse", 0.1) as store:
        store.add("first", stored.games(stored.parts()[0], with_tags=True))
        store.drop("first")
    assert contents(folder).keys() - before.keys() == {folder / "dataset.json"}
    assert before.items() <= contents(folder).items()
    for name in ("dataset.json", "val"):
        write_user_files(folder / "other", name)
        with pytest.raises(InputError, match=f"other/{name} "), open_store(folder / "other", "chess", 0.1):
            pass
        (folder / "other" / name).unlink()


@pytest.fixture(params=["records", "zips", "zips deeper down", "zips in no split"])
def positions_only(request, folder):
    """A folder with data that has no manifest."""
    if request.param == "records":
        return shutil.copytree(STORED / "rec", folder)
    subfolder = {"zips": "train/2020", "zips deeper down": "planes/val", "zips in no split": "."}[request.param]
    (folder / subfolder).mkdir(parents=True)
    (our_part,) = (STORED / "planes").rglob("*.zip")
    # Without our attributes, a part with planes is just like one of CrazyAra's.
    with zipfile.ZipFile(our_part) as ours, zipfile.ZipFile(folder / subfolder / "games_0.zip", "w") as theirs:
        for name in set(ours.namelist()) - {".zattrs"}:
            theirs.writestr(name, ours.read(name))
    return folder


def test_no_manifest_is_put_where_it_would_hide_data(pgn, positions_only):
    assert Dataset(positions_only).positions_only
    before = set(positions_only.rglob("*"))
    with pytest.raises(InputError, match="cannot be added to"):
        convert(pgn, positions_only)
    with pytest.raises(InputError, match="cannot be added to"), open_store(positions_only, "crazyhouse", 0.1):
        pass
    assert set(positions_only.rglob("*")) == before


def test_planes_that_were_stored_before_the_first_manifest_do_not_stop_convert(pgn, folder):
    convert(pgn, folder, format="planes")
    (folder / "dataset.json").unlink()
    assert convert(pgn, folder, format="planes").games == 2


def recover(caplog, monkeypatch):
    """Run the command that the warning gives."""
    words = shlex.split(next(text for text in caplog.messages if "recover" in text).splitlines()[-1])
    pipe = words.index("|")
    assert words[0] == words[pipe + 1] == "deepcrazyhouse"
    text = "\n\n".join(invoke(*words[1:pipe])["pgn"])
    # `invoke` replaces sys.stdin itself, so the module that reads the input gets a stand-in for sys.
    piped = types.SimpleNamespace(stdin=io.TextIOWrapper(io.BytesIO(text.encode())))
    monkeypatch.setattr("DeepCrazyhouse.data.pgn.sources.sys", piped)
    invoke(*words[pipe + 2 :])


@pytest.mark.parametrize("format", ["games", "planes", "rec"])
@pytest.mark.parametrize("new", [["c4"], ["d4"], ["d4", "c4", "f4", "g4"]])
def test_the_games_of_a_replaced_file_can_be_recovered(pgn, folder, caplog, monkeypatch, format, new):
    pgn.write_text(games("e4", "d4").replace("1-0", "*", 1))
    convert(pgn, folder, format=format, dataset_type="test", keep_unfinished=True)
    pgn.write_text(games(*new))
    for _ in range(2):
        convert(pgn, folder, dataset_type="test")
    assert events(folder) == sorted(new)
    assert len(list(folder.glob("replaced/*"))) == 1
    recover(caplog, monkeypatch)
    assert events(folder, "test") == sorted({"e4", "d4", *new})


def test_the_games_of_an_interrupted_conversion_outlive_their_file(pgn, folder, caplog, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(DatasetWriter, "save_if_due", interrupt)
        convert(pgn, folder)
    pgn.write_text("<html>Not Found</html>")
    with pytest.raises(InputError, match="web page"):
        convert(pgn, folder)
    assert events(folder) == ["d4", "e4"]
    pgn.write_text(games("c4"))
    convert(pgn, folder)
    recover(caplog, monkeypatch)
    assert sorted(uci_moves(game)[:4] for game in stored_games(folder)) == ["c2c4", "d2d4", "e2e4"]


def test_no_copy_is_made_while_the_file_has_every_game(pgn, folder):
    convert(pgn, folder)
    convert(pgn, folder, max_games=1)
    pgn.write_bytes(gzip.compress(pgn.read_bytes()))
    convert(pgn, folder, dataset_type="val")
    for text in (games("e4", "d4", "c4"), games("f4", "e4", "d4", "c4")):
        pgn.write_text(text)
        convert(pgn, folder)
    assert not (folder / "replaced").exists()


def test_a_changed_file_is_refused_if_there_is_no_place_for_the_copy(pgn, folder):
    write_user_files(folder, "replaced")
    convert(pgn, folder)
    pgn.write_text(games("c4"))
    with pytest.raises(InputError, match="replaced is in the way"):
        convert(pgn, folder)
    assert events(folder) == ["d4", "e4"]
