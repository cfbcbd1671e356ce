"""The converter as a whole: inputs, workers, resuming and the files it leaves."""

import bz2
import gzip
import io
import json
import lzma
import re
import zipfile

import pytest
import zstandard
from click.testing import CliRunner

from DeepCrazyhouse import InputError, PGN2PlanesConverter
from DeepCrazyhouse.cli.main import commands
from DeepCrazyhouse.data.convert import conversion
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dump import pgn_games
from driving import (
    bundled_text,
    cli_json,
    convert,
    invoke,
    many_games,
    part_files,
    read_games,
    start,
    stored_games,
    uci_moves,
    wait_for,
)

GAME = '[Event "E"]\n[White "Åke"]\n[WhiteElo "{elo}"]\n[BlackElo "{elo}"]\n\n1. {move} e5 1-0\n\n'
TWO_GAMES = GAME.format(elo=1500, move="e4") + GAME.format(elo=2500, move="d4")


@pytest.fixture
def pgn(tmp_path):
    (tmp_path / "two.pgn").write_text(TWO_GAMES, "utf-8")
    return tmp_path / "two.pgn"


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setitem(conversion.CHUNK_BYTES, "games", 500_000)


@pytest.fixture(scope="module")
def original_games(pgn_file):
    """The games of `pgn_file`, as python-chess reads them."""
    return read_games(pgn_file.read_text())


def first_moves(folder):
    return [uci_moves(game)[:4] for game in stored_games(folder)]


def games_without_text(folder, split=None):
    """Return the same games as `stored_games`, but faster, because no PGN is written and parsed."""
    dataset = Dataset(folder)
    return [game for part in dataset.parts(split) for game in pgn_games(dataset.games(part, with_tags=True))]


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner/games.PGN", content)
        archive.writestr("__MACOSX/inner/._games.PGN", b"\0\5")
        archive.writestr("readme.txt", "1. h4 1-0")
    return buffer.getvalue()


def zstd_in_frames(content):
    skippable_frame = b"\x50\x2a\x4d\x18\0\0\0\0"
    return skippable_frame + zstandard.compress(content[:30]) + zstandard.compress(content[30:])


PACKINGS = {
    "a.pgn.gz": gzip.compress,
    "a.pgn.bz2": bz2.compress,
    "a.pgn.xz": lzma.compress,
    "a.pgn.zst": zstandard.compress,
    "frames.zst": zstd_in_frames,
    "a.zip": zipped,
    "misnamed.pgn": gzip.compress,
    "bom.pgn": lambda content: content.decode().replace("\n", "\r\n").encode("utf-8-sig"),
    "wide.pgn": lambda content: content.decode().encode("utf-16"),
    "latin.pgn": lambda content: content.decode().encode("latin-1"),
}


@pytest.mark.parametrize("name", PACKINGS)
def test_packings_and_encodings_in_a_folder(tmp_path, name):
    (tmp_path / "in/sub").mkdir(parents=True)
    (tmp_path / "in/.hidden").mkdir()
    (tmp_path / "in/.hidden/copy.pgn").write_text(TWO_GAMES, "utf-8")
    (tmp_path / "in/sub" / name).write_bytes(PACKINGS[name](TWO_GAMES.encode()))
    for _ in range(2):  # The second time, the output lies among the inputs.
        assert convert(tmp_path / "in", tmp_path / "in/data").games == 2
    games = stored_games(tmp_path / "in/data")
    assert [(uci_moves(game), game.headers["White"]) for game in games] == [("e2e4 e7e5", "Åke"), ("d2d4 e7e5", "Åke")]


def test_standard_input_is_added_once(tmp_path):
    packed = gzip.compress(TWO_GAMES.encode())
    first = cli_json("convert", "-", "-o", tmp_path, input=packed)
    assert (first["games"], first["new_games"]) == (2, 2)
    # One real pipe is enough, so the other commands run in this process.
    runner = CliRunner()
    second = json.loads(runner.invoke(commands, ["convert", "-", "-o", str(tmp_path), "--json"], input=packed).stdout)
    assert (second["games"], second["new_games"]) == (2, 0)
    assert len(read_games(runner.invoke(commands, ["dump", str(tmp_path)]).stdout)) == 2


