"""Sparse networks, which take lists of features. `crazyengine.sparse` defines their arrays and plays them.

`graph` has the network's settings, its first weights and its ONNX graph, and `int8` rounds its tables. `backend` trains
it, with `kernels` for the tables and `gluon_dense` or `pytorch_dense` for the dense layers. `kind` puts these together.
"""
