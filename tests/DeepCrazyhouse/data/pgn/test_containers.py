"""Games in tar archives and in the JSON of chess.com and Lichess."""

import bz2
import gzip
import io
import json
import lzma
import struct
import tarfile
import tracemalloc
import types

import pytest
import zstandard

from DeepCrazyhouse import InputError
from DeepCrazyhouse.data.pgn import json_games, sources
from DeepCrazyhouse.data.pgn.inputs import find_sources
from DeepCrazyhouse.data.pgn.sources import Source
from driving import convert, stored_games, uci_moves
from fuzzing import rounds

FIRST = '[Event "A"]\n[White "Müller"]\n[Result "1-0"]\n\n1. e4 e5 1-0'
SECOND = '[Event "B"]\n[Result "0-1"]\n\n1. d4 d5 0-1\n'
BOTH = ["d2d4 d7d5", "e2e4 e7e5"]
MONTH = {"games": [{"url": "a", "pgn": FIRST, "rules": "chess"}, {"pgn": SECOND, "white": {"rating": 1}}]}


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def packed_as_pzstd_does(pieces):
    frames = map(zstandard.compress, pieces)
    return b"".join(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame for frame in frames)


def unpacked(content, threads):
    source = Source(None, content=content, unpacking_threads=threads)
    return b"".join(source.raw_blocks()), source.cut_off


def test_threads_unpack_the_frames_of_pzstd_as_one_thread_does(pgn_file):
    text = pgn_file.read_bytes()
    whole = packed_as_pzstd_does(text[start : start + 9000] for start in range(0, len(text), 9000))
    assert unpacked(whole, threads=3) == (text, False)
    assert unpacked(whole + zstandard.compress(b"more") + whole, threads=3) == (text + b"more" + text, False)
    for rng in rounds(30):
        cut_off = whole[: rng.randrange(8, len(whole))]
        assert unpacked(cut_off, threads=3) == unpacked(cut_off, threads=0)
    with pytest.raises(InputError, match="longer than its header says"):
        unpacked(whole[:8] + struct.pack("<I", 100) + whole[12:], threads=3)


def test_a_huge_frame_is_not_unpacked_ahead_as_a_whole():
    packer = zstandard.ZstdCompressor().compressobj()
    frame = b"".join(packer.compress(bytes(1 << 20)) for _ in range(1000)) + packer.flush()
    blocks = Source(
        None, content=struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame, unpacking_threads=1
    ).raw_blocks()
    tracemalloc.start()
    next(blocks)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 500 << 20


def converted(tmp_path, name, content, **options):
    """Convert a folder with one file. Return the report and the sorted games."""
    (tmp_path / "in").mkdir(exist_ok=True)
    (tmp_path / "in" / name).write_bytes(content)
    report = convert(tmp_path / "in", tmp_path / "data", **options)
    return report, sorted(map(uci_moves, stored_games(tmp_path / "data")))


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.tar", bytes),
        ("a.tgz", gzip.compress),
        ("a.pgn.tar.bz2", bz2.compress),
        ("a.tar.xz", lzma.compress),
        ("a.tar.zst", zstandard.compress),
    ],
)
def test_tar_archives(tmp_path, name, pack):
    files = {
        "./2024/one.PGN": FIRST.encode("utf-16"),
        "./2024/._one.pgn": b"\0\5",
        "README.txt": b"1. h4 1-0",
        "settings.json": b'["1. h4 1-0"]',
        "long/" * 40 + "two.pgn.bz2": bz2.compress(SECOND.encode()),
    }
    report, games = converted(tmp_path, name, pack(tar_of(files)))
    assert games == BOTH
    assert not report.skipped


def test_a_tar_on_standard_input(monkeypatch):
    packed = gzip.compress(tar_of({"a.pgn": SECOND.encode(), "b.json": json.dumps({"pgn": FIRST}).encode()}))
    monkeypatch.setattr("sys.stdin", types.SimpleNamespace(buffer=io.BytesIO(packed)))
    assert b"".join(Source(None).blocks()).decode() == f"{SECOND}{FIRST}\n\n"


def test_a_member_that_stops_within_a_game(tmp_path):
    report, games = converted(tmp_path, "a.tar", tar_of({"a.pgn": FIRST[:-7].encode(), "b.pgn": SECOND.encode()}))
    assert games == BOTH[:1]
    assert report.skipped == {"truncated": 1}


def test_a_tar_cut_anywhere_gives_what_it_holds_and_is_known_as_cut(tmp_path):
    whole = tar_of({"a.pgn": SECOND.encode(), "b.pgn": SECOND.encode()})
    for end in range(300, 2048, 19):
        (tmp_path / "a.tar").write_bytes(whole[:end])
        source = Source(tmp_path / "a.tar")
        assert b"".join(source.blocks()).count(b"d5 0-1") == whole[:end].count(b"d5 0-1")
        assert source.cut_off, end


def test_a_damaged_tar_is_refused(tmp_path):
    whole = tar_of({"a.pgn": SECOND.encode(), "b.pgn": SECOND.encode()})
    with pytest.raises(InputError, match="damaged"):
        converted(tmp_path, "a.tar", whole.replace(b"b.pgn", b"c.pgn"))


