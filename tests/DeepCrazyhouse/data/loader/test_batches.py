"""From a dataset to arrays and batches."""

import collections
import dataclasses
import itertools

import chess
import numpy as np
import pytest
import zarr

from crazyengine.rules.boards import move_from_chess, move_to_chess
from crazyengine.rules.moves import MIRROR_RANKS
from DeepCrazyhouse import (
    InputError,
    board_to_planes,
    load_pgn_dataset,
    planes_to_board,
    policy_to_move,
    prepare_policy,
)
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.groups import Share
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor, prepared_ahead
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.part_reader import read_games
from DeepCrazyhouse.data.store.parts import PartWriter
from driving import convert
from random_games import KINDS, boards_of, comparable, random_game, to_pgn


def stream(folder, **options):
    dataset = Dataset(folder)
    layout = dataset.layout()
    return BatchStream(dataset, dataset.parts("train"), BatchMaker(layout, layout.policy()), **options)


def take(batches, count):
    return list(itertools.islice(batches, count))


def row_hashes(batch):
    """A hash of each row's planes and played move."""
    played = np.take_along_axis(batch.policy_indices, batch.targets.argmax(axis=1)[:, None], axis=1)
    return [hash(planes.tobytes() + move.tobytes()) for planes, move in zip(batch.planes, played, strict=True)]


@pytest.mark.parametrize("format", ["games", "planes"])
@pytest.mark.parametrize("kind", KINDS)
def test_round_trip_from_pgn_to_boards_and_moves(tmp_path, kind, format):
    games = [random_game(kind, seed, plies=70) for seed in range(3)]
    (tmp_path / "a.pgn").write_text("".join(map(to_pgn, games, ["1-0", "0-1", "1/2-1/2"])))
    convert(tmp_path / "a.pgn", tmp_path, format=format, layout="tactics" if format == "planes" else None)
    starts, x, y_value, y_policy, plies_left, group = load_pgn_dataset(data_dir=tmp_path)
    for game, start, result in zip(games, starts, [1, -1, 0], strict=True):
        for ply, (board, move) in enumerate(zip(boards_of(game), game.move_stack, strict=False)):
            row = start + ply
            assert comparable(planes_to_board(x[row])) == comparable(board)
            assert policy_to_move(y_policy[row], not board.turn) == move
            assert y_value[row] == (result if board.turn else -result)
            assert plies_left[row] == len(game.move_stack) - ply - 1
        np.testing.assert_array_equal(x[row], board_to_planes(board, normalize=False))
    if format == "planes":
        for name, array in {"x": x, "y_value": y_value, "y_policy": y_policy, "start_indices": starts}.items():
            assert group[name].dtype == array.dtype
            np.testing.assert_array_equal(group[name][:], array)


def test_a_part_is_an_ordinary_zarr_zip(data):
    part = Dataset(data).parts()[0]
    with zarr.storage.ZipStore(data / part.file) as store:
        assert zarr.open_group(store, mode="r")["moves"].shape == (part.positions,)


@pytest.mark.parametrize("layout", ["crazyhouse-attacks", "crazyhouse-v1"])
def test_both_formats_give_the_same_batches(tmp_path, pgn_file, layout):
    batches = []
    for format, options in {"games": {}, "planes": {"layout": layout}}.items():
        convert(pgn_file, tmp_path / format, format=format, max_games=60, **options)
        dataset = Dataset(tmp_path / format)
        maker = BatchMaker(dataset.layout(layout), dataset.layout(layout).policy())
        batches.append(next(maker.in_order(dataset.samples(dataset.parts()[0]), 10_000)))
    from_games, from_planes = batches
    for name in set(from_games._fields) - {"positions"}:
        np.testing.assert_array_equal(getattr(from_games, name), getattr(from_planes, name), name)
    with pytest.raises(InputError, match="holds planes in the layout"):
        dataset.layout("attacks" if layout == "crazyhouse-v1" else "crazyara")