@pytest.mark.slow
def test_bundled_games_come_back_with_tags_moves_and_scores(original_games, data):
    def facts(game):
        scores = [node.eval() for node in game.mainline()]
        return game.headers["Round"], game.headers["Result"], uci_moves(game), scores

    assert sorted(map(facts, stored_games(data))) == sorted(map(facts, original_games))


@pytest.mark.usefixtures("small_chunks")
def test_workers_change_nothing_and_lines_count_across_chunks(tmp_path):
    # Comments that quote whole games tempt the cutter.
    text = bundled_text().replace(b"\n\n1. ", b'\n\n{1-0\n\n[Event "x"]\n\n1. h4 1-0\n\n[Event "y"]} 1. ')
    (tmp_path / "a.pgn").write_bytes(text + b'[Variant "Crazyhouse"]\n1. Ke2 1-0\n')
    for workers in (1, 3):
        report = convert(tmp_path / "a.pgn", tmp_path / str(workers), workers=workers, dataset_type="auto")
        assert (report.games, report.skipped) == (2998, {"duplicate": 2, "illegal_move": 1})
    assert len(part_files(tmp_path / "1")) > 10
    assert part_files(tmp_path / "1") == part_files(tmp_path / "3")
    line = text.count(b"\n") + 2
    assert (tmp_path / "3/skipped.txt").read_text() == f"{tmp_path / 'a.pgn'}:{line}: illegal_move: 1. Ke2\n"


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("workers", [1, 3])
def test_game_limit_spans_chunks_and_files(tmp_path, pgn_file, workers):
    (tmp_path / "all.pgn").write_bytes(bundled_text())
    inputs = [pgn_file, tmp_path / "all.pgn"]
    for limit in (900, 900, 1500, 100):
        assert convert(inputs, tmp_path / "d", max_games=limit, workers=workers).games == limit
        assert Dataset(tmp_path / "d").describe()["games"] == limit
    rounds = [game.headers["Round"] for game in games_without_text(tmp_path / "d")]
    assert rounds == [str(number) for number in range(1, 101)]


@pytest.mark.usefixtures("small_chunks")
def test_a_huge_game_and_bare_move_lists_are_cut_correctly(tmp_path):
    huge = '[Event "Huge"]\n1. e4 {' + "x\n" * 4_000_000 + "} 1-0\n"
    (tmp_path / "a.pgn").write_text("1. e4 e5 2. Nf3 Nc6 1-0\n" * 150_000 + huge + '[Event "Bad"]\n1. Ke2 1-0\n')
    report = convert(tmp_path / "a.pgn", tmp_path / "d")
    assert (report.games, report.skipped) == (1, {"duplicate": 149_999, "too_large": 1, "illegal_move": 1})
    assert "a.pgn:4150004: illegal_move" in (tmp_path / "d/skipped.txt").read_text()


def test_a_duplicate_never_lands_on_both_sides(tmp_path, pgn_file):
    (tmp_path / "again.pgn").write_bytes(pgn_file.read_bytes().replace(b"Engine-made", b"Other tags"))
    convert([pgn_file, tmp_path / "again.pgn"], tmp_path / "d", dataset_type="auto", val_share=0.3)
    dataset = Dataset(tmp_path / "d")

    def distinct_games(split):
        return {moves.tobytes() for part in dataset.parts(split) for moves in dataset.games(part).move_lists()}

    train = distinct_games("train")
    val = distinct_games("val")
    assert 40 < len(val) < 80
    assert not train & val


def test_a_repeat_does_not_read_the_input(tmp_path, pgn, monkeypatch):
    convert(pgn, tmp_path / "d")
    monkeypatch.setattr("DeepCrazyhouse.data.pgn.sources.Source.blocks", None)
    report = convert(pgn, tmp_path / "d")
    assert (report.games, report.new_games) == (2, 0)


