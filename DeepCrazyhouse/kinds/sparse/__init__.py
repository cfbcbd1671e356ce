"""Sparse networks, which take lists of features. `crazyengine.sparse` names their arrays and plays them.

`network` builds and quantizes a network of any `architecture`, and `backend` trains it. An architecture computes its
gradient with `kernels` for its tables, and with `gluon_dense` or `pytorch_dense` for its dense layers. `row_adamw`
applies it, and a `crew` of threads shares the kernels. `kind` is what the rest of the trainer sees of all this.

A new architecture is one file like `shared_trunk` and an entry in `network.ARCHITECTURES`, here as in the engine. That
one has its first weights in `trunk_weights`.
"""
