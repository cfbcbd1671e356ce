"""Monte Carlo tree search: one implementation for play, matches and self-play.

`forest.Forest` is the way in. It holds any number of trees, whose records are in `tree`, and the constants of
`settings`. `roots` moves a tree along its game, and `compaction` frees what is left behind.

In a simulation, `descent` selects a leaf by `puct`, or at the root by `gumbel`, and expands it. The network evaluates
the leaf, and `backup` carries its value to the root. `mates` and `solver` prove wins and losses on the way. The forest
runs simulations in one of two ways: `batched` collects leaves for a convolutional network and has a `cache`, and
`direct` lets `leaves` evaluate a sparse network inside its kernel. There, `transpositions` and `history` let one part
of a tree learn from another, and `bursts` keep threads out of each other's way.

`clock` decides when a search ends, and `lines` reads its best moves. `selfplay` lets each tree play a game against
itself, and `targets` says what a network should learn from each of its searches.

All values run from -1 to 1. A node's values are for the side to move at that node, and a move's Q is for the side
that plays the move.
"""
