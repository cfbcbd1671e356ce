"""Sparse networks, which are so cheap that the search evaluates them inside its kernel, one position at a time.

Their input is features: facts such as "our knight stands on f3, is attacked and is defended". A feature's number is a
row of a table, which the network adds up. `groups` lists all kinds of features, and a `layout` chooses among them;
`layouts` has those by name. `attack_maps` turns the board and finds what both sides attack. From that,
`position_features`, `variant_features` and `move_features` work out the rows, the last from `turned_moves`.

A `network` holds the weights and kernels of one `architecture`, such as that of `forward`, which is built of `layers`.
A new architecture is one file like `forward`, and an entry in `network.ARCHITECTURES`.

`simulations` searches with a network, and has `leaves` evaluate each new node, which in `quiet_positions` needs no
moves. `transpositions` and `history` let one part of a tree learn from another, and `bursts` keep threads out of each
other's way. `kind` is what the rest of the engine sees of all this.
"""
