"""Positions, legal moves and outcomes of every variant, as compiled kernels.

`bitboards`, `position` and `moves` define the data, and `variants` lists the games. `attacks` and
`checks` say what a piece attacks. `movegen` puts the legal moves together from `piece_moves`, `play` plays one, and
`outcome` says whether the game is over. `perft` counts move sequences in order to test all that.

The kernels trust their input. It enters through `boards`, which converts python-chess's boards and moves, with the
help of `validation` and `chess960`.
"""
