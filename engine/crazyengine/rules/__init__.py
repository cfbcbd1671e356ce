"""Positions, legal moves and outcomes of every variant, as compiled kernels."""
