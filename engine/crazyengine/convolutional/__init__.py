"""Convolutional networks, which take planes and are evaluated in batches.

A `PlaneLayout` (in `layout`) is a list of the plane kinds in `blocks`, and `layouts` holds all of them by name. The
kernels in `planes` encode a position, and those in `decode` read it back. `xiangqi` has NumPy code of its own for
planes and policy. `simulations` collects the search's leaves into batches, and has a `cache`. `kind` is what the
rest of the engine sees of all this.
"""
