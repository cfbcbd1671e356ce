"""Xiangqi games. Their rules come from pyffish, so that the kernels need to know only boards of 8x8.

`texts` splits a PGN or CSV file into games, `notation` reads their moves, and `rules` holds positions and asks pyffish
which moves are legal. Red, who moves first, takes White's place.
"""
