"""Each format of scored positions, held to python-chess."""

import dataclasses
import gzip
import hashlib
import json
import math
import random

import chess
import numpy as np
import pytest

from crazyengine.rules.boards import board_from_position, move_to_chess, parse_fen, position_from_board
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse import InputError
from DeepCrazyhouse.data.games import MATE, NO_EVAL, NO_RESULT
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.positions.chunks import read_any_chunks
from DeepCrazyhouse.data.positions.reader import PositionChunk, read_positions
from DeepCrazyhouse.data.positions.scores import fitted_factor
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.data.store.dump import game_texts
from driving import convert, stored_games, uci_moves
from fuzzing import mutated, rounds
from random_games import KINDS, OTHER_KINDS, comparable
from scored_positions import Scored, as_binpack, as_bullet, as_epd, as_lichess, as_plain, random_chain

WRITERS = {"binpack": as_binpack, "plain": as_plain, "bullet": as_bullet, "epd": as_epd, "lichess": as_lichess}
# White is a queen up in both, and wins.
WHITE_MOVES = "4k3/8/8/8/8/8/8/3QK3 w - - 3 40"
BLACK_MOVES = "4k3/8/8/8/8/8/Q7/4K3 b - - 5 70"


def read(content, variant="chess"):
    (chunk,) = read_any_chunks(Source(None, content=content), 8 << 20)
    return read_positions(chunk, variant, variant)


def skipped(content, variant="chess"):
    return [reasons.NAMES[code] for code in read(content, variant).reasons if code]


def fens(samples):
    return [board_from_position(position).fen() for position in samples.positions]


@pytest.mark.parametrize(
    ("text", "centipawns", "has_result"),
    [
        (f"{WHITE_MOVES} | 416 | 1.0\n{BLACK_MOVES} | 416 | 1.0\n", 416, True),
        (f'{WHITE_MOVES} ce 416; c9 "1-0";\n{BLACK_MOVES} ce -416; c9 "1-0";\n', 416, True),
        (f"fen {WHITE_MOVES}\nscore 416\nresult 1\ne\nfen {BLACK_MOVES}\nscore -416\nresult -1\ne\n", 200, True),
        (
            "".join(f'{{"fen":"{fen}","evals":[{{"pvs":[{{"cp":416}}]}}]}}\n' for fen in (WHITE_MOVES, BLACK_MOVES)),
            416,
            False,
        ),
    ],
)
def test_signs_and_scales_for_each_side(text, centipawns, has_result):
    samples = samples_of(read(text.encode()).games)
    assert fens(samples) == [WHITE_MOVES, BLACK_MOVES]
    assert samples.evals.tolist() == [centipawns, -centipawns]
    assert samples.results.tolist() == ([1, -1] if has_result else [NO_RESULT] * 2)
    assert not samples.target_weights.any()


@pytest.mark.parametrize(
    ("form", "kind"),
    [
        (form, kind)
        for form in WRITERS
        for kind in KINDS + OTHER_KINDS
        if form != "binpack" or kind in ("chess", "chess960")
    ],
)
def test_random_games_are_read_as_they_were_written(form, kind):
    chains = [random_chain(kind, seed, plies=150 if form == "binpack" else 40) for seed in range(4)]
    written = [entry for chain in chains for entry in chain]
    content = read(as_binpack(*chains) if form == "binpack" else WRITERS[form](written), kind.removesuffix("960"))
    samples = samples_of(content.games)
    boards = [board_from_position(position) for position in samples.positions]
    describe = (lambda board: board.epd()) if form == "lichess" else comparable
    assert [describe(board) for board in boards] == [describe(entry.board) for entry in written]
    factor = 100 / 208 if form in ("binpack", "plain") else 1
    assert samples.evals.tolist() == [round(factor * entry.score) for entry in written]
    assert samples.results.tolist() == [NO_RESULT if form == "lichess" else entry.result for entry in written]
    if form != "bullet":
        assert content.games.lengths.tolist() == [len(chain) for chain in chains]
        moves = [move_to_chess(move, chess960=True).uci() for move in content.games.moves]
        assert moves == [entry.board.uci(entry.move, chess960=True) for entry in written]
    assert len(set(content.move_hashes.tolist())) == len(chains)  # Each game stays in one split.


