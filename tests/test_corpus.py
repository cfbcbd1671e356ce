"""The converter on files that others wrote."""

import collections
import json
import re

import chess.pgn
import pytest
import zstandard

from DeepCrazyhouse import InputError
from driving import convert, stored_games, uci_moves


def test_awkward_cases(corpus, tmp_path):
    cases = json.loads((corpus / "pgn-cases/expected.json").read_text())
    assert len(cases) > 20
    for name, case in cases.items():
        arguments = zip(case["args"][::2], case["args"][1::2], strict=True)
        options = {flag[2:].replace("-", "_"): value for flag, value in arguments}
        report = convert(corpus / "pgn-cases" / name, tmp_path / name, **options)
        kept = [{"variant": g.board().uci_variant, "moves": uci_moves(g)} for g in stored_games(tmp_path / name)]
        assert (kept, report.skipped) == (case["games"], case["skipped"]), name


def reference_games(text, variant, folder):
    """The move lists of the games of a variant that python-chess reads without error."""

    class Builder(chess.pgn.GameBuilder):
        def end_headers(self):
            self.game.headers.setdefault("Variant", variant)

        def handle_error(self, error):
            self.game.errors.append(error)

    (folder / "reference.pgn").write_text(text, "utf-8")
    found = collections.Counter()
    with (folder / "reference.pgn").open(encoding="utf-8-sig") as handle:
        while game := chess.pgn.read_game(handle, Visitor=Builder):
            moves = list(game.mainline_moves())
            if not game.errors and moves and all(moves) and game.board().uci_variant == variant:
                found[uci_moves(game)] += 1
    return found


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
        variant, folder = "crazyhouse" if "-zh-" in path.name else "chess", tmp_path / path.parent.name / path.name
        ours = kept_games(path, variant, folder)
        # python-chess drops moves that share a line with a tag, so it gets them on the next.
        text = re.sub(r'"\] +(?=1\.)', '"]\n', path.read_text("utf-8"))
        assert ours == reference_games(text, variant, tmp_path), path.name
        compared += ours.total()
    assert compared > 20


QUICK = ["crazyhouse-fics-val", "crazyhouse-engines", "chess-latin1"]
LONG = [
    *("crazyhouse-fics-train", "crazyhouse-movelists", "chess-lichess-dump", "chess-lichess-league"),
    *("chess960-lichess-league", "chesscom-export", "mixed-lichess-export", "chess-masters-val", "chess-masters-train"),
]


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in LONG)])
def test_real_games_agree_with_python_chess(corpus, tmp_path, name):
    path, variant = corpus / "games" / f"{name}.pgn.zst", "crazyhouse" if "crazyhouse" in name else "chess"
    with zstandard.open(path, "r", encoding="utf-8-sig", errors="replace") as file:
        expected = reference_games(file.read(), variant, tmp_path)
    assert expected.total() > 100
    assert kept_games(path, variant, tmp_path / "data") == expected