@pytest.mark.parametrize(
    "content",
    [tar_of({"zeros.bin": bytes(4 << 20)}), tar_of({"a.json.gz": gzip.compress(b'{"a": 1}' + b" " * (4 << 20))})],
    ids=["tar", "json"],
)
def test_what_is_passed_over_is_bounded(tmp_path, monkeypatch, content):
    monkeypatch.setattr(sources, "MAX_BYTES_WITHOUT_A_GAME", 1 << 20)
    with pytest.raises(InputError, match="without a game"):
        converted(tmp_path, "a.tgz", gzip.compress(content))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("05.json", json.dumps(MONTH).encode()),
        ("05.json", json.dumps({"user": {"name": "a"}, **MONTH}, indent=2, ensure_ascii=False).encode("utf-8-sig")),
        ("list.json", json.dumps(MONTH["games"], indent=1).encode("utf-16")),
        ("a.ndjson.gz", gzip.compress("\r\n".join(map(json.dumps, MONTH["games"])).encode())),
    ],
)
def test_json_with_pgn(tmp_path, name, content):
    assert converted(tmp_path, name, content)[1] == BOTH
    assert "Müller" in {game.headers["White"] for game in stored_games(tmp_path / "data")}


def test_json_games_without_pgn_are_counted(tmp_path):
    month = {"games": [{"pgn": None}, {"rules": "chess"}, {"rules": "bughouse", "tcn": "mC"}, *MONTH["games"]]}
    report, games = converted(tmp_path, "05.json", json.dumps(month).encode())
    assert games == BOTH
    assert report.skipped == {"no_moves": 2, "unknown_variant": 1}


def test_other_json_in_a_folder_is_passed_over(tmp_path):
    (tmp_path / "run.json").write_text('{"games": 3, "moves": "e4"}')
    (tmp_path / "broken.json").write_bytes(b"\0")
    (tmp_path / "a.pgn").write_text(SECOND)
    assert [source.path.name for source in find_sources([tmp_path])] == ["a.pgn"]


def test_lichess_games_with_only_moves(tmp_path):
    players = {"white": {"user": {"name": "Ann"}, "rating": 2100}, "black": {"aiLevel": 3}}
    entries = [
        {
            "variant": "threeCheck",
            "moves": "e4 e5",
            "winner": "black",
            "status": "outoftime",
            "createdAt": 1_700_000_000_000,
            "clock": {"initial": 180, "increment": 2},
            "analysis": [{"eval": -18}, {"mate": 3}],
        },
        {"variant": "fromPosition", "initialFen": "4k3/8/8/8/8/8/8/R3K3 b - - 0 1", "moves": "Kd7", "status": "draw"},
        {"variant": "standard", "moves": "c4", "status": "started"},
    ]
    lines = [json.dumps({"players": players, **entry}) for entry in entries]
    report, games = converted(tmp_path, "a.ndjson", "\n".join(lines).encode(), variant="all")
    assert games == ["e2e4 e7e5", "e8d7"]
    assert report.skipped == {"unfinished": 1}
    by_result = {game.headers["Result"]: game for game in stored_games(tmp_path / "data")}
    assert by_result.keys() == {"0-1", "1/2-1/2"}
    game = by_result["0-1"]
    tags = {"White": "Ann", "WhiteElo": "2100", "Date": "2023.11.14", "TimeControl": "180+2"}
    assert tags.items() <= dict(game.headers).items()
    assert game.board().uci_variant == "3check"
    assert [str(node.eval().white()) for node in game.mainline()] == ["-18", "#+3"]


def test_json_cut_anywhere_gives_its_whole_games(tmp_path):
    line = json.dumps({"rated": True, "pgn": FIRST, "clock": [1.5, None]}) + "\n"
    for end in range(1, len(line) - 1):
        (tmp_path / "a.ndjson").write_text(line + line[:end])
        source = Source(tmp_path / "a.ndjson")
        assert b"".join(source.blocks()).count(b"e5 1-0") == 1
        assert source.cut_off


def test_json_is_read_through_a_moving_window(monkeypatch):
    monkeypatch.setattr(json_games, "MAX_JSON_OBJECT_BYTES", 200)
    text = json.dumps({"games": MONTH["games"] * 50}, ensure_ascii=False).encode()
    blocks = (text[start : start + 7] for start in range(0, len(text), 7))
    assert b"".join(json_games.json_as_pgn(blocks)).decode() == f"{FIRST}\n\n{SECOND}\n" * 50


@pytest.mark.parametrize(
    "line",
    ['{"pgn": oops, "a": 1}', '{"moves": "e4", "players": 3}', '{"a": ' + "[" * 100_000],
    ids=["malformed", "wrong type", "deep"],
)
def test_bad_json_is_refused_with_its_line(tmp_path, line):
    with pytest.raises(InputError, match=r"a\.ndjson: the JSON in line 2"):
        converted(tmp_path, "a.ndjson", f"{json.dumps({'pgn': FIRST})}\n{line}\n".encode())