@pytest.mark.parametrize("kind", KINDS + OTHER_KINDS)
def test_a_fen_gives_the_position_that_python_chess_reads(kind):
    variant = kind.removesuffix("960")
    boards = [entry.board for entry in random_chain(kind, 7, plies=120)]
    text = "".join(f"{board.fen(en_passant='fen', shredder=board.chess960)} | 0 | 0.5\n" for board in boards)
    positions = read(text.encode(), variant).games.setups.positions
    expected = np.concatenate([position_from_board(board) for board in boards])
    for name in set(expected.dtype.names) - {"chess960"}:
        np.testing.assert_array_equal(positions[name], expected[name], name)


@pytest.mark.parametrize(
    ("variant", "fen"),
    [
        ("crazyhouse", "4k3/8/8/8/8/8/8/3Q~K3/Nbp w - - 0 9"),
        ("crazyhouse", "4k3/8/8/8/8/8/8/4K2R[-] w K - 0 9"),
        ("3check", "4k3/8/8/8/8/8/8/3QK3 w - - 0 9 +1+2"),
        ("antichess", "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 0 9"),
        ("chess", "r3k3/8/8/8/8/8/8/R4K1R w KQkq - 0 9"),
        ("chess", "4k3/8/8/3P4/8/8/8/4K3 w - e6 0 9"),
    ],
)
def test_other_spellings_and_stale_rights(variant, fen):
    (position,) = read(f"{fen}|0|0.5\n".encode(), variant).games.setups.positions
    assert position == position_from_board(parse_fen(fen, VARIANTS[variant]))[0]


@pytest.mark.parametrize("odd", [b"{oops", b'{"fen": "a\\nb", "evals": []}', b'{"fen": 1, "evals": []}', b"\xff"])
def test_an_odd_line_of_json_is_listed_with_its_number(odd):
    first, second = (as_lichess(random_chain("chess", seed, plies=2)) for seed in range(2))
    content = read(first + b"\n" + odd + b"\n" + second)
    assert content.games.positions == 4
    assert [bad[:2] for bad in content.bad_games.values()] == [(3, "unreadable")]


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("FEN|+35|1", 1),
        ("\ufeff# Scores\r\r FEN\t|\t35.0\t|\t0,5\r", 0),
        ("FEN | 35 | 0-1 | more", -1),
        ('FEN c9\xa0"½-½";ce 35', 0),
        ('FEN c9 "a remark"; CE 35;', NO_RESULT),
        ('# Scores\r{"evals": [{"pvs": [{"cp": 35.0}]}], "fen": "FEN"}\r', NO_RESULT),
    ],
)
def test_lines_as_people_write_them(text, result):
    samples = samples_of(read(text.replace("FEN", WHITE_MOVES).encode()).games)
    assert (samples.evals.tolist(), samples.results.tolist()) == ([35], [result])


def test_mates():
    def evals(text):
        return samples_of(read(text.encode()).games).evals.tolist()

    assert evals(f"{WHITE_MOVES} dm 3; ce 50;\n{BLACK_MOVES} ce -32763;\n") == [MATE - 3, 2 - MATE]
    assert evals(f"fen {BLACK_MOVES}\nscore -31996\ne\nfen {WHITE_MOVES}\nscore 31995\ne\n") == [2 - MATE, MATE - 3]
    lines = [json.dumps({"fen": fen, "evals": [{"pvs": [{"mate": 4}]}]}) for fen in (WHITE_MOVES, BLACK_MOVES)]
    assert evals("\n".join(lines)) == [MATE - 4, 4 - MATE]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("8/8/8/8/8/8/8/3QK3 w - - ce 1;", "impossible_position"),
        ("4k3/8/8/8/8/8/8/K3K3 b - - ce 1;", "impossible_position"),
        ("4k3/8/8/8/8/8/4Q3/4K3 w - - ce 1;", "impossible_position"),
        ("P3k3/8/8/8/8/8/8/4K3 w - - ce 1;", "impossible_position"),
        ("4k3/8/8/8/8/P7/PPPPPPPP/4K3 w - - ce 1;", "impossible_position"),
        ("4k3/8/3N1N2/8/8/8/8/K3R3 b - - ce 1;", "impossible_position"),
        ("7k/5Q2/8/8/8/8/8/4K3 b - - ce 0;", "game_over"),
        ("4k3/8/8/8/8/8/8/4K3[Q] w - - ce 1;", "other_variant"),
        ("4k3/8/8/8/8/8/8/4K4 w - - ce 1;", "unreadable"),
        (f"{WHITE_MOVES} bm Qh8; ce 1;", "illegal_move"),
        (f"{WHITE_MOVES} ce 0.35;", "unreadable"),
        (f"{WHITE_MOVES} | 35 | -1", "unreadable"),
        (f"{WHITE_MOVES} | 35 | 0.75", "unreadable"),
        (f"{WHITE_MOVES} | 32002 | 1.0", "unscored"),
        (WHITE_MOVES, "unscored"),
    ],
)
def test_a_skipped_position_is_counted_and_its_neighbours_stay(line, reason):
    content = read(f"{BLACK_MOVES} ce 5;\r\n{line}\r\n{BLACK_MOVES} ce 6;\r\n".encode())
    assert [reasons.NAMES[code] for code in content.reasons] == ["kept", reason, "kept"]
    assert samples_of(content.games).evals.tolist() == [5, 6]
    assert list(content.bad_games.values()) == ([(1, reason, line)] if reason in reasons.FAULTS else [])


