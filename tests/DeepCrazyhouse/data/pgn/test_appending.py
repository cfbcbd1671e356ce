"""`arena --pgn` never harms the file that it appends to."""

import bz2
import gzip
import io
import lzma
import resource
from contextlib import closing

import pytest
import zstandard

from DeepCrazyhouse import InputError
from DeepCrazyhouse.data.pgn.appending import PgnFile
from driving import invoke, read_games, uci_moves

OLD = b'[Event "Old"]\n[White "M\xfcller {"]\n\n1. d4 d5 1-0'
NEW = '[Event "New"]\n\n1. e4 e5 *'
# The functions that compress and decompress, by suffix.
PACKERS = {
    "": (bytes, bytes),
    ".gz": (gzip.compress, gzip.decompress),
    ".bz2": (bz2.compress, bz2.decompress),
    ".xz": (lzma.compress, lzma.decompress),
    ".zst": (zstandard.compress, lambda packed: zstandard.open(io.BytesIO(packed)).read()),
}


def append(path):
    with closing(PgnFile(path)) as file:
        file.append([NEW])
        file.append([NEW])


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("end", [b"", b"\n", b"\r\n", b"\n\n", b"\n\n ", b" ; a remark"])
def test_games_follow_the_old_ones_after_a_blank_line(tmp_path, suffix, end):
    pack, unpack = PACKERS[suffix]
    path = tmp_path / f"g.pgn{suffix}"
    path.write_bytes(pack(OLD + end))
    append(path)
    append(path)
    text = unpack(path.read_bytes())
    assert text.startswith(OLD + end)
    games = [(game.headers["Event"], uci_moves(game)) for game in read_games(text.decode("latin-1"))]
    assert games == [("Old", "d2d4 d7d5")] + 4 * [("New", "e2e4 e7e5")]


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_new_file_is_what_its_name_says(tmp_path, suffix):
    _, unpack = PACKERS[suffix]
    path = tmp_path / f"g.pgn{suffix}"
    append(path)
    assert unpack(path.read_bytes()).decode() == f"{NEW}\n\n" * 2


def test_tags_without_moves_do_not_pass_to_the_next_game(tmp_path):
    path = tmp_path / "g.pgn"
    path.write_text('[Event "Old"]\n[Variant "Atomic"]\n')
    append(path)
    assert [game.board().uci_variant for game in read_games(path.read_text())] == ["atomic", "chess", "chess"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\3\4\0\0\n" + OLD, "binary"),
        (b"\x08\x08\x12onnx", "binary"),
        (OLD.decode("latin-1").encode("utf-16"), "UTF-16"),
        (OLD.decode("latin-1").encode("utf-16-le"), "binary"),
        (b"1. Buy milk\n", "not PGN"),
        (b'{"pgn": "[Event \\"Old\\"]"}', "not PGN"),
        (gzip.compress(b"8/8/8/8/8/8/8/K1k5 w - -\n", mtime=0), "not PGN"),
        (OLD + b" {never closed", "inside a comment"),
        (zstandard.compress(OLD)[:-4], "cut off"),
        (bz2.compress(OLD) + OLD, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_untouched(tmp_path, content, cause):
    path = tmp_path / "g.pgn"
    path.write_bytes(content)
    with pytest.raises(InputError, match=rf"g\.pgn: .*{cause}"):
        append(path)
    assert path.read_bytes() == content


def test_the_command_refuses_an_archive(tmp_path):
    with pytest.raises(InputError, match=r"g\.zip: .* archive"):
        invoke("arena", "bundled", "bundled", "--games", 2, "--nodes", 1, "--pgn", tmp_path / "g.zip")
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_named_and_leaves_no_half_game(tmp_path):
    path = tmp_path / "g.pgn"
    path.write_bytes(OLD)
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(OLD) + 10, hard_limit))
    try:
        with pytest.raises(OSError, match=r"g\.pgn"):
            append(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
    assert path.read_bytes() == OLD
