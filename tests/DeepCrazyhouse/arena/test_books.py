"""Opening books and puzzle files, as people have them."""

import gzip
import tarfile
import zipfile
from pathlib import Path

import chess
import chess.polyglot
import pytest

from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse import InputError
from DeepCrazyhouse.arena.books import reader
from DeepCrazyhouse.arena.books.puzzle_files import read_puzzles
from DeepCrazyhouse.arena.openings import book_openings
from DeepCrazyhouse.arena.puzzles import solve_puzzles
from DeepCrazyhouse.progress import log
from polyglot_books import polyglot

LINES = ["e4 e5 Nf3 Nc6 Bc4 Bc5 O-O", "d4 d5", "d4 Nf6 c4"]


def board_after(line):
    board = chess.Board()
    for move in line.split():
        board.push_san(move)
    return board


FENS = [board_after(line).fen() for line in LINES]


BOOKS = {
    "plain.epd": "\n".join(FENS).encode(),
    "fens.txt": "\r\n".join(["# Openings", *FENS]).encode("utf-16"),
    "opcodes.epd": "\n".join(
        f'{board.epd()} hmvc {board.halfmove_clock}; fmvn {board.fullmove_number}; c0 "not; hmvc 77";'
        for board in map(board_after, LINES)
    ).encode(),
    "positions.pgn": "".join(f'[Event "?"]\n[SetUp "1"]\n[FEN "{fen}"]\n\n*\n\n' for fen in FENS).encode(),
    "only-tags.pgn": "\n\n".join(f'[FEN "{fen}"]' for fen in FENS).encode(),
    "mixed.pgn": f'[Event "?"]\n\n{LINES[0]} *\n\n[FEN "{FENS[1]}"]\n\n*\n\n[Event "?"]\n\n{LINES[2]} *'.encode(),
    "book.bin": polyglot(LINES),
}


@pytest.fixture
def warnings(monkeypatch):
    messages = []
    monkeypatch.setattr(log, "warning", lambda text, *values: messages.append(text % values))
    return messages


def fens_of(path, variant="chess", count=3, plies=16):
    return sorted(board.fen() for board in book_openings(count, variant, path, plies, 0))


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("name", BOOKS)
def test_each_form_gives_the_same_openings(tmp_path, warnings, name):
    (tmp_path / name).write_bytes(BOOKS[name])
    (tmp_path / "packed.gz").write_bytes(gzip.compress(BOOKS[name]))
    write_zip(
        tmp_path / "b.zip", {"README.txt": "1. e4 is best by test *", f"__MACOSX/._{name}": "\0", name: BOOKS[name]}
    )
    with tarfile.open(tmp_path / "b.tgz", "w:gz") as archive:
        archive.add(tmp_path / name, f"books/{name}")
    for file in (name, "packed.gz", "b.zip", "b.tgz"):
        assert fens_of(tmp_path / file) == sorted(FENS)
    assert warnings == []


def test_every_member_of_a_zip_is_read(tmp_path, warnings):
    members = {"a.epd": FENS[0], "more/b.pgn": f"{LINES[1]} *", "c.bin": polyglot(LINES[2:]), "d.bin": "\0" * 5}
    assert fens_of(write_zip(tmp_path / "b.zip", members)) == sorted(FENS)
    (warning,) = warnings
    assert "d.bin" in warning


def test_a_polyglot_book_follows_its_weights_and_the_plies(tmp_path):
    book = tmp_path / "b.bin"
    book.write_bytes(polyglot(LINES))
    assert fens_of(book, count=1) == FENS[:1]
    assert fens_of(book, count=2, plies=1) == sorted([board_after("e4").fen(), board_after("d4").fen()])
    book.write_bytes(polyglot(LINES)[:-3])
    with pytest.raises(InputError, match=r"b\.bin is not .* Polyglot"):
        fens_of(book)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("b.epd", f"{FENS[0]}\n\n8/8/8 w - -\n{FENS[1]}", "line 3: Bad FEN"),
        ("b.epd", f"{FENS[0]}\n{FENS[1]}\n{FENS[2]} hmvc x;", "line 3: hmvc needs a whole number"),
        ("b.pgn", f"{LINES[0]} *\n{LINES[1]} *\n1. d4 d5 2. Bd3 *\n", "line 3: illegal move: 2. Bd3"),
        ("b.pgn", f'[FEN "{FENS[0]}"]\n*\n[FEN "8/8"]\n*\n{LINES[1]} *', "line 3: Bad FEN"),
    ],
)
def test_a_bad_line_is_named_and_the_rest_is_used(tmp_path, warnings, name, text, cause):
    (tmp_path / name).write_text(text)
    assert fens_of(tmp_path / name, count=2) == sorted(FENS[:2])
    (warning,) = warnings
    assert f"{name}, {cause}" in warning