@pytest.mark.parametrize("write", [as_binpack, as_plain])
def test_a_position_that_is_not_learnt_still_holds_its_chain_together(write):
    chain = random_chain("chess", 0, plies=4)
    content = write([entry._replace(score=32002) if ply in (0, 2) else entry for ply, entry in enumerate(chain)])
    games = read(content).games
    assert games.lengths.tolist() == [4]
    assert fens(samples_of(games)) == [chain[1].board.fen(), chain[3].board.fen()]
    assert skipped(content) == ["unscored"] * 2


def test_a_binpack_goes_on_after_an_impossible_chain_and_one_without_a_move():
    board = chess.Board("4k3/8/8/8/8/P7/PPPPPPPP/4K3 w - - 0 1")
    impossible = []
    for move in map(chess.Move.from_uci, ["a3a4", "e8e7"]):
        impossible.append(Scored(board.copy(), move, 0, 0))
        board.push(move)
    without_move = [Scored(chess.Board(BLACK_MOVES), chess.Move.null(), -416, -1)]
    content = as_binpack(impossible, without_move, random_chain("chess", 0, plies=5))
    assert skipped(content) == ["impossible_position"] * 2
    assert read(content).games.lengths.tolist() == [1, 5]
    assert set(skipped(content, "atomic")) == {"other_variant"}


@pytest.mark.parametrize("form", WRITERS)
def test_a_file_that_is_cut_anywhere_gives_only_whole_positions(form):
    content = WRITERS[form](random_chain("chess", 1, plies=12))
    whole = samples_of(read(content).games)
    noticed = []
    for size in range(len(content) - (20 if form == "binpack" else 130), len(content)):
        source = Source(None, content=content[:size])
        (chunk,) = read_any_chunks(source, 8 << 20)
        samples = samples_of(read_positions(chunk, "chess", "chess").games)
        noticed.append(source.cut_off)
        assert samples.size >= (1 if form == "binpack" else 9)
        # A line of EPD that ends after one of its operations looks whole.
        if source.cut_off or form != "epd":
            assert samples.evals.tolist() == whole.evals[: samples.size].tolist()
            assert samples.results.tolist() == whole.results[: samples.size].tolist()
    assert np.mean(noticed) > 0.85


def test_a_cut_off_compressed_file_loses_its_last_line():
    source = Source(None, content=gzip.compress(f"{WHITE_MOVES} ce 12\n{BLACK_MOVES} ce -12".encode())[:-8])
    (chunk,) = read_any_chunks(source, 8 << 20)
    assert source.cut_off
    assert read_positions(chunk, "chess", "chess").reasons.tolist() == [reasons.KEPT, reasons.TRUNCATED]


def test_a_chunk_of_plain_text_ends_with_a_game():
    chains = [random_chain("chess", seed, plies=30) for seed in range(4)]
    text = as_plain(entry for chain in chains for entry in chain) * 120
    chunks = list(read_any_chunks(Source(None, content=text), 50_000))
    assert len(chunks) > 3
    assert b"".join(chunk.text for chunk in chunks) == text
    assert all(chunk.text.startswith(f"fen {chess.STARTING_FEN}".encode()) for chunk in chunks)


