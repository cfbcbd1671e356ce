"""How often a level plays the move of a person of that rating: python benchmarks/human_levels.py GAMES.pgn"""

import argparse

from crazyengine.evaluation.loading import open_bundled
from crazyengine.player.levels import plain_style_of_level, style_of_level
from crazyengine.player.searcher import MEBIBYTE, Searcher, TreeSetup
from crazyengine.player.styles import Style
from crazyengine.rules.boards import move_from_chess
from crazyengine.search.clock import SearchControl, SearchLimits
from DeepCrazyhouse.data.convert.converter import PGN2PlanesConverter
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.recipes.imitation.own_moves import turns_of
from measuring import show

BAND = 100


def percent_matched(games: Games, style: Style) -> float:
    searcher = Searcher.of(TreeSetup(open_bundled("chess"), None, MEBIBYTE, leaves=1, slots=1).for_style(style), print)
    matched = 0
    for row in range(len(games)):
        for game, move in turns_of(games, row):
            (played,) = searcher.moves_to_play({0: game}, SearchLimits(), style, SearchControl()).values()
            matched += move_from_chess(played, game.board) == move
    return 100 * matched / games.positions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games")
    parser.add_argument("--level", type=int, default=1200)
    args = parser.parse_args()

    band = {"min_elo": args.level - BAND, "max_elo": args.level + BAND}
    games = (
        PGN2PlanesConverter(pgn_dir=[args.games], data_dir="", variant="chess", own_moves=True, **band).select().games
    )
    print(f"{games.positions:,} moves in {len(games):,} games")
    styles = [plain_style_of_level("chess", args.level), style_of_level("chess", args.level)]
    likeliest = [style._replace(temperature=0) for style in styles]
    for name, pair in (("drawn", styles), ("likeliest", likeliest)):
        plain, natural = (percent_matched(games, style) for style in pair)
        show(f"the {name} move of bundled:chess alone, %", plain)
        show(f"the {name} move of the level, %", natural)
        show("the gain, points", natural - plain)


if __name__ == "__main__":
    main()
