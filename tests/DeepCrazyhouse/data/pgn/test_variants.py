"""The one rule for a game's variant, and the readers that go by it."""

import chess
import pytest

from DeepCrazyhouse.data.pgn.game_variants import fen_variant
from DeepCrazyhouse.data.pgn.outlines import scan_games
from driving import convert
from random_games import random_game

SHORT = "1. e4 e5 2. Nf3 Nc6 1-0"
WITH_DROP = "1. e4 d5 2. exd5 Qxd5 3. Nc3 Qa5 4. P@d4 1-0"
LONG = "Nf3 Nf6 Ng1 Ng8 " * 10 + "1-0"
ILLEGAL_IN_ATOMIC = "1. e4 d5 2. exd5 c6 3. dxc6 1-0"
AFTER_THREE_CHECKS = "1. e4 e5 2. Bc4 Nc6 3. Bxf7+ Kxf7 4. Qh5+ Ke7 5. Qxe5+ Nxe5 0-1"


def game(moves, event="?", **tags):
    lines = [f'[{name} "{value}"]' for name, value in {"Event": event, **tags}.items()]
    return "\n".join([*lines, "", moves, "", ""])


def variants(text, chosen="chess"):
    return [outline.variant for outline in scan_games(text.encode(), chosen)]


@pytest.mark.parametrize(
    ("text", "chosen", "variant"),
    [
        (game(SHORT), "crazyhouse", "chess"),
        (game(SHORT), "all", "chess"),
        (game(SHORT), "atomic", "atomic"),
        (game(SHORT), "3check", "3check"),
        (game(SHORT, FEN=chess.STARTING_FEN), "3check", "3check"),
        (game(SHORT, FEN=chess.STARTING_FEN), "horde", "chess"),
        (game(SHORT), "racingkings", "chess"),
        (game(ILLEGAL_IN_ATOMIC), "atomic", "chess"),
        (game(AFTER_THREE_CHECKS), "3check", "chess"),
        (game(WITH_DROP), "atomic", "crazyhouse"),
        (game(SHORT, FEN=chess.STARTING_FEN.replace(" w", "[] w")), "chess", "crazyhouse"),
        (game(SHORT, FEN=chess.STARTING_FEN.replace("- 0", "- 3+3 0")), "chess", "3check"),
        (game("*", FEN=chess.STARTING_FEN), "crazyhouse", "crazyhouse"),
        (game(SHORT, "internet, rated crazyhouse match"), "chess", "crazyhouse"),
        (game(SHORT, "Casual King of the Hill game"), "chess", "kingofthehill"),
        (game(SHORT, "Atomic Energy Open"), "chess", "chess"),
        (game(SHORT, "Rated Crazyhouse game", Variant="Standard"), "atomic", "chess"),
        (game(LONG, Variant="Crazyhouse"), "chess", "crazyhouse"),
        (game(SHORT, Variant="Giveaway"), "chess", "antichess"),
        (game(SHORT, Variant="Odds Chess"), "atomic", "chess"),
    ],
)
def test_the_variant_of_a_game(text, chosen, variant):
    assert variants(text, chosen) == [variant]


@pytest.mark.parametrize(
    ("others", "variant"),
    [
        (game(WITH_DROP) * 20, "crazyhouse"),
        (game(WITH_DROP) * 20 + game(LONG), "chess"),
        (game(WITH_DROP) * 20 + game(SHORT) * 5, "chess"),
        (game(WITH_DROP, "Another event") * 20, "chess"),
        (game(WITH_DROP, Variant="Crazyhouse") * 20, "chess"),
    ],
    ids=["alone", "beside a long one", "one of many", "another event", "beside tagged games"],
)
def test_a_short_game_without_a_drop_among_crazyhouse_games(others, variant):
    assert variants(others + game(SHORT))[-1] == variant


@pytest.mark.parametrize(
    ("chosen", "variant"),
    [("crazyhouse", "crazyhouse"), ("3check", "3check"), ("antichess", "antichess"), ("racingkings", "chess")],
)
def test_a_plain_fen_is_of_the_chosen_variant_if_it_can_be(chosen, variant):
    assert fen_variant(chess.STARTING_FEN, chosen) == variant
    assert fen_variant("4k3/8/8/8/8/8/8/4K3[N] w - - 0 1", chosen) == "crazyhouse"


def untagged(variant, count, plies):
    boards = [random_game(variant, seed, plies=plies) for seed in range(count)]
    return [game(f"{board.root().variation_san(board.move_stack)} 1-0") for board in boards]


@pytest.mark.parametrize("plies", [6, 60])
@pytest.mark.parametrize("names", [["zh", "chess"], ["chess", "zh"], ["mixed"]], ids=" ".join)
@pytest.mark.parametrize("named", [None, "crazyhouse"])
def test_chess_is_never_kept_as_crazyhouse(tmp_path, names, plies, named):
    crazyhouse_games = untagged("crazyhouse", 6, 100)
    assert all("@" in text for text in crazyhouse_games)
    chess_games = untagged("chess", 4, plies)
    (tmp_path / "zh").write_text("".join(crazyhouse_games))
    (tmp_path / "chess").write_text("".join(chess_games))
    (tmp_path / "mixed").write_text("".join(sorted(crazyhouse_games + chess_games)))
    report = convert([tmp_path / name for name in names], tmp_path / "d", variant=named)
    assert (report.variant, report.games, report.skipped) == ("crazyhouse", 6, {"other_variant": 4})


def test_untagged_games_are_of_a_datasets_variant_only_if_someone_has_named_it(tmp_path):
    (tmp_path / "tagged").write_text(game(SHORT, Variant="Three-check") + game(LONG, Variant="Three-check"))
    (tmp_path / "untagged").write_text(game("1. d4 d5 1-0"))
    files = [tmp_path / "tagged", tmp_path / "untagged"]
    for named, games in ((None, 2), (None, 2), ("3check", 3), (None, 3)):
        report = convert(files, tmp_path / "d", variant=named)
        assert (report.variant, report.games) == ("3check", games)


def test_untagged_fics_games_stay_crazyhouse_beside_chess(corpus, tmp_path):
    files = [corpus / "games" / f"{name}.pgn.zst" for name in ("crazyhouse-fics-val", "chess-masters-val")]
    report = convert(files, tmp_path / "zh", variant="crazyhouse")
    assert (report.games, report.skipped) == (125, {"other_variant": 1016})
    assert convert(files, tmp_path / "chess").skipped["other_variant"] == 125