@pytest.mark.parametrize("factor", [0.3, 1, 2.5])
def test_the_scale_is_found_from_the_results(factor):
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 400 / factor, 50_000).astype(np.int16)
    results = np.where(2 * rng.random(len(scores)) - 1 < np.tanh(scores * factor / 543), 1, -1).astype(np.int8)
    scores[::10] = NO_EVAL
    assert fitted_factor(scores, results, 1000) == pytest.approx(factor, rel=0.05)
    assert fitted_factor(scores[:500], results[:500], 1000) is None
    for useless in (rng.permutation(results), -results, 0 * results, np.sign(scores)):
        assert fitted_factor(scores, useless, 1000) is None


def test_one_fitted_scale_serves_a_whole_file():
    rng = random.Random(0)
    scores = [rng.randint(-300, 300) for _ in range(30_000)]
    results = [1 if rng.uniform(-1, 1) < math.tanh(3 * score / 543) else -1 for score in scores]
    text = "".join(f"fen {WHITE_MOVES}\nscore {s}\nresult {r}\ne\n" for s, r in zip(scores, results, strict=True))
    chunks = list(read_any_chunks(Source(None, content=text.encode()), 400_000))
    evals = np.concatenate([read_positions(chunk, "chess", "chess").games.first_evals for chunk in chunks])
    assert len(chunks) > 1
    assert chunks[0].fitted_factor == pytest.approx(3, rel=0.1)
    np.testing.assert_array_equal(evals, np.rint(chunks[0].fitted_factor * np.array(scores)))


@pytest.mark.parametrize("form", WRITERS)
def test_fuzzed_files_give_only_legal_games(form):
    kinds = ["chess", "chess960"] if form == "binpack" else KINDS + OTHER_KINDS
    files = {kind: WRITERS[form](random_chain(kind, 3, plies=60 if form == "binpack" else 8)) for kind in kinds}
    faults = 0
    for rng in rounds(60):
        kind = rng.choice(kinds)
        content = mutated(rng, files[kind], [b"K", b"q", b"/", b"[P]", b"~", b" ", b"\n", b"9+9", b"e3"])
        chunk = PositionChunk([content], {"bullet": "lines", "epd": "lines"}.get(form, form))
        found = read_positions(chunk, "all", kind.removesuffix("960"))
        found.games.check("all")
        faults += len(found.bad_games)
        for setup_id, moves in zip(found.games.setup_ids, found.games.move_lists(), strict=True):
            board = found.games.setups[setup_id].board()
            for move in moves[moves != 0]:
                board.push_uci(move_to_chess(move, board.chess960).uci())
        assert samples_of(found.games).size == found.games.positions
        assert len(list(game_texts(found.games))) == len(found.games)
    assert faults


def test_damage_between_the_blocks_of_a_binpack_is_refused():
    block = as_binpack(random_chain("chess", 0))
    with pytest.raises(InputError, match=f"no block starts at byte {len(block)}"):
        read(block + b"junk" + block)


def test_the_real_binpack_has_the_figures_of_its_makers_reader(corpus):
    content = (corpus / "positions/small.binpack").read_bytes()
    rows = PositionChunk([content], "binpack").entries()[0].rows
    moves = "".join(f"{move_to_chess(move).uci()}\n" for move in rows["move"])
    assert (
        hashlib.sha256(moves.encode()).hexdigest() == "73c97dc67baaa8f1ed32d93b125ed4430df5b34297583fc23d697b8708d35d88"
    )
    games = read(content).games
    everything = samples_of(dataclasses.replace(games, masked=games.masked[:0]))
    assert np.bincount(everything.results + 1).tolist() == [133_642, 167_663, 133_616]
    scores = np.where(everything.positions["side"], -1, 1) * rows["score"]
    assert np.where(games.masked, 32002, scores).sum() == 413_711_924
    assert games.masked.sum() == 10_200

    text = (corpus / "positions/small-first-2000.plain").read_bytes()
    boards = [line.split()[1:5] for line in text.decode().splitlines() if line.startswith("fen")]
    assert [board_from_position(position).epd().split() for position in everything.positions[:2000]] == boards
    plain_rows = PositionChunk([text], "plain").entries()[0].rows
    for name in ("move", "score", "result", "reason", "starts_chain"):
        np.testing.assert_array_equal(plain_rows[name], rows[name][:2000], name)


def test_a_dash_too_many_in_an_epd_line_is_passed_over(tmp_path):
    (tmp_path / "a.epd").write_text('4k3/8/8/8/8/8/8/R3K3 w - - - bm Ra7; id "one";\n')
    convert(tmp_path / "a.epd", tmp_path / "data")
    assert [uci_moves(game) for game in stored_games(tmp_path / "data")] == ["a1a7"]
