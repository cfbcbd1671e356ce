"""Fairy-Stockfish's `variants.ini`, as far as it describes games with the six usual pieces on a board of 8x8.

`sections` reads a file, `keys` turns one section's keys into `Rules` and back, and `values` does so for one value.
`built_in.ini` has the variants that Fairy-Stockfish knows without a file. Nothing here imports a slow library, since
the engine lists the variants before `uciok`.
"""