def test_masks_and_targets_fit_the_planes_also_when_mirrored(data):
    plain, mirrored = (next(stream(data, mirror=mirror).batches(Cursor()))[0] for mirror in (False, True))
    labels = Dataset(data).layout().policy().labels
    flipped = 0
    for row in range(256):
        boards = []
        played = []
        for batch in (plain, mirrored):
            board = planes_to_board(batch.planes[row])
            codes = labels[batch.policy_indices[row, : batch.move_counts[row]]] ^ (0 if board.turn else MIRROR_RANKS)
            moves = [move_to_chess(int(code)) for code in codes]
            assert sorted(map(str, moves)) == sorted(map(str, board.legal_moves))
            boards.append(board)
            played.append(moves[batch.targets[row].argmax()])
        if boards[0].fen() != boards[1].fen():
            flipped += 1
            assert not boards[0].castling_rights
            assert boards[1].board_fen() == boards[0].transform(chess.flip_horizontal).board_fen()
            assert (played[1].from_square ^ 7, played[1].to_square ^ 7) == (played[0].from_square, played[0].to_square)
    assert 30 < flipped < 128


@pytest.mark.parametrize("buffer", [100, 2000, 10**6])
def test_an_epoch_holds_every_position_once(data, buffer):
    source = stream(data, buffer_positions=buffer, batch_size=1000)
    expected = [
        row
        for part in source.parts
        for batch in source.maker.in_order(source.dataset.samples(part))
        for row in row_hashes(batch)
    ]
    seen = [
        row for batch, _ in take(source.batches(Cursor()), 2 * len(expected) // 1000 + 1) for row in row_hashes(batch)
    ]
    first = seen[: len(expected)]
    second = seen[len(expected) : 2 * len(expected)]
    assert collections.Counter(first) == collections.Counter(second) == collections.Counter(expected)
    assert expected != first != second


def test_a_batch_mixes_parts_that_do_not_fit_the_buffer_together(data):
    source = stream(data, buffer_positions=2000)
    batch = set(row_hashes(next(source.batches(Cursor()))[0]))
    for part in source.parts:
        assert len(batch & set(row_hashes(next(source.maker.in_order(source.dataset.samples(part), 10**4))))) > 5


def test_the_stream_resumes_at_any_batch(data):
    source = stream(data, buffer_positions=300, batch_size=400, subsample=0.25, mirror=True)
    whole = take(source.batches(Cursor()), 25)
    assert whole[-1][1].epoch == 25 * 400 * 4 // source.dataset.positions("train")
    for i in range(0, 23, 2):
        _, resume_at = whole[i]
        resumed = [(row_hashes(batch), cursor) for batch, cursor in take(source.batches(resume_at), 2)]
        expected = [(row_hashes(batch), cursor) for batch, cursor in whole[i + 1 : i + 3]]
        assert resumed == expected


def test_shares_of_a_small_dataset_make_up_the_batch_of_one_process(data):
    whole = stream(data, batch_size=90, subsample=0.02, mirror=True)
    shares = [whole.batch_rows(Cursor(), Share(rank, 3)) for rank in range(3)]
    for batch, cursor in itertools.islice(whole.batches(Cursor()), 12):
        rows_of_shares, cursors = zip(*map(next, shares), strict=True)
        assert set(cursors) == {cursor}
        np.testing.assert_array_equal(
            [whole.maker.make(rows).planes for rows in rows_of_shares], np.split(batch.planes, 3)
        )


def piece_placements(positions):
    return [pieces.tobytes() for pieces in positions["pieces"]]


def positions_of(rows):
    return [each for piece in rows for each in piece_placements(piece.samples.positions[piece.rows])]


@pytest.mark.parametrize("format", ["games", "planes"])
def test_each_rank_reads_only_its_share_and_together_they_serve_the_epoch(format, pgn_file, tmp_path, monkeypatch):
    convert(pgn_file, tmp_path, format=format, nb_games_per_file=5)
    whole = stream(tmp_path, batch_size=40, buffer_positions=7000)
    every_position = {each for part in whole.parts for each in piece_placements(whole.dataset.samples(part).positions)}
    read = []
    reader = "samples" if format == "planes" else "games"
    original = getattr(whole.dataset, reader)
    monkeypatch.setattr(whole.dataset, reader, lambda part: read.append(part) or original(part))
    served = set()
    cursors_of_ranks = []
    for rank in range(4):
        read.clear()
        draws = whole.batch_rows(Cursor(), Share(rank, 4))
        epoch = [next(draws) for _ in range(sum(part.positions for part in whole.parts) // 40)]
        assert len(read) < 0.4 * len(whole.parts)
        assert {len(positions_of(rows)) for rows, _ in epoch} == {10}
        served.update(position for rows, _ in epoch for position in positions_of(rows))
        cursors_of_ranks.append([cursor for _, cursor in epoch])
    assert all(cursors == cursors_of_ranks[0] for cursors in cursors_of_ranks)
    assert len(served) > 0.9 * len(every_position)


@pytest.mark.parametrize(("world_size", "buffer_positions"), [(2, 900), (30, 100)])
def test_a_share_resumes_at_any_batch_even_if_it_has_fewer_games_than_buffers(data, world_size, buffer_positions):
    whole = stream(data, batch_size=60, buffer_positions=buffer_positions, subsample=0.5)
    share = Share(1, world_size)
    draws = list(itertools.islice(whole.batch_rows(Cursor(), share), 40))
    for (_, cursor), (rows, next_cursor) in itertools.pairwise(draws):
        resumed_rows, resumed_cursor = next(whole.batch_rows(cursor, share))
        assert (positions_of(resumed_rows), resumed_cursor) == (positions_of(rows), next_cursor)
        assert len(positions_of(rows)) == 60 // world_size


def test_an_error_while_preparing_reaches_the_consumer():
    ahead = prepared_ahead(iter([1, 0, 1]), lambda n: 1 // n, threads=3)
    assert next(ahead) == 1
    with pytest.raises(ZeroDivisionError):
        next(ahead)


def test_evaluations_and_unfinished_games_as_value_targets(tmp_path):
    (tmp_path / "a.pgn").write_text("1. e4 {[%eval 5.43]} e5 2. d4 1-0\n1. d4 {[%eval 1]} d5 *\n")
    convert(tmp_path / "a.pgn", tmp_path, keep_unfinished=True)
    values = load_pgn_dataset(data_dir=tmp_path, q_value_ratio=0.25).y_value
    np.testing.assert_allclose(values, [1, -0.75 - 0.25 * np.tanh(1), 1, 0, -np.tanh(100 / 543)], atol=1e-6)
    dataset = Dataset(tmp_path)
    assert dataset.samples(dataset.parts()[0]).results.tolist() == [1, -1, 1, NO_RESULT, NO_RESULT]


@pytest.fixture
def two_games(tmp_path):
    (tmp_path / "a.pgn").write_text("1. c4 1-0\n1. e4 e5 1-0\n")
    convert(tmp_path / "a.pgn", tmp_path)
    return Dataset(tmp_path).games(Dataset(tmp_path).parts()[0])


def test_search_policies_become_dense_targets(tmp_path, two_games):
    searched = dataclasses.replace(
        two_games,
        policy_lengths=np.array([1, 0, 2], np.int16),
        policy_moves=np.array([move_from_chess(chess.Move.from_uci(m)) for m in ("h2h4", "e7e5", "c7c5")], np.int16),
        policy_weights=np.array([1, 0.25, 0.75], np.float16),
    )
    (tmp_path / "part.zip").write_bytes(PartWriter(searched, {}).to_bytes())
    samples = samples_of(read_games(tmp_path / "part.zip", "chess").select(np.array([1])))
    layout = Dataset(tmp_path).layout()
    batch = next(BatchMaker(layout, layout.policy()).in_order(samples))
    labels = layout.policy().labels
    targets = []
    for moves, weights in zip(batch.policy_indices, batch.targets, strict=True):
        names = [move_to_chess(int(labels[move])).uci() for move in moves]
        targets.append({name: weight for name, weight in zip(names, weights, strict=True) if weight})
    assert targets == [{"e2e4": 1}, {"e2e4": 0.25, "c2c4": 0.75}]


def test_a_stored_illegal_move_never_reaches_the_kernels(two_games):
    with pytest.raises(InputError, match="illegal move"):
        samples_of(dataclasses.replace(two_games, moves=two_games.moves[::-1].copy()))


def test_prepare_policy(data):
    loaded = load_pgn_dataset("val", normalize=True, data_dir=data, layout="crazyhouse-v1")
    assert loaded.x.shape[1:] == (34, 8, 8)
    flat = loaded.y_policy[:50]
    dense = prepare_policy(flat, select_policy_from_plane=True, sparse_policy_label=False)
    sparse = prepare_policy(flat, select_policy_from_plane=True, sparse_policy_label=True)
    assert dense.shape == (50, 5184)
    assert dense.argmax(axis=1).tolist() == sparse.tolist() == prepare_policy(dense, True, True, True).tolist()
    assert list(map(policy_to_move, dense)) == list(map(policy_to_move, flat))
    assert prepare_policy(flat, False, True, False).tolist() == flat.argmax(axis=1).tolist()
    with pytest.raises(InputError, match="parts 0 to 0"):
        load_pgn_dataset("val", 1, data_dir=data)
