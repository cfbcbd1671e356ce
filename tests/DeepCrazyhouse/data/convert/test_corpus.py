"""The converter on files that others wrote."""

import collections
import json
import re

import chess.pgn
import pytest
import zstandard

from DeepCrazyhouse import InputError
from driving import convert, first_copies, stored_games, uci_moves


def test_awkward_cases(corpus, tmp_path):
    cases = json.loads((corpus / "pgn-cases/expected.json").read_text())
    assert len(cases) > 20
    for name, case in cases.items():
        arguments = zip(case["args"][::2], case["args"][1::2], strict=True)
        options = {flag[2:].replace("-", "_"): value for flag, value in arguments}
        report = convert(corpus / "pgn-cases" / name, tmp_path / name, **options)
        games = stored_games(tmp_path / name)
        kept = [{"variant": game.board().uci_variant, "moves": uci_moves(game)} for game in games]
        assert kept == case["games"], name
        assert report.skipped == case["skipped"], name


def reference_games(text, variant, folder):
    """Count the move lists of the games of a variant that python-chess reads without error, each game once."""

    class Builder(chess.pgn.GameBuilder):
        def end_headers(self):
            self.game.headers.setdefault("Variant", variant)

        def handle_error(self, error):
            self.game.errors.append(error)

    def is_sound(game):
        moves = list(game.mainline_moves())
        return not game.errors and moves and all(moves) and game.board().uci_variant == variant

    # After two blank lines, python-chess would take the moves for another game, which has no players.
    (folder / "reference.pgn").write_text(re.sub(r'"\]\n{3,}(?=1\.)', '"]\n\n', text), "utf-8")
    with (folder / "reference.pgn").open(encoding="utf-8-sig") as handle:
        games = iter(lambda: chess.pgn.read_game(handle, Visitor=Builder), None)
        return collections.Counter(map(uci_moves, first_copies(filter(is_sound, games))))


def kept_games(path, variant, folder):
    try:
        convert(path, folder, variant=variant, keep_unfinished=True)
    except InputError as error:
        assert "game was kept" in str(error)
        return collections.Counter()
    return collections.Counter(map(uci_moves, stored_games(folder)))


def test_public_test_files_agree_with_python_chess(corpus, tmp_path):
    compared = 0
    for path in sorted((corpus / "pgn-public").glob("*/*.pgn")):
        variant = "crazyhouse" if "-zh-" in path.name else "chess"
        folder = tmp_path / path.parent.name / path.name
        ours = kept_games(path, variant, folder)
        # python-chess drops moves that share a line with a tag, so it gets them on the next.
        text = re.sub(r'"\] +(?=1\.)', '"]\n', path.read_text("utf-8"))
        assert ours == reference_games(text, variant, tmp_path), path.name
        compared += ours.total()
    assert compared > 20


def check_against_python_chess(path, variant, folder):
    with zstandard.open(path, "r", encoding="utf-8-sig", errors="replace") as file:
        expected = reference_games(file.read(), variant, folder)
    assert expected.total() > 100
    assert kept_games(path, variant, folder / "data") == expected


def variant_of(name):
    return "crazyhouse" if "crazyhouse" in name else "chess"


@pytest.mark.parametrize("name", ["crazyhouse-fics-val", "crazyhouse-engines", "chess-latin1"])
def test_the_first_real_games_agree_with_python_chess(corpus, tmp_path, name):
    with zstandard.open(corpus / "games" / f"{name}.pgn.zst", "rb") as file:
        games = re.split(rb"(?=\[Event )", file.read())
    (tmp_path / "first.pgn.zst").write_bytes(zstandard.compress(b"".join(games[:120])))
    check_against_python_chess(tmp_path / "first.pgn.zst", variant_of(name), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "crazyhouse-fics-val",
        "crazyhouse-engines",
        "chess-latin1",
        "crazyhouse-fics-train",
        "crazyhouse-movelists",
        "chess-lichess-dump",
        "chess-lichess-league",
        "chess960-lichess-league",
        "chesscom-export",
        "mixed-lichess-export",
        "chess-masters-val",
        "chess-masters-train",
    ],
)
def test_real_games_agree_with_python_chess(corpus, tmp_path, name):
    check_against_python_chess(corpus / "games" / f"{name}.pgn.zst", variant_of(name), tmp_path)