def test_a_large_pgn_book_is_cut_between_games(tmp_path, warnings, monkeypatch):
    monkeypatch.setattr(reader, "_MAX_PGN_BYTES", 1)
    long_comment = "{" + "x" * 999 + "}"
    (tmp_path / "b.pgn").write_text(f'[Event "?"]\n\n{LINES[0]} {long_comment} *\n\n' * 2000)
    assert fens_of(tmp_path / "b.pgn") == FENS[:1] * 3
    assert warnings == []


@pytest.mark.parametrize("name", BOOKS)
def test_a_chess_book_serves_crazyhouse_with_a_warning(tmp_path, warnings, name):
    (tmp_path / name).write_bytes(BOOKS[name])
    assert fens_of(tmp_path / name, "crazyhouse") == sorted(fen.replace(" ", "[] ", 1) for fen in FENS)
    assert warnings == [f"{tmp_path / name} looks like chess, but is read as crazyhouse."]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_book_of_the_right_variant_gets_no_warning(tmp_path, warnings, variant):
    fen = VARIANTS[variant].board_class().fen()
    (tmp_path / "b.epd").write_text(fen)
    (tmp_path / "b.pgn").write_text(f'[Variant "{variant}"]\n[FEN "{fen}"]\n\n*')
    assert fens_of(tmp_path, variant, 1) == fens_of(tmp_path / "b.pgn", "all", 1) == [fen]
    assert warnings == []


SUITE = """# Mates
6rk/6pp/8/8/8/8/8/4K3[N] w - - bm N@f7#; id "a; b";
6rk/6pp/8/6N1/8/8/8/4K3[] w - - 0 9 bm Ne4, g5f7!;
6rk/6pp/8/6N1/8/8/8/4K3[] w - - am Ne4 Nxh7;
6rk/6pp/8/6N1/8/8/8/4K3[] w - - am Nf7;
6rk/6pp/8/6N1/8/8/8/4K3[] w - - bm Qh5;
6rk/6pp/8/6N1/8/8/8/4K3[] w - - id "no task";
4k3/8/8/8/8/8/3q4/4K3[] w - - bm Kxd2 Kf1;
4k3/8/8/8/8/8/3q4/3K4[] w - - am Kxd2;
"""


def test_an_epd_suite(tmp_path, warnings):
    result = solve_puzzles(Path("bundled"), write_zip(tmp_path / "s.zip", {"s.epd": SUITE}), 16)
    assert (result["puzzles"], result["solved"], result["skipped"]) == (6, 4, 2)
    (warning,) = warnings
    assert "line 6: Illegal or ambiguous move 'Qh5'" in warning


@pytest.mark.parametrize(("variant", "count"), [("chess", 0), ("crazyhouse", 1), ("kingofthehill", 1)])
def test_lichess_puzzles_are_known_to_be_chess(tmp_path, warnings, variant, count):
    file = tmp_path / "p.csv"
    file.write_text(f"a,{FENS[1]},c2c4 e7e6,900,,,,opening,https://lichess.org/a")
    assert len(list(read_puzzles(file, [VARIANTS[variant]], []))) == 1
    assert warnings == [f"{file} looks like chess, but is read as {variant}."] * count


def test_a_binary_puzzle_file_is_not_taken_for_pgn(tmp_path):
    (tmp_path / "p.csv").write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match=r"p\.csv is not a puzzle file"):
        list(read_puzzles(tmp_path / "p.csv", [VARIANTS["chess"]], []))


def test_games_given_as_puzzles_are_said_to_lack_a_fen(tmp_path):
    (tmp_path / "games.pgn").write_text('[Event "?"]\n')
    skipped = []
    assert not list(read_puzzles(tmp_path / "games.pgn", [VARIANTS["chess"]], skipped))
    assert "needs a FEN" in skipped[0]


def test_a_book_in_another_language_is_not_sent_to_an_option_of_convert(tmp_path):
    (tmp_path / "book.pgn").write_text("1. e4 e5 *\n\n1. Sf3 d5 *\n")
    book = reader.read_book(tmp_path / "book.pgn", "chess", plies=8, chess960=False, polyglot_lines=1, seed=0)
    assert book.problems[0].endswith("other language: 1. Sf3")
