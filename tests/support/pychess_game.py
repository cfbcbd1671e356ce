"""Plays one game of an engine against itself inside PyChess, and prints its PGN. The system's Python runs this.

The game model and the UCI client are PyChess's own. Only its windows are left out.
"""

import asyncio
import builtins
import io
import os
import sys

import gi

gi.require_version("Gtk", "3.0")
builtins._ = str
builtins.ngettext = lambda one, many, count: many


async def play(variant_name, program, *arguments):
    from pychess.Players.engineNest import discoverer
    from pychess.Savers import pgn
    from pychess.Utils.const import BLACK, WHITE
    from pychess.Utils.GameModel import GameModel
    from pychess.Utils.TimeModel import TimeModel
    from pychess.Variants import variants

    variant = next(variant for variant in variants.values() if variant.cecp_name == variant_name)
    engine = {"name": "ours", "protocol": "uci", "command": program, "args": arguments, "md5": ""}
    game = GameModel(TimeModel(10, 0), variant)
    players = [
        await discoverer.initPlayerEngine(engine, color, 20, variant, 10, 0, 0, True) for color in (WHITE, BLACK)
    ]
    game.setPlayers(players)
    ended = asyncio.Event()
    game.connect("game_ended", lambda *_: ended.set())
    game.start()
    await ended.wait()
    print(pgn.save(io.StringIO(), game), flush=True)
    # PyChess 1.0.3 cannot cancel its tasks under Python 3.11. The engines end when their input does.
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(play(*sys.argv[1:]))
