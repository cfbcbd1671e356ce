"""A network's input planes and policy outputs. Training and play use the same encoder.

A `Layout` (in `layout`) is a list of the plane kinds in `blocks`, and `layouts` holds all layouts by name. The kernels
in `planes` and `tactics` encode a position, and those in `decode` read it back. `policy` gives each move its place in
the policy output, and `value` turns the value output into centipawns. `xiangqi` has NumPy code of its own for planes
and policy, and `sparse` has the features of sparse networks. `api` offers all this for python-chess's boards and moves.
"""
