"""Monte Carlo tree search: one implementation for play, matches and self-play.

`forest.Forest` is the way in. It holds any number of trees, whose records are in `tree`, and a model's `settings`.
`roots` moves a tree along its game, `compaction` frees what is left behind, and `tables` keeps its hash tables up.

In a simulation, `descent` selects a leaf by `puct`, or at the root by `gumbel`, and expands it. The network evaluates
the leaf, and `backup` carries its value to the root. `mates` and `solver` prove wins and losses on the way, and
`volatility` says how widely to explore. Each kind of network puts these steps together in its own `simulations`.

`clock` decides when a search ends, and `lines` reads its best moves. `selfplay` lets each tree play a game against
itself, and `targets` says what a network should learn from each of its searches.

All values run from -1 to 1. A node's values are for the side to move at that node, and a move's Q is for the side
that plays the move.
"""
