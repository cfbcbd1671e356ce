"""Datasets of scored positions, from `convert` to the commands that read them."""

import gzip
import io
import json
import shutil
import tarfile

import numpy as np
import pytest
import zstandard

from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse import InputError, load_pgn_dataset
from DeepCrazyhouse.data.convert import conversion
from DeepCrazyhouse.data.games import Games, PositionSetups, join_games
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.part_reader import unpack_part
from DeepCrazyhouse.data.store.parts import PartWriter
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.targets import make_targets
from driving import STORED, cli, convert, invoke, part_files, settings_of, stored_games, uci_moves
from fuzzing import flipped, rounds
from random_games import random_game, to_pgn
from scored_positions import as_binpack, as_bullet, as_epd, as_lichess, as_plain, random_chain

PLIES = 20
CHAINS = [random_chain("chess", seed, PLIES) for seed in range(30)]
GAME = to_pgn(random_game("chess", 99, PLIES)).encode()


def entries(start, stop):
    return [entry for chain in CHAINS[start:stop] for entry in chain]


def written(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return path


def material(board):
    values = [0, 100, 300, 300, 500, 900, 0]
    return sum(
        values[piece.piece_type] * (1 if piece.color == board.turn else -1) for piece in board.piece_map().values()
    )


@pytest.fixture(scope="module")
def only_scores(tmp_path_factory):
    """Positions without moves and results, whose scores count the material."""
    folder = tmp_path_factory.mktemp("only_scores")
    boards = [entry.board for seed in range(40) for entry in random_chain("chess", seed, 100)[40 :: 2 + seed % 2]]
    text = "".join(f"{board.epd()} ce {material(board)};\n" for board in boards)
    convert(written(folder / "scores.epd", text.encode()), folder / "data", dataset_type="auto", val_share=0.2)
    return folder / "data"


@pytest.mark.parametrize("packing", ["folder", "tar", "zip"])
def test_all_forms_mix_with_games_and_other_files_are_passed_over(packing, tmp_path):
    files = {
        "a.binpack.zst": zstandard.compress(as_binpack(CHAINS[0])),
        "b.binpack": as_binpack(CHAINS[1]) + as_binpack(CHAINS[2]),
        "c.pgn": GAME,
        "d.plain": as_plain(CHAINS[3]).rstrip(),
        "e.plain.gz": gzip.compress(as_plain(CHAINS[4])),
        "f.txt": as_bullet(CHAINS[5]).rstrip(),
        "g.epd": as_epd(CHAINS[6]).decode().encode("utf-16"),
        "h.jsonl.zst": zstandard.compress(as_lichess(CHAINS[7])),
        "README.txt": b"The best of 1. e4 e5 1-0\n",
        "binary.txt": b"\0\1 1. e4 1-0",
        "book.epd": f"{CHAINS[8][5].board.epd()}\n".encode(),
    }
    for name, content in files.items():
        written(tmp_path / "in" / name, content)
    given = (
        tmp_path / "in" if packing == "folder" else shutil.make_archive(tmp_path / "packed", packing, tmp_path / "in")
    )
    report = convert(given, tmp_path / "data")
    assert (report.variant, report.positions, report.skipped) == ("chess", 9 * PLIES, {})
    assert convert(given, tmp_path / "data").new_games == 0
    dataset = Dataset(tmp_path / "data")
    pieces = [dataset.games(part) for part in dataset.parts()]
    expected = np.concatenate([samples_of(games).positions for games in pieces])
    np.testing.assert_array_equal(samples_of(join_games(pieces)).positions, expected)
    assert len(stored_games(tmp_path / "data")) == report.games


def test_a_pipe_that_is_cut_off_keeps_what_is_whole_and_says_so(tmp_path):
    done = cli("convert", "-", "-o", tmp_path, input=as_binpack(*CHAINS[:3])[:-3])
    assert "is cut off" in " ".join(done.stderr.decode().split())
    assert 3 * PLIES - 3 <= Dataset(tmp_path).describe()["positions"] < 3 * PLIES


def test_the_variant_is_found_from_the_pockets(tmp_path):
    path = written(tmp_path / "fairy.plain", as_plain(random_chain("crazyhouse", 0)))
    assert convert(path, tmp_path / "data").variant == "crazyhouse"
    with pytest.raises(InputError, match="other_variant"):
        convert(written(tmp_path / "chess.txt", as_bullet(CHAINS[0])), tmp_path / "data")


@pytest.mark.parametrize("write", [as_plain, as_bullet])
def test_a_game_stays_in_one_split_even_with_gaps(write, tmp_path):
    numbered = [entry._replace(score=208 * number) for number, chain in enumerate(CHAINS) for entry in chain[::3]]
    convert(written(tmp_path / "in", write(numbered)), tmp_path / "data", dataset_type="auto", val_share=0.5)
    train, val = (set(Dataset(tmp_path / "data").sample_positions(split, 1000).evals) for split in ("train", "val"))
    assert train and val and not train & val


def test_repeated_positions_stay_unless_unique_is_asked_for_and_filters_do_not_apply(tmp_path, caplog):
    path = written(tmp_path / "twice.txt", as_bullet(CHAINS[0] * 2))
    assert convert(path, tmp_path / "all", min_plies=10, min_elo=2000).positions == 2 * PLIES
    assert "Filters apply only to games" in caplog.text
    for _ in range(2):
        assert convert(path, tmp_path / "unique", unique=True).positions == len(
            {entry.board.epd() for entry in CHAINS[0]}
        )
    assert convert(path, tmp_path / "few", max_games=7).positions == 7


def test_an_interrupted_conversion_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setitem(conversion.CHUNK_BYTES, "games", 4000)
    path = written(tmp_path / "in.binpack", b"".join(map(as_binpack, CHAINS)))
    convert(path, tmp_path / "whole", workers=2)
    to_bytes = PartWriter.to_bytes
    calls = iter(range(3))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(PartWriter, "to_bytes", lambda part: [next(calls), to_bytes(part)][1])
        convert(path, tmp_path / "broken", workers=1)
    assert 0 < convert(path, tmp_path / "broken").new_games < len(CHAINS)
    assert part_files(tmp_path / "broken") == part_files(tmp_path / "whole")


@pytest.mark.parametrize(("format", "write", "lack"), [("planes", as_bullet, "move"), ("rec", as_lichess, "result")])
def test_the_other_formats_take_whole_entries_and_refuse_others(format, write, lack, tmp_path):
    path = written(tmp_path / "in.plain", as_plain(entries(0, 2)))
    convert(path, tmp_path / "games")
    convert(path, tmp_path / format, format=format)
    games, other = (Dataset(tmp_path / name).sample_positions("train", 100) for name in ("games", format))
    for name in ("evals", "results", "target_labels"):
        np.testing.assert_array_equal(getattr(other, name), getattr(games, name))
    assert len(load_pgn_dataset(data_dir=tmp_path / format).x) == 2 * PLIES
    with pytest.raises(InputError, match=f"without a {lack}, which the {format} format cannot hold"):
        convert(written(tmp_path / "other", write(CHAINS[3])), tmp_path / format)


def test_what_cannot_be_read_gets_a_message(tmp_path):
    lc0_chunk = gzip.compress((6).to_bytes(4, "little") + bytes([1, 0, 0, 0]) + b"\0\0\x80\xbf" * 2000)
    with tarfile.open(tmp_path / "lc0.tar", "w") as archive:
        member = tarfile.TarInfo("run1/training.1.gz")
        member.size = len(lc0_chunk)
        archive.addfile(member, io.BytesIO(lc0_chunk))
    for path in (written(tmp_path / "training.1.gz", lc0_chunk), tmp_path / "lc0.tar"):
        with pytest.raises(InputError, match="not from lc0's chunks"):
            convert(path, tmp_path / "data")
    with pytest.raises(InputError, match="has positions, but nothing to learn"):
        convert(written(tmp_path / "book.epd", CHAINS[0][3].board.epd().encode()), tmp_path / "data")


@pytest.mark.parametrize("lists_legal_moves", [True, False])
@pytest.mark.parametrize("sparse_policy_label", [True, False])
def test_a_lone_position_without_a_move_teaches_only_the_value(lists_legal_moves, sparse_policy_label, tmp_path):
    convert(written(tmp_path / "in", as_bullet(CHAINS[0])), tmp_path / "data")
    dataset = Dataset(tmp_path / "data")
    maker = BatchMaker(dataset.layout(), dataset.layout().policy(), lists_legal_moves)
    (batch,) = maker.in_order(dataset.sample_positions("train", 100))
    targets = make_targets(batch, TrainConfig(sparse_policy_label=sparse_policy_label, discount=0.5))
    assert not targets.policy.any() and not targets.plies_weight.any()
    assert targets.value_weight.all() and batch.move_counts.all()
    expected = [(entry.result + np.tanh(entry.score / 543)) / 2 for entry in CHAINS[0]]
    np.testing.assert_allclose(targets.value[:, 0], expected, atol=1e-6)


@pytest.mark.parametrize("network", [{"model_type": "sparse", "width": 32}, {"blocks": 1, "channels": 8}])
def test_scores_alone_are_learnt_and_validated(network, only_scores, tmp_path):
    settings = settings_of(**network, batch_size=64, cpu_count=1, context="cpu", export_weights=False)
    result = invoke("train", only_scores, "-o", tmp_path, "--steps", 150, *settings)
    values = np.tanh(Dataset(only_scores).sample_positions("val", 10_000).evals / 543)
    assert 0 < result["value_loss"] < 0.6 * np.mean(values**2)
    assert result["value_acc_sign"] > 0.7
    assert result["policy_loss"] == 0


def test_the_other_commands_take_positions_without_moves(only_scores, tmp_path):
    measured = invoke("evaluate", "bundled:chess", only_scores)
    assert measured["value_loss"] > 0 and measured["value_acc_sign"] > 0.7
    assert invoke("info", only_scores)["format_version"] == 2
    game = stored_games(only_scores, "val")[0]
    assert (game.eval().relative.score(), uci_moves(game)) == (material(game.board()), "")
    assert invoke("distill", "bundled:chess", only_scores, "-o", tmp_path / "taught")["policy_loss"] is None
    assert invoke("evaluate", "bundled:chess", tmp_path / "taught")["policy_acc"] > 0.95


def test_only_scored_positions_raise_the_format_version(tmp_path):
    def version():
        return json.loads((tmp_path / "data/dataset.json").read_text())["format_version"]

    convert(written(tmp_path / "game.pgn", GAME), tmp_path / "data")
    assert version() == 1
    convert(written(tmp_path / "in.plain", as_plain(CHAINS[0])), tmp_path / "data")
    assert version() == 2


def test_a_stored_dataset_of_version_2_opens():
    chain, lone = stored_games(STORED.with_name("v2") / "positions")
    assert (uci_moves(chain), chain.headers["Result"], chain.eval().white().score()) == ("e1g1 N@f3", "0-1", -100)
    assert chain.board().fen() == "r3k3/8/8/3pP3/8/8/8/Q~3K2R[Pn] w Kq d6 0 12"
    assert (lone.board().fen(), lone.eval().white().mate()) == ("4k3/8/8/8/8/8/Q7/4K3 b - - 1+2 5 70", 2)


def test_fuzzed_starts_of_a_part_are_refused_or_playable(only_scores):
    dataset = Dataset(only_scores)
    games = dataset.games(dataset.parts()[0]).select(np.arange(3))
    refused = 0
    for rng in rounds(200):
        positions = np.frombuffer(flipped(rng, games.setups.positions.tobytes()), games.setups.positions.dtype)
        positions = positions.copy()
        positions["variant"] = np.minimum(positions["variant"], len(VARIANTS) - 1)  # The writer looks higher ones up.
        part = PartWriter(Games(**vars(games) | {"setups": PositionSetups(positions)}), {}).to_bytes()
        try:
            setups = unpack_part(part, "chess").setups
        except ValueError:
            refused += 1
        else:
            assert len([setup.board() for setup in setups]) == 3
    assert 0 < refused < len(list(rounds(200)))
