"""Monte Carlo tree search: one implementation for play, matches and self-play.

`forest.Forest` is the way in. It holds any number of trees, whose records are in `tree`, and runs the two kernels of
`simulate` around each call of the network. A simulation selects a leaf by `puct`, or at the root by `gumbel`, and
`backup` carries the leaf's value to the root. `mates` and `solver` prove wins and losses on the way. When a search
is over, `lines` reads the best moves from the tree, and `targets` reads what a network should learn from it.

All values run from -1 to 1. A node's values are for the side to move at that node, and a move's Q is for the side
that plays the move.
"""