def test_changes_are_noticed(tmp_path, pgn):
    folder = tmp_path / "d"
    convert(pgn, folder)
    pgn.write_text(TWO_GAMES.replace("1. e4", "1. c4"), "utf-8")
    convert(pgn, folder)
    assert first_moves(folder) == ["c2c4", "d2d4"]
    convert(pgn, folder, min_elo=2000)
    assert first_moves(folder) == ["d2d4"]
    convert(pgn.rename(tmp_path / "moved.pgn"), folder, min_elo=2000)
    assert first_moves(folder) == ["d2d4"]
    (part,) = folder.glob("*/*.zip")
    part.unlink()
    assert convert(tmp_path / "moved.pgn", folder, min_elo=2000).new_games == 1
    assert first_moves(folder) == ["d2d4"]


@pytest.mark.usefixtures("small_chunks")
def test_appending_to_a_file_redoes_only_its_end(tmp_path, pgn_file):
    (tmp_path / "a.pgn").write_bytes(bundled_text())
    convert(tmp_path / "a.pgn", tmp_path / "d")
    (tmp_path / "a.pgn").write_bytes(bundled_text() + pgn_file.read_bytes().replace(b'[White "', b'[White "Other '))
    report = convert(tmp_path / "a.pgn", tmp_path / "d")
    assert report.games == 3198
    assert 200 <= report.new_games < 1500


def test_a_new_file_in_the_place_of_a_moved_one_is_added(tmp_path):
    for name, text in (("january", TWO_GAMES), ("february", "1. c4 1-0"), ("copy", TWO_GAMES)):
        (tmp_path / "new").mkdir()
        (tmp_path / "new/a.pgn").write_text(text, "utf-8")
        convert(tmp_path / "new", tmp_path / "d")
        convert((tmp_path / "new").rename(tmp_path / name), tmp_path / "d")
    assert first_moves(tmp_path / "d") == ["e2e4", "d2d4", "c2c4"]


@pytest.mark.usefixtures("small_chunks")
def test_pipes_that_start_alike_lose_nothing(tmp_path, monkeypatch):
    for ending in (b"1. a4 1-0", b"1. h4 1-0"):
        monkeypatch.setattr(
            "sys.stdin", io.TextIOWrapper(io.BytesIO(bundled_text() + b'[Variant "Crazyhouse"]\n' + ending))
        )
        convert("-", tmp_path)
    dataset = Dataset(tmp_path)
    assert sum(dataset.games(part).lengths[-1] == 1 for part in dataset.parts()) == 2
    assert dataset.describe()["games"] == 3000


def test_keeping_nothing_fails_and_leaves_the_dataset_alone(tmp_path, pgn):
    with pytest.raises(InputError, match=r"No atomic game was kept(.|\n)*2 elo"):
        convert(pgn, tmp_path / "d", min_elo=3000, variant="atomic")
    convert(pgn, tmp_path / "d")
    with pytest.raises(InputError, match="2 elo"):
        convert(pgn, tmp_path / "d", min_elo=3000)
    assert first_moves(tmp_path / "d") == ["e2e4", "d2d4"]


