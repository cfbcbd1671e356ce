"""Whole jobs, which are made of the other packages: `train`, `imitate` and `demo`."""
