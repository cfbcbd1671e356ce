"""A flipped bit or a lost end is found and named, and input past the limits is refused."""

import bz2
import errno
import gzip
import io
import lzma
import re
import shutil
import zipfile

import pytest
import zstandard

from DeepCrazyhouse import InputError
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.part_reader import read_games
from DeepCrazyhouse.training.checkpoints import Checkpoints, read_checkpoint
from driving import STORED, convert, part_files
from fuzzing import flipped, rounds


def damaged(rng, content):
    """Return the content with a flipped bit, or without its end."""
    if rng.random() < 0.7:
        return flipped(rng, content)
    return content[: rng.randrange(len(content))]


@pytest.mark.parametrize("format", ["games", "planes"])
def test_any_damage_to_a_part_is_named_and_converting_again_mends_it(format, tmp_path):
    convert(STORED / "games.pgn", tmp_path, format=format)
    [(name, content)] = part_files(tmp_path)
    dataset = Dataset(tmp_path)
    for rng in rounds(100):
        (tmp_path / name).write_bytes(damaged(rng, content))
        with pytest.raises(InputError, match=f"{name} is damaged"):
            dataset.sample_positions("train", 10)
    (tmp_path / name).write_bytes(flipped(rng, content))
    convert(STORED / "games.pgn", tmp_path)
    assert part_files(tmp_path) == [(name, content)]


@pytest.mark.parametrize("format", ["games", "planes"])
@pytest.mark.parametrize("positions", [-1, 0, 1, 10**15])
def test_a_manifest_that_miscounts_is_named(format, positions, tmp_path):
    manifest = shutil.copytree(STORED / format, tmp_path / "data") / "dataset.json"
    manifest.write_text(re.sub(r'"positions": *\d+', f'"positions": {positions}', manifest.read_text()))
    with pytest.raises(InputError, match=r"dataset\.json"):
        Dataset(manifest.parent).sample_positions("train", 100)


def test_a_chunk_far_larger_than_its_array_is_refused(tmp_path):
    packer = zstandard.ZstdCompressor().compressobj(size=64 << 30)
    head = packer.compress(bytes(1 << 20)) + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    with (
        zipfile.ZipFile(next(STORED.glob("games/train/*.zip"))) as sound,
        zipfile.ZipFile(tmp_path / "a.zip", "w") as bomb,
    ):
        for name in sound.namelist():
            bomb.writestr(name, head if name == "moves/0" else sound.read(name))
    with pytest.raises(InputError, match=r"a\.zip.*unpacks to over 1024 MiB"):
        read_games(tmp_path / "a.zip", "crazyhouse")


def test_any_damage_to_the_latest_checkpoint_falls_back(tmp_path, caplog):
    checkpoints = Checkpoints(shutil.copytree(STORED / "run", tmp_path / "run"))
    sound = read_checkpoint(checkpoints.latest)
    later = sound._replace(progress=sound.progress.model_copy(update={"step": 99}))
    checkpoints.save(later, Dataset(STORED / "games").layout())
    content = checkpoints.latest.read_bytes()
    header = 8 + int.from_bytes(content[:8], "little")
    for rng in rounds(200):
        in_header = flipped(rng, content[:header]) + content[header:]
        checkpoints.latest.write_bytes(rng.choice([in_header, damaged(rng, content)]))
        caplog.clear()
        assert checkpoints.newest().progress == sound.progress
        assert "latest.safetensors" in caplog.text


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.pgn", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", zstandard.ZstdCompressor(write_checksum=True).compress),
        ("zip", zipped),
    ],
)
def test_damage_to_compressed_input_is_named_or_harmless(suffix, pack, pgn_file, tmp_path, caplog):
    text = b"[Event ".join(pgn_file.read_bytes().split(b"[Event ")[:4])
    path = tmp_path / f"in.{suffix}"
    path.write_bytes(pack(text))
    convert(path, tmp_path / "whole")
    for number, rng in enumerate(rounds(15)):
        path.write_bytes(damaged(rng, pack(text)))
        caplog.clear()
        try:
            convert(path, tmp_path / str(number))
        except InputError as error:
            assert path.name in str(error)
        else:
            is_named = f"{path.name} is cut off" in caplog.text
            assert is_named or part_files(tmp_path / str(number)) == part_files(tmp_path / "whole")


@pytest.mark.parametrize(
    ("unit", "cause"),
    [
        (b'[Event ""]\n', "over 100,000 bad games"),
        pytest.param(b"\n", "no game starts within", marks=pytest.mark.slow),
        pytest.param(b"1. e4 ", "no game starts within", marks=pytest.mark.slow),
        pytest.param(b'[Event ""]\n{' + b" " * 5000 + b"} *\n", "hold no sound game", marks=pytest.mark.slow),
        pytest.param(b'[Event ""]\n' + b" " * (3 << 20) + b"\n", "is not PGN", marks=pytest.mark.slow),
    ],
    ids=["empty games", "blank lines", "one endless game", "comments", "huge games"],
)
def test_a_bomb_of_64_gigabytes_is_refused(unit, cause, tmp_path):
    frame = zstandard.compress(unit * ((64 << 20) // len(unit)))
    with (tmp_path / "bomb.pgn.zst").open("wb") as file:
        file.writelines([frame] * 1000)
    with pytest.raises(InputError, match=f"bomb.pgn.zst.*{cause}"):
        convert(tmp_path / "bomb.pgn.zst", tmp_path / "data")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.EACCES, "Permission denied"), "Permission denied"),
        (OSError(errno.EIO, "Input/output error"), "Input/output error"),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), "Cannot allocate memory"),
        (RuntimeError("Zstd decompression error: Allocation error : not enough memory"), "not enough memory"),
    ],
)
def test_a_fault_of_the_system_is_not_called_damage(error, cause, monkeypatch):
    def fail(*_, **__):
        raise error

    dataset = Dataset(STORED / "games")
    monkeypatch.setattr(zipfile, "ZipFile", fail)
    with pytest.raises(InputError, match=rf"^Cannot read .*\.zip: .*{cause}\.$"):
        dataset.sample_positions("train", 10)
    if isinstance(error, OSError):
        monkeypatch.setattr("numpy.loadtxt", fail)
        with pytest.raises(InputError, match=rf"^Cannot read .*train\.idx: {cause}\.$"):
            Dataset(STORED / "rec")
