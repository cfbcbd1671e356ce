"""Positions, legal moves and outcomes of every variant, as compiled kernels.

A variant is a `record` of rules, which `ini` reads from a file and `lookup` finds by its name. `traits` derives what
follows from them, and kernels read both from the `table`.

`bitboards`, `position` and `moves` define the data. `attacks` and `checks` say what a piece attacks. `movegen` puts the
legal moves together from `piece_moves`, `play` plays one, and `outcome` says whether the game is over. `perft` counts
move sequences in order to test all that.

The kernels trust their input. It enters through `boards`, which converts python-chess's boards and moves, with the
help of `validation` and `chess960`, or else it is tested by `playable`.
"""
