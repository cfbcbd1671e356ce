"""A position's value and priors.

`crazyengine.inference` runs a convolutional network in ONNX Runtime, on batches. A sparse network is so cheap that
the kernels of `sparse` evaluate one position at a time, inside the search. `sparse_network` holds its weights.
`loading` opens a model of either kind, and `boards` asks it about a python-chess board.
"""
