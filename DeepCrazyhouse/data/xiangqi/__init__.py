"""Xiangqi games. Their rules come from pyffish, so that the kernels know only boards of 8x8."""
