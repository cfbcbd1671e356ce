"""From files of scored positions to games. Positions that follow on from each other, a *chain*, become one game.

1. `forms` lists the formats and recognises them, and `chunks` cuts an input into pieces of one format.
2. `binpack`, `plain` and `lines` read a piece, the last two with the help of `fen` and `words`. `lichess_evals` turns
   JSON into lines. They hand each position to `entries`, which judges it and links it to the one before.
3. `scores` puts the scores on the dataset's scale, and `reader` makes the games.
"""