def test_a_killed_conversion_continues(tmp_path):
    folder = tmp_path / "d"
    (tmp_path / "a.pgn").write_bytes(b"".join(many_games(5)))
    convert(tmp_path / "a.pgn", tmp_path / "whole", dataset_type="auto")
    process = start("convert", tmp_path / "a.pgn", "-o", folder, "--workers", 1)
    wait_for((folder / "dataset.json").exists, process)
    process.kill()
    process.wait()
    assert not Dataset(folder).describe()["sources"][0]["complete"]
    finished = {part.file: (folder / part.file).stat().st_mtime_ns for part in Dataset(folder).parts()}
    assert 0 < invoke("convert", tmp_path / "a.pgn", "-o", folder)["new_games"] < 15_000
    assert part_files(folder) == part_files(tmp_path / "whole")
    assert finished == {name: (folder / name).stat().st_mtime_ns for name in finished}


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
def test_a_cut_off_download_keeps_its_whole_games_and_is_named(tmp_path, pgn_file, original_games, pack, caplog):
    packed = pack(pgn_file.read_bytes())
    (tmp_path / "cut.pgn.zst").write_bytes(packed[: len(packed) * 3 // 4])
    report = convert(tmp_path / "cut.pgn.zst", tmp_path / "d")
    assert report.skipped == {"truncated": 1}
    assert "cut.pgn.zst is cut off" in caplog.text
    expected = [uci_moves(game) for game in original_games[: report.games]]
    assert [uci_moves(game) for game in games_without_text(tmp_path / "d")] == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.pgn", b"", "No game was found"),
        ("page.pgn", b"<html>Not Found</html>", "is a web page"),
        ("picture.pgn", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not PGN text"),
        ("flipped.pgn.gz", gzip.compress(TWO_GAMES.encode())[:-6] + b"abcdef", "Cannot read .*flipped"),
        ("cut.zip", zipped(TWO_GAMES)[:-30], "damaged or cut-off zip"),
        ("bomb.pgn.zst", zstandard.compress(b"a" * 2**20) * 4000, "no game starts within 128 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_input_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        convert(tmp_path / name, tmp_path / "d")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"variant": "crazyhouse"}, "variant chess, not crazyhouse"),
        ({"format": "planes"}, "format games, not planes"),
        ({"variant": "chess960"}, "property of a game"),
    ],
)
def test_a_mismatch_with_the_dataset_is_refused(tmp_path, pgn, options, cause):
    convert(pgn, tmp_path / "d")
    with pytest.raises(InputError, match=cause):
        convert(pgn, tmp_path / "d", **options)


def test_a_damaged_part_or_newer_manifest_is_named(tmp_path, pgn):
    convert(pgn, tmp_path)
    (part,) = tmp_path.glob("train/*.zip")
    part.write_bytes(part.read_bytes().replace(b"two.pgn", b"twx.pgn"))
    with pytest.raises(InputError, match=f"{part.name} is damaged"):
        stored_games(tmp_path)
    manifest = json.loads((tmp_path / "dataset.json").read_text())
    (tmp_path / "dataset.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        Dataset(tmp_path)


def test_crazyaras_arguments_and_methods(tmp_path, pgn_file, pgn):
    def converter(*arguments, source=pgn_file, **keywords):
        return PGN2PlanesConverter(*arguments, pgn_dir=source, data_dir=tmp_path / source.stem, **keywords)

    assert converter(limit_nb_games_to_analyze=25).convert_all_pgns_to_planes() == 25
    assert converter(0, 10, 3).convert_pgn_to_planes("games.pgn") == 30
    assert [part.games for part in Dataset(tmp_path / "games").parts("train")] == [10, 10, 10]
    texts, count, white, black, draws = converter(0, 10, 3).filter_pgn()
    results = re.findall(r'\[Result "(.*)"\]', pgn_file.read_text())[:30]
    assert (len(texts), count, len(white)) == (30, 30, 3)
    assert [sum(white), sum(black), sum(draws)] == [results.count(result) for result in ("1-0", "0-1", "1/2-1/2")]
    ratings = {"Crazyhouse": 1000, "Chess": 2000}
    assert converter(source=pgn, min_elo_both=ratings).filter_all_pgns()[1] == [1]
    assert converter(source=pgn, min_elo_both=ratings, use_all_games=True).convert_pgn_to_planes() == 2


def test_many_files_with_the_same_flaw_give_few_warnings(tmp_path, caplog):
    for number in range(30):
        (tmp_path / f"{number}.pgn").write_text(f'[White "{number}"]\n1. e4 1-0\n[White "{number}"]\n1. P@e4 1-0')
    convert(tmp_path, tmp_path / "data", variant="chess", workers=4)
    assert caplog.text.count("looks like crazyhouse") == 10
    assert "20 more file(s)" in caplog.text
    assert len(stored_games(tmp_path / "data")) == 30
