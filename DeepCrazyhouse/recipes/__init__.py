"""Whole jobs, which are made of the other packages: `train`, `learn` and `imitate`."""
