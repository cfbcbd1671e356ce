"""What the inputs and outputs of all kinds of network share. Training and play use the same code.

`tactics` finds exchanges, threats and pawn structure. `policy` gives each move its place in a policy, and `value`
turns a network's value into centipawns.
"""
